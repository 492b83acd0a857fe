//! A handle on a value.

use std::fmt;

use irdb_analysis::memory::ObjectId;
use irdb_ir::{self as ir, ConstantKind, Def, Id, Name, Op, TokenClass, Tokens};

use super::OwnershipKind;
use crate::{Block, Function, FunctionId, Instruction, Operand, Source, Span, Type};

/// A parameter, an instruction's result, a block's argument or a constant.
///
/// Each mention of a constant is a value of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value<'db> {
    function: Function<'db>,
    pub(crate) id: ir::ValueId,
}

/// Names a [`Value`] where a handle cannot be kept, as in a query's result. See [`Function::value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueKey {
    function: FunctionId,
    pub(crate) value: ir::ValueId,
}

impl ValueKey {
    /// The function that it is in.
    pub fn function(self) -> FunctionId {
        self.function
    }
}

/// What a constant is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant<'db> {
    /// An integer that fits in 64 bits. LLVM's are sign-extended, so `i8 255` and `true` are -1.
    Integer(i64),
    /// A null pointer, or the `zeroinitializer` of anything but an integer.
    Null,
    /// `undef` or `poison`.
    Undefined,
    /// The address of a function or global variable, by its symbol.
    Global(&'db str),
    /// Any other. The value's [`fmt::Display`] gives its text.
    Other,
}

impl<'db> Value<'db> {
    pub(crate) fn new(function: Function<'db>, id: ir::ValueId) -> Self {
        Value { function, id }
    }

