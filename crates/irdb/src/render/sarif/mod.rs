//! Findings as one SARIF 2.1.0 log.

mod entry;
mod repository;
mod rules;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use serde_sarif::sarif::{
    ArtifactLocation, CodeFlow, Invocation, Location, LogicalLocation, Message, Notification,
    PhysicalLocation, Region, Result as SarifResult, ResultLevel, Run, SCHEMA_URL, Sarif,
    ThreadFlow, ThreadFlowLocation, Tool, ToolComponent, Version,
};
use xxhash_rust::xxh3::xxh3_64;

pub(super) use entry::Entry;
use entry::Step;
use repository::{Repository, SourcePlace, as_named};

use super::is_about_ir;
use crate::{Code, Severity};

/// The only key of `partialFingerprints` that GitHub reads.
const FINGERPRINT_KEY: &str = "primaryLocationLineHash";

#[derive(Debug, Default)]
pub(super) struct Log {
    /// With one, results are placed on the source.
    repository: Option<Repository>,
    /// Those that occur, in order of first appearance. Each becomes a rule.
    codes: Vec<Code>,
    results: Vec<SarifResult>,
    /// How many results have each identity.
    occurrences: HashMap<u64, usize>,
    on_source: HashSet<SourceResult>,
    /// One for each part of the input that was not analysed.
    left_out: Vec<Notification>,
}

/// A function in a header, or an inlined one, gives the same result from each of its copies.
#[derive(Debug, PartialEq, Eq, Hash)]
struct SourceResult {
    identity: u64,
    severity: Severity,
    line: u32,
    column: Option<u32>,
}

impl Log {
    pub fn set_source_root(&mut self, root: &Path) {
        self.repository = Some(Repository::new(root));
    }

    pub fn leave_out(&mut self, sentence: &str) {
        self.left_out
            .push(Notification::builder().level("error").message(message(sentence)).build());
    }

    pub fn add(&mut self, entry: &Entry) {
        let place = if is_about_ir(entry.code) { None } else { self.source_place(&entry.own) };
        let identity = identity(entry, place.as_ref());
        if let Some(SourcePlace { line, column, .. }) = place
            && !self.on_source.insert(SourceResult {
                identity,
                severity: entry.severity,
                line,
                column,
            })
        {
            return;
        }
        let occurrence = self.occurrences.entry(identity).or_default();
        *occurrence += 1;
        let fingerprint = format!("{identity:016x}:{occurrence}");

        let is_on_source = place.is_some();
        let headline = message(place.as_ref().map_or(&entry.own.message, |place| &place.message));
        let mut primary = place.map_or_else(|| self.in_ir(&entry.own), on_source);
        if let Some(info) = &entry.function {
            let function = LogicalLocation::builder()
                .kind("function")
                .fully_qualified_name(&info.demangled)
                .decorated_name(&info.name)
                .build();
            primary.logical_locations = Some(vec![function]);
        }
        let mut result = SarifResult::builder()
            .rule_id(entry.code.name())
            .level(level(entry.severity))
            .message(headline)
            .locations(vec![primary])
            .related_locations(self.related_locations(entry, is_on_source))
            .partial_fingerprints(BTreeMap::from([(FINGERPRINT_KEY.into(), fingerprint)]))
            .build();
        result.code_flows = self.code_flow(entry, is_on_source).map(|flow| vec![flow]);
        self.results.push(result);
        if !self.codes.contains(&entry.code) {
            self.codes.push(entry.code);
        }
    }

    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        let rules: Vec<_> = self.codes.into_iter().map(rules::rule).collect();
        let driver = ToolComponent::builder()
            .name("irdb")
            .version(env!("CARGO_PKG_VERSION"))
            .rules(rules)
            .build();
        let invocation = Invocation::builder()
            .execution_successful(self.left_out.is_empty())
            .tool_execution_notifications(self.left_out)
            .build();
        let run = Run::builder()
            .invocations(vec![invocation])
            .tool(Tool::from(driver))
            .column_kind("unicodeCodePoints")
            .results(self.results)
            .build();
        let log = Sarif::builder()
            .version(Version::V2_1_0.to_string())
            .schema(SCHEMA_URL)
            .runs(vec![run])
            .build();
        serde_json::to_writer(&mut *out, &log)?;
        writeln!(out)
    }

    fn source_place(&self, step: &Step) -> Option<SourcePlace> {
        self.repository.as_ref()?.place(step)
    }

    fn in_ir(&self, step: &Step) -> Location {
        let artifact = match &self.repository {
            Some(repository) => repository.ir_artifact(&step.file),
            None => as_named(&step.file),
        };
        let region = Region::builder()
            .start_line(step.span.start.line)
            .start_column(step.span.start.column)
            .end_line(step.span.end.line)
            .end_column(step.span.end.column)
            .build();
        location(artifact, region)
    }

    /// A step with its message. Among steps on the source, one without a line there is left out.
    fn step_location(&self, step: &Step, is_on_source: bool) -> Option<Location> {
        if !is_on_source {
            return Some(labelled(self.in_ir(step), &step.message));
        }
        let mut place = self.source_place(step)?;
        let text = std::mem::take(&mut place.message);
        Some(labelled(on_source(place), &text))
    }

    /// The related places, and then the finding's own in the form that the result does not lead with.
    fn related_locations(&self, entry: &Entry, is_on_source: bool) -> Vec<Location> {
        let mut places = Vec::new();
        for step in &entry.related {
            places.extend(self.step_location(step, is_on_source));
        }
        if is_on_source {
            places.push(labelled(self.in_ir(&entry.own), "in the IR"));
        } else if let Some(source) = &entry.source
            && let Some(frame) = &source.frame
            && frame.line > 0
        {
            let place = match self.source_place(&entry.own) {
                Some(place) => on_source(place),
                None => location(
                    as_named(&frame.file),
                    Region::builder().start_line(frame.line).build(),
                ),
            };
            places.push(labelled(place, &source.to_string()));
        }
        for (place, id) in places.iter_mut().zip(1..) {
            place.id = Some(id);
        }
        places
    }

    fn code_flow(&self, entry: &Entry, is_on_source: bool) -> Option<CodeFlow> {
        let mut steps = Vec::new();
        for step in entry.path()? {
            if let Some(place) = self.step_location(step, is_on_source) {
                steps.push(ThreadFlowLocation::builder().location(place).build());
            }
        }
        let thread = ThreadFlow::builder().locations(steps).build();
        Some(CodeFlow::builder().thread_flows(vec![thread]).build())
    }
}

