//! The costs of a report.

use irdb::facts::CostKind;
use irdb::ranking::{CostRow, Measure, ProgramCosts, RunsBasis, Scope, Selection};
use irdb::render::plain;
use irdb::{FileId, Snapshot};
use irdb_driver::failure::Failure;
use irdb_driver::words::{COST_KINDS, word};
use serde::Serialize;

use super::Build;
use super::notes::{Figures, Note, Place};
use super::numbers::{count, counted};
use super::site::Site;
use crate::args::ReportArgs;

/// The costs of each kind that get a reason, which is what takes the time.
const MAX_EXPLAINED: usize = 1500;

#[derive(Serialize)]
pub struct Costs {
    /// The highest first.
    #[serde(skip)]
    pub notes: Vec<Note>,
    /// How many of each kind the first page lists.
    pub limit: usize,
    /// The kinds that the program has.
    pub counts: Vec<KindCount>,
    by: Measure,
    counts_runs: bool,
    basis: RunsBasis,
    is_scoped: bool,
}

#[derive(Serialize)]
pub struct KindCount {
    pub kind: String,
    count: usize,
}

impl Costs {
    /// Each kind is ranked alone, or the stack slots of a large program would crowd out its retains.
    pub fn gather(
        snapshot: &Snapshot,
        site: &mut Site,
        program: &ProgramCosts,
        build: &Build,
        args: &ReportArgs,
        scope: &Scope,
    ) -> Result<Costs, Failure> {
        let is_scoped = *scope != Scope::Everywhere;
        let by = args.by.unwrap_or(args.costs.default_measure(args.kind, is_scoped));
        let mut costs = Costs {
            notes: Vec::new(),
            limit: args.limit,
            counts: Vec::new(),
            by,
            counts_runs: matches!(by, Measure::Runs | Measure::Total),
            basis: program.basis(),
            is_scoped,
        };
        let mut selection = Selection::default();
        selection.by = by;
        selection.limit = Some(args.limit.max(MAX_EXPLAINED));
        selection.functions = Some(build.functions.clone());
        let kinds: Vec<CostKind> = match args.kind {
            Some(kind) => vec![kind],
            None => COST_KINDS.map(|(_, kind)| kind).into(),
        };
        let mut unexplained = 0;
        let mut broken = 0;
        for kind in kinds {
            selection.kind = Some(kind);
            let top = program.top(snapshot, &selection)?;
            unexplained += top.costs - top.rows.len();
            broken = top.broken;
            if top.costs > 0 {
                costs.counts.push(KindCount { kind: word(&kind), count: top.costs });
            }
            for row in top.rows {
                if let Some(file) = file_of(snapshot, build, &row)? {
                    costs.notes.push(costs.note(snapshot, file, row)?);
                }
            }
        }
        costs.notes.sort_by(|one, other| score(other).total_cmp(&score(one)));

        if unexplained > 0 {
            let shown = costs.notes.len();
            site.leave_out(format!(
                "The lowest {} of {}. `--under` and `--function` narrow the report.",
                counted(unexplained, "cost"),
                count(unexplained + shown),
            ));
        }
        if broken > 0 {
            site.leave_out(format!("The costs of {} with errors.", counted(broken, "function")));
        }
        Ok(costs)
    }

    fn note(&self, snapshot: &Snapshot, file: FileId, row: CostRow) -> irdb::Result<Note> {
        let cost = row.cost;
        let score = match self.by {
            Measure::Bytes => cost.estimate.bytes.unwrap_or(0) as f64,
            Measure::Weight => row.weight,
            Measure::Runs => row.runs,
            _ => row.total,
        };
        let source = cost.source.unwrap_or_default();
        let function = snapshot.function_at(file, cost.span.start)?;
        Ok(Note {
            kind: word(&cost.estimate.kind),
            subject: source.variable.map(|variable| plain(&variable).into()),
            text: plain(&cost.why).into(),
            figures: Some(Figures {
                score,
                bytes: cost.estimate.bytes,
                runs: if self.counts_runs { row.runs } else { cost.estimate.freq },
                sites: row.sites,
            }),
            place: Place::new(snapshot, file, function, cost.span, source.frame)?,
            story: None,
            steps: Vec::new(),
        })
    }
}

/// Zero for a finding.
pub fn score(note: &Note) -> f64 {
    note.figures.as_ref().map_or(0.0, |figures| figures.score)
}

/// A file that is named beside a project is open twice, so the name alone does not settle it.
fn file_of(snapshot: &Snapshot, build: &Build, row: &CostRow) -> irdb::Result<Option<FileId>> {
    for &file in &build.files {
        if snapshot.file_name(file)? == row.file {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
