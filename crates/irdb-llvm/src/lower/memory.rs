//! Instructions that make, address, read and write memory.

use irdb_ir::{
    Access, Allocation, Contents, Def, Namespace, Op, Region, ScaledOffset, Shape, Strictness,
    StructName, Tokens, Transfer, Type,
};

use super::instruction::quoted;
use super::{Lowered, Lowering};
use crate::keywords;
use crate::lexer::Kind;
use crate::rules::typing::{Class, Lanes, Quoted, is_unknown, lane_type};
use crate::syntax::{Parse, symbol_key};
use crate::types::AddressSpace;

const READ_WRITE: Access = Access::READ.union(Access::WRITE);

const ORDERINGS: [&[u8]; 6] =
    [b"unordered", b"monotonic", b"acquire", b"release", b"acq_rel", b"seq_cst"];

/// The words between `load` or `store` and the type.
#[derive(Clone, Copy)]
struct Qualifiers {
    is_atomic: bool,
    strictness: Strictness,
}

/// How far the indexes of a `getelementptr` have gone.
struct Walk<'a> {
    /// What the address points to by now, if that is known.
    pointee: Option<&'a Type>,
    /// The sum of the constant steps, if every other step is `scaled`.
    fixed: Option<i64>,
    /// The stride of the one run-time index.
    scaled: Option<u64>,
}

