//! Gets the IR of a project, by building it in a folder of irdb's own.
//!
//! Start from [`OpenProject`], which keeps that IR up to date in a database. [`Project`] only builds.
//!
//! A build gives the list of the IR files that it made or found up to date, and only those are
//! read. Whatever else an earlier build left in the folder is therefore never counted.

mod builds;
mod callgrind;
mod cargo;
mod clang;
mod command;
mod compilers;
mod database;
mod depfile;
mod emit;
mod headers;
mod ir_files;
mod languages;
mod open_files;
mod open_project;
mod platform;
mod record;
mod variants;
pub mod watcher;

use std::fs::{self, File};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub use irdb_cache::Stamp;
use xxhash_rust::xxh3::xxh3_64;

pub use self::builds::{Builds, default_cache_dir};
pub use self::callgrind::{Executable, Profiled};
pub use self::emit::{emit, emitter_for};
pub use self::ir_files::{drop_second_names, is_ir_file};
pub use self::open_files::OpenFiles;
pub use self::open_project::{Loaded, OpenProject};

/// How a project is compiled.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// For findings: the optimizer would erase the bugs.
    #[default]
    Unoptimized,
    /// For costs: only those that the optimizer leaves are paid.
    Release,
    /// The same, with code for the functions that a Rust library leaves to the crates that call them.
    WholeLibraries,
}

/// The kinds of project.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A `Cargo.toml`.
    Cargo,
    /// A `compile_commands.json`.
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

/// Why a project could not be built or run at all.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// How a project is built. The default is what `irdb check` does.
#[derive(Clone, Default)]
pub struct Settings {
    pub mode: Mode,
    /// How many compilers run at once, if not one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Where projects are built, if not in the user's cache folder.
    pub cache_dir: Option<PathBuf>,
    /// Past so many bytes there, the builds of projects that have not been used for a day may be removed.
    pub cache_limit: Option<u64>,
    /// A program such as `distcc`, which is given each compile of a compilation database to run.
    pub launcher: Option<PathBuf>,
    /// The compiler for every entry of a compilation database.
    pub clang: Option<PathBuf>,
    /// The call whose code is wanted, from a language that compiles each call.
    pub call: Option<String>,
    pub cargo: CargoSettings,
}

/// What only a Cargo project takes.
#[derive(Clone, Default)]
pub struct CargoSettings {
    /// The flags of `cargo build` that pick packages, features and targets.
    pub selection: Vec<String>,
    /// The triple for `--target`.
    pub platform: Option<String>,
    /// The profile, if not the one that the mode picks.
    pub profile: Option<String>,
    /// Whether Cargo writes its progress to standard error.
    pub shows_progress: bool,
}

/// Called after each file of a compilation database, with the number of all its files.
pub type OnProgress<'a> = &'a (dyn Fn(usize) + Sync);

/// A Cargo project or a compilation database.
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
    /// What the files lack.
    pub left_out: Vec<LeftOut>,
    /// The files that the build is known to have read, whatever their names and folders.
    pub read: Vec<PathBuf>,
    /// The programs that were linked from exactly this IR.
    pub executables: Vec<Executable>,
}

/// A part of a project that did not compile.
pub struct LeftOut {
    /// A crate, or a file by its path from the project's folder.
    pub name: String,
    /// What the compiler said.
    pub reason: String,
}

impl Project {
    /// `None` if the path names no project.
    pub fn at(path: &Path) -> Result<Option<Project>, Error> {
        let (Some(kind), Some(name)) = (Kind::of(path), path.file_name()) else { return Ok(None) };
        fs::metadata(path).map_err(failed_at(path))?;
        let mut folder = std::path::absolute(path).map_err(failed_at(path))?;
        folder.pop();
        let manifest = folder.canonicalize().map_err(failed_at(path))?.join(name);
        Ok(Some(Project { kind, manifest }))
    }

    /// Compiles what is out of date. A part that does not compile is left out, and is no error.
    pub fn build(&self, settings: &Settings, on_progress: OnProgress<'_>) -> Result<Built, Error> {
        let out = self.build_folder(settings)?;
        // Each mode has a lock of its own, so that findings never wait for an optimized build.
        let _lock = lock(&out)?;
        match self.kind {
            Kind::Cargo => cargo::build(&self.manifest, &out, settings),
            Kind::CompileCommands => clang::build(&self.manifest, &out, settings, on_progress),
        }
    }

    /// The folder in which a new file can change what a build gives.
    pub fn source_root(&self) -> Result<PathBuf, Error> {
        match self.kind {
            Kind::Cargo => cargo::workspace_root(&self.manifest),
            Kind::CompileCommands => Ok(database::Database::read(&self.manifest)?.folder),
        }
    }

    /// Makes a folder such as `~/.cache/irdb/lua-03f1c2d4/release`.
    pub fn build_folder(&self, settings: &Settings) -> Result<PathBuf, Error> {
        let cache = cache_folder(settings)?;
        let name = folder_of(&self.manifest).file_name().unwrap_or_default().display();
        let hash = short_hash(self.manifest.as_os_str().as_encoded_bytes());
        let own = cache.join(format!("{name}-{hash}"));
        let folder = own.join(settings.mode.folder_name());
        fs::create_dir_all(&folder).map_err(failed_at(&folder))?;
        builds::note_use(&own, &self.manifest, settings.cache_limit).map_err(failed_at(&own))?;
        // Paths that tools report are compared with it, so it must have no `..`.
        folder.canonicalize().map_err(failed_at(&folder))
    }
}

/// Another irdb that locks the same folder waits until the result is dropped.
fn lock(folder: &Path) -> Result<File, Error> {
    let file = File::create(folder.with_extension("lock")).map_err(failed_at(folder))?;
    file.lock().map_err(failed_at(folder))?;
    Ok(file)
}

fn cache_folder(settings: &Settings) -> Result<PathBuf, Error> {
    match (&settings.cache_dir, default_cache_dir()) {
        (Some(chosen), _) => std::path::absolute(chosen).map_err(failed_at(chosen)),
        (None, Some(default)) => Ok(default),
        (None, None) => Err(Error("this user has no cache folder; give --cache-dir".into())),
    }
}

/// Whether a build may come to read a file, going by its name.
fn is_project_input(path: &Path) -> bool {
    const EXTENSIONS: &[&str] =
        &["rs", "toml", "h", "hh", "hpp", "hxx", "h++", "inc", "inl", "ipp", "tcc", "def", "rsp"];
    let has_extension = |known: &&str| path.extension().is_some_and(|found| found == *known);
    languages::is_source(path) || EXTENSIONS.iter().any(has_extension)
}

/// Whether a folder is Git's, or is tagged as a cache, as Cargo's output is. A name such as
/// `target` says nothing: C projects keep sources under it.
fn holds_no_sources(folder: &Path) -> bool {
    folder.ends_with(".git") || folder.join("CACHEDIR.TAG").exists()
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

const HASH_DIGITS: usize = 8;

fn short_hash(bytes: &[u8]) -> String {
    format!("{:0HASH_DIGITS$x}", xxh3_64(bytes) as u32)
}

/// A file's path from a folder, if it lies in it.
fn name_from(folder: &Path, file: &Path) -> String {
    file.strip_prefix(folder).unwrap_or(file).display().to_string()
}

fn failed_at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error(format!("{}: {error}", path.display()))
}
