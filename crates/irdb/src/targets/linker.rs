//! A program's functions and variables as the solver wants them, and what each name stands for.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use irdb_analysis::digest::Digest;
use irdb_analysis::targets::{
    FileIndex, Function, FunctionIndex, Global, Linker, Program, Symbol, VariableIndex,
};
use irdb_ir::names::last_name;
use irdb_ir::{
    ClassName, FieldName, Id, Linkage, Meaning, NodeId, SymbolKey, Table, Traits, TypePath,
    TypeSource, Variable, VariableKind,
};
use irdb_store::{File, SegmentKey, Store};
use rustc_hash::FxHashMap;

use super::{Callee, callback};
use crate::{Error, FileId, FunctionId, Language, Result};

pub(super) struct Symbols<'a> {
    /// Indexes are read through clones of it, which take their pins with them.
    store: &'a Store,
    files: Table<FileIndex, LinkedFile>,
    pub callees: Table<FunctionIndex, Callee>,
    /// The file and name of each variable's definition.
    variables: Table<VariableIndex, (FileId, SymbolKey)>,
    originals: FxHashMap<FunctionId, FunctionIndex>,
}

struct LinkedFile {
    id: FileId,
    names: FxHashMap<SymbolKey, Symbol>,
}

struct Builder<'a> {
    symbols: Symbols<'a>,
    program: Program<'a>,
    /// Whether some of the program's own text is missing or cannot be read.
    is_partial: bool,
    /// Whether it names anything that is neither its own nor the standard library's.
    has_strangers: bool,
    /// The functions and variables that are declared, by their names.
    outside: FxHashMap<SymbolKey, Symbol>,
    exported_variables: FxHashMap<SymbolKey, VariableIndex>,
}

