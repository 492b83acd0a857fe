//! `irdb lsp`, as an editor sees it.

mod load;
mod projects;
mod protocol;
mod sources;

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

const URI: &str = "file:///project/a.ll";

const MODULE: &str = r#"define i32 @_Z4leafi(i32 %n) !dbg !1 {
entry:
  %x = alloca i32
  store i32 %n, ptr %x
  %v = load i32, ptr %x, !dbg !2
  ret i32 %v
}
define void @caller(i1 %c) {
entry:
  br i1 %c, label %often, label %done, !prof !3
dead:
  br label %done
often:
  %a = call i32 @_Z4leafi(i32 1)
  %b = call i32 @_Z4leafi(i32 %a)
  br label %done
done:
  ret void
}
!0 = !DIFile(filename: "my leaf.c", directory: "/src")
!1 = distinct !DISubprogram(name: "leaf", file: !0, line: 3)
!2 = !DILocation(line: 5, column: 10, scope: !1)
!3 = !{!"branch_weights", i32 3, i32 1}
"#;

const UNINIT: &str =
    "define i32 @f() {\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}\n";

struct Editor {
    server: Child,
    incoming: Receiver<Value>,
    /// What came while something else was awaited.
    skipped: VecDeque<Value>,
    capabilities: Value,
    uri: &'static str,
    version: i32,
    requests: i32,
}

impl Editor {
    fn start(params: Value) -> Self {
        Editor::spawn(Command::new(env!("CARGO_BIN_EXE_irdb")).args(["lsp", "--no-cache"]))
            .initialized(params)
    }

    fn initialized(mut self, params: Value) -> Self {
        self.capabilities = self.ask("initialize", params)["capabilities"].take();
        self.notify("initialized", json!({}));
        self
    }

