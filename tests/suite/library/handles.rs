//! Walking a function, and asking facts and reasons by handle.

use std::fmt::Display;

use expect_test::expect;
use irdb::facts::{OwnershipKind, Written};
use irdb::{Callee, Error, Function, Instruction, Linkage, Reason, TypeKind, Value};

use crate::support::{Fixture, SAMPLE};

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

fn typed(value: Value<'_>) -> String {
    let ty = value.ty().map_or("?".into(), |ty| ty.to_string());
    match value.constant() {
        Some(constant) => format!("{ty} {value} is {constant:?}"),
        None => format!("{ty} {value}"),
    }
}

fn walk(function: Function<'_>) -> String {
    let parameters = list(function.parameters().map(typed));
    let mut text = format!("{} {function}({parameters})\n", function.linkage());
    for block in function.blocks() {
        let (from, to) = (list(block.predecessors()), list(block.successors()));
        text += &format!("{block} from [{from}] to [{to}]\n");
        for argument in block.arguments() {
            let edges = argument.incoming().into_iter();
            let edges = list(edges.map(|(from, value)| format!("{value} from {from}")));
            text += &format!("  {argument} takes {edges}\n");
        }
        for instruction in block.instructions() {
            let operands = list(instruction.operands().map(|operand| typed(operand.value())));
            text += &format!("  {} ({}) [{operands}]", instruction.opcode(), instruction.kind());
            for result in instruction.results() {
                let users = list(result.users().map(Instruction::opcode));
                text += &format!(" -> {} for [{users}]", typed(result));
            }
            text += &match instruction.callee() {
                Some(Callee::Defined(callee)) => format!(" calls defined {callee}\n"),
                Some(Callee::Declared(name)) => format!(" calls declared {name}\n"),
                Some(Callee::Indirect(value)) => format!(" calls through {value}\n"),
                _ => "\n".into(),
            };
        }
    }
    text
}

fn named<'db>(function: Function<'db>, name: &str) -> Value<'db> {
    let results = function.instructions().flat_map(Instruction::results);
    function.parameters().chain(results).find(|value| value.name().unwrap() == name).unwrap()
}

