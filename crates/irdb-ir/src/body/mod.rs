//! One function, lowered.

pub(crate) mod model;
pub(crate) mod op;
pub(crate) mod ownership;
pub(crate) mod problem;

use std::borrow::Cow;
use std::ops::Index;

use la_arena::{Arena, Idx, RawIdx};
use serde::{Deserialize, Serialize};

use crate::{
    Access, Closure, Contract, Holding, Id, Model, Op, Ownership, Problem, Role, Run, SymbolKey,
    Table, TokenId, Tokens, Traits, Type, footprint,
};

pub type BlockId = Idx<Block>;
pub type InstId = Idx<Inst>;
pub type ValueId = Idx<Value>;
pub type TypeId = Idx<Type>;
pub type OperandId = Idx<Operand>;
pub type EdgeId = Idx<Edge>;

/// Blocks and instructions are in text order, and the first block is the entry.
///
/// Text that could not be parsed gives a body with one problem and no blocks.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Body {
    pub blocks: Arena<Block>,
    pub insts: Arena<Inst>,
    pub values: Arena<Value>,
    pub types: Arena<Type>,
    pub operands: Table<OperandId, Operand>,
    pub edges: Table<EdgeId, Edge>,
    pub params: Vec<Param>,
    /// At most one for each instruction. In text order.
    pub allocation_notes: Vec<AllocationNote>,
    /// Operands that need not be dominated, such as those that are wrapped in metadata. In text order.
    pub wrapped_operands: Vec<OperandId>,

    /// The text of every [`Name::Text`].
    pub names: String,
    pub header: Tokens,
    pub traits: Traits,
    pub byte_order: ByteOrder,
    pub places: Places,
    /// What goes before a block's name in the text.
    pub block_sigil: &'static str,
    pub problems: Vec<Problem>,
    pub machine: MachineNotes,
    pub counting: CountingNotes,
}

footprint!(Body: blocks, insts, values, types, operands, edges, params, allocation_notes, wrapped_operands, names, problems, machine, counting);

/// What an IR at the machine's level adds, for following paths and cutting objects by bytes.
/// Any other dialect leaves it empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct MachineNotes {
    /// Whether every value has its machine type, and the tables here leave nothing out.
    pub is_complete: bool,
    /// Call arguments that are passed as a copy of what they point to, with the size.
    pub copied_arguments: Vec<(OperandId, Option<u64>)>,
    /// Each [`Op::Offset`] whose distance depends on one run-time index. In text order.
    pub scaled_offsets: Vec<ScaledOffset>,
    /// Each [`Op::Offset`] that picks a field of a named struct, with that name. In text order.
    pub struct_fields: Vec<(InstId, StructName)>,
    /// The constants that are the address of a global with a lasting name. In text order.
    pub globals: Vec<(ValueId, SymbolKey)>,
    /// The constant expressions that are a place in a global or, without one, a number used as an
    /// address. In text order.
    pub addresses: Vec<(ValueId, Option<SymbolKey>, i32)>,
    /// The other constants that may be compared: floats, and globals such as `@.str.12`. Each has a
    /// hash that tells only which of them are the same. In text order.
    pub literals: Vec<(ValueId, u64)>,
    /// The value that takes each edge of a switch, other than its default. In text order.
    pub switch_cases: Vec<(EdgeId, i64)>,
    /// The calls whose models findings may use. In text order.
    pub library_calls: Vec<(InstId, Model)>,
    /// Calls of a name that the file neither defines nor declares, and should.
    pub undeclared_calls: Vec<InstId>,
}

footprint!(MachineNotes: copied_arguments, scaled_offsets, struct_fields, globals, addresses, literals, switch_cases, library_calls, undeclared_calls);

