//! What the protocol asks of any server: line endings, capabilities, errors and URIs.

use std::io::Read;
use std::process::{Command, Stdio};

use expect_test::expect;
use serde_json::{Value, json};

use crate::{Editor, MODULE, UNINIT, URI, column, range};

fn editor_with(capabilities: Value) -> Editor {
    let mut editor = Editor::start(json!({"capabilities": capabilities}));
    editor.open(MODULE);
    editor
}

fn next_error(editor: &mut Editor) -> Value {
    let response = editor.wait(|message| message.get("error").is_some());
    json!([response.get("id").unwrap(), response["error"]["code"]])
}

fn next_warning(editor: &mut Editor) -> String {
    let shown = editor.wait(|message| message["method"] == "window/showMessage");
    shown["params"]["message"].as_str().unwrap().into()
}

#[test]
fn a_lone_carriage_return_ends_a_line() {
    let mut editor = Editor::with(&format!("; one\r; two\r\n{}", UNINIT.replace('\n', "\r")));
    editor.expect(&[(4, "uninit-read")]);
    editor.edit(range(4, 0, 4, 0), "  store i32 1, ptr %x\r");
    editor.expect(&[]);
    // This joins the CR before it, and adds no line.
    editor.edit(range(5, 0, 5, 0), "\n");
    editor.edit(range(6, 10, 6, 12), "%gone");
    editor.expect(&[(6, "undefined-value")]);
    editor.edit(Value::Null, &format!("\r\r{UNINIT}"));
    editor.expect(&[(4, "uninit-read")]);
}

