//! What LLVM's tools print around IR in a log, and the lines that give LLVM IR away.

use irdb_ir::Banner;

pub const CRASH_MARKS: &[&[u8]] = &[b"Stack dump:"];

/// An instruction that is removed or added, as `-print-changed=diff` prints it.
pub const DIFF_MARKS: &[&[u8]] = &[b"\n-  %", b"\n+  %"];

/// Reads a title such as `IR Dump After SROAPass on main`.
pub fn banner(title: &str) -> Option<Banner> {
    let rest = title.strip_prefix("IR Dump ")?;
    if rest == "At Start" {
        return Some(Banner::new("after", "start"));
    }
    let (when, rest) = rest.split_once(' ')?;
    let pass = rest.split_once(" on ").map_or(rest, |(pass, _function)| pass);
    Some(Banner::new(when, pass))
}

pub fn owns_line(line: &[u8]) -> bool {
    line.starts_with(b"define ") || line.starts_with(b"declare ") || line.starts_with(b"target ")
}
