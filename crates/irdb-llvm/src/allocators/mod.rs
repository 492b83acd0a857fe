//! The functions of standard libraries and runtimes that allocate, and whose IR is never at hand.
//!
//! Only costs use these. A wrong entry makes a wrong row in a ranking, and never a wrong rewrite.

mod c;
mod cpp;
mod julia;
mod rust;

use irdb_ir::KnownFunction;

pub fn known_function(symbol: &str) -> Option<KnownFunction> {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        // Rust's older mangling is also valid C++, but ends in a hash.
        let path = format!("{name:#}");
        if symbol.starts_with("_R") || path != name.to_string() {
            return rust::known(&path);
        }
    }
    if symbol.starts_with("_Z") {
        return cpp::known(symbol);
    }
    // A leading `\01` only tells LLVM to add no prefix.
    let symbol = symbol.strip_prefix("\u{1}_").unwrap_or(symbol);
    c::known(symbol).or_else(|| rust::allocator(symbol)).or_else(|| julia::known(symbol))
}

pub fn is_exit(symbol: &str) -> bool {
    matches!(symbol, "exit" | "_exit" | "_Exit" | "quick_exit" | "pthread_exit")
        || symbol.contains("3std7process4exit")
}

/// An allocator whose nth argument is the size.
fn sized(nth: u8) -> Option<KnownFunction> {
    Some(KnownFunction::Allocator { size: [Some(nth), None] })
}

fn allocates_if(holds: bool) -> Option<KnownFunction> {
    if holds { Some(KnownFunction::Allocates) } else { None }
}

/// Whether `word` is in a list that white space separates.
fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// The text without any `<..>`.
fn without_generics(text: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0usize;
    let mut previous = ' ';
    for character in text.chars() {
        match character {
            '<' => depth += 1,
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
        previous = character;
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::known_function;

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
        ] {
            assert!(known_function(symbol).is_some(), "{symbol}");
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
            assert_eq!(known_function(symbol), None, "{symbol}");
        }
    }
}
