//! `irdb.toml`, comments and baselines in C projects.

use std::fs;

use expect_test::expect;

use crate::Project;
use crate::compile_commands::write_database;

const HEAD: &str = "#include <stdlib.h>\n";

fn twice(name: &str, comment: &str) -> String {
    format!("void {name}(char *p) {{\n  free(p);\n  free(p); {comment}\n}}\n")
}

fn project_of(source: &str) -> Project {
    let project = Project::new();
    project.write("a.c", format!("{HEAD}{source}"));
    write_database(&project, "compile_commands.json", &["cc a.c"]);
    project
}

fn warned(project: &Project, flags: &str) -> Vec<String> {
    project.run(&format!("check --format json {flags}compile_commands.json")).rows("function")
}

#[test]
#[ignore = "needs clang"]
fn what_is_accepted_is_left_out_of_every_output_and_counted() {
    let project = project_of(&twice("in_baseline", ""));
    project.run("check --write-baseline known.json compile_commands.json");
    let shared = format!("static inline {}", twice("in_header", "// irdb: ignore[double-free]"));
    project.write("h.h", format!("{HEAD}{shared}"));
    let include =
        "#include \"h.h\"\nstatic void (*use)(char *) __attribute__((used)) = in_header;\n";
    let caller = "void drop(char *);\nint reported(char *p) { drop(p); return *p; }\n";
    project.write("a.c", format!("{include}{}{caller}", twice("in_baseline", "")));
    let vendored = format!("{include}{}void drop(char *p) {{ free(p); }}", twice("in_vendor", ""));
    project.write("vendor/v.c", vendored);
    project.write("irdb.toml", "exclude = ['vendor/**']\nbaseline = 'known.json'");
    write_database(&project, "compile_commands.json", &["cc a.c", "cc -I. vendor/v.c"]);

    let counts = "accepted 3 findings: 1 by the settings, 1 by comments, 1 by the baseline";
    let text = project.run("check compile_commands.json");
    assert!(text.stderr.contains(counts), "{text:?}");
    assert_eq!(warned(&project, ""), ["reported"]);
    let sarif = project.run("check --format sarif compile_commands.json").stdout;
    project.run("report compile_commands.json -o out");
    let index = fs::read_to_string(project.root().join("out/index.html")).unwrap();
    assert!(index.contains(counts), "{index}");
    for output in [text.stdout, sarif, index] {
        assert!(output.contains("use-after-free") && !output.contains("double-free"), "{output}");
    }

    project.write("ci/strict.toml", "");
    assert_eq!(
        warned(&project, "--config ci/strict.toml "),
        ["in_baseline", "in_vendor", "reported"]
    );
}

