//! Which body a call runs, as a linker would decide it.
//!
//! A file's own definition wins, unless it is weak or a copy of another file's. For any other name
//! the program's table has the strongest definition. Nothing here depends on the order of the files.

use std::collections::hash_map;
use std::path::is_separator;
use std::sync::{Arc, OnceLock};

use irdb_ir::{Linkage, Meaning, SymbolKey};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::duplicates::{Definition, Duplicates};
use super::{Entry, File, Store};
use crate::ids::{ProgramId, SegmentKey};
use crate::{FileId, FunctionId, Language};

/// Bounds a walk over aliases, which may form a cycle.
const MAX_ALIASES: usize = 8;

/// Files that call each other.
#[derive(Clone)]
pub struct Program {
    /// Sorted.
    pub files: Vec<FileId>,
    /// Made when the first call leaves a file.
    exports: OnceLock<Exports>,
    tags: OnceLock<Tags>,
}

/// The [`Store::file_tag`] of each file, both ways.
#[derive(Clone, Default)]
struct Tags {
    of_file: FxHashMap<FileId, u64>,
    files: FxHashMap<u64, FileId>,
}

impl Program {
    pub fn new(files: Vec<FileId>) -> Program {
        Program { files, exports: OnceLock::new(), tags: OnceLock::new() }
    }
}

/// Only files with the same target are joined.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Target {
    language: Language,
    layout: Option<u64>,
}

#[derive(Clone, Default, PartialEq)]
struct Exports {
    by_target: FxHashMap<Target, FxHashMap<SymbolKey, Export>>,
    /// The names that have several strong definitions.
    duplicates: FxHashMap<(Target, SymbolKey), Duplicates>,
}

#[derive(Clone, Copy, PartialEq)]
struct Export {
    strength: Strength,
    file: FileId,
    /// `None` for an alias that leads nowhere.
    body: Option<SegmentKey>,
}

/// A name that one file defines for others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Exported {
    name: SymbolKey,
    strength: Strength,
    body: Option<SegmentKey>,
}

/// A weak definition outranks a shared one because the linker may pick it, and nothing is concluded from it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Strength {
    Copy,
    Shared,
    Weak,
    Strong,
}

impl Strength {
    /// `None` for a name that other files cannot see.
    fn of(linkage: Linkage) -> Option<Strength> {
        match linkage {
            Linkage::Internal => None,
            Linkage::AvailableExternally => Some(Strength::Copy),
            Linkage::Shared => Some(Strength::Shared),
            Linkage::Weak => Some(Strength::Weak),
            Linkage::External => Some(Strength::Strong),
        }
    }
}

/// Whether a file's own definition is the one that its calls run, whatever other files have.
fn is_final(linkage: Option<Linkage>) -> bool {
    matches!(linkage, Some(Linkage::External | Linkage::Internal | Linkage::Shared))
}

impl Store {
    /// The function that runs when code in a file calls a name.
    pub fn resolve(&self, id: FileId, name: SymbolKey) -> Option<FunctionId> {
        let entry = self.files.get(&id)?;
        let file = self.file(id).unwrap_or_else(|error| error.throw());
        let own = || file.body_of(name).map(|segment| FunctionId { file: id, segment });
        let linkage = file.linkage_of(name);
        if is_final(linkage) {
            return own();
        }
        let Some((exports, target)) = self.exports(entry.program).zip(entry.target()) else {
            return own();
        };
        if let Some(duplicates) = exports.duplicates.get(&(target, name)) {
            return duplicates.reached_from(self, entry);
        }
        match exports.by_target.get(&target).and_then(|table| table.get(&name)) {
            Some(export) if linkage.is_none() || export.strength == Strength::Strong => {
                Some(FunctionId { file: export.file, segment: export.body? })
            }
            _ => own(),
        }
    }

    /// Of the shared definitions of a name in a file's program, the one that stands for all.
    pub fn exported(&self, id: FileId, name: SymbolKey) -> Option<FunctionId> {
        let entry = self.files.get(&id)?;
        let export = self.exports(entry.program)?.by_target.get(&entry.target()?)?.get(&name)?;
        let function = FunctionId { file: export.file, segment: export.body? };
        (export.strength == Strength::Shared).then_some(function)
    }

    /// The files of a file's program, itself among them.
    pub fn linked_files(&self, file: &Entry) -> &[FileId] {
        &self.programs[&file.program].files
    }

