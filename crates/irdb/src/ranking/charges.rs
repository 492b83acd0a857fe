//! One function's costs, with those that it pays through calls.

use std::ops::Range;

use irdb_analysis::costs::SiteKind;
use irdb_costs::graph::{Callee, Link, Vertex};
use irdb_costs::places::{Charged, Places, with_places};
use irdb_costs::scope::{Owner, Scope};
use irdb_ir::Detail;
use irdb_store::Workers;

use super::ProgramCosts;
use crate::facts::{CostEstimate, CostKind, rounded};
use crate::queries::World;
use crate::{Error, Frame, FunctionId, InstructionKey, Language, Result, Snapshot};

/// What a size that is known only at run time counts as. Such a buffer is seldom tiny, and it must
/// not rank below every small object of a known size.
pub const ASSUMED_BYTES: u32 = 256;

/// A cost of one instruction, or of the allocations that a call leads to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Charge {
    /// The instruction.
    pub instruction: InstructionKey,
    /// Its kind, its size, and how often it runs for each call of its function.
    pub estimate: CostEstimate,
    /// How often the cost is paid in the whole program. For a call, that counts the allocations.
    pub runs: f64,
    /// Where the instruction was written, followed by the calls that it was inlined at.
    pub frames: Vec<Frame>,
    /// Which of the frames the [`Scope`] charges. `None` without debug information.
    pub charged: Option<usize>,
    /// The demangled names from the callee down to the allocator, along a shortest chain. `…` stands
    /// for the middle of one of more than 32 calls.
    pub via: Vec<String>,
    /// The first of those, if the program defines it.
    pub callee: Option<FunctionId>,
    pub(super) site: Site,
}

impl Charge {
    /// The place that pays.
    pub fn frame(&self) -> Option<&Frame> {
        self.frames.get(self.charged?)
    }
}

/// A cost without its places and names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Site {
    pub function: Vertex,
    pub origin: Origin,
    pub kind: CostKind,
    pub bytes: Option<u64>,
    /// What it counts as in a ranking.
    pub size: f64,
    pub frequency: f64,
    pub runs: f64,
    /// What is left of those for a line of derived code, once the lines that call it have taken theirs.
    pub runs_as_derived: Option<f64>,
}

