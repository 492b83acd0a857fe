//! The source files that the IR names, and whether each is at hand as it was compiled.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use irdb::ranking::{ProgramCosts, Scope, is_toolchain};
use irdb::render::{plain, read_source, source_lines};
use irdb::{Checksum, FileId, Snapshot, SourceFile};
use serde::Serialize;

use super::Build;
use super::notes::Place;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct SourceId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Its checksum matches.
    Verified,
    /// The IR has no checksum for it.
    Unverified,
    Changed,
    Missing,
    /// Nothing shows that it belongs to the program.
    Outside,
}

pub struct Source {
    /// The path as the pages give it.
    pub name: String,
    path: PathBuf,
    pub state: State,
    /// Empty if it is changed, missing or outside.
    pub lines: Vec<String>,
    /// Whether it is the user's, and so gets a page even without a finding or a cost.
    pub is_own: bool,
    pub page: Option<String>,
}

#[derive(Default)]
pub struct Sources {
    all: Vec<Source>,
    /// Two files of IR may have been compiled from different versions of one path.
    by_ir_file: HashMap<FileId, HashMap<PathBuf, SourceId>>,
}

struct Found {
    path: PathBuf,
    state: State,
    bytes: Vec<u8>,
}

impl Sources {
    pub fn find(
        snapshot: &Snapshot,
        builds: &[&Build],
        program: &ProgramCosts,
        scope: &Scope,
        project_folder: Option<&Path>,
    ) -> irdb::Result<Sources> {
        let root = match scope {
            Scope::Under(folder) => folder.as_path(),
            _ => Path::new("."),
        };
        let root = root.canonicalize().unwrap_or(root.into());
        let mut sources = Sources::default();
        let mut ir_folders = HashSet::new();
        let mut by_listing = HashMap::<(PathBuf, SourceFile), SourceId>::new();
        let mut by_path = HashMap::<(PathBuf, State), SourceId>::new();
        for &file in builds.iter().flat_map(|build| &build.files) {
            let ir_folder = Path::new(snapshot.file_name(file)?).parent().unwrap_or(Path::new(""));
            ir_folders.insert(Path::new(".").join(ir_folder));
            let mut named = HashMap::new();
            for listed in snapshot.source_files(file)? {
                let beside_ir = ir_folder.join(&listed.path);
                let key = (beside_ir.clone(), listed.clone());
                let id = *by_listing.entry(key).or_insert_with(|| {
                    let found = look_for([&beside_ir, &listed.path], listed.checksum.as_ref());
                    sources.add(found, &mut by_path, program, &root)
                });
                named.insert(listed.path, id);
            }
            sources.by_ir_file.insert(file, named);
        }
        let mut folders = match project_folder {
            Some(folder) => HashSet::from([folder.into()]),
            None => sources.likely_folders(ir_folders),
        };
        if matches!(scope, Scope::Under(_)) {
            folders.insert(root);
        }
        sources.withhold_outside(&folders);
        Ok(sources)
    }

    /// Where the program is, if no project says: beside the files that the compiler is known to have
    /// read or, without checksums, beside the IR and in the current folder.
    fn likely_folders(&self, ir_folders: HashSet<PathBuf>) -> HashSet<PathBuf> {
        let verified = self.all.iter().filter(|source| source.state == State::Verified);
        let mut folders: HashSet<PathBuf> =
            verified.filter_map(|source| source.path.parent().map(Into::into)).collect();
        if folders.is_empty() {
            let guesses = ir_folders.into_iter().chain([".".into()]);
            folders.extend(guesses.filter_map(|folder| folder.canonicalize().ok()));
        }
        let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
        folders.retain(|folder| !home.as_ref().is_some_and(|home| home.starts_with(folder)));
        folders
    }

    /// A `#line` can name any file, and a report is made to be shared. The compiler gives a checksum
    /// only to a file that it has read, so any other must be the program's or the toolchain's.
    fn withhold_outside(&mut self, folders: &HashSet<PathBuf>) {
        let is_hidden = |part: &&Path| {
            part.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        for source in self.all.iter_mut().filter(|source| source.state == State::Unverified) {
            // The nearest of these decides, so that `.env` and `.git/config` are outside.
            let mut above = source.path.ancestors();
            let nearest = above.find(|part| folders.contains(*part) || is_hidden(part));
            if !nearest.is_some_and(|it| folders.contains(it)) && !is_toolchain(&source.path) {
                source.state = State::Outside;
                source.lines.clear();
            }
        }
    }

    /// A file that is listed both with its checksum and without is one source.
    fn add(
        &mut self,
        Found { path, state, bytes }: Found,
        by_path: &mut HashMap<(PathBuf, State), SourceId>,
        program: &ProgramCosts,
        root: &Path,
    ) -> SourceId {
        let group = if state == State::Unverified { State::Verified } else { state };
        let id = *by_path.entry((path.clone(), group)).or_insert(SourceId(self.all.len()));
        if id.0 == self.all.len() {
            self.all.push(Source {
                name: plain(&path.strip_prefix(root).unwrap_or(&path).to_string_lossy()).into(),
                state,
                lines: source_lines(&path, &bytes),
                is_own: program.is_own_source(&path),
                page: None,
                path,
            });
        }
        if state == State::Verified {
            self[id].state = state;
        }
        id
    }

    pub fn ids(&self) -> impl Iterator<Item = SourceId> + use<> {
        (0..self.all.len()).map(SourceId)
    }

    /// The source that a file of IR means by a path.
    pub fn named(&self, file: FileId, path: &Path) -> Option<SourceId> {
        self.by_ir_file.get(&file)?.get(path).copied()
    }

    pub fn line_of(&self, place: &Place) -> Option<(SourceId, u32)> {
        let frame = place.frame.as_ref()?;
        Some((self.named(place.file, &frame.path())?, frame.line))
    }
}

impl Index<SourceId> for Sources {
    type Output = Source;

    fn index(&self, id: SourceId) -> &Source {
        &self.all[id.0]
    }
}

impl IndexMut<SourceId> for Sources {
    fn index_mut(&mut self, id: SourceId) -> &mut Source {
        &mut self.all[id.0]
    }
}

/// A file that is in neither place goes by its last candidate, the path as it was recorded.
fn look_for(candidates: [&Path; 2], checksum: Option<&Checksum>) -> Found {
    let mut found = Found { path: candidates[1].into(), state: State::Missing, bytes: Vec::new() };
    for candidate in candidates {
        let (Ok(path), Some(bytes)) = (candidate.canonicalize(), read_source(candidate)) else {
            continue;
        };
        match checksum {
            None => return Found { path, state: State::Unverified, bytes },
            Some(it) if it.matches(&bytes) => return Found { path, state: State::Verified, bytes },
            Some(_) => found = Found { path, state: State::Changed, bytes: Vec::new() },
        }
    }
    found
}

impl fmt::Display for SourceId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
