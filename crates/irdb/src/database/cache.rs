//! Keeps indexes and results on disk: between runs, and when they leave memory.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::io;
use std::path::{Path, is_separator};
use std::sync::{Arc, LazyLock};

use irdb_cache::{Blob, ManifestKey, Storage};
use irdb_engine::{Disk, Saved};
use irdb_store::{Pager, ProgramId, SavedFile, common_folder};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, Xxh3DefaultBuilder};

use crate::engine::{Engine, Key, Registry, SavedRule};
use crate::lints::Lints;
use crate::{Database, Error, FileId, Result, calls, ownership, queries};

/// A folder in which results are kept. Several processes may use one at once.
///
/// Results are used only by the executable that made them, under the same lints, models and dialects,
/// and for text that is still the same. A cache that is damaged or full costs only time.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let (cache, path) = (folder.path().join("cache"), folder.path().join("a.ll"));
/// # std::fs::write(&path, "define void @f() { ret void }").unwrap();
/// let mut lowered = Vec::new();
/// for _run in 0..2 {
///     let mut db = irdb::Database::new();
///     db.set_cache(irdb::Cache::open(&cache)?);
///     let file = db.open_program(&[&path]).remove(0)?;
///     let function = db.read().functions(file)?[0];
///     db.read().findings(function, irdb::Severity::Warning)?;
///     db.save_cache();
///     lowered.push(db.statistics().analysed);
/// }
/// assert_eq!(lowered, [1, 0]);
/// # Ok::<(), irdb::Error>(())
/// ```
#[derive(Clone)]
pub struct Cache {
    storage: Arc<Storage>,
    build: u64,
    limit: u64,
    verifies: bool,
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Cache").field("limit", &self.limit).finish_non_exhaustive()
    }
}

impl Cache {
    /// How many bytes a cache may take, unless it is told otherwise.
    pub const DEFAULT_LIMIT: u64 = 4 << 30;

    /// Makes the folder if need be. Its other files are left alone.
    pub fn open(folder: impl AsRef<Path>) -> Result<Cache> {
        static BUILD: LazyLock<Option<u64>> = LazyLock::new(|| hash_of_executable().ok());
        let folder = folder.as_ref();
        let name = folder.display().to_string();
        let failed = Error::reading(&name);
        let build = BUILD.ok_or_else(|| failed(io::Error::other("cannot read this executable")))?;
        let storage = Arc::new(Storage::open(folder).map_err(failed)?);
        Ok(Cache { storage, build, limit: Self::DEFAULT_LIMIT, verifies: false })
    }

    /// The bytes that the cache in a folder takes.
    pub fn size_in(folder: impl AsRef<Path>) -> u64 {
        Storage::size_in(folder.as_ref())
    }

    /// Removes the cache in a folder, and nothing else. A run that is using it only loses time.
    pub fn remove_from(folder: impl AsRef<Path>) -> io::Result<()> {
        Storage::remove_from(folder.as_ref())
    }

    /// Past this size, the results of the least recently used programs are removed.
    #[must_use]
    pub fn with_limit(self, bytes: u64) -> Cache {
        Cache { limit: bytes, ..self }
    }

    /// Adds to what tells one build from another. A shared library needs this, since the executable is its host's.
    #[must_use]
    pub fn with_build(self, build: impl Hash) -> Cache {
        Cache { build: hash((self.build, build)), ..self }
    }

    /// Computes each result that is read back again, and counts the [differences](Database::cache_mismatches).
    #[must_use]
    pub fn with_verification(self) -> Cache {
        Cache { verifies: true, ..self }
    }

    fn disk(&self, rules: &Arc<Registry>) -> Disk<Key> {
        let rules = Arc::clone(rules);
        Disk {
            storage: Arc::clone(&self.storage),
            encoder: Arc::new(move |key, value, bytes| {
                rules.get(key).is_some_and(|rule| rule.encode(value, bytes))
            }),
            verifies: self.verifies,
        }
    }
}

fn hash_of_executable() -> io::Result<u64> {
    let mut hasher = Xxh3Default::new();
    let executable = File::open(std::env::current_exe()?)?;
    io::copy(&mut io::BufReader::with_capacity(256 << 10, executable), &mut hasher)?;
    Ok(hasher.digest())
}

fn hash(value: impl Hash) -> u64 {
    Xxh3DefaultBuilder.hash_one(value)
}

/// A database with one program, as a later run resumes it.
#[derive(Serialize, Deserialize)]
struct Manifest {
    program: ProgramId,
    files: Vec<SavedFile>,
    rules: Vec<SavedRule>,
    engine: Saved,
}

impl Database {
    /// What leaves memory then goes to the cache, and the [budget](Database::set_budget) covers indexes
    /// and metadata too. Only the first call counts. It drops every result, so make it before opening files.
    pub fn set_cache(&mut self, cache: Cache) {
        if self.cache.is_none() {
            self.db.store_mut().pager = Some(Arc::new(Pager::new(Arc::clone(&cache.storage))));
            self.cache = Some(cache);
            self.forget_results();
        }
    }

    pub(super) fn empty_engine(&self) -> Engine {
        Engine::new(self.cache.as_ref().map(|cache| cache.disk(&self.db.world.rules)))
    }