impl Site {
    /// This site, with only the runs that are charged to the given line.
    pub fn paid_by(self, charged: &Charged, owner: &Owner) -> Site {
        match self.runs_as_derived {
            Some(runs) if charged.is_derived() => {
                Site { runs: if charged.at_caller(owner).is_some() { 0.0 } else { runs }, ..self }
            }
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    /// The nth of the function's own costs.
    Own(usize),
    /// The nearest target of a call, or an instruction that allocates.
    Heap(Link),
    Frame,
}

impl ProgramCosts {
    /// A function's costs in the [`Scope`], in text order. Allocations that only serve a panic, a
    /// throw or an abort are left out. Where an allocator or derived code was inlined, one
    /// instruction is charged twice: to its line in there, and to the line that calls it.
    pub fn charges(&self, snapshot: &Snapshot, function: FunctionId) -> Result<Vec<Charge>> {
        let world = &snapshot.db.world;
        let vertex = self.current_vertex(world, function)?;
        if self.graph().summaries[vertex].is_broken {
            return Err(Error::Broken);
        }
        let alone = Workers { is_parallel: false, is_cancelled: &|| false };
        let lists =
            with_places(&world.store, self.graph(), &[vertex], Detail::Names, alone, |places| {
                let mut charges = Vec::new();
                for site in self.sites(world, vertex, None) {
                    for charged in self.place(places, &site) {
                        charges.push(self.charge(
                            world,
                            site.paid_by(&charged, &self.owner),
                            charged,
                        )?);
                    }
                }
                Ok(charges)
            })?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// In text order, whether or not the scope has them.
    pub(super) fn sites(
        &self,
        world: &World,
        function: Vertex,
        only: Option<CostKind>,
    ) -> Vec<Site> {
        let graph = self.graph();
        let digest = graph.digest(function);
        let is_sil = world
            .store
            .entry(graph.functions[function].file)
            .is_ok_and(|file| file.language == Language::Sil);
        let mut sites = Vec::new();
        for (nth, own) in digest.own.iter().enumerate() {
            // A retain has no size, and SIL gives none to a stack slot.
            let (kind, assumed) = match own.kind {
                SiteKind::Heap => continue,
                SiteKind::Retain => (CostKind::Retain, 1.0),
                SiteKind::Stack if is_sil => (CostKind::Stack, 1.0),
                SiteKind::Stack => (CostKind::Stack, f64::from(ASSUMED_BYTES)),
                SiteKind::Copy => (CostKind::Copy, f64::from(ASSUMED_BYTES)),
            };
            if only.is_none_or(|only| only == kind) {
                let uses = if own.serves_failure { 0.0 } else { own.frequency.min(1e100) };
                sites.push(Site {
                    function,
                    origin: Origin::Own(nth),
                    kind,
                    bytes: own.bytes,
                    size: own.bytes.map_or(assumed, |bytes| bytes as f64),
                    frequency: own.frequency,
                    runs: self.runs.entries[function] * uses,
                    runs_as_derived: None,
                });
            }
        }
        if only.is_none_or(|only| only == self.followed) {
            self.add_heap_sites(function, &mut sites);
        }
        sites.sort_by_key(|site| self.statement(site).0);
        sites
    }

    fn add_heap_sites(&self, function: Vertex, sites: &mut Vec<Site>) {
        let (graph, heap) = (self.graph(), &self.heap);
        let assumed = if self.followed == CostKind::Heap { f64::from(ASSUMED_BYTES) } else { 1.0 };
        let is_everywhere = self.owner.scope == Scope::Everywhere;
        for targets in graph.calls_of(function) {
            let allocating = || targets.iter().filter(|&link| heap.distance(link).is_some());
            let Some(nearest) = allocating().min_by_key(|&link| heap.distance(link)) else {
                continue;
            };
            if !is_everywhere && !heap.is_paid[nearest] {
                continue;
            }
            let mut bytes = heap.bytes[nearest];
            if allocating().any(|link| heap.bytes[link] != bytes) {
                bytes = None;
            }
            let runs = |link| self.runs.calls[link] * self.runs.rate(heap, link);
            let all_runs = allocating().map(runs).sum::<f64>().min(1e200);
            sites.push(Site {
                function,
                origin: Origin::Heap(nearest),
                kind: self.followed,
                bytes,
                size: bytes.map_or(assumed, |bytes| bytes as f64),
                frequency: graph.call(nearest).frequency,
                runs: all_runs,
                runs_as_derived: Some(if heap.is_claimed[function] { 0.0 } else { all_runs }),
            });
        }
    }

    /// A site's instruction, and the text that has its source line.
    fn statement(&self, site: &Site) -> (irdb_ir::InstId, &Range<u32>) {
        let digest = self.graph().digest(site.function);
        match site.origin {
            Origin::Own(nth) => (digest.own[nth].inst, &digest.own[nth].statement),
            Origin::Heap(link) => {
                (self.graph().call(link).inst, &self.graph().call(link).statement)
            }
            Origin::Frame => (irdb_ir::Id::at(0), &digest.header),
        }
    }

    /// Each line that pays for a site. Inlined allocators and derived code are seen only with [`Detail::Names`].
    pub(super) fn place(&self, places: &mut Places<'_>, site: &Site) -> Vec<Charged> {
        let mut all = Vec::from_iter(places.charge(&self.owner, self.statement(site).1));
        while site.kind == self.followed
            && let Some(inner @ Charged { spots, payer: Some((nth, _)) }) = all.last()
            && let Some(name) = &spots[*nth].function
            && (self.heap.allocator_names.contains(&**name) || inner.is_derived())
            && let Some(caller) = inner.at_caller(&self.owner)
        {
            all.push(caller);
        }
        all
    }

    pub(super) fn charge(&self, world: &World, site: Site, charged: Charged) -> Result<Charge> {
        let graph = self.graph();
        let mut via = Vec::new();
        let mut callee = None;
        if let Origin::Heap(first) = site.origin {
            let chain = self.heap.chain(graph, first);
            for (nth, &link) in chain.links.iter().enumerate() {
                if chain.is_cut && nth + 1 == chain.links.len() {
                    via.push("…".into());
                }
                if graph.edges[link].callee != Callee::None {
                    via.push(graph.readable(&world.store, graph.edges[link].callee)?);
                }
            }
            if let Callee::Defined(vertex) = graph.edges[first].callee {
                callee = Some(graph.functions[vertex]);
            }
        }
        let function = graph.functions[site.function];
        Ok(Charge {
            instruction: InstructionKey { function, inst: self.statement(&site).0 },
            estimate: CostEstimate {
                kind: site.kind,
                bytes: site.bytes,
                freq: rounded(site.frequency),
            },
            runs: rounded(site.runs),
            frames: charged.spots.iter().map(Frame::from).collect(),
            charged: charged.payer.map(|(nth, _)| nth),
            via,
            callee,
            site,
        })
    }
}
