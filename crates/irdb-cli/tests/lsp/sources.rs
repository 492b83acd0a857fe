//! Findings and hints on source files, while they are edited and built.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use md5::{Digest, Md5};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Editor, UNINIT, range};

const SOURCE: &str = "// app\nallocates\ncopies\ncalls\nfrees\n";

/// IR as a compiler would give for a source in which each line that starts with a known word is a function.
/// `frees` frees twice, the first time in a function that is inlined from line 2 of `lib.h`.
fn compile(text: &str, folder: &str, has_checksum: bool) -> String {
    let checksum = |text: &str| match has_checksum {
        true => format!(r#", checksumkind: CSK_MD5, checksum: "{:x}""#, Md5::digest(text)),
        false => String::new(),
    };
    let mut ir = format!(
        "declare ptr @malloc(i64)\ndeclare void @free(ptr)\n\
         declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n\
         !0 = !DIFile(filename: \"my app.c\", directory: \"{folder}\"{})\n\
         !1 = !DIFile(filename: \"lib.h\", directory: \"{folder}\"{})\n\
         !2 = distinct !DISubprogram(name: \"inlined\", file: !1, line: 1)\n",
        checksum(text),
        checksum(HEADER),
    );
    for (line, n) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let body = match line {
            "allocates" => "%q = call ptr @malloc(i64 16), HERE\n  store ptr %q, ptr %p",
            "copies" => "call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %r, i64 4096, i1 0), INLINED",
            "calls" => "call void @allocates(ptr %p, ptr %r), HERE",
            "frees" => {
                "%q = call ptr @malloc(i64 8)\n  call void @free(ptr %q), INLINED\n  \
                 call void @free(ptr %q), HERE"
            }
            _ => continue,
        };
        let body = body.replace("HERE", &format!("!dbg !{n}1"));
        let body = body.replace("INLINED", &format!("!dbg !{n}2"));
        ir += &format!(
            "define void @{line}(ptr %p, ptr %r) !dbg !{n}0 {{\n  {body}\n  ret void\n}}\n\
             !{n}0 = distinct !DISubprogram(name: \"{line}\", file: !0, line: {n})\n\
             !{n}1 = !DILocation(line: {n}, column: 1, scope: !{n}0)\n\
             !{n}2 = !DILocation(line: 2, column: 1, scope: !2, inlinedAt: !{n}1)\n"
        );
    }
    ir
}

const HEADER: &str = "// lib\ninlined\n";

struct Project {
    folder: TempDir,
    has_checksums: bool,
}

impl Project {
    fn built(text: &str, has_checksums: bool) -> Project {
        let project = Project { folder: tempfile::tempdir().unwrap(), has_checksums };
        fs::write(project.path("lib.h"), HEADER).unwrap();
        fs::write(project.path("my app.c"), text).unwrap();
        project.build(text);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn uri(&self, name: &str) -> &'static str {
        format!("file://{}", self.path(name).display()).replace(' ', "%20").leak()
    }

    fn build(&self, text: &str) {
        let ir = compile(text, self.path("").to_str().unwrap(), self.has_checksums);
        fs::create_dir_all(self.path("ir")).unwrap();
        fs::write(self.path("ir/app.ll"), ir).unwrap();
    }

    fn start(&self, mut capabilities: Value) -> Editor {
        capabilities["workspace"] = json!({"inlayHint": {"refreshSupport": true}});
        let options = json!({"ir": ["ir"]});
        Editor::start(
            json!({"capabilities": capabilities, "rootUri": self.uri(""), "initializationOptions": options}),
        )
    }

    fn open(&self, editor: &mut Editor, name: &str, text: &str) {
        editor.uri = self.uri(name);
        let item =
            json!({"uri": editor.uri, "languageId": "c", "version": editor.version, "text": text});
        editor.notify("textDocument/didOpen", json!({"textDocument": item}));
        editor.await_hints();
    }

    fn edit(&self, text: &str) -> Editor {
        let mut editor = self.start(json!({"window": {"showDocument": {"support": true}}, "textDocument": {"hover": {"contentFormat": ["markdown"]}}}));
        self.open(&mut editor, "my app.c", text);
        editor
    }

    fn save(&self, editor: &mut Editor, text: &str) {
        fs::write(self.path("my app.c"), text).unwrap();
        editor.notify("textDocument/didSave", json!({"textDocument": {"uri": editor.uri}}));
    }
}

impl Editor {
    fn await_hints(&mut self) {
        self.wait(|message| message["method"] == "workspace/inlayHint/refresh");
    }

    fn await_out_of_date(&mut self) {
        self.wait(|message| {
            let text = message["params"]["diagnostics"][0]["message"].as_str();
            text.is_some_and(|text| text.starts_with("(out of date) "))
        });
    }

    /// Each as its line, from 0, and its label.
    fn hints(&mut self) -> Vec<String> {
        let hints = self.at("inlayHint", 0, 0);
        let show = |hint: &Value| {
            format!("{} {}", hint["position"]["line"], hint["label"].as_str().unwrap())
        };
        hints.as_array().unwrap().iter().map(show).collect()
    }

