//! Files as they come, bad input, and output that cannot be written.

use std::fs;

use crate::{Folder, LLVM, Output, SIL, irdb, piped};

const SAMPLES: [(&str, &str, &str); 2] = [("costs.ll", LLVM, ";"), ("costs.sil", SIL, "//")];
const SHOW: &str = "show costs,cfg,escape --format json";
const BITCODE: &[u8] = b"BC\xC0\xDE\x35\x14\0\0";

/// The answers without their file's name, and without their columns, which indentation moves.
fn answers(output: Output) -> Vec<serde_json::Value> {
    assert_eq!((output.status, output.stderr.as_str()), (0, ""));
    let mut answers = output.json();
    for function in &mut answers {
        function["file"].take();
    }
    let facts =
        answers.iter_mut().flat_map(|function| function.as_object_mut().unwrap().values_mut());
    for object in facts.filter_map(|fact| fact.as_array_mut()).flatten() {
        object.as_object_mut().unwrap().retain(|key, _| !key.ends_with("column"));
    }
    answers
}

#[test]
fn every_form_gives_the_same_answers() {
    for (name, text, comment) in SAMPLES {
        let expected = answers(irdb(&format!("{SHOW} {name}")));
        assert_eq!(expected.len(), 5);
        let (marked, crlf) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
        let stray = [b" ", comment.as_bytes(), b" caf\xE9 \xFF\n"].concat();
        // A comment alone above a SIL function would be its readable name.
        let with_stray =
            |line: &str| [line.as_bytes(), if line.is_empty() { b"\n" } else { &stray }].concat();
        let forms: [(&str, Vec<u8>); 10] = [
            ("clean", text.into()),
            (
                "UTF-16LE",
                format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            ),
            ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            ("CRLF", crlf.into()),
            ("BOM", marked.into()),
            ("tabs", text.replace("\n  ", "\n\t").into()),
            (
                "indented",
                text.lines().flat_map(|line| ["    ", line, "\n"]).collect::<String>().into(),
            ),
            (
                "unindented",
                text.lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>().into(),
            ),
            ("stray bytes", text.lines().flat_map(with_stray).collect()),
            ("no final newline", text.trim_end().into()),
        ];
        for (form, bytes) in forms {
            let path = format!("my own {name}");
            let folder = Folder::new().with(&path, &bytes);
            let from_file = folder.command(SHOW).arg(&path).output().unwrap().into();
            assert_eq!(answers(from_file), expected, "{name}: {form}");
            assert_eq!(
                answers(folder.pipe(&format!("{SHOW} -"), bytes)),
                expected,
                "{name}, piped: {form}"
            );
        }
    }
}

#[test]
fn a_function_pasted_without_its_module() {
    for (text, start, expected) in
        [(LLVM, "define void @spin", "spin copy"), (SIL, "sil [ossa] @counter", "counter heap")]
    {
        let rest = &text[text.find(start).unwrap()..];
        let output = piped("show costs --format json -", &rest[..rest.find("\n}").unwrap() + 2]);
        assert_eq!(
            (output.status, output.rows("function costs/0/kind")),
            (0, vec![expected.into()])
        );
    }
}

#[test]
fn opt_keeps_line_ends() {
    let llvm = "define i32 @f(i1 %c) {\ne:\n  %s = alloca i32\n  store i32 1, ptr %s\n  br i1 %c, label %a, label %b\n\
        a:\n  store i32 2, ptr %s\n  br label %b\nb:\n  %v = load i32, ptr %s\n  ret i32 %v\n}\n";
    let sil = "sil [ossa] @f : $@convention(thin) (@owned Node) -> @owned Node {\nbb0(%0 : @owned $Node):\n  \
        %1 = copy_value %0\n  destroy_value %0\n  return %1\n}\n";
    for (command, text) in [("opt --passes sroa -", llvm), ("opt --passes join-lifetimes -", sil)] {
        let clean = piped(command, text);
        assert_eq!(clean.stderr, "rewrote 1 of 1 function\n");
        assert_eq!(
            piped(command, text.replace('\n', "\r\n")).stdout,
            clean.stdout.replace('\n', "\r\n")
        );
    }
}

#[test]
fn bitcode_without_llvm_dis_says_what_to_run() {
    Folder::new()
        .with("app.bc", BITCODE)
        .run("check app.bc")
        .assert_refused("run `llvm-dis FILE.bc");
    piped("check -", BITCODE).assert_refused("run `llvm-dis FILE.bc");
}

