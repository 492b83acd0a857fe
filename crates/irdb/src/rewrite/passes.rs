//! Runs passes on one function, in rounds.
//!
//! A round plans on a body, prints the plan as text, and lowers that text for the next round. The
//! last text is checked as an input would be, so a faulty plan leaves the function as it was.

use std::cell::OnceCell;

use irdb_analysis::control::Cfg;
use irdb_analysis::def_use::{DefUse, def_use};
use irdb_analysis::memory::Memory;
use irdb_analysis::ownership::Context;
use irdb_analysis::verify::flow_errors;
use irdb_analysis::{dse, sroa};
use irdb_ir::{Body, FunctionText, InstId, Name, Plan, Printed, Problem, SourceMap, Traits};

use super::obstacles::obstacle;
use super::{Pass, Refusal, RewriteOptions};
use crate::view::View;
use crate::{Language, Result, queries};

/// Each round of SROA sees through one more level of pointers to pointers.
const MAX_ROUNDS: usize = 64;

/// What the passes made of a function.
pub(super) enum Outcome {
    Unchanged,
    Rewritten(Printed),
    Refused(Refusal),
}

/// A function after some rounds.
struct Draft {
    printed: Printed,
    body: Body,
    cfg: Cfg,
    uses: OnceCell<DefUse>,
}

impl Draft {
    fn uses(&self) -> &DefUse {
        self.uses.get_or_init(|| def_use(&self.body))
    }

    fn first_flow_error(&self) -> Option<Problem> {
        flow_errors(&self.body, &self.cfg, || self.uses()).into_iter().next()
    }
}

struct Rewriter<'v, 'a> {
    view: &'v View<'a>,
    options: &'v RewriteOptions,
    original: &'a Body,
    original_text: &'v [u8],
    /// `None` until some round has changed the function.
    draft: Option<Draft>,
}

/// The instruction that confines the first pass, if one does. The inner error says why no pass may run.
fn admit(view: &View<'_>, options: &RewriteOptions) -> Result<Result<Option<InstId>, Refusal>> {
    let is_repeated = view.file.symbols.repeats.contains_key(&view.id.segment);
    if is_repeated || !queries::errors(view.db, view.function).is_empty() {
        return Ok(Err(Refusal::Errors));
    }
    if view.file.symbols.reader.printer().is_none() {
        return Ok(Err(Refusal::Obstacle(format!("{} cannot be rewritten", view.file.language))));
    }
    let original = view.body()?;
    if let Some(refusal) = refusal(view.file.language, original.traits, options) {
        return Ok(Err(refusal));
    }
    let target = options.only.and_then(|position| view.instruction_at(original, position));
    if options.only.is_some() && target.is_none() {
        return Ok(Err(Refusal::Obstacle("there is no instruction here".into())));
    }
    Ok(Ok(target))
}

/// Whether some pass plans a change. Nothing is printed, so no text is needed.
pub(super) fn has_plan(view: &View<'_>, options: &RewriteOptions) -> Result<bool> {
    let Ok(mut target) = admit(view, options)? else { return Ok(false) };
    let rewriter =
        Rewriter { view, options, original: view.body()?, original_text: &[], draft: None };
    let cfg = queries::cfg(view.db, view.function);
    Ok(options.passes.iter().any(|&pass| match pass {
        Pass::Sroa => sroa::has_work(rewriter.original, cfg, target.take()),
        _ => !rewriter.plan(pass, target.take()).is_empty(),
    }))
}

/// `text` is the function's own, which each caller has read already.
pub(super) fn run(view: &View<'_>, text: &[u8], options: &RewriteOptions) -> Result<Outcome> {
    let target = match admit(view, options)? {
        Ok(target) => target,
        Err(refusal) => return Ok(Outcome::Refused(refusal)),
    };
    let original = view.body()?;
    let mut rewriter = Rewriter { view, options, original, original_text: text, draft: None };
    if let Err(problem) = rewriter.run_passes(target) {
        return Ok(refused(format!("the result would not be valid: {}", problem.message)));
    }
    if let Some(draft) = rewriter.draft {
        return Ok(Outcome::Rewritten(draft.printed));
    }
    match (target, options.passes.first()) {
        (Some(inst), Some(&pass)) => Ok(refused(obstacle(view, original, pass, options, inst))),
        _ => Ok(Outcome::Unchanged),
    }
}

fn refused(why: String) -> Outcome {
    Outcome::Refused(Refusal::Obstacle(why))
}

