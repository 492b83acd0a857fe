//! Goes through the functions that hold a source file's code, for its findings and then its hints.
//! Findings need only those functions and their callees, but hints need the whole program.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb::render::SourceStep;
use irdb::settings::Triage;
use irdb::{FileId, Finding, Frame, FunctionId, Retention, Severity, Snapshot};
use irdb_driver::failure::unless_broken;

use super::build::{Build, Origin, Origins};
use super::marks::{Checked, Hints, Place, SourceFinding, Step, is_hinted};
use super::versions::Compiled;

/// The editor's requests are answered between batches.
const BATCH_FUNCTIONS: usize = 32;

pub struct Survey {
    pub path: PathBuf,
    origins: Vec<Origin>,
    /// Whether the file has IR, but none from a text that is known.
    pub is_out_of_date: bool,
    /// The functions that each stage has yet to do.
    to_cost: VecDeque<FunctionId>,
    to_check: VecDeque<FunctionId>,
    /// Each is `None` if it is not wanted, or is handed over.
    hints: Option<Vec<Hints>>,
    findings: Option<Vec<SourceFinding>>,
}

#[derive(Clone, Copy)]
pub struct Wants {
    pub hints: bool,
    pub findings: bool,
}

pub enum Progress {
    Working,
    Checked(Checked),
    Hints(Vec<Hints>),
}

/// A finding, with the source of each of its related places.
struct Traced {
    finding: Finding,
    steps: Vec<SourceStep>,
}

impl Survey {
    pub fn start(build: &mut Build, path: &Path, wants: Wants) -> irdb::Result<Survey> {
        let Origins { known, unknown } = build.origins(path);
        // A finding near its place is better than none. A hint is not.
        let is_out_of_date = known.is_empty() && !unknown.is_empty();
        let origins = if is_out_of_date { unknown } else { known };
        let gives_hints = wants.hints && !is_out_of_date;
        let mut functions = Vec::new();
        let mut hints = Vec::new();
        for Origin { file, recorded, source } in &origins {
            // A version without costs is listed too, since its lines still have IR.
            if gives_hints {
                hints_of(&mut hints, source);
            }
            functions.extend(build.db.read().functions_from(*file, recorded, 1..=u32::MAX)?);
        }
        functions.sort_unstable();
        functions.dedup();
        let queue = |is_wanted| if is_wanted { functions.clone().into() } else { VecDeque::new() };
        Ok(Survey {
            path: path.into(),
            is_out_of_date,
            origins,
            to_cost: queue(gives_hints),
            to_check: queue(wants.findings),
            hints: wants.hints.then_some(hints),
            findings: wants.findings.then(Vec::new),
        })
    }

    pub fn owes_findings(&self) -> bool {
        self.findings.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.findings.is_none() && self.hints.is_none()
    }

    pub fn advance(&mut self, build: &mut Build) -> irdb::Result<Progress> {
        if !self.to_check.is_empty() {
            self.check_batch(build)?;
        } else if let Some(findings) = self.findings.take() {
            let mut texts: Vec<_> = self.origins.iter().map(|it| Arc::clone(&it.source)).collect();
            texts.dedup_by(|one, other| one.is_same(other));
            return Ok(Progress::Checked(Checked { findings, texts, failure: None }));
        } else if !self.to_cost.is_empty() {
            self.cost_batch(build)?;
        } else if let Some(hints) = self.hints.take() {
            return Ok(Progress::Hints(hints));
        }
        Ok(Progress::Working)
    }

    fn cost_batch(&mut self, build: &mut Build) -> irdb::Result<()> {
        let costs = build.costs()?;
        let functions = next_batch(&mut self.to_cost);
        let job = |snapshot: &Snapshot, function| unless_broken(costs.charges(snapshot, function));
        build.db.sweep(&functions, Retention::Keep, job, |function, charges| {
            for charge in charges.iter().flatten().filter(|charge| is_hinted(charge.estimate.kind))
            {
                // Inlined code costs on its own line, and on that of each call above it.
                for place in places_in(&self.origins, function.file(), &charge.frames) {
                    let hints = hints_of(self.hints.get_or_insert_default(), &place.source);
                    hints.lines.entry(place.line).or_default().add(&charge.estimate);
                }
            }
            Ok(())
        })
    }

