//! The calls that a function makes.

use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use super::rounded;
use crate::calls::Calls;
use crate::summaries::allocators::Allocators;
use crate::summaries::reaches::Reaches;
use crate::{Callee, FunctionId, Instruction, Result, Snapshot, Source, Span, queries};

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
    /// The symbols of every function that an indirect call may reach or, for a call such as
    /// `qsort`'s, of the callbacks that it is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Whether `targets` is known to be all of them.
    #[serde(default)]
    pub complete: bool,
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
    /// The first such request lowers every function of the program.
    pub fn calls(&self, function: FunctionId) -> Result<Vec<Call>> {
        self.ask(function, |view| {
            view.body()?;
            let frequencies = queries::frequencies(view.db, view.function);
            let sites = view.db.pin(&Calls::All, function);
            let allocates = Reaches(Allocators::default()).by_call(view.db, function);
            let mut calls = Vec::new();
            for (site, allocates) in sites.0.iter().zip(allocates) {
                let instruction = Instruction::new(view.handle(), site.inst);
                let Some(callee) = instruction.callee() else { continue };
                let (target, file) = match callee {
                    Callee::Defined(callee) => {
                        (CallTarget::Defined, Some(self.file_name(callee.id().file)?.into()))
                    }
                    Callee::Declared(_) => (CallTarget::Outside, None),
                    Callee::Indirect(_) => (CallTarget::Indirect, None),
                };
                let inst = instruction.data();
                let targets = instruction.targets().into_iter().filter_map(Callee::name);
                calls.push(Call {
                    target,
                    callee: callee.name().map(Into::into),
                    file,
                    freq: rounded(frequencies[inst.block]),
                    targets: targets.map(Into::into).collect(),
                    complete: site.is_complete,
                    allocates,
                    span: view.span(inst.tokens),
                    source: view.source(Some(inst.tokens), None),
                });
            }
            Ok(calls)
        })
    }
}
