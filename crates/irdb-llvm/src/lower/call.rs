//! The grammar of calls and debug records.

use irdb_ir::{
    Access, Body, DebugKind, Def, Id, InstId, Name, Op, Operand, OperandId, Run, Signature, Tokens,
    Traits, Type, Value, ValueId,
};
use smallvec::SmallVec;

use super::effects::ParsedCall;
use super::{Lowered, Lowering};
use crate::attributes::{parse_function_attributes, parse_param_attributes};
use crate::keywords::Opcode;
use crate::lexer::{Kind, Lexer, unquote};
use crate::metadata;
use crate::rules::graph::Unwind;
use crate::rules::typing::{Class, agree, may_be_scalar};
use crate::syntax::Parse;
use crate::types::Prototype;

/// What a call's argument list held, beside its operands.
#[derive(Default)]
struct Arguments {
    count: usize,
    /// The operands that are passed `byval`.
    copied: SmallVec<[usize; 4]>,
    has_metadata: bool,
}

fn is_intrinsic(callee: &Lexer<'_>) -> bool {
    callee.kind == Kind::Global && unquote(&callee.slice()[1..]).starts_with(b"llvm.")
}

impl<'t> Lowering<'t> {
    /// What follows `tail`, `musttail` or `notail`.
    pub(super) fn tail_call(&mut self, is_required: bool) -> Parse<Lowered> {
        self.lexer.expect_word("call")?;
        let is_fast_math = self.flags(b"call");
        let start = self.lexer.clone();
        let (op, result) = self.call(Opcode::Call)?;
        if is_fast_math {
            self.check_fast_math(&result);
        }
        if is_required {
            self.block.tail_call = Some(self.next_inst());
            self.check_tail_parameters(start)?;
        }
        Ok((op, result))
    }

    /// A `musttail` callee takes over its caller's frame, so it needs as many parameters. `call` is
    /// at the calling convention of the call that has just been read.
    #[cold]
    fn check_tail_parameters(&mut self, mut call: Lexer<'t>) -> Parse<()> {
        // These conventions can resize the frame, and one given by number may be either of them.
        if matches!(call.word(), b"tailcc" | b"swifttailcc" | b"cc" | [b'c', b'c', b'0'..=b'9', ..])
        {
            return Ok(());
        }
        let types = &self.definitions.types;
        parse_param_attributes(&mut call, types)?;
        let (_, prototype) = types.parse_call_type(&mut call)?;
        if is_intrinsic(&call) {
            return Ok(());
        }
        if call.kind == Kind::Local {
            call.bump();
        } else {
            call.skip_constant()?;
        }
        let count = match prototype {
            Some(prototype) => prototype.params.len(),
            None => metadata::arguments(call).len(),
        };
        let own = self.body.params.len();
        if count != own {
            self.verdicts.reject(format!(
                "a `musttail` callee needs as many parameters as its caller: {own}, and not {count}"
            ));
        }
        Ok(())
    }

    pub(super) fn call(&mut self, opcode: Opcode) -> Parse<Lowered> {
        let types = &self.definitions.types;
        parse_param_attributes(&mut self.lexer, types)?;
        let (result, prototype) = types.parse_call_type(&mut self.lexer)?;
        let callee = self.lexer.clone();
        if callee.kind == Kind::Local {
            self.lexer.bump()
        } else {
            self.lexer.skip_constant()?
        }
        let callee_tokens = Run::new(callee.ordinal..self.lexer.ordinal);
        if opcode == Opcode::CallBr && callee.word() != b"asm" && !is_intrinsic(&callee) {
            let message = "`callbr` can call only inline assembly or an intrinsic";
            self.verdicts.reject_at(callee_tokens, message);
        }

        let first_operand = self.body.operands.len();
        let arguments = self.argument_list(prototype.as_ref())?;
        if let Some(notes) = &mut self.notes {
            notes.argument_lists.push((InstId::at(self.body.insts.len()), self.lexer.id()));
        }
        // Metadata arguments are not all operands, so positions would not match the declaration's.
        let positional = if arguments.has_metadata { 0 } else { arguments.count };
        let positional = u16::try_from(positional).unwrap_or(0);
        if let Some(places) = &mut self.places
            && !is_intrinsic(&callee)
        {
            places.note_call(InstId::at(self.body.insts.len()), &callee, positional);
        }

        let mut at_call = Signature::default();
        parse_function_attributes(&mut self.lexer, &mut at_call)?;
        let mut bundles = Vec::new();
        if self.lexer.eat(b'[') {
            self.list(b']', |this| {
                bundles.push(this.lexer.slice());
                this.bundle()
            })?;
        }
        self.call_edges(opcode)?;
        self.callee_operand(&callee, callee_tokens);

        let mut op = self.call_effects(ParsedCall {
            global: (callee.kind == Kind::Global).then(|| callee.slice()),
            first_operand,
            arguments: positional,
            copied: &arguments.copied,
            at_call: &at_call,
            bundles: &bundles,
            result: &result,
        });
        if let Op::Call(call) = &mut op {
            call.traits.set(Traits::RESULT_ON_ALL_EDGES, opcode == Opcode::CallBr);
            // LLVM declares an intrinsic at its first call.
            if let Some(key) = call.callee
                && self.module.signature(key).is_none()
                && !self.module.defines(key)
                && !is_intrinsic(&callee)
            {
                self.body.machine.undeclared_calls.push(self.next_inst());
            }
        }
        Ok((op, result))
    }

