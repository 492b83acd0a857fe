//! Changes a file's text, and keeps the identity of the functions that remain.

use std::collections::VecDeque;
use std::ops::Range;

use irdb_ir::{Code, Framing, Piece, TextError};
use rustc_hash::FxHashMap;

use super::lines::LineTable;
use super::scan::{Content, scan};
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
        let place = |position| {
            let offset = |key: SegmentKey| {
                Ok::<_, crate::Error>((
                    self.segments[key].index,
                    Excerpt::new(id, self, key)?.offset(position),
                ))
            };
            self.segment_at(position).map(offset).transpose()
        };
        let (Some((first, from)), Some((last, to))) =
            (place(range.start)?, place(range.end.max(range.start))?)
        else {
            return self.replace_all(Content::Memory(inserted.as_bytes()));
        };
        let segment = |index: usize| &self.segments[self.order[index]];
        let mut text =
            [&segment(first).read()?[..from], inserted.as_bytes(), &segment(last).read()?[to..]]
                .concat();
        let mut region = first..last + 1;
        let mut segments = scan(&self.name, Content::Memory(&text), self.dialect(), self.framing)?;

        // One whole function in place of another cannot change how its neighbours split.
        let is_whole = |segment: &Segment| {
            segment.piece.restartable
                && segment.tail == 0
                && segment.piece.function.as_ref().is_some_and(|head| head.closed)
        };
        let is_sealed =
            |index: usize| index >= self.order.len() || segment(index).piece.restartable;
        if !(first == last
            && is_whole(segment(first))
            && matches!(&segments[..], [only] if is_whole(only))
            && is_sealed(last + 1))
        {
            let start = (0..first).rev().find(|&index| is_sealed(index)).unwrap_or(0);
            let end =
                (last + 2..).find(|&index| is_sealed(index)).unwrap_or(last).min(self.order.len());
            text = [self.read_all(start..first)?, text, self.read_all(last + 1..end)?].concat();
            region = start..end;
            segments = scan(&self.name, Content::Memory(&text), self.dialect(), self.framing)?;
        }
        Ok(self.splice(region, segments))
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
            self.symbols = Symbols::new(self.dialect(), self.in_order());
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
