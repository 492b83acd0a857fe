//! Turns a listing into a body.
//!
//! A statement becomes one instruction that stands for it, and perhaps helpers that no handle shows:
//!
//! ```text
//! %2 = getfield(%1, :x)      the address of `x` in %1, and a load
//! %1 = %new(Point, a, b)     an allocation, and an address and a store for each field
//! ```

mod allocations;
mod arguments;
mod calls;
mod objects;

use irdb_ir::{
    Access, Block, BlockId, Body, Call, Code, Def, Edge, EdgeId, Float, Id, Inst, InstId, Module,
    Name, Op, Operand, OperandId, Places, Pointer, Problem, Run, TokenClass, TokenId, Tokens,
    Traits, Type, TypeId, Value, ValueId, cancellation,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::arguments::Arguments;
use crate::callees::Numbering;
use crate::listing::{Arg, Form, Listing, Refers, Statement};
use crate::types::{Class, Types, widened};

pub struct Lowered {
    pub body: Body,
    /// The instruction that stands for each statement.
    pub insts: Vec<InstId>,
}

/// What is known of a value's type.
#[derive(Clone, Copy)]
struct Typed<'t> {
    /// Empty if it is not known.
    name: &'t str,
    class: Class,
    id: TypeId,
}

const UNTYPED: Typed<'static> = Typed { name: "", class: Class::Unknown, id: Body::UNKNOWN_TYPE };

struct Lowerer<'a, 't> {
    listing: &'a Listing<'t>,
    types: &'t Types,
    module: &'a dyn Module,
    numbering: Numbering,
    body: Body,
    known_types: FxHashMap<&'t str, Typed<'t>>,
    /// For each statement.
    result_types: Vec<Typed<'t>>,
    results: Vec<Option<ValueId>>,
    arguments: Arguments<'t>,
    /// The type that every load and store moves, since any field may hold a reference.
    reference: TypeId,
    /// The closures' names for the variables in boxes, by the statement that makes the box.
    captured: Option<FxHashMap<usize, &'t str>>,
    /// The types whose fields the function sets.
    assigned_types: Option<FxHashSet<&'t str>>,
    block_count: usize,
    block: BlockId,
    /// Where the operands of the instruction that is being made start.
    first_operand: usize,
    /// The place of the statement that is being lowered, and what stands for each so far.
    current: usize,
    insts: Vec<InstId>,
}

pub fn lower<'t>(listing: &Listing<'t>, types: &'t Types, module: &dyn Module) -> Lowered {
    let numbering = Numbering::new(listing);
    if let Some(problem) = first_problem(listing, &numbering) {
        return Lowered { body: Body::unparsed(problem), insts: Vec::new() };
    }
    let count = listing.statements.len();
    let mut body = Body::for_text(count * 64);
    body.places = Places::Paths;
    body.block_sigil = "#";
    body.traits = Traits::MEMORY_SAFE;
    body.header = listing.header_tokens;
    if body.header.is_empty() {
        body.header = Tokens::one(TokenId::at(0));
    }
    let pointer = Pointer { space: 0, bits: Pointer::UNKNOWN_BITS, integral: false, pointee: None };
    let mut lowerer = Lowerer {
        listing,
        types,
        module,
        numbering,
        reference: body.types.alloc(Type::Pointer(pointer)),
        body,
        known_types: FxHashMap::default(),
        result_types: Vec::with_capacity(count),
        results: Vec::with_capacity(count),
        arguments: Arguments::default(),
        captured: None,
        assigned_types: None,
        block_count: listing.statements.iter().filter(|it| it.label.is_some()).count(),
        block: Body::ENTRY,
        first_operand: 0,
        current: 0,
        insts: Vec::with_capacity(count),
    };
    lowerer.declare_results();
    lowerer.declare_arguments();
    lowerer.lower_blocks();
    objects::drop_unused_records(&mut lowerer.body);
    Lowered { body: lowerer.body, insts: lowerer.insts }
}

fn ends_block(form: Form) -> bool {
    matches!(form, Form::Goto | Form::GotoIfNot | Form::Enter | Form::Return | Form::Unreachable)
}

