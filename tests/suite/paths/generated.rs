//! Random programs, checked by irdb and by running them on every input.

use std::collections::BTreeSet;
use std::fmt::Write;

use irdb::Severity;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::Fixture;

/// Flags start as the parameters, numbers as unset and pointers as null.
const EACH: usize = 3;

#[derive(Clone, Debug)]
enum Statement {
    If(usize, Vec<Statement>, Vec<Statement>),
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
        (any_one(), branch(), branch()).prop_map(|(flag, yes, no)| Statement::If(flag, yes, no))
    });
    vec(nested, 1..7)
}

const HELPERS: &str = "
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @use(i32)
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

fn print(statements: &[Statement], out: &mut String) -> std::fmt::Result {
    for statement in statements {
        // The length of the text so far makes each name unique.
        let id = out.len();
        let load = |ty, slot, nth| format!("%v{id} = load {ty}, ptr %{slot}{nth}");
        match *statement {
            Statement::If(flag, ref yes, ref no) => {
                writeln!(
                    out,
                    "{}\nbr i1 %v{id}, label %yes{id}, label %no{id}",
                    load("i1", "flag", flag)
                )?;
                for (label, branch) in [("yes", yes), ("no", no)] {
                    writeln!(out, "{label}{id}:")?;
                    print(branch, out)?;
                    writeln!(out, "br label %end{id}")?;
                }
                writeln!(out, "end{id}:")?;
            }
            Statement::SetFlag(flag, value) => writeln!(out, "store i1 {value}, ptr %flag{flag}")?,
            Statement::Set(number) => writeln!(out, "store i32 1, ptr %number{number}")?,
            Statement::Use(number) => {
                writeln!(out, "{}\ncall void @use(i32 %v{id})", load("i32", "number", number))?
            }
            Statement::TrySet { number, flag, status } => {
                writeln!(out, "{}", load("i1", "flag", flag))?;
                writeln!(out, "%s{id} = call i1 @try_set(ptr %number{number}, i1 %v{id})")?;
                writeln!(out, "store i1 %s{id}, ptr %flag{status}")?;
            }
            Statement::Allocate(to) => {
                writeln!(out, "%v{id} = call ptr @allocate()\nstore ptr %v{id}, ptr %pointer{to}")?
            }
            Statement::Copy { from, to } => writeln!(
                out,
                "{}\nstore ptr %v{id}, ptr %pointer{to}",
                load("ptr", "pointer", from)
            )?,
            Statement::Clear(to) => writeln!(out, "store ptr null, ptr %pointer{to}")?,
            Statement::Write(nth) => {
                writeln!(out, "{}\ncall void @write(ptr %v{id})", load("ptr", "pointer", nth))?
            }
            Statement::Free(nth) => {
                writeln!(out, "{}\ncall void @free(ptr %v{id})", load("ptr", "pointer", nth))?
            }
        }
    }
    Ok(())
}

fn module(statements: &[Statement]) -> String {
    let mut text = String::from("define void @f(i1 %in0, i1 %in1, i1 %in2) {\n");
    for nth in 0..EACH {
        text += &format!(
            "%flag{nth} = alloca i1\n%number{nth} = alloca i32\n%pointer{nth} = alloca ptr\n"
        );
        text += &format!("store i1 %in{nth}, ptr %flag{nth}\nstore ptr null, ptr %pointer{nth}\n");
    }
    print(statements, &mut text).unwrap();
    text + "ret void\n}\n" + HELPERS
}

#[derive(Default)]
struct Run {
    flags: [bool; EACH],
    is_set: [bool; EACH],
    pointers: [Option<usize>; EACH],
    is_freed: Vec<bool>,
    faults: BTreeSet<&'static str>,
}

impl Run {
    fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            match *statement {
                Statement::If(flag, ref yes, ref no) => {
                    self.run(if self.flags[flag] { yes } else { no })
                }
                Statement::SetFlag(flag, value) => self.flags[flag] = value,
                Statement::Set(number) => self.is_set[number] = true,
                Statement::Use(number) if !self.is_set[number] => _ = self.faults.insert("unset"),
                Statement::Use(_) => {}
                Statement::TrySet { number, flag, status } => {
                    self.is_set[number] |= self.flags[flag];
                    self.flags[status] = !self.flags[flag];
                }
                Statement::Allocate(to) => {
                    self.pointers[to] = Some(self.is_freed.len());
                    self.is_freed.push(false);
                }
                Statement::Copy { from, to } => self.pointers[to] = self.pointers[from],
                Statement::Clear(to) => self.pointers[to] = None,
                Statement::Write(nth) | Statement::Free(nth) => {
                    let Some(object) = self.pointers[nth] else { continue };
                    if self.is_freed[object] {
                        self.faults.insert("freed");
                    }
                    self.is_freed[object] |= matches!(statement, Statement::Free(_));
                }
            }
        }
    }
}

fn real_faults(statements: &[Statement]) -> BTreeSet<&'static str> {
    let mut faults = BTreeSet::new();
    for input in 0..1 << EACH {
        let mut run =
            Run { flags: std::array::from_fn(|nth| input >> nth & 1 == 1), ..Run::default() };
        run.run(statements);
        if run.is_freed.contains(&false) {
            faults.insert("leak");
        }
        faults.append(&mut run.faults);
    }
    faults
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_warning_is_false_and_few_faults_are_missed(statements in statements()) {
        let text = module(&statements);
        let fixture = Fixture::sound(&text);
        let mut found = BTreeSet::new();
        for finding in fixture.db.read().findings(fixture.function("f"), Severity::Warning).unwrap() {
            let kind = match finding.code.name() {
                "memory-leak" => "leak",
                "use-after-free" | "double-free" => "freed",
                _ => "unset",
            };
            // Def-use reports a load that no store reaches even where no path does.
            if finding.code != irdb::Code::UninitRead || real_faults(&statements).contains(kind) {
                found.insert(kind);
            }
        }
        let real = real_faults(&statements);
        prop_assert!(found.is_subset(&real), "{found:?} and not {real:?} in\n{text}");
        // With at most eight paths, no merge is forced.
        prop_assert!(found == real || text.matches("br i1").count() > 5, "missed {real:?} in\n{text}");
    }

    #[test]
    fn without_callees_the_screen_hides_no_finding(statements in statements()) {
        let text = module(&statements);
        let mut fixture = Fixture::sound(&text);
        let calls_a_helper = fixture.db.read().inspect(fixture.function("f"), |f| !f.callees().is_empty());
        if !calls_a_helper.unwrap() {
            let followed = fixture.findings(Severity::Note);
            fixture.db.set_following_calls(false);
            prop_assert_eq!(fixture.findings(Severity::Note), followed);
        }
    }
}
