//! What an IR language provides.

use std::hash::Hash;
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;
use xxhash_rust::xxh3::Xxh3Default;

use crate::capabilities::Absent;
use crate::{
    Body, ClassName, Code, DebugInfo, Editing, Emitter, FieldName, FunctionText, Library, Logs,
    Metadata, MethodEntry, Module, Namespace, NodeId, Outline, Placed, Printer, Spelling,
    Statements, Symbol, SymbolKey, Syntax, Token, TokenClass, TypePath, Variable,
};

/// The largest function, or other top-level item, that is read. Offsets within one are 32 bits.
pub const MAX_ITEM_BYTES: usize = 1 << 30;

/// What may stand between top-level items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Nothing: other text is an error.
    Module,
    /// Anything, as in a compiler's log.
    Log,
}

/// One function with the comments above it, or a run of other items. Pieces tile their text.
///
/// The index keeps one for each function, so the lists that are mostly empty take one word each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub len: usize,
    pub function: Option<FunctionHead>,
    /// For a function, its own symbol.
    pub symbols: Vec<Symbol>,
    pub nodes: ThinVec<RangeInclusive<u32>>,
    /// Text that belongs to no item.
    pub errors: ThinVec<TextError>,
    /// A sign that the whole text is ambiguous.
    pub fatal: Option<Box<TextError>>,
    /// Functions whose blocks this text names by number.
    pub numbered_block_refs: ThinVec<SymbolKey>,
    /// Whether splitting can start here without looking at earlier text.
    pub restartable: bool,
    /// Whether the text ended inside a block comment or a string of several lines, which later text may close.
    pub ends_in_comment: bool,
}

