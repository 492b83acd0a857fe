//! Prints a plan as changes to a function's text.
//!
//! New values get names. Unnamed ones are numbered again without gaps, which LLVM before 18 demands.

mod debug;
mod guard;
mod names;
mod statement;

use irdb_ir::{
    Arg, BlockId, Body, DebugKind, EdgeId, FunctionText, Id, InstId, Lists, Module, Namespace,
    NewId, NewOp, Op, Plan, Printed, Table, TextEditor, TokenId, ValueId, cancellation,
};
use rustc_hash::FxHashMap;

use self::names::{first_free_suffix, local_number};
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

/// A name within an instruction that has to be spelled anew.
#[derive(Clone, Copy)]
enum Respelled {
    Value(ValueId),
    BranchTarget(BlockId),
    PhiSource(BlockId),
}

/// New statements and labels. Their ends are kept apart, because a copied constant may hold any byte.
#[derive(Default)]
struct Lines {
    text: Vec<u8>,
    ends: Vec<LineEnd>,
}

struct LineEnd {
    offset: usize,
    is_label: bool,
}

impl Lines {
    fn end_statement(&mut self) {
        self.ends.push(LineEnd { offset: self.text.len(), is_label: false });
    }

    fn end_label(&mut self) {
        self.ends.push(LineEnd { offset: self.text.len(), is_label: true });
    }

    /// Moves all the lines into the text, before the statement at `offset`.
    fn insert(&mut self, editor: &mut TextEditor<'_>, offset: usize, indent: &[u8]) {
        let mut start = 0;
        for end in &self.ends {
            let indent = if end.is_label { b"" } else { indent };
            editor.insert_statement(offset, indent, &self.text[start..end.offset]);
            start = end.offset;
        }
        self.ends.clear();
        self.text.clear();
    }
}

struct Printer<'a> {
    source: FunctionText<'a>,
    body: &'a Body,
    plan: &'a Plan,
    types: &'a Types,
    module: &'a dyn Module,
    values: Table<ValueId, Fate>,
    block_numbers: Table<BlockId, Option<u32>>,
    /// The number in the first new name.
    first_suffix: u64,
    /// Each [`NewOp::Guarded`] with the instruction that it guards, in text order.
    guards: Vec<(InstId, NewId)>,
    printed: Printed,
    records: FxHashMap<InstId, debug::Record<'a>>,
}

pub fn print(
    source: FunctionText<'_>,
    body: &Body,
    plan: &Plan,
    types: &Types,
    module: &dyn Module,
) -> Printed {
    let mut printer = Printer {
        source,
        body,
        plan,
        types,
        module,
        values: Table::filled(body.values.len(), Fate::Same),
        block_numbers: Table::filled(body.blocks.len(), None),
        first_suffix: first_free_suffix(body, plan.added.len()),
        guards: Vec::new(),
        printed: Printed::default(),
        records: FxHashMap::default(),
    };
    let mut is_removed = Table::filled(body.insts.len(), false);
    for &inst in &plan.removed {
        is_removed[inst] = true;
        if let Some(result) = body.result(inst) {
            printer.values[result] = Fate::Gone;
        }
    }
    for &(value, by) in &plan.replaced {
        printer.values[value] = Fate::Replaced(by);
    }
    printer.renumber();
    printer.find_guards();
    printer.read_records();
    printer.printed.text = printer.edit(&is_removed);
    printer.printed
}

/// What goes before each instruction: phis first, and otherwise in the plan's order.
fn additions(body: &Body, plan: &Plan) -> Lists<InstId, NewId> {
    let is_phi = |id: &NewId| matches!(plan.added[*id].op, NewOp::Phi(_));
    let phis = plan.added.ids().filter(is_phi);
    let others = plan.added.ids().filter(|id| !is_phi(id));
    Lists::group(body.insts.len(), phis.chain(others).map(|id| (plan.added[id].before, id)))
}

