//! Gathers what tells whether a field is lost while it still owns something.
//!
//! No one function shows that. Some show that a field owns what it points to, by filling it with a
//! new object and by freeing that. Another frees the struct and never lets go of the field:
//!
//! ```c
//! void init(struct table *t) { t->bins = calloc(8, 8); }
//! void grow(struct table *t) { free(t->bins); t->bins = calloc(16, 8); }
//! void drop(struct table *t) { if (t->count) warn(); free(t); }     // reported
//! ```

use irdb_ir::{Call, InstId, Op, StructName, serde_id};
use serde::{Deserialize, Serialize};

use crate::paths::domain::{
    Bytes, Cell, Location, MAX_DEPTH, Range, Resource, State, Status, Term, TermId, Traits, Value,
};
use crate::paths::interpreter::Interpreter;
use crate::paths::summary::{Action, Fact};

/// An instruction that treats a field as the owner of what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FieldUse {
    pub layout: StructName,
    pub offset: i32,
    pub action: FieldAction,
    #[serde(with = "serde_id")]
    pub inst: InstId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FieldAction {
    Fills(Resource),
    /// It frees what the field points to, and overwrites the field or frees the struct.
    Frees,
    /// It frees that and leaves the field dangling, as only the first step of a teardown does.
    TearsDown,
    /// What it points to also goes elsewhere, so the field may be a cursor or a cache.
    Lends,
    /// What it points to has other owners, as a list's nodes do.
    Shares,
}

/// An instruction that frees a struct of the caller's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disposal {
    #[serde(with = "serde_id")]
    pub inst: InstId,
    pub layout: StructName,
    /// The fields that some path frees, hands on or overwrites, and those that are null by then.
    pub released: Vec<Bytes>,
    /// Whether the struct also goes to code of the program's that is not followed, which may free a field.
    pub is_shared: bool,
    /// Whether it is freed only with its last reference.
    pub is_counted: bool,
    pub frees_a_field: bool,
}

impl Disposal {
    /// Whether it frees the struct, and never lets go of what is in the field at this offset.
    pub fn drops(&self, offset: i32) -> bool {
        !self.released.iter().any(|bytes| bytes.overlaps(Bytes::first(Some(1)).shifted(offset)))
    }
}

#[derive(Default)]
pub(super) struct Fields {
    uses: Vec<FieldUse>,
    /// Each new object that the function has put in a field, with the struct and the offset.
    filled: Vec<(TermId, TermId, i32)>,
    /// Each pointer from a field that the function frees, with the instruction that does so.
    freed: Vec<(TermId, InstId)>,
    /// Those instructions that are given the pointer itself, and not a struct to clean up.
    named_frees: Vec<InstId>,
    /// The stores that replace such a pointer, each with it and the failed allocation that it stores.
    displacing: Vec<(InstId, TermId, Option<InstId>)>,
    /// The caller's structs that are freed. Until the end, only fields that are null count as released.
    disposed: Vec<(TermId, Disposal)>,
    /// The structs that go to a callee which frees some of their fields, and so must free the rest.
    passed_on: Vec<TermId>,
    /// The parameters that go whole to a function outside the program.
    given_away: Vec<TermId>,
}

