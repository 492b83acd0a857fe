//! Dialects that are added from outside. The tests that need `julia` on the path are ignored unless
//! asked for, as `.ci/run` does.

mod julia;
mod real_julia;
#[path = "../../examples/toy_dialect.rs"]
#[expect(dead_code, reason = "its `main` is for the example")]
mod toy;

use std::fmt::Write;

use expect_test::expect;
use irdb::{Database, FileId, Position, Severity};

struct Fixture {
    db: Database,
    file: FileId,
    text: String,
}

impl Fixture {
    fn new(name: &str, text: &str) -> Fixture {
        let mut db = Database::new();
        db.add_dialect(&toy::Toy).unwrap();
        db.add_dialect(&irdb_julia::Julia).unwrap();
        let file = db.add_text(name, text).unwrap();
        Fixture { db, file, text: text.into() }
    }

    /// Just inside the first place that spells `needle`.
    fn position(&self, needle: &str) -> Position {
        let before = &self.text[..self.text.find(needle).unwrap()];
        let line = before.rsplit('\n').next().unwrap();
        Position::new(before.matches('\n').count() as u32 + 1, line.chars().count() as u32 + 2)
    }

    fn definition_line(&self, needle: &str) -> Option<u32> {
        Some(self.db.read().definition(self.file, self.position(needle)).unwrap()?.start.line)
    }

    fn findings(&self) -> String {
        let reader = self.db.read();
        let mut findings = reader.file_findings(self.file).unwrap();
        for function in reader.functions(self.file).unwrap() {
            findings.extend(reader.findings(function, Severity::Note).unwrap());
        }
        findings.iter().fold(String::new(), |text, finding| format!("{text}{finding}\n"))
    }

    /// Each function's name, with the lines that `describe` gives it.
    fn per_function(
        &self,
        describe: impl Fn(&irdb::Snapshot, irdb::FunctionId) -> Vec<String>,
    ) -> String {
        assert_eq!(self.findings(), "");
        let reader = self.db.read();
        let mut text = String::new();
        for function in reader.functions(self.file).unwrap() {
            writeln!(text, "{}", reader.function_info(function).unwrap().name).unwrap();
            for line in describe(&reader, function) {
                writeln!(text, "  {line}").unwrap();
            }
        }
        text
    }

    fn successors(&self) -> String {
        self.per_function(|reader, function| {
            let describe = |block: irdb::Block<'_>| {
                let targets: Vec<_> = block.successors().map(|next| next.name()).collect();
                format!("{} -> [{}]", block.name(), targets.join(" "))
            };
            reader.inspect(function, |function| function.blocks().map(describe).collect()).unwrap()
        })
    }

    fn escapes(&self) -> String {
        self.per_function(|reader, function| {
            let describe = |it: irdb::facts::Escape| {
                format!("{} {}: {}", it.kind, it.value, it.why.as_deref().unwrap_or("stays"))
            };
            reader.escapes(function).unwrap().into_iter().map(describe).collect()
        })
    }
}

const CELLS: &str = include_str!("../../../../tests/samples/cells.toy");

#[test]
fn a_small_dialect_gets_control_flow_and_escape() {
    let fixture = Fixture::new("cells.toy", CELLS);
    expect![[r#"
        keep
          entry -> []
        pick
          entry -> [yes no]
          yes -> [no]
          no -> []
    "#]]
    .assert_eq(&fixture.successors());
    expect![[r#"
        keep
          param p: the write on line 4 of the IR puts it where other code can see it
        pick
          param c: stays
          param x: returned on line 18 of the IR
          heap cell: stays
          heap kept: the call on line 14 of the IR passes it to `keep`, which puts it where other code can see it
    "#]].assert_eq(&fixture.escapes());
}

#[test]
fn a_small_dialect_gets_navigation_and_errors() {
    let fixture = Fixture::new("cells.toy", CELLS);
    assert_eq!(fixture.definition_line("@keep %kept"), Some(2));
    assert_eq!(fixture.definition_line("%cell\n  branch"), Some(9));
    let late = Fixture::new("late.toy", &CELLS.replace("return %v", "return %r"));
    expect![[r#"
        18:10: error[not-dominated]: `%r` is used where its definition may not have run
    "#]]
    .assert_eq(&late.findings());
}

#[test]
fn a_dialect_that_cannot_be_written_refuses_edits() {
    let mut fixture = Fixture::new("cells.toy", CELLS);
    let renamed = fixture.db.read().rename(fixture.file, fixture.position("%cell"), "box");
    expect!["cannot rename to `box`: Toy IR cannot be edited"]
        .assert_eq(&renamed.unwrap_err().to_string());
    expect!["Toy IR has the name or the extension of Toy IR"]
        .assert_eq(&fixture.db.add_dialect(&toy::Toy).unwrap_err().to_string());
}
