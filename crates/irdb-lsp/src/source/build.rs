//! The IR that a build has left on disk, as one program, and the source files that it came from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use irdb::ranking::{CostOptions, ProgramCosts};
use irdb::settings::Triage;
use irdb::{Database, FileId, Frame};
use irdb_project::drop_second_names;
use irdb_project::watcher::{Settled, resolved};

use super::versions::{Compiled, Evidence, Versions};

pub struct Build {
    pub db: Database,
    pub versions: Versions,
    pub triage: Triage,
    /// Where relative source paths may start.
    workspace: PathBuf,
    units: BTreeMap<PathBuf, Unit>,
    /// The sources of all units, by the last part of their path.
    by_name: HashMap<OsString, Vec<Arc<Listed>>>,
    costs: Option<Arc<ProgramCosts>>,
}

/// One file of IR.
struct Unit {
    file: FileId,
    /// By the path that the debug information gives.
    sources: BTreeMap<PathBuf, Arc<Listed>>,
}

struct Listed {
    file: FileId,
    recorded: PathBuf,
    /// `None` if no such file is on this machine.
    found_at: Option<PathBuf>,
    evidence: Evidence,
}

/// One way in which a file of IR names a source file.
#[derive(Clone)]
pub struct Origin {
    pub file: FileId,
    pub recorded: PathBuf,
    pub source: Arc<Compiled>,
}

/// The IR that was compiled from one source file.
#[derive(Default)]
pub struct Origins {
    pub known: Vec<Origin>,
    /// What was compiled from a text that cannot be found.
    pub unknown: Vec<Origin>,
}

impl Build {
    pub fn new(workspace: PathBuf, db: Database, triage: Triage) -> Build {
        Build {
            db,
            versions: Versions::default(),
            triage,
            workspace,
            units: BTreeMap::new(),
            by_name: HashMap::new(),
            costs: None,
        }
    }

    pub fn configure(&mut self, triage: &Triage) -> irdb::Result<()> {
        self.costs = None;
        self.triage = triage.restarted();
        self.db.configure(triage.config())
    }

    pub fn file_count(&self) -> usize {
        self.units.len()
    }

    /// The source files under a folder that some IR names.
    pub fn sources_under(&self, folder: &Path) -> BTreeSet<&PathBuf> {
        let found = self.by_name.values().flatten().filter_map(|listed| listed.found_at.as_ref());
        found.filter(|path| path.starts_with(folder)).collect()
    }

    pub fn path_of(&self, file: FileId) -> Option<&PathBuf> {
        self.units.iter().find(|(_, unit)| unit.file == file).map(|(path, _)| path)
    }

    /// Whether a file of IR is loaded, and can be traced to its source.
    pub fn has_unit(&self, path: &Path) -> bool {
        self.units.get(path).is_some_and(|unit| !unit.sources.is_empty())
    }

    /// The files of IR that have code, but name no source.
    pub fn without_debug_information(&self) -> Vec<&PathBuf> {
        let has_code = |file| self.db.read().functions(file).is_ok_and(|all| !all.is_empty());
        let units = self.units.iter();
        let bare = units.filter(|(_, unit)| unit.sources.is_empty() && has_code(unit.file));
        bare.map(|(path, _)| path).collect()
    }

    /// Reads the files that were written, and closes those that are gone. Returns why some could not be read.
    pub fn load(&mut self, settled: &Settled) -> Vec<irdb::Error> {
        self.costs = None;
        self.triage = self.triage.restarted();
        let mut wanted = Vec::from_iter(settled.files.keys().cloned());
        wanted.retain(|path| {
            path.extension().is_none_or(|extension| extension != "bc")
                || !settled.files.contains_key(&path.with_extension("ll"))
        });
        drop_second_names(&mut wanted);
        let is_wanted = |path: &PathBuf| wanted.binary_search(path).is_ok();
        let mut written = Vec::new();
        let mut closing = Vec::new();
        for (path, unit) in std::mem::take(&mut self.units) {
            if !is_wanted(&path) {
                closing.push(unit.file);
            } else if settled.written.contains(&path) {
                written.push((path, unit.file));
            } else {
                self.units.insert(path, unit);
            }
        }
        let mut read = Vec::new();
        let files: Vec<_> = written.iter().map(|&(_, file)| file).collect();
        for (reloaded, (path, file)) in self.db.reload_all(&files).into_iter().zip(written) {
            match reloaded {
                Ok(()) => read.push((path, Ok(file))),
                // It is opened afresh below, which says why it fails.
                Err(_) => closing.push(file),
            }
        }
        self.db.close_all(&closing);
        let reloaded: HashSet<_> = read.iter().map(|(path, _)| path).collect();
        let mut new = wanted.clone();
        new.retain(|path| !self.units.contains_key(path) && !reloaded.contains(path));
        let is_first = new.len() == wanted.len();
        let opened = if is_first { self.db.open_program(&new) } else { self.db.open_all(&new) };
        read.extend(new.into_iter().zip(opened));

        let mut errors = Vec::new();
        let mut places = HashMap::new();
        for (path, opened) in read {
            let built_at = settled.files[&path].modified;
            errors
                .extend(opened.and_then(|file| self.add(path, file, built_at, &mut places)).err());
        }
        errors.extend(self.db.link(&self.files()).err());
        self.by_name.clear();
        for listed in self.units.values().flat_map(|unit| unit.sources.values()) {
            let path = listed.found_at.as_ref().unwrap_or(&listed.recorded);
            let name = path.file_name().unwrap_or_default();
            self.by_name.entry(name.into()).or_default().push(Arc::clone(listed));
        }
        let sources = self.units.values().flat_map(|unit| unit.sources.values());
        let current: HashSet<_> = sources.map(|listed| &listed.evidence).collect();
        self.versions.retain(|evidence| current.contains(evidence));
        errors
    }

