//! The statements as handles show them: as written, and without the helpers that lowering adds.

use irdb_ir::{ConstantKind, Def, Id, InstId, Linkage, Op, Syntax, SyntaxBuilder, Tokens, Type};
use rustc_hash::FxHashMap;

use crate::listing::{Form, Listing, Refers};
use crate::lower::Lowered;
use crate::types::widened;

pub fn syntax(listing: &Listing<'_>, Lowered { body, insts }: &Lowered) -> Syntax {
    let mut builder = SyntaxBuilder::new(body);
    builder.syntax.linkage = Linkage::Shared;
    // The first operand under a token is the one that the token spells.
    let mut spelled = FxHashMap::default();
    for operand in body.operands.values() {
        spelled.entry(operand.token).or_insert(operand.value);
    }
    for (statement, &inst) in listing.statements.iter().zip(insts) {
        let is_dynamic = statement.form == Form::Dynamic;
        builder.set_opcode(inst, if is_dynamic { "dynamic" } else { statement.name });
        // The body keeps no sign.
        if let Some(result) = body.result(inst)
            && let Some(ty) = statement.ty.and_then(widened).filter(|ty| ty.starts_with("UInt"))
        {
            builder.syntax.values[result].ty = Type::Opaque(ty.into());
        }
        let args = listing.args_of(statement);
        if is_dynamic || statement.form == Form::Invoke {
            add_callee(&mut builder, listing, body, inst);
            builder.syntax.statements[inst].arguments = Some(args.len() as u32);
        }
        for arg in args.iter().filter(|arg| !matches!(arg.refers, Refers::Block(_))) {
            let Some(&value) = spelled.get(&arg.token) else { continue };
            match body[value].def {
                Def::Param | Def::Inst(_) => {}
                Def::Int(number) => {
                    builder.set_constant(value, ConstantKind::Integer(number), arg.text)
                }
                Def::Undefined => builder.set_constant(value, ConstantKind::Undefined, arg.text),
                Def::Zero | Def::Other => {
                    builder.set_constant(value, ConstantKind::Other, arg.text)
                }
            }
            builder.add_operand(inst, value, Tokens::one(arg.token));
        }
    }
    builder.finish()
}

fn add_callee(
    builder: &mut SyntaxBuilder,
    listing: &Listing<'_>,
    body: &irdb_ir::Body,
    call: InstId,
) {
    let Some(callee) = body.operands_of(call).last() else { return };
    let text = listing.spelling(listing.tokens[callee.token.index()]);
    if let Op::Call(irdb_ir::Call { callee: Some(key), .. }) = body[call].op {
        let name = builder.add_word(text);
        builder.set_constant(callee.value, ConstantKind::Global { key, name }, text);
    }
    builder.add_operand(call, callee.value, Tokens::one(callee.token));
}
