//! Calls through a pointer, which are followed by their targets in the call graph.

use expect_test::expect;

use super::faults::check;

const TARGETS: &str = "define void @look(ptr %p) {
  store i8 0, ptr %p
  ret void
}
define void @skip(ptr %p) {
  ret void
}
define void @adopt(ptr %p) {
  call void @keep(ptr %p)
  ret void
}
define void @drop(ptr %p) {
  call void @free(ptr %p)
  ret void
}
";

/// A function that hands a new object to one of two targets, and forgets it.
fn handing_to(one: &str, other: &str) -> String {
    format!(
        "define void @to_{one}_or_{other}(i1 %c) {{
  %p = call ptr @malloc(i64 4)
  %target = select i1 %c, ptr @{one}, ptr @{other}
  call void %target(ptr %p)
  ret void
}}
"
    )
}

#[test]
fn an_object_leaks_only_if_no_target_takes_it() {
    let callers = ["skip", "adopt", "drop", "keep"].map(|other| handing_to("look", other));
    check(
        &(callers.concat() + TARGETS),
        expect![[r#"
        2:3 Warning memory-leak: on some path the memory from `malloc` is never freed
          5: the function returns here, with no pointer to it left
    "#]],
    );
}

#[test]
fn the_steps_go_down_through_a_callback() {
    let callers = "define void @f() {
  %p = call ptr @malloc(i64 4)
  call void @apply(ptr @drop, ptr %p)
  call void @free(ptr %p)
  ret void
}
define void @apply(ptr %callback, ptr %p) {
  call void %callback(ptr %p)
  ret void
}
";
    check(
        &(callers.to_owned() + TARGETS),
        expect![[r#"
        4:3 Warning double-free: this frees the memory from `malloc` a second time
          2: allocated here
          3: first freed here
          8: `apply` passes it on here
          23: `drop` frees it here
    "#]],
    );
}
