//! A function's parameters, and which of them a name or a number in its code stands for.
//!
//! The text leaves two things open. `@code_typed` names arguments without saying in which order, and
//! nothing shows whether the last one gathers the rest in a tuple. Where a mention could be one of
//! several parameters, it becomes a value that all of them flow to.

use irdb_ir::{Access, Def, Name, Op, Param, Tokens, Value, ValueId};
use rustc_hash::FxHashMap;

use super::{Lowerer, Typed, UNTYPED};
use crate::listing::{Arg, Form, Refers};
use crate::signature::Target;
use crate::text::list;
use crate::types::{Class, built_in};

#[derive(Default)]
pub(super) struct Arguments<'t> {
    by_position: Vec<(ValueId, Typed<'t>)>,
    by_name: FxHashMap<&'t str, (ValueId, Typed<'t>)>,
}

impl<'t> Arguments<'t> {
    pub fn find(&self, arg: Arg<'t>) -> Option<(ValueId, Typed<'t>)> {
        match arg.refers {
            Refers::Argument(position) => self.by_position.get(position as usize - 1).copied(),
            Refers::Name => self.by_name.get(arg.text).copied(),
            _ => None,
        }
    }
}

/// What a function's statements show of its arguments.
#[derive(Default)]
struct Mentions<'t> {
    /// In order of first mention.
    names: Vec<&'t str>,
    /// Whether each name is used as a number.
    is_number: FxHashMap<&'t str, bool>,
    /// The highest position that is mentioned, and whether it is used as no tuple can be.
    last: usize,
    is_last_single: bool,
}

