//! Changes a file's text, and keeps the identity of the functions that remain.

use std::collections::VecDeque;
use std::ops::Range;

use irdb_ir::{Code, Framing, Piece, TextError};
use rustc_hash::FxHashMap;

use super::lines::LineTable;
use super::scan::{Content, ends_in_comment, scan};
use super::symbols::Symbols;
use super::{Excerpt, File, Segment, detect};
use crate::ids::SegmentKey;
use crate::{FileId, Position, Result};

/// What a change did to a file's functions.
#[derive(Default)]
pub(crate) struct Update {
    /// New functions, and those whose text differs.
    pub changed: Vec<SegmentKey>,
    pub removed: Vec<SegmentKey>,
    pub declarations_changed: bool,
}

impl File {
    pub fn replace_all(&mut self, content: Content<'_>) -> Result<Update> {
        let head = content.read(0, detect::HEAD_BYTES)?;
        let (language, framing) = (detect::language(&self.name, &head), detect::framing(&head));
        let mut segments = scan(&self.name, content, language.dialect(), framing)?;
        if let Some((first, message)) = segments.first_mut().zip(detect::unreadable(&head)) {
            first.piece.fatal =
                Some(Box::new(TextError { at: 0..0, code: Code::Syntax, message: message.into() }));
        }
        if framing == Framing::Module {
            keep_only_fatal_error(&mut segments);
        }
        let mut update = Update::default();
        if (language, framing) != (self.language, self.framing) {
            (self.language, self.framing) = (language, framing);
            update = self.splice(0..self.order.len(), Vec::new());
        }
        let mut replaced = self.splice(0..self.order.len(), segments);
        replaced.removed.extend(update.removed);
        Ok(replaced)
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
    fn replace_segments(&mut self, edited: Range<usize>, text: &[u8]) -> Result<Update> {
        let segments = self.split(text)?;
        // One whole function in place of another cannot change how its neighbours split.
        if edited.len() == 1
            && self.segments[self.order[edited.start]].is_whole_function()
            && matches!(&segments[..], [only] if only.is_whole_function())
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
        scan(&self.name, Content::Memory(text), self.dialect(), self.framing)
    }

    fn can_restart_at(&self, index: usize) -> bool {
        self.order.get(index).is_none_or(|&key| self.segments[key].piece.restartable)
    }

    /// Which old segment each new one continues: the same place if the shape is unchanged, else the same name.
    fn match_up(&self, old: &[SegmentKey], new: &[Segment]) -> (Vec<Option<SegmentKey>>, bool) {
        if !old.is_empty()
            && old.len() == new.len()
            && old.iter().zip(new).all(|(&key, segment)| self.segments[key].declares_same(segment))
        {
            return (old.iter().copied().map(Some).collect(), true);
        }
        let mut by_name = FxHashMap::<_, VecDeque<SegmentKey>>::default();
        for &key in old {
            if let Some(symbol) = self.segments[key].function() {
                by_name.entry(symbol.key).or_default().push_back(key);
            }
        }
        (
            new.iter()
                .map(|segment| by_name.get_mut(&segment.function()?.key)?.pop_front())
                .collect(),
            false,
        )
    }

    fn splice(&mut self, region: Range<usize>, segments: Vec<Segment>) -> Update {
        let old = self.order[region.clone()].to_vec();
        let (matches, same_shape) = self.match_up(&old, &segments);
        let mut update = Update { declarations_changed: !same_shape, ..Update::default() };
        let kept: rustc_hash::FxHashSet<_> = matches.iter().flatten().collect();
        for key in old {
            self.faulty.remove(&key);
            if !kept.contains(&key)
                && self.segments.remove(key).is_some_and(|segment| segment.piece.function.is_some())
            {
                update.removed.push(key);
            }
        }
        self.segments.reserve(segments.len() - kept.len());
        let mut keys = Vec::with_capacity(segments.len());
        for ((mut segment, &matched), index) in
            segments.into_iter().zip(&matches).zip(region.start..)
        {
            segment.index = index;
            let (is_function, is_faulty) =
                (segment.piece.function.is_some(), !segment.piece.errors.is_empty());
            let differs = matched.is_none_or(|key| self.segments[key].hash != segment.hash);
            let key = match matched {
                Some(key) => {
                    if same_shape {
                        self.lines.replace(index, self.segments[key].newlines, segment.newlines);
                    }
                    segment.lowered_in = std::mem::take(&mut self.segments[key].lowered_in);
                    self.segments[key] = segment;
                    key
                }
                None => self.segments.insert(segment),
            };
            update.changed.extend((is_function && differs).then_some(key));
            self.faulty.extend(is_faulty.then_some(key));
            keys.push(key);
        }
        if !same_shape {
            self.order.splice(region, keys);
            self.order
                .iter()
                .enumerate()
                .for_each(|(index, &key)| self.segments[key].index = index);
            self.lines = LineTable::new(self.in_order().map(|(_, segment)| segment.newlines));
            self.symbols = Symbols::new(self.dialect(), self.framing, self.in_order());
        }
        update
    }
}

/// Where one cause makes all of a text unreadable, it is reported once and nothing else is.
fn keep_only_fatal_error(segments: &mut [Segment]) {
    let Some(first) = segments.iter().position(|segment| segment.piece.fatal.is_some()) else {
        return;
    };
    for (nth, Segment { piece, .. }) in segments.iter_mut().enumerate() {
        *piece = Piece {
            len: piece.len,
            errors: piece
                .fatal
                .take()
                .filter(|_| nth == first)
                .map(|error| *error)
                .into_iter()
                .collect(),
            ..Piece::default()
        };
    }
}
