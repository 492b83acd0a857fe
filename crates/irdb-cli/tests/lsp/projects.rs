//! A Cargo project that the server builds itself.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Editor, range};

const MANIFEST: &str = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

const MAIN: &str = "mod cell;
#[inline(never)]
pub fn keep(name: &str) -> String {
    name.to_owned()
}
const FILLED: usize = 12;
fn main() {
    for name in std::env::args() {
        println!(\"{} {}\", keep(&name), cell::last() + mix(name.len() as i32));
    }
}
#[inline(never)]
fn mix(n: i32) -> i32 {
    let copy = n;
    let product = copy * n;
    product ^ 3
}
";

const CELL: &str = "union Slot { head: [u8; crate::FILLED], all: (i32, i32, i32) }
pub fn last() -> i32 {
    let slot = Slot { head: [1; crate::FILLED] };
    unsafe { if slot.all.2 > 0 { 1 } else { 2 } }
}
";

fn half_filled() -> String {
    MAIN.replace("= 12", "= 6")
}

struct Project(TempDir);

impl Project {
    fn new(main: &str) -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        fs::create_dir_all(project.path("src")).unwrap();
        project.write("Cargo.toml", MANIFEST);
        project.write("src/main.rs", main);
        project.write("src/cell.rs", CELL);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("app").join(name)
    }

    fn uri(&self, name: &str) -> &'static str {
        format!("file://{}", self.path(name).display()).leak()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn start(&self, manifest: &str) -> Editor {
        let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
        command.arg("lsp").arg("--cache-dir").arg(self.0.path().join("cache"));
        command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        let options = json!({"project": manifest});
        let params =
            json!({"capabilities": {}, "rootUri": self.uri(""), "initializationOptions": options});
        Editor::spawn(&mut command).initialized(params)
    }

    fn open(&self, editor: &mut Editor, name: &str) {
        editor.uri = self.uri(name);
        let text = fs::read_to_string(self.path(name)).unwrap();
        let item = json!({"uri": editor.uri, "languageId": "rust", "version": 0, "text": text});
        editor.notify("textDocument/didOpen", json!({"textDocument": item}));
    }

    /// Waits until a file's findings are these, each as its line and the start of its message.
    fn expect(&self, editor: &mut Editor, name: &str, expected: &[(u32, &str)]) {
        let is_like = |(found, (line, start)): (&Value, &(u32, &str))| {
            found["range"]["start"]["line"] == *line
                && found["message"].as_str().unwrap().starts_with(start)
        };
        editor.wait(|message| {
            let Some(found) = message["params"]["diagnostics"].as_array() else { return false };
            message["params"]["uri"] == self.uri(name)
                && found.len() == expected.len()
                && found.iter().zip(expected).all(is_like)
        });
    }
}

const CURRENT: [(u32, &str); 1] = [(3, "this reads")];
const EARLIER: [(u32, &str); 1] = [(3, "(out of date) this reads")];

#[test]
fn a_finding_in_a_closed_file_outlasts_a_broken_build_and_a_restart() {
    let project = Project::new(MAIN);
    let mut editor = project.start("Cargo.toml");
    editor.await_status("building");
    editor.await_status("ready");
    project.write("src/main.rs", &half_filled());
    project.expect(&mut editor, "src/cell.rs", &CURRENT);

    project.write("src/main.rs", "nonsense\n");
    let status = editor.await_status("error");
    assert!(status.contains("does not compile: src/main.rs:1:1: error"), "{status}");
    project.expect(&mut editor, "src/cell.rs", &EARLIER);

    editor = project.start("Cargo.toml");
    editor.await_status("error");
    project.expect(&mut editor, "src/cell.rs", &EARLIER);
    assert!(editor.skipped.iter().all(|message| message["params"]["diagnostics"] != json!([])));
    project.write("src/main.rs", MAIN);
    project.expect(&mut editor, "src/cell.rs", &[]);
}

#[test]
fn a_hint_names_what_allocates_and_leads_to_that_instruction() {
    let project = Project::new(MAIN);
    let mut editor = project.start("Cargo.toml");
    project.open(&mut editor, "src/main.rs");
    let mut params = editor.params(3, 0);
    params["range"] = range(3, 0, 3, 99);
    let hint = editor.ask("textDocument/inlayHint", params)[0].take();
    let reason = editor.ask("inlayHint/resolve", hint)["tooltip"]["value"].take();
    assert!(reason.as_str().unwrap().starts_with("allocates: in `to_owned`; "), "{reason}");

    let mut instruction_of = |line| {
        let command = json!({"command": "irdb.goToIr", "arguments": [editor.params(line, 0)]});
        let found = editor.ask("workspace/executeCommand", command).get(0)?.clone();
        let ir = fs::read_to_string(&found["uri"].as_str().unwrap()["file://".len()..]).unwrap();
        let line = found["range"]["start"]["line"].as_u64().unwrap();
        ir.lines().nth(line as usize).map(String::from)
    };
    assert!(instruction_of(3).unwrap().contains("__rust_alloc("));
    // All that is left of this line is a debug record.
    assert_eq!(instruction_of(13), None);
    assert!(instruction_of(14).unwrap().contains(" = mul "));
}

#[test]
fn a_missing_manifest_is_told_and_built_once_it_comes() {
    let project = Project::new(&half_filled());
    fs::remove_file(project.path("Cargo.toml")).unwrap();
    let mut editor = project.start("Cargo.toml");
    assert!(editor.await_status("error").contains("app/Cargo.toml: "));
    project.write("Cargo.toml", MANIFEST);
    project.expect(&mut editor, "src/cell.rs", &CURRENT);

    let status = project.start("src").await_status("error");
    assert!(status.ends_with("src is not a Cargo.toml or a compile_commands.json"), "{status}");
}

#[test]
fn the_quick_fix_holds_at_once_and_after_the_next_build() {
    let project = Project::new(&half_filled());
    project.write("src/cell.rs", &CELL.replace('\n', "\r\n"));
    let mut editor = project.start("Cargo.toml");
    project.open(&mut editor, "src/cell.rs");
    editor.expect(&[(3, "uninit-read")]);
    let edit = editor.at("codeAction", 3, 0)[0]["edit"].take();
    let comment = edit["changes"][editor.uri][0]["newText"].as_str().unwrap();
    assert_eq!(comment, "    // irdb: ignore[uninit-read]\r\n");
    editor.apply(&edit);
    editor.expect(&[]);

    project.write("src/cell.rs", &CELL.replace("    unsafe", &format!("{comment}    unsafe")));
    let mut check = Command::new(env!("CARGO_BIN_EXE_irdb"));
    check.args(["check", "--deny", "warnings", "--cache-dir"]).arg(project.0.path().join("cache"));
    let said = check.arg(project.path("Cargo.toml")).output().unwrap();
    assert!(said.status.success() && String::from_utf8_lossy(&said.stderr).contains("accepted 1"));
}
