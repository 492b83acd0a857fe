//! Small C and C++ programs in which each faulty function is marked `// expect: CODE`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use expect_test::expect;

use crate::Project;

/// Each function with the code of a finding.
type Findings = BTreeSet<(String, String)>;

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn programs() -> Vec<PathBuf> {
    sorted_entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/samples/idioms"))
}

fn marked(program: &Path) -> Findings {
    let mut marks = Findings::new();
    for source in sorted_entries(program) {
        for line in fs::read_to_string(source).unwrap().lines() {
            if let Some((code, mark)) = line.split_once("// expect: ") {
                let name = code.split('(').next().unwrap().rsplit([' ', '*']).next().unwrap();
                marks.insert((name.into(), mark.into()));
            }
        }
    }
    marks
}

fn found(program: &Path, flags: &[&str]) -> Findings {
    let entry = |source: &PathBuf| {
        let arguments = [&["clang-22", "-c", source.to_str().unwrap()], flags].concat();
        serde_json::json!({ "directory": program, "file": source, "arguments": arguments })
    };
    let project = Project::new();
    let entries: Vec<_> = sorted_entries(program).iter().map(entry).collect();
    project.write("compile_commands.json", serde_json::json!(entries).to_string());
    checked(&project, "compile_commands.json")
}

/// The same from plain IR, for the flags that a project's build would replace.
fn found_in_ir(program: &Path, flags: &[&str]) -> Findings {
    let project = Project::new();
    let mut clang = Command::new("clang-22");
    clang.current_dir(project.root()).args([
        "-w",
        "-S",
        "-emit-llvm",
        "-O2",
        "-Xclang",
        "-disable-llvm-passes",
    ]);
    assert!(clang.args(flags).args(sorted_entries(program)).status().unwrap().success());
    checked(&project, ".")
}

/// Makes `a.ll` from `a.c`.
fn compile_with_debug_information(project: &Project) {
    let mut clang = Command::new("clang-22");
    clang.current_dir(project.root()).args(["-g", "-S", "-emit-llvm", "a.c"]);
    assert!(clang.status().unwrap().success());
}

fn checked(project: &Project, input: &str) -> Findings {
    let output = project.run(&format!("check --all --format json {input}"));
    assert_eq!(output.status, 0, "{output:?}");
    let mut findings = Findings::new();
    for line in output.stdout.lines() {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let code = row["code"].as_str().unwrap();
        if row["severity"] == "warning" || code == "unchecked-allocation" {
            let name = row["demangled"].as_str().unwrap().split(['(', '[']).next().unwrap();
            findings
                .insert((name.into(), if code.contains("uninit") { "unset" } else { code }.into()));
        }
    }
    findings
}

