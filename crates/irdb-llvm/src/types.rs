//! Reading and spelling types.

use std::fmt::{self, Display};
use std::sync::Arc;

use irdb_ir::{Field, Float, MAX_TYPE_DEPTH, Namespace, Shape, SymbolKey, Type};
use rustc_hash::FxHashMap;

use crate::layout::DataLayout;
use crate::lexer::{Kind, Lexer, decimal, unquote};
use crate::syntax::{Parse, symbol_key};

/// A module's data layout and named types.
#[derive(Default)]
pub struct Types {
    pub layout: DataLayout,
    pub named: FxHashMap<SymbolKey, Type>,
}

/// The parameters of the function type that a call spells out.
pub struct Prototype {
    pub params: Vec<Type>,
    pub is_variadic: bool,
}

/// The number in `addrspace(..)`.
#[derive(Clone, Copy)]
pub enum AddressSpace {
    Number(u32),
    /// A name that the data layout does not explain.
    Unknown,
}

fn opaque(spelling: &[u8]) -> Type {
    Type::Opaque(String::from_utf8_lossy(spelling).into())
}

impl Types {
    /// Reads a type. A function type gives its return type.
    #[inline]
    pub fn parse(&self, lexer: &mut Lexer<'_>) -> Parse<Type> {
        self.parse_nested(lexer, 0)
    }

    /// Reads the type in a call: that of the result, and perhaps the callee's parameters.
    #[inline]
    pub fn parse_call_type(&self, lexer: &mut Lexer<'_>) -> Parse<(Type, Option<Prototype>)> {
        let ty = self.parse_base(lexer, 0)?;
        if !has_suffix(lexer) {
            return Ok((ty, None));
        }
        let (result, parameters) = self.parse_suffixes(lexer, ty, 0)?;
        match parameters {
            Some(mut parameters) => Ok((result, Some(self.parse_prototype(&mut parameters)?))),
            None => Ok((result, None)),
        }
    }

    fn parse_prototype(&self, lexer: &mut Lexer<'_>) -> Parse<Prototype> {
        let mut prototype = Prototype { params: Vec::new(), is_variadic: false };
        lexer.expect(b'(')?;
        while !prototype.is_variadic && !lexer.is(b')') {
            if !prototype.params.is_empty() {
                lexer.expect(b',')?;
            }
            if lexer.eat_word(b"...") {
                prototype.is_variadic = true;
            } else {
                prototype.params.push(self.parse(lexer)?);
            }
        }
        lexer.expect(b')')?;
        Ok(prototype)
    }

    #[inline]
    fn parse_nested(&self, lexer: &mut Lexer<'_>, depth: u32) -> Parse<Type> {
        let ty = self.parse_base(lexer, depth)?;
        if has_suffix(lexer) {
            return Ok(self.parse_suffixes(lexer, ty, depth)?.0);
        }
        Ok(ty)
    }

    /// Reads the type of an aggregate's member.
    fn parse_member(&self, lexer: &mut Lexer<'_>, depth: u32) -> Parse<Type> {
        let first = lexer.clone();
        let ty = self.parse_nested(lexer, depth)?;
        let is_valueless = matches!(first.word(), b"void" | b"label" | b"metadata" | b"token");
        if is_valueless && lexer.ordinal == first.ordinal + 1 {
            return Err(first.expected("the type of a member"));
        }
        Ok(ty)
    }

