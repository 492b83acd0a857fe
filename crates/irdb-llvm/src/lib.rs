//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! Reads textual LLVM IR, versions 14 to 22, by tokens and without linking LLVM.

mod addresses;
mod attributes;
mod compose;
mod data;
mod header;
mod julia;
mod keywords;
mod layout;
mod lexer;
mod link;
mod locator;
mod log;
mod lower;
mod metadata;
mod origin;
mod outline;
mod print;
mod rules;
mod split;
mod syntax;
mod touching;
mod types;

use std::ops::Range;

use irdb_ir::{
    AccessNotes, Banner, Body, CalleeReference, ClassName, DebugInfo, Description, Detail, Dialect,
    Editing, FieldName, Framing, FunctionText, Library, Linked, Locator, Logs, Metadata, Module,
    Namespace, NodeId, Outline, Piece, Placed, Plan, Printed, Printer, Reader, SourceFrame,
    SourceVariable, Spelling, Statements, SymbolKey, Syntax, Token, TokenClass, Type, TypePath,
    Variable, VariablePart,
};

use crate::link::{Definitions, hash_of};
use crate::syntax::symbol_key;

pub struct Llvm;

impl Dialect for Llvm {
    fn description(&self) -> Description {
        Description { name: "llvm", title: "LLVM IR", extension: "ll", comment_marker: ";" }
    }

    fn owns_line(&self, line: &[u8]) -> bool {
        log::owns_line(line)
    }

    fn starts_item(&self, line: &[u8]) -> bool {
        lexer::starts_item(line)
    }

    fn forbids_redeclaration(&self) -> bool {
        true
    }

    fn split(&self, text: &[u8], framing: Framing) -> Vec<Piece> {
        split::split(text, framing)
    }

    fn link(&self, definitions: &[(SymbolKey, Namespace, &[u8])]) -> Linked {
        let (definitions, errors) = Definitions::link(definitions);
        Linked { reader: Box::new(definitions), errors }
    }

    fn tokens(&self, text: &[u8]) -> Vec<Token> {
        lexer::tokens(text)
    }

    fn leading_tokens(&self, text: &[u8], count: usize) -> Vec<Token> {
        lexer::leading_tokens(text, count)
    }

    fn outline(&self, function: &[u8]) -> Outline {
        outline::outline(function)
    }

    fn called_names(&self, text: &[u8]) -> Vec<SymbolKey> {
        outline::called_names(text)
    }

    fn key_of(&self, token: &[u8], class: TokenClass) -> Option<SymbolKey> {
        let number = || lexer::decimal(token[1..].trim_ascii_start())?.try_into().ok();
        match class {
            TokenClass::Global => Some(symbol_key(Namespace::Global, token)),
            TokenClass::Local => Some(symbol_key(Namespace::Type, token)),
            TokenClass::Metadata => Some(SymbolKey::node(NodeId(number()?))),
            TokenClass::AttributeGroup => Some(SymbolKey::attribute_group(number()?)),
            TokenClass::Label | TokenClass::Other => None,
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

impl Spelling for Llvm {
    fn sigil(&self, class: TokenClass) -> &'static str {
        match class {
            TokenClass::Local => "%",
            TokenClass::Global => "@",
            TokenClass::Metadata => "!",
            TokenClass::AttributeGroup => "#",
            TokenClass::Label | TokenClass::Other => "",
        }
    }

    fn label_suffix(&self) -> &'static str {
        ":"
    }

    fn spell(&self, name: &str, class: TokenClass) -> Option<String> {
        let is_number = name.parse::<u32>().is_ok() && !name.starts_with('+');
        let escaped = |byte: u8| {
            if byte == b' ' || byte.is_ascii_graphic() && !b"\"\\".contains(&byte) {
                char::from(byte).into()
            } else {
                format!("\\{byte:02X}")
            }
        };
        match class {
            TokenClass::Metadata | TokenClass::AttributeGroup => is_number.then(|| name.into()),
            _ if is_number || name.is_empty() => None,
            _ if name.bytes().all(lexer::is_name_byte)
                && !name.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                Some(name.into())
            }
            _ => Some(format!("\"{}\"", name.bytes().map(escaped).collect::<String>())),
        }
    }

