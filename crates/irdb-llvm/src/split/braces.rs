//! Two searches for the brace that closes a function: a quick one, and one that is always right.

use memchr::{memchr2, memchr3};

use crate::lexer::{Kind, Lexer, indented, line_end, starts_item};

/// How a function's body ends.
#[derive(Clone, Copy)]
pub enum Closing {
    /// Just past its closing brace.
    At(usize),
    Missing,
    /// The text ends inside a block comment.
    InComment,
}

/// The brace that matches the one at `opening`, unless an item starts first.
pub fn closing_brace_by_tokens(text: &[u8], opening: usize) -> Closing {
    let mut lexer = Lexer::at(text, opening);
    let mut depth = 0usize;
    loop {
        match lexer.kind {
            Kind::Punct(b'{') => depth += 1,
            Kind::Punct(b'}') if depth == 1 => return Closing::At(lexer.end),
            Kind::Punct(b'}') => depth -= 1,
            Kind::Invalid if lexer.is_open_comment() => return Closing::InComment,
            Kind::Invalid if lexer.slice().contains(&b'"') => return Closing::Missing,
            Kind::End => return Closing::Missing,
            _ if lexer.starts_line() && starts_item(&text[lexer.start..]) => {
                return Closing::Missing;
            }
            _ => {}
        }
        lexer.bump();
    }
}

/// The same without lexing, for text in which no string spans lines and no block comment occurs.
///
/// It jumps from one brace or newline to the next. Only at a brace does it look back along the line
/// for a quote or `;`, since the brace may be in a string or comment, as in `call asm "{"`.
pub fn closing_brace_by_lines(text: &[u8], opening: usize) -> Option<usize> {
    let mut depth = 0usize;
    let mut at = opening;
    // A place on the current line, not past `at`, that is known to be in no string or comment.
    let mut clear = opening;
    loop {
        at += memchr3(b'\n', b'{', b'}', &text[at..])?;
        if text[at] == b'\n' {
            at += 1;
            clear = at;
            if starts_item(indented(&text[at..])) {
                return None;
            }
            continue;
        }
        match memchr2(b'"', b';', &text[clear..at]).map(|len| clear + len) {
            Some(comment) if text[comment] == b';' => at = line_end(text, at),
            // Skip the string. If it ends before the brace, the next turn meets the brace again.
            Some(quote) => {
                let end = quote + 1 + memchr2(b'"', b'\n', &text[quote + 1..])?;
                clear = end + usize::from(text[end] == b'"');
                at = at.max(clear);
            }
            None => {
                depth = if text[at] == b'{' { depth + 1 } else { depth - 1 };
                at += 1;
                clear = at;
                if depth == 0 {
                    return Some(at);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::closing_brace_by_lines;

    #[test]
    fn items_end_the_search_and_quoted_braces_do_not() {
        let filler = "  store i32 1, ptr %p\n\n7:\n    #dbg_value(i32 1)\n".repeat(3);
        let items = ["define void", " declare void", "  attributes #0", "\t@g = 1", "    !0 = !{}"];
        for padding in (0..70).map(|len| " ".repeat(len)) {
            let closing = |line: &str| {
                let text = format!("{{{padding}\n{filler}{line}\n{filler}}}\n{filler}");
                closing_brace_by_lines(text.as_bytes(), 0).map(|end| text.len() - end)
            };
            for item in items {
                assert_eq!(closing(item), None, "{item}");
            }
            let comment = format!("  call void @f() ; {padding}}}");
            let string = format!("  call void asm \"{padding}}}\"()");
            for line in [comment, string] {
                assert_eq!(closing(&line), Some(1 + filler.len()), "{line}");
            }
        }
    }
}
