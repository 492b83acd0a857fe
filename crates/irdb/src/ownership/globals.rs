//! What the path analysis needs to know of global variables.

use irdb_engine::Need;
use irdb_ir::{
    Footprint, InstId, LibraryResult, Linkage, Meaning, Model, Namespace, SymbolKey, Trust,
    VariableKind,
};
use irdb_store::ProgramId;
use serde::{Deserialize, Serialize};

use crate::engine::{Codec, Computed, Input, Key, Registry, Rule};
use crate::queries::Db;
use crate::{Constant, FileId, Function, Value};

/// The definition of a variable in one file.
#[derive(Clone, Hash)]
struct Definition;

#[derive(Hash, Serialize, Deserialize)]
struct Global {
    is_exported: bool,
    /// Whether it is a format that prints an address.
    prints_address: bool,
    /// The names of the library's functions in its first value, by offset.
    functions: Vec<(i32, Box<str>)>,
}

impl Rule for Definition {
    type Subject = (FileId, SymbolKey);
    type Value = Option<Global>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "global"
    }

    fn compute(
        &self,
        db: &Db,
        (id, name): Self::Subject,
        _: &[Need<Key>],
    ) -> Computed<Self::Value> {
        db.depend(Input::Declarations(id));
        db.depend(Input::Globals(id));
        let global = read(db, id, name);
        let heap_bytes = global.as_ref().map_or(0, |it| it.functions.heap_bytes());
        Computed::hashed(global, heap_bytes)
    }
}

fn read(db: &Db, id: FileId, name: SymbolKey) -> Option<Global> {
    let file = db.file(id);
    let (segment, symbol) = file.symbol(name).filter(|it| it.1.meaning == Meaning::Variable)?;
    let text = file.segments[segment].read().unwrap_or_else(|error| error.throw());
    let text = &text[symbol.name.start as usize..];
    let variable = file.symbols.reader.variable(text)?;
    if matches!(variable.kind, VariableKind::Declared { .. }) {
        return None;
    }
    let mut functions = Vec::new();
    for slot in &variable.slots {
        if let Some((_, function)) = file.symbol(slot.value.global)
            && let Meaning::Function { name, .. } = &function.meaning
            && irdb_models::row(name.as_bytes()).is_some()
            && db.resolve(id, slot.value.global).is_none()
            && file.stated_model(slot.value.global).is_none()
        {
            functions.push((slot.offset, name.clone()));
        }
    }
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let prints_address = has_pointer_conversion(line);
    Some(Global { is_exported: variable.linkage != Linkage::Internal, prints_address, functions })
}

/// Whether a format has `%p`, with any flags and width.
fn has_pointer_conversion(format: &[u8]) -> bool {
    let mut is_in_conversion = false;
    for byte in format {
        match byte {
            b'p' if is_in_conversion => return true,
            b'%' => is_in_conversion = !is_in_conversion,
            b'0'..=b'9' | b'-' | b'+' | b' ' | b'#' | b'.' | b'*' | b'$' | b'\'' => {}
            _ => is_in_conversion = false,
        }
    }
    false
}

/// Whether a file's variable is its own, so that another's of the same name is a different one.
pub(super) fn is_static(db: &Db, file: FileId, name: SymbolKey) -> bool {
    db.fetch(&Definition, (file, name)).as_ref().as_ref().is_some_and(|global| !global.is_exported)
}

/// The model of a hook that starts as `malloc`, `free` or the like. Whatever replaces it must do the same.
pub(super) fn hook(db: &Db, home: FileId, name: SymbolKey, offset: i32) -> Option<Model> {
    let functions = db.fetch(&FirstFunctions, (home, name));
    let (_, function) = functions.iter().find(|it| it.0 == offset)?;
    irdb_models::row(function.as_bytes()).filter(|model| {
        let allocates = matches!(model.result, LibraryResult::Fresh | LibraryResult::Reallocated);
        model.trust != Trust::Guessed && (allocates || model.frees.is_some())
    })
}

/// [`Global::functions`] of the variable that a file means by a name. It is a rule of its own so that
/// a new file in the program does not have the users of each hook analysed again.
#[derive(Clone, Hash)]
struct FirstFunctions;

impl Rule for FirstFunctions {
    type Subject = (FileId, SymbolKey);
    type Value = Vec<(i32, Box<str>)>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "hooks"
    }

    fn compute(
        &self,
        db: &Db,
        (home, name): Self::Subject,
        _: &[Need<Key>],
    ) -> Computed<Self::Value> {
        let functions = match &*db.fetch(&Definition, (home, name)) {
            Some(global) => global.functions.clone(),
            None if db.world.ignores_callees => Vec::new(),
            None => Vec::clone(&db.fetch(&ExportedFunctions(name), db.program_of(home))),
        };
        let heap_bytes = functions.heap_bytes();
        Computed::hashed(functions, heap_bytes)
    }
}

/// The same for a variable that some file exports. All the files that declare it share the search.
#[derive(Clone, Hash)]
struct ExportedFunctions(SymbolKey);

impl Rule for ExportedFunctions {
    type Subject = ProgramId;
    type Value = Vec<(i32, Box<str>)>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "exported_hooks"
    }

    fn compute(&self, db: &Db, program: ProgramId, _: &[Need<Key>]) -> Computed<Self::Value> {
        let exported_by = |file| {
            let definition = db.fetch(&Definition, (file, self.0));
            Some(definition.as_ref().as_ref().filter(|it| it.is_exported)?.functions.clone())
        };
        let functions = db.files_of(program).into_iter().find_map(exported_by).unwrap_or_default();
        let heap_bytes = functions.heap_bytes();
        Computed::hashed(functions, heap_bytes)
    }
}

/// What tells a file's statics from those of others. Few results change with it when a file is added.
#[derive(Clone, Hash)]
pub(super) struct FileTag;

impl Rule for FileTag {
    type Subject = FileId;
    type Value = u64;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "file_tag"
    }

    fn compute(&self, db: &Db, file: FileId, _: &[Need<Key>]) -> Computed<u64> {
        db.program_of(file);
        Computed::hashed(db.world.store.file_tag(file), 0)
    }
}

pub(super) fn name_rules(rules: &Registry) {
    rules.id_of(&Definition);
    rules.id_of(&FirstFunctions);
    rules.id_of(&FileTag);
}

/// Whether a call has a format with `%p`, or one that is not a string in the code.
pub(crate) fn may_print_address(function: Function<'_>, call: InstId) -> bool {
    let body = function.body();
    let mut formats = Vec::new();
    for operand in body.operands_of(call) {
        if let Some(Constant::Global(name)) = Value::new(function, operand.value).constant() {
            let name = SymbolKey::new(Namespace::Global, name.as_bytes());
            let definition = function.db.fetch(&Definition, (function.id().file, name));
            formats.extend(definition.as_ref().as_ref().map(|global| global.prints_address));
        }
    }
    formats.is_empty() || formats.contains(&true)
}
