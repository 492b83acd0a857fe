//! Findings, with their places resolved.

use irdb_ir::{Code, Framing, Problem};

use super::View;
use crate::ids::SegmentKey;
use crate::store::{Clash, SymbolRef};
use crate::{FileId, Finding, FunctionId, Related, Result, Severity, Snapshot, Span, queries};

impl Snapshot {
    /// A function's findings that are at least as severe as `least`, in text order.
    pub fn findings(&self, function: FunctionId, least: Severity) -> Result<Vec<Finding>> {
        self.ask(function, |view| {
            let lints =
                if least == Severity::Error { &[] } else { queries::lints(view.db, view.function) };
            let problems = queries::errors(view.db, view.function).iter().chain(lints);
            let wanted = problems
                .filter(|problem| crate::Code::of(problem.code).severity() <= least)
                .filter(|problem| {
                    problem.code != Code::UndefinedCallee || view.file.is_whole_module()
                });
            let mut findings: Vec<_> = wanted.map(|problem| view.finding(problem)).collect();
            findings.extend(view.repeated_definition()?);
            findings.sort_by_key(|finding| finding.span);
            Ok(findings)
        })
    }

    /// The errors in a file that lie outside every function, in text order.
    pub fn file_findings(&self, file: FileId) -> Result<Vec<Finding>> {
        let (index, mut findings) = (self.db.world.store.file(file)?, Vec::new());
        for &key in &index.faulty {
            for error in &index.segments[key].piece.errors {
                findings.push(Finding::new(
                    error.code,
                    self.span_in(file, key, &error.at)?,
                    error.message.clone(),
                ));
            }
        }
        for (key, message) in &index.symbols.link_errors {
            if let Some((segment, symbol)) = index.symbol(*key) {
                findings.push(Finding::new(
                    Code::Syntax,
                    self.span_in(file, segment, &symbol.name)?,
                    message.clone(),
                ));
            }
        }
        for clash in &index.symbols.clashes {
            findings.extend(self.clash_finding(file, clash)?);
        }
        findings.sort_by_key(|finding| finding.span);
        Ok(findings)
    }

    fn clash_finding(&self, id: FileId, clash: &Clash) -> Result<Option<Finding>> {
        let file = self.db.world.store.file(id)?;
        let (span, other) = match *clash {
            Clash::Symbol { at, other } => {
                let span =
                    |place: SymbolRef| self.span_in(id, place.segment, &file.symbol_at(place).name);
                (span(at)?, Some(span(other)?))
            }
            Clash::Node { node, segment } => {
                let excerpt = self.excerpt(id, segment)?;
                let Some((name, _)) = file.dialect().find_node(&excerpt.text, node) else {
                    return Ok(None);
                };
                (excerpt.span(name), None)
            }
        };
        let name = self.text(id, span.start..span.end)?;
        let message = format!("`{name}` is defined or declared twice");
        let mut finding = Finding::new(Code::Redefinition, span, message);
        finding
            .related
            .extend(other.map(|span| Related { span, message: "the other is here".into() }));
        Ok(Some(finding))
    }

    pub(crate) fn span_in(
        &self,
        file: FileId,
        segment: SegmentKey,
        bytes: &std::ops::Range<u32>,
    ) -> Result<Span> {
        Ok(self.excerpt(file, segment)?.span(bytes.start as usize..bytes.end as usize))
    }
}

impl View<'_> {
    fn finding(&self, problem: &Problem) -> Finding {
        let related = problem
            .related
            .iter()
            .map(|(at, message)| Related { span: self.span(*at), message: message.clone() });
        Finding {
            related: related.collect(),
            source: self.source(problem.instruction, problem.variable),
            ..Finding::new(problem.code, self.span(problem.at), problem.message.clone())
        }
    }

    fn repeated_definition(&self) -> Result<Option<Finding>> {
        let earlier =
            self.file.symbols.repeats.get(&self.id.segment).filter(|_| {
                self.file.framing == Framing::Module && !self.file.symbols.is_demangled
            });
        let Some(&earlier) = earlier.filter(|_| !self.segment.function_name().is_empty()) else {
            return Ok(None);
        };
        let name = |key: SegmentKey| {
            self.snapshot.span_in(self.id.file, key, &self.file.segments[key].piece.symbols[0].name)
        };
        let message = format!("`@{}` is defined twice", self.segment.function_name());
        let related = vec![Related { span: name(earlier)?, message: "first defined here".into() }];
        Ok(Some(Finding {
            related,
            ..Finding::new(Code::Redefinition, name(self.id.segment)?, message)
        }))
    }
}