/// What an IR that counts references adds, for checking and rewriting ownership.
/// Any other dialect leaves it empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CountingNotes {
    pub closures: Vec<Closure>,
    /// Calls of a local closure whose callee takes and gives the same types, with that closure. In text order.
    pub direct_calls: Vec<(InstId, InstId)>,
    /// Copies that the source asked for by name.
    pub pinned_copies: Vec<InstId>,
    /// Values whose definitions say that a pointer without a reference may lead to their objects. Sorted.
    pub pointer_escapes: Vec<ValueId>,
    /// Instructions without operands that may still do anything, such as a fence. In text order.
    pub opaque_insts: Vec<InstId>,
    /// The edges on which a switch has found a case that needs cleanup. In text order.
    pub full_cases: Vec<EdgeId>,
    /// Where [`Places::Paths`] leave allocations without sizes: those that stack slots are known to have. In text order.
    pub slot_sizes: Vec<(InstId, u64)>,
}

footprint!(CountingNotes: closures, direct_calls, pinned_copies, pointer_escapes, opaque_insts, full_cases, slot_sizes);

/// What an instruction puts on the heap, in the terms of its source language.
///
/// On an [`Op::Alloc`] it describes the object. Any other instruction that has one allocates out of
/// sight, as a call that boxes its arguments does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocationNote {
    pub inst: InstId,
    pub text: Name,
    /// False if the IR leaves open whether anything is allocated, which the text then says.
    pub is_certain: bool,
}

/// A distance of `fixed + index * stride` bytes, where the index is the second operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScaledOffset {
    pub inst: InstId,
    pub fixed: i64,
    pub stride: u64,
}

/// A struct type in any file. Its size and number of fields tell apart most unrelated ones that share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StructName {
    pub key: SymbolKey,
    pub bytes: u32,
    pub fields: u32,
}

/// How the parts of an object are told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Places {
    #[default]
    Bytes,
    /// By [`Op::Field`]s, with no sizes.
    Paths,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
    /// No rewrite may take a scalar apart or join one.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    pub value: ValueId,
    /// The most that the header allows the function to do with it.
    pub access: Access,
    pub is_pointer: bool,
    pub contract: Option<Contract>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub name: Name,
    pub label: Option<TokenId>,
    /// Phis first, the terminator last; never empty.
    pub insts: Run<InstId>,
    pub edges: Run<EdgeId>,
    /// Whether only an exception leads here.
    pub is_handler: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub token: TokenId,
    /// From a profile or a hint in the source.
    pub weight: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub block: BlockId,
    pub operands: Run<OperandId>,
    /// A terminator's results exist on its first edge only.
    pub results: Run<ValueId>,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: ValueId,
    pub token: TokenId,
    pub access: Access,
    pub role: Role,
    pub holding: Holding,
}

