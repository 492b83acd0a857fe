//! Objects and their fields.
//!
//! A mutable object is an allocation, with loads and stores. An immutable one is a record of values:
//! whatever it holds goes where it goes, and comes out of its fields again.

use irdb_ir::{
    Access, Allocation, Body, Contents, Id, Op, Region, Step, Strictness, Table, Transfer, ValueId,
};

use super::{Lowerer, Typed};
use crate::listing::{Arg, Form, Refers};
use crate::text::decimal;
use crate::types::Class;

/// How many copies and records a value is followed back through.
const MAX_STEPS: usize = 8;

impl<'t> Lowerer<'_, 't> {
    pub(super) fn new_object(&mut self, args: &[Arg<'t>]) {
        let typed = self.result_types[self.current];
        let Some((&ty, fields)) = args.split_first() else {
            self.anything(args);
            return;
        };
        self.operand(ty, Access::empty());
        if typed.class.is_immutable() {
            self.operands(fields, Access::FLOW);
            let inst = self.finish(Op::Pack);
            for (nth, &field) in fields.iter().enumerate() {
                self.note_boxed_field(inst, field, typed, Some(nth));
            }
            return;
        }
        // A field without a value is null, and reading it throws.
        let allocation = Allocation::new(Region::Collected, Contents::Zeroed, None, typed.id);
        let inst = self.finish(Op::Alloc(allocation));
        self.note_object(inst, typed);
        let Some(object) = self.results[self.current] else { return };
        match self.types.fields(typed.name).filter(|declared| declared.len() >= fields.len()) {
            Some(declared) => {
                for (nth, &field) in fields.iter().enumerate() {
                    self.unspelled_operand(object, Access::FLOW);
                    let address = self.field_address(Some(&declared[nth].name));
                    self.operand(field, Access::CAPTURE);
                    self.unspelled_operand(address, Access::WRITE);
                    let store = self.helper(Op::Store(self.transfer()), None);
                    self.note_boxed_field(store, field, typed, Some(nth));
                }
            }
            // Without the names of the fields, any of them may hold any of the values.
            None if !fields.is_empty() => {
                self.operands(fields, Access::FLOW);
                let all = self.unnamed_value();
                self.helper(Op::Pack, Some(all));
                self.unspelled_operand(all, Access::CAPTURE);
                self.unspelled_operand(object, Access::WRITE);
                let store = self.helper(Op::Store(self.transfer()), None);
                self.note_boxed_field(store, fields[0], typed, Some(0));
            }
            None => {}
        }
    }

    /// `getfield`, and `isdefined`, whose result holds nothing of the field.
    pub(super) fn get_field(&mut self, base: Arg<'t>, field: Arg<'t>, others: &[Arg<'t>]) {
        let gives_reference = !self.flow().is_empty();
        if gives_reference && let Some(held) = self.held(base, field, MAX_STEPS) {
            self.operand(held, Access::FLOW);
            self.operands(&[base, field], Access::empty());
            self.operands(others, Access::empty());
            self.finish(Op::Cast);
            return;
        }
        let class = self.class_of(base);
        // An argument that is indexed may be the tuple that gathers the rest.
        let may_be_tuple =
            !field.text.starts_with(':') && self.definition(self.origin(base, MAX_STEPS)).is_none();
        let may_be_record = class != Class::Mutable && !self.is_made_here(base) || may_be_tuple;
        if class.is_immutable() || may_be_record && gives_reference {
            self.operand(base, self.flow());
            self.operand(field, Access::empty());
            self.operands(others, Access::empty());
            self.finish(Op::Other);
            return;
        }
        let address = self.address(base, field, others);
        self.unspelled_operand(address, Access::READ);
        self.finish(Op::Load(self.transfer()));
    }

    pub(super) fn set_field(
        &mut self,
        base: Arg<'t>,
        field: Arg<'t>,
        value: Arg<'t>,
        others: &[Arg<'t>],
    ) {
        let address = self.address(base, field, others);
        self.operand(value, Access::CAPTURE);
        self.unspelled_operand(address, Access::WRITE);
        let store = self.finish_store(value);
        let typed = self.owner_type(base);
        self.note_boxed_field(store, value, typed, self.field_index(typed, field));
    }

    /// A store gives back the value that it stores.
    pub(super) fn finish_store(&mut self, value: Arg<'t>) -> irdb_ir::InstId {
        let store = self.finish_with(Op::Store(self.transfer()), None);
        if let Some(result) = self.results[self.current] {
            self.operand(value, Access::FLOW);
            self.helper(Op::Cast, Some(result));
        }
        store
    }

    /// An atomic field of an object that no other task can reach is a plain one.
    pub(super) fn transfer(&self) -> Transfer {
        Transfer { ty: self.reference, strictness: Strictness::Plain }
    }

    fn address(&mut self, base: Arg<'t>, field: Arg<'t>, others: &[Arg<'t>]) -> ValueId {
        let typed = self.owner_type(base);
        let declared =
            || Some(&*self.types.fields(typed.name)?.get(self.field_index(typed, field)?)?.name);
        let name = symbol(field.text).or_else(declared);
        self.operand(base, Access::FLOW);
        self.operand(field, Access::empty());
        self.operands(others, Access::empty());
        self.field_address(name)
    }

    fn field_address(&mut self, name: Option<&str>) -> ValueId {
        let op = match name {
            Some(name) => {
                Op::Field { step: Step::Pointee, name: self.body.add_name(name.as_bytes()) }
            }
            None => Op::Offset { bytes: None },
        };
        let address = self.unnamed_value();
        self.helper(op, Some(address));
        address
    }

    fn field_index(&self, owner: Typed<'t>, field: Arg<'t>) -> Option<usize> {
        match (symbol(field.text), self.types.fields(owner.name)) {
            (Some(name), Some(fields)) => fields.iter().position(|field| field.name == name),
            (Some("contents"), None) if owner.name == "Core.Box" => Some(0),
            (Some("x"), None) if owner.name.starts_with("Base.RefValue{") => Some(0),
            (Some(_), None) => None,
            (None, _) => (decimal(field.text)? as usize).checked_sub(1),
        }
    }

    /// The type where the value was made, unless a `π` or a field tells more.
    fn owner_type(&self, base: Arg<'t>) -> Typed<'t> {
        let made = self.type_of(self.origin(base, MAX_STEPS));
        if made.class == Class::Mutable || made.class.is_immutable() {
            made
        } else {
            self.type_of(base)
        }
    }

    fn class_of(&self, base: Arg<'t>) -> Class {
        self.owner_type(base).class
    }

    fn is_made_here(&self, base: Arg<'t>) -> bool {
        let made = self.definition(self.origin(base, MAX_STEPS));
        made.is_some_and(|nth| self.listing.statements[nth].form == Form::New)
    }

    /// The operand that `arg` is a copy of.
    pub(super) fn origin(&self, mut arg: Arg<'t>, mut steps: usize) -> Arg<'t> {
        while steps > 0
            && let Some(nth) = self.definition(arg)
        {
            steps -= 1;
            let statement = &self.listing.statements[nth];
            arg = match (statement.form, statement.name, self.listing.args_of(statement)) {
                (Form::Copy, _, &[copied]) | (Form::Builtin, "typeassert", &[copied, _]) => copied,
                (Form::Builtin, "getfield", &[base, field, ..]) => {
                    match self.held(base, field, steps / 2) {
                        Some(held) => held,
                        None => break,
                    }
                }
                _ => break,
            };
        }
        arg
    }

    /// What a field holds, if `record` is an immutable one that this function makes.
    fn held(&self, record: Arg<'t>, field: Arg<'t>, steps: usize) -> Option<Arg<'t>> {
        let nth = self.definition(self.origin(record, steps))?;
        let (statement, typed) = (&self.listing.statements[nth], self.result_types[nth]);
        let args = self.listing.args_of(statement);
        let fields = match statement.form {
            Form::New if typed.class.is_immutable() => args.get(1..)?,
            Form::Builtin if statement.name == "tuple" => args,
            _ => return None,
        };
        // The only field needs no declaration to be found.
        let only = (fields.len() == 1
            && field.refers == Refers::Constant
            && typed.name.contains("var\"#"))
        .then_some(0);
        fields.get(self.field_index(typed, field).or(only)?).copied()
    }
}

/// The name in `:name` or `Symbol("name")`.
fn symbol(text: &str) -> Option<&str> {
    text.strip_prefix(':').or_else(|| crate::text::between(text, "Symbol(\"", "\")"))
}

/// A record whose fields are all read where it is made, such as an inlined closure, keeps nothing in
/// memory. Julia's own pass deletes it before it looks at the mutable objects.
pub(super) fn drop_unused_records(body: &mut Body) {
    if !body.insts.values().any(|inst| matches!(inst.op, Op::Alloc(_))) {
        return;
    }
    let only_passes_on = |op| matches!(op, Op::Pack | Op::Cast | Op::Phi { .. } | Op::Select);
    let mut is_needed = Table::<ValueId, bool>::filled(body.values.len(), false);
    let mut pending =
        Vec::from_iter(body.inst_ids().filter(|&inst| !only_passes_on(body[inst].op)));
    while let Some(inst) = pending.pop() {
        for operand in body.operands_of(inst) {
            if operand.access.intersects(Access::WORST)
                && !std::mem::replace(&mut is_needed[operand.value], true)
            {
                pending.extend(
                    body.defining_inst(operand.value).filter(|&made| only_passes_on(body[made].op)),
                );
            }
        }
    }
    for inst in body.inst_ids() {
        if body[inst].op == Op::Pack && body.result(inst).is_none_or(|record| !is_needed[record]) {
            body.insts[inst].op = Op::Hint;
            for operand in body[inst].operands.iter() {
                body.operands.values_mut()[operand.index()].access = Access::SUBJECT;
            }
        }
    }
}
