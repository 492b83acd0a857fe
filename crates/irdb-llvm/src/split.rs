//! Cuts a module into functions and runs of other items, without lexing bodies or metadata.

use std::ops::Range;

use irdb_ir::{
    Framing, FunctionHead, Meaning, Namespace, NodeId, Piece, Signature, Symbol, SymbolKey, Tiler,
    Traits,
};
use memchr::{memchr, memchr3, memmem};

use crate::header::{parse_header_rest, parse_header_start};
use crate::keywords;
use crate::lexer::{Kind, Lexer, decimal, line_end, unquote};
use crate::syntax::symbol_key;
use crate::types::Types;

/// Outside comments, no valid function holds a line that starts this way, so an unclosed one ends
/// before it.
pub fn starts_item(line: &[u8]) -> bool {
    let keyword = |word: &[u8]| {
        line.strip_prefix(word).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
    };
    match line.first() {
        Some(b'd') => keyword(b"define") || keyword(b"declare"),
        Some(b'a') => line.starts_with(b"attributes #"),
        Some(b'!' | b'@') => {
            let line = &line[..line_end(line, 0)];
            let name = Lexer::new(line);
            matches!(name.kind, Kind::Node | Kind::NamedNode | Kind::Global) && name.peek().is(b'=')
        }
        _ => false,
    }
}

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

/// How a function's body ends.
#[derive(Clone, Copy)]
enum Closing {
    /// Just past its closing brace.
    At(usize),
    Missing,
    /// The text ends inside a block comment.
    InComment,
}

impl<'t> Splitter<'t> {
    fn end_item(&mut self, end: usize) {
        let rest = self.text[end..]
            .iter()
            .position(|byte| !matches!(byte, b' ' | b'\t' | b'\r'))
            .map(|len| end + len);
        self.item_end = match rest {
            Some(at) if self.text[at] == b'\n' => at + 1,
            Some(at) if self.text[at] == b';' => (line_end(self.text, at) + 1).min(self.text.len()),
            Some(_) => end,
            None => self.text.len(),
        };
    }

    /// Looks for a demangler's work on the line of something that did not parse.
    fn suspect_demangler(&mut self, at: usize) {
        let start = memchr::memrchr(b'\n', &self.text[self.tiler.start..at])
            .map_or(self.tiler.start, |newline| self.tiler.start + newline + 1);
        let mut name = Lexer::at(&self.text[..line_end(self.text, at)], start);
        let starts_item = matches!(name.kind, Kind::Global | Kind::OtherName)
            || matches!(name.word(), b"define" | b"declare");
        while !matches!(name.kind, Kind::Global | Kind::End) && !name.slice().starts_with(b"$") {
            name.bump();
        }
        if starts_item
            && self.tiler.piece.fatal.is_none()
            && name.kind != Kind::End
            && looks_demangled(&name.text[name.start..])
        {
            let message = "this text went through a demangler such as c++filt, which makes its names ambiguous; \
                give irdb the original, which it demangles itself"
                .into();
            self.tiler.piece.fatal =
                Some(Box::new(self.tiler.syntax_error(name.start..name.end, message)));
        }
    }

    fn error(&mut self, at: Range<usize>, message: String) {
        self.suspect_demangler(at.start);
        if self.framing == Framing::Module {
            self.tiler.piece.errors.push(self.tiler.syntax_error(at, message));
        }
    }