#[test]
#[ignore = "needs clang"]
fn only_marked_functions_are_reported() {
    let mut missed = String::new();
    for program in programs() {
        let (marked, mut found) = (marked(&program), found(&program, &[]));
        found.retain(|it| it.1 != "unchecked-allocation" || marked.contains(it));
        let is_marked = |name: &String| marked.iter().any(|mark| mark.0 == *name);
        assert!(found.iter().all(|it| is_marked(&it.0)), "{found:?} in {program:?}");
        for (name, code) in marked.difference(&found) {
            writeln!(missed, "{}: {name} {code}", program.file_name().unwrap().display()).unwrap();
        }
    }
    expect![[r#"
        allocator_attribute: read_after_put use-after-free
        array_elements: copy_all memory-leak
        clear_forgets_field: label_destroy memory-leak
        cxx_container: elements_never_deleted memory-leak
        cxx_container: iterator_after_erase use-after-free
        cxx_smart_pointer: raw_after_last_shared use-after-free
        unset_field_read_by_callback: sum_below unset
    "#]]
    .assert_eq(&missed);
}

#[test]
#[ignore = "needs clang"]
fn flags_that_keep_the_meaning_keep_the_findings() {
    let flags = ["-D_FILE_OFFSET_BITS=64", "-fno-builtin", "-ftrivial-auto-var-init=zero"];
    for program in programs() {
        let is_c = |source: &PathBuf| source.extension().is_some_and(|it| it == "c");
        if sorted_entries(&program).iter().all(is_c) {
            let usual = found(&program, &[]);
            assert_eq!(found(&program, &flags), usual, "{program:?}");
            // Without debug records, too.
            assert_eq!(found_in_ir(&program, &["-D_FORTIFY_SOURCE=2"]), usual, "{program:?}");
        }
    }
}

#[test]
#[ignore = "needs clang"]
fn the_size_of_a_pointer_and_temporary_variables_change_nothing() {
    let project = Project::new();
    project.write(
        "program/a.c",
        "void *malloc(__SIZE_TYPE__); void free(void *);
struct box { int holders; char *label; char *data; };
static void drop(struct box *box) { if (--box->holders == 0) { free(box->data); free(box); } }
static void drop_slowly(struct box *box) {
    int before = box->holders--, is_last = before == 1;
    char *data = box->data;
    if (is_last) { free(data); free(box); }
}
#define USE(name, drop, count) int name(void) { \\
    struct box *box = malloc(sizeof *box); \\
    if (!box) return 0; \\
    box->holders = count; box->label = 0; box->data = 0; \\
    drop(box); \\
    int left = box->holders; \\
    if (count > 1) drop(box); \\
    return left; }
USE(last, drop, 1) USE(last_slowly, drop_slowly, 1) USE(held, drop, 2) USE(held_slowly, drop_slowly, 2)
",
    );
    let program = project.root().join("program");
    let expected = ["last", "last_slowly"].map(|name| (name.into(), "use-after-free".into()));
    for target in ["--target=x86_64-linux-gnu", "--target=i686-linux-gnu"] {
        assert_eq!(found_in_ir(&program, &[target]), expected.clone().into(), "{target}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_path_is_told_in_the_words_of_the_source() {
    let project = Project::new();
    project.write(
        "a.c",
        "#include <stdlib.h>
struct queue { int size; int limit; void *last; };
static int push(struct queue *queue, void *item) {
    if (queue->size == queue->limit) return -1;
    queue->last = item;
    return 0;
}
int submit(struct queue *queue, int flags) {
    void *job = malloc(8);
    if (job == NULL || queue->limit < 1) { free(job); return -1; }
    if (flags & 4) return push(queue, job) < 0 ? -2 : 0;
    free(job);
    return 0;
}
",
    );
    let entry = serde_json::json!([{ "directory": project.root(), "file": "a.c", "command": "clang-22 -c a.c" }]);
    project.write("compile_commands.json", entry.to_string());
    let output = project.run("check --format json compile_commands.json");
    let finding: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    let mut story = format!("{}\n", finding["message"].as_str().unwrap());
    for step in finding["related"].as_array().unwrap() {
        writeln!(story, "  {}", step["message"].as_str().unwrap()).unwrap();
    }
    expect![[r#"
        on some path the memory from `malloc` is never freed
          `job` is not null
          `queue->limit` is at least 1
          `flags` & 0x4 is not 0
          `push` returns -1
          `push` returns that here
          the function returns here, with no pointer to it left
    "#]]
    .assert_eq(&story);
}

#[test]
#[ignore = "needs clang"]
fn a_leak_ends_at_a_return_and_a_read_names_its_field() {
    let project = Project::new();
    project.write(
        "a.c",
        "#include <stdlib.h>
#include <sys/stat.h>
int work(void);
int assigned(void) {
    char *kept = malloc(4);
    int status = work();
    work();
    return status;
}
int early(void) {
    char *kept = malloc(4);
    if (work())
        return 1;
    free(kept);
    return 0;
}
int mode(const char *name) { struct stat st; stat(name, &st); return st.st_mode; }
",
    );
    compile_with_debug_information(&project);
    let mut said = String::new();
    for line in project.run("check --format json a.ll").stdout.lines() {
        let finding: serde_json::Value = serde_json::from_str(line).unwrap();
        writeln!(said, "{}", finding["message"].as_str().unwrap()).unwrap();
    }
    let text = project.run("check a.ll").stdout;
    let lines = Vec::from_iter(text.lines());
    for pair in lines.windows(2).filter(|pair| pair[1].contains("the function returns here")) {
        writeln!(said, "{}", pair[0]).unwrap();
    }
    expect![[r#"
        on some path the memory from `malloc` is never freed
        on some path the memory from `malloc` is never freed
        on some paths this reads `st.st_mode` before anything is written there
        8 |     return status;
        13 |         return 1;
    "#]]
    .assert_eq(&said);
}

#[test]
#[ignore = "needs clang"]
fn a_path_shows_only_the_free_of_its_own_object() {
    let project = Project::new();
    project.write(
        "a.c",
        "#include <stdlib.h>
struct session { char *user; int id; };
static void destroy(struct session *s) {
    free(s->user);
    free(s);
}
int finish(struct session *s) {
    destroy(s);
    return s->id;
}
",
    );
    compile_with_debug_information(&project);
    let text = project.run("check a.ll").stdout;
    assert!(text.contains("free(s);") && !text.contains("free(s->user);"), "{text}");
}
