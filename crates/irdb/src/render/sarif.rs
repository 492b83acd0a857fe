//! Findings as one SARIF 2.1.0 log.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_sarif::sarif::{
    ArtifactLocation, Location, LogicalLocation, Message, MultiformatMessageString,
    PhysicalLocation, Region, ReportingDescriptor, ResultLevel, Run, SCHEMA_URL, Sarif, Tool,
    ToolComponent, Version,
};

use super::Names;
use crate::{Code, Finding, Severity, Span};

/// SARIF calls a finding a result.
pub(super) type Entry = serde_sarif::sarif::Result;

/// What a path must have escaped to be part of a URI.
const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Debug, Default)]
pub(super) struct Log {
    /// Those that occur, in order of first appearance. Each becomes a rule.
    codes: Vec<Code>,
    entries: Vec<Entry>,
}

impl Log {
    pub fn add(&mut self, code: Code, entry: Entry) {
        if !self.codes.contains(&code) {
            self.codes.push(code);
        }
        self.entries.push(entry);
    }

    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let rules: Vec<_> = self.codes.into_iter().map(rule).collect();
        let driver = ToolComponent::builder()
            .name("irdb")
            .version(env!("CARGO_PKG_VERSION"))
            .rules(rules)
            .build();
        let run = Run::builder()
            .tool(Tool::from(driver))
            .column_kind("unicodeCodePoints")
            .results(self.entries)
            .build();
        let log = Sarif::builder()
            .version(Version::V2_1_0.to_string())
            .schema(SCHEMA_URL)
            .runs(vec![run])
            .build();
        serde_json::to_writer(&mut *out, &log)?;
        writeln!(out)
    }
}

pub(super) fn render(names: &Names<'_>, finding: &Finding) -> Entry {
    let mut place = location(names.file, region(finding.span), None);
    if let Some(info) = &names.function {
        let function = LogicalLocation::builder()
            .kind("function")
            .fully_qualified_name(&info.demangled)
            .decorated_name(&info.name)
            .build();
        place.logical_locations = Some(vec![function]);
    }
    let level = match finding.severity {
        Severity::Error => ResultLevel::Error,
        Severity::Warning => ResultLevel::Warning,
        Severity::Note => ResultLevel::Note,
    };
    Entry::builder()
        .rule_id(finding.code.name())
        .level(level)
        .message(message(&finding.message))
        .locations(vec![place])
        .related_locations(related_locations(names.file, finding))
        .build()
}

/// The related places in the IR, then the line of the source program.
fn related_locations(file: &str, finding: &Finding) -> Vec<Location> {
    let mut places = Vec::new();
    for related in &finding.related {
        let file = related.file.as_deref().unwrap_or(file);
        places.push(location(file, region(related.span), Some(&related.message)));
    }
    if let Some(source) = &finding.source
        && let Some(frame) = &source.frame
        && frame.line > 0
    {
        let line = Region::builder().start_line(frame.line).build();
        places.push(location(&frame.file, line, Some(&source.to_string())));
    }
    for (place, id) in places.iter_mut().zip(1..) {
        place.id = Some(id);
    }
    places
}

fn rule(code: Code) -> ReportingDescriptor {
    let meaning = MultiformatMessageString::builder().text(code.meaning()).build();
    ReportingDescriptor::builder().id(code.name()).short_description(meaning).build()
}

/// Square brackets are escaped, because they would start a link.
fn message(text: &str) -> Message {
    Message::builder().text(text.replace('[', "\\[").replace(']', "\\]")).build()
}

fn region(span: Span) -> Region {
    Region::builder()
        .start_line(span.start.line)
        .start_column(span.start.column)
        .end_line(span.end.line)
        .end_column(span.end.column)
        .build()
}

fn location(path: &str, region: Region, text: Option<&str>) -> Location {
    let uri = utf8_percent_encode(path, PATH_ESCAPES).to_string();
    let artifact = ArtifactLocation::builder().uri(uri).build();
    let physical = PhysicalLocation::builder().artifact_location(artifact).region(region).build();
    let mut location = Location::builder().physical_location(physical).build();
    location.message = text.map(message);
    location
}
