//! Which dumps in an LLVM log the metadata and the attribute groups belong to.
//!
//! LLVM numbers metadata and attribute groups afresh each time that it prints, and defines them only
//! when it prints the whole module. The index keeps the last such definitions. In any other dump,
//! `!dbg !42` may be another line, or a line of another function, and `#4` may be the attributes
//! of `calloc`.

use std::sync::Arc;

use irdb_ir::{Framing, Logs, SymbolKey};

use crate::Result;
use crate::store::{File, Segment};

impl File {
    /// Whether the file's metadata is what a function means by its numbers. In an LLVM log, the
    /// function must read exactly as it does in the last dump of the module.
    pub fn has_metadata_of(&self, function: &Segment) -> Result<bool> {
        if !self.is_renumbered_log() {
            return Ok(true);
        }
        let Some(copy) = self.copy_above_metadata(function.function_name()) else {
            return Ok(false);
        };
        Ok(copy.index == function.index || code_of(copy)? == code_of(function)?)
    }

    /// Whether the file's attribute groups are what the nth symbol of a segment means by its numbers.
    /// In an LLVM log, it must stand between the last module's header and those groups.
    pub fn has_groups_of(&self, segment: &Segment, nth: usize) -> bool {
        if !self.is_renumbered_log() {
            return true;
        }
        let last = |key| {
            let found = self.symbols.by_key.get(&key)?;
            Some((self.segments[found.segment].index, found.nth()))
        };
        match (last(SymbolKey::setting("source_filename")), last(SymbolKey::attribute_group(0))) {
            (Some(header), Some(groups)) => (header..groups).contains(&(segment.index, nth)),
            _ => false,
        }
    }

    fn is_renumbered_log(&self) -> bool {
        self.framing == Framing::Log && self.dialect().logs().is_some_and(Logs::renumbers_each_dump)
    }

    fn copy_above_metadata(&self, name: &str) -> Option<&Segment> {
        let metadata = &self.segments[self.symbols.first_node_segment()?];
        let above = self.order[..metadata.index].iter().rev().map(|&key| &self.segments[key]);
        let mut functions = above.filter(|segment| segment.piece.function.is_some()).peekable();
        let banner_of = |segment: &Segment| segment.banner.as_ref().map(Arc::as_ptr);
        let banner = banner_of(functions.peek()?);
        let mut in_module = functions.take_while(|function| banner_of(function) == banner);
        in_module.find(|function| function.function_name() == name)
    }
}

/// Without the banner and comments above it.
fn code_of(function: &Segment) -> Result<Vec<u8>> {
    let start = function.piece.function.as_ref().map_or(0, |head| head.start as usize);
    Ok(function.read()?[start..].trim_ascii_end().to_vec())
}