    /// Opens files in parallel, and [links](Database::link) those that can be read.
    ///
    /// A database with a [cache](Database::set_cache) and no files goes on from the last
    /// [saved](Database::save_cache) run that had most of these. It reads only the files that have changed.
    pub fn open_program(&mut self, paths: &[impl AsRef<Path> + Sync]) -> Vec<Result<FileId>> {
        let mut resumed = self.resume(paths).unwrap_or_default();
        let known: Vec<_> = paths.iter().map(|path| resumed.remove(path.as_ref())).collect();
        let new = paths.iter().zip(&known).filter(|(_, known)| known.is_none());
        let new: Vec<&Path> = new.map(|(path, _)| path.as_ref()).collect();
        let mut opened = if new.is_empty() { Vec::new() } else { self.open_all(&new) }.into_iter();
        let files: Vec<_> =
            known.into_iter().filter_map(|known| known.map(Ok).or_else(|| opened.next())).collect();
        let linked: Vec<FileId> = files.iter().flatten().copied().collect();
        self.link(&linked).expect("the files have just been opened");
        files
    }

    /// Returns the files that are now open, and up to date.
    fn resume<'p>(&mut self, paths: &'p [impl AsRef<Path>]) -> Option<HashMap<&'p Path, FileId>> {
        let cache = self.cache.clone().filter(|_| self.db.world.store.files.is_empty())?;
        let names: Vec<&str> =
            paths.iter().map(|it| it.as_ref().to_str()).collect::<Option<_>>()?;
        let root = common_folder(names.iter().copied());
        let found = cache.storage.find(&self.manifest_key(&cache, &names)?)?;
        let Manifest { program, files, rules, engine } = postcard::from_bytes(&found.bytes).ok()?;
        self.db.store_mut().resume(root, program, files)?;
        self.db.world.rules = Arc::new(Registry::resume(rules));
        self.db.world.engine = Arc::new(Engine::resume(cache.disk(&self.db.world.rules), engine));
        self.replace_salsa_database();
        self.set_budget(self.budget.bytes);
        let store = &self.db.world.store;
        if found.is_own {
            self.saved_files = Arc::downgrade(&store.files);
        }
        // The check of the frontier asks for these before any query has named them.
        queries::name_rules(&self.db.world.rules);
        calls::name_rules(&self.db.world.rules);
        ownership::name_rules(&self.db.world.rules);

        let mut unwanted: HashMap<_, _> =
            store.files.iter().map(|(&id, it)| (&*it.name, id)).collect();
        let mut open = HashMap::new();
        let mut outdated = Vec::new();
        for name in names {
            if let Some(file) = unwanted.remove(name) {
                open.insert(Path::new(name), file);
                outdated.extend((!store.is_current(file)).then_some((name, file)));
            }
        }
        let mut closing: Vec<FileId> = unwanted.into_values().collect();
        if !closing.is_empty() || !outdated.is_empty() || open.len() < paths.len() {
            store.prepare_exports(program);
        }
        let files: Vec<FileId> = outdated.iter().map(|&(_, file)| file).collect();
        for (reloaded, (name, file)) in self.reload_all(&files).into_iter().zip(outdated) {
            // It is opened afresh, which says why it fails.
            if reloaded.is_err() {
                open.remove(Path::new(name));
                closing.push(file);
            }
        }
        self.close_all(&closing);
        Some(open)
    }

    /// Lets a later run [go on](Database::open_program) from this one's results. Returns whether it could.
    ///
    /// That takes a cache, and files that are one program, each as it was read from a path. Pass logs are not kept.
    pub fn save_cache(&mut self) -> bool {
        let is_saved = self.try_save().is_some();
        if let Some(cache) = self.cache.as_ref().filter(|_| !is_saved) {
            cache.storage.trim(cache.limit);
        }
        is_saved
    }

    fn try_save(&mut self) -> Option<()> {
        let (cache, world) = (self.cache.as_ref()?, &self.db.world);
        let &program =
            world.store.programs.keys().next().filter(|_| world.store.programs.len() == 1)?;
        let names: Vec<&str> = world.store.files.values().map(|file| &*file.name).collect();
        let key = self.manifest_key(cache, &names)?;
        if !world.engine.is_modified()
            && self.saved_files.as_ptr() == Arc::as_ptr(&world.store.files)
        {
            cache.storage.touch(&key);
            return Some(());
        }
        let files = world.store.save(world.store.root(program))?;
        // Other threads may name new rules, so those are listed after the results that use them.
        let engine = world.engine.save()?;
        let manifest = Manifest { program, files, rules: world.rules.save(), engine };
        let blobs = manifest.files.iter().map(SavedFile::blob).chain(manifest.engine.blobs());
        let blobs: Vec<Blob> = blobs.collect();
        let bytes = postcard::to_stdvec(&manifest).ok()?;
        self.saved_files = Arc::downgrade(&world.store.files);
        cache.storage.publish(&key, &bytes, &blobs, cache.limit).then_some(())
    }

    /// How many results have differed from the cache's under [`Cache::with_verification`].
    pub fn cache_mismatches(&self) -> usize {
        self.db.world.engine.mismatches()
    }

    /// `None` if the settings cannot be told from others.
    fn manifest_key(&self, cache: &Cache, names: &[&str]) -> Option<ManifestKey> {
        let world = &self.db.world;
        let mut models: Vec<_> = world.store.models.iter().map(|it| format!("{it:?}")).collect();
        models.sort_unstable();
        let lints = Lints::of(world).cache_keys()?;
        let root = common_folder(names.iter().copied());
        let place = if let [only] = names { only } else { root };
        let place = std::path::absolute(Path::new(".").join(place.trim_end_matches(is_separator)));
        Some(ManifestKey {
            settings: hash((cache.build, self.languages(), models, lints, world.ignores_callees)),
            root: hash(place.ok()?),
            names: names.iter().map(|name| hash(&name[root.len()..])).collect(),
        })
    }
}
