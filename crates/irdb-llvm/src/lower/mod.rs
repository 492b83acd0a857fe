//! Parses one function straight into a [`Body`], and applies the [`crate::rules`] on the way.

mod call;
mod constant;
mod control;
mod effects;
mod instruction;
mod interner;
mod library;
mod memory;
mod operand;
mod placed;
mod scope;
mod syntax;
mod usual;

use irdb_ir::{
    Block, BlockId, Body, Code, Def, Edge, EdgeId, Id, Inst, InstId, Module, Name, NodeId, Op,
    Param, Problem, Run, Signature, Statements, TokenId, Tokens, Traits, Type, TypeId, Value,
    ValueId, cancellation,
};

use self::interner::Interner;
use self::operand::ForwardUse;
use self::placed::PlaceNotes;
pub use self::placed::{lower_placed, lower_with_statements};
use self::scope::{Local, Scope};
use self::syntax::SyntaxNotes;
pub use self::syntax::syntax;
use crate::header::{parse_header_rest, parse_header_start};
use crate::lexer::{Kind, Lexer, is_alignment, line_end, unquote};
use crate::link::Definitions;
use crate::metadata::branch_weights;
use crate::rules::graph::GraphNotes;
use crate::rules::verdicts::Verdicts;
use crate::syntax::{Parse, SyntaxError};

pub fn lower(text: &[u8], definitions: &Definitions, module: &dyn Module) -> Body {
    Lowering::new(text, definitions, module).lower()
}

struct Lowering<'t> {
    lexer: Lexer<'t>,
    definitions: &'t Definitions,
    module: &'t dyn Module,
    body: Body,
    scope: Scope<'t>,
    types: Interner,
    block: BlockState,
    rules: FunctionRules,
    /// Uses whose types can be compared only at the function's end.
    forward_uses: Vec<ForwardUse>,
    graph: GraphNotes,
    verdicts: Verdicts,
    /// Only while a [`irdb_ir::Syntax`] is being made.
    notes: Option<SyntaxNotes>,
    /// Only while a [`irdb_ir::Placed`] is being made.
    places: Option<PlaceNotes>,
    /// Only if they are wanted.
    statements: Option<Statements>,
    takes_shortcuts: bool,
}

/// What has been seen of the block being read.
#[derive(Default)]
struct BlockState {
    /// Set by a terminator: where its edges begin.
    successors_start: Option<usize>,
    is_handler: bool,
    is_past_phis: bool,
    /// A `musttail` call that still awaits its `ret`.
    tail_call: Option<InstId>,
}

/// What the function's header, or its first landing pad, demands of its instructions.
#[derive(Default)]
struct FunctionRules {
    result: Type,
    has_personality: bool,
    /// The type of every `landingpad` and `resume`.
    exception: Type,
    /// Whether it names an attribute group that the file lacks, as the functions of an excerpt do.
    is_excerpt: bool,
}

/// An instruction's shape and the type of its result.
type Lowered = (Op, Type);

/// An instruction whose operands have been added to the body.
struct Statement<'t> {
    op: Op,
    result: Option<TypeId>,
    name: Option<Spelling<'t>>,
}

/// The token that defines a name, and its text.
type Spelling<'t> = (TokenId, &'t [u8]);

impl<'t> Lowering<'t> {
    fn new(text: &'t [u8], definitions: &'t Definitions, module: &'t dyn Module) -> Self {
        let byte_order = definitions.types.layout.byte_order;
        Lowering {
            lexer: Lexer::new(text),
            definitions,
            module,
            body: Body { block_sigil: "%", byte_order, ..Body::for_text(text.len()) },
            scope: Scope::for_text(text.len()),
            types: Interner::default(),
            block: BlockState::default(),
            rules: FunctionRules::default(),
            forward_uses: Vec::new(),
            graph: GraphNotes::default(),
            verdicts: Verdicts::default(),
            notes: None,
            places: None,
            statements: None,
            takes_shortcuts: true,
        }
    }

    fn lower(mut self) -> Body {
        match self.function() {
            Ok(()) => self.finish(),
            Err(error) => {
                Body::unparsed(Problem::new(Code::Syntax, Tokens::one(error.token), error.message))
            }
        }
    }

    /// Each stage reports only if those before it found nothing, since it would trip over the same
    /// mistake: names, then numbering, then instructions, then edges.
    fn finish(mut self) -> Body {
        self.scope.resolve(&mut self.body);
        if self.rules.is_excerpt {
            self.body.machine.undeclared_calls.clear();
        }
        if self.body.problems.is_empty() {
            self.body.problems.extend(self.scope.out_of_order.take());
        }
        if self.body.problems.is_empty() {
            self.check_forward_uses();
            self.body.problems = self.verdicts.into_problems();
        }
        if self.body.problems.is_empty() {
            self.body.problems.extend(self.graph.first_problem(&self.body));
        }
        self.body
    }

