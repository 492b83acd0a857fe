//! The memory that an instruction touches, and whether two such places overlap.

use irdb_analysis::memory::Pointers;
use irdb_ir::{self as ir, Access, ArgumentUse, Op, Region};
use rustc_hash::FxHashSet;

use crate::{Function, Global, Instruction, Language, Value, queries};

/// A pointer with more possible bases may alias anything, so that comparing two stays cheap.
const MAX_COMPARED_BASES: usize = 64;

/// Some bytes of memory, as a pointer and a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryLocation<'db> {
    pointer: Value<'db>,
    bytes: Option<u64>,
    /// The instruction whose metadata may name the field.
    pub(super) access: Option<ir::InstId>,
}

/// What a pointer is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Base<'db> {
    /// A stack slot or heap object that the function makes, by the allocation's result.
    Local(Value<'db>),
    /// A global variable or a function.
    Global(Global<'db>),
    /// One of the function's parameters.
    Parameter(Value<'db>),
    /// Any other pointer: one that is loaded, that a call returns, or that is chosen among several bases.
    Other(Value<'db>),
}

impl<'db> Base<'db> {
    pub(crate) fn of(root: Value<'db>) -> Self {
        let function = root.function();
        let syntax = function.syntax();
        if let Some(address) = syntax.global_address(root.id) {
            let name = syntax.word(address.name);
            return Base::Global(Global::new(function.module(), address.key, name));
        }
        match root.local().map(|value| value.def) {
            Some(ir::Def::Param) => Base::Parameter(root),
            // An allocator that is an ordinary function may hand out a part of another object.
            Some(ir::Def::Inst(inst)) if matches!(function.body()[inst].op, Op::Alloc(it) if it.region != Region::Shared) => {
                Base::Local(root)
            }
            _ => Base::Other(root),
        }
    }

    /// Whether no pointer that is derived from this one can reach the memory of the other.
    fn is_disjoint_from(self, other: Base<'db>) -> bool {
        match (self, other) {
            (Base::Local(left), Base::Local(right)) => left != right,
            (Base::Global(left), Base::Global(right)) => are_disjoint(left, right),
            (Base::Local(object), Base::Other(_)) | (Base::Other(_), Base::Local(object)) => {
                object.object_id().is_some_and(|id| !object.function().pointers().is_exposed(id))
            }
            // A parameter or a global was there before the object.
            (Base::Local(_), _) | (_, Base::Local(_)) => true,
            _ => false,
        }
    }
}

/// Two names that a file does not define for good may be aliases in the file that does.
fn are_disjoint(left: Global<'_>, right: Global<'_>) -> bool {
    let is_final = |global: Global<'_>| {
        let is_own = |linkage| matches!(linkage, ir::Linkage::External | ir::Linkage::Internal);
        global.head().is_some_and(|head| head.is_defined && is_own(head.linkage))
    };
    left != right
        && left.module().id() == right.module().id()
        && !left.is_alias()
        && !right.is_alias()
        && (is_final(left) || is_final(right))
}

impl<'db> MemoryLocation<'db> {
    /// The address, as the instruction has it.
    pub fn pointer(self) -> Value<'db> {
        self.pointer
    }

    /// How many bytes it has. `None` stands for any part of what the pointer points into.
    pub fn bytes(self) -> Option<u64> {
        self.bytes
    }

    /// What the pointer is certainly derived from, through offsets, casts, phis and local variables.
    pub fn base(self) -> Base<'db> {
        let function = self.pointer.function();
        Base::of(Value::new(function, function.pointers().root(self.pointer.id).from))
    }

    /// The bytes from [`MemoryLocation::base`] to the pointer. This is `None` where that is known
    /// only at run time, past 2 GiB, and for a field in SIL.
    pub fn offset(self) -> Option<i64> {
        self.pointer.function().pointers().root(self.pointer.id).offset
    }

    /// Everything that the pointer may be derived from on some path, each once.
    pub fn possible_bases(self) -> Vec<Base<'db>> {
        self.bases().collect()
    }

    fn bases(self) -> impl Iterator<Item = Base<'db>> {
        let function = self.pointer.function();
        let mut search = function.pointers().search();
        search.start_at(self.pointer.id);
        #[expect(clippy::mutable_key_type, reason = "a handle is hashed by its ids alone")]
        let mut seen = FxHashSet::default();
        let roots = search.filter(|reached| reached.is_root);
        roots
            .map(move |root| Base::of(Value::new(function, root.value)))
            .filter(move |&base| seen.insert(base))
    }

    /// Whether the two may share a byte, in one call of their function and any two rounds of a loop.
    ///
    /// It is false only where that is certain, for a program that stays within its objects. It makes
    /// no use of types or of `noalias`. Across functions, it tells only globals of one file apart.
    pub fn may_alias(self, other: MemoryLocation<'db>) -> bool {
        let function = self.pointer.function();
        let is_same_function = function == other.pointer.function();
        let (base, other_base) = (self.base(), other.base());
        if base == other_base {
            let may_differ = matches!(base, Base::Other(root)
                if function.pointers().may_repeat(function.body(), root.id));
            let ends_before = |first: Self, second: Self| {
                let end = first.offset()?.checked_add_unsigned(first.bytes?)?;
                second.bytes.and(Some(end <= second.offset()?))
            };
            let is_apart =
                [ends_before(self, other), ends_before(other, self)].contains(&Some(true));
            return may_differ || !is_apart;
        }
        if !is_same_function {
            return !matches!((base, other_base), (Base::Global(left), Base::Global(right))
                if are_disjoint(left, right));
        }
        let [ours, theirs] =
            [self, other].map(|it| Vec::from_iter(it.bases().take(MAX_COMPARED_BASES + 1)));
        ours.len().max(theirs.len()) > MAX_COMPARED_BASES
            || ours.iter().any(|ours| theirs.iter().any(|&theirs| !ours.is_disjoint_from(theirs)))
    }
}

