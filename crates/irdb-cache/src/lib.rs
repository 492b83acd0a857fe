//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! One SQLite file that holds *blobs*, which never change, and for each program a *manifest*, which
//! names its blobs. Whoever names a blob also has its checksum, so a damaged or missing one is
//! noticed. No call fails: what cannot be read or written is `None`, and the caller does without it.

mod manifests;
mod stamp;
mod thrashing;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use self::manifests::{Manifest, ManifestKey};
pub use self::stamp::Stamp;
pub use self::thrashing::Allowance;

/// SQLite's own files lie beside it, under longer names.
const FILES: [&str; 3] =
    ["irdb-results.sqlite", "irdb-results.sqlite-wal", "irdb-results.sqlite-shm"];
/// How long to wait for another process that is writing.
const PATIENCE: Duration = Duration::from_secs(10);

// Checksums make up for the lack of syncing.
const SCHEMA: &str = "
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    PRAGMA journal_size_limit = 4000000;
    CREATE TABLE IF NOT EXISTS blobs (id INTEGER PRIMARY KEY AUTOINCREMENT, written, bytes);
    CREATE TABLE IF NOT EXISTS manifests (
        settings, root, used, size, checksum, names, blobs, bytes, PRIMARY KEY (settings, root)
    );
";

/// Names some bytes in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    id: i64,
    checksum: u64,
    pub len: usize,
}

pub struct Storage {
    folder: PathBuf,
    state: Mutex<State>,
}

struct State {
    /// `None` once the file has proved unusable.
    connection: Option<Connection>,
    /// The blobs that this process wrote, and that no manifest names yet.
    unpublished: FxHashSet<i64>,
}

impl Storage {
    pub fn open(folder: &Path) -> io::Result<Storage> {
        fs::create_dir_all(folder)?;
        let connection = match connect(folder) {
            Err(error) if is_damage(&error) => start_afresh(folder),
            other => other,
        };
        let connection = Some(connection.map_err(io::Error::other)?);
        let state = Mutex::new(State { connection, unpublished: FxHashSet::default() });
        Ok(Storage { folder: folder.into(), state })
    }

    /// The bytes that a folder's cache takes.
    pub fn size_in(folder: &Path) -> u64 {
        FILES.iter().filter_map(|name| folder.join(name).metadata().ok()).map(|it| it.len()).sum()
    }

    /// Removes a folder's cache, and nothing else in it.
    pub fn remove_from(folder: &Path) -> io::Result<()> {
        for name in FILES {
            match fs::remove_file(folder.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn read(&self, blob: Blob) -> Option<Vec<u8>> {
        let bytes: Vec<u8> = self.with_connection(|connection, _| {
            let mut select = connection.prepare_cached("SELECT bytes FROM blobs WHERE id = ?")?;
            select.query_row([blob.id], |row| row.get(0)).optional()
        })??;
        (xxh3_64(&bytes) == blob.checksum).then_some(bytes)
    }

    /// Writes all or none. The blobs that they supersede are removed, unless a manifest may name them.
    pub fn write(&self, contents: &[Vec<u8>], superseded: &[Blob]) -> Option<Vec<Blob>> {
        self.with_connection(|connection, unpublished| {
            let batch = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for blob in superseded.iter().filter(|blob| unpublished.contains(&blob.id)) {
                batch.prepare_cached("DELETE FROM blobs WHERE id = ?")?.execute([blob.id])?;
            }
            let mut blobs = Vec::with_capacity(contents.len());
            for bytes in contents {
                let insert = "INSERT INTO blobs (written, bytes) VALUES (?, ?)";
                let id = batch.prepare_cached(insert)?.insert((now(), bytes))?;
                blobs.push(Blob { id, checksum: xxh3_64(bytes), len: bytes.len() });
            }
            batch.commit()?;
            unpublished.extend(blobs.iter().map(|blob| blob.id));
            Ok(blobs)
        })
    }

    fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection, &mut FxHashSet<i64>) -> rusqlite::Result<T>,
    ) -> Option<T> {
        let State { connection, unpublished } = &mut *self.state.lock();
        let result = work(connection.as_mut()?, unpublished);
        if result.as_ref().is_err_and(is_damage) {
            unpublished.clear();
            *connection = None;
            *connection = start_afresh(&self.folder).ok();
        }
        result.ok()
    }
}

fn connect(folder: &Path) -> rusqlite::Result<Connection> {
    // SQLite would take a relative path that starts with `file:` for a URI.
    let connection = Connection::open(Path::new(".").join(folder).join(FILES[0]))?;
    connection.busy_timeout(PATIENCE)?;
    connection.execute_batch(SCHEMA)?;
    Ok(connection)
}

fn start_afresh(folder: &Path) -> rusqlite::Result<Connection> {
    // A file that stays is reported by the attempt to open it.
    _ = Storage::remove_from(folder);
    connect(folder)
}

/// A flipped byte can show as nearly any error, so these are the ones that say nothing against the file.
fn is_damage(error: &rusqlite::Error) -> bool {
    use ErrorCode::*;
    let outside = [DatabaseBusy, DatabaseLocked, DiskFull, CannotOpen, PermissionDenied];
    let is_outside = |code| outside.contains(&code) || code == FileLockingProtocolFailed;
    !error.sqlite_error_code().is_some_and(is_outside)
}

/// In milliseconds.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}
