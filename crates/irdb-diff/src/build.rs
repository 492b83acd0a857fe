//! One of the two builds.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use irdb::facts::CostKind;
use irdb::ranking::{CostRow, Measure, ProgramCosts, Scope, Selection};
use irdb::settings::Config;
use irdb::{FileId, FunctionId, Snapshot};
use irdb_driver::args::CostArgs;
use irdb_driver::args::{self, Options};
use irdb_driver::costs::program_costs;
use irdb_driver::errors::report_file_errors;
use irdb_driver::failure::{Failure, unless_broken};
use irdb_driver::inputs::selected;
use irdb_driver::run::Run;
use irdb_project::{Kind, Mode};

use super::outline::Outline;
use super::sites::{Origin, Site, merged};
use crate::args::DiffArgs;

/// The copies of a line look alike, so a few of them outline it.
const COPIES_TO_OUTLINE: usize = 4;

/// Each build has a database of its own, since the two define the same names.
pub struct Build {
    pub run: Run,
    pub files: Vec<FileId>,
    pub has_file_errors: bool,
    /// How many functions were left out for their errors.
    pub broken: usize,
}

/// A site that is to be shown, by one of its costs.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub site: &'a Site,
    pub cost: usize,
}

impl Build {
    pub fn open(
        path: &Path,
        args: &DiffArgs,
        options: &Options,
        config: &Config,
    ) -> Result<Build, Failure> {
        let mut run = Run::configured(options, config)?;
        run.use_cache(&[path.into()], &args.build);
        let paths = run.gather(&[path.into()], &args.build, mode(args))?;
        if run.is_partly_read() {
            // The costs in it would seem to have been added or removed.
            return Err(Failure::Usage(
                "a build cannot be compared unless all of it is read".into(),
            ));
        }
        let files = run.open_linked(&paths).into_iter().collect::<irdb::Result<Vec<_>>>()?;
        let mut has_file_errors = false;
        for &file in &files {
            has_file_errors |= report_file_errors(&run.db.read(), file)?;
        }
        Ok(Build { run, files, has_file_errors, broken: 0 })
    }

    pub fn costs(
        &mut self,
        args: &DiffArgs,
        scope: Scope,
        kind: CostKind,
    ) -> Result<ProgramCosts, Failure> {
        let cost_args =
            CostArgs { under: None, profile: None, allocators: args.allocators.clone() };
        program_costs(&mut self.run, &self.files, &cost_args, scope, Some(kind))
    }

    /// The functions that `--function` picks, which may be none in one build.
    pub fn named(&self, pattern: &str) -> Result<HashSet<FunctionId>, Failure> {
        let wanted = args::Selection { function: Some(pattern.into()), at: None };
        match selected(&self.run.db.read(), &self.files, &wanted) {
            Err(Failure::Usage(_)) => Ok(HashSet::new()),
            found => Ok(HashSet::from_iter(found?)),
        }
    }

    pub fn sites(
        &mut self,
        costs: &ProgramCosts,
        kinds: &[CostKind],
    ) -> Result<Vec<Site>, Failure> {
        let job = |snapshot: &Snapshot, function| {
            let Some(charges) = unless_broken(costs.charges(snapshot, function))? else {
                return Ok(None);
            };
            let name = snapshot.function_info(function)?.demangled.into();
            let mut sites = Vec::new();
            for (nth, charge) in charges.iter().enumerate() {
                if kinds.contains(&charge.estimate.kind) {
                    sites.push(Site::of_charge(function, &name, nth, charge));
                }
            }
            Ok(Some(sites))
        };
        let mut sites = Vec::new();
        self.broken = 0;
        for found in self.run.collect(costs.functions(), job)? {
            match found {
                Some(found) => sites.extend(found),
                None => self.broken += 1,
            }
        }
        if kinds.contains(&CostKind::Frame) {
            sites.extend(self.frames(costs)?);
        }
        Ok(merged(sites))
    }

    fn frames(&self, costs: &ProgramCosts) -> Result<Vec<Site>, Failure> {
        let snapshot = self.run.db.read();
        let mut selection = Selection::default();
        selection.kind = Some(CostKind::Frame);
        selection.by = Measure::Bytes;
        let mut sites = Vec::new();
        for row in costs.top(&snapshot, &selection)?.rows {
            if let Some(file) = snapshot.file_named(&row.file)
                && let Some(holder) = snapshot.function_at(file, row.cost.span.start)?
            {
                sites.push(Site::of_frame(holder, row));
            }
        }
        Ok(sites)
    }

    /// Of the lines around these sites.
    pub fn outline<'a>(
        &mut self,
        costs: &ProgramCosts,
        sites: impl Iterator<Item = &'a Site>,
    ) -> Result<Outline, Failure> {
        let mut holders = HashSet::new();
        for site in sites.filter(|site| site.line > 0) {
            holders.extend(site.costs.iter().take(COPIES_TO_OUTLINE).map(|cost| cost.holder));
        }
        let mut functions = costs.functions().to_vec();
        functions.retain(|function| holders.contains(function));
        let mut outline = Outline::default();
        let job = |snapshot: &Snapshot, function| Ok(unless_broken(snapshot.sources(function))?);
        self.run.sweep(&functions, job, |_, _, statements| {
            outline.add(&statements.unwrap_or_default());
            Ok(())
        })?;
        Ok(outline)
    }

    /// A row for each site, in order. As in `top`, it has the runs of all the site's costs.
    pub fn rows(
        &mut self,
        costs: &ProgramCosts,
        wanted: &[Wanted<'_>],
    ) -> Result<Vec<CostRow>, Failure> {
        let mut needed = HashMap::<FunctionId, Vec<usize>>::new();
        for cost in wanted.iter().flat_map(|wanted| &wanted.site.costs) {
            if let Origin::Charge(nth) = cost.origin {
                needed.entry(cost.holder).or_default().push(nth);
            }
        }
        let mut functions = costs.functions().to_vec();
        functions.retain(|function| needed.contains_key(function));
        let job = |snapshot: &Snapshot, function| {
            let charges = costs.charges(snapshot, function)?;
            let mut rows = Vec::new();
            for &nth in &needed[&function] {
                rows.push(((function, nth), costs.explain(snapshot, &charges[nth])?));
            }
            Ok(rows)
        };
        let explained: HashMap<_, _> =
            self.run.collect(&functions, job)?.into_iter().flatten().collect();

        let mut rows = Vec::new();
        for &Wanted { site, cost } in wanted {
            let mut shares = Vec::new();
            for cost in &site.costs {
                shares.push(match &cost.origin {
                    Origin::Charge(nth) => &explained[&(cost.holder, *nth)],
                    Origin::Frame(row) => &**row,
                });
            }
            let mut row = shares[cost].clone();
            row.runs = shares.iter().map(|share| share.runs).sum();
            row.total = shares.iter().map(|share| share.total).sum();
            row.sites = shares.iter().map(|share| share.sites).sum();
            rows.push(row);
        }
        Ok(rows)
    }
}

/// Whole libraries are inlined otherwise, so both builds must be made so, and only allocations need it.
fn mode(args: &DiffArgs) -> Mode {
    let are_crates = [&args.old, &args.new].iter().all(|path| Kind::of(path) == Some(Kind::Cargo));
    if are_crates && super::kinds(args).contains(&CostKind::Heap) {
        Mode::WholeLibraries
    } else {
        Mode::Release
    }
}
