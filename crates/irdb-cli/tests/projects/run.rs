use std::fs;

use crate::Project;
use crate::cargo::package;

const MAIN: &str = r#"fn main() {
    let count: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    for n in 0..count {
        std::hint::black_box(Box::new(n));
    }
    println!("the program's own output");
    std::process::exit(count as i32 % 2);
}"#;

fn project() -> Project {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]\n[profile.release]\nstrip = true"));
    project.write("src/main.rs", MAIN);
    project
}

#[test]
#[ignore = "needs Valgrind"]
fn runs_are_counted_in_the_binary_that_the_ir_belongs_to() {
    let project = project();
    project.write(".valgrindrc", "--leak-check=full");
    let output = project.run("top --kind heap --format json Cargo.toml --run -- 1234");
    assert_eq!(output.status, 0, "{output:?}");
    let rows = output.rows("source/line runs runs_from");
    assert!(rows.contains(&"4 1234.0 profile".into()), "{rows:?}");
    assert_eq!(output.stderr, "the program's own output\n");

    let output = project.run("report Cargo.toml -o out --run -- 777");
    assert!(output.stderr.contains("`app` failed (exit status: 1)"), "{output:?}");
    let index = fs::read_to_string(project.root().join("out/index.html")).unwrap();
    assert!(index.contains(">777<"), "{index}");
}

#[test]
fn there_must_be_exactly_one_binary_to_run() {
    let project = project();
    project.write("src/lib.rs", "");
    project.write("src/bin/other.rs", "fn main() {}");
    let cases = [
        ("top a.ll --run", "needs a Cargo.toml"),
        ("top Cargo.toml --run --profile run.out", "cannot be used with"),
        ("top Cargo.toml --run --lib", "has no binary"),
        ("top Cargo.toml --run", "has app, other; pick one"),
    ];
    for (arguments, reason) in cases {
        let output = project.run(arguments);
        assert!(output.status == 2 && output.stderr.contains(reason), "{output:?}");
    }
}
