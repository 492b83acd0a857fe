//! Cuts a text into functions and declarations.
//!
//! A function starts at its header or, in a paste that has none, at its first line of code. After a
//! prompt, anything may stand until the next function, since the REPL prints every result.

use std::ops::Range;

use irdb_ir::{
    FunctionHead, Linkage, Meaning, Namespace, Piece, Signature, Symbol, SymbolKey, Tiler,
};

use crate::lines::{Line, classify, continues_block, lines, spelling, without_colours};
use crate::signature::key_of_name;
use crate::text::{is_name, range_in};
use crate::types::declared_name;

const UNNAMED: &str = "unnamed";

/// How far the function that is being gathered has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Outside,
    Header,
    Opening,
    Code,
}

struct Splitter<'t> {
    original: &'t [u8],
    text: &'t [u8],
    tiler: Tiler,
    stage: Stage,
    has_header: bool,
    /// The end of the last line that cannot lead up to a function.
    done: usize,
    /// What was typed at a prompt since then.
    typed: Option<&'t [u8]>,
    /// Whether other text is to be passed over: after a prompt, or once it has been reported.
    is_lenient: bool,
    /// The start of a declaration that has not ended yet, and its name.
    declaration: Option<(usize, Range<usize>)>,
}

pub fn split(original: &[u8]) -> Vec<Piece> {
    let text = &*without_colours(original);
    let mut splitter = Splitter {
        original,
        text,
        tiler: Tiler::default(),
        stage: Stage::Outside,
        has_header: false,
        done: 0,
        typed: None,
        is_lenient: false,
        declaration: None,
    };
    for line in lines(text) {
        if splitter.stage == Stage::Code && continues_block(line) {
            splitter.done = range_in(text, line).end;
        } else {
            splitter.line(line);
        }
    }
    splitter.end_item();
    splitter.tiler.finish(text.len())
}

impl<'t> Splitter<'t> {
    fn line(&mut self, line: &'t [u8]) {
        let whole = range_in(self.text, line);
        match classify(line) {
            Line::Blank => return,
            Line::Arguments(_) if self.stage == Stage::Outside => return,
            Line::Arguments(_) => {}
            Line::Header(signature) => self.begin_function(line, Some(signature), Stage::Header),
            Line::Opening if self.stage == Stage::Header => self.stage = Stage::Opening,
            Line::Opening => self.begin_function(line, None, Stage::Opening),
            Line::Note if self.stage != Stage::Outside => {}
            // A stack trace has lines like these.
            Line::Note if self.is_lenient && self.typed.is_none() => {}
            Line::Note => self.begin_function(line, None, Stage::Opening),
            Line::Statement(drawn) => {
                let is_entry = drawn.label == Some(b"1");
                if self.stage == Stage::Outside && self.is_lenient && drawn.label.is_none() {
                    // A log message is drawn with the same rails.
                } else if self.stage == Stage::Outside || self.stage == Stage::Code && is_entry {
                    self.begin_function(line, None, Stage::Code);
                } else {
                    self.stage = Stage::Code;
                }
            }
            Line::Closing(_) if self.stage != Stage::Outside => {
                if let Some(head) = &mut self.tiler.piece.function {
                    head.closed = self.has_header && self.stage == Stage::Code;
                }
                self.done = whole.end;
                self.end_item();
            }
            Line::Closing(_) => self.other(line.trim_ascii()),
            Line::Prompt(typed) => {
                self.end_item();
                self.is_lenient = true;
                if !self.begin_declaration(typed) {
                    self.typed = Some(typed);
                    return;
                }
            }
            Line::Other(text) => self.other(text),
        }
        self.done = whole.end;
        self.typed = None;
    }

    fn other(&mut self, text: &'t [u8]) {
        if self.begin_declaration(text) {
            return;
        }
        if self.declaration.is_some() {
            return self.end_declaration_at(text);
        }
        // Inside a function, a constant may take several lines. Lowering judges those.
        if self.stage == Stage::Outside && !self.is_lenient {
            let message =
                "expected `MethodInstance for`, `CodeInfo(`, a block or a declaration of a type";
            let error = self.tiler.syntax_error(range_in(self.text, text), message.into());
            self.tiler.piece.errors.push(error);
            self.is_lenient = true;
        }
    }

    fn end_item(&mut self) {
        self.end_declaration(self.done);
        if self.stage != Stage::Outside {
            self.tiler.cut(self.done);
            self.stage = Stage::Outside;
        }
    }

    fn begin_function(&mut self, line: &[u8], signature: Option<&[u8]>, stage: Stage) {
        self.end_item();
        self.tiler.begin_item(self.done, true);
        let first = line.trim_ascii();
        let given = signature.or_else(|| called_name(self.typed?));
        let name = given.map_or(UNNAMED.into(), |name| spelling(self.original, self.text, name));
        let symbol = Symbol {
            key: key_of_name(&name),
            name: self.tiler.relative(range_in(self.text, given.unwrap_or(&first[..0]))),
            meaning: Meaning::Function {
                name: name.into(),
                readable: None,
                signature: Signature::default(),
                linkage: Linkage::Shared,
            },
        };
        let start = self.tiler.relative(range_in(self.text, first)).start;
        self.tiler.piece.function = Some(FunctionHead { start, closed: false });
        self.tiler.piece.symbols.push(symbol);
        // Without a header, what comes before decides whether this starts a function.
        self.tiler.piece.restartable = signature.is_some();
        self.stage = stage;
        self.has_header = signature.is_some();
        self.is_lenient = false;
    }

    fn begin_declaration(&mut self, text: &[u8]) -> bool {
        let Some(name) = str::from_utf8(text).ok().and_then(declared_name) else { return false };
        self.end_item();
        self.tiler.begin_item(self.done, false);
        self.declaration =
            Some((range_in(self.text, text).start, range_in(self.text, name.as_bytes())));
        self.end_declaration_at(text);
        true
    }

    fn end_declaration_at(&mut self, line: &[u8]) {
        if line == b"end" || line.ends_with(b" end") || line.ends_with(b";end") {
            self.end_declaration(range_in(self.text, line).end);
        }
    }

    fn end_declaration(&mut self, end: usize) {
        let Some((start, name)) = self.declaration.take() else { return };
        self.tiler.piece.symbols.push(Symbol {
            key: SymbolKey::new(Namespace::Type, &self.text[name.clone()]),
            name: self.tiler.relative(name),
            meaning: Meaning::Definition(Namespace::Type, self.text[start..end].into()),
        });
    }
}

/// The `f` of `@code_typed f(1)` and of `Base.code_ircode(f, (Int,))`.
fn called_name(typed: &[u8]) -> Option<&[u8]> {
    let (before, after) = str::from_utf8(typed).ok()?.split_once('(')?;
    let name = match before.starts_with('@') {
        true => before.rsplit([' ', '.']).next()?,
        false => after.split([',', ')']).next()?,
    };
    is_name(name).then_some(name.as_bytes())
}
