//! The words of every reason.

use irdb_ir::{Id, Meaning, Module, SymbolKey};

use super::{Reason, ReasonKind as Why};
use crate::InstructionKey;
use crate::store::File;
use crate::view::View;

/// How many callees a reason names before it skips to the end.
const MAX_NAMED_CALLEES: usize = 6;

const UNNAMED: &str = "a function";

/// What follows a quoted instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Citing {
    IrLines,
    /// Its line in the source program too.
    SourceLines,
}

pub(crate) fn word(view: &View<'_>, reason: &Reason, citing: Citing) -> String {
    Wording { view, citing }.sentence(reason)
}

struct Wording<'v, 'a> {
    view: &'v View<'a>,
    citing: Citing,
}

impl Wording<'_, '_> {
    fn sentence(&self, reason: &Reason) -> String {
        let has_place = !reason.places.is_empty();
        let at = reason.places.first().map_or(String::new(), |&place| self.cite(place));
        let causes: Vec<_> = reason.causes.iter().map(|cause| self.sentence(cause)).collect();
        let cause = causes.join("; ");
        match reason.kind {
            Why::Returned => format!("returned by {at}"),
            Why::Stored => self.route(at, reason, "stores it where other code can see it"),
            Why::Contained => {
                self.route(at, reason, "lets other code read an object that holds it")
            }
            Why::Converted => {
                let end = "turns it into an integer, or uses it in a way that cannot be followed";
                self.route(at, reason, end)
            }
            Why::IndirectCall => self.route(at, reason, "passes it to an indirect call"),
            Why::KeptByAllocator => {
                let end = "gets it from an allocator that is not built in, and may have kept it";
                self.route(at, reason, end)
            }
            Why::UnknownCallee | Why::DeepCall => {
                self.route(at, reason, &self.unknown_callee(reason))
            }

            Why::Escapes => format!("it escapes: {cause}"),
            Why::PassedToCall => {
                format!("it does not escape, but {at} needs its address{}", self.advice(reason))
            }
            Why::AddressKept => format!("it does not escape, but {at} keeps its address"),
            Why::UnknownSize => format!("the size of {at} is not known"),
            Why::Pinned => {
                format!("{at} has effects of its own, or a meaning to the calling convention")
            }
            Why::Refusable => format!("{at} can fail for its size or alignment"),
            Why::UnknownByteOrder => {
                format!("what {at} does depends on the byte order, which the module does not give")
            }
            Why::Compared => format!("{at} compares its address"),
            Why::Merged => format!("{at} mixes its address with other pointers"),
            Why::RuntimeIndex => format!("{at} reaches it at an index known only at run time"),
            Why::RuntimeLength => format!("{at} has a length known only at run time"),
            Why::OutOfBounds => format!("{at} reaches outside it"),
            Why::VolatileOrAtomic => format!("{at} is volatile or atomic"),
            Why::ReturnsTwice => format!("it is written after {at}, which can return twice"),
            Why::TooLarge => format!("{at} moves more of it at once than fits in registers"),
            Why::CollectedPointer => {
                format!(
                    "{at} treats as plain bytes what may be a pointer that the collector tracks"
                )
            }

            Why::UnclearOwnership => "the original is unowned, the source asks for the copy, or \
                the ownership of a value involved is not known"
                .into(),
            Why::OriginalBorrowed => {
                format!("the original is only borrowed, and {at} needs a value of its own")
            }
            Why::OriginalNeeded => {
                format!("the original is still needed when {at} consumes the copy")
            }
            Why::BothConsumed => {
                format!("the copy is consumed, and {at} consumes the original too")
            }
            Why::OutlivesOriginal => {
                format!("the copy is still needed when {at} ends the original")
            }
            Why::NotHandedOver => format!(
                "the copy is not made exactly once on each path to {at}, which ends the original"
            ),
            Why::DeinitBarrier => {
                format!("the original must stay alive over {at}, which is a deinit barrier")
            }

            Why::NeverRuns => "it never runs".into(),
            Why::RemovableObject => "nothing needs it in memory: SROA would remove it".into(),
            Why::RemovableCopy => {
                "nothing needs its local end in memory: SROA would turn it into moves of fields"
                    .into()
            }
            Why::RemovableRetain => {
                "nothing needs it: join-lifetimes or drop-copies would remove it".into()
            }
            Why::ClosureContext if causes.is_empty() => "the closure needs a context for its \
                captures; it does not escape, so it could be on the stack"
                .into(),
            Why::ClosureContext => {
                format!("the closure needs a context for its captures, and it escapes: {cause}")
            }
            Why::Captured => format!("the closure made by {at} captures it, and {cause}"),
            Why::PassedByValue => "the callee takes this argument by value, in memory".into(),
            Why::OutsideMemory => {
                "both its source and its destination are memory from outside the function".into()
            }
            Why::EndsStay => cause,
            Why::SourceStays => {
                format!("its source {} stays in memory: {cause}", self.object(reason))
            }
            Why::DestinationStays => {
                format!("its destination {} stays in memory: {cause}", self.object(reason))
            }
            Why::DefeatsUniqueness => format!(
                "this second reference forces a copy of the whole buffer, because {at} finds it \
                 shared"
            ),
            Why::LoadedCopy if has_place => {
                format!("the memory keeps its value, and {at} is given one of its own")
            }
            Why::LoadedCopy => {
                "the memory keeps its value, so the load takes a reference of its own".into()
            }
            Why::NoOwnership if has_place => format!(
                "the next use is {at}; without ownership, whether that needs the reference is not \
                 known"
            ),
            Why::NoOwnership => "without ownership, what needs the reference is not known".into(),
        }
    }

