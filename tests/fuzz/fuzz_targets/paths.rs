#![no_main]

use irdb_fuzz::{FUNCTIONS, findings, module};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut db = irdb::Database::new();
    let file = db.add_text("input.ll", &module(0..FUNCTIONS, bytes)).unwrap();
    let found = findings(&db.read(), file);
    assert!(!found.contains(r#""severity":"error""#), "{found}");
});
