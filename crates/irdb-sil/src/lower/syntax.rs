//! Makes a function's [`Syntax`]: its opcodes, operands, literals and what types the text settles.

use irdb_ir::{
    ConstantKind, Def, Id, InstId, Linkage, Module, Namespace, Op, SymbolKey, Syntax,
    SyntaxBuilder, TokenId, Tokens, Type, ValueId, WrittenValue,
};

use super::Lowering;
use crate::comments::as_text;
use crate::listing::Listing;
use crate::nominal::Nominals;
use crate::split::linkage_of;
use crate::statement::{Statement, global_name, names_global};
use crate::text::{items, split_flags};
use crate::types::leading_type;

pub fn read_syntax(written: &[u8], nominals: &Nominals, module: &dyn Module) -> Syntax {
    let text = as_text(written);
    let listing = Listing::new(&text);
    let mut lowering = Lowering::new(&listing, nominals, module);
    if listing.first_stray().is_some()
        || lowering.read(&listing).is_err()
        || lowering.resolve().is_err()
    {
        return Syntax::default();
    }
    lowering.add_effects();

    let mut builder = SyntaxBuilder::new(&lowering.body);
    builder.syntax.linkage = listing.statements().next().map_or(Linkage::External, linkage);
    for value in (0..lowering.body.values.len()).map(ValueId::at) {
        lowering.describe_value(&mut builder, value);
    }
    for inst in lowering.body.inst_ids() {
        if !lowering.is_block_argument(inst) {
            lowering.describe_instruction(&mut builder, inst);
        }
    }
    builder.finish()
}

fn linkage(header: Statement<'_>) -> Linkage {
    linkage_of(header.rest)
}

impl Lowering<'_> {
    fn describe_instruction(&self, builder: &mut SyntaxBuilder, inst: InstId) {
        let opcode = self.statements[inst].opcode;
        builder.set_opcode(inst, opcode);
        // The body has its own order for some operands.
        let mut operands = self.body.operands_of(inst).to_vec();
        if super::effects::is_call(opcode) {
            operands.rotate_right(1);
        } else if matches!(self.body[inst].op, Op::Copy(_)) {
            operands.swap(0, 1);
        }
        if matches!(opcode, "apply" | "try_apply" | "begin_apply") {
            builder.syntax.statements[inst].arguments = Some(operands.len() as u32 - 1);
        }
        for operand in operands {
            let is_named = self.body[operand.value].def != Def::Undefined;
            let tokens = if is_named { Tokens::one(operand.token) } else { Tokens::default() };
            builder.add_operand(inst, operand.value, tokens);
        }
        if self.body.is_terminator(inst) {
            self.add_passed_values(builder, inst);
        }
    }

    /// The body has what a branch passes as operands of its targets' phis.
    fn add_passed_values(&self, builder: &mut SyntaxBuilder, branch: InstId) {
        let edges = self.body[self.body[branch].block].edges;
        let first = self.passed.partition_point(|(edge, _)| edge.index() < edges.range().start);
        let passed = self.passed[first..].iter().take_while(|&&(edge, _)| edges.contains(edge));
        for &(_, token) in passed {
            let named =
                |token: TokenId| Some((*self.values.get(self.token(token))?, Tokens::one(token)));
            let (value, tokens) = token.and_then(named).unwrap_or_else(|| {
                let undef = builder.syntax.values.push(WrittenValue::default());
                builder.set_constant(undef, ConstantKind::Undefined, "undef");
                (undef, Tokens::default())
            });
            builder.add_operand(branch, value, tokens);
        }
    }

    fn describe_value(&mut self, builder: &mut SyntaxBuilder, value: ValueId) {
        if let Some(ty) = self.whole_type(value) {
            builder.syntax.values[value].ty = Type::Opaque(ty.into());
        }
        let statement = match self.body[value].def {
            Def::Inst(inst) => self.statements[inst],
            Def::Undefined => return builder.set_constant(value, ConstantKind::Undefined, "undef"),
            _ => return,
        };
        let literal = items(statement.rest).nth(1).unwrap_or("");
        let kind = match statement.opcode {
            "integer_literal" => literal.parse().map_or(ConstantKind::Other, ConstantKind::Integer),
            "float_literal" | "string_literal" => ConstantKind::Other,
            opcode
                if names_global(opcode)
                    && let Some(symbol) = global_name(statement.rest) =>
            {
                let name = symbol[1..].trim_ascii_start();
                let key = SymbolKey::new(Namespace::Global, name.as_bytes());
                ConstantKind::Global { key, name: builder.add_word(name) }
            }
            _ => return,
        };
        builder.set_constant(value, kind, statement.rest);
    }

    /// A value's type after its `$`, with the `*` of an address.
    fn whole_type(&mut self, value: ValueId) -> Option<String> {
        if let Some(spelled) = self.spelled_type(value) {
            return Some(spelled.into());
        }
        let statement = self.statements[self.body.defining_inst(value)?];
        let after = |mark: &str| Some(leading_type(statement.rest.rsplit_once(mark)?.1).to_owned());
        let is_address = match statement.opcode {
            "integer_literal" | "float_literal" | "metatype" => {
                return Some(leading_type(split_flags(statement.rest).1.strip_prefix('$')?).into());
            }
            "function_ref" | "builtin" | "class_method" | "witness_method" => return after(" : $"),
            "alloc_stack" | "begin_access" | "project_box" | "store_borrow" => true,
            // These give an address or an object, as they are given.
            "mark_dependence" | "mark_uninitialized" | "drop_deinit" | "begin_apply" => {
                return None;
            }
            _ if statement.rest.contains(" to $") => return after(" to $"),
            opcode => opcode.ends_with("_addr"),
        };
        // The type of several results has their conventions in it, and is no type of SIL's.
        let ty = self
            .type_of(value)
            .filter(|ty| !ty.contains("@owned ") && !ty.contains("@unowned "))?;
        Some(format!("{}{ty}", if is_address { "*" } else { "" }))
    }
}
