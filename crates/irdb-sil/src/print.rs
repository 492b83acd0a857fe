//! Prints a plan as changes to a function's text, with operand types if the function has them.

use std::ops::Range;

use irdb_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lines::{Statement, statements};
use crate::lower::CallText;
use crate::text::{as_text, range_in};

struct Printer<'a> {
    text: &'a str,
    map: &'a SourceMap,
    body: &'a Body,
    plan: &'a Plan,
    replaced: FxHashMap<ValueId, Arg>,
    /// No name in the text starts with it.
    prefix: String,
    has_operand_types: bool,
}

enum Edit {
    Insert(NewId),
    Remove,
    Replace(String),
}

pub fn print(source: FunctionText<'_>, body: &Body, plan: &Plan) -> Vec<u8> {
    let (text, map) = (&*as_text(source.text), source.map);
    let prefix = (0..)
        .map(|nth| format!("%capture{nth}_"))
        .find(|prefix| !text.contains(prefix))
        .unwrap_or_default();
    // Each of these instructions spells its operand's type in older text, and none does in newer.
    let is_typed = |statement: Statement<'_>| {
        matches!(statement.opcode, "return" | "destroy_value" | "dealloc_stack" | "throw")
            .then(|| statement.rest.contains(" : $"))
    };
    let has_operand_types = statements(text).find_map(is_typed).unwrap_or(true);
    let printer = Printer {
        text,
        map,
        body,
        plan,
        replaced: plan.replaced.iter().copied().collect(),
        prefix,
        has_operand_types,
    };
    let mut edits = printer.edits();
    edits.sort_by_key(|(bytes, edit)| (bytes.start, !matches!(edit, Edit::Insert(_))));
    // A switch and the block arguments that it feeds share one mention of its operand.
    edits.dedup_by(|later, first| {
        later.0 == first.0
            && !matches!(later.1, Edit::Insert(_))
            && !matches!(first.1, Edit::Insert(_))
    });
    let mut editor = TextEditor::new(source.text, b"//");
    for (bytes, edit) in edits {
        match edit {
            Edit::Insert(id) => editor.insert_statement(
                bytes.start,
                editor.indentation(bytes.start).unwrap_or(b""),
                printer.statement(id).as_bytes(),
            ),
            Edit::Remove => editor.remove_statement(bytes),
            Edit::Replace(new) => editor.replace(bytes).extend(new.bytes()),
        }
    }
    editor.finish()
}