impl Walk<'_> {
    fn add_bytes(&mut self, bytes: Option<i64>) {
        self.fixed = self.fixed.zip(bytes).and_then(|(sum, bytes)| sum.checked_add(bytes));
    }

    /// Steps over elements of this stride. `index` is `None` for a local value.
    fn add_elements(&mut self, index: Option<Def>, stride: Option<u64>) {
        match (index, stride) {
            (Some(Def::Int(0)), _) => {}
            (Some(Def::Int(index)), Some(stride)) => {
                self.add_bytes(
                    i64::try_from(stride).ok().and_then(|stride| stride.checked_mul(index)),
                );
            }
            (None, Some(_)) if self.scaled.is_none() => self.scaled = stride,
            _ => self.fixed = None,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn alloca(&mut self) -> Parse<Lowered> {
        let is_pinned = self.lexer.eat_word(b"inalloca") | self.lexer.eat_word(b"swifterror");
        let ty = self.parse_type()?;
        self.require_sized(&ty);
        let types = &self.definitions.types;
        let mut size = types.layout.stride(&ty);
        let mut space = AddressSpace::Number(0);
        let mut alignment = None;
        while self.lexer.eat(b',') {
            if self.lexer.eat_word(b"align") {
                alignment = Some(self.alignment()?);
            } else if let Some(given) = types.address_space(&mut self.lexer)? {
                space = given;
            } else if self.lexer.kind == Kind::NamedNode {
                self.attachment()?;
            } else {
                size = size
                    .zip(self.element_count()?)
                    .and_then(|(size, count)| size.checked_mul(count));
            }
        }
        let (region, contents) = if is_pinned {
            (Region::PinnedStack, Contents::Unknown)
        } else {
            (Region::Stack, Contents::Unwritten)
        };
        let pointer = match space {
            AddressSpace::Number(space) => types.layout.pointer(space, None),
            AddressSpace::Unknown => Type::Unknown,
        };
        let alignment = alignment.unwrap_or_else(|| types.layout.align(&ty).into());
        let slot = Allocation::new(region, contents, size, self.intern(&ty));
        Ok((Op::Alloc(slot.aligned(alignment)), pointer))
    }

    fn element_count(&mut self) -> Parse<Option<u64>> {
        let ty = self.parse_type()?;
        self.require_scalar("the number of elements", &ty, Class::Integer);
        Ok(match self.loose_operand(&ty, Access::empty())? {
            Some(Def::Int(count)) => u64::try_from(count).ok(),
            _ => None,
        })
    }

    #[inline]
    fn require_sized(&mut self, ty: &Type) {
        if self.definitions.types.is_unsized(ty) {
            self.verdicts.reject(format!("{} has no size, so it cannot be in memory", Quoted(ty)));
        }
    }

    #[inline]
    fn address(&mut self, access: Access) -> Parse<()> {
        let ty = self.typed_operand(access)?;
        self.require_scalar("the address", &ty, Class::Pointer);
        Ok(())
    }

    #[inline]
    fn qualifiers(&mut self) -> Qualifiers {
        let is_atomic = self.lexer.eat_word(b"atomic");
        let strictness = if self.lexer.eat_word(b"volatile") {
            Strictness::Volatile
        } else if is_atomic {
            Strictness::Atomic
        } else {
            Strictness::Plain
        };
        Qualifiers { is_atomic, strictness }
    }

    pub(super) fn load(&mut self) -> Parse<Lowered> {
        let Qualifiers { is_atomic, strictness } = self.qualifiers();
        let ty = self.parse_type()?;
        self.lexer.expect(b',')?;
        self.address(Access::READ)?;
        self.require_sized(&ty);
        if is_atomic {
            self.atomic_tail(&ty, &[b"release", b"acq_rel"])?;
        }
        Ok((Op::Load(Transfer { ty: self.intern(&ty), strictness }), ty))
    }

    pub(super) fn store(&mut self) -> Parse<Lowered> {
        let Qualifiers { is_atomic, strictness } = self.qualifiers();
        let ty = self.typed_operand(Access::CAPTURE)?;
        self.lexer.expect(b',')?;
        self.address(Access::WRITE)?;
        self.require_sized(&ty);
        if is_atomic {
            self.atomic_tail(&ty, &[b"acquire", b"acq_rel"])?;
        }
        Ok((Op::Store(Transfer { ty: self.intern(&ty), strictness }), Type::Void))
    }

    /// What follows the address of an atomic load or store.
    fn atomic_tail(&mut self, ty: &Type, forbidden: &[&[u8]]) -> Parse<()> {
        self.require_atomic_type(ty);
        self.ordering(forbidden)?;
        if !self.lexer.is(b',') || self.lexer.peek().word() != b"align" {
            self.verdicts.reject("an atomic load or store must state its alignment");
        }
        Ok(())
    }

    fn require_atomic_type(&mut self, ty: &Type) {
        let is_whole_bytes = ty.bits().is_none_or(|bits| bits >= 8 && bits.is_power_of_two());
        let is_aggregate = ty.shape().is_some() && Lanes::of(ty).is_none();
        if is_aggregate || !is_whole_bytes && Class::of(ty) != Class::Pointer {
            self.verdicts.reject(format!(
                "{} cannot be atomic: it must be a scalar or vector whose bytes are a power of two",
                Quoted(ty)
            ));
        }
    }

    /// Reads a memory ordering, and the scope that may come before it.
    fn ordering(&mut self, forbidden: &[&[u8]]) -> Parse<()> {
        if self.lexer.eat_word(b"syncscope") {
            self.lexer.expect_group()?;
        }
        let word = self.lexer.word();
        if !ORDERINGS.contains(&word) {
            return Err(self.lexer.expected("a memory ordering such as `seq_cst`"));
        }
        if forbidden.contains(&word) {
            let message = format!("the ordering {} is not allowed here", quoted(word));
            self.verdicts.reject_at(Tokens::one(self.lexer.id()), message);
        }
        self.lexer.bump();
        Ok(())
    }

    pub(super) fn fence(&mut self) -> Parse<Lowered> {
        self.ordering(&[b"unordered", b"monotonic"])?;
        Ok((Op::Other, Type::Void))
    }

    pub(super) fn compare_exchange(&mut self) -> Parse<Lowered> {
        self.lexer.eat_word(b"weak");
        self.lexer.eat_word(b"volatile");
        self.address(READ_WRITE)?;
        let expected = self.next_operand(Access::empty())?;
        let new = self.next_operand(Access::WORST)?;
        self.require_type("the new value", &new, &expected);
        if !expected.is_pointer() {
            self.require_scalar("a compared value that is no pointer", &expected, Class::Integer);
        }
        self.require_atomic_type(&expected);
        self.ordering(&[b"unordered"])?;
        self.ordering(&[b"unordered", b"release", b"acq_rel"])?;
        let fields = [expected, Type::Int(1)].map(|ty| irdb_ir::Field { offset: 0, ty });
        Ok((Op::Other, self.definitions.types.layout.structure(None, false, fields.into())))
    }

    pub(super) fn read_modify_write(&mut self) -> Parse<Lowered> {
        self.lexer.eat_word(b"volatile");
        let operation = self.lexer.word();
        if operation.is_empty() || keywords::starts_type(operation) {
            return Err(self.lexer.expected("an operation such as `add` or `xchg`"));
        }
        self.lexer.bump();
        self.address(READ_WRITE)?;
        let ty = self.next_operand(Access::WORST)?;
        match operation {
            b"xchg" => {}
            [b'f', ..] => self.require_class("the operand", &ty, Class::Float),
            _ => self.require_scalar("the operand", &ty, Class::Integer),
        }
        self.require_atomic_type(&ty);
        self.ordering(&[b"unordered"])?;
        Ok((Op::Other, ty))
    }

    pub(super) fn element_pointer(&mut self) -> Parse<Lowered> {
        let pointee = self.parse_type()?;
        self.lexer.expect(b',')?;
        let base = self.typed_operand(Access::FLOW)?;
        self.require_class("the base", &base, Class::Pointer);
        let layout = &self.definitions.types.layout;
        let mut walk = Walk { pointee: Some(&pointee), fixed: Some(0), scaled: None };
        let mut lanes = Lanes::of(&base);
        let mut has_unknown_index = false;
        let mut is_first = true;
        let mut has_inner_index = false;
        while self.eat_operand_comma()? {
            let first_token = self.lexer.ordinal;
            let ty = self.parse_type()?;
            let index = self.loose_operand(&ty, Access::CAPTURE)?;
            if !matches!(ty, Type::Int(_)) {
                self.check_vector_index(&ty, &mut lanes);
                has_unknown_index |= is_unknown(&ty);
            }
            if is_first {
                self.require_sized(&pointee);
                walk.add_elements(index, layout.stride(&pointee));
            } else {
                has_inner_index = true;
                self.step_inside(
                    &mut walk,
                    &ty,
                    index,
                    Tokens::new(first_token..self.lexer.ordinal),
                );
            }
            is_first = false;
        }
        let (Type::Pointer(pointer), false) = (lane_type(&base), has_unknown_index) else {
            return Ok((Op::Other, Type::Unknown));
        };
        let result = layout.pointer(pointer.space, None);
        if lanes.is_some() {
            return Ok((Op::Other, self.definitions.types.with_lanes(lanes, result)));
        }
        self.place_field(&pointee, walk.fixed.filter(|_| has_inner_index));
        let mut bytes = walk.fixed.filter(|&bytes| layout.offset_fits(pointer.space, bytes));
        if let Some(stride) = walk.scaled
            && let Some(fixed) = bytes.take()
        {
            self.body.machine.scaled_offsets.push(ScaledOffset {
                inst: self.next_inst(),
                fixed,
                stride,
            });
        }
        if bytes.is_some() {
            self.note_struct_field(&pointee);
        }
        Ok((Op::Offset { bytes }, result))
    }

    /// Notes that the instruction being read picks a field, if this is a C struct with a name.
    pub(super) fn note_struct_field(&mut self, pointee: &Type) {
        let Some(Shape::Struct { name: Some(name), fields, .. }) = pointee.shape() else { return };
        if let Some(tag) = name.trim_start_matches(['%', '"']).strip_prefix("struct.")
            && !tag.starts_with("anon")
        {
            let key = symbol_key(Namespace::Type, name.as_bytes());
            let name = StructName {
                key,
                bytes: pointee.size().unwrap_or(0) as u32,
                fields: fields.len() as u32,
            };
            self.body.machine.struct_fields.push((self.next_inst(), name));
        }
    }

    /// An index that is no plain integer must be a vector of them, as long as any other vector.
    fn check_vector_index(&mut self, ty: &Type, lanes: &mut Option<Lanes>) {
        self.require_class("an index", ty, Class::Integer);
        let Some(own) = Lanes::of(ty) else { return };
        if *lanes.get_or_insert(own) != own {
            self.verdicts.reject("the vectors in a `getelementptr` must have the same length");
        }
    }

    /// Follows an index after the first, which picks a part of what the address points to.
    fn step_inside(&mut self, walk: &mut Walk<'_>, ty: &Type, index: Option<Def>, at: Tokens) {
        let layout = &self.definitions.types.layout;
        let Some(outer) = walk.pointee.take() else {
            walk.fixed = None;
            return;
        };
        match outer.shape() {
            Some(Shape::Array { element, .. }) => {
                walk.add_elements(index, layout.stride(element));
                walk.pointee = Some(element);
            }
            Some(Shape::Vector { element, .. }) => {
                walk.add_elements(index.or(Some(Def::Other)), layout.lane_stride(element));
                walk.pointee = Some(element);
            }
            Some(Shape::Struct { fields, .. }) => {
                let is_i32 = *lane_type(ty) == Type::Int(32) || is_unknown(lane_type(ty));
                let field = match index {
                    Some(Def::Int(nth)) => {
                        usize::try_from(nth).ok().and_then(|nth| fields.get(nth))
                    }
                    _ => None,
                };
                if index.is_none() || !is_i32 {
                    self.verdicts
                        .reject_at(at, "a struct's field must be picked by a constant `i32`");
                } else if let (Some(Def::Int(nth)), None) = (index, field) {
                    self.verdicts.reject_at(at, format!("{} has no field {nth}", Quoted(outer)));
                }
                let is_laid_out = outer.size().is_some() || index == Some(Def::Int(0));
                walk.add_bytes(
                    field
                        .filter(|_| is_laid_out)
                        .and_then(|field| i64::try_from(field.offset).ok()),
                );
                walk.pointee = field.map(|field| &field.ty);
            }
            None => {
                if !is_unknown(outer) {
                    self.verdicts.reject_at(at, format!("{} has no parts to index", Quoted(outer)));
                }
                walk.fixed = None;
            }
        }
    }
}
