//! Runs each entry of a `compile_commands.json` through clang.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::SystemTime;
use std::{fs, io};

use rayon::iter::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};

use super::command::Invocation;
use super::compilers::{Compilers, KNOWN_VERSIONS};
use super::database::{Database, Entry};
use super::depfile::prerequisites;
use super::headers::{Headers, split_search_path};
use super::record::{Recipe, Record};
use super::variants::{self, Outline, Unit};
use super::{Built, Error, LeftOut, Mode, OnProgress, Settings, folder_of, name_from};

pub fn build(
    manifest: &Path,
    out: &Path,
    settings: &Settings,
    on_progress: OnProgress<'_>,
) -> Result<Built, Error> {
    let Database { entries, folder } = Database::read(manifest)?;
    let compilers = Compilers::new(settings.clang.as_deref())?;
    let find = |name: &Path| {
        which::which(name).map_err(|error| Error(format!("--launcher {}: {error}", name.display())))
    };
    let launcher = settings.launcher.as_deref().map(find).transpose()?;
    let mut left_out = Vec::new();
    let mut leave_out = |entry: &Entry, reason| {
        left_out.push(LeftOut { name: name_from(&folder, &entry.source), reason });
    };
    let mut translated = Vec::new();
    for entry in &entries {
        match translate(entry, &compilers, settings.mode) {
            Ok(invocation) => translated.push((entry, invocation)),
            Err(reason) => leave_out(entry, reason),
        }
    }

    let mut units = variants::units(translated, &folder, out);
    let headers = Headers::default();
    let total = units.len();
    let compile = |unit: &mut Unit<'_>| {
        let result = unit.update(&compilers, &headers, launcher.as_deref()).and_then(|read| {
            let outline = unit.is_variant.then(|| Outline::read(&unit.ir));
            Ok(Compiled { read, outline: outline.transpose()? })
        });
        on_progress(total);
        result
    };
    let results: Vec<_> = units.par_iter_mut().with_max_len(1).map(compile).collect();

    let mut files = Vec::new();
    let mut outlines = Vec::new();
    let mut read: HashSet<_> = entries.iter().map(|entry| entry.source.clone()).collect();
    for (unit, result) in units.iter().zip(results) {
        match result {
            Ok(compiled) => {
                read.extend(compiled.read);
                files.push(unit.ir.clone());
                outlines.extend(compiled.outline.map(|outline| (unit, outline)));
            }
            Err(Stop::Failed(reason)) => leave_out(unit.entry, reason),
            Err(Stop::NoClang) => {
                return Err(Error(format!(
                    "{}: this needs clang {} or later; put one on the PATH, or give --clang",
                    manifest.display(),
                    KNOWN_VERSIONS.start()
                )));
            }
        }
    }
    remove_all_but(&files, out);
    let redundant = variants::redundant(&outlines);
    files.retain(|ir| !redundant.contains(ir.as_path()));
    Ok(Built { files, folder, left_out, read: Vec::from_iter(read), executables: Vec::new() })
}

fn translate(entry: &Entry, compilers: &Compilers, mode: Mode) -> Result<Invocation, String> {
    if !entry.directory.is_dir() {
        return Err(format!("its directory {} does not exist", entry.directory.display()));
    }
    let mut invocation = Invocation::new(&entry.words()?, &entry.file, mode)?;
    if !invocation.names_platform()
        && let Some(platform) = compilers.foreign_platform(&invocation.compiler, &entry.directory)
    {
        invocation.flags.insert(0, format!("--target={platform}"));
    }
    Ok(invocation)
}

/// Leaves the folder fit to be read as a whole, as by an editor.
fn remove_all_but(files: &[PathBuf], out: &Path) {
    let current: HashSet<_> = files.iter().map(PathBuf::as_path).collect();
    for entry in walkdir::WalkDir::new(out).into_iter().flatten() {
        let path = entry.path();
        if path.extension() == Some(OsStr::new("ll")) && !current.contains(path) {
            // No list has it, so one that cannot be removed does no harm.
            _ = fs::remove_file(path);
            _ = fs::remove_file(Record::path(path));
        }
    }
}

struct Compiled {
    read: Vec<PathBuf>,
    /// Only if the source is compiled in several ways.
    outline: Option<Outline>,
}

/// Why a file has no IR.
enum Stop {
    NoClang,
    Failed(String),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Stop::Failed(error.to_string())
    }
}