#[test]
fn walks_llvm() {
    let fixture = Fixture::sound(
        r#"
        %pair = type { i32, [2 x i8] }
        @table = global %pair zeroinitializer
        declare i32 @outside(ptr, ...)
        define void @inside() { ret void }
        define internal i32 @f(i32 %n, ptr %callback) {
        entry:
          %"a slot" = alloca %pair
          %field = getelementptr %pair, ptr %"a slot", i32 0, i32 1
          store i8 255, ptr %field
          %0 = tail call i32 (ptr, ...) @outside(ptr @table, double 1.5, ptr null)
          call void @inside()
          call void %callback(i64 poison)
          switch i32 %0, label %done [ i32 4, label %more ]
        more:
          %twice = add nsw i32 %n, %n
          br label %done
        done:
          %result = phi i32 [ 0, %entry ], [ %twice, %more ]
          ret i32 %result
        }
        "#,
    );
    expect![[r#"
        internal f(i32 %n, ptr %callback)
        %entry from [] to [%done, %more]
          alloca (stack-allocation) [] -> ptr %"a slot" for [getelementptr]
          getelementptr (address) [ptr %"a slot", i32 0 is Integer(0), i32 1 is Integer(1)] -> ptr %field for [store]
          store (store) [i8 255 is Integer(-1), ptr %field]
          call (call) [ptr @outside is Global("outside"), ptr @table is Global("table"), double 1.5 is Other, ptr null is Null] -> i32 %0 for [switch] calls declared outside
          call (call) [ptr @inside is Global("inside")] calls defined inside
          call (call) [ptr %callback, i64 poison is Undefined] calls through %callback
          switch (other) [i32 %0, i32 4 is Integer(4)]
        %more from [%entry] to [%done]
          add (other) [i32 %n, i32 %n] -> i32 %twice for [phi]
          br (other) []
        %done from [%entry, %more] to []
          %result takes 0 from %entry, %twice from %more
          phi (phi) [i32 0 is Integer(0), i32 %twice] -> i32 %result for [ret]
          ret (return) [i32 %result]
    "#]].assert_eq(&fixture.inspect("f", walk));
}

const SIL: &str = r#"
    class C {}
    sil @take : $@convention(thin) (@owned C, Builtin.Int64) -> ()
    sil private [ossa] @f : $@convention(thin) (@owned (C, C), Builtin.Int1) -> @owned C {
    bb0(%0 : @owned $(C, C), %1 : $Builtin.Int1):
      (%2, %3) = destructure_tuple %0 : $(C, C)
      %4 = function_ref @take : $@convention(thin) (@owned C, Builtin.Int64) -> ()
      %5 = integer_literal $Builtin.Int64, 7
      %6 = apply %4(%2, %5) : $@convention(thin) (@owned C, Builtin.Int64) -> ()
      %7 = begin_borrow %3 : $C
      end_borrow %7 : $C
      cond_br %1, bb1, bb2
    bb1:
      br bb3(%3 : $C)
    bb2:
      br bb3(%3 : $C)
    bb3(%12 : @owned $C):
      return %12 : $C
    }
"#;

#[test]
fn walks_sil() {
    expect![[r#"
        internal f($(C, C) %0, $Builtin.Int1 %1)
        bb0 from [] to [bb1, bb2]
          destructure_tuple (other) [$(C, C) %0] -> $C %2 for [apply] -> $C %3 for [begin_borrow, br, br]
          function_ref (other) [] -> $@convention(thin) (@owned C, Builtin.Int64) -> () %4 is Global("take") for [apply]
          integer_literal (other) [] -> $Builtin.Int64 %5 is Integer(7) for [apply]
          apply (call) [$@convention(thin) (@owned C, Builtin.Int64) -> () %4 is Global("take"), $C %2, $Builtin.Int64 %5 is Integer(7)] -> $() %6 for [] calls declared take
          begin_borrow (pointer-cast) [$C %3] -> $C %7 for [end_borrow]
          end_borrow (annotation) [$C %7]
          cond_br (branch) [$Builtin.Int1 %1]
        bb1 from [bb0] to [bb3]
          br (other) [$C %3]
        bb2 from [bb0] to [bb3]
          br (other) [$C %3]
        bb3 from [bb1, bb2] to []
          %12 takes %3 from bb1, %3 from bb2
          return (return) [$C %12]
    "#]].assert_eq(&Fixture::named("test.sil", SIL).inspect("f", walk));
}

#[test]
fn tells_who_owns_a_value() {
    Fixture::named("test.sil", SIL).inspect("f", |function| {
        let (owned, borrowed) = (named(function, "3"), named(function, "7"));
        assert_eq!(function.linkage(), Linkage::Internal);
        assert_eq!(owned.ownership(), OwnershipKind::Owned);
        assert_eq!(borrowed.ownership(), OwnershipKind::Guaranteed);
        assert_eq!(borrowed.owners(), [owned]);
        assert_eq!(list(borrowed.lifetime_ends()), "end_borrow %7 : $C");
        assert_eq!(list(owned.lifetime_ends().into_iter().map(Instruction::block)), "bb1, bb2");
    });
}

#[test]
fn answers_control_and_memory_by_handle() {
    let fixture = Fixture::sound(
        "
        define i32 @f(i1 %c) {
        entry:
          %x = alloca { i32, i32 }
          %high = getelementptr i8, ptr %x, i64 4
          store i32 1, ptr %x
          br label %loop
        loop:
          %seen = load i32, ptr %x
          store i32 2, ptr %x
          br i1 %c, label %loop, label %done
        done:
          %unset = load i32, ptr %high
          ret i32 %seen
        dead:
          br label %done
        }
        ",
    );
    fixture.inspect("f", |function| {
        let [entry, body, done, dead] = Vec::from_iter(function.blocks())[..] else { panic!() };
        assert!(body.dominates(done) && !done.dominates(body) && done.post_dominates(entry));
        assert!(!dead.is_reachable() && !entry.dominates(dead));
        assert_eq!((entry.immediate_dominator(), done.immediate_dominator()), (None, Some(body)));
        assert_eq!((body.loop_depth(), done.loop_depth()), (1, 0));

        let load = named(function, "seen").definition().unwrap();
        let stores = load.accesses().next().unwrap().reaching_writes();
        let values = stores.iter().map(|store| store.instruction().stored_value().unwrap());
        assert_eq!(list(values), "1, 2");
        assert!(
            stores[0].instruction().dominates(load) && !stores[1].instruction().dominates(load)
        );
        assert_eq!(stores[1].reached_reads(), Vec::from_iter(load.accesses()));

        let unset = named(function, "unset").definition().unwrap().accesses().next().unwrap();
        assert_eq!((unset.bytes(), unset.written()), (Some(4..8), Some(Written::Never)));
        assert_eq!(named(function, "high").object(), Some(named(function, "x")));
        assert_eq!(unset.object().definition().unwrap().allocated_bytes(), Some(8));
        assert_eq!(function.instruction(load.key()), Some(load));
        assert_eq!(load.span().start.line, 8);
    });
}

#[test]
fn takes_types_apart() {
    let fixture = Fixture::sound("define void @f({ i8, [3 x double] } %s) { ret void }");
    fixture.inspect("f", |function| {
        let ty = named(function, "s").ty().unwrap();
        let array = ty.member(1).unwrap();
        assert_eq!((ty.kind(), ty.member_count(), ty.member(2)), (TypeKind::Struct, 2, None));
        assert_eq!((array.kind(), array.bytes()), (TypeKind::Array, Some(24)));
        assert_eq!(array.member(2).unwrap().bits(), Some(64));
    });
}

#[test]
fn places_instructions_in_their_source() {
    let fixture = Fixture::sound(SAMPLE);
    let reader = fixture.db.read();
    let mut text = String::new();
    for function in fixture.functions() {
        let line = |function: Function<'_>| {
            let last = function.instructions().next_back().unwrap();
            format!("{function}: {} to {}\n", function.source().unwrap(), last.source().unwrap())
        };
        text += &reader.inspect(function, line).unwrap();
    }
    expect![[r#"
        parse: packet.c:19 to packet.c:24:5
        reply: packet.c:28 to packet.c:32:5
        trace: packet.c:14 to packet.c:14:68
        total: packet.c:16 to packet.c:16:49
        sum: packet.c:35 to packet.c:42:5
        remember: packet.c:12 to packet.c:12:73
    "#]]
    .assert_eq(&text);
}

fn describe(function: Function<'_>, reason: &Reason) -> String {
    let places = reason.places.iter().map(|&key| function.instruction(key).unwrap());
    let places = list(places.map(|place| format!("{} in {}", place.opcode(), place.function())));
    let causes = list(reason.causes.iter().map(|cause| describe(function, cause)));
    format!("{} at [{places}] because [{causes}]", reason.kind)
}

#[test]
fn gives_reasons_as_data() {
    let fixture = Fixture::sound(
        "
        @kept = global ptr null
        declare noalias ptr @malloc(i64)
        define void @keep(ptr %p) {
          store ptr %p, ptr @kept
          ret void
        }
        define void @pass(ptr %p) {
          call void @keep(ptr %p)
          ret void
        }
        define i8 @f(i64 %n) {
          %heap = call ptr @malloc(i64 8)
          call void @pass(ptr %heap)
          %array = alloca [4 x i8]
          %element = getelementptr i8, ptr %array, i64 %n
          %byte = load i8, ptr %element
          ret i8 %byte
        }
        ",
    );
    let text = fixture.inspect("f", |function| {
        let (heap, array) = (named(function, "heap"), named(function, "array"));
        let verdicts = [heap, array, named(function, "n")].map(Value::escapes);
        assert_eq!(verdicts, [Some(true), Some(false), None]);
        let (_, cost) = heap.definition().unwrap().costs().remove(0);
        let reasons = [heap.escape_reason().unwrap(), array.sroa_obstacle().unwrap(), cost];
        let both =
            |reason| format!("{}\n  {}\n", describe(function, reason), function.explain(reason));
        String::from_iter(reasons.iter().map(both))
    });
    expect![[r#"
        stored at [call in f, call in pass, store in keep] because []
          the call on line 13 of the IR passes it to `pass`, which passes it to `keep`, which puts it where other code can see it
        runtime-index at [load in f] because []
          the read on line 16 of the IR reaches it at an index known only at run time
        escapes at [] because [stored at [call in f, call in pass, store in keep] because []]
          it escapes: the call on line 13 of the IR passes it to `pass`, which passes it to `keep`, which puts it where other code can see it
    "#]].assert_eq(&text);
}

#[test]
fn a_broken_function_is_an_error_and_no_panic() {
    let fixture = Fixture::new("define void @f() { br label %nowhere }");
    assert!(fixture.inspect("f", |function| function.has_errors()));
    let count =
        fixture.db.read().inspect(fixture.function("f"), |function| function.blocks().len());
    assert!(matches!(count, Err(Error::Broken)));
}