impl Printer<'_> {
    fn edit(&mut self, is_removed: &Table<InstId, bool>) -> Vec<u8> {
        let (body, map) = (self.body, self.source.map);
        let added = additions(body, self.plan);
        let mut editor = TextEditor::new(self.source.text, b";");
        let mut lines = Lines::default();
        let mut respelled = Vec::new();
        for param in &body.params {
            self.edit_definition(&mut editor, param.value);
        }
        for (id, block) in body.blocks.iter() {
            self.edit_label(&mut editor, id);
            let terminator = body.terminator(id);
            let indent = editor.indentation(map.bytes(body[terminator].tokens).start);
            for inst in block.insts.iter() {
                cancellation::poll();
                for &new in &added[inst] {
                    cancellation::poll();
                    self.statement(&mut lines, new);
                }
                if is_removed[inst] && body[inst].op == Op::Debug(DebugKind::Address) {
                    self.keep_variable(&mut lines, inst);
                }
                if !lines.ends.is_empty() {
                    let start = map.bytes(body[inst].tokens).start;
                    lines.insert(&mut editor, start, indent.unwrap_or(b"  "));
                }

                if !is_removed[inst] {
                    if let Some(result) = body.result(inst) {
                        self.edit_definition(&mut editor, result);
                    }
                    self.find_changed_operands(inst, &mut respelled);
                } else if inst == terminator
                    && let Some(normal) = block.edges.first()
                {
                    self.empty_invoke(&mut editor, inst, normal);
                } else {
                    editor.remove_statement(map.bytes(body[inst].tokens));
                    continue;
                }
                if let Op::Phi { sources } = body[inst].op {
                    for edge in &body.edges[sources] {
                        let source = edge.target;
                        if self.new_block_number(source).is_some() || self.is_split(source) {
                            respelled.push((edge.token, Respelled::PhiSource(source)));
                        }
                    }
                } else if inst == terminator {
                    for edge in &body.edges[block.edges] {
                        if self.new_block_number(edge.target).is_some() {
                            respelled.push((edge.token, Respelled::BranchTarget(edge.target)));
                        }
                    }
                }
                if !respelled.is_empty() {
                    self.respell(&mut editor, &mut respelled);
                }
            }
        }
        editor.finish()
    }

    fn find_changed_operands(&self, inst: InstId, respelled: &mut Vec<(TokenId, Respelled)>) {
        for operand in self.body.operands_of(inst) {
            if !matches!(self.values[operand.value], Fate::Same) {
                respelled.push((operand.token, Respelled::Value(operand.value)));
            }
        }
    }

    /// Replaces each of the tokens, and empties the list.
    fn respell(&self, editor: &mut TextEditor<'_>, respelled: &mut Vec<(TokenId, Respelled)>) {
        respelled.sort_unstable_by_key(|&(token, _)| token);
        for &(token, name) in respelled.iter() {
            self.spell(editor.replace(self.source.map.tokens[token].range()), token, name);
        }
        respelled.clear();
    }

    /// Writes what replaces a token. As in `i32%x`, the old one may have touched a word that the
    /// new one would run into.
    fn spell(&self, out: &mut Vec<u8>, token: TokenId, name: Respelled) {
        let is_in_word = |byte: Option<&u8>| byte.is_some_and(|&byte| is_name_byte(byte));
        if is_in_word(out.last()) {
            out.push(b' ');
        }
        match name {
            Respelled::Value(value) => self.arg(out, Arg::Value(value), self.body.type_of(value)),
            Respelled::BranchTarget(block) => self.block(out, block),
            Respelled::PhiSource(block) => self.block_end(out, block),
        }
        if is_in_word(self.source.text.get(self.source.map.tokens[token].range().end)) {
            out.push(b' ');
        }
    }

    /// An invoke gives way to one that does nothing, so that the CFG and every phi stay as they are.
    fn empty_invoke(&mut self, editor: &mut TextEditor<'_>, invoke: InstId, normal: EdgeId) {
        let map = self.source.map;
        // The edge is written `to label %block`.
        let to = TokenId::at(self.body.edges[normal].token.index() - 2);
        let call = map.bytes(self.body[invoke].tokens).start..map.tokens[to].range().start;
        editor.replace(call).extend_from_slice(b"invoke void @llvm.donothing() ");
        self.require(b"@llvm.donothing", "declare void @llvm.donothing()");
    }

    fn edit_definition(&self, editor: &mut TextEditor<'_>, value: ValueId) {
        if let Fate::Number(number) = self.values[value]
            && let Some(token) = self.body[value].tokens.first()
        {
            local_number(editor.replace(self.source.map.tokens[token].range()), number);
        }
    }

    /// A label, and the list of predecessors that LLVM prints after it.
    fn edit_label(&self, editor: &mut TextEditor<'_>, block: BlockId) {
        let Some(token) = self.body[block].label else { return };
        let label = self.source.map.tokens[token].range();
        if let Some(number) = self.new_block_number(block) {
            let out = editor.replace(label.clone());
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            out.push(b':');
        }
        let rest = &self.source.text[label.end..line_end(self.source.text, label.end)];
        if !rest.trim_ascii_start().starts_with(b"; preds = ") {
            return;
        }
        let mut is_quoted = false;
        for at in memchr::memchr2_iter(b'%', b'"', rest) {
            is_quoted ^= rest[at] == b'"';
            if is_quoted || rest[at] != b'%' {
                continue;
            }
            let len = rest[at + 1..].iter().take_while(|&&byte| is_name_byte(byte)).count();
            let old = decimal(&rest[at + 1..][..len]).and_then(|old| old.try_into().ok());
            if let Some(new) = old.and_then(|old| self.printed.new_number(old)) {
                let start = label.end + at;
                local_number(editor.replace(start..start + 1 + len), new);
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
}