    fn spell_type(&self, ty: &Type) -> String {
        types::Spelled(ty).to_string()
    }

    fn abridge<'t>(&self, instruction: &'t str) -> &'t str {
        let end = [", align ", ", !", "\n"].iter().filter_map(|tail| instruction.find(tail)).min();
        let head = instruction[..end.unwrap_or(instruction.len())].trim_end();
        head.rsplit_once(" #")
            .filter(|(_, group)| group.parse::<u32>().is_ok())
            .map_or(head, |(call, _)| call)
    }
}

impl Library for Llvm {
    fn demangle(&self, symbol: &str) -> Option<String> {
        if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
            return Some(format!("{rust:#}"));
        }
        if !symbol.starts_with("_Z") {
            return None;
        }
        cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()
    }

    fn brief_name(&self, symbol: &str) -> Option<String> {
        origin::brief_name(symbol)
    }

    fn is_standard(&self, symbol: &str) -> bool {
        origin::is_standard(symbol)
    }

    fn is_intrinsic(&self, symbol: &str) -> bool {
        symbol.starts_with("llvm.")
    }

    fn is_destructor(&self, symbol: &str) -> bool {
        origin::is_destructor(symbol)
    }

    fn is_past_optimizer(&self, function: &[u8]) -> bool {
        origin::is_past_optimizer(function)
    }

    /// Any name can be quoted, and a demangled one that is not quoted does not parse.
    fn is_demangled(&self, _: &str) -> bool {
        false
    }
}

impl Metadata for Llvm {
    fn find_node(&self, piece: &[u8], node: NodeId) -> Option<(Range<usize>, usize)> {
        split::find_node(piece, node)
    }

    fn lists_all_sources(&self) -> bool {
        true
    }

    fn listed_sources(&self, piece: &[u8]) -> Vec<irdb_ir::ListedSource> {
        locator::listed_sources(piece)
    }

    fn block_refs(&self, text: &[u8]) -> Vec<(SymbolKey, Range<usize>)> {
        split::block_addresses(text)
    }

    fn block_ref_keyword(&self) -> Option<&'static [u8]> {
        Some(split::BLOCK_ADDRESS)
    }

    fn used_structs(&self, text: &[u8]) -> Vec<SymbolKey> {
        outline::used_structs(text)
    }

    fn may_return(&self, text: &[u8]) -> bool {
        let is_word = |at: usize| !text.get(at + 3).is_some_and(u8::is_ascii_alphanumeric);
        memchr::memmem::rfind_iter(text, b"ret").any(is_word)
    }

    fn makes_code(&self, statement: &[u8]) -> bool {
        const MARKS: [&[u8]; 5] = [
            b"#dbg_",
            b"@llvm.dbg.",
            b"@llvm.lifetime.",
            b"@llvm.assume",
            b"@llvm.experimental.noalias",
        ];
        MARKS.iter().all(|mark| memchr::memmem::find(statement, mark).is_none())
    }

    fn access_notes(&self, statement: &[u8]) -> AccessNotes {
        addresses::access_notes(statement)
    }
}

impl Logs for Llvm {
    fn banner(&self, title: &str) -> Option<Banner> {
        log::banner(title)
    }

    fn crash_marks(&self) -> &'static [&'static [u8]] {
        log::CRASH_MARKS
    }

    fn diff_marks(&self) -> &'static [&'static [u8]] {
        log::DIFF_MARKS
    }

    fn renumbers_each_dump(&self) -> bool {
        true
    }
}

impl Editing for Llvm {
    fn complete_statement(&self, statement: &str, neighbour: &[u8], fresh_name: &str) -> String {
        compose::complete_statement(statement, neighbour, fresh_name)
    }

