//! What attributes say that a call does with its operands.

use irdb_ir::*;

use super::Lowering;
use crate::lexer::unquote;
use crate::syntax::symbol_key;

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
    pub size_params: [Option<u8>; 2],
    pub result: &'a Type,
}

impl Lowering<'_> {
    pub(super) fn call_effects(&mut self, parsed: ParsedCall<'_>) -> Op {
        let ParsedCall {
            global,
            first_operand,
            arguments,
            copied,
            at_call,
            bundles: _bundles,
            result,
        } = parsed;
        let key = global.map(|token| symbol_key(Namespace::Global, token));
        let declared = key.and_then(|key| self.module.signature(key));
        let (mut traits, mut size_params) = self.definitions.with_groups(at_call);
        if let Some((declared_traits, sizes)) =
            declared.map(|declared| self.definitions.with_groups(declared))
        {
            traits |= declared_traits;
            size_params = if size_params[0].is_some() { size_params } else { sizes };
        }
        let allowed = allowed_access(traits, result);
        let passed = &mut self.body.operands.values_mut()[first_operand..][..arguments.into()];
        for (nth, operand) in passed.iter_mut().enumerate() {
            let param = declared
                .and_then(|declared| declared.params.get(nth))
                .copied()
                .unwrap_or(Access::WORST);
            let marked = (operand.access | param) & Access::SUBJECT;
            let is_copy = copied.contains(&(first_operand + nth));
            operand.access =
                if is_copy { Access::READ } else { operand.access & param & allowed | marked };
        }

        let name = unquote(global.map_or(b"", |token| &token[1..]));
        let call = Call { callee: key, traits, arguments };
        self.known_call(CallSite { name: &name, call, first_operand, size_params, result })
    }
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
