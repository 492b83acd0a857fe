//! What each instruction does to memory and to lifetimes, going by its own text.

use irdb_ir::*;

use crate::lines::{Statement, has_targets};
use crate::text::split_flags;

/// How the ownership of an instruction's results is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    Trivial,
    Address,
    Owned,
    Unowned,
    /// A borrow scope.
    Scope,
    /// That of its operands together.
    Same,
    /// That of its operand, for each part that needs cleanup.
    Parts,
    /// By the callee's conventions.
    Call,
    /// The text says, as for a block argument.
    Spelled,
    /// Nothing can be said of the results, though the instruction is known.
    Unclear,
    Unknown,
}

pub type Usage = (Access, Role, Holding);

pub struct Shape {
    pub op: Op,
    pub gives: Gives,
    /// How many operands it needs.
    pub operands: usize,
    first: Usage,
    others: Usage,
}

impl Shape {
    pub fn operand(&self, nth: usize) -> Usage {
        if nth == 0 { self.first } else { self.others }
    }
}

pub fn is_call(opcode: &str) -> bool {
    matches!(opcode, "apply" | "try_apply" | "begin_apply" | "partial_apply")
}

pub fn is_terminator(opcode: &str) -> bool {
    has_targets(opcode)
        || matches!(
            opcode,
            "return" | "return_borrow" | "throw" | "throw_addr" | "unwind" | "unreachable"
        )
}

const NONE: Access = Access::empty();
const READ_WRITE: Access = Access::READ.union(Access::WRITE);
const TRANSFER: Transfer = Transfer { ty: Body::UNKNOWN_TYPE, strictness: Strictness::Plain };

const INERT: Usage = (NONE, Role::Use, Holding::Ignores);
const READS: Usage = (Access::READ, Role::Use, Holding::Keeps);
const MODIFIES: Usage = (READ_WRITE, Role::Use, Holding::Keeps);
const TAKES: Usage = (Access::READ, Role::Use, Holding::Takes);
const FILLS: Usage = (Access::WRITE, Role::Use, Holding::Fills);
const FORWARDS: Usage = (Access::FLOW, Role::Forward, Holding::Unknown);
const CONSUMES: Usage = (Access::FLOW, Role::Consume, Holding::Unknown);
const PROJECTS: Usage = (Access::FLOW, Role::Project, Holding::Ignores);
const LEAKS: Usage = (Access::WORST, Role::Leak, Holding::Unknown);
const WORST: Usage = (Access::WORST, Role::Unknown, Holding::Unknown);

