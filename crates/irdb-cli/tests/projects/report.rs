use std::fs;

use crate::Project;
use crate::compile_commands::write_database;

#[test]
#[ignore = "needs clang"]
fn findings_come_from_the_unoptimized_build_and_costs_from_the_release_build() {
    let project = Project::new();
    project.write(
        "a.c",
        "void *malloc(unsigned long);\nint unset(void) { int x; return x; }\n\
         void *make(void) { return malloc(9); }",
    );
    write_database(&project, "compile_commands.json", &["cc -O2 -c a.c"]);
    let output = project.run("report compile_commands.json -o out");
    assert_eq!(output.status, 0, "{output:?}");

    let index = fs::read_to_string(project.root().join("out/index.html")).unwrap();
    assert!(index.contains("uninit-read"), "{index}");
    assert!(index.contains("data-kind=\"heap\""), "{index}");
    assert!(!index.contains("data-kind=\"stack\""), "{index}");

    // `check` shares its findings, and lowers only the function whose source it shows.
    let output = project.run("check --stats compile_commands.json");
    assert!(output.stderr.contains("\"analysed\":1,"), "{output:?}");
}

#[test]
#[ignore = "needs clang"]
fn a_report_names_a_file_that_did_not_compile_in_either_build() {
    let project = Project::new();
    project.write("a.c", "void a(void) {}");
    project.write("b.c", "#ifdef __OPTIMIZE_SIZE__\n#error only in the release build\n#endif");
    write_database(&project, "compile_commands.json", &["cc a.c", "cc -Os b.c"]);
    assert_eq!(project.run("report compile_commands.json -o out").status, 2);
    let index = fs::read_to_string(project.root().join("out/index.html")).unwrap();
    assert!(index.contains("This report is incomplete"), "{index}");
    assert!(index.contains("<li>b.c does not compile</li>"), "{index}");
}

#[test]
#[ignore = "needs clang"]
fn a_function_that_the_release_build_inlined_has_a_report_of_its_own() {
    let project = Project::new();
    let source = "void free(void *);\nstatic void twice(char *p) { free(p); free(p); }\n\
                  void caller(char *p) { twice(p); }";
    project.write("a.c", source);
    project.write("b.c", "int elsewhere(void) { int x; return x; }");
    write_database(&project, "compile_commands.json", &["cc -O2 a.c", "cc -O2 b.c"]);
    let output = project.run("report compile_commands.json --function twice -o out");
    assert_eq!(output.status, 0, "{output:?}");
    assert!(output.stderr.contains("has inlined or dropped the function"), "{output:?}");

    let files = fs::read_dir(project.root().join("out")).unwrap();
    let pages: String = files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    assert!(pages.contains("double-free") && pages.contains("twice(p);"));
    assert!(!pages.contains("elsewhere") && !pages.contains("b.c"));

    let unknown = project.run("report compile_commands.json --function nowhere -o out");
    assert!(unknown.status == 2 && unknown.stderr.contains("no function"), "{unknown:?}");
}
