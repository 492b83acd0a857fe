//! Intrinsics, library functions and allocators: calls whose effects are known exactly.
//!
//! A name stands for the library's function only if the module does not define it, the call has
//! that function's types, and nothing says `nobuiltin`. Any other call is an ordinary one.

use irdb_ir::{
    Access, Allocation, Allocator, Body, Bulk, Call, Contents, Control, DebugKind, Def, Id, Model,
    Op, Operand, Operation, Parameter, Region, Traits, Trust, Type, Value,
};

use super::Lowering;
use super::effects::{CallSite, MARKS};

const NONE: Access = Access::empty();

/// A program may ask for more bytes, or more alignment, than this just to see the allocator fail.
const MAX_GRANTED_BYTES: u64 = 1 << 31;

impl Lowering<'_> {
    /// The most exact [`Op`] for a call, with its operands' accesses set to match.
    pub(super) fn known_call(&mut self, mut site: CallSite<'_>) -> Op {
        let row = irdb_models::row(site.name);
        if row.as_ref().is_some_and(|row| row.control == Control::ReturnsTwice) {
            site.call.traits |= Traits::RETURNS_TWICE;
        }
        site.call.traits |= match site.name {
            b"llvm.stackrestore" | b"llvm.stackrestore.p0" => Traits::RESTORES_STACK,
            b"llvm.va_start" | b"llvm.va_start.p0" => Traits::PREVENTS_INLINING,
            _ => Traits::empty(),
        };
        let stated = site.call.callee.and_then(|key| self.module.stated_model(key));
        let known = match site.name.strip_prefix(b"llvm.") {
            Some(intrinsic) => self.intrinsic(intrinsic, &mut site),
            // The user says that it is not what its name or attributes suggest.
            None if stated.is_some() => None,
            None => self.function_call(&mut site, row.as_ref()),
        };
        let op = known.unwrap_or(Op::Call(site.call));
        let is_safe = self.definitions.producers.is_of_safe_library(site.name);
        if is_safe {
            self.body.traits |= Traits::MEMORY_SAFE;
        }
        if let (Op::Call(_) | Op::Alloc(_), Some(key)) = (op, site.call.callee) {
            if let Some(mut model) = stated {
                model.frees = model.frees.and_then(|nth| self.first_pointer(&site, nth));
                self.body.machine.library_calls.push((self.next_inst(), model));
            } else if let Some(row) = row.or_else(|| irdb_models::standard_member(site.name))
                && row.trust != Trust::Guessed
                && !is_safe
                && (row.trust == Trust::Stated || !self.module.defines(key))
            {
                self.body.machine.library_calls.push((self.next_inst(), row));
            } else if self.is_declared_allocator(&site) && !self.module.defines(key) {
                self.body
                    .machine
                    .library_calls
                    .push((self.next_inst(), irdb_models::DECLARED_ALLOCATOR));
            }
        }

        if matches!(op, Op::Call(_) | Op::Alloc(_)) {
            for operand in &mut self.body.operands.values_mut()[site.first_operand..] {
                operand.access -= MARKS;
            }
        }
        op
    }

    /// Whether `alloc_size` or `malloc` marks the callee. One that takes a pointer beside anything
    /// else may allocate from a pool, and Boehm's memory is collected.
    fn is_declared_allocator(&self, site: &CallSite<'_>) -> bool {
        let is_number = |argument: &Operand| {
            self.settled_value(argument).is_some_and(|it| matches!(self.body[it.ty], Type::Int(_)))
        };
        let arguments = self.arguments(site);
        (site.size_params[0].is_some() || site.call.traits.contains(Traits::RETURNS_UNALIASED))
            && site.result.is_pointer()
            && !site.name.starts_with(b"GC_")
            && (arguments.len() == 1 || arguments.iter().all(is_number))
    }

    fn arguments(&self, site: &CallSite<'_>) -> &[Operand] {
        &self.body.operands.values()[site.first_operand..][..site.call.arguments.into()]
    }

    fn arguments_mut(&mut self, site: &CallSite<'_>) -> &mut [Operand] {
        &mut self.body.operands.values_mut()[site.first_operand..][..site.call.arguments.into()]
    }

    /// Sets the leading arguments' accesses, and clears the others'.
    fn set_accesses(&mut self, site: &CallSite<'_>, accesses: &[Access]) {
        for (nth, argument) in self.arguments_mut(site).iter_mut().enumerate() {
            argument.access = accesses.get(nth).copied().unwrap_or(NONE);
        }
    }

    /// `None` if it may be a name that is defined further down: until the function's end, such a
    /// name stands for the first value.
    fn settled_value(&self, operand: &Operand) -> Option<&Value> {
        if operand.value.index() >= self.body.values.len() {
            return None;
        }
        let value = &self.body[operand.value];
        let is_written_here = value.tokens.first() == Some(operand.token);
        if operand.value.index() > 0 || is_written_here { Some(value) } else { None }
    }

    /// Whether an argument has a parameter's type, or one that is not known yet.
    fn may_be(&self, argument: &Operand, param: Parameter) -> bool {
        let ty = self.settled_value(argument).map(|value| &self.body[value.ty]);
        ty.is_none_or(|ty| *ty == Type::Unknown || param.accepts(ty))
    }

    /// The first argument that is a pointer, from `start` on.
    fn first_pointer(&self, site: &CallSite<'_>, start: u8) -> Option<u8> {
        let mut later = self.arguments(site).iter().zip(0..=u8::MAX).skip(start.into());
        later.find(|(argument, _)| self.may_be(argument, Parameter::Pointer)).map(|(_, nth)| nth)
    }

    fn integer_argument(&self, site: &CallSite<'_>, nth: usize) -> Option<i64> {
        match self.settled_value(self.arguments(site).get(nth)?)?.def {
            Def::Int(number) => Some(number),
            _ => None,
        }
    }

    fn size_argument(&self, site: &CallSite<'_>, nth: usize) -> Option<u64> {
        self.integer_argument(site, nth)?.try_into().ok()
    }

    /// `name` is without its `llvm.`, and may end in the types that it is overloaded on.
    fn intrinsic(&mut self, name: &[u8], site: &mut CallSite<'_>) -> Option<Op> {
        let family_len = name.iter().position(|&byte| byte == b'.').unwrap_or(name.len());
        let (family, rest) = name.split_at(family_len);
        match (family, site.call.arguments) {
            (b"dbg", _) if matches!(rest, b".declare" | b".addr") => {
                Some(Op::Debug(DebugKind::Address))
            }
            (b"dbg", _) => Some(Op::Debug(DebugKind::Value)),
            // Its bundles are what it assumes.
            (b"assume", 1) if self.integer_argument(site, 0) == Some(-1) => {
                for operand in &mut self.body.operands.values_mut()[site.first_operand..] {
                    operand.access = Access::SUBJECT;
                }
                Some(Op::Hint)
            }
            (b"eh", _) if rest == b".sjlj.setjmp" => Some(Op::Call(Call {
                traits: site.call.traits | Traits::RETURNS_TWICE,
                ..site.call
            })),
            _ if matches!(name, b"localescape" | b"gcroot")
                || name.starts_with(b"experimental.convergence.") =>
            {
                site.call.traits |= Traits::BOUND_TO_BLOCK;
                None
            }
            _ if site.has_opaque_bundle => None,
            (b"lifetime", 1) => {
                self.set_accesses(site, &[Access::SUBJECT]);
                Some(Op::Lifetime { bytes: None, is_end: rest.starts_with(b".end") })
            }
            (b"lifetime", 2) => {
                self.set_accesses(site, &[NONE, Access::SUBJECT]);
                let bytes = self.size_argument(site, 0);
                Some(Op::Lifetime { bytes, is_end: rest.starts_with(b".end") })
            }
            (b"memcpy" | b"memmove", 4) => {
                self.set_accesses(site, &[Access::WRITE, Access::READ]);
                Some(Op::Copy(self.bulk(site)))
            }
            (b"memset", 4) => {
                // The byte may be a piece of a pointer.
                self.set_accesses(site, &[Access::WRITE, Access::CAPTURE]);
                Some(Op::Fill(self.bulk(site)))
            }
            _ => None,
        }
    }

    /// The last argument is `isvolatile`, or the element size of an atomic form, which is never 0.
    fn bulk(&self, site: &CallSite<'_>) -> Bulk {
        Bulk {
            bytes: self.size_argument(site, 2),
            strict: self.integer_argument(site, 3) != Some(0),
        }
    }

    fn function_call(&mut self, site: &mut CallSite<'_>, row: Option<&Model>) -> Option<Op> {
        if site.call.traits.contains(Traits::RETURNS_TWICE) {
            return None;
        }
        if let Some(row) = row
            && let Trust::Certain { operation, params } = row.trust
            && self.fits(site, operation, params)
        {
            return self.library_call(site, operation, row.allocator);
        }
        self.attributed_call(site)
    }

    /// Whether the call, and the declaration, have the library function's types.
    fn fits(&self, site: &CallSite<'_>, operation: Operation, params: &[Parameter]) -> bool {
        let arguments = self.arguments(site);
        let is_variadic = operation == Operation::WriteBarrier;
        let has_count =
            arguments.len() == params.len() || is_variadic && arguments.len() > params.len();
        let has_types =
            arguments.iter().zip(params).all(|(argument, &param)| self.may_be(argument, param));
        let has_result = match operation {
            Operation::Allocate => site.result.is_pointer(),
            Operation::Retain => site.result.is_pointer() || *site.result == Type::Void,
            Operation::CompareBytes => matches!(site.result, Type::Int(_)),
            Operation::Free | Operation::Release | Operation::WriteBarrier => {
                *site.result == Type::Void
            }
        };
        let is_declared_so = site.declared_params.is_none_or(|count| count == params.len());
        has_count && has_types && has_result && is_declared_so
    }

    /// Whether the call may be taken to do what its name or its `allockind` says, and no more.
    fn is_builtin(&self, site: &CallSite<'_>) -> bool {
        let traits = site.call.traits;
        let is_denied = traits.contains(Traits::NO_BUILTIN)
            || self.body.traits.contains(Traits::CALLS_NO_BUILTINS);
        !site.has_opaque_bundle && (traits.contains(Traits::BUILTIN) || !is_denied)
    }

    fn library_call(
        &mut self,
        site: &mut CallSite<'_>,
        operation: Operation,
        allocator: Option<Allocator>,
    ) -> Option<Op> {
        if site.call.callee.is_some_and(|key| self.module.defines(key)) {
            // A `new` expression makes an object even with a replaced operator, which sees it too.
            return match operation {
                Operation::Allocate if site.call.traits.contains(Traits::BUILTIN) => {
                    Some(self.shared_allocation(site, allocator?))
                }
                _ => self.attributed_call(site),
            };
        }
        match operation {
            Operation::Allocate => Some(self.allocation(site, allocator?)),
            _ if !self.is_builtin(site) => None,
            Operation::Free => {
                self.set_accesses(site, &[Access::SUBJECT]);
                Some(Op::Free)
            }
            Operation::WriteBarrier => {
                self.set_accesses(site, &[Access::SUBJECT]);
                Some(Op::Hint)
            }
            Operation::Retain => {
                self.set_accesses(site, &[Access::FLOW]);
                Some(Op::Retain)
            }
            Operation::Release => {
                self.set_accesses(site, &[Access::READ | Access::WRITE]);
                Some(Op::Release)
            }
            Operation::CompareBytes => {
                site.call.traits |= Traits::COMPARES_BYTES;
                None
            }
        }
    }

    /// An allocator or deallocator that says so itself, with `allockind`.
    fn attributed_call(&mut self, site: &CallSite<'_>) -> Option<Op> {
        let traits = site.call.traits;
        let marked = |mark: Access| {
            self.arguments(site).iter().position(|argument| argument.access.contains(mark))
        };
        if traits.contains(Traits::ALLOCATES) && site.result.is_pointer() {
            let contents = if traits.contains(Traits::ZEROES) {
                Contents::Zeroed
            } else if traits.contains(Traits::LEAVES_UNWRITTEN) {
                Contents::Unwritten
            } else {
                Contents::Unknown
            };
            let allocator = Allocator {
                region: Region::Heap,
                contents,
                size: site.size_params,
                alignment: marked(Access::ALIGNMENT),
                needs_aligned_size: false,
            };
            return Some(self.allocation(site, allocator));
        }
        if traits.contains(Traits::FREES) && *site.result == Type::Void && self.is_builtin(site) {
            let freed = marked(Access::SUBJECT)?;
            for argument in self.arguments_mut(site) {
                argument.access -= MARKS;
            }
            self.arguments_mut(site)[freed].access = Access::SUBJECT;
            return Some(Op::Free);
        }
        None
    }

    fn allocation(&self, site: &CallSite<'_>, allocator: Allocator) -> Op {
        if !self.is_builtin(site) {
            return self.shared_allocation(site, allocator);
        }
        let size = self.allocated_size(site, allocator);
        let region = match allocator.region {
            Region::Heap if self.may_be_refused(site, allocator, size) => Region::Refusable,
            region => region,
        };
        Op::Alloc(Allocation::new(region, allocator.contents, size, Body::UNKNOWN_TYPE))
    }

    fn shared_allocation(&self, site: &CallSite<'_>, allocator: Allocator) -> Op {
        let size = self.allocated_size(site, allocator);
        Op::Alloc(Allocation::new(Region::Shared, Contents::Unknown, size, Body::UNKNOWN_TYPE))
    }

    fn allocated_size(&self, site: &CallSite<'_>, allocator: Allocator) -> Option<u64> {
        let [size, count] = allocator.size;
        let size = self.size_argument(site, size?.into())?;
        match count {
            Some(count) => size.checked_mul(self.size_argument(site, count.into())?),
            None => Some(size),
        }
    }

    /// Whether the request can fail however much memory is free. A size that is not known is an
    /// obstacle of its own.
    fn may_be_refused(&self, site: &CallSite<'_>, allocator: Allocator, size: Option<u64>) -> bool {
        let Some(size) = size else { return false };
        if size > MAX_GRANTED_BYTES {
            return true;
        }
        let Some(nth) = allocator.alignment else { return false };
        let Some(alignment) = self.size_argument(site, nth) else { return true };
        !alignment.is_power_of_two()
            || alignment > MAX_GRANTED_BYTES
            || allocator.needs_aligned_size && size % alignment != 0
    }
}
