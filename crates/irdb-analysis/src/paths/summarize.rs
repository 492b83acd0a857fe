//! Turns the states in which a function returns into its summary.
//!
//! A caller can tell ways of returning apart only by the result. So there is one outcome for each
//! sign of it, which merges every path that may give such a result. Only the paths that leave an
//! out-parameter unset are kept apart from the others.

use irdb_ir::{Id, Type};

use super::explore::Mode;
use super::facts::{Deeds, MAX_PARAMS};
use super::machine::{Machine, NOTHING};
use super::range::Test;
use super::report::End;
use super::state::{Cell, Home, State, Value};
use super::{
    Action, Bytes, Effects, Fact, FactSet, Novelty, Origin, Outcome, Path, Range, Store, Target,
    Yield,
};

const SIGNS: [Range; 3] = [Range::NEGATIVE, Range::ZERO, Range::POSITIVE];
const MAX_EXITS: usize = 6;
const MAX_STORES: usize = 6;

/// Each with the sign of its result, as an index into `SIGNS`.
#[derive(Default)]
pub(super) struct Exits(Vec<(usize, Exit)>);

/// An outcome, while the facts have the numbers that the states use.
#[derive(Clone)]
struct Exit {
    result: Yield,
    deeds: Deeds,
    params: Vec<Range>,
    passed: Vec<(u8, Test)>,
    stores: Vec<Store>,
}

