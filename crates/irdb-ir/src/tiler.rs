//! Gathers a text's items into pieces that tile it.

use std::ops::Range;

use crate::{Code, Piece, TextError};

/// Runs of declarations are cut at about this size, so that looking one up reads little.
const DECLARATION_RUN_BYTES: usize = 4096;

/// Every byte of the text ends up in exactly one piece, and no piece is empty.
#[derive(Default)]
pub struct Tiler {
    pieces: Vec<Piece>,
    /// The piece being gathered.
    pub piece: Piece,
    /// Where it starts in the text.
    pub start: usize,
}

impl Tiler {
    /// Ends the current piece at `end`, unless that would leave it empty.
    pub fn cut(&mut self, end: usize) {
        if end > self.start {
            self.piece.len = end - self.start;
            // An error may be about a string of several lines, inside which the next piece starts.
            let len = self.piece.len as u32;
            for error in self.piece.errors.iter_mut().chain(self.piece.fatal.as_deref_mut()) {
                error.at = error.at.start.min(len)..error.at.end.min(len);
            }
            self.pieces.push(std::mem::take(&mut self.piece));
            self.start = end;
        }
    }

    /// Makes room for an item whose comments start at `offset`. A function gets a piece of its own.
    #[inline]
    pub fn begin_item(&mut self, offset: usize, is_function: bool) {
        if is_function || offset - self.start >= DECLARATION_RUN_BYTES {
            self.cut(offset);
        }
    }

    /// Offsets in the text as offsets in the current piece.
    pub fn relative(&self, range: Range<usize>) -> Range<u32> {
        (range.start - self.start) as u32..(range.end - self.start) as u32
    }

    pub fn syntax_error(&self, at: Range<usize>, message: String) -> TextError {
        TextError { at: self.relative(at), code: Code::Syntax, message }
    }

    pub fn finish(mut self, len: usize) -> Vec<Piece> {
        self.cut(len);
        self.pieces
    }
}
