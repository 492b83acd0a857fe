//! Costs, each joined to the reason that it remains and to the user's own source line.

use std::collections::HashMap;

use irdb_analysis::costs::{self, Site, defeated_uniqueness_test, nearby_uses};
use irdb_ir::*;

use super::escape::Explainer;
use super::{View, rounded, value_name};
use crate::facts::{Cost, CostEstimate, CostKind};
use crate::{Error, FunctionId, Result, Snapshot, Source, Span, queries};

impl Snapshot {
    /// Every stack slot, heap allocation, copy and retain, in text order, with the reason that it remains.
    pub fn costs(&self, function: FunctionId) -> Result<Vec<Cost>> {
        self.ask(function, |view| view.costs(|_, _| true))
    }

    /// The same list as [`Snapshot::costs`] without places and reasons, which is much cheaper.
    pub fn cost_estimates(&self, function: FunctionId) -> Result<Vec<CostEstimate>> {
        self.ask(function, |view| {
            view.body()
                .map(|_| queries::costs(view.db, view.function).iter().map(estimate).collect())
        })
    }

    /// The nth of [`Snapshot::costs`] alone.
    pub fn cost(&self, function: FunctionId, nth: usize) -> Result<Cost> {
        self.ask(function, |view| view.costs(|other, _| other == nth)?.pop().ok_or(Error::Stale))
    }

    /// The instructions that come from a source line, or were inlined there. `file` may be the end of a path.
    pub fn compiled_from(&self, function: FunctionId, file: &str, line: u32) -> Result<Vec<Span>> {
        self.ask(function, |view| {
            let (body, text, mut known) = (view.body()?, view.text(), HashMap::new());
            let mut comes_from = |tokens: Tokens| {
                let frames = || {
                    view.file
                        .symbols
                        .reader
                        .source_frames(text, tokens, &view.module)
                        .into_iter()
                        .any(|frame| crate::Frame::of(frame).is_at(file, line))
                };
                // Neighbours share their location, and it is spelled in their metadata tokens.
                let ids: Vec<_> = text.map.tokens[tokens]
                    .iter()
                    .filter(|token| token.class == TokenClass::Metadata)
                    .map(|token| &text.text[token.range()])
                    .collect();
                if ids.is_empty() { frames() } else { *known.entry(ids).or_insert_with(frames) }
            };
            Ok([body.header]
                .into_iter()
                .chain(body.insts.values().map(|inst| inst.tokens))
                .filter(|&tokens| comes_from(tokens))
                .map(|tokens| view.span(tokens))
                .collect())
        })
    }
}

fn estimate(site: &Site) -> CostEstimate {
    let kind = match site.kind {
        costs::SiteKind::Stack => CostKind::Stack,
        costs::SiteKind::Heap => CostKind::Heap,
        costs::SiteKind::Copy => CostKind::Copy,
        costs::SiteKind::Retain => CostKind::Retain,
    };
    CostEstimate { kind, bytes: site.bytes, freq: rounded(site.frequency) }
}

