//! Settles the roles that depend on an operand's ownership, once that is known.

use irdb_ir::{Holding, InstId, Kind, Operand, Ownership, Role};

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
                    && self.body[self.body.operand(inst, 0)].ownership.kind != Kind::Owned
                {
                    self.body.operands[id].holding = Holding::Blurs;
                }
            }
        }
    }

    fn role_in_instruction(&self, inst: InstId, operand: Operand, kind: Kind) -> Role {
        let forwards = || {
            matches!(self.gives[inst], Gives::Same | Gives::Parts)
                || matches!(self.statements[inst].opcode, "switch_enum" | "checked_cast_br")
        };
        match (operand.role, kind) {
            (Role::Forward | Role::Consume, Kind::Guaranteed | Kind::Address) if forwards() => {
                Role::Project
            }
            (Role::Move, Kind::Address) => Role::Project,
            // Addresses into an owned value outlive it unchecked.
            (Role::Project, Kind::Owned) => Role::Leak,
            (role, Kind::None | Kind::Unowned) if role.consumes() => Role::Use,
            // An opaque value stands where an address would, and is consumed where that is emptied.
            (Role::Use, Kind::Owned) if operand.holding == Holding::Takes => Role::Consume,
            (role, _) => role,
        }
    }
}

/// `role` is [`Role::Project`] if a terminator takes the input apart, and else a branch passes it.
fn role_in_phi(role: Role, input: Kind, phi: Ownership) -> Role {
    if role == Role::Project {
        let is_borrowed = input == Kind::Guaranteed && phi.kind == Kind::Guaranteed;
        return if is_borrowed { Role::Project } else { Role::Ignore };
    }
    match phi.kind {
        _ if phi.opens_scope => Role::Reborrow,
        Kind::None => Role::Use,
        Kind::Guaranteed => Role::Merge,
        Kind::Owned if matches!(input, Kind::None | Kind::Unowned) => Role::Use,
        Kind::Owned => Role::Consume,
        _ => Role::Leak,
    }
}
