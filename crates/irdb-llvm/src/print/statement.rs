//! The text of each instruction that a plan adds.

use std::io::Write;

use irdb_ir::{Arg, BlockId, InstId, New, NewId, NewOp, Pointer, Type};

use super::{Lines, Printer};
use crate::lexer::{Kind, Lexer};
use crate::metadata::{arguments, location_of};
use crate::types::Spelled;

/// One of the two addresses of a `memcpy`, by its place among the arguments.
#[derive(Clone, Copy)]
enum CopyEnd {
    Destination = 0,
    Source = 1,
}

/// An address that a load or store is about to use.
struct Address {
    ty: Type,
    spelled: Vec<u8>,
    align: u64,
}

impl Address {
    fn write(&self, out: &mut Vec<u8>) {
        _ = write!(out, "{} ", Spelled(&self.ty));
        out.extend_from_slice(&self.spelled);
    }
}

impl Printer<'_> {
    pub(super) fn typed(&self, out: &mut Vec<u8>, arg: Arg, ty: &Type) {
        _ = write!(out, "{} ", Spelled(ty));
        self.arg(out, arg, ty);
    }

    /// `%name = opcode `.
    pub(super) fn assign(&self, out: &mut Vec<u8>, id: NewId, suffix: &str, opcode: &str) {
        self.new_local(out, id, suffix);
        out.extend_from_slice(b" = ");
        out.extend_from_slice(opcode.as_bytes());
        out.push(b' ');
    }

    /// `%name = opcode type operand`.
    fn begin(&self, out: &mut Vec<u8>, id: NewId, opcode: &str, operand: Arg, ty: &Type) {
        self.assign(out, id, "", opcode);
        self.typed(out, operand, ty);
    }

    /// `, type operand`.
    fn next_operand(&self, out: &mut Vec<u8>, operand: Arg, ty: &Type) {
        out.extend_from_slice(b", ");
        self.typed(out, operand, ty);
    }

    pub(super) fn statement(&mut self, lines: &mut Lines, id: NewId) {
        let New { before, op, ty, .. } = &self.plan.added[id];
        let out = &mut lines.text;
        match *op {
            NewOp::Own(_) => return,
            NewOp::Phi(ref inputs) => self.phi(out, id, inputs, ty),
            NewOp::Convert(value, ref from) => {
                self.begin(out, id, conversion(from, ty), value, from);
                _ = write!(out, " to {}", Spelled(ty));
            }
            NewOp::ShiftLeft(value, bits) => {
                self.begin(out, id, "shl", value, ty);
                _ = write!(out, ", {bits}");
            }
            NewOp::ShiftRight(value, bits) => {
                self.begin(out, id, "lshr", value, ty);
                _ = write!(out, ", {bits}");
            }
            NewOp::Or(left, right) => {
                self.begin(out, id, "or", left, ty);
                out.extend_from_slice(b", ");
                self.arg(out, right, ty);
            }
            NewOp::Extract(value, ref from, nth) => {
                let is_vector = from.as_vector().is_some();
                let opcode = if is_vector { "extractelement" } else { "extractvalue" };
                self.begin(out, id, opcode, value, from);
                member_index(out, from, nth);
            }
            NewOp::Insert(whole, member, nth) => {
                let opcode = if ty.as_vector().is_some() { "insertelement" } else { "insertvalue" };
                self.begin(out, id, opcode, whole, ty);
                self.next_operand(out, member, ty.member(nth).unwrap_or(ty));
                member_index(out, ty, nth);
            }
            NewOp::Select([condition, taken, otherwise]) => {
                self.begin(out, id, "select", condition, &Type::Int(1));
                self.next_operand(out, taken, ty);
                self.next_operand(out, otherwise, ty);
            }
            NewOp::Equals(value, ref of, number) => {
                self.begin(out, id, "icmp eq", value, of);
                out.extend_from_slice(b", ");
                self.arg(out, Arg::Int(number), of);
            }
            NewOp::Guarded { condition, runs_if, otherwise } => {
                return self.guarded(lines, id, condition, runs_if, otherwise);
            }
            NewOp::LoadCopied { base, offset } => {
                let address = self.copied_address(lines, id, CopyEnd::Source, base, offset);
                self.assign(&mut lines.text, id, "", "load");
                _ = write!(lines.text, "{}", Spelled(ty));
                self.finish_access(&mut lines.text, &address, *before);
            }
            NewOp::StoreCopied { value, base, offset } => {
                let address = self.copied_address(lines, id, CopyEnd::Destination, base, offset);
                lines.text.extend_from_slice(b"store ");
                self.typed(&mut lines.text, value, ty);
                self.finish_access(&mut lines.text, &address, *before);
            }
            NewOp::Describe { record, value, ref bytes, is_whole_object } => {
                return self.describe(lines, record, value, ty, bytes, is_whole_object);
            }
        }
        lines.end_statement();
    }

    fn phi(&self, out: &mut Vec<u8>, id: NewId, inputs: &[(Arg, BlockId)], ty: &Type) {
        self.assign(out, id, "", "phi");
        _ = write!(out, "{}", Spelled(ty));
        for (nth, &(value, block)) in inputs.iter().enumerate() {
            out.extend_from_slice(if nth == 0 { b" [ " } else { b", [ " });
            self.arg(out, value, ty);
            out.extend_from_slice(b", ");
            self.block_end(out, block);
            out.extend_from_slice(b" ]");
        }
    }

    /// `, type address, align N`, and the source location of the copy that the access stands for.
    fn finish_access(&self, out: &mut Vec<u8>, address: &Address, copy: InstId) {
        out.extend_from_slice(b", ");
        address.write(out);
        _ = write!(out, ", align {}", address.align);
        if let Some(location) = location_of(self.source.of(self.body[copy].tokens))
            && location.kind == Kind::Node
        {
            out.extend_from_slice(b", !dbg ");
            out.extend_from_slice(location.slice());
        }
    }

    /// One end of a copy, with the type and alignment that the call gives it.
    fn copy_argument(&self, copy: InstId, end: CopyEnd, base: Arg) -> Address {
        let mut lexer = Lexer::new(self.source.of(self.body[copy].tokens));
        while !matches!(lexer.kind, Kind::Global | Kind::End) {
            lexer.bump();
        }
        let mut argument = arguments(lexer.peek()).swap_remove(end as usize);
        let ty = self.types.parse(&mut argument).unwrap_or_default();
        let mut align = 1;
        while argument.kind == Kind::Word {
            let is_align = argument.word() == b"align";
            argument.bump();
            if let Some(number) = argument.eat_number()
                && is_align
            {
                align = number;
            }
            if argument.is(b'(') {
                argument.skip_group();
            }
        }
        let mut spelled = Vec::new();
        self.arg(&mut spelled, base, &ty);
        Address { ty, spelled, align }
    }

    /// Writes what computes the address `offset` bytes past one end of a copy.
    fn copied_address(
        &self,
        lines: &mut Lines,
        id: NewId,
        end: CopyEnd,
        base: Arg,
        offset: u64,
    ) -> Address {
        let New { before, ty, .. } = &self.plan.added[id];
        let mut address = self.copy_argument(*before, end, base);
        if offset > 0 {
            // A copy may take any typed pointers, and the offset is in bytes.
            if pointee(&address.ty).is_some_and(|pointee| pointee != "i8") {
                self.retype(lines, id, ".bytes", &mut address, &Type::Int(8));
            }
            self.derive(&mut lines.text, id, ".at", "getelementptr inbounds i8,", &mut address);
            _ = write!(lines.text, ", i64 {offset}");
            lines.end_statement();
            address.align = address.align.min(1 << offset.trailing_zeros());
        }
        if pointee(&address.ty).is_some() {
            self.retype(lines, id, ".typed", &mut address, ty);
        }
        address
    }

    /// Starts an instruction on `address`, which from then on stands for the result.
    fn derive(
        &self,
        out: &mut Vec<u8>,
        id: NewId,
        suffix: &str,
        opcode: &str,
        address: &mut Address,
    ) {
        self.assign(out, id, suffix, opcode);
        address.write(out);
        address.spelled.clear();
        self.new_local(&mut address.spelled, id, suffix);
    }

    /// Casts a typed pointer so that it points to `to`.
    fn retype(&self, lines: &mut Lines, id: NewId, suffix: &str, address: &mut Address, to: &Type) {
        self.derive(&mut lines.text, id, suffix, "bitcast", address);
        if let Type::Pointer(pointer) = &mut address.ty {
            pointer.pointee = Some(Spelled(to).to_string().into());
        }
        _ = write!(lines.text, " to {}", Spelled(&address.ty));
        lines.end_statement();
    }
}

/// What a typed pointer points to.
fn pointee(ty: &Type) -> Option<&str> {
    match ty {
        Type::Pointer(Pointer { pointee: Some(pointee), .. }) => Some(pointee),
        _ => None,
    }
}

fn member_index(out: &mut Vec<u8>, of: &Type, nth: u64) {
    let index_type = if of.as_vector().is_some() { "i32 " } else { "" };
    _ = write!(out, ", {index_type}{nth}");
}

fn conversion(from: &Type, to: &Type) -> &'static str {
    match (from, to) {
        (Type::Int(old), Type::Int(new)) if old < new => "zext",
        (Type::Int(_), Type::Int(_)) => "trunc",
        _ if from.may_hold_pointer() && !to.may_hold_pointer() => "ptrtoint",
        _ if !from.may_hold_pointer() && to.may_hold_pointer() => "inttoptr",
        _ => "bitcast",
    }
}