    fn item(&mut self, lexer: Lexer<'t>) {
        if lexer.is_open_comment() && self.framing == Framing::Module {
            self.error(lexer.start..lexer.start + 2, "this comment does not end".into());
            self.take_the_rest();
            return;
        }
        if !is_item(&lexer) {
            self.error(
                lexer.start..lexer.end,
                format!("expected a top-level item of LLVM IR, found {}", lexer.found()),
            );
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

    /// Gives the current piece all the remaining text, which lies in a comment that does not end.
    fn take_the_rest(&mut self) {
        self.tiler.piece.ends_in_comment = true;
        self.item_end = self.text.len();
    }

    /// The start of the first later line that starts an item, before any comments that lead up to it.
    fn next_item_line(&self, from: usize) -> usize {
        let (mut at, mut after_code) = (from, None);
        while let Some(len) = memchr(b'\n', &self.text[at..]) {
            at += len + 1;
            let line = indented(&self.text[at..]);
            if starts_item(line) || (self.framing == Framing::Log && is_log_definition(line)) {
                return after_code.unwrap_or(at);
            }
            after_code = matches!(line.first(), Some(b';' | b'\n' | b'\r'))
                .then(|| after_code.unwrap_or(at));
        }
        self.text.len()
    }

    /// Records the function that a header names, and returns the lexer past the header if it is sound.
    fn header(&mut self, mut lexer: Lexer<'t>) -> Result<Lexer<'t>, (Range<usize>, String)> {
        let (keyword, mut signature) = (lexer.clone(), Signature::default());
        let started = parse_header_start(&mut lexer, &self.types, &mut signature);
        let mut name = lexer.clone();
        let parsed = started
            .and_then(|_| parse_header_rest(&mut lexer, &self.types, &mut signature, |_| {}));
        if parsed.is_err() {
            signature = Signature { traits: Traits::REPLACEABLE, ..Signature::default() };
            name = Lexer::at(&self.text[..line_end(self.text, keyword.start)], keyword.start);
            while !matches!(name.kind, Kind::Global | Kind::End) {
                name.bump();
            }
        }
        let (token, at) = match name.kind {
            Kind::Global => (name.slice(), name.start..name.end),
            _ => (&b"@"[..], keyword.start..keyword.end),
        };
        let meaning = Meaning::Function {
            name: String::from_utf8_lossy(&unquote(&token[1..])).into(),
            readable: None,
            signature,
        };
        self.tiler.piece.symbols.push(Symbol {
            key: symbol_key(Namespace::Global, token),
            name: self.tiler.relative(at),
            meaning,
        });
        match parsed {
            Ok(_) => Ok(lexer),
            Err(error) => {
                Err((keyword.start..keyword.end, format!("in this declaration: {}", error.message)))
            }
        }
    }

    fn declaration(&mut self, lexer: Lexer<'t>) {
        let limit = self.next_item_line(lexer.start);
        match self.header(Lexer::at(&self.text[..limit], lexer.start)) {
            Ok(after) => self.end_item(after.previous_end),
            Err((at, message)) => {
                self.error(at, message);
                self.item_end = limit;
            }
        }
    }

    fn function(&mut self, lexer: Lexer<'t>) {
        let start = lexer.start;
        let opening = self.header_brace(start);
        if opening.is_none() {
            self.suspect_demangler(start);
        }
        let closing = opening.map_or(Closing::Missing, |opening| self.closing_brace(opening));
        match closing {
            Closing::At(end) => self.end_item(end),
            Closing::Missing => self.item_end = self.next_item_line(start),
            Closing::InComment => self.take_the_rest(),
        }
        let start = (start - self.tiler.start) as u32;
        self.tiler.piece.function =
            Some(FunctionHead { start, closed: matches!(closing, Closing::At(_)) });
        self.tiler.cut(self.item_end);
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

    /// Reads a definition's header, and finds the brace that opens its body.
    fn header_brace(&mut self, start: usize) -> Option<usize> {
        // Nearly always the header fills one line.
        let first_line = &self.text[..line_end(self.text, start)];
        if let Ok(after) = self.header(Lexer::at(first_line, start))
            && after.is(b'{')
        {
            return Some(after.start);
        }
        self.tiler.piece.symbols.pop();
        let after = self.header(Lexer::at(&self.text[..self.header_limit(start)], start)).ok()?;
        after.is(b'{').then_some(after.start)
    }

    fn header_limit(&self, start: usize) -> usize {
        const MAX_HEADER_LINES: usize = 1024;
        let mut lines =
            memchr::memchr_iter(b'\n', &self.text[start..]).map(|len| start + len).enumerate();
        let ends = |&(nth, end): &(usize, usize)| {
            nth == MAX_HEADER_LINES || starts_item(indented(&self.text[end + 1..]))
        };
        lines.find(ends).map_or(self.text.len(), |(_, end)| end)
    }

    fn node(&mut self, lexer: Lexer<'t>) {
        if let Some(number) = lexer.id_number() {
            self.tiler.piece.add_node(NodeId(number));
        }
        // Nearly always a node fills one line and the next line starts another, and then it is not lexed.
        let after_equals = (lexer.end + 2).min(self.text.len());
        let stop =
            memchr3(b'\n', b'=', b'@', &self.text[after_equals..]).map(|len| after_equals + len);
        if let Some(end) = stop.filter(|&end| self.text[end..].starts_with(b"\n!"))
            && matches!(self.text[..end].trim_ascii_end().last(), Some(b')' | b'}'))
            && self.text.get(end + 2).is_some_and(u8::is_ascii_digit)
            && !self.text[lexer.end..].starts_with(INTERPOSITION)
        {
            self.item_end = end + 1;
        } else {
            self.other_item(lexer);
        }
    }

    fn other_item(&mut self, first: Lexer<'t>) {
        let mut lexer = first.clone();
        let second = first.peek();
        let (mut depth, mut taken) = (0usize, 0);
        // `attributes #0 = ..` and `%a = type %b` hold tokens that would otherwise start an item.
        while taken < 3
            && !matches!(lexer.kind, Kind::End | Kind::Invalid)
            && (taken == 0 || !lexer.starts_line())
            || !self.ends_item(&lexer, depth)
        {
            match lexer.kind {
                Kind::Punct(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Kind::Punct(b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
                Kind::Invalid => {
                    self.error(
                        lexer.start..lexer.end,
                        format!("expected LLVM IR, found {}", lexer.found()),
                    );
                    self.item_end = self.next_item_line(lexer.start);
                    return;
                }
                _ => {}
            }
            lexer.bump();
            taken += 1;
        }
        let end = lexer.previous_end;
        if depth > 0 || matches!(self.text[end - 1], b'=' | b',') {
            self.error(first.start..first.end, "this item is cut short".into());
        }
        let definition =
            |namespace| Meaning::Definition(namespace, self.text[first.start..end].into());
        let setting = |name: &[u8]| {
            Some((SymbolKey::new(Namespace::Setting, name), &first, definition(Namespace::Setting)))
        };
        let symbol = match (first.kind, first.slice()) {
            (Kind::Global, name) => {
                Some((symbol_key(Namespace::Global, name), &first, Meaning::Variable))
            }
            (Kind::Local, name) => {
                Some((symbol_key(Namespace::Type, name), &first, definition(Namespace::Type)))
            }
            (Kind::Word, b"attributes") => second.id_number().map(|number| {
                (SymbolKey::attribute_group(number), &second, definition(Namespace::AttributeGroup))
            }),
            (Kind::Word, b"target") => setting(second.word()),
            (Kind::Word, b"source_filename") => setting(b"source_filename"),
            (Kind::Word, b"uselistorder" | b"uselistorder_bb") => setting(b"uselistorder"),
            (Kind::Node, _) if self.text[first.end..].starts_with(INTERPOSITION) => {
                setting(b"interposition")
            }
            _ => None,
        };
        if let Some((key, name, meaning)) = symbol {
            self.tiler.piece.symbols.push(Symbol {
                key,
                name: self.tiler.relative(name.start..name.end),
                meaning,
            });
        }
        self.end_item(end);
    }

    fn ends_item(&self, lexer: &Lexer<'_>, depth: usize) -> bool {
        match lexer.kind {
            Kind::End => true,
            Kind::Invalid if lexer.is_open_comment() => true,
            _ if depth > 0 => lexer.starts_line() && starts_item(&self.text[lexer.start..]),
            Kind::Punct(_) | Kind::Number | Kind::String if self.framing == Framing::Module => {
                false
            }
            _ if is_item(lexer) => true,
            _ => {
                lexer.starts_line()
                    && (self.framing == Framing::Log || is_statement(lexer))
                    && !self.is_continued(lexer)
            }
        }
    }

    fn is_continued(&self, lexer: &Lexer<'_>) -> bool {
        self.framing == Framing::Module
            && (self.text[lexer.previous_end - 1] == b','
                || keywords::starts_constant(lexer.word()))
    }
}

/// The module flag under which the dynamic linker may replace exported functions.
const INTERPOSITION: &[u8] = b" = !{i32 1, !\"SemanticInterposition\", i32 1}";

pub fn indented(line: &[u8]) -> &[u8] {
    &line[line.iter().position(|byte| !matches!(byte, b' ' | b'\t')).unwrap_or(line.len())..]
}

/// Whether an unquoted name has a scope, a template argument, a parameter list of its own or words in it.
fn looks_demangled(from_name: &[u8]) -> bool {
    let unquoted = &from_name[..memchr::memchr2(b'"', b';', from_name).unwrap_or(from_name.len())];
    let name = &unquoted[..memchr(b'=', unquoted).unwrap_or(unquoted.len())];
    [&b"::"[..], b")(", b") const(", b" for "].iter().any(|mark| memmem::find(name, mark).is_some())
        || name.len() < unquoted.len() && name.ends_with(b") ")
}

fn is_item(lexer: &Lexer<'_>) -> bool {
    match lexer.kind {
        Kind::Word => keywords::starts_item(lexer.word()) && !lexer.peek().is(b'('),
        Kind::Node if lexer.text[lexer.end..].starts_with(b" =") => true,
        Kind::Global | Kind::Node | Kind::NamedNode | Kind::OtherName => lexer.peek().is(b'='),
        Kind::Local => {
            let equals = lexer.peek();
            equals.is(b'=') && equals.peek().word() == b"type"
        }
        _ => false,
    }
}

/// Whether what starts here can only be part of a function's body.
fn is_statement(lexer: &Lexer<'_>) -> bool {
    match lexer.kind {
        Kind::Word => keywords::opcode(lexer.word()).is_some(),
        Kind::Local => lexer.peek().is(b'=') && !is_item(lexer),
        Kind::Label | Kind::Record | Kind::Punct(b'}') => true,
        _ => false,
    }
}

/// Whether the token after a closing brace shows that the brace was not the function's last.
fn continues_body(next: &Lexer<'_>) -> bool {
    let starts_something = matches!(next.kind, Kind::End | Kind::Invalid) || is_item(next);
    is_statement(next) || !starts_something && !next.starts_line()
}

/// In a log, a module's first lines follow text that is not IR.
fn is_log_definition(line: &[u8]) -> bool {
    matches!(line.first(), Some(b'%' | b't')) && is_item(&Lexer::new(&line[..line_end(line, 0)]))
}

/// The brace that matches the one at `opening`, unless an item starts first.
fn closing_brace_by_tokens(text: &[u8], opening: usize) -> Closing {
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
fn closing_brace_by_lines(text: &[u8], opening: usize) -> Option<usize> {
    // Before `clear`, on the current line, no string or comment is open.
    let (mut depth, mut clear, mut at) = (0usize, opening, opening);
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
        match memchr::memchr2(b'"', b';', &text[clear..at]).map(|len| clear + len) {
            Some(comment) if text[comment] == b';' => at = line_end(text, at),
            Some(quote) => {
                let end = quote + 1 + memchr::memchr2(b'"', b'\n', &text[quote + 1..])?;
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

/// Each `blockaddress(@f, %b)` in `text`, which starts between items: the function, and where the
/// block's name lies. The text is lexed because a string or a comment may spell the same.
pub fn block_addresses(text: &[u8]) -> Vec<(SymbolKey, Range<usize>)> {
    let mut found = Vec::new();
    let Some(last) = memmem::rfind(text, BLOCK_ADDRESS) else { return found };
    let mut lexer = Lexer::new(text);
    while lexer.kind != Kind::End && lexer.start <= last {
        if !lexer.eat_word(BLOCK_ADDRESS) {
            lexer.bump();
            continue;
        }
        if !lexer.eat(b'(') || lexer.kind != Kind::Global {
            continue;
        }
        let function = symbol_key(Namespace::Global, lexer.slice());
        lexer.bump();
        if lexer.eat(b',') && lexer.kind == Kind::Local {
            found.push((function, lexer.start + 1..lexer.end));
        }
    }
    found
}

pub const BLOCK_ADDRESS: &[u8] = b"blockaddress";

fn note_block_addresses(text: &[u8], pieces: &mut [Piece]) {
    if memmem::find(text, BLOCK_ADDRESS).is_none() {
        return;
    }
    let mut start = 0;
    for piece in pieces {
        let own = &text[start..start + piece.len];
        start += piece.len;
        for (function, name) in block_addresses(own) {
            if decimal(&own[name]).is_some() && !piece.numbered_block_refs.contains(&function) {
                piece.numbered_block_refs.push(function);
            }
        }
    }
}

/// The `!12` that defines `node`, and the end of the line on which its definition ends.
pub fn find_node(piece: &[u8], node: NodeId) -> Option<(Range<usize>, usize)> {
    let name = format!("!{}", node.0);
    let mut lexer = memmem::find_iter(piece, name.as_bytes())
        .map(|at| Lexer::at(piece, at))
        .find(|lexer| lexer.slice() == name.as_bytes() && lexer.peek().is(b'='))?;
    let name = lexer.start..lexer.end;
    let end = line_end(piece, name.end);
    if piece[end..].starts_with(b"\n!") {
        return Some((name, end));
    }
    lexer.bump();
    lexer.bump();
    lexer.skip_metadata().ok()?;
    Some((name, lexer.previous_end))
}
