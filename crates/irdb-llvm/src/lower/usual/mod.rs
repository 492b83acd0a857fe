//! A shortcut for the instructions that make up nine tenths of unoptimized code.
//!
//! It reads plain loads, stores, slots, field addresses, branches, lifetime markers, `#dbg_declare`
//! and [sums, comparisons and extensions](scalars) straight from the bytes, exactly as LLVM prints
//! them. It first reads the whole instruction and finds its operands, and declines at anything else:
//! odd spacing, a quoted name, a value that is defined further down, a type that does not match. The
//! full reader then starts from the same place. So the shortcut reports no errors, and gives the body
//! that the full reader would.

mod scalars;

use irdb_ir::{
    Access, Allocation, Body, Contents, DebugKind, Def, Name, Namespace, Op, Operand, Region,
    Shape, Strictness, TokenId, Tokens, Transfer, TypeId, Value, ValueId,
};

use super::interner::Scalar;
use super::{Lowering, Statement};
use crate::lexer::Cursor;
use crate::syntax::symbol_key;

/// A value that is already defined, where it is used.
#[derive(Clone, Copy)]
struct Local {
    value: ValueId,
    token: TokenId,
}

/// An operand that may be a constant.
#[derive(Clone, Copy)]
enum Given {
    Local(Local),
    Constant(Def, TokenId),
}

/// An instruction whose operands have been added to the body, with the type of its result.
type Usual = (Op, Option<TypeId>);