#[test]
#[ignore = "needs clang"]
fn all_names_the_comments_that_accept_nothing() {
    let source = twice("f", "// irdb: ignore[double-free, memory-leak, doble-free, more-heap]");
    let project = project_of(&format!("{source}// irdb: ignore\n"));
    assert_eq!(project.run("check compile_commands.json").stdout, "");
    expect![[r#"
        note[unused-ignore]: this comment accepts nothing: its line has no `memory-leak`
         --> a.c:4:3
          |
        4 |   free(p); // irdb: ignore[double-free, memory-leak, doble-free, more-heap]
          |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

        note[unused-ignore]: this comment accepts nothing: irdb has no finding named `doble-free`
         --> a.c:4:3
          |
        4 |   free(p); // irdb: ignore[double-free, memory-leak, doble-free, more-heap]
          |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

        note[unused-ignore]: this comment accepts nothing: it needs a code, as in `irdb: ignore[memory-leak]`
         --> a.c:6:1
          |
        6 | // irdb: ignore
          | ^^^^^^^^^^^^^^^

    "#]].assert_eq(&project.run("check --all compile_commands.json").stdout);
    project.write("irdb.toml", "codes.unused-ignore = 'warning'");
    assert_eq!(project.run("check --deny warnings compile_commands.json").status, 1);
}

#[test]
#[ignore = "needs clang"]
fn a_baseline_holds_in_another_checkout_and_lets_no_new_finding_through() {
    let leak = |name: &str| format!("  {{ char *{name} = malloc(1); }}\n");
    let function = |body: String| format!("void f(void) {{\n{body}}}\n");
    let base = project_of(&function(leak("a") + &leak("b")));
    let written =
        base.run("check --deny warnings --write-baseline known.json compile_commands.json");
    assert_eq!((written.status, written.stdout.as_str()), (0, ""));
    let baseline = fs::read_to_string(base.root().join("known.json")).unwrap();
    expect![[r#"
        {"irdb-baseline": 1, "findings": [
        {"file":"a.c","function":"f","code":"memory-leak","severity":"warning","text":"{ char *a = malloc(1); }","count":1},
        {"file":"a.c","function":"f","code":"memory-leak","severity":"warning","text":"{ char *b = malloc(1); }","count":1}
        ]}
    "#]].assert_eq(&baseline);

    let check = |source: String| {
        let head = project_of(&source);
        head.write("ci/known.json", &baseline);
        head.run("check --baseline ci/known.json --deny warnings compile_commands.json")
    };
    let moved =
        format!("\n\n{}", function(leak("b").replace(" = ", "=") + "rand();\n" + &leak("a")));
    assert_eq!(check(moved).status, 0);
    assert_eq!(check(function(leak("a") + &leak("b") + &leak("a"))).status, 1);
    let swapped = check(function(leak("a") + &leak("c")));
    assert_eq!(swapped.status, 1);
    assert!(swapped.stderr.contains("did not meet 1 finding of the baseline"), "{swapped:?}");
}

#[test]
#[ignore = "needs clang"]
fn writing_a_baseline_loses_nothing() {
    let project = project_of(&twice("f", ""));
    let read = |name: &str| fs::read_to_string(project.root().join(name)).unwrap();
    assert_eq!(project.run("check --write-baseline a.c compile_commands.json").status, 2);
    assert!(read("a.c").starts_with(HEAD));

    project.run("check --write-baseline known.json compile_commands.json");
    project.write("a.c", "does not compile");
    project.write("b.c", "void b(void) {}");
    write_database(&project, "compile_commands.json", &["cc a.c", "cc b.c"]);
    assert_eq!(project.run("check --write-baseline known.json compile_commands.json").status, 2);
    assert!(read("known.json").contains("double-free"));
}

#[test]
#[ignore = "needs clang"]
fn a_caller_pays_for_what_excluded_code_allocates() {
    let checkout = |settings: &str| {
        let project = project_of("void *make(void);\nvoid *mine(void) { return make(); }");
        project.write("vendor/v.c", format!("{HEAD}void *make(void) {{ return malloc(9); }}"));
        project.write("irdb.toml", settings);
        write_database(&project, "compile_commands.json", &["cc -O2 a.c", "cc -O2 vendor/v.c"]);
        project
    };
    let (old, new) = (checkout(""), checkout("exclude = ['vendor']"));
    let top = |project: &Project, path: &str| {
        project.run(&format!("top --kind heap --format json {path}")).rows("function")
    };
    assert_eq!(top(&new, "compile_commands.json"), ["mine"]);
    assert!(top(&old, "compile_commands.json").contains(&"make".into()));
    // Plain IR has no scope.
    assert_eq!(top(&new, "--config irdb.toml ../cache"), ["mine"]);

    let mut diff = new.command("diff --deny heap");
    diff.arg(old.root().join("compile_commands.json")).arg("compile_commands.json");
    let output = crate::Output::of(diff);
    assert_eq!((output.status, output.stdout.as_str()), (0, ""), "{output:?}");
}

#[test]
fn a_source_file_gets_the_way_to_its_ir() {
    let project = Project::new();
    let mut messages = String::new();
    for name in ["a.c", "b.rs", "c.swift", "CMakeLists.txt"] {
        project.write(name, "text");
        let output = project.run(&format!("check {name}"));
        assert_eq!((output.status, output.stdout.as_str()), (2, ""));
        messages += &output.stderr;
    }
    expect![[r#"
        irdb: a.c: irdb reads a compiler's IR, and this is not IR; name the project's compile_commands.json, or run `clang -g -S -emit-llvm a.c -o a.ll` and name a.ll
        irdb: b.rs: irdb reads a compiler's IR, and this is not IR; name the project's Cargo.toml, or run `rustc -g --emit=llvm-ir b.rs -o b.ll` and name b.ll
        irdb: c.swift: irdb reads a compiler's IR, and this is not IR; run `swiftc -g -emit-silgen c.swift -o c.sil` and name c.sil
        irdb: CMakeLists.txt: irdb reads a compiler's IR, and this is not IR; name the project's compile_commands.json, from `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`
    "#]].assert_eq(&messages);
}
