//! Builds a Cargo project for its IR.
//!
//! Cargo works out each crate's flags as in any build, and a rustc wrapper adds those that ask for
//! IR. The platform is always named, because that sets the crates that ship apart from build
//! scripts, procedural macros and their dependencies.

mod ir;
mod messages;
mod probe;
// It is a program of its own, and a module only to be linted and tested.
#[cfg(test)]
#[expect(dead_code)]
mod wrapper;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use self::messages::{Artifact, Report, Target, build_in, cannot_run, cargo};
use self::probe::{Probe, WRAPPER_SOURCE, has_text};
use super::depfile::prerequisites;
use super::{Built, Error, Executable, LeftOut, Mode, Settings, failed_at, folder_of, name_from};

pub fn build(manifest: &Path, out: &Path, settings: &Settings) -> Result<Built, Error> {
    let platform = settings.cargo.platform.as_deref();
    let probe = Probe::run(manifest, &out.with_file_name("wrapper"), platform)?;
    let target = out.join("target");
    // Cargo does not know of the wrapper's flags, so it would keep what other flags made.
    let built_with = out.join("wrapper.txt");
    if !has_text(&built_with, WRAPPER_SOURCE) {
        clear(&target)?;
        fs::write(&built_with, WRAPPER_SOURCE).map_err(failed_at(&built_with))?;
    }

    let folder = folder_of(manifest);
    let lock = folder.ancestors().map(|above| above.join("Cargo.lock")).find(|it| it.is_file());
    let mut command = build_command(manifest, &target, &probe, settings);
    let shipped = target.join(&probe.platform);
    let mut build = Build::run(&mut command, &shipped)?;
    // Nor does it know of the IR, so it takes a crate that has lost it to be up to date.
    if build.crates.iter().any(|(artifact, ir)| artifact.fresh && ir.is_none()) {
        clear(&shipped)?;
        build = Build::run(&mut command, &shipped)?;
    }

    let current: Vec<_> = build.crates.iter().filter_map(|(_, ir)| ir.clone()).collect();
    Ok(Built {
        files: ir::link_into(&out.join("ir"), &current).map_err(failed_at(out))?,
        folder: folder.into(),
        left_out: build.left_out(folder),
        read: build.read(out).into_iter().chain(lock).collect(),
        executables: build.executables(out),
    })
}

pub fn workspace_root(manifest: &Path) -> Result<PathBuf, Error> {
    let mut command = cargo("locate-project", manifest);
    command.args(["--workspace", "--message-format=plain"]).stderr(Stdio::inherit());
    let output = command.output().map_err(cannot_run)?;
    if !output.status.success() {
        return Err(Error(format!("{}: Cargo cannot read it", manifest.display())));
    }
    let root_manifest = String::from_utf8_lossy(&output.stdout);
    let root = folder_of(Path::new(root_manifest.trim_end()));
    root.canonicalize().map_err(failed_at(root))
}

fn clear(folder: &Path) -> Result<(), Error> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed_at(folder)(error)),
        _ => Ok(()),
    }
}

fn build_command(manifest: &Path, target: &Path, probe: &Probe, settings: &Settings) -> Command {
    let profile = match (&settings.cargo.profile, settings.mode) {
        (Some(chosen), _) => chosen,
        (None, Mode::Unoptimized) => "dev",
        (None, Mode::Release | Mode::WholeLibraries) => "release",
    };
    let mut command = cargo("build", manifest);
    command.arg("--manifest-path").arg(manifest).stderr(Stdio::inherit());
    build_in(&mut command, target);
    // Any other platform comes from the configuration, which may give it as the path of a file.
    let host = probe.is_for_host.then_some(&probe.platform);
    command.args(settings.cargo.platform.as_ref().or(host).map(|it| format!("--target={it}")));
    command.args(["--profile", profile]).args(&settings.cargo.selection);
    // With LTO a binary's IR would hold its dependencies a second time.
    command.args(["--config", &format!("profile.{profile}.lto='off'")]);
    command.env("RUSTC_WRAPPER", &probe.wrapper).env("IRDB_USERS_WRAPPER", &probe.users_wrapper);
    command.env("IRDB_UNOPTIMIZED", (settings.mode == Mode::Unoptimized).to_string());
    command.env("IRDB_WHOLE_LIBRARIES", (settings.mode == Mode::WholeLibraries).to_string());
    // The wrapper knows the project's build scripts by it, and irdb may itself be run from one.
    command.env_remove("CARGO_CFG_TARGET_ARCH");
    command.args(settings.jobs.map(|jobs| format!("--jobs={jobs}")));
    if !settings.cargo.shows_progress {
        command.arg("--quiet");
    }
    command
}

/// One run of `cargo build`.
struct Build {
    /// Those that ship, each with its IR.
    crates: Vec<(Artifact, Option<PathBuf>)>,
    report: Report,
}

impl Build {
    /// `shipped` is Cargo's folder for the platform.
    fn run(command: &mut Command, shipped: &Path) -> Result<Build, Error> {
        let mut report = Report::of(command)?;
        let emitted = ir::emitted_ir(shipped);
        let mut crates = Vec::new();
        for artifact in std::mem::take(&mut report.artifacts) {
            if artifact.filenames.iter().any(|product| product.starts_with(shipped)) {
                let ir = ir::ir_of(&artifact, &emitted);
                crates.push((artifact, ir));
            }
        }
        Ok(Build { crates, report })
    }

    fn left_out(&self, project: &Path) -> Vec<LeftOut> {
        let of_crate = |target: &Target, reason: &str| LeftOut {
            name: format!("crate `{}` ({})", target.name, name_from(project, &target.src_path)),
            reason: reason.into(),
        };
        let mut left_out: Vec<_> =
            self.report.errors.iter().map(|(target, said)| of_crate(target, said)).collect();
        // Cargo itself has said why, as for a build script that fails.
        if left_out.is_empty() && !self.report.has_succeeded {
            left_out.push(LeftOut { name: "part of the project".into(), reason: String::new() });
        }
        for (artifact, _) in self.crates.iter().filter(|(_, ir)| ir.is_none()) {
            left_out.push(of_crate(&artifact.target, "the compiler wrote no IR for it"));
        }
        left_out
    }

    /// Beside each final product, Cargo lists the local files that went into it.
    fn read(&self, out: &Path) -> Vec<PathBuf> {
        let mut read = Vec::new();
        for product in self.crates.iter().flat_map(|(artifact, _)| &artifact.filenames) {
            if !folder_of(product).ends_with("deps")
                && let Ok(rule) = fs::read_to_string(product.with_extension("d"))
            {
                read.extend(prerequisites(&rule).into_iter().map(PathBuf::from));
            }
        }
        read.retain(|path| path.is_absolute() && !path.starts_with(out));
        read
    }

    fn executables(&self, out: &Path) -> Vec<Executable> {
        let mut library_path = Vec::new();
        for listed in self.report.scripts.iter().flat_map(|script| &script.linked_paths) {
            library_path.push(PathBuf::from(listed.split_once('=').map_or(&**listed, |it| it.1)));
        }
        // As for `cargo run`, the system's folders keep their order.
        library_path.retain(|folder| folder.starts_with(out));
        let mut executables = Vec::new();
        for (artifact, _) in &self.crates {
            if let Some(path) = &artifact.executable {
                executables.push(Executable {
                    name: artifact.target.name.clone(),
                    path: path.clone(),
                    library_path: library_path.clone(),
                    out: out.into(),
                });
            }
        }
        executables
    }
}
