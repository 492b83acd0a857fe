//! Edits by handle, and writing the file back.

use std::fs;

use expect_test::{Expect, expect};
use irdb::{Database, Edits, Error, Function, Instruction, Severity};

use crate::support::{Fixture, SAMPLE};

fn nth(function: Function<'_>, nth: usize) -> Instruction<'_> {
    function.instructions().nth(nth).unwrap()
}

fn batch(fixture: &Fixture, edit: impl FnOnce(Function<'_>, &mut Edits)) -> Edits {
    let mut edits = Edits::new(fixture.file);
    fixture.inspect("f", |function| edit(function, &mut edits));
    edits
}

fn check(mut fixture: Fixture, edit: impl FnOnce(Function<'_>, &mut Edits), expected: Expect) {
    fixture.db.apply(batch(&fixture, edit)).unwrap();
    assert_eq!(fixture.findings(Severity::Error), "");
    expected.assert_eq(&fixture.text());
}

const NUMBERED: &str = "
    @target = constant ptr blockaddress(@f, %4)
    declare i32 @old(i32 noundef)
    define i32 @f(i32 %0) {
      %2 = add i32 %0, 0      ; goes
      %3 = call i32 @old(i32 noundef %2)   ; stays
      br label %4

    4:                                                ; preds = %1
      %5 = phi i32 [ %3, %1 ]
      ret i32 %5
    }
";

#[test]
fn a_batch_keeps_the_numbering_valid() {
    let edit = |function: Function<'_>, edits: &mut Edits| {
        let (add, call) = (nth(function, 0), nth(function, 1));
        let argument = call.arguments().next().unwrap();
        let doubled = edits.fresh_name(function);
        edits.insert_before(call, &format!("{doubled} = shl i32 {}, 1", add.operand(0).unwrap()));
        edits.replace_operand(argument, doubled);
        edits.delete(add);
        edits.replace_callee(call, "new one");
        edits.declare_like(call, "new one");
        edits.insert_after(call, "call i32 @tick()");
        edits.declare("declare i32 @tick()");
        edits.declare("declare i32 @old(i32)");
    };
    check(
        Fixture::sound(NUMBERED),
        edit,
        expect![[r#"
        @target = constant ptr blockaddress(@f, %3)
        declare i32 @old(i32 noundef)
        define i32 @f(i32 %0) {
          %new_0 = shl i32 %0, 1
          %2 = call i32 @"new one"(i32 noundef %new_0)   ; stays
          %new_3 = call i32 @tick()
          br label %3

        3:                                                ; preds = %1
          %4 = phi i32 [ %2, %1 ]
          ret i32 %4
        }

        declare i32 @"new one"(i32)

        declare i32 @tick()
    "#]],
    );
}

#[test]
fn an_inserted_call_without_a_name_takes_no_number() {
    let edit = |function: Function<'_>, edits: &mut Edits| {
        edits.insert_before(nth(function, 0), "call i32 @old(i32 1)");
        edits.replace(nth(function, 0), "sub i32 0, %0");
    };
    check(
        Fixture::sound(NUMBERED),
        edit,
        expect![[r#"
        @target = constant ptr blockaddress(@f, %4)
        declare i32 @old(i32 noundef)
        define i32 @f(i32 %0) {
          %new_0 = call i32 @old(i32 1)
          %2 = sub i32 0, %0      ; goes
          %3 = call i32 @old(i32 noundef %2)   ; stays
          br label %4

        4:                                                ; preds = %1
          %5 = phi i32 [ %3, %1 ]
          ret i32 %5
        }
    "#]],
    );
}

#[test]
fn assembly_and_callbr_keep_their_callees() {
    let text = r#"
        define void @f(ptr %p) {
          call void asm "", "=*m"(ptr elementtype(i32) %p)
          callbr void @llvm.amdgcn.kill(i1 true) to label %next [label %dead]
        next:
          callbr void asm "", ""() to label %dead []
        dead:
          unreachable
        }
    "#;
    let mut fixture = Fixture::sound(text);
    let before = fixture.text();
    for call in 0..3 {
        let batches = [
            batch(&fixture, |function, edits| edits.replace_callee(nth(function, call), "f")),
            batch(&fixture, |function, edits| edits.declare_like(nth(function, call), "new")),
        ];
        for edits in batches {
            let error = fixture.db.apply(edits).unwrap_err();
            assert!(matches!(error, Error::InvalidEdit { .. }), "{error}");
            assert!(error.to_string().contains("no ordinary function can be"), "{error}");
            assert_eq!(fixture.text(), before);
        }
    }
}

#[test]
fn edits_sil() {
    let text = r#"
        sil @old : $@convention(thin) (Builtin.Int64) -> ()
        sil_scope 1 { loc "a.swift":1:6 parent @f : $@convention(thin) (Builtin.Int64) -> () }
        sil [ossa] @f : $@convention(thin) (Builtin.Int64) -> () {
        bb0(%0 : $Builtin.Int64):
          %1 = integer_literal $Builtin.Int64, 7, scope 1
          %2 = function_ref @old : $@convention(thin) (Builtin.Int64) -> (), scope 1
          %3 = apply %2(%1) : $@convention(thin) (Builtin.Int64) -> (), loc "a.swift":2:3, scope 1
          return %3 : $(), scope 1
        }
    "#;
    let edit = |function: Function<'_>, edits: &mut Edits| {
        let (literal, call) = (nth(function, 0), nth(function, 2));
        edits.replace_uses(literal.result().unwrap(), function.parameters().next().unwrap());
        edits.delete(literal);
        edits.replace_callee(call, "new");
        edits.declare_like(call, "new");
    };
    check(
        Fixture::named("test.sil", text),
        edit,
        expect![[r#"
        sil @old : $@convention(thin) (Builtin.Int64) -> ()
        sil_scope 1 { loc "a.swift":1:6 parent @f : $@convention(thin) (Builtin.Int64) -> () }
        sil [ossa] @f : $@convention(thin) (Builtin.Int64) -> () {
        bb0(%0 : $Builtin.Int64):
          %2 = function_ref @old : $@convention(thin) (Builtin.Int64) -> (), scope 1
          %new_0 = function_ref @new : $@convention(thin) (Builtin.Int64) -> (), scope 1
          %3 = apply %new_0(%0) : $@convention(thin) (Builtin.Int64) -> (), loc "a.swift":2:3, scope 1
          return %3 : $(), scope 1
        }

        sil @new : $@convention(thin) (Builtin.Int64) -> ()
    "#]],
    );
}

#[test]
fn a_batch_that_would_break_the_file_changes_nothing() {
    let mistakes: &[fn(Function<'_>, &mut Edits)] = &[
        |function, edits| edits.delete(nth(function, 0)),
        |function, edits| edits.delete(nth(function, 2)),
        |function, edits| edits.insert_after(nth(function, 2), "fence seq_cst"),
        |function, edits| edits.insert_before(nth(function, 0), "%early = add i32 %3, 1"),
        |function, edits| edits.insert_before(nth(function, 0), "%wide = add i64 %0, 1"),
        |function, edits| edits.insert_before(nth(function, 0), "ret i32 0 }\ndefine void @g() {"),
        |function, edits| edits.insert_before(nth(function, 0), "/* open"),
        |function, edits| edits.replace_callee(nth(function, 0), "old"),
        |function, edits| edits.replace_uses(nth(function, 0).result().unwrap(), "%missing"),
        |function, edits| {
            edits.replace_uses(nth(function, 0).result().unwrap(), "1");
            edits.replace_uses(nth(function, 0).result().unwrap(), "2");
        },
        |_, edits| edits.declare("define void @g() { ret void }"),
        |_, edits| edits.declare("nonsense"),
    ];
    let mut fixture = Fixture::sound(NUMBERED);
    let before = fixture.text();
    let mut messages = String::new();
    for mistake in mistakes {
        let mut edits = batch(&fixture, mistake);
        edits.declare("declare void @harmless()");
        messages += &format!("{}\n", fixture.db.apply(edits).unwrap_err());
        assert_eq!(fixture.text(), before);
    }
    expect![[r#"
        cannot apply the edits: in `f`: `%2` is deleted, and still used
        cannot apply the edits: in `f`: `br label %4` ends its block; replace it instead
        cannot apply the edits: in `f`: nothing can follow `br label %4` in its block
        cannot apply the edits: in `f`: `%3` is used where its definition may not have run
        cannot apply the edits: in `f`: `%0` has the type `i32`, and is used as `i64`
        cannot apply the edits: in `f`: expected nothing after the function's closing brace, found `define`
        cannot apply the edits: in `f`: expected an instruction, found a comment that does not end
        cannot apply the edits: in `f`: `%2 = add i32 %0, 0` is not a call
        cannot apply the edits: in `f`: no value named `%missing` in this function
        cannot apply the edits: in `f`: two edits change the same text
        cannot apply the edits: in `define void @g() { ret void }`: expected one declaration
        cannot apply the edits: in `nonsense`: expected a top-level item of LLVM IR, found `nonsense`
    "#]].assert_eq(&messages);
}

#[test]
fn a_batch_for_text_that_has_changed_is_stale() {
    let mut fixture = Fixture::sound(NUMBERED);
    let edits = batch(&fixture, |function, edits| edits.replace(nth(function, 0), "or i32 %0, 0"));
    fixture.replace("%0, 0 ", "%0, 100 ");
    assert!(matches!(fixture.db.apply(edits), Err(Error::Stale)));
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_file_is_saved_as_it_came_apart_from_the_edit() {
    let savers: &[fn(&str) -> Vec<u8>] = &[
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| [b"; Latin-1: \xE9\n", text.as_bytes()].concat(),
        |text| utf16(&text.replace('\n', "\r\n")),
    ];
    let before = format!("{SAMPLE}; é\ndefine void @f() {{\n\tret void\n}}\n");
    let after =
        before.replace("\tret void", "\tcall void @g()\n\tret void") + "\ndeclare void @g()\n";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("module.ll");
    for save in savers {
        fs::write(&path, save(&before)).unwrap();
        let mut db = Database::new();
        let file = db.open(&path).unwrap();
        let mut unedited = Vec::new();
        db.read().write_file(file, &mut unedited).unwrap();
        assert!(unedited == save(&before));

        let mut edits = Edits::new(file);
        let function = db.read().function_named(file, "f").unwrap().unwrap();
        let insert =
            |function: Function<'_>| edits.insert_before(nth(function, 0), "call void @g()");
        db.read().inspect(function, insert).unwrap();
        edits.declare("declare void @g()");
        db.apply(edits).unwrap();
        db.read().save_file(file, &path).unwrap();
        assert!(fs::read(&path).unwrap() == save(&after));
    }
}

#[test]
fn a_call_beside_an_instruction_without_a_location_gets_line_zero() {
    let fixture = Fixture::new(
        "
        define void @f() !dbg !1 {
          %slot = alloca i8
          ret void, !dbg !2
        }
        !1 = distinct !DISubprogram(name: \"f\")
        !2 = !DILocation(line: 3, scope: !1)
        ",
    );
    let edit = |function: Function<'_>, edits: &mut Edits| {
        edits.insert_before(nth(function, 0), "call void @enter()");
        edits.insert_before(nth(function, 1), "call void @leave()");
    };
    check(
        fixture,
        edit,
        expect![[r#"
        define void @f() !dbg !1 {
          call void @enter(), !dbg !DILocation(line: 0, scope: !1)
          %slot = alloca i8
          call void @leave(), !dbg !2
          ret void, !dbg !2
        }
        !1 = distinct !DISubprogram(name: "f")
        !2 = !DILocation(line: 3, scope: !1)
    "#]],
    );
}

#[test]
fn a_call_of_a_sil_closure_keeps_its_callee() {
    let text = "
        sil [ossa] @f : $@convention(thin) (@guaranteed @callee_guaranteed () -> ()) -> () {
        bb0(%0 : @guaranteed $@callee_guaranteed () -> ()):
          %1 = apply %0() : $@callee_guaranteed () -> ()
          return %1 : $()
        }
    ";
    let mut fixture = Fixture::named("test.sil", text);
    let edits = batch(&fixture, |function, edits| edits.replace_callee(nth(function, 0), "new"));
    let Err(Error::InvalidEdit(why)) = fixture.db.apply(edits) else { panic!("it was applied") };
    assert!(why.contains("no named function can have the type"), "{why}");
}
