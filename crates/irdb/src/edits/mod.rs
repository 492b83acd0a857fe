//! Edits by handle, gathered into a batch and applied as one change.

mod apply;
mod save;

use std::collections::BTreeMap;
use std::ops::Range;

use irdb_ir::{Dialect, TokenClass, Tokens};

use crate::{Callee, FileId, Function, FunctionId, Instruction, Operand, Value};

/// A batch of edits to one file, for [`crate::Database::apply`].
///
/// New text uses the names and numbers that the function has now, as the handles' `Display` gives
/// them. Unnamed values are renumbered afterwards if need be, and all other text stays byte for byte.
///
/// ```
/// use irdb::{Database, Edits};
///
/// let mut db = Database::new();
/// let text = "define i32 @f(i32 %0) {\n  %2 = add i32 %0, 0\n  %3 = mul i32 %2, 5\n  ret i32 %3\n}\n";
/// let file = db.add_text("example.ll", text)?;
/// let id = db.read().functions(file)?[0];
///
/// let mut edits = Edits::new(file);
/// db.read().inspect(id, |function| {
///     let add = function.instructions().next().unwrap();
///     edits.replace_uses(add.result().unwrap(), add.operand(0).unwrap());
///     edits.delete(add);
/// })?;
/// db.apply(edits)?;
///
/// let mut written = Vec::new();
/// db.read().write_file(file, &mut written)?;
/// assert_eq!(written, b"define i32 @f(i32 %0) {\n  %2 = mul i32 %0, 5\n  ret i32 %2\n}\n");
/// # Ok::<(), irdb::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "edits do nothing until `Database::apply` is given them"]
pub struct Edits {
    file: FileId,
    functions: BTreeMap<FunctionId, FunctionEdits>,
    declarations: Vec<String>,
    /// The first edit that made no sense. It is reported when the batch is applied.
    mistake: Option<String>,
}

#[derive(Clone, Debug, Default)]
struct FunctionEdits {
    /// Of the text that the offsets are in.
    text_hash: u64,
    splices: Vec<Splice>,
    /// Where each instruction to delete starts.
    deletions: Vec<usize>,
    /// How many names have been tried for new values.
    names: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Splice {
    /// A statement, before the instruction that starts at the offset.
    Before(usize, String),
    /// A statement, after the instruction that has these bytes.
    After(Range<usize>, String),
    Replace(Range<usize>, String),
}

/// What an operand becomes: a [`Value`] of the same function, or text such as `7`, `null`, `@table`
/// or a name from [`Edits::fresh_name`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    text: String,
    /// The function that alone can use it.
    home: Option<FunctionId>,
}

impl From<Value<'_>> for Replacement {
    fn from(value: Value<'_>) -> Self {
        Replacement { text: value.to_string(), home: value.local().map(|_| value.function().id()) }
    }
}

impl From<&str> for Replacement {
    fn from(text: &str) -> Self {
        Replacement { text: text.into(), home: None }
    }
}

impl From<String> for Replacement {
    fn from(text: String) -> Self {
        Replacement { text, home: None }
    }
}

impl Edits {
    /// An empty batch for a file.
    pub fn new(file: FileId) -> Self {
        Edits { file, functions: BTreeMap::new(), declarations: Vec::new(), mistake: None }
    }

