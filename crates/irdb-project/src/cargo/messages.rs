//! Runs Cargo, and reads what it reports with `--message-format=json`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::{Error, folder_of};

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Event {
    CompilerArtifact(Artifact),
    BuildScriptExecuted(ScriptRun),
    CompilerMessage {
        target: Target,
        message: Diagnostic,
    },
    #[serde(other)]
    Other,
}

/// A crate that was compiled, or was up to date.
#[derive(Deserialize)]
pub struct Artifact {
    pub target: Target,
    pub filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
    /// Whether it was up to date.
    pub fresh: bool,
}

/// What a build script printed for Cargo.
#[derive(Deserialize)]
pub struct ScriptRun {
    pub env: Vec<(String, String)>,
    /// Each may start with its kind, as in `native=/some/folder`.
    pub linked_paths: Vec<String>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub name: String,
    pub src_path: PathBuf,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: Option<String>,
}

#[derive(Default)]
pub struct Report {
    pub has_succeeded: bool,
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<ScriptRun>,
    /// What rustc said of each crate that it refused.
    pub errors: BTreeMap<Target, String>,
    /// What Cargo itself said, unless that was passed on.
    pub said: String,
}

impl Report {
    pub fn of(command: &mut Command) -> Result<Report, Error> {
        let output = command.output().map_err(cannot_run)?;
        let mut report = Report {
            has_succeeded: output.status.success(),
            said: String::from_utf8_lossy(&output.stderr).into(),
            ..Report::default()
        };
        for line in output.stdout.split(|&byte| byte == b'\n') {
            // A procedural macro may print anything.
            match serde_json::from_slice(line) {
                Ok(Event::CompilerArtifact(artifact)) => report.artifacts.push(artifact),
                Ok(Event::BuildScriptExecuted(script)) => report.scripts.push(script),
                Ok(Event::CompilerMessage { target, message }) if message.level == "error" => {
                    let said = report.errors.entry(target).or_default();
                    *said += &message.rendered.unwrap_or_default();
                }
                _ => {}
            }
        }
        Ok(report)
    }
}

/// Cargo runs in the folder of the project's manifest, so that its toolchain and configuration apply.
pub fn cargo(subcommand: &str, manifest: &Path) -> Command {
    let mut command = Command::new("cargo");
    command.arg(subcommand).current_dir(folder_of(manifest)).stdin(Stdio::null());
    command
}

/// Has Cargo write under one folder, and report in JSON.
pub fn build_in(command: &mut Command, target: &Path) {
    command.args(["--keep-going", "--message-format=json"]);
    command.arg("--target-dir").arg(target).env("CARGO_BUILD_BUILD_DIR", target);
    command.env("CARGO_INCREMENTAL", "0");
}

pub fn cannot_run(error: io::Error) -> Error {
    Error(format!("cannot run cargo: {error}"))
}
