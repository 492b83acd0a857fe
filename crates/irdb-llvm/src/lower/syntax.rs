//! Makes a function's [`Syntax`], by lowering it again and noting what a body leaves out.

use irdb_ir::{
    Body, ConstantKind, Def, FunctionText, Id, InstId, Linkage, Module, Namespace, Syntax,
    SyntaxBuilder, TokenId, Tokens, Type, ValueId, WrittenOperand, WrittenValue,
};

use super::Lowering;
use crate::header::linkage_named;
use crate::lexer::unquote;
use crate::link::Definitions;
use crate::syntax::symbol_key;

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
