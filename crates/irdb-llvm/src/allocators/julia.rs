//! Julia's runtime. Since 1.8 its names start with `ijl_`, and a few still with `jl_`.

use irdb_ir::KnownFunction;

use super::{allocates_if, is_among, sized};

const ALLOCATING: &str = "new_struct new_structv new_structt new_struct_uninit new_bits new_array
    new_task f_tuple f_svec f_memorynew f__expr array_copy array_grow_end array_grow_beg
    array_grow_at array_sizehint array_to_string genericmemory_copy genericmemory_copy_slice
    genericmemory_to_string pchar_to_string cstr_to_string string_to_array string_to_genericmemory
    eqtable_put idtable_rehash copy_ast gc_new_weakref_th";

pub fn known(symbol: &str) -> Option<KnownFunction> {
    if symbol == "julia.gc_alloc_bytes" {
        return sized(1);
    }
    // A call into the runtime library may go through a stub such as `jlplt_ijl_alloc_string_12`.
    let symbol = match symbol.strip_prefix("jlplt_") {
        Some(stub) => stub.trim_end_matches("_got").rsplit_once('_')?.0,
        None => symbol,
    };
    let name = symbol.strip_prefix("ijl_").or(symbol.strip_prefix("jl_"))?;
    match name.trim_end_matches("_instrumented") {
        "gc_small_alloc" | "gc_pool_alloc" => sized(2),
        "gc_big_alloc" | "gc_alloc" | "gc_alloc_typed" | "alloc_genericmemory_unchecked" => {
            sized(1)
        }
        "gc_managed_malloc" | "gc_counted_malloc" => sized(0),
        // Every value of these types has a box already.
        "box_bool" | "box_int8" | "box_uint8" => None,
        _ => allocates_if(
            name.starts_with("box_") || name.starts_with("alloc_") || is_among(name, ALLOCATING),
        ),
    }
}
