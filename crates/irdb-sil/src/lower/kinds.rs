//! Infers each value's ownership, from its definition and from what its uses show.

use irdb_ir::{
    Cleanup, Id, InstId, Op, Ownership, Param, Role, Step, Table, ValueId, ValueKind, cancellation,
};

use rustc_hash::FxHashSet;

use super::Lowering;
use super::calls::{CallText, contract_of};
use super::effects::Gives;
use crate::types::{Convention, Parameter};

fn certain(kind: ValueKind) -> Ownership {
    let cleanup = match kind {
        ValueKind::Owned | ValueKind::Guaranteed => Cleanup::Needed,
        ValueKind::None => Cleanup::NotNeeded,
        _ => Cleanup::Unknown,
    };
    Ownership { kind, cleanup, ..Ownership::default() }
}

fn scope(kind: ValueKind) -> Ownership {
    Ownership { opens_scope: true, cleanup: Cleanup::Needed, ..certain(kind) }
}

pub fn of_argument(attributes: &str, ty: &str, is_parameter: bool) -> Ownership {
    let kind = match () {
        _ if ty.starts_with('*') => ValueKind::Address,
        _ if attributes.contains("@reborrow") => return scope(ValueKind::Guaranteed),
        _ if attributes.contains("@owned") => ValueKind::Owned,
        _ if attributes.contains("@guaranteed") => ValueKind::Guaranteed,
        _ if attributes.contains("@unowned") => ValueKind::Unowned,
        _ => ValueKind::None,
    };
    Ownership { is_lexical: is_parameter && !attributes.contains("@_eagerMove"), ..certain(kind) }
}

