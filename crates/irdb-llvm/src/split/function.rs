//! Definitions and declarations of functions: the header is parsed, and the body only skipped.

use irdb_ir::{Framing, FunctionHead, Meaning, Namespace, Signature, Symbol, Traits};
use memchr::memchr_iter;

use super::Splitter;
use super::braces::{Closing, closing_brace_by_lines, closing_brace_by_tokens};
use super::starts::{continues_body, is_item};
use crate::header::{linkage_named, parse_header_rest, parse_header_start};
use crate::lexer::{Kind, Lexer, indented, line_end, starts_item, unquote};
use crate::syntax::{Parse, symbol_key};

impl<'t> Splitter<'t> {
    pub(super) fn declaration(&mut self, keyword: Lexer<'t>) {
        let limit = self.next_item_line(keyword.start);
        match self.header(keyword.start, limit) {
            Ok(after) => self.end_item(after.previous_end),
            Err(error) => {
                let message = format!("in this declaration: {}", error.message);
                self.error(keyword.start..keyword.end, message);
                self.item_end = limit;
            }
        }
    }

    /// A definition's errors are not reported here, but when it is lowered.
    pub(super) fn function(&mut self, keyword: Lexer<'t>) {
        let start = keyword.start;
        let closing = match self.header_brace(start) {
            Some(opening) => self.closing_brace(opening),
            None => {
                self.suspect_demangler(start);
                Closing::Missing
            }
        };
        match closing {
            Closing::At(end) => self.end_item(end),
            Closing::Missing => self.item_end = self.next_item_line(start),
            Closing::InComment => self.take_the_rest(),
        }
        self.tiler.piece.function = Some(FunctionHead {
            start: (start - self.tiler.start) as u32,
            closed: matches!(closing, Closing::At(_)),
        });
        self.tiler.cut(self.item_end);
    }

    /// Reads the header that starts at `start` and ends by `limit`, and returns the lexer past it.
    /// The function gets its symbol even if the header is wrong.
    fn header(&mut self, start: usize, limit: usize) -> Parse<Lexer<'t>> {
        let mut lexer = Lexer::at(&self.text[..limit], start);
        let keyword = lexer.start..lexer.end;
        let linkage = linkage_named(lexer.peek().word());
        let mut signature = Signature::default();
        let started = parse_header_start(&mut lexer, &self.types, &mut signature);
        let mut name = lexer.clone();
        let parsed = started
            .and_then(|_| parse_header_rest(&mut lexer, &self.types, &mut signature, |_| {}));
        if parsed.is_err() {
            // Callers may assume nothing of it, and its name is the first global on the line.
            signature = Signature { traits: Traits::REPLACEABLE, ..Signature::default() };
            name = Lexer::at(&self.text[..line_end(self.text, keyword.start)], keyword.start);
            while !matches!(name.kind, Kind::Global | Kind::End) {
                name.bump();
            }
        }
        let is_named = name.kind == Kind::Global;
        let token = if is_named { name.slice() } else { b"@" };
        let place = if is_named { name.start..name.end } else { keyword };
        let meaning = Meaning::Function {
            name: String::from_utf8_lossy(&unquote(&token[1..])).into(),
            readable: None,
            signature,
            linkage,
        };
        self.tiler.piece.symbols.push(Symbol {
            key: symbol_key(Namespace::Global, token),
            name: self.tiler.relative(place),
            meaning,
        });
        parsed?;
        Ok(lexer)
    }

    /// Reads a definition's header, and finds the brace that opens its body.
    fn header_brace(&mut self, start: usize) -> Option<usize> {
        // Nearly always the header fills one line.
        if let Ok(after) = self.header(start, line_end(self.text, start))
            && after.is(b'{')
        {
            return Some(after.start);
        }
        // The second try records the symbol again.
        self.tiler.piece.symbols.pop();
        let after = self.header(start, self.header_limit(start)).ok()?;
        if after.is(b'{') { Some(after.start) } else { None }
    }

    /// How far a header of several lines can reach.
    fn header_limit(&self, start: usize) -> usize {
        const MAX_HEADER_LINES: usize = 1024;
        for (nth, len) in memchr_iter(b'\n', &self.text[start..]).enumerate() {
            let end = start + len;
            if nth == MAX_HEADER_LINES || starts_item(indented(&self.text[end + 1..])) {
                return end;
            }
        }
        self.text.len()
    }

    /// Finds the end of the body that opens at `opening`.
    fn closing_brace(&self, opening: usize) -> Closing {
        let quick = closing_brace_by_lines(self.text, opening);
        if self.framing == Framing::Log {
            return quick.map_or(Closing::Missing, Closing::At);
        }
        // The quick search is misled by strings that span lines, and by block comments.
        if let Some(end) = quick
            && self.comments.find(&self.text[opening..end]).is_none()
            && let next = Lexer::at(self.text, end)
            && (next.kind == Kind::End || is_item(&next))
        {
            return Closing::At(end);
        }
        match closing_brace_by_tokens(self.text, opening) {
            // A brace that closes too early leaves instructions behind, which are the function's.
            Closing::At(end) if continues_body(&Lexer::at(self.text, end)) => Closing::Missing,
            closing => closing,
        }
    }
}
