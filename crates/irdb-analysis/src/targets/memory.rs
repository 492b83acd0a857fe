//! The cells that loads and stores touch, and what is read from tables.

use irdb_ir::{FieldName, Id, Slot, Variable, VariableKind};
use rustc_hash::FxHashMap;

use super::constraints::{Body, Constraints};
use super::fields::Cells;
use super::graph::{Node, Values};
use super::sets::Set;
use super::{Symbol, VariableIndex};
use crate::digest::{Place, Pointer, PointerId, Store};

#[derive(Default)]
pub(super) struct Memory {
    globals: FxHashMap<(VariableIndex, Part), Node>,
    lookups: Vec<Lookup>,
    /// What some tables hold at a place, and whether that is all that a load can find there.
    entries: FxHashMap<(Set, Place), (Set, bool)>,
}

/// A cell of a global that is named directly.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    At(i32),
    /// What is stored at an index known only at run time: in this field, or else in any.
    Scattered(Option<FieldName>),
    /// What a load at such an index may find.
    Gathered(Option<FieldName>),
}

/// A load, which finds the first values of the tables that its pointer may point to.
#[derive(Clone, Copy)]
struct Lookup {
    result: Node,
    pointer: Node,
    place: Place,
    /// Whether the pointer's own global has been read already, so that only copies into it are left.
    is_direct: bool,
}

/// A place in a global that is named directly.
#[derive(Clone, Copy)]
struct Direct {
    variable: VariableIndex,
    offset: Option<i32>,
    field: Option<FieldName>,
}