    /// The first instruction, the callees that pass the pointer on, and what the last one does.
    fn route(&self, mut words: String, reason: &Reason, end: &str) -> String {
        for place in reason.places.iter().skip(1).take(MAX_NAMED_CALLEES) {
            let callee = self.view.db.world.store.function(place.function).ok();
            let name = callee.map_or(UNNAMED.into(), |(file, segment)| {
                function_name(file, segment.function().map(|symbol| symbol.key))
            });
            words += &format!(" passes it to {name}, which");
        }
        match (reason.calls as usize).checked_sub(MAX_NAMED_CALLEES) {
            Some(more @ 1..) => format!("{words} lets it out after {more} more calls"),
            _ => format!("{words} {end}"),
        }
    }

    fn unknown_callee(&self, reason: &Reason) -> String {
        let store = &self.view.db.world.store;
        let id = reason.places.last().map_or(self.view.id, |place| place.function).file;
        let file = store.file(id).unwrap_or(self.view.file);
        let is_defined = reason.callee.is_some_and(|callee| {
            file.module().defines(callee) || store.resolve(id, callee).is_some()
        });
        let doubt = if is_defined {
            "cannot be relied on"
        } else if store.linked_files(file).len() > 1 {
            "is not in these files"
        } else {
            "is not in this file"
        };
        format!("passes it to {}, whose body {doubt}", function_name(file, reason.callee))
    }

    fn advice(&self, reason: &Reason) -> String {
        if reason.callee.and_then(|callee| self.view.file.definition(callee)).is_none() {
            return String::new();
        }
        format!("; inlining {} would remove that", function_name(self.view.file, reason.callee))
    }

    fn object(&self, reason: &Reason) -> String {
        let object = reason
            .object
            .and_then(|key| self.view.handle().other(key.function()).zip(Some(key.value)));
        match object {
            Some((function, value)) if value.index() < function.body().values.len() => {
                function.body().quote(value)
            }
            _ => "an object".into(),
        }
    }

    /// An instruction as a sentence names it.
    fn cite(&self, place: InstructionKey) -> String {
        const MAX_CHARACTERS: usize = 72;
        // A user may hand in a reason from another function, or from before an edit.
        let instruction =
            self.view.handle().instruction(place).filter(|_| place.function == self.view.id);
        let Some(instruction) = instruction else { return "an instruction".into() };
        let tokens = instruction.data().tokens;
        let text = String::from_utf8_lossy(self.view.text().of(tokens));
        let text = self.view.file.dialect().abridge(&text);
        let mut words = match text.char_indices().nth(MAX_CHARACTERS) {
            Some((cut, _)) => format!("`{}…`", &text[..cut]),
            None => format!("`{text}`"),
        };
        words += &format!(" on line {}", self.view.line(tokens));
        if self.citing == Citing::SourceLines
            && let Some(frame) = self.view.frames(tokens).pop()
        {
            words += &format!(" ({}:{})", frame.file, frame.line);
        }
        words
    }
}

fn function_name(file: &File, key: Option<SymbolKey>) -> String {
    match key.and_then(|key| file.symbol(key)) {
        Some((_, symbol)) if matches!(symbol.meaning, Meaning::Function { .. }) => {
            format!("`{}`", file.readable_name(symbol))
        }
        _ => UNNAMED.into(),
    }
}
