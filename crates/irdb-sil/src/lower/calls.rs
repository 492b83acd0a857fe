//! What calls, yields and returns do to their operands, going by the conventions in function types.

use irdb_ir::*;

use super::Lowering;
use super::effects::{Usage, is_call};
use crate::text::*;
use crate::types::{Convention, FunctionType, leading_type};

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
        Some(CallText {
            callee,
            generics,
            arguments,
            typed: rest.strip_prefix(':')?.trim_ascii_start().strip_prefix('$')?,
        })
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
        Convention::Plain | Convention::Guaranteed => (Access::WORST, Role::Use, Holding::Unknown),
        Convention::Owned => (Access::WORST, Role::Consume, Holding::Unknown),
        Convention::In => (Access::READ, Role::Use, Holding::Takes),
        Convention::InGuaranteed => (Access::READ, Role::Use, Holding::Keeps),
        Convention::Inout | Convention::Aliasable => {
            (Access::READ | Access::WRITE, Role::Use, Holding::Keeps)
        }
        Convention::Out => (Access::WRITE, Role::Use, Holding::Fills),
        Convention::Other => (Access::WORST, Role::Unknown, Holding::Unknown),
    }
}

/// A closure owns what it captures, whatever the callee does with it, unless it is on the stack.
fn captured(convention: Convention, on_stack: bool) -> Usage {
    match convention {
        Convention::Other | Convention::Out => passed(Convention::Other),
        Convention::Inout | Convention::Aliasable => (Access::FLOW, Role::Use, Holding::Keeps),
        Convention::In | Convention::InGuaranteed if on_stack => {
            (Access::FLOW, Role::Borrow, Holding::Keeps)
        }
        Convention::In | Convention::InGuaranteed => passed(Convention::In),
        _ => (Access::FLOW, if on_stack { Role::Borrow } else { Role::Consume }, Holding::Unknown),
    }
}

impl Lowering<'_> {
    pub(super) fn add_effects(&mut self) {
        let conventions: Vec<_> =
            self.own_type.arguments().map(|argument| argument.convention).collect();
        let results = conventions.len()
            - self.own_type.parameters.len()
            - usize::from(
                self.own_type.error.is_some_and(|error| error.convention == Convention::Out),
            );
        let matches_header = conventions.len() == self.body.params.len();
        for (nth, (param, convention)) in
            self.body.params.iter_mut().zip(conventions).enumerate().filter(|_| matches_header)
        {
            param.is_pointer = convention != Convention::Plain;
            param.contract = match convention {
                Convention::In => Some(Contract::Consumed),
                Convention::InGuaranteed | Convention::Inout => Some(Contract::Kept),
                Convention::Out if nth < results => Some(Contract::Result),
                _ => None,
            };
        }
        for inst in self.body.inst_ids() {
            match self.statements[inst].opcode {
                opcode if is_call(opcode) => _ = self.call(inst),
                "explicit_copy_value" => self.body.pinned_copies.push(inst),
                "yield" if self.own_type.yields.len() == self.body[inst].operands.len() => {
                    for (nth, operand) in self.body[inst].operands.iter().enumerate() {
                        self.pass(
                            operand,
                            self.own_type.yields[nth].convention,
                            passed(self.own_type.yields[nth].convention),
                            false,
                        );
                    }
                }
                "return"
                    if !self
                        .own_type
                        .direct_results()
                        .any(|result| result.convention == Convention::Owned) =>
                {
                    self.body[inst]
                        .operands
                        .iter()
                        .for_each(|operand| self.body.operands[operand].role = Role::Use);
                }
                _ => {}
            }
        }
    }

    /// Sets an operand's effects, and notes what its convention says about its value.
    fn pass(
        &mut self,
        id: OperandId,
        convention: Convention,
        (access, role, holding): Usage,
        plain_is_trivial: bool,
    ) {
        let operand = &mut self.body.operands[id];
        (operand.access, operand.role, operand.holding) = (access, role, holding);
        let ownership = &mut self.body.values[operand.value].ownership;
        if ownership.cleanup == Cleanup::Unknown {
            ownership.cleanup = match convention {
                Convention::Plain if plain_is_trivial => Cleanup::NotNeeded,
                Convention::Owned | Convention::Guaranteed => Cleanup::Needed,
                _ => Cleanup::Unknown,
            };
        }
    }

    /// Leaves the worst effects in place if the type does not fit the arguments.
    fn call(&mut self, inst: InstId) -> Option<()> {
        let (opcode, operands) = (self.statements[inst].opcode, self.body[inst].operands);
        let function = CallText::parse(self.statements[inst].rest)?.function_type()?;
        let (callee, count) = (operands.last()?, operands.len() - 1);
        let is_swift = !function.is_foreign();
        let role = if let Op::Closure { on_stack } = self.body[inst].op {
            for (operand, parameter) in operands
                .iter()
                .zip(&function.parameters[function.parameters.len().checked_sub(count)?..])
            {
                self.pass(
                    operand,
                    parameter.convention,
                    captured(parameter.convention, on_stack),
                    is_swift,
                );
            }
            if on_stack { Role::Borrow } else { Role::Consume }
        } else {
            (function.arguments().count() == count).then_some(())?;
            let error = function
                .error
                .filter(|error| error.convention == Convention::Out)
                .map(|_| count - function.parameters.len() - 1);
            for (nth, (operand, argument)) in operands.iter().zip(function.arguments()).enumerate()
            {
                let (access, mut role, mut holding) = passed(argument.convention);
                match (opcode, holding) {
                    ("try_apply", Holding::Fills) => {
                        holding = Holding::FillsOnEdge((Some(nth) == error).into())
                    }
                    (_, Holding::Fills) if Some(nth) == error => holding = Holding::Ignores,
                    ("begin_apply", _)
                        if role == Role::Use && argument.convention != Convention::Plain =>
                    {
                        role = Role::Borrow
                    }
                    _ => {}
                }
                // A coroutine may yield an address inside its argument.
                self.pass(
                    operand,
                    argument.convention,
                    (if opcode == "begin_apply" { Access::WORST } else { access }, role, holding),
                    is_swift,
                );
            }
            let mut traits = Traits::empty();
            traits.set(
                Traits::NO_RETURN,
                matches!(&function.results[..], [only] if only.ty == "Never"),
            );
            // What `try_apply` returns is a block argument, which a callee's summary could not be followed into.
            let is_followed = opcode == "apply"
                || function.direct_results().next().is_none() && opcode == "try_apply";
            let arguments = if is_followed { count.try_into().unwrap_or(0) } else { 0 };
            self.body.insts[inst].op = Op::Call(Call {
                callee: self.referenced_function(self.body[callee].value),
                traits,
                arguments,
            });
            if function.attributes.contains("@callee_owned")
                && !function.attributes.contains("@noescape")
            {
                Role::Consume
            } else {
                Role::Use
            }
        };
        // Calling a closure runs code that can do anything with its captures.
        let access = if opcode == "partial_apply" { Access::FLOW } else { Access::WORST };
        self.body.operands[callee] =
            Operand { access, role, holding: Holding::Unknown, ..self.body[callee] };
        Some(())
    }
}
