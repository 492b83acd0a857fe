//! What an IR language provides, and what it may ask of the module around a function.

use std::ops::{Range, RangeInclusive};

use thin_vec::ThinVec;

use crate::{
    AccessNotes, Banner, Body, Code, Detail, FieldName, ListedSource, Locator, Model, Namespace,
    NodeId, Outline, Placed, Plan, Printed, Signature, SourceFrame, SourceMap, SourceVariable,
    Statements, Symbol, SymbolKey, Syntax, Token, TokenClass, Tokens, Type, Variable, VariablePart,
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionHead {
    /// Where the function's first token stands in the piece.
    pub start: u32,
    pub closed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextError {
    pub at: Range<u32>,
    pub code: Code,
    pub message: String,
}

/// An IR language.
pub trait Dialect: Sync {
    /// How the names of its files end, without the dot.
    fn extension(&self) -> &'static str;

    /// Whether a line, without its indentation, could be in no other language.
    fn owns_line(&self, line: &[u8]) -> bool;

    /// Reads the [`Banner::title`] above a dump in a pass log, if its compiler printed it.
    fn banner(&self, title: &str) -> Option<Banner>;

    /// How the lines start that mark its compiler's report of a crash.
    fn crash_marks(&self) -> &'static [&'static [u8]];

    /// Text that shows a log to hold diffs in place of whole functions.
    fn diff_marks(&self) -> &'static [&'static [u8]] {
        &[]
    }

    /// Whether a line, without its indentation, starts a top-level item whatever came before it.
    fn starts_item(&self, line: &[u8]) -> bool;

    /// What starts a comment.
    fn comment_marker(&self) -> &'static [u8];

    /// Whether a module may name each function, global, type and node in one item only.
    fn forbids_redeclaration(&self) -> bool {
        false
    }

    /// Cuts `text`, which starts between items, into pieces without reading function bodies.
    fn split(&self, text: &[u8], framing: Framing) -> Vec<Piece>;

    /// Reads the module's [`crate::Meaning::Definition`]s, given in text order.
    fn link(&self, definitions: &[(SymbolKey, Namespace, &[u8])]) -> Linked;

    fn tokens(&self, text: &[u8]) -> Vec<Token>;

    fn outline(&self, function: &[u8]) -> Outline;

    /// The names that a function's text seems to call directly, found without parsing it. There may be too many.
    fn called_names(&self, text: &[u8]) -> Vec<SymbolKey>;

    /// The structs whose fields a function's text seems to use, found in the same way.
    fn used_structs(&self, _text: &[u8]) -> Vec<SymbolKey> {
        Vec::new()
    }

    /// The module-level name that a token would stand for.
    fn key_of(&self, token: &[u8], class: TokenClass) -> Option<SymbolKey>;

    /// The token that defines `node` in a piece that lists it, and the end of the definition.
    fn find_node(&self, piece: &[u8], node: NodeId) -> Option<(Range<usize>, usize)>;

    /// The source files that the nodes of a piece describe.
    fn listed_sources(&self, _piece: &[u8]) -> Vec<ListedSource> {
        Vec::new()
    }

    /// Each place where `text` names a block from outside its code: the function, and the name without its sigil.
    fn block_refs(&self, text: &[u8]) -> Vec<(SymbolKey, Range<usize>)>;

    /// A word that a text must hold to have any [`Dialect::block_refs`].
    fn block_ref_keyword(&self) -> Option<&'static [u8]> {
        None
    }

    /// What may stand before a name of this class, such as `%`. Empty if nothing does.
    fn sigil(&self, class: TokenClass) -> &'static str;

    /// What a [`TokenClass::Label`] token holds after the name.
    fn label_suffix(&self) -> &'static str {
        ""
    }

    /// How a token of this class spells a name, after any sigil; `None` if it cannot.
    fn spell(&self, name: &str, class: TokenClass) -> Option<String>;

    /// A type as the text spells it.
    fn spell_type(&self, ty: &Type) -> String;

    /// What to put in a function so that `statement` can stand beside the instruction `neighbour`.
    /// If it makes a value that needs a name and has none, that is `fresh_name`.
    fn complete_statement(&self, statement: &str, neighbour: &[u8], fresh_name: &str) -> String;

    /// How the instruction `call` can name the function `symbol`, which comes with its sigil.
    fn callee_reference(&self, call: &[u8], symbol: &str, fresh_name: &str) -> CalleeReference;

    /// The declaration of a function `symbol` that the instruction `call` could call.
    fn declaration_for(&self, call: &[u8], symbol: &str) -> Option<String>;

    fn demangle(&self, symbol: &str) -> Option<String>;

    /// Whether a statement may become machine code, which a debug record does not.
    fn makes_code(&self, _statement: &[u8]) -> bool {
        true
    }

    fn access_notes(&self, _statement: &[u8]) -> AccessNotes {
        AccessNotes::default()
    }

    /// A function's name as a sentence has it, where that is shorter than the demangled one.
    fn brief_name(&self, _symbol: &str) -> Option<String> {
        None
    }

    /// Whether a function's name shows that it belongs to its language's standard library.
    fn is_standard(&self, symbol: &str) -> bool;

    /// Whether a function's name shows that it ends the life of its argument.
    fn is_destructor(&self, symbol: &str) -> bool;

    /// Whether a function's text shows that the compiler's own passes are done with it.
    fn is_past_optimizer(&self, function: &[u8]) -> bool;

    /// Whether a function's name shows that the text went through a demangler.
    fn is_demangled(&self, symbol: &str) -> bool;

    /// An instruction's text without the attachments that mean nothing to a reader.
    fn abridge<'t>(&self, instruction: &'t str) -> &'t str;
}

