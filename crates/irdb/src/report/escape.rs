//! Escape and SROA verdicts, with their reasons in words.

use std::cell::OnceCell;

use irdb_analysis::escape::{Cause, Fate, FlowNode, Graph, Leak, Route};
use irdb_analysis::memory::{Object, ObjectId};
use irdb_analysis::sroa::{Blocker, Reason};
use irdb_ir::{Body, Call, Module, Op, Table, ValueId};

use super::{View, value_name};
use crate::facts::{Escape, PointerKind, SroaCandidate};
use crate::queries::escape::{fates, solved_param};
use crate::{FunctionId, Result, Snapshot, queries};

/// How many callees a reason names before it skips to the end.
const MAX_NAMED_CALLEES: u32 = 6;

impl Snapshot {
    /// Whether each pointer parameter, then each stack slot and heap object, can outlive the call.
    pub fn escapes(&self, function: FunctionId) -> Result<Vec<Escape>> {
        self.ask(function, |view| view.escapes(|_| true))
    }

    /// Whether each stack slot and heap object can be split into SSA values.
    pub fn sroa_candidates(&self, function: FunctionId) -> Result<Vec<SroaCandidate>> {
        self.ask(function, |view| view.sroa_candidates(|_| true))
    }
}

/// Explains one function's objects. Callees are looked into only when a reason needs them.
pub(crate) struct Explainer<'v, 'a> {
    view: &'v View<'a>,
    body: &'a Body,
    solved: OnceCell<(&'a Graph, Table<FlowNode, Fate>)>,
}

impl<'v, 'a> Explainer<'v, 'a> {
    pub fn new(view: &'v View<'a>) -> Result<Self> {
        Ok(Explainer { view, body: view.body()?, solved: OnceCell::new() })
    }

    fn fate(&self, value: ValueId) -> Fate {
        let View { db, function, id, .. } = *self.view;
        let (graph, fates) = self.solved.get_or_init(|| {
            let graph = queries::escape_graph(db, function);
            (graph, fates(db, id.file, graph).unwrap_or_else(|error| error.throw()))
        });
        let object = graph
            .objects
            .binary_search_by_key(&value, |source| source.value)
            .ok()
            .map(|nth| &graph.objects[nth]);
        let source =
            object.or_else(|| graph.params.iter().flatten().find(|source| source.value == value));
        source.map_or(Fate::default(), |source| fates[source.node])
    }

    /// How a parameter or object escapes, if it does.
    pub fn escape(&self, value: ValueId) -> Option<String> {
        let Fate { returned, leak } = self.fate(value);
        let cite = |inst| self.view.cite(&self.body[inst]);
        match (returned, leak) {
            (Some(inst), _) if leak.is_none_or(|cause| (0, inst) < (cause.calls, cause.inst)) => {
                Some(format!("returned by {}", cite(inst)))
            }
            (_, Some(cause)) => Some(format!("{}{}", cite(cause.inst), self.route(cause))),
            _ => None,
        }
    }

    fn route(&self, mut cause: Cause) -> String {
        let mut words = String::new();
        let mut named = 0;
        let leak = loop {
            let (callee, argument) = match cause.route {
                Route::Leaks(leak) => break leak,
                Route::Through { callee, argument } => (callee, argument),
            };
            if named == MAX_NAMED_CALLEES {
                return format!("{words} lets it out after {} more calls", cause.calls);
            }
            named += 1;
            words += &format!(" passes it to {}, which", self.view.callee_name(callee));
            let fate = solved_param(self.view.db, self.view.id.file, callee, argument);
            match fate.and_then(|fate| fate.leak) {
                Some(next) => cause = next,
                None => break Leak::UnknownCallee(callee),
            }
        };
        format!("{words} {}", self.leak(leak))
    }

    fn leak(&self, leak: Leak) -> String {
        match leak {
            Leak::Stored => "stores it where other code can see it".into(),
            Leak::Contained => "lets other code read an object that holds it".into(),
            Leak::Converted => {
                "turns it into an integer, or uses it in a way that cannot be followed".into()
            }
            Leak::IndirectCall => "passes it to an indirect call".into(),
            Leak::KeptByAllocator => {
                "gets it from an allocator that is not built in, and may have kept it".into()
            }
            Leak::UnknownCallee(callee) => {
                let doubt = if self.view.module.defines(callee) {
                    "cannot be relied on"
                } else {
                    "is not in this file"
                };
                format!("passes it to {}, whose body {doubt}", self.view.callee_name(callee))
            }
        }
    }

