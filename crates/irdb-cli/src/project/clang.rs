//! Runs each entry of a `compile_commands.json` through clang.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::time::{Instant, SystemTime};

use rayon::iter::{IndexedParallelIterator, IntoParallelRefIterator, ParallelIterator};

use super::command::{Invocation, is_clang};
use super::database::{Database, Entry};
use super::stamp::{Recipe, Stamp};
use super::{Built, Mode, Settings, folder_of, report_failure, short_hash};
use crate::failure::Failure;
use crate::terminal::Progress;

/// The versions of clang whose IR irdb is known to read.
const KNOWN_VERSIONS: RangeInclusive<u32> = 14..=22;
/// The last number to look for in a name such as `clang-22`.
const LAST_VERSION: u32 = 30;

pub fn build(manifest: &Path, out: &Path, settings: &Settings<'_>) -> Result<Built, Failure> {
    let Database { entries, folder } = Database::read(manifest)?;
    let compilers = Compilers::new(settings.args.clang.as_deref())?;
    let progress = Mutex::new(Progress::counting(entries.len(), "files", Instant::now()));
    let compile = |entry: &Entry| {
        let ir = out.join(ir_name(&entry.source, &folder));
        let result = Unit { entry, ir: &ir }.update(&compilers, settings.mode);
        if let Ok(mut progress) = progress.lock() {
            progress.advance();
        }
        result.map(|()| ir)
    };
    let results: Vec<_> = entries.par_iter().with_max_len(1).map(compile).collect();
    drop(progress);

    let mut files = Vec::new();
    for (entry, result) in entries.iter().zip(results) {
        match result {
            Ok(ir) => files.push(ir),
            Err(Stop::Failed(said)) => report_failure(&entry.source.to_string_lossy(), &said),
            Err(Stop::NoClang) => {
                return Err(Failure::Usage(format!(
                    "{}: this needs clang {} or later; put one on the PATH, or give --clang",
                    manifest.display(),
                    KNOWN_VERSIONS.start()
                )));
            }
        }
    }
    remove_all_but(&files, out);
    Ok(Built { is_complete: files.len() == entries.len(), files, folder })
}

/// Such as `src/main.c.ll`.
fn ir_name(source: &Path, project: &Path) -> PathBuf {
    match source.strip_prefix(project) {
        // A source that is missing has not been resolved, and may still lead out of the folder.
        Ok(inside) if inside.iter().all(|part| part != "..") => inside.with_added_extension("ll"),
        _ => {
            let name = source.file_name().unwrap_or_default();
            Path::new(&short_hash(folder_of(source))).join(name).with_added_extension("ll")
        }
    }
}

/// Leaves the folder fit to be read as a whole, as by an editor.
fn remove_all_but(files: &[PathBuf], out: &Path) {
    let current: HashSet<_> = files.iter().map(PathBuf::as_path).collect();
    for entry in walkdir::WalkDir::new(out).into_iter().flatten() {
        let path = entry.path();
        if path.extension() == Some(OsStr::new("ll")) && !current.contains(path) {
            // No list has it, so one that cannot be removed does no harm.
            _ = fs::remove_file(path);
            _ = fs::remove_file(Stamp::path(path));
        }
    }
}

/// Why a file has no IR.
enum Stop {
    NoClang,
    Failed(String),
}

impl From<String> for Stop {
    fn from(said: String) -> Self {
        Stop::Failed(said)
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Stop::Failed(error.to_string())
    }
}

/// One source file, and where its IR goes.
struct Unit<'a> {
    entry: &'a Entry,
    ir: &'a Path,
}