pub fn shape(statement: &Statement<'_>) -> Shape {
    let Statement { opcode, rest, .. } = *statement;
    let flag = |flag: &str| rest.starts_with('[') && split_flags(rest).0.contains(flag);
    let none = |op, gives| Shape { op, gives, operands: 0, first: INERT, others: INERT };
    let one = |op, gives, first| Shape { op, gives, operands: 1, first, others: INERT };
    let two = |op, gives, first, others| Shape { op, gives, operands: 2, first, others };
    let all = |op, gives, usage| Shape { op, gives, operands: 0, first: usage, others: usage };
    let field = |step| Op::Field { step, name: Name::None };
    let alloc = |region, contents, gives| {
        none(
            Op::Alloc(
                Allocation::new(region, contents, None, Body::UNKNOWN_TYPE)
                    .named(rest.contains("name \"")),
            ),
            gives,
        )
    };
    let destination =
        |is_init: bool| if is_init { FILLS } else { (Access::WRITE, Role::Use, Holding::Keeps) };
    let shape = match opcode {
        "integer_literal"
        | "float_literal"
        | "string_literal"
        | "function_ref"
        | "dynamic_function_ref"
        | "prev_dynamic_function_ref"
        | "metatype"
        | "witness_method"
        | "alloc_global"
        | "debug_step"
        | "type_value"
        | "base_addr_for_offset"
        | "has_symbol"
        | "increment_profiler_counter"
        | "cond_fail"
        | "class_method"
        | "super_method"
        | "objc_method"
        | "objc_super_method"
        | "init_existential_metatype"
        | "open_existential_metatype"
        | "thick_to_objc_metatype"
        | "objc_to_thick_metatype"
        | "classify_bridge_object"
        | "select_enum"
        | "hop_to_executor"
        | "extract_executor"
        | "value_to_bridge_object"
        | "pack_length"
        | "dynamic_pack_index"
        | "scalar_pack_index"
        | "pack_pack_index"
        | "open_pack_element"
        | "switch_value"
        | "br"
        | "unwind"
        | "throw_addr"
        | "ignored_use"
        | "specify_test" => none(Op::Other, Gives::Trivial),
        "fix_lifetime" | "select_enum_addr" | "existential_metatype" | "value_metatype" => {
            one(Op::Other, Gives::Trivial, READS)
        }
        "is_unique" | "end_cow_mutation_addr" => one(Op::Other, Gives::Trivial, MODIFIES),
        "extend_lifetime" => {
            one(Op::Hint, Gives::Trivial, (Access::SUBJECT, Role::Leak, Holding::Ignores))
        }
        "thin_to_thick_function" | "index_raw_pointer" => {
            all(Op::Other, Gives::Trivial, (Access::FLOW, Role::Use, Holding::Unknown))
        }
        "debug_value" => all(Op::Debug(DebugKind::Value), Gives::Trivial, INERT),
        "builtin" => {
            let is_arithmetic = rest.rsplit_once(") : $").is_some_and(|(_, ty)| {
                ["Builtin.Int", "(Builtin.Int", "Builtin.FP"]
                    .iter()
                    .any(|number| ty.starts_with(number))
            });
            let is_pure = is_arithmetic
                && !["ptrtoint", "atomic", "cmpxchg"].iter().any(|name| rest.contains(name))
                || rest.starts_with("\"willThrow");
            if is_pure {
                all(Op::Other, Gives::Trivial, (Access::READ, Role::Use, Holding::Unknown))
            } else {
                all(Op::Other, Gives::Unclear, WORST)
            }
        }
        "apply" | "try_apply" | "begin_apply" => all(
            Op::Call(Call { callee: None, traits: Traits::empty(), arguments: 0 }),
            Gives::Call,
            WORST,
        ),
        "partial_apply" => all(Op::Closure { on_stack: flag("on_stack") }, Gives::Owned, WORST),
        "end_apply" | "abort_apply" => one(
            Op::Call(Call { callee: None, traits: Traits::empty(), arguments: 0 }),
            Gives::Unclear,
            (NONE, Role::EndBorrow, Holding::Ignores),
        ),

        "alloc_stack" if flag("dynamic_lifetime") => {
            alloc(Region::Stack, Contents::Unknown, Gives::Address)
        }
        "alloc_stack" => alloc(Region::Stack, Contents::Unwritten, Gives::Address),
        "alloc_pack" | "alloc_pack_metadata" | "alloc_vector" => {
            alloc(Region::PinnedStack, Contents::Unknown, Gives::Address)
        }
        "alloc_box" => alloc(Region::Heap, Contents::Unwritten, Gives::Owned),
        "alloc_ref" | "alloc_ref_dynamic" if flag("[stack]") => {
            alloc(Region::PinnedStack, Contents::Unknown, Gives::Owned)
        }
        "alloc_ref" | "alloc_ref_dynamic" | "alloc_existential_box" => {
            alloc(Region::Observed, Contents::Unknown, Gives::Owned)
        }
        "dealloc_stack" | "dealloc_stack_ref" | "dealloc_pack" | "dealloc_pack_metadata" => {
            one(Op::Free, Gives::Trivial, (Access::SUBJECT, Role::Ignore, Holding::Frees))
        }
        "dealloc_box" | "dealloc_ref" | "dealloc_partial_ref" | "dealloc_existential_box" => {
            one(Op::Free, Gives::Trivial, (Access::SUBJECT, Role::Consume, Holding::Unknown))
        }

        "load" if flag("take") => one(Op::Load(TRANSFER), Gives::Owned, TAKES),
        "load" => {
            one(Op::Load(TRANSFER), if flag("copy") { Gives::Owned } else { Gives::Trivial }, READS)
        }
        "load_borrow" => {
            one(Op::Load(TRANSFER), Gives::Scope, (Access::READ, Role::Borrow, Holding::Keeps))
        }
        "store" => {
            let into = if rest.contains("[trivial]") {
                (Access::WRITE, Role::Use, Holding::Blurs)
            } else {
                destination(!rest.contains("[assign]"))
            };
            two(
                Op::Store(TRANSFER),
                Gives::Trivial,
                (
                    Access::CAPTURE,
                    if into.2 == Holding::Blurs { Role::Use } else { Role::Consume },
                    Holding::Unknown,
                ),
                into,
            )
        }
        "assign" => two(
            Op::Store(TRANSFER),
            Gives::Trivial,
            (Access::CAPTURE, Role::Consume, Holding::Unknown),
            (Access::WRITE, Role::Use, Holding::Unknown),
        ),
        "store_borrow" => two(
            Op::Other,
            Gives::Scope,
            (Access::FLOW, Role::Borrow, Holding::Unknown),
            (Access::FLOW.union(Access::WRITE), Role::Project, Holding::Unknown),
        ),
        "copy_addr" | "explicit_copy_addr" => two(
            Op::Copy(Bulk { bytes: None, strict: false }),
            Gives::Trivial,
            destination(rest.contains("[init]")),
            if flag("take") { TAKES } else { READS },
        ),
        "destroy_addr" => one(Op::Release, Gives::Trivial, TAKES),
        "load_weak" | "load_unowned" => {
            one(Op::Other, Gives::Owned, if flag("take") { TAKES } else { READS })
        }
        "store_weak" | "store_unowned" => {
            two(Op::Other, Gives::Trivial, LEAKS, destination(rest.contains("[init]")))
        }
        "unconditional_checked_cast_addr" | "unchecked_ref_cast_addr" => {
            two(Op::Other, Gives::Trivial, TAKES, FILLS)
        }
        "checked_cast_addr_br" => {
            let source = match split_flags(rest).1.split(' ').next() {
                Some("take_always") => Holding::Takes,
                Some("take_on_success") => Holding::TakesOnSuccess,
                _ => Holding::Keeps,
            };
            two(
                Op::Other,
                Gives::Trivial,
                (Access::READ, Role::Use, source),
                (Access::WRITE, Role::Use, Holding::FillsOnEdge(0)),
            )
        }
        "inject_enum_addr" => {
            one(Op::Other, Gives::Trivial, (Access::WRITE, Role::Use, Holding::Tags))
        }
        "deinit_existential_addr" => {
            one(Op::Other, Gives::Trivial, (Access::WRITE, Role::Use, Holding::Blurs))
        }
        "switch_enum_addr" => {
            one(Op::Other, Gives::Trivial, (Access::READ, Role::Use, Holding::Switches))
        }

        "struct_element_addr" | "tuple_element_addr" => {
            one(field(Step::Member), Gives::Address, PROJECTS)
        }
        "init_enum_data_addr"
        | "unchecked_take_enum_data_addr"
        | "init_existential_addr"
        | "open_existential_addr" => one(field(Step::Payload), Gives::Address, PROJECTS),
        "ref_element_addr" | "project_box" => one(field(Step::Pointee), Gives::Address, PROJECTS),
        "ref_tail_addr"
        | "project_existential_box"
        | "open_existential_box"
        | "unchecked_addr_cast"
        | "index_addr"
        | "tail_addr"
        | "vector_base_addr"
        | "tuple_pack_element_addr"
        | "project_block_storage"
        | "moveonlywrapper_to_copyable_addr"
        | "copyable_to_moveonlywrapper_addr" => one(
            Op::Offset { bytes: None },
            Gives::Address,
            (Access::FLOW, Role::Project, Holding::Unknown),
        ),
        "begin_access" => one(Op::Cast, Gives::Address, PROJECTS),
        "end_access" => {
            one(Op::Hint, Gives::Trivial, (Access::SUBJECT, Role::Use, Holding::Ignores))
        }
        "global_addr" | "pack_element_get" => none(Op::Other, Gives::Address),
        "pointer_to_address" => {
            one(Op::Other, Gives::Address, (Access::FLOW, Role::Use, Holding::Unknown))
        }
        "address_to_pointer"
        | "ref_to_raw_pointer"
        | "ref_to_unmanaged"
        | "unchecked_trivial_bit_cast"
        | "bridge_object_to_word" => {
            one(Op::Other, Gives::Trivial, (Access::FLOW, Role::Leak, Holding::Unknown))
        }
        "raw_pointer_to_ref"
        | "unmanaged_to_ref"
        | "unchecked_bitwise_cast"
        | "ref_to_unowned"
        | "unowned_to_ref" => {
            one(Op::Other, Gives::Unowned, (Access::FLOW, Role::Leak, Holding::Unknown))
        }
        "global_value" | "objc_protocol" => none(Op::Other, Gives::Unclear),
        "bind_memory"
        | "rebind_memory"
        | "mark_function_escape"
        | "mark_dependence_addr"
        | "pack_element_set"
        | "get_async_continuation"
        | "get_async_continuation_addr"
        | "await_async_continuation"
        | "dynamic_method_br"
        | "unmanaged_retain_value"
        | "unmanaged_release_value"
        | "unmanaged_autorelease_value"
        | "mark_unresolved_move_addr" => all(Op::Other, Gives::Trivial, LEAKS),

        "copy_value" | "explicit_copy_value" => {
            one(Op::Retain, Gives::Owned, (Access::FLOW, Role::Use, Holding::Unknown))
        }
        "strong_retain" | "retain_value" | "unowned_retain" | "strong_retain_unowned" => {
            one(Op::Retain, Gives::Trivial, (NONE, Role::Unknown, Holding::Unknown))
        }
        "strong_copy_unmanaged_value"
        | "strong_copy_unowned_value"
        | "strong_copy_weak_value"
        | "unowned_copy_value"
        | "weak_copy_value"
        | "copy_block" => one(Op::Other, Gives::Owned, (Access::FLOW, Role::Use, Holding::Unknown)),
        "destroy_value" => {
            one(Op::Release, Gives::Trivial, (READ_WRITE, Role::Destroy, Holding::Unknown))
        }
        "strong_release" | "release_value" | "unowned_release" => {
            one(Op::Release, Gives::Trivial, (READ_WRITE, Role::Unknown, Holding::Unknown))
        }
        "end_lifetime" | "destroy_not_escaped_closure" => {
            one(Op::Other, Gives::Trivial, (NONE, Role::Consume, Holding::Unknown))
        }
        "begin_borrow" => {
            one(Op::Cast, Gives::Scope, (Access::FLOW, Role::Borrow, Holding::Unknown))
        }
        "end_borrow" => {
            one(Op::Hint, Gives::Trivial, (Access::SUBJECT, Role::EndBorrow, Holding::Ignores))
        }
        "borrowed" => Shape {
            others: (NONE, Role::Borrow, Holding::Ignores),
            ..one(Op::Cast, Gives::Same, (Access::FLOW, Role::Rename, Holding::Unknown))
        },
        "move_value" | "end_cow_mutation" | "end_init_let_ref" | "begin_dealloc_ref"
        | "drop_deinit" => one(Op::Cast, Gives::Same, CONSUMES),
        "mark_dependence" => {
            two(Op::Cast, Gives::Same, CONSUMES, (Access::FLOW, Role::Leak, Holding::Unknown))
        }
        "mark_uninitialized"
        | "mark_unresolved_non_copyable_value"
        | "mark_unresolved_reference_binding"
        | "copyable_to_moveonlywrapper"
        | "moveonlywrapper_to_copyable"
        | "moveonlywrapper_to_copyable_box"
        | "ref_to_bridge_object" => one(Op::Other, Gives::Same, CONSUMES),
        "upcast" | "unchecked_ref_cast" | "convert_function" => {
            one(Op::Cast, Gives::Same, FORWARDS)
        }
        "unconditional_checked_cast" => one(Op::Other, Gives::Same, CONSUMES),
        "open_existential_ref" | "init_existential_ref" | "bridge_object_to_ref" => {
            one(Op::Other, Gives::Same, FORWARDS)
        }
        "convert_escape_to_noescape" => {
            one(Op::Cast, Gives::Owned, (Access::FLOW, Role::Leak, Holding::Unknown))
        }
        "struct" | "tuple" | "enum" => all(Op::Pack, Gives::Same, FORWARDS),
        "destructure_struct"
        | "destructure_tuple"
        | "unchecked_enum_data"
        | "unchecked_value_cast" => one(Op::Other, Gives::Parts, FORWARDS),
        "struct_extract" | "tuple_extract" | "function_extract_isolation" => {
            one(Op::Other, Gives::Parts, PROJECTS)
        }
        "begin_cow_mutation" => one(Op::Unshare, Gives::Owned, CONSUMES),
        "keypath" => all(Op::Other, Gives::Owned, WORST),
        "unchecked_ownership_conversion" if rest.ends_with("@guaranteed to @owned") => {
            one(Op::Cast, Gives::Owned, (Access::FLOW, Role::Leak, Holding::Unknown))
        }
        "unchecked_ownership_conversion"
        | "tuple_addr_constructor"
        | "assign_by_wrapper"
        | "assign_or_init"
        | "return_borrow" => all(Op::Other, Gives::Unclear, WORST),

        // A checked cast may wrap or unwrap what can be `AnyObject`, which it cannot do to a borrowed value.
        "checked_cast_br" => {
            one(Op::Other, Gives::Trivial, (NONE, Role::Consume, Holding::Unknown))
        }
        "switch_enum" => one(Op::Other, Gives::Trivial, (NONE, Role::Forward, Holding::Unknown)),
        "cond_br" => one(Op::Branch, Gives::Trivial, INERT),
        "return" => {
            one(Op::Return, Gives::Trivial, (Access::CAPTURE, Role::Consume, Holding::Unknown))
        }
        "throw" => {
            one(Op::Other, Gives::Trivial, (Access::CAPTURE, Role::Consume, Holding::Unknown))
        }
        "yield" => all(Op::Other, Gives::Trivial, WORST),
        "unreachable" => none(Op::Unreachable, Gives::Trivial),
        _ => all(Op::Other, Gives::Unknown, WORST),
    };
    // An explicit kind of forwarding overrides what the operands say.
    if matches!(shape.first.1, Role::Forward | Role::Project) && rest.contains("forwarding: ") {
        Shape { gives: Gives::Unclear, first: WORST, others: WORST, ..shape }
    } else {
        shape
    }
}