    /// Makes some files one program. Their old programs must then [drop them](Store::drop_strays).
    pub fn join(&mut self, files: Vec<FileId>) -> ProgramId {
        let program = ProgramId::fresh();
        for id in &files {
            if let Some(file) = Arc::make_mut(&mut self.files).get_mut(id) {
                file.program = program;
            }
        }
        Arc::make_mut(&mut self.programs).insert(program, Program::new(files));
        program
    }

    /// Makes the table of exports, so that a change can be told from it. Results of an earlier run need this.
    pub fn prepare_exports(&self, program: ProgramId) {
        self.exports(program);
    }

    /// `None` for a file that is a program of its own.
    fn exports(&self, program: ProgramId) -> Option<&Exports> {
        let program = &self.programs[&program];
        if program.files.len() == 1 {
            return None;
        }
        Some(program.exports.get_or_init(|| Exports::new(self, &program.files)))
    }

    /// After an edit. Returns the names for which other files now get another definition.
    pub fn refresh_exports(&mut self, id: ProgramId, declarations_changed: bool) -> Vec<SymbolKey> {
        let Some(program) = Arc::make_mut(&mut self.programs).get_mut(&id) else {
            return Vec::new();
        };
        // An edit of bodies alone can make two copies of a file differ.
        if !declarations_changed
            && program.exports.get().is_none_or(|old| old.duplicates.is_empty())
        {
            return Vec::new();
        }
        program.exports.take().map_or(Vec::new(), |old| self.exports_unlike(&old, id))
    }

    /// Takes out of a program the files that were closed, or have joined another. Returns the names
    /// for which any of its files now gets another definition.
    pub fn drop_strays(&mut self, id: ProgramId, joined: Option<ProgramId>) -> Vec<SymbolKey> {
        let Some(Program { mut files, exports, .. }) =
            Arc::make_mut(&mut self.programs).remove(&id)
        else {
            return Vec::new();
        };
        files.retain(|file| self.files.get(file).is_some_and(|file| file.program == id));
        let remains = (!files.is_empty()).then_some(id);
        Arc::make_mut(&mut self.programs).extend(remains.map(|id| (id, Program::new(files))));
        // Without a table, no call has left its file.
        let Some(old) = exports.get() else { return Vec::new() };
        remains.into_iter().chain(joined).flat_map(|new| self.exports_unlike(old, new)).collect()
    }

    fn exports_unlike(&self, old: &Exports, id: ProgramId) -> Vec<SymbolKey> {
        let program = &self.programs[&id];
        let none = Exports::default();
        let new = match program.files.len() {
            1 => &none,
            _ => program.exports.get_or_init(|| Exports::new(self, &program.files)),
        };
        let mut names = Vec::new();
        for (one, other) in [(old, new), (new, old)] {
            // Which of these a call reaches depends on more than the table.
            names.extend(one.duplicates.keys().map(|&(_, name)| name));
            for (target, table) in &one.by_target {
                let in_other = |name| other.by_target.get(target)?.get(name);
                let unlike = table.iter().filter(|&(name, export)| in_other(name) != Some(export));
                names.extend(unlike.map(|(name, _)| name));
            }
        }
        names
    }

    pub fn files_by_name(&self, program: ProgramId) -> Vec<FileId> {
        let mut files = self.programs.get(&program).map_or(Vec::new(), |found| found.files.clone());
        files.sort_by_key(|file| &self.files[file].name);
        files
    }

    /// The [`common_folder`] of a program's files.
    pub fn root(&self, program: ProgramId) -> &str {
        common_folder(self.programs[&program].files.iter().map(|file| &*self.files[file].name))
    }

    /// A hash of a file's name from its program's root, which no other file there has.
    pub fn file_tag(&self, file: FileId) -> u64 {
        self.tags(self.files[&file].program).of_file[&file]
    }

    pub fn file_tagged(&self, program: ProgramId, tag: u64) -> Option<FileId> {
        self.tags(program).files.get(&tag).copied()
    }

    fn tags(&self, program: ProgramId) -> &Tags {
        self.programs[&program].tags.get_or_init(|| {
            let mut tags = Tags::default();
            let root = self.root(program).len();
            for &file in &self.programs[&program].files {
                let mut tag =
                    xxhash_rust::xxh3::xxh3_64(&self.files[&file].name.as_bytes()[root..]);
                // Texts can be added under one name.
                while tags.files.contains_key(&tag) {
                    tag = tag.wrapping_add(1);
                }
                tags.files.insert(tag, file);
                tags.of_file.insert(file, tag);
            }
            tags
        })
    }
}

