#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| irdb_fuzz::exercise("input.jlir", bytes));
