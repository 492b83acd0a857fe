//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! Reads Swift SIL as Swift 6.0 to 6.3 print it, with or without operand types, ownership and declarations.

mod comments;
mod compose;
mod debug;
mod judge;
mod layout;
mod lines;
mod listing;
mod log;
mod lower;
mod methods;
mod nominal;
mod origin;
mod placed;
mod print;
mod signature;
mod sizes;
mod spacing;
mod split;
mod standard;
mod statement;
mod text;
mod tokens;
mod types;

use std::hash::{Hash, Hasher};
use std::ops::Range;

use irdb_ir::{
    Banner, Body, CalleeReference, DebugInfo, Description, Dialect, Editing, Framing, FunctionText,
    Library, Linked, Logs, Metadata, MethodEntry, Module, Namespace, NodeId, Outline, Piece,
    Placed, Plan, Printed, Printer, Reader, SourceFrame, SourceVariable, Spelling, SymbolKey,
    Syntax, Token, TokenClass, Type, VariablePart, cancellation,
};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_128};

use crate::comments::as_text;
use crate::listing::Listing;
use crate::nominal::Nominals;
use crate::statement::{global_name, symbol_of};

pub struct Sil;

impl Dialect for Sil {
    fn description(&self) -> Description {
        Description { name: "sil", title: "SIL", extension: "sil", comment_marker: "//" }
    }

    fn owns_line(&self, line: &[u8]) -> bool {
        log::owns_line(line)
    }

    fn starts_item(&self, line: &[u8]) -> bool {
        lines::starts_item(line)
    }

    fn split(&self, text: &[u8], framing: Framing) -> Vec<Piece> {
        split::split(text, framing)
    }

    fn link(&self, definitions: &[(SymbolKey, Namespace, &[u8])]) -> Linked {
        let texts = definitions.iter().filter_map(|(.., text)| std::str::from_utf8(text).ok());
        let hash = xxh3_64(texts.clone().collect::<String>().as_bytes());
        Linked {
            reader: Box::new(Declarations { nominals: Nominals::read(texts), hash }),
            errors: Vec::new(),
        }
    }

    fn tokens(&self, text: &[u8]) -> Vec<Token> {
        tokens::tokens(&as_text(text))
    }

    fn outline(&self, function: &[u8]) -> Outline {
        let (text, mut plain) = (as_text(function), String::with_capacity(function.len()));
        let mut mentions = Vec::new();
        for statement in Listing::new(&text).statements() {
            cancellation::poll();
            mentions.extend(statement.referenced_function());
            let code = &statement.code[..statement.code.len() - statement.location.len()];
            plain.extend([code, if statement.location.is_empty() { "\n" } else { "\0\n" }]);
        }
        Outline { tokens_hash: xxh3_128(plain.as_bytes()), mentions, names_hash: 0 }
    }

    fn called_names(&self, text: &[u8]) -> Vec<SymbolKey> {
        let text = as_text(text);
        let references = text.split("function_ref").skip(1).filter_map(global_name);
        references
            .map(|name| SymbolKey::new(Namespace::Global, symbol_of(name).as_bytes()))
            .collect()
    }

    fn key_of(&self, token: &[u8], class: TokenClass) -> Option<SymbolKey> {
        match class {
            TokenClass::Global => {
                Some(SymbolKey::new(Namespace::Global, symbol_of(&as_text(token)).as_bytes()))
            }
            TokenClass::Metadata => {
                Some(SymbolKey::node(NodeId(as_text(token).rsplit_once("scope ")?.1.parse().ok()?)))
            }
            _ => None,
        }
    }

    fn spelling(&self) -> &dyn Spelling {
        self
    }

    fn library(&self) -> &dyn Library {
        self
    }

    fn metadata(&self) -> &dyn Metadata {
        self
    }

    fn logs(&self) -> Option<&dyn Logs> {
        Some(self)
    }

    fn editing(&self) -> Option<&dyn Editing> {
        Some(self)
    }
}

impl Spelling for Sil {
    fn spell(&self, name: &str, class: TokenClass) -> Option<String> {
        let is_name = !name.is_empty()
            && name.bytes().all(|byte| {
                text::is_name_byte(byte) || byte == b'$' && class == TokenClass::Global
            });
        (is_name && class != TokenClass::Metadata).then(|| name.into())
    }

