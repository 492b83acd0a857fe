//! A function's stack frame, and the deepest chain of calls below it.

mod calls;
mod chains;
mod cycle;
mod own;

use std::sync::Arc;

pub(crate) use chains::Stacks;
use serde::{Deserialize, Serialize};

use self::chains::Cause;
use self::own::Target;
use crate::queries::{self, Db};
use crate::view::View;
use crate::words::spelled_as_in_json;
use crate::{Function, FunctionId, Result, Snapshot, Source, Span};

/// Every function on a long chain has a chain of its own, so whole ones would be quadratic.
const MAX_STEPS: usize = 128;

/// How much stack a function needs. Spills, saved registers and return addresses are not counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StackFrame {
    /// Its own frame, as [`Snapshot::frame_bytes`] gives it.
    pub bytes: u64,
    /// The bytes of the deepest chain that is known, its own among them. It is a bound if
    /// `unbounded` is empty.
    pub depth: u64,
    /// That chain, from the function itself, up to 128 steps.
    pub chain: Vec<ChainStep>,
    /// How many steps of the chain are not listed. Their bytes count in `depth`.
    pub unlisted: usize,
    /// What leaves the depth without a bound: of each kind, the case that the fewest calls lead to.
    pub unbounded: Vec<Unbounded>,
}

/// One function in a chain of calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainStep {
    /// The symbol.
    pub function: String,
    /// The demangled name, or else the symbol.
    pub demangled: String,
    /// The name of the file that defines it.
    pub file: String,
    /// Its frame, and the arguments that it copies to the stack for the next step.
    pub bytes: u64,
}

/// An instruction that leaves a stack without a bound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unbounded {
    /// What it is.
    pub kind: UnboundedKind,
    /// The symbol of the function that it is in.
    pub function: String,
    /// The name of that function's file.
    pub file: String,
    /// The symbol that it calls, if it is a direct call.
    pub callee: Option<String>,
    /// Where it is in that file.
    #[serde(flatten)]
    pub span: Span,
    /// Where it is in the source program, given debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The same in words, with demangled names.
    pub why: String,
}

/// Why a stack has no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum UnboundedKind {
    /// A call that can lead back to its own function.
    Recursion,
    /// A slot whose size is not known, or that a loop makes again and again.
    DynamicSlot,
    /// A call of a value, such as a function pointer.
    Indirect,
    /// A call of a function that the program does not define, or whose errors leave it no frame.
    Outside,
}

spelled_as_in_json!(UnboundedKind);

impl Snapshot {
    /// The bytes of a function's own stack slots, with the padding between them. Slots whose
    /// lifetimes do not overlap share their bytes where LLVM would let them. Slots of unknown size
    /// are left out.
    ///
    /// This looks at no other function.
    pub fn frame_bytes(&self, function: FunctionId) -> Result<u64> {
        self.ask(function, |view| {
            let body = view.body()?;
            Ok(irdb_analysis::frame::layout(body, queries::cfg(view.db, view.function)).bytes)
        })
    }

    /// A function's frame, and the deepest chain of calls below it in its [program](crate::Database::link).
    ///
    /// This reads every function that it can reach, once for all questions. In a cycle of calls, a
    /// chain has each function at most once.
    ///
    /// ```
    /// let mut db = irdb::Database::new();
    /// let file = db.add_text(
    ///     "example.ll",
    ///     "define void @f() { %a = alloca [16 x i8] call void @g() ret void }
    ///      define void @g() { %b = alloca [100 x i8] ret void }",
    /// )?;
    /// let f = db.read().functions(file)?[0];
    /// let frame = db.read().frame(f)?;
    /// assert_eq!((frame.bytes, frame.depth), (16, 116));
    /// assert!(frame.unbounded.is_empty());
    /// # Ok::<(), irdb::Error>(())
    /// ```
    pub fn frame(&self, function: FunctionId) -> Result<StackFrame> {
        self.ask(function, |view| {
            let found = chains::deepest(view.db, function, MAX_STEPS)?;
            let mut chain = Vec::new();
            for link in &found.links {
                let info = self.function_info(link.function)?;
                chain.push(ChainStep {
                    function: info.name,
                    demangled: info.demangled,
                    file: self.file_name(link.function.file)?.into(),
                    bytes: link.bytes,
                });
            }
            let mut unbounded = Vec::new();
            for &cause in &found.causes {
                unbounded.push(Unbounded::clone(&*described(view.db, cause)?));
            }
            Ok(StackFrame {
                bytes: found.own_bytes,
                depth: found.links[0].depth,
                unlisted: found.links[0].steps - chain.len(),
                chain,
                unbounded,
            })
        })
    }
}

/// Many functions share a cause, and its function may be large. So its place is looked up once.
fn described(db: &Db, cause: Cause) -> Result<Arc<Unbounded>> {
    let stacks = &db.world.tables.stacks;
    let key = (cause.function, cause.kind);
    if let Some(known) = stacks.read().descriptions.get(&key) {
        return Ok(Arc::clone(known));
    }
    let description = Arc::new(describe(db, cause)?);
    stacks.write().descriptions.insert(key, Arc::clone(&description));
    Ok(description)
}

fn describe(db: &Db, cause: Cause) -> Result<Unbounded> {
    let function = Function::new(db, db.function(cause.function)?);
    let view = View::of(function);
    let own = chains::own_frame(db, cause.function)?;
    let call = own.calls.iter().find(|call| call.tokens == cause.tokens);
    let mut callee = None;
    let mut readable = String::new();
    let mut is_defined = false;
    if let Some(Target::Named { key, symbol }) = call.map(|call| &call.target) {
        callee = Some(symbol.to_string());
        readable = match view.file.symbol(*key) {
            Some((_, declared)) => view.file.readable_name(declared),
            None => String::new(),
        };
        if readable.is_empty() {
            readable = symbol.to_string();
        }
        is_defined = db.world.store.resolve(cause.function.file, *key).is_some();
    }

    let deed = match cause.kind {
        UnboundedKind::Recursion if callee.as_deref() == Some(function.name()) => {
            "calls itself".into()
        }
        UnboundedKind::Recursion => format!("calls `{readable}`, which can lead back to it"),
        UnboundedKind::DynamicSlot => "makes room on the stack whose size is not known".into(),
        UnboundedKind::Indirect => "makes an indirect call".into(),
        UnboundedKind::Outside if is_defined => format!("calls `{readable}`, which has errors"),
        UnboundedKind::Outside => format!("calls `{readable}`, which is outside the program"),
    };
    Ok(Unbounded {
        kind: cause.kind,
        function: function.name().into(),
        file: view.file.name.clone(),
        callee,
        span: view.span(cause.tokens),
        source: view.source(Some(cause.tokens), None),
        why: format!("`{}` {deed}", function.demangled()),
    })
}
