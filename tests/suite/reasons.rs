//! That reasons are true, give the lasting obstacle first, and speak in the terms of the source.

use expect_test::expect;
use irdb::{FunctionId, Snapshot};

use crate::support::{Fixture, check};

fn costs(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let costs = snapshot.costs(function).unwrap().into_iter();
    costs.map(|cost| format!("{}: {}", cost.object.unwrap_or_default(), cost.why)).collect()
}

fn escapes(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let pointers = snapshot.escapes(function).unwrap().into_iter();
    pointers.filter_map(|it| Some(format!("{} escapes: {}", it.value, it.why?))).collect()
}

#[test]
fn inlining_is_advised_only_where_it_would_remove_every_obstacle() {
    check(
        &[costs],
        r"
        declare void @unseen(ptr nocapture)
        define void @set(ptr %p) {
          store i8 1, ptr %p
          ret void
        }
        define void @forward(ptr %p) {
          call void @set(ptr %p)
          ret void
        }
        define void @index(ptr %p, i64 %n) {
          %q = getelementptr i8, ptr %p, i64 %n
          store i8 1, ptr %q
          ret void
        }
        define void @again(ptr %p) {
          call void @again(ptr %p)
          ret void
        }
        define void @_ZNSt6vectorIiE5clearEv(ptr %p) {
          ret void
        }
        define void @_ZN4core3mem4take17h0123456789abcdefE(ptr %p) {
          ret void
        }
        define void @f(i64 %n) {
          %direct = alloca i8
          %deeper = alloca i8
          %indexed_there = alloca [4 x i8]
          %indexed_here = alloca [4 x i8]
          %also_unseen = alloca i8
          %recursive = alloca i8
          %cpp = alloca i8
          %rust = alloca i8
          call void @set(ptr %direct)
          call void @forward(ptr %deeper)
          call void @index(ptr %indexed_there, i64 %n)
          call void @set(ptr %indexed_here)
          %q = getelementptr i8, ptr %indexed_here, i64 %n
          store i8 1, ptr %q
          call void @set(ptr %also_unseen)
          call void @unseen(ptr %also_unseen)
          call void @again(ptr %recursive)
          call void @_ZNSt6vectorIiE5clearEv(ptr %cpp)
          call void @_ZN4core3mem4take17h0123456789abcdefE(ptr %rust)
          ret void
        }
        ",
        expect![[r#"
            f
              direct: it does not escape, but the call of `set` on line 34 of the IR needs its address; inlining `set` would remove that
              deeper: it does not escape, but the call of `forward` on line 35 of the IR needs its address; inlining `forward` and `set` would remove that
              indexed_there: it does not escape, but the call of `index` on line 36 of the IR needs its address
              indexed_here: the write on line 39 of the IR reaches it at an index known only at run time
              also_unseen: it does not escape, but the call of `set` on line 40 of the IR needs its address
              recursive: it does not escape, but the call of `again` on line 42 of the IR needs its address
              cpp: it does not escape, but the call of `std::vector::clear` on line 43 of the IR needs its address
              rust: it does not escape, but the call of `core::mem::take` on line 44 of the IR needs its address
        "#]],
    );
}

#[test]
fn advice_follows_an_edit_of_the_callee() {
    let mut fixture = Fixture::sound(
        r"
        define void @set(ptr %p) {
          %p.addr = alloca ptr
          store ptr %p, ptr %p.addr
          %q = load ptr, ptr %p.addr
          store i8 1, ptr %q
          ret void
        }
        define void @f() {
          %a = alloca i8
          call void @set(ptr %a)
          ret void
        }
        ",
    );
    let advises = |fixture: &Fixture| {
        costs(&fixture.db.read(), fixture.function("f"))[0].contains("inlining `set`")
    };
    assert!(advises(&fixture));
    fixture.replace("store i8", "store volatile i8");
    assert!(!advises(&fixture));
}

#[test]
fn a_return_or_a_store_comes_before_a_call_and_a_destructor_is_no_escape() {
    check(
        &[costs, escapes],
        r"
        @kept = global ptr null
        declare ptr @malloc(i64)
        declare void @snprintf(ptr)
        declare void @_ZN4TextD1Ev(ptr)
        define ptr @returned(i64 %n) {
          %text = call ptr @malloc(i64 %n)
          call void @snprintf(ptr %text)
          ret ptr %text
        }
        define void @stored() {
          %text = call ptr @malloc(i64 8)
          call void @snprintf(ptr %text)
          store ptr %text, ptr @kept
          ret void
        }
        define void @destroyed(i1 %c) {
          %quiet = alloca ptr
          %printed = alloca ptr
          call void @_ZN4TextD1Ev(ptr %quiet)
          br i1 %c, label %early, label %late
        early:
          call void @_ZN4TextD1Ev(ptr %printed)
          ret void
        late:
          call void @snprintf(ptr %printed)
          ret void
        }
        define void @owned() {
          %owner = alloca ptr
          %buffer = call ptr @malloc(i64 8)
          store ptr %buffer, ptr %owner
          call void @_ZN4TextD1Ev(ptr %owner)
          ret void
        }
        ",
        expect![[r#"
            returned
              text: it escapes: returned on line 8 of the IR
              text escapes: returned on line 8 of the IR
            stored
              text: it escapes: the write on line 13 of the IR puts it where other code can see it
              text escapes: the write on line 13 of the IR puts it where other code can see it
            destroyed
              quiet: the call of `Text::~Text` on line 19 of the IR destroys it, and needs its address for that
              printed: it escapes: the call on line 25 of the IR passes it to `snprintf`, whose body is not in this file
              quiet escapes: the call of `Text::~Text` on line 19 of the IR destroys it; that is no escape in itself, but not all that it does can be followed
              printed escapes: the call on line 25 of the IR passes it to `snprintf`, whose body is not in this file
            owned
              owner: the call of `Text::~Text` on line 32 of the IR destroys it, and needs its address for that
              buffer: the call of `Text::~Text` on line 32 of the IR destroys the object that owns it, and so needs it in memory
              owner escapes: the call of `Text::~Text` on line 32 of the IR destroys it; that is no escape in itself, but not all that it does can be followed
              buffer escapes: the call of `Text::~Text` on line 32 of the IR destroys the object that owns it; that is no escape in itself, but not all that it does can be followed
        "#]],
    );
}

#[test]
fn optimized_code_is_promised_no_sroa() {
    for (mark, is_promised) in [("", true), ("internal fastcc", false)] {
        let fixture = Fixture::sound(&format!(
            "define {mark} void @f(ptr %p) {{
              %a = alloca [24 x i8]
              call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %p, i64 24, i1 false)
              ret void
            }}"
        ));
        let reasons = costs(&fixture.db.read(), fixture.function("f"));
        let promises = Vec::from_iter(reasons.iter().map(|why| why.contains("SROA would")));
        assert_eq!(promises, [is_promised; 2]);
    }
}

#[test]
fn the_variable_callee_and_line_are_those_of_the_source() {
    check(
        &[costs],
        r#"
        define void @_ZN4demo5ShapeIiElsERKi(ptr %p) !dbg !3 {
          ret void
        }
        define void @header(ptr %p) !dbg !6 {
          ret void
        }
        define void @f() !dbg !3 {
          %1 = alloca i64
          %2 = alloca i64
          #dbg_declare(ptr %1, !4, !DIExpression(), !5)
          call void @_ZN4demo5ShapeIiElsERKi(ptr %1), !dbg !5
          call void @header(ptr %2), !dbg !7
          call void @llvm.memcpy.p0.p0.i64(ptr %2, ptr %1, i64 8, i1 false), !dbg !5
          ret void
        }
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "main.cpp", directory: "/project")
        !2 = !DIFile(filename: "/usr/include/header.h", directory: "/project")
        !3 = distinct !DISubprogram(name: "f", file: !1, line: 1, unit: !0)
        !4 = !DILocalVariable(name: "shape", scope: !3)
        !5 = !DILocation(line: 7, scope: !3)
        !6 = distinct !DISubprogram(name: "header", file: !2, line: 90, unit: !0)
        !7 = !DILocation(line: 91, scope: !6, inlinedAt: !5)
        "#,
        expect![[r#"
            f
              1: it does not escape, but the call of `demo::Shape::operator<<` at main.cpp:7 needs its address; inlining `demo::Shape::operator<<` would remove that
              2: it does not escape, but the call of `header` at main.cpp:7 needs its address
              1: its source `shape` stays in memory: it does not escape, but the call of `demo::Shape::operator<<` at main.cpp:7 needs its address; inlining `demo::Shape::operator<<` would remove that; its destination stays in memory: it does not escape, but the call of `header` at main.cpp:7 needs its address
        "#]],
    );
}

#[test]
fn an_enum_that_still_holds_an_array_makes_the_append_copy_it() {
    let mut fixture = Fixture::named(
        "test.sil",
        r#"
        sil_stage canonical
        sil_scope 1 { loc "inbox.swift":5:7 parent @preview : $@convention(thin) (@inout Inbox) -> () }
        sil_scope 2 { parent @$sSa6appendyyxnFSi_Tg5 : $@convention(method) () -> () inlined_at 1 }
        sil @preview : $@convention(thin) (@inout Inbox) -> () {
        bb0(%0 : $*Inbox):
          debug_value %0, var, name "box", argno 1, expr op_deref, loc "inbox.swift":3:23, scope 1
          %1 = load %0
          switch_enum %1, case #Inbox.open!enumelt: bb1, case #Inbox.closed!enumelt: bb2
        bb1(%2 : $Array<Int>):
          %3 = struct_extract %2, #Array._buffer
          %4 = unchecked_enum_data %1, #Inbox.open!enumelt
          %5 = struct_extract %4, #Array._buffer
          retain_value %5
          (%6, %7) = begin_cow_mutation %3, scope 2
          br bb2
        bb2:
          %8 = tuple ()
          return %8
        }
        "#,
    );
    let why = |fixture: &Fixture| costs(&fixture.db.read(), fixture.function("preview")).concat();
    assert_eq!(
        why(&fixture),
        "5: the enum in `box` still holds the array, so the `append` at inbox.swift:5 copies it whole"
    );
    fixture.replace("retain_value %5", "retain_value %5\n  release_value %1");
    assert_eq!(why(&fixture), "5: without ownership, what needs the reference is not known");
    fixture.replace("\n  release_value %1", "");
    fixture.replace("%4, #Array._buffer", "%4, #Array._other");
    assert_eq!(why(&fixture), "5: without ownership, what needs the reference is not known");
}
