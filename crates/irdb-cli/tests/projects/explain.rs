use std::process::Command;

use expect_test::expect;

use crate::compile_commands::write_database;
use crate::{Output, Project};

fn explain(code: Option<&str>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
    command.arg("explain").args(code);
    Output::of(command)
}

#[test]
fn a_code_gets_its_meaning_an_example_and_the_ways_out() {
    expect![[r#"
        double-free (warning)

        Memory is freed twice.
        That corrupts the allocator, or frees another object.

        For example:

            void finish(char *text, int failed) {
              if (failed) free(text);
              free(text);  // <- the second time, if `failed`
            }

        To fix it:

            Let one owner free the memory, or set the pointer to null after the first free.

        To accept it:

            on one line     // irdb: ignore[double-free] on that line, or alone above it
            in a folder     exclude = ["vendor/**"] in irdb.toml
            everywhere      double-free = "off" under [codes] in irdb.toml
            all of today's  irdb check --write-baseline FILE, and then --baseline FILE
    "#]]
    .assert_eq(&explain(Some("double-free")).stdout);
    let misspelt = explain(Some("doublefree"));
    assert_eq!(misspelt.status, 2);
    assert!(misspelt.stderr.contains("did you mean `double-free`?"), "{misspelt:?}");
}

#[test]
#[ignore = "needs clang"]
fn each_example_has_its_finding_on_the_marked_line() {
    let project = Project::new();
    write_database(
        &project,
        "compile_commands.json",
        &["cc -include stdio.h -include stdlib.h a.c"],
    );
    for row in explain(None).stdout.lines().skip(1) {
        let code = row.split(' ').next().unwrap();
        let text = explain(Some(code)).stdout;
        let (_, rest) = text.split_once("For example:\n\n").expect(code);
        // These are sketches: of a change, and of a very large function.
        if code.starts_with("more-") || code == "gave-up" {
            continue;
        }
        let example = rest.split_once("\n\nTo fix").unwrap().0.replace("\n    ", "\n");
        let example = example.trim_start();
        let (name, input, line_field) = match example {
            _ if example.starts_with("sil ") => ("a.sil", "a.sil", "line"),
            _ if example.contains("define ") => ("a.ll", "a.ll", "line"),
            _ => ("a.c", "compile_commands.json", "source/line"),
        };
        project.write(name, format!("{example}\n"));
        let marked = 1 + example.lines().position(|line| line.contains("<- ")).unwrap();
        let output = project.run(&format!("check --all --format json {input}"));
        let found = output.rows(&format!("code {line_field}"));
        assert!(found.contains(&format!("{code} {marked}")), "{code}: {found:?}");
    }
}
