//! The names of a function's values and blocks, which share one namespace.

use std::borrow::Cow;

use irdb_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lexer::{Lexer, decimal, unquote};

#[derive(Clone, Copy)]
pub enum Local {
    Value(ValueId),
    Block(BlockId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key<'t> {
    Number(u32),
    Text(Cow<'t, [u8]>),
}

impl<'t> Key<'t> {
    #[inline]
    fn of(spelled: &'t [u8]) -> Self {
        match decimal(spelled).and_then(|number| number.try_into().ok()) {
            Some(number) => Key::Number(number),
            None => Key::Text(unquote(spelled)),
        }
    }
}

enum Hole {
    Operand(OperandId),
    Edge(EdgeId),
}

pub struct Scope<'t> {
    /// Numbers below this vector's length; larger jumps in the numbering go to `others`.
    numbered: Vec<Option<Local>>,
    others: FxHashMap<Key<'t>, Local>,
    next_number: u32,
    /// Names used before their definition, without their sigil.
    holes: Vec<(Hole, &'t [u8])>,
}

impl<'t> Scope<'t> {
    pub fn for_text(len: usize) -> Self {
        Scope {
            numbered: Vec::with_capacity(len / 128),
            others: FxHashMap::with_capacity_and_hasher(len / 128, Default::default()),
            next_number: 0,
            holes: Vec::with_capacity(len / 256),
        }
    }

    #[inline]
    fn get(&self, key: &Key<'t>) -> Option<Local> {
        match key {
            Key::Number(number) if let Some(Some(local)) = self.numbered.get(*number as usize) => {
                Some(*local)
            }
            _ => self.others.get(key).copied(),
        }
    }

    /// Defines a name, or the next number if the text gives none.
    #[inline]
    pub fn define(
        &mut self,
        body: &mut Body,
        spelled: Option<(TokenId, &'t [u8])>,
        local: Local,
    ) -> Name {
        const MAX_GAP: usize = 64;
        let key = spelled.map_or(Key::Number(self.next_number), |(_, text)| Key::of(text));
        let name = match &key {
            Key::Number(number) => Name::Number(*number),
            Key::Text(text) => body.add_name(text),
        };
        let earlier = match key {
            Key::Number(number) => {
                let earlier = if number < self.next_number { self.get(&key) } else { None };
                self.next_number = self.next_number.max(number.saturating_add(1));
                if earlier.is_none() && (number as usize) < self.numbered.len() + MAX_GAP {
                    self.numbered.resize(self.numbered.len().max(number as usize + 1), None);
                    self.numbered[number as usize] = Some(local);
                } else if earlier.is_none() {
                    self.others.insert(key, local);
                }
                earlier
            }
            Key::Text(_) => match self.others.entry(key) {
                std::collections::hash_map::Entry::Occupied(earlier) => Some(*earlier.get()),
                std::collections::hash_map::Entry::Vacant(free) => {
                    free.insert(local);
                    None
                }
            },
        };
        if let Some((earlier, (token, _))) = earlier.zip(spelled) {
            report_redefinition(body, name, token, earlier);
        }
        name
    }

    /// The value that the current token names. One not yet defined is filled in by [`Scope::resolve`].
    #[inline]
    pub fn use_value(&mut self, lexer: &Lexer<'t>, operand: OperandId) -> ValueId {
        let spelled = &lexer.slice()[1..];
        if let Some(Local::Value(value)) = self.get(&Key::of(spelled)) {
            return value;
        }
        self.holes.push((Hole::Operand(operand), spelled));
        ValueId::at(0)
    }

    #[inline]
    pub fn use_block(&mut self, lexer: &Lexer<'t>, edge: EdgeId) -> BlockId {
        self.holes.push((Hole::Edge(edge), &lexer.slice()[1..]));
        Body::ENTRY
    }

    pub fn resolve(&self, body: &mut Body) {
        let mut reported = FxHashSet::default();
        for (hole, spelled) in &self.holes {
            let key = Key::of(spelled);
            let (code, what, token) = match (hole, self.get(&key)) {
                (&Hole::Operand(operand), Some(Local::Value(value))) => {
                    body.operands[operand].value = value;
                    continue;
                }
                (&Hole::Edge(edge), Some(Local::Block(block))) => {
                    body.edges[edge].target = block;
                    continue;
                }
                (&Hole::Operand(operand), _) => {
                    body.operands[operand].value = body.add_missing_value(body[operand].token);
                    (Code::UndefinedValue, "value", body[operand].token)
                }
                (&Hole::Edge(edge), _) => (Code::UndefinedBlock, "block", body.edges[edge].token),
            };
            if reported.insert(key) {
                let message = format!(
                    "no {what} named `%{}` in this function",
                    String::from_utf8_lossy(&unquote(spelled))
                );
                body.problems.push(Problem::new(code, Tokens::one(token), message));
            }
        }
    }
}

#[cold]
fn report_redefinition(body: &mut Body, name: Name, token: TokenId, earlier: Local) {
    let first = match earlier {
        Local::Value(value) => Some(body[value].tokens).filter(|tokens| !tokens.is_empty()),
        Local::Block(block) => body[block].label.map(Tokens::one),
    };
    let mut problem = Problem::new(
        Code::Redefinition,
        Tokens::one(token),
        format!("`%{}` is defined twice", body.name(name)),
    );
    problem.related.extend(first.map(|first| (first, "first defined here".to_owned())));
    body.problems.push(problem);
}
