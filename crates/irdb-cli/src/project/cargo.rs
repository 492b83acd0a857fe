//! Builds a Cargo project for its IR.
//!
//! The flags that ask for IR are added to the user's own `rustflags`, which come last on rustc's
//! command line and so overrule the profile. The platform is always named, because Cargo then
//! keeps those flags from build scripts, procedural macros and their dependencies.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_config2::{Config, Flags};
use serde::Deserialize;

use super::lockfile::Lockfile;
use super::{Built, Mode, Settings, failed_at, folder_of, report_failure};
use crate::args::CargoArgs;
use crate::failure::Failure;

/// A line of `--message-format=json`.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Event {
    CompilerArtifact(Artifact),
    CompilerMessage {
        target: Target,
        message: Diagnostic,
    },
    #[serde(other)]
    Other,
}

/// A crate that was compiled, or was up to date.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    src_path: String,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: Option<String>,
}

pub fn build(manifest: &Path, out: &Path, settings: &Settings<'_>) -> Result<Built, Failure> {
    let target = out.join("target");
    let mut command = build_command(manifest, &target, settings)?;
    let mut lockfile = Lockfile::lend(&workspace_root(manifest)?, out)?;
    let mut cargo = command.stdout(Stdio::piped()).spawn().map_err(cannot_run)?;
    let messages = BufReader::new(cargo.stdout.take().expect("it was asked for"));

    let mut artifacts = Vec::new();
    let mut errors = BTreeMap::<String, String>::new();
    for line in messages.split(b'\n') {
        // Cargo says nothing until it has chosen the versions.
        lockfile.take_back();
        // A procedural macro may print anything.
        match serde_json::from_slice(&line.map_err(cannot_run)?) {
            Ok(Event::CompilerArtifact(artifact)) => artifacts.push(artifact),
            Ok(Event::CompilerMessage { target, message }) if message.level == "error" => {
                let name = format!("crate `{}` ({})", target.name, target.src_path);
                *errors.entry(name).or_default() += &message.rendered.unwrap_or_default();
            }
            _ => {}
        }
    }
    let status = cargo.wait().map_err(cannot_run)?;
    for (name, said) in errors {
        report_failure(&name, &said);
    }

    let emitted = emitted_ir(&target);
    let current = artifacts.iter().filter_map(|artifact| ir_of(artifact, &emitted));
    let files = link_into(&out.join("ir"), current).map_err(failed_at(out))?;
    Ok(Built { files, folder: folder_of(manifest).into(), is_complete: status.success() })
}

/// Gives the files short paths, in a folder that holds nothing stale.
fn link_into(folder: &Path, files: impl Iterator<Item = PathBuf>) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(folder)?;
    let mut links = Vec::new();
    for file in files {
        let link = folder.join(file.file_name().unwrap_or_default());
        // Another irdb may be reading the folder, so a link is replaced in one step.
        let fresh = link.with_extension("new");
        _ = fs::remove_file(&fresh);
        fs::hard_link(&file, &fresh)?;
        fs::rename(&fresh, &link)?;
        links.push(link);
    }
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if !links.contains(&path) {
            fs::remove_file(path)?;
        }
    }
    Ok(links)
}

pub fn workspace_root(manifest: &Path) -> Result<PathBuf, Failure> {
    let mut command = cargo("locate-project", manifest);
    command.args(["--workspace", "--message-format=plain"]).stderr(Stdio::inherit());
    let output = command.output().map_err(cannot_run)?;
    if !output.status.success() {
        return Err(Failure::Usage(format!("{}: Cargo cannot read it", manifest.display())));
    }
    let root_manifest = String::from_utf8_lossy(&output.stdout);
    let root = folder_of(Path::new(root_manifest.trim_end()));
    root.canonicalize().map_err(failed_at(root))
}

/// Cargo runs in the project's folder, so that its toolchain and configuration apply.
fn cargo(subcommand: &str, manifest: &Path) -> Command {
    let mut command = Command::new("cargo");
    command.arg(subcommand).arg("--manifest-path").arg(manifest);
    command.current_dir(folder_of(manifest)).stdin(Stdio::null());
    command
}

fn cannot_run(error: io::Error) -> Failure {
    Failure::Usage(format!("cannot run cargo: {error}"))
}

fn bad_configuration(error: cargo_config2::Error) -> Failure {
    Failure::Usage(format!("cannot read Cargo's configuration: {error}"))
}

