//! A handle on a function.

use std::fmt;
use std::hash::{Hash, Hasher};

use irdb_analysis::control::Cfg;
use irdb_analysis::memory::Memory;
use irdb_analysis::ownership::Summary;
use irdb_ir::{self as ir, Body, Id, SymbolKey, Syntax, Tokens, Traits};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use crate::engine::Input;
use crate::queries::{self, Db, FunctionInput};
use crate::view::View;
use crate::{
    Block, BlockKey, Error, FunctionId, Instruction, InstructionKey, Language, Source, Span, Value,
    ValueKey,
};

/// A function that a file defines.
///
/// If its errors leave it without a control-flow graph, walking it ends the whole request with
/// [`Error::Broken`]. [`Function::has_errors`] tells beforehand.
#[derive(Clone, Copy)]
pub struct Function<'db> {
    pub(crate) db: &'db Db,
    pub(crate) input: FunctionInput,
}

/// Who else can name a function or global, and whether their definition may be used instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Linkage {
    /// Other files can call it. SIL's `public`, `package` and `hidden` count as this.
    External,
    /// Only its own file can: `internal` or `private`.
    Internal,
    /// The linker may pick a different function of this name: `weak` or `linkonce`.
    Weak,
    /// Many files may define it, all to the same effect: `linkonce_odr`, `weak_odr`, SIL's `shared`.
    Shared,
    /// A copy of another file's definition: `available_externally`, SIL's `public_external`.
    AvailableExternally,
}

spelled_as_in_json!(Linkage);

impl Linkage {
    pub(super) fn of(linkage: ir::Linkage) -> Self {
        match linkage {
            ir::Linkage::External => Linkage::External,
            ir::Linkage::Internal => Linkage::Internal,
            ir::Linkage::Weak => Linkage::Weak,
            ir::Linkage::Shared => Linkage::Shared,
            ir::Linkage::AvailableExternally => Linkage::AvailableExternally,
        }
    }
}

impl<'db> Function<'db> {
    /// Its id, which outlives the handle.
    pub fn id(self) -> FunctionId {
        self.input.id(self.db)
    }

    /// The symbol, without sigil, quotes or escapes.
    pub fn name(self) -> &'db str {
        // A function with another name is another function.
        self.db.source(self.input).1.function_name()
    }

    /// The demangled name, or else the symbol.
    pub fn demangled(self) -> String {
        // SIL has it in the comment above the function.
        self.db.depend(Input::Text(self.id()));
        let (file, segment) = self.db.source(self.input);
        segment.function().map_or(String::new(), |symbol| file.readable_name(symbol))
    }

    /// The IR that it is written in.
    pub fn language(self) -> Language {
        self.db.source(self.input).0.language
    }

    /// Who else can name it.
    pub fn linkage(self) -> Linkage {
        Linkage::of(self.syntax().linkage)
    }

    /// Whether its code has any error.
    pub fn has_errors(self) -> bool {
        !queries::errors(self.db, self.input).is_empty()
    }

    /// Its parameters. In SIL, these are the arguments of the entry block.
    pub fn parameters(self) -> impl DoubleEndedIterator<Item = Value<'db>> + ExactSizeIterator {
        self.body().params.iter().map(move |param| Value::new(self, param.value))
    }

    /// The block where it starts.
    pub fn entry(self) -> Block<'db> {
        self.body();
        Block::new(self, Body::ENTRY)
    }

    /// Its blocks, in text order.
    pub fn blocks(self) -> impl DoubleEndedIterator<Item = Block<'db>> + ExactSizeIterator {
        self.body().block_ids().map(move |id| Block::new(self, id))
    }

    /// Its reachable blocks, each before its successors, apart from those that an edge leads back to.
    pub fn reverse_postorder(
        self,
    ) -> impl DoubleEndedIterator<Item = Block<'db>> + ExactSizeIterator {
        self.body();
        self.cfg().order.iter().map(move |&id| Block::new(self, id))
    }

    /// Its instructions, in text order. LLVM's debug records, such as `#dbg_value`, are none.
    pub fn instructions(self) -> impl DoubleEndedIterator<Item = Instruction<'db>> {
        self.real_instructions(self.body().inst_ids())
    }

    /// The function of exactly this name that the same file defines.
    pub fn sibling(self, name: &str) -> Option<Function<'db>> {
        self.db.depend(Input::Declarations(self.id().file));
        let segment = self.db.source(self.input).0.function_named(name)?;
        self.other(FunctionId { segment, ..self.id() })
    }

    /// The handle for a key. It may be another function's, and must be from this version of its text.
    pub fn instruction(self, key: InstructionKey) -> Option<Instruction<'db>> {
        let function = self.other(key.function())?;
        (key.inst.index() < function.body().insts.len())
            .then(|| Instruction::new(function, key.inst))
    }

    /// The same as [`Function::instruction`], for a value.
    pub fn value(self, key: ValueKey) -> Option<Value<'db>> {
        let function = self.other(key.function())?;
        (key.value.index() < function.syntax().values.len())
            .then(|| Value::new(function, key.value))
    }

    /// The same as [`Function::instruction`], for a block.
    pub fn block(self, key: BlockKey) -> Option<Block<'db>> {
        let function = self.other(key.function())?;
        (key.block.index() < function.body().blocks.len()).then(|| Block::new(function, key.block))
    }

    /// Where its header is in the IR.
    pub fn span(self) -> Span {
        self.span_of(self.body().header)
    }

    /// Where it is in the source program, given debug information.
    pub fn source(self) -> Option<Source> {
        self.source_view().source(Some(self.body().header), None)
    }
}

