//! The way by which a pointer gets out.

use irdb_analysis::escape::{Cause, Fate, Graph, Leak, Route};
use irdb_analysis::sroa::address_uses::{AddressUses, Pass};
use irdb_ir::{Access, Footprint, InstId, Meaning, Op, SymbolKey, ValueId, cancellation};

use super::{Noun, Reason, ReasonKind};
use crate::engine::{Input, evictable};
use crate::queries::{self, Db};
use crate::summaries::escapes::{fates, param_fate};
use crate::{FileId, Function, FunctionId, HeapSize, InstructionKey, Value};

evictable! {
    fn escape_reasons(db, function) -> EscapeReasons {
        EscapeReasons::new(db, function.id(db), queries::escape_graph(db, function))
    }
    /// The verdicts alone, sorted. They outlast an edit that only moves a callee's instructions.
    fn escaping(db, function) -> Vec<ValueId> {
        escape_reasons(db, function).values().collect()
    }
}

/// Every function on a long chain of calls has a reason, so whole chains would be quadratic.
const MAX_PLACES: usize = 64;

/// Each parameter, object and closure of a function that escapes, with its reason. Sorted by value.
#[derive(Default, PartialEq)]
pub(crate) struct EscapeReasons(Vec<(ValueId, Reason)>);

impl Footprint for EscapeReasons {
    fn heap_bytes(&self) -> usize {
        let owned: usize = self.0.iter().map(|(_, reason)| HeapSize::heap_bytes(reason)).sum();
        Footprint::heap_bytes(&self.0) + owned
    }
}

impl EscapeReasons {
    pub fn new(db: &Db, function: FunctionId, graph: &Graph) -> Self {
        let fates = fates(db, function.file, graph);
        let handle = db.handle(function);
        let mut reasons = Vec::new();
        for source in graph.params.iter().flatten().chain(&graph.objects) {
            cancellation::poll();
            if let Some(reason) = reason_for(handle, source.value, fates[source.node]) {
                reasons.push((source.value, reason));
            }
        }
        reasons.sort_by_key(|&(value, _)| value);
        EscapeReasons(reasons)
    }

    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.0.iter().map(|&(value, _)| value)
    }
}

/// How a parameter, object or closure escapes, if it does.
pub(crate) fn escape(pointer: Value<'_>) -> Option<Reason> {
    let function = pointer.function();
    let EscapeReasons(reasons) = escape_reasons(function.db, function.input);
    let nth = reasons.binary_search_by_key(&pointer.id, |&(value, _)| value).ok()?;
    Some(reasons[nth].1.clone())
}

/// The way out that is surest to last: a return or a store, before a call that merely may keep the
/// pointer, before a destructor. Among equals, the one with the fewest calls, and the first in the text.
fn reason_for(function: Function<'_>, pointer: ValueId, fate: Fate) -> Option<Reason> {
    let stored = fate.leak.filter(|cause| cause.route == Route::Leaks(Leak::Stored));
    if let Some(inst) = fate.returned
        && stored.is_none_or(|store| inst < store.inst)
    {
        return Some(Reason::at(ReasonKind::Returned, function, Some(inst)));
    }
    let cause = fate.leak?;
    if cause.route == Route::Leaks(Leak::Contained) && destroys(function, cause.inst) {
        let reason = Reason::at(ReasonKind::Destroyed, function, Some(cause.inst));
        return Some(surer_way(function, pointer, Reason { noun: Noun::Owner, ..reason }));
    }
    let shortest = follow(function.db, function.id(), cause);
    if shortest.kind == ReasonKind::Stored {
        return Some(shortest);
    }
    Some(surer_way(function, pointer, shortest))
}

