use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::compile_commands::write_database;
use crate::{Output, Project, row};

/// Compiles one version after the other from the same path, so that the old source is gone.
fn builds(old: &str, new: &str) -> Project {
    let project = Project::new();
    for (name, source) in [("old", old), ("new", new)] {
        project.write("src/app.rs", source);
        fs::create_dir(project.root().join(name)).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args([
            "--edition=2021",
            "-O",
            "-g",
            "--crate-type=lib",
            "--emit=llvm-ir",
            "src/app.rs",
        ]);
        // Each build gets other symbol hashes.
        rustc.args(["--out-dir", name, &format!("-Cmetadata={name}"), "-Awarnings"]);
        assert!(rustc.current_dir(project.root()).status().unwrap().success());
    }
    project
}

fn heap_diff(old: &str, new: &str) -> Output {
    builds(old, new).run("diff old new --kind heap --deny heap --format json")
}

/// The first of the lines is line 2.
fn function(name: &str, lines: &[&str]) -> String {
    let header = format!("pub fn {name}(a: &String, b: &String, send: fn(&String)) {{");
    format!("#[inline(never)] {header}\n{}\n}}\n", lines.join("\n"))
}

const KEY: &str = "let key = a.clone(); send(&key);";
const TAG: &str = "let tag = b.clone(); send(&tag);";
const TEXT: &str = "let text = format!(\"{a}!\"); send(&text);";

#[test]
fn code_that_only_moved_is_no_change() {
    let old = function("one", &[KEY, TEXT]) + &function("two", &[TAG, "send(a);"]);
    let indented = format!("    {KEY}");
    let new = "\n\n".to_owned()
        + &function("renamed", &[TAG, "send(a);"])
        + &function("one", &[TEXT, "if a.len() > 1 {", &indented, "}"]);
    let output = heap_diff(&old, &new);
    assert_eq!((output.status, output.stdout.as_str()), (0, ""));
}

#[test]
fn the_new_line_is_named_among_lines_like_it() {
    let cases: [(&[&str], &str); 3] = [
        (&[TAG, KEY, "send(b);"], "added 2"),
        (&[KEY, TAG, "send(b);"], "added 3"),
        (&["", "", KEY, "send(b);", TAG], "added 6"),
    ];
    for (lines, expected) in cases {
        let output = heap_diff(&function("f", &[KEY, "send(b);"]), &function("f", lines));
        assert_eq!(output.rows("change source/line"), [expected]);
        assert_eq!(output.status, 1);
    }
}

#[test]
fn one_line_among_many_like_it_is_one_row() {
    let module = |first: usize, count: usize, column: usize| {
        let (mut code, mut nodes) = (String::new(), String::new());
        for line in first..first + count {
            code += &format!("call ptr @malloc(i64 8), !dbg !{line}\n");
            nodes += &format!("!{line} = !DILocation(line: {line}, column: {column}, scope: !1)\n");
        }
        format!(
            "declare ptr @malloc(i64)\ndefine void @f() {{\n{code}ret void\n}}\n{nodes}\
             !0 = !DIFile(filename: \"a.c\", directory: \"/p\")\n\
             !1 = distinct !DISubprogram(name: \"f\", file: !0, line: 1)\n"
        )
    };
    let project = Project::new();
    project.write("old.ll", module(10, 400, 5));
    for first in [10, 140, 900] {
        project.write("new.ll", module(first, 401, 9));
        assert_eq!(project.run("diff old.ll new.ll --format json").rows("change"), ["added"]);
    }
}

#[test]
fn a_new_call_of_a_derived_clone_is_added() {
    let source = |used| {
        format!(
            "#[derive(Clone)]\npub struct User {{\nname: String }}\n\
             #[inline(never)] pub fn copy(u: &User) -> User {{ u.clone() }}\n\
             #[inline(never)] pub fn each(all: &[User], send: fn(&User)) {{\n\
             for u in all {{ send({used}) }}\n}}"
        )
    };
    let output = heap_diff(&source("u"), &source("&u.clone()"));
    assert_eq!(output.rows("change source/line denied"), ["added 6 true"]);
}