impl Machine<'_> {
    pub fn finish(&mut self, state: &mut State) {
        let mut result = NOTHING;
        if !self.body[self.site.inst].operands.is_empty() {
            result = self.operand(state, 0);
            self.inspect_passed(state, result, self.operand_type(0));
        }
        let params = self.body.params.len().min(MAX_PARAMS);
        state.variables.retain(|entry| entry.0.index() < params);
        self.check_return(state, result);
        if self.mode == Mode::Search {
            return;
        }
        // The caller may test the result, such as a struct with a status, in a way that is not followed.
        if state.range_of(result) == Range::ANY {
            let is_given = state.variables.iter().any(|entry| entry.1 == result);
            let may_be_status = !matches!(self.operand_type(0), Type::Pointer(_) | Type::Float(_));
            state.deeds.is_excused |= may_be_status && !is_given;
        }
        // A predicate such as `return code < 0` tells its caller about its parameters.
        if matches!(result, Value::Test(..)) && self.returned_field(state, result).is_none() {
            for number in [0, 1] {
                let mut state = self.spares.copy(state);
                if self.narrow(&mut state, result, Range::exactly(number)).is_ok() {
                    self.add_exits(&mut state, Value::Int(number));
                }
            }
        } else {
            self.add_exits(state, result);
        }
    }

    fn add_exits(&mut self, state: &mut State, result: Value) {
        let exit = self.exit(state, result);
        for (nth, sign) in SIGNS.into_iter().enumerate() {
            let Some(range) = exit.result.range.intersect(sign) else { continue };
            let mut exit = exit.clone();
            exit.result.range = range;
            if range == Range::ZERO && matches!(exit.result.origin, Origin::Fresh(_)) {
                exit.result.origin = Origin::Unknown;
            }
            self.add_exit(nth, exit);
        }
    }

    fn add_exit(&mut self, sign: usize, mut exit: Exit) {
        let is_crowded = self.exits.0.len() >= MAX_EXITS;
        let unset = self.facts.unset_outputs(exit.deeds);
        let is_same = |known: &(usize, Exit)| {
            let is_alike = || {
                self.facts.unset_outputs(known.1.deeds) == unset
                    && !self.flag_decides(&known.1, &exit)
            };
            known.0 == sign && (is_crowded || is_alike())
        };
        if let Some(nth) = self.exits.0.iter().position(is_same) {
            let (_, known) = self.exits.0.remove(nth);
            exit = self.merge_exits(known, exit);
        }
        self.exits.0.push((sign, exit));
    }

    /// Whether only one of two outcomes frees something, and a number that the caller passes says which.
    fn flag_decides(&self, one: &Exit, other: &Exit) -> bool {
        let ranges = one.params.iter().zip(&other.params);
        let mut params = ranges.zip(&self.body.params);
        self.facts.frees(one.deeds.may) != self.facts.frees(other.deeds.may)
            && params
                .any(|((one, other), param)| !param.is_pointer && one.intersect(*other).is_none())
    }

    fn exit(&mut self, state: &mut State, result: Value) -> Exit {
        // Of what a new object holds, the summary has only the new objects that it alone points to.
        let is_returned = |cell: &&Cell| state.symbols[cell.object].is_owned();
        let contents =
            state.cells.iter().filter(is_returned).filter(|cell| !is_owning(state, cell, result));
        for value in Vec::from_iter(contents.map(|cell| cell.value)) {
            self.escape(state, value);
        }
        for &symbol in state.symbols.values().iter().filter(|symbol| symbol.is_owned()) {
            self.note_end(symbol, End::Returned);
        }
        let mut stores = Vec::new();
        for cell in state.cells.iter().filter(|cell| cell.is_stored) {
            let value = describe(state, cell.value, result);
            let target = match (state.symbols[cell.object].home, value.origin) {
                (Home::Input(path), _) if path.field.is_none() => Target::Param(path.param),
                (Home::Global(key), Origin::Input { .. }) => Target::Global(key),
                _ => continue,
            };
            if value.origin != Origin::Unknown || value.range != Range::ANY {
                stores.push(Store { target, bytes: cell.bytes, value });
            }
        }
        let params = state.variables.iter().map(|entry| state.range_of(entry.1)).collect();
        let mut passed = Vec::new();
        for (nth, &(_, param)) in (0..).zip(&state.variables) {
            passed.extend(state.passed_tests(param).map(|test| (nth, test)));
        }
        let mut described = describe(state, result, result);
        // A helper that reports an error often returns the code that it was given.
        let given = state.variables.iter().position(|entry| entry.1 == result);
        if let (Some(nth), Origin::Unknown, None) =
            (given, described.origin, described.range.single())
        {
            described.origin =
                Origin::Input { path: Path { param: nth as u8, field: None }, offset: Some(0) };
        }
        if let Some(field) = self.returned_field(state, result) {
            described.origin = Origin::Field(field);
        }
        Exit { result: described, deeds: state.deeds, params, passed, stores }
    }

    fn merge_exits(&mut self, one: Exit, other: Exit) -> Exit {
        let mut deeds = self.facts.merge(one.deeds, other.deeds);
        let result = merge_yields(one.result, other.result);
        for origin in [one.result.origin, other.result.origin] {
            if let (Origin::Input { path, .. }, Origin::Unknown) = (origin, result.origin)
                && self.body.params[usize::from(path.param)].is_pointer
            {
                deeds.may.add(self.facts.set_of(Fact { path, action: Action::Escape }));
            }
        }
        let mut stores = Vec::new();
        for store in &one.stores {
            let is_same_place = |it: &&Store| (it.target, it.bytes) == (store.target, store.bytes);
            if let Some(same) = other.stores.iter().find(is_same_place) {
                stores.push(Store { value: merge_yields(store.value, same.value), ..*store });
            }
        }
        let params = one.params.iter().zip(other.params).map(|(one, other)| one.hull(other));
        let mut passed = one.passed;
        passed.retain(|test| other.passed.contains(test));
        Exit { result, deeds, params: params.collect(), passed, stores }
    }

    pub fn summary(&mut self) -> Effects {
        let mut exits: Vec<Exit> = Vec::new();
        self.exits.0.sort_by_key(|(sign, exit)| (*sign, self.facts.unset_outputs(exit.deeds)));
        for (_, exit) in std::mem::take(&mut self.exits.0) {
            let is_one = |known: &Exit| {
                self.are_alike(known, &exit)
                    || self.is_hidden_choice(known, &exit) && !self.flag_decides(known, &exit)
            };
            match exits.iter().position(is_one) {
                Some(nth) => {
                    let known = exits.remove(nth);
                    let origins = [known.result.origin, exit.result.origin];
                    let overlap = known.result.range.intersect(exit.result.range).is_some();
                    let mut merged = self.merge_exits(known, exit);
                    // Null beside a new object is that object, if it could be made.
                    if let [Origin::Unknown, fresh] | [fresh, Origin::Unknown] = origins
                        && matches!(fresh, Origin::Fresh(_))
                        && !overlap
                    {
                        merged.result.origin = fresh;
                    }
                    exits.insert(nth, merged);
                }
                None => exits.push(exit),
            }
        }
        self.doubt_counted_frees(&mut exits);

        // Only what is certain of reads and touches is of use.
        // Nor is it of use what else may happen to a parameter that escapes.
        let changes = self.facts.significant.intersection(self.facts.seen);
        let on_unwinding = changes.without(self.facts.implied(changes));
        let mut kept = on_unwinding;
        for exit in &mut exits {
            let Deeds { must, may, .. } = exit.deeds;
            let vague = self.facts.implied(may).without(must);
            exit.deeds.may = may.intersection(self.facts.significant).without(vague);
            kept.add(exit.deeds.may.union(exit.deeds.must));
        }
        let mut order: Vec<_> = kept.members().collect();
        order.sort_unstable_by_key(|&nth| {
            (self.facts.facts[nth].action, self.facts.facts[nth].path)
        });
        let mut new_numbers = [FactSet::default(); FactSet::CAPACITY];
        for (new, &old) in order.iter().enumerate() {
            new_numbers[old] = FactSet::of(new);
        }
        let renumbered = |set: FactSet| {
            let mut new = FactSet::default();
            for old in set.members() {
                new.add(new_numbers[old]);
            }
            new
        };
        let outcome = |exit: Exit| {
            let given = (0..).zip(exit.params).filter(|&(_, range)| range != Range::ANY);
            let mut stores = exit.stores;
            stores.retain(|store| {
                store.value.origin != Origin::Unknown || store.value.range != Range::ANY
            });
            stores.sort_by_key(|store| store.value.origin == Origin::Unknown);
            stores.truncate(MAX_STORES);
            Outcome {
                result: exit.result,
                must: renumbered(exit.deeds.must),
                may: renumbered(exit.deeds.may),
                given: given.collect(),
                passed: exit.passed.into(),
                stores: stores.into(),
            }
        };
        Effects {
            params: self.body.params.len().min(MAX_PARAMS) as u8,
            writes_elsewhere: self.writes_elsewhere,
            reads_elsewhere: self.reads_elsewhere,
            layouts: self.fields.emptied.as_slice().into(),
            on_unwinding: renumbered(on_unwinding),
            outcomes: exits.into_iter().map(outcome).collect(),
            facts: order.iter().map(|&nth| self.facts.facts[nth]).collect(),
        }
    }

    /// Whether a caller has nothing to gain from telling two outcomes apart.
    fn are_alike(&self, one: &Exit, other: &Exit) -> bool {
        let changes = |exit: &Exit| {
            [exit.deeds.must, exit.deeds.may].map(|set| set.intersection(self.facts.significant))
        };
        let is_null_or_new = |null: &Exit, new: &Exit| {
            null.result == Yield { range: Range::ZERO, origin: Origin::Unknown }
                && matches!(new.result.origin, Origin::Fresh(_))
        };
        let have_like_results = one.result.origin == other.result.origin
            || is_null_or_new(one, other)
            || is_null_or_new(other, one);
        have_like_results
            && changes(one) == changes(other)
            && one.stores == other.stores
            && one.params == other.params
    }

    /// Whether two outcomes that are no errors give the same result, and which it is may depend on
    /// the caller's memory. The caller may know that memory well enough to know which it gets.
    fn is_hidden_choice(&self, one: &Exit, other: &Exit) -> bool {
        let is_read = |nth: usize| matches!(self.facts.facts[nth].action, Action::Read(_));
        let reads = |exit: &Exit| exit.deeds.must.members().any(is_read);
        let common = one.result.range.intersect(other.result.range);
        common.is_some_and(|range| range.high() >= 0) && reads(one) && reads(other)
    }

    /// An object that one outcome frees, and another writes and keeps, has a reference count as
    /// often as not. A caller with references of its own knows which outcome it gets.
    fn doubt_counted_frees(&self, exits: &mut [Exit]) {
        for (nth, fact) in self.facts.facts.iter().enumerate() {
            let only_writes = |exit: &Exit| {
                let deeds = || exit.deeds.may.members().map(|nth| self.facts.facts[nth]);
                let writes =
                    |it: Fact| matches!(it.action, Action::Write(_)) && it.path == fact.path;
                !deeds().any(|it| it == *fact) && deeds().any(writes)
            };
            if fact.action == Action::Free && exits.iter().any(only_writes) {
                for exit in exits.iter_mut() {
                    exit.deeds.must = exit.deeds.must.without(FactSet::of(nth));
                    exit.deeds.may.add(FactSet::of(nth));
                }
            }
        }
    }
}

