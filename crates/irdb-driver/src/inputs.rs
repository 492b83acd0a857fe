//! Which files and functions a command works on.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use irdb::render::{Format, plain};
use irdb::{FileId, FunctionId, Language, Snapshot};
use irdb_project::{
    Built, Executable, Kind, LeftOut, Project, Settings, drop_second_names, emit, emitter_for,
    is_ir_file,
};

use crate::args::{BuildArgs, CargoArgs, Selection};
use crate::dumps::{PassChoice, last_dumps};
use crate::failure::Failure;
use crate::source_input::refuse_source;
use crate::terminal::{Progress, say};

/// The IR that some paths stand for.
#[derive(Default)]
pub struct Inputs {
    /// In name order, each once, so that the order in which they were given changes nothing.
    pub files: Vec<PathBuf>,
    /// The folder that holds the sources of all the projects, if any was named.
    pub project_folder: Option<PathBuf>,
    /// The parts of projects that did not compile. Each has been named on standard error.
    pub not_compiled: Vec<String>,
    /// The files that the builds of projects read.
    pub read_by_builds: Vec<PathBuf>,
    pub executables: Vec<Executable>,
    /// One for each folder that could not be listed, and each file that is source and not IR.
    pub unreadable: Vec<Failure>,
}

impl Inputs {
    /// Replaces each folder with the IR files under it, and each project with those of its build.
    pub fn gather(
        paths: &[PathBuf],
        settings: &Settings,
        languages: &[Language],
    ) -> Result<Inputs, Failure> {
        let is_source = |path: &PathBuf| emitter_for(path, languages).is_some();
        if settings.call.is_some() && !paths.iter().any(is_source) {
            return Err(Failure::Usage(
                "--call needs the source file that defines the function".into(),
            ));
        }
        let mut inputs = Inputs::default();
        for path in paths {
            if path.is_dir() {
                inputs.add_folder(path, languages)?;
            } else if let Some(built) = emit(path, languages, settings)? {
                inputs.add_project(built);
            } else if let Some(project) = Project::at(path)? {
                inputs.add_project(build(path, &project, settings)?);
            } else if let Err(advice) = refuse_source(path) {
                inputs.unreadable.push(advice.into());
            } else {
                inputs.files.push(path.clone());
            }
        }
        inputs.files.sort();
        inputs.files.dedup();
        drop_second_names(&mut inputs.files);
        Ok(inputs)
    }

    fn add_folder(&mut self, folder: &Path, languages: &[Language]) -> Result<(), Failure> {
        let found_before = self.files.len() + self.unreadable.len();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            match entry {
                Ok(entry) if is_input(entry.path(), languages) => {
                    self.files.push(entry.into_path())
                }
                Ok(_) => {}
                Err(error) => {
                    let place = error.path().unwrap_or(folder).display();
                    let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                    self.unreadable.push(Failure::Usage(format!("{place}: {cause}")));
                }
            }
        }
        if self.files.len() + self.unreadable.len() == found_before {
            return Err(without_ir(folder, languages));
        }
        Ok(())
    }

    fn add_project(&mut self, built: Built) {
        self.files.extend(built.files);
        self.not_compiled.extend(built.left_out.into_iter().map(|part| part.name));
        self.read_by_builds.extend(built.read);
        self.executables.extend(built.executables);
        let shared = self.project_folder.get_or_insert_with(|| built.folder.clone());
        while !built.folder.starts_with(&shared) && shared.pop() {}
    }
}

fn build(path: &Path, project: &Project, settings: &Settings) -> Result<Built, Failure> {
    let started = Instant::now();
    let progress = Mutex::new(None);
    let built = project.build(settings, &|files| {
        if let Ok(mut progress) = progress.lock() {
            progress.get_or_insert_with(|| Progress::counting(files, "files", started)).advance();
        }
    })?;
    drop(progress);
    built.left_out.iter().for_each(report_failure);
    if built.files.is_empty() {
        return Err(Failure::Usage(format!("{}: the build gave no IR", path.display())));
    }
    Ok(built)
}

/// Names something that did not compile, above the start of what the compiler said.
fn report_failure(part: &LeftOut) {
    const MOST_LINES: usize = 12;
    let mut text = format!("irdb: {} does not compile, and is left out", plain(&part.name));
    for line in part.reason.trim_end().lines().take(MOST_LINES) {
        text += "\n    ";
        text += &plain(line);
    }
    say(&text);
}

/// Refuses the flags of a kind of project that no path names.
pub fn check_build_flags(paths: &[PathBuf], args: &BuildArgs) -> Result<(), Failure> {
    let names = |kind| paths.iter().any(|path| Kind::of(path) == Some(kind));
    if args.cargo != CargoArgs::default() && !names(Kind::Cargo) {
        return Err(Failure::Usage("Cargo's flags need a Cargo.toml among the paths".into()));
    }
    if args.clang.is_some() && !names(Kind::CompileCommands) {
        return Err(Failure::Usage("--clang needs a compile_commands.json among the paths".into()));
    }
    if args.launcher.is_some() && !names(Kind::CompileCommands) {
        return Err(Failure::Usage(
            "--launcher needs a compile_commands.json among the paths".into(),
        ));
    }
    Ok(())
}

