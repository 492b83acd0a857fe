//! What the combiner needs to know about closures, which only their types say.

use irdb_ir::*;

use super::Lowering;
use super::calls::CallText;
use crate::types::{Convention, FunctionType, Parameter, UNKNOWN, free_names};

impl Lowering<'_> {
    pub(super) fn add_closures(&mut self) {
        for inst in self.body.inst_ids() {
            if let Op::Closure { on_stack } = self.body[inst].op {
                let captures = self.captures(inst);
                self.body.closures.push(Closure { inst, on_stack, captures });
            }
        }
        if self.body.closures.is_empty() {
            return;
        }
        for call in self
            .body
            .inst_ids()
            .filter(|&call| matches!(self.statements[call].opcode, "apply" | "try_apply"))
        {
            let closure = self
                .body
                .operands_of(call)
                .last()
                .and_then(|callee| self.closure_behind(callee.value));
            self.body.direct_calls.extend(
                closure
                    .filter(|&closure| self.types_agree(closure, call) == Some(true))
                    .map(|closure| (call, closure)),
            );
        }
    }

    fn closure_behind(&self, mut value: ValueId) -> Option<InstId> {
        const MAX_STEPS: usize = 256;
        for _ in 0..MAX_STEPS {
            match self.body.defining_op(value)? {
                (closure, Op::Closure { .. }) => return Some(closure),
                (inst, Op::Cast | Op::Retain) => value = self.body.operand(inst, 0),
                _ => break,
            }
        }
        None
    }

    /// Whether the closure's callee takes and gives what the call does. A conversion may have changed that.
    fn types_agree(&self, closure: InstId, call: InstId) -> Option<bool> {
        let (made, called) = (
            CallText::parse(self.statements[closure].rest)?,
            CallText::parse(self.statements[call].rest)?,
        );
        let (callee, seen) = (made.function_type()?, called.function_type()?);
        let left = callee.parameters.len().checked_sub(self.body[closure].operands.len() - 1)?;
        let mut value = self.body.operands_of(call).last()?.value;
        while let Some((inst, Op::Cast | Op::Retain)) = self
            .body
            .defining_op(value)
            .filter(|(inst, _)| self.statements[*inst].opcode != "convert_function")
        {
            value = self.body.operand(inst, 0);
        }
        let spell = |function: &FunctionType<'_>, parameters: &[Parameter<'_>], generics: &str| {
            let all = [parameters, &function.results[..], function.error.as_slice()];
            let spelled = all.map(|list| {
                list.iter()
                    .map(|item| (item.convention, function.instantiate(item.ty, generics)))
                    .collect::<Vec<_>>()
            });
            spelled
                .iter()
                .flatten()
                .all(|(_, ty)| ty != UNKNOWN)
                .then_some((spelled, function.attributes.contains("@async")))
        };
        let is_unconverted = self.body.defining_inst(value) == Some(closure);
        Some(
            called.generics.is_empty()
                && (is_unconverted
                    || spell(&callee, &callee.parameters[..left], made.generics)?
                        == spell(&seen, &seen.parameters, "")?),
        )
    }

    fn captures(&mut self, inst: InstId) -> Option<Vec<Capture>> {
        let call = CallText::parse(self.statements[inst].rest)?;
        let (function, operands) = (call.function_type()?, self.body.operands_of(inst).to_vec());
        let (callee, captured) = operands.split_last()?;
        // An isolated closure holds its actor too.
        (self.body[callee.value].ownership.kind == Kind::None
            && function.attributes.contains("@convention(")
            && !self.statements[inst].rest.contains("[isolated_any]"))
        .then_some(())?;
        let parameters =
            &function.parameters[function.parameters.len().checked_sub(captured.len())?..];
        let capture = |(operand, parameter): (&Operand, &Parameter<'_>)| {
            let ownership = self.body[operand.value].ownership;
            let passing = match (parameter.convention, ownership.kind) {
                _ if !self.body.is_local(operand.value) => return None,
                (Convention::Inout | Convention::Aliasable, _) | (_, Kind::None) => Passing::AsIs,
                (Convention::In | Convention::InGuaranteed, Kind::Address) => Passing::Indirect,
                (Convention::Owned | Convention::Guaranteed, Kind::Owned | Kind::Guaranteed)
                    if ownership.cleanup == Cleanup::Needed =>
                {
                    Passing::Direct
                }
                _ => return None,
            };
            // A generic argument is spelled as in Swift, which is not how SIL spells a function or metatype.
            let instantiated = function.instantiate(parameter.ty, call.generics);
            let is_lowered = instantiated == parameter.ty
                || !instantiated.contains("->")
                    && !instantiated.contains(".Type")
                    && !instantiated.contains(['?', '[']);
            let allocated = self
                .body
                .defining_inst(operand.value)
                .filter(|&def| self.statements[def].opcode == "alloc_stack");
            let ty = match self.spelled_type(operand.value) {
                Some(spelled) => Some(spelled.trim_start_matches('*').into()),
                None if allocated.is_some() => self.type_of(operand.value),
                None => is_lowered.then(|| instantiated.into()),
            };
            let ty: Option<std::rc::Rc<str>> =
                ty.filter(|ty| !free_names(ty).any(|(_, name)| name == UNKNOWN));
            let was_copied = matches!(self.body.defining_op(operand.value), Some((_, Op::Retain)));
            let is_copyable =
                ty.as_ref().is_some_and(|ty| was_copied || self.judge.is_copyable(ty));
            // A slot is made at the function's entry, where an opened type does not exist yet.
            let has_slot = passing != Passing::Indirect
                || ty
                    .as_ref()
                    .is_some_and(|ty| !ty.contains("@opened") && !ty.contains("@pack_element"));
            let ty = ty
                .map_or(Body::UNKNOWN_TYPE, |ty| self.body.types.alloc(Type::Opaque((*ty).into())));
            let is_consumed = matches!(parameter.convention, Convention::Owned | Convention::In);
            Some(Capture { passing, is_consumed, is_copyable: is_copyable && has_slot, ty })
        };
        captured.iter().zip(parameters).map(capture).collect()
    }
}
