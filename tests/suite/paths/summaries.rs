//! Summaries and heap objects as facts.

use expect_test::expect;
use irdb::{FunctionId, Snapshot};

use crate::support::check;

fn effects(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let Some(outcomes) = snapshot.effects(function).unwrap() else { return vec!["unknown".into()] };
    let mut lines = Vec::new();
    for outcome in outcomes {
        lines.push(format!("{}{}", outcome.returns, if outcome.allocates { ", new" } else { "" }));
        for pointer in outcome.pointers {
            let mut json = serde_json::json!(pointer);
            json.as_object_mut()
                .unwrap()
                .retain(|_, it| *it != false && *it != serde_json::json!([]));
            lines.push(format!("  {json}"));
        }
    }
    lines
}

fn heap_objects(snapshot: &Snapshot, function: FunctionId) -> Vec<String> {
    let mut lines = Vec::new();
    for object in snapshot.heap_objects(function).unwrap() {
        for end in object.ends {
            lines.push(format!("line {}: {} on {}", object.span.start.line, end.how, end.line));
        }
    }
    lines
}

#[test]
fn outcomes_and_ends() {
    check(
        &[effects, heap_objects],
        "
        declare ptr @malloc(i64)
        declare void @free(ptr)
        define i32 @open(ptr %options, ptr %out) nounwind {
          %size = load i64, ptr %options
          %p = call ptr @malloc(i64 %size)
          %failed = icmp eq ptr %p, null
          br i1 %failed, label %fail, label %done
        fail:
          ret i32 -12
        done:
          store ptr %p, ptr %out
          ret i32 0
        }
        define void @close(ptr %handle) {
          %field = getelementptr i8, ptr %handle, i64 8
          %inner = load ptr, ptr %field
          call void @free(ptr %inner)
          call void @free(ptr %handle)
          ret void
        }
        define ptr @scratch(i1 %wanted) {
          %p = call ptr @malloc(i64 8)
          br i1 %wanted, label %give, label %drop
        give:
          ret ptr %p
        drop:
          call void @free(ptr %p)
          ret ptr null
        }
        define weak void @replaceable(ptr %p) {
          ret void
        }
        ",
        expect![[r#"
            open
              0
                {"allocates_into":[0],"param":"out","writes":[{"end":8,"start":0}]}
              -12
              line 5: returned on 12
            close
              nothing
                {"frees":true,"param":"handle","reads":[{"end":16,"start":8}]}
                {"field":8,"frees":true,"param":"handle"}
              by unwinding
                {"keeps":true,"param":"handle"}
                {"field":8,"keeps":true,"param":"handle"}
            scratch
              null
              a pointer or null, new
              line 22: returned on 25
              line 22: freed on 27
            replaceable
              unknown
        "#]],
    );
}