#[test]
fn a_library_shows_its_inline_functions_and_counts_its_generic_ones() {
    let project = Project::new();
    for (side, text) in [("old", "text"), ("new", "text.to_uppercase()")] {
        let manifest = "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[workspace]";
        project.write(&format!("{side}/Cargo.toml"), manifest);
        let library = format!(
            "pub mod more;\n#[inline] pub fn width(text: &str) -> usize {{\n\
             more::used({text}.chars().count()) }}\n\
             #[cfg(test)] mod tests {{ fn helper<T>() {{}} }}"
        );
        project.write(&format!("{side}/src/lib.rs"), library);
        let more = "pub fn used<T>(it: T) -> T { std::hint::black_box(it) }\n\
                    pub fn show(it: impl ToString) -> String { it.to_string() }\n\
                    pub struct Cell<T>(T);\n\
                    impl<T> Cell<T> { pub fn get(self) -> T { self.0 } }";
        project.write(&format!("{side}/src/more.rs"), more);
    }
    let output =
        project.run("diff old/Cargo.toml new/Cargo.toml --kind heap --deny heap --format json");
    assert_eq!(output.rows("change source/line denied"), ["added 3 true"], "{output:?}");
    let unseen = "2 generic functions without an instance: `show` at more.rs:2, `get` at more.rs:4";
    assert!(output.stderr.contains(unseen), "{output:?}");
}

#[test]
fn a_cost_that_went_does_not_excuse_another_that_came() {
    let old = function("f", &[KEY]) + &function("g", &["send(a);"]);
    let new = function("f", &["send(b);"]) + &function("g", &["send(a);", "", TEXT]);
    let output = heap_diff(&old, &new);
    assert_eq!(output.rows("change source/line denied"), ["added 7 true", "removed 2 false"]);
}

#[test]
fn a_second_allocation_on_a_line_is_growth() {
    let (once, twice) = (function("f", &[KEY]), function("f", &[&format!("{KEY} {TAG}")]));
    assert_eq!(heap_diff(&once, &twice).rows("change grew denied"), ["changed true true"]);
    assert_eq!(heap_diff(&twice, &once).rows("change grew denied"), ["changed false false"]);
}

#[test]
fn only_growth_of_the_denied_kind_and_size_fails() {
    let boxing =
        |bytes| format!("#[inline(never)] pub fn f() -> Box<[u8]> {{\nBox::new([1; {bytes}])\n}}");
    let project = builds(&boxing(100), &boxing(2048));
    let status = |arguments| project.run(&format!("diff {arguments}")).status;
    assert_eq!(status("old new"), 0);
    assert_eq!(status("old new --deny copy,heap:2K"), 1);
    assert_eq!(status("old new --deny heap:2049,retain"), 0);
    assert_eq!(status("new old --deny heap"), 0);
    assert_eq!(status("old new --deny heap --under elsewhere"), 0);
    assert_eq!(status("old new --deny heap --function app::f"), 1);
    assert_eq!(status("old new --function missing"), 2);
    assert_eq!(status("old new --deny heaps"), 2);
    assert!(project.run("diff old new").stdout.contains("grew    heap  100 -> 2048"));

    let log = project.run("diff old new --deny heap --format sarif").stdout;
    let result = &serde_json::from_str::<Value>(&log).unwrap()["runs"][0]["results"][0];
    assert_eq!(row(result, "ruleId level"), "more-heap error");
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(row(place, "artifactLocation/uri region/startLine"), "src/app.rs 2");
}

#[test]
fn without_debug_information_functions_are_compared() {
    let module = |body: &str| {
        format!(
            "declare ptr @malloc(i64)\ndeclare void @keep(ptr)\ndefine void @f() {{\n{body}\nret void\n}}"
        )
    };
    let allocation = |value, bytes| {
        format!("%{value} = call ptr @malloc(i64 {bytes})\ncall void @keep(ptr %{value})\n")
    };
    let project = Project::new();
    project.write("old.ll", module(&allocation(1, 8)));
    project.write("new.ll", module(&(allocation(1, 24) + &allocation(2, 8))));
    assert_eq!(project.run("diff old.ll new.ll --format json").rows("change bytes"), ["added 24"]);
}