impl Unit<'_> {
    /// Compiles the file, unless its IR is up to date. Returns the files that the IR is made from.
    fn update(
        &mut self,
        compilers: &Compilers,
        headers: &Headers,
        launcher: Option<&Path>,
    ) -> Result<Vec<PathBuf>, Stop> {
        let (directory, ir) = (&self.entry.directory, self.ir.clone());
        let clang =
            compilers.replacing(&self.invocation.compiler, directory).ok_or(Stop::NoClang)?;
        let recipe = Recipe::new(&clang, directory, &self.invocation)?;
        let mut read: Vec<_> = recipe.named_files().collect();
        let list_inputs = || Some(self.run(&clang, &["-M".as_ref()]).ok()?.inputs);
        if let Some(inputs) = Record::inputs_if_current(&ir, &recipe, headers, list_inputs) {
            read.extend(inputs);
            return Ok(read);
        }

        fs::create_dir_all(folder_of(&ir))?;
        let started = SystemTime::now();
        let output = ["-S".as_ref(), "-emit-llvm".as_ref(), "-o".as_ref(), ir.as_os_str()];
        let Finished { inputs, said } = match launcher {
            None => self
                .run(&clang, &[&["-MD", "-Xclang", "-v"].map(OsStr::new)[..], &output].concat())?,
            Some(launcher) => {
                // Another machine would see preprocessed text, and could not tell which headers it had.
                let listed = self.run(&clang, &["-M", "-Xclang", "-v"].map(OsStr::new))?;
                self.launch(launcher, &clang, &output)?;
                listed
            }
        };
        // Without a record the IR is still good, and is only made again next time.
        if !inputs.is_empty() {
            let search = headers.search(directory, &split_search_path(&said).0, &inputs);
            if let Some(record) = Record::new(&ir, recipe, &inputs, search, headers, started) {
                _ = record.write(&ir);
            }
        }
        read.extend(inputs);
        Ok(read)
    }

    /// Runs clang with more flags, which ask for a list of dependencies.
    fn run(&mut self, clang: &Path, flags: &[&OsStr]) -> Result<Finished, Stop> {
        // Under a fixed name, one that an interrupt leaves is gone after the next build.
        let rule = tempfile::TempPath::try_from_path(self.ir.with_extension("d"))?;
        loop {
            let mut command = Command::new(clang);
            // `clang` may be a link to ccache.
            command.env("CCACHE_DISABLE", "1");
            let listing = ["-MT".as_ref(), "ir".as_ref(), "-MF".as_ref(), rule.as_os_str()];
            let output = self.output_of(command, &[flags, &listing].concat())?;
            let said = String::from_utf8_lossy(&output.stderr).into_owned();
            if output.status.success() {
                let names = prerequisites(&fs::read_to_string(&rule).unwrap_or_default());
                let inputs = names.iter().map(|name| self.entry.directory.join(name)).collect();
                return Ok(Finished { inputs, said });
            }
            if !self.invocation.drop_refused(&said) {
                return Err(Stop::Failed(split_search_path(&said).1.into()));
            }
        }
    }

    fn launch(&mut self, launcher: &Path, clang: &Path, flags: &[&OsStr]) -> Result<(), Stop> {
        // The debug information would name the folder in which the other machine compiles.
        let mut folder = OsString::from("-fdebug-compilation-dir=");
        folder.push(&self.entry.directory);
        loop {
            let mut command = Command::new(launcher);
            command.arg(clang).arg(&folder);
            let output = self.output_of(command, flags)?;
            let said = String::from_utf8_lossy(&output.stderr);
            if output.status.success() {
                return Ok(());
            }
            if !self.invocation.drop_refused(&said) {
                return Err(Stop::Failed(said.into()));
            }
        }
    }

    fn output_of(&self, mut command: Command, flags: &[&OsStr]) -> io::Result<Output> {
        let Entry { directory, file, .. } = self.entry;
        command.args(&self.invocation.flags).args(flags);
        if file.as_os_str().as_encoded_bytes().starts_with(b"-") {
            command.arg(directory.join(file));
        } else {
            command.arg(file);
        }
        command.envs(self.invocation.variables.iter().cloned());
        // The debug information takes its directory from `PWD`.
        command.current_dir(directory).env("PWD", directory).stdin(Stdio::null()).output()
    }
}

/// A run of clang that succeeded.
struct Finished {
    /// The source and every header. Clang lists none for a source that is preprocessed already.
    inputs: Vec<PathBuf>,
    said: String,
}
