//! The `irdb` binary, as a script sees it.

use std::fs;
use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

const SAMPLE: &str = include_str!("../../../tests/samples/packet.ll");
const SOUND: &str = "define void @sound() {\nentry:\n  br label %done\ndone:\n  ret void\n}\n";
const BROKEN: &str = "define void @broken() {\n  br label %missing\n}\n";

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn column(&self, key: &str) -> Value {
        self.json_lines().iter().map(|object| object[key].clone()).collect()
    }
}

/// Runs in a new folder that holds `packet.ll`, and `ir/` with a sound file and a broken one.
fn irdb_with_input(arguments: &str, input: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("ir/deep")).unwrap();
    let files = [
        ("packet.ll", SAMPLE),
        ("ir/sound.ll", SOUND),
        ("ir/deep/broken.ll", BROKEN),
        ("ir/notes.txt", "?"),
    ];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
    command
        .args(arguments.split_whitespace())
        .current_dir(&folder)
        .env_remove("CLICOLOR_FORCE")
        .stdin(stdin);
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn irdb(arguments: &str) -> Output {
    irdb_with_input(arguments, "")
}

#[test]
fn exit_status() {
    for (arguments, status) in [
        ("check packet.ll", 0),
        ("check --deny warnings ir/sound.ll", 0),
        ("check --deny warnings packet.ll", 1),
        ("check ir", 1),
        ("show cfg ir/deep/broken.ll", 1),
        ("check", 2),
        ("check missing.ll", 2),
        ("check --memory lots packet.ll", 2),
        ("check --jobs 0 packet.ll", 2),
        ("show colour packet.ll", 2),
        ("show cfg packet.ll --function missing", 2),
        ("show escape packet.ll --format dot", 2),
    ] {
        let output = irdb(arguments);
        assert_eq!(output.status, status, "{arguments}: {}", output.stderr);
        assert!(
            status != 2 || (output.stdout.is_empty() && !output.stderr.is_empty()),
            "{arguments}"
        );
    }
}

#[test]
fn text_is_plain_and_ends_with_a_summary() {
    let output = irdb("check packet.ll");
    assert!(output.stdout.starts_with("warning[maybe-uninit-read]"), "{}", output.stdout);
    assert!(output.stdout.contains("`header.checksum` at packet.c:24:35"));
    assert!(!output.stdout.contains('\x1b'));
    assert_eq!(
        output.stderr,
        "checked 6 functions in 1 file: 0 errors, 3 warnings (--all adds notes)\n"
    );
}

#[test]
fn json_findings() {
    let output = irdb("check --all --format json packet.ll");
    assert_eq!(
        output.column("code"),
        json!(["maybe-uninit-read", "uninit-read", "dangling-pointer"])
    );
    let found = &output.json_lines()[1];
    let fields = ["file", "line", "column", "function", "severity"].map(|key| &found[key]);
    assert_eq!(json!(fields), json!(["packet.ll", 42, 3, "parse", "warning"]));
    assert_eq!(found["source"]["field"], "checksum");
    assert_eq!(output.stderr, "");
}

#[test]
fn sarif() {
    let log: Value = serde_json::from_str(&irdb("check --format sarif packet.ll").stdout).unwrap();
    assert_eq!(log["version"], "2.1.0");
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][1]);
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().any(|rule| rule["id"] == "uninit-read"));
    assert_eq!(json!([result["ruleId"], result["level"]]), json!(["uninit-read", "warning"]));
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        json!([place["artifactLocation"]["uri"], place["region"]["startLine"]]),
        json!(["packet.ll", 42])
    );

    let clean: Value =
        serde_json::from_str(&irdb("check --format sarif ir/sound.ll").stdout).unwrap();
    assert_eq!(clean["runs"][0]["results"], json!([]));
}

#[test]
fn folders_are_searched_and_an_unreadable_file_stops_no_other() {
    let output = irdb("check --format json missing.ll ir");
    assert_eq!((output.status, output.column("function")), (2, json!(["broken"])));
    assert!(output.stderr.contains("missing.ll"));
}

#[test]
fn standard_input() {
    let output = irdb_with_input("check --format json -", BROKEN);
    assert_eq!(output.status, 1);
    assert_eq!(
        (output.column("file"), output.column("code")),
        (json!(["<stdin>"]), json!(["undefined-block"]))
    );
}

#[test]
fn json_facts() {
    let facts = &irdb("show all --format json ir/sound.ll").json_lines()[0];
    assert_eq!(facts["cfg"], json!({"entry": ["done"], "done": []}));
    assert_eq!(facts["dom"], json!({"entry": null, "done": "entry"}));
    assert_eq!(facts["postdom"], json!({"entry": "done", "done": null}));
    assert_eq!(facts["freq"], json!({"entry": 1.0, "done": 1.0}));
    for fact in
        ["loops", "branch-prob", "def-use", "mem-def-use", "liveness", "escape", "sroa", "costs"]
    {
        assert!(facts.get(fact).is_some(), "{fact}");
    }

    let facts = &irdb("show escape,sroa --format json --function reply packet.ll").json_lines()[0];
    let (escape, sroa) = (&facts["escape"][2], &facts["sroa"][0]);
    assert_eq!(
        json!([escape["value"], escape["kind"], escape["escapes"]]),
        json!(["traced", "stack", true])
    );
    assert_eq!(
        json!([sroa["candidate"], sroa["fields"]]),
        json!([true, [{"offset": 0, "bytes": 4}]])
    );
}

#[test]
fn show_answers_beside_a_broken_function() {
    let output = irdb_with_input("show cfg --format json -", &[BROKEN, SOUND].concat());
    assert_eq!((output.status, output.column("function")), (1, json!(["sound"])));
    assert!(output.stderr.contains("undefined-block"));
}

#[test]
fn dot() {
    let graph = irdb("show cfg --format dot --function sum packet.ll").stdout;
    assert!(graph.starts_with("digraph") && graph.ends_with("}\n"), "{graph}");
    assert_eq!(graph.matches(" -> ").count(), 8);
}

#[test]
fn statistics_come_last_and_count_only_what_was_lowered() {
    let output = irdb("show cfg --stats --function sum packet.ll");
    let statistics: Value = serde_json::from_str(output.stderr.lines().last().unwrap()).unwrap();
    assert_eq!(json!([statistics["functions"], statistics["analysed"]]), json!([6, 1]));
    assert!(
        ["evicted", "peak_cache_bytes", "seconds"].iter().all(|key| statistics[key].is_number())
    );
}

#[test]
fn output_depends_on_neither_jobs_nor_memory() {
    for command in ["check --all packet.ll", "show all --format json packet.ll"] {
        let run = |flags| irdb(&format!("{command} {flags}")).stdout;
        assert_eq!(run("--jobs 1"), run("--jobs 8 --memory 1K"));
    }
}
