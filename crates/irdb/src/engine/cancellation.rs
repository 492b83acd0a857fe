//! Stops a snapshot's work, in whichever salsa database and on whichever thread it runs.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use salsa::{CancellationToken, Database as _};

use super::Db;
use crate::Error;

#[derive(Clone, Default)]
pub(crate) struct Cancellation {
    /// What the snapshot's [`crate::Canceller`] sets.
    token: Option<CancellationToken>,
    is_writer_waiting: Arc<AtomicBool>,
}

/// Cancels the readers of a database, until it is dropped.
pub(crate) struct WaitingWriter(Arc<AtomicBool>);

impl Drop for WaitingWriter {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

impl Cancellation {
    pub fn of(db: &Db) -> Cancellation {
        Cancellation { token: Some(db.cancellation_token()), ..db.cancellation.clone() }
    }

    pub fn share_writer_of(&mut self, other: &Cancellation) {
        self.is_writer_waiting = Arc::clone(&other.is_writer_waiting);
    }

    pub fn announce_writer(&self) -> WaitingWriter {
        self.is_writer_waiting.store(true, Relaxed);
        WaitingWriter(Arc::clone(&self.is_writer_waiting))
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_writer_waiting.load(Relaxed)
            || self.token.as_ref().is_some_and(CancellationToken::is_cancelled)
    }

    pub fn unwind_if_cancelled(&self) {
        if self.is_cancelled() {
            Error::Cancelled.throw();
        }
    }
}

/// What the analyses' long loops poll. Salsa knows which database this thread is working in, if any.
pub(crate) fn unwind_if_thread_is_cancelled() {
    salsa::with_attached_database(|attached| {
        if let Some(db) = (attached as &dyn Any).downcast_ref::<Db>() {
            db.cancellation.unwind_if_cancelled();
        }
    });
}
