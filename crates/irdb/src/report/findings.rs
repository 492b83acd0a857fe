//! Findings, with their places resolved.

use irdb_ir::{Code, Framing, Problem};

use super::View;
use crate::error::catch;
use crate::ids::SegmentKey;
use crate::store::File;
use crate::{FileId, Finding, FunctionId, Related, Result, Severity, Snapshot, Span, queries};

impl Snapshot {
    /// A function's findings that are at least as severe as `least`, in text order.
    pub fn findings(&self, function: FunctionId, least: Severity) -> Result<Vec<Finding>> {
        self.ask(function, |view| {
            let lints = if least == Severity::Error { &[] } else { queries::lints(view.db, view.function) };
            let problems = queries::errors(view.db, view.function).iter().chain(lints);
            let wanted = problems.filter(|problem| crate::Code::of(problem.code).severity() <= least);
            let mut findings: Vec<_> = wanted.map(|problem| view.finding(problem)).collect();
            findings.extend(view.repeated_definition()?);
            findings.sort_by_key(|finding| finding.span);
            Ok(findings)
        })
    }

    /// The errors in a file that lie outside every function, in text order.
    pub fn file_findings(&self, file: FileId) -> Result<Vec<Finding>> {
        catch(|| {
            let file = self.db.world.store.file(file)?;
            let mut findings = Vec::new();
            for segment in file.faulty.iter().map(|&key| &file.segments[key]) {
                let text = segment.read()?;
                for error in &segment.piece.errors {
                    let span = file.span_in(segment, &text, error.at.start as usize..error.at.end as usize);
                    findings.push(Finding::new(error.code, span, error.message.clone()));
                }
            }
            for (key, message) in &file.symbols.link_errors {
                if let Some((segment, symbol)) = file.symbol(*key) {
                    findings.push(Finding::new(Code::Syntax, name_span(file, segment, symbol)?, message.clone()));
                }
            }
            findings.sort_by_key(|finding| finding.span);
            Ok(findings)
        })
    }
}

pub(crate) fn name_span(file: &File, segment: SegmentKey, symbol: &irdb_ir::Symbol) -> Result<Span> {
    let segment = &file.segments[segment];
    Ok(file.span_in(segment, &segment.read()?, symbol.name.start as usize..symbol.name.end as usize))
}

impl View<'_> {
    fn finding(&self, problem: &Problem) -> Finding {
        let related =
            problem.related.iter().map(|(at, message)| Related { span: self.span(*at), message: message.clone() });
        Finding {
            related: related.collect(),
            source: self.source(problem.instruction, problem.variable),
            ..Finding::new(problem.code, self.span(problem.at), problem.message.clone())
        }
    }

    fn repeated_definition(&self) -> Result<Option<Finding>> {
        let earlier = self.file.symbols.repeats.get(&self.id.segment).filter(|_| self.file.framing == Framing::Module);
        let Some(&earlier) = earlier.filter(|_| !self.segment.function_name().is_empty()) else { return Ok(None) };
        let name = |key: SegmentKey| name_span(self.file, key, &self.file.segments[key].piece.symbols[0]);
        let message = format!("`@{}` is defined twice", self.segment.function_name());
        let related = vec![Related { span: name(earlier)?, message: "first defined here".into() }];
        Ok(Some(Finding { related, ..Finding::new(Code::Redefinition, name(self.id.segment)?, message) }))
    }
}
