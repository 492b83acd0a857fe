//! Paths that the IR allows and programs seldom take, each beside one that they may take.

use expect_test::expect;

use super::faults::check;

#[test]
fn a_counter_stops_at_its_bound() {
    let search = |name: &str, test: &str| {
        format!(
            "define void @{name}(ptr %a, i32 %n) {{
entry:
  %x = alloca i32
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %again ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %after
body:
  %hit = load volatile i1, ptr %a
  br i1 %hit, label %found, label %again
again:
  %next = add i32 %i, 1
  br label %head
found:
  store i32 1, ptr %x
  br label %after
after:
  %missed = icmp {test} i32 %i, %n
  br i1 %missed, label %done, label %read
read:
  %v = load i32, ptr %x
  call void @use(i32 %v)
  br label %done
done:
  ret void
}}
"
        )
    };
    check(
        &(search("right", "eq") + &search("off_by_one", "sgt")),
        expect![[r#"
            49:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              30: allocated here
              35: `%i` is at least `%n`
        "#]],
    );
}

#[test]
fn a_switch_over_an_enum_gives_no_warning_for_its_missing_default() {
    let switch = |name: &str, second: i32| {
        format!(
            "define void @{name}(i32 %k) {{
  %x = alloca i32
  switch i32 %k, label %read [ i32 0, label %write i32 {second}, label %write ]
write:
  store i32 1, ptr %x
  br label %read
read:
  %v = load i32, ptr %x
  call void @use(i32 %v)
  ret void
}}
"
        )
    };
    check(
        &(switch("dense", 1) + &switch("sparse", 7)),
        expect![[r#"
            19:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              13: allocated here
              14: `%k` matches no case
        "#]],
    );
}

#[test]
fn a_callee_switches_over_a_whole_enum() {
    let pair = |name: &str, second: u32, kind: &str| {
        format!(
            "define void @{name}(i32 %kind, ptr %out) {{
  switch i32 %kind, label %done [ i32 0, label %one  i32 {second}, label %other ]
one:
  store i32 1, ptr %out
  br label %done
other:
  store i32 2, ptr %out
  br label %done
done:
  ret void
}}
define void @with_{name}(i32 %kind) {{
  %x = alloca i32
  call void @{name}(i32 {kind}, ptr %x)
  %value = load i32, ptr %x
  call void @use(i32 %value)
  ret void
}}
"
        )
    };
    check(
        &(pair("whole", 1, "%kind") + &pair("gap", 5, "2")),
        expect![[r#"
            33:3 Warning uninit-read: this reads `%x` before anything is written there
              31: allocated here
        "#]],
    );
}

#[test]
fn a_loop_constructs_the_elements_of_an_array() {
    let array = |name: &str, each: &str| {
        format!(
            "define void @{name}(i64 %count) {{
entry:
  %first = alloca i32, i64 %count
  %empty = icmp eq i64 %count, 0
  br i1 %empty, label %done, label %start
start:
  %end = getelementptr i32, ptr %first, i64 %count
  br label %loop
loop:
  %element = phi ptr [ %first, %start ], [ %next, %loop ]
  call void @{each}(ptr %element)
  %next = getelementptr i32, ptr %element, i64 1
  %finished = icmp eq ptr %next, %end
  br i1 %finished, label %done, label %loop
done:
  %value = load i32, ptr %first
  call void @use(i32 %value)
  ret void
}}
"
        )
    };
    let helpers = "define void @construct(ptr %this) {
  store i32 0, ptr %this
  ret void
}
define void @idle(ptr %this) {
  ret void
}
";
    let arrays = array("known", "construct") + &array("outside", "keep") + &array("unset", "idle");
    check(
        &format!("{helpers}{arrays}"),
        expect![[r#"
            61:3 Warning uninit-read: this reads bytes 0..4 of `%first` before anything is written there
              48: allocated here
              50: `%count` is 0
        "#]],
    );
}

#[test]
fn a_loop_fills_an_array_through_a_moving_pointer() {
    let filler = |name: &str, step: u32| {
        format!(
            "define void @{name}() {{
entry:
  %array = alloca [4 x i32]
  br label %loop
loop:
  %nth = phi i32 [ 0, %entry ], [ %later, %loop ]
  %element = phi ptr [ %array, %entry ], [ %next, %loop ]
  store i32 1, ptr %element
  %next = getelementptr i32, ptr %element, i64 {step}
  %later = add i32 %nth, 1
  %more = icmp slt i32 %later, 4
  br i1 %more, label %loop, label %done
done:
  %last = getelementptr i32, ptr %array, i64 3
  %value = load i32, ptr %last
  call void @use(i32 %value)
  ret void
}}
"
        )
    };
    check(
        &(filler("moves", 1) + &filler("stays", 0)),
        expect![[r#"
            33:3 Warning uninit-read: this reads bytes 12..16 of `%array` before anything is written there
              21: allocated here
              30: the condition does not hold
        "#]],
    );
}

#[test]
fn a_copy_is_skipped_only_for_a_length_of_zero() {
    let copier = |name: &str, tested: &str| {
        format!(
            "define void @{name}(ptr %text, i64 %len, i64 %other) {{
  %buffer = alloca [16 x i8]
  %size = add i64 %len, 1
  %none = icmp eq i64 {tested}, 0
  br i1 %none, label %done, label %copy
copy:
  call void @llvm.memcpy.p0.p0.i64(ptr %buffer, ptr %text, i64 %size, i1 false)
  br label %done
done:
  %again = call i64 @strlen(ptr %buffer)
  ret void
}}
"
        )
    };
    let copy = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n";
    check(
        &(copier("by_size", "%size") + &copier("by_other", "%other") + copy),
        expect![[r#"
            22:3 Warning maybe-uninit-read: on some paths `strlen` reads `%buffer` before anything is written there
              14: allocated here
              17: `%other` is 0
        "#]],
    );
}

#[test]
fn a_length_of_zero_may_skip_more_than_a_copy() {
    check(
        "
        define ptr @f(ptr %text, i64 %len) {
          %block = call ptr @malloc(i64 64)
          %none = icmp eq i64 %len, 0
          br i1 %none, label %fail, label %copy
        copy:
          call void @llvm.memcpy.p0.p0.i64(ptr %block, ptr %text, i64 %len, i1 false)
          ret ptr %block
        fail:
          ret ptr null
        }
        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
        ",
        expect![[r#"
            2:3 Warning memory-leak: on some path the memory from `malloc` is never freed
              4: `%len` is 0
              9: the function returns here, with no pointer to it left
        "#]],
    );
}
