//! The words of every reason.

use irdb_ir::{Module, Places};

use super::naming::{Citing, Names, UNNAMED, function_name, name_of};
use super::{Noun, Reason, ReasonKind as Why, inlining};
use crate::queries::{self};
use crate::view::View;

/// How many callees a reason names before it skips to the end.
const MAX_NAMED_CALLEES: usize = 6;

pub(crate) fn word(view: &View<'_>, reason: &Reason, citing: Citing) -> String {
    Wording { view, names: Names { view, citing } }.sentence(reason)
}

struct Wording<'v, 'a> {
    view: &'v View<'a>,
    names: Names<'v, 'a>,
}

impl Wording<'_, '_> {
    fn sentence(&self, reason: &Reason) -> String {
        let first = reason.places.first().copied();
        let has_place = first.is_some();
        let cited = first.map(|place| self.names.cite(place)).unwrap_or_default();
        let (at, line) = (cited.whole(), &cited.line);
        let causes: Vec<_> = reason.causes.iter().map(|cause| self.sentence(cause)).collect();
        let cause = causes.join("; ");
        // Where the callees are named one by one, the first call needs no name of its own.
        let call = format!("the call{line}");
        let route = |end: &str| match reason.places.len() {
            0 | 1 => format!("{at} {end}"),
            _ => self.route(&call, reason, end),
        };
        let held = if reason.noun == Noun::Array { "the array" } else { "the buffer" };
        match reason.kind {
            Why::Returned => format!("returned{line}"),
            Why::Stored => route("puts it where other code can see it"),
            Why::Contained => route("lets other code read an object that holds it"),
            Why::Converted => {
                route("turns it into an integer, or uses it in a way that cannot be followed")
            }
            Why::IndirectCall if reason.places.len() == 1 => format!("{at} may keep it"),
            Why::IndirectCall => route("passes it to an indirect call"),
            Why::KeptByAllocator => {
                route("gets it from an allocator that is not built in, and may have kept it")
            }
            Why::UnknownCallee | Why::DeepCall => {
                self.route(&call, reason, &self.unknown_callee(reason))
            }
            Why::Destroyed | Why::NeededByDestructor => {
                let effect = match reason.noun {
                    Noun::Owner => format!("{at} destroys the object that owns it"),
                    _ if reason.places.len() == 1 => format!("{at} destroys it"),
                    _ => self.route(&call, reason, "destroys it"),
                };
                match (reason.kind, reason.noun) {
                    (Why::Destroyed, _) => format!(
                        "{effect}; that is no escape in itself, but not all that it does can be followed"
                    ),
                    (_, Noun::Owner) => format!("{effect}, and so needs it in memory"),
                    _ => format!("{effect}, and needs its address for that"),
                }
            }

            Why::Escapes => format!("it escapes: {cause}"),
            Why::PassedToCall => {
                format!("it does not escape, but {at} needs its address{}", self.advice(reason))
            }
            Why::AddressKept => {
                let holder = first.and_then(|store| self.names.written_variable(store));
                let holder = holder.map_or(String::new(), |holder| format!(" in {holder}"));
                format!("it does not escape, but {at} keeps its address{holder}")
            }
            Why::UnknownSize => format!("{at} has a size that is not known"),
            Why::Pinned => {
                format!("{at} has effects of its own, or a meaning to the calling convention")
            }
            Why::Refusable => format!("{at} can fail for its size or alignment"),
            Why::UnknownByteOrder => {
                format!("what {at} does depends on the byte order, which the module does not give")
            }
            Why::Compared => format!("its address is compared{line}"),
            Why::Merged => format!("{at} mixes its address with other pointers"),
            // SIL has no offsets, so a cast or a constant index hides the place as well.
            Why::RuntimeIndex if self.view.handle().body().places == Places::Paths => {
                format!("{at} reaches it through an index or a cast")
            }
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

            Why::Described => {
                let body = self.view.handle().body();
                let own = first.and_then(|place| self.names.own(place));
                let note = own.and_then(|instruction| body.allocation_note(instruction.id));
                let text = note.map(|note| body.name(note.text)).unwrap_or_default();
                if causes.is_empty() { text.into() } else { format!("{text}; {cause}") }
            }
            Why::NeverRuns => "it never runs".into(),
            Why::RemovableObject if self.is_past_optimizer() => {
                "nothing needs its address, but the compiler left it in memory".into()
            }
            Why::RemovableCopy if self.is_past_optimizer() => {
                "nothing needs the address of its local end, but the compiler left that in memory"
                    .into()
            }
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
            Why::Captured => format!("{at} captures it, and {cause}"),
            Why::PassedByValue => "the callee takes this argument by value, in memory".into(),
            Why::OutsideMemory => {
                "both its source and its destination are memory from outside the function".into()
            }
            Why::EndsStay => cause,
            Why::SourceStays => {
                format!("its source{} stays in memory: {cause}", self.object(reason))
            }
            Why::DestinationStays => {
                format!("its destination{} stays in memory: {cause}", self.object(reason))
            }
            Why::HeldByEnum => match self.variable(reason) {
                Some(variable) => format!("the enum in {variable} still holds {held}"),
                None => format!("the enum that it came from still holds {held}"),
            },
            Why::HeldByMemory => match self.variable(reason) {
                Some(variable) => format!("{variable} still holds {held}"),
                None => format!("the memory that it came from still holds {held}"),
            },
            Why::DefeatsUniqueness if !causes.is_empty() => {
                format!("{cause}, so {at} copies it whole")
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

    /// The first call, the callees that pass the pointer on, and what the last one does.
    fn route(&self, call: &str, reason: &Reason, end: &str) -> String {
        let mut words = call.to_owned();
        for place in reason.places.iter().skip(1).take(MAX_NAMED_CALLEES) {
            words += &format!(" passes it to {}, which", name_of(self.view.db, place.function));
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
            file.module().defines(callee) || self.view.db.resolve(id, callee).is_some()
        });
        let name = reason.callee.and_then(|callee| function_name(self.view.db, id, callee));
        // A dialect without declarations names the callee only at the call.
        let as_called = || match self.names.own(*reason.places.last()?)?.callee()? {
            crate::Callee::Declared(symbol) => Some(format!("`{symbol}`")),
            _ => None,
        };
        let name = name.or_else(as_called).unwrap_or(UNNAMED.into());
        if file.dialect().library().is_intrinsic(name.trim_matches('`')) {
            return format!("passes it to the intrinsic {name}, which may keep it");
        }
        let doubt = if is_defined {
            "cannot be relied on"
        } else if store.entry(id).is_ok_and(|file| store.linked_files(file).len() > 1) {
            "is not in these files"
        } else {
            "is not in this file"
        };
        format!("passes it to {name}, whose body {doubt}")
    }

    fn advice(&self, reason: &Reason) -> String {
        let is_own = reason.places.first().is_some_and(|&call| self.names.own(call).is_some());
        let object = reason.passed.filter(|_| is_own);
        let Some(callees) = object.and_then(|object| inlining::cure(self.view.handle(), object))
        else {
            return String::new();
        };
        let names: Vec<_> = callees.iter().map(|&callee| name_of(self.view.db, callee)).collect();
        match &names[..] {
            [] => String::new(),
            [only] => format!("; inlining {only} would remove that"),
            [others @ .., last] => {
                format!("; inlining {} and {last} would remove that", others.join(", "))
            }
        }
    }

    /// Whether LLVM's own SROA, or Swift's, has had its turn.
    fn is_past_optimizer(&self) -> bool {
        self.view.file.symbols.is_optimized
            || *queries::is_past_optimizer(self.view.db, self.view.function)
    }

    fn variable(&self, reason: &Reason) -> Option<String> {
        let key = reason.object.filter(|key| key.function() == self.view.id)?;
        self.names.variable(key.value)
    }

    /// The reason's object after a space, or nothing if it has no name.
    fn object(&self, reason: &Reason) -> String {
        self.variable(reason).map_or(String::new(), |name| format!(" {name}"))
    }
}
