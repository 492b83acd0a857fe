//! Finds the clang to run, and asks the project's own compilers about themselves.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock};

use super::Error;
use super::command::is_clang;
use super::platform::is_foreign;

/// The versions of clang whose IR irdb is known to read.
pub const KNOWN_VERSIONS: RangeInclusive<u32> = 14..=22;
/// The last number to look for in a name such as `clang-22`.
const LAST_VERSION: u32 = 30;

#[derive(Default)]
pub struct Compilers {
    chosen: Option<PathBuf>,
    newest: OnceLock<Option<PathBuf>>,
    /// Whether each of the project's own compilers is new enough.
    asked: Mutex<HashMap<PathBuf, bool>>,
    /// The platform of each of the project's own compilers, where it is a foreign one.
    platforms: Mutex<HashMap<PathBuf, Option<String>>>,
}

impl Compilers {
    pub fn new(chosen: Option<&Path>) -> Result<Compilers, Error> {
        let find = |name: &Path| {
            which::which(name)
                .map_err(|_| Error(format!("--clang: cannot find {}", name.display())))
        };
        let chosen = chosen.map(find).transpose()?;
        Ok(Compilers { chosen, ..Compilers::default() })
    }

    /// The user's choice, or else the project's own compiler if that will do, or else the newest.
    pub fn replacing(&self, own: &str, directory: &Path) -> Option<PathBuf> {
        if self.chosen.is_some() {
            return self.chosen.clone();
        }
        if is_clang(own)
            && let Some(path) = locate(own, directory)
            && let Ok(mut asked) = self.asked.lock()
            && *asked.entry(path.clone()).or_insert_with(|| usable_version(&path).is_some())
        {
            return Some(path);
        }
        self.newest.get_or_init(newest_clang).clone()
    }

    /// The platform of a cross compiler that is installed, whatever it is called.
    pub fn foreign_platform(&self, own: &str, directory: &Path) -> Option<String> {
        let path = locate(own, directory)?;
        let platform = |path: &PathBuf| ask(path, "-dumpmachine").filter(|it| is_foreign(it));
        self.platforms.lock().ok()?.entry(path).or_insert_with_key(platform).clone()
    }
}

fn locate(compiler: &str, directory: &Path) -> Option<PathBuf> {
    which::which_in(compiler, std::env::var_os("PATH"), directory).ok()
}

fn ask(compiler: &Path, flag: &str) -> Option<String> {
    let output = Command::new(compiler).arg(flag).stdin(Stdio::null()).output().ok()?;
    let answer = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    Some(answer.trim().into())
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
    let major = ask(clang, "-dumpversion")?.split('.').next()?.parse().ok();
    major.filter(|major| major >= KNOWN_VERSIONS.start())
}
