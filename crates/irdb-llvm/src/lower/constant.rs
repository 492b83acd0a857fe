//! Constants: the values that the analyses need, and the rule that each fits its type.

use irdb_ir::{Def, Float, Id, MAX_TYPE_DEPTH, Shape, Tokens, Type, ValueId};

use super::Lowering;
use crate::lexer::{Kind, Lexer, double, integer, unquote};
use crate::rules::graph::Literal;
use crate::rules::typing::{Class, Lanes, Quoted, is_token, is_unknown};
use crate::syntax::Parse;

impl Lowering<'_> {
    #[inline]
    pub(super) fn constant(&mut self, ty: &Type) -> Parse<Def> {
        if let (Kind::Number, &Type::Int(bits)) = (self.lexer.kind, ty)
            && let Some(value) = integer(self.lexer.slice(), bits)
        {
            self.lexer.bump();
            return Ok(Def::Int(value));
        }
        if let Some(places) = &mut self.places {
            places.note_constant(&self.lexer, &self.definitions.types);
        }
        self.other_constant(ty, 0)
    }

    fn other_constant(&mut self, ty: &Type, depth: u32) -> Parse<Def> {
        let first = self.lexer.clone();
        let def = match (first.word(), ty) {
            (b"true", _) => Def::Int(-1),
            (b"false", _) | (b"zeroinitializer", Type::Int(_)) => Def::Int(0),
            (b"null" | b"zeroinitializer", _) => Def::Zero,
            (b"undef" | b"poison", _) => Def::Undefined,
            _ => Def::Other,
        };
        let fits = is_unknown(ty) || may_have_type(&first, ty);
        let is_list = matches!(first.kind, Kind::Punct(b'[' | b'{' | b'<'));
        if fits && is_list && ty.shape().is_some() && depth < MAX_TYPE_DEPTH {
            self.members(ty, depth)?;
        } else {
            self.lexer.skip_constant()?;
        }
        if !fits {
            let at = Tokens::new(first.ordinal..self.lexer.ordinal);
            self.verdicts.reject_at(at, misfit(&first, ty));
        } else if is_cast(first.word())
            && let Some(result) = self.cast_result(first)
        {
            self.require_type("the result of this cast", &result, ty);
        }
        Ok(def)
    }

    /// The type after `to` in the cast expression that starts at `cast`, and has just been read.
    fn cast_result(&self, mut cast: Lexer<'_>) -> Option<Type> {
        cast.bump();
        cast.expect(b'(').ok()?;
        while !cast.eat_word(b"to") {
            if cast.ordinal >= self.lexer.ordinal || !cast.skip_group() {
                return None;
            }
        }
        self.definitions.types.parse(&mut cast).ok()
    }

    /// Notes the phi operand that comes next, if its `Def` will not say which constant it is.
    #[inline]
    pub(super) fn note_phi_literal(&mut self, ty: &Type) {
        let literal = match (self.lexer.kind, ty) {
            (Kind::Word, _) if self.lexer.slice() == b"poison" => Literal::Poison,
            (Kind::Number, Type::Float(_)) => match double(self.lexer.slice()) {
                Some(value) if value.to_bits() == 0 => Literal::Zero,
                // Two NaNs may become one in a narrower type.
                Some(value) if !value.is_nan() => Literal::Float(value.to_bits()),
                _ => return,
            },
            _ => return,
        };
        self.graph.literals.push((ValueId::at(self.body.values.len()), literal));
    }

    /// Demands that the shuffle mask at `mask` picks only among this many lanes. It stops at the
    /// first member that is more than a type and one token.
    pub(super) fn check_mask_lanes(&mut self, mut mask: Lexer<'_>, choices: u64) {
        let is_splat = mask.eat_word(b"splat");
        if !mask.eat(if is_splat { b'(' } else { b'<' }) {
            return;
        }
        while mask.eat_word(b"i32") {
            if let Some(lane) = integer(mask.slice(), 32)
                && u64::from(lane as u32) >= choices
            {
                let last = choices - 1;
                let message = format!("the two vectors have lanes 0 to {last}, and no lane {lane}");
                return self.verdicts.reject_at(Tokens::one(mask.id()), message);
            }
            mask.bump();
            if !mask.eat(b',') {
                return;
            }
        }
    }

    /// Reads `[..]`, `{..}`, `<{..}>` or `<..>`, which has the form of `ty`.
    fn members(&mut self, ty: &Type, depth: u32) -> Parse<()> {
        let first = self.lexer.ordinal;
        let (opening, closing, expected): (&[u8], &[u8], u64) = match ty.shape() {
            Some(&Shape::Array { count, .. }) => (b"[", b"]", count),
            Some(&Shape::Vector { count, .. }) => (b"<", b">", count),
            Some(Shape::Struct { packed: true, fields, .. }) => (b"<{", b"}>", fields.len() as u64),
            Some(Shape::Struct { fields, .. }) => (b"{", b"}", fields.len() as u64),
            None => return self.lexer.skip_constant(),
        };
        for &bracket in opening {
            self.lexer.expect(bracket)?;
        }
        let mut count = 0;
        self.list(closing[0], |this| {
            let given = this.parse_type()?;
            if let Some(member) = ty.member(count) {
                this.require_type("a member of this constant", &given, member);
            }
            count += 1;
            this.other_constant(&given, depth + 1).map(drop)
        })?;
        for &bracket in &closing[1..] {
            self.lexer.expect(bracket)?;
        }
        if count != expected {
            let message =
                format!("{} has {expected} members, and this constant {count}", Quoted(ty));
            self.verdicts.reject_at(Tokens::new(first..self.lexer.ordinal), message);
        }
        Ok(())
    }
}

