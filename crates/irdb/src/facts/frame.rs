//! A function's stack frame, and the deepest chain of calls below it.

use irdb_engine::Need;
use serde::{Deserialize, Serialize};

use crate::calls::{Callee, Calls, Local, Route};
use crate::engine::{Computed, Key, Rule};
use crate::queries::{self, Db};
use crate::summaries::stack::{Cause, MAX_LISTED, StackDepth, UnboundedKind};
use crate::{Error, Function, FunctionId, HeapSize, Instruction, Result, Snapshot, Source, Span};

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
    /// What leaves the depth without a bound: of each kind the case that the fewest calls lead to,
    /// and one call of each recursion, up to 128.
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
    /// This reads every function that it can reach, once for all requests. In a cycle of calls, a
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
        self.frame_with::<MAX_LISTED>(function)
    }

    /// The same with only the nearest recursion, which takes far less memory in a large program.
    pub fn brief_frame(&self, function: FunctionId) -> Result<StackFrame> {
        self.frame_with::<1>(function)
    }

    fn frame_with<const RECURSIONS: usize>(&self, function: FunctionId) -> Result<StackFrame> {
        self.inspect(function, |handle| {
            let db = handle.db;
            let stack = handle.summary(&StackDepth::<RECURSIONS>);
            let mut chain = Vec::new();
            let mut rest = Some(stack);
            while let Some(part) = rest.filter(|_| chain.len() < MAX_LISTED) {
                for step in part.first_steps.iter().take(MAX_LISTED - chain.len()) {
                    let id = db.function_named(step.function, function).ok_or(Error::Stale)?;
                    let info = self.function_info(id)?;
                    let file = self.file_name(id.file)?.into();
                    let bytes = step.bytes;
                    chain.push(ChainStep {
                        function: info.name,
                        demangled: info.demangled,
                        file,
                        bytes,
                    });
                }
                rest = part.next.and_then(|next| {
                    db.summary(&StackDepth::<RECURSIONS>, db.function_named(next, function)?)
                });
            }
            let mut unbounded = Vec::new();
            for cause in &stack.causes {
                let id = db.function_named(cause.function, function).ok_or(Error::Stale)?;
                let described = db.pin(&OwnCauses::<RECURSIONS>, id).iter();
                unbounded.extend(described.filter(|it| it.kind == cause.kind).cloned());
            }
            Ok(StackFrame {
                bytes: db.pin(&Local, function).digest.frame.bytes,
                depth: stack.depth,
                unlisted: stack.steps - chain.len(),
                chain,
                unbounded,
            })
        })?
    }
}

/// A function's own causes in words. Many functions share a cause, and its function may be large.
#[derive(Clone, Hash)]
struct OwnCauses<const RECURSIONS: usize>;

impl<const RECURSIONS: usize> Rule for OwnCauses<RECURSIONS> {
    type Subject = FunctionId;
    type Value = Vec<Unbounded>;

    fn name(&self) -> &'static str {
        if RECURSIONS == 1 { "brief_unbounded" } else { "unbounded" }
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Vec<Unbounded>> {
        let own: Vec<_> = db.with_function(function, |function| {
            let causes = function.summary(&StackDepth::<RECURSIONS>).causes.iter();
            causes.filter(|it| it.distance == 0).map(|cause| describe(function, cause)).collect()
        });
        let bytes = |it: &Unbounded| size_of_val(it) + 3 * it.why.len() + it.source.heap_bytes();
        let heap_bytes = own.iter().map(bytes).sum();
        Computed::compared(own, heap_bytes)
    }
}

fn describe(function: Function<'_>, cause: &Cause) -> Unbounded {
    let (db, id) = (function.db, function.id());
    let edge = cause.edge.and_then(|nth| db.pin(&Calls::All, id).edges().nth(nth));
    let callee = edge.and_then(|edge| edge.callee);
    let names = callee.map(|callee| db.outside(id, callee));
    let route = edge.map(|edge| edge.route);
    let readable = names.as_ref().map_or("", |names| &names.readable);
    let calls = match route {
        Some(Route::Pointer) => format!("calls `{readable}` through a pointer"),
        Some(Route::Callback) => format!("has a library call `{readable}`"),
        _ => format!("calls `{readable}`"),
    };
    let what = match (cause.kind, callee) {
        (UnboundedKind::Recursion, Some(Callee::Defined(callee))) if callee == id => {
            "calls itself".into()
        }
        (UnboundedKind::Recursion, _) => format!("{calls}, which can lead back to it"),
        (UnboundedKind::DynamicSlot, _) => "makes room on the stack whose size is not known".into(),
        (UnboundedKind::Indirect, _) => "makes an indirect call".into(),
        (UnboundedKind::Outside, Some(Callee::Defined(callee)))
            if !db.pin(&Local, callee).is_broken =>
        {
            format!("{calls}, which the linker may replace")
        }
        (UnboundedKind::Outside, Some(Callee::Defined(_))) => format!("{calls}, which has errors"),
        (UnboundedKind::Outside, _) => format!("{calls}, which is outside the program"),
    };
    let instruction = Instruction::new(function, cause.inst);
    Unbounded {
        kind: cause.kind,
        function: function.name().into(),
        file: db.file(id.file).name.clone(),
        callee: names.filter(|_| route == Some(Route::Direct)).map(|names| names.symbol.clone()),
        span: instruction.span(),
        source: instruction.source(),
        why: format!("`{}` {what}", function.demangled()),
    }
}
