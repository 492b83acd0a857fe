//! All that the call graph and the costs need of one function, so that its body can be dropped.

use std::ops::Range;

use irdb_analysis::calls::LocalSummary;
use irdb_analysis::digest::{self, Clues, Target};
use irdb_engine::Need;
use irdb_ir::{AccessNotes, Footprint, Meaning, SymbolKey, TokenClass};
use irdb_store::File;

use crate::FunctionId;
use crate::engine::{Codec, Computed, Key, Rule};
use crate::queries::{Db, count_as_analysed, has_graph};

#[derive(Clone, Hash)]
pub(crate) struct Local;

impl Rule for Local {
    type Subject = FunctionId;
    type Value = LocalSummary;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "local"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<LocalSummary> {
        // It holds byte offsets, and reads metadata.
        db.depend_on_text(function);
        let summary = summarize(db, function);
        let heap_bytes = summary.heap_bytes();
        Computed::compared(summary, heap_bytes)
    }
}

fn summarize(db: &Db, function: FunctionId) -> LocalSummary {
    let file = count_as_analysed(db, function);
    let text = db.entry(function).1.read().unwrap_or_else(|error| error.throw());
    let placed = file.symbols.reader.lower_placed(&text, &db.module_of(function));
    if !has_graph(&placed.body) {
        return LocalSummary { is_broken: true, ..LocalSummary::default() };
    }
    let digest = digest::digest(&placed, &TextClues { file, text: &text });
    let has_undeclared = digest
        .calls
        .iter()
        .any(|call| matches!(call.target, Target::Named(name) if file.symbol(name).is_none()));
    let undeclared = if has_undeclared { undeclared_names(file, &text) } else { Box::default() };
    LocalSummary { digest, is_broken: false, undeclared }
}

fn undeclared_names(file: &File, text: &[u8]) -> Box<[(SymbolKey, Box<str>)]> {
    let dialect = file.dialect();
    let mut names = Vec::new();
    for token in dialect.tokens(text) {
        let spelled = &text[token.range()];
        if token.class == TokenClass::Global
            && let Some(key) = dialect.key_at(text, token)
            && file.symbol(key).is_none()
        {
            let name = String::from_utf8_lossy(spelled);
            let name =
                name.trim_start_matches(dialect.spelling().sigil(token.class)).trim_matches('"');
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
        self.file.dialect().metadata().access_notes(&self.text[start as usize..end as usize])
    }
}
