//! Calls that only look like the library's, and attributes that do not hold.

use irdb::Pass;

use super::{check_unchanged, rewritten};

/// Neither pass may touch a function with this body, in a module with these other items.
fn check_kept(body: &[&str], items: &[&str]) {
    let text = format!(
        "define void @f() {{\n  {}\n  ret void\n}}\n{}\n",
        body.join("\n  "),
        items.join("\n")
    );
    check_unchanged(Pass::Sroa, &text);
    check_unchanged(Pass::Dse, &text);
}

/// The call reads the slot, so the store before it must stay.
fn check_reads(call: &str, items: &[&str]) {
    check_kept(&["%a = alloca i32", "store i32 1, ptr %a", call], items);
}

/// Other code may see what the call returns.
fn check_shared(call: &str, items: &[&str]) {
    check_kept(&[&format!("%p = {call}"), "store i32 1, ptr %p"], items);
}

const OWN: &str = "define ptr @own(i64 %n) {\n  ret ptr null\n}";

#[test]
fn a_name_that_the_module_owns_is_no_allocator() {
    let call = "call ptr @malloc(i64 4)";
    check_shared(call, &[&OWN.replace("own", "malloc")]);
    check_shared(call, &[OWN, "@malloc = alias ptr (i64), ptr @own"]);
    check_shared(call, &[OWN, "@malloc = ifunc ptr (i64), ptr @own"]);
    check_shared("call ptr @_Znwm(i64 4) builtin", &[&OWN.replace("own", "_Znwm")]);
}

#[test]
fn a_name_that_the_module_owns_is_no_part_of_a_runtime() {
    for name in ["free", "_ZdlPv", "swift_retain", "julia.write_barrier"] {
        let definition = format!("define void @{name}(ptr %p) {{\n  ret void\n}}");
        check_reads(&format!("call void @{name}(ptr %a)"), &[&definition]);
    }
}

#[test]
fn nobuiltin_makes_a_call_ordinary() {
    check_shared("call ptr @malloc(i64 4) nobuiltin", &[]);
    check_shared("call ptr @_Znwm(i64 4)", &["declare ptr @_Znwm(i64) nobuiltin"]);
    check_shared("call ptr @julia.gc_alloc_obj(ptr null, i64 4, ptr null) nobuiltin", &[]);
    for name in ["free", "_ZdlPv", "swift_release"] {
        let call = format!("call void @{name}(ptr %a) nobuiltin");
        check_kept(&["%a = alloca i32", &call, "store i32 1, ptr %a"], &[]);
    }
}

#[test]
fn a_call_with_other_types_is_ordinary() {
    check_shared("call ptr @malloc(i64 4, i64 4)", &[]);
    check_shared("call ptr @calloc(i64 4, double 1.0)", &[]);
    check_reads("call void @free(ptr %a, i32 0)", &[]);
    check_reads("call void @_ZdlPvm(ptr %a, ptr null)", &[]);
}

#[test]
fn an_unknown_bundle_overrides_the_callee_but_not_the_call() {
    let pure = "declare void @g(ptr nocapture readnone) memory(none) nounwind";
    check_reads("call void @g(ptr %a) [ \"unknown\"() ]", &[pure]);
    check_reads("call void @free(ptr %a) [ \"unknown\"() ]", &[]);
    check_shared("call ptr @malloc(i64 4) [ \"unknown\"() ]", &[]);
    let text = format!(
        "define void @f() {{\n  %a = alloca i32\n  store i32 1, ptr %a\n  \
         call void @g(ptr %a) memory(none) [ \"unknown\"() ]\n  ret void\n}}\n{pure}\n"
    );
    assert!(!rewritten(&[Pass::Dse], &text).contains("store"));
}

#[test]
fn byval_on_the_declaration_alone_reads_the_argument() {
    check_reads("call void @g(ptr %a)", &["declare void @g(ptr byval(i32)) memory(none) nounwind"]);
}

#[test]
fn only_an_allocation_that_cannot_be_refused_goes() {
    let is_removed = |call: &str| {
        let text = format!(
            "define i1 @f(i64 %n) {{\n  %p = call ptr {call}\n  %ok = icmp ne ptr %p, null\n  ret i1 %ok\n}}\n\
             declare ptr @own(i64, i64 allocalign) allockind(\"alloc,uninitialized\") allocsize(0)\n"
        );
        rewritten(&[Pass::Sroa], &text).contains("ret i1 true")
    };
    for call in [
        "@aligned_alloc(i64 16, i64 32)",
        "@_ZnwmSt11align_val_t(i64 8, i64 64)",
        "@own(i64 8, i64 64)",
    ] {
        assert!(is_removed(call), "{call}");
    }
    for call in [
        "@aligned_alloc(i64 24, i64 48)",
        "@aligned_alloc(i64 16, i64 8)",
        "@aligned_alloc(i64 %n, i64 32)",
        "@_ZnwmSt11align_val_t(i64 8, i64 0)",
        "@own(i64 8, i64 3)",
        "@own(i64 8, i64 %n)",
        "@malloc(i64 4611686018427387904)",
    ] {
        assert!(!is_removed(call), "{call}");
    }
}

#[test]
fn a_collector_root_stays_even_in_unreachable_code() {
    check_kept(
        &["%a = alloca ptr", "ret void", "dead:", "call void @llvm.gcroot(ptr %a, ptr null)"],
        &[],
    );
}
