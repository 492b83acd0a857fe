//! Julia's runtime. Since 1.8 its names start with `ijl_`, and a few still with `jl_`.

use irdb_ir::Parameter::{Integer, Pointer};
use irdb_ir::{Allocator, Contents, Model, Operation, Region};

use crate::{RETURNS_TWICE, allocates_if, is_among, sized};

const ALLOCATING: &str = "new_struct new_structv new_structt new_struct_uninit new_bits new_array
    new_task f_tuple f_svec f_memorynew f__expr array_copy array_grow_end array_grow_beg
    array_grow_at array_sizehint array_to_string genericmemory_copy genericmemory_copy_slice
    genericmemory_to_string pchar_to_string cstr_to_string string_to_array string_to_genericmemory
    eqtable_put idtable_rehash copy_ast gc_new_weakref_th";

/// These box what they read, if it is stored inline.
const BOXING: &str = "get_nth_field get_nth_field_checked get_field f_getfield f_swapfield
    f_modifyfield f_replacefield memoryrefget f_memoryrefget arrayref f_arrayref atomic_new_bits";

/// The compiler's intrinsics. `name` is without its `julia.`.
pub fn row(name: &[u8]) -> Option<Model> {
    const OBJECT: Allocator =
        Allocator { region: Region::Collected, ..Allocator::sized(1).holding(Contents::Unwritten) };
    Some(match name {
        b"gc_alloc_obj" => Model::UNKNOWN
            .allocating(OBJECT)
            .certain(Operation::Allocate, &[Pointer, Integer, Pointer]),
        b"gc_alloc_bytes" => sized(1),
        b"write_barrier" => Model::UNKNOWN.certain(Operation::WriteBarrier, &[Pointer]),
        b"except_enter" => RETURNS_TWICE,
        _ => return None,
    })
}

/// What optimized code calls in place of `gc_alloc_obj`. `name` is without its `ijl_`.
///
/// The code writes the object's type just before it, so no rewrite may touch it.
pub fn runtime_row(name: &[u8]) -> Option<Model> {
    const fn object(size: u8) -> Model {
        Model::UNKNOWN.allocating(Allocator { region: Region::Observed, ..Allocator::sized(size) })
    }
    Some(match name {
        b"gc_small_alloc" | b"gc_pool_alloc_instrumented" => {
            object(2).certain(Operation::Allocate, &[Pointer, Integer, Integer, Integer])
        }
        b"gc_big_alloc" | b"gc_big_alloc_instrumented" => {
            object(1).certain(Operation::Allocate, &[Pointer, Integer, Integer])
        }
        _ => return None,
    })
}

pub fn rule(symbol: &str) -> Option<Model> {
    // A call into the runtime library may go through a stub such as `jlplt_ijl_alloc_string_12`.
    let symbol = match symbol.strip_prefix("jlplt_") {
        Some(stub) => stub.trim_end_matches("_got").rsplit_once('_')?.0,
        None => symbol,
    };
    let name = symbol.strip_prefix("ijl_").or(symbol.strip_prefix("jl_"))?;
    match name.trim_end_matches("_instrumented") {
        "gc_small_alloc" | "gc_pool_alloc" => Some(sized(2)),
        "gc_big_alloc" | "gc_alloc" | "gc_alloc_typed" | "alloc_genericmemory_unchecked" => {
            Some(sized(1))
        }
        "gc_managed_malloc" | "gc_counted_malloc" => Some(sized(0)),
        // Every value of these types has a box already.
        "box_bool" | "box_int8" | "box_uint8" => None,
        _ => allocates_if(
            name.starts_with("box_")
                || name.starts_with("alloc_")
                || is_among(name, ALLOCATING)
                || is_among(name, BOXING),
        ),
    }
}
