//! What is known on one path, or on several that were merged.

use std::ops::Range as Span;

use bitflags::bitflags;
use irdb_ir::InstId;

use super::{Bytes, Location, Range, TermId, Value};
use crate::paths::report::TrailId;
use crate::paths::summary::FactSet;

/// Its lists are sorted by term, so that two states merge in one pass.
#[derive(Default)]
pub struct State {
    /// A variable that is no longer live keeps a stale value.
    pub variables: Vec<Value>,
    /// What branches have shown: the path condition.
    pub ranges: Vec<(TermId, Range)>,
    /// What has been written. Cells do not overlap.
    pub cells: Vec<Cell>,
    pub objects: Vec<Object>,
    pub history: History,
}

#[derive(Clone, Copy, Default)]
pub struct History {
    /// What has happened to the caller's objects on all of these paths.
    pub must: FactSet,
    /// What has happened on some.
    pub may: FactSet,
    /// The last event that may have changed memory which other code can reach.
    pub epoch: u32,
    /// The first term that is newer than the last store of a pointer into such memory.
    pub relinked: u32,
    pub has_failed_allocation: bool,
    pub has_closed_standard_stream: bool,
    /// The event that started its last block.
    pub last_visit: u32,
    /// The instruction that last chose the function's result.
    pub returned_at: Option<InstId>,
    /// In a witness search, the last step of the path.
    pub trail: Option<TrailId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub object: TermId,
    pub bytes: Bytes,
    pub value: Value,
    /// Whether the bytes are a copy of memory that `value` points to, and not one scalar. Each byte
    /// comes from its own offset after that pointer. Zero and uninitialized memory stand for themselves.
    pub is_block: bool,
}

impl Cell {
    pub fn scalar(Location { object, bytes }: Location, value: Value) -> Cell {
        Cell { object, bytes, value, is_block: false }
    }

    pub fn block(Location { object, bytes }: Location, value: Value) -> Cell {
        Cell { object, bytes, value, is_block: true }
    }

    pub fn location(&self) -> Location {
        Location { object: self.object, bytes: self.bytes }
    }
}

bitflags! {
    /// What has become of an object. A merged state has the flags of all its paths.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Status: u8 {
        /// The state holds every pointer to it, and the function must release it.
        const OWNED = 1;
        /// Code that is not followed may reach it.
        const ESCAPED = 1 << 1;
        /// Freed, closed, or out of scope.
        const FREED = 1 << 2;
        /// There is a reason to think that the pointer is null.
        const NULL = 1 << 3;
        /// That reason is an allocation.
        const UNALLOCATED = 1 << 4;
        /// Beside `ESCAPED`: on some paths it has not.
        const PRIVATE = 1 << 5;
        /// It was in a field of the caller's, which the function has overwritten.
        const DISPLACED = 1 << 6;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub term: TermId,
    pub status: Status,
    /// The instruction that freed or displaced it, or showed it to be null.
    pub at: InstId,
}

impl State {
    /// As `clone_from`, so that the lists keep their room.
    pub fn copy_from(&mut self, other: &State) {
        self.variables.clone_from(&other.variables);
        self.ranges.clone_from(&other.ranges);
        self.cells.clone_from(&other.cells);
        self.objects.clone_from(&other.objects);
        self.history = other.history;
    }

    pub fn size(&self) -> usize {
        self.variables.len() / 8 + self.ranges.len() + self.cells.len() + self.objects.len()
    }

    pub fn range(&self, term: TermId) -> Option<Range> {
        let nth = self.ranges.binary_search_by_key(&term, |entry| entry.0).ok()?;
        Some(self.ranges[nth].1)
    }

    pub fn set_range(&mut self, term: TermId, range: Range) {
        match self.ranges.binary_search_by_key(&term, |entry| entry.0) {
            Ok(nth) => self.ranges[nth].1 = range,
            Err(nth) => self.ranges.insert(nth, (term, range)),
        }
    }

    pub fn object(&self, term: TermId) -> Option<Object> {
        let nth = self.objects.binary_search_by_key(&term, |object| object.term).ok()?;
        Some(self.objects[nth])
    }

    pub fn status(&self, term: TermId) -> Status {
        self.object(term).map_or(Status::empty(), |object| object.status)
    }

    pub fn set_status(&mut self, term: TermId, status: Status, at: InstId) {
        match self.objects.binary_search_by_key(&term, |object| object.term) {
            Ok(nth) if status.is_empty() => _ = self.objects.remove(nth),
            Ok(nth) => self.objects[nth] = Object { term, status, at },
            Err(_) if status.is_empty() => {}
            Err(nth) => self.objects.insert(nth, Object { term, status, at }),
        }
    }

    /// The positions of the cells that share a byte with a location.
    pub fn overlapping(&self, Location { object, bytes }: Location) -> Span<usize> {
        let start = self
            .cells
            .partition_point(|cell| (cell.object, cell.bytes.end) <= (object, bytes.start));
        let is_inside = |cell: &&Cell| cell.object == object && cell.bytes.start < bytes.end;
        start..start + self.cells[start..].iter().take_while(is_inside).count()
    }

    pub fn cells_of(&self, object: TermId) -> &[Cell] {
        &self.cells[self.overlapping(Location::whole(object))]
    }

    pub fn forget_cells(&mut self, object: TermId) {
        let cells = self.overlapping(Location::whole(object));
        self.cells.drain(cells);
    }
}
