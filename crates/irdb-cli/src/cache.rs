//! `irdb cache`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use indicatif::HumanBytes;
use irdb::Cache;
use irdb::render::plain;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::terminal::say;
use irdb_project::{Builds, default_cache_dir};

#[derive(Args)]
pub struct CacheCommandArgs {
    action: Action,
    /// The cache [default: irdb, in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// List the results and the builds of projects, with their sizes
    Info,
    /// Remove them, and nothing else in the folder
    Clean,
}

pub fn run(args: &CacheCommandArgs) -> Result<Outcome, Failure> {
    let Some(folder) = args.cache_dir.clone().or_else(default_cache_dir) else {
        return Err(Failure::Usage("this user has no cache folder; give --cache-dir".into()));
    };
    match args.action {
        Action::Info => list(&folder)?,
        Action::Clean => {
            let failed = |error| Failure::Usage(format!("{}: {error}", folder.display()));
            clean(&folder).map_err(failed)?;
        }
    }
    Ok(Outcome::Clean)
}

fn list(folder: &Path) -> io::Result<()> {
    let mut rows = vec![(Cache::size_in(folder), "results".to_owned())];
    for builds in Builds::all_in(folder) {
        rows.push((builds.bytes(), format!("builds of {}", plain(&builds.manifest))));
    }
    let total = rows.iter().map(|&(bytes, _)| bytes).sum();
    rows.push((total, format!("in {}", plain(&folder.to_string_lossy()))));
    let mut out = io::stdout().lock();
    for (bytes, what) in rows {
        writeln!(out, "{:>11}  {what}", HumanBytes(bytes).to_string())?;
    }
    Ok(())
}

fn clean(folder: &Path) -> io::Result<()> {
    let mut removed = Cache::size_in(folder);
    Cache::remove_from(folder)?;
    for builds in Builds::all_in(folder) {
        let bytes = builds.bytes();
        if builds.remove()? {
            removed += bytes;
        } else {
            say(&format!("kept {}, which is being built", plain(&builds.manifest)));
        }
    }
    say(&format!("removed {}", HumanBytes(removed)));
    Ok(())
}
