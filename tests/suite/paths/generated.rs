//! Random programs, checked by irdb and by running them every way that they can go.
//!
//! Each has three flags, numbers and pointers. The first of each is a variable, and the second a field
//! of a struct, whose flag is read through a getter. The third flag is a global.

use std::collections::BTreeSet;
use std::fmt::Write;

use irdb::{Code, Severity};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::Fixture;

/// Flags start as the parameters, numbers as uninitialized and pointers as null.
const EACH: usize = 3;
/// As many as the analysis follows.
const TRIPS: usize = 3;

#[derive(Clone, Debug)]
enum Statement {
    If(usize, Vec<Statement>, Vec<Statement>),
    /// Runs any number of times.
    Loop(Vec<Statement>),
    SetFlag(usize, bool),
    Set(usize),
    Use(usize),
    /// Calls a function that sets the number if the flag is true, and returns whether it did not.
    TrySet {
        number: usize,
        flag: usize,
        status: usize,
    },
    Allocate(usize),
    Copy {
        from: usize,
        to: usize,
    },
    Clear(usize),
    Write(usize),
    Free(usize),
}

impl Statement {
    /// A number that no other statement of the program has.
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

fn statements() -> impl Strategy<Value = Vec<Statement>> {
    let any_one = || 0..EACH;
    let simple =
        prop_oneof![
            (any_one(), any::<bool>()).prop_map(|(flag, value)| Statement::SetFlag(flag, value)),
            any_one().prop_map(Statement::Set),
            any_one().prop_map(Statement::Use),
            (any_one(), any_one(), any_one())
                .prop_map(|(number, flag, status)| Statement::TrySet { number, flag, status }),
            any_one().prop_map(Statement::Allocate),
            (any_one(), any_one()).prop_map(|(from, to)| Statement::Copy { from, to }),
            any_one().prop_map(Statement::Clear),
            any_one().prop_map(Statement::Write),
            any_one().prop_map(Statement::Free),
        ];
    let nested = simple.prop_recursive(2, 8, 3, move |inner| {
        let branch = || vec(inner.clone(), 0..3);
        prop_oneof![
            3 => (any_one(), branch(), branch()).prop_map(|(flag, yes, no)| Statement::If(flag, yes, no)),
            1 => branch().prop_map(Statement::Loop),
        ]
    });
    vec(nested, 1..7)
}

const HELPERS: &str = "
%struct.fields = type { i8, i32, ptr }
@flag2 = global i8 0
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @use(i32) memory(none) nounwind
declare i1 @more() memory(none) nounwind
define i8 @get_flag(ptr %fields) {
  %flag = load i8, ptr %fields
  ret i8 %flag
}
define i1 @try_set(ptr %out, i1 %can) {
  br i1 %can, label %set, label %fail
set:
  store i32 1, ptr %out
  ret i1 false
fail:
  ret i1 true
}
define ptr @allocate() {
  %p = call ptr @malloc(i64 4)
  store i32 0, ptr %p
  ret ptr %p
}
define void @write(ptr %p) {
  %none = icmp eq ptr %p, null
  br i1 %none, label %done, label %some
some:
  store i32 2, ptr %p
  br label %done
done:
  ret void
}
";

/// Ways to write a program that do not change its meaning.
#[derive(Clone, Copy, Default)]
struct Spelling {
    has_debug_records: bool,
    /// Each condition goes through a variable of its own.
    has_temporaries: bool,
    has_short_pointers: bool,
}

struct Printer {
    spelling: Spelling,
    text: String,
}

const FLAGS: [&str; EACH] = ["%flag0", "%fields", "@flag2"];

impl Printer {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
        if self.spelling.has_debug_records && line.starts_with('%') {
            self.text += "#dbg_value(i1 %in0, !1, !DIExpression(), !2)\n";
        }
    }

    /// Leaves a flag in `%v{id}`.
    fn load_flag(&mut self, flag: usize, id: usize) {
        let source = match flag {
            1 => "call i8 @get_flag(ptr %fields)".into(),
            _ => format!("load i8, ptr {}", FLAGS[flag]),
        };
        if self.spelling.has_temporaries {
            self.line(&format!("%early{id} = {source}"));
            self.line(&format!("store i8 %early{id}, ptr %temporary"));
            self.line(&format!("%byte{id} = load i8, ptr %temporary"));
        } else {
            self.line(&format!("%byte{id} = {source}"));
        }
        self.line(&format!("%v{id} = icmp ne i8 %byte{id}, 0"));
    }

