//! The header of a function's definition or declaration.

use irdb_ir::{Linkage, Signature, TokenId, Traits, Type};

use crate::attributes::{parse_function_attributes, parse_param_attributes};
use crate::lexer::{Kind, Lexer};
use crate::syntax::Parse;
use crate::types::Types;

pub struct HeaderParam<'t> {
    pub ty: Type,
    pub name: Option<(TokenId, &'t [u8])>,
}

/// What the word after `define`, or after an alias's `=`, says of its linkage.
pub fn linkage_named(word: &[u8]) -> Linkage {
    match word {
        b"internal" | b"private" => Linkage::Internal,
        b"weak" | b"linkonce" => Linkage::Weak,
        b"weak_odr" | b"linkonce_odr" => Linkage::Shared,
        b"available_externally" => Linkage::AvailableExternally,
        _ => Linkage::External,
    }
}

/// From `define` or `declare` up to the function's name. Returns the type of its result.
pub fn parse_header_start(
    lexer: &mut Lexer<'_>,
    types: &Types,
    signature: &mut Signature,
) -> Parse<Type> {
    lexer.bump();
    while lexer.kind == Kind::NamedNode {
        lexer.bump();
        lexer.skip_metadata()?;
    }
    if matches!(lexer.word(), b"weak" | b"linkonce" | b"extern_weak" | b"common") {
        signature.traits |= Traits::REPLACEABLE;
    }
    // Front ends leave it to the optimizer to pick this convention.
    signature.is_optimized |= lexer.word() == b"internal" && lexer.peek().word() == b"fastcc";
    let mut attribute = lexer.clone();
    parse_param_attributes(lexer, types)?;
    while attribute.start < lexer.start {
        if attribute.word() == b"noalias" {
            signature.traits |= Traits::RETURNS_UNALIASED;
        }
        attribute.bump();
    }
    let result = types.parse(lexer)?;
    if lexer.kind == Kind::Global { Ok(result) } else { Err(lexer.expected("the function's name")) }
}

/// What a header says that the rules for its body depend on.
pub struct HeaderRest {
    pub has_personality: bool,
    pub is_variadic: bool,
}

/// From the function's name up to its body or the next item.
pub fn parse_header_rest<'t>(
    lexer: &mut Lexer<'t>,
    types: &Types,
    signature: &mut Signature,
    mut on_param: impl FnMut(HeaderParam<'t>),
) -> Parse<HeaderRest> {
    lexer.bump();
    lexer.expect(b'(')?;
    let mut is_variadic = false;
    while !lexer.eat(b')') {
        if !signature.params.is_empty() {
            lexer.expect(b',')?;
        }
        if lexer.eat_word(b"...") {
            is_variadic = true;
            lexer.expect(b')')?;
            break;
        }
        let first = lexer.clone();
        let ty = types.parse(lexer)?;
        if ty == Type::Void {
            return Err(first.expected("the type of a parameter"));
        }
        signature.params.push(parse_param_attributes(lexer, types)?.access);
        let mut name = None;
        if lexer.kind == Kind::Local {
            name = Some((lexer.id(), lexer.slice()));
            lexer.bump();
        }
        on_param(HeaderParam { ty, name });
    }
    let mut has_personality = false;
    loop {
        parse_function_attributes(lexer, signature)?;
        if matches!(lexer.word(), b"personality" | b"prefix" | b"prologue") {
            has_personality |= lexer.word() == b"personality";
            lexer.bump();
            types.parse(lexer)?;
            lexer.skip_constant()?;
        } else if lexer.kind == Kind::NamedNode && !lexer.peek().is(b'=') {
            lexer.bump();
            lexer.skip_metadata()?;
        } else {
            return Ok(HeaderRest { has_personality, is_variadic });
        }
    }
}