/// A hash of what stays the same when lines move, values are renumbered or symbols get other hashes.
fn identity(entry: &Entry, place: Option<&SourcePlace>) -> u64 {
    let source = entry.source.as_ref();
    let mut frames = source.into_iter().flat_map(|it| it.frame.iter().chain(&it.inlined_at));
    let written_in = frames.find(|frame| frame.line > 0).and_then(|it| it.function.as_deref());
    let function = written_in.or(entry.function.as_ref().map(|info| info.demangled.as_str()));
    let mut parts = vec![entry.code.name(), function.unwrap_or("")];
    parts.extend(source.and_then(|source| source.variable.as_deref()));
    parts.extend(source.and_then(|source| source.field.as_deref()));
    match place {
        Some(place) => {
            parts.extend(place.artifact.uri.as_deref());
            parts.extend(place.text.split_whitespace());
        }
        None => parts.push(&entry.own.file),
    }
    xxh3_64(parts.join("\0").as_bytes())
}

fn level(severity: Severity) -> ResultLevel {
    match severity {
        Severity::Error => ResultLevel::Error,
        Severity::Warning => ResultLevel::Warning,
        Severity::Note => ResultLevel::Note,
    }
}

/// Square brackets are escaped, because they would start a link.
fn message(text: &str) -> Message {
    let text = without_placeholders(text).replace('[', "\\[").replace(']', "\\]");
    Message::builder().text(text).build()
}

/// A single brace would start a placeholder, such as `{0}`.
fn without_placeholders(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

fn on_source(place: SourcePlace) -> Location {
    let mut region = Region::builder().start_line(place.line).end_line(place.line).build();
    region.start_column = place.column.map(i64::from);
    location(place.artifact, region)
}

fn location(artifact: ArtifactLocation, region: Region) -> Location {
    let physical = PhysicalLocation::builder().artifact_location(artifact).region(region).build();
    Location::builder().physical_location(physical).build()
}

fn labelled(mut place: Location, text: &str) -> Location {
    place.message = Some(message(text));
    place
}
