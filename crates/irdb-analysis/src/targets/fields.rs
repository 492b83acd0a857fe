//! The cell of each field of a struct type.
//!
//! `llvm-link` gives types with the same layout one name, so that Lua's `luaL_Reg` and `luaL_Stream`
//! become one. The tags for alias analysis still tell them apart, and such a field is split by those.

use irdb_ir::{FieldName, NodeId};
use rustc_hash::FxHashMap;

use super::FileIndex;
use super::constraints::Constraints;
use super::graph::Node;
use crate::digest::{Place, Pointer};

#[derive(Default)]
pub(super) struct Fields {
    cells: FxHashMap<FieldName, Node>,
    /// For a field that stands for several, the cells of an access that does not say which it means.
    merged: FxHashMap<FieldName, Cells>,
    tags: FxHashMap<(FileIndex, NodeId), Option<FieldName>>,
}

#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub read: Node,
    pub written: Node,
}

impl Cells {
    pub fn one(cell: Node) -> Cells {
        Cells { read: cell, written: cell }
    }
}

impl Constraints<'_> {
    /// The fields that nothing is seen to write. They may be written as part of another type.
    pub fn unwritten_fields(&self) -> impl Iterator<Item = Node> {
        self.fields.cells.values().copied().filter(|&cell| !self.graph.has_sources(cell))
    }

    pub fn find_merged_fields(&mut self) {
        // Looking up a tag is slow, so it is done only for a field that has two in one file.
        let mut first_tags = FxHashMap::default();
        for body in self.bodies() {
            let flows = &body.digest.flows;
            let loaded = flows.pointers.values().iter().filter_map(|pointer| match pointer {
                Pointer::Load { place, .. } => Some(*place),
                _ => None,
            });
            for place in loaded.chain(flows.stores.iter().map(|store| store.place)) {
                let Place::Tagged { tag, field: Some(field) } = place else { continue };
                let first = *first_tags.entry((body.file, field)).or_insert(tag);
                if first != tag
                    && let Some(one) = self.tagged_field(body.file, first)
                    && self.tagged_field(body.file, tag).is_some_and(|other| other != one)
                    && !self.fields.merged.contains_key(&field)
                {
                    let cells =
                        Cells { read: self.graph.add_shared(), written: self.graph.add_shared() };
                    self.graph.assign(cells.written, cells.read);
                    self.fields.merged.insert(field, cells);
                }
            }
        }
    }

    fn tagged_field(&mut self, file: FileIndex, tag: NodeId) -> Option<FieldName> {
        *self.fields.tags.entry((file, tag)).or_insert_with(|| self.linker.tagged_field(file, tag))
    }

    /// The same place without a tag. If its field stands for several, also which of them it is.
    pub fn settled(&mut self, file: FileIndex, place: Place) -> (Place, Option<FieldName>) {
        match place {
            Place::Tagged { tag, field: Some(field) }
                if self.fields.merged.contains_key(&field) =>
            {
                (Place::Field(field), self.tagged_field(file, tag).or(Some(field)))
            }
            Place::Tagged { field: Some(field), .. } => (Place::Field(field), None),
            Place::Tagged { tag, field: None } => match self.tagged_field(file, tag) {
                Some(field) => (Place::Field(field), Some(field)),
                None => (Place::Offset(0), None),
            },
            _ => (place, None),
        }
    }

    pub fn field_cells(&mut self, field: FieldName, own_name: Option<FieldName>) -> Cells {
        let merged = self.fields.merged.get(&field).copied();
        let name = match (merged, own_name) {
            (Some(merged), None) => return merged,
            (Some(_), Some(own_name)) => own_name,
            (None, _) => field,
        };
        let cell = *self.fields.cells.entry(name).or_insert_with(|| self.graph.add_shared());
        if let Some(Cells { read, written }) = merged {
            self.graph.include(written, cell);
            self.graph.assign(cell, read);
        }
        Cells::one(cell)
    }
}