/// The longest start that some names share, up to and with a separator.
pub fn common_folder<'a>(names: impl IntoIterator<Item = &'a str>) -> &'a str {
    let folder = |name: &'a str| name.trim_end_matches(|letter| !is_separator(letter));
    let mut names = names.into_iter();
    let mut common = folder(names.next().unwrap_or_default());
    for name in names {
        while !name.starts_with(common) {
            common = folder(&common[..common.len() - 1]);
        }
    }
    common
}

impl Exports {
    fn new(store: &Store, files: &[FileId]) -> Exports {
        // Among equals the first wins, so the order must be the files' own.
        let mut files = files.to_vec();
        files.sort_by_key(|id| &store.files[id].name);
        let mut exports = Exports::default();
        let mut repeated = FxHashMap::<_, Vec<Export>>::default();
        for &id in &files {
            let file = &store.files[&id];
            let Some(target) = file.target() else { continue };
            let table = exports.by_target.entry(target).or_default();
            for &Exported { name, strength, body } in file.exports().iter() {
                let new = Export { strength, file: id, body };
                let old = match table.entry(name) {
                    hash_map::Entry::Vacant(vacant) => {
                        vacant.insert(new);
                        continue;
                    }
                    hash_map::Entry::Occupied(occupied) => occupied.into_mut(),
                };
                if strength > old.strength {
                    *old = new;
                } else if strength == Strength::Strong {
                    repeated.entry((target, name)).or_insert_with(|| vec![*old]).push(new);
                }
            }
        }

        let involved: FxHashSet<_> = repeated.values().flatten().map(|it| it.file).collect();
        let mut first_with_hash = FxHashMap::default();
        let mut code = FxHashMap::default();
        for id in files.into_iter().filter(|id| involved.contains(id)) {
            code.insert(id, *first_with_hash.entry(store.files[&id].code_hash()).or_insert(id));
        }
        for (key, all) in repeated {
            let define = |&Export { file, body, .. }| Definition { file, body, code: code[&file] };
            exports.duplicates.insert(key, Duplicates::new(store, all.iter().map(define)));
        }
        exports
    }
}

impl Entry {
    /// `None` for a file that is joined with no other: a log, or one whose names went through a demangler.
    fn target(&self) -> Option<Target> {
        let overview = self.overview();
        if overview.is_log || overview.is_demangled {
            return None;
        }
        Some(Target { language: self.language, layout: overview.layout })
    }
}

impl File {
    /// Whether another file may have the definition that a call of this name runs.
    pub fn may_import(&self, name: SymbolKey) -> bool {
        !is_final(self.linkage_of(name))
    }

    pub(super) fn exports(&self) -> Vec<Exported> {
        let export = |&name| {
            Some(Exported { name, strength: self.export_strength(name)?, body: self.body_of(name) })
        };
        self.symbols.by_key.keys().filter_map(export).collect()
    }

    /// `None` if the file does not define the name.
    fn linkage_of(&self, name: SymbolKey) -> Option<Linkage> {
        let (segment, symbol) = self.symbol(name)?;
        match symbol.meaning {
            Meaning::Function { linkage, .. } if self.segments[segment].function().is_some() => {
                Some(linkage)
            }
            Meaning::Alias { linkage, .. } => Some(linkage),
            Meaning::Variable => Some(Linkage::Internal),
            _ => None,
        }
    }

    fn export_strength(&self, name: SymbolKey) -> Option<Strength> {
        let strength = Strength::of(self.linkage_of(name)?)?;
        if let Meaning::Function { name, .. } = &self.symbol(name)?.1.meaning
            && name.bytes().all(|byte| byte.is_ascii_digit())
        {
            // An unnamed function's number means nothing in another file.
            return None;
        }
        Some(strength)
    }

    /// The body in this file that a name stands for, through any aliases that cannot be replaced.
    fn body_of(&self, mut name: SymbolKey) -> Option<SegmentKey> {
        for _ in 0..MAX_ALIASES {
            let Meaning::Alias { target, linkage } = self.symbol(name)?.1.meaning else {
                return self.definition(name);
            };
            let is_interposable = linkage != Linkage::Internal
                && self.symbol(SymbolKey::setting("interposition")).is_some();
            if linkage == Linkage::Weak || is_interposable {
                return None;
            }
            name = target;
        }
        None
    }
}
