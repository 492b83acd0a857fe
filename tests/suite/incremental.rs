//! Which queries run again after an edit or an eviction.

use expect_test::{Expect, expect};
use irdb::Severity;

use crate::support::*;

const MODULE: &str = r#"
    define void @leaf(ptr %p) {
      store i32 1, ptr %p
      ret void
    }
    define i32 @caller(i1 %c) {
      %x = alloca i32
      call void @leaf(ptr %x)
      br i1 %c, label %a, label %b, !prof !0
    a:
      ret i32 1
    b:
      ret i32 2
    }
    define void @other() {
      call void @outside() #0
      ret void
    }
    declare void @outside()
    attributes #0 = { nounwind }
    !0 = !{!"branch_weights", i32 3, i32 1}
"#;

fn ask(fixture: &Fixture) -> String {
    fixture.findings(Severity::Note) + &fixture.show(&[freq, escape])
}

fn check_reruns(change: impl FnOnce(&mut Fixture), expected: Expect) {
    check_reruns_in(MODULE, change, expected);
}

/// Also checks the answers against those of a new database.
fn check_reruns_in(text: &str, change: impl FnOnce(&mut Fixture), expected: Expect) {
    let mut fixture = Fixture::new(text);
    let log = fixture.log_queries();
    ask(&fixture);
    log.take();
    change(&mut fixture);
    assert_eq!(ask(&fixture), ask(&Fixture::new(&fixture.text())));
    expected.assert_eq(&log.take());
}

fn check_edit(old: &str, new: &str, expected: Expect) {
    check_reruns(|fixture| _ = fixture.replace(old, new), expected);
}

#[test]
fn one_question_runs_only_what_it_needs() {
    let mut fixture = Fixture::new(MODULE);
    let log = fixture.log_queries();
    dom(&fixture.db.snapshot(), fixture.function("caller"));
    expect![[r#"
        caller: body cfg fingerprint outline
    "#]]
    .assert_eq(&log.take());
}

#[test]
fn no_change() {
    check_reruns(|_| {}, expect![[""]]);
}

#[test]
fn comment() {
    check_edit(
        "store i32 1, ptr %p",
        "; why\n  store i32 1, ptr %p",
        expect![[r#"
            leaf: mentions outline source_map
        "#]],
    );
}

#[test]
fn body() {
    check_edit(
        "ret i32 2",
        "ret i32 3",
        expect![[r#"
            caller: body body cfg cfg errors escape_graph findings fingerprint frequencies loops memory memory mentions outline paths probabilities source_map writtenness
        "#]],
    );
}

#[test]
fn changed_type() {
    let typed = dedent(MODULE).replace("alloca i32", "alloca %cell") + "%cell = type { i32 }\n";
    check_reruns_in(
        &typed,
        |fixture| _ = fixture.replace("{ i32 }", "{ i32, i64 }"),
        expect![[r#"
            caller: body body cfg cfg errors escape_graph escape_reasons findings fingerprint frequencies loops memory memory mentions paths probabilities writtenness
            leaf: fingerprint
            other: fingerprint mentions
        "#]],
    );
}

#[test]
fn callee_starts_to_capture() {
    check_edit(
        "store i32 1, ptr %p",
        "store ptr %p, ptr @g",
        expect![[r#"
            : quoted_name
            caller: body cfg def_use errors escape_reasons findings memory paths writtenness
            leaf: body body body cfg cfg cfg errors escape_graph escape_reasons escapes findings fingerprint frequencies loops memory memory memory mentions outline param_flow paths probabilities source_map
        "#]],
    );
}

#[test]
fn declaration() {
    check_edit(
        "declare void @outside()",
        "declare void @outside() cold",
        expect![[r#"
            caller: escape_reasons fingerprint mentions
            leaf: fingerprint
            other: body body cfg cfg errors findings fingerprint frequencies loops memory memory mentions paths probabilities
        "#]],
    );
}

#[test]
fn profile_weights() {
    check_edit(
        "i32 3, i32 1",
        "i32 1, i32 3",
        expect![[r#"
            caller: body body cfg cfg errors escape_graph escape_reasons findings fingerprint frequencies loops memory memory mentions paths probabilities writtenness
            leaf: fingerprint
            other: fingerprint mentions
        "#]],
    );
}

#[test]
fn new_function() {
    check_edit(
        "define void @other",
        "define void @new() {\n  ret void\n}\ndefine void @other",
        expect![[r#"
            caller: escape_reasons fingerprint mentions
            leaf: fingerprint
            new: body body cfg cfg errors findings fingerprint frequencies loops memory memory mentions outline paths probabilities
            other: fingerprint mentions
        "#]],
    );
}

#[test]
fn renumbering_lowers_nothing() {
    let renumber = |fixture: &mut Fixture| {
        let text = fixture.text().replace("!0", "!41").replace("#0", "#7");
        fixture.db.set_text(fixture.file, &text).unwrap();
    };
    check_reruns(
        renumber,
        expect![[r#"
            caller: escape_reasons fingerprint mentions outline source_map
            leaf: fingerprint
            other: fingerprint mentions outline
        "#]],
    );
}

#[test]
fn eviction() {
    let evict = |fixture: &mut Fixture| {
        fixture.db.set_budget(0);
        assert!(fixture.db.statistics().evicted > 0);
    };
    check_reruns(
        evict,
        expect![[r#"
            caller: body cfg escape_graph escape_reasons frequencies loops memory probabilities source_map
            leaf: body cfg escape_graph escape_reasons frequencies loops memory probabilities source_map
            other: body cfg frequencies loops memory probabilities
        "#]],
    );
}

#[test]
fn findings_outlive_an_eviction_and_an_edit_elsewhere() {
    let mut fixture = Fixture::new(MODULE);
    let log = fixture.log_queries();
    fixture.findings(Severity::Note);
    fixture.db.set_budget(0);
    log.take();
    fixture.replace("store i32 1", "store i32 2");
    fixture.findings(Severity::Note);
    expect![[r#"
        caller: body cfg paths
        leaf: body cfg errors findings fingerprint memory mentions outline paths
    "#]]
    .assert_eq(&log.take());
}
