//! Asks for facts, fixes a bug by an edit, and shows which queries the edit made run again.
//!
//! Run it with `cargo run -p irdb --example edit_and_ask`.

use irdb::{Database, FileId, Position, Severity};

const MODULE: &str = "\
define i32 @count(i1 %known) {
entry:
  %n = alloca i32
  br i1 %known, label %set, label %done
set:
  store i32 3, ptr %n
  br label %done
done:
  %result = load i32, ptr %n
  ret i32 %result
}

define ptr @first(ptr %list, ptr %length) {
  store i64 1, ptr %length
  ret ptr %list
}
";

fn main() -> irdb::Result<()> {
    let mut db = Database::new();
    db.set_budget(16 << 20);
    let file = db.add_text("example.ll", MODULE)?;
    report(&db, file)?;

    println!("\nAfter `%n` is given a first value:");
    db.observe_queries(|query, function| println!("  (runs {query} on {function})"));
    let line_4 = Position::new(4, 1);
    db.edit(file, line_4..line_4, "  store i32 0, ptr %n\n")?;
    report(&db, file)?;

    println!("\n{:?}", db.statistics());
    Ok(())
}

fn report(db: &Database, file: FileId) -> irdb::Result<()> {
    let reader = db.read();
    for function in reader.functions(file)? {
        println!("{}", reader.function_info(function)?.demangled);
        for finding in reader.findings(function, Severity::Note)? {
            println!("  line {}: {}: {}", finding.span.start.line, finding.code, finding.message);
        }
        for pointer in reader.escapes(function)? {
            println!(
                "  %{}: {}",
                pointer.value,
                pointer.why.as_deref().unwrap_or("does not escape")
            );
        }
    }
    Ok(())
}
