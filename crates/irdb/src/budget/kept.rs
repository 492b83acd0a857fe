//! Counts the bytes of what is not evicted one by one.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Totals;

/// A typical entry's share of a hash table: its key, a pointer or two, and the free places.
const ENTRY_BYTES: usize = 64;

/// A value that counts as bookkeeping until it is dropped.
#[derive(Clone, Default)]
pub(crate) struct Kept<T> {
    value: T,
    _deposit: Option<Deposit>,
}

impl<T> Kept<T> {
    /// An entry in a table, which points to so many more bytes.
    pub fn entry(totals: &Arc<Totals>, value: T, heap_bytes: usize) -> Self {
        let bytes = ENTRY_BYTES + size_of::<Self>() + heap_bytes;
        Kept { value, _deposit: Some(Deposit::new(totals, bytes)) }
    }

    /// The result of a query that is never evicted. Its memo is counted with its function.
    pub fn result(totals: &Arc<Totals>, value: T, heap_bytes: usize) -> Self {
        let deposit = if heap_bytes > 0 { Some(Deposit::new(totals, heap_bytes)) } else { None };
        Kept { value, _deposit: deposit }
    }

    /// For a change that leaves its size about the same.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Kept<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

struct Deposit {
    totals: Arc<Totals>,
    bytes: usize,
}

impl Deposit {
    fn new(totals: &Arc<Totals>, bytes: usize) -> Deposit {
        totals.kept.fetch_add(bytes, Relaxed);
        Deposit { totals: Arc::clone(totals), bytes }
    }
}

impl Clone for Deposit {
    fn clone(&self) -> Self {
        Deposit::new(&self.totals, self.bytes)
    }
}

impl Drop for Deposit {
    fn drop(&mut self) {
        self.totals.kept.fetch_sub(self.bytes, Relaxed);
    }
}
