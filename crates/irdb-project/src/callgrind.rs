//! Runs a project's own program under callgrind.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, io};

use super::{Error, failed_at};

/// A program that a build has linked.
pub struct Executable {
    /// As the project calls it.
    pub name: String,
    pub(super) path: PathBuf,
    /// The folders in which the build may have left shared libraries for it.
    pub(super) library_path: Vec<PathBuf>,
    /// The build's folder, where the last profile is kept.
    pub(super) out: PathBuf,
}

/// One run of a program.
pub struct Profiled {
    pub profile: PathBuf,
    pub status: ExitStatus,
}

impl Executable {
    /// The program gets the current folder and standard input. Its output goes to `stdout`.
    pub fn profile(&self, arguments: &[OsString], stdout: Stdio) -> Result<Profiled, Error> {
        // A child that the program forks writes a profile too, so each is named for its process.
        let drafts = tempfile::tempdir_in(&self.out).map_err(failed_at(&self.out))?;

        let mut command = Command::new("valgrind");
        // The user's own options may be for another tool, or change what is counted.
        command.args(["--command-line-only=yes", "--tool=callgrind", "--quiet", "--vgdb=no"]);
        command.arg("--callgrind-out-file=%q{IRDB_PROFILES}/%p");
        command.env("IRDB_PROFILES", drafts.path());
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        let inherited = inherited.iter().flat_map(env::split_paths);
        if let Ok(path) = env::join_paths(self.library_path.iter().cloned().chain(inherited)) {
            command.env("LD_LIBRARY_PATH", path);
        }
        command.arg(&self.path).args(arguments).stdout(stdout);

        let cannot_run = |error: io::Error| Error(format!("cannot run valgrind: {error}"));
        let mut child = command.spawn().map_err(cannot_run)?;
        let status = child.wait().map_err(cannot_run)?;
        let draft = drafts.path().join(child.id().to_string());
        if !draft.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Err(Error(format!("callgrind left no profile of `{}` ({status})", self.name)));
        }
        let profile = self.out.join("callgrind.out");
        fs::rename(draft, &profile).map_err(failed_at(&profile))?;
        Ok(Profiled { profile, status })
    }
}
