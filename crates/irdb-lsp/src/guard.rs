//! How a piece of work ends early: because it is no longer wanted, or by a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use irdb::render::plain;

/// Tells the server's own loops to end. The library's loops watch their snapshot.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn check(&self) -> irdb::Result<()> {
        if self.0.load(Relaxed) { Err(irdb::Error::Cancelled) } else { Ok(()) }
    }
}

/// A fault in irdb itself, with its message.
#[derive(Debug, thiserror::Error)]
#[error("irdb failed, which is a bug; please report it: {}", plain(.0))]
pub struct Panic(String);

pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        tracing::error!(panic = message, "caught a panic");
        Panic(message.into())
    })
}
