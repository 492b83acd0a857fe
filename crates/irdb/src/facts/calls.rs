//! The calls that a function makes.

use serde::{Deserialize, Serialize};

use super::rounded;
use crate::program::heap::call_facts;
use crate::words::spelled_as_in_json;
use crate::{Callee, FunctionId, Result, Snapshot, Source, Span, queries};

/// One call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Whether the program has the callee's body.
    pub target: CallTarget,
    /// The callee's symbol, unless the call is indirect. For an alias, that of the function behind it.
    pub callee: Option<String>,
    /// The name of the file that defines it.
    pub file: Option<String>,
    /// How often the call runs for each call of its function.
    pub freq: f64,
    /// For an indirect call, the symbols of the functions that the program is seen to send it to, where
    /// those are plain. Code outside the program may send it to others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Whether it may lead to an allocation, other than for a panic, a throw or an abort.
    #[serde(default)]
    pub allocates: bool,
    /// The instruction.
    #[serde(flatten)]
    pub span: Span,
    /// Where it is in the source program, given debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// Where a call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CallTarget {
    /// To a function that the program defines.
    Defined,
    /// To a name that it does not define, or defines in several different ways.
    Outside,
    /// To a value, such as a function pointer.
    Indirect,
}

spelled_as_in_json!(CallTarget);

impl Snapshot {
    /// A function's calls in text order, without those of LLVM's intrinsics.
    ///
    /// The first such question lowers every function of the program.
    pub fn calls(&self, function: FunctionId) -> Result<Vec<Call>> {
        self.ask(function, |view| {
            view.body()?;
            let frequencies = queries::frequencies(view.db, view.function);
            let facts = call_facts(view.db, view.function);
            let mut calls = Vec::new();
            for instruction in view.handle().instructions() {
                let Some(callee) = instruction.callee() else { continue };
                let (target, file) = match callee {
                    Callee::Defined(callee) => {
                        (CallTarget::Defined, Some(self.file_name(callee.id().file)?.into()))
                    }
                    Callee::Declared(name) if name.starts_with("llvm.") => continue,
                    Callee::Declared(_) => (CallTarget::Outside, None),
                    Callee::Indirect(_) => (CallTarget::Indirect, None),
                };
                let inst = instruction.data();
                let nth = facts.binary_search_by_key(&instruction.key().inst, |facts| facts.inst);
                let facts = nth.ok().map(|nth| &facts[nth]);
                calls.push(Call {
                    target,
                    callee: callee.name().map(Into::into),
                    file,
                    freq: rounded(frequencies[inst.block]),
                    targets: facts.map_or(Vec::new(), |facts| facts.targets.clone()),
                    allocates: facts.is_some_and(|facts| facts.allocates),
                    span: view.span(inst.tokens),
                    source: view.source(Some(inst.tokens), None),
                });
            }
            Ok(calls)
        })
    }
}
