//! Conditions that rule a path out, each beside one that only looks as if it did.

use expect_test::expect;

use super::faults::check;

/// A function that writes `%x` if `first` gives true, and reads it if `second` does.
fn guarded(name: &str, params: &str, first: &str, second: &str) -> String {
    format!(
        "define void @{name}({params}) {{
  %x = alloca i32
  {first}
  br i1 %one, label %write, label %between
write:
  store i32 1, ptr %x
  br label %between
between:
  {second}
  br i1 %two, label %read, label %done
read:
  %{name} = load i32, ptr %x
  call void @use(i32 %{name})
  br label %done
done:
  ret void
}}
"
    )
}

#[test]
fn a_repeated_comparison_of_floats() {
    let first = "%one = fcmp ogt double %d, 5.0e-01";
    let same = guarded("same", "double %d", first, "%two = fcmp ogt double %d, 5.0e-01");
    let wider = guarded("wider", "double %d", first, "%two = fcmp ogt double %d, 2.5e-01");
    check(
        &(same + &wider),
        expect![[r#"
        29:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
          19: allocated here
          21: the path goes to `%between`
          27: the path goes to `%read`
    "#]],
    );
}

#[test]
fn a_repeated_comparison_of_strings() {
    let first = "%a = call i32 @strcmp(ptr %s, ptr @.str) %one = icmp eq i32 %a, 0";
    let second = "%b = call i32 @strcmp(ptr %s, ptr @.str) %two = icmp eq i32 %b, 0";
    let text = [
        guarded("same", "ptr %s", first, second),
        guarded("other", "ptr %s", first, &second.replace("@.str", "@.str.1")),
        guarded("rewritten", "ptr %s", first, &format!("store i8 0, ptr %s {second}")),
        "@.str = constant [2 x i8] c\"a\\00\"\n@.str.1 = constant [2 x i8] c\"b\\00\"\n".into(),
        "declare i32 @strcmp(ptr, ptr)\n".into(),
    ];
    check(
        &text.concat(),
        expect![[r#"
        29:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
          19: allocated here
          21: the path goes to `%between`
          27: the path goes to `%read`
        46:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
          36: allocated here
          38: the path goes to `%between`
          44: the path goes to `%read`
    "#]],
    );
}

#[test]
fn a_flag_bit_that_is_set_beside_the_write() {
    check(
        "
        define void @f(i32 %given, i1 %c) {
          %x = alloca i32
          %flags = alloca i32
          %cleared = and i32 %given, -3
          store i32 %cleared, ptr %flags
          br i1 %c, label %write, label %test
        write:
          store i32 1, ptr %x
          %set = or i32 %cleared, 2
          store i32 %set, ptr %flags
          br label %test
        test:
          %now = load i32, ptr %flags
          %bit = and i32 %now, 2
          %is_set = icmp ne i32 %bit, 0
          br i1 %is_set, label %read, label %done
        read:
          %v = load i32, ptr %x
          call void @use(i32 %v)
          br label %done
        done:
          ret void
        }
        ",
        expect![""],
    );
}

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
          35: the path goes to `%after`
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
          14: the path goes to `%read`
    "#]],
    );
}

#[test]
fn a_predicate_tells_its_caller_about_the_status() {
    check(
        "
        define i1 @is_error(i64 %code) {
          %failed = icmp ugt i64 %code, -120
          ret i1 %failed
        }
        define i64 @get(i1 %c, ptr %out) {
          br i1 %c, label %fail, label %fine
        fail:
          ret i64 -1
        fine:
          store i32 1, ptr %out
          ret i64 4
        }
        define void @f(i1 %c) {
          %x = alloca i32
          %code = call i64 @get(i1 %c, ptr %x)
          %failed = call i1 @is_error(i64 %code)
          br i1 %failed, label %done, label %read
        read:
          %v = load i32, ptr %x
          call void @use(i32 %v)
          br label %done
        done:
          ret void
        }
        ",
        expect![""],
    );
}

#[test]
fn a_constant_flag_says_whether_a_callee_frees() {
    check(
        "
        define void @finish(ptr %p, i1 %owns) {
          br i1 %owns, label %release, label %done
        release:
          call void @free(ptr %p)
          br label %done
        done:
          ret void
        }
        define void @twice() {
          %p = call ptr @malloc(i64 4)
          call void @finish(ptr %p, i1 true)
          call void @free(ptr %p)
          ret void
        }
        define void @once() {
          %p = call ptr @malloc(i64 4)
          call void @finish(ptr %p, i1 false)
          call void @free(ptr %p)
          ret void
        }
        define void @unknown(i1 %owns) {
          %p = call ptr @malloc(i64 4)
          call void @finish(ptr %p, i1 %owns)
          ret void
        }
        ",
        expect![[r#"
            12:3 Warning double-free: this frees the memory from `malloc` a second time
              10: allocated here
              11: first freed here
        "#]],
    );
}

#[test]
fn a_count_that_goes_down_in_place_gives_silence() {
    check(
        "
        define void @f() {
          %p = call ptr @malloc(i64 4)
          %start = load volatile i32, ptr @count
          store i32 %start, ptr %p
          %left = add i32 %start, -1
          store i32 %left, ptr %p
          %is_last = icmp eq i32 %left, 0
          br i1 %is_last, label %release, label %on
        release:
          call void @free(ptr %p)
          br label %on
        on:
          %v = load i32, ptr %p
          call void @use(i32 %v)
          ret void
        }
        @count = external global i32
        ",
        expect![""],
    );
}

#[test]
fn asprintf_hands_out_an_object_unless_it_fails() {
    let caller = |name: &str, ending: &str| {
        format!(
            "define void @{name}(ptr %format) {{
  %out = alloca ptr
  %n = call i32 (ptr, ptr, ...) @asprintf(ptr %out, ptr %format)
  %failed = icmp slt i32 %n, 0
  br i1 %failed, label %done, label %made
made:
  %text = load ptr, ptr %out
  {ending}
  br label %done
done:
  ret void
}}
"
        )
    };
    let text = caller("frees", "call void @free(ptr %text)")
        + &caller("leaks", "call i64 @strlen(ptr %text)")
        + "declare i32 @asprintf(ptr, ptr, ...)\n";
    check(
        &text,
        expect![[r#"
        15:3 Warning memory-leak: on some path the memory from `asprintf` is never freed
          23: the function returns here, with no pointer to it left
    "#]],
    );
}

#[test]
fn returning_a_test_of_a_pointer_does_not_hand_it_on() {
    check(
        "
        define i1 @f() {
          %p = call ptr @malloc(i64 4)
          %has_worked = icmp ne ptr %p, null
          ret i1 %has_worked
        }
        ",
        expect![[r#"
            2:3 Warning memory-leak: on some path the memory from `malloc` is never freed
              4: the function returns here, with no pointer to it left
        "#]],
    );
}

#[test]
fn a_predicate_tells_a_band_of_error_codes() {
    let predicate = |name: &str, least: i32| {
        format!(
            "define i32 @{name}(i64 %code) {{
  %is = icmp uge i64 %code, {least}
  %wide = zext i1 %is to i32
  ret i32 %wide
}}
"
        )
    };
    let user = |name: &str| {
        format!(
            "define void @with_{name}(i1 %can) {{
  %x = alloca i32
  %code = call i64 @get(i1 %can, ptr %x)
  %verdict = call i32 @{name}(i64 %code)
  %failed = icmp ne i32 %verdict, 0
  br i1 %failed, label %done, label %read
read:
  %value = load i32, ptr %x
  call void @use(i32 %value)
  br label %done
done:
  ret void
}}
"
        )
    };
    let helpers = "define i64 @get(i1 %can, ptr %out) {
  br i1 %can, label %ask, label %error
ask:
  %len = call i64 @strlen(ptr @.str)
  %verdict = call i32 @is_error(i64 %len)
  %failed = icmp ne i32 %verdict, 0
  br i1 %failed, label %pass_on, label %set
set:
  store i32 1, ptr %out
  ret i64 4
pass_on:
  ret i64 %len
error:
  ret i64 -22
}
define i32 @wrapper(i64 %code) {
  %verdict = call i32 @is_error(i64 %code)
  ret i32 %verdict
}
";
    let predicates = predicate("is_error", -120) + &predicate("too_narrow", -10);
    let users = user("is_error") + &user("wrapper") + &user("too_narrow");
    check(
        &format!("{helpers}{predicates}{users}"),
        expect![[r#"
            63:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              57: allocated here
              58: `get` returns a negative number
              59: `too_narrow` returns 0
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
          50: the path goes to `%done`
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
          17: the path goes to `%done`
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
          30: the path goes to `%done`
    "#]],
    );
}

#[test]
fn a_callee_switches_over_a_whole_enum() {
    let pair = |name: &str, second: u32| {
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
  call void @{name}(i32 %kind, ptr %x)
  %value = load i32, ptr %x
  call void @use(i32 %value)
  ret void
}}
"
        )
    };
    check(
        &(pair("whole", 1) + &pair("gap", 5)),
        expect![[r#"
        33:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
          31: allocated here
    "#]],
    );
}

#[test]
fn a_number_may_not_fit_a_narrower_type() {
    check(
        "
        define void @spill(i32 %n, ptr %out) {
          %byte = trunc i32 %n to i8
          %wide = zext i8 %byte to i32
          %fits = icmp eq i32 %n, %wide
          br i1 %fits, label %done, label %set
        set:
          store i32 %n, ptr %out
          br label %done
        done:
          ret void
        }
        define void @f(i32 %n) {
          %x = alloca { i32, i32 }
          %second = getelementptr i8, ptr %x, i64 4
          call void @spill(i32 %n, ptr %second)
          %value = load i32, ptr %second
          call void @use(i32 %value)
          ret void
        }
        ",
        expect![[r#"
            16:3 Warning maybe-uninit-read: on some paths this reads bytes 4..8 of `%x` before anything is written there
              13: allocated here
        "#]],
    );
}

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
    let changed = twice("changed", "is_ok", "call void @keep(ptr %s)");
    check(
        &format!("{getters}{same}{changed}"),
        expect![[r#"
            61:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              51: allocated here
              53: the path goes to `%between`
              59: the path goes to `%read`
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
          37: the path goes to `%between`
          43: the path goes to `%read`
        62:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
          52: allocated here
          54: the path goes to `%between`
          60: the path goes to `%read`
    "#]],
    );
}

#[test]
fn a_flag_comes_in_a_register_with_its_struct() {
    let first = "%pair = alloca { i32, i8, i8 } store i64 %bits, ptr %pair \
        %flag = getelementptr i8, ptr %pair, i64 4 %a = load i8, ptr %flag %one = trunc i8 %a to i1";
    let twice = |name: &str, offset: u32| {
        let second = format!(
            "%again = getelementptr i8, ptr %pair, i64 {offset} \
             %b = load i8, ptr %again %two = trunc i8 %b to i1"
        );
        guarded(name, "i64 %bits", first, &second)
    };
    check(
        &(twice("same", 4) + &twice("other", 5)),
        expect![[r#"
        29:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
          19: allocated here
          21: the path goes to `%between`
          27: the path goes to `%read`
    "#]],
    );
}

#[test]
fn a_status_is_returned_in_a_struct() {
    check(
        "
        define { ptr, i32 } @parse(i1 %can, ptr %out) {
          br i1 %can, label %set, label %error
        set:
          store i32 1, ptr %out
          ret { ptr, i32 } { ptr null, i32 0 }
        error:
          ret { ptr, i32 } { ptr null, i32 22 }
        }
        define void @f(i1 %can) {
          %x = alloca i32
          %result = call { ptr, i32 } @parse(i1 %can, ptr %x)
          %status = extractvalue { ptr, i32 } %result, 1
          %failed = icmp ne i32 %status, 0
          br i1 %failed, label %done, label %read
        read:
          %value = load i32, ptr %x
          call void @use(i32 %value)
          br label %done
        done:
          ret void
        }
        ",
        expect![""],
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
  call void @use(i32 0)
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

#[test]
fn a_number_equals_itself_made_wider() {
    check(
        "
        define void @f(i32 %n) {
          %block = call ptr @malloc(i64 4)
          %one = sext i32 %n to i64
          %slot = alloca i64
          store i64 %one, ptr %slot
          %kept = load i64, ptr %slot
          %other = sext i32 %n to i64
          %same = icmp eq i64 %kept, %other
          br i1 %same, label %free, label %done
        free:
          call void @free(ptr %block)
          br label %done
        done:
          ret void
        }
        ",
        expect![""],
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
              4: the path goes to `%fail`
              9: the function returns here, with no pointer to it left
        "#]],
    );
}
