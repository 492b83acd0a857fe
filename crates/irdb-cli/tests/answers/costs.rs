//! `show costs`, `--source` and `top`.

use crate::{Folder, LLVM, Output, irdb, piped, row};

fn costs(output: Output, fields: &str) -> Vec<String> {
    assert_eq!(output.status, 0, "{output:?}");
    output
        .json()
        .iter()
        .flat_map(|facts| facts["costs"].as_array().unwrap())
        .map(|cost| row(cost, fields))
        .collect()
}

fn show(arguments: &str, fields: &str) -> Vec<String> {
    costs(irdb(&format!("show costs --format json {arguments}")), fields)
}

fn top(arguments: &str, fields: &str) -> Vec<String> {
    irdb(&format!("top --format json {arguments}")).rows(fields)
}

#[test]
fn llvm_figures() {
    assert_eq!(
        show("costs.ll", "line kind bytes freq object"),
        [
            "8 stack 8 1.0 spare",
            "9 copy 64 1.0 from",
            "14 heap 24 1.0 cell",
            "19 retain null 1.0 object",
            "27 copy 32 10.0 from",
            "30 copy null 1.0 from",
            "35 stack 16 1.0 slot",
            "37 copy 16 1.0 slot",
            "38 copy 16 1.0 slot",
        ]
    );
}

#[test]
fn llvm_reasons() {
    assert_eq!(
        show("costs.ll", "why")[..5],
        [
            "nothing needs it in memory: SROA would remove it",
            "the callee takes this argument by value, in memory",
            "it escapes: returned on line 15 of the IR",
            "the next use is the return on line 20 of the IR; without ownership, whether that needs the reference is not known",
            "both its source and its destination are memory from outside the function",
        ]
    );
}

#[test]
fn sil_figures() {
    assert_eq!(
        show("costs.sil", "line kind"),
        ["10 retain", "16 copy", "23 retain", "31 retain", "40 heap", "44 heap"]
    );
}

#[test]
fn a_copying_load_names_its_user() {
    assert_eq!(
        show("costs.sil --function read", "why"),
        ["the memory keeps its value, and the return on line 11 of the IR is given one of its own"]
    );
}

#[test]
fn a_retain_forces_an_array_copy_unless_it_is_released_first() {
    assert_eq!(
        show("costs.sil --function mutate", "why"),
        ["this second reference forces a copy of the whole buffer, because the mutation \
          on line 24 of the IR finds it shared"]
    );
    assert!(!show("costs.sil --function balanced", "why")[0].contains("buffer"));
}

#[test]
fn a_box_names_the_closure_that_takes_it_away() {
    assert_eq!(
        show("costs.sil --function counter", "source/variable source/line why"),
        [
            "count 4 the closure at app.swift:5 \
             captures it, and it escapes: returned on line 45 of the IR",
            "- 5 the closure needs a context for its captures, and it escapes: returned on line 45 of the IR",
        ]
    );
}

#[test]
fn an_inlined_cost_is_placed_in_the_users_source() {
    let fields = "source/file source/line inlined_from/0/function inlined_from/1/function";
    assert_eq!(
        show("costs.ll --function inlined", fields),
        ["src/app.c 12 outer -", "src/app.c 11 - -", "src/app.c 12 inner outer"]
    );
}

#[test]
fn a_variable_inlined_from_another_file_is_not_named() {
    assert_eq!(show("costs.ll --function inlined", "source/variable"), ["-"; 3]);
    let one_file = LLVM.replace("lib.h", "src/app.c");
    let output = piped("show costs --format json --function inlined -", one_file);
    assert_eq!(costs(output, "source/variable"), ["theirs"; 3]);
}

#[test]
fn source_picks_functions_and_costs() {
    assert_eq!(show("costs.ll --source app.c:11", "line"), ["37"]);
    assert_eq!(show("costs.ll --source src/app.c:12", "line"), ["35", "38"]);
    assert_eq!(show("costs.ll --source lib.h:31", "line"), ["38"]);
    assert_eq!(show("costs.sil --source app.swift:4", "line"), ["40"]);
    assert_eq!(
        irdb("show cfg --format json costs.ll --source app.c:11").rows("function"),
        ["inlined"]
    );
    irdb("show costs costs.ll --source app.c:99").assert_refused("no code comes from app.c:99");
    irdb("show costs costs.ll --source pp.c:11").assert_refused("no code comes from pp.c:11");
}

#[test]
fn top_ranks_by_weight_or_bytes() {
    assert_eq!(
        top("costs.ll --limit 3", "function weight"),
        ["spin 320.0", "spin 256.0", "by_value 64.0"]
    );
    assert_eq!(top("costs.ll --by bytes --kind copy", "bytes"), ["64", "32", "16", "16", "null"]);
    assert_eq!(top("costs.ll --kind heap", "function"), ["make"]);
    assert!(top("costs.ll --limit 0", "line").is_empty());
}

#[test]
fn ties_keep_the_order_of_file_names_and_lines() {
    for flags in ["--jobs 1", "--jobs 4 --memory 1K"] {
        let retains = |files| top(&format!("--kind retain --limit 3 {flags} {files}"), "file line");
        assert_eq!(retains("costs.ll costs.sil"), ["costs.ll 19", "costs.sil 10", "costs.sil 23"]);
        assert_eq!(retains("costs.sil costs.ll"), retains("costs.ll costs.sil"));
    }
}

#[test]
fn top_as_a_table() {
    let output = piped("top --limit 1 -", LLVM.replace("i64 24", "i64 4104"));
    let table = "\
WEIGHT  KIND  BYTES  FREQ  IR          WHAT
4104    heap  4104   1     <stdin>:14  %cell
    in make
    it escapes: returned on line 15 of the IR
";
    assert_eq!(output.stdout, table);
    assert_eq!(output.stderr, "showed 1 of 9 costs in 5 functions (--limit shows more)\n");
    assert_eq!(irdb("top costs.ll").stderr, "showed 9 of 9 costs in 5 functions\n");
}

#[test]
fn top_says_what_it_left_out() {
    let folder =
        Folder::new().with("broken.ll", "define void @broken() {\n  br label %missing\n}\n");
    let output = folder.run("top --format json --limit 1 broken.ll costs.ll");
    assert_eq!((output.status, output.rows("function")), (1, vec!["spin".into()]));
    assert!(output.stderr.contains("left out 1 with errors"), "{output:?}");
}