pub struct CalleeReference {
    /// An instruction that must come before the call.
    pub statement: Option<String>,
    pub operand: String,
}

pub struct Linked {
    pub reader: Box<dyn Reader>,
    /// Definitions that are wrong in themselves.
    pub errors: Vec<(SymbolKey, String)>,
}

/// A function's text with its tokens.
#[derive(Clone, Copy)]
pub struct FunctionText<'a> {
    pub text: &'a [u8],
    pub map: &'a SourceMap,
}

impl<'a> FunctionText<'a> {
    pub fn of(self, tokens: Tokens) -> &'a [u8] {
        &self.text[self.map.bytes(tokens)]
    }
}

/// A dialect together with one module's definitions.
pub trait Reader: Send + Sync {
    /// Never fails: what is wrong with the text is in [`Body::problems`].
    fn lower(&self, function: &[u8], module: &dyn Module) -> Body;

    /// The same body, with the bytes of each statement if the dialect has them at hand.
    fn lower_with_statements(&self, function: &[u8], module: &dyn Module) -> (Body, Statements) {
        (self.lower(function, module), Statements::default())
    }

    /// The same body, with all its places in the text.
    fn lower_placed(&self, function: &[u8], module: &dyn Module) -> Placed;

    fn locator<'m>(&self, module: &'m dyn Module, detail: Detail) -> Box<dyn Locator + 'm>;

    /// The field that a load or store with this [tag](AccessNotes::tag) touches.
    fn tagged_field(&self, _tag: NodeId, _module: &dyn Module) -> Option<FieldName> {
        None
    }

    /// Reads the global variable at the start of `text`. `None` if that only declares it.
    fn variable(&self, _text: &[u8]) -> Option<Variable> {
        None
    }

    /// What the text spells, for a function that has a body.
    fn syntax(&self, function: FunctionText<'_>, module: &dyn Module) -> Syntax;

    /// The function's text after `plan`. What the plan does not touch stays byte for byte.
    fn print(
        &self,
        function: FunctionText<'_>,
        body: &Body,
        plan: &Plan,
        module: &dyn Module,
    ) -> Printed;

    /// A hash of all that lowering can learn from a name in [`Outline::mentions`].
    fn meaning_hash(&self, key: SymbolKey, module: &dyn Module) -> u64;

    /// A hash of all that lowering learns without mentioning it.
    fn settings_hash(&self) -> u64;

    /// Where an instruction or header comes from, followed by the calls that it was inlined at.
    fn source_frames(
        &self,
        function: &[u8],
        at: Range<usize>,
        module: &dyn Module,
    ) -> Vec<SourceFrame>;

    /// The standard library's method that an instruction was inlined from, where no frame names it.
    fn inlined_method(&self, _instruction: &[u8], _module: &dyn Module) -> Option<String> {
        None
    }

    /// Whether the function's debug information is of the kind that names every variable of the source.
    fn describes_variables(&self, _header: &[u8], _module: &dyn Module) -> bool {
        false
    }

    /// `record` is the text of `part.record`.
    fn source_variable(
        &self,
        record: &[u8],
        part: VariablePart,
        module: &dyn Module,
    ) -> Option<SourceVariable>;
}

/// The declarations around a function. What the file lacks is `None`.
pub trait Module {
    fn signature(&self, function: SymbolKey) -> Option<&Signature>;
    /// Whether the name is the module's own: a function with a body, an alias or a variable.
    fn defines(&self, function: SymbolKey) -> bool;
    /// What the user says that a function does.
    fn stated_model(&self, _function: SymbolKey) -> Option<Model> {
        None
    }
    /// The text of a node's definition, after its number.
    fn node(&self, node: NodeId) -> Option<Vec<u8>>;
    /// Whether the file's attribute groups are what a header means by its numbers, as in a log
    /// they may not be. `None` asks about the function that is being read.
    fn has_groups_of(&self, _function: Option<SymbolKey>) -> bool {
        true
    }
}
