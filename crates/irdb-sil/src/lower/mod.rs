//! Lowers one function: first its shape, then what each instruction does, then who owns what.

mod calls;
mod closures;
mod effects;
mod kinds;
mod value_types;

use irdb_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::calls::CallText;
use self::effects::Gives;
use crate::judge::Judge;
use crate::lines::{Statement, global_name, has_targets, statements, targets, tokenize};
use crate::nominal::Nominals;
use crate::text::*;
use crate::types::{FunctionType, leading_type};

type Lower<T> = Result<T, Box<Problem>>;

fn syntax(at: Tokens, message: &str) -> Box<Problem> {
    Box::new(Problem::new(Code::Syntax, at, message))
}

pub fn lower(text: &str, nominals: &Nominals) -> Body {
    let mut lowering = Lowering {
        text,
        body: Body { places: Places::Paths, ..Body::for_text(text.len() / 2) },
        tokens: Vec::with_capacity(text.len() / 20),
        statements: Vec::with_capacity(text.len() / 80).into(),
        gives: Table::default(),
        own_type: FunctionType::default(),
        judge: Judge::new(nominals, ""),
        values: FxHashMap::with_capacity_and_hasher(text.len() / 100, Default::default()),
        blocks: FxHashMap::default(),
        spelled: FxHashMap::default(),
        passed: Vec::new(),
        types: FxHashMap::default(),
    };
    match lowering.read().and_then(|()| lowering.resolve()) {
        Ok(()) => {
            lowering.add_effects();
            if lowering.body.traits.contains(Traits::HAS_OWNERSHIP)
                && lowering.body.problems.is_empty()
            {
                lowering.infer_kinds();
                lowering.add_closures();
            }
            lowering.mark_empty_loads();
            lowering.body
        }
        Err(problem) => Body::unparsed(*problem),
    }
}

struct Lowering<'t> {
    text: &'t str,
    body: Body,
    tokens: Vec<Token>,
    /// For a block's parameter, `rest` is its attributes and type.
    statements: Table<InstId, Statement<'t>>,
    gives: Table<InstId, Gives>,
    own_type: FunctionType<'t>,
    judge: Judge<'t>,
    values: FxHashMap<&'t str, ValueId>,
    blocks: FxHashMap<&'t str, BlockId>,
    /// The text from the start of each type that the function spells for a value.
    spelled: FxHashMap<ValueId, &'t str>,
    /// What each branch passes on each edge; `None` is `undef`.
    passed: Vec<(EdgeId, Option<TokenId>)>,
    types: FxHashMap<ValueId, Option<std::rc::Rc<str>>>,
}