    /// Reads `(..)`, and holds it to the function type that the call spells out, if it does.
    fn argument_list(&mut self, prototype: Option<&Prototype>) -> Parse<Arguments> {
        let mut arguments = Arguments::default();
        self.lexer.expect(b'(')?;
        self.list(b')', |this| {
            // A `musttail` call hands on its caller's variable arguments this way.
            if this.lexer.eat_word(b"...") {
                return Ok(());
            }
            let param = prototype.and_then(|prototype| prototype.params.get(arguments.count));
            arguments.count += 1;
            if this.lexer.eat_word(b"metadata") {
                arguments.has_metadata = true;
                return this.metadata_argument();
            }
            let ty = this.parse_type()?;
            if let Some(param) = param
                && !agree(&ty, param)
            {
                this.require_type(&format!("argument {}", arguments.count), &ty, param);
            }
            let attributes = parse_param_attributes(&mut this.lexer, &this.definitions.types)?;
            if let Some(bytes) = attributes.copied {
                let operand = this.body.operands.len();
                arguments.copied.push(operand);
                this.body.machine.copied_arguments.push((OperandId::at(operand), bytes));
            }
            this.operand(&ty, attributes.access)
        })?;
        if let Some(Prototype { params, is_variadic }) = prototype
            && (arguments.count < params.len() || arguments.count > params.len() && !is_variadic)
        {
            self.verdicts.reject(format!(
                "the number of arguments is {}, and the call's type asks for {}{}",
                arguments.count,
                if *is_variadic { "at least " } else { "" },
                params.len()
            ));
        }
        Ok(arguments)
    }

    fn callee_operand(&mut self, callee: &Lexer<'t>, tokens: Tokens) {
        let operand = OperandId::at(self.body.operands.len());
        let value = if callee.kind == Kind::Local {
            let known = self.scope.use_value(callee, operand);
            if let Some(value) = known
                && !may_be_scalar(self.body.type_of(value), Class::Pointer)
            {
                self.reject_mismatch(
                    value,
                    &self.definitions.types.layout.pointer(0, None),
                    tokens,
                );
            }
            known.unwrap_or(ValueId::at(0))
        } else {
            if let Some(places) = &mut self.places {
                places.note_constant(callee, &self.definitions.types);
            }
            self.body.values.alloc(Value::new(Def::Other, Name::None, Body::UNKNOWN_TYPE, tokens))
        };
        self.body.operands.push(Operand::new(value, callee.id(), Access::READ));
    }

    fn bundle(&mut self) -> Parse<()> {
        self.lexer.expect_kind(Kind::String, "an operand bundle's tag")?;
        self.lexer.expect(b'(')?;
        self.list(b')', Self::annotation)
    }

    /// A value or metadata that only the runtime interprets, in a bundle or a pad.
    pub(super) fn annotation(&mut self) -> Parse<()> {
        if self.lexer.eat_word(b"metadata") {
            return self.metadata_argument();
        }
        self.typed_operand(Access::WORST).map(drop)
    }

    fn call_edges(&mut self, opcode: Opcode) -> Parse<()> {
        if opcode == Opcode::Call {
            return Ok(());
        }
        self.begin_terminator();
        self.lexer.expect_word("to")?;
        self.labelled_edge()?;
        if opcode == Opcode::Invoke {
            self.lexer.expect_word("unwind")?;
            return self.unwind_edge(Unwind::Invoke);
        }
        self.lexer.expect(b'[')?;
        self.list(b']', Self::labelled_edge)
    }

    /// What follows `metadata` in an instruction.
    fn metadata_argument(&mut self) -> Parse<()> {
        let first = self.body.operands.len();
        self.metadata_operand()?;
        self.body.wrapped_operands.extend((first..self.body.operands.len()).map(OperandId::at));
        Ok(())
    }

    /// Metadata, which may wrap values.
    fn metadata_operand(&mut self) -> Parse<()> {
        match self.lexer.kind {
            Kind::NamedNode if self.lexer.slice() == b"!DIArgList" => {
                self.lexer.bump();
                self.lexer.expect(b'(')?;
                self.list(b')', Self::wrapped_value)
            }
            Kind::Node | Kind::NamedNode | Kind::Punct(b'!') => self.lexer.skip_metadata(),
            _ => self.wrapped_value(),
        }
    }

    fn wrapped_value(&mut self) -> Parse<()> {
        if self.lexer.eat_word(b"label") {
            return self.edge();
        }
        let ty = self.parse_type()?;
        self.loose_operand(&ty, Access::empty()).map(drop)
    }

    pub(super) fn debug_record(&mut self) -> Parse<Lowered> {
        let kind = match self.lexer.slice() {
            b"#dbg_declare" => DebugKind::Address,
            name if name.starts_with(b"#dbg_") => DebugKind::Value,
            _ => return Err(self.lexer.expected("an instruction")),
        };
        self.lexer.bump();
        self.lexer.expect(b'(')?;
        self.metadata_operand()?;
        if !self.lexer.eat_plain_record_end() {
            while self.lexer.eat(b',') {
                self.metadata_operand()?;
            }
            self.lexer.expect(b')')?;
        }
        Ok((Op::Debug(kind), Type::Void))
    }
}