    fn check_batch(&mut self, build: &mut Build) -> irdb::Result<()> {
        let functions = next_batch(&mut self.to_check);
        let mut found = Vec::new();
        let triage = &build.triage;
        let job = |snapshot: &Snapshot, function| traced_findings(snapshot, function, triage);
        build.db.sweep(&functions, Retention::Keep, job, |function, all| {
            found.extend(all.into_iter().map(|traced| (function.file(), traced)));
            Ok(())
        })?;
        for (file, Traced { finding, steps }) in found {
            let Some(source) = &finding.source else { continue };
            let frames: Vec<_> = source.frame.iter().chain(&source.inlined_at).cloned().collect();
            let Some(place) = places_in(&self.origins, file, &frames).into_iter().next() else {
                continue;
            };
            let files = BTreeSet::from_iter(steps.iter().map(|step| step.file).chain([file]));
            let found = SourceFinding {
                severity: finding.severity,
                code: finding.code.name().into(),
                message: finding.message,
                place,
                units: files.into_iter().filter_map(|file| build.path_of(file).cloned()).collect(),
                steps: steps.into_iter().filter_map(|step| self.place_step(build, step)).collect(),
                is_earlier: false,
            };
            self.findings.get_or_insert_default().push(found);
        }
        Ok(())
    }

    /// On the innermost line of this file, or else on the innermost whose text is known.
    fn place_step(&self, build: &mut Build, step: SourceStep) -> Option<Step> {
        let message = step.message();
        let SourceStep { file, frames, .. } = step;
        let own = places_in(&self.origins, file, &frames).into_iter().next();
        let elsewhere = |frame| Place::new(build.source_of(file, frame)?, frame);
        let place = own.or_else(|| frames.iter().find_map(elsewhere))?;
        Some(Step { place, message })
    }
}

fn next_batch(queue: &mut VecDeque<FunctionId>) -> Vec<FunctionId> {
    queue.drain(..queue.len().min(BATCH_FUNCTIONS)).collect()
}

/// Those of an instruction's frames that are in the source file of `origins`.
pub fn places_in(origins: &[Origin], file: FileId, frames: &[Frame]) -> Vec<Place> {
    let mut places = Vec::new();
    for frame in frames {
        let path = frame.path();
        let is_meant = |origin: &&Origin| origin.file == file && origin.recorded == path;
        if let Some(origin) = origins.iter().find(is_meant) {
            places.extend(Place::new(Arc::clone(&origin.source), frame));
        }
    }
    places
}

/// After a partial build, files of IR disagree on the text of a header.
fn hints_of<'a>(versions: &'a mut Vec<Hints>, source: &Arc<Compiled>) -> &'a mut Hints {
    let known = versions.iter().position(|hints| hints.source.is_same(source));
    let nth = known.unwrap_or_else(|| {
        versions.push(Hints { source: Arc::clone(source), lines: BTreeMap::new() });
        versions.len() - 1
    });
    &mut versions[nth]
}

/// Errors are left out: they are faults of the IR, and not of its source.
fn traced_findings(
    snapshot: &Snapshot,
    function: FunctionId,
    triage: &Triage,
) -> irdb::Result<Vec<Traced>> {
    let mut all = Vec::new();
    let triaged = unless_broken(triage.findings(snapshot, function))?.unwrap_or_default();
    for mut finding in triaged.reported {
        if finding.severity == Severity::Error {
            continue;
        }
        let mut steps = Vec::new();
        for related in std::mem::take(&mut finding.related) {
            steps.extend(unless_broken(snapshot.source_step(function.file(), &related))?);
        }
        finding.message = finding.source_message();
        all.push(Traced { finding, steps });
    }
    Ok(all)
}