    fn callee_reference(&self, _: &[u8], symbol: &str, _: &str) -> CalleeReference {
        CalleeReference { statement: None, operand: symbol.into() }
    }

    fn declaration_for(&self, call: &[u8], symbol: &str) -> Option<String> {
        compose::declaration_for(call, symbol)
    }
}

impl Reader for Definitions {
    fn lower(&self, function: &[u8], module: &dyn Module) -> Body {
        lower::lower(function, self, module)
    }

    fn lower_with_statements(&self, function: &[u8], module: &dyn Module) -> (Body, Statements) {
        lower::lower_with_statements(function, self, module)
    }

    fn lower_placed(&self, function: &[u8], module: &dyn Module) -> Placed {
        lower::lower_placed(function, self, module)
    }

    fn tagged_field(&self, tag: NodeId, module: &dyn Module) -> Option<FieldName> {
        addresses::tagged_field(tag, module)
    }

    fn variable(&self, text: &[u8]) -> Option<Variable> {
        addresses::variable(text, &self.types)
    }

    fn data(&self) -> Option<&dyn irdb_ir::data::DataReader> {
        Some(&self.types)
    }

    fn field_at(&self, variable: &Variable, offset: i32) -> Option<FieldName> {
        Some(addresses::field_at(&variable.ty, offset.try_into().ok()?)?.name)
    }

    fn class_at(&self, path: &TypePath, item: &[u8], module: &dyn Module) -> Option<ClassName> {
        addresses::classes::class_at(path, item, module)
    }

    fn syntax(&self, function: FunctionText<'_>, module: &dyn Module) -> Syntax {
        lower::syntax(function, self, module)
    }

    fn meaning_hash(&self, key: SymbolKey, module: &dyn Module) -> u64 {
        if let Some(node) = key.as_node() {
            hash_of(module.node(node).and_then(|text| metadata::branch_weights(&text)))
        } else if let Some(signature) = module.signature(key) {
            let attributes = self.with_groups(signature, Some(key), module);
            hash_of((&signature.params, attributes, module.defines(key)))
        } else {
            let group = self.groups.get(&key).filter(|_| module.has_groups_of(None));
            hash_of((self.type_hashes.get(&key), group, module.defines(key)))
        }
    }

    fn settings_hash(&self) -> u64 {
        hash_of((
            &self.types.layout,
            self.fixed_use_order,
            self.exports_are_replaceable,
            self.producers,
        ))
    }

    fn debug_info(&self) -> &dyn DebugInfo {
        self
    }

    fn printer(&self) -> Option<&dyn Printer> {
        Some(self)
    }
}

impl DebugInfo for Definitions {
    fn source_frames(
        &self,
        function: &[u8],
        at: Range<usize>,
        module: &dyn Module,
    ) -> Vec<SourceFrame> {
        let frames = metadata::source_frames(&function[at.clone()], module);
        if frames.is_empty() {
            return julia::source_frames(function, at.start);
        }
        frames
    }

    fn locator<'m>(&self, module: &'m dyn Module, detail: Detail) -> Option<Box<dyn Locator + 'm>> {
        Some(Box::new(locator::NodeLocator::new(module, detail)))
    }

    fn describes_variables(&self, header: &[u8], module: &dyn Module) -> Option<bool> {
        Some(metadata::describes_variables(header, module))
    }

    fn source_expression(
        &self,
        record: &[u8],
        loads: &[(u64, u64)],
        module: &dyn Module,
    ) -> Option<String> {
        metadata::source_expression(record, loads, module)
    }

    fn source_variable(
        &self,
        record: &[u8],
        part: VariablePart,
        module: &dyn Module,
    ) -> Option<SourceVariable> {
        metadata::source_variable(record, part.bytes, module)
    }
}

impl Printer for Definitions {
    fn print(
        &self,
        function: FunctionText<'_>,
        body: &Body,
        plan: &Plan,
        module: &dyn Module,
    ) -> Printed {
        print::print(function, body, plan, &self.types, module)
    }
}