#[cfg(unix)]
#[test]
fn bitcode_goes_through_llvm_dis() {
    // A script that this process wrote could still be open in another test's child, and then cannot be run.
    let with_tool = |script: &str| {
        let folder =
            Folder::new().with("app.bc", BITCODE).with("script", format!("#!/bin/sh\n{script}\n"));
        let mut install = std::process::Command::new("sh");
        install.args(["-c", "cp script llvm-dis && chmod +x llvm-dis"]).current_dir(&folder.0);
        assert!(install.status().unwrap().success());
        folder
    };
    let folder =
        with_tool("read -r magic; case $magic in BC*) echo 'define void @f() { ret void }';; esac");
    assert_eq!(folder.run("show cfg --format json app.bc").rows("function"), ["f"]);
    assert_eq!(folder.pipe("show cfg --format json -", BITCODE).rows("function"), ["f"]);
    with_tool("echo 'Invalid record' >&2; exit 1")
        .run("check app.bc")
        .assert_refused("bitcode: Invalid record");
}

#[cfg(unix)]
#[test]
fn bitcode_goes_to_a_numbered_llvm_dis_that_reads_it() {
    let folder = Folder::new()
        .with("app.bc", BITCODE)
        .with("refuses", "#!/bin/sh\nread -r magic; exit 1\n")
        .with("reads", "#!/bin/sh\nread -r magic; case $magic in BC*) echo 'define void @f() { ret void }';; esac\n");
    let install =
        "cp refuses llvm-dis; cp reads llvm-dis-21; cp refuses llvm-dis-22; chmod +x llvm-*";
    let status =
        std::process::Command::new("sh").args(["-c", install]).current_dir(&folder.0).status();
    assert!(status.unwrap().success());
    assert_eq!(folder.run("show cfg --format json app.bc").rows("function"), ["f"]);
}

#[test]
fn demangled_llvm_gets_one_message() {
    for name in ["f(int)", "P::get(int) const", "app::run::h0123456789abcdef"] {
        let function = format!(
            "define i32 @{name}(i32 %x) {{\n  %y = call i32 @{name}(i32 %x)\n  ret i32 %y\n}}\n"
        );
        let output = piped("check --format json -", function.repeat(3));
        let messages = output.rows("message");
        assert!(
            output.status == 1 && messages.len() == 1 && messages[0].contains("c++filt"),
            "{output:?}"
        );
    }
}

#[test]
fn bad_input_gets_one_short_error() {
    let object =
        [&b"\x7FELF\x02\x01\x01"[..], &(0..=255).cycle().take(4096).collect::<Vec<u8>>()].concat();
    let c = include_bytes!("../../../../tests/samples/packet.c");
    let cut = |text: &'static str, at| &text.as_bytes()[..text.find(at).unwrap()];
    for (name, bytes) in [
        ("object.ll", &object[..]),
        ("object.sil", &object),
        ("source.ll", c),
        ("source.sil", c),
        ("cut.ll", cut(LLVM, "label %done")),
        ("cut.sil", cut(SIL, "= end_cow_mutation")),
        (
            "type.ll",
            b"%T = type { i32, %T }\ndefine void @f() {\n  %s = alloca %T\n  ret void\n}\n",
        ),
    ] {
        let folder = Folder::new().with(name, bytes);
        let output = folder.run(&format!("check --format json {name}"));
        assert_eq!(
            (output.status, output.rows("code")),
            (1, vec!["syntax".into()]),
            "{name}: {output:?}"
        );
        let text = folder.run(&format!("check {name}")).stdout;
        assert!(
            text.len() < 1000 && !text.contains(|c: char| c.is_control() && c != '\n'),
            "{name}: {text}"
        );
    }
}