#[test]
fn a_cost_whose_line_one_compiler_lost_is_no_change() {
    let module = |places: &[&str]| {
        let mut text = "declare ptr @malloc(i64)\ndefine void @f() !dbg !1 {\n".to_owned();
        for place in places {
            text += &format!("call ptr @malloc(i64 8){place}\n");
        }
        text + "ret void\n}\n!0 = !DIFile(filename: \"a.c\", directory: \"/p\")\n\
                !1 = distinct !DISubprogram(name: \"f\", file: !0, line: 1)\n\
                !2 = !DILocation(line: 30, column: 5, scope: !1)\n"
    };
    let project = Project::new();
    project.write("kept.ll", module(&[", !dbg !2", ", !dbg !2"]));
    project.write("lost.ll", module(&[", !dbg !2", ""]));
    project.write("more.ll", module(&[", !dbg !2", ", !dbg !2", ""]));
    let changes = |builds| project.run(&format!("diff {builds} --format json")).rows("change");
    assert_eq!(changes("kept.ll lost.ll"), [""; 0]);
    assert_eq!(changes("lost.ll kept.ll"), [""; 0]);
    assert_eq!(changes("kept.ll more.ll"), ["added"]);
}

#[test]
#[ignore = "needs clang"]
fn two_checkouts_of_a_project_are_compared() {
    let project = Project::new();
    let start = "#include <string.h>\nvoid keep(char *);\nvoid f(char *s) {\n";
    let rest = "  char *b = strdup(s);\n  keep(b);\n}\n";
    let added = "  char *a = strdup(s);\n  keep(a);\n  char big[900];\n  keep(big);\n";
    project.write("base/a.c", [start, rest].concat());
    project.write("head/a.c", [start, added, rest].concat());
    for checkout in ["base", "head"] {
        write_database(&project, &format!("{checkout}/compile_commands.json"), &["cc a.c"]);
    }
    let both = "base/compile_commands.json head/compile_commands.json";
    let output = project.run(&format!("diff {both} --kind heap --deny frame:512 --format json"));
    let expected = ["added frame 3 true", "added heap 4 false"];
    assert_eq!(output.rows("change kind source/line denied"), expected, "{output:?}");
}

#[test]
fn a_line_that_began_to_panic_is_denied_beside_one_that_began_to_allocate() {
    let checked = "if let Some(part) = a.get(1..) { std::hint::black_box(part); }";
    let old = function("f", &[checked, "send(b);"]);
    let new = function("f", &["std::hint::black_box(a.as_bytes()[3]);", "send(b);", TAG]);
    let project = builds(&old, &new);
    let output = project.run("diff old new --kind heap --deny panic,heap --format json");
    let mut rows = output.rows("change kind source/line");
    rows.sort();
    assert_eq!((output.status, rows), (1, vec!["added heap 4".into(), "added panic 2".into()]));

    // Running out of memory is no panic.
    let panics = project.run("top new --kind panic --under src --format json");
    assert_eq!(panics.rows("source/line"), ["2"]);
    assert_eq!(project.run("diff old old --deny panic").status, 0);
}

#[test]
fn a_comment_lets_a_deliberate_cost_through() {
    let old = function("f", &["send(a);"]);
    let accepted = ["// irdb: ignore[more-heap] it must be owned", KEY];
    let output =
        builds(&old, &function("f", &accepted)).run("diff old new --kind heap --deny heap");
    assert_eq!(output.status, 0, "{output:?}");
    assert!(output.stderr.contains("; 1 accepted by comments"), "{output:?}");

    let other_code = format!("{TAG} // irdb: ignore[more-copy]");
    let output = heap_diff(&old, &function("f", &[accepted[0], KEY, &other_code]));
    let rows = output.rows("source/line accepted denied");
    assert_eq!((output.status, rows), (1, vec!["3 true false".into(), "4 false true".into()]));
}
