//! What a function's text spells, for the handles that users walk.
//!
//! A [`Body`] keeps only what the analyses need: it has one [`Op`] for many opcodes, and drops
//! most constants. A [`Syntax`] adds the rest. It is made only when a handle asks, so checks and
//! rewrites do not pay for it.

use serde::{Deserialize, Serialize};

use crate::{
    Body, Def, FunctionText, Id, InstId, Lists, Op, SymbolKey, Table, TokenClass, TokenId, Tokens,
    Type, ValueId, footprint,
};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Syntax {
    pub linkage: Linkage,
    pub statements: Table<InstId, Statement>,
    /// In the order of the text.
    pub operands: Lists<InstId, WrittenOperand>,
    /// The body's values, and after them the constants that it dropped.
    pub values: Table<ValueId, WrittenValue>,
    pub uses: Lists<ValueId, OperandPlace>,
    /// The values that point into a global, other than by being its name. Sorted.
    pub global_addresses: Vec<(ValueId, GlobalAddress)>,
    /// Sorted by value, and then the outermost is first.
    pub picked_fields: Vec<PickedField>,
    words: String,
}

footprint!(Syntax: statements, operands, values, uses, global_addresses, picked_fields, words);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalAddress {
    pub key: SymbolKey,
    pub name: Word,
    pub offset: Option<i64>,
}

/// A field of a struct that a value is the address of, or points into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PickedField {
    pub value: ValueId,
    pub structure: Type,
    pub nth: usize,
}

/// Who else can name a function, and whether their definition may be used instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    #[default]
    External,
    Internal,
    Weak,
    Shared,
    AvailableExternally,
}

/// Some text in a [`Syntax`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statement {
    /// `None` for what the dialect does not count as an instruction: a debug record, or the phi
    /// that stands for a block's argument.
    pub opcode: Option<Word>,
    /// For a call: how many operands after the first, which is the callee, are its arguments.
    pub arguments: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenOperand {
    pub value: ValueId,
    /// Empty for one that has no token of its own.
    pub tokens: Tokens,
}

