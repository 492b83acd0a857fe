//! `new` and `delete`, and the parts of libstdc++ and libc++ that are compiled into the libraries.

use irdb_ir::ArgumentUse::{
    ChangesString, GrowsVector, Looks, Needs, ReservesVector, SetsString, Unknown,
};
use irdb_ir::LibraryResult::{Characters, First, FreshOrThrows, Plain, Repeatable};
use irdb_ir::Parameter::{Integer, Pointer};
use irdb_ir::names::without_generics;
use irdb_ir::{Allocator, Model, Parameter, Trust};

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
        b"??2@YAPEAX_K@Z" | b"??_U@YAPEAX_K@Z" => operator_new(b""),
        b"??3@YAXPEAX@Z" | b"??_V@YAXPEAX@Z" => Some(deallocation(&[Pointer])),
        b"??3@YAXPEAX_K@Z" | b"??_V@YAXPEAX_K@Z" => Some(deallocation(&[Pointer, Integer])),
        _ => None,
    }
}

/// The global `operator new` and `new[]`, by their mangled parameters after the size. Placement
/// forms are not allocators.
fn operator_new(parameters: &[u8]) -> Option<Model> {
    const ALIGNED: Allocator = Allocator { alignment: Some(1), ..MALLOC };
    let throwing = |model| Model { result: FreshOrThrows, ..model };
    Some(match parameters {
        b"" => throwing(allocation(MALLOC, &[Integer])),
        b"RKSt9nothrow_t" => allocation(MALLOC, &[Integer, Pointer]),
        b"St11align_val_t" => throwing(allocation(ALIGNED, &[Integer, Integer])),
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

/// A member of one of libstdc++'s classes, for which findings go by the model and not by a body.
pub fn standard_member(symbol: &[u8]) -> Option<Model> {
    let model = string_member(symbol).or_else(|| vector_member(symbol))?;
    Some(Model { trust: Trust::Stated, ..model })
}

/// The body moves the elements only if there is no room, which a caller can seldom tell.
fn vector_member(symbol: &[u8]) -> Option<Model> {
    let rest = std::str::from_utf8(symbol.strip_prefix(b"_ZNSt6vectorI")?).ok()?;
    // `vector<bool>` has another layout.
    if rest.starts_with('b') {
        None
    } else if rest.contains("E9push_backE") || rest.contains("E12emplace_backI") {
        Some(Model::likely(&[GrowsVector, Unknown], Plain))
    } else {
        rest.contains("E7reserveE").then_some(Model::likely(&[ReservesVector, Looks], Plain))
    }
}

/// A module has the bodies of these only when it is optimized.
fn string_member(symbol: &[u8]) -> Option<Model> {
    const CLASS: &[u8] = b"St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
    let nested = symbol.strip_prefix(b"_ZN")?;
    let member = nested.strip_prefix(b"K").unwrap_or(nested).strip_prefix(CLASS)?;
    let member = std::str::from_utf8(member).ok()?;
    let is_any = |list: &str| list.split_ascii_whitespace().any(|name| member.starts_with(name));
    let takes_characters = member.ends_with("EOS4_");
    let (arguments, result): (&[_], _) = if is_any("5c_str 4data cvSt17basic_string_view") {
        (&[Needs], Characters)
    } else if is_any("4sizeE 6lengthE 5emptyE 7compareE 4findE 5rfindE") {
        (&[Needs, Looks], Repeatable)
    } else if is_any("4swapE") || is_any("C1E C2E aS") && takes_characters {
        (&[SetsString], First)
    } else if is_any("C1 C2 6substrE 5clearE 8pop_backE") {
        (&[SetsString, Looks], First)
    } else if is_any("D1E D2E aS pL 6append 6assign 9push_backE 7reserveE") {
        (&[ChangesString, Looks], First)
    } else if is_any("ixE 2atE 4backE 5frontE 5beginE 3endE") {
        (&[Needs, Looks], Plain)
    } else {
        return None;
    };
    Some(Model::likely(arguments, result))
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
