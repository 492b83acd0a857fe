//! Items other than functions. They have no terminator, so each ends where the next thing starts.

use irdb_ir::{Framing, Meaning, Namespace, NodeId, Symbol, SymbolKey};
use memchr::memchr3;

use super::Splitter;
use super::starts::{is_item, is_statement};
use crate::header::linkage_named;
use crate::keywords;
use crate::lexer::{Kind, Lexer, starts_item};
use crate::syntax::symbol_key;

/// The module flag under which the dynamic linker may replace exported functions.
const INTERPOSITION: &[u8] = b"i32 1, !\"SemanticInterposition\", i32 1}";
/// One that only swiftc sets. Its modules may also name the clang that imported their headers.
const SWIFT: &[u8] = b"i32 1, !\"Swift Version\"";

/// `attributes #0 = ..` and `%a = type %b` hold tokens that would otherwise start an item. So many
/// tokens of an item's first line are taken without asking.
const HEAD_TOKENS: usize = 3;

/// The setting that a node stands for, given the text after its number.
#[inline]
fn setting_of(node: &[u8]) -> Option<&'static [u8]> {
    let contents = node.strip_prefix(b" = !{")?;
    if let Some(producer) = contents.strip_prefix(b"!\"") {
        let words = || producer.split(|&byte| byte == b' ').take(3);
        if !words().any(|word| word == b"version") {
            return None;
        }
        let known: [&[u8]; 2] = [b"clang", b"rustc"];
        let compiler = known.into_iter().find(|&name| words().any(|word| word == name));
        return Some(compiler.unwrap_or(b"other_compiler"));
    }
    if contents.starts_with(SWIFT) {
        return Some(b"other_compiler");
    }
    contents.starts_with(INTERPOSITION).then_some(b"interposition")
}

impl<'t> Splitter<'t> {
    pub(super) fn node(&mut self, name: Lexer<'t>) {
        if let Some(number) = name.id_number() {
            self.tiler.piece.add_node(NodeId(number));
        }
        match self.plain_node_end(&name) {
            Some(end) => self.item_end = end,
            None => self.other_item(name),
        }
    }

    /// Nearly always a node fills one line and the next line starts another. Such a node is not
    /// lexed, and this is where the next starts.
    #[inline]
    fn plain_node_end(&self, name: &Lexer<'_>) -> Option<usize> {
        let after_equals = (name.end + 2).min(self.text.len());
        // An `=` or `@` may belong to another item on the same line.
        let stop = after_equals + memchr3(b'\n', b'=', b'@', &self.text[after_equals..])?;
        let is_plain = matches!(self.text[stop..], [b'\n', b'!', b'0'..=b'9', ..])
            && matches!(self.text[..stop].trim_ascii_end().last(), Some(b')' | b'}'))
            && setting_of(&self.text[name.end..stop]).is_none();
        if is_plain { Some(stop + 1) } else { None }
    }

    pub(super) fn other_item(&mut self, first: Lexer<'t>) {
        let mut lexer = first.clone();
        let mut depth = 0usize;
        let mut taken = 0;
        while is_in_head(&lexer, taken) || !self.ends_item(&lexer, depth) {
            match lexer.kind {
                Kind::Punct(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Kind::Punct(b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
                Kind::Invalid => {
                    let message = format!("expected LLVM IR, found {}", lexer.found());
                    self.error(lexer.start..lexer.end, message);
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
        if let Some(symbol) = self.symbol_of(&first, end) {
            self.tiler.piece.symbols.push(symbol);
        }
        self.end_item(end);
    }

    /// What the item from `first` to `end` defines, if anything that functions depend on.
    fn symbol_of(&self, first: &Lexer<'_>, end: usize) -> Option<Symbol> {
        let symbol = |key, name: &Lexer<'_>, meaning| {
            Some(Symbol { key, name: self.tiler.relative(name.start..name.end), meaning })
        };
        let definition =
            |namespace| Meaning::Definition(namespace, self.text[first.start..end].into());
        let setting = |name: &[u8]| {
            symbol(SymbolKey::new(Namespace::Setting, name), first, definition(Namespace::Setting))
        };
        match (first.kind, first.slice()) {
            (Kind::Global, name) => {
                let meaning = alias(&self.text[first.start..end]).unwrap_or(Meaning::Variable);
                symbol(symbol_key(Namespace::Global, name), first, meaning)
            }
            (Kind::Local, name) => {
                symbol(symbol_key(Namespace::Type, name), first, definition(Namespace::Type))
            }
            (Kind::Word, b"attributes") => {
                let group = first.peek();
                let key = SymbolKey::attribute_group(group.id_number()?);
                symbol(key, &group, definition(Namespace::AttributeGroup))
            }
            (Kind::Word, b"target") => setting(first.peek().word()),
            (Kind::Word, b"source_filename") => setting(b"source_filename"),
            (Kind::Word, b"uselistorder" | b"uselistorder_bb") => setting(b"uselistorder"),
            (Kind::Node, _) => setting(setting_of(&self.text[first.end..end])?),
            _ => None,
        }
    }

    /// Whether this token, inside `depth` brackets, is the first that is not the item's.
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

    /// Whether a line that looks like an instruction is the rest of a constant.
    fn is_continued(&self, lexer: &Lexer<'_>) -> bool {
        self.framing == Framing::Module
            && (self.text[lexer.previous_end - 1] == b','
                || keywords::starts_constant(lexer.word()))
    }
}

/// Reads `@name = .. alias TYPE, TYPE @target`. An alias of an expression counts as a variable.
fn alias(item: &[u8]) -> Option<Meaning> {
    let mut lexer = Lexer::new(item).peek().peek();
    let linkage = linkage_named(lexer.word());
    while !lexer.eat_word(b"alias") {
        if lexer.kind != Kind::Word || matches!(lexer.word(), b"global" | b"constant") {
            return None;
        }
        lexer.bump();
    }
    while lexer.kind != Kind::Global {
        if lexer.kind == Kind::End || !lexer.skip_group() {
            return None;
        }
    }
    Some(Meaning::Alias { target: symbol_key(Namespace::Global, lexer.slice()), linkage })
}

fn is_in_head(lexer: &Lexer<'_>, taken: usize) -> bool {
    taken < HEAD_TOKENS
        && !matches!(lexer.kind, Kind::End | Kind::Invalid)
        && (taken == 0 || !lexer.starts_line())
}