#[test]
fn a_client_without_capabilities_gets_the_plainest_forms() {
    let mut editor = editor_with(json!({}));
    assert_eq!(editor.capabilities["renameProvider"], true);
    expect![[r#"{"kind":12,"location":{"range":{"end":{"character":1,"line":6},"start":{"character":0,"line":0}},"uri":"file:///project/a.ll"},"name":"leaf(int)"}"#]].assert_eq(&editor.at("documentSymbol", 0, 0)[0].to_string());
    expect![[r#"{"kind":"plaintext","value":"Block: often runs 0.75 times per call"}"#]]
        .assert_eq(&editor.at("hover", 12, 1)["contents"].to_string());
}

#[test]
fn the_first_known_hover_format_is_used() {
    for formats in [["html", "plaintext", "markdown"], ["html", "markdown", "plaintext"]] {
        let mut editor =
            editor_with(json!({"textDocument": {"hover": {"contentFormat": formats}}}));
        assert_eq!(editor.at("hover", 12, 1)["contents"]["kind"], formats[1]);
    }
}

#[test]
fn a_rename_names_its_version_where_the_client_can_check_it() {
    let mut editor = editor_with(json!({
        "textDocument": {"rename": {"prepareSupport": true}},
        "workspace": {"workspaceEdit": {"documentChanges": true}},
    }));
    assert_eq!(editor.capabilities["renameProvider"], json!({"prepareProvider": true}));
    editor.edit(range(0, 0, 0, 0), "");
    expect![[r#"{"documentChanges":[{"edits":[{"newText":"%renamed","range":{"end":{"character":4,"line":4},"start":{"character":2,"line":4}}},{"newText":"%renamed","range":{"end":{"character":12,"line":5},"start":{"character":10,"line":5}}}],"textDocument":{"uri":"file:///project/a.ll","version":1}}]}"#]].assert_eq(&editor.at("rename", 4, 3).to_string());
}

#[test]
fn an_action_is_a_command_for_a_client_that_knows_no_other() {
    let mut editor = editor_with(json!({"workspace": {"applyEdit": true}}));
    assert_eq!(editor.capabilities["codeActionProvider"], true);
    assert_eq!(editor.capabilities["executeCommandProvider"]["commands"], json!(["irdb.rewrite"]));
    let command = editor.at("codeAction", 2, 3)[0].take();
    assert_eq!(command["command"], "irdb.rewrite");
    assert_eq!(editor.ask("workspace/executeCommand", command.clone()), Value::Null);
    let asked = editor.wait(|message| message["method"] == "workspace/applyEdit");
    editor.apply(&asked["params"]["edit"]);
    assert_eq!(column(&editor.at("references", 0, 26), "/range"), json!([range(2, 10, 2, 12)]));
    assert_eq!(editor.response("workspace/executeCommand", command)["error"]["code"], -32801);
}

#[test]
fn lazy_actions_are_the_same_as_eager_ones() {
    let literals = json!({"codeActionKind": {"valueSet": []}});
    let with = |support| json!({"textDocument": {"codeAction": support}, "workspace": {"applyEdit": true}});
    let mut eager = editor_with(with(json!({"codeActionLiteralSupport": literals})));
    let mut lazy = editor_with(with(json!({"resolveSupport": {"properties": ["edit"]}})));
    let mut counts = Vec::new();
    for line in [2, 3, 5, 9, 20] {
        let offered = lazy.at("codeAction", line, 3);
        let offered = offered.as_array().unwrap().iter();
        let resolved: Vec<_> =
            offered.map(|it| lazy.ask("codeAction/resolve", it.clone())).collect();
        assert_eq!(json!(resolved), eager.at("codeAction", line, 3));
        counts.push(resolved.len());
    }
    assert_eq!(counts, [2, 1, 1, 0, 0]);
}

#[test]
fn only_filters_actions() {
    let mut editor = Editor::with(MODULE);
    for (only, count) in [
        (json!(["quickfix"]), 0),
        (json!(["refactor.re", "refactor.rewrite.more"]), 0),
        (json!(["quickfix", "refactor"]), 2),
        (json!(["refactor.rewrite"]), 2),
        (json!([""]), 2),
    ] {
        let mut params = editor.params(2, 3);
        params["context"]["only"] = only.clone();
        let actions = editor.ask("textDocument/codeAction", params);
        assert_eq!(actions.as_array().unwrap().len(), count, "{only}");
    }
}

#[test]
fn what_is_no_request_gets_its_error() {
    let mut editor = Editor::with(UNINIT);
    for (body, error) in [
        (&br#"{"jsonrpc": "2.0", "id":"#[..], json!([null, -32700])),
        (b"\xff\xfe", json!([null, -32700])),
        (b"", json!([null, -32700])),
        (b"[]", json!([null, -32600])),
        (br#"{"id": 70}"#, json!([70, -32600])),
        (br#"{"id": "a", "method": 1}"#, json!(["a", -32600])),
        (br#"{"id": {}, "method": "shutdown"}"#, json!([null, -32600])),
        (br#"{"id": 1.5, "method": "shutdown"}"#, json!([1.5, -32600])),
        (br#"{"id": 71, "method": "initialize"}"#, json!([71, -32600])),
    ] {
        editor.send(body);
        assert_eq!(next_error(&mut editor), error, "{}", body.escape_ascii());
    }
    editor.write(b"Content-Length: many\r\n\r\n{}");
    assert_eq!(next_error(&mut editor), json!([null, -32700]));
    assert_eq!(editor.at("definition", 3, 11)[0]["range"], range(2, 2, 2, 4));
}

#[test]
fn a_request_before_initialize_is_refused() {
    let mut editor = Editor::spawn(Command::new(env!("CARGO_BIN_EXE_irdb")).arg("lsp"));
    assert_eq!(editor.response("workspace/symbol", json!({}))["error"]["code"], -32002);
    assert_eq!(editor.ask("initialize", json!({}))["serverInfo"]["name"], "irdb");
}

#[test]
fn a_change_with_broken_characters_is_applied() {
    let mut editor = Editor::with(UNINIT);
    for (version, broken) in [(1, &br"\ud83d \\ud83d \ud83d\ude00 \ude00"[..]), (2, b"\xe9")] {
        editor.version = version;
        let change = json!({"range": range(0, 0, 0, 0), "text": "; HERE\n"});
        let params =
            json!({"textDocument": {"uri": URI, "version": version}, "contentChanges": [change]});
        let message = json!({"method": "textDocument/didChange", "params": params}).to_string();
        let (before, after) = message.split_once("HERE").unwrap();
        editor.send([before.as_bytes(), broken, after.as_bytes()].concat());
        editor.expect(&[(2 + version as u32, "uninit-read")]);
    }
}

#[test]
fn uris_are_answered_as_the_client_spelled_them() {
    let mut editor = Editor::start(json!({"capabilities": {}}));
    for uri in ["file:///my dir/[é] \"1%\".ll", "file:///my dir/a.ll", "file:///my%20dir/a.ll"] {
        editor.uri = uri;
        editor.open(&MODULE.replace("/src", "").replace("caller", "\"irdb-as-spelled:%41\""));
        editor.wait(|message| message["params"]["uri"] == uri);
        assert_eq!(editor.at("definition", 13, 18)[0]["uri"], uri);
        let (folder, _) = uri.rsplit_once('/').unwrap();
        assert_eq!(editor.at("declaration", 4, 8)[0]["uri"], format!("{folder}/my%20leaf.c"));
        assert_eq!(editor.at("documentSymbol", 0, 0)[1]["name"], "irdb-as-spelled:%41");
        let lens = editor.at("codeLens", 0, 0)[0].take();
        assert_eq!(editor.ask("codeLens/resolve", lens)["command"]["title"], "1 stack (4 B)");
        let action = editor.at("codeAction", 2, 3)[0].take();
        let action = editor.ask("codeAction/resolve", action);
        editor.apply(&action["edit"]);
        editor.expect(&[]);
    }
}

#[test]
fn a_change_that_cannot_be_applied_is_shown() {
    let mut editor = Editor::with(UNINIT);
    editor.expect(&[(2, "uninit-read")]);
    editor.edit(json!({"start": {"line": -1}}), "x");
    expect!["irdb: file:///project/a.ll: changes are not followed until it is opened again (textDocument/didChange: bad parameters: invalid value: integer `-1`, expected u32)"].assert_eq(&next_warning(&mut editor));
    editor.wait(|message| message["params"]["diagnostics"][0]["code"] == "not-checked");
    editor.edit(range(0, 0, 0, 0), "\n");
    let refusal = editor.response("textDocument/rename", editor.params(1, 3));
    assert_eq!(refusal["error"]["message"], "file:///project/a.ll is not open");
    editor.edit(Value::Null, &format!("\n{UNINIT}"));
    editor.expect(&[(3, "uninit-read")]);

    editor.uri = "file:///project/unopened.ll";
    editor.edit(range(0, 0, 0, 0), "\n");
    expect!["irdb: file:///project/unopened.ll: changes are not followed until it is opened again (textDocument/didChange: the document is not open)"].assert_eq(&next_warning(&mut editor));
    editor.send(r#"{"method": "textDocument/didChange", "params": {"#);
    expect!["irdb: a change could not be read; close the document and open it again"]
        .assert_eq(&next_warning(&mut editor));

    editor.uri = "file:///project/a.ll";
    editor.edit(Value::Null, UNINIT);
    editor.expect(&[(2, "uninit-read")]);
    editor.edit(range(2, 0, 1, 0), "\n");
    expect!["irdb: file:///project/a.ll: changes are not followed until it is opened again (textDocument/didChange: a range ends before it starts)"].assert_eq(&next_warning(&mut editor));
}

#[test]
fn the_log_is_on_standard_error_when_asked_for() {
    let run = |setting: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
        let mut editor =
            Editor::spawn(command.arg("lsp").env("IRDB_LOG", setting).stderr(Stdio::piped()));
        editor.ask("initialize", json!({}));
        editor.open(UNINIT);
        editor.at("hover", 1, 3);
        editor.notify("exit", Value::Null);
        let mut log = String::new();
        editor.server.stderr.take().unwrap().read_to_string(&mut log).unwrap();
        log
    };
    assert_eq!(run(""), "");
    let log = run("debug");
    assert!(log.contains(r#"method="textDocument/hover""#) && !log.contains("salsa"), "{log}");

    let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
    let refused = command.arg("lsp").env("IRDB_LOG", "loud").output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
    expect![[r#"
        irdb: IRDB_LOG must be error, warn, info, debug or trace, or a list such as irdb=debug,salsa=info
    "#]].assert_eq(&String::from_utf8_lossy(&refused.stderr));
}
