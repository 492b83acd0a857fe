//! The source files that the IR names, and whether each is at hand as it was compiled.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::{Index, IndexMut, Range};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use irdb::ranking::{ProgramCosts, Scope, is_toolchain};
use irdb::render::{Syntax, plain, read_source, source_lines};
use irdb::{Checksum, FileId, Snapshot, SourceFile};
use irdb_driver::failure::unless_broken;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use serde::Serialize;

use super::markup::{Markup, Stretch};
use super::notes::Place;
use super::short_names::short_names;
use super::{Build, colours};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
    /// As much of its end as tells it from the others.
    pub short_name: String,
    path: PathBuf,
    pub state: State,
    /// Empty if it is changed, missing or outside.
    pub lines: Vec<String>,
    /// For each line, once any is shown.
    colours: OnceLock<Vec<Vec<Stretch>>>,
    /// The bytes of a byte-order mark that the compiler counted in the columns of line 1.
    counted_mark: usize,
    /// Whether it is the user's, and so gets a page even without a finding or a cost.
    pub is_own: bool,
    pub page: Option<String>,
}

#[derive(Default)]
pub struct Sources {
    all: Vec<Source>,
    /// Two files of IR may have been compiled from different versions of one path.
    by_ir_file: HashMap<FileId, HashMap<PathBuf, SourceId>>,
    ir_names: HashMap<FileId, String>,
}

struct Found {
    path: PathBuf,
    state: State,
    bytes: Vec<u8>,
}

impl Source {
    /// A line that the file has, from 1.
    pub fn markup(&self, number: u32, marks: &[Stretch]) -> Markup {
        let colours = self.colours.get_or_init(|| colours::of_source(&self.path, &self.lines));
        let nth = number as usize - 1;
        Markup::line(&self.lines[nth], &colours[nth], marks)
    }

    /// The bytes of the word or sign that a column of debug information points at.
    pub fn word_at(&self, number: u32, column: u32) -> Option<Range<usize>> {
        let mark = if number == 1 { self.counted_mark } else { 0 };
        let start = (column as usize).checked_sub(1 + mark)?;
        let rest = self.lines[number as usize - 1].get(start..)?;
        let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        let operator = rest.find(|it| !"=!<>&|+-".contains(it)).unwrap_or(rest.len());
        Some(start..start + word.max(operator).max(rest.chars().next()?.len_utf8()))
    }
}

impl Sources {
    pub fn find(
        snapshot: Snapshot,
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
        let mut files: Vec<FileId> = builds.iter().flat_map(|it| &it.files).copied().collect();
        let mut seen = HashSet::new();
        files.retain(|&file| seen.insert(file));
        let listings: Vec<_> = files
            .par_iter()
            .map_with(snapshot.clone(), |it, &file| it.source_files(file))
            .collect();
        for (&file, listing) in files.iter().zip(listings) {
            let ir_folder = Path::new(snapshot.file_name(file)?).parent().unwrap_or(Path::new(""));
            ir_folders.insert(Path::new(".").join(ir_folder));
            let mut named = HashMap::new();
            for listed in listing? {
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
        sources.give_short_names(&snapshot, builds)?;
        Ok(sources)
    }

    fn give_short_names(&mut self, snapshot: &Snapshot, builds: &[&Build]) -> irdb::Result<()> {
        let names = short_names(&Vec::from_iter(self.all.iter().map(|it| it.path.as_path())));
        for (source, name) in self.all.iter_mut().zip(names) {
            source.short_name = name;
        }
        // The two builds of a project have the same files, and the pages say which is meant.
        for build in builds {
            let paths = build.files.iter().map(|&file| snapshot.file_name(file).map(Path::new));
            let names = short_names(&paths.collect::<irdb::Result<Vec<_>>>()?);
            self.ir_names.extend(build.files.iter().copied().zip(names));
        }
        Ok(())
    }

    /// Leaves as the user's only the files that have code in the builds' functions.
    pub fn narrow_to(&mut self, snapshot: &Snapshot, builds: &[&Build]) -> irdb::Result<()> {
        let mut cited = HashSet::new();
        for &function in builds.iter().flat_map(|build| &build.functions) {
            let origins = unless_broken(snapshot.origins(function))?.unwrap_or_default();
            for line in origins.iter().flat_map(|origin| &origin.lines) {
                cited.extend(self.named(function.file(), &line.path));
            }
        }
        for id in self.ids() {
            self[id].is_own &= cited.contains(&id);
        }
        Ok(())
    }

    pub fn ir_name(&self, file: FileId) -> &str {
        self.ir_names.get(&file).map_or("", String::as_str)
    }

    /// Such as `main.c:4`, for a path in a file of IR.
    pub fn line_name(&self, file: FileId, path: &Path, line: u32) -> String {
        match self.named(file, path) {
            Some(id) => format!("{}:{line}", self[id].short_name),
            None => format!("{}:{line}", plain(&path.to_string_lossy())),
        }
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
            let has_mark = bytes.starts_with(BYTE_ORDER_MARK) && Syntax::of(&path) != Syntax::Rust;
            self.all.push(Source {
                short_name: String::new(),
                colours: OnceLock::new(),
                counted_mark: if has_mark { BYTE_ORDER_MARK.len() } else { 0 },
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
