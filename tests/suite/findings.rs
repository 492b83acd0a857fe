//! Every finding code, and what must not be reported.

use expect_test::expect;
use irdb::Severity;

use crate::support::*;

#[test]
fn syntax() {
    check_findings(
        r"
        define void @unknown_opcode() {
          %x = frobnicate i32 1
          ret void
        }
        define i32 @cut_short() {
          %x = add i32 1,
        ",
        expect![[r#"
            2:8 Error syntax: expected an instruction, found `frobnicate`
            6:18 Error syntax: expected a value, found the end of the item
        "#]],
    );
}

#[test]
fn type_that_contains_itself() {
    check_findings(
        r"
        %list = type { i32, ptr }
        %knot = type { i32, %knot }
        ",
        expect![[r#"
            2:1 Error syntax: this type contains itself
        "#]],
    );
}

#[test]
fn ssa_errors() {
    check_findings(
        r"
        define i32 @value() {
          ret i32 %missing
        }
        define void @block() {
          br label %missing
        }
        define i32 @twice() {
          %x = add i32 1, 1
          %x = add i32 2, 2
          ret i32 %x
        }
        define i32 @skipped(i1 %c) {
          br i1 %c, label %set, label %done
        set:
          %x = add i32 1, 1
          br label %done
        done:
          ret i32 %x
        }
        ",
        expect![[r#"
            2:11 Error undefined-value: no value named `%missing` in this function
            5:12 Error undefined-block: no block named `%missing` in this function
            9:3 Error redefinition: `%x` is defined twice
              8: first defined here
            18:11 Error not-dominated: `%x` is used where its definition may not have run
              15: defined here
        "#]],
    );
}

#[test]
fn function_defined_twice() {
    check_findings(
        r"
        define void @f() {
          ret void
        }
        define void @f() {
          ret void
        }
        ",
        expect![[r#"
            4:13 Error redefinition: `@f` is defined twice
              1: first defined here
        "#]],
    );
}

#[test]
fn lints() {
    check_findings(
        r"
        define i32 @f(i1 %c) {
          %never = alloca i32
          %maybe = alloca i32
          br i1 %c, label %set, label %done
        set:
          store i32 1, ptr %maybe
          store i32 2, ptr %maybe
          br label %done
        done:
          %a = load i32, ptr %never
          %b = load i32, ptr %maybe
          %sum = add i32 %a, %b
          ret i32 %sum
        }
        ",
        expect![[r#"
            6:3 Note dead-store: nothing reads this store to `%maybe`
              3: allocated here
            10:3 Warning uninit-read: this reads `%never` before anything is written there
              2: allocated here
            11:3 Warning maybe-uninit-read: on some paths this reads `%maybe` before anything is written there
              3: allocated here
              4: `%c` is false
        "#]],
    );
}

#[test]
fn copies_bit_fields_and_callees_are_no_findings() {
    check_findings(
        r"
        define i8 @f(ptr %out) {
          %blank = alloca { i8, i16 }
          %bits = alloca i8
          %filled = alloca i8
          %moved = load i32, ptr %blank
          store i32 %moved, ptr %out
          %old = load i8, ptr %bits
          %cleared = and i8 %old, -2
          %set = or i8 %cleared, 1
          store i8 %set, ptr %bits
          call void @fill(ptr %filled)
          %a = load i8, ptr %bits
          %b = load i8, ptr %filled
          %sum = add i8 %a, %b
          ret i8 %sum
        }
        declare void @fill(ptr)
        ",
        expect![[""]],
    );
}

#[test]
fn slot_kept_for_the_debugger_gets_no_note() {
    check_findings(
        r#"
        define void @f(i32 %n) {
          %described = alloca i32
          %plain = alloca i32
          store i32 %n, ptr %described
          call void @llvm.dbg.declare(metadata ptr %described, metadata !1, metadata !DIExpression())
          store i32 %n, ptr %plain
          ret void
        }
        !1 = !DILocalVariable(name: "n")
        "#,
        expect![[r#"
            6:3 Note dead-store: nothing reads this store to `%plain`
              3: allocated here
        "#]],
    );
}

#[test]
fn what_the_file_lacks_is_no_error() {
    check_findings(
        r#"
        define void @f() #7 {
          %x = alloca %missing
          call void @absent(ptr %x, ptr @nowhere), !dbg !99
          ret void
        }
        ^0 = module: (path: "a.o", hash: (0, 0, 0, 0, 0))
        "#,
        expect![[""]],
    );
}

#[test]
fn sample() {
    check_findings(
        SAMPLE,
        expect![[r#"
            40:3 Warning maybe-uninit-read: on some paths this reads `header.length` before anything is written there <header length packet.c:24>
              14: allocated here
              27: `header.kind` is not 1
            42:3 Warning uninit-read: this reads `header.checksum` before anything is written there <header checksum packet.c:24>
              14: allocated here
            73:3 Warning dangling-pointer: this leaves the address of `traced`, which is on the stack, where the caller can reach it <traced packet.c:32>
              52: allocated here
        "#]],
    );
}

#[test]
fn broken_function_leaves_its_neighbour_answered() {
    let fixture = Fixture::new(
        r"
        define void @broken(ptr %p) {
          store i32
        define void @sound(ptr %p) {
          call void @broken(ptr %p)
          ret void
        }
        ",
    );
    let snapshot = fixture.db.snapshot();
    expect![[r#"
        2:12 Error syntax: expected a value, found the end of the item
    "#]]
    .assert_eq(&fixture.findings(irdb::Severity::Note));
    assert!(matches!(snapshot.cfg(fixture.function("broken")), Err(irdb::Error::Broken)));
    expect![
        "Param %p escapes: the call on line 4 of the IR passes it to `broken`, whose body cannot be relied on"
    ]
    .assert_eq(&escape(&snapshot, fixture.function("sound"))[0]);
}

/// Whether a Rust function gets a warning if it goes on like this from a load of unwritten memory.
fn warns_after_early_load(statements: &str) -> bool {
    let text = format!(
        "define i64 @_ZN4demo4take17h0123456789abcdefE(i1 %some, ptr %out) {{
        entry:
          %payload = alloca i64
          %early = load i64, ptr %payload
          {statements}
        }}"
    );
    Fixture::sound(&text).findings(Severity::Warning).contains("uninit-read")
}

#[test]
fn a_load_whose_value_may_never_be_chosen_is_no_read() {
    let test = "%zero = icmp eq i64 %value, 0\nbr i1 %zero, label %yes, label %no
        yes:\nret i64 1\nno:\nret i64 0";
    for statements in [
        "%value = select i1 %some, i64 %early, i64 0",
        "%next = add i64 %early, 1\n%value = select i1 %some, i64 %next, i64 0",
        "%big = icmp ugt i64 %early, 9\n%both = and i1 %some, %big\n%value = zext i1 %both to i64",
        "%value = freeze i64 %early",
        "br i1 %some, label %join, label %none\nnone:\nbr label %join
        join:\n%value = phi i64 [%early, %entry], [0, %none]",
        "%value = add i64 %early, 1\nbr i1 %some, label %use, label %none\nnone:\nret i64 0\nuse:",
    ] {
        assert!(!warns_after_early_load(&format!("{statements}\n{test}")), "{statements}");
    }
    // An enum is handed on whole, whether it has a payload or not.
    assert!(!warns_after_early_load(
        "%wide = shl i64 %early, 8\nstore i64 %wide, ptr %out\nret i64 %early"
    ));
    for statements in [
        "%value = add i64 %early, 1",
        "%big = icmp ugt i64 %early, 9\n%value = select i1 %big, i64 1, i64 0",
        "%value = add i64 %early, 1\nbr i1 %some, label %use, label %other\nother:\nbr label %use\nuse:",
    ] {
        assert!(warns_after_early_load(&format!("{statements}\n{test}")), "{statements}");
    }
}
