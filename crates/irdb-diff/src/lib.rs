//! The costs that were added, removed or resized between two builds, as `irdb diff` lists them.
//!
//! [`compare`] gives them as data, and [`run`] prints them.

mod args;
mod build;
mod generics;
mod names;
mod outline;
mod output;
mod pairing;
mod sites;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use irdb::facts::CostKind;
use irdb::ranking::{ASSUMED_BYTES, CostRow, Exclusions, ProgramCosts, Scope};
use irdb::render::Format;
use irdb::settings::{Config, Triage};
use irdb::{Code, FunctionId, Severity, Snapshot};
use irdb_driver::inputs::{check_build_flags, check_source_root, repository_of};
use irdb_driver::terminal::say;
use irdb_driver::words::counted;
use irdb_driver::{Failure, Options, Outcome};
use serde::Serialize;

pub use self::args::DiffArgs;
use self::build::{Build, Wanted};
use self::pairing::{Both, Pairing};
use self::sites::{Difference, Site};

/// What became of a cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Added,
    /// It has another size, or its line has more or fewer like it.
    Changed,
    Removed,
}

/// A cost that differs. It serializes as a line of `--format json`.
#[derive(Serialize)]
pub struct CostChange {
    pub change: Change,
    /// Whether it was added or grew.
    #[serde(rename = "grew")]
    pub has_grown: bool,
    /// Whether `--deny` names it.
    #[serde(rename = "denied")]
    pub is_denied: bool,
    /// Whether it grew, and a comment on its line accepts that. It is then not denied.
    #[serde(rename = "accepted")]
    pub is_accepted: bool,
    /// Its size before, if that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_bytes: Option<u64>,
    /// The old build's if it was removed, and otherwise the new one's.
    #[serde(flatten)]
    pub row: CostRow,
    #[serde(skip)]
    holder: FunctionId,
}

/// A change that is not yet explained.
struct Found<'a> {
    change: Change,
    site: &'a Site,
    difference: Difference,
}

/// How two builds differ.
pub struct Comparison {
    /// Those that are denied come first, and then those that grew.
    pub changes: Vec<CostChange>,
    /// How many costs are the same in both builds.
    pub unchanged: usize,
    /// A sentence for each kind of cost that could not be compared.
    pub caveats: Vec<String>,
    /// A sentence for each part of a project that did not compile.
    pub left_out: Vec<String>,
    /// Whether either build's IR has errors.
    pub has_errors: bool,
    builds: Both<Build>,
    /// Where the new build's sources are.
    folder: Option<PathBuf>,
}

/// Opens or builds both sides, and pairs their costs. Progress and errors in the input go to
/// standard error.
pub fn compare(args: &DiffArgs, options: &Options) -> Result<Comparison, Failure> {
    check_flags(args)?;
    // Under settings of its own, the old build would differ where no code does.
    let config = options.config_for(&args.new)?;
    let mut old = Build::open(&args.old, args, options, &config)?;
    let mut new = Build::open(&args.new, args, options, &config)?;
    let filter = Filter::new(args.function.as_deref(), &old, &new)?;
    let folders = source_folders(args, &old, &new);
    old.run.exclusions = old_exclusions(config.exclusions(), &folders, args);
    // Calls are followed either to allocations or to panics, so each takes a pass.
    let (panics, others): (Vec<_>, Vec<_>) =
        kinds(args).into_iter().partition(|&kind| kind == CostKind::Panic);
    let mut found = Differences::default();
    for kinds in [others, panics].iter().filter(|kinds| !kinds.is_empty()) {
        found.add(Both { old: &mut old, new: &mut new }, kinds, &folders, &filter, args)?;
    }
    let Differences { mut rows, unchanged, lacks_costs, unseen } = found;
    accept_commented(&mut rows, &new.run.db.read())?;
    rows.sort_by(|a, b| {
        let standing = |row: &CostChange| (row.is_denied, row.has_grown);
        standing(b).cmp(&standing(a)).then(b.row.total.total_cmp(&a.row.total))
    });

    let mut caveats = Vec::new();
    if folders.new.is_some() && lacks_costs {
        let sentence = "a build has no costs under its folder; it needs debug information, and \
                        --under must name the folder that it was compiled in";
        caveats.push(sentence.into());
    }
    caveats.extend(unseen);
    let broken = old.broken + new.broken;
    if broken > 0 {
        let functions = counted(broken, "function");
        caveats.push(format!("left out {functions} with errors, which `irdb check` shows"));
    }
    Ok(Comparison {
        changes: rows,
        unchanged,
        caveats,
        left_out: [old.run.left_out(), new.run.left_out()].concat(),
        has_errors: old.has_file_errors || new.has_file_errors || broken > 0,
        builds: Both { old, new },
        folder: folders.new,
    })
}

