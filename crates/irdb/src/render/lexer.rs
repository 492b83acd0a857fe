//! Tells a source's comments, strings and words apart, a line at a time.
//!
//! It knows no grammar. That is enough to find a comment, and to colour code.

use std::path::Path;

/// A family of languages that write comments and strings alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// C, C++ and Objective-C, and whatever is not known.
    C,
    /// Rust.
    Rust,
    /// Swift.
    Swift,
    /// Julia, and its IR.
    Julia,
    /// LLVM IR.
    Llvm,
    /// SIL.
    Sil,
}

impl Syntax {
    /// Goes by the extension.
    pub fn of(path: &Path) -> Syntax {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => Syntax::Rust,
            Some("swift") => Syntax::Swift,
            Some("jl" | "jlir") => Syntax::Julia,
            Some("ll") => Syntax::Llvm,
            Some("sil") => Syntax::Sil,
            _ => Syntax::C,
        }
    }

    fn line_comment(self) -> &'static str {
        match self {
            Syntax::Julia => "#",
            Syntax::Llvm => ";",
            _ => "//",
        }
    }

    fn block_comment(self) -> Option<[&'static str; 2]> {
        match self {
            Syntax::Julia => Some(["#=", "=#"]),
            Syntax::Llvm | Syntax::Sil => None,
            _ => Some(["/*", "*/"]),
        }
    }
}

/// What a piece of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenKind {
    /// With its delimiters.
    Comment,
    /// A string or a character, with its quotes.
    Text,
    /// A name, keyword or number.
    Word,
    /// One character of any other kind.
    Other,
}

/// Splits the lines of one file, in order.
#[derive(Clone, Debug)]
pub struct Lexer {
    syntax: Syntax,
    open: Option<Open>,
}

/// A comment or string that has not ended yet.
#[derive(Clone, Debug)]
enum Open {
    Comment { depth: usize },
    Text { end: String, has_escapes: bool },
}

impl Lexer {
    /// At the start of a file.
    pub fn new(syntax: Syntax) -> Lexer {
        Lexer { syntax, open: None }
    }

    /// Whether the next line starts inside a comment.
    pub fn is_in_comment(&self) -> bool {
        matches!(self.open, Some(Open::Comment { .. }))
    }

    /// The pieces of the next line, which together are all of it.
    pub fn line<'a>(&mut self, line: &'a str) -> Vec<(TokenKind, &'a str)> {
        let mut tokens = Vec::with_capacity(line.len().min(64));
        let mut rest = line;
        while !rest.is_empty() {
            let (kind, len) =
                if self.open.is_some() { self.close(rest, 0) } else { self.start(rest) };
            tokens.push((kind, &rest[..len]));
            rest = &rest[len..];
        }
        // A stray quote, as in `#error`, must not swallow the rest of the file.
        let has_long_strings = matches!(self.syntax, Syntax::Rust | Syntax::Swift | Syntax::Julia);
        let is_plain_text = matches!(self.open, Some(Open::Text { has_escapes: true, .. }));
        if is_plain_text && !has_long_strings && !line.ends_with('\\') {
            self.open = None;
        }
        tokens
    }

    fn start(&mut self, rest: &str) -> (TokenKind, usize) {
        let word = word_len(rest);
        let (prefix, after) = rest.split_at(word);
        if after.starts_with(['"', '#'])
            && let Some((len, open)) = self.string_start(prefix, after)
        {
            self.open = Some(open);
            return self.close(rest, word + len);
        }
        match rest.as_bytes()[0] {
            _ if word > 0 => (TokenKind::Word, word),
            b'/' | b'#' | b';' => self.comment(rest).unwrap_or((TokenKind::Other, 1)),
            b'\'' if let Some(len) = character_literal(rest) => (TokenKind::Text, len),
            _ => (TokenKind::Other, 1),
        }
    }

    fn comment(&mut self, rest: &str) -> Option<(TokenKind, usize)> {
        if let Some([start, _]) = self.syntax.block_comment()
            && rest.starts_with(start)
        {
            self.open = Some(Open::Comment { depth: 1 });
            return Some(self.close(rest, start.len()));
        }
        rest.starts_with(self.syntax.line_comment()).then_some((TokenKind::Comment, rest.len()))
    }

    /// The length of the opening quote, if `rest` starts a string that has this prefix.
    fn string_start(&self, prefix: &str, rest: &str) -> Option<(usize, Open)> {
        const MAX_DELIMITER: usize = 16;
        let text = |end: String, has_escapes| Open::Text { end, has_escapes };
        match (self.syntax, prefix) {
            (Syntax::Rust, "r" | "br" | "cr") => {
                let hashes = rest.len() - rest.trim_start_matches('#').len();
                let end = format!("\"{}", &rest[..hashes]);
                rest[hashes..].starts_with('"').then(|| (hashes + 1, text(end, false)))
            }
            (Syntax::C, "R" | "LR" | "uR" | "UR" | "u8R") => {
                let inner = rest.strip_prefix('"')?;
                let len = inner.bytes().take(MAX_DELIMITER + 1).position(|byte| byte == b'(')?;
                Some((len + 2, text(format!("){}\"", &inner[..len]), false)))
            }
            (Syntax::Swift | Syntax::Julia, "") if rest.starts_with("\"\"\"") => {
                Some((3, text("\"\"\"".into(), true)))
            }
            (_, "") if rest.starts_with('"') => Some((1, text("\"".into(), true))),
            _ => None,
        }
    }

    /// Reads from byte `at` to the end of what is open, or else of the line.
    fn close(&mut self, rest: &str, mut at: usize) -> (TokenKind, usize) {
        let kind = if self.is_in_comment() { TokenKind::Comment } else { TokenKind::Text };
        let [comment_start, comment_end] = self.syntax.block_comment().unwrap_or_default();
        while let Some(open) = &mut self.open
            && at < rest.len()
        {
            let next = &rest.as_bytes()[at..];
            let is_next = |text: &str| text.bytes().eq(next.iter().copied().take(text.len()));
            match open {
                Open::Comment { depth } if is_next(comment_end) => {
                    at += comment_end.len();
                    *depth -= 1;
                    if *depth == 0 {
                        self.open = None;
                    }
                }
                Open::Comment { depth } if self.syntax != Syntax::C && is_next(comment_start) => {
                    at += comment_start.len();
                    *depth += 1;
                }
                Open::Text { end, .. } if is_next(end) => {
                    at += end.len();
                    self.open = None;
                }
                Open::Text { has_escapes: true, .. } if is_next("\\") => at += 2,
                _ => at += 1,
            }
        }
        (kind, at.min(rest.len()))
    }
}

/// Any character beyond ASCII counts as a letter.
fn word_len(text: &str) -> usize {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    text.bytes().take_while(is_in_word).count()
}

/// The length of such as `'"'` or `'\n'`. Any other apostrophe is a lifetime, a digit separator or prose.
fn character_literal(rest: &str) -> Option<usize> {
    const LONGEST_ESCAPE: usize = "u{10ffff}".len();
    let inner = rest.strip_prefix('\'')?;
    if let Some(escape) = inner.strip_prefix('\\') {
        let len = escape.bytes().skip(1).take(LONGEST_ESCAPE).position(|byte| byte == b'\'')?;
        return Some(len + 4);
    }
    let len = inner.chars().next()?.len_utf8();
    inner[len..].starts_with('\'').then_some(len + 2)
}
