//! The ends of an owned value or borrow scope, and all the uses that it must outlive.
//!
//! Those are its own uses, and the uses of whatever depends on it: its borrows, the parts and
//! addresses taken from them, and the phis that they are passed to.
//!
//! A branch may pass a value on together with a borrow of it. The value ends there, and the phi
//! that receives it takes over the duty:
//!
//! ```text
//!   %b = begin_borrow %x
//!   br bb1(%x, %b)                       // the end of %x, and of the scope %b
//! bb1(%y : @owned, %r : @reborrow):      // %y must outlive %r, its adjacent borrow
//! ```

use irdb_ir::{Cleanup, InstId, Op, Role, ValueId, ValueKind, cancellation};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lifetime::Span;
use super::{Context, block_arguments, defining_block, is_phi};
use crate::def_use::Use;

/// A consume of an owned value, or an end of a scope.
#[derive(Clone, Copy)]
pub struct End {
    pub site: InstId,
    pub role: Role,
    /// The phi that takes it over, if the site is a branch.
    pub successor: Option<ValueId>,
}

/// A use of a value, or of something that depends on it.
#[derive(Clone, Copy)]
pub struct Need {
    pub site: InstId,
    /// The value that is used there.
    pub value: ValueId,
    /// Whether it is inside a borrow of the value.
    pub in_borrow: bool,
    /// False if the use is not known to need the value, as when what is used may be trivial.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct Extent {
    pub ends: SmallVec<[End; 2]>,
    pub needs: SmallVec<[Need; 8]>,
    /// The scopes and on-stack closures that borrow it, directly or not.
    pub borrows: SmallVec<[ValueId; 2]>,
    /// Whether something that depends on it is a phi, or is passed to one.
    pub involves_phi: bool,
    pub has_unreachable_use: bool,
    /// Whether some use of it is not understood.
    pub is_obscure: bool,
    passed_along: Vec<AdjacentBorrow>,
}

impl Extent {
    /// In text order.
    pub fn end_sites(&self) -> SmallVec<[InstId; 4]> {
        let mut sites: SmallVec<_> = self.ends.iter().map(|end| end.site).collect();
        sites.sort_unstable();
        sites
    }
}

/// Two phis of one block, of which one depends on the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct AdjacentBorrow {
    owner: ValueId,
    borrower: ValueId,
}

/// For each phi, the guaranteed phis beside it that it must outlive.
#[derive(Default)]
pub struct AdjacentBorrows(FxHashMap<ValueId, Vec<ValueId>>);

/// A value whose uses the root must outlive.
#[derive(Clone, Copy)]
struct Dependent {
    value: ValueId,
    /// Whether it is the root itself, perhaps under another name.
    is_root: bool,
    in_borrow: bool,
    is_certain: bool,
}

/// A dependent that a branch passes to a phi.
struct Crossing {
    branch: InstId,
    phi: Dependent,
}

struct Search<'a> {
    context: &'a Context<'a>,
    root: ValueId,
    closed_scopes: &'a FxHashSet<ValueId>,
    extent: Extent,
    pending: SmallVec<[Dependent; 8]>,
    /// These wait until all the root's ends are known.
    crossings: Vec<Crossing>,
    /// Only what has several operands can be reached twice.
    seen: FxHashSet<ValueId>,
}

impl Context<'_> {
    pub(super) fn extent(&self, root: ValueId) -> Extent {
        self.extent_around(root, &FxHashSet::default())
    }

    /// The same, but of some scopes it has only the ends, which are known to follow all their uses.
    /// Without that, nested borrows take quadratic time.
    pub(super) fn extent_around(
        &self,
        root: ValueId,
        closed_scopes: &FxHashSet<ValueId>,
    ) -> Extent {
        let mut search = Search {
            context: self,
            root,
            closed_scopes,
            extent: Extent::default(),
            pending: SmallVec::new(),
            crossings: Vec::new(),
            seen: FxHashSet::default(),
        };
        search.start();
        loop {
            if let Some(dependent) = search.pending.pop() {
                for &usage in &self.uses[dependent.value] {
                    cancellation::poll();
                    search.visit(dependent, usage);
                }
            } else if let Some(crossing) = search.crossings.pop() {
                search.cross(crossing);
            } else {
                return search.extent;
            }
            if search.extent.needs.len() > self.body.operands.len() {
                // Only a cycle of definitions, which is not valid, gets here.
                return Extent { is_obscure: true, ..Extent::default() };
            }
        }
    }

    /// Where an owned value or scope that an instruction defines has not yet ended.
    pub(super) fn span_of(&self, value: ValueId, extent: &Extent) -> Option<Span> {
        Some(Span::new(self.body, self.body.defining_inst(value)?, &extent.end_sites()))
    }

    /// Follows each value that is passed to a block with a guaranteed phi, until no new pair turns up.
    pub(super) fn find_adjacent_borrows(&mut self) {
        let body = self.body;
        let mut pending = Vec::new();
        for &block in &self.cfg.order {
            let is_guaranteed = |phi: ValueId| body[phi].ownership.kind == ValueKind::Guaranteed;
            if block_arguments(body, block).nth(1).is_none()
                || !block_arguments(body, block).any(is_guaranteed)
            {
                continue;
            }
            for phi in block_arguments(body, block).filter_map(|phi| body.defining_inst(phi)) {
                let inputs = body.operands_of(phi).iter();
                let ended = inputs.filter(|input| input.role.consumes() || input.role.ends_scope());
                pending.extend(ended.map(|input| self.before_renaming(input.value)));
            }
        }
        pending.sort_unstable();
        pending.dedup();
        let mut is_pending: FxHashSet<_> = pending.iter().copied().collect();
        let mut known = FxHashSet::default();
        while let Some(value) = pending.pop() {
            is_pending.remove(&value);
            for pair in self.extent(value).passed_along {
                if known.insert(pair) {
                    self.adjacent_borrows.0.entry(pair.owner).or_default().push(pair.borrower);
                    if is_pending.insert(pair.owner) {
                        pending.push(pair.owner);
                    }
                }
            }
        }
    }

    pub(super) fn before_renaming(&self, value: ValueId) -> ValueId {
        let def = self.body.defining_inst(value);
        match def.and_then(|def| self.body.operands_of(def).first()) {
            Some(operand) if operand.role == Role::Rename => operand.value,
            _ => value,
        }
    }
}