    fn hinted_lines(&mut self) -> Vec<u32> {
        self.hints().iter().map(|hint| hint.split(' ').next().unwrap().parse().unwrap()).collect()
    }

    fn insert_line(&mut self, line: u32, text: &str) {
        self.edit(range(line, 0, line, 0), &format!("{text}\n"));
    }
}

#[test]
fn findings_hints_reasons_and_the_jump() {
    let project = Project::built(SOURCE, true);
    let mut editor = project.edit(SOURCE);
    let expected = ["1 allocates 16 B", "2 copies 4 KB", "3 allocates 16 B", "4 allocates 8 B"];
    assert_eq!(editor.hints(), expected);

    let published = editor.wait(|message| message["params"]["diagnostics"].is_array());
    let finding = &published["params"]["diagnostics"][0];
    assert_eq!((&finding["code"], &finding["range"]), (&json!("double-free"), &range(4, 0, 4, 5)));
    let step = &finding["relatedInformation"].as_array().unwrap().last().unwrap()["location"];
    assert_eq!((&step["uri"], &step["range"]["start"]["line"]), (&json!(editor.uri), &json!(4)));

    editor.insert_line(0, "// above");
    let reason = editor.at("hover", 4, 2)["contents"]["value"].take();
    assert!(reason.as_str().unwrap().contains("malloc"), "{reason}");
    assert_eq!(editor.at("hover", 1, 0), Value::Null);

    let command = json!({"command": "irdb.goToIr", "arguments": [editor.params(4, 0)]});
    let locations = editor.ask("workspace/executeCommand", command);
    assert_eq!(locations.as_array().unwrap().len(), 1);
    let ir = fs::read_to_string(project.path("ir/app.ll")).unwrap();
    let header = ir.lines().position(|line| line.starts_with("define void @calls"));
    assert_eq!(locations[0]["range"]["start"]["line"], json!(header.unwrap() + 1));
    let shown = editor.wait(|message| message["method"] == "window/showDocument");
    assert_eq!(shown["params"]["uri"], project.uri("ir/app.ll"));

    project.open(&mut editor, "lib.h", HEADER);
    assert_eq!(editor.hints(), ["1 copies 4 KB"]);
}

#[test]
fn marks_follow_edits_and_saves_until_the_next_build() {
    for has_checksums in [true, false] {
        let project = Project::built(SOURCE, has_checksums);
        let mut editor = project.edit(SOURCE);
        editor.insert_line(2, "// new");
        assert_eq!(editor.hinted_lines(), [1, 3, 4, 5]);
        editor.expect(&[(5, "double-free")]);

        editor.edit(range(5, 0, 5, 0), "x");
        assert_eq!(editor.hinted_lines(), [1, 3, 4]);
        editor.expect(&[(5, "double-free")]);
        editor.edit(range(5, 0, 5, 1), "");
        editor.expect(&[(5, "double-free")]);

        // Saved, and another file of IR is built.
        let saved = SOURCE.replace("copies", "// new\ncopies");
        project.save(&mut editor, &saved);
        fs::write(project.path("ir/other.ll"), UNINIT).unwrap();
        editor.await_hints();
        assert_eq!(editor.hinted_lines(), [1, 3, 4, 5]);

        // Built from what was saved, while there are further edits.
        editor.insert_line(0, "// unsaved");
        project.build(&saved);
        editor.await_hints();
        assert_eq!(editor.hinted_lines(), [2, 4, 5, 6]);
        editor.expect(&[(6, "double-free")]);
    }
}

#[test]
fn build_ends_after_a_later_save() {
    let project = Project::built("// app\n", true);
    let mut editor = project.edit("// app\n");
    editor.insert_line(1, "allocates");
    project.save(&mut editor, "// app\nallocates\n");
    editor.insert_line(0, "// later");
    project.save(&mut editor, "// later\n// app\nallocates\n");
    assert!(editor.hints().is_empty());
    project.build("// app\nallocates\n");
    editor.await_hints();
    assert_eq!(editor.hinted_lines(), [2]);
}

#[test]
fn source_that_changed_before_it_was_opened_keeps_marked_findings_and_gets_no_hints() {
    for has_checksums in [true, false] {
        let project = Project::built(SOURCE, has_checksums);
        let changed = format!("// new\n{SOURCE}");
        fs::write(project.path("my app.c"), &changed).unwrap();
        let file = File::options().write(true).open(project.path("my app.c")).unwrap();
        file.set_modified(SystemTime::now() + Duration::from_secs(5)).unwrap();
        let mut editor = project.edit(&changed);
        assert!(editor.hints().is_empty());
        editor.await_out_of_date();
        assert!(
            editor.await_status("error").ends_with("my app.c has changed since it was compiled")
        );
    }
}

#[test]
fn source_is_known_by_its_checksum_when_it_was_built_elsewhere() {
    let on_disk = format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"));
    let project = Project::built(&on_disk, true);
    fs::write(project.path("ir/app.ll"), compile(&on_disk, "/no/such/folder", true)).unwrap();
    assert_eq!(project.edit(SOURCE).hinted_lines(), [1, 2, 3, 4]);
}

