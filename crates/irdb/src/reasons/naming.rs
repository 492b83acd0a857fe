//! Instructions, variables and functions as a sentence names them: in the terms of the source.

use irdb_analysis::costs::nearby_uses;
use irdb_costs::scope::is_toolchain;
use irdb_engine::Need;
use irdb_ir::{DebugKind, Id, InstId, Meaning, Op, Places, SymbolKey, ValueId, VariablePart};
use irdb_store::File;

use crate::engine::{Computed, Input, Key, Rule};
use crate::queries::{self, Db};
use crate::view::View;
use crate::{Callee, FileId, Frame, FunctionId, Instruction, InstructionKey, Language, Value};

pub(super) const UNNAMED: &str = "a function";

/// How an instruction's place is given. Without debug information, it is its line in the IR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Citing {
    /// Its line in the source program, and that in the IR.
    IrLines,
    /// Its line in the source program alone.
    SourceLines,
}

#[derive(Default)]
pub(super) struct Citation {
    /// Such as "the call of `parse`".
    subject: String,
    /// Such as " at main.c:12", with the space.
    pub line: String,
}

impl Citation {
    pub fn whole(&self) -> String {
        format!("{}{}", self.subject, self.line)
    }
}

pub(super) struct Names<'v, 'a> {
    pub view: &'v View<'a>,
    pub citing: Citing,
}

impl<'a> Names<'_, 'a> {
    /// `None` for a place that a user handed in from another function, or from before an edit.
    pub fn own(&self, place: InstructionKey) -> Option<Instruction<'a>> {
        if place.function == self.view.id { self.view.handle().instruction(place) } else { None }
    }

    pub fn cite(&self, place: InstructionKey) -> Citation {
        match self.own(place) {
            Some(instruction) => {
                Citation { subject: self.subject(instruction), line: self.line(instruction) }
            }
            None => Citation { subject: "an instruction".into(), line: String::new() },
        }
    }

    fn subject(&self, instruction: Instruction<'_>) -> String {
        let noun = match instruction.data().op {
            Op::Load(_) => "read",
            Op::Store(_) => "write",
            Op::Copy(_) => "copy",
            Op::Fill(_) => "fill",
            Op::Alloc(_) => "allocation",
            Op::Free => "deallocation",
            Op::Compare(..) => "comparison",
            Op::Phi { .. } | Op::Select => "choice",
            Op::Offset { .. } | Op::Field { .. } => "address arithmetic",
            Op::Closure { .. } => "closure",
            Op::Retain => "retain",
            Op::Release => "release",
            Op::Return => "return",
            Op::Unshare => {
                let text = self.view.text().of(instruction.data().tokens);
                let method = self
                    .view
                    .file
                    .symbols
                    .reader
                    .debug_info()
                    .inlined_method(text, &self.view.module);
                return method.map_or("the mutation".into(), |method| format!("the `{method}`"));
            }
            Op::Call(call) if call.callee.is_none() && self.calls_local_value(instruction) => {
                "indirect call"
            }
            Op::Call(call) => {
                // The index has most names, which spares reading the function's syntax.
                let known = call
                    .callee
                    .and_then(|callee| function_name(self.view.db, self.view.id.file, callee));
                return match known {
                    Some(name) => format!("the call of {name}"),
                    None => self.unlisted_call(instruction),
                };
            }
            _ => return format!("the `{}`", instruction.opcode()),
        };
        format!("the {noun}")
    }

    /// In LLVM IR the body tells, which spares reading the function's syntax.
    fn calls_local_value(&self, call: Instruction<'_>) -> bool {
        let body = call.function().body();
        let callee = body.operands_of(call.id).first();
        self.view.file.language == Language::Llvm
            && callee.is_some_and(|it| body.is_local(it.value))
    }

    fn unlisted_call(&self, call: Instruction<'_>) -> String {
        match call.callee() {
            Some(Callee::Defined(callee)) => {
                format!("the call of {}", name_of(self.view.db, callee.id()))
            }
            Some(Callee::Declared(symbol)) => format!("the call of `{symbol}`"),
            Some(Callee::Indirect(_)) => "the indirect call".into(),
            None => format!("the `{}`", call.opcode()),
        }
    }

    fn line(&self, instruction: Instruction<'_>) -> String {
        let tokens = instruction.data().tokens;
        let in_ir = self.view.line(tokens);
        let frames = self.view.frames(tokens);
        let own = frames.iter().find(|frame| !is_library_source(frame));
        match (own.or(frames.last()), self.citing) {
            (None, _) => format!(" on line {in_ir} of the IR"),
            (Some(Frame { file, line, .. }), Citing::SourceLines) => format!(" at {file}:{line}"),
            (Some(Frame { file, line, .. }), Citing::IrLines) => {
                format!(" at {file}:{line} (IR line {in_ir})")
            }
        }
    }

    /// The variable that a store writes to.
    pub fn written_variable(&self, store: InstructionKey) -> Option<String> {
        self.variable(self.own(store)?.address()?.object()?.id)
    }

    /// The variable at an address, in backticks. Where the function has no source lines, the IR's
    /// name stands in. Where it has, an object without a variable is a temporary, and has no name.
    pub fn variable(&self, address: ValueId) -> Option<String> {
        let body = self.view.handle().body();
        if address.index() >= body.values.len() || !body.is_local(address) {
            return None;
        }
        let reader = &self.view.file.symbols.reader;
        if let Some(record) = self.record(address) {
            let whole = VariablePart { record: body[record].tokens, bytes: None };
            if let Some(found) = self.view.variable(whole) {
                return Some(format!("`{}`", found.name));
            }
        }
        let header = &self.view.text().of(body.header);
        let described = reader.debug_info().describes_variables(header, &self.view.module);
        let has_variables = described.unwrap_or_else(|| {
            let made = Value::new(self.view.handle(), address).definition();
            made.is_none_or(|made| !self.view.all_frames(made.data().tokens).is_empty())
        });
        if has_variables { None } else { Some(body.quote(address)) }
    }

    /// The least inlined instruction that says which variable lives at an address. A variable of
    /// inlined library code would pass for one of the user's, so those are left out.
    fn record(&self, address: ValueId) -> Option<InstId> {
        let body = self.view.handle().body();
        let mut records = Vec::new();
        let mut may_be_pointed_to = body.places == Places::Paths;
        if let Some((inst, Op::Alloc(allocation))) = body.defining_op(address) {
            // A heap object goes by the name of a pointer to it.
            may_be_pointed_to |= !allocation.region.is_stack();
            if allocation.is_named {
                records.push(inst);
            }
        }
        let uses = queries::def_use(self.view.db, self.view.function);
        for inst in nearby_uses(body, uses, address) {
            match body[inst].op {
                Op::Debug(DebugKind::Address) => records.push(inst),
                Op::Debug(DebugKind::Value) if may_be_pointed_to => records.push(inst),
                _ => {}
            }
        }
        let inlining_depth = |&record: &InstId| {
            let frames = self.view.all_frames(body[record].tokens);
            let is_foreign = frames.len() > 1 && is_library_source(&frames[0]);
            if is_foreign { None } else { Some((frames.len(), record)) }
        };
        Some(records.iter().filter_map(inlining_depth).min()?.1)
    }
}

