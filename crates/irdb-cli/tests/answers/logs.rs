//! Pass logs, crash logs and demangled SIL.

use crate::{LLVM, irdb, piped};

const LLVM_LOG: &str = include_str!("../../../../tests/samples/llvm-passes.log");
const SIL_LOG: &str = include_str!("../../../../tests/samples/sil-passes.log");
const LEAK: &str = "\
sil [ossa] @f : $@convention(thin) (@owned Node) -> () {
bb0(%0 : @owned $Node):
  %1 = tuple ()
  return %1
}
";

#[test]
fn llvm_history_skips_repeats_loop_fragments_and_machine_code() {
    for log in [LLVM_LOG.into(), LLVM_LOG.replace("; ***", "***"), LLVM_LOG.replace('\n', "\r\n")] {
        let output = piped("history --format json -", log);
        assert_eq!(
            output.rows("function line stack errors pass"),
            [
                "f 5 1 0 Annotation2MetadataPass",
                "g 12 1 0 Annotation2MetadataPass",
                "f 25 0 0 SROAPass",
                "f 48 0 1 GVNPass",
                "f 52 0 1 InstCombinePass",
            ]
        );
        assert_eq!(output.status, 1);
    }
    let sound = piped("history --format json --function g -", LLVM_LOG);
    assert_eq!((sound.status, sound.rows("line")), (0, vec!["12".into()]));
}

#[test]
fn sil_history_ignores_comments() {
    let output = piped("history -", SIL_LOG);
    let table = "\
function f
  LINE  INSTRUCTIONS  STACK  HEAP  COPY  RETAIN  ERRORS  PASS
  2     3             0      0     0     1       0       before DiagnoseInvalidEscapingCaptures
  18    1             0      0     0     0       0       CopyPropagation
  24    2             0      0     0     1       1       SILCombine

";
    assert_eq!(output.stdout, table);
    assert_eq!(output.stderr, "showed 3 of 4 dumps; the others changed nothing\n");
}

#[test]
fn print_changed() {
    let start = "*** IR Dump At Start ***\ndefine void @f() {\n  %s = alloca i32\n  ret void\n}\n\
        *** IR Dump After SimplifyCFGPass on f omitted because no change ***\n\
        *** IR Pass PassManager<Function> on f ignored ***\n\
        *** IR Dump After SROAPass on f ***\n";
    let whole =
        piped("history --format json -", format!("{start}define void @f() {{\n  ret void\n}}\n"));
    assert_eq!(whole.rows("pass stack"), ["start 1", "SROAPass 0"]);
    for command in ["history -", "check -", "top -"] {
        piped(command, format!("{start} \n-  %s = alloca i32\n   ret void\n"))
            .assert_refused("holds diffs");
    }
}

#[test]
fn check_names_the_first_pass_once() {
    let check = |log| piped("check --format json -", log).rows("line code pass");
    assert_eq!(check(LLVM_LOG), ["49 undefined-value GVNPass"]);
    assert_eq!(check(SIL_LOG), ["25 leak SILCombine"]);
    assert!(piped("check -", LLVM_LOG).stdout.contains("first seen at this pass: GVNPass"));
}

#[test]
fn at_picks_a_dump() {
    let at = |flags, log| piped(&format!("show costs --format json --function f {flags} -"), log);
    assert_eq!(at("--at SimplifyCFGPass", LLVM_LOG).rows("costs/0/line"), ["19"]);
    assert_eq!(at("--at sroa", LLVM_LOG).rows("costs"), ["[]"]);
    assert_eq!(at("--at DiagnoseInvalidEscapingCaptures", SIL_LOG).rows("costs/0/line"), ["12"]);
    assert_eq!(at("--at copy-propagation", SIL_LOG).rows("costs"), ["[]"]);
    assert_eq!(at("", SIL_LOG).rows("costs/0/line"), ["26"]);
    at("--at LICMPass", LLVM_LOG).assert_refused("no dump after `LICMPass`");
    piped("show costs --at sroa -", LLVM).assert_refused("--at needs a pass log");
}

#[test]
fn a_dump_sees_the_modules_declarations() {
    let output = piped("show escape --format json --function g --at sroa -", LLVM_LOG);
    assert_eq!(output.rows("escape/0/line escape/0/escapes"), ["30 false"]);
}

#[test]
fn a_module_has_no_history_and_a_log_is_not_rewritten() {
    irdb("history costs.ll").assert_refused("not a pass log");
    piped("opt --passes sroa -", LLVM_LOG).assert_refused("log, not a module");
    piped("opt --passes drop-copies -", SIL_LOG).assert_refused("log, not a module");
}

#[test]
fn crash_log() {
    let log = format!(
        "SIL verification failed: a value is never consumed\nIn function:\n{LEAK}\
         Stack dump:\n0.\tProgram arguments: swift-frontend -c app.swift\n1.\tWhile verifying SIL function \"@f\".\n"
    );
    assert_eq!(piped("check --format json -", log).rows("function line code pass"), ["f 4 leak -"]);
}

