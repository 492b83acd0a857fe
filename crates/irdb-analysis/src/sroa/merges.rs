//! Collected objects that meet in phis and selects, and can still be split.
//!
//! The objects and the merges that join them form a web. It splits as a whole, provided that nothing
//! else flows into it but null, and that its merges are used only to reach fields. Each merge then
//! becomes one merge for each field.
//!
//! ```text
//! %3 = phi(%1, %2)
//! %4 = load %3.x                 %4 = phi(%1.x, %2.x)
//! ```
//!
//! That is right if a field cannot change behind a merge's back, which holds in two cases. Where each
//! object is made at most once, a merge can carry a tag, and each access choose by it. And an object
//! that is written only in the block that makes it, before any merge, is as good as immutable.

use irdb_ir::{Access, Def, InstId, Op, Region, Table, ValueId, cancellation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::object_uses::{Blocker, Dependency, Mention, ObjectUses, Reason, Usage};
use crate::def_use::{DefUse, def_use};
use crate::memory::ObjectId;

#[derive(Default)]
struct Web {
    /// Each object, with a merge that it enters.
    members: Vec<Mention>,
    is_written: bool,
    has_obstacle: bool,
}

impl ObjectUses<'_> {
    /// Takes the merges of collected objects out of `pickers`, and decides them.
    pub(super) fn add_merges(&mut self) {
        let (body, addresses) = (self.body, self.addresses);
        let is_merge = |mention: &mut Mention| {
            addresses.paths.is_some()
                && addresses.objects[mention.object].allocation.region == Region::Collected
                && matches!(body[mention.inst].op, Op::Phi { .. } | Op::Select)
        };
        let entries: Vec<_> = self.pickers.extract_if(.., is_merge).collect();
        if entries.is_empty() {
            return;
        }
        let uses = def_use(body);
        let is_settled = self.settled_objects(&entries);
        let cycle_starts = self.cfg.cycle_starts(body);
        let objects = addresses.objects.values().iter();
        let is_made_once: Table<ObjectId, bool> =
            objects.map(|object| cycle_starts[body[object.inst].block].is_none()).collect();
        let mut merges_of = FxHashMap::<ObjectId, Vec<InstId>>::default();
        for entry in &entries {
            merges_of.entry(entry.object).or_default().push(entry.inst);
        }
        let mut seen = FxHashSet::default();
        for entry in entries {
            let web = self.web(entry.inst, &uses, &mut merges_of, &mut seen);
            let all = |holds: &Table<ObjectId, bool>| web.members.iter().all(|it| holds[it.object]);
            let splits =
                !web.has_obstacle && (all(&is_made_once) || !web.is_written && all(&is_settled));
            for &Mention { object, inst } in &web.members {
                let (leader, blocker) =
                    (web.members[0].object, Blocker { inst, reason: Reason::Merged });
                if !splits {
                    self.block(object, inst, Reason::Merged);
                } else if object != leader {
                    self.dependencies.push(Dependency { object, needed: leader, blocker });
                    self.dependencies.push(Dependency { object: leader, needed: object, blocker });
                }
            }
        }
    }

    /// The objects that are written only in their own blocks, and there before any merge takes them.
    fn settled_objects(&self, entries: &[Mention]) -> Table<ObjectId, bool> {
        let (body, objects) = (self.body, &self.addresses.objects);
        let mut first_select = FxHashMap::default();
        for entry in entries.iter().filter(|entry| body[entry.inst].op == Op::Select) {
            first_select.entry(entry.object).or_insert(entry.inst);
        }
        let mut is_settled = Table::filled(objects.len(), true);
        for slice in self.slices.iter().filter(|slice| !matches!(slice.usage, Usage::Load(_))) {
            let home = body[objects[slice.object].inst].block;
            let is_merged = first_select
                .get(&slice.object)
                .is_some_and(|&select| body[select].block == home && select < slice.inst);
            is_settled[slice.object] &= body[slice.inst].block == home && !is_merged;
        }
        is_settled
    }

    /// The web of a merge. It is empty if `seen` has the merge already.
    fn web(
        &self,
        start: InstId,
        uses: &DefUse,
        merges_of: &mut FxHashMap<ObjectId, Vec<InstId>>,
        seen: &mut FxHashSet<InstId>,
    ) -> Web {
        let body = self.body;
        let mut web = Web::default();
        let mut pending = vec![start];
        while let Some(inst) = pending.pop() {
            cancellation::poll();
            if !seen.insert(inst) {
                continue;
            }
            let operands = body.operands_of(inst);
            let inputs = match body[inst].op {
                Op::Select => &operands[1..],
                Op::Cast => &operands[..1],
                _ => operands,
            };
            for input in inputs {
                match (self.addresses.of(input.value), body.defining_op(input.value)) {
                    (Some(address), _) if address.offset == Some(0) => {
                        web.members.push(Mention { object: address.object, inst });
                        pending.extend(merges_of.remove(&address.object).unwrap_or_default());
                    }
                    (None, Some((made, Op::Phi { .. } | Op::Select | Op::Cast))) => {
                        pending.push(made)
                    }
                    _ => {
                        web.has_obstacle |=
                            !matches!(body[input.value].def, Def::Zero | Def::Undefined)
                    }
                }
            }
            let Some(merged) = body.result(inst) else { continue };
            for usage in uses[merged].iter().filter(|it| self.cfg.is_reachable(body[it.inst].block))
            {
                match (body[usage.inst].op, usage.position(body)) {
                    (Op::Phi { .. } | Op::Select, _) | (Op::Cast, 0) => pending.push(usage.inst),
                    (Op::Field { .. }, 0) => {
                        if let Some(field) = body.result(usage.inst) {
                            self.note_accesses(field, uses, &mut web);
                        }
                    }
                    (Op::Hint, _) if body[usage.operand].access == Access::SUBJECT => {}
                    _ => web.has_obstacle = true,
                }
            }
        }
        web
    }

    fn note_accesses(&self, field: ValueId, uses: &DefUse, web: &mut Web) {
        for usage in &uses[field] {
            match (self.body[usage.inst].op, usage.position(self.body)) {
                (Op::Load(_), _) => {}
                (Op::Store(_), 1) => web.is_written = true,
                _ => web.has_obstacle = true,
            }
        }
    }
}