    fn spawn(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, incoming)) =
            (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            while let Some(message) = read_message(&mut output) {
                _ = sender.send(message);
            }
        });
        let (skipped, capabilities) = (VecDeque::new(), Value::Null);
        Editor { server, incoming, skipped, capabilities, uri: URI, version: 0, requests: 0 }
    }

    fn with(text: &str) -> Self {
        let mut editor = Editor::start(json!({"capabilities": usual_capabilities()}));
        editor.open(text);
        editor
    }

    fn send(&mut self, body: impl AsRef<[u8]>) {
        let body = body.as_ref();
        self.write(format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes());
        self.write(body);
    }

    fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    fn wait(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.skipped.iter().position(&is_wanted) {
                return self.skipped.remove(at).unwrap();
            }
            let message = self.incoming.recv_timeout(Duration::from_secs(60));
            self.skipped.push_back(
                message.unwrap_or_else(|error| panic!("{error}, after {:?}", self.skipped)),
            );
        }
    }

    /// Returns its id.
    fn request(&mut self, method: &str, params: Value) -> i32 {
        self.requests += 1;
        let id = self.requests;
        self.send(
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        );
        id
    }

    fn response(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.wait(|message| message["id"] == id)
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.response(method, params);
        assert_eq!(response["error"], Value::Null, "{method}");
        response["result"].take()
    }

    /// Has the parameters of every request about a place, since each ignores the others'.
    fn params(&self, line: u32, character: u32) -> Value {
        json!({
            "textDocument": {"uri": self.uri},
            "position": {"line": line, "character": character},
            "range": range(line, character, 999, 0),
            "context": {"includeDeclaration": false, "diagnostics": []},
            "newName": "renamed",
        })
    }

    fn at(&mut self, method: &str, line: u32, character: u32) -> Value {
        self.ask(&format!("textDocument/{method}"), self.params(line, character))
    }

    fn open(&mut self, text: &str) {
        let item =
            json!({"uri": self.uri, "languageId": "llvm", "version": self.version, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": item}));
    }

    fn edit(&mut self, range: Value, text: &str) {
        self.version += 1;
        let (document, change) = (
            json!({"uri": self.uri, "version": self.version}),
            json!({"range": range, "text": text}),
        );
        self.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [change]}),
        );
    }

    fn apply(&mut self, edit: &Value) {
        for edit in edit["changes"][self.uri].as_array().unwrap().iter().rev() {
            self.edit(edit["range"].clone(), edit["newText"].as_str().unwrap());
        }
    }

    /// Returns its message.
    fn await_status(&mut self, state: &str) -> String {
        let status =
            self.wait(|it| it["method"] == "irdb/status" && it["params"]["state"] == state);
        status["params"]["message"].as_str().unwrap().into()
    }

    /// Waits until the current version has these codes on these lines. A version may be published several times.
    fn expect(&mut self, expected: &[(u32, &str)]) {
        let version = self.version;
        self.wait(|message| {
            let found = message["params"]["diagnostics"].as_array().into_iter().flatten();
            let found: Value =
                found.map(|it| json!([it["range"]["start"]["line"], it["code"]])).collect();
            message["params"]["version"] == version && found == json!(expected)
        });
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

#[test]
fn julias_ir_has_diagnostics_definitions_and_hovers() {
    let mut editor = Editor::start(json!({"capabilities": usual_capabilities()}));
    editor.uri = "file:///project/a.jlir";
    editor.open(
        "MethodInstance for boxed(::Int64)
1 ─ %1 = %new(Core.Box, _2)::Core.Box
│   %2 =    invoke Main.same(%1::Core.Box)::Core.Box
└──      return %9
MethodInstance for same(::Core.Box)
1 ─      return _2
",
    );
    editor.expect(&[(3, "undefined-value")]);
    editor.edit(range(3, 17, 3, 18), "2");
    editor.expect(&[]);
    assert_eq!(editor.at("definition", 2, 25)[0]["range"]["start"]["line"], 4);
    assert_eq!(editor.at("definition", 2, 30)[0]["range"]["start"]["line"], 1);
    let hover = editor.at("hover", 1, 5).to_string();
    assert!(hover.contains("escapes") && hover.contains("a closure captures"), "{hover}");
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut header = String::new();
    output.read_line(&mut header).ok()?;
    output.read_line(&mut header).ok()?;
    let length = header.strip_prefix("Content-Length: ")?.strip_suffix("\r\n\r\n")?;
    let mut body = vec![0; length.parse().unwrap()];
    output.read_exact(&mut body).ok()?;
    let message: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(message["jsonrpc"], "2.0");
    Some(message)
}

fn usual_capabilities() -> Value {
    json!({"textDocument": {
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
    }})
}

fn range(line: u32, character: u32, end_line: u32, end: u32) -> Value {
    json!({"start": {"line": line, "character": character}, "end": {"line": end_line, "character": end}})
}

fn column(list: &Value, path: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(path).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn open_documents_are_one_program() {
    let mut editor = Editor::with(
        "define void @f() {\n  %x = alloca i32\n  call void @peek(ptr %x)\n  ret void\n}\n",
    );
    let hover = |editor: &mut Editor| editor.at("hover", 1, 3)["contents"].to_string();
    assert!(hover(&mut editor).contains("whose body is not in this file"));
    editor.uri = "file:///project/b.ll";
    editor.open("define void @peek(ptr %p) {\n  store ptr %p, ptr @kept\n  ret void\n}\n");
    editor.uri = URI;
    let card = hover(&mut editor);
    assert!(card.contains("which puts it"), "{card}");
}

#[test]
fn a_diagnostic_follows_its_callee_in_another_document() {
    const OTHER: &str = "file:///project/b.ll";
    let mut editor = Editor::with(
        "define void @f() {\n  %x = alloca i32\n  call i1 @g(ptr %x)\n  ret void\n}\n",
    );
    editor.expect(&[]);
    editor.uri = OTHER;
    editor.open("define i1 @g(ptr %p) {\n  %v = load i32, ptr %p\n  %c = icmp eq i32 %v, 0\n  ret i1 %c\n}\n");
    let next_read = |editor: &mut Editor| {
        let message = editor.wait(|message| message["params"]["uri"] == URI);
        let related = message["params"]["diagnostics"][0]["relatedInformation"].as_array();
        let mut places = related.into_iter().flatten().map(|related| &related["location"]);
        places.find(|place| place["uri"] == OTHER)?["range"]["start"]["line"].as_u64()
    };
    assert_eq!(next_read(&mut editor), Some(1));
    editor.edit(range(0, 0, 0, 0), "; moved\n");
    assert_eq!(next_read(&mut editor), Some(2));
    editor.edit(range(2, 0, 2, 0), "  store i32 0, ptr %p\n");
    assert_eq!(next_read(&mut editor), None);
}

#[test]
fn positions_are_in_the_negotiated_encoding() {
    for (encoding, width) in [("utf-8", 6), ("utf-16", 3), ("utf-32", 2)] {
        let mut editor = Editor::start(
            json!({"capabilities": {"general": {"positionEncodings": ["other", encoding]}}}),
        );
        assert_eq!(editor.capabilities["positionEncoding"], encoding);
        editor.open(
            "define i32 @\"é😀\"(i32 %n) {\r\n  %\"é😀\" = add i32 %n, 1\r\n  ret i32 %n\r\n}\r\n",
        );
        assert_eq!(
            editor.at("definition", 1, 16 + width)[0]["range"],
            range(0, 19 + width, 0, 21 + width)
        );
        editor.edit(range(1, 17 + width, 1, 18 + width), "gone");
        let found = editor.wait(|message| message["params"]["version"] == 1);
        assert_eq!(
            column(&found["params"]["diagnostics"], "/range"),
            json!([range(1, 16 + width, 1, 21 + width)])
        );
    }
}

#[test]
fn mentions_on_one_line_count_the_wide_characters_between_them() {
    let mut editor =
        Editor::with("@\"😀\" = global [3 x ptr] [ptr @\"😀\", ptr @\"é\", ptr @\"😀\"]\n");
    let ranges = column(&editor.at("documentHighlight", 0, 1), "/range");
    assert_eq!(ranges, json!([range(0, 0, 0, 5), range(0, 30, 0, 35), range(0, 51, 0, 56)]));
}

#[test]
fn diagnostics_follow_edits() {
    let mut editor = Editor::with(&(UNINIT.to_owned() + &UNINIT.replace("@f", "@g")));
    editor.expect(&[(2, "uninit-read"), (7, "uninit-read")]);
    editor.edit(range(2, 0, 2, 0), "  store i32 1, ptr %x\n");
    editor.expect(&[(8, "uninit-read")]);
    editor.edit(range(5, 0, 6, 0), "");
    editor.expect(&[(4, "syntax"), (7, "uninit-read")]);
    editor.edit(range(5, 0, 5, 0), "}\n");
    editor.expect(&[(8, "uninit-read")]);
    editor.edit(Value::Null, UNINIT);
    editor.expect(&[(2, "uninit-read")]);
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": URI}}));
    editor.expect(&[]);
}

#[test]
fn changed_declaration_reaches_its_callers() {
    let caller = UNINIT.replace("  %v", "  call void @init(ptr %x)\n  %v");
    let mut editor = Editor::with(&format!("declare void @init(ptr)\n{caller}"));
    editor.expect(&[]);
    editor.edit(range(0, 22, 0, 22), " readonly nocapture");
    editor.expect(&[(4, "uninit-read")]);
}

#[test]
fn notes_are_an_option() {
    let text = "define void @f() {\n  %x = alloca i32\n  store i32 1, ptr %x\n  ret void\n}\n";
    for notes in [false, true] {
        let mut editor =
            Editor::start(json!({"capabilities": {}, "initializationOptions": {"notes": notes}}));
        editor.open(text);
        let found = editor.wait(|message| message["params"]["version"] == 0);
        assert_eq!(
            column(&found["params"]["diagnostics"], "/severity"),
            if notes { json!([3]) } else { json!([]) }
        );
    }
}

#[test]
fn large_file_shows_progress() {
    let mut editor = Editor::start(json!({"capabilities": {"window": {"workDoneProgress": true}}}));
    editor.open(
        &((0..1500).map(|n| format!("define void @f{n}() {{ ret void }}\n")).collect::<String>()
            + UNINIT),
    );
    editor.wait(|message| message["params"]["value"]["kind"] == "begin");
    editor.edit(range(0, 0, 0, 0), "\n");
    editor.expect(&[(1503, "uninit-read")]);
    editor.wait(|message| message["params"]["value"]["kind"] == "end");
}

#[test]
fn names() {
    let mut editor = Editor::with(MODULE);
    assert_eq!(
        editor.at("definition", 13, 18),
        json!([{"uri": URI, "range": range(0, 11, 0, 20)}])
    );
    assert_eq!(column(&editor.at("references", 0, 12), "/range/start/line"), json!([13, 14]));
    assert_eq!(column(&editor.at("documentHighlight", 2, 3), "/kind"), json!([3, 2, 2]));
    assert_eq!(editor.at("prepareRename", 2, 3), range(2, 2, 2, 4));
    let edit = editor.at("rename", 2, 3);
    assert_eq!(
        column(&edit["changes"][URI], "/newText"),
        json!(["%renamed", "%renamed", "%renamed"])
    );
    editor.apply(&edit);
    editor.expect(&[]);
    let refusal = editor.response("textDocument/rename", editor.params(4, 3));
    assert!(
        refusal["error"]["message"].as_str().unwrap().starts_with("cannot rename"),
        "{refusal}"
    );
}

#[test]
fn declaration_is_the_source_line() {
    let found = Editor::with(MODULE).at("declaration", 4, 8);
    assert_eq!(found, json!([{"uri": "file:///src/my%20leaf.c", "range": range(4, 9, 4, 9)}]));
}

#[test]
fn symbols_and_folds() {
    let mut editor = Editor::with(MODULE);
    let symbols = editor.at("documentSymbol", 0, 0);
    assert_eq!(column(&symbols, "/name"), json!(["leaf(int)", "caller"]));
    assert_eq!(column(&symbols, "/range"), json!([range(0, 0, 6, 1), range(7, 0, 18, 1)]));
    assert_eq!(
        column(&editor.ask("workspace/symbol", json!({"query": "leaf"})), "/name"),
        json!(["leaf(int)"])
    );
    let folds = editor.at("foldingRange", 0, 0);
    assert_eq!(column(&folds, "/startLine"), json!([0, 1, 7, 8, 10, 12, 16]));
    assert_eq!(column(&folds, "/endLine"), json!([6, 5, 18, 9, 11, 15, 17]));
}

#[test]
fn call_hierarchy() {
    let mut editor = Editor::with(MODULE);
    let (leaf, calls) = (
        editor.at("prepareCallHierarchy", 13, 18)[0].take(),
        [13, 14].map(|it| range(it, 16, it, 25)),
    );
    let incoming = editor.ask("callHierarchy/incomingCalls", json!({"item": leaf}));
    assert_eq!(
        (column(&incoming, "/from/name"), &incoming[0]["fromRanges"]),
        (json!(["caller"]), &json!(calls))
    );
    let outgoing = editor.ask("callHierarchy/outgoingCalls", json!({"item": incoming[0]["from"]}));
    assert_eq!(outgoing, json!([{"to": leaf, "fromRanges": calls}]));
}

#[test]
fn call_hierarchy_follows_pointers_and_other_documents_but_no_mere_mention() {
    let mut editor = Editor::with(
        "declare void @leaf()
define void @direct() {
  call void @leaf()
  ret void
}
define internal void @through(ptr %f) {
  call void %f()
  ret void
}
define void @passes() {
  call void @through(ptr @leaf)
  ret void
}
",
    );
    editor.uri = "file:///project/b.ll";
    editor.open("define void @leaf() {\n  ret void\n}\n");
    editor.uri = URI;
    let leaf = editor.at("prepareCallHierarchy", 2, 14)[0].take();
    assert_eq!(leaf["uri"], "file:///project/b.ll");
    let incoming = editor.ask("callHierarchy/incomingCalls", json!({"item": leaf}));
    assert_eq!(column(&incoming, "/from/name"), json!(["direct", "through"]));
    let outgoing = editor.ask("callHierarchy/outgoingCalls", json!({"item": incoming[1]["from"]}));
    assert_eq!(outgoing, json!([{"to": leaf, "fromRanges": [range(6, 12, 6, 14)]}]));
}

#[test]
fn hover() {
    let mut editor = Editor::with(MODULE);
    for (line, character, fact) in [
        (4, 8, "line 4"),
        (2, 3, "**Escape:** \\%x"),
        (2, 3, "**SROA:** \\%x"),
        (12, 1, "often runs 0\\.75 times per call"),
        (13, 18, "**Function:** leaf\\(int\\)"),
    ] {
        let found = editor.at("hover", line, character);
        assert!(found["contents"]["value"].as_str().unwrap().contains(fact), "{fact} in {found}");
    }
}

#[test]
fn hover_shows_hostile_names_literally() {
    let found = Editor::with(&UNINIT.replace("%x", r#"%"![a](b)<i>`\0A# h""#)).at("hover", 1, 3);
    let text = found["contents"]["value"].as_str().unwrap();
    assert!(text.contains(r"\!\[a\]\(b\)\<i\>\`"), "{text}");
    assert!(text.lines().all(|line| line.is_empty() || line.starts_with("**")), "{text}");
}

#[test]
fn hints_and_lenses() {
    let mut editor = Editor::with(&MODULE.replace('\n', "\r\n"));
    let hints = editor.at("inlayHint", 0, 0);
    assert_eq!(column(&hints, "/label"), json!(["×0", "×0.75", "×1"]));
    assert_eq!(column(&hints, "/position/line"), json!([10, 12, 16]));
    assert_eq!(column(&hints, "/position/character"), json!([5, 6, 5]));
    let lenses = editor.at("codeLens", 0, 0);
    let titles = [0, 1]
        .map(|nth| editor.ask("codeLens/resolve", lenses[nth].clone())["command"]["title"].take());
    assert_eq!(titles, ["1 stack (4 B)", "no allocation, copy or retain"]);
}

#[test]
fn ownership_in_sil() {
    let mut editor = Editor::start(json!({"capabilities": usual_capabilities()}));
    editor.uri = "file:///project/a.sil";
    editor.open(
        "class C {}\nsil [ossa] @f : $@convention(thin) (@owned C) -> @owned C {\nbb0(%0 : @owned $C):\n  \
         %1 = copy_value %0 : $C\n  destroy_value %0 : $C\n  return %1 : $C\n}\n",
    );
    assert_eq!(column(&editor.at("inlayHint", 0, 0), "/label"), json!(["owned", "owned"]));
    assert!(
        editor.at("hover", 3, 3)["contents"]["value"]
            .as_str()
            .unwrap()
            .contains("**Ownership:** \\%1 is owned")
    );
    let actions = editor.at("codeAction", 3, 3);
    editor.apply(&actions[0]["edit"]);
    editor.expect(&[]);
    assert_eq!(editor.at("documentSymbol", 0, 0)[0]["range"], range(1, 0, 4, 1));
}

#[test]
fn code_actions_apply() {
    for resolved in [json!([]), json!(["edit"])] {
        let support = json!({"codeAction": {"resolveSupport": {"properties": resolved}}});
        let mut editor = Editor::start(json!({"capabilities": {"textDocument": support}}));
        editor.open(MODULE);
        let offered = editor.at("codeAction", 2, 3)[0].take();
        assert_eq!(offered["title"], "Split this object into SSA values (sroa)");
        assert_eq!(offered["edit"].is_null(), resolved[0] == "edit");
        let action = editor.ask("codeAction/resolve", offered.clone());
        editor.apply(&action["edit"]);
        editor.expect(&[]);
        assert_eq!(column(&editor.at("references", 0, 26), "/range"), json!([range(2, 10, 2, 12)]));
        assert_eq!(editor.response("codeAction/resolve", offered)["error"]["code"], -32801);
    }
}

#[test]
fn requests_about_half_typed_text_are_answered() {
    let mut editor = Editor::with(
        &MODULE.replace("store i32 %n", "store \"i32 %n").replace("ret void\n}", "ret"),
    );
    let methods = "definition declaration references documentHighlight prepareRename documentSymbol foldingRange \
                   prepareCallHierarchy hover codeLens inlayHint codeAction";
    for method in methods.split(' ') {
        for (line, character) in [(0, 12), (2, 3), (3, 12), (13, 18), (20, 1), (u32::MAX, u32::MAX)]
        {
            editor.at(method, line, character);
        }
    }
}

#[test]
fn malformed_messages_do_not_end_the_server() {
    let mut editor = Editor::with(UNINIT);
    assert_eq!(
        editor.response("textDocument/hover", json!({"position": 1}))["error"]["code"],
        -32602
    );
    assert_eq!(editor.response("no/such", json!({}))["error"]["code"], -32601);
    let mut unopened = editor.params(0, 0);
    unopened["textDocument"]["uri"] = json!("file:///project/other.ll");
    assert_eq!(editor.response("textDocument/hover", unopened)["error"]["code"], -32803);
    editor.notify("textDocument/didChange", json!([]));
    editor.notify("$/cancelRequest", json!({"id": 999}));
    editor.send("{\"jsonrpc\": \"2.0\", \"id\":");
    editor.send("[]");
    assert_eq!(editor.at("definition", 3, 11)[0]["range"], range(2, 2, 2, 4));
}

#[test]
fn exit_status_tells_whether_shutdown_came_first() {
    for (shuts_down, status) in [(true, 0), (false, 1)] {
        let mut editor = Editor::with(UNINIT);
        if shuts_down {
            editor.ask("shutdown", Value::Null);
            assert_eq!(
                editor.response("textDocument/hover", editor.params(0, 0))["error"]["code"],
                -32600
            );
        }
        editor.notify("exit", Value::Null);
        // Its input stays open, and its output closes when it ends.
        let end = std::iter::repeat_with(|| editor.incoming.recv_timeout(Duration::from_secs(60)))
            .find_map(Result::err);
        assert_eq!(end, Some(std::sync::mpsc::RecvTimeoutError::Disconnected));
        assert_eq!(editor.server.wait().unwrap().code(), Some(status));
    }
}
