//! Which source files are the user's own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb_ir::SourceFile;
use irdb_store::{File, FileId, Result, Store, Workers};
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::exclusions::Exclusions;
use crate::paths::resolved;

/// Whose lines costs are charged to.
///
/// In any scope but the first, a cost goes to the innermost line that is in it, and is dropped if
/// there is none. A call is a cost only for what is allocated outside the scope, or by an allocator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Every cost counts where it stands, and so does every call above an allocation.
    #[default]
    Everywhere,
    /// The source files under a folder, which need not exist on this machine.
    Under(PathBuf),
    /// All but the toolchain's own sources: standard libraries and system headers. A function
    /// without debug information is in this scope.
    OwnSources,
}

/// Folders that only a toolchain or a system has, anywhere in a path.
const TOOLCHAIN_FOLDERS: [&str; 12] = [
    "/lib/rustlib/",
    "/include/c++/",
    "/lib/clang/",
    "/lib/gcc/",
    "/usr/include/",
    "/lib/swift/",
    "/stdlib/public/",
    "/share/julia/",
    ".sdk/",
    ".xctoolchain/",
    "/Microsoft Visual Studio/",
    "/Windows Kits/",
];

/// What rustc renames its own sources to.
const TOOLCHAIN_ROOTS: [&str; 2] = ["/rustc/", "/rust/deps/"];

/// Whether a source file is in a standard library or among the system's headers, going by its path.
pub fn is_toolchain(path: &Path) -> bool {
    let path = path.to_string_lossy().replace('\\', "/");
    TOOLCHAIN_ROOTS.iter().any(|root| path.starts_with(root))
        || TOOLCHAIN_FOLDERS.iter().any(|folder| path.contains(folder))
        || path.ends_with(".swiftinterface")
}

/// Tells whether a source file is in a [`Scope`], and remembers each answer.
pub struct Owner {
    /// A folder is resolved here.
    pub scope: Scope,
    /// These files are outside any scope.
    pub exclusions: Exclusions,
    /// The IR files among them. That matters only for functions without debug information.
    pub excluded_files: FxHashSet<FileId>,
    /// The IR files whose debug information names only sources outside the scope.
    foreign: FxHashSet<FileId>,
    paths: RwLock<FxHashMap<Arc<SourceFile>, Option<Arc<Path>>>>,
}

impl Owner {
    pub fn new(
        scope: &Scope,
        exclusions: &Exclusions,
        store: &Store,
        files: &[FileId],
        workers: Workers<'_>,
    ) -> Result<Owner> {
        let scope = match scope {
            Scope::Under(folder) => Scope::Under(resolved(folder)),
            other => other.clone(),
        };
        let mut owner = Owner {
            scope,
            exclusions: exclusions.clone(),
            excluded_files: FxHashSet::default(),
            foreign: FxHashSet::default(),
            paths: RwLock::default(),
        };
        for &file in files.iter().filter(|_| !exclusions.is_empty()) {
            if exclusions.matches(&resolved(store.entry(file)?.name.as_ref())) {
                owner.excluded_files.insert(file);
            }
        }
        if matches!(owner.scope, Scope::Under(_)) {
            let verdicts = workers.map(files, |&file| owner.is_foreign(&*store.unpinned(file)?))?;
            let foreign = files.iter().zip(verdicts).filter(|&(_, is_foreign)| is_foreign);
            owner.foreign = foreign.map(|(&file, _)| file).collect();
        }
        Ok(owner)
    }

    /// Whether it is worth reading the lines of an IR file. Most of a program is its dependencies.
    pub fn may_own_code_in(&self, file: FileId) -> bool {
        !self.foreign.contains(&file)
    }

    fn is_foreign(&self, file: &File) -> Result<bool> {
        let mut has_sources = false;
        for (_, segment) in file.in_order().filter(|(_, segment)| !segment.piece.nodes.is_empty()) {
            for source in file.dialect().metadata().listed_sources(&segment.read()?) {
                if self.own_path(&Arc::new(source.file)).is_some() {
                    return Ok(false);
                }
                has_sources = true;
            }
        }
        Ok(has_sources)
    }

    /// The one path for all spellings of a file, if it is in the scope.
    pub fn own_path(&self, file: &Arc<SourceFile>) -> Option<Arc<Path>> {
        if let Some(known) = self.paths.read().get(file) {
            return known.clone();
        }
        let path = resolved(&file.path());
        let is_own = match &self.scope {
            // Such as `<unknown>` and `<compiler-generated>`.
            _ if file.name.starts_with('<') && file.name != "<stdin>" || file.name.is_empty() => {
                false
            }
            _ if self.exclusions.matches(&file.path()) => false,
            Scope::Everywhere => true,
            Scope::Under(folder) => path.starts_with(folder),
            Scope::OwnSources => !is_toolchain(&path),
        };
        let own = if is_own { Some(path.into()) } else { None };
        self.paths.write().insert(Arc::clone(file), own.clone());
        own
    }
}
