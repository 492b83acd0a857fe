//! What each instruction does to memory and to lifetimes, going by its own text.

use irdb_ir::{
    Access, Allocation, Body, Bulk, Call, Contents, DebugKind, Holding, Name, Op, Region, Role,
    Step, Strictness, Traits, Transfer,
};

use crate::statement::Statement;
use crate::text::{leading_name, split_flags};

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

/// What an instruction does with one operand.
#[derive(Clone, Copy)]
pub struct Usage {
    pub access: Access,
    pub role: Role,
    pub holding: Holding,
}

impl Usage {
    /// For what is meant to be a value. If it is an address, its contents are no longer known.
    pub const fn of_value(access: Access, role: Role) -> Self {
        Usage { access, role, holding: Holding::Unknown }
    }

    pub const fn of_memory(access: Access, holding: Holding) -> Self {
        Usage { access, role: Role::Use, holding }
    }

    pub const fn with_role(self, role: Role) -> Self {
        Usage { role, ..self }
    }
}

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

const NONE: Access = Access::empty();
const READ_WRITE: Access = Access::READ.union(Access::WRITE);
const TRANSFER: Transfer = Transfer { ty: Body::UNKNOWN_TYPE, strictness: Strictness::Plain };

const INERT: Usage = Usage::of_memory(NONE, Holding::Ignores);
const MENTIONS: Usage = INERT.with_role(Role::Ignore);
const CONCERNS: Usage = Usage::of_memory(Access::SUBJECT, Holding::Ignores);
pub const READS: Usage = Usage::of_memory(Access::READ, Holding::Keeps);
pub const MODIFIES: Usage = Usage::of_memory(READ_WRITE, Holding::Changes);
pub const TAKES: Usage = Usage::of_memory(Access::READ, Holding::Takes);
pub const FILLS: Usage = Usage::of_memory(Access::WRITE, Holding::Fills);
const ASSIGNS: Usage = Usage::of_memory(Access::WRITE, Holding::Changes);
const BLURS: Usage = Usage::of_memory(Access::WRITE, Holding::Blurs);
const FLOWS: Usage = Usage::of_value(Access::FLOW, Role::Use);
const FORWARDS: Usage = FLOWS.with_role(Role::Forward);
const CONSUMES: Usage = FLOWS.with_role(Role::Consume);
const BORROWS: Usage = FLOWS.with_role(Role::Borrow);
const ALIASES: Usage = FLOWS.with_role(Role::Leak);
const GIVES_AWAY: Usage = Usage::of_value(Access::CAPTURE, Role::Consume);
const PROJECTS: Usage = Usage::of_memory(Access::FLOW, Holding::Ignores).with_role(Role::Project);
const LEAKS: Usage = Usage::of_value(Access::WORST, Role::Leak);
pub const WORST: Usage = Usage::of_value(Access::WORST, Role::Unknown);

/// Whether a builtin only computes numbers from its operands.
fn is_pure_builtin(rest: &str) -> bool {
    const NUMBERS: [&str; 3] = ["Builtin.Int", "(Builtin.Int", "Builtin.FP"];
    let result = rest.rsplit_once(") : $").map_or("", |(_, ty)| ty);
    let touches_memory = ["ptrtoint", "atomic", "cmpxchg"].iter().any(|name| rest.contains(name));
    NUMBERS.iter().any(|number| result.starts_with(number)) && !touches_memory
        || rest.starts_with("\"willThrow")
}

/// Whether `partial_apply` has only flags that leave it an ordinary closure.
fn has_known_flags(closure: &Statement<'_>) -> bool {
    let mut flags = closure.flags().split(['[', ']', ' ']);
    flags.all(|flag| matches!(flag, "" | "callee_guaranteed" | "on_stack" | "isolated_any"))
}

