//! Cuts a module into functions and runs of other items, without lexing bodies or metadata.
//!
//! The pieces tile the text, whatever it holds. After an error the splitter takes up again at the
//! next line that [`starts_item`], so a function that lacks its closing brace costs that function
//! and not the rest of the file.

mod braces;
mod function;
mod item;
mod lookup;
mod starts;

use std::ops::Range;

use irdb_ir::{Framing, Piece, Tiler};
use memchr::{memchr, memchr2, memmem, memrchr};

use self::lookup::note_block_addresses;
pub use self::lookup::{BLOCK_ADDRESS, block_addresses, find_node};
use self::starts::{is_item, is_log_definition};
use crate::lexer::{Kind, Lexer, indented, line_end, starts_item};
use crate::types::Types;

pub fn split(text: &[u8], framing: Framing) -> Vec<Piece> {
    let mut splitter = Splitter {
        text,
        framing,
        types: Types::default(),
        tiler: Tiler::default(),
        item_end: 0,
        comments: memmem::Finder::new(b"/*"),
    };
    loop {
        let lexer = Lexer::at(text, splitter.item_end);
        if lexer.kind == Kind::End {
            break;
        }
        splitter.item(lexer);
    }
    let mut pieces = splitter.tiler.finish(text.len());
    note_block_addresses(text, &mut pieces);
    pieces
}

struct Splitter<'t> {
    text: &'t [u8],
    framing: Framing,
    types: Types,
    tiler: Tiler,
    /// Past the last item, and past its line if only a comment follows on it.
    item_end: usize,
    /// Finds the start of a block comment.
    comments: memmem::Finder<'static>,
}

impl<'t> Splitter<'t> {
    fn item(&mut self, lexer: Lexer<'t>) {
        if lexer.is_open_comment() && self.framing == Framing::Module {
            self.error(lexer.start..lexer.start + 2, "this comment does not end".into());
            self.take_the_rest();
            return;
        }
        if !is_item(&lexer) {
            let message = format!("expected a top-level item of LLVM IR, found {}", lexer.found());
            self.error(lexer.start..lexer.end, message);
            self.item_end = self.next_item_line(lexer.start);
            return;
        }
        let is_function = lexer.word() == b"define";
        self.tiler.begin_item(self.item_end, is_function);
        if self.tiler.start == self.item_end {
            let at_line_start = self.item_end == 0 || self.text[self.item_end - 1] == b'\n';
            self.tiler.piece.restartable = at_line_start && starts_item(&self.text[lexer.start..]);
        }
        match (lexer.kind, lexer.slice()) {
            _ if is_function => self.function(lexer),
            (Kind::Word, b"declare") => self.declaration(lexer),
            (Kind::Node, _) => self.node(lexer),
            _ => self.other_item(lexer),
        }
    }

    /// Ends an item at `end`, or with its line if nothing but a comment follows on it.
    fn end_item(&mut self, end: usize) {
        let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r');
        let Some(blanks) = self.text[end..].iter().position(|byte| !is_blank(byte)) else {
            self.item_end = self.text.len();
            return;
        };
        let next = end + blanks;
        self.item_end = match self.text[next] {
            b'\n' => next + 1,
            b';' => (line_end(self.text, next) + 1).min(self.text.len()),
            _ => end,
        };
    }

    /// Gives the current piece all the remaining text, which lies in a comment that does not end.
    fn take_the_rest(&mut self) {
        self.tiler.piece.ends_in_comment = true;
        self.item_end = self.text.len();
    }

    /// The start of the first later line that starts an item, before any comments that lead up to it.
    fn next_item_line(&self, from: usize) -> usize {
        let mut at = from;
        // Where the comments and blank lines just above `at` start.
        let mut comments_start = None;
        while let Some(len) = memchr(b'\n', &self.text[at..]) {
            at += len + 1;
            let line = indented(&self.text[at..]);
            if starts_item(line) || (self.framing == Framing::Log && is_log_definition(line)) {
                return comments_start.unwrap_or(at);
            }
            if matches!(line.first(), Some(b';' | b'\n' | b'\r')) {
                comments_start.get_or_insert(at);
            } else {
                comments_start = None;
            }
        }
        self.text.len()
    }

    /// A log may hold any text, so nothing between its items is an error.
    fn error(&mut self, at: Range<usize>, message: String) {
        self.suspect_demangler(at.start);
        if self.framing == Framing::Module {
            self.tiler.piece.errors.push(self.tiler.syntax_error(at, message));
        }
    }

    /// Looks for a demangler's work on the line of something that did not parse.
    fn suspect_demangler(&mut self, at: usize) {
        if self.tiler.piece.fatal.is_some() {
            return;
        }
        let piece_start = self.tiler.start;
        let line_start = match memrchr(b'\n', &self.text[piece_start..at]) {
            Some(newline) => piece_start + newline + 1,
            None => piece_start,
        };
        let mut name = Lexer::at(&self.text[..line_end(self.text, at)], line_start);
        let starts_item = matches!(name.kind, Kind::Global | Kind::OtherName)
            || matches!(name.word(), b"define" | b"declare");
        if !starts_item {
            return;
        }
        while !matches!(name.kind, Kind::Global | Kind::End) && !name.slice().starts_with(b"$") {
            name.bump();
        }
        if name.kind != Kind::End && looks_demangled(&name.text[name.start..]) {
            let message = "this text went through a demangler such as c++filt, which makes its \
                names ambiguous; give irdb the original, which it demangles itself";
            let error = self.tiler.syntax_error(name.start..name.end, message.into());
            self.tiler.piece.fatal = Some(Box::new(error));
        }
    }
}

/// Whether an unquoted name has a scope, a template argument, a parameter list of its own or words
/// in it.
fn looks_demangled(from_name: &[u8]) -> bool {
    const MARKS: [&[u8]; 4] = [b"::", b")(", b") const(", b" for "];
    let unquoted = &from_name[..memchr2(b'"', b';', from_name).unwrap_or(from_name.len())];
    let equals = memchr(b'=', unquoted);
    let name = &unquoted[..equals.unwrap_or(unquoted.len())];
    // As in `$f(int) = comdat any`.
    let defines_name_with_parameters = equals.is_some() && name.ends_with(b") ");
    defines_name_with_parameters || MARKS.iter().any(|mark| memmem::find(name, mark).is_some())
}
