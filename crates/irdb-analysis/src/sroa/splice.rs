//! Takes values apart and puts them together as a store followed by a load would.
//!
//! ```text
//! store i32 %x, ptr %s             %high = lshr i32 %x, 16         (little-endian)
//! load i16, ptr %s.plus.2          trunc i32 %high to i16
//! ```

use irdb_ir::{Arg, Body, ByteOrder, InstId, New, NewOp, Plan, Type, ValueId};

use super::shapes::{
    Lanes, integer, is_composite, is_integral, members_within, pointer_in, vector_of,
};

/// Adds instructions to a plan, folding constants as it goes.
pub(super) struct Splicer<'a> {
    pub body: &'a Body,
    pub plan: Plan,
    /// Where new instructions go.
    pub before: InstId,
    pub named_after: Option<ValueId>,
    /// Set when something cannot be expressed. The plan must then be dropped.
    pub failed: bool,
}

fn size(ty: &Type) -> u64 {
    ty.size().unwrap_or(0)
}

fn width(ty: &Type) -> u32 {
    ty.bits().unwrap_or(0) as u32
}

fn bits_in(bytes: u64) -> u32 {
    bytes as u32 * 8
}

impl Splicer<'_> {
    pub fn add(&mut self, ty: Type, op: NewOp) -> Arg {
        let new = New { before: self.before, op, ty, named_after: self.named_after };
        Arg::New(self.plan.added.push(new))
    }

    /// The bits by which `len` bytes at `offset` lie above the low end of `total` bytes.
    fn shift(&mut self, total: u64, offset: u64, len: u64) -> u64 {
        self.failed |= self.body.byte_order == ByteOrder::Unknown && len < total;
        8 * if self.body.byte_order == ByteOrder::Big { total - offset - len } else { offset }
    }

    /// What a load of `to` at `offset` finds after a store of `value`. The load lies within one
    /// scalar, or in padding.
    pub fn part(&mut self, value: Arg, from: &Type, offset: u64, to: &Type) -> Arg {
        if from == to || matches!(value, Arg::Undefined | Arg::Zero) {
            return value;
        }
        let (total, len) = (size(from), size(to));
        let member = match Lanes::of(from) {
            Some(lanes) if len < total && offset % lanes.size + len <= lanes.size => {
                lanes.lane(offset / lanes.size)
            }
            _ if is_composite(from) => match members_within(from, offset..offset + len).next() {
                Some(member) => member,
                None => return Arg::Undefined,
            },
            _ if len == total => return self.reinterpret(value, from, to),
            _ => return self.some_bytes(value, from, offset, to),
        };
        self.failed |= offset < member.offset || offset + len > member.offset + size(member.ty);
        if self.failed {
            return Arg::Undefined;
        }
        let inner = self.add(member.ty.clone(), NewOp::Extract(value, from.clone(), member.index));
        self.part(inner, member.ty, offset - member.offset, to)
    }

    /// Shifts and truncates a scalar.
    fn some_bytes(&mut self, value: Arg, from: &Type, offset: u64, to: &Type) -> Arg {
        let (total, len) = (size(from), size(to));
        let whole = self.bits_of(value, from);
        let shift = self.shift(total, offset, len);
        let low = match whole {
            Arg::Int(bits) => Arg::Int(bits >> shift.min(63)),
            _ if shift == 0 => whole,
            _ => self.add(integer(total), NewOp::ShiftRight(whole, shift)),
        };
        let cut = self.resize(low, bits_in(total), bits_in(len));
        self.with_type(cut, to)
    }

    /// The same bytes as another type.
    fn reinterpret(&mut self, value: Arg, from: &Type, to: &Type) -> Arg {
        let is_one_cast = match (pointer_in(from), pointer_in(to)) {
            (None, None) => from.bits() == to.bits() && !matches!(value, Arg::Int(_)),
            (Some(old), Some(new)) => {
                old.space == new.space && from.is_pointer() == to.is_pointer()
            }
            _ => false,
        };
        if is_one_cast {
            return self.add(to.clone(), NewOp::Convert(value, from.clone()));
        }
        let bits = self.bits_of(value, from);
        self.with_type(bits, to)
    }

    /// Zero-extends or truncates an integer. Constants are held sign-extended.
    fn resize(&mut self, value: Arg, from: u32, to: u32) -> Arg {
        match value {
            _ if from == to => value,
            Arg::Zero | Arg::Undefined => value,
            Arg::Int(bits) if to < from => {
                let spare = 64u32.saturating_sub(to);
                Arg::Int(bits << spare >> spare)
            }
            Arg::Int(bits) if from < 64 => Arg::Int(bits & (u64::MAX >> (64 - from)) as i64),
            _ => self.add(Type::Int(to), NewOp::Convert(value, Type::Int(from))),
        }
    }

    /// The types that casts pass through from `ty` to the integer with as many bits, both included.
    fn route(&mut self, ty: &Type) -> Vec<Type> {
        self.failed |= width(ty) == 0 || !is_integral(ty);
        let mut route = vec![ty.clone()];
        if let (Some(pointer), Some((count, _))) = (pointer_in(ty), ty.as_vector()) {
            route.push(vector_of(count, Type::Int(pointer.bits.into())));
        }
        if !matches!(ty, Type::Int(_)) {
            route.push(Type::Int(width(ty)));
        }
        route
    }

    /// A scalar as the integer that fills its bytes.
    fn bits_of(&mut self, mut value: Arg, ty: &Type) -> Arg {
        for cast in self.route(ty).windows(2) {
            value = self.add(cast[1].clone(), NewOp::Convert(value, cast[0].clone()));
        }
        self.resize(value, width(ty), bits_in(size(ty)))
    }

    /// The scalar whose bytes are those of an integer.
    pub fn with_type(&mut self, bits: Arg, ty: &Type) -> Arg {
        let mut value = self.resize(bits, bits_in(size(ty)), width(ty));
        match value {
            Arg::Int(0) => return Arg::Zero,
            Arg::Zero | Arg::Undefined => return value,
            _ => {}
        }
        for cast in self.route(ty).windows(2).rev() {
            value = self.add(cast[0].clone(), NewOp::Convert(value, cast[1].clone()));
        }
        value
    }

    /// Adds the integer `piece`, which is `len` bytes at `offset`, to an integer of `total` bytes.
    ///
    /// Bytes that nothing is added to stay zero, which is one of the values that an undefined byte may take.
    pub fn join(&mut self, joined: Arg, total: u64, piece: Arg, offset: u64, len: u64) -> Arg {
        let shift = self.shift(total, offset, len);
        let placed = match self.resize(piece, bits_in(len), bits_in(total)) {
            Arg::Undefined => return joined,
            Arg::Zero | Arg::Int(0) => Arg::Zero,
            wide if shift == 0 => wide,
            Arg::Int(bits) if total <= 8 => {
                self.resize(Arg::Int(bits << shift), 64, bits_in(total))
            }
            wide => self.add(integer(total), NewOp::ShiftLeft(wide, shift)),
        };
        match (joined, placed) {
            (Arg::Undefined | Arg::Zero, only) | (only, Arg::Zero) => only,
            (Arg::Int(left), Arg::Int(right)) => Arg::Int(left | right),
            _ => self.add(integer(total), NewOp::Or(joined, placed)),
        }
    }

    /// A scalar with `byte` in each of its bytes.
    pub fn repeat(&mut self, byte: Arg, ty: &Type) -> Arg {
        let len = size(ty);
        let bits = match byte {
            Arg::Int(0) | Arg::Zero => Arg::Zero,
            Arg::Undefined | Arg::Int(-1) => byte,
            Arg::Int(bits) if len <= 8 => {
                self.resize(Arg::Int(i64::from_ne_bytes([bits as u8; 8])), 64, bits_in(len))
            }
            _ => {
                let mut filled = self.resize(byte, 8, bits_in(len));
                for doubling in 0..len.next_power_of_two().ilog2() {
                    let moved = self.add(integer(len), NewOp::ShiftLeft(filled, 8 << doubling));
                    filled = self.add(integer(len), NewOp::Or(filled, moved));
                }
                filled
            }
        };
        self.with_type(bits, ty)
    }
}
