//! Source locations, scopes and variable names.

use std::ops::Range;

use irdb_ir::{Module, NodeId, SourceFrame, SourceVariable};

use crate::comments::as_text;
use crate::spacing::respaced;
use crate::statement::location_start;
use crate::text::{leading_name, string_end};

/// The string that follows `key`, and the text after it.
fn quoted<'t>(text: &'t str, key: &str) -> Option<(&'t str, &'t str)> {
    let rest = text.split_once(key)?.1.trim_start_matches([' ', '*']);
    let end = string_end(rest.as_bytes(), 0);
    Some((rest.get(..end)?.strip_prefix('"')?.strip_suffix('"')?, &rest[end..]))
}

fn number_after(text: &str, key: &str) -> Option<u32> {
    leading_name(text.rsplit_once(key)?.1).parse().ok()
}

fn frame(text: &str) -> Option<SourceFrame> {
    let (file, rest) = quoted(text, " loc").filter(|(file, _)| *file != "<compiler-generated>")?;
    let mut numbers = rest.split(':').skip(1).map(|number| leading_name(number).parse().ok());
    Some(SourceFrame {
        file: file.into(),
        line: numbers.next()??,
        column: numbers.next()??,
        ..SourceFrame::default()
    })
}

/// The text of the scope whose number follows `key`.
fn scope_after(text: &str, key: &str, module: &dyn Module) -> Option<String> {
    let definition = module.node(NodeId(number_after(text, key)?))?;
    Some(as_text(&definition).into_owned())
}

/// `first`, then the scope that each one names after `key`.
fn scope_chain(
    first: Option<String>,
    key: &str,
    module: &dyn Module,
) -> impl Iterator<Item = String> {
    /// Scopes may form a cycle.
    const MAX_CHAIN: usize = 256;
    std::iter::successors(first, move |scope| scope_after(scope, key, module)).take(MAX_CHAIN)
}

pub fn source_frames(statement: &str, module: &dyn Module) -> Vec<SourceFrame> {
    let statement = respaced(statement);
    let location = &statement[location_start(&statement)..];
    let scopes = scope_chain(scope_after(location, ", scope ", module), " inlined_at ", module);
    frame(location).into_iter().chain(scopes.skip(1).filter_map(|call| frame(&call))).collect()
}

/// The symbols of the functions that a statement was written in and inlined into, innermost first.
pub fn inlined_functions(statement: &str, module: &dyn Module) -> Vec<String> {
    let statement = respaced(statement);
    let location = &statement[location_start(&statement)..];
    let mut symbols = Vec::new();
    for scope in scope_chain(scope_after(location, ", scope ", module), " inlined_at ", module) {
        let outermost = scope_chain(Some(scope), " parent ", module).last().unwrap_or_default();
        if let Some((_, named)) = outermost.split_once(" parent @") {
            symbols.extend(named.split(' ').next().map(String::from));
        }
    }
    symbols
}

pub fn source_variable(statement: &str) -> Option<SourceVariable> {
    Some(SourceVariable { name: quoted(&respaced(statement), ", name")?.0.into(), field: None })
}

pub fn find_scope(piece: &[u8], scope: NodeId) -> Option<(Range<usize>, usize)> {
    let name = format!("sil_scope {} ", scope.0);
    let start = memchr::memmem::find(piece, name.as_bytes())?;
    Some((
        start..start + name.len() - 1,
        memchr::memchr(b'\n', &piece[start..]).map_or(piece.len(), |len| start + len),
    ))
}
