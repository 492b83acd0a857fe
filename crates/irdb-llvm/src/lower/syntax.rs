//! Makes a function's [`Syntax`], by lowering it again and noting what a body leaves out.

use irdb_ir::{
    Body, Constant, ConstantKind, Def, FunctionText, GlobalAddress, Id, InstId, Linkage, Module,
    Namespace, PickedField, Syntax, SyntaxBuilder, TokenId, Tokens, Type, ValueId, WrittenOperand,
    WrittenValue,
};

use super::Lowering;
use crate::data::{Indexed, constant_place, indexed_by, plain};
use crate::header::linkage_named;
use crate::lexer::{Kind, Lexer, unquote};
use crate::link::Definitions;
use crate::syntax::symbol_key;
use crate::types::Types;

/// Both lists are in text order.
#[derive(Default)]
pub(super) struct SyntaxNotes {
    pub dropped: Vec<DroppedConstant>,
    /// Each call, with the token after its arguments.
    pub argument_lists: Vec<(InstId, TokenId)>,
}

/// A constant operand that the body does not record, such as an index or a `switch` case.
pub(super) struct DroppedConstant {
    pub inst: InstId,
    pub tokens: Tokens,
    pub def: Def,
    pub ty: Type,
}

pub fn syntax(text: FunctionText<'_>, definitions: &Definitions, module: &dyn Module) -> Syntax {
    let mut lowering = Lowering::new(text.text, definitions, module);
    lowering.notes = Some(SyntaxNotes::default());
    lowering.takes_shortcuts = false;
    if lowering.function().is_err() {
        return Syntax::default();
    }
    let notes = lowering.notes.take().unwrap_or_default();
    let body = lowering.finish();
    let mut builder = SyntaxBuilder::new(&body);
    builder.syntax.linkage = linkage(text, body.header);
    for (id, value) in body.values.iter() {
        if !body.is_local(id) {
            describe_constant(&mut builder, text, id, value.def, value.tokens);
            describe_expression(&mut builder, id, text.of(value.tokens), &definitions.types);
        }
    }

    let mut dropped = notes.dropped.into_iter().peekable();
    let mut argument_lists = notes.argument_lists.into_iter().peekable();
    for inst in body.inst_ids() {
        let mut operands = recorded_operands(&body, inst);
        while let Some(constant) = dropped.next_if(|constant| constant.inst == inst) {
            let value =
                builder.syntax.values.push(WrittenValue { ty: constant.ty, constant: None });
            describe_constant(&mut builder, text, value, constant.def, constant.tokens);
            operands.push(WrittenOperand { value, tokens: constant.tokens });
        }
        let Some(opcode) = opcode(text, &body, inst) else { continue };
        builder.set_opcode(inst, &opcode);
        operands.sort_by_key(|operand| operand.tokens.first());
        if let Some((_, end)) = argument_lists.next_if(|&(call, _)| call == inst) {
            let with_callee =
                operands.partition_point(|operand| operand.tokens.first() < Some(end));
            builder.syntax.statements[inst].arguments = Some(with_callee as u32 - 1);
            // The text does not spell the type of a callee.
            let callee = &mut builder.syntax.values[operands[0].value];
            if callee.constant.is_some() {
                callee.ty = definitions.types.layout.pointer(0, None);
            }
        }
        if let Some(result) = body.result(inst) {
            if opcode == "getelementptr" {
                describe_element(
                    &mut builder,
                    result,
                    text.of(body[inst].tokens),
                    &definitions.types,
                );
            } else if let [callee, variable] = operands[..]
                && text.of(callee.tokens).starts_with(b"@llvm.threadlocal.address")
                && let Some(Constant { kind: ConstantKind::Global { key, name }, .. }) =
                    builder.syntax.values[variable.value].constant
            {
                let address = GlobalAddress { key, name, offset: Some(0) };
                builder.syntax.global_addresses.push((result, address));
            }
        }
        for operand in operands {
            builder.add_operand(inst, operand.value, operand.tokens);
        }
    }
    builder.finish()
}

