//! The highest costs. All are ranked by their figures and lines alone, and only the winners are explained.

use irdb_costs::graph::Vertex;
use irdb_costs::places::{Line, with_places};
use irdb_costs::scope::Scope;
use irdb_ir::Detail;
use irdb_store::{Workers, spelled_as_in_json};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::charges::{Origin, Site};
use super::{CostRow, ProgramCosts};
use crate::facts::{CostKind, rounded};
use crate::queries::{Db, World};
use crate::{FunctionId, Result, Retention, Snapshot};

/// The costs of this many functions are held at a time.
const WAVE_FUNCTIONS: usize = 8192;
/// This many functions share a salsa database, which is dropped with all its results.
const PASSING_FUNCTIONS: usize = 32;

/// What to rank by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Measure {
    /// Size alone. Unknown sizes come last.
    Bytes,
    /// [`CostRow::weight`].
    Weight,
    /// [`CostRow::runs`].
    Runs,
    /// [`CostRow::total`].
    #[default]
    Total,
}

spelled_as_in_json!(Measure);

/// Which costs [`ProgramCosts::top`] ranks, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only this kind. Frames are listed only if they are asked for.
    pub kind: Option<CostKind>,
    /// What to rank by.
    pub by: Measure,
    /// At most this many rows.
    pub limit: Option<usize>,
    /// Only the costs in these functions.
    pub functions: Option<Vec<FunctionId>>,
}

/// A ranking.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Top {
    /// The highest comes first, and ties keep the order of file names and lines in the IR.
    pub rows: Vec<CostRow>,
    /// How many rows there are without the limit.
    pub costs: usize,
    /// How many functions were ranked.
    pub functions: usize,
    /// How many were left out for their errors.
    pub broken: usize,
}

/// A row that is not yet explained.
struct Candidate {
    site: Site,
    /// Which of the lines that pay for the site.
    payer: usize,
    line: Option<Line>,
    runs: f64,
    total: f64,
    sites: usize,
}

impl Measure {
    fn of(self, site: &Site, runs: f64, total: f64) -> f64 {
        match self {
            Measure::Bytes => site.bytes.map_or(-1.0, |bytes| bytes as f64),
            Measure::Weight => site.frequency * site.size,
            Measure::Runs => runs,
            Measure::Total => total,
        }
    }

    fn of_site(self, site: &Site) -> f64 {
        self.of(site, site.runs, site.runs * site.size)
    }

    /// Figures that differ only by rounding tie.
    fn of_row(self, row: &Candidate) -> std::cmp::Reverse<u64> {
        const DROPPED_BITS: u32 = 12;
        let score = self.of(&row.site, row.runs, row.total);
        let bits = (score.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
        std::cmp::Reverse(if score < 0.0 { 0 } else { bits + 1 })
    }
}

impl Candidate {
    fn new(site: Site, payer: usize, line: Option<Line>) -> Candidate {
        Candidate { site, payer, line, runs: site.runs, total: site.runs * site.size, sites: 1 }
    }

    fn absorb(&mut self, other: Candidate, by: Measure) {
        self.runs += other.runs;
        self.total += other.total;
        self.sites += 1;
        if by.of_site(&other.site) > by.of_site(&self.site) {
            self.site = other.site;
            self.payer = other.payer;
        }
    }
}

impl ProgramCosts {
    /// Ranks the costs. In any [`Scope`] but the first there is one row for each line and kind.
    ///
    /// Like [`Snapshot::program_costs`], this works on rayon's current pool.
    pub fn top(&self, snapshot: &Snapshot, selection: &Selection) -> Result<Top> {
        let graph = self.graph();
        let world = &snapshot.db.world;
        snapshot.with_workers(|workers| {
            let chosen = selection.functions.as_deref().unwrap_or(self.functions());
            let mut functions = workers.map(chosen, |&id| self.current_vertex(world, id))?;
            functions.sort_unstable();
            functions.dedup();
            let all = functions.len();
            functions.retain(|&function| !graph.summaries[function].is_broken);

            let mut top =
                Top { functions: functions.len(), broken: all - functions.len(), ..Top::default() };
            functions.retain(|&it| self.owner.may_own_code_in(graph.functions[it].file));
            let winners = self.rank(world, &functions, selection, workers, &mut top.costs)?;
            top.rows = self.explain_all(world, &winners, workers)?;
            Ok(top)
        })
    }

