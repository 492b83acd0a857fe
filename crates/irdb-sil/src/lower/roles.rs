//! Settles the roles that depend on an operand's ownership, once that is known.

use irdb_ir::{Holding, InstId, Operand, Ownership, Role, ValueKind};

use super::Lowering;
use super::effects::Gives;

impl Lowering<'_> {
    pub(super) fn settle_roles(&mut self) {
        for inst in self.body.inst_ids() {
            let phi = self.body.result(inst).filter(|_| self.is_block_argument(inst));
            for id in self.body[inst].operands.iter() {
                let operand = self.body[id];
                let kind = self.body[operand.value].ownership.kind;
                self.body.operands[id].role = match phi {
                    Some(phi) => role_in_phi(operand.role, kind, self.body[phi].ownership),
                    None => self.role_in_instruction(inst, operand, kind),
                };
                // What holds no reference needs no cleanup, even where its type could.
                if operand.holding == Holding::Fills
                    && self.statements[inst].opcode == "store"
                    && self.body[self.body.operand(inst, 0)].ownership.kind != ValueKind::Owned
                {
                    self.body.operands[id].holding = Holding::Blurs;
                }
            }
        }
    }

    fn role_in_instruction(&self, inst: InstId, operand: Operand, kind: ValueKind) -> Role {
        let forwards = || {
            matches!(self.gives[inst], Gives::Same | Gives::Parts)
                || matches!(self.statements[inst].opcode, "switch_enum" | "checked_cast_br")
        };
        match (operand.role, kind) {
            (Role::Forward | Role::Consume, ValueKind::Guaranteed | ValueKind::Address)
                if forwards() =>
            {
                Role::Project
            }
            (Role::Move, ValueKind::Address) => Role::Project,
            // Addresses into an owned value outlive it unchecked.
            (Role::Project, ValueKind::Owned) => Role::Leak,
            (role, ValueKind::None | ValueKind::Unowned) if role.consumes() => Role::Use,
            // An opaque value stands where an address would, and is consumed where that is emptied.
            (Role::Use, ValueKind::Owned) if operand.holding == Holding::Takes => Role::Consume,
            (role, _) => role,
        }
    }
}

/// `role` is [`Role::Project`] if a terminator takes the input apart, and else a branch passes it.
fn role_in_phi(role: Role, input: ValueKind, phi: Ownership) -> Role {
    if role == Role::Project {
        let is_borrowed = input == ValueKind::Guaranteed && phi.kind == ValueKind::Guaranteed;
        return if is_borrowed { Role::Project } else { Role::Ignore };
    }
    match phi.kind {
        _ if phi.opens_scope => Role::Reborrow,
        ValueKind::None => Role::Use,
        ValueKind::Guaranteed => Role::Merge,
        ValueKind::Owned if matches!(input, ValueKind::None | ValueKind::Unowned) => Role::Use,
        ValueKind::Owned => Role::Consume,
        _ => Role::Leak,
    }
}
