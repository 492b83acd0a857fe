#![no_main]

use irdb::settings::{Baseline, Comments, Config};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(config) = Config::parse("irdb.toml", text) {
        config.exclusions().matches("src/main.c".as_ref());
        _ = irdb::Database::new().configure(&config);
    }
    _ = Baseline::parse("baseline.json", text);
    for name in ["main.c", "main.rs", "main.swift", "main.jl"] {
        Comments::new(name.as_ref(), text.lines()).accepts(2, "memory-leak");
    }
});
