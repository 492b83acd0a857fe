//! Whether inlining would let an object out of memory, and of which functions.

use irdb_analysis::def_use::def_use;
use irdb_analysis::sroa::address_uses::AddressUses;
use irdb_ir::{Body, Id, Linkage, Meaning, Op, Traits, ValueId, cancellation};

use super::naming::is_library_source;
use crate::engine::evictable;
use crate::queries::{self, Db, FunctionInput};
use crate::{Function, FunctionId};

evictable! {
    /// What a function does with each parameter. It is empty for one that cannot be inlined.
    fn parameter_uses(db, function) -> Vec<AddressUses> {
        find_parameter_uses(db, function)
    }
    fn calls_setjmp(db, function) -> bool {
        has_setjmp(queries::body(db, function))
    }
}

/// Advice to inline more functions than this, or more bytes of text, is of no use.
const MAX_CALLEES: usize = 4;
const MAX_CALLEE_BYTES: usize = 128 << 10;

/// A parameter that the object's address reaches.
struct Reached<'db> {
    function: Function<'db>,
    uses: &'db AddressUses,
    /// The functions that it was passed through, and `function` itself.
    path: Vec<FunctionId>,
}

/// The functions that must all be inlined, callers first. `None` if that would leave an obstacle, or
/// if the user cannot change one of them.
pub(super) fn cure(function: Function<'_>, object: ValueId) -> Option<Vec<FunctionId>> {
    let body = function.body();
    if object.index() >= body.values.len() || *calls_setjmp(function.db, function.input) {
        return None;
    }
    let own = AddressUses::of(body, queries::def_use(function.db, function.input), object);
    let mut reached = vec![Reached { function, uses: &own, path: vec![function.id()] }];
    let mut seen = Vec::new();
    let mut callees = Vec::new();
    let mut next = 0;
    while let Some(&Reached { function: caller, uses, .. }) = reached.get(next) {
        cancellation::poll();
        if uses.has_obstacle {
            return None;
        }
        for pass in &uses.passes {
            let id = function.db.resolve(caller.id().file, pass.callee?)?;
            if reached[next].path.contains(&id) {
                return None;
            }
            if seen.contains(&(id, pass.position)) {
                continue;
            }
            seen.push((id, pass.position));
            let callee = function.other(id)?;
            if !callees.contains(&id) {
                if callees.len() == MAX_CALLEES || !is_worth_advising(callee) {
                    return None;
                }
                callees.push(id);
            }
            let uses = parameter_uses(callee.db, callee.input).get(usize::from(pass.position))?;
            let path = [&reached[next].path[..], &[id]].concat();
            reached.push(Reached { function: callee, uses, path });
        }
        next += 1;
    }
    // LLVM keeps in memory the bytes that come in as a block and go out as one.
    let is_moved_through = reached.iter().any(|param| param.uses.is_read_in_bulk)
        && reached.iter().any(|param| param.uses.is_written_in_bulk);
    if is_moved_through { None } else { Some(callees) }
}

/// Whether the user can change a function, and it is small enough to inline.
fn is_worth_advising(function: Function<'_>) -> bool {
    let view = function.source_view();
    let is_foreign = view.segment.function().is_none_or(|symbol| {
        matches!(symbol.meaning, Meaning::Function { linkage: Linkage::AvailableExternally, .. })
    });
    if is_foreign
        || view.segment.piece.len > MAX_CALLEE_BYTES
        || view.file.dialect().library().is_standard(function.name())
        || parameter_uses(function.db, function.input).is_empty()
    {
        return false;
    }
    !view.all_frames(function.body().header).first().is_some_and(is_library_source)
}

fn find_parameter_uses(db: &Db, function: FunctionInput) -> Vec<AddressUses> {
    let body = queries::body(db, function);
    let own_name = db.source(function).1.function().map(|symbol| symbol.key);
    let prevents_inlining = |op| matches!(op, Op::Call(call) if call.callee == own_name || call.traits.contains(Traits::PREVENTS_INLINING));
    if !queries::has_graph(body)
        || !body.problems.is_empty()
        || body.traits.contains(Traits::REPLACEABLE)
        || has_setjmp(body)
        || body.insts.values().any(|inst| prevents_inlining(inst.op))
    {
        return Vec::new();
    }
    let uses = def_use(body);
    body.params.iter().map(|param| AddressUses::of(body, &uses, param.value)).collect()
}

fn has_setjmp(body: &Body) -> bool {
    let is_setjmp =
        |op| matches!(op, Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE));
    body.insts.values().any(|inst| is_setjmp(inst.op))
}
