//! Which function each `invoke` of a listing runs.

use irdb_ir::{SymbolKey, Token};
use rustc_hash::FxHashMap;

use crate::lines::{Line, classify, lines};
use crate::listing::{Form, Listing, Refers, Statement};
use crate::signature::{Header, Target};
use crate::text::{between, list};
use crate::types::widened;

/// Finds statements by their numbers.
pub struct Numbering {
    /// Empty if each statement's number is its place, as it is unless a pass has work pending.
    irregular: FxHashMap<u32, usize>,
    /// The first statement that takes the number of an earlier one.
    pub repeated: Option<usize>,
}

impl Numbering {
    pub fn new(listing: &Listing<'_>) -> Self {
        let mut numbering = Numbering { irregular: FxHashMap::default(), repeated: None };
        let statements = listing.statements.iter().enumerate();
        if statements.clone().any(|(nth, statement)| statement.number as usize != nth + 1) {
            for (nth, statement) in statements.filter(|(_, statement)| statement.result.is_some()) {
                if numbering.irregular.insert(statement.number, nth).is_some() {
                    numbering.repeated.get_or_insert(nth);
                }
            }
        }
        numbering
    }

    pub fn find(&self, listing: &Listing<'_>, number: u32) -> Option<usize> {
        if !self.irregular.is_empty() {
            return self.irregular.get(&number).copied();
        }
        let nth = (number as usize).checked_sub(1)?;
        listing.statements.get(nth)?.result.map(|_| nth)
    }
}

impl<'t> Listing<'t> {
    /// What an `invoke` calls. `None` if the text does not show it.
    pub fn target(&self, invoke: &Statement<'t>, numbering: &Numbering) -> Option<Target<'t>> {
        let callee = self.args_of(invoke)[0];
        let position = match callee.refers {
            Refers::Statement(number) => {
                let ty = self.statements[numbering.find(self, number)?].ty?;
                return match between(ty, "Core.Const(", ")") {
                    Some(constant) => Some(Target::of_constant(constant)),
                    None => Some(Target::of_type(widened(ty)?)),
                };
            }
            Refers::Argument(position) => Some(position as usize - 1),
            Refers::Name if callee.text == "#self#" => Some(0),
            Refers::Name if self.has_named_arguments => match self.argument_names {
                Some(names) => {
                    list(names).position(|name| name.trim_end_matches("...") == callee.text)
                }
                // The name may be that of an argument, which holds another function.
                None if self.may_be_given_function() => return None,
                None => None,
            },
            _ => None,
        };
        match position {
            None => Some(Target::of_constant(callee.text)),
            Some(0) => Some(self.header.as_ref()?.target),
            Some(position) => Some(Target::of_type(self.header.as_ref()?.types.get(position - 1)?)),
        }
    }

    fn may_be_given_function(&self) -> bool {
        let is_function = |ty: &&str| {
            ty.starts_with("typeof(") || ty.starts_with("Type{") || ty.contains("var\"#")
        };
        self.header.as_ref().is_none_or(|header| header.types.iter().any(is_function))
    }

    pub fn key_of(&self, invoke: &Statement<'t>, target: Target<'t>) -> SymbolKey {
        target.key(self.args_of(invoke).iter().filter_map(|arg| arg.ty))
    }

    pub fn callees(&self) -> Vec<SymbolKey> {
        let numbering = Numbering::new(self);
        let invokes = self.statements.iter().filter(|statement| statement.form == Form::Invoke);
        invokes
            .filter_map(|invoke| Some(self.key_of(invoke, self.target(invoke, &numbering)?)))
            .collect()
    }
}

/// The function that a global token of a header or an `invoke` stands for.
pub fn key_at(text: &[u8], token: Token) -> Option<SymbolKey> {
    let start = memchr::memrchr(b'\n', &text[..token.start as usize]).map_or(0, |at| at + 1);
    if let Line::Header(signature) = classify(lines(&text[start..]).next()?) {
        return Some(Header::parse(str::from_utf8(signature).ok()?)?.key());
    }
    let line = Listing::first(&text[start..]);
    let invoke = line.statements.first().filter(|statement| statement.form == Form::Invoke)?;
    let callee = line.args_of(invoke)[0];
    match callee.refers {
        Refers::Constant => return Some(line.key_of(invoke, Target::of_constant(callee.text))),
        Refers::Statement(_) => {
            if let Some(ty) = defined_type(&text[..start], callee.text) {
                return Some(line.key_of(invoke, Target::of_type(ty)));
            }
        }
        _ => {}
    }
    // Only the whole function shows what the rest mean.
    let whole = Listing::new(text);
    let is_here =
        |statement: &&Statement<'_>| whole.tokens[irdb_ir::Id::index(statement.link)] == token;
    let invoke = whole.statements.iter().filter(|it| it.form == Form::Invoke).find(is_here)?;
    Some(whole.key_of(invoke, whole.target(invoke, &Numbering::new(&whole))?))
}

/// The type of a closure that is made on the line before its call, as `push!` makes one.
fn defined_type<'t>(above: &'t [u8], name: &str) -> Option<&'t str> {
    let start = above.rsplit(|&byte| byte == b'\n').take(8).find_map(|line| {
        let Line::Statement(drawn) = classify(line) else { return None };
        drawn.code.strip_prefix(name.as_bytes())?.starts_with(b" ").then_some(line)
    })?;
    widened(Listing::first(start).statements.first()?.ty?)
}
