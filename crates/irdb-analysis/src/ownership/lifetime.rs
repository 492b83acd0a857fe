//! The uses that a value must outlive, and the region in which they keep it alive.

use irdb_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Context;

/// A use of a value, or of something that depends on it.
#[derive(Clone, Copy)]
pub struct Need {
    pub site: InstId,
    /// The value that is used there.
    pub value: ValueId,
    /// Whether it is inside a borrow of the value.
    pub in_borrow: bool,
    /// False if the used value may turn out to be trivial, and so depend on nothing.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct Reach {
    /// The consumes of an owned value, or the ends of a scope.
    pub ends: SmallVec<[(InstId, Role); 2]>,
    pub needs: SmallVec<[Need; 8]>,
    /// Whether something may depend on it for an unknown time.
    pub leaks: bool,
    /// Whether some use of it is not understood.
    pub is_obscure: bool,
}

impl Context<'_> {
    /// Follows an owned value or a scope through borrows, reborrows, guaranteed forwarding and interior pointers.
    pub fn reach(&self, root: ValueId) -> Reach {
        let (body, mut reach) = (self.body, Reach::default());
        let home = body.defining_inst(root).map_or(Body::ENTRY, |inst| body[inst].block);
        let is_scope = body[root].ownership.opens_scope;
        // Each value, whether it is the root under another name, and how it depends on the root.
        let mut pending =
            SmallVec::<[(ValueId, bool, bool, bool); 8]>::from_slice(&[(root, true, false, true)]);
        // A coroutine's token also bounds what it yields.
        if let Some((call, Op::Call(_))) = body.defining_op(root).filter(|_| is_scope) {
            let yields = body[call].results.iter().filter(|&other| {
                other != root
                    && matches!(body[other].ownership.kind, Kind::Guaranteed | Kind::Address)
            });
            pending.extend(yields.map(|other| (other, false, false, true)));
        }
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some((value, is_root, in_borrow, is_certain)) = pending.pop() {
            for usage in &self.uses[value] {
                let (site, role) = (usage.site(body), body[usage.operand].role);
                if !self.is_reachable(site) || role == Role::Ignore {
                    continue;
                }
                if is_root && (if is_scope { role.ends_scope() } else { role.consumes() }) {
                    reach.ends.push((site, role));
                    continue;
                }
                // Swift lets the debugger mention an address late.
                let is_lenient = matches!(body[usage.inst].op, Op::Debug(_))
                    && body[value].ownership.kind == Kind::Address;
                reach.needs.push(Need {
                    site,
                    value,
                    in_borrow,
                    is_certain: is_certain && !is_lenient,
                });
                reach.is_obscure |= role == Role::Unknown && is_root;
                reach.leaks |= matches!(role, Role::Leak | Role::Unknown);
                let continues = match role {
                    Role::Project | Role::Rename | Role::Borrow => true,
                    // An on-stack closure keeps borrowing under each of its names.
                    Role::Forward | Role::Consume => in_borrow && body[usage.inst].op == Op::Cast,
                    Role::Reborrow => {
                        let is_handed_on = self.uses[root].iter().any(|other| {
                            other.site(body) == site
                                && (body[other.operand].role.consumes()
                                    || body[other.operand].role.ends_scope())
                        });
                        let is_above = home != body[usage.inst].block
                            && self.cfg.dominators.dominates(home, body[usage.inst].block);
                        reach.leaks |= is_handed_on || !is_above;
                        !is_handed_on && is_above
                    }
                    _ => false,
                };
                for result in body[usage.inst].results.iter().filter(|_| continues) {
                    let Ownership { kind, cleanup, .. } = body[result].ownership;
                    let is_closure =
                        matches!(body[usage.inst].op, Op::Closure { .. }) || role.consumes();
                    let depends = matches!(kind, Kind::Guaranteed | Kind::Address)
                        || kind == Kind::Owned && is_closure;
                    reach.leaks |= kind == Kind::Unknown;
                    if depends && (body[usage.inst].operands.len() == 1 || seen.insert(result)) {
                        let is_certain =
                            is_certain && (cleanup == Cleanup::Needed || kind == Kind::Address);
                        pending.push((
                            result,
                            is_root && role == Role::Rename,
                            in_borrow || role == Role::Borrow,
                            is_certain,
                        ));
                    }
                }
                if reach.needs.len() > body.operands.len() {
                    // Only a cycle of definitions, which is not valid, gets here.
                    return Reach { is_obscure: true, leaks: true, ..Reach::default() };
                }
            }
        }
        reach
    }
}

