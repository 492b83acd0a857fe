//! Findings as one SARIF 2.1.0 log.

use std::io::Write;

use irdb::{Code, Finding, Severity, Span};
use percent_encoding::utf8_percent_encode;
use serde_sarif::sarif::*;

use super::findings::Subject;
use super::{PATH_ESCAPES, source_words};
use crate::run::Failure;

#[derive(Default)]
pub struct Sarif {
    codes: Vec<Code>,
    results: Vec<Result>,
}

impl Sarif {
    pub fn result(subject: &Subject<'_>, finding: &Finding) -> Result {
        let mut place = location(subject.file_name, region(finding.span), None);
        place.logical_locations = subject.function.as_ref().map(|info| {
            vec![
                LogicalLocation::builder()
                    .kind("function")
                    .fully_qualified_name(&info.demangled)
                    .decorated_name(&info.name)
                    .build(),
            ]
        });
        let mut related: Vec<_> = finding
            .related
            .iter()
            .map(|related| {
                location(subject.file_name, region(related.span), Some(&related.message))
            })
            .collect();
        if let Some(source) = &finding.source
            && let Some(frame) = source.frame.as_ref().filter(|frame| frame.line > 0)
        {
            related.push(location(
                &frame.file,
                Region::builder().start_line(frame.line).build(),
                Some(&source_words(source)),
            ));
        }
        related.iter_mut().zip(1..).for_each(|(place, id)| place.id = Some(id));
        let level = match finding.severity {
            Severity::Error => ResultLevel::Error,
            Severity::Warning => ResultLevel::Warning,
            _ => ResultLevel::Note,
        };
        let result = Result::builder()
            .rule_id(finding.code.name())
            .level(level)
            .message(message(&finding.message));
        result.locations(vec![place]).related_locations(related).build()
    }

    pub fn add(&mut self, code: Code, result: Result) {
        if !self.codes.contains(&code) {
            self.codes.push(code);
        }
        self.results.push(result);
    }

    pub fn write(self, out: &mut impl Write) -> std::result::Result<(), Failure> {
        let rule = |code: &Code| {
            let meaning = MultiformatMessageString::builder().text(code.meaning()).build();
            ReportingDescriptor::builder().id(code.name()).short_description(meaning).build()
        };
        let rules: Vec<_> = self.codes.iter().map(rule).collect();
        let driver = ToolComponent::builder()
            .name("irdb")
            .version(env!("CARGO_PKG_VERSION"))
            .rules(rules)
            .build();
        let run = Run::builder()
            .tool(Tool::from(driver))
            .column_kind("unicodeCodePoints")
            .results(self.results)
            .build();
        let log = serde_sarif::sarif::Sarif::builder()
            .version(Version::V2_1_0.to_string())
            .schema(SCHEMA_URL)
            .runs(vec![run])
            .build();
        serde_json::to_writer(&mut *out, &log)?;
        Ok(writeln!(out)?)
    }
}

/// Square brackets would start a link.
fn message(text: &str) -> Message {
    Message::builder().text(text.replace('[', "\\[").replace(']', "\\]")).build()
}

fn region(Span { start, end, .. }: Span) -> Region {
    Region::builder()
        .start_line(start.line)
        .start_column(start.column)
        .end_line(end.line)
        .end_column(end.column)
        .build()
}

fn location(path: &str, region: Region, text: Option<&str>) -> Location {
    let artifact = ArtifactLocation::builder()
        .uri(utf8_percent_encode(path, PATH_ESCAPES).to_string())
        .build();
    let physical = PhysicalLocation::builder().artifact_location(artifact).region(region).build();
    Location {
        message: text.map(message),
        ..Location::builder().physical_location(physical).build()
    }
}
