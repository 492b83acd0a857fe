use serde_json::Value;

use crate::compile_commands::write_database;
use crate::{Project, row};

const PLACE: &str = "physicalLocation/artifactLocation/uri physicalLocation/region/startLine";

fn run_of(project: &Project, arguments: &str) -> Value {
    let output = project.run(&format!("check --format sarif {arguments}"));
    serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr)["runs"][0].take()
}

#[test]
#[ignore = "needs clang"]
fn a_projects_results_are_on_its_source_and_keep_their_fingerprints() {
    let project = Project::new();
    project.write(".git/HEAD", "");
    project.write("lib/src/peek.c", "int peek(int *p) {\n  return *p;\n}");
    let source = "#include <stdlib.h>\nint peek(int *);\nint f(void) {\n  \
                  int *p = calloc(1, 4);\n  free(p);\n  /* é */ return peek(p);\n}\n";
    project.write("lib/src/é.c", source);
    let database = "lib/build/compile_commands.json";
    write_database(&project, database, &["cc ../src/é.c", "cc ../src/peek.c"]);

    let run = run_of(&project, database);
    let result = &run["results"][0];
    let columns = format!("{PLACE} physicalLocation/region/startColumn");
    assert_eq!(row(&result["locations"][0], &columns), "lib/src/%C3%A9.c 6 18");
    let steps = result["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let steps: Vec<_> = steps.iter().map(|step| row(&step["location"], PLACE)).collect();
    let own = |line| format!("lib/src/%C3%A9.c {line}");
    assert_eq!(steps, [own(4), own(5), own(6), "lib/src/peek.c 2".into()]);
    assert!(row(&run, "tool/driver/rules/0/help/text").starts_with("Free the memory after"));

    project.write("lib/src/é.c", format!("\n\nint added(int n) {{ return n; }}\n{source}"));
    let moved = &run_of(&project, database)["results"][0];
    assert_eq!(row(&moved["locations"][0], PLACE), own(9));
    assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
    assert_eq!(moved["partialFingerprints"], result["partialFingerprints"]);
}

#[test]
fn without_debug_information_results_stay_on_the_ir() {
    let project = Project::new();
    let body = "%\"{0}\" = alloca i8\n%a = load i8, ptr %\"{0}\"\n\
                %y = alloca i8\n%b = load i8, ptr %y\n%c = add i8 %a, %b\nret i8 %c";
    project.write("ir/a.ll", format!("define i8 @f() {{\n{body}\n}}"));
    let run = run_of(&project, "ir/a.ll --source-root ir");
    let [first, second] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(row(&first["locations"][0], PLACE), "a.ll 3");
    assert!(row(first, "message/text").contains("{{0}}"), "{first}");
    assert_ne!(first["partialFingerprints"], second["partialFingerprints"]);
    assert!(project.run("check ir --source-root ir").stderr.contains("needs --format sarif"));
}

#[test]
#[ignore = "needs clang"]
fn a_log_that_lacks_a_file_records_a_failed_run() {
    let project = Project::new();
    project.write("a.c", "void a(void) {}");
    project.write("b.c", "void b(void) {}");
    write_database(&project, "compile_commands.json", &["cc a.c", "cc b.c"]);
    assert_eq!(
        run_of(&project, "compile_commands.json")["invocations"][0]["executionSuccessful"],
        true
    );

    project.write("b.c", "void b(void) {");
    let fields = "executionSuccessful toolExecutionNotifications/0/message/text";
    for command in ["check", "diff compile_commands.json"] {
        let output = project.run(&format!("{command} compile_commands.json --format sarif"));
        let log: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        assert_eq!(row(&log["runs"][0]["invocations"][0], fields), "false b.c does not compile");
    }
}