pub fn shape(statement: &Statement<'_>) -> Shape {
    let Statement { opcode, rest, .. } = *statement;
    let flag = |flag: &str| statement.has_flag(flag);
    let none = |op, gives| Shape { op, gives, operands: 0, first: INERT, others: INERT };
    let one = |op, gives, first| Shape { op, gives, operands: 1, first, others: INERT };
    let two = |op, gives, first, others| Shape { op, gives, operands: 2, first, others };
    let all = |op, gives, usage| Shape { op, gives, operands: 0, first: usage, others: usage };
    let field = |step| Op::Field { step, name: Name::None };
    let alloc = |region, contents, gives| {
        let allocation = Allocation::new(region, contents, None, Body::UNKNOWN_TYPE);
        none(Op::Alloc(allocation.named(rest.contains(", name"))), gives)
    };
    let destination = || if rest.contains("[init") { FILLS } else { ASSIGNS };
    let shape = match opcode {
        "integer_literal"
        | "float_literal"
        | "string_literal"
        | "function_ref"
        | "dynamic_function_ref"
        | "prev_dynamic_function_ref"
        | "metatype"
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
        | "br"
        | "unwind"
        | "throw_addr"
        | "ignored_use"
        | "specify_test" => none(Op::Other, Gives::Trivial),
        "fix_lifetime" | "select_enum_addr" | "existential_metatype" | "value_metatype" => {
            one(Op::Other, Gives::Trivial, READS)
        }
        "is_unique" | "end_cow_mutation_addr" => one(Op::Other, Gives::Trivial, MODIFIES),
        "extend_lifetime" => one(Op::Hint, Gives::Trivial, CONCERNS.with_role(Role::Leak)),
        "thin_to_thick_function" | "index_raw_pointer" => all(Op::Other, Gives::Trivial, FLOWS),
        "debug_value" => all(Op::Debug(DebugKind::Value), Gives::Trivial, INERT),
        "builtin" if is_pure_builtin(rest) => {
            all(Op::Other, Gives::Trivial, Usage::of_value(Access::READ, Role::Use))
        }
        "builtin" => all(Op::Other, Gives::Unclear, WORST),
        // Its operand only says where an opened type comes from.
        "witness_method" => all(Op::Other, Gives::Trivial, MENTIONS),
        "apply" | "try_apply" | "begin_apply" => all(
            Op::Call(Call { callee: None, traits: Traits::empty(), arguments: 0 }),
            Gives::Call,
            WORST,
        ),
        "partial_apply" if has_known_flags(statement) => {
            all(Op::Closure { on_stack: flag("on_stack") }, Gives::Owned, WORST)
        }
        "partial_apply" => all(Op::Other, Gives::Unclear, WORST),
        "end_apply" | "abort_apply" => one(
            Op::Call(Call { callee: None, traits: Traits::empty(), arguments: 0 }),
            Gives::Unclear,
            INERT.with_role(Role::EndBorrow),
        ),

        "alloc_stack" if flag("non_nested") => none(Op::Other, Gives::Address),
        "alloc_stack" if flag("dynamic_lifetime") => {
            alloc(Region::Stack, Contents::Unknown, Gives::Address)
        }
        "alloc_stack" => alloc(Region::Stack, Contents::Unwritten, Gives::Address),
        "alloc_pack" | "alloc_pack_metadata" | "alloc_vector" => {
            alloc(Region::PinnedStack, Contents::Unknown, Gives::Address)
        }
        "alloc_box" => alloc(Region::Heap, Contents::Unwritten, Gives::Owned),
        "alloc_ref" | "alloc_ref_dynamic" if flag("stack") => {
            alloc(Region::PinnedStack, Contents::Unknown, Gives::Owned)
        }
        "alloc_ref" | "alloc_ref_dynamic" | "alloc_existential_box" => {
            alloc(Region::Observed, Contents::Unknown, Gives::Owned)
        }
        "dealloc_stack" | "dealloc_stack_ref" | "dealloc_pack" | "dealloc_pack_metadata" => one(
            Op::Free,
            Gives::Trivial,
            Usage::of_memory(Access::SUBJECT, Holding::Frees).with_role(Role::Ignore),
        ),
        "dealloc_box" | "dealloc_ref" | "dealloc_partial_ref" | "dealloc_existential_box" => {
            one(Op::Free, Gives::Trivial, Usage::of_value(Access::SUBJECT, Role::Consume))
        }

        "load" if flag("take") => one(Op::Load(TRANSFER), Gives::Owned, TAKES),
        "load" => {
            one(Op::Load(TRANSFER), if flag("copy") { Gives::Owned } else { Gives::Trivial }, READS)
        }
        "load_borrow" if flag("unchecked") => {
            one(Op::Load(TRANSFER), Gives::Scope, Usage::of_value(Access::READ, Role::Borrow))
        }
        "load_borrow" => one(Op::Load(TRANSFER), Gives::Scope, READS.with_role(Role::Borrow)),
        "store" if rest.contains("[trivial]") => {
            two(Op::Store(TRANSFER), Gives::Trivial, GIVES_AWAY.with_role(Role::Use), BLURS)
        }
        "store" => {
            let into = if rest.contains("[assign]") { ASSIGNS } else { FILLS };
            two(Op::Store(TRANSFER), Gives::Trivial, GIVES_AWAY, into)
        }
        "assign" => {
            let into = Usage::of_value(Access::WRITE, Role::Use);
            two(Op::Store(TRANSFER), Gives::Trivial, GIVES_AWAY, into)
        }
        "store_borrow" => {
            let into = Usage::of_memory(Access::FLOW | Access::WRITE, Holding::Lends);
            two(Op::Other, Gives::Scope, BORROWS, into.with_role(Role::Project))
        }
        "copy_addr" | "explicit_copy_addr" => two(
            Op::Copy(Bulk { bytes: None, strict: false }),
            Gives::Trivial,
            destination(),
            if flag("take") { TAKES } else { READS },
        ),
        "destroy_addr" => one(Op::Release, Gives::Trivial, TAKES),
        // Swift does not check what weak and unowned storage holds, so valid text may be lax about it.
        "load_weak" | "load_unowned" => {
            one(Op::Other, Gives::Owned, Usage::of_value(Access::READ, Role::Use))
        }
        "store_weak" | "store_unowned" => {
            two(Op::Other, Gives::Trivial, LEAKS, Usage::of_value(Access::WRITE, Role::Use))
        }
        "unconditional_checked_cast_addr" | "unchecked_ref_cast_addr" => {
            two(Op::Other, Gives::Trivial, TAKES, FILLS)
        }
        "checked_cast_addr_br" => {
            let source = match leading_name(split_flags(rest).1) {
                "take_always" => Holding::Takes,
                "take_on_success" => Holding::TakesOnSuccess,
                _ => Holding::Keeps,
            };
            two(
                Op::Other,
                Gives::Trivial,
                Usage::of_memory(Access::READ, source),
                Usage::of_memory(Access::WRITE, Holding::FillsOnEdge(0)),
            )
        }
        "inject_enum_addr" => {
            one(Op::Other, Gives::Trivial, Usage::of_memory(Access::WRITE, Holding::Tags))
        }
        "deinit_existential_addr" => one(Op::Other, Gives::Trivial, BLURS),
        "switch_enum_addr" => {
            one(Op::Other, Gives::Trivial, Usage::of_memory(Access::READ, Holding::Switches))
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
        | "copyable_to_moveonlywrapper_addr" => {
            one(Op::Offset { bytes: None }, Gives::Address, FLOWS.with_role(Role::Project))
        }
        "begin_access" => one(Op::Cast, Gives::Address, PROJECTS),
        "end_access" => one(Op::Hint, Gives::Trivial, CONCERNS),
        "global_addr" | "pack_element_get" => none(Op::Other, Gives::Address),
        "pointer_to_address" => one(Op::Other, Gives::Address, FLOWS),
        "address_to_pointer"
        | "ref_to_raw_pointer"
        | "ref_to_unmanaged"
        | "unchecked_trivial_bit_cast"
        | "bridge_object_to_word" => one(Op::Other, Gives::Trivial, ALIASES),
        "raw_pointer_to_ref"
        | "unmanaged_to_ref"
        | "unchecked_bitwise_cast"
        | "ref_to_unowned"
        | "unowned_to_ref" => one(Op::Other, Gives::Unowned, ALIASES),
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

        "copy_value" | "explicit_copy_value" => one(Op::Retain, Gives::Owned, FLOWS),
        "strong_retain" | "retain_value" | "unowned_retain" | "strong_retain_unowned" => {
            one(Op::Retain, Gives::Trivial, Usage::of_value(NONE, Role::Unknown))
        }
        "strong_copy_unmanaged_value"
        | "strong_copy_unowned_value"
        | "strong_copy_weak_value"
        | "copy_block" => one(Op::Other, Gives::Owned, FLOWS),
        "unowned_copy_value" | "weak_copy_value" => one(Op::Other, Gives::Owned, ALIASES),
        "destroy_value" => {
            one(Op::Release, Gives::Trivial, Usage::of_value(READ_WRITE, Role::Destroy))
        }
        "strong_release" | "release_value" | "unowned_release" => {
            one(Op::Release, Gives::Trivial, Usage::of_value(READ_WRITE, Role::Unknown))
        }
        "end_lifetime" | "destroy_not_escaped_closure" => {
            one(Op::Other, Gives::Trivial, Usage::of_value(NONE, Role::Consume))
        }
        "begin_borrow" => one(Op::Cast, Gives::Scope, BORROWS),
        "end_borrow" => one(Op::Hint, Gives::Trivial, CONCERNS.with_role(Role::EndBorrow)),
        "borrowed" => Shape {
            others: INERT.with_role(Role::Borrow),
            ..one(Op::Cast, Gives::Same, FLOWS.with_role(Role::Rename))
        },
        "move_value" if !flag("allows_diagnostics") && !flag("pointer_escape") => {
            one(Op::Cast, Gives::Same, FLOWS.with_role(Role::Move))
        }
        "move_value" | "end_cow_mutation" | "end_init_let_ref" | "drop_deinit" => {
            one(Op::Cast, Gives::Same, CONSUMES)
        }
        "begin_dealloc_ref" => Shape { others: MENTIONS, ..one(Op::Cast, Gives::Same, CONSUMES) },
        // What was wrapped, or is cast to, may be trivial.
        "moveonlywrapper_to_copyable" | "unconditional_checked_cast" => {
            one(Op::Other, Gives::Parts, CONSUMES)
        }
        "mark_dependence" => two(Op::Cast, Gives::Same, CONSUMES, ALIASES),
        "mark_uninitialized"
        | "mark_unresolved_non_copyable_value"
        | "mark_unresolved_reference_binding"
        | "copyable_to_moveonlywrapper"
        | "moveonlywrapper_to_copyable_box"
        | "ref_to_bridge_object" => one(Op::Other, Gives::Same, CONSUMES),
        "upcast" | "unchecked_ref_cast" | "convert_function" => {
            one(Op::Cast, Gives::Same, FORWARDS)
        }
        "open_existential_ref" | "init_existential_ref" | "bridge_object_to_ref" => {
            one(Op::Other, Gives::Same, FORWARDS)
        }
        "convert_escape_to_noescape" => one(Op::Cast, Gives::Owned, ALIASES),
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
            one(Op::Cast, Gives::Owned, ALIASES)
        }
        "unchecked_ownership_conversion"
        | "tuple_addr_constructor"
        | "assign_by_wrapper"
        | "assign_or_init"
        | "return_borrow" => all(Op::Other, Gives::Unclear, WORST),

        // A checked cast may wrap or unwrap what can be `AnyObject`, which it cannot do to a borrowed value.
        "checked_cast_br" => one(Op::Other, Gives::Trivial, Usage::of_value(NONE, Role::Consume)),
        "switch_enum" => one(
            Op::Other,
            Gives::Trivial,
            Usage::of_memory(NONE, Holding::Switches).with_role(Role::Forward),
        ),
        // The number may have been selected by an enum's case.
        "switch_value" => all(Op::Other, Gives::Trivial, Usage::of_memory(NONE, Holding::Switches)),
        "cond_br" => one(Op::Branch, Gives::Trivial, INERT),
        "return" => one(Op::Return, Gives::Trivial, GIVES_AWAY),
        "throw" => one(Op::Other, Gives::Trivial, GIVES_AWAY),
        "yield" => all(Op::Other, Gives::Trivial, WORST),
        "unreachable" => none(Op::Unreachable, Gives::Trivial),
        _ => all(Op::Other, Gives::Unknown, WORST),
    };
    // An explicit kind of forwarding overrides what the operands say.
    let may_forward = matches!(shape.first.role, Role::Forward | Role::Project | Role::Consume);
    if may_forward && rest.contains(", forwarding") {
        let holding = if opcode == "switch_enum" { Holding::Switches } else { Holding::Unknown };
        Shape { gives: Gives::Unclear, first: Usage { holding, ..WORST }, others: WORST, ..shape }
    } else {
        shape
    }
}
