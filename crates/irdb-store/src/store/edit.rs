//! Changes a file's text, and keeps the identity of the functions that remain.

use std::collections::VecDeque;
use std::ops::Range;

use irdb_ir::{Code, Framing, Piece, TextError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::LineTable;
use super::scan::{Content, ends_in_comment, scan};
use super::symbols::Symbols;
use super::{Excerpt, File, Segment, detect};
use crate::ids::SegmentKey;
use crate::{FileId, Language, Position, Result};

/// What a change did to a file's functions.
#[derive(Default)]
pub struct Update {
    /// New functions, and those whose text differs.
    pub changed: Vec<SegmentKey>,
    pub removed: Vec<SegmentKey>,
    pub declarations_changed: bool,
    /// Whether any text outside functions differs, such as a variable's first value.
    pub globals_changed: bool,
    /// Whether [`File::is_whole_module`] has another answer.
    pub wholeness_changed: bool,
}

impl Update {
    /// Whether the text is what it was.
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && !self.declarations_changed && !self.globals_changed
    }

    /// Adds a later change to other functions.
    pub fn append(&mut self, mut later: Update) {
        self.changed.append(&mut later.changed);
        self.removed.append(&mut later.removed);
        self.declarations_changed |= later.declarations_changed;
        self.globals_changed |= later.globals_changed;
    }
}

/// Which old segment each new one continues.
struct Matching {
    continued: Vec<Option<SegmentKey>>,
    /// Whether each new segment declares what the old one in its place did.
    declares_same: bool,
}

impl File {
    pub(super) fn read_whole(
        &self,
        content: Content<'_>,
    ) -> Result<(Language, Framing, Vec<Segment>)> {
        let head = content.read(0, detect::HEAD_BYTES)?;
        let language = self.languages.language(&self.name, &head);
        let framing = self.languages.framing(&head);
        let mut segments = scan(self, content, language.dialect(), framing)?;
        if let Some(first) = segments.first_mut()
            && let Some(message) = detect::unreadable(&head)
        {
            let error = TextError { at: 0..0, code: Code::Syntax, message: message.into() };
            first.piece.fatal = Some(Box::new(error));
        }
        if framing == Framing::Module {
            keep_only_fatal_error(&mut segments);
        }
        Ok((language, framing, segments))
    }

    pub fn replace_all(&mut self, content: Content<'_>) -> Result<Update> {
        let (language, framing, segments) = self.read_whole(content)?;
        if let Content::Disk(disk) = content {
            self.marked_encoding = disk.marked_encoding;
        }
        let mut update = Update::default();
        // No function continues one in another language.
        if (language, framing) != (self.language, self.framing) {
            self.language = language;
            self.framing = framing;
            update = self.splice(0..self.order.len(), Vec::new());
        }
        update.append(self.splice(0..self.order.len(), segments));
        Ok(update)
    }

    pub fn edit(&mut self, id: FileId, range: Range<Position>, inserted: &str) -> Result<Update> {
        let end = range.end.max(range.start);
        let (Some(first), Some(last)) = (self.segment_at(range.start), self.segment_at(end)) else {
            return self.replace_all(Content::Memory(inserted.as_bytes()));
        };
        let before = Excerpt::new(id, self, first)?;
        let other = if last == first { None } else { Some(Excerpt::new(id, self, last)?) };
        let after = other.as_ref().unwrap_or(&before);
        let kept_before = &before.text[..before.offset(range.start)];
        let kept_after = &after.text[after.offset(end)..];
        let text = [kept_before, inserted.as_bytes(), kept_after].concat();
        self.replace_segments(self.segments[first].index..self.segments[last].index + 1, &text)
    }

    /// Puts `text` in place of some segments, and splits again as much around it as may differ.
    pub fn replace_segments(&mut self, edited: Range<usize>, text: &[u8]) -> Result<Update> {
        let segments = self.split(text)?;
        // One whole function in place of another cannot change how its neighbours split.
        if edited.len() == 1
            && self.segments[self.order[edited.start]].is_whole_function()
            && matches!(&segments[..], [only] if only.is_whole_function())
            && !ends_in_comment(&segments)
            && self.can_restart_at(edited.end)
        {
            return Ok(self.splice(edited, segments));
        }
        let len = self.order.len();
        let start = (0..edited.start).rfind(|&index| self.can_restart_at(index)).unwrap_or(0);
        let mut end =
            (edited.end + 1..len).find(|&index| self.can_restart_at(index)).unwrap_or(len);
        let mut text =
            [&self.read_all(start..edited.start)?, text, &self.read_all(edited.end..end)?].concat();
        let mut segments = self.split(&text)?;
        if ends_in_comment(&segments) && end < len {
            text.extend(self.read_all(end..len)?);
            end = len;
            segments = self.split(&text)?;
        }
        Ok(self.splice(start..end, segments))
    }

