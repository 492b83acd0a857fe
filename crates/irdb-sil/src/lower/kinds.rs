//! Infers each value's ownership, then settles the roles that depend on it.

use irdb_ir::*;

use super::Lowering;
use super::calls::CallText;
use super::effects::Gives;
use crate::text::{items, split_flags};
use crate::types::Convention;

fn certain(kind: Kind) -> Ownership {
    let cleanup = match kind {
        Kind::Owned | Kind::Guaranteed => Cleanup::Needed,
        Kind::None => Cleanup::NotNeeded,
        _ => Cleanup::Unknown,
    };
    Ownership { kind, cleanup, ..Ownership::default() }
}

pub fn of_argument(attributes: &str, ty: &str, is_parameter: bool) -> Ownership {
    let kinds = [
        ("@owned", Kind::Owned),
        ("@guaranteed", Kind::Guaranteed),
        ("@reborrow", Kind::Guaranteed),
        ("@unowned", Kind::Unowned),
    ];
    let marked =
        kinds.into_iter().find(|(mark, _)| attributes.contains(mark)).map(|(_, kind)| kind);
    let kind = marked.unwrap_or(if ty.starts_with('*') { Kind::Address } else { Kind::None });
    Ownership {
        opens_scope: attributes.contains("@reborrow"),
        is_lexical: is_parameter && !attributes.contains("@_eagerMove"),
        ..certain(kind)
    }
}