    #[inline]
    fn parse_base(&self, lexer: &mut Lexer<'_>, depth: u32) -> Parse<Type> {
        let ty = match (lexer.kind, lexer.slice()) {
            (Kind::Word, b"ptr") => {
                let start = lexer.start;
                lexer.bump();
                return Ok(match self.address_space(lexer)? {
                    None => self.layout.pointer(0, None),
                    Some(AddressSpace::Number(space)) => self.layout.pointer(space, None),
                    Some(AddressSpace::Unknown) => opaque(&lexer.text[start..lexer.previous_end]),
                });
            }
            (Kind::Word, [b'i', digits @ ..]) => match decimal(digits) {
                Some(bits @ 1..=0x80_0000) => Type::Int(bits as u32),
                _ => return Err(lexer.expected("a type")),
            },
            (Kind::Word, b"void") => Type::Void,
            (Kind::Word, b"double") => Type::Float(Float::Double),
            (Kind::Word, b"float") => Type::Float(Float::Single),
            (Kind::Word, b"half") => Type::Float(Float::Half),
            (Kind::Word, b"bfloat") => Type::Float(Float::Brain),
            (Kind::Word, b"x86_fp80") => Type::Float(Float::Extended),
            (Kind::Word, b"fp128") => Type::Float(Float::Quad),
            (Kind::Word, b"ppc_fp128") => Type::Float(Float::DoubleDouble),
            (Kind::Word, word @ (b"label" | b"metadata" | b"token" | b"x86_mmx" | b"x86_amx")) => {
                opaque(word)
            }
            (Kind::Word, b"target") => {
                let start = lexer.start;
                lexer.bump();
                lexer.expect_group()?;
                return Ok(opaque(&lexer.text[start..lexer.previous_end]));
            }
            (Kind::Local, name) => self
                .named
                .get(&symbol_key(Namespace::Type, name))
                .cloned()
                .unwrap_or_else(|| opaque(name)),
            (Kind::Punct(b'[' | b'{' | b'<'), _) => {
                return self.parse_aggregate(lexer, None, depth + 1);
            }
            _ => return Err(lexer.expected("a type")),
        };
        lexer.bump();
        Ok(ty)
    }

    #[inline]
    pub fn address_space(&self, lexer: &mut Lexer<'_>) -> Parse<Option<AddressSpace>> {
        if !lexer.eat_word(b"addrspace") {
            return Ok(None);
        }
        lexer.expect(b'(')?;
        let number = if lexer.kind == Kind::String {
            let name = unquote(lexer.slice());
            lexer.bump();
            self.layout.named_space(&name)
        } else {
            u32::try_from(lexer.expect_number()?).ok()
        };
        lexer.expect(b')')?;
        Ok(Some(number.map_or(AddressSpace::Unknown, AddressSpace::Number)))
    }

    /// Typed pointers and function types. For a function type, this gives the return type and a
    /// lexer at the parameters.
    #[cold]
    fn parse_suffixes<'t>(
        &self,
        lexer: &mut Lexer<'t>,
        mut ty: Type,
        depth: u32,
    ) -> Parse<(Type, Option<Lexer<'t>>)> {
        let mut parameters: Option<Lexer<'t>> = None;
        for _ in depth..MAX_TYPE_DEPTH {
            if lexer.is(b'(') {
                parameters = Some(lexer.clone());
                lexer.expect_group()?;
                continue;
            }
            if !has_suffix(lexer) {
                return Ok((ty, parameters));
            }
            let mut pointee = Spelled(&ty).to_string();
            if let Some(opening) = parameters.take() {
                let spelled =
                    String::from_utf8_lossy(&lexer.text[opening.start..lexer.previous_end]);
                // A comment inside must not swallow what is printed after it.
                let line_end = if spelled.contains(';') { "\n" } else { "" };
                pointee += &format!(" {spelled}{line_end}");
            }
            let start = lexer.start;
            let space = self.address_space(lexer)?;
            lexer.expect(b'*')?;
            ty = match space.unwrap_or(AddressSpace::Number(0)) {
                AddressSpace::Number(space) => self.layout.pointer(space, Some(Arc::new(pointee))),
                AddressSpace::Unknown => opaque(
                    &[pointee.as_bytes(), b" ", &lexer.text[start..lexer.previous_end]].concat(),
                ),
            };
        }
        Err(too_deep(lexer))
    }

    pub fn parse_aggregate(
        &self,
        lexer: &mut Lexer<'_>,
        name: Option<Box<str>>,
        depth: u32,
    ) -> Parse<Type> {
        if depth > MAX_TYPE_DEPTH {
            return Err(too_deep(lexer));
        }
        if let Some(count) = lexer.eat_byte_array() {
            return Ok(self.layout.array(count, Type::Int(8)));
        }
        if lexer.eat(b'[') {
            let count = lexer.expect_number()?;
            lexer.expect_word("x")?;
            let element = self.parse_member(lexer, depth)?;
            lexer.expect(b']')?;
            return Ok(self.layout.array(count, element));
        }
        let angled = lexer.eat(b'<');
        let ty = if angled && !lexer.is(b'{') {
            let scalable = lexer.eat_word(b"vscale") && lexer.eat_word(b"x");
            if lexer.number() == Some(0) {
                return Err(lexer.error("a vector needs at least one lane"));
            }
            let count = lexer.expect_number()?;
            lexer.expect_word("x")?;
            let first = lexer.clone();
            let element = self.parse_member(lexer, depth)?;
            if element.shape().is_some() {
                return Err(first.expected("an integer, floating-point or pointer type"));
            }
            self.layout.vector(count, scalable, element)
        } else {
            lexer.expect(b'{')?;
            let mut fields = Vec::new();
            while !lexer.eat(b'}') {
                if !fields.is_empty() {
                    lexer.expect(b',')?;
                }
                fields.push(Field { offset: 0, ty: self.parse_member(lexer, depth)? });
            }
            self.layout.structure(name, angled, fields)
        };
        if angled {
            lexer.expect(b'>')?;
        }
        Ok(ty)
    }
}

