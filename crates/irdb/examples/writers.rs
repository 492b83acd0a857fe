//! Prints each function that writes a global, itself or through a callee that it passes the global to.
//!
//! `cargo run -p irdb --example writers -- app.ll counter`

use irdb::Database;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, name] = &arguments[..] else { return Err("usage: writers PATH GLOBAL".into()) };
    let mut db = Database::new();
    let file = db.open(path)?;
    db.read().inspect_module(file, |module| {
        let global = module.global(name).ok_or_else(|| format!("{path} has no global `{name}`"))?;
        for function in global.writers() {
            println!("{function}");
        }
        Ok(())
    })?
}