    /// `None` for a constant.
    pub(crate) fn local(self) -> Option<&'db ir::Value> {
        let body = self.function.body();
        // The syntax has constants that the body dropped.
        (self.id.index() < body.values.len() && body.is_local(self.id)).then(|| &body[self.id])
    }

    /// Its definition or, for a constant, its one use.
    pub(crate) fn tokens(self) -> Tokens {
        if self.local().is_some() {
            return self.function.body().definition_tokens(self.id);
        }
        self.uses().next().map_or(self.function.body().header, Operand::tokens)
    }

    /// A key that outlives the handle, and is valid until the function's code changes.
    pub fn key(self) -> ValueKey {
        ValueKey { function: self.function.id(), value: self.id }
    }

    /// The function that it is in.
    pub fn function(self) -> Function<'db> {
        self.function
    }

    /// Its name without sigil or quotes, or its number. A constant has none.
    pub fn name(self) -> Option<String> {
        Some(self.function.body().name(self.local()?.name).into_owned())
    }

    /// Its type. Current Swift prints few, so in SIL this is `None` where the text does not settle it.
    pub fn ty(self) -> Option<Type<'db>> {
        let data = &self.function.syntax().values[self.id].ty;
        (*data != ir::Type::Unknown).then(|| Type::new(data, self.function.language()))
    }

    /// What it is, if it is a constant. In SIL that includes the results of `integer_literal`,
    /// `function_ref` and the other instructions that only name one.
    pub fn constant(self) -> Option<Constant<'db>> {
        let syntax = self.function.syntax();
        Some(match syntax.values[self.id].constant?.kind {
            ConstantKind::Integer(number) => Constant::Integer(number),
            ConstantKind::Zero => Constant::Null,
            ConstantKind::Undefined => Constant::Undefined,
            ConstantKind::Global { name, .. } => Constant::Global(syntax.word(name)),
            ConstantKind::Other => Constant::Other,
        })
    }

    /// The instruction whose result it is.
    pub fn definition(self) -> Option<Instruction<'db>> {
        let Def::Inst(inst) = self.local()?.def else { return None };
        self.function.real_instructions(std::iter::once(inst)).next()
    }

    /// Its place among [`Function::parameters`], if it is one.
    pub fn parameter_index(self) -> Option<usize> {
        self.function.body().params.iter().position(|param| param.value == self.id)
    }

    /// For the result of a phi, or a block's argument: each predecessor, with the value that it brings.
    ///
    /// Where SIL's `switch_enum` or `checked_cast_br` makes the argument, that is the value taken apart.
    pub fn incoming(self) -> Vec<(Block<'db>, Value<'db>)> {
        let body = self.function.body();
        let Some((phi, Op::Phi { sources })) = self.local().and_then(|_| body.defining_op(self.id))
        else {
            return Vec::new();
        };
        let mut incoming = Vec::new();
        for (edge, operand) in body.edges[sources].iter().zip(body.operands_of(phi)) {
            incoming.push((
                Block::new(self.function, edge.target),
                Value::new(self.function, operand.value),
            ));
        }
        incoming
    }

    /// Each place where an instruction uses it, in text order.
    pub fn uses(self) -> impl DoubleEndedIterator<Item = Operand<'db>> + ExactSizeIterator {
        let places = self.function.syntax().uses[self.id].iter();
        places.map(move |place| {
            Operand::new(Instruction::new(self.function, place.inst), place.nth as usize)
        })
    }

    /// The instructions that use it, each once, in text order.
    pub fn users(self) -> impl Iterator<Item = Instruction<'db>> {
        let runs =
            self.function.syntax().uses[self.id].chunk_by(|left, right| left.inst == right.inst);
        runs.map(move |run| Instruction::new(self.function, run[0].inst))
    }

    /// The stack slot or heap object of this function that it certainly points into.
    pub fn object(self) -> Option<Value<'db>> {
        let object = self.object_id()?;
        Some(Value::new(self.function, self.function.memory().addresses.objects[object].value))
    }

    pub(crate) fn object_id(self) -> Option<ObjectId> {
        self.local()?;
        Some(self.function.memory().addresses.of(self.id)?.object)
    }

    /// The parameter or object whose escape is this value's.
    pub(crate) fn followed_pointer(self) -> Option<Value<'db>> {
        if self.local()?.def != Def::Param {
            return self.object();
        }
        self.function.body().params[self.parameter_index()?].is_pointer.then_some(self)
    }

    /// Who is responsible for it, in a SIL function with ownership. Elsewhere this is `Unknown`.
    pub fn ownership(self) -> OwnershipKind {
        self.local().map_or(OwnershipKind::Unknown, |value| OwnershipKind::of(value.ownership))
    }

    /// The owned values and borrow scopes that must outlive it, in a SIL function with ownership.
    pub fn owners(self) -> Vec<Value<'db>> {
        let Some(summary) = self.function.ownership_summary() else { return Vec::new() };
        entries(&summary.dependents, self.id)
            .map(|&owner| Value::new(self.function, owner))
            .collect()
    }

    /// Where it is consumed, or where its borrow scope ends, in a SIL function with ownership.
    pub fn lifetime_ends(self) -> Vec<Instruction<'db>> {
        let Some(summary) = self.function.ownership_summary() else { return Vec::new() };
        entries(&summary.ends, self.id).map(|&end| Instruction::new(self.function, end)).collect()
    }

    /// Where it is defined in the IR.
    pub fn span(self) -> Span {
        self.function.span_of(self.tokens())
    }

    /// Where it is made in the source program and, for an object, the variable that it holds.
    pub fn source(self) -> Option<Source> {
        let body = self.function.body();
        let Def::Inst(inst) = self.local()?.def else { return None };
        let object = self.object_id().map(|id| &self.function.memory().addresses.objects[id]);
        let variable = object
            .filter(|object| object.inst == inst)
            .and_then(|object| object.variable(body, None));
        self.function.source_view().source(Some(body[inst].tokens), variable)
    }
}

/// The members of a sorted list that start with `key`.
fn entries<K: Ord + Copy, T>(list: &[(K, T)], key: K) -> impl Iterator<Item = &T> {
    let from = &list[list.partition_point(|entry| entry.0 < key)..];
    from.iter().take_while(move |entry| entry.0 == key).map(|entry| &entry.1)
}

/// A local name as the text spells it after its sigil.
pub(super) fn spell(function: Function<'_>, name: Name, class: TokenClass) -> String {
    let plain = function.body().name(name);
    if let Name::Number(_) = name {
        return plain.into_owned();
    }
    // What a dialect refuses to spell is a name that looks like a number.
    function
        .language()
        .dialect()
        .spelling()
        .spell(&plain, class)
        .unwrap_or_else(|| format!("\"{plain}\""))
}

/// As an operand spells it, without its type: such as `%sum`, `7` or `@table`.
impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(value) = self.local() {
            let sigil = self.function.language().dialect().spelling().sigil(TokenClass::Local);
            let name = spell(self.function, value.name, TokenClass::Local);
            return out.pad(&format!("{sigil}{name}"));
        }
        let syntax = self.function.syntax();
        out.pad(
            syntax.values[self.id]
                .constant
                .map_or("undef", |constant| syntax.word(constant.spelling)),
        )
    }
}
