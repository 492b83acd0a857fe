//! The corners of LLVM's grammar.

use expect_test::expect;

use crate::support::*;

#[test]
fn typed_pointers_of_llvm_14() {
    check(
        &[mem_def_use, sroa],
        r"
        %pair = type { i32, i8* }
        define i32 @f(i8* %s, i32 (i32)* %callback) {
          %p = alloca %pair
          %second = getelementptr inbounds %pair, %pair* %p, i32 0, i32 1
          store i8* %s, i8** %second
          %first = bitcast %pair* %p to i32*
          store i32 1, i32* %first
          %v = load i32, i32* %first
          %r = call i32 %callback(i32 %v)
          ret i32 %r
        }
        ",
        expect![[r#"
            f
              5: Write %p[8..16] []
              7: Write %p[0..4] [8]
              8: Read %p[0..4] [7] Always
              %p splits [0..4]
        "#]],
    );
}

#[test]
fn landing_pad_sees_the_stores_before_the_invoke() {
    check(
        &[cfg, branch_prob, mem_def_use],
        r"
        define i32 @f() personality ptr @personality {
        entry:
          %x = alloca i32
          store i32 1, ptr %x
          invoke void @work() to label %fine unwind label %pad
        fine:
          store i32 2, ptr %x
          ret i32 0
        pad:
          %e = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
          %v = load i32, ptr %x
          resume { ptr, i32 } %e
        }
        declare void @work()
        declare i32 @personality(...)
        ",
        expect![[r#"
            f
              entry -> fine pad
              fine ->
              pad ->
              entry Structure fine=1.0000 pad=0.0000
              4: Write %x[0..4] [11]
              7: Write %x[0..4] []
              11: Read %x[0..4] [4] Always
        "#]],
    );
}

#[test]
fn funclet_pads() {
    check(
        &[cfg, def_use],
        r#"
        define void @f() personality ptr @__CxxFrameHandler3 {
        entry:
          invoke void @work() to label %done unwind label %dispatch
        dispatch:
          %switch = catchswitch within none [label %handler] unwind label %cleanup
        handler:
          %catch = catchpad within %switch [ptr null, i32 64, ptr null]
          call void @work() [ "funclet"(token %catch) ]
          catchret from %catch to label %done
        cleanup:
          %pad = cleanuppad within none []
          cleanupret from %pad unwind to caller
        done:
          ret void
        }
        declare void @work()
        declare i32 @__CxxFrameHandler3(...)
        "#,
        expect![[r#"
            f
              entry -> done dispatch
              dispatch -> handler cleanup
              handler -> done
              cleanup ->
              done ->
              5: %switch used [7]
              7: %catch used [8, 9]
              11: %pad used [12]
        "#]],
    );
}

#[test]
fn vectors() {
    check(
        &[def_use, mem_def_use],
        r"
        define float @f(<4 x float> %v, float %x) {
          %slot = alloca <4 x float>
          %a = insertelement <4 x float> %v, float %x, i32 0
          %b = shufflevector <4 x float> %a, <4 x float> %v, <4 x i32> <i32 0, i32 5, i32 poison, i32 7>
          %c = fmul fast <4 x float> %b, splat (float 2.0)
          store <4 x float> %c, ptr %slot
          %at = getelementptr float, ptr %slot, i64 3
          %lane = load float, ptr %at
          ret float %lane
        }
        ",
        expect![[r#"
            f
              1: %v used [3, 4]
              1: %x used [3]
              2: %slot used [6, 7]
              3: %a used [4]
              4: %b used [5]
              5: %c used [6]
              7: %at used [8]
              8: %lane used [9]
              6: Write %slot[0..16] [8]
              8: Read %slot[12..16] [6] Always
        "#]],
    );
}

#[test]
fn atomics() {
    check(
        &[mem_def_use, escape, sroa],
        r#"
        define i32 @f(ptr %cell) {
          %x = alloca i32
          store atomic i32 0, ptr %x release, align 4
          %old = atomicrmw add ptr %x, i32 1 syncscope("singlethread") seq_cst
          fence acquire
          %swap = cmpxchg weak ptr %cell, ptr null, ptr @g acq_rel monotonic
          %v = load atomic i32, ptr %x acquire, align 4
          ret i32 %v
        }
        "#,
        expect![[r#"
            f
              3: Write %x[0..4] [4, 7]
              4: Read %x[?] [3] Always
              4: MayWrite %x[?] [7]
              7: Read %x[0..4] [3, 4] Always
              Param %cell stays
              Stack %x stays
              %x whole: it does not escape, but the `atomicrmw` on line 4 of the IR needs its address
        "#]],
    );
}

#[test]
fn operand_bundles_are_uses() {
    check(
        &[def_use, escape],
        r#"
        define void @f(ptr %aligned, ptr %handed) {
          call void @llvm.assume(i1 true) [ "align"(ptr %aligned, i64 16) ]
          call void @work() [ "custom"(ptr %handed) ]
          ret void
        }
        declare void @work()
        declare void @llvm.assume(i1)
        "#,
        expect![[r#"
            f
              1: %aligned used [2]
              1: %handed used [3]
              Param %aligned stays
              Param %handed escapes: the call on line 3 of the IR passes it to `work`, whose body is not in this file
        "#]],
    );
}

#[test]
fn names_and_layout() {
    check(
        &[cfg, def_use],
        r#"
        define i32 @"two words"(i32, i1 %"a\41") { br i1 %"aA", label %2, label %"the end" ; br label %no
          %3 = add i32
             %0, ptrtoint (ptr getelementptr (i8, ptr @g, i64 1) to i32) br label %"the end"
        "the end": ret i32 %0 }
        @g = global [2 x i8] c"};"
        "#,
        expect![[r#"
            two words
              1 -> 2 the end
              2 -> the end
              the end ->
              1: %0 used [3, 4]
              1: %aA used [1]
              2: %3 used []
        "#]],
    );
}

#[test]
fn computed_jumps() {
    check(
        &[cfg],
        r#"
        define void @f(ptr %to) {
        entry:
          callbr void asm "", "!i"() to label %jump [label %done]
        jump:
          indirectbr ptr %to, [label %jump, label %done]
        done:
          ret void
        }
        "#,
        expect![[r#"
            f
              entry -> jump done
              jump -> jump done
              done ->
        "#]],
    );
}

#[test]
fn data_layout_sets_offsets() {
    check(
        &[mem_def_use],
        r#"
        target datalayout = "e-p:32:32-p1:16:16"
        define void @f() {
          %s = alloca { i8, ptr addrspace(1), ptr }
          %last = getelementptr { i8, ptr addrspace(1), ptr }, ptr %s, i32 0, i32 2
          store ptr null, ptr %last
          ret void
        }
        "#,
        expect![[r#"
            f
              5: Write %s[4..8] []
        "#]],
    );
}

#[test]
fn a_stray_string_that_runs_into_the_next_item_ends_with_its_own_line() {
    let mut db = irdb::Database::new();
    let text = "define void @f() { ret void }\n\"\n;\"\ndefine void @g() { ret void }\n";
    let file = db.add_text("a.ll", text).unwrap();
    let findings = db.read().file_findings(file).unwrap();
    let spans: Vec<_> = findings.iter().map(|finding| finding.span).collect();
    assert_eq!(spans, [irdb::Span::new(irdb::Position::new(2, 1), irdb::Position::new(3, 1))]);
}
