//! Which parts of a line of source or IR get which colour.

use std::collections::HashSet;
use std::path::Path;

use irdb::Language;
use irdb::render::{Lexer, Syntax, TokenKind};

use super::markup::{Stretch, Style};

const COMMON_KEYWORDS: &str =
    "break const continue do else enum false for if return struct true while";
const C_KEYWORDS: &str = "auto case catch class constexpr default delete extern friend goto inline \
    namespace new noexcept nullptr operator override private protected public register sizeof static \
    switch template this throw try typedef typename union using virtual volatile NULL";
const RUST_KEYWORDS: &str = "as async await crate dyn extern fn impl in let loop match mod move mut \
    pub ref self static super trait type unsafe use where";
const SWIFT_KEYWORDS: &str = "as async await case catch class default defer deinit extension final \
    func guard import in init inout internal is let mutating nil override private protocol public \
    repeat self static switch throw throws try typealias var where";
const JULIA_KEYWORDS: &str = "abstract begin catch elseif end export finally function global import \
    in let local macro module mutable nothing quote try using where";
const C_TYPES: &str = "bool char double float int long short signed unsigned void";
const RUST_TYPES: &str =
    "bool char f32 f64 i8 i16 i32 i64 i128 isize str u8 u16 u32 u64 u128 usize";

/// The colours of each line of a source file.
pub fn of_source(path: &Path, lines: &[String]) -> Vec<Vec<Stretch>> {
    let syntax = Syntax::of(path);
    let (keywords, types) = match syntax {
        Syntax::C => (C_KEYWORDS, C_TYPES),
        Syntax::Rust => (RUST_KEYWORDS, RUST_TYPES),
        Syntax::Swift => (SWIFT_KEYWORDS, ""),
        Syntax::Julia => (JULIA_KEYWORDS, ""),
        _ => ("", ""),
    };
    let keywords: HashSet<&str> = keywords.split(' ').chain(COMMON_KEYWORDS.split(' ')).collect();
    let types: HashSet<&str> = types.split(' ').collect();
    let is_type = |word: &str| {
        let is_camel_case =
            word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
        types.contains(word)
            || if syntax == Syntax::C { word.ends_with("_t") } else { is_camel_case }
    };

    let mut lexer = Lexer::new(syntax);
    let mut all = Vec::with_capacity(lines.len());
    for line in lines {
        let mut colours = Colours::new(line);
        for (kind, text) in lexer.line(line) {
            let is_directive = || line[..colours.at].trim() == "#";
            let style = match kind {
                TokenKind::Comment => Some(Style::Aside),
                TokenKind::Text => Some(Style::Text),
                TokenKind::Word if is_number(text) => Some(Style::Number),
                TokenKind::Word if keywords.contains(text) || is_directive() => {
                    Some(Style::Keyword)
                }
                TokenKind::Word if is_type(text) => Some(Style::Type),
                _ => None,
            };
            colours.add(text, style);
        }
        all.push(colours.stretches);
    }
    all
}

/// The colours of a line of IR. Local values get none, since they are marked as such.
pub fn of_ir(language: Language, line: &str) -> Vec<Stretch> {
    let syntax = if language == Language::Llvm { Syntax::Llvm } else { Syntax::Sil };
    let mut colours = Colours::new(line);
    let mut has_opcode = false;
    // The style of the name that a sigil has begun.
    let mut name = None;
    let mut previous_word = "";
    for (kind, text) in Lexer::new(syntax).line(line) {
        let continues_name =
            matches!(kind, TokenKind::Word | TokenKind::Text) || matches!(text, "." | "$" | "-");
        name = match text {
            "%" => Some(None),
            "@" => Some(Some(Style::Symbol)),
            "!" | "#" => Some(Some(Style::Aside)),
            "$" if name.is_none() => Some(Some(Style::Type)),
            _ if colours.at == 0 && continues_name && is_label(line) => Some(Some(Style::Symbol)),
            _ => name.filter(|_| continues_name),
        };
        let style = name.unwrap_or_else(|| match kind {
            TokenKind::Comment => Some(Style::Aside),
            TokenKind::Text => Some(Style::Text),
            TokenKind::Word if is_number(text) => {
                (previous_word != "align").then_some(Style::Number)
            }
            TokenKind::Word if is_llvm_type(text) => Some(Style::Type),
            TokenKind::Word if !has_opcode || text == "call" => Some(Style::Keyword),
            _ => None,
        });
        has_opcode |= style == Some(Style::Keyword);
        if kind == TokenKind::Word {
            previous_word = text;
        }
        colours.add(text, style);
    }
    colours.stretches
}

fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
}

fn is_llvm_type(word: &str) -> bool {
    matches!(word, "ptr" | "void" | "half" | "float" | "double")
        || word.strip_prefix('i').is_some_and(is_number)
}

/// Such as `if.then:` or `bb1(%0 : $Int):`.
fn is_label(line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    first.ends_with(':') || first.starts_with("bb")
}

struct Colours<'a> {
    line: &'a str,
    /// Where the next token starts.
    at: usize,
    stretches: Vec<Stretch>,
}

impl<'a> Colours<'a> {
    fn new(line: &'a str) -> Self {
        Colours { line, at: 0, stretches: Vec::new() }
    }

    /// Neighbours of one colour become one stretch, which keeps the pages small.
    fn add(&mut self, token: &str, style: Option<Style>) {
        let bytes = self.at..self.at + token.len();
        self.at = bytes.end;
        let Some(style) = style else { return };
        if let Some(last) = self.stretches.last_mut()
            && last.style == style
            && matches!(&self.line[last.bytes.end..bytes.start], "" | " " | ", ")
        {
            last.bytes.end = bytes.end;
        } else {
            self.stretches.push(Stretch { bytes, style });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &str, colours: &[Stretch]) -> String {
        let parts =
            colours.iter().map(|it| format!("{:?} `{}`", it.style, &line[it.bytes.clone()]));
        parts.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn source_and_ir_are_coloured() {
        let lines = ["/* if", "*/ static int f = 2; puts(\"if\");"].map(String::from);
        assert_eq!(
            shown(&lines[1], &of_source("a.c".as_ref(), &lines)[1]),
            "Aside `*/`, Keyword `static`, Type `int`, Number `2`, Text `\"if\"`"
        );
        let line = "  %i1.x = tail call i32 @a.b(ptr align 8 %p), !dbg !7 ; ret";
        assert_eq!(
            shown(line, &of_ir(Language::Llvm, line)),
            "Keyword `tail call`, Type `i32`, Symbol `@a.b`, Type `ptr`, Aside `!dbg !7 ; ret`"
        );
    }
}
