use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::{Project, times_under};

const DATABASE: &str = "compile_commands.json";

/// Each command ends with its file.
pub fn write_database(project: &Project, name: &str, commands: &[&str]) {
    let entry = |command: &&str| json!({"directory": ".", "file": command.rsplit(' ').next(), "command": command});
    project.write(name, json!(Vec::from_iter(commands.iter().map(entry))).to_string());
}

#[test]
#[ignore = "needs clang"]
fn another_compilers_commands_give_ir_and_write_nothing_in_the_project() {
    let project = Project::new();
    project
        .write("src/a.c", "void *malloc(unsigned long);\nvoid *NAME(void) { return malloc(9); }");
    project.write("src/b.cc", "namespace app { int *make() { return new int[3]; } }");
    project.write("src/start.S", "nop");
    project.write("build/flags.rsp", "\u{feff}-DNAME=from_file\r\n-fconserve-stack\r\n");
    let flags = "-Werror -Wlogical-op -mindirect-branch=thunk -flto=4 -save-temps --coverage";
    let outputs = "-MD -MF a.d -Wp,-MMD,b.d -o a.o -ffile-prefix-map=..=/gone";
    let build = project.root().join("build");
    let database = json!([
        {"directory": build, "file": "../src/a.c",
         "command": format!("ccache gcc @flags.rsp {flags} {outputs} -c ../src/a.c")},
        {"directory": build, "file": project.root().join("src/a.c"), "command": "cc -DNAME=again"},
        {"directory": build, "file": "../src/b.cc", "arguments": ["g++", "-c", "../src/b.cc"]},
        {"directory": build, "file": "../src/start.S", "command": "cc -c ../src/start.S"},
    ]);
    project.write("build/compile_commands.json", format!("\u{feff}{database}"));
    let before = times_under(&project.root());

    let output = project.run("top --kind heap --format json build/compile_commands.json");
    let rows = output.rows("demangled bytes source/file source/line");
    assert_eq!(rows, ["app::make() 12 ../src/b.cc 1", "from_file 9 ../src/a.c 2"], "{output:?}");
    assert_eq!(output.rows("source/directory"), [build.to_str().unwrap(); 2]);
    assert_eq!(times_under(&project.root()), before);
}

#[test]
#[ignore = "needs clang"]
fn only_what_changed_is_compiled_again() {
    let project = Project::new();
    project.write("a.c", "#include <name.h>\nvoid NAME(void) {}");
    project.write("b.c", "void b(void) {}");
    project.write("second/name.h", "#define NAME first");
    write_database(&project, DATABASE, &["cc -Ifirst -I second a.c", "cc b.c"]);
    let recompiled = |expected: &[&str]| {
        project.recompiled_by(|| assert_eq!(project.functions(DATABASE), expected))
    };
    assert_eq!(recompiled(&["b", "first"]), ["a.c.ll", "b.c.ll"]);
    assert_eq!(recompiled(&["b", "first"]), [""; 0]);

    project.write("second/name.h", "#define NAME other");
    assert_eq!(recompiled(&["b", "other"]), ["a.c.ll"]);
    project.write("first/name.h", "#define NAME hiding");
    assert_eq!(recompiled(&["b", "hiding"]), ["a.c.ll"]);
    write_database(&project, DATABASE, &["cc -Ifirst -I second a.c", "cc -Db=flag b.c"]);
    assert_eq!(recompiled(&["flag", "hiding"]), ["b.c.ll"]);
    write_database(&project, DATABASE, &["cc -Db=flag b.c"]);
    assert_eq!(recompiled(&["flag"]), [""; 0]);
}

#[test]
#[ignore = "needs clang"]
fn a_file_that_stops_compiling_is_named_and_the_rest_go_on() {
    let project = Project::new();
    project.write("a.c", "int a(void) { int x; return x; }");
    project.write("b.c", "int b(void) { int y; return y; }");
    write_database(&project, DATABASE, &["cc -O3 a.c", "cc -O3 b.c"]);
    let check = || project.run("check --format json compile_commands.json");
    assert_eq!(check().rows("function code"), ["a uninit-read", "b uninit-read"]);

    project.write("a.c", "int a(void) {");
    let output = check();
    assert_eq!((output.status, output.rows("function")), (2, vec!["b".into()]));
    assert!(output.stderr.contains("a.c does not compile"), "{output:?}");
}

#[test]
#[ignore = "needs clang"]
fn watching_follows_edits_of_the_sources() {
    let project = Project::new();
    project.write("a.c", "#include \"inner/start.h\"\nint a(void) { int x START; return x; }");
    project.write("inner/start.h", "#define START = 0");
    write_database(&project, DATABASE, &["cc a.c"]);
    let mut command = project.command("check --watch compile_commands.json");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut summaries = lines.filter(|line| line.starts_with("checked"));

    let mut seen = vec![summaries.next()];
    for header in ["#error not yet", "#define START"] {
        project.write("inner/start.h", header);
        seen.push(summaries.next());
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let expected = ["1 file: 0 errors, 0 warnings", "0 files", "1 file: 0 errors, 1 warning"];
    for (summary, expected) in seen.iter().zip(expected) {
        assert!(summary.as_ref().is_some_and(|summary| summary.contains(expected)), "{seen:?}");
    }
}

#[test]
fn a_database_that_cannot_be_used_gets_its_reason() {
    let cases = [
        ("[{\"directory\": \".\",\n", "line 2"),
        ("[{\"directory\": \".\"}]", "missing field `file`"),
        ("[]", "lists no C or C++ file"),
        (r#"[{"directory": ".", "file": "a.c"}]"#, "neither `arguments` nor `command`"),
        (r#"[{"directory": "gone", "file": "a.c", "command": "cc"}]"#, "gone does not exist"),
        (r#"[{"directory": ".", "file": "a.c", "command": "cc 'a.c"}]"#, "unclosed quote"),
        (r#"[{"directory": ".", "file": "a.c", "command": "cc @loop"}]"#, "includes itself"),
    ];
    let project = Project::new();
    project.write("loop", "@loop");
    for (text, reason) in cases {
        project.write(DATABASE, text);
        let output = project.run("check compile_commands.json");
        assert!(output.status == 2 && output.stderr.contains(reason), "{output:?}");
    }
}
