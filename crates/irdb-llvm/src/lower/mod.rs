//! Parses one function straight into a [`Body`].

mod call;
mod effects;
mod instruction;
mod library;
mod scope;

use irdb_ir::*;

use self::scope::{Local, Scope};
use crate::header::{parse_header_rest, parse_header_start};
use crate::lexer::{Kind, Lexer, decimal};
use crate::link::Definitions;
use crate::metadata::branch_weights;
use crate::syntax::Parse;

pub fn lower(text: &[u8], definitions: &Definitions, module: &dyn Module) -> Body {
    let mut lowering = Lowering {
        lexer: Lexer::new(text),
        definitions,
        module,
        body: Body {
            block_sigil: "%",
            byte_order: definitions.types.layout.byte_order,
            ..Body::for_text(text.len())
        },
        scope: Scope::for_text(text.len()),
        successors_start: None,
        is_handler: false,
    };
    match lowering.function() {
        Ok(()) => {
            lowering.scope.resolve(&mut lowering.body);
            lowering.body
        }
        Err(error) => {
            Body::unparsed(Problem::new(Code::Syntax, Tokens::one(error.token), error.message))
        }
    }
}

struct Lowering<'t> {
    lexer: Lexer<'t>,
    definitions: &'t Definitions,
    module: &'t dyn Module,
    body: Body,
    scope: Scope<'t>,
    /// Set by a terminator: where its edges begin.
    successors_start: Option<usize>,
    is_handler: bool,
}

/// An instruction's shape and the type of its result.
type Lowered = (Op, Type);

impl<'t> Lowering<'t> {
    fn function(&mut self) -> Parse<()> {
        self.header()?;
        self.lexer.expect(b'{')?;
        loop {
            self.block()?;
            while self.lexer.eat_word(b"uselistorder") {
                self.body.traits |= Traits::FIXED_USE_ORDER;
                self.parse_type()?;
                if self.lexer.kind == Kind::Local {
                    self.lexer.bump()
                } else {
                    self.lexer.skip_constant()?
                }
                self.lexer.expect(b',')?;
                self.lexer.expect_group()?;
            }
            if self.lexer.eat(b'}') {
                return self
                    .lexer
                    .expect_kind(Kind::End, "nothing after the function's closing brace");
            }
        }
    }

    fn header(&mut self) -> Parse<()> {
        let (types, mut signature, mut params) =
            (&self.definitions.types, Signature::default(), Vec::new());
        let mut prefix = self.lexer.clone();
        parse_header_start(&mut self.lexer, types, &mut signature)?;
        if self.definitions.exports_are_replaceable {
            let mut is_bound_here = false;
            while prefix.start < self.lexer.start {
                is_bound_here |= matches!(
                    prefix.word(),
                    b"internal" | b"private" | b"dso_local" | b"hidden" | b"protected"
                );
                prefix.bump();
            }
            signature.traits.set(
                Traits::REPLACEABLE,
                !is_bound_here || signature.traits.contains(Traits::REPLACEABLE),
            );
        }
        parse_header_rest(&mut self.lexer, types, &mut signature, |param| params.push(param))?;
        self.body.header = Tokens::new(0..self.lexer.ordinal);
        self.body.traits = self.definitions.with_groups(&signature).0;
        self.body.traits.set(Traits::FIXED_USE_ORDER, self.definitions.fixed_use_order);
        for (param, &access) in params.into_iter().zip(&signature.params) {
            let is_pointer = param.ty.is_pointer();
            let value = self.define_value(Def::Param, param.ty, param.name);
            self.body.params.push(Param { value, access, is_pointer, contract: None });
        }
        Ok(())
    }

    fn block(&mut self) -> Parse<()> {
        let id = BlockId::at(self.body.blocks.len());
        let label = (self.lexer.kind == Kind::Label).then(|| self.lexer.id());
        let spelled =
            label.map(|token| (token, &self.lexer.slice()[..self.lexer.slice().len() - 1]));
        if label.is_some() {
            self.lexer.bump();
        }
        let name = self.scope.define(&mut self.body, spelled, Local::Block(id));
        let first = self.body.insts.len();
        self.body.blocks.alloc(Block {
            name,
            label,
            insts: Run::default(),
            edges: Run::default(),
            is_handler: false,
        });
        let successors_start = loop {
            self.statement(id)?;
            if let Some(start) = self.successors_start.take() {
                break start;
            }
        };
        let (insts, edges) = (
            Run::new(first..self.body.insts.len()),
            Run::new(successors_start..self.body.edges.len()),
        );
        self.body.blocks[id] =
            Block { name, label, insts, edges, is_handler: std::mem::take(&mut self.is_handler) };
        Ok(())
    }

