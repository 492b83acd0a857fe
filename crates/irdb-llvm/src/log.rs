//! What LLVM's tools print around IR in a log, and the lines that give LLVM IR away.

use irdb_ir::Banner;

pub const CRASH_MARKS: &[&[u8]] = &[
    b"Stack dump:",
    b"PLEASE submit a bug report",
    b"LLVM ERROR:",
    b"fatal error: error in backend:",
    b"rustc-LLVM ERROR:",
    b"error: rustc interrupted by",
    b"error: internal compiler error:",
    b"error: the compiler unexpectedly panicked",
];

/// An instruction that is removed or added, as `-print-changed=diff` prints it.
pub const DIFF_MARKS: &[&[u8]] = &[b"\n-  %", b"\n+  %"];

/// Reads a title such as `IR Dump After SROAPass on main`.
pub fn banner(title: &str) -> Option<Banner> {
    if let Some(rest) = title.strip_prefix("IR Pass ") {
        return deleted_loop(rest.strip_suffix(" invalidated")?);
    }
    // This is what `-print-on-crash` prints.
    if let Some((_, rest)) = title.split_once("IR Before Last Pass ") {
        return Some(Banner::new("before", rest.trim_end_matches(" Started")));
    }
    let rest = title.strip_prefix("IR Dump ")?;
    if rest == "At Start" {
        return Some(Banner::new("after", "start"));
    }
    let (when, rest) = rest.split_once(' ')?;
    let Some((pass, subject)) = rest.split_once(" on ") else {
        return Some(Banner::new(when, rest));
    };
    let subject = subject.trim_end_matches(" omitted because no change");
    let around_loop = subject.split_once(" in function ").map(|(_loop, function)| function);
    Some(Banner {
        subject: Some(around_loop.unwrap_or(subject).into()),
        names_function: around_loop.is_some(),
        ..Banner::new(when, pass)
    })
}

/// Pass managers, and passes over the call graph, are said to be invalidated too.
fn deleted_loop(pass: &str) -> Option<Banner> {
    if !pass.contains("Loop") || pass.contains("PassManager") {
        return None;
    }
    Some(Banner { deleted_loop: true, ..Banner::new("after", pass) })
}

pub fn owns_line(line: &[u8]) -> bool {
    line.starts_with(b"define ") || line.starts_with(b"declare ") || line.starts_with(b"target ")
}
