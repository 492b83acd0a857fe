//! Which of several strong definitions of one name a call reaches.
//!
//! No linker would take them together, so the files hold several programs, or several builds of
//! one. Among the builds of one source file, a call stays in its own: the one in the nearest
//! folder, and then the one that is optimized if the caller is. Definitions from different source
//! files must be the same, or the callee is unknown.

use std::path::is_separator;

use rustc_hash::FxHashMap;

use super::{Entry, Store};
use crate::ids::SegmentKey;
use crate::{FileId, FunctionId};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Definition {
    pub file: FileId,
    /// `None` for an alias that leads nowhere.
    pub body: Option<SegmentKey>,
    /// The first file whose functions all have the same text as this one's. One function's text
    /// would not do, since it may call different statics.
    pub code: FileId,
}

#[derive(Clone, PartialEq)]
pub(super) struct Duplicates {
    /// The builds of each source file, in the order of their files' names.
    by_source: Vec<Vec<Definition>>,
}

impl Duplicates {
    /// The definitions are in the order of their files' names.
    pub fn new(store: &Store, definitions: impl Iterator<Item = Definition>) -> Duplicates {
        let mut by_source: Vec<Vec<Definition>> = Vec::new();
        let mut places = FxHashMap::default();
        for definition in definitions {
            let file = &store.files[&definition.file];
            let place = *places.entry(file.source_stem()).or_insert(by_source.len());
            by_source.resize_with(by_source.len().max(place + 1), Vec::new);
            // Of the copies in one folder, only the first could ever be picked.
            let is_copy = by_source[place].last().is_some_and(|last| {
                last.code == definition.code && store.files[&last.file].folder() == file.folder()
            });
            if !is_copy {
                by_source[place].push(definition);
            }
        }
        Duplicates { by_source }
    }

    pub fn reached_from(&self, store: &Store, caller: &Entry) -> Option<FunctionId> {
        let mut picked = self.by_source.iter().flat_map(|builds| nearest(store, builds, caller));
        let first = picked.next()?;
        if picked.any(|other| other.code != first.code) {
            return None;
        }
        Some(FunctionId { file: first.file, segment: first.body? })
    }
}

/// Those among the builds of one source file that may be the caller's own.
fn nearest<'a>(
    store: &'a Store,
    mut builds: &'a [Definition],
    caller: &'a Entry,
) -> impl Iterator<Item = &'a Definition> {
    let name = |build: &Definition| store.files[&build.file].name.as_str();
    for (end, separator) in caller.name.match_indices(is_separator) {
        let folder = &caller.name[..end + separator.len()];
        let rest = &builds[builds.partition_point(|build| name(build) < folder)..];
        let count = rest.partition_point(|build| name(build).starts_with(folder));
        if count == 0 {
            break;
        }
        builds = &rest[..count];
    }
    let is_alike = |build: &&Definition| {
        store.files[&build.file].overview().is_optimized == caller.overview().is_optimized
    };
    let has_alike = builds.iter().any(|build| is_alike(&build));
    builds.iter().filter(move |build| !has_alike || is_alike(build))
}

impl Entry {
    fn folder(&self) -> &str {
        self.name.rsplit_once(is_separator).map_or("", |(folder, _)| folder)
    }
}
