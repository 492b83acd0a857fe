//! What a dialect may provide besides reading functions. Each trait is optional.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

use crate::{
    AccessNotes, Banner, Body, Detail, FunctionText, ListedSource, Locator, Module, NodeId, Plan,
    Printed, SourceFrame, SourceVariable, Spot, SymbolKey, TokenClass, Type, VariablePart,
};

/// How names and types are written, for navigation and messages.
pub trait Spelling {
    /// What may stand before a name of this class, such as `%`. Empty if nothing does.
    fn sigil(&self, class: TokenClass) -> &'static str {
        match class {
            TokenClass::Local => "%",
            TokenClass::Global => "@",
            _ => "",
        }
    }

    /// What a [`TokenClass::Label`] token holds after the name.
    fn label_suffix(&self) -> &'static str {
        ""
    }

    /// How a token of this class spells a name, after any sigil; `None` if it cannot.
    fn spell(&self, name: &str, _class: TokenClass) -> Option<String> {
        let is_word = name.chars().all(|character| character.is_alphanumeric() || character == '_');
        (is_word && !name.is_empty()).then(|| name.into())
    }

    /// A type as the text spells it.
    fn spell_type(&self, ty: &Type) -> String {
        match ty {
            Type::Opaque(spelling) => spelling.to_string(),
            _ => String::new(),
        }
    }

    /// An instruction's text without the attachments that mean nothing to a reader.
    fn abridge<'t>(&self, instruction: &'t str) -> &'t str {
        instruction
    }
}

/// What a function's name and text say of where it comes from.
pub trait Library {
    fn demangle(&self, _symbol: &str) -> Option<String> {
        None
    }

    /// A function's name as a sentence has it, where that is shorter than the demangled one.
    fn brief_name(&self, _symbol: &str) -> Option<String> {
        None
    }

    /// A demangled name, or one from debug information, without its parameters and outer scopes.
    fn short_name(&self, readable: &str) -> String {
        crate::names::short_name(readable)
    }

    /// Whether a function's name shows that it belongs to its language's standard library.
    fn is_standard(&self, _symbol: &str) -> bool {
        false
    }

    /// Whether a name is that of an operation of the IR, which is called like a function but has no address.
    fn is_intrinsic(&self, _symbol: &str) -> bool {
        false
    }

    /// Whether a function's name shows that it ends the life of its argument.
    fn is_destructor(&self, _symbol: &str) -> bool {
        false
    }

    /// Whether a function's text shows that the compiler's own passes are done with it.
    fn is_past_optimizer(&self, _function: &[u8]) -> bool {
        false
    }

    /// Whether a function's name is one that different functions may share, as after a demangler.
    fn is_demangled(&self, _symbol: &str) -> bool {
        false
    }
}

/// What lies beside the code: numbered nodes, attachments, and mentions of a function's parts.
pub trait Metadata {
    /// The token that defines `node` in a piece that lists it, and the end of the definition.
    fn find_node(&self, _piece: &[u8], _node: NodeId) -> Option<(Range<usize>, usize)> {
        None
    }

    /// Whether [`Metadata::listed_sources`] has every source file that any instruction names.
    fn lists_all_sources(&self) -> bool {
        false
    }

    /// The source files that the nodes of a piece describe.
    fn listed_sources(&self, _piece: &[u8]) -> Vec<ListedSource> {
        Vec::new()
    }

    /// Each place where `text` names a block from outside its code: the function, and the name without its sigil.
    fn block_refs(&self, _text: &[u8]) -> Vec<(SymbolKey, Range<usize>)> {
        Vec::new()
    }

    /// A word that a text must hold to have any [`Metadata::block_refs`].
    fn block_ref_keyword(&self) -> Option<&'static [u8]> {
        None
    }

    /// The structs whose fields a function's text seems to use, found in the same way.
    fn used_structs(&self, _text: &[u8]) -> Vec<SymbolKey> {
        Vec::new()
    }

    /// Whether a function's text may hold an instruction that returns.
    fn may_return(&self, _text: &[u8]) -> bool {
        true
    }

    /// Whether a statement may become machine code, which a debug record does not.
    fn makes_code(&self, _statement: &[u8]) -> bool {
        true
    }

    fn access_notes(&self, _statement: &[u8]) -> AccessNotes {
        AccessNotes::default()
    }
}

/// Reads the dumps in a compiler's pass logs and crash logs.
pub trait Logs {
    /// Reads the [`Banner::title`] above a dump in a pass log, if its compiler printed it.
    fn banner(&self, title: &str) -> Option<Banner>;

