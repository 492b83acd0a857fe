//! What Swift's tools print around SIL in a log, and the lines that give SIL away.

use irdb_ir::Banner;

use crate::lines::starts_item;

pub const CRASH_MARKS: &[&[u8]] = &[
    b"SIL verification failed",
    b"SIL memory lifetime failure",
    b"Begin Error in Function",
    b"In function:",
    b"Please submit a bug report",
];

/// Reads a title such as `SIL function after #12, stage Onone, pass 3: DCE (dce)`.
pub fn banner(title: &str) -> Option<Banner> {
    let when = title.strip_prefix("SIL ")?.split(' ').nth(1)?;
    let pass = title.rsplit_once(": ").map_or("start", |(_stage, pass)| pass);
    Some(Banner::new(when, pass))
}

pub fn owns_line(line: &[u8]) -> bool {
    line.starts_with(b"sil_stage") || starts_item(line)
}