#[derive(Clone, Copy, Default)]
struct BlockLife {
    is_live_in: bool,
    is_live_out: bool,
    last_site: Option<InstId>,
}

/// Where a value is alive: on each path from its definition to one of some sites.
pub(super) struct Region {
    home: BlockId,
    blocks: FxHashMap<BlockId, BlockLife>,
}

impl Region {
    pub fn new(
        context: &Context<'_>,
        def: Option<InstId>,
        sites: impl Iterator<Item = InstId>,
    ) -> Region {
        let body = context.body;
        let home = def.map_or(Body::ENTRY, |inst| body[inst].block);
        let mut blocks = FxHashMap::from_iter([(home, BlockLife::default())]);
        let mut pending = SmallVec::<[BlockId; 8]>::new();
        for site in sites {
            let life = blocks.entry(body[site].block).or_default();
            life.last_site = life.last_site.max(Some(site));
            pending.push(body[site].block);
        }
        while let Some(block) = pending.pop() {
            if block != home
                && !std::mem::replace(&mut blocks.entry(block).or_default().is_live_in, true)
            {
                for &before in context.cfg.predecessors[block]
                    .iter()
                    .filter(|&&before| context.cfg.is_reachable(before))
                {
                    blocks.entry(before).or_default().is_live_out = true;
                    pending.push(before);
                }
            }
        }
        Region { home, blocks }
    }

    pub fn is_live_in(&self, block: BlockId) -> bool {
        self.blocks.get(&block).is_some_and(|life| life.is_live_in)
    }

    /// Whether a site can run after `inst`, which the definition dominates.
    pub fn is_live_after(&self, body: &Body, inst: InstId) -> bool {
        self.blocks
            .get(&body[inst].block)
            .is_some_and(|life| life.is_live_out || life.last_site > Some(inst))
    }

    /// Whether `inst` is the last site in its block.
    pub fn dies_at(&self, body: &Body, inst: InstId) -> bool {
        self.blocks.get(&body[inst].block).is_some_and(|life| life.last_site == Some(inst))
    }

    /// Each block that it is alive in, in text order, with the site at which it dies there.
    pub fn blocks(&self) -> Vec<(BlockId, Option<InstId>)> {
        let mut blocks: Vec<_> = self
            .blocks
            .iter()
            .map(|(&block, life)| (block, life.last_site.filter(|_| !life.is_live_out)))
            .collect();
        blocks.sort_unstable();
        blocks
    }

    /// Visits, nearest first, the instructions that can run after `start` while it is alive, until `visit` says to stop.
    pub fn walk_from<T>(
        &self,
        body: &Body,
        start: InstId,
        mut visit: impl FnMut(InstId) -> Option<T>,
    ) -> Option<T> {
        let (mut queue, mut seen) = (
            std::collections::VecDeque::from([(body[start].block, start.index() + 1)]),
            rustc_hash::FxHashSet::default(),
        );
        while let Some((block, from)) = queue.pop_front() {
            let life = self.blocks.get(&block).copied().unwrap_or_default();
            let end = if life.is_live_out {
                body[block].insts.range().end
            } else {
                life.last_site.map_or(0, |last| last.index() + 1)
            };
            if let Some(found) = (from..end).map(InstId::at).find_map(&mut visit) {
                return Some(found);
            }
            let next = body
                .successors(block)
                .filter(|&to| to != self.home && self.is_live_in(to) && seen.insert(to));
            queue.extend(next.map(|to| (to, body[to].insts.range().start)));
        }
        None
    }
}
