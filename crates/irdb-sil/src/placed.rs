//! Where a lowered function's statements are in its text.

use irdb_ir::{
    Address, Body, CallStatement, Called, EnclosingField, FieldName, Namespace, Op, Placed,
    SourceMap, SymbolKey,
};

use crate::comments::as_text;
use crate::statement::{global_name, names_global, symbol_of};
use crate::text::{items, leading_name};
use crate::{methods, tokens};

pub fn place(body: Body, function: &[u8]) -> Placed {
    let text = as_text(function);
    let map = SourceMap { tokens: tokens::tokens(&text).into() };
    let mut placed = Placed::of_body(body, &map);
    // Not all that is lowered as a call is one, so they are found by their opcodes below.
    placed.calls.clear();
    let body = &placed.body;
    let header = &text[map.bytes(body.header)];
    for (id, inst) in body.insts.iter() {
        let (opcode, rest) = opcode(&text[map.bytes(inst.tokens)]);
        placed.methods.extend(methods::looked_up(opcode, rest, header).map(|method| (id, method)));
        if opcode == "ref_element_addr"
            && let Some(property) = items(rest).nth(1)
        {
            let name = FieldName::new(property.as_bytes(), 0);
            placed.fields.push((id, EnclosingField { name, holds_pointers: true }));
        }
        if let Some(result) = body.result(id)
            && let Some(global) = named_global(opcode, rest)
        {
            placed.addresses.push((result, Address { global, offset: 0 }));
        }
    }
    placed.addresses.sort_unstable();
    for (id, inst) in body.insts.iter() {
        if matches!(inst.op, Op::Call(_))
            && matches!(
                opcode(&text[map.bytes(inst.tokens)]).0,
                "apply" | "try_apply" | "begin_apply"
            )
            && let Some((callee, arguments)) = body.operands_of(id).split_last()
        {
            let called = match placed.address_of(callee.value) {
                Some(address) => Called::Name(address.global),
                None => Called::Value,
            };
            let arguments = arguments.len().try_into().unwrap_or(0);
            placed.calls.push(CallStatement { inst: id, called, arguments });
        }
    }
    if let Some((_, count)) = header.split_once("!function_entry_count(") {
        placed.entry_count = leading_name(count).parse().ok();
    }
    placed
}

/// A statement's opcode, and the text after it.
fn opcode(statement: &str) -> (&str, &str) {
    let has_results = statement.starts_with(['%', '(']);
    let rest = statement.split_once('=').filter(|_| has_results).map_or(statement, |(_, it)| it);
    let rest = rest.trim_ascii_start();
    rest.split_at(leading_name(rest).len())
}

fn named_global(opcode: &str, rest: &str) -> Option<SymbolKey> {
    if !names_global(opcode) {
        return None;
    }
    Some(SymbolKey::new(Namespace::Global, symbol_of(global_name(rest)?).as_bytes()))
}
