//! Lowers one function: first its shape, then what each instruction does, then who owns what.

mod calls;
mod closures;
mod effects;
mod kinds;
mod memory;
mod read;
mod resolve;
mod roles;
mod syntax;
mod value_types;

use std::cell::OnceCell;
use std::rc::Rc;

use irdb_ir::{
    BlockId, Body, Code, EdgeId, Id, InstId, Module, Places, Problem, SymbolKey, Table, Token,
    TokenId, Tokens, Traits, ValueId, describe_stray,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::calls::CallText;
use self::effects::Gives;
pub use self::syntax::read_syntax;
use crate::comments::as_text;
use crate::judge::Judge;
use crate::listing::{Listing, Stray};
use crate::nominal::Nominals;
use crate::statement::Statement;
use crate::tokens::tokenize;
use crate::types::{FunctionType, leading_type};

type Lower<T> = Result<T, Box<Problem>>;

fn syntax(at: Tokens, message: &str) -> Box<Problem> {
    Box::new(Problem::new(Code::Syntax, at, message))
}

pub fn lower(written: &[u8], nominals: &Nominals, module: &dyn Module) -> Body {
    let text = as_text(written);
    let listing = Listing::new(&text);
    if let Some(stray) = listing.first_stray() {
        return Body::unparsed(stray_problem(written, &listing, stray));
    }
    let mut lowering = Lowering::new(&listing, nominals, module);
    if let Err(problem) = lowering.read(&listing).and_then(|()| lowering.resolve()) {
        return Body::unparsed(*problem);
    }
    lowering.add_effects();
    if lowering.body.traits.contains(Traits::HAS_OWNERSHIP) && lowering.body.problems.is_empty() {
        lowering.infer_kinds();
        lowering.settle_roles();
        lowering.describe_memory();
        lowering.add_closures();
    }
    lowering.mark_empty_loads();
    lowering.size_slots();
    lowering.body
}

fn stray_problem(written: &[u8], listing: &Listing<'_>, stray: Stray) -> Problem {
    let mut tokens = Vec::new();
    for statement in listing.statements() {
        tokenize(listing.text(), &statement, &mut tokens);
    }
    let token = tokens.partition_point(|token| token.end as usize <= stray.listed);
    let found = describe_stray(&written[stray.written..]).unwrap_or("a byte that is not UTF-8");
    *syntax(Tokens::one(TokenId::at(token)), &format!("expected SIL, found {found}"))
}

struct Lowering<'t> {
    /// The text of the function's [`Listing`].
    text: &'t str,
    module: &'t dyn Module,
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
    types: FxHashMap<ValueId, Option<Rc<str>>>,
    used_as_values: OnceCell<FxHashSet<ValueId>>,
}

impl<'t> Lowering<'t> {
    fn new(listing: &'t Listing<'t>, nominals: &'t Nominals, module: &'t dyn Module) -> Self {
        let text = listing.text();
        Lowering {
            text,
            module,
            body: Body {
                places: Places::Paths,
                traits: Traits::NESTS_STACK,
                ..Body::for_text(text.len() / 2)
            },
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
            used_as_values: OnceCell::new(),
        }
    }

    fn token(&self, token: TokenId) -> &'t str {
        &self.text[self.tokens[token.index()].range()]
    }

    fn is_block_argument(&self, inst: InstId) -> bool {
        self.statements[inst].opcode.is_empty()
    }

    fn spelled_type(&self, value: ValueId) -> Option<&'t str> {
        self.spelled.get(&value).map(|text| leading_type(text))
    }

    /// The function that a value refers to by name.
    fn referenced_function(&self, value: ValueId) -> Option<SymbolKey> {
        self.statements[self.body.defining_inst(value)?].referenced_function()
    }
}
