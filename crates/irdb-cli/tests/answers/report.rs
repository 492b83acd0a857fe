//! What `irdb report` writes. `pages.test.mjs` tests how the pages behave in a browser.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::Folder;

const PACKET_C: &str = include_str!("../../../../tests/samples/packet.c");
const PACKET_LL: &str = include_str!("../../../../tests/samples/packet.ll");
const LOG: &str = include_str!("../../../../tests/samples/llvm-passes.log");

const CALLS: &str = "
declare ptr @malloc(i64)
define void @leaf() { %a = alloca [100 x i8] call ptr @malloc(i64 1) ret void }
define void @twice() { %a = alloca [20 x i8] call void @leaf() call void @leaf() ret void }
define void @main() { %a = alloca [4 x i8] call void @twice() call void @leaf() ret void }
";

/// The files in `out`, by name.
fn report(folder: &Folder, arguments: &str) -> BTreeMap<String, String> {
    let output = folder.run(&format!("report {arguments} -o out"));
    assert!(output.status < 2, "{output:?}");
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder.path("out")).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        files.insert(name, fs::read_to_string(entry.path()).unwrap());
    }
    files
}

fn series<'a>(files: &'a BTreeMap<String, String>, prefix: &str) -> Vec<&'a str> {
    files.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, text)| &**text).collect()
}

fn packet(source: &str) -> Folder {
    Folder::new().with("packet.ll", PACKET_LL).with("packet.c", source)
}

/// Each branch of a flame graph, as `caller callee weight`.
fn branches(page: &str) -> Vec<String> {
    let (_, rest) = page.split_once("id=\"graph\">").unwrap();
    let graph: Value = serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap();
    let nodes = graph["nodes"].as_array().unwrap();
    let mut callers = vec![("-", &graph["roots"])];
    callers.extend(nodes.iter().map(|node| (node["name"].as_str().unwrap(), &node["branches"])));
    let mut all = Vec::new();
    for (caller, branches) in callers {
        for branch in branches.as_array().unwrap() {
            let callee = nodes[branch[0].as_u64().unwrap() as usize]["name"].as_str().unwrap();
            all.push(format!("{caller} {callee} {}", branch[1].as_f64().unwrap()));
        }
    }
    all
}

#[test]
fn every_link_leads_to_a_page_and_a_line() {
    let folder = packet(PACKET_C).with("passes.log", LOG);
    let files = report(&folder, "--all packet.ll costs.sil passes.log");
    assert_eq!(series(&files, "source-").len(), 1);
    assert!(!series(&files, "passes-").is_empty());
    for (name, text) in &files {
        for rest in text.split("href=\"").skip(1) {
            let href = rest.split_once('"').unwrap().0;
            let (page, id) = href.split_once('#').unwrap_or((href, ""));
            let target = if page.is_empty() { Some(text) } else { files.get(page) };
            let has_id = |text: &String| id.is_empty() || text.contains(&format!("id=\"{id}\""));
            assert!(target.is_some_and(has_id), "{name}: {href}");
        }
    }
}

#[test]
fn flame_graphs_follow_the_calls() {
    let folder = Folder::new().with("calls.ll", CALLS);
    let files = report(&folder, "calls.ll");
    assert_eq!(
        branches(&files["allocations.html"]),
        ["- main 3", "main twice 2", "main leaf 1", "twice leaf 2", "leaf malloc 3"]
    );
    assert_eq!(
        branches(&files["stack.html"]),
        ["- main 124", "main twice 120", "main leaf 100", "twice leaf 100"]
    );
    let files = report(&folder, "calls.ll --function twice");
    assert_eq!(branches(&files["stack.html"]), ["- twice 120", "twice leaf 100"]);
}

#[test]
fn a_changed_source_gets_no_heat_map() {
    let files = report(&packet(&format!("// A new line.\n{PACKET_C}")), "packet.ll");
    assert!(files["index.html"].contains("1 source file that changed"));
    assert!(!files.values().any(|text| text.contains("header.kind = bytes")));
}