/// Prints the changes to standard output in `args.format`, and a summary to standard error.
pub fn run(args: &DiffArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut comparison = compare(args, options)?;
    write(&mut comparison, args)?;
    let Comparison { changes, unchanged, caveats, has_errors, mut builds, .. } = comparison;
    for sentence in &caveats {
        say(sentence);
    }
    let is_denied = changes.iter().any(|change| change.is_denied);
    let needs_summary = args.format == Format::Text || is_denied;
    let summary = output::summary(&changes, unchanged);
    let finished = builds.old.run.finish(None);
    builds.new.run.finish(if needs_summary { Some(summary) } else { None })?;
    finished?;
    Ok(if is_denied || has_errors { Outcome::InputHasErrors } else { Outcome::Clean })
}

#[derive(Default)]
struct Differences {
    rows: Vec<CostChange>,
    unchanged: usize,
    /// Whether a build has no costs at all, which is likely a mistake.
    lacks_costs: bool,
    /// A sentence about the generic functions that have no code to compare.
    unseen: Option<String>,
}

impl Differences {
    fn add(
        &mut self,
        Both { old, new }: Both<&mut Build>,
        kinds: &[CostKind],
        folders: &Both<Option<PathBuf>>,
        filter: &Filter,
        args: &DiffArgs,
    ) -> Result<(), Failure> {
        let scope =
            |folder: &Option<PathBuf>| folder.clone().map_or(Scope::OwnSources, Scope::Under);
        let old_costs = old.costs(args, scope(&folders.old), kinds[0])?;
        let new_costs = new.costs(args, scope(&folders.new), kinds[0])?;
        let old_sites = old.sites(&old_costs, kinds)?;
        let new_sites = new.sites(&new_costs, kinds)?;
        let sites = Both { old: old_sites.as_slice(), new: new_sites.as_slice() };
        check_comparable(sites)?;

        let mut pairing = Pairing::start(sites);
        let open = pairing.open.iter();
        let old_open = open.clone().flat_map(|group| &group.old).map(|&nth| &sites.old[nth]);
        let new_open = open.flat_map(|group| &group.new).map(|&nth| &sites.new[nth]);
        let old_outline = old.outline(&old_costs, old_open)?;
        let new_outline = new.outline(&new_costs, new_open)?;
        pairing.finish(Both { old: &old_outline, new: &new_outline });

        let changes = Changes::of(&pairing, sites, filter);
        self.rows.extend(explained(&changes.found.new, new, &new_costs, args)?);
        self.rows.extend(explained(&changes.found.old, old, &old_costs, args)?);
        self.unchanged += changes.unchanged;
        self.unseen = generics::unseen(&new.run.db.read(), &new.files, &new_costs)?;
        // Code that cannot panic is no mistake.
        self.lacks_costs |=
            kinds[0] != CostKind::Panic && (sites.old.is_empty() || sites.new.is_empty());
        Ok(())
    }
}

fn check_flags(args: &DiffArgs) -> Result<(), Failure> {
    if args.under.len() > 2 {
        return Err(Failure::Usage("give --under once, or once for each build".into()));
    }
    if args.old == Path::new("-") && args.new == Path::new("-") {
        return Err(Failure::Usage("only one build can come from standard input".into()));
    }
    check_build_flags(&[args.old.clone(), args.new.clone()], &args.build)?;
    check_source_root(args.source_root.as_deref(), args.format)
}

fn check_comparable(sites: Both<&[Site]>) -> Result<(), Failure> {
    let has_lines = |sites: &[Site]| sites.iter().any(|site| site.line > 0);
    if !sites.old.is_empty()
        && !sites.new.is_empty()
        && has_lines(sites.old) != has_lines(sites.new)
    {
        let message = "only one of the builds has debug information; compile both with -g";
        return Err(Failure::Usage(message.into()));
    }
    Ok(())
}

fn kinds(args: &DiffArgs) -> Vec<CostKind> {
    let mut kinds = args.kind.clone();
    if kinds.is_empty() {
        kinds = vec![CostKind::Stack, CostKind::Heap, CostKind::Copy, CostKind::Retain];
    }
    kinds.extend(args.deny.iter().map(|denial| denial.kind));
    kinds
}

/// IR that is compared with a project is taken to be of an earlier build in the same place.
fn source_folders(args: &DiffArgs, old: &Build, new: &Build) -> Both<Option<PathBuf>> {
    if !args.under.is_empty() {
        return Both { old: args.under.first().cloned(), new: args.under.last().cloned() };
    }
    let (old, new) = (old.run.project_folder(), new.run.project_folder());
    Both { old: old.or(new).map(Into::into), new: new.or(old).map(Into::into) }
}

/// The new build's patterns, from the folder that corresponds to theirs in the old checkout.
fn old_exclusions(
    new: &Exclusions,
    folders: &Both<Option<PathBuf>>,
    args: &DiffArgs,
) -> Exclusions {
    if let (Some(old_folder), Some(new_folder)) = (&folders.old, &folders.new) {
        return new.in_other_checkout(new_folder, old_folder);
    }
    match Config::find(&args.old, None) {
        Ok(own) if own.path().is_some() => {
            new.in_other_checkout(new.folder(), own.exclusions().folder())
        }
        _ => new.clone(),
    }
}