    fn spell_type(&self, ty: &Type) -> String {
        match ty {
            Type::Opaque(spelling) => format!("${spelling}"),
            _ => String::new(),
        }
    }

    fn abridge<'t>(&self, instruction: &'t str) -> &'t str {
        let code = &instruction[..statement::location_start(instruction)];
        code.split_once(") : $").map_or(code, |(call, _)| &code[..=call.len()])
    }
}

impl Library for Sil {
    fn is_standard(&self, symbol: &str) -> bool {
        origin::is_standard(symbol)
    }

    fn is_destructor(&self, symbol: &str) -> bool {
        origin::is_destructor(symbol)
    }

    fn is_past_optimizer(&self, function: &[u8]) -> bool {
        origin::is_past_optimizer(function)
    }

    fn is_demangled(&self, symbol: &str) -> bool {
        symbol.contains([' ', '('])
    }
}

impl Metadata for Sil {
    fn find_node(&self, piece: &[u8], node: NodeId) -> Option<(Range<usize>, usize)> {
        debug::find_scope(piece, node)
    }
}

impl Logs for Sil {
    fn banner(&self, title: &str) -> Option<Banner> {
        log::banner(title)
    }

    fn crash_marks(&self) -> &'static [&'static [u8]] {
        log::CRASH_MARKS
    }
}

impl Editing for Sil {
    fn complete_statement(&self, statement: &str, neighbour: &[u8], _: &str) -> String {
        compose::complete_statement(statement, neighbour)
    }

    fn callee_reference(&self, call: &[u8], symbol: &str, fresh_name: &str) -> CalleeReference {
        compose::callee_reference(call, symbol, fresh_name)
    }

    fn declaration_for(&self, call: &[u8], symbol: &str) -> Option<String> {
        compose::declaration_for(call, symbol)
    }
}

struct Declarations {
    nominals: Nominals,
    hash: u64,
}

impl Reader for Declarations {
    fn lower(&self, function: &[u8], module: &dyn Module) -> Body {
        lower::lower(function, &self.nominals, module)
    }

    fn lower_placed(&self, function: &[u8], module: &dyn Module) -> Placed {
        placed::place(self.lower(function, module), function)
    }

    fn has_method_tables(&self) -> bool {
        true
    }

    fn method_entries(&self, piece: &[u8]) -> Vec<MethodEntry> {
        methods::entries(&as_text(piece))
    }

    fn syntax(&self, function: FunctionText<'_>, module: &dyn Module) -> Syntax {
        lower::read_syntax(function.text, &self.nominals, module)
    }

    /// Every call spells its callee's conventions, so only the callee's effects matter to lowering.
    fn meaning_hash(&self, key: SymbolKey, module: &dyn Module) -> u64 {
        let mut hasher = Xxh3Default::new();
        module.signature(key).hash(&mut hasher);
        hasher.finish()
    }

    fn settings_hash(&self) -> u64 {
        self.hash
    }

    fn debug_info(&self) -> &dyn DebugInfo {
        self
    }

    fn printer(&self) -> Option<&dyn Printer> {
        Some(self)
    }
}

impl DebugInfo for Declarations {
    fn source_frames(
        &self,
        function: &[u8],
        at: Range<usize>,
        module: &dyn Module,
    ) -> Vec<SourceFrame> {
        debug::source_frames(&as_text(&function[at]), module)
    }

    fn inlined_method(&self, instruction: &[u8], module: &dyn Module) -> Option<String> {
        let symbols = debug::inlined_functions(&as_text(instruction), module);
        symbols.iter().rev().find_map(|symbol| origin::standard_method(symbol)).map(Into::into)
    }

    fn source_variable(
        &self,
        record: &[u8],
        _: VariablePart,
        _: &dyn Module,
    ) -> Option<SourceVariable> {
        debug::source_variable(&as_text(record))
    }
}

impl Printer for Declarations {
    fn print(
        &self,
        function: FunctionText<'_>,
        body: &Body,
        plan: &Plan,
        _: &dyn Module,
    ) -> Printed {
        Printed { text: print::print(function, body, plan), ..Printed::default() }
    }
}
