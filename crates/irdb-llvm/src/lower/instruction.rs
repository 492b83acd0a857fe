//! The grammar and effects of every instruction but calls.

use irdb_ir::*;

use super::{Lowered, Lowering};
use crate::keywords::{self, Opcode};
use crate::lexer::Kind;
use crate::syntax::Parse;

const NONE: Access = Access::empty();
const READ_WRITE: Access = Access::READ.union(Access::WRITE);

impl Lowering<'_> {
    pub(super) fn instruction(&mut self) -> Parse<Lowered> {
        let word = self.lexer.word();
        let Some(opcode) = keywords::opcode(word) else {
            return match self.lexer.kind {
                Kind::Record => self.debug_record(),
                Kind::End => Err(self
                    .lexer
                    .error("the function is cut short: expected an instruction or `}`")),
                Kind::Label | Kind::Punct(b'}') => {
                    Err(self.lexer.expected("a terminator such as `br` or `ret`"))
                }
                _ => Err(self.lexer.expected("an instruction")),
            };
        };
        self.lexer.bump();
        while !matches!(opcode, Opcode::Load | Opcode::Store | Opcode::Unreachable)
            && keywords::is_flag(self.lexer.word())
        {
            self.lexer.bump();
        }
        match opcode {
            Opcode::Load => self.load(),
            Opcode::Store => self.store(),
            Opcode::Alloca => self.alloca(),
            Opcode::GetElementPtr => self.element_pointer(),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(opcode),
            Opcode::TailCall => {
                self.lexer.expect_word("call").and_then(|()| self.call(Opcode::Call))
            }
            Opcode::Binary => self.binary(word),
            Opcode::Compare => self.compare(word == b"fcmp"),
            Opcode::Convert | Opcode::PointerCast => self.cast(opcode),
            Opcode::Phi => self.phi(),
            Opcode::Select => {
                self.typed_operand(NONE)?;
                self.operands(&[Access::FLOW; 2]).map(|ty| (Op::Select, ty))
            }
            Opcode::Negate => self.typed_operand(Access::WORST).map(|ty| (Op::Other, ty)),
            Opcode::Freeze => self.typed_operand(Access::FLOW).map(|ty| (Op::Other, ty)),
            Opcode::Vector(operands) => {
                self.typed_operand(Access::FLOW)?;
                self.operands(&[Access::FLOW; 2][..usize::from(operands) - 1])?;
                Ok((if word == b"insertelement" { Op::Pack } else { Op::Other }, Type::Unknown))
            }
            Opcode::ExtractValue => self.extract_value(),
            Opcode::InsertValue => {
                let ty = self.typed_operand(Access::FLOW)?;
                self.operands(&[Access::FLOW])?;
                self.member_indexes(Type::Unknown).map(|_| (Op::Pack, ty))
            }
            Opcode::VaArg => {
                self.typed_operand(Access::WORST)?;
                self.lexer.expect(b',')?;
                self.parse_type().map(|ty| (Op::Other, ty))
            }
            Opcode::Fence => self.orderings().map(|()| (Op::Other, Type::Void)),
            Opcode::CmpXchg | Opcode::AtomicRmw => {
                while self.lexer.kind == Kind::Word && !keywords::starts_type(self.lexer.word()) {
                    self.lexer.bump();
                }
                self.typed_operand(READ_WRITE)?;
                self.operands(if opcode == Opcode::CmpXchg {
                    &[NONE, Access::WORST]
                } else {
                    &[Access::WORST]
                })?;
                self.orderings().map(|()| (Op::Other, Type::Unknown))
            }
            Opcode::LandingPad => self.landing_pad(),
            Opcode::FuncletPad => {
                self.within()?;
                self.list(b']', |this| this.typed_operand(Access::WORST).map(drop))?;
                Ok((Op::Other, Type::Unknown))
            }
            _ => self.terminator(opcode),
        }
    }

    /// Reads `, type value` for each access, and returns the last type.
    fn operands(&mut self, accesses: &[Access]) -> Parse<Type> {
        accesses.iter().try_fold(Type::Unknown, |_, &access| {
            self.lexer.expect(b',')?;
            self.typed_operand(access)
        })
    }

    fn orderings(&mut self) -> Parse<()> {
        if self.lexer.eat_word(b"syncscope") {
            self.lexer.expect_group()?;
        }
        while matches!(
            self.lexer.word(),
            b"unordered" | b"monotonic" | b"acquire" | b"release" | b"acq_rel" | b"seq_cst"
        ) {
            self.lexer.bump();
        }
        Ok(())
    }

    #[inline]
    fn strictness(&mut self) -> Strictness {
        let is_atomic = self.lexer.eat_word(b"atomic");
        if self.lexer.eat_word(b"volatile") {
            Strictness::Volatile
        } else if is_atomic {
            Strictness::Atomic
        } else {
            Strictness::Plain
        }
    }

    fn load(&mut self) -> Parse<Lowered> {
        let strictness = self.strictness();
        let ty = self.parse_type()?;
        self.lexer.expect(b',')?;
        self.typed_operand(Access::READ)?;
        if strictness.is_strict() {
            self.orderings()?;
        }
        Ok((Op::Load(Transfer { ty: self.intern(&ty), strictness }), ty))
    }

    fn store(&mut self) -> Parse<Lowered> {
        let strictness = self.strictness();
        let ty = self.typed_operand(Access::CAPTURE)?;
        self.lexer.expect(b',')?;
        self.typed_operand(Access::WRITE)?;
        if strictness.is_strict() {
            self.orderings()?;
        }
        Ok((Op::Store(Transfer { ty: self.intern(&ty), strictness }), Type::Void))
    }

    fn alloca(&mut self) -> Parse<Lowered> {
        let pinned = self.lexer.eat_word(b"inalloca") | self.lexer.eat_word(b"swifterror");
        let ty = self.parse_type()?;
        let types = &self.definitions.types;
        let (mut size, mut space) = (types.layout.stride(&ty), 0);
        while self.lexer.is(b',') {
            if self.lexer.skip_plain_attachments() {
                continue;
            }
            self.lexer.bump();
            if let Some(given) = types.address_space(&mut self.lexer)? {
                space = given;
            } else if self.lexer.kind == Kind::NamedNode || self.lexer.word() == b"align" {
                self.attachment()?;
            } else {
                let count_type = self.parse_type()?;
                size = match self.loose_operand(&count_type, NONE)? {
                    Some(Def::Int(count)) => {
                        size.zip(u64::try_from(count).ok()).and_then(|(a, b)| a.checked_mul(b))
                    }
                    _ => None,
                };
            }
        }
        let (region, contents) = if pinned {
            (Region::PinnedStack, Contents::Unknown)
        } else {
            (Region::Stack, Contents::Unwritten)
        };
        Ok((
            Op::Alloc(Allocation::new(region, contents, size, self.intern(&ty))),
            types.layout.pointer(space, None),
        ))
    }

    fn element_pointer(&mut self) -> Parse<Lowered> {
        let pointee = self.parse_type()?;
        self.lexer.expect(b',')?;
        let base = self.typed_operand(Access::FLOW)?;
        let layout = &self.definitions.types.layout;
        let (mut bytes, mut inside, mut is_first) = (Some(0i64), Some(&pointee), true);
        let mut is_scalar = base.is_pointer();
        // The sum of the constant steps, and the stride of the one run-time index.
        let (mut fixed, mut stride) = (Some(0i64), None);
        while self.eat_operand_comma()? {
            let index_type = self.parse_type()?;
            is_scalar &= matches!(index_type, Type::Int(_));
            let is_local = self.lexer.kind == Kind::Local;
            let is_array = matches!(inside.and_then(Type::shape), Some(Shape::Array { .. }));
            let index = match self.loose_operand(&index_type, Access::CAPTURE)? {
                Some(Def::Int(index)) => Some(index),
                _ => None,
            };
            let scaled = |ty: &Type| match index? {
                0 => Some(0),
                index => i64::try_from(layout.stride(ty)?).ok()?.checked_mul(index),
            };
            let step;
            (step, inside) = match inside.map(|ty| (ty, ty.shape())) {
                Some((ty, _)) if is_first => (scaled(ty), inside),
                Some((ty, Some(Shape::Struct { fields, .. }))) => {
                    let field = index.and_then(|index| fields.get(usize::try_from(index).ok()?));
                    (
                        field.filter(|_| ty.size().is_some()).map(|field| field.offset as i64),
                        field.map(|field| &field.ty),
                    )
                }
                Some((_, Some(Shape::Array { element, .. } | Shape::Vector { element, .. }))) => {
                    (scaled(element), Some(element))
                }
                _ => (None, None),
            };
            bytes = bytes.zip(step).and_then(|(bytes, step)| bytes.checked_add(step));
            if is_local && stride.is_none() && (is_first || is_array) {
                stride = inside.and_then(|element| layout.stride(element));
                fixed = fixed.filter(|_| stride.is_some());
            } else {
                fixed = fixed.zip(step).and_then(|(fixed, step)| fixed.checked_add(step));
            }
            is_first = false;
        }
        if is_scalar && let (Some(fixed), Some(stride)) = (fixed, stride) {
            let inst = InstId::at(self.body.insts.len());
            self.body.scaled_offsets.push(ScaledOffset { inst, fixed, stride });
        }
        Ok(match base {
            Type::Pointer(pointer) if is_scalar => {
                let spare = 64u32.saturating_sub(pointer.bits.into());
                let bytes = bytes.filter(|&bytes| bytes << spare >> spare == bytes);
                (Op::Offset { bytes }, layout.pointer(pointer.space, None))
            }
            _ => (Op::Other, Type::Unknown),
        })
    }

    fn binary(&mut self, word: &[u8]) -> Parse<Lowered> {
        let ty = self.typed_operand(Access::CAPTURE)?;
        self.lexer.expect(b',')?;
        self.operand(&ty, Access::CAPTURE)?;
        let op = match word {
            b"and" => Op::And,
            b"or" => Op::Or,
            b"add" => Op::Arithmetic(Arithmetic::Add),
            b"sub" => Op::Arithmetic(Arithmetic::Subtract),
            b"mul" => Op::Arithmetic(Arithmetic::Multiply),
            b"xor" => Op::Arithmetic(Arithmetic::Xor),
            _ => Op::Other,
        };
        Ok((op, ty))
    }

    fn compare(&mut self, is_float: bool) -> Parse<Lowered> {
        let predicate = self.lexer.word();
        let (mut domain, rest) = match (is_float, predicate) {
            (true, b"true" | b"uno") => (Domain::UnorderedFloat, predicate),
            (true, b"false" | b"ord") => (Domain::OrderedFloat, predicate),
            (true, [b'o', rest @ ..]) => (Domain::OrderedFloat, rest),
            (true, [b'u', rest @ ..]) => (Domain::UnorderedFloat, rest),
            (false, [b's', rest @ ..]) => (Domain::Signed, rest),
            (false, [b'u', rest @ ..]) => (Domain::Unsigned, rest),
            _ => (Domain::Unsigned, predicate),
        };
        let relation = match rest {
            b"eq" => Relation::Equal,
            b"ne" => Relation::NotEqual,
            b"lt" => Relation::Less,
            b"le" => Relation::LessOrEqual,
            b"gt" => Relation::Greater,
            b"ge" => Relation::GreaterOrEqual,
            b"true" | b"ord" if is_float => Relation::Always,
            b"false" | b"uno" if is_float => Relation::Never,
            _ => return Err(self.lexer.expected("a comparison such as `eq`")),
        };
        self.lexer.bump();
        let ty = self.typed_operand(NONE)?;
        self.lexer.expect(b',')?;
        self.operand(&ty, NONE)?;
        if ty.is_pointer() {
            domain = Domain::Pointer;
        }
        Ok((
            Op::Compare(domain, relation),
            if ty.shape().is_some() { Type::Unknown } else { Type::Int(1) },
        ))
    }

    fn cast(&mut self, opcode: Opcode) -> Parse<Lowered> {
        let from = self.typed_operand(if opcode == Opcode::PointerCast {
            Access::FLOW
        } else {
            Access::CAPTURE
        })?;
        self.lexer.expect_word("to")?;
        let to = self.parse_type()?;
        Ok((if from.is_pointer() && to.is_pointer() { Op::Cast } else { Op::Other }, to))
    }

    fn phi(&mut self) -> Parse<Lowered> {
        let (ty, first) = (self.parse_type()?, self.body.edges.len());
        while self.lexer.eat(b'[') {
            self.operand(&ty, Access::FLOW)?;
            self.lexer.expect(b',')?;
            self.edge()?;
            self.lexer.expect(b']')?;
            if !self.eat_operand_comma()? {
                break;
            }
        }
        Ok((Op::Phi { sources: Run::new(first..self.body.edges.len()) }, ty))
    }

    fn extract_value(&mut self) -> Parse<Lowered> {
        let aggregate = self.typed_operand(Access::FLOW)?;
        let member = self.member_indexes(aggregate)?;
        Ok((Op::Other, member))
    }

    fn member_indexes(&mut self, mut ty: Type) -> Parse<Type> {
        self.lexer.expect(b',')?;
        loop {
            ty = ty.member(self.lexer.expect_number()?).cloned().unwrap_or_default();
            if !self.eat_operand_comma()? {
                return Ok(ty);
            }
        }
    }

    fn landing_pad(&mut self) -> Parse<Lowered> {
        self.is_handler = true;
        let ty = self.parse_type()?;
        self.lexer.eat_word(b"cleanup");
        while self.lexer.eat_word(b"catch") || self.lexer.eat_word(b"filter") {
            self.typed_operand(Access::WORST)?;
        }
        Ok((Op::Other, ty))
    }

    /// `within %pad [`.
    fn within(&mut self) -> Parse<()> {
        self.is_handler = true;
        self.lexer.expect_word("within")?;
        self.loose_operand(&Type::Unknown, NONE)?;
        self.lexer.expect(b'[')
    }

    fn unwind_destination(&mut self) -> Parse<()> {
        self.lexer.expect_word("unwind")?;
        if self.lexer.eat_word(b"to") {
            self.lexer.expect_word("caller")
        } else {
            self.labelled_edge()
        }
    }

    fn terminator(&mut self, opcode: Opcode) -> Parse<Lowered> {
        self.begin_terminator();
        let mut op = Op::Other;
        match opcode {
            Opcode::Br if self.lexer.word() == b"label" => self.labelled_edge()?,
            Opcode::Br => {
                op = Op::Branch;
                self.typed_operand(NONE)?;
                for _ in 0..2 {
                    self.lexer.expect(b',')?;
                    self.labelled_edge()?;
                }
            }
            Opcode::Ret => {
                op = Op::Return;
                let ty = self.parse_type()?;
                if ty != Type::Void {
                    self.operand(&ty, Access::CAPTURE)?;
                }
            }
            Opcode::Switch => {
                self.typed_operand(NONE)?;
                self.lexer.expect(b',')?;
                self.labelled_edge()?;
                self.lexer.expect(b'[')?;
                while !self.lexer.eat(b']') {
                    self.parse_type()?;
                    self.lexer.skip_constant()?;
                    self.lexer.expect(b',')?;
                    self.labelled_edge()?;
                }
            }
            Opcode::IndirectBr => {
                self.typed_operand(Access::WORST)?;
                self.lexer.expect(b',')?;
                self.lexer.expect(b'[')?;
                self.list(b']', Self::labelled_edge)?;
            }
            Opcode::Resume => _ = self.typed_operand(Access::WORST)?,
            Opcode::CatchSwitch => {
                self.within()?;
                self.list(b']', Self::labelled_edge)?;
                return self.unwind_destination().map(|()| (op, Type::Unknown));
            }
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.lexer.expect_word("from")?;
                self.operand(&Type::Unknown, NONE)?;
                if opcode == Opcode::CleanupRet {
                    self.unwind_destination()?;
                } else {
                    self.lexer.expect_word("to")?;
                    self.labelled_edge()?;
                }
            }
            _ => op = Op::Unreachable,
        }
        Ok((op, Type::Void))
    }
}
