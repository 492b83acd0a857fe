//! What a callee's result and arguments tell its caller.

use expect_test::expect;

use super::faults::check;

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
              14: `get` returns that here, among other places
              61: the result of `too_narrow` is 0
        "#]],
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
              4: `finish` frees it here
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
