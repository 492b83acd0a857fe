//! Every mention of a name.

use std::ops::Range;

use irdb_ir::{Dialect, SymbolKey};
use irdb_store::{Excerpt, File, SegmentKey};

use super::find::Target;
use super::locals::Local;
use super::spelling::{bare, with_sigil};
use super::{Mention, NameKind, Reach};
use crate::{FileId, FunctionId, Position, Result, Snapshot, Span};

/// The part of a file that is searched.
struct Scope<'a> {
    snapshot: &'a Snapshot,
    id: FileId,
    file: &'a File,
    segments: &'a [SegmentKey],
}

#[derive(Clone, Copy)]
struct Hit {
    segment: SegmentKey,
    span: Span,
}

impl Scope<'_> {
    /// What `find` finds in each of the segments that hold `needle`.
    fn search(
        &self,
        needle: &[u8],
        find: impl Fn(&[u8]) -> Vec<Range<usize>> + Sync,
    ) -> Result<Vec<Hit>> {
        let finder = memchr::memmem::Finder::new(needle);
        let Scope { snapshot, id, file, segments } = *self;
        let search_segment = |&segment: &SegmentKey| {
            let mut hits = Vec::new();
            if finder.find(&file.segments[segment].read()?).is_some() {
                let excerpt = Excerpt::new(id, file, segment)?;
                for span in excerpt.spans(find(&excerpt.text)) {
                    hits.push(Hit { segment, span });
                }
            }
            Ok(hits)
        };
        let hits = snapshot.with_workers(|workers| workers.map(segments, search_segment))?;
        Ok(hits.concat())
    }
}

impl Snapshot {
    /// Every mention of the name at a position, in text order.
    pub fn references(&self, id: FileId, position: Position, reach: Reach) -> Result<Vec<Mention>> {
        let Some(found) = self.find_name(id, position)? else { return Ok(Vec::new()) };
        let file = self.db.world.store.file(id)?;
        let definition = self.definition_of(id, &found)?;
        let nearby = file.segment_at(position);
        let segments = match reach {
            Reach::File => &file.order[..],
            Reach::Nearby => nearby.as_slice(),
        };
        let scope = Scope { snapshot: self, id, file, segments };
        let mut spans = match &found.target {
            Target::Local { function, local } => self.local_mentions(&scope, *function, local)?,
            Target::Module { key, needle } => {
                self.module_mentions(&scope, found.kind, *key, needle)?
            }
        };
        spans.sort_unstable();
        spans.dedup();
        let mention =
            |span| Mention { span, kind: found.kind, is_definition: Some(span) == definition };
        Ok(spans.into_iter().map(mention).collect())
    }

    fn local_mentions(
        &self,
        scope: &Scope<'_>,
        function: FunctionId,
        local: &Local,
    ) -> Result<Vec<Span>> {
        let dialect = scope.file.dialect();
        let excerpt = self.excerpt(scope.id, function.segment)?;
        let mut spans = self.cancellable(|| Ok(excerpt.spans(local.mentions.clone())))?;

        // Code outside a function can take the address of one of its blocks.
        if local.kind == NameKind::Block
            && let Some(keyword) = dialect.metadata().block_ref_keyword()
            && let Some(first) = local.mentions.first()
        {
            let owner = scope.file.segments[function.segment].piece.symbols[0].key;
            let label = bare(dialect, &excerpt.text[first.clone()]);
            let hits = scope.search(keyword, |text| block_refs_to(dialect, text, owner, label))?;
            spans.extend(hits.iter().map(|hit| hit.span));
        }
        Ok(spans)
    }

    fn module_mentions(
        &self,
        scope: &Scope<'_>,
        kind: NameKind,
        key: SymbolKey,
        needle: &[u8],
    ) -> Result<Vec<Span>> {
        let dialect = scope.file.dialect();
        let mut spans = Vec::new();
        for hit in scope.search(needle, |text| tokens_with_key(dialect, text, key))? {
            // Inside a function, a value may share a type's name.
            let is_in_function = scope.file.segments[hit.segment].piece.function.is_some();
            if kind == NameKind::Type && is_in_function {
                let there = self.find_name(scope.id, hit.span.start)?;
                if there.is_none_or(|there| there.kind != NameKind::Type) {
                    continue;
                }
            }
            spans.push(hit.span);
        }
        Ok(spans)
    }
}

/// Where `text` names the block `label` of the function `owner`, from outside its code.
fn block_refs_to(
    dialect: &dyn Dialect,
    text: &[u8],
    owner: SymbolKey,
    label: &[u8],
) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (function, name) in dialect.metadata().block_refs(text) {
        if function == owner && bare(dialect, &text[name.clone()]) == label {
            found.push(with_sigil(dialect, &name));
        }
    }
    found
}

/// The tokens that would stand for `key`, but for those that are known to name blocks.
fn tokens_with_key(dialect: &dyn Dialect, text: &[u8], key: SymbolKey) -> Vec<Range<usize>> {
    let blocks = dialect.metadata().block_refs(text);
    let mut found = Vec::new();
    for token in dialect.tokens(text) {
        let bytes = token.range();
        if dialect.key_at(text, token) != Some(key) {
            continue;
        }
        let names_block = blocks.binary_search_by_key(&bytes.end, |(_, name)| name.end).is_ok();
        if !names_block {
            found.push(bytes);
        }
    }
    found
}
