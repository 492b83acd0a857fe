//! Operands, and the rule that each has the type written before it.

use irdb_ir::{
    Access, Def, Id, InstId, Name, Namespace, Operand, OperandId, Run, Tokens, Type, TypeId, Value,
    ValueId,
};

use xxhash_rust::xxh3::xxh3_64;

use super::Lowering;
use super::syntax::DroppedConstant;
use crate::addresses::{constant_address, integer_address};
use crate::lexer::Kind;
use crate::outline::is_lasting_name;
use crate::rules::typing::{Class, Quoted, agree, may_be_scalar};
use crate::syntax::{Parse, symbol_key};

/// A use of a value that is defined further down.
pub(super) struct ForwardUse {
    inst: InstId,
    operand: OperandId,
    expected: TypeId,
}

impl Lowering<'_> {
    /// Reads a value of type `ty` as the next operand.
    #[inline]
    pub(super) fn operand(&mut self, ty: &Type, access: Access) -> Parse<()> {
        let token = self.lexer.id();
        let value = if self.lexer.kind == Kind::Local {
            self.local_value(ty)
        } else {
            self.note_identity(ty);
            let def = self.constant(ty)?;
            let tokens = Run::new(token.index()..self.lexer.ordinal);
            let ty = self.intern(ty);
            self.body.values.alloc(Value::new(def, Name::None, ty, tokens))
        };
        self.body.operands.push(Operand::new(value, token, access));
        Ok(())
    }

    /// Records what tells the constant at the lexer from others.
    #[inline]
    fn note_identity(&mut self, ty: &Type) {
        let value = ValueId::at(self.body.values.len());
        match (self.lexer.kind, ty) {
            (Kind::Global, _) if is_lasting_name(self.lexer.slice()) => {
                self.body
                    .machine
                    .globals
                    .push((value, symbol_key(Namespace::Global, self.lexer.slice())));
            }
            (Kind::Global, _) | (Kind::Number, Type::Float(_)) => {
                self.body.machine.literals.push((value, xxh3_64(self.lexer.slice())));
            }
            (Kind::Word, Type::Pointer(_)) if self.lexer.slice() != b"null" => {
                let types = &self.definitions.types;
                if let Some(address) = constant_address(self.lexer.clone(), types) {
                    self.body.machine.addresses.push((value, Some(address.global), address.offset));
                } else if let Some(number) = integer_address(self.lexer.clone()) {
                    self.body.machine.addresses.push((value, None, number));
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn local_value(&mut self, ty: &Type) -> ValueId {
        let operand = OperandId::at(self.body.operands.len());
        let value = self.scope.use_value(&self.lexer, operand);
        match value {
            Some(value) if agree(self.body.type_of(value), ty) => {}
            Some(value) => self.reject_mismatch(value, ty, Tokens::one(self.lexer.id())),
            None => {
                let expected = self.intern(ty);
                self.forward_uses.push(ForwardUse { inst: self.next_inst(), operand, expected });
            }
        }
        self.lexer.bump();
        value.unwrap_or(ValueId::at(0))
    }

    #[cold]
    pub(super) fn reject_mismatch(&mut self, value: ValueId, expected: &Type, at: Tokens) {
        let name = self.body.quote(value);
        let own = Quoted(self.body.type_of(value));
        let message = format!("{name} has the type {own}, and is used as {}", Quoted(expected));
        self.verdicts.reject_use(&self.body, value, at, message);
    }

    pub(super) fn check_forward_uses(&mut self) {
        for ForwardUse { inst, operand, expected } in std::mem::take(&mut self.forward_uses) {
            let Operand { value, token, .. } = self.body[operand];
            if agree(self.body.type_of(value), &self.body[expected])
                || self.body.result(inst).is_some_and(|result| self.verdicts.is_doubtful(result))
            {
                continue;
            }
            let expected = self.body[expected].clone();
            self.reject_mismatch(value, &expected, Tokens::one(token));
            self.verdicts.finish_instruction(&self.body, inst);
        }
    }

    /// Reads a value whose position among the operands does not matter. A constant is returned, and
    /// not recorded.
    #[inline]
    pub(super) fn loose_operand(&mut self, ty: &Type, access: Access) -> Parse<Option<Def>> {
        if self.lexer.kind == Kind::Local {
            self.operand(ty, access)?;
            return Ok(None);
        }
        let first = self.lexer.ordinal;
        let def = self.constant(ty)?;
        if let Some(notes) = &mut self.notes {
            let inst = InstId::at(self.body.insts.len());
            let tokens = Tokens::new(first..self.lexer.ordinal);
            notes.dropped.push(DroppedConstant { inst, tokens, def, ty: ty.clone() });
        }
        Ok(Some(def))
    }

    /// Reads `type value`, and returns the type.
    #[inline]
    pub(super) fn typed_operand(&mut self, access: Access) -> Parse<Type> {
        let ty = self.parse_type()?;
        self.operand(&ty, access)?;
        Ok(ty)
    }

    /// Reads `, type value`, and returns the type.
    #[inline]
    pub(super) fn next_operand(&mut self, access: Access) -> Parse<Type> {
        self.lexer.expect(b',')?;
        self.typed_operand(access)
    }

    /// Demands that `what` is a scalar of this class.
    #[inline]
    pub(super) fn require_scalar(&mut self, what: &str, ty: &Type, class: Class) {
        if !may_be_scalar(ty, class) {
            self.reject_class(what, ty, class);
        }
    }

    /// Demands that `what` is a scalar of this class, or a vector of them.
    #[inline]
    pub(super) fn require_class(&mut self, what: &str, ty: &Type, class: Class) {
        if !Class::of(ty).may_be(class) {
            self.reject_class(what, ty, class);
        }
    }

    #[cold]
    fn reject_class(&mut self, what: &str, ty: &Type, class: Class) {
        self.verdicts.reject(format!(
            "{what} must have {} type, and not {}",
            class.noun(),
            Quoted(ty)
        ));
    }

    /// Demands that `what`, of type `ty`, has the type `wanted`. Returns whether it may.
    #[inline]
    pub(super) fn require_type(&mut self, what: &str, ty: &Type, wanted: &Type) -> bool {
        let agrees = agree(ty, wanted);
        if !agrees {
            self.reject_type(what, ty, wanted);
        }
        agrees
    }

    #[cold]
    fn reject_type(&mut self, what: &str, ty: &Type, wanted: &Type) {
        let message =
            format!("{what} must have the type {}, and not {}", Quoted(wanted), Quoted(ty));
        self.verdicts.reject(message);
    }
}
