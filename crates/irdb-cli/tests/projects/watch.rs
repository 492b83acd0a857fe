use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::channel;
use std::time::Duration;

use crate::Project;
use crate::cargo::package;
use crate::compile_commands::write_database;

/// The first round must have the summary `first`. Each edit is a file, its text and the next summary.
#[track_caller]
fn watch(project: &Project, manifest: &str, first: &str, edits: &[(&str, &str, &str)]) {
    let mut command = project.command(&format!("check --watch {manifest}"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    let (sender, summaries) = channel();
    std::thread::spawn(move || {
        lines.filter(|line| line.starts_with("checked")).try_for_each(|line| sender.send(line))
    });
    let next = || summaries.recv_timeout(Duration::from_secs(60)).unwrap_or_default();

    let mut seen = vec![(next(), first)];
    for &(name, text, expected) in edits {
        project.write(name, text);
        seen.push((next(), expected));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(seen.iter().all(|(summary, expected)| summary.contains(expected)), "{seen:#?}");
}

#[test]
#[ignore = "needs clang"]
fn every_file_that_clang_reads_or_may_read_is_followed() {
    let project = Project::new();
    project.write("a.c", "#include <start.h>\nint a(void) { int x START; return x; }");
    project.write("inner/start.h", "#define START = 0");
    project.write("../outside.table", "#define START = 0");
    write_database(&project, "compile_commands.json", &["cc -Itarget -Iinner a.c"]);
    let (clean, warned) = ("1 file: 0 errors, 0 warnings", "1 file: 0 errors, 1 warning");
    let edits = [
        ("inner/start.h", "#error not yet", "0 files"),
        ("target/start.h", "#define START", warned),
        ("target/start.h", "#include \"../../outside.table\"", clean),
        ("../outside.table", "#define START", warned),
    ];
    watch(&project, "compile_commands.json", clean, &edits);
}

#[test]
fn every_file_that_a_crate_includes_is_followed() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]"));
    project.write("src/lib.rs", "include!(\"more.txt\");");
    project.write("src/more.txt", "pub fn one() {}");
    let edits = [("src/more.txt", "pub fn one() {} pub fn two() {}", "2 functions")];
    watch(&project, "Cargo.toml", "1 function ", &edits);
}

#[test]
#[ignore = "needs clang"]
fn the_settings_are_followed() {
    let project = Project::new();
    project.write("a.c", "void put(int *);\nint a(int *p) { put(p); return *p; }");
    project.write("irdb.toml", "");
    write_database(&project, "compile_commands.json", &["cc a.c"]);
    let edits = [
        ("irdb.toml", "functions.put = 'frees'", "1 warning"),
        ("irdb.toml", "functions.put = 'frees'\ncodes.use-after-free = 'off'", "0 warnings"),
        ("irdb.toml", "", "0 warnings"),
    ];
    watch(&project, "compile_commands.json", "0 warnings", &edits);
}
