//! Numbers the places of objects whose parts have names and no offsets, so that they too are ranges.
//!
//! Each place takes one number for the parts that are never named, followed by its children's.
//!
//! ```text
//! object 0..5 ─┬─ header 1..4 ─┬─ flags 2..3
//!              │               └─ size  3..4
//!              └─ body   4..5
//! ```

use std::ops::Range;

use irdb_ir::{Body, Id, Name};
use rustc_hash::FxHashMap;

use super::ObjectId;

#[derive(Debug, PartialEq, Eq)]
struct Place {
    object: ObjectId,
    /// 0 for the object itself.
    parent: usize,
    name: Name,
    cells: Range<u64>,
}

/// Node `n` is the place at `n - 1`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Paths {
    places: Vec<Place>,
    /// The nodes by object and first cell.
    in_order: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Builder {
    places: Vec<Place>,
    known: FxHashMap<(ObjectId, i64, String), i64>,
}

impl Builder {
    pub fn child(&mut self, body: &Body, object: ObjectId, parent: i64, name: Name) -> i64 {
        *self.known.entry((object, parent, body.name(name).into_owned())).or_insert_with(|| {
            self.places.push(Place { object, parent: parent as usize, name, cells: 0..1 });
            self.places.len() as i64
        })
    }

    /// The places, and the number of cells in each object.
    pub fn finish(self, objects: usize) -> (Paths, Vec<u64>) {
        let (mut places, mut extents) = (self.places, vec![1; objects]);
        // Children come after their parents, so this gives each place its size.
        for nth in (0..places.len()).rev() {
            let Place { parent, cells: Range { end: size, .. }, .. } = places[nth];
            if let Some(parent) = parent.checked_sub(1) {
                places[parent].cells.end += size;
            }
        }
        // A place's range then grows again as its children are put at its end.
        for nth in 0..places.len() {
            let Place { object, parent, cells: Range { end: size, .. }, .. } = places[nth];
            let next = parent
                .checked_sub(1)
                .map_or(&mut extents[object.index()], |parent| &mut places[parent].cells.end);
            let start = std::mem::replace(next, *next + size);
            places[nth].cells = start..start + 1;
        }
        let mut in_order: Vec<_> = (1..=places.len()).collect();
        in_order
            .sort_unstable_by_key(|node| (places[node - 1].object, places[node - 1].cells.start));
        (Paths { places, in_order }, extents)
    }
}

impl Paths {
    /// `None` for the object itself.
    pub(super) fn cells(&self, node: i64) -> Option<Range<u64>> {
        Some(self.places[(node as usize).checked_sub(1)?].cells.clone())
    }

    /// The path of the innermost place that holds `cells`; `None` for the object itself.
    pub fn name(&self, body: &Body, object: ObjectId, cells: &Range<u64>) -> Option<String> {
        let starts_by_then = |node: &usize| {
            let place = &self.places[node - 1];
            (place.object, place.cells.start) <= (object, cells.start)
        };
        let nth = self.in_order.partition_point(starts_by_then).checked_sub(1)?;
        let mut node = self.in_order[nth];
        let mut steps = Vec::new();
        while let Some(place) = node.checked_sub(1).map(|nth| &self.places[nth]) {
            if place.object == object && cells.end <= place.cells.end {
                steps.push(body.name(place.name));
            }
            node = place.parent;
        }
        steps.reverse();
        if steps.is_empty() { None } else { Some(steps.join(".")) }
    }
}
