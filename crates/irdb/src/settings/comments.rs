//! The `irdb: ignore[...]` comments of a file.

use std::path::Path;

use crate::render::{Lexer, Syntax, TokenKind};

/// What every such comment holds.
pub(super) const MARK: &str = crate::check::IGNORE_MARK;

/// One code that a comment names.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Ignore {
    /// Empty if the comment names none.
    pub code: String,
    /// Where the comment is, from 1.
    pub line: u32,
    /// The line whose findings it accepts.
    pub target: u32,
}

/// A file, taken apart into its code and its comments.
#[derive(Debug, Default)]
pub(super) struct Commented {
    /// Sorted by target.
    pub ignores: Vec<Ignore>,
    /// Each line without its comments.
    code: Vec<String>,
}

/// The `irdb: ignore[...]` comments of a text that may not have been compiled, such as an editor's.
#[derive(Debug)]
pub struct Comments(Commented);

impl Comments {
    /// The path says what a comment looks like.
    pub fn new(path: &Path, lines: impl Iterator<Item: AsRef<str>>) -> Comments {
        Comments(Commented::new(path, lines))
    }

    /// Whether one accepts the code with this name on this line, which counts from 1.
    pub fn accepts(&self, line: u32, code: &str) -> bool {
        self.0.accepting(line, code).next().is_some()
    }
}

impl Commented {
    pub fn new(path: &Path, lines: impl Iterator<Item: AsRef<str>>) -> Commented {
        let mut file = Commented::default();
        let mut lexer = Lexer::new(Syntax::of(path));
        // The comments from this one on stand alone, and wait for a line that is no comment.
        let mut waiting = 0;
        for (line, number) in lines.zip(1..) {
            let mut code = String::new();
            let mut has_comment = lexer.is_in_comment();
            for (kind, text) in lexer.line(line.as_ref()) {
                if kind != TokenKind::Comment {
                    code += text;
                    continue;
                }
                has_comment = true;
                for name in named_codes(text) {
                    file.ignores.push(Ignore { code: name.into(), line: number, target: u32::MAX });
                }
            }
            if !has_comment || !code.trim().is_empty() {
                for ignore in &mut file.ignores[waiting..] {
                    ignore.target = number;
                }
                waiting = file.ignores.len();
            }
            file.code.push(code);
        }
        file
    }

    /// The comments that accept this code on this line.
    pub fn accepting(&self, line: u32, code: &str) -> impl Iterator<Item = &Ignore> {
        let first = self.ignores.partition_point(|ignore| ignore.target < line);
        let on_line = self.ignores[first..].iter().take_while(move |it| it.target == line);
        on_line.filter(move |ignore| ignore.code == code)
    }

    pub fn code_on(&self, line: u32) -> &str {
        self.code.get((line as usize).wrapping_sub(1)).map_or("", String::as_str)
    }
}

fn named_codes(comment: &str) -> Vec<&str> {
    let mut codes = Vec::new();
    for after_mark in comment.split(MARK).skip(1) {
        let Some(rest) = after_mark.trim_start().strip_prefix("ignore") else { continue };
        let list = rest.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let list = list.map_or("", |(list, _reason)| list.trim_end().trim_end_matches(','));
        codes.extend(list.split(',').map(str::trim));
    }
    codes
}

#[cfg(test)]
mod tests {
    use super::Commented;

    /// Each code, with the line that it is for.
    fn ignores(name: &str, text: &str) -> String {
        let file = Commented::new(name.as_ref(), text.lines());
        let shown = file.ignores.iter().map(|it| format!("{}@{}", it.code, it.target));
        shown.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_comment_is_for_its_line_or_the_next() {
        assert_eq!(ignores("a.c", "f(); // irdb: ignore[a, b,] why\ng();"), "a@1 b@1");
        assert_eq!(ignores("a.c", "/* irdb:ignore[a] */ f();\ng();"), "a@1");
        assert_eq!(
            ignores("a.c", "// irdb: ignore[a]\n// why\nf(); // irdb: ignore[b]"),
            "a@3 b@3"
        );
        assert_eq!(ignores("a.c", "/* irdb: ignore[a]\n\n * why\n */\n*p = 1;"), "a@5");
        assert_eq!(ignores("a.c", "// irdb: ignore[a]\n\nf();"), "a@2");
        assert_eq!(ignores("a.c", "f(); // irdb: ignore"), "@1");
        assert_eq!(ignores("a.jl", "# irdb: ignore[a]\nx = y' // 2 # irdb: ignore[b]"), "a@2 b@2");
        assert_eq!(ignores("a.ll", "ret void ; irdb: ignore[a]"), "a@1");
    }

    #[test]
    fn a_string_is_no_comment() {
        assert_eq!(ignores("a.c", r#"puts("\" // irdb: ignore[a]");"#), "");
        assert_eq!(ignores("a.c", r#"f('"', "/*"); // irdb: ignore[a]"#), "a@1");
        assert_eq!(ignores("a.c", "#error don't \"\nf(); // irdb: ignore[a]"), "a@2");
        assert_eq!(
            ignores("a.cc", "R\"x(\n\" // irdb: ignore[a]\n)x\"; // irdb: ignore[b]"),
            "b@3"
        );
        assert_eq!(ignores("a.rs", "f::<'a>(r#\"\"\\\"#, '\\''); // irdb: ignore[a]"), "a@1");
        assert_eq!(ignores("a.rs", "\"\n// irdb: ignore[a]\n\"; // irdb: ignore[b]"), "b@3");
    }
}