/// Whether a value is the one pointer to a new object, in a state in which the function returns `result`.
fn is_only_pointer(state: &State, value: Value, result: Value) -> bool {
    let Value::Symbol(id, Some(0)) = value else { return false };
    let holders = state.cells.iter().map(|cell| cell.value).chain([result]);
    state.symbols[id].is_owned() && holders.filter(|it| it.symbol() == Some(id)).count() == 1
}

/// Whether a cell is one that [`Novelty::owning`] can stand for.
fn is_owning(state: &State, cell: &Cell, result: Value) -> bool {
    let Bytes { start, end } = cell.bytes;
    (0..256).contains(&start)
        && start % 8 == 0
        && end == start + 8
        && is_only_pointer(state, cell.value, result)
}

/// A value as a caller will see it, in a state in which the function returns `result`.
fn describe(state: &State, value: Value, result: Value) -> Yield {
    let range = state.range_of(value);
    let Value::Symbol(id, offset) = value else { return Yield { range, origin: Origin::Unknown } };
    let symbol = state.symbols[id];
    let origin = match symbol.home {
        Home::Input(path) if !symbol.is_null() => Origin::Input { path, offset },
        Home::Element(path) => Origin::Input { path, offset: None },
        _ if is_only_pointer(state, value, result) => {
            let mut novelty = Novelty::default();
            for cell in state.cells_of(id) {
                if cell.value == Value::Unwritten {
                    for byte in cell.bytes.start.max(0)..cell.bytes.end.min(64) {
                        novelty.unset |= 1 << byte;
                    }
                } else if is_owning(state, cell, result) {
                    novelty.owning |= 1 << (cell.bytes.start / 8);
                }
            }
            Origin::Fresh(novelty)
        }
        _ => Origin::Unknown,
    };
    Yield { range, origin }
}

fn merge_yields(one: Yield, other: Yield) -> Yield {
    let origin = match (one.origin, other.origin) {
        (Origin::Fresh(one), Origin::Fresh(other)) => Origin::Fresh(Novelty {
            unset: one.unset & other.unset,
            owning: one.owning & other.owning,
        }),
        (Origin::Input { path, offset }, Origin::Input { path: same, offset: too })
            if path == same =>
        {
            Origin::Input { path, offset: if offset == too { offset } else { None } }
        }
        (Origin::Field(field), Origin::Field(same)) if field == same => one.origin,
        _ => Origin::Unknown,
    };
    Yield { range: one.range.hull(other.range), origin }
}