impl Interpreter<'_> {
    /// Notes the struct whose field the running instruction picks.
    pub fn note_layout(&mut self, base: Value) {
        let fields = &self.body.machine.struct_fields;
        if base.offset == 0
            && self.terms[base.term].layout.is_none()
            && let Ok(nth) = fields.binary_search_by_key(&self.site.inst, |entry| entry.0)
        {
            self.set_layout(base, fields[nth].1);
        }
    }

    pub fn set_layout(&mut self, pointer: Value, layout: StructName) {
        if pointer.offset == 0 && !pointer.is_constant() {
            self.terms[pointer.term].layout.get_or_insert(layout);
        }
    }

    fn note_field_use(
        &mut self,
        holder: TermId,
        offset: i32,
        held: TermId,
        mut action: FieldAction,
    ) {
        let Some(layout) = self.terms[holder].layout.filter(|_| self.goal.is_none()) else {
            return;
        };
        if self.terms[held].layout == Some(layout) {
            action = FieldAction::Shares;
        }
        let uses = &mut self.checkers.fields.uses;
        if !uses.iter().any(|it| (it.layout, it.offset, it.action) == (layout, offset, action)) {
            uses.push(FieldUse { layout, offset, action, inst: self.site.inst });
        }
    }

    /// Notes what a store to a field shows. Of two fields that get one object, such as a list's head
    /// and tail, there is no telling which owns it.
    pub fn note_fill(&mut self, state: &State, field: Cell) {
        let held = field.value.term;
        if self.goal.is_some() || !self.terms.has(held, Traits::TRACED) {
            return;
        }
        let entry = (held, field.object, field.bytes.start);
        let is_on_stack = matches!(self.terms[field.object].term, Term::Stack(_));
        let is_put_back = matches!(self.terms[held].term, Term::Load { base, offset, .. } if (held, base, offset) == entry);
        if !is_on_stack && !is_put_back && !self.checkers.fields.filled.contains(&entry) {
            if let Term::Load { base, offset, .. } = self.terms[held].term
                && self.terms.has(held, Traits::POINTER)
                && field.value.offset == 0
            {
                self.note_field_use(base, offset, held, FieldAction::Lends);
            }
            self.note_lent(field.value);
        }
        let Term::New { resource, .. } = self.terms[held].term else { return };
        if self.terms[field.object].layout.is_some()
            && !self.checkers.fields.filled.contains(&entry)
        {
            self.checkers.fields.filled.push(entry);
        }
        let is_rival =
            |cell: &&Cell| cell.value == field.value && cell.location() != field.location();
        let mut action = FieldAction::Fills(resource);
        for rival in state.cells.iter().filter(is_rival) {
            if self.terms[rival.object].layout.is_some() {
                action = FieldAction::Shares;
                self.note_field_use(rival.object, rival.bytes.start, held, action);
            }
        }
        if action == FieldAction::Shares
            || state.status(held).contains(Status::OWNED) && field.value.offset == 0
        {
            self.note_field_use(field.object, field.bytes.start, held, action);
            // A callee may fill a struct inside this one, whose uses go by that struct's name.
            if matches!(self.body[self.site.inst].op, Op::Call(_)) {
                self.note_field_use(field.object, field.bytes.start, held, FieldAction::Lends);
            }
        }
    }

    /// Notes that an object goes somewhere else, after the function may have put it in a field.
    pub fn note_lent(&mut self, object: Value) {
        if !matches!(self.terms[object.term].term, Term::New { .. }) {
            return;
        }
        for nth in 0..self.checkers.fields.filled.len() {
            let (held, holder, offset) = self.checkers.fields.filled[nth];
            if held == object.term {
                self.note_field_use(holder, offset, held, FieldAction::Lends);
            }
        }
    }

    /// A field that is overwritten after its object was freed does not dangle.
    pub fn note_field_written(&mut self, field: Location) {
        let Some(layout) = self.terms[field.object].layout else { return };
        for known in &mut self.checkers.fields.uses {
            if (known.action, known.layout) == (FieldAction::TearsDown, layout)
                && (field.bytes.start..field.bytes.end).contains(&known.offset)
            {
                known.action = FieldAction::Frees;
            }
        }
    }

    /// Notes what the freeing of an object shows.
    pub fn note_freed_field(&mut self, state: &State, object: TermId) {
        if self.goal.is_some() {
            return;
        }
        if let Term::Load { base, offset, size, .. } = self.terms[object].term {
            let is_overwritten = self.may_have_written(state, Location::field(base, offset, size));
            let action = if is_overwritten { FieldAction::Frees } else { FieldAction::TearsDown };
            self.note_field_use(base, offset, object, action);
            let entry = (self.terms[object].path.unwrap_or(object), self.site.inst);
            if !self.checkers.fields.freed.contains(&entry) {
                self.checkers.fields.freed.push(entry);
                let mut operands = 0..self.body[self.site.inst].operands.len();
                if operands.any(|nth| self.operand(state, nth).term == object) {
                    self.checkers.fields.named_frees.push(self.site.inst);
                }
            }
        }
        // Whoever only drops a reference owes the fields nothing.
        if self.site.inner.is_some_and(|inner| inner.1.action == Action::Release) {
            return;
        }
        let info = &self.terms[object];
        let (Some(path), Some(layout), ..MAX_DEPTH) = (info.path, info.layout, info.depth) else {
            return;
        };
        if let Some((callee, _)) = self.site.inner
            && self.summary(callee).is_none_or(|it| it.frees_through_fields())
        {
            self.checkers.fields.passed_on.push(path);
        }
        let mut nulls = Vec::new();
        for &(term, range) in &state.ranges {
            if let Term::Load { base, offset, size, .. } = self.terms[term].term
                && base == object
                && (range == Range::ZERO || range.high() < 0)
            {
                nulls.push(Location::field(base, offset, size).bytes);
            }
        }
        let disposed = &mut self.checkers.fields.disposed;
        match disposed.iter_mut().find(|known| known.0 == path) {
            Some((_, known)) => known.released.retain(|field| nulls.contains(field)),
            None => {
                let inst = self.site.inst;
                let [is_shared, is_counted, frees_a_field] = [false; 3];
                let released = nulls;
                disposed.push((
                    path,
                    Disposal { inst, layout, released, is_shared, is_counted, frees_a_field },
                ));
            }
        }
    }

    /// Notes the arguments of a call without a summary.
    pub fn note_given_away(&mut self, call: Call, arguments: &[Value]) {
        for argument in arguments.iter().filter(|it| it.offset == 0 && call.callee.is_some()) {
            let given_away = &mut self.checkers.fields.given_away;
            given_away.extend(self.terms[argument.term].path.filter(|it| !given_away.contains(it)));
        }
    }

    /// Notes a store that replaces the pointer `old`, and returns whether that may be a leak. It is
    /// none if the path has tested another field, which may say that this one is empty.
    pub(super) fn note_owning_store(
        &mut self,
        state: &State,
        field: Location,
        old: TermId,
        failed_at: Option<InstId>,
    ) -> bool {
        let is_sibling = |term: TermId| {
            let term = match self.terms[term].term {
                Term::Binary { left, .. } => left.term,
                _ => term,
            };
            matches!(self.terms[term].term, Term::Load { base, .. } if base == field.object && term != old)
        };
        let is_open =
            |&(term, range): &(TermId, Range)| is_sibling(term) && range != Range::NON_ZERO;
        // A global that one branch frees and another overwrites is mostly a cursor.
        let is_global = matches!(self.terms[field.object].term, Term::Global(_));
        if failed_at.is_none() && (is_global || state.ranges.iter().any(is_open)) {
            return false;
        }
        let entry = (self.site.inst, self.terms[old].path.unwrap_or(old), failed_at);
        if !self.checkers.fields.displacing.contains(&entry) {
            self.checkers.fields.displacing.push(entry);
        }
        true
    }

    /// Whether the function itself shows that what a store replaces was owned: it is what a failed
    /// `realloc` was given, or another branch frees it.
    pub(super) fn is_owning_store(&self, store: InstId) -> bool {
        let fields = &self.checkers.fields;
        fields.displacing.iter().filter(|it| it.0 == store).any(|&(_, old, failed_at)| {
            fields.freed.iter().filter(|it| it.0 == old).any(|&(_, free)| {
                if let Some(allocation) = failed_at {
                    free == allocation
                } else {
                    !self.leads_to(free, store)
                        && fields.named_frees.contains(&free)
                        && self.are_alternatives(store, free)
                        && self.body.result(free).is_none()
                }
            })
        })
    }

    /// Whether two instructions are in the two arms of an `if`. The cases of a `switch` are
    /// often the states of a machine, in which the field is known to be empty or full.
    fn are_alternatives(&self, one: InstId, other: InstId) -> bool {
        let tree = &self.cfg.dominators;
        let mut ancestors =
            std::iter::successors(Some(self.body[one].block), |&it| tree.parent(it));
        let fork = ancestors.find(|&block| tree.dominates(block, self.body[other].block));
        fork.is_some_and(|block| self.body[self.body.terminator(block)].op == Op::Branch)
            && !self.leads_to(one, other)
    }

    fn leads_to(&self, from: InstId, to: InstId) -> bool {
        self.blocks_before([to].into_iter())[self.body[from].block]
    }

    /// The parameters of which a field is freed, with their structs.
    pub fn emptied_parameters(&self) -> Vec<(u8, StructName)> {
        let mut emptied = Vec::new();
        for &(field, _) in &self.checkers.fields.freed {
            if let Term::Load { base, .. } = self.terms[field].term
                && let (Term::Param(nth), Some(layout)) =
                    (self.terms[base].term, self.terms[base].layout)
                && usize::from(nth) < self.body.params.len()
                && !emptied.contains(&(nth, layout))
            {
                emptied.push((nth, layout));
            }
        }
        emptied
    }

    /// The function's uses of fields and, if all its paths were followed, the structs that it frees.
    pub fn field_report(&mut self, is_whole: bool) -> (Vec<FieldUse>, Vec<Disposal>) {
        let mut disposed = std::mem::take(&mut self.checkers.fields.disposed);
        for known in &mut self.checkers.fields.uses {
            if known.action == FieldAction::TearsDown
                && disposed.iter().any(|it| it.1.layout == known.layout)
            {
                known.action = FieldAction::Frees;
            }
        }
        // A function that tears down one field is done with all that it frees.
        let uses = &mut self.checkers.fields.uses;
        let torn_down: Vec<_> = uses
            .iter()
            .filter(|it| it.action == FieldAction::TearsDown)
            .map(|it| it.layout)
            .collect();
        for known in uses {
            if known.action == FieldAction::Frees && torn_down.contains(&known.layout) {
                known.action = FieldAction::TearsDown;
            }
        }
        disposed.retain_mut(|(object, disposal)| {
            let fields = &self.checkers.fields;
            let holder = |term: TermId| match self.terms[term].term {
                Term::Load { base, .. } => Some(base),
                _ => None,
            };
            disposal.frees_a_field = fields.freed.iter().any(|it| holder(it.0) == Some(*object));
            for &(Fact { node, action }, _) in &self.facts.entries {
                let node = TermId(node);
                let leads_there =
                    || std::iter::successors(Some(*object), |&it| holder(it)).any(|it| it == node);
                match (action, self.terms[node].term) {
                    (Action::Expose(bytes) | Action::Write(bytes), _) if node == *object => {
                        disposal.released.push(bytes);
                    }
                    (Action::Release, _) if node == *object => disposal.is_counted = true,
                    (Action::Escape | Action::Expose(_), _) if leads_there() => {
                        disposal.is_shared = true
                    }
                    (
                        Action::Escape | Action::Free | Action::Release,
                        Term::Load { base, offset, size, .. },
                    ) if base == *object => {
                        disposal.released.push(Location::field(base, offset, size).bytes);
                    }
                    _ => {}
                }
            }
            // A function that only passes the struct on to its destructor owes nothing.
            let is_named =
                self.body.machine.struct_fields.iter().any(|entry| entry.1 == disposal.layout);
            let is_followed = !disposal.is_shared
                || disposal.frees_a_field && !fields.given_away.contains(object);
            is_whole && is_named && is_followed && !fields.passed_on.contains(object)
        });
        let disposals = disposed.into_iter().map(|entry| entry.1).collect();
        (std::mem::take(&mut self.checkers.fields.uses), disposals)
    }
}
