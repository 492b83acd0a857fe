//! Reads globals, attributes and metadata as plain data. What comes before a mistake is kept.

mod annotations;
mod constants;
mod nodes;

use irdb_ir::data::{Annotations, DataReader, GlobalHead, Initializer, Metadata};
use irdb_ir::{Linkage, Module, NodeId};

pub use self::constants::{Indexed, constant_place, indexed_by};
use crate::header::linkage_named;
use crate::lexer::{Kind, Lexer, unquote};
use crate::types::Types;

impl DataReader for Types {
    fn global(&self, text: &[u8]) -> Option<GlobalHead> {
        Some(global_head(text, self)?.0)
    }

    fn initializer(&self, text: &[u8]) -> Option<Initializer> {
        let (head, mut lexer) = global_head(text, self).filter(|(head, _)| head.is_defined)?;
        constants::initializer(&mut lexer, &head.ty, self, 0)
    }

    fn annotations(&self, text: &[u8]) -> Annotations {
        annotations::read(text, self)
    }

    fn declaration_start(&self, text: &[u8], name: usize) -> Option<usize> {
        memchr::memmem::rfind(&text[..name], b"declare")
    }

    fn node(&self, text: &[u8]) -> Metadata {
        let mut lexer = Lexer::new(text);
        lexer.eat(b'=');
        nodes::read(&mut lexer, 0)
    }

    fn tagged_member(&self, tag: NodeId, module: &dyn Module) -> Option<(String, u64)> {
        let (name, offset) = crate::addresses::tagged_member(tag, module)?;
        // C++ names the type as it is mangled, and a struct with only a typedef has no name.
        let is_c_tag = !name.is_empty() && !name.starts_with(b"_ZTS");
        is_c_tag.then(|| (format!("struct.{}", String::from_utf8_lossy(&name)), offset))
    }
}

/// The keyword that comes just before a global's type.
fn is_global_kind(word: &[u8]) -> bool {
    matches!(word, b"global" | b"constant" | b"alias" | b"ifunc")
}

/// Reads `@name = .. global TYPE`, and returns the lexer at the value.
fn global_head<'t>(text: &'t [u8], types: &Types) -> Option<(GlobalHead, Lexer<'t>)> {
    let mut lexer = Lexer::new(text);
    let name = plain(lexer.slice().get(1..)?);
    lexer.bump();
    lexer.expect(b'=').ok()?;
    let linkage = match lexer.word() {
        b"common" | b"extern_weak" => Linkage::Weak,
        word => linkage_named(word),
    };
    let is_defined = !matches!(lexer.word(), b"external" | b"extern_weak");
    while !is_global_kind(lexer.word()) {
        if !(lexer.kind == Kind::Word || lexer.is(b'(')) || !lexer.skip_group() {
            return None;
        }
    }
    let is_constant = lexer.word() == b"constant";
    let is_alias = matches!(lexer.word(), b"alias" | b"ifunc");
    lexer.bump();
    let (ty, _) = types.parse_call_type(&mut lexer).ok()?;
    if is_alias {
        lexer.expect(b',').ok()?;
        // An expression comes without its type.
        if !crate::keywords::starts_constant(lexer.word()) {
            types.parse(&mut lexer).ok()?;
        }
    }
    Some((GlobalHead { name, linkage, is_constant, is_defined, is_alias, ty }, lexer))
}

/// A name or string without its quotes and escapes.
pub fn plain(spelled: &[u8]) -> String {
    String::from_utf8_lossy(&unquote(spelled)).into_owned()
}

/// The text from one token up to the lexer.
fn spelled_since(first: &Lexer<'_>, lexer: &Lexer<'_>) -> String {
    let end = lexer.previous_end.max(first.start);
    String::from_utf8_lossy(&first.text[first.start..end]).into_owned()
}