pub fn check_source_root(root: Option<&Path>, format: Format) -> Result<(), Failure> {
    let Some(root) = root else { return Ok(()) };
    if format != Format::Sarif {
        return Err(Failure::Usage("--source-root needs --format sarif".into()));
    }
    if !root.is_dir() {
        return Err(Failure::Usage(format!("--source-root: {} is no folder", root.display())));
    }
    Ok(())
}

/// The root of the Git repository that holds a folder, or else the folder.
pub fn repository_of(folder: &Path) -> &Path {
    folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
}

/// Whether to read something that was found in a folder.
fn is_input(path: &Path, languages: &[Language]) -> bool {
    if !is_ir_file(path, languages) {
        return false;
    }
    let is_bitcode = path.extension().is_some_and(|extension| extension == "bc");
    if is_bitcode && path.with_extension("ll").is_file() {
        return false;
    }
    match path.metadata() {
        Ok(metadata) => metadata.is_file(),
        // Opening it will say what is wrong. A dangling link, such as an editor's lock, holds nothing.
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

fn without_ir(folder: &Path, languages: &[Language]) -> Failure {
    let extensions: Vec<_> = languages.iter().map(|it| format!(".{}", it.extension())).collect();
    let mut message =
        format!("{}: no {} or .bc files in this folder", folder.display(), extensions.join(", "));
    let manifests = ["Cargo.toml", "compile_commands.json"].map(|name| folder.join(name));
    if let Some(manifest) = manifests.iter().find(|manifest| manifest.is_file()) {
        message += &format!("; to build the project, name {}", manifest.display());
    }
    Failure::Usage(message)
}

/// The functions that `--function` picks, or else all.
pub fn named(
    snapshot: &Snapshot,
    file: FileId,
    pattern: Option<&str>,
) -> Result<Vec<FunctionId>, Failure> {
    let Some(pattern) = pattern else { return Ok(snapshot.functions(file)?) };
    let found = snapshot.find_functions(file, pattern)?;
    if found.is_empty() {
        let name = snapshot.file_name(file)?;
        return Err(Failure::Usage(format!(
            "{name}: no function is defined with `{pattern}` in its name"
        )));
    }
    Ok(found)
}

/// The functions that `--function` and `--at` pick from all the files.
pub fn selected(
    snapshot: &Snapshot,
    files: &[FileId],
    selection: &Selection,
) -> Result<Vec<FunctionId>, Failure> {
    let mut found = Vec::new();
    match (files, selection.function.as_deref()) {
        (&[only], pattern) => found = named(snapshot, only, pattern)?,
        (_, Some(pattern)) => found = named_in_any(snapshot, files, pattern)?,
        (_, None) => {
            for &file in files {
                found.extend(snapshot.functions(file)?);
            }
        }
    }
    let mut selected = Vec::new();
    let mut rest = found.as_slice();
    for &file in files {
        let (own, later) = rest.split_at(rest.partition_point(|function| function.file() == file));
        rest = later;
        if !own.is_empty() || files.len() == 1 {
            selected.extend(one_dump_each(snapshot, file, own.to_vec(), selection.at.as_ref())?);
        }
    }
    Ok(selected)
}

/// An exact symbol in one file rules out mere parts of names in the others.
fn named_in_any(
    snapshot: &Snapshot,
    files: &[FileId],
    pattern: &str,
) -> Result<Vec<FunctionId>, Failure> {
    let mut exact = Vec::new();
    for &file in files {
        if snapshot.function_named(file, pattern)?.is_some() {
            exact.push(file);
        }
    }
    let mut found = Vec::new();
    for &file in if exact.is_empty() { files } else { &exact } {
        found.extend(snapshot.find_functions(file, pattern)?);
    }
    if found.is_empty() {
        return Err(Failure::Usage(format!("no function is defined with `{pattern}` in its name")));
    }
    Ok(found)
}

/// In a log, keeps one dump of each function: its last, or its last after the pass `at`.
pub fn one_dump_each(
    snapshot: &Snapshot,
    file: FileId,
    mut functions: Vec<FunctionId>,
    at: Option<&PassChoice>,
) -> Result<Vec<FunctionId>, Failure> {
    let name = snapshot.file_name(file)?;
    let Some(mut dumps) = snapshot.dumps(file)? else {
        if at.is_some() {
            return Err(Failure::Usage(format!(
                "{name}: --at needs a pass log, and this is a module"
            )));
        }
        return Ok(functions);
    };
    let wanted: HashSet<_> = functions.iter().copied().collect();
    dumps.retain(|dump| wanted.contains(&dump.function));
    let last = last_dumps(snapshot, &dumps, at)?;
    functions.retain(|function| last.contains(function));
    if let Some(pass) = at
        && functions.is_empty()
    {
        return Err(Failure::Usage(format!("{name}: {}", pass.explain_absence(&dumps))));
    }
    Ok(functions)
}