impl Piece {
    pub fn add_node(&mut self, NodeId(number): NodeId) {
        match self.nodes.last_mut() {
            Some(run) if run.end().checked_add(1) == Some(number) => *run = *run.start()..=number,
            _ => self.nodes.push(number..=number),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionHead {
    /// Where the function's first token stands in the piece.
    pub start: u32,
    pub closed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextError {
    pub at: Range<u32>,
    pub code: Code,
    pub message: String,
}

/// How an IR language and its files are recognised.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// One word in lower case that no other dialect has, such as `llvm`. Editors know the language by it.
    pub name: &'static str,
    /// As a sentence has it, such as `LLVM IR`.
    pub title: &'static str,
    /// How the names of its files end, without the dot.
    pub extension: &'static str,
    /// What starts a comment.
    pub comment_marker: &'static str,
}

/// An IR language. The first four methods are required, and the last six give optional capabilities.
pub trait Dialect: Sync {
    fn description(&self) -> Description;

    /// Cuts `text`, which starts between items, into pieces without reading function bodies.
    fn split(&self, text: &[u8], framing: Framing) -> Vec<Piece>;

    /// Numbered as [`Reader::lower`] numbers them.
    fn tokens(&self, text: &[u8]) -> Vec<Token>;

    /// At least so many of the first [`Dialect::tokens`], for a dialect that can stop early.
    fn leading_tokens(&self, text: &[u8], _count: usize) -> Vec<Token> {
        self.tokens(text)
    }

    /// Reads the module's [`crate::Meaning::Definition`]s, given in text order.
    fn link(&self, definitions: &[(SymbolKey, Namespace, &[u8])]) -> Linked;

    /// Whether a line, without its indentation, could be in no other language.
    fn owns_line(&self, _line: &[u8]) -> bool {
        false
    }

    /// Whether a line, without its indentation, starts a top-level item whatever came before it. A large
    /// file is cut at such lines, and split in parallel.
    fn starts_item(&self, _line: &[u8]) -> bool {
        false
    }

    /// Whether a module may name each function, global, type and node in one item only.
    fn forbids_redeclaration(&self) -> bool {
        false
    }

    /// Must cover all that lowering reads. The default does if the tokens cover it.
    fn outline(&self, function: &[u8]) -> Outline {
        let mut hasher = Xxh3Default::new();
        for token in self.tokens(function) {
            function[token.range()].hash(&mut hasher);
        }
        Outline {
            tokens_hash: hasher.digest128(),
            names_hash: 0,
            mentions: self.called_names(function),
        }
    }

    /// The names that a function's text seems to call directly, found without parsing it. There may be too many.
    fn called_names(&self, text: &[u8]) -> Vec<SymbolKey> {
        let globals =
            self.tokens(text).into_iter().filter(|token| token.class == TokenClass::Global);
        globals.filter_map(|token| self.key_of(&text[token.range()], token.class)).collect()
    }

    /// The module-level name that a token would stand for.
    fn key_of(&self, token: &[u8], class: TokenClass) -> Option<SymbolKey> {
        let name = token.strip_prefix(self.spelling().sigil(class).as_bytes())?;
        (class == TokenClass::Global).then(|| SymbolKey::new(Namespace::Global, name))
    }

    /// The same for a token in its text, where what stands around it is part of the name.
    fn key_at(&self, text: &[u8], token: Token) -> Option<SymbolKey> {
        self.key_of(&text[token.range()], token.class)
    }

    /// See [`Spelling`].
    fn spelling(&self) -> &dyn Spelling {
        &Absent
    }

    /// See [`Library`].
    fn library(&self) -> &dyn Library {
        &Absent
    }

    /// See [`Metadata`].
    fn metadata(&self) -> &dyn Metadata {
        &Absent
    }

    /// See [`Logs`].
    fn logs(&self) -> Option<&dyn Logs> {
        None
    }

    /// See [`Emitter`].
    fn emitter(&self) -> Option<&dyn Emitter> {
        None
    }

    /// See [`Editing`].
    fn editing(&self) -> Option<&dyn Editing> {
        None
    }
}

pub struct Linked {
    pub reader: Box<dyn Reader>,
    /// Definitions that are wrong in themselves.
    pub errors: Vec<(SymbolKey, String)>,
}

/// A dialect together with one module's definitions. The first two methods are required.
pub trait Reader: Send + Sync {
    /// Never fails: what is wrong with the text is in [`Body::problems`].
    fn lower(&self, function: &[u8], module: &dyn Module) -> Body;

    /// The same body, with all its places in the text. [`Placed::of_body`] works them out from the tokens.
    fn lower_placed(&self, function: &[u8], module: &dyn Module) -> Placed;

    /// The same body, with the bytes of each statement if the dialect has them at hand.
    fn lower_with_statements(&self, function: &[u8], module: &dyn Module) -> (Body, Statements) {
        (self.lower(function, module), Statements::default())
    }

    /// The field that a load or store with this [tag](crate::AccessNotes::tag) touches.
    fn tagged_field(&self, _tag: NodeId, _module: &dyn Module) -> Option<FieldName> {
        None
    }

    /// Reads the global variable at the start of `text`. `None` if that cannot be done.
    fn variable(&self, _text: &[u8]) -> Option<Variable> {
        None
    }

    /// `None` if the dialect gives no globals, attributes or metadata as data.
    fn data(&self) -> Option<&dyn crate::data::DataReader> {
        None
    }

    /// The field at an offset in a global variable.
    fn field_at(&self, _variable: &Variable, _offset: i32) -> Option<FieldName> {
        None
    }

    /// The class at the end of a path. If that starts at a symbol, `item` is its header or definition.
    fn class_at(&self, _path: &TypePath, _item: &[u8], _module: &dyn Module) -> Option<ClassName> {
        None
    }

    /// Whether the language has tables for [`Reader::method_entries`].
    fn has_method_tables(&self) -> bool {
        false
    }

    /// The rows of the tables of methods in a piece that is no function.
    fn method_entries(&self, _piece: &[u8]) -> Vec<MethodEntry> {
        Vec::new()
    }

    /// What the text spells, for a function that has a body.
    fn syntax(&self, function: FunctionText<'_>, module: &dyn Module) -> Syntax {
        Syntax::of_body(&self.lower(function.text, module), function)
    }

    /// A hash of all that lowering can learn from a name in [`Outline::mentions`].
    fn meaning_hash(&self, key: SymbolKey, module: &dyn Module) -> u64 {
        let mut hasher = Xxh3Default::new();
        (module.signature(key), module.defines(key)).hash(&mut hasher);
        hasher.digest()
    }

    /// A hash of all that lowering learns without mentioning it.
    fn settings_hash(&self) -> u64 {
        0
    }

    /// See [`DebugInfo`].
    fn debug_info(&self) -> &dyn DebugInfo {
        &Absent
    }

    /// See [`Printer`].
    fn printer(&self) -> Option<&dyn Printer> {
        None
    }
}
