//! Prints a plan as changes to a function's text.
//!
//! New values get names. Unnamed ones are numbered again without gaps, which LLVM before 18 demands.

mod debug;
mod statement;

use std::io::Write;

use irdb_ir::*;

use crate::lexer::{decimal, is_name_byte, line_end};
use crate::syntax::symbol_key;
use crate::types::Types;

/// What has become of a value.
#[derive(Clone, Copy)]
enum Fate {
    Same,
    Number(u32),
    Replaced(Arg),
    Gone,
}

struct Printer<'a> {
    source: FunctionText<'a>,
    body: &'a Body,
    plan: &'a Plan,
    types: &'a Types,
    module: &'a dyn Module,
    values: Table<ValueId, Fate>,
    block_numbers: Table<BlockId, Option<u32>>,
    /// The suffix of the first new name.
    first_suffix: u64,
    printed: Printed,
    records: rustc_hash::FxHashMap<InstId, debug::Record<'a>>,
}

const NAME_MARK: &str = "sroa.";

pub fn print(
    source: FunctionText<'_>,
    body: &Body,
    plan: &Plan,
    types: &Types,
    module: &dyn Module,
) -> Printed {
    let suffix =
        |value: &Value| decimal(body.name(value.name).rsplit_once(NAME_MARK)?.1.as_bytes());
    let blocks = body
        .blocks
        .values()
        .filter_map(|block| decimal(body.name(block.name).rsplit_once(NAME_MARK)?.1.as_bytes()));
    let taken = body
        .names
        .contains(NAME_MARK)
        .then(|| body.values.values().filter_map(suffix).chain(blocks).max())
        .flatten();
    let mut printer = Printer {
        source,
        body,
        plan,
        types,
        module,
        values: Table::filled(body.values.len(), Fate::Same),
        block_numbers: Table::filled(body.blocks.len(), None),
        first_suffix: taken.map_or(0, |last| last.saturating_add(1)),
        printed: Printed::default(),
        records: Default::default(),
    };
    let mut is_removed = Table::filled(body.insts.len(), false);
    for &inst in &plan.removed {
        is_removed[inst] = true;
        body[inst].results.iter().for_each(|value| printer.values[value] = Fate::Gone);
    }
    plan.replaced.iter().for_each(|&(value, by)| printer.values[value] = Fate::Replaced(by));
    printer.renumber();
    printer.printed.text = printer.edit(&is_removed);
    printer.printed
}

