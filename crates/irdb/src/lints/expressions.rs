//! Words values and conditions as the source has them, such as "`list->head` is null".
//!
//! A lint does not read debug information, or it would run again after each recompile. So a message
//! has the IR's names, and a list of [`SourceName`]s says what to put in their place when it is shown.

use irdb_ir::{Arithmetic, BlockId, Body, Def, Id, InstId, Op, Relation, Tokens, Type, ValueId};
use serde::{Deserialize, Serialize};

use super::path_story::callee_name;
use crate::{Constant, Function, LocalAccess, Value, queries};

/// How many instructions an expression may take.
const MAX_DEPTH: usize = 12;

/// A part of a message that debug information may have a better name for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourceName {
    pub text: String,
    /// The debug record of the variable that it starts from.
    pub record: Tokens,
    /// The offset and length of each load: in the variable, and then behind what the last one gave.
    pub loads: Vec<(u64, u64)>,
}

pub(super) struct Wording<'db> {
    function: Function<'db>,
    body: &'db Body,
    names: Vec<SourceName>,
}

/// A variable, and the loads from there.
type AccessPath = (ValueId, Vec<(u64, u64)>);

impl<'db> Wording<'db> {
    pub fn new(function: Function<'db>) -> Self {
        Wording { function, body: function.body(), names: Vec::new() }
    }

    pub fn finish(self) -> Vec<SourceName> {
        self.names
    }

    /// What holds when a branch or a switch goes to a block.
    pub fn choice(&mut self, branch: InstId, to: BlockId) -> String {
        let body = self.body;
        let chooser = body.operand(branch, 0);
        let edges = body[body[branch].block].edges;
        if body[branch].op == Op::Branch {
            let holds = edges.first().is_some_and(|first| body.edges[first].target == to);
            let plain = if holds { "the condition holds" } else { "the condition does not hold" };
            return self.condition(chooser, holds, 0).unwrap_or_else(|| plain.into());
        }
        let subject = self.value(chooser, 0).unwrap_or_else(|| "the value".into());
        let is_taken = |case: &&(_, i64)| edges.contains(case.0) && body.edges[case.0].target == to;
        let numbers: Vec<_> =
            body.machine.switch_cases.iter().filter(is_taken).map(|it| it.1.to_string()).collect();
        match numbers[..] {
            [] => format!("{subject} matches no case"),
            [_, _, _, _, ..] => format!("{subject} is {} or another of these cases", numbers[0]),
            _ => format!("{subject} is {}", numbers.join(" or ")),
        }
    }

    fn condition(&mut self, value: ValueId, holds: bool, depth: usize) -> Option<String> {
        let body = self.body;
        match body.defining_op(value).filter(|_| depth < MAX_DEPTH) {
            Some((inst, Op::Arithmetic(Arithmetic::Xor)))
                if body[body.operand(inst, 1)].def == Def::Int(-1) =>
            {
                self.condition(body.operand(inst, 0), !holds, depth + 1)
            }
            Some((inst, Op::Compare(_, relation))) => {
                let [left, right] = [0, 1].map(|nth| body.operand(inst, nth));
                let inner = self.unwrapped(left);
                if *body.type_of(inner) == Type::Int(1) && body[right].def == Def::Int(0) {
                    return self.condition(
                        inner,
                        holds == (relation == Relation::NotEqual),
                        depth + 1,
                    );
                }
                // A test of whether a number survives a cast has no words here.
                let verb =
                    relation_words(relation, holds).filter(|_| inner != self.unwrapped(right))?;
                Some(format!(
                    "{} {verb} {}",
                    self.value(left, depth + 1)?,
                    self.value(right, depth + 1)?
                ))
            }
            _ => Some(format!("{} is {holds}", self.value(value, depth + 1)?)),
        }
    }

    /// The value under any casts, and under `likely` or `unlikely`.
    fn unwrapped(&self, mut value: ValueId) -> ValueId {
        for _ in 0..MAX_DEPTH {
            match self.body.defining_op(value) {
                Some((inst, Op::Resize(_) | Op::Cast)) => value = self.body.operand(inst, 0),
                Some((inst, Op::Call(_)))
                    if callee_name(self.function, inst).starts_with("`llvm.expect") =>
                {
                    value = self.body.operand(inst, 0);
                }
                _ => break,
            }
        }
        value
    }

    pub fn value(&mut self, value: ValueId, depth: usize) -> Option<String> {
        let body = self.body;
        let value = self.unwrapped(value);
        match (body[value].def, body.defining_op(value).filter(|_| depth < MAX_DEPTH)) {
            (Def::Int(number), _) => Some(number.to_string()),
            (Def::Zero, _) => {
                Some(if body.type_of(value).is_pointer() { "null" } else { "0" }.into())
            }
            (_, Some((call, Op::Call(_) | Op::Alloc(_)))) if !self.is_on_stack(value) => {
                Some(format!("the result of {}", callee_name(self.function, call)))
            }
            (_, Some((inst, Op::And))) => {
                let Def::Int(mask) = body[body.operand(inst, 1)].def else { return None };
                let word = self.value(body.operand(inst, 0), depth + 1)?;
                Some(format!("{word} & {mask:#x}"))
            }
            (_, Some((load, Op::Load(_)))) if !body.is_local(body.operand(load, 0)) => {
                self.global(body.operand(load, 0))
            }
            _ if !body.is_local(value) => self.global(value),
            _ => self.path(value, depth).map(|path| self.named(path)),
        }
    }

