//! Reading and spelling types.

use std::fmt::{self, Display};
use std::sync::Arc;

use irdb_ir::{Field, Float, MAX_TYPE_DEPTH, Namespace, Shape, SymbolKey, Type};
use rustc_hash::FxHashMap;

use crate::layout::DataLayout;
use crate::lexer::{Kind, Lexer, decimal};
use crate::syntax::{Parse, symbol_key};

/// A module's data layout and named types.
#[derive(Default)]
pub struct Types {
    pub layout: DataLayout,
    pub named: FxHashMap<SymbolKey, Type>,
}

fn opaque(spelling: &[u8]) -> Type {
    Type::Opaque(String::from_utf8_lossy(spelling).into())
}

impl Types {
    /// Reads a type. A function type gives its return type, which is all that a call needs of it.
    #[inline]
    pub fn parse(&self, lexer: &mut Lexer<'_>) -> Parse<Type> {
        self.parse_nested(lexer, 0)
    }

    fn parse_nested(&self, lexer: &mut Lexer<'_>, depth: u32) -> Parse<Type> {
        let mut ty = self.parse_base(lexer, depth)?;
        if matches!(lexer.kind, Kind::Punct(b'*' | b'(')) || lexer.word() == b"addrspace" {
            ty = self.parse_suffixes(lexer, ty, depth)?;
        }
        Ok(ty)
    }

    #[inline]
    fn parse_base(&self, lexer: &mut Lexer<'_>, depth: u32) -> Parse<Type> {
        let ty = match (lexer.kind, lexer.slice()) {
            (Kind::Word, b"ptr") => {
                lexer.bump();
                return Ok(self.layout.pointer(self.address_space(lexer)?.unwrap_or(0), None));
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

    pub fn address_space(&self, lexer: &mut Lexer<'_>) -> Parse<Option<u32>> {
        if !lexer.eat_word(b"addrspace") {
            return Ok(None);
        }
        lexer.expect(b'(')?;
        let space = match lexer.slice() {
            b"\"A\"" => self.layout.stack_space,
            number => decimal(number).unwrap_or(0) as u32,
        };
        lexer.bump();
        lexer.expect(b')')?;
        Ok(Some(space))
    }

    /// Typed pointers and function types.
    #[cold]
    fn parse_suffixes(&self, lexer: &mut Lexer<'_>, mut ty: Type, depth: u32) -> Parse<Type> {
        let mut parameters = String::new();
        for _ in depth..MAX_TYPE_DEPTH {
            if lexer.is(b'(') {
                let start = lexer.start;
                lexer.expect_group()?;
                let one_line = !lexer.text[start..lexer.previous_end].contains(&b';');
                let spelled = String::from_utf8_lossy(&lexer.text[start..lexer.previous_end]);
                parameters = format!(" {spelled}{}", if one_line { "" } else { "\n" });
            } else if lexer.is(b'*') || lexer.word() == b"addrspace" {
                let space = self.address_space(lexer)?.unwrap_or(0);
                lexer.expect(b'*')?;
                let pointee = format!("{}{}", Spelled(&ty), std::mem::take(&mut parameters));
                ty = self.layout.pointer(space, Some(Arc::new(pointee)));
            } else {
                return Ok(ty);
            }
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
            let element = self.parse_nested(lexer, depth)?;
            lexer.expect(b']')?;
            return Ok(self.layout.array(count, element));
        }
        let angled = lexer.eat(b'<');
        let ty = if angled && !lexer.is(b'{') {
            let scalable = lexer.eat_word(b"vscale") && lexer.eat_word(b"x");
            let count = lexer.expect_number()?;
            lexer.expect_word("x")?;
            self.layout.vector(count, scalable, self.parse_nested(lexer, depth)?)
        } else {
            lexer.expect(b'{')?;
            let mut fields = Vec::new();
            while !lexer.eat(b'}') {
                if !fields.is_empty() {
                    lexer.expect(b',')?;
                }
                fields.push(Field { offset: 0, ty: self.parse_nested(lexer, depth)? });
            }
            self.layout.structure(name, angled, fields)
        };
        if angled {
            lexer.expect(b'>')?;
        }
        Ok(ty)
    }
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
