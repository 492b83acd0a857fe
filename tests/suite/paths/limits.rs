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
