//! Output formats.

pub mod diff;
pub mod dot;
pub mod facts;
pub mod findings;

pub use irdb::render::plain;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// What a path must have escaped to be part of a URI.
pub const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Lines up the columns of `rows`. One very wide cell does not push the others apart.
pub fn table(rows: &[Vec<String>], indent: &str) -> String {
    const MAX_WIDTH: usize = 48;
    let width = |column: usize| {
        let cells =
            rows.iter().filter_map(|row| row.get(column)).map(|cell| plain(cell).chars().count());
        cells.max().unwrap_or(0).min(MAX_WIDTH)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let line: String =
            cells.map(|(cell, &width)| format!("{:width$}  ", plain(cell))).collect();
        text.extend([indent, line.trim_end(), "\n"]);
    }
    text
}

/// Three significant digits or the whole part, without an exponent where that is short enough.
pub fn short_number(number: f64) -> String {
    if (1e3..1e7).contains(&number) {
        return format!("{number:.0}");
    }
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-3..1e7).contains(&rounded) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
