//! Lowering that also notes where each statement is, and which globals the constants name.

use std::ops::Range;

use irdb_ir::{
    Address, Body, CallStatement, Called, Def, InstId, Module, Namespace, Placed, Statements,
    TokenId,
};

use super::Lowering;
use crate::addresses::constant_address;
use crate::lexer::{Kind, Lexer};
use crate::link::Definitions;
use crate::metadata::entry_count;
use crate::syntax::symbol_key;
use crate::types::Types;

#[derive(Default)]
pub(super) struct PlaceNotes {
    pub header: Range<u32>,
    calls: Vec<CallStatement>,
    /// By the first token of the constant, since not every constant becomes a value.
    addresses: Vec<(TokenId, Address)>,
}

impl PlaceNotes {
    pub fn note_call(&mut self, inst: InstId, callee: &Lexer<'_>, arguments: u16) {
        let called = match callee.kind {
            Kind::Global => Called::Name(symbol_key(Namespace::Global, callee.slice())),
            _ if callee.word() == b"asm" => Called::Assembly,
            _ => Called::Value,
        };
        self.calls.push(CallStatement { inst, called, arguments });
    }

    pub fn note_constant(&mut self, constant: &Lexer<'_>, types: &Types) {
        if let Some(address) = constant_address(constant.clone(), types) {
            self.addresses.push((constant.id(), address));
        }
    }
}

impl Lowering<'_> {
    fn note_statements(&mut self) {
        self.statements = Some(Vec::with_capacity(self.lexer.text.len() / 48).into());
    }
}

pub fn lower_with_statements(
    text: &[u8],
    definitions: &Definitions,
    module: &dyn Module,
) -> (Body, Statements) {
    let mut lowering = Lowering::new(text, definitions, module);
    lowering.note_statements();
    if lowering.function().is_err() {
        return (super::lower(text, definitions, module), Statements::default());
    }
    let statements = lowering.statements.take().unwrap_or_default();
    (lowering.finish(), statements)
}

pub fn lower_placed(text: &[u8], definitions: &Definitions, module: &dyn Module) -> Placed {
    let mut lowering = Lowering::new(text, definitions, module);
    lowering.places = Some(PlaceNotes::default());
    lowering.note_statements();
    if lowering.function().is_err() {
        return Placed { body: super::lower(text, definitions, module), ..Placed::default() };
    }
    let mut notes = lowering.places.take().unwrap_or_default();
    let statements = lowering.statements.take().unwrap_or_default();
    let body = lowering.finish();

    // A callee is noted after its arguments.
    notes.addresses.sort_unstable();
    let mut addresses = Vec::with_capacity(notes.addresses.len());
    for (id, value) in body.values.iter() {
        if value.def == Def::Other
            && let Some(first) = value.tokens.first()
            && let Ok(nth) = notes.addresses.binary_search_by_key(&first, |&(token, _)| token)
        {
            addresses.push((id, notes.addresses[nth].1));
        }
    }
    let header = &text[notes.header.start as usize..notes.header.end as usize];
    let entry_count = entry_count(header, module);
    Placed { body, header: notes.header, statements, calls: notes.calls, addresses, entry_count }
}
