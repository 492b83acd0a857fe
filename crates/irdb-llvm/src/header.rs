//! The header of a function's definition or declaration.

use irdb_ir::{Signature, TokenId, Traits, Type};

use crate::attributes::{parse_function_attributes, parse_param_attributes};
use crate::lexer::{Kind, Lexer};
use crate::syntax::Parse;
use crate::types::Types;

pub struct HeaderParam<'t> {
    pub ty: Type,
    pub name: Option<(TokenId, &'t [u8])>,
}

/// From `define` or `declare` through the function's name, which is left as the current token.
pub fn parse_header_start(
    lexer: &mut Lexer<'_>,
    types: &Types,
    signature: &mut Signature,
) -> Parse<()> {
    lexer.bump();
    while lexer.kind == Kind::NamedNode {
        lexer.bump();
        lexer.skip_metadata()?;
    }
    if matches!(lexer.word(), b"weak" | b"linkonce" | b"extern_weak" | b"common") {
        signature.traits |= Traits::REPLACEABLE;
    }
    parse_param_attributes(lexer, types)?;
    types.parse(lexer)?;
    if lexer.kind == Kind::Global { Ok(()) } else { Err(lexer.expected("the function's name")) }
}

/// From the function's name up to its body or the next item.
pub fn parse_header_rest<'t>(
    lexer: &mut Lexer<'t>,
    types: &Types,
    signature: &mut Signature,
    mut on_param: impl FnMut(HeaderParam<'t>),
) -> Parse<()> {
    lexer.bump();
    lexer.expect(b'(')?;
    while !lexer.eat(b')') {
        if !signature.params.is_empty() {
            lexer.expect(b',')?;
        }
        if lexer.eat_word(b"...") {
            lexer.expect(b')')?;
            break;
        }
        let ty = types.parse(lexer)?;
        signature.params.push(parse_param_attributes(lexer, types)?.access);
        let name = (lexer.kind == Kind::Local).then(|| (lexer.id(), lexer.slice()));
        if name.is_some() {
            lexer.bump();
        }
        on_param(HeaderParam { ty, name });
    }
    loop {
        parse_function_attributes(lexer, signature)?;
        if matches!(lexer.word(), b"personality" | b"prefix" | b"prologue") {
            lexer.bump();
            types.parse(lexer)?;
            lexer.skip_constant()?;
        } else if lexer.kind == Kind::NamedNode && !lexer.peek().is(b'=') {
            lexer.bump();
            lexer.skip_metadata()?;
        } else {
            return Ok(());
        }
    }
}
