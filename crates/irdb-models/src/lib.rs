//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! The table of library models: what the functions of standard libraries and runtimes do.
//!
//! Each language's file has *rows*, which go by the exact symbol, and *rules*, which go by a prefix
//! or by the demangled name. Lowering asks about every call, so it reads only rows. A rule can
//! match the wrong function, so its model is never more than [guessed](irdb_ir::Trust::Guessed).

mod c;
mod cpp;
mod julia;
mod rust;
mod swift;

pub use cpp::standard_member;
use irdb_ir::{Allocator, ArgumentUse, Control, LibraryResult, Model};

/// A function that an attribute marks as an allocator. Many such end the program if they fail.
pub const DECLARED_ALLOCATOR: Model =
    Model::likely(&[ArgumentUse::Unknown], LibraryResult::FreshOrThrows);

const ALLOCATES: Model = Model::UNKNOWN.allocating(Allocator::ANY);
const EXITS: Model = Model { control: Control::Exits, ..Model::UNKNOWN };
const RETURNS_TWICE: Model = Model { control: Control::ReturnsTwice, ..Model::UNKNOWN };

/// The row for exactly this symbol. This is quick, and demangles nothing.
pub fn row(symbol: &[u8]) -> Option<Model> {
    match symbol {
        [b'_', b'Z', ..] | [b'?', ..] => cpp::row(symbol),
        [b'j', b'u', b'l', b'i', b'a', b'.', name @ ..] => julia::row(name),
        [b'i', b'j', b'l', b'_', name @ ..] => julia::runtime_row(name),
        [b's', b'w', b'i', b'f', b't', b'_', name @ ..] => swift::row(name),
        _ => c::row(symbol),
    }
}

/// A symbol's row, or else what a rule makes of it.
pub fn model(symbol: &str) -> Option<Model> {
    // A leading `\01` only tells LLVM to add no prefix.
    let symbol = symbol.strip_prefix("\u{1}_").unwrap_or(symbol);
    without_demangling(symbol).or_else(|| rule(symbol))
}

/// Whether [`model`] says [`Control::Exits`]. Each panic asks this, so it demangles nothing.
pub fn exits(symbol: &str) -> bool {
    without_demangling(symbol).is_some_and(|model| model.control == Control::Exits)
}

fn without_demangling(symbol: &str) -> Option<Model> {
    let is_mangled_exit = symbol.contains("3std7process4exit") || symbol.starts_with("$sSo4exit");
    if is_mangled_exit { Some(EXITS) } else { row(symbol.as_bytes()) }
}

fn rule(symbol: &str) -> Option<Model> {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        // Rust's older mangling is also valid C++, but ends in a hash.
        let path = format!("{name:#}");
        if symbol.starts_with("_R") || path != name.to_string() {
            return rust::rule(&path);
        }
    }
    if symbol.starts_with("_Z") || symbol.starts_with('?') {
        return cpp::rule(symbol);
    }
    c::rule(symbol)
        .or_else(|| rust::allocator(symbol))
        .or_else(|| julia::rule(symbol))
        .or_else(|| swift::rule(symbol))
}

/// A guess at an allocator whose nth argument is the size.
const fn sized(nth: u8) -> Model {
    Model::UNKNOWN.allocating(Allocator::sized(nth))
}

fn allocates_if(holds: bool) -> Option<Model> {
    holds.then_some(ALLOCATES)
}

/// Whether `word` is in a list that white space separates.
fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

#[cfg(test)]
mod tests {
    use irdb_ir::Trust;

    use super::{exits, model, row};

    fn allocates(symbol: &str) -> bool {
        model(symbol).is_some_and(|model| model.allocator.is_some())
    }

    #[test]
    fn a_namesake_is_only_a_guess() {
        assert!(matches!(row(b"malloc").unwrap().trust, Trust::Certain { .. }));
        assert_eq!(row(b"g_malloc"), None);
        let namesake = model("g_malloc").unwrap();
        assert_eq!(namesake.trust, Trust::Guessed);
        assert_eq!(namesake.allocator.unwrap().size, [Some(0), None]);
    }

    #[test]
    fn knows_the_exits_of_each_language() {
        for symbol in ["_Exit", "_ZN3std7process4exit17h0123456789abcdefE", "$sSo4exitys5NeverOF"] {
            assert!(exits(symbol), "{symbol}");
        }
        assert!(!exits("abort") && !exits("g_exit"));
    }

    #[test]
    fn knows_what_allocates_in_each_language() {
        for symbol in [
            "strdup",
            "_rjem_realloc",
            "_Znwm",
            "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_appendEPKcm",
            "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1ERKS4_",
            "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE9push_backEc",
            "_ZNKSt10filesystem7__cxx114path16lexically_normalEv",
            "_ZN5alloc3fmt6format12format_inner17h0123456789abcdefE",
            "_RNvNtNtCslNYArtu3iFV_5alloc3fmt6format12format_inner",
            "_ZN60_$LT$alloc..string..String$u20$as$u20$core..clone..Clone$GT$5clone17h0123456789abcdefE",
            "_ZN5alloc3str21_$LT$impl$u20$str$GT$12to_lowercase17h0123456789abcdefE",
            "_ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$8grow_one17h0123456789abcdefE",
            "_RNvCsfLfy6EI15iL_7___rustc14___rust_realloc",
            "ijl_box_int64",
            "swift_allocBox",
            "$sSa6appendyyxnF",
        ] {
            assert!(allocates(symbol), "{symbol}");
        }
    }

    #[test]
    fn leaves_out_what_only_reads_moves_or_frees() {
        for symbol in [
            "free",
            "strlen",
            "_ZnwmPv",
            "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEcm",
            "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1EOS4_",
            "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1Ev",
            "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev",
            "_ZN5alloc5alloc18handle_alloc_error17h0123456789abcdefE",
            "_ZN5alloc3vec16Vec$LT$T$C$A$GT$6remove13assert_failed17h0123456789abcdefE",
            "_ZN4core3str8converts9from_utf817h0123456789abcdefE",
            "ijl_box_int8",
        ] {
            assert!(!allocates(symbol), "{symbol}");
        }
    }
}
