//! Where a lowered function's statements are in its text.

use irdb_ir::{Address, Body, CallStatement, Called, Namespace, Op, Placed, SourceMap, SymbolKey};

use crate::comments::as_text;
use crate::statement::{global_name, names_global, symbol_of};
use crate::text::leading_name;
use crate::tokens;

pub fn place(body: Body, function: &[u8]) -> Placed {
    let text = as_text(function);
    let map = SourceMap { tokens: tokens::tokens(&text).into() };
    let mut placed = Placed::of_body(body, &map);
    // Not all that is lowered as a call is one, so they are found by their opcodes below.
    placed.calls.clear();
    let body = &placed.body;
    for (id, inst) in body.insts.iter() {
        if let Some(result) = body.result(id)
            && let Some(global) = named_global(&text[map.bytes(inst.tokens)])
        {
            placed.addresses.push((result, Address { global, offset: 0, is_vtable: false }));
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
    if let Some((_, count)) = text[map.bytes(body.header)].split_once("!function_entry_count(") {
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

fn named_global(statement: &str) -> Option<SymbolKey> {
    let (opcode, rest) = opcode(statement);
    if !names_global(opcode) {
        return None;
    }
    Some(SymbolKey::new(Namespace::Global, symbol_of(global_name(rest)?).as_bytes()))
}
