//! Takes values apart and puts them together as a store followed by a load would.

use irdb_ir::*;

use super::fields::{is_composite, lanes, members_within, vector_of};

/// Adds instructions to a plan, folding constants as it goes.
pub(super) struct Splicer<'a> {
    pub body: &'a Body,
    pub plan: Plan,
    pub before: InstId,
    pub named_after: Option<ValueId>,
    /// Set when something cannot be expressed. The plan must then be dropped.
    pub failed: bool,
}

pub(super) fn integer(bytes: u64) -> Type {
    Type::Int((bytes * 8) as u32)
}

fn size(ty: &Type) -> u64 {
    ty.size().unwrap_or(0)
}

/// The pointer that `ty` is, or is a vector of.
fn pointer_in(ty: &Type) -> Option<&Pointer> {
    match ty.as_vector().map_or(ty, |(_, element)| element) {
        Type::Pointer(pointer) => Some(pointer),
        _ => None,
    }
}

impl Splicer<'_> {
    pub fn add(&mut self, ty: Type, op: NewOp) -> Arg {
        Arg::New(self.plan.added.push(New {
            before: self.before,
            op,
            ty,
            named_after: self.named_after,
        }))
    }

    /// The bits by which `len` bytes at `offset` lie above the low end of `total` bytes.
    fn shift(&self, total: u64, offset: u64, len: u64) -> u64 {
        8 * if self.body.byte_order == ByteOrder::Big { total - offset - len } else { offset }
    }

    /// What a load of `to` at `offset` finds after a store of `value`. The load lies within one scalar, or in padding.
    pub fn part(&mut self, value: Arg, from: &Type, offset: u64, to: &Type) -> Arg {
        if from == to || matches!(value, Arg::Undefined | Arg::Zero) {
            return value;
        }
        let (total, len) = (size(from), size(to));
        let lane = lanes(from).filter(|&(_, lane)| len < total && offset % lane + len <= lane);
        let inner = match lane.zip(from.member(0)) {
            Some(((_, lane), element)) => Some((offset / lane, offset - offset % lane, element)),
            None if is_composite(from) => members_within(from, offset..offset + len).next(),
            None => None,
        };
        match inner {
            Some((nth, start, member)) => {
                self.failed |= offset < start || offset + len > start + size(member);
                let extracted = self.add(member.clone(), NewOp::Extract(value, from.clone(), nth));
                if self.failed {
                    extracted
                } else {
                    self.part(extracted, member, offset - start, to)
                }
            }
            None if is_composite(from) => Arg::Undefined,
            None if len == total => self.reinterpret(value, from, to),
            None => {
                let (whole, shift) = (self.bits_of(value, from), self.shift(total, offset, len));
                let low = match whole {
                    Arg::Int(bits) => Arg::Int(bits >> shift.min(63)),
                    _ if shift == 0 => whole,
                    _ => self.add(integer(total), NewOp::ShiftRight(whole, shift)),
                };
                let cut = self.resize(low, total as u32 * 8, len as u32 * 8);
                self.with_type(cut, to)
            }
        }
    }

    fn reinterpret(&mut self, value: Arg, from: &Type, to: &Type) -> Arg {
        let is_cast = match (pointer_in(from), pointer_in(to)) {
            (None, None) => from.bits() == to.bits() && !matches!(value, Arg::Int(_)),
            (Some(old), Some(new)) => {
                old.space == new.space && from.is_pointer() == to.is_pointer()
            }
            _ => false,
        };
        if is_cast {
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
                Arg::Int(bits << 64u32.saturating_sub(to) >> 64u32.saturating_sub(to))
            }
            Arg::Int(bits) if from < 64 => Arg::Int(bits & (u64::MAX >> (64 - from)) as i64),
            _ => self.add(Type::Int(to), NewOp::Convert(value, Type::Int(from))),
        }
    }

    /// The types between `ty` and the integer with as many bits, from `ty`'s side.
    fn route(&mut self, ty: &Type) -> Vec<Type> {
        let bits = ty.bits().unwrap_or(0) as u32;
        self.failed |= bits == 0 || pointer_in(ty).is_some_and(|pointer| !pointer.integral);
        let addresses = pointer_in(ty)
            .zip(ty.as_vector())
            .map(|(pointer, (count, _))| vector_of(count, Type::Int(pointer.bits.into())));
        let mut route: Vec<_> =
            [Some(ty.clone()), addresses, Some(Type::Int(bits))].into_iter().flatten().collect();
        route.dedup();
        route
    }

    /// A scalar as the integer that fills its bytes.
    fn bits_of(&mut self, value: Arg, ty: &Type) -> Arg {
        let route = self.route(ty);
        let bits = route.windows(2).fold(value, |value, step| {
            self.add(step[1].clone(), NewOp::Convert(value, step[0].clone()))
        });
        self.resize(bits, ty.bits().unwrap_or(0) as u32, size(ty) as u32 * 8)
    }

    /// The scalar whose bytes are those of an integer.
    pub fn with_type(&mut self, value: Arg, ty: &Type) -> Arg {
        match self.resize(value, size(ty) as u32 * 8, ty.bits().unwrap_or(0) as u32) {
            Arg::Int(0) => Arg::Zero,
            constant @ (Arg::Zero | Arg::Undefined) => constant,
            bits => self.route(ty).windows(2).rev().fold(bits, |value, step| {
                self.add(step[0].clone(), NewOp::Convert(value, step[1].clone()))
            }),
        }
    }

    /// Adds the integer `piece`, which is `len` bytes at `offset`, to an integer of `total` bytes.
    ///
    /// Bytes that nothing is added to stay zero, which is one of the values that an undefined byte may take.
    pub fn join(&mut self, joined: Arg, total: u64, piece: Arg, offset: u64, len: u64) -> Arg {
        let shift = self.shift(total, offset, len);
        let placed = match self.resize(piece, len as u32 * 8, total as u32 * 8) {
            Arg::Undefined => return joined,
            Arg::Zero | Arg::Int(0) => Arg::Zero,
            wide if shift == 0 => wide,
            Arg::Int(bits) if total <= 8 => {
                self.resize(Arg::Int(bits << shift), 64, total as u32 * 8)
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
                self.resize(Arg::Int(i64::from_ne_bytes([bits as u8; 8])), 64, len as u32 * 8)
            }
            _ => (0..len.next_power_of_two().ilog2()).fold(
                self.resize(byte, 8, len as u32 * 8),
                |filled, doubling| {
                    let moved = self.add(integer(len), NewOp::ShiftLeft(filled, 8 << doubling));
                    self.add(integer(len), NewOp::Or(filled, moved))
                },
            ),
        };
        self.with_type(bits, ty)
    }
}
