//! How values and blocks are spelled after a plan.

use irdb_ir::{Arg, BlockId, Body, Id, Name, NewId, Tokens, Type, ValueId};

use super::{Fate, Printer};
use crate::lexer::{decimal, is_name_byte};

/// Every new name holds this, followed by a number of its own.
const NAME_MARK: &str = "sroa.";

/// The first of `count` consecutive numbers that follow the mark in no name of `body`.
///
/// A new name may go on after its number, as `%x.sroa.3.at` does, so every mark in a name counts.
pub(super) fn first_free_suffix(body: &Body, count: usize) -> u64 {
    if !body.names.contains(NAME_MARK) {
        return 0;
    }
    let values = body.values.values().map(|value| value.name);
    let blocks = body.blocks.values().map(|block| block.name);
    let mut taken = Vec::new();
    for name in values.chain(blocks).filter(|name| matches!(name, Name::Text { .. })) {
        let name = body.name(name);
        let mut rest = name.as_bytes();
        while let Some(dot) = rest.iter().position(|&byte| byte == b'.') {
            let (before, after) = rest.split_at(dot + 1);
            if before.ends_with(NAME_MARK.as_bytes()) {
                let digits = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
                taken.extend(decimal(&after[..digits]));
            }
            rest = after;
        }
    }
    taken.sort_unstable();
    let mut first = 0;
    for number in taken {
        if number >= first + count as u64 {
            break;
        }
        first = number + 1;
    }
    first
}

#[inline]
pub(super) fn local_number(out: &mut Vec<u8>, number: u32) {
    out.push(b'%');
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

impl Printer<'_> {
    /// Numbers the unnamed values and blocks that remain, in text order and without gaps.
    pub(super) fn renumber(&mut self) {
        let body = self.body;
        for param in &body.params {
            self.renumber_value(param.value);
        }
        for (id, block) in body.blocks.iter() {
            if let Name::Number(old) = block.name {
                self.block_numbers[id] = Some(self.take_number(old));
            }
            for inst in block.insts.iter() {
                if let Some(result) = body.result(inst) {
                    self.renumber_value(result);
                }
            }
        }
        self.printed.renumbered.sort_unstable();
    }

    fn renumber_value(&mut self, value: ValueId) {
        if let (Fate::Same, Name::Number(old)) = (self.values[value], self.body[value].name) {
            let new = self.take_number(old);
            if new != old {
                self.values[value] = Fate::Number(new);
            }
        }
    }

    fn take_number(&mut self, old: u32) -> u32 {
        let new = self.printed.renumbered.len() as u32;
        self.printed.renumbered.push((old, new));
        new
    }

    /// A block's number, if that has changed.
    pub(super) fn new_block_number(&self, block: BlockId) -> Option<u32> {
        self.block_numbers[block].filter(|&new| Name::Number(new) != self.body[block].name)
    }

    /// A block as the target of a branch.
    pub(super) fn block(&self, out: &mut Vec<u8>, block: BlockId) {
        match (self.block_numbers[block], self.body[block].label) {
            (None, Some(label)) => {
                let label = self.source.of(Tokens::one(label));
                out.push(b'%');
                out.extend_from_slice(&label[..label.len() - 1]);
            }
            (number, _) => local_number(out, number.unwrap_or(0)),
        }
    }

    pub(super) fn arg(&self, out: &mut Vec<u8>, arg: Arg, ty: &Type) {
        let constant: &[u8] = match (arg, ty) {
            (Arg::Value(value), _) => match (self.values[value], self.body[value].name) {
                (Fate::Replaced(by), _) => return self.arg(out, by, ty),
                (Fate::Gone, _) => b"poison",
                (Fate::Number(number), _) | (_, Name::Number(number)) => {
                    return local_number(out, number);
                }
                _ => self.source.of(self.body[value].tokens),
            },
            (Arg::New(id), _) => return self.new_local(out, id, ""),
            (Arg::Undefined, _) => b"undef",
            (Arg::Zero | Arg::Int(0), Type::Int(1)) => b"false",
            (Arg::Int(_), Type::Int(1)) => b"true",
            (Arg::Int(number), _) => {
                return out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            }
            (Arg::Zero, Type::Int(_)) => b"0",
            (Arg::Zero, Type::Pointer(_)) => b"null",
            (Arg::Zero, _) => b"zeroinitializer",
        };
        out.extend_from_slice(constant);
    }

    /// An added instruction's result, or with a suffix one of the values and blocks that it needs.
    pub(super) fn new_local(&self, out: &mut Vec<u8>, id: NewId, suffix: &str) {
        out.push(b'%');
        self.new_name(out, id, suffix);
    }

    /// The same without its sigil.
    pub(super) fn new_name(&self, out: &mut Vec<u8>, id: NewId, suffix: &str) {
        const MAX_STEM: usize = 40;
        let model = self.plan.added[id].named_after.map(|value| self.body[value].name);
        if let Some(name @ Name::Text { .. }) = model {
            let stem = self.body.name(name);
            let needs_no_quotes = stem.bytes().all(is_name_byte)
                && !stem.starts_with(|first: char| first.is_ascii_digit());
            if stem.len() <= MAX_STEM && needs_no_quotes {
                out.extend_from_slice(stem.as_bytes());
                out.push(b'.');
            }
        }
        let number = self.first_suffix + id.index() as u64;
        out.extend_from_slice(NAME_MARK.as_bytes());
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        out.extend_from_slice(suffix.as_bytes());
    }
}