    fn split(&self, text: &[u8]) -> Result<Vec<Segment>> {
        scan(self, Content::Memory(text), self.dialect(), self.framing)
    }

    fn can_restart_at(&self, index: usize) -> bool {
        self.order.get(index).is_none_or(|&key| self.segments[key].piece.restartable)
    }

    /// By place if the declarations are unchanged, and otherwise by the function's name.
    fn match_up(&self, old: &[SegmentKey], new: &[Segment]) -> Matching {
        let is_same =
            |(&key, segment): (&SegmentKey, &Segment)| self.segments[key].declares_same(segment);
        if !old.is_empty() && old.len() == new.len() && old.iter().zip(new).all(is_same) {
            return Matching {
                continued: old.iter().copied().map(Some).collect(),
                declares_same: true,
            };
        }
        // A log has many functions of one name.
        let mut by_name = FxHashMap::<_, VecDeque<SegmentKey>>::default();
        for &key in old {
            if let Some(symbol) = self.segments[key].function() {
                by_name.entry(symbol.key).or_default().push_back(key);
            }
        }
        let next_of_name =
            |segment: &Segment| by_name.get_mut(&segment.function()?.key)?.pop_front();
        Matching { continued: new.iter().map(next_of_name).collect(), declares_same: false }
    }

    /// Puts `segments` in place of those in `region`.
    fn splice(&mut self, region: Range<usize>, segments: Vec<Segment>) -> Update {
        let old = self.order[region.clone()].to_vec();
        let Matching { continued, declares_same } = self.match_up(&old, &segments);
        let mut update = Update { declarations_changed: !declares_same, ..Update::default() };
        self.is_rearranged |= !declares_same && !self.order.is_empty();
        let kept: FxHashSet<_> = continued.iter().flatten().collect();
        for key in old {
            self.faulty.remove(&key);
            if !kept.contains(&key)
                && self.keys.remove(key).is_some()
                && let Some(removed) = self.segments.remove(key)
                && removed.piece.function.is_some()
            {
                update.removed.push(key);
            }
        }

        self.keys.reserve(segments.len() - kept.len());
        self.segments.set_capacity(self.keys.capacity());
        let mut keys = Vec::with_capacity(segments.len());
        for (nth, mut segment) in segments.into_iter().enumerate() {
            segment.index = region.start + nth;
            let old = continued[nth].map(|key| &mut self.segments[key]);
            let differs = old.as_ref().is_none_or(|old| old.hash != segment.hash);
            if let Some(old) = old {
                segment.lowered_in = std::mem::take(&mut old.lowered_in);
                if declares_same {
                    self.lines.replace(segment.index, old.newlines, segment.newlines);
                }
            }
            let key = self.put(continued[nth], segment);
            if differs && self.segments[key].piece.function.is_some() {
                update.changed.push(key);
            } else {
                update.globals_changed |= differs;
            }
            keys.push(key);
        }
        if !declares_same {
            self.order.splice(region, keys);
            self.reindex();
        }
        update
    }

    /// Stores a segment under the key of the one that it continues, or under a new one.
    fn put(&mut self, continued: Option<SegmentKey>, segment: Segment) -> SegmentKey {
        let is_faulty = !segment.piece.errors.is_empty();
        let key = continued.unwrap_or_else(|| self.keys.insert(()));
        self.segments.insert(key, segment);
        if is_faulty {
            self.faulty.insert(key);
        }
        key
    }

    pub(super) fn reindex(&mut self) {
        for (index, &key) in self.order.iter().enumerate() {
            self.segments[key].index = index;
        }
        self.lines = LineTable::new(self.in_order().map(|(_, segment)| segment.newlines));
        self.symbols = Symbols::new(self.dialect(), self.framing, self.in_order());
    }
}

/// Where one cause makes all of a text unreadable, it is reported once and nothing else is.
fn keep_only_fatal_error(segments: &mut [Segment]) {
    let Some(first) = segments.iter().position(|segment| segment.piece.fatal.is_some()) else {
        return;
    };
    let fatal = segments[first].piece.fatal.take();
    for segment in segments.iter_mut() {
        segment.piece = Piece { len: segment.piece.len, ..Piece::default() };
    }
    segments[first].piece.errors.extend(fatal.map(|error| *error));
}
