//! Gathers what tells whether a struct is freed while one of its fields still owns something.
//!
//! No one function shows that. One shows that a field owns what it points to, by freeing that or by
//! filling the field with a new object. Another frees the struct and never lets go of the field:
//!
//! ```c
//! void init(struct table *t) { t->bins = calloc(8, 8); }
//! void drop(struct table *t) { if (t->count) warn(); free(t); }
//! ```

use std::collections::BTreeSet;

use irdb_ir::{InstId, StructName};
use serde::{Deserialize, Serialize};

use super::explore::{Mode, explore};
use super::facts::ParamSet;
use super::machine::Machine;
use super::memory::Location;
use super::state::{Cell, Home, State, Symbol, SymbolId, Value};
use super::{Action, Bytes, Effects, Origin, Path, Range};
use crate::control::Cfg;

/// A place in [`Fields::layouts`]. It is short so that a symbol fits in 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LayoutId(u16);

impl LayoutId {
    fn index(self) -> usize {
        self.0.into()
    }
}

/// An instruction that treats a field as the owner of what it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OwningField {
    pub layout: StructName,
    pub offset: i32,
    /// Whether it points to the same struct, as in a list. Whoever walks the list frees those.
    pub is_link: bool,
    /// Whether the instruction frees what the field points to. Otherwise it fills the field.
    pub frees: bool,
    #[serde(with = "irdb_ir::serde_id")]
    pub inst: InstId,
}

/// An instruction that frees a struct of the caller's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disposal {
    #[serde(with = "irdb_ir::serde_id")]
    pub inst: InstId,
    pub layout: StructName,
    /// The fields that some path frees, hands on or overwrites, and those that are null by then.
    pub released: Vec<Bytes>,
    /// Whether the struct also goes to code of the program's that is not followed, which may free a field.
    pub is_shared: bool,
}

#[derive(Default)]
pub(super) struct Fields {
    layouts: Vec<StructName>,
    owners: Vec<OwningField>,
    /// The fields whose new object also goes into another, by struct and offset.
    sharers: BTreeSet<(StructName, i32)>,
    freed: Vec<FreedParam>,
    /// The struct of each parameter of which a field is freed.
    pub emptied: Vec<(u8, StructName)>,
    /// The parameters that go whole to a function of which nothing is known.
    given_away: ParamSet,
    /// The parameters that are taken never to escape. See [`Machine::disposals`].
    pub trusted: ParamSet,
}

/// A parameter that is freed, with the first instruction that does so.
struct FreedParam {
    param: u8,
    inst: InstId,
    layout: StructName,
    /// The fields that are null whenever it is, as in `if (!p->data) free(p)`.
    nulls: Vec<Bytes>,
}

impl Fields {
    pub fn into_owners(mut self) -> Vec<OwningField> {
        self.owners.retain(|owner| !self.sharers.contains(&(owner.layout, owner.offset)));
        self.owners
    }
}

/// The first byte of a field.
fn field_at(offset: i32) -> Bytes {
    Bytes::first(Some(1)).shifted(Some(offset))
}

