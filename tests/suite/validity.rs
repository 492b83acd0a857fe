//! What LLVM rejects gets one error, and what it accepts gets none however it is spaced.

use expect_test::expect;
use irdb::Severity;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

const GRAMMAR: &str = include_str!("../samples/grammar.ll");

/// The errors after each slip, which replaces the one place in the sample that reads `old`.
fn slips(changes: &[(&str, &str)]) -> String {
    let mut report = String::new();
    for (old, new) in changes {
        assert_eq!(GRAMMAR.matches(old).count(), 1, "places that read {old:?}");
        let found = Fixture::new(&GRAMMAR.replace(old, new)).findings(Severity::Warning);
        let mut messages = found.lines().filter(|line| !line.starts_with(' '));
        let first = messages.next().unwrap_or_else(|| panic!("no error for {new:?}"));
        assert_eq!(messages.next(), None, "a second error for {new:?}");
        report += &format!("{}\n", first.split_once(' ').unwrap().1);
    }
    report
}

/// A module whose function has these statements, and then returns.
fn module_with(statements: &str) -> String {
    format!(
        "source_filename = \"test\"
        @g = global i32 0
        @h = global i32 0
        @.str.1 = global i32 0
        define void @f(ptr %p, <2 x i32> %v) {{
        e:
          {statements}
          ret void
        }}"
    )
}

/// The one error of each `wrong` case. The `right` ones must have none.
fn verdicts(module: fn(&str) -> String, wrong: &[&str], right: &[&str]) -> String {
    for case in right {
        assert_eq!(Fixture::new(&module(case)).findings(Severity::Error), "", "{case}");
    }
    let mut report = String::new();
    for case in wrong {
        let found = Fixture::new(&module(case)).findings(Severity::Error);
        let messages: Vec<_> = found.lines().filter(|line| !line.starts_with(' ')).collect();
        assert_eq!(messages.len(), 1, "errors for {case:?}");
        report += &format!("{}\n", messages[0].split_once(' ').unwrap().1);
    }
    report
}

