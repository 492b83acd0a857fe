//! A function's names.

use serde::{Deserialize, Serialize};

use super::{File, Segment};

/// What the index knows of a function, without reading it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The symbol, without sigil, quotes or escapes.
    pub name: String,
    /// The demangled name, or else the symbol.
    pub demangled: String,
}

impl FunctionInfo {
    #[doc(hidden)]
    pub fn of(file: &File, segment: &Segment) -> FunctionInfo {
        let demangled = segment.function().map_or(String::new(), |it| file.readable_name(it));
        FunctionInfo { name: segment.function_name().into(), demangled }
    }
}
