//! Puts a load or store on a branch of its own, which splits its block in two.
//!
//! ```text
//!   br i1 %condition, label %sroa.0.taken, label %sroa.0.after
//! sroa.0.taken:
//!   %sroa.0.loaded = load i32, ptr %p
//!   br label %sroa.0.after
//! sroa.0.after:
//!   %sroa.0 = phi i32 [ %sroa.0.loaded, %sroa.0.taken ], [ %otherwise, %head ]
//! ```
//!
//! Branches to the block still lead to its head, but its successors' phis must name its last part.

use std::io::Write;

use irdb_ir::{Arg, BlockId, Id, InstId, NewId, NewOp, TokenId, Type};

use super::{Lines, Printer, Respelled};
use crate::types::Spelled;

const TAKEN: &str = ".taken";
const AFTER: &str = ".after";
const LOADED: &str = ".loaded";

impl Printer<'_> {
    pub(super) fn find_guards(&mut self) {
        let guards =
            self.plan.added.iter().filter(|(_, new)| matches!(new.op, NewOp::Guarded { .. }));
        self.guards = guards.map(|(id, new)| (new.before, id)).collect();
        self.guards.sort_unstable();
    }

    /// A block as the source of a phi's value.
    pub(super) fn block_end(&self, out: &mut Vec<u8>, block: BlockId) {
        self.part_holding(out, self.body.terminator(block));
    }

    pub(super) fn is_split(&self, block: BlockId) -> bool {
        !self.guards.is_empty() && self.guard_above(self.body.terminator(block)).is_some()
    }

    /// The last guard before `inst` in its block.
    fn guard_above(&self, inst: InstId) -> Option<NewId> {
        let earlier = self.guards.partition_point(|&(guarded, _)| guarded < inst);
        let &(guarded, guard) = self.guards[..earlier].last()?;
        if self.body[guarded].block == self.body[inst].block { Some(guard) } else { None }
    }

    /// The part of its block in which `inst` starts.
    fn part_holding(&self, out: &mut Vec<u8>, inst: InstId) {
        match self.guard_above(inst) {
            Some(guard) => self.new_local(out, guard, AFTER),
            None => self.block(out, self.body[inst].block),
        }
    }

    pub(super) fn guarded(
        &self,
        lines: &mut Lines,
        id: NewId,
        condition: Arg,
        runs_if: bool,
        otherwise: Option<Arg>,
    ) {
        let new = &self.plan.added[id];
        lines.text.extend_from_slice(b"br ");
        self.typed(&mut lines.text, condition, &Type::Int(1));
        for target in if runs_if { [TAKEN, AFTER] } else { [AFTER, TAKEN] } {
            lines.text.extend_from_slice(b", label ");
            self.new_local(&mut lines.text, id, target);
        }
        lines.end_statement();

        self.label(lines, id, TAKEN);
        if otherwise.is_some() {
            self.new_local(&mut lines.text, id, LOADED);
            lines.text.extend_from_slice(b" = ");
        }
        self.repeat_instruction(&mut lines.text, new.before);
        lines.end_statement();
        lines.text.extend_from_slice(b"br label ");
        self.new_local(&mut lines.text, id, AFTER);
        lines.end_statement();

        self.label(lines, id, AFTER);
        let Some(otherwise) = otherwise else { return };
        let out = &mut lines.text;
        self.assign(out, id, "", "phi");
        _ = write!(out, "{} [ ", Spelled(&new.ty));
        self.new_local(out, id, LOADED);
        out.extend_from_slice(b", ");
        self.new_local(out, id, TAKEN);
        out.extend_from_slice(b" ], [ ");
        self.arg(out, otherwise, &new.ty);
        out.extend_from_slice(b", ");
        self.part_holding(out, new.before);
        out.extend_from_slice(b" ]");
        lines.end_statement();
    }

    fn label(&self, lines: &mut Lines, id: NewId, suffix: &str) {
        self.new_name(&mut lines.text, id, suffix);
        lines.text.push(b':');
        lines.end_label();
    }

    /// An instruction's own text from its opcode on, with its operands brought up to date.
    fn repeat_instruction(&self, out: &mut Vec<u8>, inst: InstId) {
        let (body, map, text) = (self.body, self.source.map, self.source.text);
        let bytes = map.bytes(body[inst].tokens);
        let mut done = match body.result(inst).and_then(|result| body[result].tokens.first()) {
            // The name is followed by `=`.
            Some(name) => map.tokens[TokenId::at(name.index() + 2)].range().start,
            None => bytes.start,
        };
        for operand in body.operands_of(inst).iter().filter(|operand| body.is_local(operand.value))
        {
            let spelled = map.tokens[operand.token].range();
            out.extend_from_slice(&text[done..spelled.start]);
            self.spell(out, operand.token, Respelled::Value(operand.value));
            done = spelled.end;
        }
        out.extend_from_slice(&text[done..bytes.end]);
    }
}
