//! Prints a plan as changes to a function's text, with operand types if the function has them.

use std::ops::Range;

use irdb_ir::{
    Arg, Body, FunctionText, Id, InstId, New, NewId, NewOp, NowBorrowed, Op, OwnOp, Plan, Redirect,
    SourceMap, TextEditor, Type, ValueId, cancellation,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::comments::as_text;
use crate::listing::Listing;
use crate::lower::CallText;
use crate::statement::Statement;
use crate::text::range_in;
use crate::types::leading_type;

struct Printer<'a> {
    text: &'a str,
    listing: &'a Listing<'a>,
    map: &'a SourceMap,
    body: &'a Body,
    plan: &'a Plan,
    replaced: FxHashMap<ValueId, Arg>,
    /// No name in the text starts with it.
    prefix: String,
    has_operand_types: bool,
    /// Whether the text is from Swift 6.1 or later, which wants `borrowed .. from` after a guaranteed phi.
    names_lenders: bool,
}

struct Edit {
    bytes: Range<usize>,
    change: Change,
}

enum Change {
    Insert(String),
    Remove,
    Replace(String),
}

impl Edit {
    fn is_insertion(&self) -> bool {
        matches!(self.change, Change::Insert(_))
    }
}

/// Each of these instructions spells its operand's type in older text, and none does in newer.
fn has_operand_types(listing: &Listing<'_>) -> bool {
    let telling = listing.statements().find(|statement| {
        matches!(statement.opcode, "return" | "destroy_value" | "dealloc_stack" | "throw")
            && statement.rest.contains('%')
    });
    telling.is_none_or(|statement| statement.rest.contains(" : $"))
}

/// What each replaced value comes to, where its replacement is replaced in turn.
fn final_replacements(plan: &Plan) -> FxHashMap<ValueId, Arg> {
    let mut replaced: FxHashMap<_, _> = plan.replaced.iter().copied().collect();
    let mut chain = Vec::new();
    for &(first, _) in &plan.replaced {
        let mut last = Arg::Value(first);
        while let Arg::Value(value) = last
            && let Some(by) = replaced.remove(&value)
        {
            chain.push(value);
            last = by;
        }
        replaced.extend(chain.drain(..).map(|value| (value, last)));
    }
    replaced
}

pub fn print(source: FunctionText<'_>, body: &Body, plan: &Plan) -> Vec<u8> {
    let text = &*as_text(source.text);
    let listing = &Listing::new(text);
    let mut prefixes = (0..).map(|nth| format!("%capture{nth}_"));
    let has_operand_types = has_operand_types(listing);
    let printer = Printer {
        text,
        listing,
        map: source.map,
        body,
        plan,
        replaced: final_replacements(plan),
        prefix: prefixes.find(|prefix| !text.contains(prefix)).unwrap_or_default(),
        has_operand_types,
        names_lenders: !has_operand_types || listing.text().contains("= borrowed %"),
    };
    let mut edits = printer.edits();
    edits.sort_by_key(|edit| (edit.bytes.start, !edit.is_insertion()));
    // A switch and the block arguments that it feeds share one mention of its operand.
    edits.dedup_by(|later, first| {
        later.bytes == first.bytes && !later.is_insertion() && !first.is_insertion()
    });
    let mut editor = TextEditor::new(source.text, b"//");
    for Edit { bytes, change } in edits {
        cancellation::poll();
        match change {
            Change::Insert(statement) => {
                let indent = editor.indentation(bytes.start).unwrap_or(b"");
                editor.insert_statement(bytes.start, indent, statement.as_bytes());
            }
            Change::Remove => editor.remove_statement(bytes),
            Change::Replace(new) => editor.replace(bytes).extend(new.bytes()),
        }
    }
    editor.finish()
}

