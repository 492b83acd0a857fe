//! Where a lowered function's statements are, in its text and in the source.

use std::ops::Range;

use irdb_ir::{
    Address, Body, Locator, Module, Namespace, Placed, SourceMap, Spot, SymbolKey, Tokens,
};

use crate::comments::as_text;
use crate::statement::{global_name, symbol_of};
use crate::text::leading_name;
use crate::{debug, tokens};

pub fn place(body: Body, function: &[u8]) -> Placed {
    let text = as_text(function);
    let map = SourceMap { tokens: tokens::tokens(&text).into() };
    let bytes = |tokens: Tokens| {
        let Range { start, end } = map.bytes(tokens);
        start as u32..end as u32
    };
    let mut placed = Placed { header: bytes(body.header), ..Placed::default() };
    for (id, inst) in body.insts.iter() {
        placed.statements.push(bytes(inst.tokens));
        if inst.operands.is_empty()
            && let Some(result) = body.result(id)
            && let Some((_, rest)) = text[map.bytes(inst.tokens)].split_once("= function_ref")
            && let Some(name) = global_name(rest)
        {
            let global = SymbolKey::new(Namespace::Global, symbol_of(name).as_bytes());
            placed.addresses.push((result, Address { global, offset: 0, is_vtable: false }));
        }
    }
    placed.addresses.sort_unstable();
    if let Some((_, count)) = text[map.bytes(body.header)].split_once("!function_entry_count(") {
        placed.entry_count = leading_name(count).parse().ok();
    }
    Placed { body, ..placed }
}

pub struct ScopeLocator<'m>(pub &'m dyn Module);

impl Locator for ScopeLocator<'_> {
    fn spots(&mut self, function: &[u8], statement: Range<usize>) -> Vec<Spot> {
        let frames = debug::source_frames(&as_text(&function[statement]), self.0);
        frames.into_iter().map(Spot::from).collect()
    }
}
