//! What attributes say that a call does with its operands.

use irdb_ir::{Access, Call, Namespace, Op, Signature, Traits, Type};

use super::Lowering;
use crate::lexer::unquote;
use crate::syntax::symbol_key;

/// What `allocptr`, `allocalign` and `byval` say. Either the call or the declaration may say it.
pub(super) const MARKS: Access = Access::SUBJECT.union(Access::ALIGNMENT).union(Access::COPIED);

const MEMORY_PROMISES: Traits =
    Traits::NO_ARGUMENT_READS.union(Traits::NO_ARGUMENT_WRITES).union(Traits::NO_OTHER_WRITES);

/// A call whose operands have been lowered: its arguments, those of its bundles, and the callee.
pub(super) struct ParsedCall<'a> {
    /// The `@name` token of a direct callee.
    pub global: Option<&'a [u8]>,
    pub first_operand: usize,
    pub arguments: u16,
    /// The operands that are passed `byval`.
    pub copied: &'a [usize],
    /// The function attributes written on the call itself.
    pub at_call: &'a Signature,
    /// The tag of each operand bundle, with its quotes.
    pub bundles: &'a [&'a [u8]],
    pub result: &'a Type,
}

/// A call that has been read. Its arguments are the first of its operands.
pub(super) struct CallSite<'a> {
    /// The name of a direct callee.
    pub name: &'a [u8],
    pub call: Call,
    pub first_operand: usize,
    /// How many parameters the callee's declaration has.
    pub declared_params: Option<usize>,
    pub size_params: [Option<u8>; 2],
    /// Whether an operand bundle lets other code run, or look at memory, around the call.
    pub has_opaque_bundle: bool,
    pub result: &'a Type,
}

impl Lowering<'_> {
    pub(super) fn call_effects(&mut self, parsed: ParsedCall<'_>) -> Op {
        let ParsedCall { global, first_operand, arguments, copied, at_call, bundles, result } =
            parsed;
        let callee = global.map(|token| symbol_key(Namespace::Global, token));
        let declared = callee.and_then(|key| self.module.signature(key));
        let has_opaque_bundle = !bundles.iter().all(|tag| leaves_memory_alone(tag));

        let (mut traits, mut size_params) =
            self.definitions.with_groups(at_call, None, self.module);
        if let Some(declared) = declared {
            let (mut declared_traits, declared_sizes) =
                self.definitions.with_groups(declared, callee, self.module);
            // A bundle overrides what the callee promises about memory, but not what the call does.
            if has_opaque_bundle {
                declared_traits -= MEMORY_PROMISES;
            }
            traits |= declared_traits;
            if size_params[0].is_none() {
                size_params = declared_sizes;
            }
        }

        let allowed = allowed_access(traits, result);
        let params = declared.map_or(&[][..], |declared| &declared.params);
        let passed = &mut self.body.operands.values_mut()[first_operand..][..arguments.into()];
        for (nth, operand) in passed.iter_mut().enumerate() {
            let mut param = params.get(nth).copied().unwrap_or(Access::WORST);
            if has_opaque_bundle {
                param |= Access::READ | Access::WRITE;
            }
            let marks = (operand.access | param) & MARKS;
            // The attributes speak of the copy. The call itself reads the original.
            let is_copy = marks.contains(Access::COPIED) || copied.contains(&(first_operand + nth));
            operand.access =
                if is_copy { Access::READ } else { operand.access & param & allowed | marks };
        }

        let name = unquote(global.map_or(b"", |token| &token[1..]));
        self.known_call(CallSite {
            name: &name,
            call: Call { callee, traits, arguments },
            first_operand,
            declared_params: declared.map(|declared| declared.params.len()),
            size_params,
            has_opaque_bundle,
            result,
        })
    }
}

/// These bundles only say where a call stands, or how its target is checked.
fn leaves_memory_alone(tag: &[u8]) -> bool {
    matches!(tag, b"\"funclet\"" | b"\"convergencectrl\"" | b"\"kcfi\"" | b"\"ptrauth\"")
}

/// The most that a call with these traits can do with any argument.
fn allowed_access(traits: Traits, result: &Type) -> Access {
    let mut access = Access::WORST;
    access.set(Access::READ, !traits.contains(Traits::NO_ARGUMENT_READS));
    access.set(Access::WRITE, !traits.contains(Traits::NO_ARGUMENT_WRITES));
    access.set(Access::FLOW, *result != Type::Void);
    // With nowhere to write it and nothing to throw, only the result can carry a pointer out.
    let keeps_nothing =
        traits.contains(Traits::NO_ARGUMENT_WRITES | Traits::NO_OTHER_WRITES | Traits::NO_UNWIND);
    access.set(Access::CAPTURE, !keeps_nothing);
    access
}
