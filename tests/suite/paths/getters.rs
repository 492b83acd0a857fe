//! Guards that call a function twice, and get the same answer unless its object changes.

use expect_test::expect;

use super::conditions::guarded;
use super::faults::check;

#[test]
fn a_getter_is_asked_twice() {
    let getters = "define i1 @is_ok(ptr %status) {
  %state = load ptr, ptr %status
  %ok = icmp eq ptr %state, null
  ret i1 %ok
}
define i32 @count(ptr %list) {
  %count = load i32, ptr %list
  ret i32 %count
}
define i1 @has_any(ptr %outer) {
  %list = getelementptr i8, ptr %outer, i64 8
  %count = call i32 @count(ptr %list)
  %any = icmp sgt i32 %count, 0
  ret i1 %any
}
";
    let twice = |name: &str, getter: &str, between: &str| {
        let second = format!("{between} %two = call i1 @{getter}(ptr %s)");
        guarded(name, "ptr %s", &format!("%one = call i1 @{getter}(ptr %s)"), &second)
    };
    let same = twice("pointer", "is_ok", "") + &twice("nested", "has_any", "");
    let changed = twice("changed", "is_ok", "store ptr null, ptr %s");
    check(
        &format!("{getters}{same}{changed}"),
        expect![[r#"
            61:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              51: allocated here
              53: the result of `is_ok` is false
        "#]],
    );
}

#[test]
fn a_size_is_asked_twice() {
    let sizes = "@limit = global i64 0
define i64 @size(ptr %vector) {
  %start = load ptr, ptr %vector
  %field = getelementptr i8, ptr %vector, i64 8
  %end = load ptr, ptr %field
  %from = ptrtoint ptr %start to i64
  %to = ptrtoint ptr %end to i64
  %size = sub i64 %to, %from
  ret i64 %size
}
define i64 @room(ptr %vector) {
  %size = call i64 @size(ptr %vector)
  %limit = load i64, ptr @limit
  %room = sub i64 %limit, %size
  ret i64 %room
}
";
    let twice = |name: &str, asked: &str, between: &str| {
        let first = format!("%a = call i64 @{asked}(ptr %v) %one = icmp ugt i64 %a, 2");
        let second = format!("{between} %b = call i64 @{asked}(ptr %v) %two = icmp ugt i64 %b, 2");
        guarded(name, "ptr %v", &first, &second)
    };
    let same = twice("same", "size", "");
    let written = twice("written", "size", "store ptr null, ptr %v");
    let global = twice("global", "room", "store i64 9, ptr @limit");
    check(
        &format!("{sizes}{same}{written}{global}"),
        expect![[r#"
            45:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              35: allocated here
              37: the result of `size` is at most 2
              43: the result of `size` is more than 2
            62:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              52: allocated here
              54: the result of `room` is at most 2
              60: the result of `room` is more than 2
        "#]],
    );
}

#[test]
fn a_summary_does_not_take_a_getter_to_repeat_itself() {
    let keeper = |name: &str, getter: &str| {
        format!(
            "define void @{name}(ptr %queue, ptr %job) {{
  %before = call i32 @{getter}(ptr %queue)
  %was_empty = icmp eq i32 %before, 0
  br i1 %was_empty, label %load, label %abort
abort:
  unreachable
load:
  call void @keep(ptr %queue)
  %after = call i32 @{getter}(ptr %queue)
  %is_empty = icmp eq i32 %after, 0
  br i1 %is_empty, label %done, label %keep
keep:
  call void @keep(ptr %job)
  br label %done
done:
  ret void
}}
define void @with_{name}(ptr %queue) {{
  %job = call ptr @malloc(i64 4)
  call void @{name}(ptr %queue, ptr %job)
  ret void
}}
"
        )
    };
    let getters = "define i32 @count(ptr %queue) {
  %count = load i32, ptr %queue
  ret i32 %count
}
define i32 @doubled(ptr %queue) {
  %count = load i32, ptr %queue
  %doubled = mul i32 %count, 2
  ret i32 %doubled
}
";
    check(&(keeper("field", "count") + &keeper("sum", "doubled") + getters), expect![""]);
}