#[test]
fn demangled_sil_is_read_and_not_rewritten() {
    let function =
        LEAK.replace("@f", "@closure #1 (Swift.Int) -> () in app.run(with: Swift.Int) -> ()");
    let text = function.repeat(2);
    let name = "closure #1 (Swift.Int) -> () in app.run(with: Swift.Int) -> ()";
    assert_eq!(
        piped("check --format json -", &text).rows("line code function"),
        [format!("2 leak {name}"), format!("7 leak {name}")]
    );
    piped("opt --passes drop-copies -", text).assert_refused("demangler");
}

/// A log of `-print-changed`, in which two loop passes come between the whole dumps of `f`.
const LOOP_LOG: &str = "\
*** IR Dump At Start ***
define void @f(ptr %p) {
  ret void
}
define void @g() {
  ret void
}
*** IR Dump After LICMPass on loop %l in function f omitted because no change ***
*** IR Dump After LoopIdiomRecognizePass on loop %l in function f ***

; Loop:
l:
  br label %l
*** IR Pass LoopDeletionPass invalidated ***
*** IR Pass PassManager<Loop, LoopAnalysisManager> invalidated ***
*** IR Dump After GVNPass on g ***
define void @g() {
  unreachable
}
*** IR Dump After GVNPass on f ***
define void @f(ptr %p) {
  store i8 0, ptr %p
  ret void
}
*** IR Dump After GVNPass on f ***
define void @f(ptr %p) {
  store i8 1, ptr %p
  ret void
}
*** IR Dump After Loop Strength Reduction (loop-reduce) ***

; Loop:
l:
  br label %l
";

#[test]
fn loop_passes_are_named_at_the_next_dump_of_their_function() {
    assert_eq!(
        piped("history --format json -", LOOP_LOG)
            .rows("function instructions unseen unseen_later"),
        [
            "f 1 [] -",
            "g 1 [] -",
            "g 1 [] -",
            r#"f 2 ["LoopIdiomRecognizePass","LoopDeletionPass"] -"#,
            r#"f 2 [] ["Loop Strength Reduction"]"#,
        ]
    );
    let text = piped("history -", LOOP_LOG);
    assert!(text.stdout.contains("GVNPass#1, or unseen: LoopIdiomRecognizePass, LoopDeletionPass"));
    assert!(text.stderr.contains("-print-loop-func-scope"));
    piped("show cfg --at LoopIdiomRecognize -", LOOP_LOG).assert_refused("-print-loop-func-scope");
}