impl Lowering<'_> {
    pub(super) fn infer_kinds(&mut self) {
        self.gather_evidence();
        for nth in 0..self.body.params.len() {
            let value = self.body.params[nth].value;
            if self.body.params[nth].contract.is_some()
                && self.body[value].ownership.cleanup == Cleanup::Unknown
            {
                self.body.values[value].ownership.cleanup = self.cleanup_by_type(value);
            }
        }
        // Text order nearly always puts a definition before its uses; the stack covers the rest.
        let mut is_started = Table::filled(self.body.insts.len(), false);
        let mut stack = Vec::new();
        for root in self.body.inst_ids() {
            stack.extend((!std::mem::replace(&mut is_started[root], true)).then_some((root, 0)));
            while let Some((inst, next)) = stack.pop() {
                match self
                    .body
                    .operands_of(inst)
                    .get(next)
                    .filter(|_| self.gives[inst] != Gives::Spelled)
                {
                    Some(operand) => {
                        stack.push((inst, next + 1));
                        let def = self
                            .body
                            .defining_inst(operand.value)
                            .filter(|&def| !std::mem::replace(&mut is_started[def], true));
                        stack.extend(def.map(|def| (def, 0)));
                    }
                    None => self.infer_results(inst),
                }
            }
        }
        self.find_reborrows();
        self.body.inst_ids().for_each(|inst| self.settle_roles(inst));
    }

    /// Notes what instructions say about whether their operands need cleanup.
    fn gather_evidence(&mut self) {
        for inst in self.body.inst_ids() {
            let statement = self.statements[inst];
            let has = |flag| statement.rest.contains(flag);
            for nth in 0..self.body[inst].operands.len() {
                let cleanup = match statement.opcode {
                    "destroy_value" | "copy_value" | "load_borrow" => Cleanup::Needed,
                    "store" | "load" if has("[trivial]") => Cleanup::NotNeeded,
                    "store" | "load" => Cleanup::Needed,
                    "" if self.body.operands_of(inst)[nth].role == Role::Consume => {
                        self.body[ValueId::at(self.body[inst].results.range().start)]
                            .ownership
                            .cleanup
                    }
                    _ => continue,
                };
                let value = self.body.operand(inst, nth);
                let known = &mut self.body.values[value].ownership.cleanup;
                *known = if *known == Cleanup::Unknown { cleanup } else { *known };
            }
        }
    }

    fn infer_results(&mut self, inst: InstId) {
        let (statement, results) = (self.statements[inst], self.body[inst].results);
        let operands = self.forwarded(inst);
        for (nth, value) in results.iter().enumerate() {
            let evidence = self.body[value].ownership.cleanup;
            let judged = |this: &mut Self| {
                if evidence == Cleanup::Unknown { this.cleanup_by_type(value) } else { evidence }
            };
            let mut ownership = match self.gives[inst] {
                Gives::Spelled => continue,
                Gives::Owned if statement.opcode == "begin_cow_mutation" && nth == 0 => {
                    certain(Kind::None)
                }
                Gives::Owned
                    if statement.opcode == "convert_escape_to_noescape"
                        && operands.kind == Kind::None =>
                {
                    Ownership::default()
                }
                Gives::Owned => certain(Kind::Owned),
                Gives::Trivial => certain(Kind::None),
                Gives::Unowned => certain(Kind::Unowned),
                Gives::Address
                    if matches!(
                        self.body[inst].op,
                        Op::Field { step: Step::Pointee, .. } | Op::Other
                    ) =>
                {
                    certain(Kind::Address)
                }
                Gives::Address if statement.opcode.contains("existential") => {
                    Ownership { cleanup: Cleanup::Needed, ..certain(Kind::Address) }
                }
                Gives::Address => Ownership { cleanup: judged(self), ..certain(Kind::Address) },
                Gives::Scope if statement.opcode == "store_borrow" => Ownership {
                    opens_scope: true,
                    cleanup: Cleanup::Needed,
                    ..certain(Kind::Address)
                },
                Gives::Scope => Ownership { opens_scope: true, ..certain(Kind::Guaranteed) },
                Gives::Same if operands.kind == Kind::None && statement.opcode == "move_value" => {
                    Ownership { kind: Kind::Owned, cleanup: judged(self), ..operands }
                }
                Gives::Same if operands.cleanup == Cleanup::Unknown => {
                    Ownership { cleanup: evidence, ..operands }
                }
                Gives::Same => operands,
                Gives::Parts if matches!(operands.kind, Kind::Owned | Kind::Guaranteed) => {
                    Ownership { cleanup: judged(self), ..operands }
                }
                Gives::Parts => operands,
                Gives::Call => self.call_result(inst, nth, value),
                Gives::Unclear | Gives::Unknown => Ownership {
                    cleanup: if self.cleanup_by_type(value) == Cleanup::NotNeeded {
                        Cleanup::NotNeeded
                    } else {
                        Cleanup::Unknown
                    },
                    ..Ownership::default()
                },
            };
            if ownership.cleanup == Cleanup::NotNeeded && ownership.kind != Kind::Address {
                ownership.kind = Kind::None;
            }
            ownership.is_lexical |= statement.rest.starts_with('[')
                && split_flags(statement.rest).0.contains("[lexical]");
            self.body.values[value].ownership = ownership;
        }
        // If the whole needs cleanup and all other parts need none, the last part does.
        let mut doubtful =
            results.iter().filter(|&value| self.body[value].ownership.kind != Kind::None);
        if let (Some(only), None, true) = (
            doubtful.next(),
            doubtful.next(),
            statement.opcode.starts_with("destructure_") && operands.cleanup == Cleanup::Needed,
        ) {
            let is_copyable = self.type_of(self.body.operand(inst, 0)).is_none_or(|ty| {
                ty.starts_with('(')
                    || self.judge.is_copyable(&ty)
                    || self.judge.nominals.members(&ty).is_none()
            });
            self.body.values[only].ownership.cleanup =
                if is_copyable { Cleanup::Needed } else { self.body[only].ownership.cleanup };
        }
    }

    /// The ownership of an instruction's operands, taken together.
    fn forwarded(&self, inst: InstId) -> Ownership {
        let count = if self.body[inst].op == Op::Pack { usize::MAX } else { 1 };
        let rank = |ownership: &Ownership| match (ownership.kind, ownership.cleanup) {
            (Kind::None, _) => 0,
            (Kind::Owned | Kind::Guaranteed, Cleanup::Needed) => 3,
            (Kind::Owned | Kind::Guaranteed, _) => 1,
            _ => 2,
        };
        let locals = self
            .body
            .operands_of(inst)
            .iter()
            .take(count)
            .filter(|operand| self.body.is_local(operand.value));
        let all = locals.map(|operand| self.body[operand.value].ownership);
        let is_lexical = all.clone().any(|ownership| ownership.is_lexical);
        Ownership {
            opens_scope: false,
            is_lexical,
            ..all.max_by_key(rank).unwrap_or(certain(Kind::None))
        }
    }

    fn call_result(&mut self, inst: InstId, nth: usize, value: ValueId) -> Ownership {
        let Some((call, function)) = CallText::parse(self.statements[inst].rest)
            .and_then(|call| call.function_type().map(|function| (call, function)))
        else {
            return Ownership::default();
        };
        let convention = if self.statements[inst].opcode == "begin_apply" {
            match nth.cmp(&function.yields.len()) {
                std::cmp::Ordering::Less => function.yields[nth].convention,
                std::cmp::Ordering::Equal => {
                    return Ownership { opens_scope: true, ..certain(Kind::Guaranteed) };
                }
                std::cmp::Ordering::Greater => Convention::Plain,
            }
        } else {
            function
                .direct_results()
                .map(|result| result.convention)
                .find(|&convention| convention != Convention::Plain)
                .unwrap_or(Convention::Plain)
        };
        match convention {
            // Generic arguments can make trivial what the signature could not assume to be.
            Convention::Owned | Convention::Guaranteed
                if !call.generics.is_empty()
                    && self.cleanup_by_type(value) == Cleanup::NotNeeded =>
            {
                certain(Kind::None)
            }
            Convention::Owned => certain(Kind::Owned),
            Convention::Guaranteed if self.statements[inst].opcode == "begin_apply" => {
                certain(Kind::Guaranteed)
            }
            Convention::Plain if !function.is_foreign() => certain(Kind::None),
            Convention::Plain => certain(Kind::Unowned),
            Convention::Guaranteed | Convention::Other => Ownership::default(),
            _ => certain(Kind::Address),
        }
    }

    /// Older text does not mark a block argument that continues a borrow scope. Such a one is given a scope.
    fn find_reborrows(&mut self) {
        let ended = self
            .body
            .operands
            .values()
            .iter()
            .filter(|operand| operand.role == Role::EndBorrow)
            .map(|operand| operand.value);
        let mut pending: Vec<_> = ended
            .chain(
                self.body
                    .values
                    .iter()
                    .filter(|(_, value)| value.ownership.opens_scope)
                    .map(|(id, _)| id),
            )
            .collect();
        let mut is_seen = Table::filled(self.body.values.len(), false);
        while let Some(value) = pending.pop() {
            let Some(inst) = self
                .body
                .defining_inst(value)
                .filter(|_| !std::mem::replace(&mut is_seen[value], true))
            else {
                continue;
            };
            let inputs = self.body.operands_of(inst);
            match self.statements[inst].opcode {
                "borrowed" => pending.push(inputs[0].value),
                "" if self.body[value].ownership.kind == Kind::Guaranteed
                    && inputs.iter().all(|input| input.role == Role::Consume) =>
                {
                    pending.extend(inputs.iter().map(|input| input.value));
                    self.body.values[value].ownership.opens_scope = true;
                }
                _ => {}
            }
        }
    }

    fn settle_roles(&mut self, inst: InstId) {
        let (opcode, result) = (
            self.statements[inst].opcode,
            self.body.result(inst).map(|result| self.body[result].ownership),
        );
        let forwards = matches!(self.gives[inst], Gives::Same | Gives::Parts)
            || matches!(opcode, "switch_enum" | "checked_cast_br");
        for id in self.body[inst].operands.iter() {
            let Operand { value, role, holding, .. } = self.body[id];
            let own = self.body[value].ownership;
            self.body.operands[id].role =
                match (role, own.kind, result.filter(|_| opcode.is_empty())) {
                    (Role::Project, Kind::Guaranteed, Some(phi))
                        if phi.kind == Kind::Guaranteed =>
                    {
                        Role::Project
                    }
                    (Role::Project, _, Some(_)) => Role::Ignore,
                    (_, _, Some(phi)) if phi.opens_scope => Role::Reborrow,
                    (_, _, Some(phi)) if phi.kind == Kind::None => Role::Use,
                    (_, _, Some(phi)) if phi.kind != Kind::Owned => Role::Leak,
                    (Role::Forward | Role::Consume, Kind::Guaranteed | Kind::Address, None)
                        if forwards =>
                    {
                        Role::Project
                    }
                    // Addresses into an owned value outlive it unchecked.
                    (Role::Project, Kind::Owned, _) => Role::Leak,
                    (_, Kind::None | Kind::Unowned, _) if role.consumes() => Role::Use,
                    _ => role,
                };
            // What holds no reference needs no cleanup, even where its type could.
            if opcode == "store"
                && holding == Holding::Fills
                && self.body[self.body.operand(inst, 0)].ownership.kind != Kind::Owned
            {
                self.body.operands[id].holding = Holding::Blurs;
            }
        }
        if opcode == "switch_enum_addr" {
            self.note_full_cases(inst);
        }
    }

    /// Lists the edges on which a switch has found a payload that certainly needs cleanup.
    fn note_full_cases(&mut self, inst: InstId) {
        let (edges, whole) =
            (self.body[self.body[inst].block].edges, self.type_of(self.body.operand(inst, 0)));
        for (edge, case) in edges.iter().zip(items(self.statements[inst].rest).skip(1)) {
            let name = case
                .strip_prefix("case #")
                .and_then(|case| case.split('!').next()?.rsplit('.').next());
            let payload =
                whole.as_ref().zip(name).and_then(|(whole, name)| self.member_type(whole, name));
            if case.starts_with("case #Optional.some")
                || payload.is_some_and(|payload| self.judge.cleanup(&payload) == Cleanup::Needed)
            {
                self.body.full_cases.push(edge);
            }
        }
    }
}
