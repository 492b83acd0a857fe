//! The findings of a report.

use std::collections::{HashMap, HashSet};

use irdb::render::plain;
use irdb::settings::Triage;
use irdb::{FileId, Finding, FunctionId, Related, Severity, Snapshot};
use irdb_driver::accepted::AcceptedCount;
use irdb_driver::dumps::{Changes, NewFaults};
use irdb_driver::failure::Failure;
use irdb_driver::repeats::{Repeats, SourceKey};
use irdb_driver::run::Run;
use irdb_driver::words::word;

use super::Build;
use super::folder::Series;
use super::notes::{Note, Place, Story};
use super::numbers::counted;
use super::site::Site;
use crate::args::ReportArgs;

/// More would make the first page slow to open.
const MAX_FINDINGS: usize = 1000;

pub struct Findings {
    /// The gravest first.
    pub notes: Vec<Note>,
    pub errors: usize,
    pub warnings: usize,
    /// `None` if notes were not looked for.
    pub remarks: Option<usize>,
    pub optimized_files: usize,
    /// A sentence on those that the project has accepted.
    pub accepted: Option<String>,
}

struct Found {
    file: FileId,
    function: Option<FunctionId>,
    /// In a log, the pass that brought it.
    pass: Option<String>,
    finding: Finding,
}

impl Findings {
    pub fn gather(
        run: &mut Run,
        site: &mut Site,
        build: &Build,
        triage: &Triage,
        args: &ReportArgs,
    ) -> Result<Findings, Failure> {
        let mut all = Vec::new();
        let mut optimized_files = 0;
        let mut changes = HashMap::new();
        for &file in &build.files {
            let snapshot = run.db.read();
            changes.insert(file, Changes::of(&snapshot, file)?);
            for finding in snapshot.file_findings(file)? {
                all.push(Found { file, function: None, pass: None, finding });
            }
            optimized_files += usize::from(snapshot.is_optimized(file)?);
        }
        let job = |snapshot: &Snapshot, function| Ok(triage.findings(snapshot, function)?);
        let mut functions = with_earlier_dumps(&run.db.read(), build, &changes)?;
        if run.keeps_results() && args.function.is_none() && !changes.values().any(Changes::is_log)
        {
            let with_findings =
                run.functions_with_findings(&build.files, triage.least_to_check())?;
            let with_findings: HashSet<_> = with_findings.into_iter().collect();
            functions.retain(|function| with_findings.contains(function));
        }
        let mut new_faults = HashMap::new();
        let mut gave_up = 0;
        let mut accepted = AcceptedCount::new(run);
        run.sweep_findings(&functions, job, |_, function, triaged| {
            let file = function.file();
            accepted.add(file, &triaged.accepted);
            gave_up += usize::from(triaged.gave_up);
            let mut findings = triaged.reported;
            let log = new_faults.entry(file).or_insert_with(|| NewFaults::new(&changes[&file]));
            log.drop_repeats(function, &mut findings, |finding| finding.code);
            for finding in findings {
                let pass = changes[&file].subject(function).pass;
                all.push(Found { file, function: Some(function), pass, finding });
            }
            Ok(())
        })?;

        if gave_up > 0 {
            let functions = counted(gave_up, "function");
            site.leave_out(format!(
                "Some paths of {functions}, where irdb gave up. `--all` names each in a `gave-up` note."
            ));
        }
        if run.project_folder().is_some() {
            let mut repeats = Repeats::default();
            all.retain(|found| !repeats.is_repeat(found.file, SourceKey::of(&found.finding)));
        }

        let has_seen_all = args.function.is_none()
            && !args.program.separate
            && run.left_out().is_empty()
            && all.iter().all(|found| found.finding.severity != Severity::Error);
        if has_seen_all {
            for (file, finding) in triage.unused_comments(&run.db.read(), &build.files)? {
                all.push(Found { file, function: None, pass: None, finding });
            }
        }

        let count = |severity| all.iter().filter(|it| it.finding.severity == severity).count();
        let errors = count(Severity::Error);
        let warnings = count(Severity::Warning);
        let remarks = if args.all { Some(count(Severity::Note)) } else { None };
        if all.len() > MAX_FINDINGS {
            let rest = counted(all.len() - MAX_FINDINGS, "finding");
            site.leave_out(format!("The mildest {rest}. `irdb check` lists them all."));
        }
        all.sort_by_key(|found| found.finding.severity);
        all.truncate(MAX_FINDINGS);

        let snapshot = run.db.read();
        let mut namesakes = HashMap::new();
        let mut notes = Vec::new();
        for found in all {
            let page = page_name(&snapshot, &found, &mut namesakes)?;
            notes.push(note(&snapshot, found, page)?);
        }
        Ok(Findings {
            notes,
            errors,
            warnings,
            remarks,
            optimized_files,
            accepted: accepted.sentence(),
        })
    }
}