impl Printer<'_> {
    fn bytes(&self, inst: InstId) -> Range<usize> {
        self.map.bytes(self.body[inst].tokens)
    }

    fn parsed(&self, inst: InstId) -> Statement<'_> {
        statements(&self.text[self.bytes(inst)]).next().unwrap_or_default()
    }

    fn edits(&self) -> Vec<(Range<usize>, Edit)> {
        let (body, plan) = (self.body, self.plan);
        let start = |inst| self.bytes(inst).start..self.bytes(inst).start;
        let mut edits: Vec<_> =
            plan.added.iter().map(|(id, new)| (start(new.before), Edit::Insert(id))).collect();
        edits.extend(plan.removed.iter().map(|&inst| (self.bytes(inst), Edit::Remove)));
        edits.extend(plan.redirected.iter().filter_map(|redirect| self.direct_call(redirect)));
        let is_rewritten: FxHashSet<_> = plan
            .removed
            .iter()
            .copied()
            .chain(plan.redirected.iter().map(|redirect| redirect.call))
            .collect();
        for operand in body
            .inst_ids()
            .filter(|inst| !is_rewritten.contains(inst))
            .flat_map(|inst| body.operands_of(inst))
        {
            if self.replaced.contains_key(&operand.value) {
                edits.push((
                    self.map.tokens[operand.token].range(),
                    Edit::Replace(self.name(Arg::Value(operand.value))),
                ));
            }
        }
        for name_end in
            plan.now_borrowed.iter().map(|now| self.map.bytes(body[now.argument].tokens).end)
        {
            let attributes = self.text[name_end..].split('$').next().unwrap_or("");
            edits.extend(attributes.find("@owned").map(|at| {
                (name_end + at..name_end + at + "@owned".len(), Edit::Replace("@guaranteed".into()))
            }));
        }
        edits
    }

    fn direct_call(
        &self,
        Redirect { call, closure, captures }: &Redirect,
    ) -> Option<(Range<usize>, Edit)> {
        let (called, made) = (
            CallText::parse(self.parsed(*call).rest)?,
            CallText::parse(self.parsed(*closure).rest)?,
        );
        let (callee, own) =
            (self.body.operands_of(*closure).last()?, self.body.operands_of(*call).split_last()?.1);
        let arguments: Vec<_> = own
            .iter()
            .map(|operand| Arg::Value(operand.value))
            .chain(captures.iter().copied())
            .map(|arg| self.name(arg))
            .collect();
        let generics =
            if made.generics.is_empty() { String::new() } else { format!("<{}>", made.generics) };
        let direct = format!(
            "{}{generics}({}) : ${}",
            self.name(Arg::Value(callee.value)),
            arguments.join(", "),
            made.type_text()
        );
        Some((
            range_in(self.text, called.callee).start..range_in(self.text, called.type_text()).end,
            Edit::Replace(direct),
        ))
    }

    fn name(&self, mut arg: Arg) -> String {
        while let Arg::Value(value) = arg
            && let Some(&by) = self.replaced.get(&value)
        {
            arg = by;
        }
        match arg {
            Arg::Value(value) if self.body.is_local(value) => {
                self.text[self.map.bytes(self.body[value].tokens)].into()
            }
            Arg::New(id) => format!("{}{}", self.prefix, id.index()),
            _ => "undef".into(),
        }
    }

    fn statement(&self, id: NewId) -> String {
        let New { before, op, ty, .. } = &self.plan.added[id];
        let ty = if let Type::Opaque(ty) = ty { &**ty } else { "" };
        let typed = |arg: Arg, star: &str| {
            if self.has_operand_types && !ty.is_empty() {
                format!("{} : ${star}{ty}", self.name(arg))
            } else {
                self.name(arg)
            }
        };
        let own = self.name(Arg::New(id));
        let NewOp::Own(op) = op else { return String::new() };
        let statement = match *op {
            OwnOp::Copy(value) => format!("{own} = copy_value {}", typed(value, "")),
            OwnOp::MoveLexical(value) => {
                format!("{own} = move_value [lexical] {}", typed(value, ""))
            }
            OwnOp::Destroy(value) => format!("destroy_value {}", typed(value, "")),
            OwnOp::DestroyCallee => {
                let callee = self
                    .body
                    .operands_of(*before)
                    .last()
                    .map_or(Arg::Undefined, |callee| Arg::Value(callee.value));
                let spelled =
                    CallText::parse(self.parsed(*before).rest).filter(|_| self.has_operand_types);
                format!(
                    "destroy_value {}{}",
                    self.name(callee),
                    spelled.map_or(String::new(), |call| format!(" : ${}", call.type_text()))
                )
            }
            OwnOp::Slot => format!("{own} = alloc_stack ${ty}"),
            OwnOp::Fill { from, to, takes } => format!(
                "copy_addr {}{} to [init] {}",
                if takes { "[take] " } else { "" },
                self.name(from),
                typed(to, "*")
            ),
            OwnOp::Empty(slot) => format!("destroy_addr {}", typed(slot, "*")),
            OwnOp::Free(slot) => format!("dealloc_stack {}", typed(slot, "*")),
        };
        // Swift wants a scope on every instruction of a function that has them.
        statement
            + self
                .parsed(*before)
                .location
                .rfind(", scope ")
                .map_or("", |at| &self.parsed(*before).location[at..])
    }
}
