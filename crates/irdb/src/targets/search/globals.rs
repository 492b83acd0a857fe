//! What globals and fields are seen to hold.

use std::rc::Rc;

use irdb_analysis::digest::Pointer;
use irdb_ir::{FieldName, Meaning, NodeId, Shape, TokenClass, Variable};

use super::{Cell, Global, Located, MAX_STEPS, Resolver, Source, Term};
use crate::{FileId, Result};

impl Resolver<'_> {
    /// What a global holds at first, at some distance from an address in it or anywhere.
    pub(super) fn entries(&mut self, table: Located, offset: Option<i32>) -> Result<Vec<Located>> {
        let Some(Global { file, variable }) = self.global(table)? else { return Ok(Vec::new()) };
        let mut slots = &variable.slots[..variable.slots.len().min(MAX_STEPS + 1)];
        if let Some(offset) = offset {
            let wanted = table.address.offset.saturating_add(offset);
            let found = variable.slots.binary_search_by_key(&wanted, |slot| slot.offset);
            slots = found.map_or(&[], |nth| &variable.slots[nth..=nth]);
        }
        Ok(slots.iter().map(|slot| Located { file, address: slot.value }).collect())
    }

    /// The names for a place in a global: its own, and then that of its field.
    pub(super) fn cells(&mut self, base: Located, offset: Option<i32>) -> Result<Vec<Cell>> {
        let Some(Global { file, variable }) = self.global(base)? else { return Ok(Vec::new()) };
        let offset = offset.map(|offset| base.address.offset.saturating_add(offset));
        let mut cells = vec![Cell::Global { file, name: base.address.global, offset }];
        let field = offset.and_then(|offset| self.field_at(file, &variable, offset));
        cells.extend(field.map(Cell::Field));
        Ok(cells)
    }

    fn field_at(&self, file: FileId, variable: &Variable, offset: i32) -> Option<FieldName> {
        let mut rest = u64::try_from(offset).ok()?;
        let mut ty = &variable.ty;
        let mut innermost = None;
        while let Some(shape) = ty.shape() {
            let Shape::Struct { name, fields, .. } = shape else { return None };
            let field = fields.iter().rfind(|field| field.offset <= rest)?;
            innermost = name.as_ref().map(|name| (name, rest));
            rest -= field.offset;
            ty = &field.ty;
        }
        let (name, offset) = innermost?;
        let dialect = self.store.files[&file].dialect();
        let layout = dialect.key_of(name.as_bytes(), TokenClass::Local)?;
        Some(FieldName { layout, offset: offset.try_into().ok()? })
    }

    pub(super) fn tagged_field(&mut self, file: FileId, tag: NodeId) -> Option<FieldName> {
        let index = &self.store.files[&file];
        let read = || index.symbols.reader.tagged_field(tag, &index.module());
        *self.tags.entry((file, tag)).or_insert_with(read)
    }

    /// The definition in the address's own file, or else the first that another exports.
    pub(super) fn global(&mut self, at: Located) -> Result<Option<Global>> {
        let name = at.address.global;
        if let Some(known) = self.globals.get(&(at.file, name)) {
            return Ok(known.clone());
        }
        let store = self.store;
        let others = self
            .files
            .iter()
            .filter(|file| store.files[file].program == store.files[&at.file].program);
        let mut found = None;
        for &file in [at.file].iter().chain(others) {
            let index = &store.files[&file];
            if let Some((segment, symbol)) = index.symbol(name)
                && symbol.meaning == Meaning::Variable
                && let text = index.segments[segment].read()?
                && let Some(variable) =
                    index.symbols.reader.variable(&text[symbol.name.start as usize..])
                && (file == at.file || variable.is_exported)
            {
                found = Some(Global { file, variable: Rc::new(variable) });
                break;
            }
        }
        self.globals.insert((at.file, name), found.clone());
        Ok(found)
    }

    pub(super) fn index_stores(&mut self) -> Result<()> {
        let graph = self.graph;
        for (function, id) in graph.functions.iter() {
            let flows = &graph.digest(function).flows;
            for store in &flows.stores {
                let cells = match flows.pointers[store.place] {
                    Pointer::Field(field) => vec![Cell::Field(field)],
                    Pointer::Tagged(tag) => {
                        Vec::from_iter(self.tagged_field(id.file, tag).map(Cell::Field))
                    }
                    Pointer::Loaded { base, offset }
                        if let Pointer::Address(address) = flows.pointers[base] =>
                    {
                        self.cells(Located { file: id.file, address }, offset)?
                    }
                    _ => continue,
                };
                for cell in cells {
                    let value = Term { function, pointer: store.value };
                    self.stored.entry(cell).or_default().push(Source::Term(value));
                }
            }
        }
        Ok(())
    }

    /// Adds what the fields of global structs hold at first.
    pub(super) fn index_variables(&mut self) -> Result<()> {
        for &file in &self.files {
            let index = &self.store.files[&file];
            for (_, segment) in index.in_order() {
                let symbols = segment.piece.symbols.iter();
                let mut variables = symbols.filter(|it| it.meaning == Meaning::Variable).peekable();
                if variables.peek().is_none() {
                    continue;
                }
                let text = segment.read()?;
                for symbol in variables {
                    let variable =
                        index.symbols.reader.variable(&text[symbol.name.start as usize..]);
                    for slot in variable.into_iter().flat_map(|variable| variable.slots) {
                        let Some(field) = slot.field else { continue };
                        let value = Source::Constant(Located { file, address: slot.value });
                        self.stored.entry(Cell::Field(field)).or_default().push(value);
                    }
                }
            }
        }
        Ok(())
    }
}
