//! Stack frames, and the chains of calls below them.

use std::collections::BTreeMap;

use expect_test::expect;
use irdb::facts::{StackFrame, UnboundedKind};
use irdb::{Database, Error, FileId, FunctionId, Retention, Snapshot};
use proptest::collection::vec;
use proptest::prelude::{ProptestConfig, Strategy, proptest};
use proptest::test_runner::RngSeed;

use crate::support::{Fixture, check};

fn bytes(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let bytes = snapshot.frame_bytes(function).unwrap();
    assert_eq!(snapshot.frame(function).unwrap().bytes, bytes);
    vec![bytes.to_string()]
}

fn depth(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let frame = snapshot.frame(function).unwrap();
    let steps = frame.chain.iter().map(|step| format!("{} {}", step.function, step.bytes));
    let mut lines = vec![format!("{} = {}", frame.depth, Vec::from_iter(steps).join(" + "))];
    for cause in &frame.unbounded {
        lines.push(format!("{} on line {}: {}", cause.kind, cause.span.start.line, cause.why));
    }
    lines
}

/// A function with slots `%a` of 100 bytes and `%b` of 60. In `script`, `+a` starts a lifetime, `-a`
/// ends it, `a` is a use, `L:` is a label, and `>L` or `>L,M` is a branch.
fn scripted(name: &str, attributes: &str, script: &str) -> String {
    let mut text = format!("define void @{name}(i1 %c) {attributes} {{\n");
    text += "%a = alloca [100 x i8]\n%b = alloca [60 x i8]\n";
    for word in script.split(' ') {
        text += &match word.split_at(1) {
            ("+", slot) => format!("call void @llvm.lifetime.start.p0(ptr %{slot})\n"),
            ("-", slot) => format!("call void @llvm.lifetime.end.p0(ptr %{slot})\n"),
            (">", targets) => match targets.split_once(',') {
                Some((one, other)) => format!("br i1 %c, label %{one}, label %{other}\n"),
                None => format!("br label %{targets}\n"),
            },
            (_, ":") => format!("{word}\n"),
            _ => format!("call void @use(ptr %{word})\n"),
        };
    }
    text + "ret void\n}\n"
}

