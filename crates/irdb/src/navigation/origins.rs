//! The source lines of all of a function's statements at once.

use std::path::PathBuf;

use irdb_ir::{Detail, Op};

use crate::{FunctionId, Result, Snapshot, Span};

/// A statement of the IR, and the source that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The function's header, or an instruction.
    pub span: Span,
    /// Where it was written, followed by the calls that it was inlined at. Never empty.
    pub lines: Vec<SourceLine>,
}

/// A line of the source program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourceLine {
    /// As [`Frame::path`](crate::Frame::path).
    pub path: PathBuf,
    /// From 1.
    pub line: u32,
}

impl Snapshot {
    /// The source lines of the header and of each instruction that has any, in text order.
    ///
    /// This is much quicker than [`Snapshot::frames_at`] for each, since it looks up no names.
    ///
    /// ```
    /// let mut db = irdb::Database::new();
    /// let text = r#"define void @f() !dbg !1 {
    ///                 ret void, !dbg !2
    ///               }
    /// !0 = !DIFile(filename: "a.c", directory: "/src")
    /// !1 = distinct !DISubprogram(name: "f", file: !0, line: 7)
    /// !2 = !DILocation(line: 9, column: 1, scope: !1)"#;
    /// let file = db.add_text("a.ll", text)?;
    /// let f = db.read().functions(file)?[0];
    /// let last = db.read().origins(f)?.pop().unwrap();
    /// assert_eq!((last.span.start.line, last.lines[0].line), (2, 9));
    /// # Ok::<(), irdb::Error>(())
    /// ```
    pub fn origins(&self, function: FunctionId) -> Result<Vec<Origin>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let text = view.text();
            let mut locator =
                view.file.symbols.reader.debug_info().any_locator(&view.module, Detail::Lines);
            let instructions = body.insts.values().filter(|inst| !matches!(inst.op, Op::Debug(_)));
            let mut origins = Vec::new();
            for tokens in [body.header].into_iter().chain(instructions.map(|inst| inst.tokens)) {
                let mut lines = Vec::new();
                for spot in locator.spots(text.text, text.map.bytes(tokens)) {
                    if spot.line > 0 {
                        let path = spot.file.path();
                        lines.push(SourceLine { path, line: spot.line });
                    }
                }
                if !lines.is_empty() {
                    origins.push(Origin { span: view.span(tokens), lines });
                }
            }
            Ok(origins)
        })
    }
}