impl<'t> Lowerer<'_, 't> {
    pub(super) fn declare_arguments(&mut self) {
        let listing = self.listing;
        let mentions = self.mentions();
        let Some(header) = &listing.header else { return self.declare_without_header(&mentions) };
        let names = listing.argument_names.map(|names| Vec::from_iter(list(names)));
        let own_type = match header.target {
            Target::Instance(ty) => self.typed(ty),
            Target::Named(_) => Typed { class: Class::Tiny, ..UNTYPED },
        };
        for position in 0..=header.types.len() {
            let typed =
                if position == 0 { own_type } else { self.typed(header.types[position - 1]) };
            let name = names
                .as_ref()
                .and_then(|names| names.get(position))
                .filter(|name| !name.ends_with("..."));
            let value = self.parameter(
                name.map_or(format!("_{}", position + 1), |name| name.to_string()),
                typed,
            );
            self.arguments.by_position.push((value, typed));
        }
        let gathering = match &names {
            Some(names) => names.iter().position(|name| name.ends_with("...")),
            None if mentions.is_last_single => None,
            None => mentions.last.checked_sub(1).filter(|&last| last > 0),
        };
        if let Some(first) = gathering {
            self.gather_from(first, names.is_some());
        }
        match names {
            Some(names) => {
                for (name, &argument) in names.iter().zip(&self.arguments.by_position) {
                    self.arguments.by_name.insert(name.trim_end_matches("..."), argument);
                }
            }
            None => self.declare_unordered(&mentions),
        }
    }

    /// No call can reach such a function, so the order of its parameters does not matter.
    fn declare_without_header(&mut self, mentions: &Mentions<'t>) {
        for &name in &mentions.names {
            let typed = if mentions.is_number[name] {
                Typed { class: Class::Tiny, ..UNTYPED }
            } else {
                UNTYPED
            };
            let value = self.parameter(name.into(), typed);
            self.arguments.by_name.insert(name, (value, typed));
        }
        if mentions.last == 0 {
            return;
        }
        // An `Expr` gives the position of an argument that goes by its name elsewhere.
        let any = (!mentions.names.is_empty()).then(|| self.any_of(0));
        for position in 1..=mentions.last {
            let value = any.unwrap_or_else(|| self.parameter(format!("_{position}"), UNTYPED));
            self.arguments.by_position.push((value, UNTYPED));
        }
    }

    fn declare_unordered(&mut self, mentions: &Mentions<'t>) {
        self.arguments.by_name.insert("#self#", self.arguments.by_position[0]);
        let mut any = None;
        for &name in mentions.names.iter().filter(|&&name| name != "#self#") {
            let value = self.unnamed_value();
            self.body.values[value].name = self.body.add_name(name.as_bytes());
            if mentions.is_number[name] {
                self.helper(Op::Other, Some(value));
            } else {
                let any = *any.get_or_insert_with(|| self.any_of(0));
                self.unspelled_operand(any, Access::FLOW);
                self.helper(Op::Cast, Some(value));
            }
            self.arguments.by_name.insert(name, (value, UNTYPED));
        }
    }

    /// Makes the argument at `first` stand for all from there on.
    fn gather_from(&mut self, first: usize, is_certain: bool) {
        let later = self.body.params.iter().skip(first + 1);
        if !is_certain && !later.into_iter().any(|param| param.is_pointer) {
            return;
        }
        let tuple = self.any_of(first);
        self.arguments.by_position.truncate(first);
        self.arguments.by_position.push((tuple, UNTYPED));
    }

    /// A value that may be, or hold, any of the parameters from `first` on.
    fn any_of(&mut self, first: usize) -> ValueId {
        let params = self.body.params.iter().skip(first).filter(|param| param.is_pointer);
        let sources = Vec::from_iter(params.map(|param| param.value));
        if let [only] = sources[..] {
            return only;
        }
        for source in sources {
            self.unspelled_operand(source, Access::FLOW);
        }
        let value = self.unnamed_value();
        self.helper(Op::Other, Some(value));
        value
    }

    fn parameter(&mut self, name: String, typed: Typed<'t>) -> ValueId {
        let name: Name = self.body.add_name(name.as_bytes());
        let value =
            self.body.values.alloc(Value::new(Def::Param, name, typed.id, Tokens::default()));
        let is_pointer = typed.class.may_hold_reference();
        self.body.params.push(Param { value, access: Access::WORST, is_pointer, contract: None });
        value
    }

    fn mentions(&self) -> Mentions<'t> {
        let listing = self.listing;
        let mut mentions = Mentions::default();
        for statement in &listing.statements {
            let args = listing.args_of(statement);
            let takes_numbers = statement.form == Form::GotoIfNot
                || statement.form == Form::Intrinsic
                    && !super::calls::may_keep_operands(statement.name);
            for (nth, arg) in args.iter().enumerate() {
                match arg.refers {
                    Refers::Argument(position) if position as usize >= mentions.last => {
                        let has_named_field = nth == 0
                            && statement.form == Form::Builtin
                            && matches!(statement.name, "getfield" | "setfield!")
                            && args.get(1).is_some_and(|field| field.text.starts_with(':'));
                        mentions.is_last_single &= position as usize == mentions.last;
                        mentions.is_last_single |= takes_numbers || has_named_field;
                        mentions.last = position as usize;
                    }
                    Refers::Name
                        if listing.has_named_arguments
                            && may_be_argument(statement.form, nth, arg) =>
                    {
                        let is_number = mentions.is_number.entry(arg.text).or_insert_with(|| {
                            mentions.names.push(arg.text);
                            false
                        });
                        *is_number |= takes_numbers;
                    }
                    _ => {}
                }
            }
        }
        mentions
    }
}

/// Types and functions have names too.
fn may_be_argument(form: Form, nth: usize, arg: &Arg<'_>) -> bool {
    let is_constant =
        |ty: &str| ty.starts_with("typeof(") || ty.starts_with("Type{") || ty == "Type";
    // An `Expr` names no argument.
    form != Form::Expr
        && !(form == Form::New && nth == 0)
        && built_in(arg.text).is_none()
        && !arg.ty.is_some_and(is_constant)
}
