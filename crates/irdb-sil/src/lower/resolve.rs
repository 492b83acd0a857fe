//! Looks up the names of blocks and values, and makes phis of block arguments.

use irdb_ir::{
    Access, BlockId, Code, Edge, EdgeId, Id, InstId, Lists, Op, Operand, Problem, Role, Run,
    TokenId, Tokens,
};
use rustc_hash::FxHashSet;

use super::effects::Usage;
use super::read::unresolved;
use super::{Lower, Lowering, syntax};

#[derive(Clone, Copy)]
struct Incoming {
    from: BlockId,
    edge: EdgeId,
}

impl<'t> Lowering<'t> {
    pub(super) fn resolve(&mut self) -> Lower<()> {
        let mut reported = FxHashSet::default();
        for edge in self.body.edges.ids() {
            let token = self.body.edges[edge].token;
            match self.blocks.get(self.token(token)) {
                Some(&block) => self.body.edges[edge].target = block,
                None => self.report_undefined(Code::UndefinedBlock, token, &mut reported),
            }
        }
        if self.body.problems.is_empty() {
            self.connect_arguments()?;
        }
        for id in self.body.operands.ids() {
            let Operand { value, token, .. } = self.body[id];
            if value != unresolved() {
                continue;
            }
            let value = self.values.get(self.token(token)).copied().unwrap_or_else(|| {
                self.report_undefined(Code::UndefinedValue, token, &mut reported);
                self.body.add_missing_value(token)
            });
            self.body.operands[id].value = value;
            let after = &self.text[self.tokens[token.index()].end as usize..];
            if let Some(ty) = after.strip_prefix(" : $") {
                self.spelled.entry(value).or_insert(ty);
            }
        }
        Ok(())
    }

    fn report_undefined(&mut self, code: Code, token: TokenId, reported: &mut FxHashSet<&'t str>) {
        let name = self.token(token);
        if reported.insert(name) {
            let what = if code == Code::UndefinedBlock { "block" } else { "value" };
            let message = format!("no {what} named `{name}` in this function");
            self.body.problems.push(Problem::new(code, Tokens::one(token), message));
        }
    }

    /// Makes each block argument a phi of what its predecessors pass, or of the value that they take apart.
    fn connect_arguments(&mut self) -> Lower<()> {
        let body = &self.body;
        let edges = body.block_ids().flat_map(|from| {
            body[from]
                .edges
                .iter()
                .map(move |edge| (body.edges[edge].target, Incoming { from, edge }))
        });
        let incoming = Lists::group(body.blocks.len(), edges);
        let passed = Lists::group(body.edges.len(), self.passed.iter().copied());
        for block in self.body.block_ids() {
            let insts = self.body[block].insts.iter();
            let phis: Vec<_> = insts.take_while(|&inst| self.is_block_argument(inst)).collect();
            let first_source = self.body.edges.len();
            for &Incoming { from, edge } in &incoming[block] {
                let token = self.body.edges[edge].token;
                let opcode = self.statements[self.body.terminator(from)].opcode;
                let (taken, given) = (phis.len(), passed[edge].len());
                if matches!(opcode, "br" | "cond_br") && given != taken {
                    let message =
                        format!("this block takes {taken} arguments, and is given {given}");
                    return Err(syntax(Tokens::one(token), &message));
                }
                self.body.blocks[block].is_handler |= matches!(opcode, "try_apply" | "yield")
                    && self.body[from].edges.get(1) == Some(edge);
                if !phis.is_empty() {
                    self.body.edges.push(Edge { target: from, token, weight: None });
                }
            }
            let sources = Run::new(first_source..self.body.edges.len());
            for (nth, &phi) in phis.iter().enumerate() {
                let first_operand = self.body.operands.len();
                for &Incoming { from, edge } in &incoming[block] {
                    let terminator = self.body.terminator(from);
                    let (token, role) = match passed[edge].get(nth) {
                        Some(&token) => (token, Role::Consume),
                        None => (self.taken_apart_by(terminator), Role::Project),
                    };
                    let usage = Usage::of_value(Access::FLOW, role);
                    self.add_operand(token, self.body[terminator].tokens, usage);
                }
                self.body.insts[phi].operands = Run::new(first_operand..self.body.operands.len());
                self.body.insts[phi].op = Op::Phi { sources };
            }
        }
        Ok(())
    }

    /// The operand whose parts a terminator gives to its successors.
    fn taken_apart_by(&self, terminator: InstId) -> Option<TokenId> {
        if !matches!(self.statements[terminator].opcode, "switch_enum" | "checked_cast_br") {
            return None;
        }
        let operand = self.body.operands_of(terminator).first()?;
        (operand.value == unresolved()).then_some(operand.token)
    }
}
