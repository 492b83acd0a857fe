//! Calls and debug records: their grammar, and what attributes say about their operands.

use irdb_ir::*;
use smallvec::SmallVec;

use super::{Lowered, Lowering};
use crate::attributes::{parse_function_attributes, parse_param_attributes};
use crate::keywords::Opcode;
use crate::lexer::{Kind, Lexer, unquote};
use crate::syntax::{Parse, symbol_key};

/// A call that has been read. Its arguments are the first of its operands.
pub(super) struct CallSite<'a> {
    /// The name of a direct callee.
    pub name: &'a [u8],
    pub call: Call,
    pub first_operand: usize,
    pub size_params: [Option<u8>; 2],
    pub result: &'a Type,
}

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
        if self.lexer.eat(b'[') {
            self.list(b']', Self::bundle)?;
        }
        self.call_edges(opcode)?;

        let key =
            (callee.kind == Kind::Global).then(|| symbol_key(Namespace::Global, callee.slice()));
        let declared = key.and_then(|key| self.module.signature(key));
        let (mut traits, mut size_params) = self.definitions.with_groups(&at_call);
        if let Some((declared_traits, sizes)) =
            declared.map(|declared| self.definitions.with_groups(declared))
        {
            traits |= declared_traits;
            size_params = if size_params[0].is_some() { size_params } else { sizes };
        }
        let allowed = allowed_access(traits, &result);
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
        self.callee_operand(&callee, callee_tokens);

        let name = if key.is_some() { unquote(&callee.slice()[1..]) } else { b"".into() };
        let call = Call { callee: key, traits, arguments };
        let op = self.known_call(CallSite {
            name: &name,
            call,
            first_operand,
            size_params,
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