impl Constraints<'_> {
    pub fn add_initializers(&mut self) {
        for (index, global) in self.program.variables.iter() {
            if !self.is_shared(index) || !matches!(global.variable.kind, VariableKind::Plain) {
                continue;
            }
            for slot in &global.variable.slots {
                let value = self.named(global.file, slot.value.global);
                if let Some(field) = slot.field {
                    let cell = self.field_cells(field, None).read;
                    self.assign_address(value, cell);
                }
                // A load without a type finds it by a lookup, and must alias it too.
                if let Some(value) = value
                    && let Symbol::Variable(inner) = self.symbol_at(value)
                    && !self.program.variables[inner].variable.is_constant
                {
                    let cell = self.graph.pointee(self.symbol_node(Symbol::Variable(index))).cell();
                    self.graph.unify(value, cell);
                }
            }
        }
    }

    /// Whether a variable may be reached through a pointer.
    fn is_shared(&self, variable: VariableIndex) -> bool {
        self.program.variables[variable].is_exposed
            || self.symbols[self.symbol_node(Symbol::Variable(variable))].is_address_taken
    }

    pub fn add_accesses(&mut self, body: Body<'_>) {
        let flows = &body.digest.flows;
        for (id, &pointer) in flows.pointers.iter() {
            let result = self.node(body, id);
            match pointer {
                Pointer::Load { base, place } => self.add_load(body, base, place, result),
                Pointer::Entry { table, offset } => {
                    let (pointer, place) = (self.node(body, table), Place::Offset(offset));
                    self.add_lookup(Lookup { result, pointer, place, is_direct: false });
                }
                Pointer::FieldAddress { field, .. } => {
                    let typed = self.field_cells(field, None);
                    let untyped = self.graph.pointee(result).cell();
                    self.graph.assign(typed.read, untyped);
                    self.graph.include(untyped, typed.written);
                }
                _ => {}
            }
        }
        for &store in &flows.stores {
            self.add_store(body, store);
        }
        for &(to, from) in &flows.copies {
            let (to, from) = (self.node(body, to), self.node(body, from));
            self.graph.unify(to, from);
            let copied = self.graph.pointee(to).copied();
            self.graph.include(from, copied);
        }
    }

    fn direct(&self, body: Body<'_>, base: PointerId, place: Place) -> Option<Direct> {
        let (name, offset) = match body.digest.flows.pointers[base] {
            Pointer::Global { name, offset } => (name, Some(offset)),
            Pointer::Within(name) => (name, None),
            _ => return None,
        };
        let Symbol::Variable(variable) = self.linker.symbol(body.file, name)? else { return None };
        let by_type =
            offset.and_then(|at| self.linker.field_at(&self.program.variables[variable], at));
        Some(Direct { variable, offset, field: by_type.or(field_of(place)) })
    }

    /// The cell for all objects that a pointer may reach.
    fn shared_cells(
        &mut self,
        pointer: Node,
        field: Option<FieldName>,
        own_name: Option<FieldName>,
    ) -> Cells {
        match field {
            Some(field) => self.field_cells(field, own_name),
            None => Cells::one(self.graph.pointee(pointer).cell()),
        }
    }

    fn add_load(&mut self, body: Body<'_>, base: PointerId, place: Place, result: Node) {
        let (mut place, own_name) = self.settled(body.file, place);
        let direct = self.direct(body, base, place);
        if let Some(Direct { variable, offset, field }) = direct {
            let mut parts = vec![offset.map_or(Part::Gathered(field), Part::At)];
            let is_constant = self.program.variables[variable].variable.is_constant;
            if !is_constant {
                parts.extend([Part::Scattered(None), Part::Scattered(field)]);
                // The same bytes may have been stored as another field.
                if offset.is_none() && field.is_some() {
                    self.graph.open(result);
                }
            }
            for part in parts {
                let cell = self.global_cell(variable, part);
                self.graph.assign(cell, result);
            }
            if is_constant || !self.is_shared(variable) {
                return;
            }
            self.graph.open(result);
            place = field.map_or(place, Place::Field);
        }
        let pointer = self.node(body, base);
        let cell = self.shared_cells(pointer, field_of(place), own_name).read;
        self.graph.assign(cell, result);
        if field_of(place).is_none() && direct.is_none() {
            self.graph.include(self.lost, result);
        }
        self.add_lookup(Lookup { result, pointer, place, is_direct: direct.is_some() });
    }

    fn add_lookup(&mut self, lookup: Lookup) {
        self.graph.read_through(lookup.result, lookup.pointer);
        self.memory.lookups.push(lookup);
    }

    fn add_store(&mut self, body: Body<'_>, Store { base, place, value }: Store) {
        let (place, own_name) = self.settled(body.file, place);
        let mut field = field_of(place);
        if let Some(direct @ Direct { variable, offset, .. }) = self.direct(body, base, place) {
            field = direct.field;
            let own = offset.map_or(Part::Scattered(field), Part::At);
            for part in [own, Part::Gathered(field)] {
                let cell = self.global_cell(variable, part);
                self.assign(body, value, cell);
            }
            if field.is_some() {
                let all = self.global_cell(variable, Part::Gathered(None));
                self.graph.include(self.node(body, value), all);
                if offset.is_none() {
                    let unknown = self.global_cell(variable, Part::Scattered(None));
                    self.graph.open(unknown);
                }
            }
            if !self.is_shared(variable) {
                return;
            }
        }
        let cell = self.shared_cells(self.node(body, base), field, own_name).written;
        self.assign(body, value, cell);
        let is_untraced =
            matches!(body.digest.flows.pointers[base], Pointer::Opaque | Pointer::Recovered);
        if is_untraced && field.is_none() {
            self.graph.include(self.node(body, value), self.lost);
        }
    }

    fn global_cell(&mut self, variable: VariableIndex, part: Part) -> Node {
        if let Some(&known) = self.memory.globals.get(&(variable, part)) {
            return known;
        }
        let cell = self.graph.add_nodes(1);
        self.memory.globals.insert((variable, part), cell);
        let global = &self.program.variables[variable];
        let slots = match part {
            Part::At(offset) => Vec::from_iter(slot_at(&global.variable, offset)),
            Part::Gathered(None) => Vec::from_iter(&global.variable.slots),
            Part::Gathered(Some(field)) => slots_in(&global.variable, Place::Field(field)).0,
            Part::Scattered(_) => return cell,
        };
        let is_declared = matches!(global.variable.kind, VariableKind::Declared { .. });
        let may_be_cast = slots.is_empty() && matches!(part, Part::Gathered(Some(_)));
        if is_declared || may_be_cast || global.variable.has_other_pointers {
            self.graph.open(cell);
        }
        for slot in slots {
            self.assign_address(self.named(global.file, slot.value.global), cell);
        }
        cell
    }

    /// Seeds each load with what it finds in tables. Returns whether any finds more than it did.
    pub fn look_up_tables(&mut self, values: &Values) -> bool {
        let value = |node: Node| *values.values().get(node.index())?;
        let mut has_grown = false;
        for nth in 0..self.memory.lookups.len() {
            let Lookup { result, pointer, place, is_direct } = self.memory.lookups[nth];
            let Some(known) = value(result) else { continue };
            let pointed_to = value(pointer).filter(|_| !is_direct).unwrap_or(Set::EMPTY);
            let copied = self.graph.known_pointee(pointer).and_then(|it| value(it.copied()));
            let (found, is_all) = self.entries(pointed_to, place);
            let in_copies = self.entries(copied.unwrap_or(Set::EMPTY), place).0;
            let found = self.sets.union(found, in_copies);
            if !is_all {
                self.graph.open(result);
            }
            has_grown |= self.graph.seed(result, found) && self.sets.union(known, found) != known;
        }
        has_grown
    }

    /// What the tables among some addresses hold at a place, and whether a load finds no more.
    pub fn entries(&mut self, addresses: Set, place: Place) -> (Set, bool) {
        if addresses == Set::EMPTY {
            return (Set::EMPTY, true);
        }
        if let Some(&known) = self.memory.entries.get(&(addresses, place)) {
            return known;
        }
        let (mut found, mut is_all) = (Vec::new(), true);
        for &address in self.sets[addresses].iter().rev() {
            let Symbol::Variable(index) = self.symbol_at(address) else { break };
            let global = &self.program.variables[index];
            let (slots, are_all) = slots_in(&global.variable, place);
            is_all &= are_all;
            for slot in slots {
                let entry = self.named(global.file, slot.value.global);
                is_all &= entry.is_some_and(|entry| !self.graph.is_open(entry));
                let is_followed = |&entry: &Node| {
                    matches!(self.symbol_at(entry), Symbol::Function(_))
                        || self.symbols[entry].is_table
                };
                found.extend(entry.filter(is_followed));
            }
        }
        let entries = (self.sets.intern(found), is_all);
        self.memory.entries.insert((addresses, place), entries);
        entries
    }
}