    fn statement(&mut self, block: BlockId) -> Parse<()> {
        let (first_token, first_operand) = (self.lexer.ordinal, self.body.operands.len());
        let name = (self.lexer.kind == Kind::Local).then(|| (self.lexer.id(), self.lexer.slice()));
        if name.is_some() {
            self.lexer.bump();
            self.lexer.expect(b'=')?;
        }
        let (op, ty) = self.instruction()?;
        self.attachments()?;
        let id = InstId::at(self.body.insts.len());
        let results = match (&ty, name) {
            (Type::Void, None) => Run::default(),
            (Type::Void, Some((token, _))) => {
                let message = "this instruction gives no value to name".into();
                return Err(Box::new(crate::syntax::SyntaxError { token, message }));
            }
            _ => Run::one(self.define_value(Def::Inst(id), ty, name)),
        };
        let (operands, tokens) = (
            Run::new(first_operand..self.body.operands.len()),
            Run::new(first_token..self.lexer.ordinal),
        );
        self.body.insts.alloc(Inst { op, block, operands, results, tokens });
        Ok(())
    }

    /// What follows an instruction after commas: alignment, address space and metadata.
    #[inline]
    fn attachments(&mut self) -> Parse<()> {
        while self.lexer.is(b',') {
            if !self.lexer.skip_plain_attachments() {
                self.lexer.bump();
                self.attachment()?;
            }
        }
        Ok(())
    }

    fn attachment(&mut self) -> Parse<()> {
        if self.lexer.eat_word(b"align") {
            return self.lexer.expect_number().map(drop);
        }
        let is_profile = self.lexer.slice() == b"!prof";
        self.lexer.expect_kind(Kind::NamedNode, "an alignment or a metadata attachment")?;
        if let Some(start) = self.successors_start.filter(|_| is_profile) {
            let node = match self.lexer.kind {
                Kind::Node => {
                    self.lexer.id_number().and_then(|number| self.module.node(NodeId(number)))
                }
                _ => Some(
                    self.lexer.text[self.lexer.start
                        ..crate::lexer::line_end(self.lexer.text, self.lexer.start)]
                        .to_vec(),
                ),
            };
            let edges = &mut self.body.edges.values_mut()[start..];
            if let Some(weights) =
                node.and_then(|node| branch_weights(&node)).filter(|all| all.len() == edges.len())
            {
                edges.iter_mut().zip(weights).for_each(|(edge, weight)| edge.weight = Some(weight));
            }
        }
        self.lexer.skip_metadata()
    }

    /// Whether a comma follows that continues the operands, and does not start the attachments.
    #[inline]
    fn eat_operand_comma(&mut self) -> Parse<bool> {
        if !self.lexer.is(b',') || self.lexer.skip_plain_attachments() {
            return Ok(false);
        }
        self.lexer.bump();
        if self.lexer.kind == Kind::NamedNode || self.lexer.word() == b"align" {
            self.attachment()?;
            return Ok(false);
        }
        Ok(true)
    }

    #[inline]
    fn parse_type(&mut self) -> Parse<Type> {
        self.definitions.types.parse(&mut self.lexer)
    }

    #[inline]
    fn intern(&mut self, ty: &Type) -> TypeId {
        /// A function uses a few types again and again; the rest are not worth looking for.
        const SEARCHED: usize = 12;
        let is_same = |known: &Type| match (known, ty) {
            (Type::Aggregate(known), Type::Aggregate(wanted)) => {
                std::sync::Arc::ptr_eq(known, wanted)
            }
            _ => known == ty,
        };
        let found = self.body.types.values().take(SEARCHED).position(is_same);
        found.map_or_else(|| self.body.types.alloc(ty.clone()), TypeId::at)
    }

