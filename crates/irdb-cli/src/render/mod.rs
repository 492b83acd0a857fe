//! Output formats.

pub mod diff;
pub mod dot;
pub mod facts;
pub mod findings;
pub mod sarif;

use std::borrow::Cow;

use irdb::{Frame, Source};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// What a path must have escaped to be part of a URI.
pub const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Text from the input with its control characters escaped, so that it cannot steer a terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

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

pub fn frame_place(frame: &Frame) -> String {
    match (frame.line, frame.column) {
        (0, _) => frame.file.clone(),
        (line, 0) => format!("{}:{line}", frame.file),
        (line, column) => format!("{}:{line}:{column}", frame.file),
    }
}

pub fn variable_path(source: &Source) -> Option<String> {
    let variable = source.variable.as_ref()?;
    Some(match &source.field {
        Some(field) if field.starts_with('[') => format!("{variable}{field}"),
        Some(field) => format!("{variable}.{field}"),
        None => variable.clone(),
    })
}

/// Such as "`p.y` at main.c:4:9, inlined at main.c:12:3".
pub fn source_words(source: &Source) -> String {
    let variable = variable_path(source).map(|path| format!("`{path}`"));
    let place = [variable, source.frame.as_ref().map(frame_place)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" at ");
    source
        .inlined_at
        .iter()
        .fold(place, |words, call| format!("{words}, inlined at {}", frame_place(call)))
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