fn field_of(place: Place) -> Option<FieldName> {
    match place {
        Place::Field(field) => Some(field),
        _ => None,
    }
}

fn slot_at(variable: &Variable, offset: i32) -> Option<&Slot> {
    Some(&variable.slots[variable.slots.binary_search_by_key(&offset, |slot| slot.offset).ok()?])
}

/// The slots that a load is likely to read through a pointer to anywhere in a table, and whether it
/// can read no others. Only a pointer to a vtable is sure to point to its start.
fn slots_in(table: &Variable, place: Place) -> (Vec<&Slot>, bool) {
    if let (VariableKind::TraitVtable, Place::Offset(offset)) = (&table.kind, place) {
        return (Vec::from_iter(slot_at(table, offset)), true);
    }
    let may_read = |slot: &&Slot| match (slot.field, place) {
        (None, _) => true,
        (Some(own), Place::Field(field)) => own.may_be(field),
        (Some(own), Place::Offset(offset)) => {
            slot.offset == offset || Ok(own.offset()) == offset.try_into()
        }
        (Some(_), _) => false,
    };
    let slots = Vec::from_iter(table.slots.iter().filter(may_read));
    // If no field fits, the table may be read as a struct that it was not defined as.
    let are_all = if field_of(place).is_some() {
        !slots.is_empty()
    } else {
        slots.len() == table.slots.len()
    };
    (slots, are_all)
}