/// Whether a place is in the toolchain's sources, a system header or a downloaded package.
pub(super) fn is_library_source(frame: &Frame) -> bool {
    const DOWNLOADS: [&str; 3] = ["cargo/registry/", "cargo/git/", ".build/checkouts/"];
    let path = frame.path();
    is_toolchain(&path) || DOWNLOADS.iter().any(|folder| path.to_string_lossy().contains(folder))
}

/// A function that a file declares or defines, in backticks.
pub(super) fn function_name(db: &Db, file: FileId, key: SymbolKey) -> Option<String> {
    Option::clone(&db.fetch(&QuotedName, (file, key)))
}

/// Demangling is slow, and many reasons name the same function.
#[derive(Clone, Hash)]
struct QuotedName;

impl Rule for QuotedName {
    type Subject = (FileId, SymbolKey);
    type Value = Option<String>;

    fn name(&self) -> &'static str {
        "quoted_name"
    }

    fn compute(
        &self,
        db: &Db,
        (file, key): Self::Subject,
        _: &[Need<Key>],
    ) -> Computed<Self::Value> {
        db.depend(Input::Declarations(file));
        let name = quoted_name(db.file(file), key);
        let heap_bytes = name.as_ref().map_or(0, String::capacity);
        Computed::hashed(name, heap_bytes)
    }
}

fn quoted_name(file: &File, key: SymbolKey) -> Option<String> {
    let mut symbol = file.symbol(key)?.1;
    if let Meaning::Alias { target, .. } = symbol.meaning {
        symbol = file.symbol(target)?.1;
    }
    let Meaning::Function { name, .. } = &symbol.meaning else { return None };
    let name =
        file.dialect().library().brief_name(name).unwrap_or_else(|| file.readable_name(symbol));
    Some(format!("`{name}`"))
}

/// A function of the program, in backticks.
pub(super) fn name_of(db: &Db, function: FunctionId) -> String {
    let Ok((_, segment)) = db.world.store.function(function) else { return UNNAMED.into() };
    let name = segment.function().and_then(|symbol| function_name(db, function.file, symbol.key));
    name.unwrap_or(UNNAMED.into())
}
