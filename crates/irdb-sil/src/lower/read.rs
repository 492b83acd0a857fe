//! Turns statements into blocks and instructions, whose operands are not yet looked up.

use irdb_ir::{
    Access, Block, BlockId, Body, Code, Def, Edge, Id, Inst, InstId, Name, Op, Operand, Param,
    Problem, Run, Step, Token, TokenClass, TokenId, Tokens, Traits, Value, ValueId, cancellation,
};
use smallvec::SmallVec;

use super::calls::CallText;
use super::effects::{self, Gives, Usage};
use super::{Lower, Lowering, kinds, syntax};
use crate::judge::Judge;
use crate::listing::Listing;
use crate::statement::{Statement, has_targets, is_terminator};
use crate::text::{items, leading_name, listed, range_in, split_flags, trailing_name};
use crate::tokens::tokenize;
use crate::types::FunctionType;

/// The tokens that name an instruction's operands; `None` is `undef`.
type Mentions = SmallVec<[Option<TokenId>; 4]>;

/// What a named operand holds until its name is looked up.
pub fn unresolved() -> ValueId {
    ValueId::at(u32::MAX as usize)
}

impl<'t> Lowering<'t> {
    pub(super) fn read(&mut self, listing: &'t Listing<'t>) -> Lower<()> {
        let (mut is_in_block, mut is_closed) = (false, false);
        for statement in listing.statements() {
            cancellation::poll();
            let first = self.tokens.len();
            tokenize(self.text, &statement, &mut self.tokens);
            let tokens = Tokens::new(first..self.tokens.len());
            let is_at_start = self.body.blocks.is_empty();
            if first == 0 {
                self.header(&statement, tokens)?;
            } else if is_closed || statement.code.starts_with('}') && statement.code != "}" {
                return Err(syntax(tokens, "expected a new line after the function's `}`"));
            } else if statement.code == "}" {
                self.end_block(tokens)?;
                is_closed = true;
            } else if statement.is_label() {
                self.end_block(tokens)?;
                self.label(&statement, tokens)?;
                is_in_block = true;
            } else if is_at_start && statement.code.starts_with('[') {
                // A list of the function's effects.
            } else if !is_in_block && !is_at_start {
                return Err(syntax(tokens, "expected a block's label"));
            } else if statement.opcode.is_empty() {
                return Err(syntax(tokens, "expected an instruction"));
            } else {
                if is_at_start {
                    self.begin_block("entry", None);
                }
                self.instruction(statement, tokens)?;
                is_in_block = !is_terminator(statement.opcode);
            }
        }
        if !is_closed || !self.body.is_parsed() {
            let last = Tokens::new(self.tokens.len().saturating_sub(1)..self.tokens.len());
            return Err(syntax(last, "the function is cut short: expected an instruction or `}`"));
        }
        Ok(())
    }

    /// The token of a statement that holds the start of `part`.
    fn token_at(&self, statement: Tokens, part: &str) -> TokenId {
        let offset = range_in(self.text, part).start as u32;
        let before = self.tokens[statement.range()].partition_point(|token| token.end <= offset);
        TokenId::at(statement.range().start + before)
    }

    fn header(&mut self, statement: &Statement<'t>, tokens: Tokens) -> Lower<()> {
        let typed = statement.rest.split_once(" : $").or_else(|| statement.rest.split_once('$'));
        let (before, ty) =
            typed.ok_or_else(|| syntax(tokens, "expected the function's name and type"))?;
        let ty = ty.trim_end_matches('{').trim_ascii_end();
        let count =
            ty.match_indices('!').find(|&(at, _)| ty[at..].starts_with("!function_entry_count"));
        let ty = count.map_or(ty, |(at, _)| &ty[..at]);
        self.own_type =
            FunctionType::parse(ty).ok_or_else(|| syntax(tokens, "expected a function type"))?;
        self.judge = Judge::new(self.judge.nominals, self.own_type.generics);
        self.body.header = tokens;
        let is_exempt = before.contains("\"verify.ownership.sil.never\"");
        self.body.traits.set(Traits::HAS_OWNERSHIP, before.contains("[ossa]") && !is_exempt);
        self.body.traits.set(
            Traits::REPLACEABLE,
            before.contains("[dynamically_replacable]") || before.contains("[weak_imported]"),
        );
        Ok(())
    }