/// What keeps the statements from forming blocks.
fn first_problem(listing: &Listing<'_>, numbering: &Numbering) -> Option<Problem> {
    let syntax = |at, message: &str| Some(Problem::new(Code::Syntax, at, message));
    if let Some((at, message)) = listing.error {
        return syntax(at, message);
    }
    let Some(last) = listing.statements.last() else {
        return syntax(listing.header_tokens, "this function has no statements");
    };
    let mut blocks = 0;
    let mut is_open = false;
    for statement in &listing.statements {
        match statement.label {
            Some((number, _)) if number == blocks + 1 => blocks = number,
            Some((_, token)) => {
                return syntax(Tokens::one(token), &format!("expected block {}", blocks + 1));
            }
            None if is_open => {}
            None => {
                return syntax(
                    statement.tokens,
                    &format!("expected block {} to start here", blocks + 1),
                );
            }
        }
        is_open = !ends_block(statement.form);
    }
    if !matches!(last.form, Form::Goto | Form::Return | Form::Unreachable)
        && last.ty != Some("Union{}")
    {
        return syntax(last.tokens, "the function is cut off: it goes on after this statement");
    }
    let repeated = &listing.statements[numbering.repeated?];
    let message = format!("`%{}` is defined twice", repeated.number);
    Some(Problem::new(Code::Redefinition, Tokens::one(repeated.result?), message))
}