/// Why no pass may touch a function with these traits.
fn refusal(language: Language, traits: Traits, options: &RewriteOptions) -> Option<Refusal> {
    if traits.contains(Traits::OPT_NONE) && !options.ignore_optnone {
        Some(Refusal::OptNone)
    } else if language == Language::Sil && !traits.contains(Traits::HAS_OWNERSHIP) {
        Some(Refusal::NoOwnership)
    } else if traits.contains(Traits::FIXED_USE_ORDER) {
        Some(Refusal::FixedUseOrder)
    } else {
        None
    }
}

impl Rewriter<'_, '_> {
    /// `target` confines the first pass. Fails with the first error in what a pass wrote.
    fn run_passes(&mut self, mut target: Option<InstId>) -> Result<(), Box<Problem>> {
        for &pass in &self.options.passes {
            self.run_pass(pass, target.take())?;
        }
        match self.draft.as_ref().and_then(Draft::first_flow_error) {
            Some(problem) => Err(problem.into()),
            None => Ok(()),
        }
    }

    fn run_pass(&mut self, pass: Pass, target: Option<InstId>) -> Result<(), Box<Problem>> {
        for _ in 0..MAX_ROUNDS {
            self.view.db.cancellation.unwind_if_cancelled();
            let only = target.and_then(|inst| self.follow(inst));
            if target.is_some() && only.is_none() {
                break;
            }
            let plan = self.plan(pass, only);
            if plan.is_empty() {
                break;
            }
            self.apply(&plan)?;
            if !plan.may_continue {
                break;
            }
        }
        Ok(())
    }

    fn plan(&self, pass: Pass, only: Option<InstId>) -> Plan {
        let (body, cfg) = match &self.draft {
            Some(draft) => (&draft.body, &draft.cfg),
            None => (self.original, queries::cfg(self.view.db, self.view.function)),
        };
        let ownership = || match &self.draft {
            Some(draft) => Context::new(body, cfg, draft.uses()),
            None => queries::ownership(self.view.db, self.view.function),
        };
        match pass {
            Pass::Sroa => sroa::plan(body, cfg, only),
            Pass::Dse => dse::plan(body, &Memory::new(body, cfg), only),
            Pass::JoinLifetimes => ownership().join_lifetimes(only),
            Pass::DropCopies => ownership().drop_copies(only),
            Pass::CombinePartialApply => {
                ownership().combine_closures(self.options.keep_closures, only).0
            }
        }
    }

    /// Prints a plan, and makes the new text the draft.
    fn apply(&mut self, plan: &Plan) -> Result<(), Box<Problem>> {
        let View { file, module, .. } = self.view;
        let reader = &file.symbols.reader;
        let printer = reader.printer().expect("only a language that can be printed is admitted");
        let print = |text: &[u8], body: &Body| {
            let map = SourceMap { tokens: file.dialect().tokens(text).into() };
            printer.print(FunctionText { text, map: &map }, body, plan, module)
        };
        let printed = match self.draft.take() {
            None => print(self.original_text, self.original),
            Some(draft) => chain(&draft.printed, print(&draft.printed.text, &draft.body)),
        };
        let body = reader.lower(&printed.text, module);
        if let Some(problem) = body.problems.first() {
            return Err(problem.clone().into());
        }
        let cfg = Cfg::new(&body);
        self.draft = Some(Draft { printed, body, cfg, uses: OnceCell::new() });
        Ok(())
    }

    /// What an instruction of the original has become, going by its result's name.
    fn follow(&self, inst: InstId) -> Option<InstId> {
        let Some(Draft { printed, body, .. }) = &self.draft else { return Some(inst) };
        let name = self.original[self.original.result(inst)?].name;
        let is_same = |other: Name| match (name, other) {
            (Name::Number(old), Name::Number(new)) if printed.renumbered.is_empty() => old == new,
            (Name::Number(old), Name::Number(new)) => printed.new_number(old) == Some(new),
            (Name::Text { .. }, Name::Text { .. }) => self.original.name(name) == body.name(other),
            _ => false,
        };
        body.inst_ids()
            .find(|&other| body.result(other).is_some_and(|result| is_same(body[result].name)))
    }
}

/// Two rounds as one.
fn chain(earlier: &Printed, mut later: Printed) -> Printed {
    later.renumbered = earlier
        .renumbered
        .iter()
        .filter_map(|&(old, between)| Some((old, later.new_number(between)?)))
        .collect();
    later.declarations.extend(&earlier.declarations);
    later.declarations.sort_unstable();
    later.declarations.dedup();
    later
}
