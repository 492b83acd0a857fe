//! From a Julia file and a call to the answers, with the script that irdb carries.

use std::process::{Command, Output};

use expect_test::expect;
use serde_json::Value;

fn irdb(arguments: &[&str]) -> Output {
    let cache = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples/julia"));
    command.args(arguments).arg("--cache-dir").arg(cache.path()).output().unwrap()
}

#[test]
#[ignore = "needs Julia 1.12"]
fn top_lists_the_lines_that_allocate() {
    let output = irdb(&[
        "top",
        "--kind",
        "heap",
        "--format",
        "json",
        "shapes.jl",
        "--call",
        "main(100; scale = 2.0)",
    ]);
    assert!(output.status.success(), "{output:?}");
    let mut rows = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        // What follows the first clause cites files by their whole paths.
        let why = row["why"].as_str().unwrap().split(';').next().unwrap();
        rows.push(format!("{:2}: {why}\n", row["source"]["line"].as_u64().unwrap()));
    }
    rows.sort();
    expect![[r##"
         6: a new `Tally`
        10: it calls `string`, which leads to an allocation
        15: a dynamic call of `foreach` runs a method that may allocate
        20: a closure captures `count`, which may be assigned again, so it lives in a `Core.Box`
        23: the `Circle` is boxed, to be stored in an array of `Any`
        26: a dynamic call boxes its result, unless that has a box already
        29: the `var"#7#8"` is boxed, because `each` takes it as `Function`
        30: a new `Base.IntrusiveLinkedList{Task}`
        31: new memory for the elements of an array
        33: `schedule` is inlined here, and calls `enq_work`, which leads to an allocation
        34: a dynamic call of `label` boxes its result, unless that has a box already
    "##]]
    .assert_eq(&rows.concat());
}

#[test]
#[ignore = "needs Julia 1.12"]
fn a_call_without_a_method_is_an_error() {
    let output = irdb(&["check", "shapes.jl", "--call", "main()"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("no method matches main()"),
        "{output:?}"
    );
}

#[test]
fn a_source_file_needs_a_call() {
    let output = irdb(&["check", "shapes.jl"]);
    assert_eq!(output.status.code(), Some(2));
    expect![[r#"
        irdb: shapes.jl: this is a source file; name the call to compile, as in --call 'main(10)'
    "#]]
    .assert_eq(&String::from_utf8_lossy(&output.stderr));
}
