//! What the checks of memory need to know that only types can say.

use irdb_ir::{
    Body, Cleanup, EdgeId, InstId, Op, Step, Transfer, Type, ValueId, ValueKind, cancellation,
};
use rustc_hash::FxHashSet;

use super::Lowering;
use crate::sizes::Sizes;
use crate::text::items;

impl Lowering<'_> {
    pub(super) fn describe_memory(&mut self) {
        let (mut counted, mut has_empty_case) = (FxHashSet::default(), false);
        for inst in self.body.inst_ids() {
            cancellation::poll();
            if let Op::Field { step: Step::Member, .. } = self.body[inst].op {
                let whole = self.body.operand(inst, 0);
                if counted.insert(whole) {
                    self.count_members(whole);
                }
            } else if self.statements[inst].opcode.starts_with("switch_") {
                let full_before = self.body.counting.full_cases.len();
                self.note_full_cases(inst);
                let cases = self.body[self.body[inst].block].edges.len();
                has_empty_case |= self.body.counting.full_cases.len() - full_before < cases;
            }
        }
        if has_empty_case {
            self.mark_memory_without_enums();
        }
    }

    fn count_members(&mut self, address: ValueId) {
        if self.body[address].ownership.cleanup == Cleanup::Needed
            && let Some(ty) = self.type_of(address)
        {
            let count = self.judge.members_needing_cleanup(&ty).try_into().unwrap_or(u8::MAX);
            self.body.values[address].ownership.members_needing_cleanup = count;
        }
    }

    fn mark_memory_without_enums(&mut self) {
        let values = self.body.values.iter();
        let addresses: Vec<_> = values
            .filter(|(_, value)| value.ownership.is_certainly(ValueKind::Address))
            .map(|(address, _)| address)
            .collect();
        for address in addresses {
            if let Some(ty) = self.type_of(address) {
                let always = self.judge.always_needs_cleanup(&ty);
                self.body.values[address].ownership.always_needs_cleanup = always;
            }
        }
    }

    /// Lists the edges on which a switch has found a payload that certainly needs cleanup.
    fn note_full_cases(&mut self, switch: InstId) {
        let edges = self.body[self.body[switch].block].edges;
        for (edge, case) in edges.iter().zip(items(self.statements[switch].rest).skip(1)) {
            let Some(case) = case.strip_prefix("case #") else { continue };
            let is_full = match self.statements[switch].opcode {
                "switch_enum" => self.passes_managed_value(edge),
                _ => case.starts_with("Optional.some") || self.has_managed_payload(switch, case),
            };
            if is_full {
                self.body.counting.full_cases.push(edge);
            }
        }
    }

    fn passes_managed_value(&self, edge: EdgeId) -> bool {
        let first = self.body[self.body.edges[edge].target].insts.first();
        let payload = first.filter(|&first| self.is_block_argument(first));
        let payload = payload.and_then(|payload| self.body.result(payload));
        payload.is_some_and(|payload| self.body[payload].ownership.cleanup == Cleanup::Needed)
    }

    fn has_managed_payload(&mut self, switch: InstId, case: &str) -> bool {
        let path = case.split('!').next().unwrap_or(case);
        let name = path.rsplit('.').next().unwrap_or(path);
        let Some(whole) = self.type_of(self.body.operand(switch, 0)) else { return false };
        let Some(payload) = self.member_type(&whole, name) else { return false };
        self.judge.cleanup(&payload) == Cleanup::Needed
    }

    /// Notes the size and alignment of each `alloc_stack` whose type settles them.
    pub(super) fn size_slots(&mut self) {
        let mut sizes = Sizes::new(self.judge.nominals, self.judge.generics().to_vec());
        for inst in self.body.inst_ids() {
            if let Op::Alloc(slot) = self.body[inst].op
                && self.statements[inst].opcode == "alloc_stack"
                && let Some(ty) = self.body.result(inst).and_then(|slot| self.type_of(slot))
                && let Some(size) = sizes.of(&ty)
            {
                self.body.insts[inst].op = Op::Alloc(slot.aligned(size.alignment));
                self.body.counting.slot_sizes.push((inst, size.bytes));
            }
        }
    }

    /// Gives the type `Void` to loads from slots that may have no bytes.
    pub(super) fn mark_empty_loads(&mut self) {
        let void = self.body.types.alloc(Type::Void);
        for inst in self.body.inst_ids() {
            let Op::Load(transfer) = self.body[inst].op else { continue };
            let address = self.body.operand(inst, 0);
            if may_be_local(&self.body, address)
                && !self.type_of(address).is_some_and(|ty| self.judge.has_bytes(&ty))
            {
                self.body.insts[inst].op = Op::Load(Transfer { ty: void, ..transfer });
            }
        }
    }
}

fn may_be_local(body: &Body, address: ValueId) -> bool {
    matches!(body.defining_op(address), Some((_, Op::Alloc(_) | Op::Field { .. } | Op::Cast)))
}
