//! Prints each function from which another can be called, through recursion and function pointers too.
//!
//! `cargo run -p irdb --example reaches -- app.ll realloc`

use irdb::{Callee, Callees, Database, Error, Function, Retention, Summary};

/// Whether a function can lead to a call of the one with this symbol.
#[derive(Clone, Hash)]
struct Reaches(String);

impl Summary for Reaches {
    const NAME: &'static str = "reaches";
    const VERSION: u32 = 1;
    type Value = bool;

    fn initial(&self) -> bool {
        false
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, bool>) -> bool {
        if callees.values().any(|&reaches| reaches) {
            return true;
        }
        let is_wanted = |callee: Callee<'_>| callee.name() == Some(&self.0);
        function.instructions().any(|call| {
            call.callee().is_some_and(is_wanted) || call.targets().into_iter().any(is_wanted)
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, name] = &arguments[..] else { return Err("usage: reaches PATH NAME".into()) };
    let mut db = Database::new();
    let file = db.open(path)?;
    let functions = db.read().functions(file)?;
    let reaches = Reaches(name.clone());
    db.sweep(
        &functions,
        Retention::Discard,
        |snapshot, function| match snapshot.summary(&reaches, function) {
            Ok(true) => Ok(Some(snapshot.function_info(function)?.name)),
            Ok(false) | Err(Error::Broken) => Ok(None),
            Err(error) => Err(error),
        },
        |_, symbol| {
            if let Some(symbol) = symbol {
                println!("{symbol}");
            }
            Ok(())
        },
    )?;
    Ok(())
}
