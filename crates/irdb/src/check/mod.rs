//! Collects a function's or a file's findings, and resolves their places.

mod codes;
mod file;
mod rule;

use std::sync::Arc;

use irdb_ir::Problem;
use irdb_store::{Clash, SegmentKey, SymbolRef};

pub(crate) use self::file::FileFindings;
#[cfg(feature = "settings")]
pub(crate) use self::file::IGNORE_MARK;
pub(crate) use self::rule::Check;
use self::rule::Checked;
use crate::engine::LastChecked;
use crate::error::Failure;
use crate::lints::{Aside, Lints, Remark, SourceName};
use crate::view::View;
use crate::{
    Code, FileId, Finding, Findings, FunctionId, Related, Result, Retention, Severity, Snapshot,
};

impl Snapshot {
    /// A function's findings that are at least as severe as `least`, in text order.
    ///
    /// They include those of the lints that [`crate::Database::add_lint`] was given.
    pub fn findings(&self, function: FunctionId, least: Severity) -> Result<Vec<Finding>> {
        Ok(self.check(function, least)?.findings)
    }

    /// The same findings, with whether they can be all.
    pub fn check(&self, function: FunctionId, least: Severity) -> Result<Findings> {
        let kept = self.cancellable(|| {
            Ok(self.db.with_flagged(function, least, |flagged| {
                let (info, may_have_mark) = (flagged.info.clone(), flagged.may_have_mark);
                self.db.last_checked.replace(Some(LastChecked { function, info, may_have_mark }));
                flagged.findings(&self.db)
            }))
        })?;
        if let Some(findings) = kept {
            return Ok(findings?);
        }
        self.db.world.store.function(function)?;
        // The other copies of an inline function will ask for its findings.
        let checked = if self.db.retention == Retention::Keep || self.db.may_have_copies(function) {
            self.evaluate(&Check(least), function)?
        } else {
            Arc::new(self.inspect(function, |it| Checked::of(it, least))?)
        };
        let is_repeated = self.db.world.store.file(function.file)?.redefined_by(function.segment);
        let mut findings = Vec::new();
        // Most functions have none, and so leave nothing in salsa.
        if !checked.is_empty() || is_repeated.is_some() {
            findings = self.ask(function, |view| Ok(placed(view, &checked)?))?;
        }
        Ok(Findings { findings, gave_up: checked.gave_up })
    }

    /// False only if the IR around the function's findings is known to have no [`IGNORE_MARK`].
    #[cfg(feature = "settings")]
    pub(crate) fn may_have_mark(&self, function: FunctionId) -> bool {
        let last = self.db.last_checked.borrow();
        last.as_ref().is_none_or(|last| last.function != function || last.may_have_mark)
    }

    /// The errors in a file that lie outside every function, in text order.
    pub fn file_findings(&self, id: FileId) -> Result<Vec<Finding>> {
        self.cancellable(|| self.errors_outside_functions(id))
    }

    fn errors_outside_functions(&self, id: FileId) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        if !self.db.world.store.entry(id)?.overview().has_errors {
            return Ok(findings);
        }
        let file = self.db.world.store.file(id)?;
        for &segment in &file.faulty {
            for error in &file.segments[segment].piece.errors {
                let span = self.span_in(id, segment, &error.at)?;
                findings.push(Finding::new(Code::of(error.code), span, error.message.clone()));
            }
        }
        for (key, message) in &file.symbols.link_errors {
            if let Some((segment, symbol)) = file.symbol(*key) {
                let span = self.span_in(id, segment, &symbol.name)?;
                findings.push(Finding::new(Code::Syntax, span, message.clone()));
            }
        }
        for clash in &file.symbols.clashes {
            findings.extend(self.clash(id, clash)?);
        }
        findings.sort_by_key(|finding| finding.span);
        Ok(findings)
    }

    fn clash(&self, id: FileId, clash: &Clash) -> Result<Option<Finding>> {
        let file = self.db.world.store.file(id)?;
        let name_span =
            |place: SymbolRef| self.span_in(id, place.segment, &file.symbol_at(place).name);
        let mut related = Vec::new();
        let span = match *clash {
            Clash::Symbol { at, other } => {
                related.push(Related::new(name_span(other)?, "the other is here"));
                name_span(at)?
            }
            Clash::Node { node, segment } => {
                let excerpt = self.excerpt(id, segment)?;
                let Some((name, _)) = file.dialect().metadata().find_node(&excerpt.text, node)
                else {
                    return Ok(None);
                };
                excerpt.span(name)
            }
        };
        let message =
            format!("`{}` is defined or declared twice", self.text(id, span.start..span.end)?);
        Ok(Some(Finding { related, ..Finding::new(Code::Redefinition, span, message) }))
    }
}

