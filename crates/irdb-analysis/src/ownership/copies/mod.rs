//! Removes copies: by joining a copy's lifetime to its original's, or by using the original in its place.

mod drop;
mod join;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use irdb_ir::{InstId, Op, ValueId, ValueKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Context;
use super::extent::Extent;
use super::lifetime::LiveRange;

/// Why a copy stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The ownership of the original, or the effect of some use, is not known.
    Unclear,
    /// The original is only borrowed, and this consumes the copy.
    Consumed(InstId),
    /// The original is still needed after, or by, this consume of the copy.
    OriginalNeeded(InstId),
    /// This consumes the original too.
    BothConsumed(InstId),
    /// The copy is alive here, where the original ends.
    OutlivesOriginal(InstId),
    /// The copy is made on only some of the paths to this destroy of the original, or again and again before it.
    NotHandedOver(InstId),
    /// The original would end before this, which may depend on its being alive.
    Barrier(InstId),
}

/// A reachable copy that the source did not ask for by name.
#[derive(Clone, Copy)]
struct ValueCopy {
    inst: InstId,
    result: ValueId,
    original: ValueId,
}

/// One value may have thousands of copies, so what they share is worked out once.
#[derive(Default)]
pub(super) struct Cache {
    lives: RefCell<FxHashMap<ValueId, Rc<Life>>>,
    /// For each value of a web that has been looked at, what keeps the web.
    webs: RefCell<FxHashMap<ValueId, Option<Obstacle>>>,
}

/// What is known of an original, or of a scope around one.
struct Life {
    extent: Extent,
    /// In text order.
    end_sites: SmallVec<[InstId; 4]>,
    /// Where some use is still to come.
    needed: OnceCell<LiveRange>,
}

impl Context<'_> {
    fn life(&self, value: ValueId) -> Rc<Life> {
        let mut lives = self.copy_cache.lives.borrow_mut();
        let life = lives.entry(value).or_insert_with(|| {
            let extent = self.extent(value);
            Rc::new(Life { end_sites: extent.end_sites(), extent, needed: OnceCell::new() })
        });
        Rc::clone(life)
    }

    fn as_copy(&self, inst: InstId) -> Option<ValueCopy> {
        let body = self.body;
        let is_pinned = body.counting.pinned_copies.binary_search(&inst).is_ok();
        if body[inst].op != Op::Retain || is_pinned || !self.is_reachable(inst) {
            return None;
        }
        let original = body.operands_of(inst).first()?.value;
        Some(ValueCopy { inst, result: body.result(inst)?, original })
    }

    /// All copies, each after those that dominate it, or else the `only` one.
    fn copies(&self, only: Option<InstId>) -> impl Iterator<Item = ValueCopy> {
        let insts = self.cfg.insts(self.body);
        let wanted = insts.filter(move |&inst| only.is_none_or(|only| only == inst));
        wanted.filter_map(|inst| self.as_copy(inst))
    }

    /// Why neither pass removes the copy that `inst` makes; `None` if one does.
    pub fn obstacle(&self, inst: InstId) -> Option<Obstacle> {
        let Some(copy) = self.as_copy(inst) else { return Some(Obstacle::Unclear) };
        let dropping = self.obstacle_to_dropping(copy)?;
        let joining = self.try_join(copy).err()?;
        // Only joining could remove a consumed copy of an owned value.
        let is_owned = self.body[copy.original].ownership.kind == ValueKind::Owned;
        Some(if is_owned && matches!(dropping, Obstacle::Consumed(_)) { joining } else { dropping })
    }
}