    /// `places` remembers where absolute paths lead, since most files name the same headers.
    fn add(
        &mut self,
        path: PathBuf,
        file: FileId,
        built_at: SystemTime,
        places: &mut HashMap<PathBuf, Option<PathBuf>>,
    ) -> irdb::Result<()> {
        let listed = self.db.read().source_files(file);
        let listed = listed.inspect_err(|_| self.db.close(file))?;
        let mut sources = BTreeMap::new();
        for source in listed {
            let found_at = if source.path.is_absolute() {
                places.entry(source.path.clone()).or_insert_with(|| existing(&source.path)).clone()
            } else {
                // The compiler's own folder is not recorded. It is usually above its output.
                let mut folders = path.ancestors().skip(1).chain([self.workspace.as_path()]);
                folders.find_map(|folder| existing(&folder.join(&source.path)))
            };
            let evidence = source.checksum.map_or(Evidence::BuiltAt(built_at), Evidence::Checksum);
            let listed = Listed { file, recorded: source.path.clone(), found_at, evidence };
            sources.insert(source.path, Arc::new(listed));
        }
        self.units.insert(path, Unit { file, sources });
        Ok(())
    }

    fn files(&self) -> Vec<FileId> {
        self.units.values().map(|unit| unit.file).collect()
    }

    pub fn costs(&mut self) -> irdb::Result<Arc<ProgramCosts>> {
        if let Some(costs) = &self.costs {
            return Ok(Arc::clone(costs));
        }
        let mut options = CostOptions::default();
        options.exclusions = self.triage.config().exclusions().clone();
        let costs = self.db.read().program_costs(&self.files(), &options)?;
        Ok(Arc::clone(self.costs.insert(Arc::new(costs))))
    }

    /// A recorded path that names nothing here, as after a build in a container or from standard input,
    /// is taken for the file that has its checksum.
    pub fn origins(&mut self, path: &Path) -> Origins {
        let mut origins = Origins::default();
        let unknown = Arc::new(Compiled::unknown(path));
        let names = [path.file_name().unwrap_or_default(), OsStr::new("<stdin>")];
        for listed in names.into_iter().filter_map(|name| self.by_name.get(name)).flatten() {
            let is_named = listed.found_at.as_deref() == Some(path);
            let may_have_moved =
                listed.found_at.is_none() && matches!(listed.evidence, Evidence::Checksum(_));
            if !is_named && !may_have_moved {
                continue;
            }
            let origin =
                |source| Origin { file: listed.file, recorded: listed.recorded.clone(), source };
            match self.versions.find(path, &listed.evidence) {
                Some(source) => origins.known.push(origin(source)),
                None if is_named => origins.unknown.push(origin(Arc::clone(&unknown))),
                None => {}
            }
        }
        origins
    }

    /// The text that a frame of `file` is in.
    pub fn source_of(&mut self, file: FileId, frame: &Frame) -> Option<Arc<Compiled>> {
        let listed =
            self.units.values().find(|unit| unit.file == file)?.sources.get(&frame.path())?;
        self.versions.find(listed.found_at.as_ref()?, &listed.evidence)
    }
}

fn existing(path: &Path) -> Option<PathBuf> {
    if path.is_file() { Some(resolved(path)) } else { None }
}
