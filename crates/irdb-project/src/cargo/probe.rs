//! Has Cargo build irdb's rustc wrapper, and say how the project is configured.
//!
//! The wrapper is the build script of an empty package. Cargo tells a build script the platform and
//! the user's own wrapper, from wherever they were set, so irdb reads no configuration itself.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::messages::{Report, build_in, cargo};
use crate::{Error, failed_at};

pub const WRAPPER_SOURCE: &str = include_str!("wrapper.rs");

const MANIFEST: &str = "[package]\nname = 'irdb-wrapper'\nversion = '0.0.0'\nedition = '2021'\n\
                        [lib]\npath = 'lib.rs'\n[workspace]\n";

pub struct Probe {
    pub wrapper: PathBuf,
    /// The wrapper that the project's own build uses, or else empty.
    pub users_wrapper: String,
    /// As Cargo names the platform's folder.
    pub platform: String,
    pub is_for_host: bool,
}

impl Probe {
    /// Builds in `folder`, under the configuration of the project at `manifest`.
    pub fn run(manifest: &Path, folder: &Path, platform: Option<&str>) -> Result<Probe, Error> {
        let _lock = crate::lock(folder)?;
        write_package(folder).map_err(failed_at(folder))?;
        let mut command = cargo("check", manifest);
        command.arg("--quiet").arg("--manifest-path").arg(folder.join("Cargo.toml"));
        command.args(platform.map(|platform| format!("--target={platform}")));
        build_in(&mut command, &folder.join("target"));
        // The project's flags could instrument the wrapper, and its lock file is not this package's.
        command.env("CARGO_ENCODED_RUSTFLAGS", "");
        command.env("CARGO_RESOLVER_LOCKFILE_PATH", folder.join("Cargo.lock"));
        let report = Report::of(&mut command)?;

        // Only the script has to run. The empty library may well need the project's flags.
        let mut answers = Vec::new();
        for script in &report.scripts {
            let told = |name: &str| {
                script.env.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
            };
            if let (Some(wrapper), Some(platform)) = (told("IRDB_SELF"), told("IRDB_TARGET")) {
                answers.push(Probe {
                    wrapper: wrapper.into(),
                    users_wrapper: told("IRDB_RUSTC_WRAPPER").unwrap_or_default(),
                    is_for_host: told("IRDB_HOST").as_ref() == Some(&platform),
                    platform,
                });
            }
        }
        if answers.len() > 1 {
            let mut platforms: Vec<_> = answers.iter().map(|it| it.platform.as_str()).collect();
            platforms.sort_unstable();
            let list = platforms.join(", ");
            return Err(Error(format!("this project builds for {list}; choose one with --target")));
        }
        answers.pop().ok_or_else(|| {
            let said: String = report.errors.into_values().chain([report.said]).collect();
            let said = Vec::from_iter(said.split_whitespace()).join(" ");
            Error(format!("{}: Cargo cannot build here: {said}", manifest.display()))
        })
    }
}

/// A file that is the same keeps its time, or Cargo would compile it again.
fn write_package(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let files = [("Cargo.toml", MANIFEST), ("build.rs", WRAPPER_SOURCE), ("lib.rs", "#![no_std]")];
    for (name, text) in files {
        if !has_text(&folder.join(name), text) {
            fs::write(folder.join(name), text)?;
        }
    }
    Ok(())
}

pub fn has_text(file: &Path, text: &str) -> bool {
    fs::read(file).is_ok_and(|found| found == text.as_bytes())
}