    /// Whether it has no edits.
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.declarations.is_empty() && self.mistake.is_none()
    }

    /// Changes the value of one operand. The type that the text spells before it stays.
    pub fn replace_operand(&mut self, operand: Operand<'_>, by: impl Into<Replacement>) {
        let function = operand.instruction().function();
        let Replacement { text, home } = by.into();
        let tokens = operand.written().tokens;
        if home.is_some_and(|home| home != function.id()) {
            self.refuse(function, format!("`{text}` is a value of another function"));
        } else if tokens.is_empty() {
            self.refuse(
                function,
                "an `undef` cannot be replaced alone; replace its instruction".into(),
            );
        } else {
            self.of(function).splices.push(Splice::Replace(bytes(function, tokens), text));
        }
    }

    /// Changes every use of a value by an instruction. Debug records go on describing the old one.
    pub fn replace_uses(&mut self, value: Value<'_>, by: impl Into<Replacement>) {
        let by = by.into();
        for operand in value.uses() {
            self.replace_operand(operand, by.clone());
        }
    }

    /// Makes a call go to the function with this symbol. The call keeps its arguments and attributes.
    ///
    /// In SIL, a call of a closure is refused, since no function has its type: use [`Edits::replace`].
    /// So are inline assembly and `callbr` in LLVM IR, which [`Edits::declare_like`] refuses too.
    pub fn replace_callee(&mut self, call: Instruction<'_>, name: &str) {
        let function = call.function();
        let Some(symbol) = self.symbol_for(call, name) else { return };
        let Some(callee) = call.operands().next() else { return };
        let fresh_name = self.fresh_name(function);
        let Some(editing) = self.editing(function) else { return };
        let reference = editing.callee_reference(&text(call), &symbol, &fresh_name);
        if let Some(statement) = reference.statement {
            // The statement spells the callee's type, as a declaration does.
            if self.declaration_for(call, &symbol).is_none() {
                return;
            }
            self.insert_before(call, &statement);
        }
        self.replace_operand(callee, reference.operand);
    }

    /// Adds one instruction, given as text. Several before the same one keep the order of these calls.
    ///
    /// It takes the debug location or scope of `next` where its compiler demands one. If `next` has
    /// no location, as an `alloca` does not, that is line 0 of the function.
    pub fn insert_before(&mut self, next: Instruction<'_>, instruction: &str) {
        let statement = self.complete(instruction, next);
        let start = bytes(next.function(), next.data().tokens).start;
        self.of(next.function()).splices.push(Splice::Before(start, statement));
    }

    /// The same, after an instruction that is not a terminator.
    pub fn insert_after(&mut self, previous: Instruction<'_>, instruction: &str) {
        let function = previous.function();
        if previous == previous.block().terminator() {
            return self.refuse(function, format!("nothing can follow `{previous}` in its block"));
        }
        let statement = self.complete(instruction, previous);
        self.of(function)
            .splices
            .push(Splice::After(bytes(function, previous.data().tokens), statement));
    }

    /// Puts another instruction in the place of one, such as a new terminator. Its text leaves out
    /// the `%name =`, since it takes over the old one's results.
    pub fn replace(&mut self, old: Instruction<'_>, instruction: &str) {
        let names: Vec<_> = old.results().map(|result| result.to_string()).collect();
        let named = match &names[..] {
            [] => instruction.to_owned(),
            [name] => format!("{name} = {instruction}"),
            _ => format!("({}) = {instruction}", names.join(", ")),
        };
        let statement = self.complete(&named, old);
        let function = old.function();
        self.of(function)
            .splices
            .push(Splice::Replace(bytes(function, old.data().tokens), statement));
    }

    /// Deletes an instruction that is not a terminator. The batch must leave no use of its results.
    pub fn delete(&mut self, instruction: Instruction<'_>) {
        let function = instruction.function();
        if instruction == instruction.block().terminator() {
            return self
                .refuse(function, format!("`{instruction}` ends its block; replace it instead"));
        }
        let start = bytes(function, instruction.data().tokens).start;
        self.of(function).deletions.push(start);
    }

    /// Adds a declaration, given as text, at the end of the file. This does nothing if the file or the
    /// batch already has that name.
    pub fn declare(&mut self, declaration: &str) {
        if !self.declarations.iter().any(|known| known == declaration) {
            self.declarations.push(declaration.into());
        }
    }

    /// The same, for a function with this symbol that takes and returns what `call` does.
    pub fn declare_like(&mut self, call: Instruction<'_>, name: &str) {
        let Some(symbol) = self.symbol_for(call, name) else { return };
        if let Some(declaration) = self.declaration_for(call, &symbol) {
            self.declare(&declaration);
        }
    }

    /// A name for a new value, with its `%`, that neither the function nor this batch has used.
    pub fn fresh_name(&mut self, function: Function<'_>) -> String {
        let sigil = dialect(function).spelling().sigil(TokenClass::Local);
        let taken = &function.body().names;
        let edits = self.of(function);
        loop {
            let name = format!("new_{}", edits.names);
            edits.names += 1;
            if !taken.contains(&name) {
                return format!("{sigil}{name}");
            }
        }
    }

    /// Adds a batch that was made apart, as by another job of a sweep. The two must edit different functions.
    pub fn append(&mut self, other: Edits) {
        self.mistake = self.mistake.take().or(other.mistake);
        for (function, edits) in other.functions {
            if self.functions.insert(function, edits).is_some() || function.file != self.file {
                self.mistake.get_or_insert(
                    "the batches are for different files, or edit the same function".into(),
                );
            }
        }
        for declaration in &other.declarations {
            self.declare(declaration);
        }
    }

    fn of(&mut self, function: Function<'_>) -> &mut FunctionEdits {
        let text_hash = function.db.source(function.input).1.hash;
        let known = self.functions.get(&function.id());
        if function.id().file != self.file {
            self.refuse(function, "it is not in the batch's file".into());
        } else if known.is_some_and(|edits| edits.text_hash != text_hash) {
            self.refuse(function, "it changed while the batch was being made".into());
        }
        self.functions
            .entry(function.id())
            .or_insert_with(|| FunctionEdits { text_hash, ..FunctionEdits::default() })
    }

    fn refuse(&mut self, function: Function<'_>, why: String) {
        self.mistake.get_or_insert(format!("in `{}`: {why}", function.name()));
    }

    fn editing(&mut self, function: Function<'_>) -> Option<&'static dyn irdb_ir::Editing> {
        let editing = dialect(function).editing();
        if editing.is_none() {
            self.refuse(function, format!("{} cannot be edited", function.language()));
        }
        editing
    }

    fn complete(&mut self, instruction: &str, neighbour: Instruction<'_>) -> String {
        let function = neighbour.function();
        let Some(editing) = self.editing(function) else { return String::new() };
        let fresh_name = self.fresh_name(function);
        let statement = editing.complete_statement(instruction, &text(neighbour), &fresh_name);
        // Not every instruction has a debug location to give. The header makes up for that.
        let view = function.text_view();
        editing.complete_statement(&statement, view.text().of(function.body().header), &fresh_name)
    }

    fn declaration_for(&mut self, call: Instruction<'_>, symbol: &str) -> Option<String> {
        let declaration = self.editing(call.function())?.declaration_for(&text(call), symbol);
        if declaration.is_none() {
            let why = format!("no named function can have the type that `{call}` calls");
            self.refuse(call.function(), why);
        }
        declaration
    }

    /// How `call` would spell a callee of this name.
    fn symbol_for(&mut self, call: Instruction<'_>, name: &str) -> Option<String> {
        let function = call.function();
        if call.callee().is_none() {
            self.refuse(function, format!("`{call}` is not a call"));
            return None;
        }
        if is_only_for_its_callee(call) {
            self.refuse(function, format!("no ordinary function can be the callee of `{call}`"));
            return None;
        }
        let Some(spelled) = dialect(function).spelling().spell(name, TokenClass::Global) else {
            self.refuse(function, format!("`{name}` cannot be the name of a function"));
            return None;
        };
        Some(format!("{}{spelled}", dialect(function).spelling().sigil(TokenClass::Global)))
    }
}

/// LLVM allows `callbr`, and the `elementtype` of assembly's arguments, for no ordinary function.
fn is_only_for_its_callee(call: Instruction<'_>) -> bool {
    let is_assembly = matches!(
        call.callee(),
        Some(Callee::Indirect(callee)) if callee.to_string().starts_with("asm ")
    );
    is_assembly || call.opcode() == "callbr"
}

fn dialect(function: Function<'_>) -> &'static dyn Dialect {
    function.language().dialect()
}

fn bytes(function: Function<'_>, tokens: Tokens) -> Range<usize> {
    function.text_view().text().map.bytes(tokens)
}

fn text(instruction: Instruction<'_>) -> Vec<u8> {
    instruction.function().text_view().text().of(instruction.data().tokens).to_vec()
}