/// The nth of an instruction's [`Syntax::operands`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandPlace {
    pub inst: InstId,
    pub nth: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WrittenValue {
    pub ty: Type,
    /// For a constant, or the result of an instruction that only names one.
    pub constant: Option<Constant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    pub kind: ConstantKind,
    pub spelling: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantKind {
    Integer(i64),
    /// A null pointer, or all zeros.
    Zero,
    Undefined,
    Global {
        key: SymbolKey,
        name: Word,
    },
    Other,
}

impl Syntax {
    /// What a body shows by itself. An opcode is the first word of its instruction that is no name.
    pub fn of_body(body: &Body, function: FunctionText<'_>) -> Syntax {
        let mut builder = SyntaxBuilder::new(body);
        let spelled = |tokens| String::from_utf8_lossy(function.of(tokens));
        for (id, inst) in body.insts.iter() {
            let is_opcode = |&token: &TokenId| {
                function.map.tokens[token].class == TokenClass::Other
                    && spelled(Tokens::one(token)).starts_with(char::is_alphabetic)
            };
            if let Some(token) = inst.tokens.iter().find(is_opcode) {
                builder.set_opcode(id, &spelled(Tokens::one(token)));
            }
            builder.add_body_operands(body, id, function);
        }
        builder.finish()
    }

    /// The global that a value points into, going by that value's text alone.
    pub fn global_address(&self, value: ValueId) -> Option<GlobalAddress> {
        if let Some(Constant { kind: ConstantKind::Global { key, name }, .. }) =
            self.values[value].constant
        {
            return Some(GlobalAddress { key, name, offset: Some(0) });
        }
        let nth = self.global_addresses.binary_search_by_key(&value, |&(value, _)| value).ok()?;
        Some(self.global_addresses[nth].1)
    }

    pub fn picked_fields(&self, value: ValueId) -> &[PickedField] {
        let from = &self.picked_fields[self.picked_fields.partition_point(|it| it.value < value)..];
        &from[..from.partition_point(|it| it.value == value)]
    }

    pub fn word(&self, word: Word) -> &str {
        &self.words[word.start as usize..word.end as usize]
    }
}

/// Gathers a [`Syntax`] in any order of instructions.
pub struct SyntaxBuilder {
    pub syntax: Syntax,
    operands: Vec<(InstId, WrittenOperand)>,
}

impl SyntaxBuilder {
    /// Starts with the body's types, and no instructions.
    pub fn new(body: &Body) -> Self {
        let typed = |(id, _)| WrittenValue { ty: body.type_of(id).clone(), constant: None };
        let syntax = Syntax {
            statements: Table::filled(body.insts.len(), Statement::default()),
            values: body.values.iter().map(typed).collect(),
            ..Syntax::default()
        };
        SyntaxBuilder { syntax, operands: Vec::with_capacity(body.operands.len()) }
    }

    pub fn add_word(&mut self, text: &str) -> Word {
        let start = self.syntax.words.len() as u32;
        self.syntax.words.push_str(text);
        Word { start, end: self.syntax.words.len() as u32 }
    }

    pub fn set_opcode(&mut self, inst: InstId, opcode: &str) {
        self.syntax.statements[inst].opcode = Some(self.add_word(opcode));
    }

    pub fn set_constant(&mut self, value: ValueId, kind: ConstantKind, spelling: &str) {
        let spelling = self.add_word(spelling);
        self.syntax.values[value].constant = Some(Constant { kind, spelling });
    }

    /// An instruction's operands must be added in their order.
    pub fn add_operand(&mut self, inst: InstId, value: ValueId, tokens: Tokens) {
        self.operands.push((inst, WrittenOperand { value, tokens }));
    }

    /// Adds the operands that the body gives an instruction, with a call's callee moved to the front.
    pub fn add_body_operands(&mut self, body: &Body, inst: InstId, function: FunctionText<'_>) {
        let mut operands = body.operands_of(inst).to_vec();
        let mut callee = None;
        if let Op::Call(call) = body[inst].op
            && operands.len() > call.arguments.into()
        {
            operands.rotate_right(1);
            callee = call.callee;
            self.syntax.statements[inst].arguments = Some(call.arguments.into());
        }
        for operand in operands {
            let tokens = Tokens::one(operand.token);
            let spelling = String::from_utf8_lossy(function.of(tokens));
            let kind = match (callee.take(), body[operand.value].def) {
                (_, Def::Param | Def::Inst(_)) => None,
                (Some(key), _) => {
                    let name = self.add_word(spelling.trim_start_matches('@'));
                    Some(ConstantKind::Global { key, name })
                }
                (None, Def::Int(number)) => Some(ConstantKind::Integer(number)),
                (None, Def::Zero) => Some(ConstantKind::Zero),
                (None, Def::Undefined) => Some(ConstantKind::Undefined),
                (None, Def::Other) => Some(ConstantKind::Other),
            };
            if let Some(kind) = kind {
                self.set_constant(operand.value, kind, &spelling);
            }
            self.add_operand(inst, operand.value, tokens);
        }
    }

    pub fn finish(self) -> Syntax {
        let mut syntax = self.syntax;
        syntax.global_addresses.sort_by_key(|&(value, _)| value);
        syntax.picked_fields.sort_by_key(|field| field.value);
        syntax.operands = Lists::group(syntax.statements.len(), self.operands.iter().copied());
        let mut uses = Vec::with_capacity(self.operands.len());
        for inst in (0..syntax.statements.len()).map(InstId::at) {
            for (operand, nth) in syntax.operands[inst].iter().zip(0..) {
                uses.push((operand.value, OperandPlace { inst, nth }));
            }
        }
        syntax.uses = Lists::group(syntax.values.len(), uses.iter().copied());
        syntax
    }
}
