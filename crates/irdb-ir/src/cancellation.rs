//! Lets a long loop end when its request is cancelled, without knowing who asked.

use std::cell::Cell;
use std::sync::OnceLock;

/// Asking costs more than a turn of the tightest loops, so only one poll in this many asks.
const POLLS_PER_CHECK: u8 = 32;

static CHECK: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static POLLS_LEFT: Cell<u8> = const { Cell::new(0) };
}

/// `check` must unwind if the request that the calling thread works on is cancelled.
pub fn set_check(check: fn()) {
    CHECK.get_or_init(|| check);
}

/// Call this on each turn of a loop that grows with the input. It may unwind, so whatever outlives
/// the request must be in order here.
#[inline]
pub fn poll() {
    match POLLS_LEFT.get().checked_sub(1) {
        Some(left) => POLLS_LEFT.set(left),
        None => check_now(),
    }
}

#[cold]
fn check_now() {
    POLLS_LEFT.set(POLLS_PER_CHECK - 1);
    if let Some(check) = CHECK.get() {
        check();
    }
}