fn recorded_operands(body: &Body, inst: InstId) -> Vec<WrittenOperand> {
    let mut operands = Vec::new();
    for operand in body.operands_of(inst) {
        let value = operand.value;
        let tokens =
            if body.is_local(value) { Tokens::one(operand.token) } else { body[value].tokens };
        operands.push(WrittenOperand { value, tokens });
    }
    operands
}

/// `None` for a debug record.
fn opcode(text: FunctionText<'_>, body: &Body, inst: InstId) -> Option<String> {
    let mut words = body[inst].tokens.iter().map(|token| text.of(Tokens::one(token)));
    let mut word = words.next()?;
    if word.starts_with(b"%") {
        word = words.nth(1)?;
    }
    match word {
        [b'#', ..] => None,
        b"tail" | b"musttail" | b"notail" => Some("call".into()),
        _ => Some(String::from_utf8_lossy(word).into_owned()),
    }
}

fn linkage(text: FunctionText<'_>, header: Tokens) -> Linkage {
    let after_define = TokenId::at(header.range().start + 1);
    linkage_named(text.of(Tokens::one(after_define)))
}

fn describe_constant(
    builder: &mut SyntaxBuilder,
    text: FunctionText<'_>,
    value: ValueId,
    def: Def,
    tokens: Tokens,
) {
    let written = text.of(tokens);
    let kind = match def {
        Def::Int(number) => ConstantKind::Integer(number),
        Def::Zero => ConstantKind::Zero,
        Def::Undefined => ConstantKind::Undefined,
        _ if written.starts_with(b"@") => ConstantKind::Global {
            key: symbol_key(Namespace::Global, written),
            name: builder.add_word(&String::from_utf8_lossy(&unquote(&written[1..]))),
        },
        _ => ConstantKind::Other,
    };
    builder.set_constant(value, kind, &respaced(text, tokens));
}

/// Notes the global that a constant cast or `getelementptr` points into.
fn describe_expression(builder: &mut SyntaxBuilder, value: ValueId, text: &[u8], types: &Types) {
    let lexer = Lexer::new(text);
    if lexer.kind == Kind::Word
        && let Some((global, indexed)) = constant_place(lexer, types)
    {
        let key = symbol_key(Namespace::Global, global);
        let name = builder.add_word(&plain(&global[1..]));
        let address = GlobalAddress { key, name, offset: indexed.offset };
        builder.syntax.global_addresses.push((value, address));
        add_fields(builder, value, indexed);
    }
}

/// Notes the fields that a `getelementptr` instruction picks.
fn describe_element(builder: &mut SyntaxBuilder, result: ValueId, text: &[u8], types: &Types) {
    let mut lexer = Lexer::new(text);
    while !lexer.eat_word(b"getelementptr") && lexer.skip_group() {}
    add_fields(builder, result, indexed_by(&mut lexer, types).unwrap_or_default());
}

fn add_fields(builder: &mut SyntaxBuilder, value: ValueId, indexed: Indexed) {
    for (structure, nth) in indexed.fields {
        builder.syntax.picked_fields.push(PickedField { value, structure, nth });
    }
}

/// The tokens as LLVM spaces them, so that comments and line breaks in a constant change nothing.
fn respaced(text: FunctionText<'_>, tokens: Tokens) -> String {
    let mut spelling = String::new();
    let mut previous: &[u8] = b"(";
    for token in tokens.iter().map(|token| text.of(Tokens::one(token))) {
        let touches = matches!(previous, b"(" | b"[" | b"<" | b"c")
            || matches!(token, b")" | b"]" | b">" | b"," | b"*");
        if !touches {
            spelling.push(' ');
        }
        spelling += &String::from_utf8_lossy(token);
        previous = token;
    }
    spelling
}