#[test]
fn types_nest_up_to_a_limit() {
    let check = |depth| {
        let nested = format!("{}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
        piped(
            "check --format json -",
            format!("define void @f() {{\n  %s = alloca {nested}\n  ret void\n}}\n"),
        )
    };
    assert_eq!(check(250).status, 0);
    assert_eq!(check(100_000).rows("code"), ["syntax"]);
}

#[test]
fn a_closed_pipe_is_quiet() {
    // More than a pipe holds, in case another test's child has the reading end for a moment.
    let functions: String = (0..3000).map(|nth| format!("define void @f{nth}() {{\n  %s = alloca i8\n  %t = load i8, ptr %s\n  call void @g(i8 %t)\n  ret void\n}}\n")).collect();
    let folder = Folder::new().with("many.ll", functions);
    for command in [
        "check",
        "show all",
        "show all --format json",
        "top --limit 9000 --format json",
        "opt --passes dse",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            Output::from(folder.command(command).arg("many.ll").stdout(writer).output().unwrap());
        assert_eq!((output.status, output.stderr.as_str()), (0, ""), "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_failed_write_leaves_the_old_file_whole() {
    let text = format!("{LLVM}{}", "; padding\n".repeat(2000));
    let folder = Folder::new().with("costs.ll", &text);
    let script = "trap '' XFSZ; ulimit -f 4; exec \"$0\" opt --passes sroa costs.ll -o costs.ll";
    let mut shell = std::process::Command::new("sh");
    Output::from(shell.args(["-c", script, crate::IRDB]).current_dir(&folder.0).output().unwrap())
        .assert_refused("write");
    assert_eq!(fs::read_to_string(folder.path("costs.ll")).unwrap(), text);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn hostile_names_stay_text() {
    let text = "*** IR Dump After \x1b[2JPass on f ***\n\
        define i8 @\"f\\1B[2J\\22\\0A\"() {\n\"b\\22]; x -> y [\\5C\":\n  %\"s\x1b[2J\" = alloca i8\n  \
        %v = load i8, ptr %\"s\x1b[2J\"\n  ret i8 %v\n}\n";
    let facts = &piped("show cfg --format json -", text).json()[0];
    assert_eq!(facts["function"], "f\x1b[2J\"\n");
    assert_eq!(facts["cfg"], serde_json::json!({"b\"]; x -> y [\\": []}));
    for command in ["check -", "show all -", "top -", "history -", "show cfg --format dot -"] {
        let output = piped(command, text);
        assert!(
            output.stdout.contains("[2J") && !output.stdout.contains('\x1b'),
            "{command}: {output:?}"
        );
    }
    let graph =
        piped("show cfg --format dot -", text).stdout.replace("\\\\", "").replace("\\\"", "");
    let outside_strings: String = graph.split('"').step_by(2).collect();
    assert!(!outside_strings.contains("->") && outside_strings.ends_with("}\n"), "{graph}");
}

#[test]
fn an_attribute_in_a_sil_header_is_not_its_name() {
    let text = "sil [_specialize exported: false, kind: full, where @_noMetadata T : _Class] @real : \
        $@convention(thin) <T> (@in_guaranteed T) -> () {\nbb0(%0 : $*T):\n  %1 = tuple ()\n  return %1\n}\n";
    assert_eq!(piped("show cfg --format json -", text).rows("function"), ["real"]);
}

#[test]
fn an_empty_struct_has_nothing_to_initialize() {
    let check = |members| {
        let text = format!(
            "sil_stage canonical\nstruct S {{\n{members}}}\nsil @f : $@convention(thin) () -> S {{\nbb0:\n  \
             %0 = alloc_stack $S\n  %1 = load %0\n  dealloc_stack %0\n  return %1\n}}\n"
        );
        piped("check --all --format json -", text).rows("code")
    };
    assert!(check("").is_empty());
    assert_eq!(check("  @_hasStorage var x: Int { get set }\n"), ["uninit-read"]);
}

#[test]
fn completions() {
    let output = irdb("completions bash");
    assert!(output.status == 0 && output.stdout.contains("--ignore-optnone"));
}

#[test]
fn unreadable_forms_are_named() {
    for (name, text) in [("input.ll", LLVM), ("input.sil", SIL)] {
        for (bytes, cause) in [
            (text.replace('\n', "\r"), "carriage return alone"),
            (format!("\x7FELF\0{text}"), "binary data"),
        ] {
            let output = Folder::new()
                .with(name, bytes.as_bytes())
                .run(&format!("check --format json {name}"));
            assert_eq!(
                (output.status, output.rows("code")),
                (1, vec!["syntax".into()]),
                "{name}: {output:?}"
            );
            assert!(output.stdout.contains(cause), "{name}: {output:?}");
        }
    }
}

#[test]
fn a_comment_is_a_name_only_above_a_mangled_function() {
    let function = |name| {
        format!("// note\nsil @{name} : $@convention(thin) () -> () {{\nbb0:\n  unreachable\n}}\n")
    };
    let output = Folder::new()
        .with("names.sil", (function("plain") + &function("$s1a4noteyyF")).as_bytes())
        .run("show cfg --format json names.sil");
    assert_eq!(output.rows("demangled"), ["plain", "note"]);
}
