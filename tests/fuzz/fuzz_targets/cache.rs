//! Each part of the input rewrites a file or damages the cache. A run with it must then equal one without.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};

use irdb::{Cache, Database};
use irdb_fuzz::{FUNCTIONS, findings, module};

const STEP_BYTES: usize = 96;
const MAX_STEPS: usize = 8;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter((0..FUNCTIONS).map(|it| folder.path().join(format!("{it}.ll"))));
    let write = |file: u8, bytes: &[u8]| {
        fs::write(&paths[usize::from(file)], module(file..file + 1, bytes)).unwrap();
    };
    for file in 0..FUNCTIONS {
        write(file, &[]);
    }
    for step in bytes.chunks(STEP_BYTES).take(MAX_STEPS) {
        match step[0] % (FUNCTIONS + 1) {
            FUNCTIONS => damage(&folder.path().join("irdb-results.sqlite"), &step[1..]),
            file => write(file, &step[1..]),
        }
        let mut cached = Database::new();
        cached.set_cache(Cache::open(folder.path()).unwrap());
        assert_eq!(check(cached, &paths), check(Database::new(), &paths));
    }
});

fn check(mut db: Database, paths: &[PathBuf]) -> String {
    let files = db.open_program(paths).into_iter();
    let found = files.map(|file| findings(&db.read(), file.unwrap())).collect();
    db.save_cache();
    found
}

fn damage(path: &Path, changes: &[u8]) {
    let Ok(mut stored) = fs::read(path) else { return };
    for &[high, low, mask] in changes.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) * stored.len() / (1 << 16);
        match stored.get_mut(at) {
            Some(_) if mask == u8::MAX => stored.truncate(at),
            Some(byte) => *byte ^= mask,
            None => {}
        }
    }
    fs::write(path, stored).unwrap();
}