impl<'t> Lowering<'t> {
    /// Reads the instruction at the lexer, up to its attachments, if it is a usual one.
    #[inline]
    pub(super) fn usual_instruction(&mut self) -> Option<Statement<'t>> {
        let mut cursor = self.lexer.cursor();
        let mut name = None;
        let (op, result) = if cursor.is_at(b'%') {
            name = Some(cursor.local()?);
            if cursor.eat(b" = load ", 2) {
                self.usual_load(&mut cursor)?
            } else if cursor.eat(b" = getelementptr inbounds ", 3) {
                self.usual_offset(&mut cursor)?
            } else if cursor.eat(b" = alloca ", 2) {
                self.usual_slot(&mut cursor)?
            } else {
                cursor.expect(b" = ", 1)?;
                self.usual_computation(&mut cursor)?
            }
        } else if cursor.eat(b"store ", 1) {
            self.usual_store(&mut cursor)?
        } else if cursor.eat(b"br ", 1) {
            self.usual_branch(&mut cursor)?
        } else if cursor.eat(b"#dbg_declare(", 2) {
            self.usual_record(&mut cursor)?
        } else {
            self.usual_lifetime(&mut cursor)?
        };
        self.lexer.resume(cursor);
        Some(Statement { op, result, name })
    }

    /// `%name`, if that is defined and has this type.
    #[inline(always)]
    fn local(&self, cursor: &mut Cursor<'t>, scalar: Scalar) -> Option<Local> {
        let (token, spelled) = cursor.local()?;
        let value = self.scope.value(&spelled[1..])?;
        if self.types.known(scalar)? != self.body[value].ty {
            return None;
        }
        Some(Local { value, token })
    }

    /// `, ptr %name`.
    #[inline(always)]
    fn next_address(&self, cursor: &mut Cursor<'t>) -> Option<Local> {
        cursor.expect(b", ptr ", 2)?;
        self.local(cursor, Scalar::Pointer)
    }

    #[inline(always)]
    fn add_local(&mut self, local: Local, access: Access) {
        self.body.operands.push(Operand::new(local.value, local.token, access));
    }

    /// `%name`, `null` or a small number.
    #[inline(always)]
    fn given(&self, cursor: &mut Cursor<'t>, scalar: Scalar) -> Option<Given> {
        let token = cursor.token();
        if cursor.is_at(b'%') {
            return Some(Given::Local(self.local(cursor, scalar)?));
        }
        let constant = match scalar {
            Scalar::Pointer if cursor.eat(b"null", 1) => Def::Zero,
            Scalar::Pointer | Scalar::Bit => return None,
            // These numbers read the same with a sign and without.
            Scalar::Byte | Scalar::Short => {
                Def::Int(cursor.number().filter(|&it| it < 128)? as i64)
            }
            Scalar::Word | Scalar::Long => Def::Int(cursor.number()? as i64),
        };
        Some(Given::Constant(constant, token))
    }

    #[inline(always)]
    fn add_given(&mut self, given: Given, scalar: Scalar, access: Access) {
        let local = match given {
            Given::Local(local) => local,
            Given::Constant(def, token) => {
                let ty = self.intern_scalar(scalar);
                let constant = Value::new(def, Name::None, ty, Tokens::one(token));
                Local { value: self.body.values.alloc(constant), token }
            }
        };
        self.add_local(local, access);
    }

    #[inline(always)]
    fn usual_load(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        let scalar = scalar(cursor)?;
        let address = self.next_address(cursor)?;
        self.add_local(address, Access::READ);
        let ty = self.intern_scalar(scalar);
        Some((Op::Load(Transfer { ty, strictness: Strictness::Plain }), Some(ty)))
    }

    fn usual_store(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        let scalar = scalar(cursor)?;
        cursor.expect(b" ", 0)?;
        let stored = self.given(cursor, scalar)?;
        let address = self.next_address(cursor)?;
        let ty = self.intern_scalar(scalar);
        self.add_given(stored, scalar, Access::CAPTURE);
        self.add_local(address, Access::WRITE);
        Some((Op::Store(Transfer { ty, strictness: Strictness::Plain }), None))
    }

    fn usual_slot(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        let mut byte_count = None;
        let mut element = Scalar::Byte;
        if cursor.eat(b"[", 1) {
            byte_count = Some(cursor.number()?);
            cursor.expect(b" x i8]", 3)?;
        } else {
            element = scalar(cursor)?;
        }
        cursor.expect(b", align ", 2)?;
        let alignment = cursor.number().filter(|it| it.is_power_of_two())?;
        // A comma on the next line would go on with this instruction.
        cursor.expect_next_instruction()?;
        let ty = match byte_count {
            Some(count) => self.intern_bytes(count),
            None => self.intern_scalar(element),
        };
        let size = self.definitions.types.layout.stride(&self.body[ty]);
        let slot = Allocation::new(Region::Stack, Contents::Unwritten, size, ty);
        Some((Op::Alloc(slot.aligned(alignment)), Some(self.intern_scalar(Scalar::Pointer))))
    }

    /// `i8, ptr %p, i64 8` or `%struct.s, ptr %p, i32 0, i32 1`.
    fn usual_offset(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        cursor.eat(b"nuw ", 1);
        let types = &self.definitions.types;
        let mut pointee = None;
        let base;
        let bytes;
        if cursor.eat(b"i8", 1) {
            base = self.next_address(cursor)?;
            cursor.expect(b", i64 ", 2)?;
            bytes = cursor.number()?;
        } else {
            let named = types.named.get(&symbol_key(Namespace::Type, cursor.local()?.1))?;
            base = self.next_address(cursor)?;
            cursor.expect(b", i32 0, i32 ", 5)?;
            let Shape::Struct { fields, .. } = named.shape()? else { return None };
            named.size()?;
            bytes = fields.get(cursor.number()? as usize)?.offset;
            pointee = Some(named);
        }
        let bytes = i64::try_from(bytes).ok().filter(|&it| types.layout.offset_fits(0, it))?;
        // More indexes may follow.
        cursor.expect_end()?;
        if let Some(pointee) = pointee {
            self.note_struct_field(pointee);
            self.place_field(pointee, Some(bytes));
        }
        self.add_local(base, Access::FLOW);
        Some((Op::Offset { bytes: Some(bytes) }, Some(self.intern_scalar(Scalar::Pointer))))
    }

    fn usual_branch(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        if cursor.eat(b"label ", 1) {
            let target = cursor.local()?;
            self.begin_terminator();
            self.add_edge(target);
            return Some((Op::Other, None));
        }
        cursor.expect(b"i1 ", 1)?;
        let condition = self.local(cursor, Scalar::Bit)?;
        cursor.expect(b", label ", 2)?;
        let if_true = cursor.local()?;
        cursor.expect(b", label ", 2)?;
        let if_false = cursor.local()?;
        self.begin_terminator();
        self.add_local(condition, Access::empty());
        self.add_edge(if_true);
        self.add_edge(if_false);
        Some((Op::Branch, None))
    }

    /// `ptr %p, !12, !DIExpression(), !34)`.
    fn usual_record(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        cursor.expect(b"ptr ", 1)?;
        let address = self.local(cursor, Scalar::Pointer)?;
        cursor.expect(b", !", 1)?;
        cursor.number()?;
        cursor.expect(b", !DIExpression(), !", 5)?;
        cursor.number()?;
        cursor.expect(b")", 1)?;
        self.add_local(address, Access::empty());
        Some((Op::Debug(DebugKind::Address), None))
    }

    /// `call void @llvm.lifetime.start.p0(ptr %p) #3`.
    fn usual_lifetime(&mut self, cursor: &mut Cursor<'t>) -> Option<Usual> {
        cursor.expect(b"call void ", 2)?;
        let callee_token = cursor.token();
        cursor.expect(b"@llvm.lifetime.", 1)?;
        let is_end = cursor.eat(b"end", 0);
        if !is_end {
            cursor.expect(b"start", 0)?;
        }
        cursor.expect(b".p0(ptr ", 2)?;
        cursor.eat(b"nonnull ", 1);
        let object = self.local(cursor, Scalar::Pointer)?;
        cursor.expect(b")", 1)?;
        if cursor.eat(b" #", 0) {
            cursor.number()?;
        }
        // More attributes, or a bundle, may follow.
        cursor.expect_end()?;
        self.add_local(object, Access::SUBJECT);
        let callee =
            Value::new(Def::Other, Name::None, Body::UNKNOWN_TYPE, Tokens::one(callee_token));
        let callee = Local { value: self.body.values.alloc(callee), token: callee_token };
        self.add_local(callee, Access::READ);
        Some((Op::Lifetime { bytes: None, is_end }, None))
    }
}