    /// The field that a store writes.
    pub fn stored_place(&mut self, store: InstId) -> Option<String> {
        let Op::Store(transfer) = self.body[store].op else { return None };
        let address = self.body.operand(store, 1);
        match self.place(address, self.body[transfer.ty].size()?, 0) {
            Some(path) => Some(self.named(path)),
            None => self.global(address),
        }
    }

    fn global(&self, address: ValueId) -> Option<String> {
        match Value::new(self.function, address).constant()? {
            Constant::Global(name) if !name.starts_with('.') => Some(format!("`{name}`")),
            _ => None,
        }
    }

    /// A field of the struct that a call is given.
    pub fn field_of_argument(
        &mut self,
        call: InstId,
        offset: i32,
        layout: irdb_ir::StructName,
    ) -> String {
        let body = self.body;
        let is_that_struct = |&&(inst, name): &&(InstId, _)| name == layout && inst != call;
        let picks = body.machine.struct_fields.iter().filter(is_that_struct);
        let path = picks.rev().find_map(|&(inst, _)| self.path(body.operand(inst, 0), 0));
        let text = format!("the field at byte {offset}");
        if let (Some((variable, mut loads)), Ok(offset)) = (path, offset.try_into()) {
            loads.push((offset, 1));
            self.note(&text, variable, loads);
        }
        text
    }

    /// The part of an object that an access touches.
    pub fn access(&mut self, access: LocalAccess<'_>) -> String {
        let (text, object) = (access.describe(), access.object().id);
        if let Some(bytes) = access.bytes().filter(|_| self.is_on_stack(object)) {
            self.note(&text, object, vec![(bytes.start, bytes.end - bytes.start)]);
        }
        text
    }

    /// A stack object.
    pub fn variable(&mut self, address: ValueId) -> String {
        let text = self.body.quote(address);
        self.note(&text, address, Vec::new());
        text
    }

    fn is_on_stack(&self, value: ValueId) -> bool {
        matches!(self.body.defining_op(value), Some((_, Op::Alloc(made))) if made.region.is_stack())
    }

    fn path(&self, value: ValueId, depth: usize) -> Option<AccessPath> {
        match self.body.defining_op(value) {
            _ if depth >= MAX_DEPTH => None,
            Some((load, Op::Load(transfer))) => {
                self.place(self.body.operand(load, 0), self.body[transfer.ty].size()?, depth + 1)
            }
            Some((_, Op::Phi { .. })) | None if self.body.is_local(value) => {
                Some((value, vec![(0, self.body.type_of(value).size()?)]))
            }
            _ => None,
        }
    }

    /// The path to `len` bytes at an address.
    fn place(&self, mut address: ValueId, len: u64, depth: usize) -> Option<AccessPath> {
        let mut offset = 0i64;
        while let Some((inst, Op::Offset { bytes })) = self.body.defining_op(address) {
            offset = offset.checked_add(bytes?)?;
            address = Some(self.body.operand(inst, 0)).filter(|it| it.index() < address.index())?;
        }
        let load = (offset.try_into().ok()?, len);
        if self.is_on_stack(address) {
            return Some((address, vec![load]));
        }
        let (variable, mut loads) = self.path(address, depth)?;
        loads.push(load);
        Some((variable, loads))
    }

    fn named(&mut self, (variable, loads): AccessPath) -> String {
        let name = self.body.quote(variable);
        let text = match loads[..] {
            [(0, _)] => name,
            [(offset, _)] => format!("byte {offset} of {name}"),
            [.., (offset, _)] => format!("byte {offset} behind {name}"),
            [] => name,
        };
        self.note(&text, variable, loads);
        text
    }

    fn note(&mut self, text: &str, variable: ValueId, loads: Vec<(u64, u64)>) {
        let uses = &queries::def_use(self.function.db, self.function.input)[variable];
        let mut users = uses.iter().map(|usage| &self.body[usage.inst]);
        if let Some(record) = users.find(|user| matches!(user.op, Op::Debug(_))) {
            self.names.push(SourceName { text: text.into(), record: record.tokens, loads });
        }
    }
}

fn relation_words(relation: Relation, holds: bool) -> Option<&'static str> {
    Some(match (relation, holds) {
        (Relation::Equal, true) | (Relation::NotEqual, false) => "is",
        (Relation::NotEqual, true) | (Relation::Equal, false) => "is not",
        (Relation::Less, true) | (Relation::GreaterOrEqual, false) => "is less than",
        (Relation::GreaterOrEqual, true) | (Relation::Less, false) => "is at least",
        (Relation::Greater, true) | (Relation::LessOrEqual, false) => "is more than",
        (Relation::LessOrEqual, true) | (Relation::Greater, false) => "is at most",
        (Relation::Always | Relation::Never, _) => return None,
    })
}
