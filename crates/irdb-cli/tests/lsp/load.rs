//! Large documents: requests that are still running when something else comes, and memory.

use serde_json::{Value, json};

use crate::{Editor, UNINIT, URI, range};

/// So many functions that listing them far outlasts the reading of the next message.
fn many_functions() -> String {
    (0..50_000).map(|n| format!("define void @f{n}() {{\n  ret void\n}}\n")).collect()
}

fn busy_editor() -> (Editor, i32) {
    let mut editor = Editor::with(&many_functions());
    editor.expect(&[]);
    let slow = editor.request("textDocument/documentSymbol", editor.params(0, 0));
    (editor, slow)
}

#[test]
fn an_edit_ends_a_long_request() {
    let (mut editor, slow) = busy_editor();
    editor.edit(range(1, 0, 1, 0), "  %a = add i8 %gone, 1\n");
    editor.expect(&[(1, "undefined-value")]);
    assert_eq!(editor.wait(|message| message["id"] == slow)["error"]["code"], -32801);
}

#[test]
fn opening_a_large_document_holds_up_only_its_own_messages() {
    let mut editor = Editor::with(UNINIT);
    editor.expect(&[(2, "uninit-read")]);
    editor.uri = "file:///project/large.ll";
    editor.open(&many_functions());
    editor.edit(range(1, 0, 1, 0), "  %a = add i8 %gone, 1\n");
    let cancelled = editor.request("textDocument/hover", editor.params(0, 13));
    editor.notify("$/cancelRequest", json!({"id": cancelled}));
    let large = editor.request("textDocument/prepareRename", editor.params(4, 13));

    editor.uri = URI;
    editor.edit(range(2, 0, 2, 0), "\n");
    editor.expect(&[(3, "uninit-read")]);
    assert!(editor.skipped.iter().all(|message| message["id"] != large));
    assert_eq!(editor.wait(|message| message["id"] == cancelled)["error"]["code"], -32800);
    assert_eq!(editor.wait(|message| message["id"] == large)["result"], range(4, 12, 4, 15));
}

#[test]
fn a_cancelled_request_is_answered_once_and_frees_its_id() {
    let (mut editor, slow) = busy_editor();
    editor.notify("$/cancelRequest", json!({"id": slow}));
    assert_eq!(editor.wait(|message| message["id"] == slow)["error"]["code"], -32800);
    editor.requests = slow - 1;
    assert_eq!(editor.at("prepareRename", 0, 13), range(0, 12, 0, 15));
    editor.ask("shutdown", Value::Null);
    assert!(editor.skipped.iter().all(|message| message["id"] != slow));
}

#[test]
#[cfg(target_os = "linux")]
fn closing_a_document_gives_its_memory_back() {
    let resident = |editor: &Editor| -> u64 {
        let pages = std::fs::read_to_string(format!("/proc/{}/statm", editor.server.id())).unwrap();
        pages.split(' ').nth(1).unwrap().parse().unwrap()
    };
    let mut editor = Editor::with("");
    editor.expect(&[]);
    let empty = resident(&editor);
    editor.open(&many_functions());
    editor.at("documentSymbol", 0, 0);
    let added = resident(&editor) - empty;
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri}}));
    // Other threads give their share back, and nothing says when they have.
    for _ in 0..600 {
        if resident(&editor) < empty + added / 3 {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("{} pages are left of {empty} + {added}", resident(&editor));
}