impl Printer<'_> {
    fn bytes(&self, inst: InstId) -> Range<usize> {
        self.map.bytes(self.body[inst].tokens)
    }

    fn parsed(&self, inst: InstId) -> Statement<'_> {
        self.listing.statement_at(self.listing.as_listed(self.bytes(inst).start))
    }

    /// Where the listing's text from the start of `first` to the end of `last` was written.
    fn written(&self, first: &str, last: &str) -> Range<usize> {
        let listed = self.listing.text();
        self.listing.as_written(range_in(listed, first).start..range_in(listed, last).end)
    }

    fn insert(&self, before: InstId, statement: String) -> Edit {
        // Swift wants a scope on every instruction of a function that has them.
        let location = self.parsed(before).location;
        let scope = location.rfind(", scope ").map_or("", |at| &location[at..]);
        let start = self.bytes(before).start;
        Edit { bytes: start..start, change: Change::Insert(statement + scope) }
    }

    fn edits(&self) -> Vec<Edit> {
        let (body, plan, mut edits) = (self.body, self.plan, Vec::new());
        for (nth, now_borrowed) in plan.now_borrowed.iter().enumerate() {
            self.borrow_argument(now_borrowed, plan.added.len() + nth, &mut edits);
        }
        for (id, new) in plan.added.iter() {
            edits.push(self.insert(new.before, self.statement(id)));
        }
        let mut rewritten = FxHashSet::default();
        for &inst in &plan.removed {
            edits.push(Edit { bytes: self.bytes(inst), change: Change::Remove });
            rewritten.insert(inst);
        }
        for redirect in &plan.redirected {
            edits.extend(self.direct_call(redirect));
            rewritten.insert(redirect.call);
        }
        for inst in body.inst_ids().filter(|inst| !rewritten.contains(inst)) {
            cancellation::poll();
            for operand in body.operands_of(inst) {
                if self.replaced.contains_key(&operand.value) {
                    let change = Change::Replace(self.name(Arg::Value(operand.value)));
                    edits.push(Edit { bytes: self.map.tokens[operand.token].range(), change });
                }
            }
        }
        edits
    }

    /// Makes a block argument `@guaranteed`. If it needs a new name, that has the given number.
    fn borrow_argument(&self, now: &NowBorrowed, number: usize, edits: &mut Vec<Edit>) {
        let name = self.map.bytes(self.body[now.argument].tokens);
        let declared = &self.listing.text()[self.listing.as_listed(name.start)..];
        let Some((attributes, ty)) = declared.split_once('$') else { return };
        if let Some(at) = attributes.find("@owned") {
            let owned = &attributes[at..at + "@owned".len()];
            let change = Change::Replace("@guaranteed".into());
            edits.push(Edit { bytes: self.written(owned, owned), change });
        }
        if now.lenders.is_empty() || !self.names_lenders {
            return;
        }
        let Some(phi) = self.body.defining_inst(now.argument) else { return };
        let mut insts = self.body[self.body[phi].block].insts.iter();
        let Some(first) = insts.find(|&inst| !matches!(self.body[inst].op, Op::Phi { .. })) else {
            return;
        };
        // Its users keep its name, which now belongs to the `borrowed`.
        let (old, new) = (&self.text[name.clone()], format!("{}{number}", self.prefix));
        let phi = self.typed(new.clone(), leading_type(ty));
        let lenders: Vec<_> =
            now.lenders.iter().map(|&lender| self.name(Arg::Value(lender))).collect();
        edits.push(
            self.insert(first, format!("{old} = borrowed {phi} from ({})", lenders.join(", "))),
        );
        edits.push(Edit { bytes: name, change: Change::Replace(new) });
    }

    fn direct_call(&self, Redirect { call, closure, captures }: &Redirect) -> Option<Edit> {
        let called = CallText::parse(self.parsed(*call).rest)?;
        let made = CallText::parse(self.parsed(*closure).rest)?;
        let callee = self.name(Arg::Value(self.body.operands_of(*closure).last()?.value));
        let (_, own) = self.body.operands_of(*call).split_last()?;
        let own = own.iter().map(|operand| Arg::Value(operand.value));
        let arguments: Vec<_> =
            own.chain(captures.iter().copied()).map(|arg| self.name(arg)).collect();
        let generics =
            if made.generics.is_empty() { String::new() } else { format!("<{}>", made.generics) };
        let direct =
            format!("{callee}{generics}({}) : ${}", arguments.join(", "), made.type_text());
        let bytes = self.written(called.callee, called.type_text());
        Some(Edit { bytes, change: Change::Replace(direct) })
    }

    fn name(&self, arg: Arg) -> String {
        let arg = match arg {
            Arg::Value(value) => self.replaced.get(&value).copied().unwrap_or(arg),
            _ => arg,
        };
        match arg {
            Arg::Value(value) if self.body.is_local(value) => {
                self.text[self.map.bytes(self.body[value].tokens)].into()
            }
            Arg::New(id) => format!("{}{}", self.prefix, id.index()),
            _ => "undef".into(),
        }
    }

    fn typed(&self, name: String, ty: &str) -> String {
        let is_known = !ty.trim_start_matches('*').is_empty();
        if self.has_operand_types && is_known { format!("{name} : ${ty}") } else { name }
    }

    fn statement(&self, id: NewId) -> String {
        let New { before, op, ty, .. } = &self.plan.added[id];
        let NewOp::Own(op) = op else { return String::new() };
        let ty = if let Type::Opaque(ty) = ty { &**ty } else { "" };
        let value = |arg: Arg| self.typed(self.name(arg), ty);
        let address = |arg: Arg| self.typed(self.name(arg), &format!("*{ty}"));
        let own = self.name(Arg::New(id));
        match *op {
            OwnOp::Copy(from) => format!("{own} = copy_value {}", value(from)),
            OwnOp::MoveLexical(from) => format!("{own} = move_value [lexical] {}", value(from)),
            OwnOp::Destroy(dead) => format!("destroy_value {}", value(dead)),
            OwnOp::DestroyCallee => {
                let callee = self.body.operands_of(*before).last();
                let callee = callee.map_or(Arg::Undefined, |callee| Arg::Value(callee.value));
                let ty =
                    CallText::parse(self.parsed(*before).rest).map_or("", |call| call.type_text());
                format!("destroy_value {}", self.typed(self.name(callee), ty))
            }
            OwnOp::Slot { is_lexical: false } => format!("{own} = alloc_stack ${ty}"),
            OwnOp::Slot { is_lexical: true } => format!("{own} = alloc_stack [lexical] ${ty}"),
            OwnOp::Fill { from, to, takes } => {
                let flag = if takes { "[take] " } else { "" };
                format!("copy_addr {flag}{} to [init] {}", self.name(from), address(to))
            }
            OwnOp::Empty(slot) => format!("destroy_addr {}", address(slot)),
            OwnOp::Free(slot) => format!("dealloc_stack {}", address(slot)),
        }
    }
}
