//! What a function of the C library does with memory, going by its name.
//!
//! This is likely and not certain, since a program can replace such a function. Findings use it.
//! Rewrites and escape verdicts never do.

/// The behaviour of one library function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LibraryCall {
    /// The last entry also stands for any further arguments.
    pub arguments: &'static [ArgumentUse],
    pub result: LibraryResult,
}

/// What a library function does with what one argument points to. It keeps no pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentUse {
    /// It may read it, or the argument is a number.
    Looks,
    /// It reads a string, and so at least one byte.
    ReadsText,
    /// It may copy it elsewhere, with any pointers in it.
    Copies,
    Writes,
    /// It reads a string, and writes behind it.
    Extends,
    Frees,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryResult {
    /// A number, or nothing.
    Number,
    /// Null, or a heap object that the caller must free.
    Fresh,
    /// The first argument.
    First,
    /// Null, or a pointer into the first argument.
    WithinFirst,
    /// The address of `errno`.
    ErrorNumber,
    /// A number that is the same as long as the first two arguments' strings are.
    Order,
    /// Negative, or else a heap object is left behind the first argument.
    FreshUnlessNegative,
    /// Positive, or else zero with a heap object left behind the first argument.
    FreshIfZero,
    /// As `realloc`: null, or a heap object that takes the place of the first argument.
    Reallocated,
}
