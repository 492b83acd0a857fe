//! Gets the IR of a project, by building it in a folder of irdb's own.
//!
//! A build gives the list of the IR files that it made or found up to date, and only those are
//! read. Whatever else an earlier build left in the folder is therefore never counted.

mod cargo;
mod clang;
mod command;
mod database;
mod lockfile;
mod stamp;

use std::fs::{self, File};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use irdb::render::plain;
use xxhash_rust::xxh3::xxh3_64;

use crate::args::BuildArgs;
use crate::failure::Failure;
use crate::terminal::say;

/// How a project is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// For findings: the optimizer would erase the bugs.
    Unoptimized,
    /// For costs: only those that the optimizer leaves are paid.
    Release,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Cargo,
    CompileCommands,
}

impl Kind {
    /// `None` if the path names no project.
    pub fn of(path: &Path) -> Option<Kind> {
        match path.file_name()?.to_str()? {
            "Cargo.toml" => Some(Kind::Cargo),
            "compile_commands.json" => Some(Kind::CompileCommands),
            _ => None,
        }
    }
}

pub struct Settings<'a> {
    pub args: &'a BuildArgs,
    pub mode: Mode,
    pub jobs: Option<NonZeroUsize>,
}

pub struct Project {
    kind: Kind,
    /// Absolute, in a folder without symbolic links.
    manifest: PathBuf,
}

/// What a build gave.
pub struct Built {
    /// The IR of the project as it is now.
    pub files: Vec<PathBuf>,
    /// The folder that holds the project's own sources.
    pub folder: PathBuf,
    /// Whether everything compiled. What did not has been named on standard error.
    pub is_complete: bool,
}

impl Project {
    /// `None` if the path names no project.
    pub fn at(path: &Path) -> Result<Option<Project>, Failure> {
        let (Some(kind), Some(name)) = (Kind::of(path), path.file_name()) else { return Ok(None) };
        fs::metadata(path).map_err(failed_at(path))?;
        let mut folder = std::path::absolute(path).map_err(failed_at(path))?;
        folder.pop();
        let manifest = folder.canonicalize().map_err(failed_at(path))?.join(name);
        Ok(Some(Project { kind, manifest }))
    }

    pub fn build(&self, settings: &Settings<'_>) -> Result<Built, Failure> {
        let out = self.build_folder(settings)?;
        fs::create_dir_all(&out).map_err(failed_at(&out))?;
        // Another irdb that builds the same project, in either mode, waits until this is dropped.
        let lock = File::create(out.with_file_name("lock")).map_err(failed_at(&out))?;
        lock.lock().map_err(failed_at(&out))?;

        let built = match self.kind {
            Kind::Cargo => cargo::build(&self.manifest, &out, settings)?,
            Kind::CompileCommands => clang::build(&self.manifest, &out, settings)?,
        };
        if built.files.is_empty() {
            let manifest = self.manifest.display();
            return Err(Failure::Usage(format!("{manifest}: the build gave no IR")));
        }
        Ok(built)
    }

    /// The folder in which an edit can change what a build gives.
    pub fn source_root(&self) -> Result<PathBuf, Failure> {
        match self.kind {
            Kind::Cargo => cargo::workspace_root(&self.manifest),
            Kind::CompileCommands => Ok(database::Database::read(&self.manifest)?.folder),
        }
    }

    /// Such as `~/.cache/irdb/lua-03f1c2d4/release`.
    fn build_folder(&self, settings: &Settings<'_>) -> Result<PathBuf, Failure> {
        let cache = match (&settings.args.cache_dir, dirs::cache_dir()) {
            (Some(chosen), _) => std::path::absolute(chosen).map_err(failed_at(chosen))?,
            (None, Some(all)) => all.join("irdb"),
            (None, None) => {
                return Err(Failure::Usage(
                    "this user has no cache folder; give --cache-dir".into(),
                ));
            }
        };
        let name = folder_of(&self.manifest).file_name().unwrap_or_default().display();
        let mode = match settings.mode {
            Mode::Unoptimized => "check",
            Mode::Release => "release",
        };
        Ok(cache.join(format!("{name}-{}", short_hash(&self.manifest))).join(mode))
    }
}

/// Whether a build may read the file, going by its path from [`Project::source_root`].
pub fn is_project_input(path: &Path) -> bool {
    const EXTENSIONS: &[&str] =
        &["rs", "toml", "h", "hh", "hpp", "hxx", "h++", "inc", "inl", "ipp", "tcc", "def", "rsp"];
    let has_extension = |known: &&str| path.extension().is_some_and(|found| found == *known);
    let is_built = path.starts_with("target") || path.starts_with(".git");
    !is_built && (database::is_source(path) || EXTENSIONS.iter().any(has_extension))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn short_hash(path: &Path) -> String {
    format!("{:08x}", xxh3_64(path.as_os_str().as_encoded_bytes()) as u32)
}

fn failed_at(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::Usage(format!("{}: {error}", path.display()))
}

/// Names something that did not compile, above the start of what the compiler said.
fn report_failure(name: &str, said: &str) {
    const MOST_LINES: usize = 12;
    let mut text = format!("irdb: {} does not compile, and is left out", plain(name));
    for line in said.trim_end().lines().take(MOST_LINES) {
        text += "\n    ";
        text += &plain(line);
    }
    say(&text);
}
