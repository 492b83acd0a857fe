//! SIL's tokens. Names are tokens, and so is each run of other text between them.

use std::ops::Range;

use irdb_ir::{Token, TokenClass, cancellation};
use smallvec::SmallVec;

use crate::listing::Listing;
use crate::statement::{Statement, global_name, has_targets, leading_symbol, names_global};
use crate::text::{leading_name, range_in, string_end};

/// The tokens of any run of items, placed in the text as it was written.
pub fn tokens(text: &str) -> Vec<Token> {
    let listing = Listing::new(text);
    let mut tokens = Vec::with_capacity(text.len() / 20);
    for statement in listing.statements() {
        cancellation::poll();
        tokenize(listing.text(), &statement, &mut tokens);
    }
    for token in &mut tokens {
        let written = listing.as_written(token.range());
        (token.start, token.end) = (written.start as u32, written.end as u32);
    }
    tokens
}

/// Appends the tokens of a statement of `text`.
pub fn tokenize(text: &str, statement: &Statement<'_>, tokens: &mut Vec<Token>) {
    let code = range_in(text, statement.code);
    // A list of effects such as `[%0: noescape]` numbers arguments, and does not name values.
    let has_values = !statement.code.starts_with('[');
    let mut writer = TokenWriter { text, tokens, done: code.start, has_values };
    for (name, class) in names_without_percent(statement) {
        writer.add_values_before(range_in(text, name).start);
        writer.add(range_in(text, name), class);
    }
    let location = code.end - statement.location.len()..code.end;
    // The names in a debug record's own code are not the function's.
    let has_own_code = statement.opcode == "debug_value" && statement.rest.ends_with('}');
    let own_code = if has_own_code { statement.code.find('{') } else { None };
    writer.add_values_before(own_code.map_or(location.start, |brace| code.start + brace));
    writer.add(location, TokenClass::Metadata);
}

fn names_without_percent<'t>(statement: &Statement<'t>) -> SmallVec<[(&'t str, TokenClass); 4]> {
    let mut names = SmallVec::new();
    if statement.is_label() {
        names.push((statement.opcode, TokenClass::Label));
    } else if has_targets(statement.opcode) {
        names.extend(statement.targets().map(|target| (target.name, TokenClass::Local)));
    } else if names_global(statement.opcode) {
        names.extend(global_name(statement.rest).map(|name| (name, TokenClass::Global)));
    } else if matches!(statement.opcode, "sil_scope" | "sil_property" | "keypath" | "method")
        || statement.code.starts_with('#')
    {
        names.extend(listed_functions(statement.rest).map(|name| (name, TokenClass::Global)));
    }
    names
}

/// The functions that a scope, key path or table entry names. Unlike an attribute, each comes last or before its type.
fn listed_functions(rest: &str) -> impl Iterator<Item = &str> {
    rest.match_indices(" @").filter_map(|(space, _)| {
        let name = &rest[space + 1..];
        let (name, after) = name.split_at(1 + leading_symbol(&name[1..]).len());
        let is_last = after.is_empty() || after.starts_with(" [") && after.ends_with(']');
        (name.len() > 1 && (is_last || after.starts_with(" : $"))).then_some(name)
    })
}

struct TokenWriter<'a> {
    text: &'a str,
    tokens: &'a mut Vec<Token>,
    /// Where the last token ended.
    done: usize,
    has_values: bool,
}

impl TokenWriter<'_> {
    /// Adds a name, after the other text that leads up to it.
    #[inline(always)]
    fn add(&mut self, name: Range<usize>, class: TokenClass) {
        let between = self.text.as_bytes()[self.done..name.start].trim_ascii_start();
        if !between.is_empty() {
            let start = name.start - between.len();
            self.push(start..start + between.trim_ascii_end().len(), TokenClass::Other);
        }
        self.done = name.end;
        if !name.is_empty() {
            self.push(name, class);
        }
    }

    fn push(&mut self, bytes: Range<usize>, class: TokenClass) {
        self.tokens.push(Token { start: bytes.start as u32, end: bytes.end as u32, class });
    }

    fn add_values_before(&mut self, end: usize) {
        let (bytes, mut at) = (&self.text.as_bytes()[..end], self.done);
        while let Some(len) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'%', b'"', rest)) {
            let found = at + len;
            if bytes[found] == b'"' {
                at = string_end(bytes, found);
                continue;
            }
            at = found + 1 + leading_name(&self.text[found + 1..end]).len();
            if self.has_values && at > found + 1 {
                self.add(found..at, TokenClass::Local);
            }
        }
    }
}