impl<'t> Lowering<'t> {
    fn token(&self, token: TokenId) -> &'t str {
        &self.text[self.tokens[token.index()].range()]
    }

    /// The token of the current statement that holds the start of `part`.
    fn token_at(&self, statement: Tokens, part: &str) -> TokenId {
        let offset = range_in(self.text, part).start as u32;
        TokenId::at(
            statement.range().start
                + self.tokens[statement.range()].partition_point(|token| token.end <= offset),
        )
    }

    fn read(&mut self) -> Lower<()> {
        let (mut is_open, mut is_closed) = (false, false);
        for statement in statements(self.text) {
            let first = self.tokens.len();
            tokenize(self.text, &statement, &mut self.tokens);
            let tokens = Tokens::new(first..self.tokens.len());
            if first == 0 {
                self.header(&statement, tokens)?;
            } else if statement.is_label() || statement.code.starts_with('}') {
                self.end_block(tokens)?;
                (is_open, is_closed) = (statement.is_label(), !statement.is_label());
                if is_open {
                    self.label(&statement, tokens)?;
                }
            } else if !(statement.code.starts_with('[') && self.body.blocks.is_empty()) {
                if statement.opcode.is_empty() || !is_open {
                    return Err(syntax(
                        tokens,
                        if is_open {
                            "expected an instruction"
                        } else {
                            "expected a block's label"
                        },
                    ));
                }
                self.instruction(statement, tokens)?;
                is_open = !effects::is_terminator(statement.opcode);
            }
        }
        let last = Tokens::new(self.tokens.len().saturating_sub(1)..self.tokens.len());
        if is_closed && self.body.is_parsed() {
            Ok(())
        } else {
            Err(syntax(last, "the function is cut short: expected an instruction or `}`"))
        }
    }

    fn header(&mut self, statement: &Statement<'t>, tokens: Tokens) -> Lower<()> {
        let typed = statement.rest.split_once(" : $").or_else(|| statement.rest.split_once('$'));
        let (before, ty) =
            typed.ok_or_else(|| syntax(tokens, "expected the function's name and type"))?;
        let ty = ty.trim_end_matches('{').trim_ascii_end();
        self.own_type = FunctionType::parse(split_outside(ty, " !").map_or(ty, |(ty, _)| ty))
            .ok_or_else(|| syntax(tokens, "expected a function type"))?;
        self.judge = Judge::new(self.judge.nominals, self.own_type.generics);
        self.body.header = tokens;
        self.body.traits.set(Traits::HAS_OWNERSHIP, before.contains("[ossa]"));
        self.body.traits.set(
            Traits::REPLACEABLE,
            before.contains("[dynamically_replacable]") || before.contains("[weak_imported]"),
        );
        Ok(())
    }

    fn end_block(&mut self, next: Tokens) -> Lower<()> {
        let Some(id) = self.body.blocks.len().checked_sub(1).map(BlockId::at) else {
            return Ok(());
        };
        let insts = Run::new(self.body[id].insts.range().start..self.body.insts.len());
        self.body.blocks[id].insts = insts;
        match insts.last().map(|last: InstId| self.statements[last]) {
            Some(last) if effects::is_terminator(last.opcode) => Ok(()),
            // A terminator from a later Swift hides some edges, so no path can be judged.
            Some(last)
                if !last.opcode.is_empty() && effects::shape(&last).gives == Gives::Unknown =>
            {
                self.body.traits -= Traits::HAS_OWNERSHIP;
                Ok(())
            }
            _ => Err(syntax(next, "expected a terminator such as `br` or `return` before this")),
        }
    }

    fn define(&mut self, token: TokenId, def: Def) -> ValueId {
        let (spelled, tokens) = (self.token(token), Tokens::one(token));
        let name = self.body.add_name(&spelled.as_bytes()[1..]);
        let value = self.body.values.alloc(Value::new(def, name, Body::UNKNOWN_TYPE, tokens));
        if let Some(earlier) = self.values.insert(spelled, value) {
            self.redefinition(token, self.body[earlier].tokens);
        }
        value
    }

    fn redefinition(&mut self, token: TokenId, earlier: Tokens) {
        let problem = Problem::new(
            Code::Redefinition,
            Tokens::one(token),
            format!("`{}` is defined twice", self.token(token)),
        );
        self.body.problems.push(problem.with_related(earlier, "first defined here"));
    }

    fn label(&mut self, statement: &Statement<'t>, tokens: Tokens) -> Lower<()> {
        let (name, first) =
            (self.body.add_name(statement.opcode.as_bytes()), self.body.insts.len());
        let block = self.body.blocks.alloc(Block {
            name,
            label: tokens.first(),
            insts: Run::new(first..first),
            edges: Run::default(),
            is_handler: false,
        });
        if let Some((earlier, token)) =
            self.blocks.insert(statement.opcode, block).zip(tokens.first())
        {
            self.redefinition(token, self.body[earlier].label.map_or(tokens, Tokens::one));
        }
        for item in items(group(statement.rest, '(').map_or("", |(inside, _)| inside)) {
            let typed = item
                .split_once(':')
                .filter(|(name, _)| name.starts_with('%') && !leading_name(&name[1..]).is_empty());
            let (name, rest) = typed
                .ok_or_else(|| syntax(tokens, "expected a block argument such as `%0 : $Int`"))?;
            let (attributes, ty) = rest
                .split_once('$')
                .ok_or_else(|| syntax(tokens, "expected a block argument's type"))?;
            let (token, id) = (self.token_at(tokens, name), InstId::at(self.body.insts.len()));
            let value =
                self.define(token, if block == Body::ENTRY { Def::Param } else { Def::Inst(id) });
            self.spelled.insert(value, ty);
            self.body.values[value].ownership =
                kinds::of_argument(attributes, ty, block == Body::ENTRY);
            if block == Body::ENTRY {
                self.body.params.push(Param {
                    value,
                    access: Access::WORST,
                    is_pointer: true,
                    contract: None,
                });
            } else {
                let op = Op::Phi { sources: Run::default() };
                self.body.insts.alloc(Inst {
                    op,
                    block,
                    operands: Run::default(),
                    results: Run::one(value),
                    tokens: Tokens::one(token),
                });
                self.statements.push(Statement { rest, ..Statement::default() });
            }
        }
        Ok(())
    }

    /// The value in one argument of a call or branch.
    fn argument(&self, tokens: Tokens, item: &str) -> Option<TokenId> {
        (item.starts_with('%') && !leading_name(&item[1..]).is_empty())
            .then(|| self.token_at(tokens, item))
    }

    fn instruction(&mut self, statement: Statement<'t>, tokens: Tokens) -> Lower<()> {
        let (id, block) =
            (InstId::at(self.body.insts.len()), BlockId::at(self.body.blocks.len() - 1));
        let (first_value, opcode_at) =
            (self.body.values.len(), range_in(self.text, statement.opcode).start as u32);
        let mut mentioned = smallvec::SmallVec::<[Option<TokenId>; 4]>::new();
        for token in tokens.iter() {
            let Token { start, class, .. } = self.tokens[token.index()];
            if class == TokenClass::Local && start < opcode_at {
                self.define(token, Def::Inst(id));
            } else if class == TokenClass::Local && self.token(token).starts_with('%') {
                mentioned.push(Some(token));
            }
        }
        let results = Run::new(first_value..self.body.values.len());
        if has_targets(statement.opcode) {
            let first = self.body.edges.len();
            for (name, arguments) in targets(&statement) {
                let edge = self.body.edges.push(Edge {
                    target: Body::ENTRY,
                    token: self.token_at(tokens, name),
                    weight: None,
                });
                for item in items(group(arguments, '(').map_or("", |(inside, _)| inside)) {
                    let argument = self.argument(tokens, item);
                    mentioned.retain(|token| *token != argument);
                    self.passed.push((edge, argument));
                }
            }
            self.body.blocks[block].edges = Run::new(first..self.body.edges.len());
            if first == self.body.edges.len() {
                return Err(syntax(tokens, "expected a block to branch to"));
            }
        }
        // `undef` is no token, and matters wherever an operand's position does.
        let listed = |list: &'t str| items(list).map(|item| self.argument(tokens, item));
        if effects::is_call(statement.opcode) {
            let call = calls::CallText::parse(statement.rest)
                .ok_or_else(|| syntax(tokens, "expected a callee, its arguments and its type"))?;
            mentioned =
                listed(call.arguments).chain([self.argument(tokens, call.callee)]).collect();
        } else if statement.opcode == "yield" {
            let values = items(statement.rest).next().unwrap_or("");
            mentioned = listed(group(values, '(').map_or(values, |(inside, _)| inside)).collect();
        } else if split_flags(statement.rest).1.starts_with("undef") {
            mentioned.insert(0, None);
        }
        let shape = effects::shape(&statement);
        if mentioned.len() < shape.operands && !statement.rest.contains("undef") {
            return Err(syntax(tokens, &format!("`{}` lacks an operand", statement.opcode)));
        }
        mentioned.resize(mentioned.len().max(shape.operands), None);
        if matches!(shape.op, Op::Copy(_)) {
            mentioned.swap(0, 1);
        }
        let first = self.body.operands.len();
        for (nth, token) in mentioned.into_iter().enumerate() {
            self.add_operand(token, tokens, shape.operand(nth));
        }
        let op = self.complete(shape.op, &statement);
        self.body.insts.alloc(Inst {
            op,
            block,
            operands: Run::new(first..self.body.operands.len()),
            results,
            tokens,
        });
        self.statements.push(statement);
        while self.gives.len() < self.statements.len() {
            self.gives.push(if self.gives.len() == id.index() {
                shape.gives
            } else {
                Gives::Spelled
            });
        }
        Ok(())
    }

    /// Fills in the name of a field.
    fn complete(&mut self, op: Op, statement: &Statement<'t>) -> Op {
        let Op::Field { step, .. } = op else { return op };
        let last = items(statement.rest).last().unwrap_or("");
        let name = match step {
            Step::Payload => "payload",
            _ if statement.opcode == "project_box" => "value",
            _ => last.rsplit('.').next().unwrap_or(last),
        };
        Op::Field { step, name: self.body.add_name(name.as_bytes()) }
    }

    /// A named operand is a placeholder until [`Lowering::resolve`].
    fn add_operand(
        &mut self,
        token: Option<TokenId>,
        statement: Tokens,
        (access, role, holding): effects::Usage,
    ) {
        let value = match token {
            Some(_) => ValueId::at(u32::MAX as usize),
            None => self.body.values.alloc(Value::new(
                Def::Undefined,
                Name::None,
                Body::UNKNOWN_TYPE,
                Tokens::default(),
            )),
        };
        self.body.operands.push(Operand {
            value,
            token: token.unwrap_or(TokenId::at(statement.range().start)),
            access,
            role,
            holding,
        });
    }

    fn resolve(&mut self) -> Lower<()> {
        let mut reported = FxHashSet::default();
        let mut report = |this: &mut Self, code, what, token: TokenId| {
            let message = format!("no {what} named `{}` in this function", this.token(token));
            this.body.problems.extend(
                reported
                    .insert(this.token(token))
                    .then(|| Problem::new(code, Tokens::one(token), message)),
            );
        };
        for edge in self.body.edges.ids() {
            match self.blocks.get(self.token(self.body.edges[edge].token)) {
                Some(&block) => self.body.edges[edge].target = block,
                None => report(self, Code::UndefinedBlock, "block", self.body.edges[edge].token),
            }
        }
        if self.body.problems.is_empty() {
            self.connect_arguments()?;
        }
        for id in self.body.operands.ids() {
            let Operand { value, token, .. } = self.body[id];
            if value.index() != u32::MAX as usize {
                continue;
            }
            let value = self.values.get(self.token(token)).copied().unwrap_or_else(|| {
                report(self, Code::UndefinedValue, "value", token);
                self.body.add_missing_value(token)
            });
            self.body.operands[id].value = value;
            if let Some(ty) =
                self.text[self.tokens[token.index()].end as usize..].strip_prefix(" : $")
            {
                self.spelled.entry(value).or_insert(ty);
            }
        }
        Ok(())
    }

    /// Makes each block argument a phi of what its predecessors pass, or of the value that they take apart.
    fn connect_arguments(&mut self) -> Lower<()> {
        let body = &self.body;
        let edges = body.block_ids().flat_map(|from| {
            body[from].edges.iter().map(move |edge| (body.edges[edge].target, (from, edge)))
        });
        let (incoming, passed) = (
            Lists::group(body.blocks.len(), edges),
            Lists::group(body.edges.len(), self.passed.iter().copied()),
        );
        for block in self.body.block_ids() {
            let phis: Vec<_> = self.body[block]
                .insts
                .iter()
                .take_while(|&inst| self.statements[inst].opcode.is_empty())
                .collect();
            let first_edge = self.body.edges.len();
            for &(from, edge) in &incoming[block] {
                let (token, opcode) = (
                    self.body.edges[edge].token,
                    self.statements[self.body.terminator(from)].opcode,
                );
                if matches!(opcode, "br" | "cond_br") && passed[edge].len() != phis.len() {
                    return Err(syntax(
                        Tokens::one(token),
                        &format!(
                            "this block takes {} arguments, and is given {}",
                            phis.len(),
                            passed[edge].len()
                        ),
                    ));
                }
                self.body.blocks[block].is_handler |= matches!(opcode, "try_apply" | "yield")
                    && self.body[from].edges.get(1) == Some(edge);
                if !phis.is_empty() {
                    self.body.edges.push(Edge { target: from, token, weight: None });
                }
            }
            for (nth, &phi) in phis.iter().enumerate() {
                let first = self.body.operands.len();
                for &(from, edge) in &incoming[block] {
                    let terminator = self.body.terminator(from);
                    let taken_apart = matches!(
                        self.statements[terminator].opcode,
                        "switch_enum" | "checked_cast_br"
                    );
                    let (token, role) = match passed[edge].get(nth) {
                        Some(&token) => (token, Role::Consume),
                        None => (
                            self.body
                                .operands_of(terminator)
                                .first()
                                .filter(|operand| {
                                    taken_apart && operand.value.index() == u32::MAX as usize
                                })
                                .map(|operand| operand.token),
                            Role::Project,
                        ),
                    };
                    self.add_operand(
                        token,
                        self.body[terminator].tokens,
                        (Access::FLOW, role, Holding::Unknown),
                    );
                }
                self.body.insts[phi].operands = Run::new(first..self.body.operands.len());
                self.body.insts[phi].op =
                    Op::Phi { sources: Run::new(first_edge..self.body.edges.len()) };
            }
        }
        Ok(())
    }

    /// Gives the type `Void` to loads from slots that may have no bytes.
    fn mark_empty_loads(&mut self) {
        let void = self.body.types.alloc(Type::Void);
        for inst in self.body.inst_ids() {
            let Op::Load(transfer) = self.body[inst].op else { continue };
            let address = self.body.operand(inst, 0);
            if matches!(
                self.body.defining_op(address),
                Some((_, Op::Alloc(_) | Op::Field { .. } | Op::Cast))
            ) && !self.type_of(address).is_some_and(|ty| self.judge.has_bytes(&ty))
            {
                self.body.insts[inst].op = Op::Load(Transfer { ty: void, ..transfer });
            }
        }
    }

    fn spelled_type(&self, value: ValueId) -> Option<&'t str> {
        let text = self.spelled.get(&value)?;
        let line = &text[..memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len())];
        Some(leading_type(crate::lines::code_of(line)))
    }

    /// The function that a value refers to by name.
    fn referenced_function(&self, value: ValueId) -> Option<SymbolKey> {
        let statement = &self.statements[self.body.defining_inst(value)?];
        let name = global_name(statement.rest).filter(|_| statement.opcode == "function_ref")?;
        Some(SymbolKey::new(Namespace::Global, &name.as_bytes()[1..]))
    }
}
