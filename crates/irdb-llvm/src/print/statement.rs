//! The text of each instruction that a plan adds.

use std::io::Write;

use irdb_ir::*;

use super::Printer;
use crate::lexer::{Kind, Lexer};
use crate::metadata::{arguments, location_of};
use crate::types::Spelled;

/// Follows each statement. UTF-8 never holds it, and a copied constant may span lines.
pub(super) const END: u8 = 0xFF;

impl Printer<'_> {
    pub(super) fn typed(&self, out: &mut Vec<u8>, arg: Arg, ty: &Type) {
        _ = write!(out, "{} ", Spelled(ty));
        self.arg(out, arg, ty);
    }

    fn assign(&self, out: &mut Vec<u8>, id: NewId, suffix: &str, opcode: &str) {
        self.new_name(out, id);
        [suffix, " = ", opcode, " "].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    }

    pub(super) fn statement(&mut self, out: &mut Vec<u8>, id: NewId) {
        let New { before, op, ty, .. } = &self.plan.added[id];
        let start = |out: &mut Vec<u8>, opcode: &str, arg: Arg, ty: &Type| {
            self.assign(out, id, "", opcode);
            self.typed(out, arg, ty);
        };
        let then = |out: &mut Vec<u8>, arg: Arg, ty: &Type| {
            out.extend_from_slice(b", ");
            self.typed(out, arg, ty);
        };
        let index = |out: &mut Vec<u8>, of: &Type, nth: u64| {
            _ = write!(out, ", {}{nth}", if of.as_vector().is_some() { "i32 " } else { "" })
        };
        match *op {
            NewOp::Own(_) | NewOp::Guarded { .. } => return,
            NewOp::Phi(ref inputs) => {
                self.assign(out, id, "", "phi");
                _ = write!(out, "{}", Spelled(ty));
                for (nth, &(value, block)) in inputs.iter().enumerate() {
                    out.extend_from_slice(if nth == 0 { b" [ " } else { b", [ " });
                    self.arg(out, value, ty);
                    out.extend_from_slice(b", ");
                    self.block(out, block);
                    out.extend_from_slice(b" ]");
                }
            }
            NewOp::Convert(value, ref from) => {
                start(out, conversion(from, ty), value, from);
                _ = write!(out, " to {}", Spelled(ty));
            }
            NewOp::ShiftLeft(value, bits) | NewOp::ShiftRight(value, bits) => {
                start(
                    out,
                    if matches!(op, NewOp::ShiftLeft(..)) { "shl" } else { "lshr" },
                    value,
                    ty,
                );
                _ = write!(out, ", {bits}");
            }
            NewOp::Or(left, right) => {
                start(out, "or", left, ty);
                out.extend_from_slice(b", ");
                self.arg(out, right, ty);
            }
            NewOp::Extract(value, ref from, nth) => {
                start(
                    out,
                    if from.as_vector().is_some() { "extractelement" } else { "extractvalue" },
                    value,
                    from,
                );
                index(out, from, nth);
            }
            NewOp::Insert(whole, member, nth) => {
                start(
                    out,
                    if ty.as_vector().is_some() { "insertelement" } else { "insertvalue" },
                    whole,
                    ty,
                );
                then(out, member, ty.member(nth).unwrap_or(ty));
                index(out, ty, nth);
            }
            NewOp::Select([condition, taken, otherwise]) => {
                start(out, "select", condition, &Type::Int(1));
                then(out, taken, ty);
                then(out, otherwise, ty);
            }
            NewOp::Equals(value, ref of, number) => {
                start(out, "icmp eq", value, of);
                _ = write!(out, ", {number}");
            }
            NewOp::LoadCopied { base, offset } => {
                let address = self.copied_address(out, id, 1, base, offset);
                self.assign(out, id, "", "load");
                _ = write!(out, "{}, ", Spelled(ty));
                out.extend(address);
            }
            NewOp::StoreCopied { value, base, offset } => {
                let address = self.copied_address(out, id, 0, base, offset);
                out.extend_from_slice(b"store ");
                self.typed(out, value, ty);
                out.extend_from_slice(b", ");
                out.extend(address);
            }
            NewOp::Describe { record, value, ref bytes, is_whole_object } => {
                return self.describe(out, record, value, ty, bytes, is_whole_object);
            }
        }
        if matches!(op, NewOp::LoadCopied { .. } | NewOp::StoreCopied { .. })
            && let Some(location) = location_of(self.source.of(self.body[*before].tokens))
                .filter(|location| location.kind == Kind::Node)
        {
            out.extend_from_slice(b", !dbg ");
            out.extend_from_slice(location.slice());
        }
        out.push(END);
    }

    /// Writes what computes an address `offset` past a copy's nth argument, and returns `type address, align N`.
    fn copied_address(
        &self,
        out: &mut Vec<u8>,
        id: NewId,
        nth: usize,
        base: Arg,
        offset: u64,
    ) -> Vec<u8> {
        let New { before, ty, .. } = &self.plan.added[id];
        let mut lexer = Lexer::new(self.source.of(self.body[*before].tokens));
        while !matches!(lexer.kind, Kind::Global | Kind::End) {
            lexer.bump();
        }
        let mut argument = arguments(lexer.peek()).swap_remove(nth);
        let mut pointer = self.types.parse(&mut argument).unwrap_or_default();
        let mut align = 1;
        while argument.kind == Kind::Word {
            let is_align = argument.word() == b"align";
            argument.bump();
            align = argument.eat_number().filter(|_| is_align).unwrap_or(align);
            _ = argument.is(b'(') && argument.skip_group();
        }

        let mut address = Vec::new();
        self.typed(&mut address, base, &pointer);
        let mut step =
            |address: &mut Vec<u8>, suffix: &str, opcode: &str, tail: String, result: &Type| {
                self.assign(out, id, suffix, opcode);
                out.append(address);
                out.extend(tail.bytes().chain([END]));
                self.typed(address, Arg::New(id), result);
                address.extend_from_slice(suffix.as_bytes());
            };
        if offset > 0 {
            // A copy may take any typed pointers, and the offset is in bytes.
            if let Type::Pointer(Pointer { pointee: Some(pointee), .. }) = &mut pointer
                && pointee.as_str() != "i8"
            {
                *pointee = String::from("i8").into();
                step(
                    &mut address,
                    ".bytes",
                    "bitcast",
                    format!(" to {}", Spelled(&pointer)),
                    &pointer,
                );
            }
            step(
                &mut address,
                ".at",
                "getelementptr inbounds i8,",
                format!(", i64 {offset}"),
                &pointer,
            );
            align = align.min(1 << offset.trailing_zeros());
        }
        if let Type::Pointer(Pointer { pointee: Some(pointee), .. }) = &mut pointer {
            *pointee = Spelled(ty).to_string().into();
            step(&mut address, ".typed", "bitcast", format!(" to {}", Spelled(&pointer)), &pointer);
        }
        _ = write!(address, ", align {align}");
        address
    }
}

fn conversion(from: &Type, to: &Type) -> &'static str {
    match (from, to, from.may_hold_pointer(), to.may_hold_pointer()) {
        (Type::Int(old), Type::Int(new), ..) if old < new => "zext",
        (Type::Int(_), Type::Int(_), ..) => "trunc",
        (.., true, false) => "ptrtoint",
        (.., false, true) => "inttoptr",
        _ => "bitcast",
    }
}