pub(super) fn link<'a>(
    store: &'a Store,
    files: &[FileId],
    functions: &[(FunctionId, &'a Digest)],
) -> Result<(Program<'a>, Symbols<'a>)> {
    let (mut bodies, mut is_whole, mut has_main) = (0, true, false);
    for &id in files {
        let file = store.unpinned(id)?;
        bodies += file.functions().count();
        is_whole &= file.is_whole_module();
        has_main |= file.function_named("main").is_some();
    }
    let files = files.iter().map(|&id| LinkedFile { id, names: FxHashMap::default() }).collect();
    let mut builder = Builder {
        is_partial: bodies != functions.len() || !is_whole,
        symbols: Symbols {
            store,
            files,
            callees: Table::default(),
            variables: Table::default(),
            originals: FxHashMap::default(),
        },
        program: Program::default(),
        has_strangers: false,
        outside: FxHashMap::default(),
        exported_variables: FxHashMap::default(),
    };
    let is_exported = builder.add_definitions(functions)?;
    let mut declared = Vec::new();
    for file in builder.symbols.files.ids() {
        builder.add_variables(file, &mut declared)?;
    }
    for (file, name, variable) in declared {
        builder.declare_variable(file, name, variable);
    }
    let mut aliased = Vec::new();
    for file in builder.symbols.files.ids() {
        builder.name_functions(file, &mut aliased)?;
    }
    Ok(builder.finish(has_main, &is_exported, &aliased))
}

impl<'a> Builder<'a> {
    /// Returns whether other files can name each.
    fn add_definitions(
        &mut self,
        functions: &[(FunctionId, &'a Digest)],
    ) -> Result<Table<FunctionIndex, bool>> {
        let places: FxHashMap<_, _> =
            self.symbols.files.iter().map(|(index, it)| (it.id, index)).collect();
        let mut first_copies = FxHashMap::default();
        let mut is_exported = Table::default();
        for &(id, digest) in functions {
            let file = self.symbols.store.unpinned(id.file)?;
            let segment = file.segments.get(id.segment).ok_or(Error::Stale)?;
            let index = self.symbols.callees.push(Callee::Defined(id));
            // A function that could not be read has an empty local summary.
            let is_broken = digest.header.is_empty();
            let mut function = Function {
                file: places[&id.file],
                digest: Some(digest),
                params: digest.prototype.params,
                original: index,
                // SIL names functions in many places that are not read, such as key paths.
                is_exposed: file.language != Language::Llvm || segment.function_name() == "main",
                is_replaceable: is_broken,
                callback: None,
            };
            let mut may_be_named = true;
            if let Some(symbol) = segment.function()
                && let Meaning::Function { linkage, signature, .. } = &symbol.meaning
            {
                if matches!(linkage, Linkage::Shared | Linkage::AvailableExternally) && !is_broken {
                    function.original = *first_copies.entry(symbol.key).or_insert(index);
                }
                let may_be_interposed = *linkage == Linkage::External
                    && file.symbol(SymbolKey::setting("interposition")).is_some();
                function.is_replaceable |=
                    signature.traits.contains(Traits::REPLACEABLE) || may_be_interposed;
                function.callback = file.stated_model(symbol.key).and_then(|model| model.callback);
                may_be_named = *linkage != Linkage::Internal;
            }
            self.is_partial |= is_broken;
            self.symbols.originals.insert(id, function.original);
            self.program.functions.push(function);
            is_exported.push(may_be_named);
        }
        Ok(is_exported)
    }

    /// Adds the variables that a file defines, and its tables of methods.
    fn add_variables(
        &mut self,
        index: FileIndex,
        declared: &mut Vec<(FileIndex, SymbolKey, Variable)>,
    ) -> Result<()> {
        let file = self.symbols.store.unpinned(self.symbols.files[index].id)?;
        let reader = &file.symbols.reader;
        for (_, segment) in file.in_order().filter(|(_, it)| it.piece.function.is_none()) {
            let symbols = segment.piece.symbols.iter();
            let mut variables = symbols.filter(|it| it.meaning == Meaning::Variable).peekable();
            if variables.peek().is_none() && !reader.has_method_tables() {
                continue;
            }
            let text = segment.read()?;
            self.program
                .methods
                .extend(reader.method_entries(&text).into_iter().map(|it| (index, it)));
            for symbol in variables {
                let variable =
                    reader.variable(&text[symbol.name.start as usize..]).unwrap_or_else(|| {
                        // It may name any function.
                        self.is_partial = true;
                        Variable {
                            kind: VariableKind::Declared { is_standard: false },
                            ..Variable::default()
                        }
                    });
                match variable.kind {
                    VariableKind::Declared { .. } => declared.push((index, symbol.key, variable)),
                    _ => self.define_variable(index, symbol.key, variable),
                }
            }
        }
        Ok(())
    }

    fn define_variable(&mut self, file: FileIndex, name: SymbolKey, variable: Variable) {
        let next = VariableIndex::at(self.program.variables.len());
        let mut index = next;
        if variable.linkage != Linkage::Internal {
            index = *self.exported_variables.entry(name).or_insert(next);
        }
        // Only some kinds of definition are sure to be the same as their namesakes.
        let is_copy = matches!(variable.linkage, Linkage::Shared | Linkage::AvailableExternally);
        if index != next && !is_copy {
            self.has_strangers = true;
            if !variable.slots.is_empty() {
                index = next;
            }
        }
        if index == next {
            self.push_variable(file, name, variable);
        }
        self.symbols.files[file].names.insert(name, Symbol::Variable(index));
    }

    fn push_variable(
        &mut self,
        file: FileIndex,
        name: SymbolKey,
        variable: Variable,
    ) -> VariableIndex {
        self.symbols.variables.push((self.symbols.files[file].id, name));
        self.program.variables.push(Global { file, variable, is_exposed: false })
    }

    fn declare_variable(&mut self, file: FileIndex, name: SymbolKey, variable: Variable) {
        let index = match self.exported_variables.get(&name) {
            Some(&known) => known,
            None => {
                self.has_strangers |=
                    !matches!(variable.kind, VariableKind::Declared { is_standard: true });
                let index = self.push_variable(file, name, variable);
                self.exported_variables.insert(name, index);
                index
            }
        };
        self.symbols.files[file].names.insert(name, Symbol::Variable(index));
    }

    fn name_functions(
        &mut self,
        index: FileIndex,
        aliased: &mut Vec<(FileIndex, SymbolKey)>,
    ) -> Result<()> {
        let (id, store) = (self.symbols.files[index].id, self.symbols.store.clone());
        let file = store.file(id)?;
        for symbol in file.in_order().flat_map(|(_, segment)| &segment.piece.symbols) {
            let declaration = match &symbol.meaning {
                Meaning::Function { name, .. } if file.dialect().library().is_intrinsic(name) => {
                    continue;
                }
                Meaning::Function { name, signature, .. } => Some((name, signature)),
                Meaning::Alias { target, .. } => {
                    aliased.push((index, *target));
                    None
                }
                _ => continue,
            };
            let function = match (self.symbols.defined(&store, id, symbol.key), declaration) {
                (Some(defined), _) => defined,
                (None, Some((name, signature))) => match self.outside.entry(symbol.key) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(place) => {
                        let is_standard = file.model(name).is_some()
                            || file.dialect().library().is_standard(name);
                        // A plug-in may call what the program exports.
                        self.has_strangers |= !is_standard || &**name == "dlopen";
                        let original = self
                            .symbols
                            .callees
                            .push(Callee::Outside { file: id, name: symbol.key });
                        self.program.functions.push(Function {
                            file: index,
                            digest: None,
                            params: signature.params.len().try_into().unwrap_or(u16::MAX),
                            original,
                            is_exposed: true,
                            is_replaceable: true,
                            callback: callback(file, symbol.key),
                        });
                        *place.insert(Symbol::Function(original))
                    }
                },
                (None, None) => continue,
            };
            self.symbols.files[index].names.insert(symbol.key, function);
        }
        Ok(())
    }

    /// Settles what code that is not seen may name.
    fn finish(
        self,
        has_main: bool,
        is_exported: &Table<FunctionIndex, bool>,
        aliased: &[(FileIndex, SymbolKey)],
    ) -> (Program<'a>, Symbols<'a>) {
        let Builder { symbols, mut program, is_partial, has_strangers, .. } = self;
        let is_closed = has_main && !is_partial && !has_strangers;
        (program.is_whole, program.is_closed) = (has_main && !is_partial, is_closed);
        for (index, &is_exported) in is_exported.iter() {
            program.functions[index].is_exposed |= is_partial || is_exported && !is_closed;
        }
        for global in program.variables.values_mut() {
            let is_declared = matches!(global.variable.kind, VariableKind::Declared { .. });
            let is_exported = global.variable.linkage != Linkage::Internal;
            global.is_exposed = is_partial || is_declared || is_exported && !is_closed;
        }
        for &(file, target) in aliased {
            match symbols.symbol(file, target) {
                Some(Symbol::Function(function)) => program.functions[function].is_exposed = true,
                Some(Symbol::Variable(variable)) => program.variables[variable].is_exposed = true,
                None => {}
            }
        }
        (program, symbols)
    }
}

impl Symbols<'_> {
    fn defined(&self, store: &Store, file: FileId, name: SymbolKey) -> Option<Symbol> {
        Some(Symbol::Function(*self.originals.get(&store.resolve(file, name)?)?))
    }

    /// Where a symbol is defined, or else declared.
    fn item<'s>(
        &self,
        store: &'s Store,
        symbol: Symbol,
    ) -> Option<(&'s File, SegmentKey, &'s irdb_ir::Symbol)> {
        let (file, name) = match symbol {
            Symbol::Variable(variable) => self.variables[variable],
            Symbol::Function(function) => match self.callees[function] {
                Callee::Outside { file, name } => (file, name),
                Callee::Defined(id) => {
                    let (file, segment) = store.function(id).ok()?;
                    return Some((file, id.segment, segment.function()?));
                }
            },
        };
        let file = store.file(file).ok()?;
        let (segment, symbol) = file.symbol(name)?;
        Some((file, segment, symbol))
    }

    fn file(&self, index: FileIndex) -> Arc<File> {
        self.store.unpinned(self.files[index].id).unwrap_or_else(|error| error.throw())
    }

    fn readable_name(&self, function: FunctionIndex) -> String {
        let store = self.store.clone();
        let item = self.item(&store, Symbol::Function(function));
        item.map_or(String::new(), |(file, _, symbol)| file.readable_name(symbol))
    }
}

