//! Names for the invisible text that pasting brings into IR.

/// What `bytes` start with, if it is something that a message could not show by quoting it.
pub fn describe_stray(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(b"\x1B[") {
        return Some("a terminal's colour code (save the output without colours)");
    }
    // The byte that Latin-1 and Windows-1252 use, which is not UTF-8.
    if bytes.first() == Some(&0xA0) {
        return Some("a non-breaking space (replace it with a plain space)");
    }
    let head = &bytes[..bytes.len().min(4)];
    let first = head.utf8_chunks().next()?.valid().chars().next()?;
    match first {
        '\u{A0}' | '\u{2007}' | '\u{202F}' => {
            Some("a non-breaking space (replace it with a plain space)")
        }
        '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{AD}' => {
            Some("an invisible formatting character (delete it)")
        }
        '\u{2018}'..='\u{201F}' => Some("a typographic quotation mark (replace it with `\"`)"),
        ' ' | '\t' | '\n' | '\r' => None,
        _ if first.is_whitespace() => Some("an unusual space (replace it with a plain space)"),
        _ if first.is_control() => Some("a control character"),
        _ => None,
    }
}
