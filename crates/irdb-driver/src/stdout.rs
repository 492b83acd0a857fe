//! Standard output, whose reader may leave early, as `head` does.
//!
//! That is no failure, and it must not end the command either, whose status would then be unknown.
//! So the rest of the output is dropped.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader has left, so that only the work for the exit status is still of use.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(|| io::stdout().write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(|| io::stdout().flush())
    }
}

fn unless_closed(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    if is_closed() {
        return Ok(());
    }
    match write() {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Relaxed);
            Ok(())
        }
        result => result,
    }
}