#[inline]
fn has_suffix(lexer: &Lexer<'_>) -> bool {
    matches!(lexer.kind, Kind::Punct(b'*' | b'(')) || lexer.word() == b"addrspace"
}

fn too_deep(lexer: &Lexer<'_>) -> Box<crate::syntax::SyntaxError> {
    lexer.error(format!("this type nests more than {MAX_TYPE_DEPTH} levels deep"))
}

/// A type as LLVM IR spells it.
pub struct Spelled<'a>(pub &'a Type);

impl Display for Spelled<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Type::Void | Type::Unknown => out.write_str("void"),
            Type::Int(bits) => write!(out, "i{bits}"),
            Type::Float(float) => out.write_str(match float {
                Float::Half => "half",
                Float::Brain => "bfloat",
                Float::Single => "float",
                Float::Double => "double",
                Float::Extended => "x86_fp80",
                Float::Quad => "fp128",
                Float::DoubleDouble => "ppc_fp128",
            }),
            Type::Opaque(spelling) => out.write_str(spelling),
            Type::Pointer(pointer) => {
                out.write_str(pointer.pointee.as_deref().map_or("ptr", String::as_str))?;
                if pointer.space != 0 {
                    write!(out, " addrspace({})", pointer.space)?;
                }
                out.write_str(if pointer.pointee.is_some() { "*" } else { "" })
            }
            Type::Aggregate(aggregate) => match &aggregate.shape {
                Shape::Array { count, element, .. } => {
                    write!(out, "[{count} x {}]", Spelled(element))
                }
                Shape::Vector { count, scalable, element } => {
                    write!(
                        out,
                        "<{}{count} x {}>",
                        if *scalable { "vscale x " } else { "" },
                        Spelled(element)
                    )
                }
                Shape::Struct { name: Some(name), .. } => out.write_str(name),
                Shape::Struct { name: None, packed, fields } => {
                    out.write_str(if *packed { "<{" } else { "{" })?;
                    for (nth, field) in fields.iter().enumerate() {
                        write!(out, "{} {}", if nth == 0 { "" } else { "," }, Spelled(&field.ty))?;
                    }
                    out.write_str(if fields.is_empty() { "" } else { " " })?;
                    out.write_str(if *packed { "}>" } else { "}" })
                }
            },
        }
    }
}
