//! What a function's name and text say about where it comes from.

use cpp_demangle::{DemangleOptions, Symbol};
use irdb_ir::names::without_generics;
use memchr::memmem;

/// A C++ name without its result, parameters and template arguments.
pub fn brief_name(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") || rust_name(symbol).is_some() {
        return None;
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let name = Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()?;
    Some(without_generics(&name).trim_end().replace("(anonymous namespace)::", ""))
}

/// Whether a symbol is one that rustc, swiftc or Julia makes, or one of their runtimes'.
pub fn is_of_safe_language(name: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 11] = [
        b"$s", b"$S", b"swift_", b"__swift", b"__rust_", b"julia_", b"julia.", b"japi1_",
        b"japi3_", b"jfptr_", b"ijl_",
    ];
    match name {
        [b'_', b'R', b'N' | b'I', ..] => true,
        // Rust's older scheme is C++'s, with a last part of `h` and a hash.
        [b'_', b'Z', b'N', rest @ ..] => {
            let end = rest.iter().rposition(|&byte| byte == b'E').unwrap_or(0);
            end >= 19 && rest[end - 19..].starts_with(b"17h")
        }
        _ => PREFIXES.iter().any(|prefix| name.starts_with(prefix)),
    }
}

/// Rust's older scheme is C++'s with a hash at the end, so its demangler takes some C++ names too.
fn rust_name(symbol: &str) -> Option<String> {
    if !is_of_safe_language(symbol.as_bytes()) {
        return None;
    }
    Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?))
}

pub fn is_standard(symbol: &str) -> bool {
    if let Some(name) = rust_name(symbol) {
        return is_standard_rust(&name);
    }
    // C and C++ reserve names with two underscores for the implementation.
    let name = brief_name(symbol).unwrap_or_else(|| symbol.into());
    ["std::", "__", "$ss", "$sS"].iter().any(|prefix| name.starts_with(prefix))
}

fn is_standard_rust(name: &str) -> bool {
    let is_in_std =
        |path: &str| ["core::", "alloc::", "std::", "__rust"].iter().any(|to| path.starts_with(to));
    let Some(qualified) = name.strip_prefix('<') else { return is_in_std(name) };
    // In `<Type as Trait>::method`, the crate of either may have written the method.
    let (ty, implemented) = qualified.split_once(" as ").unwrap_or((qualified, "core::"));
    let head = ty.split(['<', '>']).next().unwrap_or(ty);
    let head = head.rsplit([' ', '&', '[', '(']).next().unwrap_or(head);
    is_in_std(implemented) && (is_in_std(head) || !head.contains("::"))
}

pub fn is_destructor(symbol: &str) -> bool {
    const RUST: [&str; 4] = ["drop_in_place", "3ptr9drop_glue", "..Drop$GT$4drop", "4Drop4drop"];
    if RUST.iter().any(|part| symbol.contains(part)) {
        return true;
    }
    if symbol.starts_with("$s") {
        return SWIFT_DESTRUCTORS.iter().any(|end| symbol.ends_with(end));
    }
    // Most names are ruled out without demangling them.
    ["D0", "D1", "D2"].iter().any(|kind| symbol.contains(kind))
        && brief_name(symbol).is_some_and(|name| name.contains("::~"))
}

/// A `deinit`, one that also frees, and an outlined destroy.
const SWIFT_DESTRUCTORS: [&str; 3] = ["fd", "fD", "WOh"];

/// Front ends seldom mark a tail call, and only SROA names a value after itself.
pub fn is_past_optimizer(function: &[u8]) -> bool {
    memmem::find(function, b" tail call ").is_some() || memmem::find(function, b".sroa.").is_some()
}
