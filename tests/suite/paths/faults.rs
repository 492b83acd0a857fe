//! Each kind of fault, beside correct code that looks like it.

use expect_test::{Expect, expect};
use irdb::Severity;

use crate::support::{Fixture, dedent};

const LIBRARY: &str = "
declare ptr @malloc(i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare i64 @strlen(ptr)
declare void @use(i32)
declare void @keep(ptr)
declare i1 @llvm.expect.i1(i1, i1)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
";

pub fn check(text: &str, expected: Expect) {
    expected.assert_eq(&Fixture::sound(&(dedent(text) + LIBRARY)).findings(Severity::Warning));
}

#[test]
fn a_status_guards_an_out_parameter() {
    check(
        "
        define i32 @find(i32 %key, ptr %out) {
          %bad = icmp slt i32 %key, 0
          br i1 %bad, label %fail, label %found
        fail:
          ret i32 -1
        found:
          store i32 %key, ptr %out
          ret i32 0
        }
        define void @careless(i32 %key) {
          %slot = alloca i32
          %status = call i32 @find(i32 %key, ptr %slot)
          %value = load i32, ptr %slot
          call void @use(i32 %value)
          ret void
        }
        define void @sure_of_its_key() {
          %slot = alloca i32
          %status = call i32 @find(i32 7, ptr %slot)
          %value = load i32, ptr %slot
          call void @use(i32 %value)
          ret void
        }
        define void @careful(i32 %key) {
          %slot = alloca i32
          %status = call i32 @find(i32 %key, ptr %slot)
          %failed = icmp ne i32 %status, 0
          %hinted = call i1 @llvm.expect.i1(i1 %failed, i1 false)
          br i1 %hinted, label %done, label %read
        read:
          %value = load i32, ptr %slot
          call void @use(i32 %value)
          br label %done
        done:
          ret void
        }
        ",
        expect![[r#"
            13:3 Warning maybe-uninit-read: on some paths this reads `%slot` before anything is written there
              11: allocated here
              12: `find` returns -1
              5: `find` returns that here
        "#]],
    );
}

#[test]
fn a_read_is_traced_through_its_callees() {
    check(
        "
        define i32 @second(ptr %pair) {
          %field = getelementptr i8, ptr %pair, i64 4
          %value = load i32, ptr %field
          ret i32 %value
        }
        define i32 @through(ptr %pair) {
          %value = call i32 @second(ptr %pair)
          ret i32 %value
        }
        define i32 @half_set() {
          %pair = alloca { i32, i32 }
          store i32 1, ptr %pair
          %value = call i32 @through(ptr %pair)
          ret i32 %value
        }
        define i64 @empty_buffer() {
          %text = alloca [8 x i8]
          %len = call i64 @strlen(ptr %text)
          ret i64 %len
        }
        ",
        expect![[r#"
            13:3 Warning uninit-read: `through` reads a part of `%pair` before anything is written there
              11: allocated here
              7: `through` passes it on here
              3: `second` reads it here
            18:3 Warning uninit-read: `strlen` reads `%text` before anything is written there
              17: allocated here
        "#]],
    );
}

#[test]
fn a_switch_rules_out_what_its_cases_took() {
    check(
        "
        define void @f(i32 %kind) {
          %slot = alloca i32
          switch i32 %kind, label %next [ i32 3, label %set  i32 1000, label %set ]
        set:
          store i32 1, ptr %slot
          br label %next
        next:
          switch i32 %kind, label %done [ i32 1000, label %read  i32 3, label %read ]
        read:
          %value = load i32, ptr %slot
          call void @use(i32 %value)
          br label %done
        done:
          ret void
        }
        ",
        expect![[""]],
    );
}

#[test]
fn frees_and_leaks_through_wrappers() {
    check(
        "
        define ptr @make() {
          %p = call ptr @malloc(i64 8)
          ret ptr %p
        }
        define void @drop(ptr %p) {
          %none = icmp eq ptr %p, null
          br i1 %none, label %done, label %some
        some:
          call void @free(ptr %p)
          br label %done
        done:
          ret void
        }
        define void @twice(ptr %holder) {
          %first = load ptr, ptr %holder
          call void @drop(ptr %first)
          %again = load ptr, ptr %holder
          call void @drop(ptr %again)
          ret void
        }
        define i32 @late() {
          %p = call ptr @malloc(i64 4)
          call void @free(ptr %p)
          %value = load i32, ptr %p
          ret i32 %value
        }
        define void @lost() {
          %p = call ptr @make()
          ret void
        }
        define void @handed_on() {
          %p = call ptr @make()
          call void @keep(ptr %p)
          ret void
        }
        define void @grown() {
          %old = call ptr @make()
          %new = call ptr @realloc(ptr %old, i64 16)
          call void @drop(ptr %new)
          ret void
        }
        ",
        expect![[r#"
            18:3 Warning double-free: `drop` frees memory a second time
              16: first freed here
              9: `drop` frees it here
              9: `drop` frees it here
            24:3 Warning use-after-free: this uses the memory from `malloc` after it is freed
              22: allocated here
              23: freed here
            28:3 Warning memory-leak: on some path the memory from `make` is never freed
              29: the function returns here, with no pointer to it left
            37:3 Warning memory-leak: on some path the memory from `make` is never freed
              38: `realloc` returns null
              40: the function returns here, with no pointer to it left
        "#]],
    );
}

#[test]
fn a_reference_count_gives_silence() {
    check(
        "
        define i32 @release(ptr %object) {
          %count = load i32, ptr %object
          %less = sub i32 %count, 1
          store i32 %less, ptr %object
          %last = icmp eq i32 %less, 0
          br i1 %last, label %free, label %stay
        free:
          call void @free(ptr %object)
          ret i32 1
        stay:
          ret i32 0
        }
        define void @two_references(ptr %object) {
          %first = call i32 @release(ptr %object)
          %second = call i32 @release(ptr %object)
          ret void
        }
        ",
        expect![[""]],
    );
}

#[test]
fn stack_addresses_outlive_their_scope() {
    check(
        "
        @current = global ptr null
        define void @set(ptr %p) {
          store ptr %p, ptr @current
          ret void
        }
        define ptr @returned() {
          %buffer = alloca [4 x i8]
          ret ptr %buffer
        }
        define void @left() {
          %buffer = alloca [4 x i8]
          call void @set(ptr %buffer)
          ret void
        }
        define void @taken_back() {
          %buffer = alloca [4 x i8]
          call void @set(ptr %buffer)
          call void @set(ptr null)
          ret void
        }
        define void @after_scope() {
          %buffer = alloca [4 x i8]
          call void @llvm.lifetime.start.p0(ptr %buffer)
          call void @llvm.lifetime.end.p0(ptr %buffer)
          store i8 0, ptr %buffer
          ret void
        }
        ",
        expect![[r#"
            8:3 Warning dangling-pointer: this returns the address of `%buffer`, which is on the stack
              7: allocated here
            13:3 Warning dangling-pointer: this leaves the address of `%buffer`, which is on the stack, where the caller can reach it
              11: allocated here
            25:3 Warning use-after-free: this uses `%buffer` after its scope has ended
              22: allocated here
              24: its scope ends here
        "#]],
    );
}

#[test]
fn a_struct_is_freed_while_a_field_owns_memory() {
    check(
        "
        %struct.table = type { ptr, ptr, i32 }
        define void @grow(ptr %table) {
          %bins = call ptr @malloc(i64 64)
          %bins.field = getelementptr %struct.table, ptr %table, i32 0, i32 0
          store ptr %bins, ptr %bins.field
          %next = call ptr @malloc(i64 24)
          %next.size = getelementptr %struct.table, ptr %next, i32 0, i32 2
          %next.field = getelementptr %struct.table, ptr %table, i32 0, i32 1
          store ptr %next, ptr %next.field
          ret void
        }
        define void @forgetful(ptr %table) {
          %size = getelementptr %struct.table, ptr %table, i32 0, i32 2
          store i32 0, ptr %size
          call void @free(ptr %table)
          ret void
        }
        define void @thorough(ptr %table) {
          %field = getelementptr %struct.table, ptr %table, i32 0, i32 0
          %bins = load ptr, ptr %field
          call void @free(ptr %bins)
          call void @free(ptr %table)
          ret void
        }
        ",
        expect![[r#"
            15:3 Warning memory-leak: this frees a struct while the field at byte 0 still owns what it points to
              5: `grow` fills the field here
              21: `thorough` releases the field here
        "#]],
    );
}

#[test]
fn error_helpers_and_repeated_arithmetic_keep_their_conditions() {
    check(
        "
        define i32 @fail(i32 %code) {
          call void @use(i32 %code)
          ret i32 %code
        }
        define i32 @get(i1 %can, ptr %out) {
          br i1 %can, label %set, label %error
        set:
          store i32 1, ptr %out
          ret i32 0
        error:
          %status = call i32 @fail(i32 -3)
          ret i32 %status
        }
        define void @f(i1 %can, i32 %n) {
          %slot = alloca i32
          %rest = srem i32 %n, 2
          %even = icmp eq i32 %rest, 0
          br i1 %even, label %ask, label %next
        ask:
          %status = call i32 @get(i1 %can, ptr %slot)
          %failed = icmp ne i32 %status, 0
          br i1 %failed, label %done, label %next
        next:
          %again = srem i32 %n, 2
          %odd = icmp ne i32 %again, 0
          br i1 %odd, label %done, label %read
        read:
          %value = load i32, ptr %slot
          call void @use(i32 %value)
          br label %done
        done:
          ret void
        }
        ",
        expect![[""]],
    );
}

#[test]
fn a_list_is_filled_and_drained() {
    check(
        "
        %struct.list = type { ptr, ptr }
        define void @start(ptr %list) {
          %node = call ptr @malloc(i64 16)
          %tail = getelementptr %struct.list, ptr %list, i32 0, i32 1
          store ptr %node, ptr %tail
          store ptr %node, ptr %list
          ret void
        }
        define void @drain(ptr %list) {
          %head = getelementptr %struct.list, ptr %list, i32 0, i32 0
          br label %test
        test:
          %node = load ptr, ptr %head
          %none = icmp eq ptr %node, null
          br i1 %none, label %done, label %unlink
        unlink:
          %next = load ptr, ptr %node
          %field = getelementptr i8, ptr %node, i64 8
          %link = load ptr, ptr %field
          store ptr %next, ptr %link
          call void @free(ptr %node)
          br label %test
        done:
          call void @free(ptr %list)
          ret void
        }
        ",
        expect![[""]],
    );
}

#[test]
fn a_constructor_hands_over_what_its_object_owns() {
    check(
        "
        define ptr @make() {
          %outer = call ptr @malloc(i64 8)
          %inner = call ptr @malloc(i64 8)
          store ptr %inner, ptr %outer
          ret ptr %outer
        }
        define void @shell_only() {
          %p = call ptr @make()
          call void @free(ptr %p)
          ret void
        }
        define void @both() {
          %p = call ptr @make()
          %inner = load ptr, ptr %p
          call void @free(ptr %inner)
          call void @free(ptr %p)
          ret void
        }
        ",
        expect![[r#"
            8:3 Warning memory-leak: on some path the memory from `make` is never freed
              10: the function returns here, with no pointer to it left
        "#]],
    );
}

#[test]
fn a_double_free_is_found_behind_more_paths_than_are_followed() {
    let mut text = String::from("define void @f(ptr %p, ptr %in) {\nb0:\n  %sum0 = or i32 0, 0\n");
    for nth in 1..=8 {
        let before = nth - 1;
        text += &format!(
            "%c{nth} = load volatile i1, ptr %in
             br i1 %c{nth}, label %set{nth}, label %b{nth}
             set{nth}: br label %b{nth}
             b{nth}: %bit{nth} = phi i32 [ {}, %set{nth} ], [ 0, %b{before} ]
             %sum{nth} = or i32 %sum{before}, %bit{nth}\n",
            1 << nth
        );
    }
    text += "%chosen = icmp eq i32 %sum8, 170
             br i1 %chosen, label %bad, label %done
             bad: call void @free(ptr %p) call void @free(ptr %p) br label %done
             done: ret void }";
    let findings = Fixture::sound(&(text + LIBRARY)).findings(Severity::Warning);
    assert!(findings.contains("Warning double-free"), "{findings}");
}

#[test]
fn an_address_may_be_computed_before_its_scope_starts() {
    check(
        "
        define void @read(ptr %p) {
          %value = load i32, ptr %p
          call void @use(i32 %value)
          ret void
        }
        define void @f() {
          %pair = alloca { i32, i32 }
          %hoisted = getelementptr i8, ptr %pair, i64 0
          call void @llvm.lifetime.start.p0(ptr %pair)
          store i32 1, ptr %hoisted
          call void @read(ptr %pair)
          ret void
        }
        ",
        expect![[""]],
    );
}

#[test]
fn code_of_a_safe_language_is_left_alone() {
    check(
        "
        define void @_ZN4demo6forget17h0123456789abcdefE() {
          %p = call ptr @malloc(i64 8)
          ret void
        }
        ",
        expect![[""]],
    );
}