    #[inline]
    fn define_value(
        &mut self,
        def: Def,
        ty: Type,
        spelled: Option<(TokenId, &'t [u8])>,
    ) -> ValueId {
        let (ty, tokens) =
            (self.intern(&ty), spelled.map_or(Tokens::default(), |(token, _)| Tokens::one(token)));
        let value = self.body.values.alloc(Value::new(def, Name::None, ty, tokens));
        let spelled = spelled.map(|(token, text)| (token, &text[1..]));
        self.body.values[value].name =
            self.scope.define(&mut self.body, spelled, Local::Value(value));
        value
    }

    /// Reads a value of type `ty` as the next operand.
    #[inline]
    fn operand(&mut self, ty: &Type, access: Access) -> Parse<()> {
        let token = self.lexer.id();
        let value = if self.lexer.kind == Kind::Local {
            let value = self.scope.use_value(&self.lexer, OperandId::at(self.body.operands.len()));
            self.lexer.bump();
            value
        } else {
            let def = self.constant(ty)?;
            let (ty, tokens) = (self.intern(ty), Run::new(token.index()..self.lexer.ordinal));
            self.body.values.alloc(Value::new(def, Name::None, ty, tokens))
        };
        self.body.operands.push(Operand::new(value, token, access));
        Ok(())
    }

    /// Reads a value whose position among the operands does not matter. A constant is not recorded.
    #[inline]
    fn loose_operand(&mut self, ty: &Type, access: Access) -> Parse<Option<Def>> {
        if self.lexer.kind == Kind::Local {
            self.operand(ty, access).map(|()| None)
        } else {
            self.constant(ty).map(Some)
        }
    }

    #[inline]
    fn typed_operand(&mut self, access: Access) -> Parse<Type> {
        let ty = self.parse_type()?;
        self.operand(&ty, access)?;
        Ok(ty)
    }

    #[inline]
    fn constant(&mut self, ty: &Type) -> Parse<Def> {
        let def = match (self.lexer.kind, self.lexer.slice(), ty) {
            (Kind::Number, digits, &Type::Int(bits)) => {
                integer(digits, bits).map_or(Def::Other, Def::Int)
            }
            (Kind::Word, b"true", _) => Def::Int(-1),
            (Kind::Word, b"false", _) | (Kind::Word, b"zeroinitializer", Type::Int(_)) => {
                Def::Int(0)
            }
            (Kind::Word, b"null" | b"zeroinitializer", _) => Def::Zero,
            (Kind::Word, b"undef" | b"poison", _) => Def::Undefined,
            _ => Def::Other,
        };
        self.lexer.skip_constant()?;
        Ok(def)
    }

    /// Reads `%block` as the next edge.
    fn edge(&mut self) -> Parse<()> {
        if self.lexer.kind != Kind::Local {
            return Err(self.lexer.expected("a block"));
        }
        let target = self.scope.use_block(&self.lexer, EdgeId::at(self.body.edges.len()));
        self.body.edges.push(Edge { target, token: self.lexer.id(), weight: None });
        self.lexer.bump();
        Ok(())
    }

    fn labelled_edge(&mut self) -> Parse<()> {
        self.lexer.expect_word("label")?;
        self.edge()
    }

    /// Reads `element, element` up to and including the bracket `close`.
    fn list(&mut self, close: u8, mut element: impl FnMut(&mut Self) -> Parse<()>) -> Parse<()> {
        if self.lexer.eat(close) {
            return Ok(());
        }
        loop {
            element(self)?;
            if !self.lexer.eat(b',') {
                return self.lexer.expect(close);
            }
        }
    }

    fn begin_terminator(&mut self) {
        self.successors_start = Some(self.body.edges.len());
    }
}

/// The value of an integer literal, sign-extended from its type's width.
fn integer(digits: &[u8], bits: u32) -> Option<i64> {
    let value = match digits {
        [b'-', magnitude @ ..] => -i128::from(decimal(magnitude)?),
        _ => i128::from(decimal(digits)?),
    };
    let spare = 128u32.saturating_sub(bits);
    (value << spare >> spare).try_into().ok()
}