#[test]
fn slots_share_bytes_where_their_lifetimes_do_not_overlap() {
    let functions = [
        scripted("in_turn", "", "+a a -a +b b -b"),
        scripted("optnone", "noinline optnone", "+a a -a +b b -b"),
        scripted("unmarked", "", "a +b b -b"),
        scripted("nested", "", "+a a +b b -b -a"),
        scripted("from_first_use", "", "+a +b a -a b -b"),
        scripted("from_start_if_ended_twice", "", "+a +b a -a b >L,M L: -b >N M: -b >N N:"),
        scripted("on_two_arms", "", ">L,M L: +a a >N M: +b b >N N: -a -b"),
        scripted("round_a_loop", "", ">L L: +b b -b +a a >L,M M: -a"),
    ];
    check(
        &[bytes],
        &(functions.concat() + "declare void @use(ptr)\n"),
        expect![[r#"
        in_turn
          100
        optnone
          160
        unmarked
          160
        nested
          160
        from_first_use
          100
        from_start_if_ended_twice
          160
        on_two_arms
          100
        round_a_loop
          160
    "#]],
    );
}

#[test]
fn alignment_pads_and_some_slots_have_no_bound() {
    check(
        &[depth],
        r"
        define void @padded() {
          %a = alloca i8
          %b = alloca i64
          %c = alloca i8, align 64
          ret void
        }
        define void @sized_at_run_time(i64 %n) {
          %a = alloca i32, i32 3
          %b = alloca i8, i64 %n
          ret void
        }
        define void @piles_up(i1 %c) {
          br label %loop
        loop:
          %a = alloca i32
          br i1 %c, label %loop, label %done
        done:
          ret void
        }
        define void @puts_back(i1 %c) {
          br label %loop
        loop:
          %top = call ptr @llvm.stacksave.p0()
          %a = alloca i32
          call void @llvm.stackrestore.p0(ptr %top)
          br i1 %c, label %loop, label %done
        done:
          ret void
        never:
          %b = alloca i64
          call void @puts_back(i1 %c)
          ret void
        }
        ",
        expect![[r#"
            padded
              64 = padded 64
            sized_at_run_time
              12 = sized_at_run_time 12
              dynamic-slot on line 9: `sized_at_run_time` makes room on the stack whose size is not known
            piles_up
              4 = piles_up 4
              dynamic-slot on line 15: `piles_up` makes room on the stack whose size is not known
            puts_back
              4 = puts_back 4
        "#]],
    );
}

#[test]
fn the_deepest_chain_is_given_with_what_leaves_it_unbounded() {
    check(
        &[depth],
        r#"
        declare ptr @malloc(i64)
        define void @leaf(ptr byval([40 x i8]) %p) {
          %a = alloca [8 x i8]
          call void asm "nop", ""()
          ret void
        }
        define void @copies(ptr %p) {
          call void @leaf(ptr byval([40 x i8]) %p)
          ret void
        }
        define void @even(ptr %f) {
          %a = alloca [100 x i8]
          call void @odd(ptr %f)
          ret void
        }
        define void @odd(ptr %f) {
          %a = alloca [50 x i8]
          call void @even(ptr %f)
          call void @copies(ptr %f)
          call void %f()
          ret void
        }
        define void @top() {
          call void @even(ptr null)
          %p = call ptr @malloc(i64 1)
          call void @top()
          ret void
        }
        "#,
        expect![[r#"
            leaf
              8 = leaf 8
            copies
              48 = copies 40 + leaf 8
            even
              198 = even 100 + odd 50 + copies 40 + leaf 8
              recursion on line 13: `even` calls `odd`, which can lead back to it
              indirect on line 20: `odd` makes an indirect call
            odd
              150 = odd 50 + even 100
              recursion on line 18: `odd` calls `even`, which can lead back to it
              indirect on line 20: `odd` makes an indirect call
            top
              198 = top 0 + even 100 + odd 50 + copies 40 + leaf 8
              recursion on line 26: `top` calls itself
              recursion on line 13: `even` calls `odd`, which can lead back to it
              indirect on line 20: `odd` makes an indirect call
              outside on line 25: `top` calls `malloc`, which is outside the program
        "#]],
    );
}

#[test]
fn a_broken_callee_is_no_bound_and_has_no_frame() {
    let fixture = Fixture::new(
        "define void @f() { call void @g() ret void }\ndefine void @g() { br label %nowhere }",
    );
    let snapshot = fixture.db.read();
    assert_eq!(
        depth(&snapshot, fixture.function("f")),
        ["0 = f 0", "outside on line 1: `f` calls `g`, which has errors"]
    );
    assert!(matches!(snapshot.frame(fixture.function("g")), Err(Error::Broken)));
}

#[test]
fn a_slot_in_sil_has_the_size_of_its_type() {
    let mut text = String::from(
        "sil_stage canonical
struct Pair { var flag: Bool; var count: Int; var tail: UInt8 }
enum Choice { case none; case some(String) }
class Node {}
",
    );
    let types = ["Pair", "Choice", "Optional<Int>", "(Node, UInt16)", "Range<Int32>", "T"];
    for (nth, ty) in types.iter().enumerate() {
        text += &format!(
            "sil @f{nth} : $@convention(thin) <T> () -> () {{
bb0:
  %0 = alloc_stack ${ty}
  dealloc_stack %0
  %1 = alloc_stack $UInt8
  dealloc_stack %1
  %2 = tuple ()
  return %2
}}
"
        );
    }
    expect![[r#"
        f0
          24 = f0 24
        f1
          16 = f1 16
        f2
          16 = f2 16
        f3
          16 = f3 16
        f4
          8 = f4 8
        f5
          1 = f5 1
          dynamic-slot on line 52: `f5` makes room on the stack whose size is not known
    "#]]
    .assert_eq(&Fixture::named("test.sil", &text).show(&[depth]));
}

#[test]
fn a_long_chain_and_a_long_cycle_need_no_native_stack() {
    const LEN: usize = 10_000;
    for last_callee in ["outside", "f0"] {
        let mut text = String::from("declare void @outside()\n");
        for nth in 1..=LEN {
            let callee = if nth == LEN { last_callee.into() } else { format!("f{nth}") };
            let name = nth - 1;
            text += &format!(
                "define void @f{name}() {{ %a = alloca i32 call void @{callee}() ret void }}\n"
            );
        }
        let fixture = Fixture::new(&text);
        let frame = fixture.db.read().frame(fixture.functions()[1]).unwrap();
        assert!(frame.depth >= 4 * (LEN as u64 - 1));
        assert_eq!((frame.chain.len(), frame.unlisted), (128, frame.depth as usize / 4 - 128));
    }
}

#[test]
fn an_edit_reads_only_its_own_function_again() {
    let mut fixture = Fixture::sound(
        r"
        define void @f() {
          call void @g(ptr null)
          ret void
        }
        define void @g(ptr %p) {
          %a = alloca i32
          call void %p()
          ret void
        }
        ",
    );
    let f = fixture.function("f");
    assert_eq!(fixture.db.read().frame(f).unwrap().depth, 4);
    let log = fixture.log_queries();
    fixture.replace("alloca i32", "alloca i64\n");
    let frame = fixture.db.read().frame(f).unwrap();
    assert_eq!((frame.depth, frame.unbounded[0].span.start.line), (8, 8));
    expect![[r#"
        : targets
        f: stack
        g: body calls debug_locations fingerprint local outline source_map stack start unbounded
    "#]]
    .assert_eq(&log.take());
}

const FUNCTIONS: usize = 6;

/// The function `@fN`, which is in file `N % 2`.
#[derive(Clone, Debug)]
struct Model {
    bytes: u64,
    callees: Vec<usize>,
}

fn model() -> impl Strategy<Value = Model> {
    (0..50u64, vec(0..FUNCTIONS, 0..3)).prop_map(|(bytes, callees)| Model { bytes, callees })
}

fn print(program: &[Model], file: usize) -> String {
    let mut text = String::new();
    for (nth, Model { bytes, callees }) in program.iter().enumerate() {
        if nth % 2 != file {
            text += &format!("declare void @f{nth}()\n");
            continue;
        }
        text += &format!("define void @f{nth}() {{\n  %a = alloca [{bytes} x i8]\n");
        text.extend(callees.iter().map(|callee| format!("  call void @f{callee}()\n")));
        text += "  ret void\n}\n";
    }
    text
}

fn open(program: &[Model], order: [usize; 2]) -> (Database, [FileId; 2]) {
    let mut db = Database::new();
    let files = order.map(|nth| db.add_text(&format!("{nth}.ll"), &print(program, nth)).unwrap());
    db.link(&files).unwrap();
    (db, files)
}

fn frames(db: &mut Database, retention: Retention) -> BTreeMap<String, StackFrame> {
    let files = db.read().files();
    let functions = Vec::from_iter(files.iter().flat_map(|&id| db.read().functions(id).unwrap()));
    let mut frames = BTreeMap::new();
    let keep = |_, frame: StackFrame| {
        frames.insert(frame.chain[0].function.clone(), frame);
        Ok(())
    };
    db.sweep(&functions, retention, |snapshot, id| snapshot.frame(id), keep).unwrap();
    frames
}

/// Tries every chain that goes on from `path`. Returns the deepest, and whether one meets itself.
fn reference(program: &[Model], path: &mut Vec<usize>) -> (u64, bool) {
    let function = &program[*path.last().unwrap()];
    let (mut below, mut recurses) = (0, false);
    for &callee in &function.callees {
        if path.contains(&callee) {
            recurses = true;
            continue;
        }
        path.push(callee);
        let (depth, meets_itself) = reference(program, path);
        path.pop();
        below = below.max(depth);
        recurses |= meets_itself;
    }
    (function.bytes + below, recurses)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chains_are_the_deepest_after_any_edit_and_in_any_order(
        mut program in vec(model(), FUNCTIONS),
        edits in vec((0..FUNCTIONS, model()), 3),
    ) {
        let (mut db, files) = open(&program, [0, 1]);
        for (edited, new) in edits {
            frames(&mut db, Retention::Keep);
            program[edited] = new;
            db.set_text(files[edited % 2], &print(&program, edited % 2)).unwrap();
            let found = frames(&mut db, Retention::Keep);
            assert_eq!(found, frames(&mut open(&program, [1, 0]).0, Retention::Discard));
            for (nth, frame) in found.values().enumerate() {
                let recurses = frame.unbounded.iter().any(|it| it.kind == UnboundedKind::Recursion);
                assert_eq!((frame.depth, recurses), reference(&program, &mut vec![nth]));
                assert_eq!(frame.depth, frame.chain.iter().map(|step| step.bytes).sum::<u64>());
            }
        }
    }
}

#[test]
fn a_weak_callee_is_no_bound() {
    let mut db = irdb::Database::new();
    let text =
        "define weak void @hook() { ret void }\ndefine void @run() { call void @hook() ret void }";
    let file = db.add_text("a.ll", text).unwrap();
    let run = db.read().functions(file).unwrap()[1];
    let why = "outside on line 2: `run` calls `hook`, which the linker may replace";
    assert_eq!(depth(&db.read(), run)[1..], [why]);
}