    fn function(&mut self) -> Parse<()> {
        self.header()?;
        self.lexer.expect(b'{')?;
        loop {
            self.block()?;
            while self.lexer.eat_word(b"uselistorder") {
                self.use_list_order()?;
            }
            if self.lexer.eat(b'}') {
                return self
                    .lexer
                    .expect_kind(Kind::End, "nothing after the function's closing brace");
            }
        }
    }

    fn use_list_order(&mut self) -> Parse<()> {
        self.body.traits |= Traits::FIXED_USE_ORDER;
        self.parse_type()?;
        if self.lexer.kind == Kind::Local {
            self.lexer.bump();
        } else {
            self.lexer.skip_constant()?;
        }
        self.lexer.expect(b',')?;
        self.lexer.expect_group()
    }

    fn header(&mut self) -> Parse<()> {
        let types = &self.definitions.types;
        let mut signature = Signature::default();
        let start = self.lexer.clone();
        let header_start = start.start;
        self.rules.result = parse_header_start(&mut self.lexer, types, &mut signature)?;
        if self.definitions.exports_are_replaceable && !is_bound_here(start, self.lexer.start) {
            signature.traits |= Traits::REPLACEABLE;
        }
        let is_memory_safe = self
            .definitions
            .producers
            .is_memory_safe(&unquote(self.lexer.slice().get(1..).unwrap_or(b"")));
        let mut params = Vec::new();
        let rest =
            parse_header_rest(&mut self.lexer, types, &mut signature, |param| params.push(param))?;
        self.rules.has_personality = rest.has_personality;
        self.rules.is_excerpt = self.definitions.lacks_groups(&signature, self.module);
        if let Some(places) = &mut self.places {
            places.header = header_start as u32..self.lexer.previous_end as u32;
            places.is_variadic = rest.is_variadic;
        }
        self.body.header = Tokens::new(0..self.lexer.ordinal);
        self.body.traits = self.definitions.with_groups(&signature, None, self.module).0;
        self.body.traits.set(Traits::FIXED_USE_ORDER, self.definitions.fixed_use_order);
        self.body.traits.set(Traits::MEMORY_SAFE, is_memory_safe);
        self.body.machine.is_complete = true;
        for (param, &access) in params.into_iter().zip(&signature.params) {
            let is_pointer = param.ty.is_pointer();
            let ty = self.intern(&param.ty);
            let value = self.define_value(Def::Param, ty, param.name);
            self.body.params.push(Param { value, access, is_pointer, contract: None });
        }
        Ok(())
    }

    fn block(&mut self) -> Parse<()> {
        let id = BlockId::at(self.body.blocks.len());
        let mut spelled = None;
        if self.lexer.kind == Kind::Label {
            let with_colon = self.lexer.slice();
            spelled = Some((self.lexer.id(), &with_colon[..with_colon.len() - 1]));
            self.lexer.bump();
        }
        let name = self.scope.define(&mut self.body, spelled, Local::Block(id));
        self.body.blocks.alloc(Block {
            name,
            label: spelled.map(|(token, _)| token),
            insts: Run::default(),
            edges: Run::default(),
            is_handler: false,
        });
        let first = self.body.insts.len();
        self.block = BlockState::default();
        let successors_start = loop {
            cancellation::poll();
            self.statement(id)?;
            if let Some(start) = self.block.successors_start {
                break start;
            }
        };
        let block = &mut self.body.blocks[id];
        block.insts = Run::new(first..self.body.insts.len());
        block.edges = Run::new(successors_start..self.body.edges.len());
        block.is_handler = self.block.is_handler;
        Ok(())
    }

    fn statement(&mut self, block: BlockId) -> Parse<()> {
        let first_token = self.lexer.ordinal;
        let first_byte = self.lexer.start;
        let first_operand = self.body.operands.len();
        let is_plain = self.takes_shortcuts && self.block.tail_call.is_none();
        let usual = if is_plain { self.usual_instruction() } else { None };
        let Statement { op, result, name } = match usual {
            Some(statement) => statement,
            None => self.any_instruction()?,
        };
        self.block.is_past_phis |= !matches!(op, Op::Phi { .. } | Op::Debug(_));
        self.attachments()?;
        let id = self.next_inst();
        let results = match (result, name) {
            (None, None) => Run::default(),
            (None, Some((token, _))) => {
                let message = "this instruction gives no value to name".into();
                return Err(Box::new(SyntaxError { token, message }));
            }
            (Some(ty), _) => Run::one(self.define_value(Def::Inst(id), ty, name)),
        };
        let operands = Run::new(first_operand..self.body.operands.len());
        let tokens = Run::new(first_token..self.lexer.ordinal);
        self.body.insts.alloc(Inst { op, block, operands, results, tokens });
        self.verdicts.finish_instruction(&self.body, id);
        if let Some(statements) = &mut self.statements {
            statements.push(first_byte as u32..self.lexer.previous_end as u32);
        }
        Ok(())
    }