    /// How the lines start that mark its compiler's report of a crash.
    fn crash_marks(&self) -> &'static [&'static [u8]];

    /// Text that shows a log to hold diffs in place of whole functions.
    fn diff_marks(&self) -> &'static [&'static [u8]] {
        &[]
    }

    /// Whether each dump numbers its nodes and attribute groups afresh.
    fn renumbers_each_dump(&self) -> bool {
        false
    }
}

/// Writes the text that a user's edits need. Without it, edits and renames are refused.
pub trait Editing {
    /// What to put in a function so that `statement` can stand beside the instruction `neighbour`.
    /// If it makes a value that needs a name and has none, that is `fresh_name`.
    fn complete_statement(&self, statement: &str, neighbour: &[u8], fresh_name: &str) -> String;

    /// How the instruction `call` can name the function `symbol`, which comes with its sigil.
    fn callee_reference(&self, call: &[u8], symbol: &str, fresh_name: &str) -> CalleeReference;

    /// The declaration of a function `symbol` that the instruction `call` could call.
    fn declaration_for(&self, call: &[u8], symbol: &str) -> Option<String>;
}

/// Gets the IR of one call from a compiler that makes code for each call, such as a JIT.
pub trait Emitter {
    /// How the names of its source files end, without the dot.
    fn source_extension(&self) -> &'static str;

    /// A command that prints the IR of `call`, and of what that calls.
    fn command(&self, source: &Path, call: &str) -> Command;
}

/// Leads from the IR back to the source program.
pub trait DebugInfo {
    /// Where an instruction or header comes from, followed by the calls that it was inlined at.
    fn source_frames(
        &self,
        function: &[u8],
        at: Range<usize>,
        module: &dyn Module,
    ) -> Vec<SourceFrame>;

    /// Finds many places faster than [`DebugInfo::source_frames`] does one by one.
    fn locator<'m>(
        &self,
        _module: &'m dyn Module,
        _detail: Detail,
    ) -> Option<Box<dyn Locator + 'm>> {
        None
    }

    /// The standard library's method that an instruction was inlined from, where no frame names it.
    fn inlined_method(&self, _instruction: &[u8], _module: &dyn Module) -> Option<String> {
        None
    }

    /// Whether the function's debug information is of the kind that names every variable of the source.
    /// `None` if the header does not tell, and each statement with a source place names its own.
    fn describes_variables(&self, _header: &[u8], _module: &dyn Module) -> Option<bool> {
        None
    }

    /// How the source spells what some loads give, such as `list->head`. Each has an offset and a
    /// length: the first in the variable of a debug record, and the others behind the one before.
    fn source_expression(
        &self,
        _record: &[u8],
        _loads: &[(u64, u64)],
        _module: &dyn Module,
    ) -> Option<String> {
        None
    }

    /// `record` is the text of `part.record`.
    fn source_variable(
        &self,
        _record: &[u8],
        _part: VariablePart,
        _module: &dyn Module,
    ) -> Option<SourceVariable> {
        None
    }
}

/// Writes a function back after a pass or an edit.
pub trait Printer {
    /// The function's text after `plan`. What the plan does not touch stays byte for byte.
    fn print(
        &self,
        function: FunctionText<'_>,
        body: &Body,
        plan: &Plan,
        module: &dyn Module,
    ) -> Printed;
}

pub struct CalleeReference {
    /// An instruction that must come before the call.
    pub statement: Option<String>,
    pub operand: String,
}

/// Stands in for a capability that a dialect lacks.
pub(crate) struct Absent;

impl Spelling for Absent {}
impl Library for Absent {}
impl Metadata for Absent {}

impl DebugInfo for Absent {
    fn source_frames(&self, _: &[u8], _: Range<usize>, _: &dyn Module) -> Vec<SourceFrame> {
        Vec::new()
    }
}

impl dyn DebugInfo + '_ {
    /// The dialect's own locator, or else one that looks up each statement afresh.
    pub fn any_locator<'m>(
        &'m self,
        module: &'m dyn Module,
        detail: Detail,
    ) -> Box<dyn Locator + 'm> {
        self.locator(module, detail)
            .unwrap_or_else(|| Box::new(PlainLocator { debug_info: self, module }))
    }
}

struct PlainLocator<'m> {
    debug_info: &'m dyn DebugInfo,
    module: &'m dyn Module,
}

impl Locator for PlainLocator<'_> {
    fn spots(&mut self, function: &[u8], statement: Range<usize>) -> Vec<Spot> {
        let frames = self.debug_info.source_frames(function, statement, self.module);
        frames.into_iter().map(Spot::from).collect()
    }
}
