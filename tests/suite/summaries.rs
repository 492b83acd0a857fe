//! Users' summaries and irdb's own, through edits and evictions, on programs with recursion.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use expect_test::{Expect, expect};
use fastrand::Rng;
use irdb::{Callees, Database, Error, FileId, Function, Severity, Snapshot, Summary};

use crate::support::*;

/// The functions with this opcode that a function can reach, itself included.
#[derive(Clone, Hash)]
pub struct Holders(pub &'static str);

impl Summary for Holders {
    const NAME: &'static str = "holders";
    const VERSION: u32 = 1;
    type Value = Vec<String>;

    fn initial(&self) -> Vec<String> {
        Vec::new()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Vec<String>>) -> Vec<String> {
        let mut names: BTreeSet<String> = callees.values().flatten().cloned().collect();
        if function.instructions().any(|instruction| instruction.opcode() == self.0) {
            // The padding makes the value large enough to be evicted.
            names.insert(format!("{:100}", function.name()));
        }
        names.into_iter().collect()
    }
}

pub const FILES: usize = 3;
pub const FUNCTIONS: usize = 12;
pub const OPCODES: [&str; 2] = ["fence", "udiv"];

#[derive(Clone)]
pub struct Definition {
    callees: Vec<usize>,
    opcode: Option<&'static str>,
    /// What it does with its parameter.
    effect: &'static str,
}

/// The nth function is `@f{nth}`, in file `nth % FILES`. One that is `None` is only declared.
pub struct Program(pub Vec<Option<Definition>>);

pub fn definition(rng: &mut Rng) -> Option<Definition> {
    let effects =
        ["", "", "call void @free(ptr %p)", "store ptr %p, ptr @kept", "store i8 1, ptr %p"];
    let definition = Definition {
        callees: (0..rng.usize(..3)).map(|_| rng.usize(..FUNCTIONS)).collect(),
        opcode: OPCODES.get(rng.usize(..5)).copied(),
        effect: effects[rng.usize(..effects.len())],
    };
    (rng.u8(..8) > 0).then_some(definition)
}

impl Program {
    pub fn text(&self, file: usize) -> String {
        let mut text = String::from("@kept = external global ptr\ndeclare void @free(ptr)\n");
        for (nth, definition) in self.0.iter().enumerate() {
            let Some(definition) = definition.as_ref().filter(|_| nth % FILES == file) else {
                writeln!(text, "declare void @f{nth}(ptr, i1)").unwrap();
                continue;
            };
            writeln!(text, "define void @f{nth}(ptr %p, i1 %c) {{\n  %x = alloca [{nth} x i8]")
                .unwrap();
            text += "  br i1 %c, label %calls, label %end\ncalls:\n";
            for (callee, argument) in definition.callees.iter().zip(["%p", "%x"]) {
                writeln!(text, "  call void @f{callee}(ptr {argument}, i1 %c)").unwrap();
            }
            text += match definition.opcode {
                Some("fence") => "  fence seq_cst\n",
                Some(_) => "  udiv i8 4, 2\n",
                None => "",
            };
            writeln!(text, "  br label %end\nend:\n  {}\n  ret void\n}}", definition.effect)
                .unwrap();
        }
        text
    }

    fn open(&self) -> (Database, Vec<FileId>) {
        let mut db = Database::new();
        let add = |file| db.add_text(&format!("{file}.ll"), &self.text(file)).unwrap();
        let files: Vec<_> = (0..FILES).map(add).collect();
        db.link(&files).unwrap();
        (db, files)
    }

    /// The reference: a depth-first search.
    fn holders(&self, from: usize, opcode: &str) -> Vec<String> {
        let (mut seen, mut pending, mut found) = (BTreeSet::new(), vec![from], BTreeSet::new());
        while let Some(nth) = pending.pop() {
            if let Some(definition) = self.0[nth].as_ref().filter(|_| seen.insert(nth)) {
                pending.extend(&definition.callees);
                if definition.opcode == Some(opcode) {
                    found.insert(format!("{:100}", format!("f{nth}")));
                }
            }
        }
        found.into_iter().collect()
    }
}

/// What irdb's own summaries say of the nth function.
pub fn built_in(snapshot: &Snapshot, files: &[FileId], nth: usize) -> String {
    let function =
        snapshot.function_named(files[nth % FILES], &format!("f{nth}")).unwrap().unwrap();
    let findings = snapshot.findings(function, Severity::Note).unwrap();
    let (frame, calls) = (snapshot.frame(function).unwrap(), snapshot.calls(function).unwrap());
    format!("{findings:?} {frame:?} {calls:?} {:?}", escape(snapshot, function))
}

#[test]
fn summaries_stay_right_through_edits_and_evictions() {
    let mut evicted_summaries = 0;
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let mut program = Program((0..FUNCTIONS).map(|_| definition(&mut rng)).collect());
        let (mut db, files) = program.open();
        for step in 0..8 {
            let edited = rng.usize(..FUNCTIONS);
            program.0[edited] = definition(&mut rng);
            db.set_text(files[edited % FILES], &program.text(edited % FILES)).unwrap();
            let (fresh, fresh_files) = program.open();
            // Asking about only some leaves results that have missed several edits.
            let mut asked = Vec::new();
            for nth in (0..FUNCTIONS).filter(|&nth| program.0[nth].is_some() && rng.bool()) {
                let name = format!("f{nth}");
                asked.push((
                    nth,
                    db.read().function_named(files[nth % FILES], &name).unwrap().unwrap(),
                ));
            }
            let check = |db: &Database| {
                for (&(nth, function), opcode) in asked.iter().zip(OPCODES.into_iter().cycle()) {
                    let found = db.read().summary(&Holders(opcode), function).unwrap();
                    assert_eq!(found, program.holders(nth, opcode), "seed {seed}, step {step}");
                }
            };
            check(&db);
            if rng.bool() {
                db.set_budget([0, 2000, 20_000][rng.usize(..3)]);
                let log = QueryLog::of(&mut db);
                check(&db);
                evicted_summaries += log.take().matches("holders").count();
            }
            for &(nth, _) in &asked {
                let expected = built_in(&fresh.read(), &fresh_files, nth);
                assert_eq!(built_in(&db.read(), &files, nth), expected, "seed {seed}, step {step}");
            }
        }
    }
    assert!(evicted_summaries > 50, "{evicted_summaries}");
}