impl Search<'_> {
    fn start(&mut self) {
        let (body, root) = (self.context.body, self.root);
        let part = |value| Dependent { value, is_root: false, in_borrow: false, is_certain: true };
        match body.defining_op(root) {
            // A coroutine's token also bounds what it yields.
            Some((call, Op::Call(_))) if body[root].ownership.opens_scope => {
                for yielded in body[call].results.iter().filter(|&other| other != root) {
                    if matches!(
                        body[yielded].ownership.kind,
                        ValueKind::Guaranteed | ValueKind::Address
                    ) {
                        self.pending.push(part(yielded));
                    }
                }
            }
            Some((_, Op::Phi { .. })) => {
                for &borrower in self.context.adjacent_borrows.0.get(&root).into_iter().flatten() {
                    self.extent.involves_phi = true;
                    let in_borrow = body[borrower].ownership.opens_scope;
                    self.add_once(Dependent { in_borrow, ..part(borrower) });
                }
            }
            _ => {}
        }
        self.pending.push(Dependent { is_root: true, ..part(root) });
    }

    fn add_once(&mut self, dependent: Dependent) {
        if dependent.value != self.root && self.seen.insert(dependent.value) {
            self.add(dependent);
        }
    }

    fn add(&mut self, dependent: Dependent) {
        let ownership = self.context.body[dependent.value].ownership;
        if ownership.opens_scope || ownership.kind == ValueKind::Owned {
            self.extent.borrows.push(dependent.value);
        }
        self.pending.push(dependent);
    }

    fn visit(&mut self, used: Dependent, usage: Use) {
        let body = self.context.body;
        let (site, role) = (usage.site(body), body[usage.operand].role);
        if !self.context.is_reachable(site) {
            self.extent.has_unreachable_use = true;
            return;
        }
        let may_end = role.ends_scope() || role == Role::Rename;
        if role == Role::Ignore || !may_end && self.closed_scopes.contains(&used.value) {
            return;
        }
        let ends_root =
            if body[self.root].ownership.opens_scope { role.ends_scope() } else { role.consumes() };
        if used.is_root && ends_root {
            let successor = body.result(usage.inst).filter(|_| is_phi(body, usage.inst));
            self.extent.ends.push(End { site, role, successor });
            return;
        }
        // Swift lets the debugger mention an address late, and a hint name a value that is gone.
        let may_be_late = match body[usage.inst].op {
            Op::Debug(_) => body[used.value].ownership.kind == ValueKind::Address,
            Op::Hint => role == Role::Leak,
            _ => false,
        };
        let is_certain = used.is_certain && !may_be_late;
        self.extent.needs.push(Need {
            site,
            value: used.value,
            in_borrow: used.in_borrow,
            is_certain,
        });
        self.extent.is_obscure |= role == Role::Unknown && used.is_root;
        self.follow_results(used, usage);
    }

    fn follow_results(&mut self, used: Dependent, usage: Use) {
        let body = self.context.body;
        let (inst, role) = (&body[usage.inst], body[usage.operand].role);
        let is_closure = match role {
            Role::Project | Role::Rename | Role::Reborrow | Role::Merge => false,
            Role::Borrow => matches!(inst.op, Op::Closure { .. }),
            // An on-stack closure keeps borrowing under each of its names.
            Role::Forward | Role::Move | Role::Consume if used.in_borrow && inst.op == Op::Cast => {
                true
            }
            _ => return,
        };
        // `borrowed %phi from (%lender)` is the one cast that borrows more than its first operand.
        self.extent.involves_phi |=
            inst.op == Op::Cast && role == Role::Borrow && usage.position(body) > 0;
        for result in inst.results.iter() {
            let ownership = body[result].ownership;
            match ownership.kind {
                ValueKind::Guaranteed | ValueKind::Address => {}
                ValueKind::Owned if is_closure => {}
                _ => continue,
            }
            let is_managed =
                ownership.cleanup == Cleanup::Needed || ownership.kind == ValueKind::Address;
            let dependent = Dependent {
                value: result,
                is_root: used.is_root && role == Role::Rename,
                in_borrow: used.in_borrow || role == Role::Borrow,
                is_certain: used.is_certain && is_managed,
            };
            if matches!(role, Role::Reborrow | Role::Merge) {
                self.crossings.push(Crossing { branch: usage.site(body), phi: dependent });
            } else if inst.operands.len() == 1 {
                self.add(dependent);
            } else {
                self.add_once(dependent);
            }
        }
    }

    fn cross(&mut self, Crossing { branch, phi }: Crossing) {
        let Context { body, cfg, .. } = *self.context;
        self.extent.involves_phi = true;
        if let Some(end) = self.extent.ends.iter().find(|end| end.site == branch) {
            if let Some(owner) = end.successor.filter(|_| phi.is_certain) {
                self.extent.passed_along.push(AdjacentBorrow { owner, borrower: phi.value });
            }
            return;
        }
        let (home, block) = (defining_block(body, self.root), defining_block(body, phi.value));
        if home != block && cfg.dominators.dominates(home, block) {
            self.add_once(phi);
        }
    }
}
