//! Lowering that also notes where each statement is, and which globals the constants name.

use std::ops::Range;

use irdb_ir::{
    Address, Body, CallStatement, Called, Def, EnclosingField, Id, InstId, Module, Namespace, Op,
    Placed, Statements, SymbolKey, TokenId, Type,
};

use super::Lowering;
use crate::addresses::{constant_address, field_at, note_obscured};
use crate::lexer::{Kind, Lexer};
use crate::link::Definitions;
use crate::metadata::entry_count;
use crate::syntax::symbol_key;
use crate::types::Types;

#[derive(Default)]
pub(super) struct PlaceNotes {
    pub header: Range<u32>,
    pub is_variadic: bool,
    calls: Vec<CallStatement>,
    fields: Vec<(InstId, EnclosingField)>,
    obscured: Vec<SymbolKey>,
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
        match constant_address(constant.clone(), types) {
            Some(address) => self.addresses.push((constant.id(), address)),
            None => note_obscured(constant, &mut self.obscured),
        }
    }
}

impl Lowering<'_> {
    /// Notes the field that the instruction being read picks, at this offset in `pointee`.
    #[inline]
    pub(super) fn place_field(&mut self, pointee: &Type, offset: Option<i64>) {
        if let Some(places) = &mut self.places
            && let Some(size) = pointee.size().and_then(|size| i64::try_from(size).ok())
            // An index into an array of the type adds whole objects.
            && let Some(offset) = offset.and_then(|offset| offset.checked_rem_euclid(size))
            && let Some(field) = field_at(pointee, offset.unsigned_abs())
        {
            places.fields.push((InstId::at(self.body.insts.len()), field));
        }
    }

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
    let result = lowering.rules.result.clone();
    let mut body = lowering.finish();
    // For the flow of pointers, a thread's copy of a global is that global.
    let thread_local = Some(symbol_key(Namespace::Global, b"@llvm.threadlocal.address.p0"));
    for inst in body.insts.values_mut() {
        if matches!(inst.op, Op::Call(call) if call.callee == thread_local && call.arguments == 1) {
            inst.op = Op::Cast;
        }
    }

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
    let PlaceNotes { header, is_variadic, calls, fields, obscured, .. } = notes;
    let methods = Vec::new();
    Placed {
        body,
        header,
        statements,
        calls,
        addresses,
        obscured,
        fields,
        methods,
        result,
        is_variadic,
        entry_count,
    }
}
