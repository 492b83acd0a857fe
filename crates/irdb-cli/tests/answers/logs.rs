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
  LINE  STACK  HEAP  COPY  RETAIN  ERRORS  PASS
  2     0      0     0     1       0       before DiagnoseInvalidEscapingCaptures
  18    0      0     0     0       0       CopyPropagation
  24    0      0     0     1       1       SILCombine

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
