//! What a function does to its caller's memory, and what becomes of its heap objects.

use std::collections::BTreeMap;
use std::ops::Range;

use irdb_analysis::paths::{self, Action, End, FactSet, Node, Source as Origin};
use irdb_ir::{Body, Op, Traits};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use super::value_name;
use crate::summaries::allocators::Allocators;
use crate::summaries::reaches::Reaches;
use crate::{Function, FunctionId, HeapSize, Result, Snapshot, Source, Span, ownership};

/// One way in which a function returns, with what it does on the way.
///
/// It takes different pointers to point to different objects, so it is likely and not certain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// In words, such as `0`, `a negative number`, `null`, `nothing` or `by unwinding`.
    pub returns: String,
    /// Whether the result is a new heap object, which the caller must free.
    pub allocates: bool,
    /// Whether the function may allocate at all, on this way or another: [`Function::may_allocate`].
    #[serde(default)]
    pub may_allocate: bool,
    /// The pointers with which it does anything.
    pub pointers: Vec<PointerEffects>,
}

/// What a function does with a pointer parameter, or with a pointer in what that points to.
///
/// What it does for certain, it does if the pointer is not null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PointerEffects {
    /// The parameter's name.
    pub param: String,
    /// For a pointer in what the parameter points to, its offset there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<i32>,
    /// The bytes that it certainly reads before it writes them.
    pub reads: Vec<Range<i32>>,
    /// The bytes that it certainly writes.
    pub writes: Vec<Range<i32>>,
    /// The other bytes that it may write.
    pub may_write: Vec<Range<i32>>,
    /// Whether it may also write bytes whose place is not known.
    pub may_write_elsewhere: bool,
    /// Whether it may keep the pointer or hand it on, and so may write or free anything behind it.
    pub keeps: bool,
    /// Whether it certainly frees the object.
    pub frees: bool,
    /// Whether it returns the pointer, or one into the same object.
    pub returned: bool,
    /// The offsets at which it leaves a new heap object, which the caller must free.
    pub allocates_into: Vec<i32>,
}

impl HeapSize for Outcome {
    fn heap_bytes(&self) -> usize {
        let of = |it: &PointerEffects| {
            let ranges = it.reads.len() + it.writes.len() + it.may_write.len();
            size_of_val(it) + it.param.len() + ranges * size_of::<Range<i32>>()
        };
        self.returns.len() + self.pointers.iter().map(of).sum::<usize>()
    }
}

/// A heap object that a function allocates, or gets from a callee that does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeapObject {
    /// The call that gives it.
    #[serde(flatten)]
    pub span: Span,
    /// Where its owner lets go of it, on any path, in text order.
    pub ends: Vec<HeapEnd>,
    /// Where it is made in the source program, given debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// One place where a function stops owning a [`HeapObject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeapEnd {
    /// The instruction's line in the IR.
    pub line: u32,
    /// What happens there.
    pub how: HeapFate,
}

/// What becomes of a [`HeapObject`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HeapFate {
    /// It is freed, here or in the callee.
    Freed,
    /// It is returned, or left behind a parameter.
    Returned,
    /// It is stored, or passed to code that may keep it.
    HandedOn,
    /// The function returns with no pointer to it left.
    Leaked,
    /// irdb loses track of it.
    Unknown,
}

spelled_as_in_json!(HeapFate);

impl Function<'_> {
    /// Whether it or anything that it calls may allocate, other than to panic, throw or abort. This is
    /// known in every language. The first such request lowers every function of the program.
    pub fn may_allocate(self) -> bool {
        *self.summary(&Reaches(Allocators::default()))
    }

    /// Its summary: what it does on each way of returning, with all that its callees do.
    ///
    /// This is `None` in SIL, and for a function that the linker may replace, that calls `setjmp` or
    /// that has too many paths. It is empty for one that neither returns nor unwinds with any effect.
    pub fn effects(self) -> Option<Vec<Outcome>> {
        let effects = ownership::effects(self)?;
        let body = self.body();
        let result_type = body.insts.iter().find_map(|(id, inst)| match inst.op {
            Op::Return => Some(body.type_of(body.operands_of(id).first()?.value)),
            _ => None,
        });
        let may_allocate = self.may_allocate();
        let mut outcomes = Vec::new();
        for outcome in &effects.outcomes {
            let mut pointers = Pointers::new(body, effects, outcome.must, outcome.may);
            if let Origin::Input(node) = outcome.result.source
                && let Some(path) = pointer_path(body, effects, node)
            {
                pointers.of(path).returned = true;
            }
            for store in &outcome.stores {
                if let Origin::Input(node) = store.target
                    && let Some(path) = pointer_path(body, effects, node)
                    && outcome.allocates(store.value.source)
                {
                    pointers.of(path).allocates_into.push(store.bytes.start);
                }
                // To its caller's caller, a pointer that is left in a field is kept.
                if let Origin::Input(node) = store.value.source
                    && let Some(path) = pointer_path(body, effects, node)
                {
                    pointers.of(path).keeps = true;
                }
            }
            outcomes.push(Outcome {
                returns: match result_type {
                    Some(ty) => describe_range(outcome.result.range, ty.is_pointer()),
                    None => "nothing".into(),
                },
                allocates: outcome.allocates(outcome.result.source),
                may_allocate,
                pointers: pointers.finish(),
            });
        }
        let thrown =
            Pointers::new(body, effects, FactSet::default(), effects.on_unwinding()).finish();
        if !body.traits.contains(Traits::NO_UNWIND) && !thrown.is_empty() {
            outcomes.push(Outcome {
                returns: "by unwinding".into(),
                allocates: false,
                may_allocate,
                pointers: thrown,
            });
        }
        Some(outcomes)
    }
}