impl Machine<'_> {
    /// Notes the struct whose field the running instruction picks.
    pub fn note_struct_access(&mut self, state: &mut State, base: Value) {
        let fields = &self.body.machine.struct_fields;
        if let Value::Symbol(object, Some(0)) = base
            && state.symbols[object].layout.is_none()
            && let Ok(nth) = fields.binary_search_by_key(&self.site.inst, |entry| entry.0)
        {
            self.set_layout(state, base, fields[nth].1);
        }
    }

    pub fn set_layout(&mut self, state: &mut State, pointer: Value, layout: StructName) {
        let Value::Symbol(object, Some(0)) = pointer else { return };
        let layouts = &mut self.fields.layouts;
        let nth = layouts.iter().position(|&known| known == layout).unwrap_or_else(|| {
            layouts.push(layout);
            layouts.len() - 1
        });
        if let Ok(nth) = u16::try_from(nth) {
            state.symbols[object].layout.get_or_insert(LayoutId(nth));
        }
    }

    /// Notes what a store to a field shows. Of two fields that get one object, such as a list's head
    /// and tail, there is no telling which owns it.
    pub fn note_fill(&mut self, state: &State, field: Location, value: Value) {
        let Some(object) =
            value.symbol().filter(|&it| matches!(state.symbols[it].home, Home::Heap(_)))
        else {
            return;
        };
        let mut is_only = true;
        for cell in state.cells.iter().filter(|cell| cell.value.symbol() == Some(object)) {
            if let (Some(layout), Value::Symbol(_, Some(0))) =
                (state.symbols[cell.object].layout, value)
            {
                self.fields.sharers.insert((self.fields.layouts[layout.index()], cell.bytes.start));
                is_only = false;
            }
        }
        if is_only && state.symbols[object].is_owned() {
            self.note_owner(state, field, value, false);
        }
    }

    /// Notes that a field owns an object.
    fn note_owner(&mut self, state: &State, field: Location, owned: Value, frees: bool) {
        let (Some(layout), Value::Symbol(owned, Some(0))) =
            (state.symbols[field.object].layout, owned)
        else {
            return;
        };
        let owner = OwningField {
            layout: self.fields.layouts[layout.index()],
            offset: field.bytes.start,
            is_link: state.symbols[owned].layout == Some(layout),
            frees,
            inst: self.site.inst,
        };
        // Only a function that names the struct is asked about its fields.
        let is_named =
            || self.body.machine.struct_fields.iter().any(|entry| entry.1 == owner.layout);
        if field.bytes != Bytes::ALL && !self.fields.owners.contains(&owner) && is_named() {
            self.fields.owners.push(owner);
        }
    }

    /// Notes what the freeing of an object shows.
    pub fn note_disposal(&mut self, state: &State, object: SymbolId) {
        let holds_it = |cell: &&Cell| cell.value == Value::of(object) && !cell.is_stored;
        for cell in state.cells.iter().filter(holds_it) {
            self.note_owner(
                state,
                Location { object: cell.object, bytes: cell.bytes },
                cell.value,
                true,
            );
            if let Some(holder) = self.struct_parameter(state, cell.object)
                && !self.fields.emptied.iter().any(|known| known.0 == holder.0)
            {
                self.fields.emptied.push(holder);
            }
        }
        let Some((param, layout)) = self.struct_parameter(state, object) else { return };
        let is_null = |cell: &&Cell| state.range_of(cell.value) == Range::ZERO;
        let nulls: Vec<_> =
            state.cells_of(object).iter().filter(is_null).map(|cell| cell.bytes).collect();
        match self.fields.freed.iter_mut().find(|known| known.param == param) {
            Some(known) => known.nulls.retain(|field| nulls.contains(field)),
            None => {
                self.fields.freed.push(FreedParam { param, inst: self.site.inst, layout, nulls })
            }
        }
    }

    fn struct_parameter(&self, state: &State, object: SymbolId) -> Option<(u8, StructName)> {
        let symbol = state.symbols[object];
        let Home::Input(Path { param, field: None }) = symbol.home else { return None };
        Some((param, self.fields.layouts[symbol.layout?.index()]))
    }

    /// Notes the arguments of a direct call without a summary.
    pub fn note_given_away(&mut self, state: &State, arguments: &[Value]) {
        for &argument in arguments {
            if let Value::Symbol(object, Some(0)) = argument
                && let Home::Input(Path { param, field: None }) = state.symbols[object].home
            {
                self.fields.given_away |= 1 << param;
            }
        }
    }

    pub fn is_trusted(&self, symbol: &Symbol) -> bool {
        matches!(symbol.home, Home::Input(Path { param, field: None }) if self.fields.trusted >> param & 1 == 1)
    }

    /// The structs that the function frees, once its summary is known.
    ///
    /// Many a destructor lets its struct escape first, as in `list_remove(&p->link)`. What then becomes
    /// of the fields is not in the summary, so a second survey takes that struct to stay private.
    pub fn disposals(&self, effects: &Effects, cfg: &Cfg) -> Vec<Disposal> {
        let mut disposals = Vec::new();
        for &FreedParam { param, inst, layout, ref nulls } in &self.fields.freed {
            let mut released = released_fields(effects, param);
            let is_shared = released.contains(&Bytes::ALL);
            let frees_a_field = self.fields.emptied.iter().any(|known| known.0 == param);
            if is_shared && frees_a_field && self.fields.given_away >> param & 1 == 0 {
                let mut survey =
                    Machine::new(self.body, self.variables, self.callees, Mode::Survey);
                survey.fields.trusted = 1 << param;
                if explore(&mut survey, cfg).is_complete {
                    released = released_fields(&survey.summary(), param);
                }
            }
            if !released.contains(&Bytes::ALL) {
                released.extend(nulls);
                disposals.push(Disposal { inst, layout, released, is_shared });
            }
        }
        disposals
    }
}

/// The fields behind a parameter that some path frees, hands on or overwrites.
fn released_fields(effects: &Effects, param: u8) -> Vec<Bytes> {
    let mut released = Vec::new();
    for fact in effects.facts.iter().filter(|fact| fact.path.param == param) {
        match (fact.path.field, fact.action) {
            (None, Action::Escape) => released.push(Bytes::ALL),
            (None, Action::Expose(bytes) | Action::Write(bytes)) => released.push(bytes),
            (Some(field), Action::Escape | Action::Free) => released.push(field_at(field)),
            _ => {}
        }
    }
    for outcome in &effects.outcomes {
        if let Origin::Input { path, .. } = outcome.result.origin {
            released.extend(path.field.filter(|_| path.param == param).map(field_at));
        }
    }
    released
}

impl Disposal {
    /// Whether it frees the struct of a field, and never lets go of what is in that.
    pub fn drops(&self, field: OwningField) -> bool {
        let is_released = self.released.iter().any(|bytes| bytes.overlaps(field_at(field.offset)));
        self.layout == field.layout && !is_released
    }
}