/// The solver keeps one way out. This looks among the pointer's own uses for one that says more.
fn surer_way(function: Function<'_>, pointer: ValueId, shortest: Reason) -> Reason {
    let Function { db, input, .. } = function;
    let body = function.body();
    let uses = AddressUses::of(body, queries::def_use(db, input), pointer);
    let runs = |inst: InstId| function.cfg().is_reachable(body[inst].block);
    let is_local = |address| function.memory().addresses.of(address).is_some();
    let mut stores = uses.stores.iter().copied();
    if let Some(store) = stores.find(|&store| runs(store) && !is_local(body.operand(store, 1))) {
        return Reason::at(ReasonKind::Stored, function, Some(store));
    }
    if shortest.kind != ReasonKind::Destroyed {
        return shortest;
    }
    for &Pass { call, callee, position } in uses.passes.iter().filter(|pass| runs(pass.call)) {
        if !body.operands_of(call)[usize::from(position)].access.contains(Access::CAPTURE) {
            continue;
        }
        let route = match callee {
            Some(callee) => Route::Through { callee, argument: position },
            None => Route::Leaks(Leak::IndirectCall),
        };
        let known = callee.and_then(|callee| param_fate(db, function.id().file, callee, position));
        let calls = match known.map(|(_, fate)| fate) {
            Some(Fate { leak: Some(next), .. }) => next.calls + 1,
            Some(_) => continue,
            None => 0,
        };
        let other = follow(db, function.id(), Cause { calls, inst: call, route });
        if other.kind != ReasonKind::Destroyed {
            return other;
        }
    }
    shortest
}

fn destroys(function: Function<'_>, inst: InstId) -> bool {
    match function.body()[inst].op {
        Op::Release => true,
        Op::Call(call) => {
            call.callee.is_some_and(|name| is_destructor(function.db, function.id().file, name))
        }
        _ => false,
    }
}

fn is_destructor(db: &Db, file: FileId, name: SymbolKey) -> bool {
    db.depend(Input::Declarations(file));
    let file = db.file(file);
    // A C++ destructor is often an alias of another, whose name alone the index keeps.
    let name = match file.symbol(name).map(|(_, symbol)| &symbol.meaning) {
        Some(Meaning::Alias { target, .. }) => *target,
        _ => name,
    };
    match file.symbol(name).map(|(_, symbol)| &symbol.meaning) {
        Some(Meaning::Function { name, .. }) => file.dialect().library().is_destructor(name),
        _ => false,
    }
}

/// Each solved parameter keeps one hop of its way out. This strings the hops together.
fn follow(db: &Db, mut function: FunctionId, mut cause: Cause) -> Reason {
    let mut reason = Reason { calls: cause.calls, ..Reason::new(ReasonKind::DeepCall) };
    while reason.places.len() < MAX_PLACES {
        reason.places.push(InstructionKey { function, inst: cause.inst });
        if let Route::Through { callee, .. } | Route::Leaks(Leak::UnknownCallee(callee)) =
            cause.route
            && is_destructor(db, function.file, callee)
        {
            let calls = reason.places.len() as u32 - 1;
            return Reason { kind: ReasonKind::Destroyed, callee: Some(callee), calls, ..reason };
        }
        let (name, argument) = match cause.route {
            Route::Leaks(leak) => return ending_in(leak, reason),
            Route::Through { callee, argument } => (callee, argument),
        };
        let Some((callee, Fate { leak: Some(next), .. })) =
            param_fate(db, function.file, name, argument)
        else {
            return ending_in(Leak::UnknownCallee(name), reason);
        };
        function = callee;
        cause = next;
    }
    reason
}

fn ending_in(leak: Leak, mut reason: Reason) -> Reason {
    reason.kind = match leak {
        Leak::Stored => ReasonKind::Stored,
        Leak::Contained => ReasonKind::Contained,
        Leak::Converted => ReasonKind::Converted,
        Leak::IndirectCall => ReasonKind::IndirectCall,
        Leak::KeptByAllocator => ReasonKind::KeptByAllocator,
        Leak::UnknownCallee(callee) => {
            reason.callee = Some(callee);
            ReasonKind::UnknownCallee
        }
    };
    reason
}