    fn store_flag(&mut self, flag: usize, value: &str, id: usize) {
        self.line(&format!("%wide{id} = zext i1 {value} to i8"));
        self.line(&format!("store i8 %wide{id}, ptr {}", FLAGS[flag]));
    }

    fn statement(&mut self, statement: &Statement) {
        let id = statement.id();
        match *statement {
            Statement::If(flag, ref yes, ref no) => {
                self.load_flag(flag, id);
                self.line(&format!("br i1 %v{id}, label %yes{id}, label %no{id}"));
                self.block(&format!("yes{id}"), yes, &format!("end{id}"));
                self.block(&format!("no{id}"), no, &format!("end{id}"));
                self.line(&format!("end{id}:"));
            }
            Statement::Loop(ref body) => {
                self.line(&format!("br label %test{id}\ntest{id}:"));
                self.line(&format!("%v{id} = call i1 @more()"));
                self.line(&format!("br i1 %v{id}, label %trip{id}, label %end{id}"));
                self.block(&format!("trip{id}"), body, &format!("test{id}"));
                self.line(&format!("end{id}:"));
            }
            Statement::SetFlag(flag, value) => self.store_flag(flag, &value.to_string(), id),
            Statement::Set(number) => self.line(&format!("store i32 1, ptr %number{number}")),
            Statement::Use(number) => {
                self.line(&format!("%v{id} = load i32, ptr %number{number}"));
                self.line(&format!("call void @use(i32 %v{id})"));
            }
            Statement::TrySet { number, flag, status } => {
                self.load_flag(flag, id);
                self.line(&format!("%s{id} = call i1 @try_set(ptr %number{number}, i1 %v{id})"));
                self.store_flag(status, &format!("%s{id}"), id);
            }
            Statement::Allocate(to) => {
                self.line(&format!("%v{id} = call ptr @allocate()"));
                self.line(&format!("store ptr %v{id}, ptr %pointer{to}"));
            }
            Statement::Clear(to) => self.line(&format!("store ptr null, ptr %pointer{to}")),
            Statement::Copy { from: nth, .. } | Statement::Write(nth) | Statement::Free(nth) => {
                self.line(&format!("%v{id} = load ptr, ptr %pointer{nth}"));
                self.line(&match statement {
                    Statement::Copy { to, .. } => format!("store ptr %v{id}, ptr %pointer{to}"),
                    Statement::Write(_) => format!("call void @write(ptr %v{id})"),
                    _ => format!("call void @free(ptr %v{id})"),
                });
            }
        }
    }

    fn block(&mut self, label: &str, statements: &[Statement], next: &str) {
        self.line(&format!("{label}:"));
        for statement in statements {
            self.statement(statement);
        }
        self.line(&format!("br label %{next}"));
    }
}

fn module(statements: &[Statement], spelling: Spelling) -> String {
    let layout =
        if spelling.has_short_pointers { "target datalayout = \"e-p:32:32\"\n" } else { "" };
    let text = format!(
        "{layout}define void @f(i1 %in0, i1 %in1, i1 %in2) {{
%temporary = alloca i8
%fields = alloca %struct.fields
%flag0 = alloca i8
%number0 = alloca i32
%number1 = getelementptr %struct.fields, ptr %fields, i32 0, i32 1
%number2 = alloca i32
%pointer0 = alloca ptr
%pointer1 = getelementptr %struct.fields, ptr %fields, i32 0, i32 2
%pointer2 = alloca ptr
"
    );
    let mut printer = Printer { spelling, text };
    for nth in 0..EACH {
        printer.store_flag(nth, &format!("%in{nth}"), nth);
        printer.line(&format!("store ptr null, ptr %pointer{nth}"));
    }
    printer.line("br label %start");
    printer.block("start", statements, "done");
    printer.text + "done:\nret void\n}\n" + HELPERS
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    flags: [bool; EACH],
    is_set: [bool; EACH],
    pointers: [Option<usize>; EACH],
    is_freed: Vec<bool>,
}

/// What happens on some run of a program.
#[derive(Default)]
struct Truth {
    faults: BTreeSet<&'static str>,
    reached: BTreeSet<usize>,
}