impl<'a, 't> Lowerer<'a, 't> {
    fn typed(&mut self, annotation: &'t str) -> Typed<'t> {
        if let Some(&known) = self.known_types.get(annotation) {
            return known;
        }
        let typed = match widened(annotation) {
            None => UNTYPED,
            Some(name) => {
                let ty = match name {
                    "Bool" => Type::Int(1),
                    "Int8" | "UInt8" => Type::Int(8),
                    "Int16" | "UInt16" => Type::Int(16),
                    "Int32" | "UInt32" => Type::Int(32),
                    "Int64" | "UInt64" => Type::Int(64),
                    "Int128" | "UInt128" => Type::Int(128),
                    "Float32" => Type::Float(Float::Single),
                    "Float64" => Type::Float(Float::Double),
                    _ => Type::Opaque(name.into()),
                };
                Typed { name, class: self.types.class(name), id: self.body.types.alloc(ty) }
            }
        };
        self.known_types.insert(annotation, typed);
        typed
    }

    /// A use may come before its definition in the text, so all the values are made first.
    fn declare_results(&mut self) {
        let listing = self.listing;
        for statement in &listing.statements {
            let mut typed = statement.ty.map_or(UNTYPED, |ty| self.typed(ty));
            if statement.form == Form::New
                && typed.name.is_empty()
                && let Some(Arg { text, refers: Refers::Constant | Refers::Name, .. }) =
                    listing.args_of(statement).first()
            {
                typed = self.typed(text.trim_start_matches("Main."));
            }
            self.result_types.push(typed);
            // An object is listed even if nothing uses it.
            let has_value = statement.result.is_some() || statement.form == Form::New;
            self.results.push(has_value.then(|| {
                let tokens = statement.result.map_or(Tokens::default(), Tokens::one);
                self.body.values.alloc(Value::new(
                    Def::Other,
                    Name::Number(statement.number),
                    typed.id,
                    tokens,
                ))
            }));
        }
    }

    fn lower_blocks(&mut self) {
        let listing = self.listing;
        let mut first_inst = 0;
        let mut label = None;
        let mut handlers = Vec::new();
        for (nth, statement) in listing.statements.iter().enumerate() {
            cancellation::poll();
            self.current = nth;
            label = statement.label.or(label);
            let edges = self.lower_statement(statement);
            if listing.statements.get(nth + 1).is_some_and(|next| next.label.is_none()) {
                continue;
            }
            let edges = edges.unwrap_or_else(|| self.fall_through(statement));
            if statement.form == Form::Enter {
                handlers.extend(edges.get(1).map(|edge| self.body.edges[edge].target));
            }
            self.body.blocks.alloc(Block {
                name: Name::Number(self.block.index() as u32 + 1),
                label: label.map(|(_, token)| token),
                insts: Run::new(first_inst..self.body.insts.len()),
                edges,
                is_handler: false,
            });
            first_inst = self.body.insts.len();
            self.block = BlockId::at(self.body.blocks.len());
        }
        for handler in handlers {
            self.body.blocks[handler].is_handler = true;
        }
    }

    /// Returns the edges of a statement that ends its block.
    fn lower_statement(&mut self, statement: &Statement<'t>) -> Option<Run<EdgeId>> {
        let args = self.listing.args_of(statement);
        match statement.form {
            Form::Goto => {
                self.finish(Op::Other);
                return Some(self.edges(None, Some(args[0])));
            }
            Form::GotoIfNot => {
                self.operand(args[1], Access::empty());
                self.finish(Op::Branch);
                return Some(self.edges(Some(statement.link), Some(args[0])));
            }
            // The handler runs when a throw comes back here, as `longjmp` does to `setjmp`.
            Form::Enter => {
                self.operands(&args[1..], Access::WORST);
                self.finish(opaque_call(Traits::RETURNS_TWICE | Traits::RESULT_ON_ALL_EDGES));
                return Some(self.edges(Some(statement.link), Some(args[0])));
            }
            Form::Return => {
                self.operand(args[0], Access::CAPTURE);
                let inst = self.finish(Op::Return);
                self.note_boxed_result(inst, args[0]);
                return Some(Run::default());
            }
            Form::Unreachable => {
                self.finish(Op::Unreachable);
                return Some(Run::default());
            }
            Form::Phi => self.phi(args),
            Form::Carry => {
                self.undominated_operands(args, Access::FLOW);
                self.finish(Op::Other);
            }
            Form::Copy => self.copy(args[0]),
            Form::New => self.new_object(args),
            Form::Intrinsic => self.intrinsic(statement.name, args),
            Form::Builtin => self.builtin(statement.name, args),
            Form::Invoke => self.invoke(statement, args),
            Form::Dynamic => self.dynamic_call(statement.name, args),
            Form::Expr => self.expression(statement.name, args),
            Form::Unknown => _ = self.anything(args),
        }
        None
    }

    fn fall_through(&mut self, last: &Statement<'t>) -> Run<EdgeId> {
        if self.block.index() + 1 == self.block_count {
            self.helper(Op::Unreachable, None);
            return Run::default();
        }
        self.helper(Op::Other, None);
        // A token that names nothing, since the text does not name this edge.
        let is_plain =
            |token: &TokenId| self.listing.tokens[token.index()].class == TokenClass::Other;
        let token = last.tokens.iter().find(is_plain).unwrap_or(last.link);
        self.edges(Some(token), None)
    }

    /// An edge to the next block, under the token `next`, and then one to the block that `named` names.
    fn edges(&mut self, next: Option<TokenId>, named: Option<Arg<'t>>) -> Run<EdgeId> {
        let first = self.body.edges.len();
        if let Some(token) = next {
            self.body.edges.push(Edge {
                target: BlockId::at(self.block.index() + 1),
                token,
                weight: None,
            });
        }
        if let Some(named) = named {
            self.edge(named);
        }
        Run::new(first..self.body.edges.len())
    }

    fn edge(&mut self, named: Arg<'t>) {
        let target = match named.refers {
            Refers::Block(number) if (1..=self.block_count).contains(&(number as usize)) => {
                BlockId::at(number as usize - 1)
            }
            _ => {
                self.problem(Code::UndefinedBlock, named, "block");
                Body::ENTRY
            }
        };
        self.body.edges.push(Edge { target, token: named.token, weight: None });
    }

    fn problem(&mut self, code: Code, arg: Arg<'t>, noun: &str) {
        let message = format!("no {noun} named `{}` in this function", arg.text);
        self.body.problems.push(Problem::new(code, Tokens::one(arg.token), message));
    }

    fn phi(&mut self, args: &[Arg<'t>]) {
        let first = self.body.edges.len();
        for pair in args.chunks_exact(2) {
            self.edge(pair[0]);
            self.operand(pair[1], Access::FLOW);
        }
        let inst = self.finish(Op::Phi { sources: Run::new(first..self.body.edges.len()) });
        self.note_boxed_input(inst, args);
    }

    fn copy(&mut self, arg: Arg<'t>) {
        self.operand(arg, self.flow());
        self.finish(if self.flow().is_empty() { Op::Other } else { Op::Cast });
    }

    /// What an operand is to the current statement if the result may be, or may hold, that operand.
    fn flow(&self) -> Access {
        if self.result_types[self.current].class.may_hold_reference() {
            Access::FLOW
        } else {
            Access::empty()
        }
    }

    /// The statement that defines an operand.
    fn definition(&self, arg: Arg<'t>) -> Option<usize> {
        let Refers::Statement(number) = arg.refers else { return None };
        self.numbering.find(self.listing, number)
    }

    fn type_of(&self, arg: Arg<'t>) -> Typed<'t> {
        match self.definition(arg) {
            Some(nth) => self.result_types[nth],
            None => self.arguments.find(arg).map_or(UNTYPED, |(_, typed)| typed),
        }
    }

    fn value(&mut self, arg: Arg<'t>) -> ValueId {
        if let Refers::Statement(_) = arg.refers {
            if let Some(value) = self.definition(arg).and_then(|nth| self.results[nth]) {
                return value;
            }
            self.problem(Code::UndefinedValue, arg, "value");
        } else if let Some((value, _)) = self.arguments.find(arg) {
            return value;
        }
        let def = match arg.text {
            "nothing" | "Base.nothing" | "Core.nothing" | "Main.nothing" => Def::Zero,
            "#undef" => Def::Undefined,
            "true" => Def::Int(1),
            "false" => Def::Int(0),
            text => integer(text).map_or(Def::Other, Def::Int),
        };
        self.body.values.alloc(Value::new(
            def,
            Name::None,
            Body::UNKNOWN_TYPE,
            Tokens::one(arg.token),
        ))
    }

    fn push(&mut self, value: ValueId, token: TokenId, access: Access) {
        self.body.operands.push(Operand::new(value, token, access));
    }

    fn operand(&mut self, arg: Arg<'t>, access: Access) {
        let value = self.value(arg);
        self.push(value, arg.token, access);
    }

    fn operands(&mut self, args: &[Arg<'t>], access: Access) {
        for &arg in args {
            self.operand(arg, access);
        }
    }

    /// Operands that Julia does not require to be defined on every path.
    fn undominated_operands(&mut self, args: &[Arg<'t>], access: Access) {
        for &arg in args {
            self.body.wrapped_operands.push(OperandId::at(self.body.operands.len()));
            self.operand(arg, access);
        }
    }

    /// An operand that no token spells.
    fn unspelled_operand(&mut self, value: ValueId, access: Access) {
        let statement = &self.listing.statements[self.current];
        self.push(value, statement.link, access);
    }

    fn unnamed_value(&mut self) -> ValueId {
        self.body.values.alloc(Value::new(
            Def::Other,
            Name::None,
            Body::UNKNOWN_TYPE,
            Tokens::default(),
        ))
    }

    /// Makes the instruction that stands for the current statement, from the operands that were added.
    fn finish(&mut self, op: Op) -> InstId {
        self.finish_with(op, self.results[self.current])
    }

    fn finish_with(&mut self, op: Op, result: Option<ValueId>) -> InstId {
        let inst = self.emit(op, result, self.listing.statements[self.current].tokens);
        self.insts.push(inst);
        inst
    }

    /// A helper that comes first has no tokens, so that a position in the text leads past it.
    fn helper(&mut self, op: Op, result: Option<ValueId>) -> InstId {
        let mut tokens = self.listing.statements[self.current].tokens;
        if self.insts.len() == self.current {
            tokens = Tokens::new(tokens.range().start..tokens.range().start);
        }
        self.emit(op, result, tokens)
    }

    fn emit(&mut self, op: Op, result: Option<ValueId>, tokens: Tokens) -> InstId {
        let operands = Run::new(self.first_operand..self.body.operands.len());
        self.first_operand = self.body.operands.len();
        let results = result.map_or(Run::default(), Run::one);
        let inst = self.body.insts.alloc(Inst { op, block: self.block, operands, results, tokens });
        if let Some(result) = result {
            self.body.values[result].def = Def::Inst(inst);
        }
        inst
    }

    /// A statement that may do anything with its operands.
    fn anything(&mut self, args: &[Arg<'t>]) -> InstId {
        self.operands(args, Access::WORST);
        self.finish(opaque_call(self.traits()))
    }

    fn traits(&self) -> Traits {
        if self.result_types[self.current].name == "Union{}" {
            Traits::NO_RETURN
        } else {
            Traits::empty()
        }
    }
}

/// The work of the runtime, which is no edge of the call graph.
fn opaque_call(traits: Traits) -> Op {
    Op::Call(Call { callee: None, traits, arguments: 0 })
}

fn integer(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        None => text.parse().ok(),
    }
}
