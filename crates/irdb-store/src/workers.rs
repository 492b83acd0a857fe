//! Runs work on all threads, until it is cancelled.

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use crate::error::catch;
use crate::{Error, Result};

/// Who does a piece of work, and how they learn to stop.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// A query must work alone: while it waited for the pool, its thread could be given another
    /// job of the sweep that it is part of.
    pub is_parallel: bool,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Workers<'_> {
    pub fn map<I: Sync, T: Send>(
        self,
        items: &[I],
        job: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run = |item| {
            if (self.is_cancelled)() {
                return Err(Error::Cancelled);
            }
            catch(|| job(item))
        };
        if !self.is_parallel {
            return items.iter().map(run).collect();
        }
        // Of several errors the first is reported, whichever thread met it.
        let results: Vec<_> = items.par_iter().map(run).collect();
        results.into_iter().collect()
    }
}
