//! Finds and replaces a program's manifest, and removes what none needs.

use rusqlite::{Connection, TransactionBehavior};
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Blob, Storage, now};

/// A blob that no manifest names may belong to a run that is under way, for so many milliseconds.
const GRACE: i64 = 60 * 60 * 1000;
/// Less garbage than this is not worth a search.
const SLACK_BYTES: u64 = 16 << 20;

/// Tells programs apart.
pub struct ManifestKey {
    /// A hash of all that results depend on besides the files: irdb's build and its settings.
    pub settings: u64,
    /// A hash of where the program lies.
    pub root: u64,
    /// Hashes of its files' names from there.
    pub names: Vec<u64>,
}

pub struct Manifest {
    pub bytes: Vec<u8>,
    /// Whether it was made at this root.
    pub is_own: bool,
}

impl Storage {
    /// The manifest for this root or, failing that, of the program elsewhere that shares most names.
    /// At least half of the names must be shared.
    pub fn find(&self, key: &ManifestKey) -> Option<Manifest> {
        let wanted: FxHashSet<u64> = key.names.iter().copied().collect();
        let (settings, own_root) = (key.settings as i64, key.root as i64);
        self.with_connection(|connection, _| {
            let select = "SELECT root, used, names FROM manifests WHERE settings = ?";
            let mut select = connection.prepare(select)?;
            let mut best = None;
            for row in select.query_map([settings], |row| row.try_into())? {
                let (root, used, names): (i64, i64, Vec<u8>) = row?;
                let names: Vec<u64> = postcard::from_bytes(&names).unwrap_or_default();
                let shared = names.iter().filter(|name| wanted.contains(name)).count();
                if 2 * shared >= names.len().max(wanted.len()) {
                    best = best.max(Some((root == own_root, shared, used, root)));
                }
            }
            let Some((is_own, _, _, root)) = best else { return Ok(None) };
            let (checksum, bytes): (i64, Vec<u8>) = connection.query_row(
                "SELECT checksum, bytes FROM manifests WHERE settings = ? AND root = ?",
                [settings, root],
                |row| row.try_into(),
            )?;
            let is_whole = checksum == key.checksum(&bytes);
            Ok(is_whole.then_some(Manifest { bytes, is_own }))
        })?
    }

    /// Notes that a manifest was used as it is.
    pub fn touch(&self, key: &ManifestKey) {
        self.with_connection(|connection, _| {
            // Rewriting a large row takes time, and the order of removal need not be exact.
            let update =
                "UPDATE manifests SET used = ?1 WHERE settings = ?2 AND root = ?3 AND used < ?4";
            connection.execute(update, [now(), key.settings as i64, key.root as i64, now() - GRACE])
        });
    }

    /// Replaces a program's manifest. Then the least recently used programs go, until the rest fit.
    pub fn publish(&self, key: &ManifestKey, bytes: &[u8], blobs: &[Blob], limit: u64) -> bool {
        let size = (bytes.len() + blobs.iter().map(|blob| blob.len).sum::<usize>()) as i64;
        let ids: Vec<i64> = blobs.iter().map(|blob| blob.id).collect();
        let (Ok(names), Ok(ids)) = (postcard::to_stdvec(&key.names), postcard::to_stdvec(&ids))
        else {
            return false;
        };
        let published = self.with_connection(|connection, unpublished| {
            let batch = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let (settings, root) = (key.settings as i64, key.root as i64);
            batch.execute(
                "REPLACE INTO manifests VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (settings, root, now(), size, key.checksum(bytes), names, ids, bytes),
            )?;
            collect_garbage(&batch, limit)?;
            unpublished.clear();
            batch.commit()
        });
        published.is_some()
    }

    /// Keeps to the limit after a run that has written blobs and has no manifest to publish.
    pub fn trim(&self, limit: u64) {
        self.with_connection(|connection, _| {
            let batch = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            collect_garbage(&batch, limit)?;
            batch.commit()
        });
    }
}

impl ManifestKey {
    /// It covers the settings, so that damage to that column cannot pass a manifest to another build.
    fn checksum(&self, bytes: &[u8]) -> i64 {
        xxh3_64_with_seed(bytes, self.settings) as i64
    }
}

fn collect_garbage(connection: &Connection, limit: u64) -> rusqlite::Result<()> {
    let number = |query| connection.query_row(query, [], |row| row.get::<_, i64>(0));
    let size = (number("PRAGMA page_count")? * number("PRAGMA page_size")?) as u64;
    let live = number("SELECT coalesce(sum(size), 0) FROM manifests")? as u64;
    if size <= limit.min(live.saturating_mul(2).saturating_add(SLACK_BYTES)) {
        return Ok(());
    }

    // Going below the limit leaves room for SQLite's own records, and for the next runs.
    let mut room = if size > limit { limit / 2 } else { u64::MAX };
    let mut kept = FxHashSet::<i64>::default();
    let mut newest_first =
        connection.prepare("SELECT rowid, size, blobs FROM manifests ORDER BY used DESC")?;
    for row in newest_first.query_map([], |row| row.try_into())? {
        let (id, size, blobs): (i64, i64, Vec<u8>) = row?;
        if let Some(left) = room.checked_sub(size as u64) {
            room = left;
            kept.extend(postcard::from_bytes::<Vec<i64>>(&blobs).unwrap_or_default());
        } else {
            connection.execute("DELETE FROM manifests WHERE rowid = ?", [id])?;
        }
    }
    let written_before = if size > limit { i64::MAX } else { now() - GRACE };
    let mut old = connection.prepare("SELECT id FROM blobs WHERE written < ?")?;
    let old: Vec<i64> =
        old.query_map([written_before], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for id in old.into_iter().filter(|id| !kept.contains(id)) {
        connection.prepare_cached("DELETE FROM blobs WHERE id = ?")?.execute([id])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(root: u64, names: &[u64]) -> ManifestKey {
        ManifestKey { settings: 1, root, names: names.to_vec() }
    }

    #[test]
    fn a_manifest_serves_a_program_with_most_of_its_names_and_no_other_settings() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::open(folder.path()).unwrap();
        assert!(storage.publish(&key(1, &[1, 2, 3]), b"one", &[], u64::MAX));
        let found = |key| storage.find(&key).map(|it| (it.bytes, it.is_own));
        assert_eq!(found(key(1, &[1, 2, 3])), Some((b"one".to_vec(), true)));
        assert_eq!(found(key(2, &[1, 2, 4])), Some((b"one".to_vec(), false)));
        assert_eq!(found(key(1, &[1, 4, 5])), None);
        assert_eq!(found(ManifestKey { settings: 2, ..key(1, &[1, 2, 3]) }), None);
    }

    #[test]
    fn the_oldest_programs_go_when_the_limit_is_passed() {
        const LIMIT: u64 = 1 << 20;
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::open(folder.path()).unwrap();
        let mut blobs = Vec::new();
        for root in 0..20 {
            let blob = storage.write(&[vec![root as u8; 200_000]], &[]).unwrap();
            assert!(storage.publish(&key(root, &[root]), b"", &blob, LIMIT));
            blobs.extend(blob);
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        assert_eq!(storage.read(blobs[0]), None);
        assert_eq!(storage.read(blobs[19]), Some(vec![19; 200_000]));
        drop(storage);
        assert!(Storage::size_in(folder.path()) <= LIMIT);
    }
}