#[test]
fn clean_build_is_followed_and_other_files_are_not_analysed_again() {
    let project = Project::built(SOURCE, true);
    let mut editor = project.edit(SOURCE);
    let is_tally = |message: &Value| {
        message["params"]["message"].as_str().is_some_and(|text| text.starts_with("analysed"))
    };
    assert_eq!(editor.wait(is_tally)["params"]["message"], "analysed 4 of 4 functions");
    fs::write(project.path("ir/other.ll"), UNINIT).unwrap();
    // When the list of files changes, the function that has a finding is analysed again too.
    assert_eq!(editor.wait(is_tally)["params"]["message"], "analysed 2 of 5 functions");
    fs::write(project.path("ir/other.ll"), UNINIT.replace("i32", "i8")).unwrap();
    assert_eq!(editor.wait(is_tally)["params"]["message"], "analysed 1 of 5 functions");

    fs::remove_dir_all(project.path("ir")).unwrap();
    editor.await_out_of_date();
    // The server may see the folder empty before it is gone.
    while !editor.await_status("error").ends_with("ir does not exist") {}
    assert!(editor.hints().is_empty());
    editor.skipped.clear();
    project.build(SOURCE);
    editor.expect(&[(4, "double-free")]);
    assert_eq!(editor.hinted_lines(), [1, 2, 3, 4]);
}

#[test]
fn features_of_ir_are_for_ir_alone() {
    let project = Project::built(SOURCE, true);
    let dynamic = json!({"textDocument": {"definition": {"dynamicRegistration": true}}});
    let mut editor = project.start(dynamic);
    assert_eq!(editor.capabilities["definitionProvider"], Value::Null);
    assert_eq!(editor.capabilities["referencesProvider"], true);
    let asked = editor.wait(|message| message["method"] == "client/registerCapability");
    let registration = &asked["params"]["registrations"][0];
    assert_eq!(registration["method"], "textDocument/definition");
    assert_eq!(
        registration["registerOptions"]["documentSelector"][0]["pattern"],
        "**/*.{ll,sil,jlir}"
    );

    editor.open(UNINIT);
    editor.expect(&[(2, "uninit-read")]);
    assert_eq!(editor.at("definition", 3, 11)[0]["range"]["start"]["line"], 2);

    project.open(&mut editor, "my app.c", SOURCE);
    for method in ["definition", "references", "documentSymbol", "codeLens", "rename"] {
        assert_eq!(editor.at(method, 1, 1), Value::Null, "{method}");
    }
    assert_eq!(editor.at("codeAction", 5, 0), Value::Null);
}

#[test]
fn ir_without_debug_information_is_told() {
    let project = Project::built(SOURCE, true);
    fs::write(project.path("ir/bare.ll"), UNINIT).unwrap();
    let status = project.start(json!({})).await_status("error");
    assert!(status.ends_with("bare.ll has no debug information; compile it with -g"), "{status}");
}

#[test]
fn settings_hold_as_they_change_and_a_mistake_keeps_the_last() {
    let project = Project::built(SOURCE, true);
    let configure = |text: &str| fs::write(project.path("irdb.toml"), text).unwrap();
    let mut editor = project.edit(SOURCE);
    editor.expect(&[(4, "double-free")]);
    configure("exclude = ['*.c', '*.h']");
    editor.expect(&[]);
    assert!(editor.hints().is_empty());

    editor.skipped.clear();
    configure("[codes]\ndoubel-free = 'off'");
    assert!(editor.await_status("error").contains("irdb.toml:2:1: irdb has no finding named"));
    assert!(editor.hints().is_empty());
    configure("baseline = 'accepted.json'");
    assert!(editor.await_status("error").contains("accepted.json"));

    editor.skipped.clear();
    fs::write(project.path("accepted.json"), r#"{"irdb-baseline": 1, "findings": []}"#).unwrap();
    editor.expect(&[(4, "double-free")]);
    editor.await_status("ready");
}

#[test]
fn settings_and_comments_hold_in_documents_of_ir() {
    let project = Project::built(SOURCE, true);
    let configure = |text: &str| fs::write(project.path("irdb.toml"), text).unwrap();
    configure("[functions]\nput = 'frees'");
    let mut editor = Editor::start(json!({"capabilities": {}}));
    editor.uri = project.uri("pool.ll");
    editor.open(
        "define void @f(ptr %p) {\n  call void @put(ptr %p)\n  call void @put(ptr %p)\n  ret void\n}\n",
    );
    let found = [(2, "double-free")];
    editor.expect(&found);
    for (text, expected) in [
        ("", &[][..]),
        ("[functions]\nput = 'frees'", &found),
        ("exclude = ['pool.ll']\n[functions]\nput = 'frees'", &[]),
        ("[functions]\nput = 'frees'", &found),
    ] {
        configure(text);
        editor.expect(expected);
    }
    configure("nonsense = 1");
    let warning = editor.wait(|message| message["method"] == "window/showMessage");
    assert!(warning["params"]["message"].as_str().unwrap().contains("irdb.toml:1:1"));
    editor.insert_line(2, "; irdb: ignore[double-free]");
    editor.expect(&[]);
}