impl Linker for Symbols<'_> {
    fn symbol(&self, file: FileIndex, name: SymbolKey) -> Option<Symbol> {
        let linked = &self.files[file];
        // An excerpt may use a name without declaring it.
        linked
            .names
            .get(&name)
            .copied()
            .or_else(|| self.defined(&self.store.clone(), linked.id, name))
    }

    fn tagged_field(&self, file: FileIndex, tag: NodeId) -> Option<FieldName> {
        let file = self.file(file);
        file.symbols.reader.tagged_field(tag, &file.module())
    }

    fn field_at(&self, global: &Global, offset: i32) -> Option<FieldName> {
        self.file(global.file).symbols.reader.field_at(&global.variable, offset)
    }

    fn class_at(&self, file: FileIndex, path: &TypePath) -> Option<ClassName> {
        let TypeSource::Symbol(name) = path.start else {
            let file = self.file(file);
            return file.symbols.reader.class_at(path, &[], &file.module());
        };
        let store = self.store.clone();
        let (file, segment, symbol) = self.item(&store, self.symbol(file, name)?)?;
        let text = file.segments[segment].read().unwrap_or_else(|error| error.throw());
        let item = text[symbol.name.start as usize..].split(|&byte| byte == b'\n').next()?;
        file.symbols.reader.class_at(path, item, &file.module())
    }

    fn is_named(&self, function: FunctionIndex, name: &str) -> bool {
        last_name(&self.readable_name(function)) == name
    }

    fn is_debug_format(&self, function: FunctionIndex) -> bool {
        self.readable_name(function).contains("core::fmt::Debug")
    }
}
