//! Terminators, and the instructions that handle exceptions.

use irdb_ir::{Access, Def, EdgeId, Id, InstId, Op, OperandId, Shape, Tokens, Type};

use super::{Lowered, Lowering};
use crate::keywords::Opcode;
use crate::lexer::Kind;
use crate::rules::graph::{Pad, PadUse, Unwind};
use crate::rules::typing::{Class, Quoted, agree, is_unknown};
use crate::syntax::Parse;

const NONE: Access = Access::empty();

fn token_type() -> Type {
    Type::Opaque("token".into())
}

impl Lowering<'_> {
    pub(super) fn begin_terminator(&mut self) {
        self.block.successors_start = Some(self.body.edges.len());
    }

    pub(super) fn labelled_edge(&mut self) -> Parse<()> {
        self.lexer.expect_word("label")?;
        self.edge()
    }

    pub(super) fn unwind_edge(&mut self, unwind: Unwind) -> Parse<()> {
        self.graph.unwinds.push((EdgeId::at(self.body.edges.len()), unwind));
        self.labelled_edge()
    }

    pub(super) fn terminator(&mut self, opcode: Opcode) -> Parse<Lowered> {
        self.begin_terminator();
        match opcode {
            Opcode::Br if self.lexer.word() == b"label" => self.labelled_edge()?,
            Opcode::Br => return self.branch(),
            Opcode::Ret => return self.ret(),
            Opcode::Switch => self.switch()?,
            Opcode::IndirectBr => {
                let ty = self.typed_operand(Access::WORST)?;
                self.require_scalar("the address", &ty, Class::Pointer);
                self.lexer.expect(b',')?;
                self.lexer.expect(b'[')?;
                self.list(b']', Self::labelled_edge)?;
            }
            Opcode::Resume => {
                self.require_personality();
                let ty = self.typed_operand(Access::WORST)?;
                self.check_exception_type(&ty);
            }
            Opcode::CatchSwitch => return self.catch_switch(),
            Opcode::CatchRet => {
                self.leave_pad(&[Pad::Catch])?;
                self.lexer.expect_word("to")?;
                self.labelled_edge()?;
            }
            Opcode::CleanupRet => {
                self.leave_pad(&[Pad::Cleanup])?;
                self.unwind_destination()?;
            }
            _ => return Ok((Op::Unreachable, Type::Void)),
        }
        Ok((Op::Other, Type::Void))
    }

    fn branch(&mut self) -> Parse<Lowered> {
        let ty = self.typed_operand(NONE)?;
        self.require_type("the condition", &ty, &Type::Int(1));
        for _ in 0..2 {
            self.lexer.expect(b',')?;
            self.labelled_edge()?;
        }
        Ok((Op::Branch, Type::Void))
    }

    fn ret(&mut self) -> Parse<Lowered> {
        let ty = self.parse_type()?;
        if ty != Type::Void {
            self.operand(&ty, Access::CAPTURE)?;
        }
        if let Some(call) = self.block.tail_call {
            self.check_returns_result_of(call, &ty);
        }
        if !agree(&ty, &self.rules.result) {
            // If the header is what is wrong, the other returns are right.
            let declared = std::mem::take(&mut self.rules.result);
            let message = format!(
                "this returns {}, and the function is declared to return {}",
                Quoted(&ty),
                Quoted(&declared)
            );
            self.verdicts.reject(message);
        }
        Ok((Op::Return, Type::Void))
    }

    /// Only a `ret` may follow a `musttail` call, with at most a `bitcast` of its result in between.
    #[cold]
    pub(super) fn check_follows_tail_call(&mut self, call: InstId) {
        let is_next = self.next_inst().index() == call.index() + 1;
        if self.lexer.kind == Kind::Record || is_next && self.lexer.word() == b"bitcast" {
            return;
        }
        if self.lexer.word() != b"ret" {
            self.block.tail_call = None;
            self.verdicts.reject("only a `ret` may follow a `musttail` call");
        }
    }

    #[cold]
    fn check_returns_result_of(&mut self, call: InstId, ty: &Type) {
        let Some(returned) = self.body.operands.values().last().filter(|_| *ty != Type::Void)
        else {
            return;
        };
        // What is defined after the call can only be the cast of its result.
        let is_known = returned.value.index() < self.body.values.len();
        match is_known.then(|| self.body[returned.value].def) {
            Some(Def::Undefined) => {}
            Some(Def::Inst(inst)) if inst >= call => {}
            _ => self.verdicts.reject("this must return the result of the `musttail` call"),
        }
    }

    fn switch(&mut self) -> Parse<()> {
        let ty = self.typed_operand(NONE)?;
        self.require_scalar("the value of a `switch`", &ty, Class::Integer);
        self.lexer.expect(b',')?;
        self.labelled_edge()?;
        self.lexer.expect(b'[')?;
        let mut cases = Vec::new();
        while !self.lexer.eat(b']') {
            let first_token = self.lexer.ordinal;
            let case_type = self.parse_type()?;

            let case = self.loose_operand(&case_type, NONE)?;
            let at = Tokens::new(first_token..self.lexer.ordinal);
            if !agree(&case_type, &ty) {
                let message = format!("this case must have the type of the value, {}", Quoted(&ty));
                self.verdicts.reject_at(at, message);
            } else if matches!(case, None | Some(Def::Undefined)) {
                self.verdicts.reject_at(at, "a case must be an integer constant");
            } else if let Some(Def::Int(value)) = case {
                cases.push((value, at.range().start));
                self.body.machine.switch_cases.push((EdgeId::at(self.body.edges.len()), value));
            }
            self.lexer.expect(b',')?;
            self.labelled_edge()?;
        }
        cases.sort_unstable();
        if let Some(&[_, (value, token)]) = cases.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let message = format!("this `switch` already has a case for {value}");
            self.verdicts.reject_at(Tokens::new(token..token + 2), message);
        }
        Ok(())
    }

    fn require_personality(&mut self) {
        if !self.rules.has_personality {
            self.verdicts.reject("a function that handles exceptions needs a `personality`");
            // It is the header that lacks it, once.
            self.rules.has_personality = true;
        }
    }

    fn check_exception_type(&mut self, ty: &Type) {
        if !agree(ty, &self.rules.exception) {
            self.verdicts.reject(format!(
                "a function's exceptions must all have one type, and the one before is {}",
                Quoted(&self.rules.exception)
            ));
        } else if self.rules.exception == Type::Unknown {
            self.rules.exception = ty.clone();
        }
    }

    fn begin_pad(&mut self, pad: Pad) {
        self.require_personality();
        if self.block.is_past_phis {
            self.verdicts.reject("only phis may come before this instruction in its block");
        }
        self.block.is_handler = true;
        self.graph.pads.push((self.next_inst(), pad));
    }

    pub(super) fn landing_pad(&mut self) -> Parse<Lowered> {
        self.begin_pad(Pad::Landing);
        let ty = self.parse_type()?;
        self.check_exception_type(&ty);
        let mut has_purpose = self.lexer.eat_word(b"cleanup");
        loop {
            if self.lexer.eat_word(b"catch") {
                let caught = self.typed_operand(Access::WORST)?;
                self.require_scalar("a `catch` clause", &caught, Class::Pointer);
            } else if self.lexer.eat_word(b"filter") {
                let allowed = self.typed_operand(Access::WORST)?;
                if !matches!(allowed.shape(), Some(Shape::Array { .. })) && !is_unknown(&allowed) {
                    self.verdicts.reject("a `filter` clause must be an array");
                }
            } else {
                break;
            }
            has_purpose = true;
        }
        if !has_purpose {
            self.verdicts.reject("a `landingpad` needs `cleanup`, or a `catch` or `filter` clause");
        }
        Ok((Op::Other, ty))
    }

    pub(super) fn funclet_pad(&mut self, pad: Pad) -> Parse<Lowered> {
        self.enter_pad(pad)?;
        self.list(b']', Self::annotation)?;
        Ok((Op::Other, token_type()))
    }

    fn catch_switch(&mut self) -> Parse<Lowered> {
        self.enter_pad(Pad::CatchSwitch)?;
        self.list(b']', |this| this.unwind_edge(Unwind::Handler))?;
        self.unwind_destination()?;
        Ok((Op::Other, token_type()))
    }

    /// `within %pad [`.
    fn enter_pad(&mut self, pad: Pad) -> Parse<()> {
        self.begin_pad(pad);
        self.lexer.expect_word("within")?;
        if pad == Pad::Catch {
            self.pad_operand(&[Pad::CatchSwitch])?;
        } else if !self.lexer.eat_word(b"none") {
            self.pad_operand(&[Pad::Catch, Pad::Cleanup])?;
        }
        self.lexer.expect(b'[')
    }

    /// `from %pad`.
    fn leave_pad(&mut self, allowed: &'static [Pad]) -> Parse<()> {
        self.lexer.expect_word("from")?;
        self.pad_operand(allowed)
    }

    fn pad_operand(&mut self, allowed: &'static [Pad]) -> Parse<()> {
        let operand = OperandId::at(self.body.operands.len());
        self.graph.pad_uses.push(PadUse { inst: self.next_inst(), operand, allowed });
        self.operand(&Type::Unknown, NONE)
    }

    fn unwind_destination(&mut self) -> Parse<()> {
        self.lexer.expect_word("unwind")?;
        if self.lexer.eat_word(b"to") {
            self.lexer.expect_word("caller")
        } else {
            self.unwind_edge(Unwind::Funclet)
        }
    }
}
