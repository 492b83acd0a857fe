//! Keeps in memory what `longjmp` must find there.
//!
//! A jump back to a call that returns twice is an edge that the CFG lacks. It matters to an object
//! only if something writes the object after the call, and the object is live at the call: some
//! path leads from there to a read, without the object being made anew or overwritten first.
//!
//! ```text
//! %old = call ptr @malloc(i64 4)
//! call i32 @setjmp(ptr @env)
//! %new = call ptr @malloc(i64 4)       each return makes another, so %new can split
//! store i32 1, ptr %old                a load of %old below may run again and find this
//! ```

use irdb_ir::{Id, InstId, Table, cancellation};

use super::object_uses::{Blocker, ObjectUses, Reason};
use crate::memory::ObjectId;
use crate::ssa::{Event, EventId, Origin, Ssa, VariableId};

/// What an instruction means for the liveness of one object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Touch {
    Reads,
    Replaces,
    ReturnsTwice,
}

struct Point {
    inst: InstId,
    variable: VariableId,
    touch: Touch,
}

impl ObjectUses<'_> {
    pub(super) fn block_across_setjmp(&mut self, setjmps: &[InstId]) {
        let Some(&first) = setjmps.first() else { return };
        let written = self.written_after(setjmps);
        // Past this many, the work would not be linear, and all the objects count as live.
        let allowance = 4096 + 64 * self.body.insts.len();
        let live_at = if written.len() * setjmps.len() <= allowance {
            self.live_at(&written, setjmps)
        } else {
            Table::filled(written.len(), Some(first))
        };
        for (variable, &object) in written.iter() {
            if let Some(inst) = live_at[variable] {
                self.blockers[object] = Some(Blocker { inst, reason: Reason::ReturnsTwice });
            }
        }
    }

    /// The objects, not yet blocked, that may be written after one of the calls.
    fn written_after(&self, setjmps: &[InstId]) -> Table<VariableId, ObjectId> {
        let (body, cfg) = (self.body, self.cfg);
        let cycle_starts = cfg.cycle_starts(body);
        let earliest =
            setjmps.iter().map(|&call| cfg.earliest_from(body, &cycle_starts, call)).min();
        let mut objects = Vec::new();
        for slice in &self.slices {
            let is_later = Some(cfg.moment(body, slice.inst)) >= earliest;
            if is_later && slice.usage.writes_data() && self.blockers[slice.object].is_none() {
                objects.push(slice.object);
            }
        }
        objects.sort_unstable();
        objects.dedup();
        objects.into()
    }

    /// For each object, a call at which it is live.
    ///
    /// Each call is taken for a write of every object. Where a read can see that write, the object
    /// is live at the call.
    fn live_at(
        &self,
        objects: &Table<VariableId, ObjectId>,
        setjmps: &[InstId],
    ) -> Table<VariableId, Option<InstId>> {
        let points = self.points(objects, setjmps);
        let event = |point: &Point| Event {
            variable: point.variable,
            block: self.body[point.inst].block,
            reads: point.touch == Touch::Reads,
            writes: point.touch != Touch::Reads,
        };
        let events: Table<EventId, Event> = points.iter().map(event).collect();
        let ssa = Ssa::build(self.body, self.cfg, objects.len(), &events);

        let mut live_at = Table::filled(objects.len(), None);
        let mut is_seen = Table::filled(ssa.version_count(), false);
        let reads = events.ids().filter(|&id| events[id].reads);
        let mut pending: Vec<_> = reads.map(|read| ssa.reaching[read]).collect();
        while let Some(version) = pending.pop() {
            cancellation::poll();
            if is_seen[version] {
                continue;
            }
            is_seen[version] = true;
            match ssa.origin(version) {
                Origin::Phi(phi) => pending.extend(ssa.inputs(phi)),
                Origin::Event(write) if points[write.index()].touch == Touch::ReturnsTwice => {
                    live_at[events[write].variable] = Some(points[write.index()].inst);
                }
                Origin::Event(_) | Origin::Initial => {}
            }
        }
        live_at
    }

    /// In the order that SSA construction needs. A write of only part of an object is left out.
    fn points(&self, objects: &Table<VariableId, ObjectId>, setjmps: &[InstId]) -> Vec<Point> {
        let mut points = Vec::new();
        for (variable, &object) in objects.iter() {
            let made_by = self.addresses.objects[object].inst;
            points.push(Point { inst: made_by, variable, touch: Touch::Replaces });
            for &inst in setjmps {
                cancellation::poll();
                points.push(Point { inst, variable, touch: Touch::ReturnsTwice });
            }
        }
        for slice in &self.slices {
            let Ok(nth) = objects.values().binary_search(&slice.object) else { continue };
            let is_whole = slice.bytes == (0..self.addresses.objects[slice.object].extent());
            let touch = if slice.usage.reads() {
                Touch::Reads
            } else if is_whole && slice.arm.is_none() {
                Touch::Replaces
            } else {
                continue;
            };
            points.push(Point { inst: slice.inst, variable: VariableId::at(nth), touch });
        }
        points.sort_by_key(|point| self.cfg.preorder_key(self.body, point.inst));
        points
    }
}