    /// Why an object stays in memory.
    pub fn obstacle(&self, object: &Object, Blocker { inst, reason }: Blocker) -> String {
        if matches!(reason, Reason::Call | Reason::AddressLeaves | Reason::Merged | Reason::Pinned)
            && let Some(escape) = self.escape(object.value)
        {
            return format!("it escapes: {escape}");
        }
        let at = self.view.cite(&self.body[inst]);
        match reason {
            Reason::Call => match self.body[inst].op {
                Op::Call(Call { callee: Some(callee), .. })
                    if self.view.file.definition(callee).is_some() =>
                {
                    format!(
                        "it does not escape, but {at} needs its address; inlining {} would remove that",
                        self.view.callee_name(callee)
                    )
                }
                _ => format!("it does not escape, but {at} needs its address"),
            },
            Reason::UnknownSize => format!("the size of {at} is not known"),
            Reason::Pinned => {
                format!("{at} has effects of its own, or a meaning to the calling convention")
            }
            Reason::Refusable => format!("{at} can fail for its size or alignment"),
            Reason::UnknownByteOrder => {
                format!("what {at} does depends on the byte order, which the module does not give")
            }
            Reason::AddressLeaves => format!("it does not escape, but {at} keeps its address"),
            Reason::Compared => format!("{at} compares its address"),
            Reason::Merged => format!("{at} mixes its address with other pointers"),
            Reason::RuntimeIndex => format!("{at} reaches it at an index known only at run time"),
            Reason::RuntimeLength => format!("{at} has a length known only at run time"),
            Reason::OutOfBounds => format!("{at} reaches outside it"),
            Reason::Strict => format!("{at} is volatile or atomic"),
            Reason::ReturnsTwice => format!("it is written after {at}, which can return twice"),
            Reason::TooLarge => format!("{at} moves more of it at once than fits in registers"),
            Reason::OpaquePointer => {
                format!(
                    "{at} treats as plain bytes what may be a pointer that the collector tracks"
                )
            }
        }
    }
}

impl View<'_> {
    pub(crate) fn escapes(&self, is_wanted: impl Fn(ValueId) -> bool) -> Result<Vec<Escape>> {
        let (explainer, memory) = (Explainer::new(self)?, queries::memory(self.db, self.function));
        let body = explainer.body;
        let row = |value, kind, source| {
            let why = explainer.escape(value);
            Escape {
                value: value_name(body, value),
                kind,
                escapes: why.is_some(),
                why,
                span: self.span(body.definition_tokens(value)),
                source,
            }
        };
        let params = body.params.iter().filter(|param| param.is_pointer && is_wanted(param.value));
        let mut objects: Vec<_> = memory
            .addresses
            .objects
            .values()
            .iter()
            .filter(|object| is_wanted(object.value))
            .collect();
        objects.sort_unstable_by_key(|object| object.inst);
        let objects = objects.into_iter().map(|object| {
            let kind = if object.allocation.region.is_stack() {
                PointerKind::Stack
            } else {
                PointerKind::Heap
            };
            row(object.value, kind, self.object_source(body, object))
        });
        Ok(params.map(|param| row(param.value, PointerKind::Param, None)).chain(objects).collect())
    }

    pub(crate) fn sroa_candidates(
        &self,
        is_wanted: impl Fn(ValueId) -> bool,
    ) -> Result<Vec<SroaCandidate>> {
        let (explainer, memory) = (Explainer::new(self)?, queries::memory(self.db, self.function));
        let (body, candidates) = (explainer.body, queries::sroa_candidates(self.db, self.function));
        let mut objects: Vec<_> =
            memory.addresses.objects.iter().filter(|(_, object)| is_wanted(object.value)).collect();
        objects.sort_unstable_by_key(|(_, object)| object.inst);
        let row = |(id, object): (ObjectId, &Object)| {
            let verdict = &candidates.verdicts[id];
            let carried = verdict.iter().flatten().filter(|field| field.ty.is_some());
            SroaCandidate {
                value: value_name(body, object.value),
                candidate: verdict.is_ok(),
                fields: carried
                    .map(|field| self.object_field(body, memory, id, &field.bytes))
                    .collect(),
                why: verdict.as_ref().err().map(|&blocker| explainer.obstacle(object, blocker)),
                span: self.span(body.definition_tokens(object.value)),
                source: self.object_source(body, object),
            }
        };
        Ok(objects.into_iter().map(row).collect())
    }
}