#[test]
fn a_finding_names_the_unseen_passes() {
    let found = piped("check --format json -", LLVM_LOG);
    assert_eq!(found.rows("pass unseen"), [r#"GVNPass ["LICMPass"]"#]);
}

#[test]
fn at_picks_one_run_of_a_pass() {
    let at = |pass| piped(&format!("history --format json --function f --at {pass} -"), LOOP_LOG);
    assert_eq!(at("gvn").rows("line run"), ["21 1", "26 2"]);
    assert_eq!(at("gvn#1").rows("line"), ["21"]);
    at("gvn#3").assert_refused("the last is `gvn#2`");
    assert_eq!(at("gvn#0").status, 2);
    let shown = piped("show cfg --format json --at gvn#2 -", LOOP_LOG);
    assert_eq!(shown.rows("function"), ["f"]);
}

/// The removed and added lines between two bodies of one function.
fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let dump = |body| format!("*** IR Dump After P on f ***\ndefine i8 @f(i8 %0) {{\n{body}}}\n");
    let output = piped("history --diff -", dump(before) + &dump(after));
    output.stdout.lines().filter(|line| line.starts_with(['-', '+'])).map(str::to_owned).collect()
}

#[test]
fn a_diff_leaves_out_renumbering_but_no_changed_operand() {
    let before = "%2 = mul i8 %0, 3\n%3 = add i8 %0, 1\nbr label %4\n4: ; preds = %1\nret i8 %3\n";
    let after = "%2 = add i8 %0, 1\nbr label %3\n3:\nret i8 %2\n";
    assert_eq!(changed_lines(before, after), ["-%2 = mul i8 %0, 3"]);
    assert_eq!(
        changed_lines(&before.replace("ret i8 %3", "ret i8 %2"), after),
        ["-%2 = mul i8 %0, 3", "-ret i8 %2", "+ret i8 %2"]
    );
    let json = piped("history --diff --format json --at gvn#2 -", LOOP_LOG);
    assert_eq!(json.rows("diff/0/old_line diff/0/new_line diff/0/lines/2/change"), ["21 26 added"]);
}

#[test]
fn interleaved_dumps_get_one_message() {
    let torn = LLVM_LOG.replace("SROAPass on g", "SROAPass; *** IR Dump After  on gGVNPass");
    let inside_code = LLVM_LOG.replace("%w = add", "%w = ; *** IR Dump After GVNPass on g ***");
    let swapped = LLVM_LOG.replace("SROAPass on f", "SROAPass on g");
    for log in [torn, inside_code, swapped] {
        for command in ["history -", "check -", "top -", "show cfg -"] {
            piped(command, &log).assert_refused("are interleaved");
        }
    }
    let quoted = LLVM_LOG.replace("declare", "@s = constant [12 x i8] c\"*** IR Dump \"\ndeclare");
    assert_eq!(piped("history --format json -", quoted).json().len(), 5);
}

#[test]
fn a_log_without_a_function_says_how_to_print_one() {
    let llvm = |program| {
        format!(
            "Stack dump:\n0.\tProgram arguments: /bin/{program} a\n\
             1.\tRunning pass \"gvn\" on function \"run\"\n"
        )
    };
    let cases = [
        (llvm("clang-22"), "with -mllvm -print-before-all -mllvm '-filter-print-funcs=run'"),
        (llvm("opt"), "with -print-before-all '-filter-print-funcs=run'"),
        (llvm("opt").replace("run\"", "a\x1b b\""), "with -print-before-all\n"),
        ("rustc-LLVM ERROR: Cannot select\n".into(), "-C llvm-args=-print-before-all"),
        ("Begin Error in Function: '$s1a'\n".into(), "-Xllvm '-sil-print-function=$s1a'"),
        ("*** IR Dump After LICMPass on l ***\n; Loop:\n".into(), "-print-loop-func-scope"),
    ];
    for (log, advice) in cases {
        piped("check -", &log).assert_refused(advice);
        piped("history -", &log).assert_refused(advice);
    }
}

#[test]
fn metadata_and_attributes_are_those_of_the_last_module() {
    let banner =
        |pass: &str, subject: &str| format!("; *** IR Dump After {pass} on {subject} ***\n");
    let function = |node: u32| {
        format!(
            "define void @f() !dbg !1 {{\n  %p = call ptr @malloc(i64 4), !dbg !{node}\n  \
             call void @keep(ptr %p)\n  ret void\n}}\n"
        )
    };
    let module = |pass, attributes: &str, lines: &[u32]| {
        let mut text = banner(pass, "[module]") + &function(2);
        text += "declare ptr @malloc(i64)\ndeclare void @keep(ptr) #0\n";
        text += &format!("attributes #0 = {{ nounwind {attributes} }}\n");
        text += "!0 = !DIFile(filename: \"a.c\", directory: \"/src\")\n";
        text += "!1 = distinct !DISubprogram(name: \"f\", file: !0, line: 1)\n";
        for (node, line) in (2..).zip(lines) {
            text += &format!("!{node} = !DILocation(line: {line}, column: 1, scope: !1)\n");
        }
        text
    };
    let log = [
        module("FirstPass", "willreturn memory(none)", &[70, 80, 90]),
        module("SecondPass", "", &[7, 8]),
        banner("SamePass", "f") + &function(2),
        banner("RenumberedPass", "f") + &function(3),
    ]
    .concat();
    let facts = |pass| piped(&format!("show escape --format json --at {pass} -"), &log);
    for (pass, expected) in [("second", "true 7"), ("same", "true 7"), ("renumbered", "true -")] {
        assert_eq!(facts(pass).rows("escape/0/escapes escape/0/source/line"), [expected], "{pass}");
    }
    assert_eq!(piped("top --format json -", &log).rows("kind source/line"), ["heap -"]);
}

#[test]
fn attribute_groups_belong_to_the_last_dump_of_the_module() {
    let function = |pass: &str, group: &str| {
        format!(
            "; *** IR Dump After {pass} on f ***\n\
            define ptr @f(i64 %n) {{\n  %p = call ptr @g(i64 %n) {group}\n  ret ptr %p\n}}\n"
        )
    };
    let module = |pass: &str, rest: &str| {
        format!("; *** IR Dump After {pass} on [module] ***\nsource_filename = \"a.c\"\n{rest}")
    };
    let groups = "attributes #0 = { allockind(\"alloc\") allocsize(0) }\n";
    let own = function("", "#0");
    let last = module("Last", &format!("{}{groups}", own.split_once('\n').unwrap().1));
    let heap = |log: String| piped("history --format json -", log).rows("pass heap");

    let around = [function("Before", "cold #0"), last.clone(), function("After", "nounwind #0")];
    assert_eq!(heap(around.concat()), ["Before 0", "Last 1", "After 0"]);

    // A declaration that the last dump lacks has the numbers of its own.
    let first = module("First", "declare ptr @g(i64) #0\nattributes #0 = { nounwind }\n");
    assert_eq!(heap([first, function("Before", ""), last].concat()), ["Before 0", "Last 1"]);
}