/// The build's functions, each of a log as all the dumps that changed it. A later pass can hide a fault.
fn with_earlier_dumps(
    snapshot: &Snapshot,
    build: &Build,
    changes: &HashMap<FileId, Changes>,
) -> irdb::Result<Vec<FunctionId>> {
    let name = |function| snapshot.function_info(function).map(|info| info.name);
    let mut functions = Vec::new();
    for chosen in build.functions.chunk_by(|one, next| one.file() == next.file()) {
        let file = chosen[0].file();
        if !changes[&file].is_log() {
            functions.extend(chosen);
            continue;
        }
        let names = chosen.iter().map(|&it| name(it)).collect::<irdb::Result<HashSet<_>>>()?;
        let mut dumps = snapshot.functions(file)?;
        changes[&file].drop_unchanged(&mut dumps);
        for dump in dumps {
            if names.contains(&name(dump)?) {
                functions.push(dump);
            }
        }
    }
    Ok(functions)
}

/// It holds no line, so that a link to a finding lasts while its code moves.
fn page_name(
    snapshot: &Snapshot,
    found: &Found,
    namesakes: &mut HashMap<String, usize>,
) -> irdb::Result<String> {
    let function = found.function.map(|it| snapshot.function_info(it)).transpose()?;
    let subject =
        format!("{} {}", found.finding.code, function.map_or(String::new(), |it| it.name));
    let count = namesakes.entry(subject.clone()).or_default();
    *count += 1;
    Ok(Series::Finding.page_name(&format!("{count} {subject}")))
}

fn note(snapshot: &Snapshot, found: Found, page: String) -> irdb::Result<Note> {
    let Found { file, function, pass, finding } = found;
    // An error is a fault of the IR, and not of the line that it was compiled from.
    let source = finding.source.as_ref().filter(|_| finding.severity != Severity::Error);
    let frames = source.into_iter().flat_map(|it| it.frame.iter().chain(&it.inlined_at)).cloned();
    let place = Place::new(snapshot, file, function, finding.span, frames)?;
    let is_on_source = place.frame.is_some();
    let mut message = if is_on_source { finding.source_message() } else { finding.message.clone() };
    if let Some(pass) = pass {
        message += &format!(" (after `{pass}`)");
    }

    let before = finding.steps_before.unwrap_or(0);
    let story = Story {
        page,
        step: before + 1,
        steps: finding.related.len() + 1,
        is_path: finding.steps_before.is_some(),
        code: finding.code,
    };
    let mut steps = Vec::new();
    for (nth, related) in finding.related.iter().enumerate() {
        let story = Story { step: if nth < before { nth + 1 } else { nth + 2 }, ..story.clone() };
        steps.push(step(snapshot, file, related, is_on_source, story)?);
    }
    Ok(Note {
        kind: word(&finding.severity),
        subject: Some(finding.code.to_string()),
        text: plain(&message).into(),
        figures: None,
        story: Some(story),
        place,
        steps,
    })
}

fn step(
    snapshot: &Snapshot,
    home: FileId,
    related: &Related,
    is_on_source: bool,
    story: Story,
) -> irdb::Result<Note> {
    let step = snapshot.source_step(home, related)?;
    let function = snapshot.function_at(step.file, related.span.start)?;
    let message = if is_on_source { step.message() } else { related.message.clone() };
    let frames = if is_on_source { step.frames } else { Vec::new() };
    Ok(Note {
        kind: "step".into(),
        subject: None,
        text: plain(&message).into(),
        figures: None,
        story: Some(story),
        place: Place::new(snapshot, step.file, function, related.span, frames)?,
        steps: Vec::new(),
    })
}
