//! Queries of one's own: what runs when, what is kept, and cycles.

use std::fmt::Write;

use expect_test::expect;
use irdb::{Callee, Code, Error, Function, Instruction, Lint, Query, Report, Retention, Severity};

use crate::support::{Fixture, QueryLog};

fn callees(function: Function<'_>) -> impl Iterator<Item = Function<'_>> {
    function.instructions().filter_map(|instruction| match instruction.callee()? {
        Callee::Defined(callee) => Some(callee),
        _ => None,
    })
}

/// The longest chain of calls below a function.
pub struct Depth;

impl Query for Depth {
    type Output = usize;

    fn compute(function: Function<'_>) -> usize {
        callees(function).map(|callee| 1 + callee.get::<Depth>()).max().unwrap_or(0)
    }
}

struct FirstLine;

impl Query for FirstLine {
    type Output = u32;

    fn compute(function: Function<'_>) -> u32 {
        function.span().start.line
    }
}

/// Reads something through each kind of handle.
pub struct Everything;

impl Query for Everything {
    type Output = String;

    fn compute(function: Function<'_>) -> String {
        let mut text = format!("{} {}", function.demangled(), function.linkage());
        for value in function.parameters() {
            write!(text, " {value} {:?} {:?}", value.ty(), value.escapes()).unwrap();
        }
        for block in function.blocks() {
            write!(text, " {block} {} {:?}", block.frequency(), block.span()).unwrap();
        }
        for inst in function.instructions() {
            let callee = inst.callee().map(|callee| matches!(callee, Callee::Defined(_)));
            write!(text, " {inst} {} {callee:?} {:?}", inst.kind(), inst.source()).unwrap();
            for value in inst.operands().map(|operand| operand.value()) {
                let why = value.escape_reason().map(|reason| function.explain(&reason));
                write!(text, " {value} {:?} {why:?} {}", value.ty(), value.ownership()).unwrap();
            }
        }
        text
    }
}

/// Reads nothing with a position, so that a stale result shows.
pub struct FlagsCalls;

impl Lint for FlagsCalls {
    fn code(&self) -> Code {
        Code::lint("call", Severity::Note, "There is a call.")
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for instruction in function.instructions() {
            if let Some(name) = instruction.callee().and_then(Callee::name) {
                report.add(instruction, format!("calls {name}"));
            }
        }
    }
}

/// The functions on which one of this file's queries ran.
fn runs(log: &QueryLog, query: &str) -> String {
    let entries = log.take();
    let lines = entries.lines().filter(|line| line.contains(&format!("queries::{query}")));
    Vec::from_iter(lines.map(|line| line.split(':').next().unwrap())).join(" ")
}

const CALLS: &str = "
    define void @top() {
      call void @middle()
      ret void
    }
    define void @middle() {
      call void @leaf()
      ret void
    }
    define void @leaf() {
      %sum = add i8 1, 2
      ret void
    }
    define void @apart() {
      ret void ; last
    }
";

#[test]
fn runs_again_only_when_what_it_read_has_changed() {
    let mut fixture = Fixture::sound(CALLS);
    let log = fixture.log_queries();
    let mut story = String::new();
    let mut ask = |fixture: &Fixture, when: &str| {
        let depth = fixture.db.read().get::<Depth>(fixture.function("top")).unwrap();
        writeln!(story, "{when}: {depth}, ran on [{}]", runs(&log, "Depth")).unwrap();
    };
    ask(&fixture, "at first");
    ask(&fixture, "again");
    fixture.replace("ret void ; last", "unreachable");
    ask(&fixture, "after an edit elsewhere");
    fixture.replace("  %sum", "  ; a comment\n  %sum");
    ask(&fixture, "after a comment");
    fixture.replace("1, 2", "1, 3");
    ask(&fixture, "after an edit that keeps the depth");
    fixture.replace("%sum = add i8 1, 3", "call void @apart()");
    ask(&fixture, "after a new call");
    expect![[r#"
        at first: 2, ran on [leaf middle top]
        again: 2, ran on []
        after an edit elsewhere: 2, ran on []
        after a comment: 2, ran on []
        after an edit that keeps the depth: 2, ran on [leaf]
        after a new call: 3, ran on [apart leaf middle top]
    "#]]
    .assert_eq(&story);
}

#[test]
fn a_position_counts_as_read() {
    let mut fixture = Fixture::sound(CALLS);
    let log = fixture.log_queries();
    let lines = |fixture: &Fixture| {
        let line = |function| fixture.db.read().get::<FirstLine>(function).unwrap();
        Vec::from_iter(fixture.functions().into_iter().map(line))
    };
    assert_eq!(lines(&fixture), [1, 5, 9, 13]);
    log.take();
    fixture.replace("  %sum", "\n  %sum");
    assert_eq!(lines(&fixture), [1, 5, 9, 14]);
    assert_eq!(runs(&log, "FirstLine"), "apart leaf");
}

#[test]
fn counts_against_the_budget_and_is_evicted() {
    struct Large;
    impl Query for Large {
        type Output = Vec<u8>;

        fn compute(_: Function<'_>) -> Vec<u8> {
            vec![0; 1 << 20]
        }
    }
    let mut fixture = Fixture::new(CALLS);
    let log = fixture.log_queries();
    let functions = fixture.functions();
    for &function in &functions {
        fixture.db.read().get::<Large>(function).unwrap();
    }
    assert!(fixture.db.statistics().cache_bytes >= 4 << 20);
    fixture.db.set_budget(4 << 20);
    assert!(fixture.db.statistics().cache_bytes <= 3 << 20);
    log.take();
    for &function in &functions {
        fixture.db.read().get::<Large>(function).unwrap();
    }
    assert_eq!(runs(&log, "counts"), "middle top", "the least recently used go first");
}

/// Each function calls the next, and the last has `last` in it.
fn chain(len: usize, last: &str) -> Fixture {
    let mut text = String::new();
    for nth in 0..len {
        writeln!(text, "define void @f{nth}() {{ call void @f{}() ret void }}", nth + 1).unwrap();
    }
    Fixture::new(&format!("{text}define void @f{len}() {{ {last} ret void }}\n"))
}

#[test]
fn a_cycle_is_an_error_until_it_is_broken() {
    let mut fixture = chain(3, "call void @f2 ()");
    for function in fixture.functions() {
        assert!(matches!(fixture.db.read().get::<Depth>(function), Err(Error::Cycle)));
    }
    fixture.replace("call void @f2 ()", "%x = add i8 0, 0");
    assert_eq!(fixture.db.read().get::<Depth>(fixture.function("f0")).unwrap(), 3);
    fixture.replace("%x = add i8 0, 0", "call void @f0()");
    assert!(matches!(fixture.db.read().get::<Depth>(fixture.function("f1")), Err(Error::Cycle)));
}

#[test]
fn threads_that_meet_in_a_cycle_all_get_the_error() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    for _ in 0..10 {
        let mut fixture = chain(100, "call void @f0()");
        let functions = fixture.functions();
        let mut cycles = 0;
        let sweep = || {
            fixture.db.sweep(
                &functions,
                Retention::Keep,
                |snapshot, function| Ok::<_, Error>(snapshot.get::<Depth>(function)),
                |_, depth| {
                    cycles += usize::from(matches!(depth, Err(Error::Cycle)));
                    Ok(())
                },
            )
        };
        pool.install(sweep).unwrap();
        assert_eq!(cycles, functions.len());
    }
}

#[test]
fn a_long_cycle_is_an_error_until_it_is_broken() {
    let mut fixture = chain(3000, "call void @f1 ()");
    let first = fixture.function("f0");
    for function in fixture.functions() {
        assert!(matches!(fixture.db.read().get::<Depth>(function), Err(Error::Cycle)));
    }
    // `f3000` closed the cycle, and must run again though nothing that it read is edited.
    fixture.replace("call void @f7()", "%x = add i8 0, 0");
    assert_eq!(fixture.db.read().get::<Depth>(first).unwrap(), 6);
    assert_eq!(fixture.db.read().get::<Depth>(fixture.function("f3000")).unwrap(), 6);
}

#[test]
fn a_long_chain_of_calls_does_not_overflow_the_stack() {
    let mut fixture = chain(5000, "%x = add i8 1, 1");
    let first = fixture.function("f0");
    assert_eq!(fixture.db.read().get::<Depth>(first).unwrap(), 5000);
    fixture.replace("i8 1, 1", "i8 1, 2");
    assert_eq!(fixture.db.read().get::<Depth>(first).unwrap(), 5000);
}

#[test]
fn a_broken_callee_fails_its_callers_unless_they_ask_carefully() {
    struct Sizes;
    struct Size;
    impl Query for Size {
        type Output = usize;

        fn compute(function: Function<'_>) -> usize {
            function.instructions().map(Instruction::opcode).count()
        }
    }
    impl Query for Sizes {
        type Output = Vec<Option<usize>>;

        fn compute(function: Function<'_>) -> Self::Output {
            callees(function).map(|callee| callee.try_get::<Size>().ok().copied()).collect()
        }
    }
    let mut fixture = chain(1, "nonsense");
    let first = fixture.function("f0");
    assert!(matches!(fixture.db.read().get::<Depth>(first), Err(Error::Broken)));
    assert_eq!(fixture.db.read().get::<Sizes>(first).unwrap(), [None]);
    fixture.replace("nonsense", "");
    assert_eq!(fixture.db.read().get::<Depth>(first).unwrap(), 1);
    assert_eq!(fixture.db.read().get::<Sizes>(first).unwrap(), [Some(1)]);
}
