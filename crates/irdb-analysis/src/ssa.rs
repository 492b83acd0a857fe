//! Sparse SSA construction for variables that are read and written at known points.
//!
//! Each variable is solved alone. Its writes and their iterated dominance frontier cut the dominator
//! tree's preorder into intervals, so the version at the end of any block is one binary search away.
//! A phi is made only when a read reaches it. No state is kept for a block that a variable does not touch.
//!
//! ```text
//! entry: write            preorder:  entry  left  right  join
//! left:  write            nearest:   entry  left  entry  join
//! right:
//! join:  read             a phi of the versions at the ends of left and of right
//! ```
//!
//! An interpreter's cases all meet in one block, where each case's own variables have a phi. So a phi
//! of a *wide* join has an input for each stretch of the preorder, and not for each predecessor.

use irdb_ir::{BlockId, Body, Id, Lists, Table, cancellation, footprint, id_type};
use rustc_hash::FxHashMap;

use crate::control::Cfg;

/// A join with more predecessors is wide.
const MAX_NARROW: usize = 16;

id_type! {
    pub VariableId
}
id_type! {
    pub EventId
}
id_type! {
    pub PhiId
}
id_type! {
    /// What a variable holds at some point: its initial contents, an event's write, or a phi.
    pub Version
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub variable: VariableId,
    pub block: BlockId,
    /// An event that does both reads first.
    pub reads: bool,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Initial,
    Event(EventId),
    Phi(PhiId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phi {
    pub variable: VariableId,
    pub block: BlockId,
    first_input: u32,
    inputs: u32,
    /// At a wide join, its first entry in [`Ssa::stretches`].
    first_stretch: u32,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Ssa {
    /// What each event that reads finds.
    pub reaching: Table<EventId, Version>,
    pub phis: Table<PhiId, Phi>,
    inputs: Vec<Option<Version>>,
    /// For each input at a wide join, the place in the preorder from which it holds.
    stretches: Vec<u32>,
}

footprint!(Ssa: reaching, phis, inputs, stretches);

impl Ssa {
    /// `events` are in the order of [`Cfg::insts`].
    pub fn build(body: &Body, cfg: &Cfg, variables: usize, events: &Table<EventId, Event>) -> Ssa {
        let ssa = Ssa { reaching: Table::filled(events.len(), Version::at(0)), ..Ssa::default() };
        let mut builder =
            Builder { body, cfg, events, ssa, frontiers: None, scratch: Scratch::default() };
        let by_variable =
            Lists::group(variables, events.iter().map(|(id, event)| (event.variable, id)));
        for variable in (0..variables).map(VariableId::at) {
            cancellation::poll();
            builder.solve(variable, &by_variable[variable]);
        }
        builder.ssa
    }

    pub fn version_count(&self) -> usize {
        1 + self.reaching.len() + self.phis.len()
    }

    pub fn written_by(&self, event: EventId) -> Version {
        Version::at(1 + event.index())
    }

    pub fn merged_by(&self, phi: PhiId) -> Version {
        Version::at(1 + self.reaching.len() + phi.index())
    }

    #[inline]
    pub fn origin(&self, version: Version) -> Origin {
        match version.index().checked_sub(1) {
            None => Origin::Initial,
            Some(event) if event < self.reaching.len() => Origin::Event(EventId::at(event)),
            Some(phi) => Origin::Phi(PhiId::at(phi - self.reaching.len())),
        }
    }

    /// The versions that a phi merges. One may come several times.
    pub fn inputs(&self, phi: PhiId) -> impl Iterator<Item = Version> + Clone {
        self.stored_inputs(phi).iter().flatten().copied()
    }

    /// What comes from the `nth` predecessor of the phi's block; `None` if that is unreachable.
    pub fn input(&self, cfg: &Cfg, phi: PhiId, nth: usize) -> Option<Version> {
        let inputs = self.stored_inputs(phi);
        let predecessors = &cfg.predecessors[self.phis[phi].block];
        if predecessors.len() <= MAX_NARROW {
            return inputs[nth];
        }
        if !cfg.is_reachable(predecessors[nth]) {
            return None;
        }
        let place = cfg.dominators.subtree(predecessors[nth]).start;
        let starts = &self.stretches[self.phis[phi].first_stretch as usize..][..inputs.len()];
        inputs[starts.partition_point(|&start| start <= place) - 1]
    }

    fn stored_inputs(&self, phi: PhiId) -> &[Option<Version>] {
        &self.inputs[self.phis[phi].first_input as usize..][..self.phis[phi].inputs as usize]
    }
}

/// A block in which the current variable is written or merged.
#[derive(Clone, Copy)]
struct Site {
    block: BlockId,
    last_write: Option<EventId>,
    merges: bool,
    phi: Option<PhiId>,
}

#[derive(Default)]
struct Scratch {
    /// Reads with no earlier write in their block.
    exposed: Vec<EventId>,
    sites: Vec<Site>,
    /// For each block, the last variable with a site there, and that site.
    site_of: Table<BlockId, Option<(VariableId, u32)>>,
    /// From each place in the preorder on, the nearest dominating site.
    intervals: Vec<(u32, Option<u32>)>,
    open: Vec<u32>,
    sorted: Vec<(u32, u32)>,
    /// For each wide join, the places of its reachable predecessors in the preorder, sorted.
    arrivals: FxHashMap<BlockId, Vec<u32>>,
}

struct Builder<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    events: &'a Table<EventId, Event>,
    ssa: Ssa,
    frontiers: Option<Lists<BlockId, BlockId>>,
    scratch: Scratch,
}

impl Builder<'_> {
    fn solve(&mut self, variable: VariableId, events: &[EventId]) {
        let Scratch { exposed, sites, .. } = &mut self.scratch;
        exposed.clear();
        sites.clear();
        for &id in events {
            let Event { block, reads, writes, .. } = self.events[id];
            let here = sites.last_mut().filter(|site| site.block == block);
            match here.as_ref().and_then(|site| site.last_write) {
                Some(write) => self.ssa.reaching[id] = self.ssa.written_by(write),
                None if reads => exposed.push(id),
                None => {}
            }
            match here {
                Some(site) if writes => site.last_write = Some(id),
                None if writes => {
                    sites.push(Site { block, last_write: Some(id), merges: false, phi: None })
                }
                _ => {}
            }
        }
        if exposed.is_empty() || sites.is_empty() {
            return;
        }
        // One write above all reads is the usual case, and needs no phi.
        if let [Site { block, last_write: Some(write), .. }] = sites[..] {
            let is_below = |&read: &EventId| {
                self.events[read].block != block
                    && self.cfg.dominators.dominates(block, self.events[read].block)
            };
            if exposed.iter().all(is_below) {
                for &read in exposed.iter() {
                    self.ssa.reaching[read] = self.ssa.written_by(write);
                }
                return;
            }
        }
        self.place_merges(variable);
        self.cut_intervals();
        let mut next_phi = self.ssa.phis.len();
        for nth in 0..self.scratch.exposed.len() {
            let read = self.scratch.exposed[nth];
            self.ssa.reaching[read] = self.at_start(variable, self.events[read].block);
        }
        while next_phi < self.ssa.phis.len() {
            self.find_inputs(variable, PhiId::at(next_phi));
            next_phi += 1;
        }
    }

    fn find_inputs(&mut self, variable: VariableId, phi: PhiId) {
        let cfg = self.cfg;
        let join = self.ssa.phis[phi].block;
        let first_input = self.ssa.inputs.len();
        if cfg.predecessors[join].len() > MAX_NARROW {
            self.ssa.phis[phi].first_stretch = self.ssa.stretches.len() as u32;
            self.add_stretches(variable, join);
        } else {
            for &before in &cfg.predecessors[join] {
                let input = cfg.is_reachable(before).then(|| self.at_end(variable, before));
                self.ssa.inputs.push(input);
            }
        }
        self.ssa.phis[phi].first_input = first_input as u32;
        self.ssa.phis[phi].inputs = (self.ssa.inputs.len() - first_input) as u32;
    }

    /// Adds an input for each interval that holds a predecessor of a wide join.
    fn add_stretches(&mut self, variable: VariableId, join: BlockId) {
        let cfg = self.cfg;
        let arrivals = self.scratch.arrivals.remove(&join).unwrap_or_else(|| arrivals(cfg, join));
        let mut rest = &arrivals[..];
        while let Some(&place) = rest.first() {
            let interval = self.interval_at(place);
            let version = self.version_in(variable, interval);
            self.ssa.inputs.push(Some(version));
            self.ssa.stretches.push(place);
            let Some(&(end, _)) = self.scratch.intervals.get(interval + 1) else { break };
            rest = &rest[rest.partition_point(|&place| place < end)..];
        }
        self.scratch.arrivals.insert(join, arrivals);
    }

    /// Adds a site for each block in the iterated dominance frontier of the writes.
    fn place_merges(&mut self, variable: VariableId) {
        let Scratch { sites, site_of, .. } = &mut self.scratch;
        let frontiers = self.frontiers.get_or_insert_with(|| {
            *site_of = Table::filled(self.body.blocks.len(), None);
            frontiers(self.body, self.cfg)
        });
        for (site, nth) in sites.iter().zip(0..) {
            site_of[site.block] = Some((variable, nth));
        }
        let mut next = 0;
        while let Some(&Site { block, .. }) = sites.get(next) {
            next += 1;
            for &join in &frontiers[block] {
                cancellation::poll();
                match site_of[join] {
                    Some((owner, site)) if owner == variable => sites[site as usize].merges = true,
                    _ => {
                        site_of[join] = Some((variable, sites.len() as u32));
                        sites.push(Site { block: join, last_write: None, merges: true, phi: None });
                    }
                }
            }
        }
    }

    /// Subtrees nest like brackets, so a stack of the open ones gives the nearest site everywhere.
    fn cut_intervals(&mut self) {
        let Scratch { sites, intervals, open, sorted, .. } = &mut self.scratch;
        let subtree = |site: u32| self.cfg.dominators.subtree(sites[site as usize].block);
        sorted.clear();
        sorted.extend((0..sites.len() as u32).map(|site| (subtree(site).start, site)));
        sorted.sort_unstable();
        intervals.clear();
        intervals.push((0, None));
        for next in sorted.iter().map(Some).chain([None]) {
            while let Some(closed) =
                open.pop_if(|&mut site| next.is_none_or(|&(start, _)| subtree(site).end <= start))
            {
                intervals.push((subtree(closed).end, open.last().copied()));
            }
            if let Some(&(start, site)) = next {
                intervals.push((start, Some(site)));
                open.push(site);
            }
        }
    }

    fn at_start(&mut self, variable: VariableId, block: BlockId) -> Version {
        match self.scratch.site_of[block] {
            Some((owner, site))
                if owner == variable && self.scratch.sites[site as usize].merges =>
            {
                self.phi(variable, site)
            }
            _ => self
                .cfg
                .dominators
                .parent(block)
                .map_or(Version::at(0), |above| self.at_end(variable, above)),
        }
    }

    fn at_end(&mut self, variable: VariableId, block: BlockId) -> Version {
        self.version_in(variable, self.interval_at(self.cfg.dominators.subtree(block).start))
    }

    fn interval_at(&self, place: u32) -> usize {
        self.scratch.intervals.partition_point(|&(start, _)| start <= place) - 1
    }

    /// What the variable holds at the end of each block of an interval.
    fn version_in(&mut self, variable: VariableId, interval: usize) -> Version {
        let Some(site) = self.scratch.intervals[interval].1 else { return Version::at(0) };
        match self.scratch.sites[site as usize].last_write {
            Some(write) => self.ssa.written_by(write),
            None => self.phi(variable, site),
        }
    }

    fn phi(&mut self, variable: VariableId, site: u32) -> Version {
        let Site { block, phi, .. } = &mut self.scratch.sites[site as usize];
        let phi = *phi.get_or_insert_with(|| {
            self.ssa.phis.push(Phi {
                variable,
                block: *block,
                first_input: 0,
                inputs: 0,
                first_stretch: 0,
            })
        });
        self.ssa.merged_by(phi)
    }
}

fn arrivals(cfg: &Cfg, join: BlockId) -> Vec<u32> {
    let reachable = cfg.predecessors[join].iter().filter(|&&before| cfg.is_reachable(before));
    let mut places: Vec<_> =
        reachable.map(|&before| cfg.dominators.subtree(before).start).collect();
    places.sort_unstable();
    places
}

/// Dominance frontiers, by walking up the tree from each predecessor of each join.
fn frontiers(body: &Body, cfg: &Cfg) -> Lists<BlockId, BlockId> {
    let mut pairs = Vec::with_capacity(body.edges.len());
    let mut latest = Table::filled(body.blocks.len(), None);
    for &join in &cfg.order {
        let stop = cfg.dominators.parent(join);
        for &before in cfg.predecessors[join].iter().filter(|&&before| cfg.is_reachable(before)) {
            cancellation::poll();
            let mut runner = Some(before);
            while let Some(block) =
                runner.filter(|&block| Some(block) != stop && latest[block] != Some(join))
            {
                latest[block] = Some(join);
                pairs.push((block, join));
                runner = cfg.dominators.parent(block);
            }
        }
    }
    Lists::group(body.blocks.len(), pairs.iter().copied())
}