fn accept_commented(rows: &mut [CostChange], new: &Snapshot) -> irdb::Result<()> {
    let triage = Triage::new(&Config::default(), Severity::Note)?;
    for change in rows.iter_mut().filter(|change| change.has_grown) {
        let cost = &change.row.cost;
        if let Some(frame) = cost.source.as_ref().and_then(|source| source.frame.as_ref()) {
            let code = Code::of_cost(cost.estimate.kind);
            change.is_accepted = triage.has_comment_at(new, change.holder.file(), frame, code)?;
            change.is_denied &= !change.is_accepted;
        }
    }
    Ok(())
}

/// What `--function` picks. It applies once sites are paired, as one build may have inlined the function.
struct Filter<'a> {
    pattern: Option<&'a str>,
    holders: Both<HashSet<FunctionId>>,
}

impl<'a> Filter<'a> {
    fn new(pattern: Option<&'a str>, old: &Build, new: &Build) -> Result<Self, Failure> {
        let Some(name) = pattern else { return Ok(Filter { pattern, holders: Both::default() }) };
        let holders = Both { old: old.named(name)?, new: new.named(name)? };
        if holders.old.is_empty() && holders.new.is_empty() {
            return Err(Failure::Usage(format!(
                "no function is defined with `{name}` in its name"
            )));
        }
        Ok(Filter { pattern, holders })
    }

    fn takes(&self, site: &Site, holders: &HashSet<FunctionId>) -> bool {
        self.pattern.is_none_or(|pattern| pattern == site.function)
            || site.costs.iter().any(|cost| holders.contains(&cost.holder))
    }
}

struct Changes<'a> {
    /// By the build whose row shows them.
    found: Both<Vec<Found<'a>>>,
    unchanged: usize,
}

impl<'a> Changes<'a> {
    fn of(pairing: &Pairing<'_>, sites: Both<&'a [Site]>, filter: &Filter<'_>) -> Self {
        let takes_old = |site: &&Site| filter.takes(site, &filter.holders.old);
        let takes_new = |site: &&Site| filter.takes(site, &filter.holders.new);
        let whole = |change, site: &'a Site| {
            let has_grown = change == Change::Added;
            let difference = Difference { has_grown, cost: site.largest(), old_bytes: None };
            Found { change, site, difference }
        };
        let mut found = Both { old: Vec::new(), new: Vec::new() };
        for group in &pairing.open {
            let removed = group.old.iter().map(|&nth| &sites.old[nth]).filter(takes_old);
            found.old.extend(removed.map(|site| whole(Change::Removed, site)));
            let added = group.new.iter().map(|&nth| &sites.new[nth]).filter(takes_new);
            found.new.extend(added.map(|site| whole(Change::Added, site)));
        }
        let mut unchanged = 0;
        for pair in &pairing.pairs {
            let (old, new) = (&sites.old[pair.old], &sites.new[pair.new]);
            if !takes_old(&old) && !takes_new(&new) {
                continue;
            }
            match new.difference_from(old) {
                Some(difference) => {
                    found.new.push(Found { change: Change::Changed, site: new, difference })
                }
                None => unchanged += 1,
            }
        }
        for list in [&mut found.old, &mut found.new] {
            list.sort_by_key(|found| (&found.site.file, found.site.line));
        }
        Changes { found, unchanged }
    }
}

fn explained(
    found: &[Found<'_>],
    build: &mut Build,
    costs: &ProgramCosts,
    args: &DiffArgs,
) -> Result<Vec<CostChange>, Failure> {
    let wanted: Vec<_> = found
        .iter()
        .map(|found| Wanted { site: found.site, cost: found.difference.cost })
        .collect();
    let mut rows = Vec::new();
    for (found, row) in found.iter().zip(build.rows(costs, &wanted)?) {
        let Difference { has_grown, cost, old_bytes } = found.difference;
        let estimate = &row.cost.estimate;
        let bytes = estimate.bytes.unwrap_or(u64::from(ASSUMED_BYTES).max(old_bytes.unwrap_or(0)));
        let mut denials = args.deny.iter().filter(|denial| denial.kind == estimate.kind);
        let is_denied = has_grown && denials.any(|denial| bytes >= denial.least_bytes);
        let holder = found.site.costs[cost].holder;
        rows.push(CostChange {
            change: found.change,
            has_grown,
            is_denied,
            is_accepted: false,
            old_bytes,
            row,
            holder,
        });
    }
    Ok(rows)
}

fn write(comparison: &mut Comparison, args: &DiffArgs) -> Result<(), Failure> {
    let Comparison { changes, left_out, builds, folder, .. } = comparison;
    let run = &mut builds.new.run;
    match args.format {
        Format::Json => run.write_json(changes),
        Format::Sarif => {
            let folder = std::path::absolute(folder.as_deref().unwrap_or(Path::new(".")))?;
            let root = args.source_root.as_deref().unwrap_or(repository_of(&folder));
            output::sarif(&mut run.out, &run.db.read(), changes, left_out, root)
        }
        _ => Ok(run.out.write_all(output::text(changes).as_bytes())?),
    }
}
