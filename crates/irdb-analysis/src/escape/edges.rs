//! What each instruction does with the pointers that reach it.
//!
//! Any value may hold a pointer, whatever its type: a slot can be written as `ptr` and read as `i64`.

use irdb_ir::{Access, Body, Call, Id, InstId, Lists, Op, Region, ValueId, cancellation};

use super::graph::{Argument, FlowEdge, FlowNode, Leak};
use crate::control::Cfg;
use crate::memory::{AccessId, Effect, Memory, MemoryAccess};
use crate::ssa::Version;

/// The full graph has a node for each value, then one for each version of memory.
pub(super) fn node_of(value: ValueId) -> FlowNode {
    FlowNode::at(value.index())
}

pub(super) fn all_edges(body: &Body, cfg: &Cfg, memory: &Memory) -> Lists<FlowNode, FlowEdge> {
    let mut finder = EdgeFinder { body, memory, edges: Vec::with_capacity(body.insts.len()) };
    for inst in cfg.insts(body) {
        cancellation::poll();
        finder.instruction(inst);
    }
    for (id, access) in memory.accesses.iter() {
        cancellation::poll();
        match access.effect {
            Effect::Read => finder.read(id, access),
            _ => finder.write(access),
        }
    }
    finder.versions();
    Lists::group(body.values.len() + memory.ssa.version_count(), finder.edges.iter().copied())
}

struct EdgeFinder<'a> {
    body: &'a Body,
    memory: &'a Memory,
    edges: Vec<(FlowNode, FlowEdge)>,
}

impl EdgeFinder<'_> {
    fn version_node(&self, version: Version) -> FlowNode {
        FlowNode::at(self.body.values.len() + version.index())
    }

    fn instruction(&mut self, inst: InstId) {
        let body = self.body;
        if let Op::Alloc(allocation) = body[inst].op
            && allocation.region == Region::Shared
            && let Some(object) = body.result(inst)
        {
            self.edges.push((node_of(object), FlowEdge::Leak(inst, Leak::KeptByAllocator)));
        }
        for (nth, operand) in body.operands_of(inst).iter().enumerate() {
            if operand.access.intersects(Access::CAPTURE | Access::FLOW)
                && body.is_local(operand.value)
            {
                self.operand(inst, nth, node_of(operand.value), operand.access);
            }
        }
    }

    fn operand(&mut self, inst: InstId, nth: usize, from: FlowNode, access: Access) {
        let body = self.body;
        let may_be_kept = access.contains(Access::CAPTURE);
        let edge = match body[inst].op {
            // The versions of local memory carry it on.
            Op::Store(_) if self.memory.addresses.of(body.operand(inst, 1)).is_some() => return,
            Op::Store(_) => FlowEdge::Leak(inst, Leak::Stored),
            Op::Return => FlowEdge::Return(inst),
            Op::Call(Call { callee: Some(callee), arguments, .. })
                if nth < arguments.into() && body[inst].results.len() < 2 =>
            {
                let result = body.result(inst).filter(|_| access.contains(Access::FLOW));
                FlowEdge::Pass(Argument {
                    callee,
                    position: nth as u16,
                    may_be_kept,
                    result: result.map(node_of),
                    call: inst,
                })
            }
            Op::Call(call) if may_be_kept => {
                FlowEdge::Leak(inst, call.callee.map_or(Leak::IndirectCall, Leak::UnknownCallee))
            }
            _ if may_be_kept && updates_memory(body, inst) => FlowEdge::Leak(inst, Leak::Stored),
            _ if may_be_kept => FlowEdge::Leak(inst, Leak::Converted),
            _ => {
                for result in body[inst].results.iter() {
                    self.edges.push((from, FlowEdge::Flow(node_of(result))));
                }
                return;
            }
        };
        self.edges.push((from, edge));
    }

    /// Adds `edge` to each version that a read finds.
    fn send_contents(&mut self, read: &MemoryAccess, edge: FlowEdge) {
        for event in read.events.iter() {
            self.edges.push((self.version_node(self.memory.ssa.reaching[event]), edge));
        }
    }

    fn read(&mut self, id: AccessId, read: &MemoryAccess) {
        let (body, memory, inst) = (self.body, self.memory, read.inst);
        match body[inst].op {
            Op::Load(_) => {
                for result in body[inst].results.iter() {
                    self.send_contents(read, FlowEdge::Flow(node_of(result)));
                }
            }
            Op::Copy(_) => match memory.accesses.values().get(id.index() + 1) {
                Some(write) if write.source == Some(id) && !write.shared => self.copy(write),
                _ => self.send_contents(read, FlowEdge::Leak(inst, Leak::Stored)),
            },
            // Only a class instance runs code of its own when it is released.
            Op::Release if memory.object(read).allocation.region != Region::Observed => {}
            _ => self.send_contents(read, FlowEdge::Leak(inst, Leak::Contained)),
        }
    }

    /// A copy from one private object to another, cell by cell.
    fn copy(&mut self, write: &MemoryAccess) {
        let ssa = &self.memory.ssa;
        for event in write.events.iter() {
            let edge = FlowEdge::Flow(self.version_node(ssa.written_by(event)));
            for read in self.memory.copied_events(event).iter() {
                self.edges.push((self.version_node(ssa.reaching[read]), edge));
            }
        }
    }

    fn write(&mut self, write: &MemoryAccess) {
        let (body, memory, inst) = (self.body, self.memory, write.inst);
        if !matches!(body[inst].op, Op::Store(_)) {
            return;
        }
        // A store of an object's address also counts as a write of that object.
        let target = memory.addresses.of(body.operand(inst, 1));
        if target.is_none_or(|target| target.object != write.object) {
            return;
        }
        let stored = node_of(body.operand(inst, 0));
        if write.shared {
            self.edges.push((stored, FlowEdge::Leak(inst, Leak::Stored)));
            return;
        }
        for event in write.events.iter() {
            let written = self.version_node(memory.ssa.written_by(event));
            self.edges.push((stored, FlowEdge::Flow(written)));
        }
    }

    /// What a cell held lives on in the phis that merge it, and under writes that may not replace it.
    fn versions(&mut self) {
        let (memory, ssa) = (self.memory, &self.memory.ssa);
        let writes =
            ssa.reaching.ids().filter(|&event| memory.access_of(event).effect != Effect::Read);
        let written = writes.map(|event| ssa.written_by(event));
        let merged = ssa.phis.ids().map(|phi| ssa.merged_by(phi));
        for version in written.chain(merged) {
            cancellation::poll();
            let edge = FlowEdge::Flow(self.version_node(version));
            for earlier in memory.earlier_versions(version) {
                self.edges.push((self.version_node(earlier), edge));
            }
        }
    }
}

/// Whether it is a read-modify-write, such as an atomic exchange.
fn updates_memory(body: &Body, inst: InstId) -> bool {
    body.operands_of(inst).iter().any(|operand| operand.access == Access::READ | Access::WRITE)
}
