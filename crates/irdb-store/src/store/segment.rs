//! One function, or one run of other items, and where its text is.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use irdb_ir::{Banner, Meaning, Piece, Symbol};
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::input::Disk;
use crate::place::{count_characters, count_lines};

#[derive(Clone)]
pub enum Text {
    Memory(Box<[u8]>),
    Disk(Arc<Disk>, u64),
}

#[derive(Clone)]
pub struct Segment {
    pub piece: Piece,
    pub text: Text,
    pub hash: u64,
    /// In a log, the last banner before it.
    pub banner: Option<Arc<Banner>>,
    pub newlines: u32,
    /// The characters after the last newline.
    pub tail: u32,
    /// Its place in the file's order.
    pub index: usize,
    /// The last statistics period in which it was lowered.
    pub lowered_in: Period,
}

/// The number of a statistics period, which readers can advance.
#[derive(Default)]
pub struct Period(AtomicU32);

impl Period {
    /// Returns whether it was at an earlier one.
    pub fn advance_to(&self, period: u32) -> bool {
        self.0.swap(period, Relaxed) != period
    }
}

impl Clone for Period {
    fn clone(&self) -> Self {
        Period(self.0.load(Relaxed).into())
    }
}

impl Segment {
    pub fn new(mut piece: Piece, bytes: &[u8], text: Text) -> Segment {
        piece.symbols.shrink_to_fit();
        piece.nodes.shrink_to_fit();
        let tail =
            count_characters(&bytes[memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1)..]);
        Segment {
            piece,
            text,
            hash: xxh3_64(bytes),
            banner: None,
            newlines: count_lines(bytes),
            tail,
            index: 0,
            lowered_in: Period::default(),
        }
    }

    /// Text on disk is checked against what was indexed.
    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        match &self.text {
            Text::Memory(bytes) => Ok(Cow::Borrowed(bytes)),
            Text::Disk(disk, offset) => {
                let bytes = disk.read(*offset, self.piece.len)?;
                if xxh3_64(&bytes) == self.hash { Ok(bytes.into()) } else { Err(disk.changed()) }
            }
        }
    }

    /// Whether it holds one closed function and whole lines, which split the same among any neighbours.
    pub fn is_whole_function(&self) -> bool {
        let is_closed = self.piece.function.as_ref().is_some_and(|head| head.closed);
        is_closed && self.piece.restartable && self.tail == 0
    }

    /// The symbol of the function that it defines.
    pub fn function(&self) -> Option<&Symbol> {
        self.piece.function.as_ref().and(self.piece.symbols.first())
    }

    pub fn function_name(&self) -> &str {
        match self.function().map(|symbol| &symbol.meaning) {
            Some(Meaning::Function { name, .. }) => name,
            _ => "",
        }
    }

    /// Whether it declares the same as `other`, wherever in its text.
    pub fn declares_same(&self, other: &Segment) -> bool {
        let (ours, theirs) = (&self.piece.symbols, &other.piece.symbols);
        self.piece.function.is_some() == other.piece.function.is_some()
            && self.piece.nodes == other.piece.nodes
            && (self.piece.nodes.is_empty() || self.hash == other.hash)
            && ours
                .iter()
                .map(|symbol| (symbol.key, &symbol.meaning))
                .eq(theirs.iter().map(|symbol| (symbol.key, &symbol.meaning)))
    }
}