impl Printer<'_> {
    fn renumber(&mut self) {
        let (body, renumbered) = (self.body, &mut self.printed.renumbered);
        let mut next = |name: Name| {
            let Name::Number(old) = name else { return None };
            renumbered.push((old, renumbered.len() as u32));
            Some(renumbered.len() as u32 - 1)
        };
        let mut params = Some(body.params.iter().map(|param| param.value));
        for (id, block) in body.blocks.iter() {
            let mut number = |value: ValueId, next: &mut dyn FnMut(Name) -> Option<u32>| {
                if let (Fate::Same, Name::Number(old)) = (self.values[value], body[value].name) {
                    self.values[value] = next(body[value].name)
                        .filter(|&new| new != old)
                        .map_or(Fate::Same, Fate::Number);
                }
            };
            params.take().into_iter().flatten().for_each(|param| number(param, &mut next));
            self.block_numbers[id] = next(block.name);
            block
                .insts
                .iter()
                .flat_map(|inst| body[inst].results.iter())
                .for_each(|result| number(result, &mut next));
        }
        renumbered.sort_unstable();
    }

    fn edit(&mut self, is_removed: &Table<InstId, bool>) -> Vec<u8> {
        let (body, plan, map) = (self.body, self.plan, self.source.map);
        let is_phi = |(_, new): &(NewId, &New)| matches!(new.op, NewOp::Phi(_));
        let phis_first = plan
            .added
            .iter()
            .filter(is_phi)
            .chain(plan.added.iter().filter(|entry| !is_phi(entry)));
        let added = Lists::group(body.insts.len(), phis_first.map(|(id, new)| (new.before, id)));
        self.read_records();
        let mut editor = TextEditor::new(self.source.text, b";");
        let (mut lines, mut changes) = (Vec::new(), Vec::new());
        body.params.iter().for_each(|param| self.edit_definition(&mut editor, param.value));
        for (id, block) in body.blocks.iter() {
            self.edit_label(&mut editor, id);
            let indent = editor
                .indentation(map.bytes(body[body.terminator(id)].tokens).start)
                .unwrap_or(b"  ");
            for inst in block.insts.iter() {
                let bytes = map.bytes(body[inst].tokens);
                lines.clear();
                added[inst].iter().for_each(|&new| self.statement(&mut lines, new));
                if is_removed[inst] && body[inst].op == Op::Debug(DebugKind::Address) {
                    self.keep_variable(&mut lines, inst);
                }
                for line in
                    lines.split(|&byte| byte == statement::END).filter(|line| !line.is_empty())
                {
                    editor.insert_statement(bytes.start, indent, line);
                }
                changes.clear();
                if !is_removed[inst] {
                    body[inst]
                        .results
                        .iter()
                        .for_each(|result| self.edit_definition(&mut editor, result));
                    let changed = body
                        .operands_of(inst)
                        .iter()
                        .filter(|operand| !matches!(self.values[operand.value], Fate::Same));
                    changes.extend(changed.map(|operand| (operand.token, Ok(operand.value))));
                } else if let Some(first) = block.edges.first().filter(|_| body.is_terminator(inst))
                {
                    // An invoke gives way to one that does nothing, so that the CFG and every phi stay as they are.
                    let to =
                        map.tokens[TokenId::at(body.edges[first].token.index() - 2)].start as usize;
                    editor
                        .replace(bytes.start..to)
                        .extend_from_slice(b"invoke void @llvm.donothing() ");
                    self.require(b"@llvm.donothing", "declare void @llvm.donothing()");
                } else {
                    editor.remove_statement(bytes);
                    continue;
                }
                let edges = match body[inst].op {
                    Op::Phi { sources } => &body.edges[sources],
                    _ if body.is_terminator(inst) => &body.edges[block.edges],
                    _ => &[],
                };
                changes.extend(
                    edges
                        .iter()
                        .filter(|edge| self.new_block_number(edge.target).is_some())
                        .map(|edge| (edge.token, Err(edge.target))),
                );
                changes.sort_unstable_by_key(|change| change.0);
                for &(token, change) in &changes {
                    let out = editor.replace(map.tokens[token].range());
                    match change {
                        Ok(value) => self.arg(out, Arg::Value(value), body.type_of(value)),
                        Err(block) => self.block(out, block),
                    }
                }
            }
        }
        editor.finish()
    }

    fn new_block_number(&self, block: BlockId) -> Option<u32> {
        self.block_numbers[block].filter(|&new| Name::Number(new) != self.body[block].name)
    }

    fn edit_definition(&self, editor: &mut TextEditor<'_>, value: ValueId) {
        if let (Fate::Number(number), Some(token)) =
            (self.values[value], self.body[value].tokens.first())
        {
            local_number(editor.replace(self.source.map.tokens[token].range()), number);
        }
    }

    /// A label, and the list of predecessors that LLVM prints after it.
    fn edit_label(&self, editor: &mut TextEditor<'_>, block: BlockId) {
        let Some(label) = self.body[block].label.map(|token| self.source.map.tokens[token].range())
        else {
            return;
        };
        if let Some(number) = self.new_block_number(block) {
            _ = write!(editor.replace(label.clone()), "{number}:");
        }
        let rest = &self.source.text[label.end..line_end(self.source.text, label.end)];
        if !rest.trim_ascii_start().starts_with(b"; preds = ") {
            return;
        }
        for sigil in memchr::memchr_iter(b'%', rest) {
            let len = rest[sigil + 1..].iter().take_while(|&&byte| is_name_byte(byte)).count();
            let old = decimal(&rest[sigil + 1..][..len]).and_then(|old| old.try_into().ok());
            if let Some(new) = old.and_then(|old| self.printed.new_number(old)) {
                local_number(editor.replace(label.end + sigil..label.end + sigil + 1 + len), new);
            }
        }
    }

    fn require(&mut self, name: &[u8], declaration: &'static str) {
        if self.module.signature(symbol_key(Namespace::Global, name)).is_none()
            && !self.printed.declarations.contains(&declaration)
        {
            self.printed.declarations.push(declaration);
        }
    }

    fn block(&self, out: &mut Vec<u8>, block: BlockId) {
        match (self.block_numbers[block], self.body[block].label) {
            (None, Some(label)) => {
                let label = self.source.of(Tokens::one(label));
                out.push(b'%');
                out.extend_from_slice(&label[..label.len() - 1]);
            }
            (number, _) => local_number(out, number.unwrap_or(0)),
        }
    }

    fn arg(&self, out: &mut Vec<u8>, arg: Arg, ty: &Type) {
        let constant: &[u8] = match (arg, ty) {
            (Arg::Value(value), _) => match (self.values[value], self.body[value].name) {
                (Fate::Replaced(by), _) => return self.arg(out, by, ty),
                (Fate::Gone, _) => b"poison",
                (Fate::Number(number), _) | (_, Name::Number(number)) => {
                    return local_number(out, number);
                }
                _ => self.source.of(self.body[value].tokens),
            },
            (Arg::New(id), _) => return self.new_name(out, id),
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

    fn new_name(&self, out: &mut Vec<u8>, id: NewId) {
        const MAX_STEM: usize = 40;
        out.push(b'%');
        if let Some(name @ Name::Text { .. }) =
            self.plan.added[id].named_after.map(|value| self.body[value].name)
        {
            let name = self.body.name(name);
            if name.len() <= MAX_STEM
                && name.bytes().all(is_name_byte)
                && !name.starts_with(|c: char| c.is_ascii_digit())
            {
                out.extend_from_slice(name.as_bytes());
                out.push(b'.');
            }
        }
        out.extend_from_slice(NAME_MARK.as_bytes());
        out.extend_from_slice(
            itoa::Buffer::new()
                .format(self.first_suffix.wrapping_add(id.index() as u64))
                .as_bytes(),
        );
    }
}

fn local_number(out: &mut Vec<u8>, number: u32) {
    out.push(b'%');
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