impl Snapshot {
    /// The same as [`Function::effects`].
    pub fn effects(&self, function: FunctionId) -> Result<Option<Vec<Outcome>>> {
        self.ask(function, |view| {
            view.body()?;
            Ok(view.handle().effects())
        })
    }

    /// Where each heap object of an LLVM function is freed or handed on. For SIL, see [`Snapshot::ownership`].
    pub fn heap_objects(&self, function: FunctionId) -> Result<Vec<HeapObject>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let endings = ownership::analysis(view.handle(), ownership::Paths::Last).endings;
            let mut objects = Vec::new();
            for run in endings.chunk_by(|one, other| one.allocation == other.allocation) {
                let end = |ending: &paths::Ending| HeapEnd {
                    line: view.line(body[ending.at].tokens),
                    how: match ending.end {
                        End::Freed => HeapFate::Freed,
                        End::Returned => HeapFate::Returned,
                        End::HandedOn => HeapFate::HandedOn,
                        End::Leaked => HeapFate::Leaked,
                    },
                };
                let tokens = body[run[0].allocation].tokens;
                objects.push(HeapObject {
                    span: view.span(tokens),
                    ends: run.iter().map(end).collect(),
                    source: view.source(Some(tokens), None),
                });
            }
            Ok(objects)
        })
    }
}

/// A parameter, and the offset of a pointer in what it points to.
type Path = (u8, Option<i32>);

/// Gathers a summary's facts by their pointer.
struct Pointers<'b> {
    body: &'b Body,
    by_path: BTreeMap<Path, PointerEffects>,
}

impl<'b> Pointers<'b> {
    fn new(body: &'b Body, effects: &paths::Effects, must: FactSet, may: FactSet) -> Self {
        let mut pointers = Pointers { body, by_path: BTreeMap::new() };
        let certain = effects.facts_in(must).map(|fact| (fact, true));
        let possible = effects.facts_in(may - must).map(|fact| (fact, false));
        for (fact, is_certain) in certain.chain(possible) {
            if let (Action::Read, Node::Load { base, offset, size, .. }) =
                (fact.action, effects.nodes[fact.node as usize])
                && let Some(holder) = pointer_path(body, effects, base)
            {
                pointers.of(holder).reads.push(offset..offset.saturating_add(size.into()));
            }
            let Some(path) = pointer_path(body, effects, fact.node) else { continue };
            match fact.action {
                Action::Read | Action::Use | Action::Dereference | Action::Expose(_) => {}
                Action::Write(bytes) if bytes.is_open() => {
                    pointers.of(path).may_write_elsewhere = true
                }
                Action::Write(bytes) if is_certain => {
                    pointers.of(path).writes.push(bytes.start..bytes.end)
                }
                Action::Write(bytes) => pointers.of(path).may_write.push(bytes.start..bytes.end),
                Action::Free if is_certain => pointers.of(path).frees = true,
                Action::Free | Action::Release | Action::Escape => pointers.of(path).keeps = true,
            }
        }
        pointers
    }

    fn of(&mut self, path @ (param, field): Path) -> &mut PointerEffects {
        self.by_path.entry(path).or_insert_with(|| PointerEffects {
            param: value_name(self.body, self.body.params[usize::from(param)].value),
            field,
            ..PointerEffects::default()
        })
    }

    fn finish(self) -> Vec<PointerEffects> {
        let mut all: Vec<_> = self.by_path.into_values().collect();
        for pointer in &mut all {
            for ranges in [&mut pointer.reads, &mut pointer.writes, &mut pointer.may_write] {
                join_neighbours(ranges);
            }
        }
        all
    }
}

/// The path of a summary's node, if that is a pointer parameter or a pointer right behind one.
fn pointer_path(body: &Body, effects: &paths::Effects, node: u32) -> Option<Path> {
    match effects.nodes[node as usize] {
        Node::Param(nth) => body.params.get(usize::from(nth))?.is_pointer.then_some((nth, None)),
        Node::Load { base, offset, is_pointer: true, .. } => {
            match pointer_path(body, effects, base)? {
                (nth, None) => Some((nth, Some(offset))),
                _ => None,
            }
        }
        _ => None,
    }
}

fn join_neighbours(ranges: &mut Vec<Range<i32>>) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
}

/// A result in words.
pub(crate) fn describe_range(range: paths::Range, is_pointer: bool) -> String {
    let words = match (range.single(), is_pointer) {
        (Some(0), true) => "null",
        (_, true) if range.contains(0) => "a pointer or null",
        (_, true) => "a pointer",
        (Some(number), false) => return number.to_string(),
        _ if range.high() < 0 => "a negative number",
        _ if range.low() > 0 => "a positive number",
        _ if range.low() == 0 => "0 or more",
        _ if range.high() == 0 => "0 or less",
        _ if range.contains(0) => "any value",
        _ => "anything but 0",
    };
    words.into()
}
