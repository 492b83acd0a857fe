//! What calls, yields and returns do to their operands, going by the conventions in function types.

use irdb_ir::{
    Access, Call, Cleanup, Contract, Holding, InstId, Op, OperandId, Role, Traits, ValueId,
    ValueKind, cancellation,
};

use super::Lowering;
use super::effects::{FILLS, MODIFIES, READS, TAKES, Usage, WORST};
use crate::signature::leaves_unread;
use crate::text::{group, split_flags};
use crate::types::{Convention, FunctionType, Parameter, leading_type};

/// `[flags] callee<generics>(arguments) : $type`.
pub struct CallText<'t> {
    pub callee: &'t str,
    pub generics: &'t str,
    pub arguments: &'t str,
    /// From the type to the end of the statement.
    pub typed: &'t str,
}

impl<'t> CallText<'t> {
    pub fn parse(rest: &'t str) -> Option<Self> {
        let rest = split_flags(rest).1;
        let (callee, rest) = rest.split_at(rest.find(['<', '('])?);
        let (generics, rest) = group(rest, '<').unwrap_or(("", rest));
        let (arguments, rest) = group(rest, '(')?;
        let typed = rest.strip_prefix(':')?.trim_ascii_start().strip_prefix('$')?;
        Some(CallText { callee, generics, arguments, typed })
    }

    pub fn type_text(&self) -> &'t str {
        leading_type(self.typed)
    }

    pub fn function_type(&self) -> Option<FunctionType<'t>> {
        FunctionType::parse(self.type_text())
    }
}

fn passed(convention: Convention) -> Usage {
    match convention {
        Convention::Plain | Convention::Guaranteed => Usage::of_value(Access::WORST, Role::Use),
        Convention::Owned => Usage::of_value(Access::WORST, Role::Consume),
        Convention::In => TAKES,
        Convention::InGuaranteed => READS,
        Convention::Inout => MODIFIES,
        Convention::Aliasable => Usage { holding: Holding::Ignores, ..MODIFIES },
        Convention::Out => FILLS,
        Convention::Other => WORST,
    }
}

/// A closure owns what it captures, whatever the callee does with it, unless it is on the stack.
fn captured(convention: Convention, on_stack: bool) -> Usage {
    match convention {
        Convention::Other | Convention::Out => WORST,
        // Memory that is only pointed to need hold nothing until the closure is called. The
        // object that it lies in must last until then.
        Convention::Inout | Convention::Aliasable => {
            Usage::of_memory(Access::FLOW, Holding::Ignores).with_role(Role::Leak)
        }
        Convention::In | Convention::InGuaranteed if on_stack => {
            Usage::of_memory(Access::FLOW, Holding::Ignores).with_role(Role::Borrow)
        }
        Convention::In | Convention::InGuaranteed => TAKES,
        _ => Usage::of_value(Access::FLOW, if on_stack { Role::Borrow } else { Role::Consume }),
    }
}

/// What the receiver of an address must do with the value behind it.
pub fn contract_of(convention: Convention) -> Option<Contract> {
    match convention {
        Convention::In => Some(Contract::Consumed),
        Convention::InGuaranteed | Convention::Inout => Some(Contract::Kept),
        Convention::Out => Some(Contract::Result),
        _ => None,
    }
}

/// What a call does to a callee that is a closure.
fn callee_role(function: &FunctionType<'_>, is_coroutine: bool) -> Role {
    // Nearly every callee is a plain function, which one comparison settles.
    let is_plain =
        matches!(function.attributes.trim_ascii(), "@convention(thin)" | "@convention(method)");
    if !is_plain && function.attributes.contains("@called") {
        Role::Unknown
    } else if !is_plain && function.attributes.contains("@callee_owned") {
        Role::Consume
    } else if is_coroutine {
        Role::Borrow
    } else {
        Role::Use
    }
}

