//! A handle on a module-level name.

use std::fmt;
use std::hash::{Hash, Hasher};

use irdb_engine::Need;
use irdb_ir::data::{DataReader, GlobalHead};
use irdb_ir::{self as ir, Meaning, SymbolKey, TokenClass};

use crate::engine::{Computed, Input, Key, Rule};
use crate::queries::Db;
use crate::{FileId, Initializer, Linkage, Module, Type};

/// Bounds a walk over aliases, which may form a cycle.
const MAX_ALIASES: usize = 8;

/// A global variable, an alias or a function, as one file defines or declares it.
///
/// Of a variable in SIL, only the name and the writers are known.
#[derive(Clone, Copy)]
pub struct Global<'db> {
    module: Module<'db>,
    pub(crate) key: SymbolKey,
    name: &'db str,
}

impl<'db> Global<'db> {
    /// For a name in a function, which an excerpt may not declare.
    pub(crate) fn new(module: Module<'db>, key: SymbolKey, name: &'db str) -> Self {
        Global { module, key, name }
    }

    pub(crate) fn declared(module: Module<'db>, key: SymbolKey) -> Option<Self> {
        let head = module.db.pin(&Head, (module.id(), key)).as_ref()?;
        Some(Global { module, key, name: &head.name })
    }

    pub(crate) fn head(self) -> Option<&'db GlobalHead> {
        self.module.db.pin(&Head, (self.module.id(), self.key)).as_ref()
    }

    /// The file that names it.
    pub fn module(self) -> Module<'db> {
        self.module
    }

    /// The symbol, without sigil, quotes or escapes.
    pub fn name(self) -> &'db str {
        self.name
    }

    /// Who else can name it.
    pub fn linkage(self) -> Linkage {
        Linkage::of(self.head().map_or(ir::Linkage::External, |head| head.linkage))
    }

    /// The type of what a variable holds.
    pub fn ty(self) -> Option<Type<'db>> {
        let ty = &self.head().filter(|head| !head.is_alias && head.ty != ir::Type::Unknown)?.ty;
        Some(Type::new(ty, self.module.db.file(self.module.id()).language))
    }

    /// Whether it is never written: a `constant`, or a function.
    pub fn is_constant(self) -> bool {
        self.head().is_some_and(|head| head.is_constant)
    }

    /// Whether it is another name for the address that [`Global::initializer`] gives.
    pub fn is_alias(self) -> bool {
        self.head().is_some_and(|head| head.is_alias)
    }

    /// Its first value. This is `None` for a function, and where the file only declares it.
    pub fn initializer(self) -> Option<Initializer> {
        let (db, file) = (self.module.db, self.module.id());
        with_variable(db, file, self.key, |reader, text| reader?.initializer(text))
    }

    /// The global behind any aliases.
    pub(crate) fn resolved(mut self) -> Global<'db> {
        for _ in 0..MAX_ALIASES {
            if self.is_alias()
                && let Some(Initializer::Address { global, .. }) = self.initializer()
                && let Some(target) = self.module.global(&global)
            {
                self = target;
            } else {
                break;
            }
        }
        self
    }
}

/// Calls `read` with the text from the name of a variable or alias on.
pub(super) fn with_variable<T>(
    db: &Db,
    id: FileId,
    key: SymbolKey,
    read: impl FnOnce(Option<&dyn DataReader>, &[u8]) -> Option<T>,
) -> Option<T> {
    db.depend(Input::Declarations(id));
    let file = db.file(id);
    let (segment, symbol) = file.symbol(key)?;
    if !matches!(symbol.meaning, Meaning::Variable | Meaning::Alias { .. }) {
        return None;
    }
    db.depend(Input::Globals(id));
    let excerpt = db.excerpt(id, segment).unwrap_or_else(|error| error.throw());
    read(file.symbols.reader.data(), &excerpt.text[symbol.name.start as usize..])
}

/// A global without its first value, so that an edit of that value goes no further.
#[derive(Clone, Hash)]
struct Head;

impl Rule for Head {
    type Subject = (FileId, SymbolKey);
    type Value = Option<GlobalHead>;

    fn name(&self) -> &'static str {
        "global"
    }

    fn compute(&self, db: &Db, (id, key): Self::Subject, _: &[Need<Key>]) -> Computed<Self::Value> {
        let head = read_head(db, id, key);
        let heap_bytes = head.as_ref().map_or(0, |head| head.name.capacity());
        Computed::compared(head, heap_bytes)
    }
}

fn read_head(db: &Db, id: FileId, key: SymbolKey) -> Option<GlobalHead> {
    db.depend(Input::Declarations(id));
    let file = db.file(id);
    let (segment, symbol) = file.symbol(key)?;
    if let Meaning::Function { name, linkage, .. } = &symbol.meaning {
        return Some(GlobalHead {
            name: name.to_string(),
            linkage: *linkage,
            is_constant: true,
            is_defined: file.segments[segment].function().is_some(),
            ..GlobalHead::default()
        });
    }
    with_variable(db, id, key, |reader, text| {
        reader.and_then(|reader| reader.global(text)).or_else(|| {
            let name = String::from_utf8_lossy(&text[..symbol.name.len()]);
            let name = name.trim_start_matches(file.dialect().spelling().sigil(TokenClass::Global));
            Some(GlobalHead { name: name.into(), ..GlobalHead::default() })
        })
    })
}

impl PartialEq for Global<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.module.id(), self.key) == (other.module.id(), other.key)
    }
}

impl Eq for Global<'_> {}

impl Hash for Global<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.module.id(), self.key).hash(state);
    }
}

impl fmt::Debug for Global<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Global").field(&self.name).finish()
    }
}

/// Its symbol, as [`Global::name`] gives it.
impl fmt::Display for Global<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name)
    }
}
