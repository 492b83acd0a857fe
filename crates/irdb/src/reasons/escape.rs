//! The way by which a pointer gets out.

use irdb_analysis::escape::{Cause, Fate, Graph, Leak, Route};
use irdb_ir::{Footprint, ValueId};

use super::{Reason, ReasonKind};
use crate::queries::escape::{definition, fates, solved_param};
use crate::queries::{self, Db};
use crate::{FunctionId, HeapSize, InstructionKey, Value};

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
        let fates = fates(db, function.file, graph).unwrap_or_else(|error| error.throw());
        let mut reasons = Vec::new();
        for source in graph.params.iter().flatten().chain(&graph.objects) {
            if let Some(reason) = reason_for(db, function, fates[source.node]) {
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
    let EscapeReasons(reasons) = queries::escape_reasons(function.db, function.input);
    let nth = reasons.binary_search_by_key(&pointer.id, |&(value, _)| value).ok()?;
    Some(reasons[nth].1.clone())
}

/// The way out with the fewest calls and, among those, the first in the text.
fn reason_for(db: &Db, function: FunctionId, fate: Fate) -> Option<Reason> {
    if let Some(inst) = fate.returned
        && fate.leak.is_none_or(|cause| (0, inst) < (cause.calls, cause.inst))
    {
        let places = vec![InstructionKey { function, inst }];
        return Some(Reason { places, ..Reason::new(ReasonKind::Returned) });
    }
    Some(follow(db, function, fate.leak?))
}

/// Each solved parameter keeps one hop of its way out. This strings the hops together.
fn follow(db: &Db, mut function: FunctionId, mut cause: Cause) -> Reason {
    let mut reason = Reason { calls: cause.calls, ..Reason::new(ReasonKind::DeepCall) };
    while reason.places.len() < MAX_PLACES {
        reason.places.push(InstructionKey { function, inst: cause.inst });
        let (name, argument) = match cause.route {
            Route::Leaks(leak) => return ending_in(leak, reason),
            Route::Through { callee, argument } => (callee, argument),
        };
        let Some(callee) = definition(db, function.file, name) else {
            return ending_in(Leak::UnknownCallee(name), reason);
        };
        let Some(next) = solved_param(db, callee, argument).and_then(|fate| fate.leak) else {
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
