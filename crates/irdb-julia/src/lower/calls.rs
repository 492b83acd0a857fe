//! What calls, built-in functions and `Expr` forms do with their operands.

use irdb_ir::{Access, Arithmetic, Body, Call, Domain, Op, Relation};

use super::Lowerer;
use crate::listing::{Arg, Refers, Statement};
use crate::text::{between, list};

/// The other intrinsics work on numbers.
pub(super) fn may_keep_operands(intrinsic: &str) -> bool {
    matches!(intrinsic, "pointerset" | "llvmcall") || intrinsic.starts_with("atomic_pointer")
}

impl<'t> Lowerer<'_, 't> {
    pub(super) fn intrinsic(&mut self, name: &str, args: &[Arg<'t>]) {
        if may_keep_operands(name) {
            self.anything(args);
            return;
        }
        let op = match name {
            _ if args.len() != 2 => Op::Other,
            "add_int" => Op::Arithmetic(Arithmetic::Add),
            "sub_int" => Op::Arithmetic(Arithmetic::Subtract),
            "mul_int" => Op::Arithmetic(Arithmetic::Multiply),
            "xor_int" => Op::Arithmetic(Arithmetic::Xor),
            "and_int" => Op::And,
            "or_int" => Op::Or,
            "eq_int" => Op::Compare(Domain::Signed, Relation::Equal),
            "slt_int" => Op::Compare(Domain::Signed, Relation::Less),
            "sle_int" => Op::Compare(Domain::Signed, Relation::LessOrEqual),
            "ult_int" => Op::Compare(Domain::Unsigned, Relation::Less),
            "ule_int" => Op::Compare(Domain::Unsigned, Relation::LessOrEqual),
            "eq_float" => Op::Compare(Domain::OrderedFloat, Relation::Equal),
            "ne_float" => Op::Compare(Domain::UnorderedFloat, Relation::NotEqual),
            "lt_float" => Op::Compare(Domain::OrderedFloat, Relation::Less),
            "le_float" => Op::Compare(Domain::OrderedFloat, Relation::LessOrEqual),
            _ => Op::Other,
        };
        self.operands(args, Access::empty());
        self.finish(op);
    }

    pub(super) fn builtin(&mut self, name: &str, args: &[Arg<'t>]) {
        match (name, args) {
            ("getfield" | "isdefined", [base, field, others @ ..]) => {
                self.get_field(*base, *field, others)
            }
            ("setfield!", [base, field, value, others @ ..]) => {
                self.set_field(*base, *field, *value, others)
            }
            ("tuple", _) => {
                self.operands(args, Access::FLOW);
                let inst = self.finish(Op::Pack);
                self.note_open_tuple(inst, args);
            }
            ("typeassert" | "compilerbarrier", [first, second]) => {
                let [value, other] =
                    if name == "typeassert" { [first, second] } else { [second, first] };
                self.operand(*value, Access::FLOW);
                self.operand(*other, Access::empty());
                self.finish(Op::Cast);
            }
            ("ifelse", [condition, values @ ..]) if values.len() == 2 => {
                self.operand(*condition, Access::empty());
                self.operands(values, Access::FLOW);
                self.finish(Op::Select);
            }
            ("===", [left, right]) if ![left, right].iter().any(|side| is_nothing(side)) => {
                let is_number = [left, right]
                    .iter()
                    .any(|side| !self.type_of(**side).class.may_hold_reference());
                self.operands(args, Access::empty());
                self.finish(Op::Compare(
                    if is_number { Domain::Signed } else { Domain::Pointer },
                    Relation::Equal,
                ));
            }
            // These ask only about the type.
            ("===" | "isa" | "typeof" | "nfields" | "sizeof" | "<:" | "fieldtype", _) => {
                self.hint(args)
            }
            ("memoryrefnew" | "memoryref" | "memoryrefoffset" | "memoryref_isassigned", _) => {
                self.operands(args, self.flow());
                self.finish(Op::Other);
            }
            ("memoryrefget", [element, others @ ..]) => {
                self.operand(*element, Access::READ);
                self.operands(others, Access::empty());
                self.finish(Op::Load(self.transfer()));
            }
            ("memoryrefset!", [element, value, others @ ..]) => {
                self.operand(*value, Access::CAPTURE);
                self.operand(*element, Access::WRITE);
                self.operands(others, Access::empty());
                let store = self.finish_store(*value);
                self.note_boxed_element(store, *value, *element);
            }
            ("setglobal!", [module, variable, value, others @ ..]) => {
                self.operand(*value, Access::CAPTURE);
                self.operand(*module, Access::WRITE);
                self.operand(*variable, Access::empty());
                self.operands(others, Access::empty());
                let store = self.finish_store(*value);
                self.note_box(store, *value, "a global variable");
            }
            _ => {
                let inst = self.anything(args);
                self.note_runtime_call(inst, name, args);
            }
        }
    }

    fn hint(&mut self, args: &[Arg<'t>]) {
        self.operands(args, Access::SUBJECT);
        self.finish(Op::Hint);
    }

    /// The function itself is the first argument, since a closure is its captures.
    pub(super) fn invoke(&mut self, statement: &Statement<'t>, args: &[Arg<'t>]) {
        let target = self.listing.target(statement, &self.numbering);
        let key = target.map(|target| self.listing.key_of(statement, target));
        // `@invoke` runs another method under the same signature. Recursion would need a test first.
        let own = self.listing.header.as_ref().filter(|_| self.block == Body::ENTRY);
        let key = key.filter(|&key| own.is_none_or(|header| header.key() != key));
        let is_defined = key.is_some_and(|key| self.module.defines(key));
        // A value has no name to report as missing.
        let has_name = matches!(args[0].refers, Refers::Constant | Refers::Name);
        let callee = key.filter(|_| is_defined || has_name);
        self.operands(args, Access::WORST);
        let value = if callee.is_some() { self.unnamed_value() } else { self.value(args[0]) };
        self.push(value, statement.link, Access::empty());
        let inst = self.finish(self.call(callee, args));
        self.note_invoke(inst, target, is_defined);
        self.note_boxed_arguments(target, args);
    }

    pub(super) fn dynamic_call(&mut self, name: &str, args: &[Arg<'t>]) {
        self.operands(args, Access::WORST);
        self.operand(args[0], Access::empty());
        let inst = self.finish(self.call(None, args));
        self.note_dynamic_call(inst, name, args);
    }

    fn call(&self, callee: Option<irdb_ir::SymbolKey>, args: &[Arg<'t>]) -> Op {
        Op::Call(Call {
            callee,
            traits: self.traits(),
            arguments: args.len().try_into().unwrap_or(u16::MAX),
        })
    }

    pub(super) fn expression(&mut self, head: &str, args: &[Arg<'t>]) {
        match (head, args) {
            // Keeping an object alive needs no more than keeping its fields alive.
            ("gc_preserve_begin", _) => self.hint(args),
            ("gc_preserve_end" | "leave" | "pop_exception", _) => {
                self.undominated_operands(args, Access::empty());
                self.finish(Op::Other);
            }
            (
                "boundscheck"
                | "loopinfo"
                | "meta"
                | "inbounds"
                | "throw_undef_if_not"
                | "code_coverage_effect"
                | "the_exception"
                | "static_parameter",
                _,
            ) => {
                self.operands(args, Access::empty());
                self.finish(Op::Other);
            }
            ("foreigncall", [function, _, types, _, _, rest @ ..]) => {
                let count = between(types.text, "svec(", ")")
                    .map_or(rest.len(), |types| list(types).count());
                let (passed, roots) = rest.split_at(count.min(rest.len()));
                let name = function.text.trim_start_matches(':');
                let access = match name {
                    "jl_string_ptr" | "jl_symbol_name" | "jl_object_id" => Access::READ,
                    _ => Access::WORST,
                };
                self.operand(*function, Access::empty());
                self.operands(passed, access);
                let inst = self.finish(super::opaque_call(self.traits()));
                self.note_runtime_call(inst, name, passed);
                if !roots.is_empty() {
                    self.operands(roots, Access::SUBJECT);
                    self.helper(Op::Hint, None);
                }
            }
            _ => {
                let inst = self.anything(args);
                self.note_runtime_call(inst, head, args);
            }
        }
    }
}

fn is_nothing(arg: &Arg<'_>) -> bool {
    arg.refers == Refers::Constant && (arg.text == "nothing" || arg.text.ends_with(".nothing"))
}
