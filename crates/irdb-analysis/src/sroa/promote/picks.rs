//! The selects and branches that stand for an address picked at run time.

use irdb_ir::{Arg, New, NewOp, Op, Type};

use super::Promoter;
use crate::sroa::choices::{Arm, ChoiceId};
use crate::sroa::object_uses::Slice;

const ARM_NUMBER: Type = Type::Int(32);

/// An arm is picked when `condition` is `picked_if`.
struct Test {
    condition: Arg,
    picked_if: bool,
}

impl Promoter<'_> {
    /// `taken` where the slice's arm is picked, else `otherwise`.
    pub(super) fn choose(&mut self, slice: &Slice, taken: Arg, otherwise: Arg, ty: &Type) -> Arg {
        let Some(arm) = slice.arm else { return taken };
        let Test { condition, picked_if } = self.test(arm);
        let operands =
            if picked_if { [condition, taken, otherwise] } else { [condition, otherwise, taken] };
        self.out.add(ty.clone(), NewOp::Select(operands))
    }

    /// If the slice's choice has outside arms, keeps the access for those. For a load, `otherwise`
    /// is what the other arms hold, and the result is what is loaded in all.
    pub(super) fn keep_outside_access(
        &mut self,
        slice: &Slice,
        otherwise: Option<Arg>,
        ty: &Type,
    ) -> Option<Arg> {
        let choice = slice.arm?.choice;
        let number = self.object_uses.choices[choice].outside?;
        let Test { condition, picked_if } = self.test(Arm { choice, number });
        Some(self.out.add(ty.clone(), NewOp::Guarded { condition, runs_if: picked_if, otherwise }))
    }

    fn test(&mut self, Arm { choice, number }: Arm) -> Test {
        let (body, picker) = (self.body, self.object_uses.choices[choice].picker);
        let equals = match body[picker].op {
            Op::Select => return Test { condition: self.arg(picker, 0), picked_if: number == 1 },
            Op::Phi { .. } => NewOp::Equals(self.arm_number(choice), ARM_NUMBER, number),
            _ => {
                let index_type = body.type_of(body.operand(picker, 1)).clone();
                NewOp::Equals(self.arg(picker, 1), index_type, number)
            }
        };
        Test { condition: self.out.add(Type::Int(1), equals), picked_if: true }
    }

    /// Beside a phi of addresses, a phi that says which arm it has picked.
    fn arm_number(&mut self, id: ChoiceId) -> Arg {
        if let Some(&number) = self.arm_numbers.get(&id) {
            return number;
        }
        let (body, choice) = (self.body, &self.object_uses.choices[id]);
        let edges = match body[choice.picker].op {
            Op::Phi { sources } => &body.edges[sources],
            _ => &[],
        };
        let inputs = edges.iter().zip(&choice.edge_numbers);
        let number = Arg::New(self.out.plan.added.push(New {
            before: choice.picker,
            op: NewOp::Phi(inputs.map(|(edge, &number)| (Arg::Int(number), edge.target)).collect()),
            ty: ARM_NUMBER,
            named_after: body.result(choice.picker),
        }));
        self.arm_numbers.insert(id, number);
        number
    }
}
