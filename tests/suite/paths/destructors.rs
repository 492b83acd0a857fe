//! Functions that free a struct, and what they owe its fields.

use expect_test::expect;

use super::faults::check;

/// A struct with two owning fields, and a link by which it is put in a list.
const NODE: &str = "%struct.node = type { ptr, ptr, ptr }
@list = global ptr null
define void @fill(ptr %n) {
  %name = getelementptr %struct.node, ptr %n, i32 0, i32 0
  %new_name = call ptr @malloc(i64 8)
  store ptr %new_name, ptr %name
  %data = getelementptr %struct.node, ptr %n, i32 0, i32 1
  %new_data = call ptr @malloc(i64 8)
  store ptr %new_data, ptr %data
  ret void
}
";

fn free_field(nth: usize) -> String {
    format!(
        "%at{nth} = getelementptr %struct.node, ptr %n, i32 0, i32 {nth}
  %held{nth} = load ptr, ptr %at{nth}
  call void @free(ptr %held{nth})"
    )
}

fn function(name: &str, steps: &[&str]) -> String {
    format!("define void @{name}(ptr %n) {{\n  {}\n  ret void\n}}\n", steps.join("\n  "))
}

const UNLINK: &str =
    "%link = getelementptr %struct.node, ptr %n, i32 0, i32 2\n  call void @keep(ptr %link)";
const CALL_BACK: &str = "%hook = load ptr, ptr @list\n  call void %hook(ptr %n)";
const FREE: &str = "call void @free(ptr %n)";

#[test]
fn a_struct_that_escapes_still_owes_a_field_that_nothing_frees() {
    check(
        &(NODE.to_owned() + &function("drop", &[UNLINK, &free_field(0), FREE])),
        expect![[r#"
            18:3 Warning memory-leak: this frees a struct while the field at byte 8 still owns what it points to
              9: `fill` fills the field here
        "#]],
    );
}

#[test]
fn a_callback_may_be_the_function_that_frees_the_field() {
    let drop = function("drop", &[CALL_BACK, &free_field(0), FREE]);
    check(&(NODE.to_owned() + &drop + &function("hook", &[&free_field(1)])), expect![""]);
}

#[test]
fn another_destructor_is_no_such_callback() {
    let drop = function("drop", &[CALL_BACK, &free_field(0), FREE]);
    let whole = function("drop_whole", &[&free_field(0), &free_field(1), FREE]);
    check(
        &(NODE.to_owned() + &drop + &whole),
        expect![[r#"
            18:3 Warning memory-leak: this frees a struct while the field at byte 8 still owns what it points to
              9: `fill` fills the field here
              27: `drop_whole` releases the field here
        "#]],
    );
}

#[test]
fn a_function_outside_the_program_may_free_any_field() {
    let drop = function("drop", &["call void @keep(ptr %n)", &free_field(0), FREE]);
    check(&(NODE.to_owned() + &drop), expect![""]);
}

#[test]
fn a_destructor_may_leave_the_shell_to_a_helper() {
    let shell = function("shell", &[&free_field(0), FREE]);
    let outer = function("drop", &[&free_field(1), "call void @shell(ptr %n)"]);
    check(&(NODE.to_owned() + &shell + &outer), expect![""]);
}

#[test]
fn a_field_that_is_left_dangling_shows_a_teardown_in_two_steps() {
    let drop = function("drop", &[&free_field(0), FREE]);
    check(&(NODE.to_owned() + &drop + &function("close", &[&free_field(1)])), expect![""]);
}

#[test]
fn a_caller_may_clear_the_field_first() {
    let drop = function("drop", &[&free_field(0), FREE]);
    let clear = function("clear", &[&free_field(1), "store ptr null, ptr %at1"]);
    let both = function("both", &["call void @clear(ptr %n)", "call void @drop(ptr %n)"]);
    check(&(NODE.to_owned() + &drop + &clear + &both), expect![""]);
    check(
        &(NODE.to_owned() + &drop + &clear),
        expect![[r#"
        16:3 Warning memory-leak: this frees a struct while the field at byte 8 still owns what it points to
          9: `fill` fills the field here
          22: `clear` releases the field here
    "#]],
    );
}

#[test]
fn a_field_that_nothing_frees_may_only_borrow() {
    let drop = function("drop", &[&free_field(0), FREE]);
    let field = "%at = getelementptr %struct.node, ptr %n, i32 0, i32 1";
    let publish =
        function("publish", &[field, "%it = load ptr, ptr %at", "store ptr %it, ptr @list"]);
    check(&(NODE.to_owned() + &drop + &publish), expect![""]);
}

#[test]
fn a_field_that_is_null_owns_nothing() {
    let closer = |name: &str, relation: &str| {
        format!(
            "define void @{name}(ptr %cursor) {{
  %field = getelementptr %struct.cursor, ptr %cursor, i32 0, i32 1
  %backup = load ptr, ptr %field
  %test = icmp {relation} ptr %backup, null
  br i1 %test, label %free, label %done
free:
  call void @free(ptr %cursor)
  br label %done
done:
  ret void
}}
"
        )
    };
    let filler = "%struct.cursor = type { i64, ptr }
define void @shadow(ptr %cursor) {
  %backup = call ptr @malloc(i64 64)
  %field = getelementptr %struct.cursor, ptr %cursor, i32 0, i32 1
  %old = load ptr, ptr %field
  call void @free(ptr %old)
  store ptr %backup, ptr %field
  ret void
}
";
    let closers = closer("when_null", "eq") + &closer("when_set", "ne");
    check(
        &format!("{filler}{closers}"),
        expect![[r#"
            27:3 Warning memory-leak: this frees a struct while the field at byte 8 still owns what it points to
              7: `shadow` fills the field here
              6: `shadow` releases the field here
        "#]],
    );
}
