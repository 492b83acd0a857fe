//! The names of a function's values and blocks, which share one namespace.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use irdb_ir::{BlockId, Body, Code, EdgeId, Name, OperandId, Problem, TokenId, Tokens, ValueId};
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
    Short(ShortName),
    Long(Cow<'t, [u8]>),
}

/// A name of up to 16 bytes, as words that are quick to hash and compare. The two may overlap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ShortName {
    head: u64,
    tail: u64,
    len: u8,
}

impl ShortName {
    #[inline(always)]
    fn of(name: &[u8]) -> Option<ShortName> {
        let (head, tail) = match name.len() {
            17.. => return None,
            8.. => {
                (u64::from_le_bytes(*name.first_chunk()?), u64::from_le_bytes(*name.last_chunk()?))
            }
            4.. => (
                u32::from_le_bytes(*name.first_chunk()?).into(),
                u32::from_le_bytes(*name.last_chunk()?).into(),
            ),
            _ => (name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0),
        };
        Some(ShortName { head, tail, len: name.len() as u8 })
    }
}

impl<'t> Key<'t> {
    #[inline(always)]
    fn of(spelled: &'t [u8]) -> Self {
        if let Some(number) = decimal(spelled).and_then(|number| number.try_into().ok()) {
            return Key::Number(number);
        }
        let name = unquote(spelled);
        ShortName::of(&name).map_or(Key::Long(name), Key::Short)
    }
}

enum Hole {
    Operand(OperandId),
    Edge(EdgeId),
}

pub struct Scope<'t> {
    /// Numbers below this vector's length; larger jumps in the numbering go to `others`.
    numbered: Vec<Option<Local>>,
    short: FxHashMap<ShortName, Local>,
    others: FxHashMap<Key<'t>, Local>,
    next_number: u32,
    /// Names used before their definition, without their sigil.
    holes: Vec<(Hole, &'t [u8])>,
    /// The first definition with a lower number than one before it.
    pub out_of_order: Option<Problem>,
    redefined: FxHashSet<Cow<'t, [u8]>>,
}

impl<'t> Scope<'t> {
    pub fn for_text(len: usize) -> Self {
        Scope {
            numbered: Vec::with_capacity(len / 128),
            short: FxHashMap::with_capacity_and_hasher(len / 96, Default::default()),
            others: FxHashMap::default(),
            next_number: 0,
            holes: Vec::with_capacity(len / 256),
            out_of_order: None,
            redefined: FxHashSet::default(),
        }
    }

    #[inline(always)]
    fn get(&self, key: &Key<'t>) -> Option<Local> {
        match key {
            Key::Number(number) if let Some(Some(local)) = self.numbered.get(*number as usize) => {
                Some(*local)
            }
            Key::Short(name) => self.short.get(name).copied(),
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
        let key = spelled.map_or(Key::Number(self.next_number), |(_, text)| Key::of(text));
        let (name, earlier) = match key {
            Key::Number(number) => {
                if number < self.next_number
                    && let Some((token, _)) = spelled
                {
                    self.note_out_of_order(number, token);
                }
                (Name::Number(number), self.define_number(number, local))
            }
            Key::Short(short) => {
                let text = unquote(spelled.map_or(b"", |(_, text)| text));
                (body.add_name(&text), claim(self.short.entry(short), local))
            }
            Key::Long(ref text) => (body.add_name(text), claim(self.others.entry(key), local)),
        };
        if let Some(earlier) = earlier
            && let Some((token, text)) = spelled
        {
            self.redefined.insert(unquote(text));
            report_redefinition(body, name, token, earlier);
        }
        name
    }

    /// Returns what already has the number.
    #[inline]
    fn define_number(&mut self, number: u32, local: Local) -> Option<Local> {
        const MAX_GAP: usize = 64;
        if number < self.next_number
            && let Some(earlier) = self.get(&Key::Number(number))
        {
            return Some(earlier);
        }
        self.next_number = self.next_number.max(number.saturating_add(1));
        let index = number as usize;
        if index >= self.numbered.len() + MAX_GAP {
            return claim(self.others.entry(Key::Number(number)), local);
        }
        if index == self.numbered.len() {
            self.numbered.push(Some(local));
        } else {
            self.numbered.resize(self.numbered.len().max(index + 1), None);
            self.numbered[index] = Some(local);
        }
        None
    }

    /// Only the first counts: after one number that is too high, all the later ones are too low.
    #[cold]
    fn note_out_of_order(&mut self, number: u32, token: TokenId) {
        let last = self.next_number - 1;
        let message = format!("`%{number}` comes after `%{last}`, and numbers must rise");
        self.out_of_order.get_or_insert(Problem::new(Code::Invalid, Tokens::one(token), message));
    }

    /// The value that the current token names, or `None` until [`Scope::resolve`] fills it in.
    #[inline]
    pub fn use_value(&mut self, lexer: &Lexer<'t>, operand: OperandId) -> Option<ValueId> {
        let spelled = &lexer.slice()[1..];
        let value = self.value(spelled);
        if value.is_none() {
            self.holes.push((Hole::Operand(operand), spelled));
        }
        value
    }

    /// The value that has a name by now.
    #[inline]
    pub fn value(&self, spelled: &'t [u8]) -> Option<ValueId> {
        match self.get(&Key::of(spelled))? {
            Local::Value(value) => Some(value),
            Local::Block(_) => None,
        }
    }

    #[inline]
    pub fn use_block(&mut self, spelled: &'t [u8], edge: EdgeId) -> BlockId {
        self.holes.push((Hole::Edge(edge), spelled));
        Body::ENTRY
    }

    pub fn resolve(&self, body: &mut Body) {
        let mut reported = FxHashSet::default();
        // A definition under a wrong name is one mistake, though it leaves the right one undefined.
        let mut to_suppress = self.redefined.len().max(usize::from(self.out_of_order.is_some()));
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
            if self.redefined.contains(&*unquote(spelled)) || !reported.insert(key) {
                continue;
            }
            if to_suppress > 0 {
                to_suppress -= 1;
                continue;
            }
            let message = format!(
                "no {what} named `%{}` in this function",
                String::from_utf8_lossy(&unquote(spelled))
            );
            body.problems.push(Problem::new(code, Tokens::one(token), message));
        }
    }
}

/// Returns what already has the name.
#[inline]
fn claim<K>(name: Entry<'_, K, Local>, local: Local) -> Option<Local> {
    match name {
        Entry::Occupied(earlier) => Some(*earlier.get()),
        Entry::Vacant(free) => {
            free.insert(local);
            None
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
