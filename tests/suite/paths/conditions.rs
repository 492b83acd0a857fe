//! Conditions that rule a path out, each beside one that only looks as if it did.

use expect_test::expect;

use super::faults::check;

/// A function that writes `%x` if `first` gives true, and reads it if `second` does.
pub fn guarded(name: &str, params: &str, first: &str, second: &str) -> String {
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
              21: the condition does not hold
              27: the condition holds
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
              21: the result of `strcmp` is not 0
              27: the result of `strcmp` is 0
            46:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              36: allocated here
              38: the result of `strcmp` is not 0
              44: the result of `strcmp` is 0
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
          call void @keep(ptr %p)
          ret void
        }
        @count = external global i32
        ",
        expect![""],
    );
}

#[test]
fn a_number_may_not_fit_a_narrower_type() {
    check(
        "
        define void @f(i32 %n) {
          %x = alloca i32
          %byte = trunc i32 %n to i8
          %wide = zext i8 %byte to i32
          %fits = icmp eq i32 %n, %wide
          br i1 %fits, label %set, label %read
        set:
          store i32 %n, ptr %x
          br label %read
        read:
          %value = load i32, ptr %x
          call void @use(i32 %value)
          ret void
        }
        ",
        expect![[r#"
            11:3 Warning maybe-uninit-read: on some paths this reads `%x` before anything is written there
              2: allocated here
              6: the condition does not hold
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
              21: byte 4 of `%pair` is false
              27: byte 5 of `%pair` is true
        "#]],
    );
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
