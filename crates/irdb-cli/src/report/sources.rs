//! The source files that the IR names, and whether each is at hand as it was compiled.

use std::collections::HashMap;
use std::fmt;
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use irdb::ranking::{ProgramCosts, Scope};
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
}

pub struct Source {
    /// The path as the pages give it.
    pub name: String,
    pub state: State,
    /// Empty if it is changed or missing.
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
    ) -> irdb::Result<Sources> {
        let root = match scope {
            Scope::Under(folder) => folder.as_path(),
            _ => Path::new("."),
        };
        let root = root.canonicalize().unwrap_or(root.into());
        let mut sources = Sources::default();
        let mut by_listing = HashMap::<(PathBuf, SourceFile), SourceId>::new();
        let mut by_path = HashMap::<(PathBuf, State), SourceId>::new();
        for &file in builds.iter().flat_map(|build| &build.files) {
            let ir_folder = Path::new(snapshot.file_name(file)?).parent().unwrap_or(Path::new(""));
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
        Ok(sources)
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