impl<'db> Value<'db> {
    /// So many bytes at this pointer. `None` stands for any part of what it points into.
    pub fn pointee(self, bytes: Option<u64>) -> MemoryLocation<'db> {
        MemoryLocation { pointer: self, bytes, access: None }
    }
}

impl<'db> Function<'db> {
    pub(crate) fn pointers(self) -> &'db Pointers {
        // Either ends the request if the function is broken.
        self.body();
        self.syntax();
        queries::pointers(self.db, self.input)
    }
}

impl<'db> Instruction<'db> {
    /// The memory that it may read through its operands: that of a load, a copy or an atomic update,
    /// and what a call's arguments point to.
    ///
    /// For a call this goes by attributes and library models, and not by the callee's code. A callee
    /// may also touch globals, and whatever it reaches through other pointers.
    pub fn reads(self) -> Vec<MemoryLocation<'db>> {
        self.locations(Access::READ)
    }

    /// The same as [`Instruction::reads`], for the memory that it may write.
    pub fn writes(self) -> Vec<MemoryLocation<'db>> {
        self.locations(Access::WRITE)
    }

    fn locations(self, wanted: Access) -> Vec<MemoryLocation<'db>> {
        let function = self.function();
        let body = function.body();
        let operands = body.operands_of(self.id);
        let at = |nth: usize, bytes| {
            let pointer = Value::new(function, operands[nth].value);
            MemoryLocation { pointer, bytes, access: Some(self.id) }
        };
        let is_write = wanted == Access::WRITE;
        let permitted = (0..operands.len()).filter(|&nth| self.may_touch(nth, wanted));
        match self.data().op {
            Op::Load(load) if !is_write => vec![at(0, body[load.ty].size())],
            Op::Store(store) if is_write => vec![at(1, body[store.ty].size())],
            Op::Copy(bulk) => vec![at(if is_write { 0 } else { 1 }, bulk.bytes)],
            Op::Fill(bulk) if is_write => vec![at(0, bulk.bytes)],
            // Of LLVM's other instructions, most have operands that only may get out of sight.
            Op::Other if function.language() == Language::Llvm && self.callee().is_none() => {
                match self.opcode() {
                    "atomicrmw" | "cmpxchg" => vec![at(0, body.type_of(operands[1].value).size())],
                    "va_arg" => vec![at(0, None)],
                    _ => Vec::new(),
                }
            }
            Op::Call(_) | Op::Alloc(_) | Op::Closure { .. } | Op::Release | Op::Other => {
                permitted.map(|nth| at(nth, None)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether attributes and the library's model let it read or write behind the body's nth operand.
    pub(crate) fn may_touch(self, nth: usize, wanted: Access) -> bool {
        let body = self.function().body();
        let operands = body.operands_of(self.id);
        let is_callee = nth + 1 == operands.len() && self.callee().is_some();
        let is_null = body[operands[nth].value].def == ir::Def::Zero;
        let only_reads = self.library_model().is_some_and(|model| {
            matches!(
                model.argument(nth),
                ArgumentUse::Looks | ArgumentUse::ReadsText | ArgumentUse::Copies
            )
        });
        operands[nth].access.contains(wanted)
            && body.type_of(operands[nth].value).may_hold_pointer()
            && !(is_callee || is_null || only_reads && wanted == Access::WRITE)
    }

    pub(crate) fn library_model(self) -> Option<&'db ir::Model> {
        let calls = &self.function().body().machine.library_calls;
        Some(&calls[calls.binary_search_by_key(&self.id, |call| call.0).ok()?].1)
    }
}
