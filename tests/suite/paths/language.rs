//! Which functions are followed goes by the compiler that the module names.

use irdb::Severity;

use crate::support::Fixture;

fn has_leak(function: &str, callee: &str, producer: &str) -> bool {
    let text = format!(
        "define void @{function}() {{
  %p = call ptr @malloc(i64 4)
  call void @{callee}()
  ret void
}}
declare ptr @malloc(i64)
declare void @{callee}()
!llvm.ident = !{{!0}}
!0 = !{{!\"{producer}\"}}
"
    );
    Fixture::sound(&text).findings(Severity::Warning).contains("memory-leak")
}

#[test]
fn c_is_followed_whatever_its_names() {
    assert!(has_leak("swift_sort", "julia_set", "Debian clang version 22.1.0"));
    assert!(has_leak("f", "julian_day", "a generator"));
}

#[test]
fn rust_is_not_followed_whatever_its_names() {
    assert!(!has_leak("exported", "g", "rustc version 1.90.0 (1159e78c4 2025-09-14)"));
    assert!(!has_leak("f", "__rust_no_alloc_shim", "a generator"));
}
