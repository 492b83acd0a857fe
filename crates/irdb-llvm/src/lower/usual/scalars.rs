//! The usual instructions that compute one integer from others, or compare two pointers.

use irdb_ir::{Access, Arithmetic, Domain, Op, Resize};

use super::{Usual, scalar};
use crate::lexer::Cursor;
use crate::lower::Lowering;
use crate::lower::instruction::integer_predicate;
use crate::lower::interner::Scalar;

impl<'t> Lowering<'t> {
    /// Reads from the opcode on.
    pub(super) fn usual_computation(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        if cursor.eat(b"icmp ", 1) {
            self.usual_comparison(cursor)
        } else if cursor.eat(b"zext ", 1) {
            self.usual_resize(cursor, Resize::ZeroExtend)
        } else if cursor.eat(b"sext ", 1) {
            self.usual_resize(cursor, Resize::SignExtend)
        } else if cursor.eat(b"trunc ", 1) {
            self.usual_resize(cursor, Resize::Truncate)
        } else if cursor.eat(b"add ", 1) {
            cursor.eat(b"nsw ", 1);
            self.usual_binary(cursor, Op::Arithmetic(Arithmetic::Add))
        } else if cursor.eat(b"sub ", 1) {
            cursor.eat(b"nsw ", 1);
            self.usual_binary(cursor, Op::Arithmetic(Arithmetic::Subtract))
        } else {
            cursor.expect(b"and ", 1)?;
            self.usual_binary(cursor, Op::And)
        }
    }

    /// `slt i32 %a, 7`.
    fn usual_comparison(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        let (mut domain, relation) = integer_predicate(cursor.word()?)?;
        let scalar = scalar(cursor)?;
        if scalar == Scalar::Pointer {
            domain = Domain::Pointer;
        }
        self.usual_operands(cursor, scalar, Access::empty())?;
        Some((Op::Compare(domain, relation), Some(self.intern_scalar(Scalar::Bit))))
    }

    /// `i32 %a, 7`.
    fn usual_binary(&mut self, cursor: &mut Cursor<'t>, op: Op) -> Option<Usual> {
        let scalar = scalar(cursor).filter(|&scalar| scalar != Scalar::Pointer)?;
        self.usual_operands(cursor, scalar, Access::CAPTURE)?;
        Some((op, Some(self.intern_scalar(scalar))))
    }

    /// ` %a, 7`, which must end the instruction.
    fn usual_operands(
        &mut self,
        cursor: &mut Cursor<'t>,
        scalar: Scalar,
        access: Access,
    ) -> Option<()> {
        cursor.expect(b" ", 0)?;
        let left = self.local(cursor, scalar)?;
        cursor.expect(b", ", 1)?;
        let right = self.given(cursor, scalar)?;
        cursor.expect_end()?;
        self.add_local(left, access);
        self.add_given(right, scalar, access);
        Some(())
    }

    /// `i32 %a to i64`.
    fn usual_resize(&mut self, cursor: &mut Cursor<'t>, resize: Resize) -> Option<Usual> {
        let from = if cursor.eat(b"i1 ", 1) {
            Scalar::Bit
        } else {
            let from = scalar(cursor)?;
            cursor.expect(b" ", 0)?;
            from
        };
        let value = self.local(cursor, from)?;
        cursor.expect(b" to ", 1)?;
        let to = scalar(cursor)?;
        cursor.expect_end()?;
        let (narrow, wide) = if resize == Resize::Truncate { (to, from) } else { (from, to) };
        if bits(narrow)? >= bits(wide)? {
            return None;
        }
        self.add_local(value, Access::CAPTURE);
        Some((Op::Resize(resize), Some(self.intern_scalar(to))))
    }
}

fn bits(scalar: Scalar) -> Option<u32> {
    match scalar {
        Scalar::Pointer => None,
        Scalar::Bit => Some(1),
        Scalar::Byte => Some(8),
        Scalar::Short => Some(16),
        Scalar::Word => Some(32),
        Scalar::Long => Some(64),
    }
}
