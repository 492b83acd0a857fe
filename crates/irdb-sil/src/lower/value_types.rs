//! The types of values, worked out on demand: current Swift prints none after an operand.

use std::rc::Rc;

use irdb_ir::{Cleanup, Id, InstId, Op, ValueId};

use super::Lowering;
use super::calls::CallText;
use crate::nominal::{nominal_path, tuple_elements};
use crate::text::{find_outside, group, items, listed, split_flags};
use crate::types::{Convention, leading_type};

impl<'t> Lowering<'t> {
    /// A value's type, or the type that an address points to.
    pub(super) fn type_of(&mut self, value: ValueId) -> Option<Rc<str>> {
        self.type_within(value, 32)
    }

    pub(super) fn cleanup_by_type(&mut self, value: ValueId) -> Cleanup {
        self.type_of(value).map_or(Cleanup::Unknown, |ty| self.judge.cleanup(&ty))
    }

    fn type_within(&mut self, value: ValueId, depth: usize) -> Option<Rc<str>> {
        if let Some(known) = self.types.get(&value) {
            return known.clone();
        }
        let is_call_result = matches!(self.body.defining_op(value), Some((_, Op::Call(_))));
        let spelled =
            self.spelled_type(value).map(|ty| Rc::<str>::from(ty.trim_start_matches('*')));
        // A call's conventions say more about the parts of its result than their types do.
        let ty = match spelled {
            Some(spelled) if !is_call_result || !spelled.starts_with('(') => Some(spelled),
            _ => self.derive_type(value, depth.checked_sub(1)?).or(spelled),
        };
        self.types.insert(value, ty.clone());
        ty
    }

    fn derive_type(&mut self, value: ValueId, depth: usize) -> Option<Rc<str>> {
        let inst = self.body.defining_inst(value)?;
        let (statement, nth) =
            (self.statements[inst], value.index() - self.body[inst].results.range().start);
        let named = |text: &str| Some(Rc::from(leading_type(text).trim_start_matches('*')));
        let mut operand =
            |nth: usize| self.type_within(self.body.operands_of(inst).get(nth)?.value, depth);
        let selector = items(statement.rest)
            .nth(1)
            .map(|item| item.rsplit('.').next().unwrap_or(item).split('!').next().unwrap_or(item));
        match statement.opcode {
            "alloc_stack" | "alloc_box" | "alloc_ref" | "global_addr" => {
                named(split_flags(statement.rest).1.split_once('$')?.1)
            }
            "struct" | "enum" => self.built_type(inst).map(Rc::from),
            "tuple" if statement.rest.starts_with('(') => {
                let elements: Option<Vec<_>> =
                    (0..listed(statement.rest).count()).map(operand).collect();
                Some(format!("({})", elements?.join(", ")).into())
            }
            "load"
            | "load_borrow"
            | "copy_value"
            | "explicit_copy_value"
            | "move_value"
            | "begin_borrow"
            | "borrowed"
            | "begin_access"
            | "mark_dependence"
            | "mark_uninitialized"
            | "index_addr"
            | "store_borrow"
            | "drop_deinit"
            | "end_init_let_ref"
            | "end_cow_mutation" => operand(0),
            "copyable_to_moveonlywrapper" => Some(format!("@moveOnly {}", operand(0)?).into()),
            "moveonlywrapper_to_copyable" => operand(0)?.strip_prefix("@moveOnly ").map(Rc::from),
            "project_box" => named(group(&operand(0)?, '{')?.0.trim_ascii().split_once(' ')?.1),
            "destructure_tuple" => tuple_elements(&operand(0)?)?.nth(nth).map(Rc::from),
            "tuple_extract" | "tuple_element_addr" => {
                tuple_elements(&operand(0)?)?.nth(selector?.parse().ok()?).map(Rc::from)
            }
            "destructure_struct" => {
                let whole = operand(0)?;
                let mut members =
                    self.judge.nominals.members(whole.trim_start_matches("@owned "))?;
                if members.len() != self.body[inst].results.len() {
                    return None;
                }
                members.nth(nth).map(|(_, ty)| Rc::from(ty))
            }
            "struct_extract"
            | "struct_element_addr"
            | "ref_element_addr"
            | "unchecked_enum_data"
            | "init_enum_data_addr"
            | "unchecked_take_enum_data_addr" => {
                let whole = operand(0)?;
                self.member_type(whole.trim_start_matches("@owned "), selector?)
            }
            "unconditional_checked_cast" => {
                named(statement.rest.rsplit_once(" to ")?.1.trim_start_matches('$'))
            }
            "apply" => self.call_result_type(inst),
            "begin_apply" => {
                let call = CallText::parse(statement.rest)?;
                let function = call.function_type()?;
                Some(function.instantiate(function.yields.get(nth)?.ty, call.generics).into())
            }
            _ => named(statement.rest.rsplit_once(" to $")?.1),
        }
    }

    /// The type that a `struct` or `enum` instruction names.
    pub(super) fn built_type(&self, inst: InstId) -> Option<&'t str> {
        let typed = self.statements[inst].rest.strip_prefix('$')?;
        let end = find_outside(typed, |rest| matches!(rest[0], b'(' | b','))?;
        Some(typed[..end].trim_ascii_end())
    }

    /// Several results are a tuple, whose elements keep the mark of their convention.
    fn call_result_type(&self, inst: InstId) -> Option<Rc<str>> {
        let call = CallText::parse(self.statements[inst].rest)?;
        let function = call.function_type()?;
        let returns_opaque_values =
            function.returns_opaque_values(self.body[inst].operands.len().checked_sub(1)?);
        let results: Vec<_> = match returns_opaque_values {
            true => function.results.iter().collect(),
            false => function.direct_results().collect(),
        };
        if let [only] = &results[..] {
            return Some(function.instantiate(only.ty, call.generics).into());
        }
        let mut elements = Vec::new();
        for result in results {
            let ty = function.instantiate(result.ty, call.generics);
            elements.push(match result.convention {
                Convention::Owned if self.judge.is_plainly_trivial(&ty) => ty,
                Convention::Owned => format!("@owned {ty}"),
                Convention::Plain => format!("@unowned {ty}"),
                _ => ty,
            });
        }
        Some(format!("({})", elements.join(", ")).into())
    }

    /// The type of a stored property, or of a case's payload.
    pub(super) fn member_type(&self, whole: &str, member: &str) -> Option<Rc<str>> {
        let optional = whole.strip_suffix('?').or_else(|| {
            nominal_path(whole).filter(|(path, _)| path == "Optional")?.1.first().copied()
        });
        if let Some(wrapped) = optional {
            return Some(if member == "some" { wrapped } else { "()" }.into());
        }
        let (_, ty) = self
            .judge
            .nominals
            .members(whole)?
            .find(|(name, _)| *name == member.trim_matches('`'))?;
        let only = tuple_elements(&ty).map(Vec::from_iter).filter(|elements| elements.len() == 1);
        Some(only.map_or(&*ty, |only| only[0]).into())
    }
}
