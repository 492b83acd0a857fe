//! The memory budget. It covers all that queries leave behind:
//!
//! - the engine's *values*, such as summaries and findings, which are small and slow to make;
//! - salsa's *results*, such as bodies, which are large and get the room that is left;
//! - *metadata*, the fingerprints and dependencies of both, which is counted but never evicted.

mod enforce;
mod results;

use std::sync::atomic::{AtomicU32, AtomicUsize};

pub(crate) use enforce::Budget;
pub(crate) use results::{Account, Held, Meter};
use serde::{Deserialize, Serialize};

/// What a database has done since it was made, or since [`crate::Database::reset_statistics`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Functions defined in the open files.
    pub functions: usize,
    /// Distinct functions that were lowered.
    pub analysed: usize,
    /// Results dropped to keep the budget.
    pub evicted: usize,
    /// The most bytes of results held at once.
    pub peak_cache_bytes: usize,
    /// The bytes of results held now.
    pub cache_bytes: usize,
    /// The bytes of the results' fingerprints, and of the record of what depends on what. They
    /// share the budget, and are not evicted.
    #[serde(default)]
    pub bookkeeping_bytes: usize,
}

/// Totals over all the salsa databases that one [`crate::Database`] uses.
pub(crate) struct Totals {
    pub bytes: AtomicUsize,
    pub peak: AtomicUsize,
    /// The most bytes that the engine's values have had.
    pub peak_values: AtomicUsize,
    pub evicted: AtomicUsize,
    pub analysed: AtomicUsize,
    /// Numbers the time between resets.
    pub period: AtomicU32,
}

impl Default for Totals {
    fn default() -> Self {
        let zero = AtomicUsize::default;
        Totals {
            bytes: zero(),
            peak: zero(),
            peak_values: zero(),
            evicted: zero(),
            analysed: zero(),
            period: AtomicU32::new(1),
        }
    }
}
