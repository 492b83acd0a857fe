//! `new` and `delete`, and the parts of libstdc++ and libc++ that are compiled into the libraries.

use irdb_ir::Parameter::{Integer, Pointer};
use irdb_ir::names::without_generics;
use irdb_ir::{Allocator, Model, Parameter};

use crate::c::{MALLOC, allocation, deallocation};
use crate::{allocates_if, is_among, sized};

const STRING_METHODS: &str = "_M_create _M_append _M_assign _M_mutate _M_replace _M_replace_aux
    _M_construct _M_construct_aux _M_construct_aux_2 _S_create _S_construct _M_clone _M_leak_hard
    __grow_by __grow_by_and_replace __grow_by_without_replace __init __init_copy_ctor_external
    __assign_external __assign_no_alias append assign insert replace push_back reserve resize
    shrink_to_fit substr operator+= operator=";

const STRING_STREAMS: &str = "basic_stringbuf basic_stringstream basic_ostringstream
    basic_istringstream";

const FILE_STREAMS: &str = "basic_filebuf basic_fstream basic_ifstream basic_ofstream";

const PATH_METHODS: &str = "_M_split_cmpts _M_append _M_concat operator/= operator+= parent_path
    relative_path replace_filename replace_extension lexically_normal lexically_relative
    lexically_proximate";

/// They copy their message.
const ERRORS: &str = "runtime_error logic_error invalid_argument out_of_range length_error
    domain_error range_error overflow_error underflow_error system_error";

const FUNCTIONS: &str = "to_string to_wstring getline operator+ _M_start_thread _M_split_cmpts
    current_path absolute canonical temp_directory_path";

pub fn row(symbol: &[u8]) -> Option<Model> {
    match symbol {
        [b'_', b'Z', b'n', b'w' | b'a', b'm' | b'j' | b'y', rest @ ..] => operator_new(rest),
        [b'_', b'Z', b'd', b'l' | b'a', b'P', b'v', rest @ ..] => operator_delete(rest),
        // The same operators in Microsoft's mangling.
        b"??2@YAPEAX_K@Z" | b"??_U@YAPEAX_K@Z" => Some(allocation(MALLOC, &[Integer])),
        b"??3@YAXPEAX@Z" | b"??_V@YAXPEAX@Z" => Some(deallocation(&[Pointer])),
        b"??3@YAXPEAX_K@Z" | b"??_V@YAXPEAX_K@Z" => Some(deallocation(&[Pointer, Integer])),
        _ => None,
    }
}

/// The global `operator new` and `new[]`, by their mangled parameters after the size. Placement
/// forms are not allocators.
fn operator_new(parameters: &[u8]) -> Option<Model> {
    const ALIGNED: Allocator = Allocator { alignment: Some(1), ..MALLOC };
    Some(match parameters {
        b"" => allocation(MALLOC, &[Integer]),
        b"RKSt9nothrow_t" => allocation(MALLOC, &[Integer, Pointer]),
        b"St11align_val_t" => allocation(ALIGNED, &[Integer, Integer]),
        b"St11align_val_tRKSt9nothrow_t" => allocation(ALIGNED, &[Integer, Integer, Pointer]),
        _ => return None,
    })
}

/// The global `operator delete` and `delete[]`, by their mangled parameters after the pointer.
fn operator_delete(parameters: &[u8]) -> Option<Model> {
    let params: &[Parameter] = match parameters {
        b"" => &[Pointer],
        [b'm' | b'j' | b'y'] | b"St11align_val_t" => &[Pointer, Integer],
        [b'm' | b'j' | b'y', rest @ ..] if rest == b"St11align_val_t" => {
            &[Pointer, Integer, Integer]
        }
        b"RKSt9nothrow_t" => &[Pointer, Pointer],
        b"St11align_val_tRKSt9nothrow_t" => &[Pointer, Integer, Pointer],
        _ => return None,
    };
    Some(deallocation(params))
}

pub fn rule(symbol: &str) -> Option<Model> {
    // The forms of `operator new` that have no row.
    if let [b'_', b'Z', b'n', b'w' | b'a', _, rest @ ..] = symbol.as_bytes() {
        let is_placement = rest == b"Pv";
        return if is_placement { None } else { Some(sized(0)) };
    }
    if symbol.starts_with("??2@YA") || symbol.starts_with("??_U@YA") {
        return Some(sized(0));
    }
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let full = cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()?;
    let plain = without_generics(&full).replace("[abi:cxx11]", "");
    let (path, parameters) = plain.strip_prefix("std::")?.split_once('(')?;
    let mut parts = path.rsplit("::");
    let method = parts.next()?.trim();
    let class = parts.next().unwrap_or("");

    let is_constructor = method == class;
    let only_moves = parameters.contains("&&");
    let takes_text = parameters.contains("char") || parameters.contains("string");
    allocates_if(match class {
        "basic_string" | "string" if is_constructor => takes_text && !only_moves,
        "basic_string" | "string" => is_among(method, STRING_METHODS) && !only_moves,
        _ if is_among(class, STRING_STREAMS) => {
            is_among(method, "str overflow") || is_constructor && takes_text && !only_moves
        }
        _ if is_among(class, FILE_STREAMS) => method == "open" || is_constructor && takes_text,
        _ if is_among(class, ERRORS) => is_constructor && takes_text,
        "path" => is_among(method, PATH_METHODS),
        _ => is_among(method, FUNCTIONS) || method == "operator>>" && parameters.contains("string"),
    })
}