impl Operand {
    /// An operand in a function without ownership.
    pub fn new(value: ValueId, token: TokenId, access: Access) -> Self {
        Operand { value, token, access, role: Role::Unknown, holding: Holding::Unknown }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    pub def: Def,
    pub name: Name,
    pub ty: TypeId,
    /// A constant's text or a definition's name; empty for a definition that the text leaves unnamed.
    pub tokens: Tokens,
    pub ownership: Ownership,
}

impl Value {
    #[inline]
    pub fn new(def: Def, name: Name, ty: TypeId, tokens: Tokens) -> Self {
        Value { def, name, ty, tokens, ownership: Ownership::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    Param,
    Inst(InstId),
    Int(i64),
    /// A null pointer, or all zeros.
    Zero,
    Undefined,
    /// Any other constant, or a name that nothing defines.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    None,
    Number(u32),
    Text { start: u32, end: u32 },
}

impl Body {
    /// The first type of every body.
    pub const UNKNOWN_TYPE: TypeId = Idx::from_raw(RawIdx::from_u32(0));
    pub const ENTRY: BlockId = Idx::from_raw(RawIdx::from_u32(0));

    /// An empty body with room for what `text_len` bytes of text usually hold.
    pub fn for_text(text_len: usize) -> Self {
        let insts = text_len / 48;
        let mut types = Arena::with_capacity(8);
        types.alloc(Type::Unknown);
        Body {
            blocks: Arena::with_capacity(insts / 6 + 1),
            insts: Arena::with_capacity(insts),
            values: Arena::with_capacity(insts),
            operands: Vec::with_capacity(insts * 3 / 2).into(),
            edges: Vec::with_capacity(insts / 4).into(),
            names: String::with_capacity(insts * 4),
            types,
            ..Body::default()
        }
    }

    pub fn unparsed(problem: Problem) -> Self {
        Body { problems: vec![problem], ..Body::default() }
    }

    pub fn is_parsed(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn add_name(&mut self, name: &[u8]) -> Name {
        let start = self.names.len() as u32;
        self.names.push_str(&String::from_utf8_lossy(name));
        Name::Text { start, end: self.names.len() as u32 }
    }

    /// A stand-in for a name that nothing defines.
    pub fn add_missing_value(&mut self, token: TokenId) -> ValueId {
        self.values.alloc(Value::new(
            Def::Other,
            Name::None,
            Body::UNKNOWN_TYPE,
            Tokens::one(token),
        ))
    }

    /// A name without sigil, quotes or escapes.
    pub fn name(&self, name: Name) -> Cow<'_, str> {
        match name {
            Name::None => "".into(),
            Name::Number(number) => number.to_string().into(),
            Name::Text { start, end } => self.names[start as usize..end as usize].into(),
        }
    }

    pub fn allocation_note(&self, inst: InstId) -> Option<AllocationNote> {
        let nth = self.allocation_notes.binary_search_by_key(&inst, |note| note.inst).ok()?;
        Some(self.allocation_notes[nth])
    }

    /// A value's name as a message shows it.
    pub fn quote(&self, value: ValueId) -> String {
        format!("`%{}`", self.name(self[value].name))
    }

    pub fn quote_block(&self, block: BlockId) -> String {
        format!("`{}{}`", self.block_sigil, self.name(self[block].name))
    }

    pub fn block_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone + use<> {
        (0..self.blocks.len()).map(BlockId::at)
    }

    pub fn inst_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + Clone + use<> {
        (0..self.insts.len()).map(InstId::at)
    }

    #[inline]
    pub fn operands_of(&self, inst: InstId) -> &[Operand] {
        &self.operands[self[inst].operands]
    }

    /// The value of an operand that the instruction's [`Op`] promises.
    #[inline]
    pub fn operand(&self, inst: InstId, nth: usize) -> ValueId {
        self.operands_of(inst)[nth].value
    }

    #[inline]
    pub fn result(&self, inst: InstId) -> Option<ValueId> {
        self[inst].results.first()
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstId {
        InstId::at(self[block].insts.range().end - 1)
    }

    #[inline]
    pub fn is_terminator(&self, inst: InstId) -> bool {
        self.terminator(self[inst].block) == inst
    }

    #[inline]
    pub fn successors(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone {
        self.edges[self[block].edges].iter().map(|edge| edge.target)
    }

    #[inline]
    pub fn defining_inst(&self, value: ValueId) -> Option<InstId> {
        match self[value].def {
            Def::Inst(inst) => Some(inst),
            _ => None,
        }
    }

    pub fn defining_op(&self, value: ValueId) -> Option<(InstId, Op)> {
        self.defining_inst(value).map(|inst| (inst, self[inst].op))
    }

    #[inline]
    pub fn is_local(&self, value: ValueId) -> bool {
        matches!(self[value].def, Def::Param | Def::Inst(_))
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[self[value].ty]
    }

    /// Where an instruction's nth operand is used: for a phi, at the end of that predecessor.
    #[inline]
    pub fn use_site(&self, inst: InstId, nth: usize) -> InstId {
        match self[inst].op {
            Op::Phi { sources } => self.terminator(self.edges[sources][nth].target),
            _ => inst,
        }
    }

    /// The tokens to point at for a value's definition.
    pub fn definition_tokens(&self, value: ValueId) -> Tokens {
        match self[value].def {
            Def::Inst(inst) if self[value].tokens.is_empty() => self[inst].tokens,
            _ => self[value].tokens,
        }
    }

    /// The tokens to point at for a block.
    pub fn block_tokens(&self, block: BlockId) -> Tokens {
        let first = InstId::at(self[block].insts.range().start);
        self[block].label.map_or(self[first].tokens, Tokens::one)
    }
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Body {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id]
            }
        }
    )*};
}

index_by!(BlockId => blocks: Block, InstId => insts: Inst, ValueId => values: Value, TypeId => types: Type);
index_by!(OperandId => operands: Operand);
