//! Functions with more paths than can be followed.

use std::fmt::Write;

use irdb::Severity;

use crate::support::Fixture;

#[test]
fn a_plain_use_after_free_is_found_behind_any_amount_of_code() {
    let mut text = String::from("define i32 @f() {\n");
    for n in 0..400 {
        writeln!(text, "%slot{n} = alloca ptr store ptr null, ptr %slot{n}").unwrap();
    }
    for n in 0..400 {
        writeln!(
            text,
            "%new{n} = call ptr @malloc(i64 4) store ptr %new{n}, ptr %slot{n}
             %failed{n} = icmp eq ptr %new{n}, null br i1 %failed{n}, label %out, label %next{n}
             next{n}:"
        )
        .unwrap();
    }
    text += "br label %out\nout:\n";
    for n in 0..400 {
        writeln!(text, "%old{n} = load ptr, ptr %slot{n} call void @free(ptr %old{n})").unwrap();
    }
    text += "%p = call ptr @calloc(i64 1, i64 4)
        call void @free(ptr %p)
        %v = load i32, ptr %p
        ret i32 %v
        }
        declare ptr @malloc(i64)
        declare ptr @calloc(i64, i64)
        declare void @free(ptr)";
    let findings = Fixture::sound(&text).findings(Severity::Note);
    assert!(findings.contains("use-after-free") && findings.contains("gave-up"), "{findings}");
}

#[test]
fn a_search_may_enter_a_loop_past_its_header() {
    let text = "define ptr @f(ptr %name) {
          %first = alloca ptr
          %second = alloca ptr
          %third = alloca ptr
          %local = alloca [24 x i8]
          %chosen = load ptr, ptr %first
          %is_name = icmp eq ptr %chosen, @f
          br i1 %is_name, label %open, label %header
        open:
          %stream = call ptr @fopen(ptr %name, ptr %name)
          br label %middle
        header:
          %node = load ptr, ptr %second
          %next = load ptr, ptr %node
          %is_last = icmp eq ptr @f, %next
          br i1 %is_last, label %done, label %middle
        middle:
          %held = load ptr, ptr %third
          %is_local = icmp eq ptr %local, %held
          br i1 %is_local, label %other, label %header
        done:
          ret ptr null
        other:
          ret ptr null
        }
        declare ptr @fopen(ptr, ptr)";
    let findings = Fixture::sound(text).findings(Severity::Warning);
    assert!(findings.contains("resource-leak"), "{findings}");
}