    fn rank(
        &self,
        world: &World,
        functions: &[Vertex],
        selection: &Selection,
        workers: Workers<'_>,
        count: &mut usize,
    ) -> Result<Vec<Candidate>> {
        let settle = |rows: &mut Vec<Candidate>| {
            rows.sort_by_key(|row| selection.by.of_row(row));
            rows.truncate(selection.limit.unwrap_or(usize::MAX));
        };
        let mut rows = Vec::<Candidate>::new();
        let mut places = FxHashMap::default();
        for wave in functions.chunks(WAVE_FUNCTIONS) {
            for candidate in self.candidates(world, wave, selection.kind, workers)? {
                let mut place = rows.len();
                if let Some(line) = &candidate.line {
                    place = *places.entry((line.clone(), candidate.site.kind)).or_insert(place);
                }
                match rows.get_mut(place) {
                    Some(row) => row.absorb(candidate, selection.by),
                    None => {
                        *count += 1;
                        rows.push(candidate);
                    }
                }
            }
            // A row with a line may still grow.
            if self.owner.scope == Scope::Everywhere {
                settle(&mut rows);
            }
        }
        settle(&mut rows);
        Ok(rows)
    }

    fn candidates(
        &self,
        world: &World,
        functions: &[Vertex],
        kind: Option<CostKind>,
        workers: Workers<'_>,
    ) -> Result<Vec<Candidate>> {
        let sites = match kind {
            Some(CostKind::Frame) => self.frames(functions),
            _ => workers.map(functions, |&it| Ok(self.sites(world, it, kind)))?.concat(),
        };
        let is_everywhere = self.owner.scope == Scope::Everywhere;
        if is_everywhere && self.owner.exclusions.is_empty() {
            return Ok(sites.into_iter().map(|site| Candidate::new(site, 0, None)).collect());
        }
        let mut holders: Vec<_> = sites.iter().map(|site| site.function).collect();
        holders.dedup();
        let needs_names = self.heap.has_derived || !self.heap.allocator_names.is_empty();
        let detail = if needs_names { Detail::Names } else { Detail::Lines };
        let lists = with_places(&world.store, self.graph(), &holders, detail, workers, |places| {
            let function = places.function;
            let first = sites.partition_point(|site| site.function < function);
            let mut candidates = Vec::new();
            for site in sites[first..].iter().take_while(|site| site.function == function) {
                for (nth, charged) in self.place(places, site).into_iter().enumerate() {
                    let site = site.paid_by(&charged, &self.owner);
                    let line = charged.payer.filter(|_| !is_everywhere).map(|(_, line)| line);
                    candidates.push(Candidate::new(site, nth, line));
                }
            }
            Ok(candidates)
        })?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// One site for each function that has a frame.
    fn frames(&self, functions: &[Vertex]) -> Vec<Site> {
        let mut sites = Vec::new();
        for &function in functions {
            let bytes = self.graph.digest(function).frame.bytes;
            if bytes > 0 {
                sites.push(Site {
                    function,
                    origin: Origin::Frame,
                    kind: CostKind::Frame,
                    bytes: Some(bytes),
                    size: bytes as f64,
                    frequency: 1.0,
                    runs: self.runs.entries[function],
                    runs_as_derived: None,
                });
            }
        }
        sites
    }

    /// Each function is visited once, however many winners it holds.
    fn explain_all(
        &self,
        world: &World,
        winners: &[Candidate],
        workers: Workers<'_>,
    ) -> Result<Vec<CostRow>> {
        let mut ranks = FxHashMap::<Vertex, Vec<usize>>::default();
        for (rank, winner) in winners.iter().enumerate() {
            ranks.entry(winner.site.function).or_default().push(rank);
        }
        let mut holders: Vec<_> = ranks.keys().copied().collect();
        holders.sort_unstable();
        let batches: Vec<_> =
            holders.chunks(holders.len().div_ceil(64).clamp(1, PASSING_FUNCTIONS)).collect();
        let lists = workers.map(&batches, |batch| {
            let alone = Workers { is_parallel: false, ..workers };
            let charges =
                with_places(&world.store, self.graph(), batch, Detail::Names, alone, |places| {
                    let mut charges = Vec::new();
                    for &rank in &ranks[&places.function] {
                        let Candidate { site, payer, .. } = winners[rank];
                        let charged = self.place(places, &site).into_iter().nth(payer);
                        charges
                            .push((rank, self.charge(world, site, charged.unwrap_or_default())?));
                    }
                    Ok(charges)
                })?;
            let snapshot = passing(world);
            let mut rows = Vec::new();
            for (rank, charge) in charges.into_iter().flatten() {
                let Candidate { runs, total, sites, .. } = winners[rank];
                let row = self.explain(&snapshot, &charge)?;
                rows.push((
                    rank,
                    CostRow { runs: rounded(runs), total: rounded(total), sites, ..row },
                ));
            }
            Ok(rows)
        })?;
        let mut rows: Vec<_> = lists.into_iter().flatten().collect();
        rows.sort_by_key(|&(rank, _)| rank);
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }
}

fn passing(world: &World) -> Snapshot {
    Snapshot::new(Db::scratch(world.clone(), Retention::Discard))
}
