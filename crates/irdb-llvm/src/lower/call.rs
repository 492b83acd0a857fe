//! The grammar of calls and debug records.

use irdb_ir::*;
use smallvec::SmallVec;

use super::effects::ParsedCall;
use super::{Lowered, Lowering};
use crate::attributes::{parse_function_attributes, parse_param_attributes};
use crate::keywords::Opcode;
use crate::lexer::{Kind, Lexer};
use crate::syntax::Parse;

impl<'t> Lowering<'t> {
    pub(super) fn call(&mut self, opcode: Opcode) -> Parse<Lowered> {
        parse_param_attributes(&mut self.lexer, &self.definitions.types)?;
        let result = self.parse_type()?;
        let callee = self.lexer.clone();
        if callee.kind == Kind::Local {
            self.lexer.bump()
        } else {
            self.lexer.skip_constant()?
        }
        let callee_tokens = Run::new(callee.ordinal..self.lexer.ordinal);

        let first_operand = self.body.operands.len();
        let (mut copied, mut has_metadata) = (SmallVec::<[usize; 4]>::new(), false);
        self.lexer.expect(b'(')?;
        self.list(b')', |this| {
            if this.lexer.eat_word(b"metadata") {
                has_metadata = true;
                return this.metadata_operand();
            }
            if this.lexer.eat_word(b"...") {
                return Ok(());
            }
            let ty = this.parse_type()?;
            let attributes = parse_param_attributes(&mut this.lexer, &this.definitions.types)?;
            if let Some(bytes) = attributes.copied {
                copied.push(this.body.operands.len());
                this.body.copied_arguments.push((OperandId::at(this.body.operands.len()), bytes));
            }
            this.operand(&ty, attributes.access)
        })?;
        // Metadata arguments are not all operands, so positions would not match the declaration's.
        let arguments = if has_metadata {
            0
        } else {
            u16::try_from(self.body.operands.len() - first_operand).unwrap_or(0)
        };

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

        let global = (callee.kind == Kind::Global).then(|| callee.slice());
        let op = self.call_effects(ParsedCall {
            global,
            first_operand,
            arguments,
            copied: &copied,
            at_call: &at_call,
            bundles: &bundles,
            result: &result,
        });
        Ok((op, result))
    }

    fn callee_operand(&mut self, callee: &Lexer<'t>, tokens: Tokens) {
        let value = match callee.kind {
            Kind::Local => self.scope.use_value(callee, OperandId::at(self.body.operands.len())),
            _ => self.body.values.alloc(Value::new(
                Def::Other,
                Name::None,
                Body::UNKNOWN_TYPE,
                tokens,
            )),
        };
        self.body.operands.push(Operand::new(value, callee.id(), Access::READ));
    }

    fn bundle(&mut self) -> Parse<()> {
        self.lexer.expect_kind(Kind::String, "an operand bundle's tag")?;
        self.lexer.expect(b'(')?;
        self.list(b')', |this| match this.lexer.eat_word(b"metadata") {
            true => this.metadata_operand(),
            false => this.typed_operand(Access::WORST).map(drop),
        })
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
            return self.labelled_edge();
        }
        self.lexer.expect(b'[')?;
        self.list(b']', Self::labelled_edge)
    }

    /// Metadata, which may wrap values.
    fn metadata_operand(&mut self) -> Parse<()> {
        let wrapped = |this: &mut Self| {
            let ty = this.parse_type()?;
            this.loose_operand(&ty, Access::empty()).map(drop)
        };
        match self.lexer.kind {
            Kind::NamedNode if self.lexer.slice() == b"!DIArgList" => {
                self.lexer.bump();
                self.lexer.expect(b'(')?;
                self.list(b')', wrapped)
            }
            Kind::Node | Kind::NamedNode | Kind::Punct(b'!') => self.lexer.skip_metadata(),
            _ => wrapped(self),
        }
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