impl<'db> Function<'db> {
    pub(crate) fn new(db: &'db Db, input: FunctionInput) -> Self {
        Function { db, input }
    }

    pub(crate) fn other(self, id: FunctionId) -> Option<Function<'db>> {
        Some(Function { input: self.db.function(id).ok()?, ..self })
    }

    /// The definition of a global that this function's code names.
    pub(crate) fn defined_global(self, key: SymbolKey) -> Option<Function<'db>> {
        let defined = queries::defined_globals(self.db, self.input);
        let nth = defined.binary_search_by_key(&key, |&(key, _)| key).ok()?;
        self.other(defined[nth].1)
    }

    pub(crate) fn body(self) -> &'db Body {
        let body = queries::body(self.db, self.input);
        if !queries::has_graph(body) {
            Error::Broken.throw();
        }
        body
    }

    pub(crate) fn syntax(self) -> &'db Syntax {
        let syntax = queries::syntax(self.db, self.input);
        if syntax.statements.is_empty() {
            Error::Broken.throw();
        }
        syntax
    }

    pub(crate) fn cfg(self) -> &'db Cfg {
        queries::cfg(self.db, self.input)
    }

    pub(crate) fn memory(self) -> &'db Memory {
        queries::memory(self.db, self.input)
    }

    /// `None` for a function without ownership, or with errors in its names.
    pub(crate) fn ownership_summary(self) -> Option<&'db Summary> {
        let body = self.body();
        let has_ownership = body.traits.contains(Traits::HAS_OWNERSHIP) && body.problems.is_empty();
        has_ownership.then(|| queries::ownership_summary(self.db, self.input))
    }

    /// Leaves out what the body has as an instruction, and the text does not.
    pub(crate) fn real_instructions(
        self,
        ids: impl DoubleEndedIterator<Item = ir::InstId>,
    ) -> impl DoubleEndedIterator<Item = Instruction<'db>> {
        let statements = &self.syntax().statements;
        ids.filter(|&id| statements[id].opcode.is_some()).map(move |id| Instruction::new(self, id))
    }

    /// A view for reading the function's text and debug information.
    pub(crate) fn source_view(self) -> View<'db> {
        self.db.depend(Input::Declarations(self.id().file));
        self.text_view()
    }

    /// The same, for an answer that also holds lines of the IR.
    pub(crate) fn placed_view(self) -> View<'db> {
        self.db.depend_on_position(self.id());
        self.source_view()
    }

    /// A view for reading the function's text alone.
    pub(crate) fn text_view(self) -> View<'db> {
        self.db.depend(Input::Text(self.id()));
        View::of(self)
    }

    pub(crate) fn span_of(self, tokens: Tokens) -> Span {
        self.db.depend_on_position(self.id());
        self.text_view().span(tokens)
    }
}

impl Db {
    /// Lends a rule a handle on a function, in a scratch database.
    pub fn with_function<T>(&self, id: FunctionId, work: impl FnOnce(Function<'_>) -> T) -> T {
        self.with_scratch(id, |db| work(db.handle(id)))
    }

    pub fn handle(&self, id: FunctionId) -> Function<'_> {
        Function::new(self, self.function(id).unwrap_or_else(|error| error.throw()))
    }
}

impl<'db> View<'db> {
    pub fn of(function: Function<'db>) -> Self {
        View::new(function.db, function.input)
    }

    pub fn handle(&self) -> Function<'db> {
        Function::new(self.db, self.function)
    }
}

impl PartialEq for Function<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Function<'_> {}

impl Hash for Function<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Function").field(&self.name()).finish()
    }
}

/// Its symbol, as [`Function::name`] gives it.
impl fmt::Display for Function<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
