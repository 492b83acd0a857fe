//! The functions of Swift's runtime and standard library that allocate, in SIL and in LLVM IR alike.
//!
//! They go by their mangled names, since LLVM IR has no others: `$sSa6appendyyxnF` is `Sa`, which
//! stands for `Array`, and then the name `append` behind its length.

use irdb_ir::KnownFunction;

/// How the symbols of the standard library and of Foundation start.
const LIBRARIES: [&str; 4] = ["$sS", "$ss", "$s10Foundation", "$s20FoundationEssentials"];

/// Names of methods and of first argument labels.
const ALLOCATING: &str = "append insert reserveCapacity replaceSubrange updateValue merge merging
    grow resize copy copyAndResize allocate create repeating joined sorted split shuffled
    lowercased uppercased description debugDescription describing reflecting decoding cString
    components replacingOccurrences union formUnion intersection subtracting mapValues
    arrayLiteral dictionaryLiteral uniqueKeysWithValues grouping minimumCapacity
    unsafeUninitializedCapacity base64Encoded base64EncodedString print debugPrint
    _print_unlocked _allocateUninitializedArray _allocateUninitialized
    _allocateBufferUninitialized _createNewBuffer _consumeAndCreateNew _copyToNewBuffer
    _copyToContiguousArray _makeMutableAndUnique _makeUniqueAndReserveCapacityIfNotUnique
    _reserveCapacityAssumingUniqueBuffer _uninitializedCount _fromUTF8Repairing _fromSubstring
    _uncheckedFromUTF8 _copying prepareForAppendInPlace appendInPlace appendLiteral";

/// These make an array, unless they are a lazy collection's or an optional's.
const EAGER: &str = "map flatMap compactMap filter";

pub fn known_function(symbol: &str) -> Option<KnownFunction> {
    let sized = |nth| Some(KnownFunction::Allocator { size: [Some(nth), None] });
    match symbol {
        "swift_slowAlloc" | "malloc" => sized(0),
        "swift_allocObject" | "swift_bufferAllocate" | "realloc" => sized(1),
        "swift_allocBox"
        | "swift_makeBoxUnique"
        | "swift_getKeyPath"
        | "swift_task_create"
        | "swift_continuation_init"
        | "objc_allocWithZone"
        | "objc_alloc"
        | "_Block_copy"
        | "calloc"
        | "strdup" => Some(KnownFunction::Allocates),
        _ if allocates(symbol) => Some(KnownFunction::Allocates),
        _ => None,
    }
}

fn allocates(symbol: &str) -> bool {
    /// A type, a nested type, and the method or label. Later names belong to parameters.
    const LEADING_NAMES: usize = 3;
    const WHOLE: [&str; 7] = [
        // String interpolation, whose `appendInterpolation` is mangled with a shared word.
        "$ss26DefaultStringInterpolationV06appendC0",
        // `Array.init(_:)` from a sequence, `+` and `+=`, and setting a key of a dictionary.
        "$sSaySayxGqd__c",
        "$sSa1poi",
        "$sSa2peoi",
        "$sSS1poi",
        "$sSS2peoi",
        "$sSDyq_Sgxcis",
    ];
    if WHOLE.iter().any(|start| symbol.starts_with(start)) {
        return true;
    }
    if let Some(imported) = symbol.strip_prefix("$sSo") {
        let name = names(imported).into_iter().next();
        return matches!(name, Some("malloc" | "calloc" | "realloc" | "strdup"));
    }
    if !LIBRARIES.iter().any(|start| symbol.starts_with(start)) {
        return false;
    }
    let is_eager = ["$sST", "$sSl", "$sSm", "$sSD", "$sSh", "$ss14_ArrayProtocol"]
        .iter()
        .any(|start| symbol.starts_with(start));
    let is_among = |name, list: &str| list.split_ascii_whitespace().any(|entry| entry == name);
    // These two work in place on bits.
    if symbol.contains("OptionSet") || symbol.contains("Hasher") {
        return false;
    }
    let mut leading = names(symbol).into_iter().filter(|name| !name.starts_with("Foundation"));
    let mut leading = leading.by_ref().take(LEADING_NAMES);
    leading.any(|name| is_among(name, ALLOCATING) || is_eager && is_among(name, EAGER))
}

/// The names that a symbol spells out behind their lengths.
fn names(mut rest: &str) -> Vec<&str> {
    let mut names = Vec::new();
    while let Some(start) = rest.find(|character: char| character.is_ascii_digit()) {
        let number = &rest[start..];
        let after = number.trim_start_matches(|character: char| character.is_ascii_digit());
        // In `S2a` the number repeats a standard type.
        let is_count = rest[..start].ends_with("$sS");
        let len = number[..number.len() - after.len()].parse().unwrap_or(0);
        rest = after;
        if let Some((name, later)) = after.split_at_checked(len)
            && !is_count
        {
            names.push(name);
            rest = later;
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::allocates;

    #[test]
    fn tells_growing_from_reading() {
        for symbol in [
            "$sSa6appendyyxnF",
            "$ss11_StringGutsV4growyySiF",
            "$sSTsE6sorted2bySay7ElementQzGSbAD_ADtKXE_tKF",
            "$ss27_allocateUninitializedArrayySayxG_BptBwlF",
            "$sSlsE3mapySayqd__Gqd__7ElementQzKXEKlF",
        ] {
            assert!(allocates(symbol), "{symbol}");
        }
        for symbol in [
            "$sSa5countSivg",
            "$sS2ayxGycfC",
            "$ss20LazySequenceProtocolPsE3mapys0a3MapB0Vy8ElementsQzqd__Gqd__7ElementQzclF",
            "$sSo25_swift_stdlib_malloc_sizeySiSVFTo",
            "$s4Mine6appendyyF",
        ] {
            assert!(!allocates(symbol), "{symbol}");
        }
    }
}