    fn begin_block(&mut self, name: &str, label: Option<TokenId>) -> BlockId {
        let (name, first) = (self.body.add_name(name.as_bytes()), self.body.insts.len());
        let insts = Run::new(first..first);
        self.body.blocks.alloc(Block {
            name,
            label,
            insts,
            edges: Run::default(),
            is_handler: false,
        })
    }

    fn end_block(&mut self, next: Tokens) -> Lower<()> {
        let Some(id) = self.body.blocks.len().checked_sub(1).map(BlockId::at) else {
            return Ok(());
        };
        let insts = Run::new(self.body[id].insts.range().start..self.body.insts.len());
        self.body.blocks[id].insts = insts;
        match insts.last() {
            Some(last) if is_terminator(self.statements[last].opcode) => Ok(()),
            // A terminator from a later Swift hides some edges, so no path can be judged.
            Some(last) if self.gives[last] == Gives::Unknown => {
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
        let message = format!("`{}` is defined twice", self.token(token));
        let problem = Problem::new(Code::Redefinition, Tokens::one(token), message);
        self.body.problems.push(problem.with_related(earlier, "first defined here"));
    }

    fn label(&mut self, statement: &Statement<'t>, tokens: Tokens) -> Lower<()> {
        let block = self.begin_block(statement.opcode, tokens.first());
        if let Some(earlier) = self.blocks.insert(statement.opcode, block)
            && let Some(token) = tokens.first()
        {
            self.redefinition(token, self.body[earlier].label.map_or(tokens, Tokens::one));
        }
        for item in listed(statement.rest) {
            self.block_argument(block, item, tokens)?;
        }
        Ok(())
    }

    fn block_argument(&mut self, block: BlockId, item: &'t str, label: Tokens) -> Lower<()> {
        let (Some(token), Some((_, rest))) = (self.argument(label, item), item.split_once(':'))
        else {
            return Err(syntax(label, "expected a block argument such as `%0 : $Int`"));
        };
        let Some((attributes, ty)) = rest.split_once('$') else {
            return Err(syntax(label, "expected a block argument's type"));
        };
        let is_parameter = block == Body::ENTRY;
        let phi = InstId::at(self.body.insts.len());
        let value = self.define(token, if is_parameter { Def::Param } else { Def::Inst(phi) });
        self.spelled.insert(value, ty);
        self.body.values[value].ownership = kinds::of_argument(attributes, ty, is_parameter);
        if attributes.contains("@pointer_escape") {
            self.body.counting.pointer_escapes.push(value);
        }
        if is_parameter {
            let param = Param { value, access: Access::WORST, is_pointer: true, contract: None };
            self.body.params.push(param);
            return Ok(());
        }
        self.body.insts.alloc(Inst {
            op: Op::Phi { sources: Run::default() },
            block,
            operands: Run::default(),
            results: Run::one(value),
            tokens: Tokens::one(token),
        });
        self.statements.push(Statement { rest, ..Statement::default() });
        self.gives.push(Gives::Spelled);
        Ok(())
    }

    /// The value that starts one argument of a call, branch or label.
    fn argument(&self, tokens: Tokens, item: &str) -> Option<TokenId> {
        let is_named = item.starts_with('%') && !leading_name(&item[1..]).is_empty();
        is_named.then(|| self.token_at(tokens, item))
    }

    fn instruction(&mut self, statement: Statement<'t>, tokens: Tokens) -> Lower<()> {
        let id = InstId::at(self.body.insts.len());
        let block = BlockId::at(self.body.blocks.len() - 1);
        let first_value = self.body.values.len();
        let opcode_start = range_in(self.text, statement.opcode).start as u32;
        let mut mentions = Mentions::new();
        for token in tokens.iter() {
            let Token { start, class, .. } = self.tokens[token.index()];
            if class == TokenClass::Local && start < opcode_start {
                self.define(token, Def::Inst(id));
            } else if class == TokenClass::Local && self.token(token).starts_with('%') {
                mentions.push(Some(token));
            }
        }
        let results = Run::new(first_value..self.body.values.len());

        let mut shape = effects::shape(&statement);
        if has_targets(statement.opcode) {
            self.add_edges(block, &statement, tokens, &mut mentions);
            if self.body[block].edges.is_empty() {
                if !statement.opcode.starts_with("switch_") || statement.rest.contains("case") {
                    return Err(syntax(tokens, "expected a block to branch to"));
                }
                // An enum without cases has no values, so nothing gets here.
                shape.op = Op::Unreachable;
            }
        }
        self.place_undefs(&statement, tokens, shape.operands, &mut mentions)?;
        if matches!(shape.op, Op::Copy(_)) {
            mentions.swap(0, 1);
        }
        let is_opaque =
            matches!(shape.gives, Gives::Unknown | Gives::Unclear) || statement.opcode == "yield";
        if is_opaque && mentions.is_empty() {
            self.body.counting.opaque_insts.push(id);
        }

        let first_operand = self.body.operands.len();
        for (nth, token) in mentions.into_iter().enumerate() {
            self.add_operand(token, tokens, shape.operand(nth));
        }
        let operands = Run::new(first_operand..self.body.operands.len());
        let op = self.with_field_name(shape.op, &statement);
        self.body.insts.alloc(Inst { op, block, operands, results, tokens });
        self.statements.push(statement);
        self.gives.push(shape.gives);
        Ok(())
    }

    /// Adds a terminator's edges. What it passes along them is left out of its own operands.
    fn add_edges(
        &mut self,
        block: BlockId,
        statement: &Statement<'t>,
        tokens: Tokens,
        mentions: &mut Mentions,
    ) {
        let (first_edge, first_passed) = (self.body.edges.len(), self.passed.len());
        for target in statement.targets() {
            let token = self.token_at(tokens, target.name);
            let edge = self.body.edges.push(Edge { target: Body::ENTRY, token, weight: None });
            for item in listed(target.after) {
                self.passed.push((edge, self.argument(tokens, item)));
            }
        }
        if let Some(first) = self.passed[first_passed..].iter().find_map(|&(_, token)| token) {
            mentions.retain(|token| *token < Some(first));
        }
        self.body.blocks[block].edges = Run::new(first_edge..self.body.edges.len());
    }

    /// `undef` is no token, and matters wherever an operand's position does.
    fn place_undefs(
        &self,
        statement: &Statement<'t>,
        tokens: Tokens,
        needed: usize,
        mentions: &mut Mentions,
    ) -> Lower<()> {
        if effects::is_call(statement.opcode) {
            let call = CallText::parse(statement.rest)
                .ok_or_else(|| syntax(tokens, "expected a callee, its arguments and its type"))?;
            let operands = items(call.arguments).chain([call.callee]);
            *mentions = operands.map(|item| self.argument(tokens, item)).collect();
            return Ok(());
        }
        if statement.opcode == "yield" {
            *mentions = match statement.rest.starts_with('(') {
                true => listed(statement.rest).map(|item| self.argument(tokens, item)).collect(),
                false => Mentions::from_slice(&[self.argument(tokens, statement.rest)]),
            };
            return Ok(());
        }
        if mentions.len() >= needed && !split_flags(statement.rest).1.starts_with("undef") {
            return Ok(());
        }
        for (at, word) in statement.rest.match_indices("undef") {
            let (before, from) = statement.rest.split_at(at);
            let is_in_name = before.ends_with('%') || !trailing_name(before).is_empty();
            if is_in_name || leading_name(from) != word {
                continue;
            }
            let offset = range_in(self.text, from).start as u32;
            let is_later = |token: TokenId| self.tokens[token.index()].start > offset;
            let position = mentions.iter().position(|token| token.is_some_and(is_later));
            mentions.insert(position.unwrap_or(mentions.len()), None);
        }
        if mentions.len() < needed {
            return Err(syntax(tokens, &format!("`{}` lacks an operand", statement.opcode)));
        }
        Ok(())
    }

    fn with_field_name(&mut self, op: Op, statement: &Statement<'t>) -> Op {
        let Op::Field { step, .. } = op else { return op };
        let name = match step {
            Step::Payload => "payload",
            _ if statement.opcode == "project_box" => "value",
            _ => {
                let last = items(statement.rest).last().unwrap_or("");
                last.rsplit('.').next().unwrap_or(last)
            }
        };
        Op::Field { step, name: self.body.add_name(name.as_bytes()) }
    }

    pub(super) fn add_operand(&mut self, token: Option<TokenId>, statement: Tokens, usage: Usage) {
        let value = match token {
            Some(_) => unresolved(),
            None => {
                let undef =
                    Value::new(Def::Undefined, Name::None, Body::UNKNOWN_TYPE, Tokens::default());
                self.body.values.alloc(undef)
            }
        };
        let token = token.unwrap_or(TokenId::at(statement.range().start));
        let Usage { access, role, holding } = usage;
        self.body.operands.push(Operand { value, token, access, role, holding });
    }
}