/// The caller goes on to demand a space or a comma, which rules out a longer word.
#[inline(always)]
fn scalar(cursor: &mut Cursor<'_>) -> Option<Scalar> {
    if cursor.eat(b"ptr", 1) {
        Some(Scalar::Pointer)
    } else if cursor.eat(b"i32", 1) {
        Some(Scalar::Word)
    } else if cursor.eat(b"i64", 1) {
        Some(Scalar::Long)
    } else if cursor.eat(b"i8", 1) {
        Some(Scalar::Byte)
    } else if cursor.eat(b"i16", 1) {
        Some(Scalar::Short)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use irdb_ir::{Module, Namespace, NodeId, Signature, SymbolKey};

    use super::{Lowering, symbol_key};
    use crate::link::Definitions;

    struct Empty;

    impl Module for Empty {
        fn signature(&self, _: SymbolKey) -> Option<&Signature> {
            None
        }
        fn defines(&self, _: SymbolKey) -> bool {
            false
        }
        fn node(&self, _: NodeId) -> Option<Vec<u8>> {
            None
        }
    }

    const FUNCTION: &str = "define void @f(ptr %p, i1 %c, i64 %0) {
entry:
  %x = alloca i32, align 4
  %1 = alloca [24 x i8], align 8
  call void @llvm.lifetime.start.p0(ptr %x) #1
  store i32 7, ptr %x, align 4, !tbaa !5
    #dbg_declare(ptr %x, !12, !DIExpression(), !34)
  %field = getelementptr inbounds nuw %struct.s, ptr %p, i32 0, i32 1
  %byte = getelementptr inbounds i8, ptr %1, i64 8, !dbg !9
  %2 = load ptr, ptr %field, align 8
  store ptr null, ptr %2, align 8
  store i64 %0, ptr %byte, align 8
  %3 = load i32, ptr %x, align 4
  %4 = add nsw i32 %3, 999999999
  %5 = and i32 %4, %3, !dbg !9
  %6 = sext i32 %5 to i64
  %7 = trunc i64 %6 to i8
  %8 = icmp slt i8 %7, 12
  %9 = icmp eq ptr %2, null
  %10 = zext i1 %9 to i32
  br i1 %c, label %on, label %done

on:
  call void @llvm.lifetime.end.p0(ptr nonnull %x), !dbg !9
  br label %done, !llvm.loop !3

done:                                             ; preds = %on, %entry
  ret void
}
";

    #[test]
    fn the_shortcut_agrees_with_the_full_reader_whatever_is_typed() {
        let key = symbol_key(Namespace::Type, b"%struct.s");
        let (definitions, _) =
            Definitions::link(&[(key, Namespace::Type, b"%struct.s = type { i32, ptr }")]);
        let typed = [
            "",
            " ",
            "\n",
            "\n  ",
            "0",
            "8",
            "a",
            ",",
            "*",
            "%",
            "#",
            ":",
            "\"",
            ".",
            "-",
            "[",
            "\n  , i32 0",
            "\n  nounwind",
        ];
        for place in 0..FUNCTION.len() {
            for (insertion, removed) in typed.iter().flat_map(|text| [(text, 0), (text, 1)]) {
                let text = [&FUNCTION[..place], insertion, &FUNCTION[place + removed..]].concat();
                let quick = Lowering::new(text.as_bytes(), &definitions, &Empty);
                let mut full = Lowering::new(text.as_bytes(), &definitions, &Empty);
                full.takes_shortcuts = false;
                assert_eq!(quick.lower(), full.lower(), "{text}");
            }
        }
    }
}
