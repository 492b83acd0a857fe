//! Intrinsics and runtime functions whose effects are known by name.

use irdb_ir::*;

use super::Lowering;
use super::effects::CallSite;

const NONE: Access = Access::empty();

impl Lowering<'_> {
    /// The most exact [`Op`] for a call, with its operands' accesses set to match.
    pub(super) fn known_call(&mut self, mut site: CallSite<'_>) -> Op {
        let known = match site.name.strip_prefix(b"llvm.") {
            Some(intrinsic) => self.intrinsic(intrinsic, &site),
            None => self.library_function(&mut site),
        };
        known.unwrap_or_else(|| {
            for operand in &mut self.body.operands.values_mut()[site.first_operand..] {
                operand.access -= Access::SUBJECT;
            }
            Op::Call(site.call)
        })
    }

    fn arguments(&mut self, site: &CallSite<'_>) -> &mut [Operand] {
        &mut self.body.operands.values_mut()[site.first_operand..][..site.call.arguments.into()]
    }

    /// Sets the leading arguments' accesses and clears the others', if there are that many.
    fn set_accesses(&mut self, site: &CallSite<'_>, accesses: &[Access]) -> Option<()> {
        let arguments = self.arguments(site);
        (arguments.len() >= accesses.len()).then_some(())?;
        for (nth, argument) in arguments.iter_mut().enumerate() {
            argument.access = accesses.get(nth).copied().unwrap_or(NONE);
        }
        Some(())
    }

    fn integer_argument(&mut self, site: &CallSite<'_>, nth: usize) -> Option<i64> {
        let operand = *self.arguments(site).get(nth)?;
        let value =
            (operand.value.index() < self.body.values.len()).then(|| &self.body[operand.value])?;
        // A name that is not yet defined stands for some other value until the function's end.
        match value.def {
            Def::Int(number) if value.tokens.first() == Some(operand.token) => Some(number),
            _ => None,
        }
    }

    fn size_argument(&mut self, site: &CallSite<'_>, nth: usize) -> Option<u64> {
        self.integer_argument(site, nth)?.try_into().ok()
    }

    fn intrinsic(&mut self, name: &[u8], site: &CallSite<'_>) -> Option<Op> {
        let bulk = |this: &mut Self, accesses: &[Access]| {
            this.set_accesses(site, accesses)?;
            Some(Bulk {
                bytes: this.size_argument(site, 2),
                strict: this.integer_argument(site, 3) != Some(0),
            })
        };
        if name.starts_with(b"lifetime.") {
            let sized = site.call.arguments == 2;
            self.set_accesses(
                site,
                if sized { &[NONE, Access::SUBJECT] } else { &[Access::SUBJECT] },
            )?;
            Some(Op::Lifetime { bytes: sized.then(|| self.size_argument(site, 0)).flatten() })
        } else if name.starts_with(b"memcpy.") || name.starts_with(b"memmove.") {
            bulk(self, &[Access::WRITE, Access::READ, NONE, NONE]).map(Op::Copy)
        } else if name.starts_with(b"memset.") {
            bulk(self, &[Access::WRITE, NONE, NONE, NONE]).map(Op::Fill)
        } else if let Some(kind) = name.strip_prefix(b"dbg.") {
            Some(Op::Debug(if matches!(kind, b"declare" | b"addr") {
                DebugKind::Address
            } else {
                DebugKind::Value
            }))
        } else if name == b"assume" && self.integer_argument(site, 0) == Some(-1) {
            for operand in &mut self.body.operands.values_mut()[site.first_operand..] {
                operand.access = Access::SUBJECT;
            }
            Some(Op::Hint)
        } else if name == b"eh.sjlj.setjmp" {
            Some(Op::Call(Call { traits: site.call.traits | Traits::RETURNS_TWICE, ..site.call }))
        } else {
            None
        }
    }

    fn library_function(&mut self, site: &mut CallSite<'_>) -> Option<Op> {
        let traits = site.call.traits;
        let is_builtin = traits.contains(Traits::BUILTIN)
            || !traits.contains(Traits::NO_BUILTIN)
                && !self.body.traits.contains(Traits::CALLS_NO_BUILTINS);
        let heap = if is_builtin { Region::Heap } else { Region::Observed };
        let unwritten = if is_builtin { Contents::Unwritten } else { Contents::Unknown };
        let (module, callee) = (self.module, site.call.callee);
        // A module's own `malloc` can do anything, but C++ lets `new` expressions ignore a replaced operator.
        let is_external =
            || traits.contains(Traits::BUILTIN) || callee.is_some_and(|key| !module.defines(key));
        match site.name {
            b"malloc" | b"valloc" if is_external() => {
                self.allocation(site, heap, unwritten, [Some(0), None])
            }
            b"calloc" if is_external() => {
                self.allocation(site, heap, Contents::Zeroed, [Some(0), Some(1)])
            }
            b"aligned_alloc" if is_external() => {
                self.allocation(site, heap, unwritten, [Some(1), None])
            }
            name if is_operator_new(name) && is_external() => {
                self.allocation(site, heap, unwritten, [Some(0), None])
            }
            b"julia.gc_alloc_obj" => {
                self.allocation(site, Region::Collected, Contents::Unwritten, [Some(1), None])
            }
            b"swift_allocObject" => {
                self.allocation(site, Region::Observed, Contents::Unknown, [Some(1), None])
            }
            name if (name == b"free" || is_operator_delete(name))
                && is_external()
                && *site.result == Type::Void =>
            {
                self.set_accesses(
                    site,
                    &[if is_builtin { Access::SUBJECT } else { Access::READ | Access::WRITE }],
                )?;
                is_builtin.then_some(Op::Free)
            }
            b"julia.write_barrier" => {
                self.set_accesses(site, &[Access::SUBJECT]).map(|()| Op::Hint)
            }
            b"swift_retain"
            | b"swift_retain_n"
            | b"swift_nonatomic_retain"
            | b"swift_bridgeObjectRetain"
            | b"swift_bridgeObjectRetain_n"
            | b"swift_unknownObjectRetain"
            | b"swift_errorRetain" => self.set_accesses(site, &[Access::FLOW]).map(|()| Op::Retain),
            b"swift_release"
            | b"swift_release_n"
            | b"swift_nonatomic_release"
            | b"swift_bridgeObjectRelease"
            | b"swift_bridgeObjectRelease_n"
            | b"swift_unknownObjectRelease" => {
                self.set_accesses(site, &[Access::READ | Access::WRITE]).map(|()| Op::Release)
            }
            b"strcmp" | b"strncmp" | b"strcasecmp" | b"strncasecmp" | b"memcmp" | b"bcmp" => {
                site.call.traits |= Traits::COMPARES_BYTES;
                None
            }
            b"setjmp" | b"_setjmp" | b"sigsetjmp" | b"__sigsetjmp" | b"vfork" | b"getcontext" => {
                site.call.traits |= Traits::RETURNS_TWICE;
                None
            }
            _ if traits.contains(Traits::ALLOCATES) => {
                let contents = match (
                    traits.contains(Traits::ZEROES),
                    traits.contains(Traits::LEAVES_UNWRITTEN),
                ) {
                    (true, _) => Contents::Zeroed,
                    (_, true) => Contents::Unwritten,
                    _ => Contents::Unknown,
                };
                self.allocation(site, heap, contents, site.size_params)
            }
            _ if traits.contains(Traits::FREES) && is_builtin && *site.result == Type::Void => {
                let freed = self
                    .arguments(site)
                    .iter_mut()
                    .find(|argument| argument.access.contains(Access::SUBJECT))?;
                freed.access = Access::SUBJECT;
                Some(Op::Free)
            }
            _ => None,
        }
    }

    fn allocation(
        &mut self,
        site: &CallSite<'_>,
        region: Region,
        contents: Contents,
        factors: [Option<u8>; 2],
    ) -> Option<Op> {
        site.result.is_pointer().then_some(())?;
        let mut factor = |nth: u8| self.size_argument(site, nth.into());
        let size = factors[0]
            .and_then(&mut factor)
            .and_then(|size| size.checked_mul(factors[1].map_or(Some(1), factor)?));
        Some(Op::Alloc(Allocation::new(region, contents, size, Body::UNKNOWN_TYPE)))
    }
}

/// The global `operator new` and `new[]`, without the placement forms.
fn is_operator_new(name: &[u8]) -> bool {
    match name {
        [b'_', b'Z', b'n', b'w' | b'a', b'm' | b'j' | b'y', rest @ ..] => is_standard_tail(rest),
        _ => matches!(name, b"??2@YAPEAX_K@Z" | b"??_U@YAPEAX_K@Z"),
    }
}

fn is_operator_delete(name: &[u8]) -> bool {
    match name {
        [b'_', b'Z', b'd', b'l' | b'a', b'P', b'v', b'm' | b'j' | b'y', rest @ ..] => {
            is_standard_tail(rest)
        }
        [b'_', b'Z', b'd', b'l' | b'a', b'P', b'v', rest @ ..] => is_standard_tail(rest),
        _ => matches!(
            name,
            b"??3@YAXPEAX@Z" | b"??3@YAXPEAX_K@Z" | b"??_V@YAXPEAX@Z" | b"??_V@YAXPEAX_K@Z"
        ),
    }
}

fn is_standard_tail(parameters: &[u8]) -> bool {
    matches!(
        parameters.strip_prefix(b"St11align_val_t").unwrap_or(parameters),
        b"" | b"RKSt9nothrow_t"
    )
}