#[test]
fn a_source_saved_on_windows_gives_the_same_page() {
    let saved = format!("\u{feff}{}", PACKET_C.replace('\n', "\r\n"));
    let [clean, windows] = [PACKET_C, &saved].map(|source| report(&packet(source), "packet.ll"));
    assert!(series(&clean, "source-")[0].contains("header.kind = bytes"));
    assert_eq!(series(&clean, "source-"), series(&windows, "source-"));
}

#[test]
fn names_stay_text() {
    let ir = CALLS.replace("@leaf", r#"@"</script><img src=x>\22/../`<!--""#);
    let files = report(&Folder::new().with("<img>.ll", ir), "<img>.ll");
    assert!(branches(&files["stack.html"])[2].contains("</script><img src=x>\"/../`<!--"));
    assert!(files["index.html"].contains("&lt;img src=x&gt;&quot;"));
    assert!(!files.values().any(|text| text.contains("<img")));
}

#[test]
fn writing_again_replaces_the_report_and_nothing_else() {
    let folder = packet(PACKET_C).with("calls.ll", CALLS);
    let first = report(&folder, "packet.ll");
    let theirs = "function-0123456789abcdef.html";
    fs::write(folder.path("out").join(theirs), "mine").unwrap();
    fs::write(folder.path("out/saved.html"), &first["index.html"]).unwrap();

    let second = report(&folder, "calls.ll");
    assert_eq!(second[theirs], "mine");
    assert_eq!(second["saved.html"], first["index.html"]);
    assert_eq!((series(&second, "function-").len(), series(&second, "source-").len()), (4, 0));

    fs::write(folder.path("out/stack.html"), "mine").unwrap();
    folder.run("report packet.ll -o out").assert_refused("stack.html is in the way");
    assert_eq!(fs::read_to_string(folder.path("out/stack.html")).unwrap(), "mine");
    assert_eq!(fs::read_to_string(folder.path("out/index.html")).unwrap(), second["index.html"]);
}

#[test]
fn a_broken_function_is_shown_with_its_error() {
    let folder = Folder::new().with("bad.ll", "define void @f() {\n  br label %missing\n}\n");
    assert_eq!(folder.run("report bad.ll -o out").status, 1);
    let files = report(&folder, "bad.ll");
    assert!(series(&files, "function-")[0].contains("class=\"remark error\""));
    assert!(files["index.html"].contains("The costs of 1 function with errors"));
}

#[test]
fn an_error_in_a_middle_dump_is_reported() {
    let dump = |pass, target| {
        format!(
            "*** IR Dump After {pass} on f ***\ndefine void @f() {{\n  br label %{target}\nend:\n  ret void\n}}\n"
        )
    };
    let log = dump("SROAPass", "end") + &dump("GVNPass", "gone") + &dump("DSEPass", "end");
    let folder = Folder::new().with("passes.log", log);
    assert_eq!(folder.run("report passes.log -o out").status, 1);
    let index = &report(&folder, "passes.log")["index.html"];
    assert!(index.contains("<b>1</b> error") && index.contains("GVNPass"), "{index}");
}

#[test]
fn a_file_that_only_a_line_directive_names_is_not_copied() {
    let elsewhere = Folder::new().with("secret.txt", "hunter2\n");
    let folder = Folder::new().with(".env", "hunter2\n").with("grammar.y", "own text\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink(elsewhere.path("secret.txt"), folder.path("link.y")).unwrap();
    let shows = |named: &str, flags: &str, text: &str| {
        let ir = format!(
            "declare ptr @malloc(i64)
            define void @f() {{ call ptr @malloc(i64 1), !dbg !2 ret void }}
            !0 = !DIFile(filename: {named:?}, directory: \"\")
            !1 = !DISubprogram(name: \"f\", file: !0)
            !2 = !DILocation(line: 1, scope: !1)"
        );
        fs::write(folder.path("a.ll"), ir).unwrap();
        report(&folder, &format!("a.ll {flags}")).values().any(|page| page.contains(text))
    };
    let secret = elsewhere.path("secret.txt").display().to_string();
    for named in [&*secret, ".env", "link.y"] {
        assert!(!shows(named, "", "hunter2"), "{named}");
    }
    assert!(shows("grammar.y", "", "own text"));
    assert!(shows(&secret, &format!("--under {}", elsewhere.path("").display()), "hunter2"));
}
