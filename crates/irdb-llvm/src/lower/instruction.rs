//! Picks each instruction's reader, and reads those that only compute a value.

use irdb_ir::{
    Access, Arithmetic, Domain, Op, Quotient, Relation, Resize, Run, Shape, Tokens, Type,
};

use super::{Lowered, Lowering};
use crate::keywords::{self, Opcode};
use crate::lexer::Kind;
use crate::rules::casts;
use crate::rules::graph::Pad;
use crate::rules::typing::{Class, Lanes, Quoted, is_token, is_unknown, lane_type};
use crate::syntax::Parse;

const NONE: Access = Access::empty();

impl Lowering<'_> {
    pub(super) fn instruction(&mut self) -> Parse<Lowered> {
        let word = self.lexer.word();
        let Some(opcode) = keywords::opcode(word) else { return self.not_an_opcode() };
        self.lexer.bump();
        match opcode {
            Opcode::Load => return self.load(),
            Opcode::Store => return self.store(),
            Opcode::Alloca => return self.alloca(),
            Opcode::TailCall => return self.tail_call(word == b"musttail"),
            _ => {}
        }
        let is_fast_math = self.flags(word);
        let (op, ty) = self.after_flags(opcode, word)?;
        if is_fast_math && opcode != Opcode::Compare {
            self.check_fast_math(&ty);
        }
        Ok((op, ty))
    }

    fn not_an_opcode(&mut self) -> Parse<Lowered> {
        match self.lexer.kind {
            Kind::Record => self.debug_record(),
            Kind::End => {
                Err(self.lexer.error("the function is cut short: expected an instruction or `}`"))
            }
            Kind::Label | Kind::Punct(b'}') => {
                Err(self.lexer.expected("a terminator such as `br` or `ret`"))
            }
            _ => Err(self.lexer.expected("an instruction")),
        }
    }

    /// Steps over the flags after an opcode, and returns whether any is for fast math.
    #[inline]
    pub(super) fn flags(&mut self, opcode: &[u8]) -> bool {
        let mut is_fast_math = false;
        while let flag = self.lexer.word()
            && keywords::is_flag(flag)
        {
            is_fast_math |= keywords::is_fast_math_flag(flag);
            if !keywords::takes_flag(opcode, flag) {
                let message = format!("{} does not take this flag", quoted(opcode));
                self.verdicts.reject_at(Tokens::one(self.lexer.id()), message);
            }
            self.lexer.bump();
        }
        is_fast_math
    }

    pub(super) fn check_fast_math(&mut self, result: &Type) {
        if *result == Type::Void || matches!(Class::of(result), Class::Integer | Class::Pointer) {
            let message =
                format!("fast-math flags need a floating-point result, and not {}", Quoted(result));
            self.verdicts.reject(message);
        }
    }

    #[inline]
    fn after_flags(&mut self, opcode: Opcode, word: &[u8]) -> Parse<Lowered> {
        match opcode {
            Opcode::GetElementPtr => self.element_pointer(),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call(opcode),
            Opcode::Binary => self.binary(word),
            Opcode::Compare => self.compare(word == b"fcmp"),
            Opcode::Convert => self.cast(word, Access::CAPTURE),
            Opcode::PointerCast => self.cast(word, Access::FLOW),
            Opcode::Phi => self.phi(),
            Opcode::Select => self.select(),
            Opcode::Negate => {
                let ty = self.typed_operand(Access::WORST)?;
                self.require_class("the operand of `fneg`", &ty, Class::Float);
                Ok((Op::Other, ty))
            }
            Opcode::Freeze => Ok((Op::Other, self.typed_operand(Access::FLOW)?)),
            Opcode::ExtractElement => self.extract_element(),
            Opcode::InsertElement => self.insert_element(),
            Opcode::ShuffleVector => self.shuffle(),
            Opcode::ExtractValue => {
                let aggregate = self.typed_operand(Access::FLOW)?;
                Ok((Op::Other, self.member_indexes(aggregate)?))
            }
            Opcode::InsertValue => self.insert_value(),
            Opcode::VaArg => {
                self.typed_operand(Access::WORST)?;
                self.lexer.expect(b',')?;
                Ok((Op::Other, self.parse_type()?))
            }
            Opcode::Fence => self.fence(),
            Opcode::CmpXchg => self.compare_exchange(),
            Opcode::AtomicRmw => self.read_modify_write(),
            Opcode::LandingPad => self.landing_pad(),
            Opcode::CatchPad => self.funclet_pad(Pad::Catch),
            Opcode::CleanupPad => self.funclet_pad(Pad::Cleanup),
            _ => self.terminator(opcode),
        }
    }

    fn binary(&mut self, word: &[u8]) -> Parse<Lowered> {
        let ty = self.typed_operand(Access::CAPTURE)?;
        self.lexer.expect(b',')?;
        self.operand(&ty, Access::CAPTURE)?;
        let class = if word.starts_with(b"f") { Class::Float } else { Class::Integer };
        if !Class::of(&ty).may_be(class) {
            self.require_class(&format!("the operands of {}", quoted(word)), &ty, class);
        }
        let op = match word {
            b"and" => Op::And,
            b"or" => Op::Or,
            b"add" => Op::Arithmetic(Arithmetic::Add),
            b"sub" => Op::Arithmetic(Arithmetic::Subtract),
            b"mul" => Op::Arithmetic(Arithmetic::Multiply),
            b"xor" => Op::Arithmetic(Arithmetic::Xor),
            b"shl" => Op::Arithmetic(Arithmetic::ShiftLeft),
            b"udiv" | b"sdiv" => Op::Quotient(Quotient::Divide),
            b"urem" | b"srem" => Op::Quotient(Quotient::Remainder),
            b"lshr" | b"ashr" => Op::Quotient(Quotient::ShiftRight),
            _ => Op::Other,
        };
        Ok((op, ty))
    }

    fn compare(&mut self, is_float: bool) -> Parse<Lowered> {
        let word = self.lexer.word();
        let predicate = if is_float { float_predicate(word) } else { integer_predicate(word) };
        let Some((mut domain, relation)) = predicate else {
            let example = if is_float { "`oeq` or `ult`" } else { "`eq` or `slt`" };
            return Err(self.lexer.expected(&format!("a comparison such as {example}")));
        };
        self.lexer.bump();
        let ty = self.typed_operand(NONE)?;
        self.lexer.expect(b',')?;
        self.operand(&ty, NONE)?;
        let class = Class::of(&ty);
        if is_float {
            self.require_class("the operands of `fcmp`", &ty, Class::Float);
        } else if class != Class::Pointer {
            self.require_class("operands of `icmp` that are not pointers", &ty, Class::Integer);
        }
        if ty.is_pointer() {
            domain = Domain::Pointer;
        }
        let result = if is_unknown(&ty) {
            Type::Unknown
        } else {
            self.definitions.types.with_lanes(Lanes::of(&ty), Type::Int(1))
        };
        Ok((Op::Compare(domain, relation), result))
    }

    fn cast(&mut self, word: &[u8], access: Access) -> Parse<Lowered> {
        let from = self.typed_operand(access)?;
        self.lexer.expect_word("to")?;
        let to = self.parse_type()?;
        if let Some(rule) = casts::broken_rule(word, &from, &to) {
            let (opcode, from, to) = (quoted(word), Quoted(&from), Quoted(&to));
            self.verdicts.reject(format!("{opcode} cannot convert {from} to {to}: {rule}"));
        }
        if word == b"ptrtoaddr" {
            self.check_address_width(&from, &to);
        }
        let op = match word {
            b"zext" => Op::Resize(Resize::ZeroExtend),
            b"sext" => Op::Resize(Resize::SignExtend),
            b"trunc" => Op::Resize(Resize::Truncate),
            _ if from.is_pointer() && to.is_pointer() => Op::Cast,
            _ => Op::Other,
        };
        Ok((op, to))
    }

    #[cold]
    fn check_address_width(&mut self, from: &Type, to: &Type) {
        let layout = &self.definitions.types.layout;
        // An excerpt has lost its module's layout.
        if !self.rules.is_excerpt && casts::misses_address_width(layout, from, to) {
            let (from, to) = (Quoted(from), Quoted(to));
            self.verdicts.reject(format!(
                "`ptrtoaddr` cannot convert {from} to {to}: it gives an integer as wide as an address"
            ));
        }
    }

    fn phi(&mut self) -> Parse<Lowered> {
        self.graph.has_phis = true;
        if self.block.is_past_phis {
            self.verdicts.reject("a phi must come before the other instructions of its block");
            // One misplaced instruction is one mistake, however many phis follow it.
            self.block.is_past_phis = false;
        }
        let ty = self.parse_type()?;
        if is_token(&ty) {
            self.verdicts.reject("a phi cannot choose between tokens");
        }
        let first = self.body.edges.len();
        while self.lexer.eat(b'[') {
            self.note_phi_literal(&ty);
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

    fn select(&mut self) -> Parse<Lowered> {
        let condition = self.typed_operand(NONE)?;
        let ty = self.next_operand(Access::FLOW)?;
        let other = self.next_operand(Access::FLOW)?;
        self.require_type("the last operand of `select`", &other, &ty);
        if is_token(&ty) {
            self.verdicts.reject("a `select` cannot choose between tokens");
        }
        // One bit may choose between whole vectors.
        let mut lanes = Lanes::of(&condition);
        if lanes.is_some() && !is_unknown(&ty) {
            lanes = Lanes::of(&ty);
        }
        let wanted = self.definitions.types.with_lanes(lanes, Type::Int(1));
        self.require_type("the condition", &condition, &wanted);
        Ok((Op::Select, ty))
    }

    /// Reads a vector as the first operand. Returns its type, or an unknown one if it is no vector.
    fn vector_operand(&mut self) -> Parse<Type> {
        let ty = self.typed_operand(Access::FLOW)?;
        if Lanes::of(&ty).is_some() {
            return Ok(ty);
        }
        if !is_unknown(&ty) {
            self.verdicts
                .reject(format!("the first operand must be a vector, and not {}", Quoted(&ty)));
        }
        Ok(Type::Unknown)
    }

    fn lane_index(&mut self) -> Parse<()> {
        let index = self.next_operand(Access::FLOW)?;
        self.require_scalar("the index of a lane", &index, Class::Integer);
        Ok(())
    }

    fn extract_element(&mut self) -> Parse<Lowered> {
        let vector = self.vector_operand()?;
        self.lane_index()?;
        Ok((Op::Other, lane_type(&vector).clone()))
    }

    fn insert_element(&mut self) -> Parse<Lowered> {
        let vector = self.vector_operand()?;
        let lane = self.next_operand(Access::FLOW)?;
        self.require_type("the new lane", &lane, lane_type(&vector));
        self.lane_index()?;
        Ok((Op::Pack, vector))
    }

    fn shuffle(&mut self) -> Parse<Lowered> {
        let vector = self.vector_operand()?;
        let second = self.next_operand(Access::FLOW)?;
        self.require_type("the second vector", &second, &vector);
        self.lexer.expect(b',')?;
        let mask = self.parse_type()?;
        if self.lexer.kind == Kind::Local {
            self.verdicts.reject_at(Tokens::one(self.lexer.id()), "the mask must be a constant");
        }
        let mask_start = self.lexer.clone();
        self.operand(&mask, Access::FLOW)?;
        let (Some(lanes), false) = (Lanes::of(&vector), is_unknown(&mask)) else {
            return Ok((Op::Other, Type::Unknown));
        };
        let count = Lanes::of(&mask).map_or(lanes.count, |mask| mask.count);
        let choices = lanes.count.saturating_mul(2);
        let lanes = Some(Lanes { count, ..lanes });
        let types = &self.definitions.types;
        self.require_type("the mask", &mask, &types.with_lanes(lanes, Type::Int(32)));
        self.check_mask_lanes(mask_start, choices);
        Ok((Op::Other, types.with_lanes(lanes, lane_type(&vector).clone())))
    }

    fn insert_value(&mut self) -> Parse<Lowered> {
        let aggregate = self.typed_operand(Access::FLOW)?;
        let inserted = self.next_operand(Access::FLOW)?;
        let member = self.member_indexes(aggregate.clone())?;
        self.require_type("the new member", &inserted, &member);
        Ok((Op::Pack, aggregate))
    }

    /// Reads `, 1, 0` and returns the type of the member that it leads to.
    fn member_indexes(&mut self, mut ty: Type) -> Parse<Type> {
        self.lexer.expect(b',')?;
        loop {
            let at = Tokens::one(self.lexer.id());
            let index = self.lexer.expect_number()?;
            let member = match ty.shape() {
                Some(&Shape::Array { count, .. }) if index >= count => None,
                Some(Shape::Vector { .. }) => None,
                _ => ty.member(index).cloned(),
            };
            if member.is_none() && !is_unknown(&ty) {
                self.verdicts.reject_at(at, format!("{} has no member {index}", Quoted(&ty)));
            }
            ty = member.unwrap_or_default();
            if !self.eat_operand_comma()? {
                return Ok(ty);
            }
        }
    }
}

pub(super) fn quoted(keyword: &[u8]) -> String {
    format!("`{}`", String::from_utf8_lossy(keyword))
}

pub(super) fn integer_predicate(word: &[u8]) -> Option<(Domain, Relation)> {
    match word {
        b"eq" | b"ne" => Some((Domain::Unsigned, equality(word)?)),
        [b's', order @ ..] => Some((Domain::Signed, ordering(order)?)),
        [b'u', order @ ..] => Some((Domain::Unsigned, ordering(order)?)),
        _ => None,
    }
}

fn float_predicate(word: &[u8]) -> Option<(Domain, Relation)> {
    let relation = |word| equality(word).or(ordering(word));
    match word {
        b"true" => Some((Domain::UnorderedFloat, Relation::Always)),
        b"false" => Some((Domain::OrderedFloat, Relation::Never)),
        b"ord" => Some((Domain::OrderedFloat, Relation::Always)),
        b"uno" => Some((Domain::UnorderedFloat, Relation::Never)),
        [b'o', rest @ ..] => Some((Domain::OrderedFloat, relation(rest)?)),
        [b'u', rest @ ..] => Some((Domain::UnorderedFloat, relation(rest)?)),
        _ => None,
    }
}

fn equality(word: &[u8]) -> Option<Relation> {
    match word {
        b"eq" => Some(Relation::Equal),
        b"ne" => Some(Relation::NotEqual),
        _ => None,
    }
}

fn ordering(word: &[u8]) -> Option<Relation> {
    match word {
        b"lt" => Some(Relation::Less),
        b"le" => Some(Relation::LessOrEqual),
        b"gt" => Some(Relation::Greater),
        b"ge" => Some(Relation::GreaterOrEqual),
        _ => None,
    }
}