/// A function's findings in text order, with their places.
fn placed(view: &View<'_>, checked: &Checked) -> Result<Vec<Finding>, Failure> {
    let remarks = checked.remarks.as_ref().map_err(|&failure| failure)?;
    let mut findings: Vec<_> = checked.errors.iter().map(|it| error(view, it)).collect();
    for remark in remarks.iter().filter(|remark| !is_about_a_temporary(view, remark)) {
        findings.push(remarked(view, remark));
    }
    findings.extend(repeated_definition(view));
    findings.sort_by_key(|finding| finding.span);
    Ok(findings)
}

fn repeated_definition(view: &View<'_>) -> Option<Finding> {
    let earlier = view.file.redefined_by(view.id.segment)?;
    let name_span = |key: SegmentKey| {
        let excerpt = view.db.excerpt(view.id.file, key).unwrap_or_else(|error| error.throw());
        let name = &view.file.segments[key].piece.symbols[0].name;
        excerpt.span(name.start as usize..name.end as usize)
    };
    let related = vec![Related::new(name_span(earlier), "first defined here")];
    let message = format!("`@{}` is defined twice", view.segment.function_name());
    Some(Finding {
        related,
        ..Finding::new(Code::Redefinition, name_span(view.id.segment), message)
    })
}

fn error(view: &View<'_>, problem: &Problem) -> Finding {
    let mut finding =
        Finding::new(Code::of(problem.code), view.span(problem.at), problem.message.clone());
    for (at, message) in &problem.related {
        finding.related.push(Related::new(view.span(*at), message));
    }
    finding.source = view.source(problem.instruction, problem.variable);
    finding
}

/// Whether it is a dead store to a slot that only the compiler made. The lint cannot tell: it would
/// then depend on debug information, and run again after every recompile.
fn is_about_a_temporary(view: &View<'_>, remark: &Remark) -> bool {
    if remark.code != Code::DeadStore || remark.place.variable.is_some() || remark.place.is_on_heap
    {
        return false;
    }
    // A compiler gives a place in the source to each store that fills a struct of its own.
    if remark.place.is_in_aggregate && view.all_frames(remark.place.tokens).is_empty() {
        return false;
    }
    let text = &view.excerpt().text;
    let start = view.segment.piece.function.as_ref().map_or(0, |head| head.start as usize);
    let header = text[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
    view.file.symbols.reader.debug_info().describes_variables(header, &view.module) == Some(true)
}

fn with_source_names(view: &View<'_>, message: &str, names: &[SourceName]) -> String {
    let mut done = String::new();
    let mut rest = message;
    for name in names {
        if let Some((before, after)) = rest.split_once(&name.text) {
            let found = view.expression(name.record, &name.loads).map(|it| format!("`{it}`"));
            done += before;
            done += found.as_ref().unwrap_or(&name.text);
            rest = after;
        }
    }
    done + rest
}

fn remarked(view: &View<'_>, remark: &Remark) -> Finding {
    let message = with_source_names(view, &remark.message, &remark.names);
    let mut finding = Finding::new(
        Lints::of(&view.db.world).complete(remark.code),
        view.span(remark.place.tokens),
        message,
    );
    finding.severity = remark.severity;
    for Aside { place, message, names, goes_to } in &remark.related {
        if let Some(function) = view.handle().other(place.function) {
            let other = View::of(function);
            let message = with_source_names(&other, message, names);
            let mut related = Related::new(other.span(place.tokens), message);
            related.goes_to = goes_to.map(|block| other.span(block));
            if other.id.file != view.id.file {
                related.file = Some(other.file.name.clone());
            }
            finding.related.push(related);
        }
    }
    finding.steps_before = remark.steps_before.filter(|_| !finding.related.is_empty());
    finding.source = view.source(remark.place.instruction, remark.place.variable);
    finding
}
