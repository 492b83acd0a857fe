//! The memory budget. It covers all that questions leave behind, which is of two kinds:
//!
//! - *results*, such as bodies, which are large and are evicted one by one, oldest first;
//! - *bookkeeping*, such as findings, summaries and salsa's own records, which is small for each
//!   function and can only be dropped all together.

mod enforce;
mod kept;
mod results;

use std::sync::atomic::{AtomicU32, AtomicUsize};

pub(crate) use enforce::Budget;
pub(crate) use kept::Kept;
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
    /// The bytes held now beside those results: findings, summaries, the call graph, and the
    /// record of what depends on what. They share the budget.
    #[serde(default)]
    pub bookkeeping_bytes: usize,
}

/// Totals over all the salsa databases that one [`crate::Database`] uses.
pub(crate) struct Totals {
    pub bytes: AtomicUsize,
    pub peak: AtomicUsize,
    /// The bytes of all that is [`Kept`].
    pub kept: AtomicUsize,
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
            kept: zero(),
            evicted: zero(),
            analysed: zero(),
            period: AtomicU32::new(1),
        }
    }
}