impl Truth {
    fn of(statements: &[Statement]) -> Truth {
        let start = |input| Run {
            flags: std::array::from_fn(|nth| input >> nth & 1 == 1),
            ..Run::default()
        };
        let mut truth = Truth::default();
        let ends = truth.run(statements, (0..1 << EACH).map(start).collect());
        if ends.iter().any(|run| run.is_freed.contains(&false)) {
            truth.faults.insert("leak");
        }
        truth
    }

    fn run(&mut self, statements: &[Statement], mut runs: BTreeSet<Run>) -> BTreeSet<Run> {
        for statement in statements {
            runs = match statement {
                Statement::If(flag, yes, no) => {
                    let (set, clear) = runs.into_iter().partition(|run| run.flags[*flag]);
                    &self.run(yes, set) | &self.run(no, clear)
                }
                Statement::Loop(body) => {
                    (0..TRIPS).fold(runs, |runs, _| &runs | &self.run(body, runs.clone()))
                }
                _ => runs.into_iter().map(|run| self.step(statement, run)).collect(),
            };
        }
        runs
    }

    fn step(&mut self, statement: &Statement, mut run: Run) -> Run {
        self.reached.insert(statement.id());
        match *statement {
            Statement::SetFlag(flag, value) => run.flags[flag] = value,
            Statement::Set(number) => run.is_set[number] = true,
            Statement::Use(number) if !run.is_set[number] => _ = self.faults.insert("uninit"),
            Statement::TrySet { number, flag, status } => {
                run.is_set[number] |= run.flags[flag];
                run.flags[status] = !run.flags[flag];
            }
            Statement::Allocate(to) => {
                run.pointers[to] = Some(run.is_freed.len());
                run.is_freed.push(false);
            }
            Statement::Copy { from, to } => run.pointers[to] = run.pointers[from],
            Statement::Clear(to) => run.pointers[to] = None,
            Statement::Write(nth) | Statement::Free(nth) => {
                if let Some(object) = run.pointers[nth] {
                    if run.is_freed[object] {
                        self.faults.insert("freed");
                    }
                    run.is_freed[object] |= matches!(statement, Statement::Free(_));
                }
            }
            _ => {}
        }
        run
    }
}

/// Each warning's code, with its instruction.
fn warnings(text: &str) -> Vec<(Code, &str)> {
    let fixture = Fixture::sound(text);
    let findings = fixture.db.read().findings(fixture.function("f"), Severity::Warning).unwrap();
    let line = |number: u32| text.lines().nth(number as usize - 1).unwrap();
    findings.iter().map(|finding| (finding.code, line(finding.span.start.line))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_warning_is_false_and_few_faults_are_missed(statements in statements()) {
        let text = module(&statements, Spelling::default());
        let truth = Truth::of(&statements);
        let mut found = BTreeSet::new();
        for (code, line) in warnings(&text) {
            // A load that no store leads to is reported even in code that never runs.
            let is_reached = truth.reached.iter().any(|id| line.starts_with(&format!("%v{id} ")));
            found.insert(match code {
                Code::UninitRead if !is_reached => continue,
                Code::UninitRead | Code::MaybeUninitRead => "uninit",
                Code::MemoryLeak => "leak",
                Code::UseAfterFree | Code::DoubleFree => "freed",
                _ => code.name(),
            });
        }
        let real = truth.faults;
        prop_assert!(found.is_subset(&real), "{found:?} and not {real:?} in\n{text}");
        // With few paths, no merge is forced.
        prop_assert!(found == real || text.matches("br i1").count() > 5, "missed {real:?} in\n{text}");
    }

    #[test]
    fn the_spelling_changes_no_finding(statements in statements(), choices in any::<[bool; 3]>()) {
        let [has_debug_records, has_temporaries, has_short_pointers] = choices;
        let plain = module(&statements, Spelling::default());
        let other = module(&statements, Spelling { has_debug_records, has_temporaries, has_short_pointers });
        prop_assert_eq!(warnings(&plain), warnings(&other));
    }

    #[test]
    fn without_callees_the_screen_hides_no_finding(statements in statements()) {
        let mut fixture = Fixture::sound(&module(&statements, Spelling::default()));
        let calls_a_helper = fixture.db.read().inspect(fixture.function("f"), |f| !f.callees().is_empty());
        if !calls_a_helper.unwrap() {
            let followed = fixture.findings(Severity::Note);
            fixture.db.set_following_calls(false);
            prop_assert_eq!(fixture.findings(Severity::Note), followed);
        }
    }
}