impl Unit<'_> {
    /// Compiles the file, unless its IR is up to date.
    fn update(&self, compilers: &Compilers, mode: Mode) -> Result<(), Stop> {
        let Entry { directory, file, source, .. } = self.entry;
        if !directory.is_dir() {
            return Err(format!("its directory {} does not exist", directory.display()).into());
        }
        let mut invocation = Invocation::new(&self.entry.words()?, file, mode)?;
        let clang = compilers.replacing(&invocation.compiler, directory).ok_or(Stop::NoClang)?;
        let mut searched = vec![folder_of(source).to_owned()];
        searched.extend(invocation.include_folders().iter().map(|folder| directory.join(folder)));
        let recipe = Recipe::new(&clang, directory, &invocation.flags, searched)?;
        if Stamp::holds(self.ir, &recipe) {
            return Ok(());
        }

        fs::create_dir_all(folder_of(self.ir))?;
        // Under a fixed name, one that an interrupt leaves is gone after the next build.
        let rule = tempfile::TempPath::try_from_path(self.ir.with_extension("d"))?;
        let started = SystemTime::now();
        loop {
            let output = self.command(&clang, &invocation, &rule).output()?;
            if output.status.success() {
                break;
            }
            let said = String::from_utf8_lossy(&output.stderr);
            if !invocation.drop_refused(&said) {
                return Err(Stop::Failed(said.into()));
            }
        }
        // Without a stamp the IR is still good, and is only made again next time.
        if let Ok(rule) = fs::read_to_string(&rule) {
            _ = Stamp::write(self.ir, &recipe, &rule, started);
        }
        Ok(())
    }

    fn command(&self, clang: &Path, invocation: &Invocation, rule: &Path) -> Command {
        let Entry { directory, file, .. } = self.entry;
        let mut command = Command::new(clang);
        command.args(&invocation.flags);
        command.args(["-S", "-emit-llvm", "-o"]).arg(self.ir);
        command.args(["-MD", "-MT", "ir", "-MF"]).arg(rule);
        if file.as_os_str().as_encoded_bytes().starts_with(b"-") {
            command.arg(directory.join(file));
        } else {
            command.arg(file);
        }
        // The debug information takes its directory from `PWD`. `clang` may be a link to ccache.
        command.current_dir(directory).env("PWD", directory).env("CCACHE_DISABLE", "1");
        command.stdin(Stdio::null());
        command
    }
}

/// Finds the clang to run.
struct Compilers {
    chosen: Option<PathBuf>,
    newest: OnceLock<Option<PathBuf>>,
    /// Whether each of the project's own compilers is new enough.
    asked: Mutex<HashMap<PathBuf, bool>>,
}

impl Compilers {
    fn new(chosen: Option<&Path>) -> Result<Compilers, Failure> {
        let find = |name: &Path| {
            which::which(name)
                .map_err(|_| Failure::Usage(format!("--clang: cannot find {}", name.display())))
        };
        let chosen = chosen.map(find).transpose()?;
        Ok(Compilers { chosen, newest: OnceLock::new(), asked: Mutex::default() })
    }

    /// The user's choice, or else the project's own compiler if that will do, or else the newest.
    fn replacing(&self, own: &str, directory: &Path) -> Option<PathBuf> {
        if self.chosen.is_some() {
            return self.chosen.clone();
        }
        if is_clang(own)
            && let Ok(path) = which::which_in(own, std::env::var_os("PATH"), directory)
            && let Ok(mut asked) = self.asked.lock()
            && *asked.entry(path.clone()).or_insert_with(|| usable_version(&path).is_some())
        {
            return Some(path);
        }
        self.newest.get_or_init(newest_clang).clone()
    }
}

/// The newest on the `PATH` of a known version, or else of a later one.
fn newest_clang() -> Option<PathBuf> {
    let mut found = Vec::new();
    for version in *KNOWN_VERSIONS.start()..=LAST_VERSION {
        if let Ok(path) = which::which(format!("clang-{version}")) {
            found.push((version, path));
        }
    }
    if let Ok(path) = which::which("clang")
        && let Some(version) = usable_version(&path)
    {
        found.push((version, path));
    }
    let best =
        found.into_iter().max_by_key(|&(version, _)| (KNOWN_VERSIONS.contains(&version), version));
    best.map(|(_, path)| path)
}

/// The major version, unless it is too old.
fn usable_version(clang: &Path) -> Option<u32> {
    let output = Command::new(clang).arg("-dumpversion").stdin(Stdio::null()).output().ok()?;
    let major = str::from_utf8(&output.stdout).ok()?.trim().split('.').next()?.parse().ok();
    major.filter(|major| major >= KNOWN_VERSIONS.start())
}
