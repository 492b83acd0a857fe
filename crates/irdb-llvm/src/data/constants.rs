//! The values of constants, and where a `getelementptr` points.

use irdb_ir::data::Initializer;
use irdb_ir::{Float, MAX_TYPE_DEPTH, Shape, Type, cancellation};

use super::{plain, spelled_since};
use crate::keywords::is_flag;
use crate::lexer::{Kind, Lexer, double, integer, unquote};
use crate::types::Types;

/// Reads a constant whose type has been read.
pub(super) fn initializer(
    lexer: &mut Lexer<'_>,
    ty: &Type,
    types: &Types,
    depth: u32,
) -> Option<Initializer> {
    cancellation::poll();
    if matches!(lexer.kind, Kind::Punct(b'[' | b'{' | b'<')) && depth < MAX_TYPE_DEPTH {
        return members(lexer, types, depth).map(Initializer::Aggregate);
    }
    let first = lexer.clone();
    lexer.skip_constant().ok()?;
    Some(
        scalar(&first, ty, types)
            .unwrap_or_else(|| Initializer::Other(spelled_since(&first, lexer))),
    )
}

fn members(lexer: &mut Lexer<'_>, types: &Types, depth: u32) -> Option<Vec<Initializer>> {
    let is_packed = lexer.is(b'<') && lexer.peek().is(b'{');
    if is_packed {
        lexer.bump();
    }
    lexer.bump();
    let mut members = Vec::new();
    while !lexer.eat(b'}') && !lexer.eat(b']') && !lexer.eat(b'>') {
        let ty = types.parse(lexer).ok()?;
        members.push(initializer(lexer, &ty, types, depth + 1)?);
        lexer.eat(b',');
    }
    if is_packed {
        lexer.eat(b'>');
    }
    Some(members)
}

fn scalar(first: &Lexer<'_>, ty: &Type, types: &Types) -> Option<Initializer> {
    Some(match (first.word(), ty) {
        (_, &Type::Int(bits)) if first.kind == Kind::Number => {
            Initializer::Integer(integer(first.slice(), bits)?)
        }
        (_, Type::Float(Float::Single | Float::Double)) if first.kind == Kind::Number => {
            Initializer::Float(double(first.slice())?)
        }
        (b"true", _) => Initializer::Integer(-1),
        (b"false", _) => Initializer::Integer(0),
        (b"null" | b"zeroinitializer", _) => Initializer::Zero,
        (b"undef" | b"poison", _) => Initializer::Undefined,
        (b"c", _) => Initializer::Bytes(unquote(first.peek().slice()).into_owned()),
        _ => {
            let (global, indexed) = constant_place(first.clone(), types)?;
            Initializer::Address { global: plain(&global[1..]), offset: indexed.offset? }
        }
    })
}

/// Where the indexes of a `getelementptr` lead.
#[derive(Default)]
pub struct Indexed {
    /// `None` if an index or a size is not known.
    pub offset: Option<i64>,
    /// Each struct that they step into, with the field's index. The outermost is first.
    pub fields: Vec<(Type, usize)>,
}

/// The `@global` that a constant points into, through casts and `getelementptr`s.
pub fn constant_place<'t>(mut lexer: Lexer<'t>, types: &Types) -> Option<(&'t [u8], Indexed)> {
    // The expressions nest in their first operands, so the outermost comes first.
    let mut steps = Vec::new();
    while lexer.kind != Kind::Global && steps.len() < MAX_TYPE_DEPTH as usize {
        match lexer.word() {
            b"dso_local_equivalent" | b"no_cfi" => lexer.bump(),
            b"bitcast" | b"addrspacecast" => {
                lexer.bump();
                lexer.expect(b'(').ok()?;
                types.parse(&mut lexer).ok()?;
            }
            b"getelementptr" => {
                lexer.bump();
                steps.push(indexed_by(&mut lexer, types)?);
            }
            _ => return None,
        }
    }
    let mut whole = Indexed { offset: Some(0), fields: Vec::new() };
    for step in steps.into_iter().rev() {
        whole.offset = sum(whole.offset, step.offset);
        if step.offset != Some(0) || !step.fields.is_empty() {
            whole.fields = step.fields;
        }
    }
    (lexer.kind == Kind::Global).then(|| (lexer.slice(), whole))
}

/// Reads what follows `getelementptr`, in an instruction or a constant. It leaves the lexer at the base pointer.
pub fn indexed_by(base: &mut Lexer<'_>, types: &Types) -> Option<Indexed> {
    while is_flag(base.word()) || base.word() == b"inrange" {
        if base.eat_word(b"inrange") { base.expect_group().ok()? } else { base.bump() }
    }
    base.eat(b'(');
    let pointee = types.parse(base).ok()?;
    base.expect(b',').ok()?;
    types.parse(base).ok().filter(Type::is_pointer)?;

    let mut lexer = base.clone();
    skip_value(&mut lexer)?;
    let mut indexed = Indexed { offset: Some(0), fields: Vec::new() };
    let mut inside: Option<&Type> = None;
    while lexer.eat(b',') && lexer.kind != Kind::NamedNode {
        lexer.eat_word(b"inrange");
        let Type::Int(bits) = types.parse(&mut lexer).ok()? else { return None };
        let index = if lexer.kind == Kind::Number { integer(lexer.slice(), bits) } else { None };
        skip_value(&mut lexer)?;
        let (step, next) = match inside {
            None => (scaled(index, types.layout.stride(&pointee)), &pointee),
            Some(outer) => match outer.shape()? {
                Shape::Array { element, .. } => {
                    (scaled(index, types.layout.stride(element)), element)
                }
                Shape::Vector { element, .. } => {
                    (scaled(index, types.layout.lane_stride(element)), element)
                }
                Shape::Struct { fields, .. } => {
                    let nth = usize::try_from(index?).ok()?;
                    let field = fields.get(nth)?;
                    // A struct without a size has no offsets either.
                    let offset = outer.size().and(i64::try_from(field.offset).ok());
                    indexed.fields.extend(offset.map(|_| (outer.clone(), nth)));
                    (offset, &field.ty)
                }
            },
        };
        indexed.offset = sum(indexed.offset, step);
        inside = Some(next);
    }
    Some(indexed)
}

fn skip_value(lexer: &mut Lexer<'_>) -> Option<()> {
    if lexer.kind != Kind::Local {
        return lexer.skip_constant().ok();
    }
    lexer.bump();
    Some(())
}

fn scaled(index: Option<i64>, stride: Option<u64>) -> Option<i64> {
    if index == Some(0) { index } else { index?.checked_mul(stride?.try_into().ok()?) }
}

fn sum(left: Option<i64>, right: Option<i64>) -> Option<i64> {
    left?.checked_add(right?)
}