fn build_command(manifest: &Path, out: &Path, settings: &Settings<'_>) -> Result<Command, Failure> {
    let args = &settings.args.cargo;
    let config = Config::load_with_cwd(folder_of(manifest)).map_err(bad_configuration)?;
    let platform = platform(&config, args)?;
    let own_flags = config.rustflags(platform.as_str()).map_err(bad_configuration)?;
    let flags = flags_for_ir(own_flags.unwrap_or_default(), settings.mode);
    let profile = match (&args.cargo_profile, settings.mode) {
        (Some(chosen), _) => chosen,
        (None, Mode::Unoptimized) => "dev",
        (None, Mode::Release) => "release",
    };

    let mut command = cargo("build", manifest);
    command.args(["--keep-going", "--message-format=json", "--target", &platform]);
    command.args(["--profile", profile]).args(selection(args));
    // With LTO a binary's IR would hold its dependencies a second time.
    command.args(["--config", &format!("profile.{profile}.lto='off'")]);
    command.arg("--target-dir").arg(out).env("CARGO_BUILD_BUILD_DIR", out);
    command.env("CARGO_ENCODED_RUSTFLAGS", flags.encode().map_err(bad_configuration)?);
    command.env("CARGO_INCREMENTAL", "0");
    if let Some(jobs) = settings.jobs {
        command.arg(format!("--jobs={jobs}"));
    }
    if !io::stderr().is_terminal() {
        command.arg("--quiet");
    }
    Ok(command)
}

fn platform(config: &Config, args: &CargoArgs) -> Result<String, Failure> {
    match config.build_target_for_cli(&args.target).map_err(bad_configuration)?.as_slice() {
        [] => Ok(config.host_triple().map_err(bad_configuration)?.into()),
        [only] => Ok(only.clone()),
        several => Err(Failure::Usage(format!(
            "this project builds for {}; choose one with --target",
            several.join(", ")
        ))),
    }
}

fn flags_for_ir(own: Flags, mode: Mode) -> Flags {
    let mut flags = Flags::default();
    let mut own = own.flags.into_iter();
    while let Some(flag) = own.next() {
        // The debug information must name the sources where they really are.
        if flag == "--remap-path-prefix" {
            own.next();
        } else if !flag.starts_with("--remap-path-prefix=") {
            flags.push(flag);
        }
    }
    for flag in
        ["--emit=llvm-ir", "-Cdebuginfo=2", "-Ccodegen-units=1", "-Clto=off", "-Cstrip=none"]
    {
        flags.push(flag);
    }
    if mode == Mode::Unoptimized {
        flags.push("-Copt-level=0");
    }
    flags
}

/// The flags that Cargo takes under the same names.
fn selection(args: &CargoArgs) -> Vec<String> {
    let switches = [
        ("--workspace", args.workspace),
        ("--all-features", args.all_features),
        ("--no-default-features", args.no_default_features),
        ("--lib", args.lib),
    ];
    let lists = [
        ("--package", &args.package),
        ("--features", &args.features),
        ("--bin", &args.bin),
        ("--example", &args.example),
        ("--test", &args.test),
        ("--bench", &args.bench),
    ];
    let mut words = Vec::new();
    for (flag, is_on) in switches {
        if is_on {
            words.push(flag.to_owned());
        }
    }
    for (flag, values) in lists {
        words.extend(values.iter().map(|value| format!("{flag}={value}")));
    }
    words
}

/// The IR that this build or any earlier one wrote, by the name of its crate.
fn emitted_ir(out: &Path) -> HashMap<String, Vec<PathBuf>> {
    let mut by_crate = HashMap::<_, Vec<_>>::new();
    for entry in walkdir::WalkDir::new(out).sort_by_file_name().into_iter().flatten() {
        if let Some(stem) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".ll")) {
            let name = stem.split_once('-').map_or(stem, |(name, _hash)| name);
            by_crate.entry(name.to_owned()).or_default().push(entry.into_path());
        }
    }
    by_crate
}

/// Cargo does not report the IR, which rustc writes beside the crate's other output: `app-1f.ll`
/// beside `libapp-1f.rlib` or `app-1f`. Of a final product Cargo names only a copy, without the
/// hash, so that is recognized by its bytes. A crate built for the host has no IR beside it.
fn ir_of(artifact: &Artifact, emitted: &HashMap<String, Vec<PathBuf>>) -> Option<PathBuf> {
    let candidates = emitted.get(&artifact.target.name.replace('-', "_"))?;
    let tests: [fn(&Path, &Path) -> bool; 2] = [|one, other| one == other, have_same_bytes];
    for is_same in tests {
        for ir in candidates {
            for product in &artifact.filenames {
                if outputs_beside(ir, product).iter().any(|output| is_same(output, product)) {
                    return Some(ir.clone());
                }
            }
        }
    }
    None
}

/// The names that a file like `product` would have if it was written together with `ir`.
fn outputs_beside(ir: &Path, product: &Path) -> [PathBuf; 2] {
    let plain = ir.with_extension(product.extension().unwrap_or_default());
    let name = plain.file_name().unwrap_or_default().display();
    [ir.with_file_name(format!("lib{name}")), plain]
}

fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        let have_same_size = fs::metadata(one)?.len() == fs::metadata(other)?.len();
        Ok(have_same_size && fs::read(one)? == fs::read(other)?)
    };
    compare().unwrap_or(false)
}
