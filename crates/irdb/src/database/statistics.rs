//! The counts of what a database has done.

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
    /// share the budget, and leave memory only if there is a cache.
    #[serde(default)]
    pub bookkeeping_bytes: usize,
}
