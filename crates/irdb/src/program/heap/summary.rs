//! One function's digest, made from its text and kept in the cache.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use irdb_analysis::digest::{self, Clues, Digest, Target};
use irdb_ir::{AccessNotes, Footprint, Meaning, SymbolKey, TokenClass};

use crate::budget::Kept;
use crate::queries::{World, has_graph};
use crate::store::File;
use crate::{FunctionId, Result};

#[derive(Default)]
pub(crate) struct Summary {
    /// Empty if the function is broken.
    pub digest: Digest,
    pub is_broken: bool,
    /// The names that it calls and its file does not declare, as in an excerpt. Sorted.
    undeclared: Box<[(SymbolKey, Box<str>)]>,
}

irdb_ir::footprint!(Summary: digest, undeclared);

impl Summary {
    pub fn undeclared_name(&self, key: SymbolKey) -> Option<&str> {
        let nth = self.undeclared.binary_search_by_key(&key, |&(key, _)| key).ok()?;
        Some(&self.undeclared[nth].1)
    }
}

pub(crate) fn summary(world: &World, function: FunctionId) -> Result<Arc<Kept<Summary>>> {
    let summaries = &world.tables.heap.summaries;
    if let Some(known) = summaries.read().get(&function) {
        return Ok(Arc::clone(known));
    }
    let made = summarize(world, function)?;
    let heap_bytes = made.heap_bytes();
    let made = Arc::new(Kept::entry(&world.totals, made, heap_bytes));
    Ok(Arc::clone(summaries.write().entry(function).or_insert(made)))
}

fn summarize(world: &World, function: FunctionId) -> Result<Summary> {
    let (file, segment) = world.store.function(function)?;
    if let Some(observer) = &world.observer {
        observer("digest", segment.function_name());
    }
    if segment.lowered_in.advance_to(world.totals.period.load(Relaxed)) {
        world.totals.analysed.fetch_add(1, Relaxed);
    }
    let text = segment.read()?;
    let placed = file.symbols.reader.lower_placed(&text, &file.module_of(segment)?);
    if !has_graph(&placed.body) {
        return Ok(Summary { is_broken: true, ..Summary::default() });
    }
    let digest = digest::digest(&placed, &TextClues { file, text: &text });
    let has_undeclared = digest
        .calls
        .iter()
        .any(|call| matches!(call.target, Target::Named(name) if file.symbol(name).is_none()));
    let undeclared = if has_undeclared { undeclared_names(file, &text) } else { Box::default() };
    Ok(Summary { digest, is_broken: false, undeclared })
}

fn undeclared_names(file: &File, text: &[u8]) -> Box<[(SymbolKey, Box<str>)]> {
    let dialect = file.dialect();
    let mut names = Vec::new();
    for token in dialect.tokens(text) {
        let spelled = &text[token.range()];
        if token.class == TokenClass::Global
            && let Some(key) = dialect.key_of(spelled, token.class)
            && file.symbol(key).is_none()
        {
            let name = String::from_utf8_lossy(spelled);
            let name = name.trim_start_matches(dialect.sigil(token.class)).trim_matches('"');
            names.push((key, name.into()));
        }
    }
    names.sort_unstable();
    names.dedup();
    names.into()
}

struct TextClues<'a> {
    file: &'a File,
    text: &'a [u8],
}

impl Clues for TextClues<'_> {
    fn is_exit(&self, function: SymbolKey) -> bool {
        match self.file.symbol(function).map(|(_, symbol)| &symbol.meaning) {
            Some(Meaning::Function { name, .. }) => irdb_models::exits(name),
            _ => false,
        }
    }

    fn access_notes(&self, Range { start, end }: Range<u32>) -> AccessNotes {
        self.file.dialect().access_notes(&self.text[start as usize..end as usize])
    }
}