impl Lowering<'_> {
    pub(super) fn infer_kinds(&mut self) {
        self.gather_evidence();
        for nth in 0..self.body.params.len() {
            let value = self.body.params[nth].value;
            if self.body.params[nth].contract.is_some() {
                self.body.values[value].ownership.cleanup = self.judged(value);
            }
        }
        // Text order nearly always puts a definition before its uses; the stack covers the rest.
        let mut is_started = Table::filled(self.body.insts.len(), false);
        let mut stack = Vec::new();
        for root in self.body.inst_ids() {
            if !std::mem::replace(&mut is_started[root], true) && !self.is_block_argument(root) {
                stack.push((root, 0));
            }
            while let Some((inst, next)) = stack.pop() {
                cancellation::poll();
                let Some(operand) = self.body.operands_of(inst).get(next) else {
                    self.infer_results(inst);
                    continue;
                };
                stack.push((inst, next + 1));
                if let Some(def) = self.body.defining_inst(operand.value)
                    && !self.is_block_argument(def)
                    && !std::mem::replace(&mut is_started[def], true)
                {
                    stack.push((def, 0));
                }
            }
        }
        self.body.counting.pointer_escapes.sort_unstable();
        self.find_reborrows();
    }

    /// Notes what instructions say about whether their operands need cleanup.
    fn gather_evidence(&mut self) {
        for inst in self.body.inst_ids() {
            cancellation::poll();
            let statement = self.statements[inst];
            let cleanup = match statement.opcode {
                "store" | "load" if statement.rest.contains("[trivial]") => Cleanup::NotNeeded,
                "store" | "load" | "destroy_value" | "copy_value" | "load_borrow" => {
                    Cleanup::Needed
                }
                "" => self
                    .body
                    .result(inst)
                    .map_or(Cleanup::Unknown, |phi| self.body[phi].ownership.cleanup),
                _ => continue,
            };
            for id in self.body[inst].operands.iter() {
                let operand = self.body[id];
                if statement.opcode.is_empty() && operand.role != Role::Consume {
                    continue;
                }
                // An unowned parameter looks like a trivial one, so a copy or destroy says more.
                let overrides = matches!(statement.opcode, "destroy_value" | "copy_value")
                    && self
                        .body
                        .defining_inst(operand.value)
                        .is_some_and(|def| self.gives[def] == Gives::Parts);
                let known = &mut self.body.values[operand.value].ownership.cleanup;
                if *known == Cleanup::Unknown || overrides {
                    *known = cleanup;
                }
            }
        }
    }

    /// Whether a value needs cleanup, by its uses or else by its type.
    fn judged(&mut self, value: ValueId) -> Cleanup {
        match self.body[value].ownership.cleanup {
            Cleanup::Unknown => self.cleanup_by_type(value),
            evidence => evidence,
        }
    }

    fn infer_results(&mut self, inst: InstId) {
        let (statement, results) = (self.statements[inst], self.body[inst].results);
        if results.is_empty() {
            return;
        }
        let operands = self.forwarded(inst);
        for value in results.iter() {
            let mut ownership = self.result_ownership(inst, value, operands);
            if ownership.cleanup == Cleanup::NotNeeded && ownership.kind != ValueKind::Address {
                ownership.kind = ValueKind::None;
            }
            if !statement.flags().is_empty() {
                ownership.is_lexical |= statement.has_flag("lexical");
                if statement.has_flag("pointer_escape") {
                    self.body.counting.pointer_escapes.push(value);
                }
            }
            if matches!(statement.opcode, "struct" | "enum") {
                let ty = self.built_type(inst);
                ownership.may_have_deinit |= ty.is_none_or(|ty| self.judge.may_have_deinit(ty));
            }
            self.body.values[value].ownership = ownership;
        }
        if statement.opcode.starts_with("destructure_") && operands.cleanup == Cleanup::Needed {
            self.blame_only_doubtful_part(inst);
        }
    }

    fn result_ownership(&mut self, inst: InstId, value: ValueId, operands: Ownership) -> Ownership {
        let opcode = self.statements[inst].opcode;
        let nth = value.index() - self.body[inst].results.range().start;
        let is_managed = matches!(operands.kind, ValueKind::Owned | ValueKind::Guaranteed);
        match self.gives[inst] {
            Gives::Spelled => self.body[value].ownership,
            Gives::Owned if opcode == "begin_cow_mutation" && nth == 0 => certain(ValueKind::None),
            Gives::Owned
                if opcode == "convert_escape_to_noescape" && operands.kind == ValueKind::None =>
            {
                Ownership::default()
            }
            Gives::Owned => certain(ValueKind::Owned),
            Gives::Trivial => certain(ValueKind::None),
            Gives::Unowned => certain(ValueKind::Unowned),
            Gives::Address => {
                let cleanup = match self.body[inst].op {
                    // Nothing checks what such memory holds.
                    Op::Field { step: Step::Pointee, .. } | Op::Other => Cleanup::Unknown,
                    _ if opcode.contains("existential") => Cleanup::Needed,
                    _ => self.judged(value),
                };
                Ownership { cleanup, ..certain(ValueKind::Address) }
            }
            Gives::Scope if opcode == "store_borrow" => scope(ValueKind::Address),
            Gives::Scope => scope(ValueKind::Guaranteed),
            Gives::Same if operands.kind == ValueKind::None && opcode == "move_value" => {
                Ownership { kind: ValueKind::Owned, cleanup: self.judged(value), ..operands }
            }
            Gives::Same if operands.cleanup == Cleanup::Unknown => {
                Ownership { cleanup: self.body[value].ownership.cleanup, ..operands }
            }
            Gives::Parts if is_managed => Ownership { cleanup: self.judged(value), ..operands },
            Gives::Same | Gives::Parts => operands,
            Gives::Call => self.call_result(inst, nth, value),
            Gives::Unclear | Gives::Unknown => match self.cleanup_by_type(value) {
                Cleanup::NotNeeded => certain(ValueKind::None),
                _ => Ownership::default(),
            },
        }
    }

    /// If a whole needs cleanup and all its parts but one need none, that one does.
    fn blame_only_doubtful_part(&mut self, destructure: InstId) {
        let parts = self.body[destructure].results.iter();
        let mut doubtful = parts.filter(|&part| self.body[part].ownership.kind != ValueKind::None);
        let (Some(only), None) = (doubtful.next(), doubtful.next()) else { return };
        // A noncopyable whole needs cleanup for its own sake.
        let whole = self.body.operand(destructure, 0);
        let def = self.body.defining_inst(whole);
        if def.is_some_and(|def| self.statements[def].opcode == "drop_deinit") {
            return;
        }
        if let Some(ty) = self.type_of(whole) {
            let is_declared = self.judge.nominals.members(&ty).is_some();
            if ty.starts_with("@moveOnly") || is_declared && !self.judge.is_copyable(&ty) {
                return;
            }
        }
        self.body.values[only].ownership.cleanup = Cleanup::Needed;
    }

    /// The ownership of an instruction's operands, taken together.
    fn forwarded(&self, inst: InstId) -> Ownership {
        let strength = |ownership: Ownership| match (ownership.kind, ownership.cleanup) {
            (ValueKind::None, _) => 0,
            (ValueKind::Owned | ValueKind::Guaranteed, Cleanup::Needed) => 3,
            (ValueKind::Owned | ValueKind::Guaranteed, _) => 1,
            _ => 2,
        };
        let count = if self.body[inst].op == Op::Pack { usize::MAX } else { 1 };
        let mut whole = certain(ValueKind::None);
        for operand in self.body.operands_of(inst).iter().take(count) {
            let part = self.body[operand.value].ownership;
            if self.body.is_local(operand.value) && strength(part) > strength(whole) {
                (whole.kind, whole.cleanup) = (part.kind, part.cleanup);
            }
            whole.may_have_deinit |= part.may_have_deinit;
        }
        whole
    }

    fn call_result(&mut self, inst: InstId, nth: usize, value: ValueId) -> Ownership {
        let Some(call) = CallText::parse(self.statements[inst].rest) else {
            return Ownership::default();
        };
        let Some(function) = call.function_type() else { return Ownership::default() };
        let is_coroutine = self.statements[inst].opcode == "begin_apply";
        let result = if !is_coroutine {
            if function.returns_opaque_values(self.body[inst].operands.len() - 1) {
                return Ownership { cleanup: self.judged(value), ..certain(ValueKind::Owned) };
            }
            function.direct_results().find(|result| result.convention != Convention::Plain)
        } else if nth == function.yields.len() {
            return scope(ValueKind::Guaranteed);
        } else {
            function.yields.get(nth)
        };
        let Some(result) = result.filter(|result| result.convention != Convention::Plain) else {
            return certain(if function.is_foreign() {
                ValueKind::Unowned
            } else {
                ValueKind::None
            });
        };
        // Generic arguments can make trivial what the signature could not assume to be. A value
        // that nothing treats as managed may also be marked by hand, and trivial all the same.
        let may_be_trivial =
            !call.generics.is_empty() || self.body[value].ownership.cleanup != Cleanup::Needed;
        match result.convention {
            Convention::Owned | Convention::Guaranteed
                if may_be_trivial && self.cleanup_by_type(value) == Cleanup::NotNeeded =>
            {
                certain(ValueKind::None)
            }
            Convention::Owned => certain(ValueKind::Owned),
            Convention::Guaranteed if is_coroutine => certain(ValueKind::Guaranteed),
            Convention::Guaranteed | Convention::Other => Ownership::default(),
            Convention::In if is_coroutine && self.is_opaque_value(value) => {
                Ownership { cleanup: self.judged(value), ..certain(ValueKind::Owned) }
            }
            Convention::InGuaranteed if is_coroutine && self.is_opaque_value(value) => {
                Ownership { cleanup: self.judged(value), ..certain(ValueKind::Guaranteed) }
            }
            convention if is_coroutine => Ownership {
                cleanup: self.judged(value),
                yielded: contract_of(convention),
                ..certain(ValueKind::Address)
            },
            _ => certain(ValueKind::Address),
        }
    }

    /// Whether something that is yielded indirectly is a value, as with `-enable-sil-opaque-values`.
    fn is_opaque_value(&self, value: ValueId) -> bool {
        match self.spelled.get(&value) {
            Some(ty) => !ty.starts_with('*'),
            None if self.has_opaque_signature() => true,
            None => self.used_as_values.get_or_init(|| self.find_uses_as_values()).contains(&value),
        }
    }

    /// Whether the function's own indirect parameters or results are values.
    fn has_opaque_signature(&self) -> bool {
        let is_opaque = |(param, declared): (&Param, &Parameter<'_>)| {
            matches!(declared.convention, Convention::In | Convention::InGuaranteed)
                && self.body[param.value].ownership.kind != ValueKind::Address
        };
        let (params, own_type) = (&self.body.params, &self.own_type);
        own_type.returns_opaque_values(params.len())
            || params.iter().zip(own_type.arguments()).any(is_opaque)
    }

    /// The operands of instructions that take no address.
    fn find_uses_as_values(&self) -> FxHashSet<ValueId> {
        let mut values = FxHashSet::default();
        for inst in self.body.inst_ids() {
            let opcode = self.statements[inst].opcode;
            let count = match opcode {
                "" | "struct" | "tuple" | "enum" => usize::MAX,
                "return" | "throw" | "store" | "store_borrow" | "begin_borrow" | "switch_enum"
                | "destroy_value" | "copy_value" | "move_value" | "destructure_struct"
                | "destructure_tuple" | "struct_extract" | "tuple_extract" => 1,
                _ => 0,
            };
            let operands = self.body.operands_of(inst).iter().take(count);
            values.extend(operands.map(|operand| operand.value));
        }
        values
    }

    /// Swift 6.0 need not mark a phi `@reborrow`. It is one if it is ended, or is passed to one.
    fn find_reborrows(&mut self) {
        let mut pending = Vec::new();
        for operand in self.body.operands.values() {
            if operand.role == Role::EndBorrow {
                pending.push(operand.value);
            }
        }
        for (id, value) in self.body.values.iter() {
            if value.ownership.opens_scope {
                pending.push(id);
            }
        }
        let mut is_seen = Table::filled(self.body.values.len(), false);
        while let Some(value) = pending.pop() {
            let Some(inst) = self.body.defining_inst(value) else { continue };
            if std::mem::replace(&mut is_seen[value], true) {
                continue;
            }
            let inputs = self.body.operands_of(inst);
            if self.statements[inst].opcode == "borrowed" {
                pending.push(inputs[0].value);
            } else if self.is_block_argument(inst)
                && self.body[value].ownership.kind == ValueKind::Guaranteed
                && inputs.iter().all(|input| input.role == Role::Consume)
            {
                pending.extend(inputs.iter().map(|input| input.value));
                self.body.values[value].ownership.opens_scope = true;
            }
        }
    }
}