#[test]
fn phi_constants_for_one_predecessor() {
    let module = |phi: &str| module_with(&format!("br i1 true, label %n, label %n n: phi {phi}"));
    let wrong = [
        "float [1.0, %e], [2.0, %e]",
        "float [0.0, %e], [-0.0, %e]",
        "ptr [@g, %e], [@h, %e]",
        "ptr [@g, %e], [null, %e]",
        "i32 [undef, %e], [poison, %e]",
    ];
    let right = [
        "float [1.0, %e], [0x3FF0000000000000, %e]",
        "float [0.0, %e], [zeroinitializer, %e]",
        "half [1.0, %e], [0xH3C00, %e]",
        "ptr [@g, %e], [@\"g\", %e]",
        "ptr [@g, %e], [getelementptr (i8, ptr @g, i64 0), %e]",
        "ptr [@.str.1, %e], [@.str.1, %e]",
        "i32 [poison, %e], [poison, %e]",
    ];
    expect![[r#"
        Error invalid: this phi has two different values for `%e`
        Error invalid: this phi has two different values for `%e`
        Error invalid: this phi has two different values for `%e`
        Error invalid: this phi has two different values for `%e`
        Error invalid: this phi has two different values for `%e`
    "#]]
    .assert_eq(&verdicts(module, &wrong, &right));
}

#[test]
fn shuffle_masks() {
    let module = |mask: &str| {
        module_with(&format!("shufflevector <2 x i32> %v, <2 x i32> %v, <2 x i32> {mask}"))
    };
    let wrong = ["<i32 poison, i32 4>", "<i32 -1, i32 0>", "splat (i32 4)"];
    let right = ["<i32 3, i32 undef>", "<i32 4294967296, i32 0>", "splat (i32 3)"];
    expect![[r#"
        Error invalid: the two vectors have lanes 0 to 3, and no lane 4
        Error invalid: the two vectors have lanes 0 to 3, and no lane -1
        Error invalid: the two vectors have lanes 0 to 3, and no lane 4
    "#]]
    .assert_eq(&verdicts(module, &wrong, &right));
}

#[test]
fn narrow_and_wide_floats_and_cast_expressions() {
    let module = |constant: &str| module_with(&format!("store {constant}, ptr %p"));
    let wrong = [
        "half 1.0e10",
        "half 0.1",
        "half 0x3E60000000000000",
        "bfloat 257.0",
        "x86_fp80 1.0",
        "fp128 0x3FF0000000000000",
        "i32 ptrtoint (ptr @g to i64)",
        "ptr addrspacecast (ptr @g to ptr addrspace(1))",
    ];
    let right = [
        "half 65504.0",
        "half -0.0",
        "half 0x3E70000000000000",
        "half 0x7FF0000000000000",
        "bfloat 256.0",
        "x86_fp80 0xK3FFF8000000000000000",
        "i32 trunc (i64 ptrtoint (ptr @g to i64) to i32)",
        "ptr bitcast (i32* @g to i8*)",
    ];
    expect![[r#"
        Error invalid: this constant cannot have the type `half`, which cannot hold it exactly
        Error invalid: this constant cannot have the type `half`, which cannot hold it exactly
        Error invalid: this constant cannot have the type `half`
        Error invalid: this constant cannot have the type `bfloat`, which cannot hold it exactly
        Error invalid: this constant cannot have the type `x86_fp80`, whose numbers are written in a hexadecimal form of its own
        Error invalid: this constant cannot have the type `fp128`, whose numbers are written in a hexadecimal form of its own
        Error invalid: the result of this cast must have the type `i32`, and not `i64`
        Error invalid: the result of this cast must have the type `ptr`, and not `ptr addrspace(1)`
    "#]].assert_eq(&verdicts(module, &wrong, &right));
}

#[test]
fn the_width_of_an_address() {
    let module = |first_line: &str| {
        format!("{first_line}\ndefine void @f(ptr %p) #0 {{ ptrtoaddr ptr %p to i32 ret void }}")
    };
    let wrong = ["attributes #0 = { nounwind }"];
    let right = [
        "target datalayout = \"p:64:64:64:32\" attributes #0 = { nounwind }",
        "target triple = \"i386-linux-gnu\" attributes #0 = { nounwind }",
        "; an excerpt",
    ];
    expect![[r#"
        Error invalid: `ptrtoaddr` cannot convert `ptr` to `i32`: it gives an integer as wide as an address
    "#]].assert_eq(&verdicts(module, &wrong, &right));
}

#[test]
fn callees_of_musttail_and_callbr() {
    let wrong = [
        "musttail call void %p(ptr %p)",
        "musttail call void %p()",
        "callbr void @f(ptr %p, <2 x i32> %v) to label %n [] n:",
        "callbr void %p() to label %n [] n:",
    ];
    let right = [
        "musttail call void %p(ptr null, <2 x i32> <i32 1, i32 2>)",
        "musttail call void @llvm.donothing()",
        "callbr void @llvm.amdgcn.kill(i1 true) to label %n [label %k] k: unreachable n:",
    ];
    expect![[r#"
        Error invalid: a `musttail` callee needs as many parameters as its caller: 2, and not 1
        Error invalid: a `musttail` callee needs as many parameters as its caller: 2, and not 0
        Error invalid: `callbr` can call only inline assembly or an intrinsic
        Error invalid: `callbr` can call only inline assembly or an intrinsic
    "#]]
    .assert_eq(&verdicts(module_with, &wrong, &right));

    let module = |convention: &str| {
        format!(
            "define {convention} void @f(ptr %p) {{ musttail call {convention} void %p() ret void }}"
        )
    };
    expect![[r#"
        Error invalid: a `musttail` callee needs as many parameters as its caller: 1, and not 0
    "#]]
    .assert_eq(&verdicts(module, &["fastcc"], &["tailcc", "swifttailcc", "cc 18"]));
}

#[test]
fn the_sample_is_valid() {
    assert_eq!(Fixture::new(GRAMMAR).findings(Severity::Warning), "");
}

#[test]
fn operand_and_result_types() {
    expect![[r#"
        Error invalid: `%sum` has the type `i32`, and is used as `i64`
        Error invalid: the operands of `fdiv` must have a floating-point type, and not `i32`
        Error invalid: `udiv` does not take this flag
        Error invalid: `%4` has the type `i64`, and is used as `i32`
        Error invalid: the operands of `fcmp` must have a floating-point type, and not `i16`
        Error syntax: expected a comparison such as `oeq` or `ult`, found `eq`
        Error invalid: fast-math flags need a floating-point result, and not `i32`
        Error invalid: the last operand of `select` must have the type `i32`, and not `i1`
        Error invalid: the condition must have the type `<2 x i1>`, and not `<2 x i32>`
        Error invalid: this returns `i32`, and the function is declared to return `void`
        Error invalid: the condition must have the type `i1`, and not `i32`
        Error invalid: the number of arguments is 2, and the call's type asks for 1
        Error invalid: argument 2 must have the type `i64`, and not `i32`
        Error invalid: `%0` has the type `i32`, and is used as `ptr`
    "#]]
    .assert_eq(&slips(&[
        ("udiv exact i32", "udiv exact i64"),
        ("udiv exact i32", "fdiv i32"),
        ("udiv exact", "udiv nsw"),
        ("%4 = phi i32", "%4 = phi i64"),
        ("icmp samesign ult i16", "fcmp ult i16"),
        ("fcmp ord", "fcmp eq"),
        ("select i1 %either", "select fast i1 %either"),
        ("i32 %a, i32 %both", "i32 %a, i1 %c"),
        ("select <2 x i1> %mask", "select <2 x i32> %half"),
        ("define i32 @integers", "define void @integers"),
        ("br i1 %7", "br i32 %6"),
        ("call i32 (ptr, ...)", "call i32 (ptr)"),
        ("call i32 (ptr, ...)", "call i32 (ptr, i64)"),
        ("@print(ptr @text", "%0(ptr @text"),
    ]));
}

#[test]
fn constants() {
    expect![[r#"
        Error invalid: this constant cannot have the type `i32`
        Error invalid: this constant cannot have the type `i32`
        Error invalid: this constant cannot have the type `float`, which cannot hold it exactly: write `0x3FB99999A0000000`
        Error invalid: this constant cannot have the type `float`: write it with a decimal point
        Error invalid: this constant cannot have the type `half`
        Error invalid: a member of this constant must have the type `ptr`, and not `i64`
        Error invalid: `%pair` has 2 members, and this constant 1
        Error invalid: this constant cannot have the type `%packed`
        Error invalid: this constant cannot have the type `[4 x i16]`
    "#]].assert_eq(&slips(&[
        ("%a, -1", "%a, 1.0"),
        ("%a, -1", "%a, null"),
        ("2.5e+00", "0.1"),
        ("2.5e+00", "2"),
        ("0xH3C00", "0xK3C00"),
        ("{ i32 1, ptr @text }", "{ i32 1, i64 0 }"),
        ("{ i32 1, ptr @text }", "{ i32 1 }"),
        ("<{ i8 1, i64 2 }>", "{ i8 1, i64 2 }"),
        ("[i16 1, i16 2, i16 3, i16 4]", "c\"abcd\""),
    ]));
}

#[test]
fn casts() {
    expect![[r#"
        Error invalid: `sext` cannot convert `i32` to `i8`: it takes an integer to a wider one
        Error invalid: `fptrunc` cannot convert `float` to `double`: it takes a floating-point number to a narrower one
        Error invalid: `bitcast` cannot convert `i32` to `double`: it keeps the number of bits
        Error invalid: `bitcast` cannot convert `i64` to `ptr`: pointers convert to other types only by `ptrtoint` and `inttoptr`
        Error invalid: `bitcast` cannot convert `ptr` to `ptr addrspace(1)`: only `addrspacecast` changes the address space
        Error invalid: `bitcast` cannot convert `<vscale x 2 x i64>` to `<4 x i32>`: it keeps the number of bits
        Error invalid: `ptrtoint` cannot convert `<2 x ptr>` to `<4 x i64>`: it keeps the number of lanes
    "#]].assert_eq(&slips(&[
        ("%b to i128", "%b to i8"),
        ("fpext float", "fptrunc float"),
        ("sitofp i32", "bitcast i32"),
        ("inttoptr", "bitcast"),
        ("addrspacecast", "bitcast"),
        ("to <vscale x 4 x i32>", "to <4 x i32>"),
        ("%pointers to <2 x i64>", "%pointers to <4 x i64>"),
    ]));
}

#[test]
fn indexes_and_memory() {
    expect![[r#"
        Error invalid: `%pair` has no field 2
        Error invalid: a struct's field must be picked by a constant `i32`
        Error invalid: `ptr` has no parts to index
        Error invalid: `{ i64, i1 }` has no member 2
        Error invalid: the new member must have the type `i32`, and not `ptr`
        Error invalid: the new lane must have the type `i32`, and not `ptr`
        Error invalid: the mask must have the type `<2 x i32>`, and not `<2 x i8>`
        Error invalid: an alignment must be a power of two, up to 2^32
        Error invalid: `void` has no size, so it cannot be in memory
        Error invalid: the address must have a pointer type, and not `i64`
        Error invalid: the ordering `acquire` is not allowed here
        Error invalid: an atomic load or store must state its alignment
        Error invalid: the operand must have a floating-point type, and not `i64`
        Error invalid: the ordering `monotonic` is not allowed here
    "#]]
    .assert_eq(&slips(&[
        ("i64 %n, i32 1", "i64 %n, i32 2"),
        ("i64 %n, i32 1", "i64 %n, i64 1"),
        ("i64 %n, i32 1", "i64 %n, i32 1, i32 0"),
        ("%swap, 0", "%swap, 2"),
        ("%loaded, 1", "%loaded, 0"),
        ("i32 %lane, i32 0", "ptr %base, i32 0"),
        ("<2 x i32> <i32 0, i32 poison>", "<2 x i8> <i8 0, i8 1>"),
        ("%pair, align 8", "%pair, align 6"),
        ("alloca %packed", "alloca void"),
        ("%pair, ptr %slot\n  %result", "%pair, i64 %n\n  %result"),
        ("%p release, align 8", "%p acquire, align 8"),
        ("%p release, align 8", "%p release"),
        ("atomicrmw add", "atomicrmw fadd"),
        ("fence seq_cst", "fence monotonic"),
    ]));
}

#[test]
fn phis_and_branches() {
    expect![[r#"
        Error invalid: this phi has no value for `%2`, which branches to `%8`
        Error invalid: this phi needs an entry for each edge from `%2`: 2, and not 1
        Error invalid: this phi has two different values for `%2`
        Error invalid: this phi lists `%5`, which does not branch to `%8`
        Error invalid: `%2` is the entry block, which nothing may branch to
        Error invalid: a phi must come before the other instructions of its block
        Error invalid: this `switch` already has a case for 1
        Error invalid: this case must have the type of the value, `i32`
        Error invalid: a case must be an integer constant
        Error invalid: this must return the result of the `musttail` call
        Error invalid: only a `ret` may follow a `musttail` call
    "#]]
    .assert_eq(&slips(&[
        (", [ 0, %2 ]", ""),
        ("[ 1, %2 ], [ 1, %2 ]", "[ 1, %2 ]"),
        ("[ 1, %2 ], [ 1, %2 ]", "[ 1, %2 ], [ 2, %2 ]"),
        ("label %3, label %8\n", "label %3, label %5\n"),
        ("label %3, label %8\n", "label %3, label %2\n"),
        ("  %9 = phi", "  fence acquire\n  %9 = phi"),
        ("i32 3, label", "i32 1, label"),
        ("i32 3, label", "i8 3, label"),
        ("i32 3, label", "i32 %0, label"),
        ("  ret i32 %10", "  ret i32 %9"),
        ("  ret i32 %10", "  unreachable"),
    ]));
}

#[test]
fn exceptions() {
    expect![[r#"
        Error invalid: a function that handles exceptions needs a `personality`
        Error invalid: an exception leads to `%done`, so it must start with `landingpad` or `catchswitch` or `cleanuppad`
        Error invalid: `%pad` starts with `landingpad`, so only an exception may lead there
        Error invalid: only phis may come before this instruction in its block
        Error invalid: a `landingpad` needs `cleanup`, or a `catch` or `filter` clause
        Error invalid: a function's exceptions must all have one type, and the one before is `{ ptr, i32 }`
        Error invalid: an exception leads to `%last`, so it must start with `catchpad`
        Error invalid: this must be the result of `catchpad`
    "#]].assert_eq(&slips(&[
        ("@landing() personality ptr @personality", "@landing()"),
        ("%done unwind label %pad", "%done unwind label %done"),
        ("%try [label %done]", "%try [label %pad]"),
        ("  %caught =", "  call void @work()\n  %caught ="),
        (" cleanup catch ptr null filter [0 x ptr] zeroinitializer", ""),
        ("resume { ptr, i32 } %caught", "resume i32 %got"),
        ("[label %handler]", "[label %last]"),
        ("catchret from %catch", "catchret from %switch"),
    ]));
}

#[test]
fn names_and_numbers() {
    expect![[r#"
        Error invalid: `%8` comes after `%70`, and numbers must rise
        Error redefinition: `%sum` is defined twice
        Error redefinition: `@table` is defined or declared twice
        Error redefinition: `@work` is defined or declared twice
        Error redefinition: `@landing` is defined or declared twice
        Error redefinition: `%word` is defined or declared twice
        Error redefinition: `!1` is defined or declared twice
        Warning undefined-callee: this module neither defines nor declares `@pirnt`
        Error syntax: expected a value, found `,`
    "#]]
    .assert_eq(&slips(&[
        ("%7 = icmp", "%70 = icmp"),
        ("%quotient = udiv", "%sum = udiv"),
        ("@text = constant", "@table = global i8 0\n@text = constant"),
        ("declare void @work()", "declare void @work()\ndeclare void @work()"),
        ("declare void @work()", "declare void @work()\ndeclare i32 @landing()"),
        ("%word = type i64", "%word = type i64\n%word = type i64"),
        ("%word = type i64", "%word = type i64\n!1 = !{}\n!1 = !{}"),
        ("@print(ptr @text", "@pirnt(ptr @text"),
        ("extractvalue { i64, i1 }", "extractvalue i64, i1 }"),
    ]));
}

#[test]
fn pasted_text_is_refused_by_name() {
    expect![[r#"
        Error syntax: expected a type, found a non-breaking space (replace it with a plain space)
        Error syntax: expected an instruction, found a terminal's colour code (save the output without colours)
        Error syntax: expected a top-level item of LLVM IR, found a non-breaking space (replace it with a plain space)
        Error syntax: expected assembly text, found a typographic quotation mark (replace it with `"`)
        Error syntax: this comment does not end
    "#]].assert_eq(&slips(&[
        ("freeze i32", "freeze\u{a0}i32"),
        ("freeze i32", "\x1b[0;32mfreeze i32"),
        ("declare void @work()", "\u{a0}declare void @work()"),
        ("asm \"\"", "asm \u{201c}\u{201d}"),
        ("define void @funclets", "/* define void @funclets"),
    ]));
}

#[test]
fn excerpts_stay_quiet() {
    // `%size` and `%node` may be any types at all.
    let excerpt = r"
        define %size @f(ptr %p, i64 %n) {
          %next = getelementptr %node, ptr %p, i32 0, i32 7, i64 %n
          %len = load %size, ptr %next
          %sum = add i64 %len, %n
          call void @elsewhere(%node { i8 1 })
          ret i64 %sum
        }
        ";
    check_findings(excerpt, expect![""]);
    // The top of a module, without the declarations and attributes at its end.
    let head = r#"
        source_filename = "cut.c"
        define void @f() #0 {
          call void @below()
          ret void
        }
        "#;
    check_findings(head, expect![""]);
}

#[test]
fn valid_corners_of_the_grammar() {
    let text = r#"
        /* define void @f() { is commented out
        define void @g() {
        } */
        define float @f(<4x float> %v, i32 %n)
        sanitize_address {
          call void @llvm.note(metadata i32 %later)
          %later = add i32%n,-1, !note ! 0 /* }
        declare void @inside() */
          %1 = select i1true, double-1.0, double 2.0
          %2 = fptrunc double %1to float
          call void asm "{
        }", ""()
          ret float %2
        }
        !0 = !{}
        "#;
    check(
        &[cfg],
        text,
        expect![[r#"
        f
          0 ->
    "#]],
    );
}

/// The file is split in blocks, and this comment holds the start of an item in several.
#[test]
fn a_comment_may_span_the_whole_file() {
    let dead = "define void @dead() {\n  ret void\n}\n".repeat(40_000);
    let text = format!("/*\n{dead}*/\ndefine void @live() {{\n  ret void\n}}\n");
    let mut fixture = Fixture::sound(&text);
    assert_eq!(fixture.functions().len(), 1);

    let mut small = Fixture::sound(GRAMMAR);
    small.replace("define double @floats", "/* define double @floats");
    assert_eq!(small.functions().len(), 1);
    small.replace("define i32 @landing", "*/ define i32 @landing");
    assert_eq!((small.functions().len(), small.findings(Severity::Error).as_str()), (3, ""));

    fixture.replace("*/", "");
    assert_eq!(fixture.findings(Severity::Error), "1:1 Error syntax: this comment does not end\n");
}

#[test]
fn so_may_one_in_sil() {
    let function = |name: &str| format!("sil @{name} : $() -> () {{\nbb0:\n  unreachable\n}}\n");
    let text = format!("/*\n{}*/\n{}", function("dead").repeat(40_000), function("live"));
    let fixture = Fixture::named("test.sil", &text);
    assert_eq!((fixture.functions().len(), fixture.findings(Severity::Error).as_str()), (1, ""));

    let mut small = Fixture::named("test.sil", &["a", "b", "c", "d", "e"].map(function).concat());
    small.replace("sil @b", "/* sil @b");
    assert_eq!(small.findings(Severity::Error), "5:1 Error syntax: this comment is never closed\n");
    small.replace("sil @e", "*/\nsil @e");
    assert_eq!((small.functions().len(), small.findings(Severity::Error).as_str()), (2, ""));
}

#[test]
fn nothing_is_assumed_of_a_layout_that_the_file_lacks() {
    let body = r"
        define i32 @f() {
          %a = alloca [16 x i8]
          %field = getelementptr { i32, i64 }, ptr %a, i32 0, i32 1
          store i64 7, ptr %field
          %byte = getelementptr i8, ptr %a, i64 8
          store ptr null, ptr %byte
          %lane = getelementptr <4 x i24>, ptr %a, i64 0, i64 1
          %v = load i32, ptr %lane
          ret i32 %v
        }
        ";
    let with = |header: &str| Fixture::sound(&(dedent(body) + header)).show(&[mem_def_use]);
    expect![[r#"
        f
          4: MayWrite %a[?] [8]
          6: MayWrite %a[?] [8]
          8: Read %a[?] [4, 6] Always
    "#]]
    .assert_eq(&with("target triple = \"x86_64-unknown-linux-gnu\""));
    expect![[r#"
        f
          4: Write %a[8..16] []
          6: Write %a[8..16] [8]
          8: Read %a[?] [6] Always
    "#]]
    .assert_eq(&with("target datalayout = \"e-i64:64\""));
}

#[test]
fn named_address_spaces_come_from_the_layout() {
    let text = r#"
        target datalayout = "e-G1-p1:16:16-p2(far):32:32"
        define void @f(ptr addrspace(1) %global) {
          %a = alloca i64
          store ptr addrspace("G") %global, ptr %a
          store ptr addrspace("far") null, ptr %a
          ret void
        }
        "#;
    check(
        &[mem_def_use],
        text,
        expect![[r#"
        f
          4: Write %a[0..2] []
          5: Write %a[0..4] []
    "#]],
    );
}

/// The sample's tokens. None of its strings holds a space.
fn tokens() -> Vec<String> {
    let mut tokens = Vec::new();
    for word in GRAMMAR.lines().skip(1).flat_map(str::split_whitespace) {
        let mut token = String::new();
        for character in word.chars() {
            if token.matches('"').count() % 2 == 1 || !"()[]{}<>,=".contains(character) {
                token.push(character);
            } else {
                tokens.extend([std::mem::take(&mut token), character.into()]);
            }
        }
        tokens.push(token);
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn spacing_changes_no_answer(gaps in prop::collection::vec(0..8usize, 97)) {
        const GAPS: [&str; 8] = [" ", " ", "\n", "\n  ", "\t", "\r\n", " ; }\"\n", "/* {\n\" */"];
        let mut text = String::new();
        for (token, &gap) in tokens().iter().zip(gaps.iter().cycle()) {
            let may_touch = gap == 0 && token.ends_with(|last| "()[]{}<>,=".contains(last));
            text += token;
            text += if may_touch { "" } else { GAPS[gap] };
        }
        let answers = |text: &str| Fixture::sound(text).show(&[cfg, liveness]);
        prop_assert_eq!(answers(&text), answers(GRAMMAR));
    }
}

#[test]
fn a_colon_in_an_attribute_may_stand_apart() {
    let right = [
        "call void @f(ptr captures(address, ret : provenance) %p, <2 x i32> %v) memory(argmem : read)",
    ];
    assert_eq!(verdicts(module_with, &[], &right), "");
}

#[test]
fn a_count_may_be_hexadecimal_wherever_it_stands() {
    let right = [
        "%a = alloca [u0x100 x i32], align u0x10",
        "%a = load <u0x4 x i32>, ptr addrspace(u0x0) %p, align u0x4",
        "%a = extractvalue [u0xb x i8] undef, u0xA",
        "call void @f(ptr align u0x8 %p, <2 x i32> %v)",
    ];
    let wrong = ["%a = alloca <u0x0 x i32>", "%a = extractvalue [u0xb x i8] undef, u0xB"];
    expect![[r#"
        Error syntax: a vector needs at least one lane
        Error invalid: `[11 x i8]` has no member 11
    "#]]
    .assert_eq(&verdicts(module_with, &wrong, &right));
}