impl View<'_> {
    pub(crate) fn costs(&self, is_wanted: impl Fn(usize, InstId) -> bool) -> Result<Vec<Cost>> {
        let (body, explainer) = (self.body()?, Explainer::new(self)?);
        let memory = queries::memory(self.db, self.function);
        self.cites_source.set(true);
        let describe = |site: &Site| {
            let address = site.subject.and_then(|subject| memory.addresses.of(subject));
            let object = address
                .map(|address| memory.addresses.objects[address.object].value)
                .or(site.subject.filter(|&value| body.is_local(value)));
            let why = match site.kind {
                _ if !queries::cfg(self.db, self.function).is_reachable(body[site.inst].block) => {
                    "it never runs".into()
                }
                costs::SiteKind::Stack | costs::SiteKind::Heap => {
                    self.why_allocated(body, &explainer, site)
                }
                costs::SiteKind::Copy => self.why_copied(body, &explainer, site),
                costs::SiteKind::Retain => self.why_retained(body, site),
            };
            let (source, inlined_from) = self.own_source(body, site, object);
            Cost {
                estimate: estimate(site),
                span: self.span(body[site.inst].tokens),
                object: object.map(|value| value_name(body, value)),
                why,
                source,
                inlined_from,
            }
        };
        let sites = queries::costs(self.db, self.function).iter().enumerate();
        Ok(sites
            .filter(|(nth, site)| is_wanted(*nth, site.inst))
            .map(|(_, site)| describe(site))
            .collect())
    }

    fn uses_near(&self, body: &Body, value: Option<ValueId>) -> Vec<InstId> {
        value.map_or(Vec::new(), |value| {
            nearby_uses(body, queries::def_use(self.db, self.function), value)
        })
    }

    /// What keeps the object that `pointer` points into in memory: `None` if it is no local object, `Ok` if nothing does.
    fn verdict(
        &self,
        explainer: &Explainer<'_, '_>,
        pointer: ValueId,
    ) -> Option<(ValueId, Result<(), String>)> {
        let memory = queries::memory(self.db, self.function);
        let id = memory.addresses.of(pointer)?.object;
        let (object, verdict) = (
            &memory.addresses.objects[id],
            &queries::sroa_candidates(self.db, self.function).verdicts[id],
        );
        Some((
            object.value,
            verdict.as_ref().map(drop).map_err(|&blocker| explainer.obstacle(object, blocker)),
        ))
    }

    fn why_allocated(&self, body: &Body, explainer: &Explainer<'_, '_>, site: &Site) -> String {
        let why = match site.subject.map(|value| (self.verdict(explainer, value), value)) {
            Some((Some((_, Err(obstacle))), _)) => obstacle,
            Some((None, closure)) => match explainer.escape(closure) {
                Some(escape) => format!("the closure needs a context for its captures, and it escapes: {escape}"),
                None => "the closure needs a context for its captures; it does not escape, so it could be on the stack"
                    .into(),
            },
            _ => return "nothing needs it in memory: SROA would remove it".into(),
        };
        let captured = self
            .uses_near(body, site.subject)
            .into_iter()
            .find(|&inst| matches!(body[inst].op, Op::Closure { .. }));
        captured.map_or(why.clone(), |closure| {
            format!("the closure made by {} captures it, and {why}", self.cite(&body[closure]))
        })
    }

    fn why_copied(&self, body: &Body, explainer: &Explainer<'_, '_>, site: &Site) -> String {
        if !matches!(body[site.inst].op, Op::Copy(_)) {
            return "the callee takes this argument by value, in memory".into();
        }
        let ends = [("source", 1), ("destination", 0)]
            .map(|(end, nth)| (end, self.verdict(explainer, body.operand(site.inst, nth))));
        let obstacles = ends.iter().filter_map(|(end, verdict)| {
            let (object, verdict) = verdict.as_ref()?;
            Some(format!(
                "its {end} {} stays in memory: {}",
                body.quote(*object),
                verdict.as_ref().err()?
            ))
        });
        match obstacles.collect::<Vec<_>>() {
            _ if ends.iter().all(|(_, verdict)| verdict.is_none()) => {
                "both its source and its destination are memory from outside the function".into()
            }
            obstacles if obstacles.is_empty() => {
                "nothing needs its local end in memory: SROA would turn it into moves of fields"
                    .into()
            }
            obstacles => obstacles.join("; "),
        }
    }

    fn why_retained(&self, body: &Body, site: &Site) -> String {
        let (cfg, uses) =
            (queries::cfg(self.db, self.function), queries::def_use(self.db, self.function));
        if let Some(test) = defeated_uniqueness_test(body, cfg, uses, site) {
            return format!(
                "this second reference forces a copy of the whole buffer, because {} finds it shared",
                self.cite(&body[test])
            );
        }
        let has_ownership = body.traits.contains(Traits::HAS_OWNERSHIP) && body.problems.is_empty();
        if has_ownership && body[site.inst].op == Op::Retain {
            let copies = &queries::ownership_summary(self.db, self.function).copies;
            let obstacle = copies
                .binary_search_by_key(&site.inst, |copy| copy.0)
                .ok()
                .and_then(|nth| copies[nth].1);
            return obstacle.map_or(
                "nothing needs it: join-lifetimes or drop-copies would remove it".into(),
                |obstacle| self.copy_obstacle(body, obstacle),
            );
        }
        let is_real = |&inst: &InstId| {
            cfg.precedes(body, site.inst, inst)
                && matches!(
                    body[inst].op,
                    Op::Call(_) | Op::Store(_) | Op::Return | Op::Closure { .. }
                )
        };
        let user = self
            .uses_near(body, site.subject)
            .into_iter()
            .find(is_real)
            .map(|inst| self.cite(&body[inst]));
        match (has_ownership, user) {
            (true, Some(user)) => {
                format!("the memory keeps its value, and {user} is given one of its own")
            }
            (true, None) => {
                "the memory keeps its value, so the load takes a reference of its own".into()
            }
            (false, Some(user)) => {
                format!(
                    "the next use is {user}; without ownership, whether that needs the reference is not known"
                )
            }
            (false, None) => "without ownership, what needs the reference is not known".into(),
        }
    }

    /// The line in the function's own source, past all inlining, and the places inside what was inlined there.
    fn own_source(
        &self,
        body: &Body,
        site: &Site,
        object: Option<ValueId>,
    ) -> (Option<Source>, Vec<crate::Frame>) {
        let mut near = self.uses_near(body, object);
        near.sort_by_key(|&inst| inst < site.inst);
        let named = object
            .and_then(|value| body.defining_op(value))
            .filter(|(_, op)| matches!(op, Op::Alloc(allocation) if allocation.is_named));
        let records = named
            .map(|(inst, _)| inst)
            .into_iter()
            .chain(near.iter().copied().filter(|&inst| matches!(body[inst].op, Op::Debug(_))));
        // A variable of inlined library code would pass for one of the user's, beside the user's line.
        let inlining_depth = |record: InstId| {
            let frames = self.frames(body[record].tokens);
            let is_own =
                frames.first().map(|frame| &frame.file) == frames.last().map(|frame| &frame.file);
            is_own.then_some((frames.len().max(1), record))
        };
        let record = records
            .filter_map(inlining_depth)
            .min_by_key(|&(depth, _)| depth)
            .map(|(_, record)| record);
        let variable = record.and_then(|record| {
            self.file.symbols.reader.source_variable(
                self.text(),
                VariablePart { record: body[record].tokens, bytes: None },
                &self.module,
            )
        });
        let declared =
            record.filter(|_| matches!(site.kind, costs::SiteKind::Stack | costs::SiteKind::Heap));
        let mut frames = [site.inst]
            .into_iter()
            .chain(declared)
            .chain(near)
            .map(|inst| self.frames(body[inst].tokens))
            .find(|frames| !frames.is_empty())
            .unwrap_or_default();
        let source = Source {
            frame: frames.pop(),
            variable: variable.map(|variable| variable.name),
            ..Source::default()
        };
        (Some(source).filter(|source| *source != Source::default()), frames)
    }
}
