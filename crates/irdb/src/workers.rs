//! Runs a snapshot's work on all threads, outside any salsa query.

use irdb_store::Workers;

use crate::engine::Cancellation;
use crate::error::catch;
use crate::queries::{Db, World};
use crate::{Result, Retention, Snapshot};

/// Workers whose jobs ask queries, in scratch databases.
#[derive(Clone, Copy)]
pub(crate) struct ScratchPool<'a> {
    pub workers: Workers<'a>,
    world: &'a World,
    cancellation: &'a Cancellation,
    retention: Retention,
}

impl ScratchPool<'_> {
    /// So many items share a database, which is dropped with all its results.
    pub fn map<I: Sync, T: Send>(
        self,
        items: &[I],
        batch_len: usize,
        job: impl Fn(&Db, &I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let batches: Vec<_> = items.chunks(batch_len).collect();
        let lists = self.workers.map(&batches, |batch| {
            let mut db = Db::scratch(self.world.clone(), self.retention);
            db.cancellation = self.cancellation.clone();
            let work = || batch.iter().map(|item| job(&db, item)).collect();
            catch(|| salsa::attach_allow_change(&db, work))
        })?;
        Ok(lists.into_iter().flat_map(|list: Vec<T>| list).collect())
    }
}

impl Snapshot {
    /// Runs work on all threads. It still ends if this snapshot is cancelled.
    pub(crate) fn with_workers<T>(&self, work: impl FnOnce(Workers<'_>) -> Result<T>) -> Result<T> {
        let cancellation = &self.db.cancellation;
        let is_cancelled = || cancellation.is_cancelled();
        let result = catch(|| work(Workers { is_parallel: true, is_cancelled: &is_cancelled }));
        // This uses up the request to cancel, as the end of any request does.
        self.cancellable(|| Ok(()))?;
        result
    }

    pub(crate) fn scratch_pool<'a>(
        &'a self,
        retention: Retention,
        workers: Workers<'a>,
    ) -> ScratchPool<'a> {
        ScratchPool {
            workers,
            world: &self.db.world,
            cancellation: &self.db.cancellation,
            retention,
        }
    }
}
