//! How to get a function printed, when a log holds none.

use super::scan::LOOP_MARK;
use crate::store::Languages;

/// What comes before a function's symbol in a crash report. A quote follows the symbol.
const SYMBOL_LEADS: [&str; 5] = [
    "SILFunction \"@",
    "SIL function \"@",
    "Error in Function: '",
    "on function \"",
    "on function '@",
];

pub(super) fn for_log_without_functions(log: &[u8], languages: &Languages) -> String {
    let text = String::from_utf8_lossy(log);
    if languages.holds_crash(log) {
        let flags = printing_flags(&text);
        return format!("this crash log holds no function; to print it, run again with {flags}");
    }
    if text.contains(LOOP_MARK) {
        return "this log holds loops without their functions; add -print-loop-func-scope".into();
    }
    "this log holds no function; check the names of the pass and the function that were to be \
     printed"
        .into()
}

/// The flags for the compiler that crashed.
fn printing_flags(crash: &str) -> String {
    let mentions = |words: &[&str]| words.iter().any(|word| crash.contains(word));
    let symbol = crashed_symbol(crash);
    let is_swift = mentions(&["swift-frontend", "swift.org", "Swift version"]);
    let is_in_sil = mentions(&["SIL verif", "SIL memory", "SILFunction", "Error in Function"]);
    if is_in_sil || (is_swift && !mentions(&["Running pass"])) {
        return format!("-Xllvm '-sil-print-function={}'", symbol.unwrap_or("SYMBOL"));
    }

    let llvm_flags = |lead: &str| match symbol {
        Some(symbol) => format!("{lead}-print-before-all {lead}'-filter-print-funcs={symbol}'"),
        None => format!("{lead}-print-before-all"),
    };
    let for_rustc = format!("-C codegen-units=1 {}", llvm_flags("-C llvm-args="));
    if is_swift {
        return llvm_flags("-Xllvm ");
    }
    if mentions(&["rustc-LLVM", "rustc interrupted", "librustc_driver", "thread 'rustc'"]) {
        return for_rustc;
    }
    match crashed_program(crash) {
        Some(program) if program.contains("clang") => llvm_flags("-mllvm "),
        Some(program) if program.starts_with("opt") || program.starts_with("llc") => llvm_flags(""),
        _ => format!(
            "{} for opt, with -mllvm before each flag for clang, or {for_rustc} for rustc",
            llvm_flags("")
        ),
    }
}

/// The file name of the program in LLVM's stack dump.
fn crashed_program(crash: &str) -> Option<&str> {
    let (_, command) = crash.split_once("Program arguments: ")?;
    let path = command.split_whitespace().next()?;
    path.rsplit(['/', '\\']).next()
}

/// Only a symbol that is safe between single quotes in a shell, since the advice will be pasted.
fn crashed_symbol(crash: &str) -> Option<&str> {
    let (_, rest) = SYMBOL_LEADS.iter().find_map(|lead| crash.split_once(lead))?;
    let symbol = &rest[..rest.find(['"', '\''])?];
    let is_plain = !symbol.is_empty() && symbol.chars().all(|letter| letter.is_ascii_graphic());
    if is_plain { Some(symbol) } else { None }
}