const CALLS: &str = "
    define void @top() { call void @even() ret void }
    define void @even() { call void @odd() ret void }
    define void @odd() { call void @even() call void @leaf() ret void }
    define void @leaf() { %one = add i8 0, 1 fence seq_cst ret void }
    define void @apart() { %two = add i8 0, 2 ret void }
";

/// How often the summary of each function is solved again after a change.
fn check_reruns(change: impl FnOnce(&mut Fixture), expected: Expect) {
    let mut fixture = Fixture::new(CALLS);
    let ask = |fixture: &Fixture| {
        let summary = |function| fixture.db.read().summary(&Holders("fence"), function).unwrap();
        fixture.functions().into_iter().map(summary).collect::<Vec<_>>()
    };
    ask(&fixture);
    let log = fixture.log_queries();
    change(&mut fixture);
    assert_eq!(ask(&fixture), ask(&Fixture::new(&fixture.text())));
    let log = log.take();
    let counts =
        log.lines().map(|line| (line.split(':').next().unwrap(), line.matches("holders").count()));
    let counts: BTreeMap<_, _> = counts.filter(|&(_, count)| count > 0).collect();
    expected.assert_eq(&format!("{counts:?}"));
}

#[test]
fn an_edit_that_keeps_the_value_stops_at_its_function() {
    check_reruns(|fixture| _ = fixture.replace("0, 1", "0, 3"), expect![[r#"{"leaf": 1}"#]]);
}

#[test]
fn a_new_value_reaches_the_callers_and_no_others() {
    let expected = expect![[r#"{"even": 1, "leaf": 1, "odd": 1, "top": 1}"#]];
    check_reruns(|fixture| _ = fixture.replace("fence seq_cst", ""), expected);
}

#[test]
fn an_edit_in_a_cycle_solves_the_cycle_and_stops_there() {
    let change = |fixture: &mut Fixture| {
        _ = fixture.replace("call void @odd()", "add i8 0, 4 call void @odd()")
    };
    check_reruns(change, expect![[r#"{"even": 1, "odd": 1}"#]]);
}

#[test]
fn breaking_a_cycle_solves_its_members_apart() {
    let change = |fixture: &mut Fixture| _ = fixture.replace("call void @odd()", "");
    check_reruns(change, expect![[r#"{"even": 1, "odd": 1, "top": 1}"#]]);
}

#[test]
fn moved_lines_and_new_functions_solve_nothing_else() {
    let added = "define void @new() { ret void }\n\ndefine void @top";
    check_reruns(
        |fixture| _ = fixture.replace("define void @top", added),
        expect![[r#"{"new": 1}"#]],
    );
}

#[test]
fn an_evicted_value_is_solved_once_more() {
    let expected = expect![[r#"{"even": 1, "leaf": 1, "odd": 1, "top": 1}"#]];
    check_reruns(|fixture| fixture.db.set_budget(0), expected);
}

#[test]
fn early_cutoff_outlasts_the_value() {
    let mut fixture = Fixture::new(CALLS);
    let top = fixture.function("top");
    fixture.db.read().summary(&Holders("fence"), top).unwrap();
    // The others were used before `top`, and so go first.
    fixture.db.set_budget(300);
    let log = fixture.log_queries();
    fixture.replace("0, 1", "0, 3");
    assert_eq!(fixture.db.read().summary(&Holders("fence"), top).unwrap().len(), 1);
    let log = log.take();
    assert_eq!(log.matches("holders").count(), 1, "{log}");
}

#[test]
fn values_that_never_settle_are_an_error() {
    #[derive(Clone, Hash)]
    struct Counts;
    impl Summary for Counts {
        const NAME: &'static str = "counts";
        const VERSION: u32 = 1;
        type Value = u64;

        fn initial(&self) -> u64 {
            0
        }

        fn compute(&self, _: Function<'_>, callees: &Callees<'_, u64>) -> u64 {
            1 + callees.values().max().unwrap_or(&0)
        }
    }
    let fixture = Fixture::new(CALLS);
    let counts = |name| fixture.db.read().summary(&Counts, fixture.function(name));
    assert!(matches!(counts("top"), Err(Error::Cycle)));
    assert_eq!(counts("leaf").unwrap(), 1);
}
