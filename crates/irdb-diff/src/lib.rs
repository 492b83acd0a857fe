//! `irdb diff`.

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

use irdb::FunctionId;
use irdb::facts::CostKind;
use irdb::ranking::{CostRow, ProgramCosts, Scope};
use irdb::render::Format;
use irdb_driver::args::Options;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::inputs::{check_build_flags, check_source_root, repository_of};
use irdb_driver::terminal::say;
use irdb_driver::words::counted;
use serde::Serialize;

pub use self::args::DiffArgs;
use self::build::{Build, Wanted};
use self::pairing::{Both, Pairing};
use self::sites::{Difference, Site};

/// What a size that is known only at run time counts as, here as in `top`.
const ASSUMED_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Added,
    Changed,
    Removed,
}

#[derive(Serialize)]
struct ChangeRow {
    change: Change,
    /// Whether it was added or grew.
    #[serde(rename = "grew")]
    has_grown: bool,
    #[serde(rename = "denied")]
    is_denied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    old_bytes: Option<u64>,
    /// The old build's if it was removed, and otherwise the new one's.
    #[serde(flatten)]
    row: CostRow,
    #[serde(skip)]
    holder: FunctionId,
}

/// A change that is not yet explained.
struct Found<'a> {
    change: Change,
    site: &'a Site,
    difference: Difference,
}

pub fn run(args: &DiffArgs, options: &Options) -> Result<Outcome, Failure> {
    check_flags(args)?;
    let mut old = Build::open(&args.old, args, options)?;
    let mut new = Build::open(&args.new, args, options)?;
    let filter = Filter::new(args.function.as_deref(), &old, &new)?;
    let folders = source_folders(args, &old, &new);
    let scope = |folder: &Option<PathBuf>| folder.clone().map_or(Scope::OwnSources, Scope::Under);
    let old_costs = old.costs(args, scope(&folders.old))?;
    let new_costs = new.costs(args, scope(&folders.new))?;
    let old_sites = old.sites(&old_costs, &kinds(args))?;
    let new_sites = new.sites(&new_costs, &kinds(args))?;
    let sites = Both { old: old_sites.as_slice(), new: new_sites.as_slice() };
    check_comparable(sites)?;

    let mut pairing = Pairing::start(sites);
    let open = pairing.open.iter();
    let old_open = open.clone().flat_map(|group| &group.old).map(|&nth| &sites.old[nth]);
    let new_open = open.flat_map(|group| &group.new).map(|&nth| &sites.new[nth]);
    let old_outline = old.outline(&old_costs, old_open)?;
    let new_outline = new.outline(&new_costs, new_open)?;
    pairing.finish(Both { old: &old_outline, new: &new_outline });

    let changes = Changes::of(&pairing, sites, &filter);
    let mut rows = explained(&changes.found.new, &mut new, &new_costs, args)?;
    rows.extend(explained(&changes.found.old, &mut old, &old_costs, args)?);
    rows.sort_by(|a, b| {
        let standing = |row: &ChangeRow| (row.is_denied, row.has_grown);
        standing(b).cmp(&standing(a)).then(b.row.total.total_cmp(&a.row.total))
    });
    write(&rows, &old, &mut new, args, folders.new.as_deref())?;

    if folders.new.is_some() && (sites.old.is_empty() || sites.new.is_empty()) {
        say("a build has no costs under its folder; it needs debug information, and --under \
             must name the folder that it was compiled in");
    }
    if let Some(sentence) = generics::unseen(&new.run.db.read(), &new.files, &new_costs)? {
        say(&sentence);
    }
    let broken = old.broken + new.broken;
    if broken > 0 {
        say(&format!(
            "left out {} with errors, which `irdb check` shows",
            counted(broken, "function")
        ));
    }
    let is_denied = rows.iter().any(|row| row.is_denied);
    let needs_summary = args.format == Format::Text || is_denied;
    let summary = output::summary(&rows, changes.unchanged);
    let finished = old.run.finish(None);
    new.run.finish(if needs_summary { Some(summary) } else { None })?;
    finished?;
    let has_errors = old.has_file_errors || new.has_file_errors || broken > 0;
    Ok(if is_denied || has_errors { Outcome::InputHasErrors } else { Outcome::Clean })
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
) -> Result<Vec<ChangeRow>, Failure> {
    let wanted: Vec<_> = found
        .iter()
        .map(|found| Wanted { site: found.site, cost: found.difference.cost })
        .collect();
    let mut rows = Vec::new();
    for (found, row) in found.iter().zip(build.rows(costs, &wanted)?) {
        let Difference { has_grown, cost, old_bytes } = found.difference;
        let estimate = &row.cost.estimate;
        let bytes = estimate.bytes.unwrap_or(ASSUMED_BYTES.max(old_bytes.unwrap_or(0)));
        let mut denials = args.deny.iter().filter(|denial| denial.kind == estimate.kind);
        let is_denied = has_grown && denials.any(|denial| bytes >= denial.least_bytes);
        let holder = found.site.costs[cost].holder;
        rows.push(ChangeRow { change: found.change, has_grown, is_denied, old_bytes, row, holder });
    }
    Ok(rows)
}

fn write(
    rows: &[ChangeRow],
    old: &Build,
    new: &mut Build,
    args: &DiffArgs,
    folder: Option<&Path>,
) -> Result<(), Failure> {
    match args.format {
        Format::Json => new.run.write_json(rows),
        Format::Sarif => {
            let folder = std::path::absolute(folder.unwrap_or(Path::new(".")))?;
            let root = args.source_root.as_deref().unwrap_or(repository_of(&folder));
            let left_out = [old.run.left_out(), new.run.left_out()].concat();
            output::sarif(&mut new.run.out, &new.run.db.read(), rows, &left_out, root)
        }
        _ => Ok(new.run.out.write_all(output::text(rows).as_bytes())?),
    }
}
