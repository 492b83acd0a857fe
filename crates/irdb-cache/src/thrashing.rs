//! Keeps a budget that is too small for some work from making that work quadratic.

/// All that is on disk may be read back so many times before the room grows.
const PASSES: usize = 8;
/// Reading back less than this costs nothing that anyone would notice.
const FREE_BYTES: usize = 64 << 20;

/// The room for what is read back from disk. It doubles whenever too much had to be read again.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    doublings: u32,
    read: usize,
}

impl Allowance {
    /// `stored` is all that could be read.
    pub fn note_read(&mut self, bytes: usize, stored: usize) {
        self.read += bytes;
        if self.read > FREE_BYTES.max(PASSES * stored) {
            *self = Allowance { doublings: self.doublings + 1, read: 0 };
        }
    }

    pub fn room(self, capacity: usize) -> usize {
        match self.doublings {
            0 => capacity,
            doublings => capacity.max(1 << 20).saturating_mul(2usize.saturating_pow(doublings)),
        }
    }
}