    /// Reads the instruction at the lexer, up to its attachments.
    #[inline(never)]
    fn any_instruction(&mut self) -> Parse<Statement<'t>> {
        let mut name = None;
        if self.lexer.kind == Kind::Local {
            name = Some((self.lexer.id(), self.lexer.slice()));
            self.lexer.bump();
            self.lexer.expect(b'=')?;
        }
        if let Some(call) = self.block.tail_call {
            self.check_follows_tail_call(call);
        }
        let (op, ty) = self.instruction()?;
        let result = if ty == Type::Void { None } else { Some(self.intern(&ty)) };
        Ok(Statement { op, result, name })
    }

    /// The id that the instruction being read will have.
    #[inline]
    fn next_inst(&self) -> InstId {
        InstId::at(self.body.insts.len())
    }

    /// What follows an instruction after commas: alignment and metadata.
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

    /// The number after `align`.
    fn alignment(&mut self) -> Parse<u64> {
        let at = Tokens::one(self.lexer.id());
        let bytes = self.lexer.expect_number()?;
        if !is_alignment(bytes) {
            self.verdicts.reject_at(at, "an alignment must be a power of two, up to 2^32");
        }
        Ok(bytes)
    }

    fn attachment(&mut self) -> Parse<()> {
        if self.lexer.eat_word(b"align") {
            self.alignment()?;
            return Ok(());
        }
        let is_profile = self.lexer.slice() == b"!prof";
        self.lexer.expect_kind(Kind::NamedNode, "an alignment or a metadata attachment")?;
        if is_profile && let Some(start) = self.block.successors_start {
            self.weigh_edges(start);
        }
        self.lexer.skip_metadata()
    }

    /// Gives the edges from `start` the weights in the node that the lexer is at.
    fn weigh_edges(&mut self, start: usize) {
        let lexer = &self.lexer;
        let weights = match lexer.id_number() {
            Some(number) if lexer.kind == Kind::Node => {
                self.module.node(NodeId(number)).and_then(|node| branch_weights(&node))
            }
            _ => branch_weights(&lexer.text[lexer.start..line_end(lexer.text, lexer.start)]),
        };
        let edges = &mut self.body.edges.values_mut()[start..];
        if let Some(weights) = weights
            && weights.len() == edges.len()
        {
            for (edge, weight) in edges.iter_mut().zip(weights) {
                edge.weight = Some(weight);
            }
        }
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

    #[inline(always)]
    fn define_value(&mut self, def: Def, ty: TypeId, spelled: Option<Spelling<'t>>) -> ValueId {
        let tokens = spelled.map_or(Tokens::default(), |(token, _)| Tokens::one(token));
        let value = self.body.values.alloc(Value::new(def, Name::None, ty, tokens));
        let without_sigil = spelled.map(|(token, text)| (token, &text[1..]));
        self.body.values[value].name =
            self.scope.define(&mut self.body, without_sigil, Local::Value(value));
        value
    }

    /// Reads `%block` as the next edge.
    fn edge(&mut self) -> Parse<()> {
        if self.lexer.kind != Kind::Local {
            return Err(self.lexer.expected("a block"));
        }
        self.add_edge((self.lexer.id(), self.lexer.slice()));
        self.lexer.bump();
        Ok(())
    }

    #[inline]
    fn add_edge(&mut self, (token, spelled): Spelling<'t>) {
        let target = self.scope.use_block(&spelled[1..], EdgeId::at(self.body.edges.len()));
        self.body.edges.push(Edge { target, token, weight: None });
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
}

/// Whether the header's words before `name_start` keep the dynamic linker from replacing it.
fn is_bound_here(mut lexer: Lexer<'_>, name_start: usize) -> bool {
    while lexer.start < name_start {
        if matches!(
            lexer.word(),
            b"internal" | b"private" | b"dso_local" | b"hidden" | b"protected"
        ) {
            return true;
        }
        lexer.bump();
    }
    false
}
