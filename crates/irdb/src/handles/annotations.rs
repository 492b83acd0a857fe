//! The attributes and metadata of functions, instructions and globals. They are parsed each time.

use irdb_ir::data::Annotations;
use irdb_ir::{Meaning, Module as _, NodeId, SymbolKey, Tokens};
use irdb_store::{File, ModuleView};

use super::global::with_variable;
use crate::engine::Input;
use crate::{Attribute, Function, FunctionId, Global, Instruction, Metadata};

impl Function<'_> {
    /// The attributes and keywords in its header, followed by those of the groups that it names. SIL has none.
    pub fn attributes(self) -> Vec<Attribute> {
        self.annotations(self.body().header).attributes
    }

    /// The nodes that are attached to it, each with its kind, such as `dbg` or `prof`. SIL has none.
    pub fn metadata(self) -> Vec<(String, Metadata)> {
        self.annotations(self.body().header).metadata
    }

    fn annotations(self, tokens: Tokens) -> Annotations {
        let view = self.source_view();
        read(view.file, &view.module, view.text().of(tokens))
    }
}

impl Instruction<'_> {
    /// Its flags, orderings and alignment, and the attributes that are written on a call. Those of
    /// a callee's declaration come from [`Global::attributes`].
    pub fn attributes(self) -> Vec<Attribute> {
        self.function().annotations(self.data().tokens).attributes
    }

    /// The same as [`Function::metadata`], for an instruction.
    pub fn metadata(self) -> Vec<(String, Metadata)> {
        self.function().annotations(self.data().tokens).metadata
    }
}

impl Global<'_> {
    /// The same as [`Function::attributes`], for any global or declared function.
    pub fn attributes(self) -> Vec<Attribute> {
        self.annotations().unwrap_or_default().attributes
    }

    /// The same as [`Function::metadata`], for any global or declared function.
    pub fn metadata(self) -> Vec<(String, Metadata)> {
        self.annotations().unwrap_or_default().metadata
    }

    fn annotations(self) -> Option<Annotations> {
        let (db, id) = (self.module().db, self.module().id());
        db.depend(Input::Declarations(id));
        let file = db.file(id);
        let (segment, symbol) = file.symbol(self.key)?;
        if !matches!(symbol.meaning, Meaning::Function { .. }) {
            return with_variable(db, id, self.key, |_, text| {
                Some(read(file, &file.module(), text))
            });
        }
        if file.segments[segment].function().is_some() {
            let function = db.handle(FunctionId { file: id, segment });
            return Some(function.annotations(function.body().header));
        }
        db.depend(Input::Globals(id));
        let excerpt = db.excerpt(id, segment).unwrap_or_else(|error| error.throw());
        let start = file
            .symbols
            .reader
            .data()?
            .declaration_start(&excerpt.text, symbol.name.start as usize)?;
        Some(read(file, &file.module(), &excerpt.text[start..]))
    }
}

/// Reads an item or instruction, and puts in the groups and nodes that it names.
fn read(file: &File, module: &ModuleView<'_>, text: &[u8]) -> Annotations {
    let Some(reader) = file.symbols.reader.data() else { return Annotations::default() };
    let mut found = reader.annotations(text);
    for &group in found.groups.iter().filter(|_| module.has_groups_of(None)) {
        if let Some((_, symbol)) = file.symbol(SymbolKey::attribute_group(group))
            && let Meaning::Definition(_, text) = &symbol.meaning
        {
            found.attributes.extend(reader.annotations(text).attributes);
        }
    }
    for (_, metadata) in &mut found.metadata {
        if let Metadata::Node(number) = *metadata
            && let Some(text) = module.node(NodeId(number))
        {
            *metadata = reader.node(&text);
        }
    }
    found
}
