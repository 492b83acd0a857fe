//! Which types each cast converts between.

use std::cmp::Ordering;

use irdb_ir::Type;

use super::typing::{Class, Lanes, lane_type};
use crate::layout::DataLayout;

/// The rule that the cast breaks, if any.
#[inline]
pub fn broken_rule(opcode: &[u8], from: &Type, to: &Type) -> Option<&'static str> {
    let classes = (Class::of(from), Class::of(to));
    if classes.0 == Class::Unknown || classes.1 == Class::Unknown {
        return None;
    }
    if opcode == b"bitcast" {
        return broken_bitcast_rule(from, to);
    }
    let widths = lane_type(from).bits().cmp(&lane_type(to).bits());
    let (holds, rule) = match opcode {
        b"trunc" => (
            classes == (Class::Integer, Class::Integer) && widths == Ordering::Greater,
            "it takes an integer to a narrower one",
        ),
        b"zext" | b"sext" => (
            classes == (Class::Integer, Class::Integer) && widths == Ordering::Less,
            "it takes an integer to a wider one",
        ),
        b"fptrunc" => (
            classes == (Class::Float, Class::Float) && widths == Ordering::Greater,
            "it takes a floating-point number to a narrower one",
        ),
        b"fpext" => (
            classes == (Class::Float, Class::Float) && widths == Ordering::Less,
            "it takes a floating-point number to a wider one",
        ),
        b"fptoui" | b"fptosi" => (
            classes == (Class::Float, Class::Integer),
            "it takes a floating-point number to an integer",
        ),
        b"uitofp" | b"sitofp" => (
            classes == (Class::Integer, Class::Float),
            "it takes an integer to a floating-point number",
        ),
        b"ptrtoint" | b"ptrtoaddr" => {
            (classes == (Class::Pointer, Class::Integer), "it takes a pointer to an integer")
        }
        b"inttoptr" => {
            (classes == (Class::Integer, Class::Pointer), "it takes an integer to a pointer")
        }
        _ => (
            classes == (Class::Pointer, Class::Pointer) && space_of(from) != space_of(to),
            "it takes a pointer to one in another address space",
        ),
    };
    if !holds {
        return Some(rule);
    }
    if Lanes::of(from) != Lanes::of(to) {
        return Some("it keeps the number of lanes");
    }
    None
}

/// Whether `to` is certainly not as wide as the offsets that are added to the pointer `from`, which
/// `ptrtoaddr` demands.
#[cold]
pub fn misses_address_width(layout: &DataLayout, from: &Type, to: &Type) -> bool {
    let (Some(space), &Type::Int(bits)) = (space_of(from), lane_type(to)) else { return false };
    // Offsets have a sign bit, and widths from 64 up are not told apart.
    let width = 1 + (0..63).filter(|bit| layout.offset_fits(space, 1 << bit)).count();
    layout.is_known && bits.min(64) as usize != width
}

fn broken_bitcast_rule(from: &Type, to: &Type) -> Option<&'static str> {
    let is_aggregate = |ty: &Type| ty.shape().is_some() && Lanes::of(ty).is_none();
    if is_aggregate(from) || is_aggregate(to) {
        return Some("it does not take structs or arrays");
    }
    match (space_of(from), space_of(to)) {
        (None, None) => {}
        (Some(_), None) | (None, Some(_)) => {
            return Some("pointers convert to other types only by `ptrtoint` and `inttoptr`");
        }
        (from, to) if from != to => return Some("only `addrspacecast` changes the address space"),
        _ => {
            let one = Lanes { count: 1, scalable: false };
            let differ = Lanes::of(from).unwrap_or(one) != Lanes::of(to).unwrap_or(one);
            return differ.then_some("it keeps the number of pointers");
        }
    }
    // Target types have widths that only their target knows.
    let differ = Width::of(from)? != Width::of(to)?;
    differ.then_some("it keeps the number of bits")
}

#[derive(PartialEq, Eq)]
struct Width {
    bits: u64,
    scalable: bool,
}

impl Width {
    fn of(ty: &Type) -> Option<Width> {
        let lanes = Lanes::of(ty).unwrap_or(Lanes { count: 1, scalable: false });
        let bits = lane_type(ty).bits()?.checked_mul(lanes.count)?;
        Some(Width { bits, scalable: lanes.scalable })
    }
}

fn space_of(ty: &Type) -> Option<u32> {
    match lane_type(ty) {
        Type::Pointer(pointer) => Some(pointer.space),
        _ => None,
    }
}
