//! Who owns heap memory in C and C++: what following each function's paths finds, across calls.

mod evidence;
mod globals;
mod owners;
mod paths;

use std::sync::{Arc, LazyLock};

use irdb_analysis::paths::{Analysis, Effects, Report};
use irdb_engine::Need;
use irdb_ir::{Call, InstId, Op};

pub(crate) use self::evidence::is_mostly_tested;
pub(crate) use self::globals::may_print_address;
pub(crate) use self::owners::{DroppedField, dropped_fields};
pub(crate) use self::paths::{Paths, Solution};
use crate::calls::Mentions;
use crate::engine::{Codec, Computed, Key, Registry, Rule};
use crate::queries::{self, Db};
use crate::summary::Summarize;
use crate::{Function, FunctionId};

/// What following the paths of a function found. For code that [is not checked](is_checked) it is
/// empty, and nothing is analysed: [`analysis`] has the report of any function.
pub(crate) fn report(function: Function<'_>) -> &Report {
    static EMPTY: LazyLock<Report> = LazyLock::new(Report::default);
    let Function { db, input } = function;
    if !is_checked(function) || db.world.ignores_callees && *queries::is_plainly_sound(db, input) {
        return &EMPTY;
    }
    function.summary(&Paths::of(function)).report.as_deref().unwrap_or(&EMPTY)
}

pub(crate) fn solution(function: Function<'_>) -> &Solution {
    function.summary(&Paths::Last)
}

/// A function's summary. `None` means that nothing is known.
pub(crate) fn effects(function: Function<'_>) -> Option<&Arc<Effects>> {
    solution(function).effects.as_ref()
}

/// All that the analysis of a function finds, checked or not. Only its summary and report are kept,
/// so this follows its paths again.
pub(crate) fn analysis(function: Function<'_>, round: Paths) -> Analysis {
    function
        .with_callees(round.called(function), |callees| paths::analyse(function, round, callees))
}

/// The one function whose summary a call was given in a round, and the round that it came from.
pub(crate) fn callee(
    function: Function<'_>,
    round: Paths,
    call: InstId,
) -> Option<(Function<'_>, Paths)> {
    let Op::Call(Call { callee: name, .. }) = function.body()[call].op else { return None };
    let callee = match (name, round) {
        (Some(name), _) => function.db.pin(&Mentions, function.id()).callee(name)?,
        (None, Paths::WithTargets { .. }) => {
            let (_, targets) =
                paths::followed_calls(function).into_iter().find(|it| it.0 == call)?;
            let [only] = targets[..] else { return None };
            only
        }
        (None, _) => return None,
    };
    Some((function.other(callee)?, round.below(function.db, callee)))
}

/// Whether findings follow the function's paths.
pub(crate) fn is_checked(function: Function<'_>) -> bool {
    irdb_analysis::paths::is_checked(queries::body(function.db, function.input))
}

/// The same as [`is_checked`], for a caller that does not need the body.
#[derive(Clone, Hash)]
pub(crate) struct IsChecked;

impl Rule for IsChecked {
    type Subject = FunctionId;
    type Value = bool;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "is_checked"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<bool> {
        Computed::hashed(db.with_function(function, is_checked), 0)
    }
}

pub(crate) fn name_rules(rules: &Registry) {
    rules.id_of(&Summarize(Paths::First));
    rules.id_of(&Summarize(Paths::Last));
    rules.id_of(&evidence::Evidence);
    globals::name_rules(rules);
}