fn is_cast(word: &[u8]) -> bool {
    matches!(
        word,
        b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"bitcast" | b"addrspacecast" | b"trunc"
    )
}

/// Whether the constant that starts at `first` may have the type, going by its form. The inside of a
/// constant expression is not checked.
fn may_have_type(first: &Lexer<'_>, ty: &Type) -> bool {
    match (first.kind, ty.shape()) {
        (Kind::Global, _) => ty.is_pointer(),
        (Kind::Number, _) => number_fits(first.slice(), ty),
        (Kind::Punct(b'['), shape) => matches!(shape, Some(Shape::Array { .. })),
        (Kind::Punct(b'{'), shape) => matches!(shape, Some(Shape::Struct { packed: false, .. })),
        (Kind::Punct(b'<'), shape) if first.peek().is(b'{') => {
            matches!(shape, Some(Shape::Struct { packed: true, .. }))
        }
        (Kind::Punct(b'<'), shape) => matches!(shape, Some(Shape::Vector { scalable: false, .. })),
        _ => keyword_fits(first, ty),
    }
}

fn keyword_fits(first: &Lexer<'_>, ty: &Type) -> bool {
    match first.word() {
        b"undef" | b"poison" | b"zeroinitializer" => *ty != Type::Void,
        b"true" | b"false" => *ty == Type::Int(1),
        b"null" | b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth" => {
            ty.is_pointer()
        }
        b"none" => is_token(ty),
        b"splat" => Lanes::of(ty).is_some(),
        b"c" => match ty.shape() {
            Some(Shape::Array { count, element, .. }) => {
                let may_be_bytes = *element == Type::Int(8) || is_unknown(element);
                may_be_bytes && unquote(first.peek().slice()).len() as u64 == *count
            }
            _ => false,
        },
        b"getelementptr" | b"inttoptr" | b"addrspacecast" => Class::of(ty).may_be(Class::Pointer),
        b"ptrtoint" | b"ptrtoaddr" | b"trunc" | b"add" | b"sub" | b"xor" => {
            Class::of(ty).may_be(Class::Integer)
        }
        [b'u' | b's', b'0', b'x', ..] => matches!(ty, Type::Int(_)),
        _ => true,
    }
}

fn number_fits(literal: &[u8], ty: &Type) -> bool {
    let is_integer = literal[1..].iter().all(u8::is_ascii_digit);
    match (ty, literal) {
        (Type::Int(_), _) => is_integer && literal.last().is_some_and(u8::is_ascii_digit),
        (Type::Float(_), _) if is_integer => false,
        (Type::Float(float), [b'0', b'x', b'H', ..]) => *float == Float::Half,
        (Type::Float(float), [b'0', b'x', b'R', ..]) => *float == Float::Brain,
        (Type::Float(float), [b'0', b'x', b'K', ..]) => *float == Float::Extended,
        (Type::Float(float), [b'0', b'x', b'L', ..]) => *float == Float::Quad,
        (Type::Float(float), [b'0', b'x', b'M', ..]) => *float == Float::DoubleDouble,
        // LLVM reads the literal as a double, and refuses to round it.
        (Type::Float(Float::Single), _) => {
            double(literal).is_none_or(|value| value.is_nan() || f64::from(value as f32) == value)
        }
        (Type::Float(Float::Half), _) => double(literal).is_none_or(|value| HALF.holds(value)),
        (Type::Float(Float::Brain), _) => double(literal).is_none_or(|value| BRAIN.holds(value)),
        // Nor does it widen it.
        (Type::Float(float), _) => *float == Float::Double,
        _ => false,
    }
}

/// A binary floating-point format that is narrower than a double.
struct Format {
    fraction_bits: i32,
    max_exponent: i32,
}

const HALF: Format = Format { fraction_bits: 10, max_exponent: 15 };
const BRAIN: Format = Format { fraction_bits: 7, max_exponent: 127 };

impl Format {
    /// Whether the value needs no rounding: it is in range, and a multiple of its last place.
    fn holds(&self, value: f64) -> bool {
        const BIAS: i32 = 1023;
        const FRACTION_BITS: u32 = 52;
        if !value.is_finite() {
            return true;
        }
        let exponent = (value.abs().to_bits() >> FRACTION_BITS) as i32 - BIAS;
        // Subnormal numbers share the last place of the smallest normal one.
        let place = exponent.max(1 - self.max_exponent) - self.fraction_bits;
        let unit = f64::from_bits(((place + BIAS) as u64) << FRACTION_BITS);
        exponent <= self.max_exponent && value % unit == 0.0
    }
}

fn misfit(first: &Lexer<'_>, ty: &Type) -> String {
    let is_fraction = first.slice().contains(&b'.');
    let hint = match (first.kind, ty, double(first.slice())) {
        (Kind::Number, Type::Float(Float::Single), Some(value)) if is_fraction => {
            let nearest = f64::from(value as f32).to_bits();
            format!(", which cannot hold it exactly: write `0x{nearest:016X}`")
        }
        (Kind::Number, Type::Float(Float::Extended | Float::Quad | Float::DoubleDouble), _) => {
            ", whose numbers are written in a hexadecimal form of its own".into()
        }
        (Kind::Number, Type::Float(Float::Half | Float::Brain), Some(_)) if is_fraction => {
            ", which cannot hold it exactly".into()
        }
        (Kind::Number, Type::Float(_), _) if !first.slice().starts_with(b"0x") => {
            ": write it with a decimal point".into()
        }
        _ => String::new(),
    };
    format!("this constant cannot have the type {}{hint}", Quoted(ty))
}