impl Lowering<'_> {
    pub(super) fn add_effects(&mut self) {
        self.add_contracts();
        let own_type = std::mem::take(&mut self.own_type);
        let returns_owned = own_type.returns_opaque_values(self.body.params.len())
            || own_type.direct_results().any(|result| result.convention == Convention::Owned);
        for inst in self.body.inst_ids() {
            cancellation::poll();
            let operands = self.body[inst].operands;
            match self.statements[inst].opcode {
                "apply" | "try_apply" | "begin_apply" | "partial_apply" => self.add_call(inst),
                "explicit_copy_value" => self.body.counting.pinned_copies.push(inst),
                "yield" if own_type.yields.len() == operands.len() => {
                    for (operand, yielded) in operands.iter().zip(&own_type.yields) {
                        self.set_usage(operand, passed(yielded.convention));
                        self.note_convention(operand, yielded, false);
                    }
                }
                "return" if !returns_owned => {
                    for operand in operands.iter() {
                        self.body.operands[operand].role = Role::Use;
                    }
                }
                _ => {}
            }
        }
        self.own_type = own_type;
    }

    fn add_contracts(&mut self) {
        let own_type = &self.own_type;
        if own_type.arguments().count() != self.body.params.len() {
            return;
        }
        let error = own_type.error_argument();
        for (nth, (param, argument)) in
            self.body.params.iter_mut().zip(own_type.arguments()).enumerate()
        {
            param.is_pointer = argument.convention != Convention::Plain;
            let is_address = self.body.values[param.value].ownership.kind == ValueKind::Address;
            if is_address && Some(nth) != error {
                param.contract = contract_of(argument.convention);
            }
        }
    }

    fn set_usage(&mut self, id: OperandId, Usage { access, role, holding }: Usage) {
        let operand = &mut self.body.operands[id];
        (operand.access, operand.role, operand.holding) = (access, role, holding);
    }

    /// Notes what a parameter says about whether its argument needs cleanup.
    fn note_convention(
        &mut self,
        id: OperandId,
        parameter: &Parameter<'_>,
        plain_is_trivial: bool,
    ) {
        let value = self.body[id].value;
        let cleanup = &mut self.body.values[value].ownership.cleanup;
        if *cleanup != Cleanup::Unknown {
            return;
        }
        *cleanup = match parameter.convention {
            Convention::Plain if plain_is_trivial => Cleanup::NotNeeded,
            Convention::Owned | Convention::Guaranteed
                if !self.judge.is_plainly_trivial(parameter.ty) =>
            {
                Cleanup::Needed
            }
            _ => Cleanup::Unknown,
        };
    }

    /// Leaves the worst effects in place if the type does not fit the arguments.
    fn add_call(&mut self, inst: InstId) {
        let call = CallText::parse(self.statements[inst].rest);
        let Some(function) = call.and_then(|call| call.function_type()) else { return };
        match self.body[inst].op {
            Op::Closure { on_stack } => self.add_captures(inst, &function, on_stack),
            Op::Call(_) => self.add_arguments(inst, &function),
            _ => {}
        }
    }

    fn add_captures(&mut self, inst: InstId, function: &FunctionType<'_>, on_stack: bool) {
        let operands = self.body[inst].operands;
        let Some(callee) = operands.last() else { return };
        let Some(left) = function.parameters.len().checked_sub(operands.len() - 1) else { return };
        let is_swift = !function.is_foreign();
        for (operand, parameter) in operands.iter().zip(&function.parameters[left..]) {
            self.set_usage(operand, captured(parameter.convention, on_stack));
            self.note_convention(operand, parameter, is_swift);
        }
        self.set_usage(callee, captured(Convention::Owned, on_stack));
    }

    fn add_arguments(&mut self, inst: InstId, function: &FunctionType<'_>) {
        let (opcode, operands) = (self.statements[inst].opcode, self.body[inst].operands);
        let Some(callee) = operands.last() else { return };
        let count = operands.len() - 1;
        // With opaque values, no addresses are passed for results.
        let omitted = function.arguments().count().saturating_sub(count);
        if function.arguments().count() != count && !function.returns_opaque_values(count) {
            return;
        }
        let (is_swift, is_coroutine) = (!function.is_foreign(), opcode == "begin_apply");
        let error = function.error_argument().filter(|_| omitted == 0);
        let returns_borrow = function
            .direct_results()
            .any(|result| matches!(result.convention, Convention::Guaranteed | Convention::Inout));
        let arguments = operands.iter().zip(function.arguments().skip(omitted));
        for (nth, (operand, argument)) in arguments.enumerate() {
            let mut usage = passed(argument.convention);
            let is_error = Some(nth) == error;
            if usage.holding == Holding::Fills && opcode == "try_apply" {
                usage.holding = Holding::FillsOnEdge(is_error.into());
            } else if is_error {
                // The call cannot throw, so it writes nothing there. Yet Swift counts the slot as full.
                usage.holding = Holding::Blurs;
            } else if matches!(usage.holding, Holding::Keeps | Holding::Changes)
                && self.may_skip_reading(self.body[callee].value, nth)
            {
                usage.holding = Holding::Ignores;
            }
            let is_lent = usage.role == Role::Use && argument.convention != Convention::Plain;
            if is_coroutine || returns_borrow {
                // What the callee yields or returns may lie inside its argument.
                usage.access = Access::WORST;
                if is_lent && usage.holding != Holding::Takes {
                    usage.role = if is_coroutine { Role::Borrow } else { Role::Leak };
                }
            }
            self.set_usage(operand, usage);
            self.note_convention(operand, argument, is_swift);
        }
        // Calling a closure runs code that can do anything with its captures.
        self.set_usage(callee, Usage::of_value(Access::WORST, callee_role(function, is_coroutine)));

        let mut traits = Traits::empty();
        traits
            .set(Traits::NO_RETURN, matches!(&function.results[..], [only] if only.ty == "Never"));
        // What `try_apply` returns is a block argument, which a callee's summary could not be followed into.
        let is_followed = opcode == "apply"
            || opcode == "try_apply" && function.direct_results().next().is_none();
        let arguments = if is_followed { count.try_into().unwrap_or(0) } else { 0 };
        let callee = self.referenced_function(self.body[callee].value);
        self.body.insts[inst].op = Op::Call(Call { callee, traits, arguments });
    }

    /// Whether a function, or the one in a local closure, is known not to read all of an argument.
    fn may_skip_reading(&self, mut callee: ValueId, nth: usize) -> bool {
        const MAX_STEPS: usize = 16;
        for _ in 0..MAX_STEPS {
            if let Some(symbol) = self.referenced_function(callee) {
                let signature = self.module.signature(symbol);
                return signature.is_some_and(|signature| leaves_unread(signature, nth));
            }
            let Some((inst, op)) = self.body.defining_op(callee) else { break };
            let operands = self.body.operands_of(inst);
            let source = match op {
                Op::Closure { .. } => operands.last(),
                Op::Cast | Op::Retain => operands.first(),
                _ if self.statements[inst].opcode == "thin_to_thick_function" => operands.first(),
                _ => None,
            };
            let Some(source) = source else { break };
            callee = source.value;
        }
        false
    }
}
