//! What the combiner needs to know about closures, which only their types say.

use std::rc::Rc;

use irdb_ir::{Body, Capture, Cleanup, Closure, InstId, Op, Passing, Type, ValueId, ValueKind};

use super::Lowering;
use super::calls::CallText;
use crate::text::is_same_code;
use crate::types::{Convention, FunctionType, Parameter, UNKNOWN, free_names};

/// A function type at one call, with that call's generic arguments.
struct Instance<'a, 't> {
    function: &'a FunctionType<'t>,
    generics: &'a str,
}

impl Instance<'_, '_> {
    fn lists_same(&self, ours: &[Parameter<'_>], other: &Self, theirs: &[Parameter<'_>]) -> bool {
        let is_same = |(our, their): (&Parameter<'_>, &Parameter<'_>)| {
            let our_type = self.function.instantiate(our.ty, self.generics);
            let their_type = other.function.instantiate(their.ty, other.generics);
            our.convention == their.convention
                && our_type != UNKNOWN
                && is_same_code(&our_type, &their_type)
        };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
    }
}

impl Lowering<'_> {
    pub(super) fn add_closures(&mut self) {
        for inst in self.body.inst_ids() {
            if let Op::Closure { on_stack } = self.body[inst].op {
                let captures = self.captures(inst);
                self.body.counting.closures.push(Closure { inst, on_stack, captures });
            }
        }
        if self.body.counting.closures.is_empty() {
            return;
        }
        for call in self.body.inst_ids() {
            if matches!(self.statements[call].opcode, "apply" | "try_apply" | "begin_apply")
                && let Some(closure) = self.closure_called_as_made(call)
            {
                self.body.counting.direct_calls.push((call, closure));
            }
        }
    }

    /// The local closure that a call calls, unless a conversion has changed what it takes or gives.
    fn closure_called_as_made(&self, call: InstId) -> Option<InstId> {
        const MAX_STEPS: usize = 256;
        let (mut value, mut is_converted) = (self.body.operands_of(call).last()?.value, false);
        for _ in 0..MAX_STEPS {
            match self.body.defining_op(value)? {
                (closure, Op::Closure { .. }) => {
                    return self.types_agree(closure, call, is_converted)?.then_some(closure);
                }
                (inst, Op::Cast | Op::Retain) => {
                    is_converted |= self.statements[inst].opcode == "convert_function";
                    value = self.body.operand(inst, 0);
                }
                _ => break,
            }
        }
        None
    }

    fn types_agree(&self, closure: InstId, call: InstId, is_converted: bool) -> Option<bool> {
        let made = CallText::parse(self.statements[closure].rest)?;
        let called = CallText::parse(self.statements[call].rest)?;
        let (callee, seen) = (made.function_type()?, called.function_type()?);
        let left = callee.parameters.len().checked_sub(self.body[closure].operands.len() - 1)?;
        if !called.generics.is_empty() || !is_converted {
            return Some(called.generics.is_empty());
        }
        let ours = Instance { function: &callee, generics: made.generics };
        let theirs = Instance { function: &seen, generics: "" };
        Some(
            callee.attributes.contains("@async") == seen.attributes.contains("@async")
                && ours.lists_same(&callee.parameters[..left], &theirs, &seen.parameters)
                && ours.lists_same(&callee.results, &theirs, &seen.results)
                && ours.lists_same(&callee.yields, &theirs, &seen.yields)
                && ours.lists_same(callee.error.as_slice(), &theirs, seen.error.as_slice()),
        )
    }

    fn captures(&mut self, inst: InstId) -> Option<Vec<Capture>> {
        let call = CallText::parse(self.statements[inst].rest)?;
        let (function, operands) = (call.function_type()?, self.body.operands_of(inst).to_vec());
        let (callee, captured) = operands.split_last()?;
        let is_plain_function = self.body[callee.value].ownership.kind == ValueKind::None
            && function.attributes.contains("@convention");
        // An isolated closure holds its actor too.
        if !is_plain_function || self.statements[inst].has_flag("isolated_any") {
            return None;
        }
        let left = function.parameters.len().checked_sub(captured.len())?;
        let mut captures = Vec::new();
        for (operand, parameter) in captured.iter().zip(&function.parameters[left..]) {
            let instantiated = function.instantiate(parameter.ty, call.generics);
            captures.push(self.capture(operand.value, parameter, &instantiated)?);
        }
        Some(captures)
    }

    fn capture(
        &mut self,
        value: ValueId,
        parameter: &Parameter<'_>,
        instantiated: &str,
    ) -> Option<Capture> {
        let ownership = self.body[value].ownership;
        let passing = match (parameter.convention, ownership.kind) {
            _ if !self.body.is_local(value) => return None,
            // A noncopyable struct must be destroyed even if all its members are trivial.
            (Convention::Owned | Convention::Guaranteed, ValueKind::None)
                if ownership.may_have_deinit =>
            {
                return None;
            }
            (Convention::Inout | Convention::Aliasable, _) | (_, ValueKind::None) => Passing::AsIs,
            (Convention::In | Convention::InGuaranteed, ValueKind::Address) => Passing::Indirect,
            (
                Convention::Owned | Convention::Guaranteed,
                ValueKind::Owned | ValueKind::Guaranteed,
            ) if ownership.cleanup == Cleanup::Needed => Passing::Direct,
            _ => return None,
        };
        let is_consumed = matches!(parameter.convention, Convention::Owned | Convention::In);
        let Some(ty) = self.capture_type(value, parameter, instantiated) else {
            return Some(Capture {
                passing,
                is_consumed,
                is_copyable: false,
                ty: Body::UNKNOWN_TYPE,
            });
        };
        let was_copied = matches!(self.body.defining_op(value), Some((_, Op::Retain)));
        // A slot is made at the function's entry, where an opened type does not exist yet.
        let lacks_slot = passing == Passing::Indirect
            && (ty.contains("@opened") || ty.contains("@pack_element"));
        let is_copyable = !lacks_slot && (was_copied || self.judge.is_copyable(&ty));
        let ty = self.body.types.alloc(Type::Opaque((*ty).into()));
        Some(Capture { passing, is_consumed, is_copyable, ty })
    }

    fn capture_type(
        &mut self,
        value: ValueId,
        parameter: &Parameter<'_>,
        instantiated: &str,
    ) -> Option<Rc<str>> {
        // A generic argument is spelled as in Swift, which is not how SIL spells a function or metatype.
        let is_lowered = instantiated == parameter.ty
            || !["->", ".Type", "?", "["].iter().any(|mark| instantiated.contains(mark));
        let def = self.body.defining_inst(value);
        let is_slot = def.is_some_and(|def| self.statements[def].opcode == "alloc_stack");
        let ty = match self.spelled_type(value) {
            Some(spelled) => spelled.trim_start_matches('*').into(),
            None if is_slot => self.type_of(value)?,
            None if is_lowered => instantiated.into(),
            None => return None,
        };
        let is_known = free_names(&ty).all(|(_, name)| name != UNKNOWN);
        is_known.then_some(ty)
    }
}
