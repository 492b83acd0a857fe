//! Swift's runtime and standard library, in SIL and in LLVM IR alike.
//!
//! The library's functions go by their mangled names, since LLVM IR has no others: `$sSa6appendyyxnF` is `Sa`, which
//! stands for `Array`, and then the name `append` behind its length.

use irdb_ir::Operation::{Allocate, Release, Retain};
use irdb_ir::Parameter::{Integer, Pointer};
use irdb_ir::{Allocator, Model, Region};

use crate::{ALLOCATES, allocates_if, is_among, sized};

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

/// The runtime. `name` is without its `swift_`.
pub fn row(name: &[u8]) -> Option<Model> {
    const OBJECT: Allocator = Allocator { region: Region::Observed, ..Allocator::sized(1) };
    Some(match name {
        b"allocObject" => {
            Model::UNKNOWN.allocating(OBJECT).certain(Allocate, &[Pointer, Integer, Integer])
        }
        b"retain"
        | b"nonatomic_retain"
        | b"bridgeObjectRetain"
        | b"unknownObjectRetain"
        | b"errorRetain" => Model::UNKNOWN.certain(Retain, &[Pointer]),
        b"retain_n" | b"bridgeObjectRetain_n" => {
            Model::UNKNOWN.certain(Retain, &[Pointer, Integer])
        }
        b"release" | b"nonatomic_release" | b"bridgeObjectRelease" | b"unknownObjectRelease" => {
            Model::UNKNOWN.certain(Release, &[Pointer])
        }
        b"release_n" | b"bridgeObjectRelease_n" => {
            Model::UNKNOWN.certain(Release, &[Pointer, Integer])
        }
        b"slowAlloc" => sized(0),
        b"bufferAllocate" => sized(1),
        b"allocBox" | b"makeBoxUnique" | b"getKeyPath" | b"task_create" | b"continuation_init" => {
            ALLOCATES
        }
        _ => return None,
    })
}

pub fn rule(symbol: &str) -> Option<Model> {
    let is_objective_c = matches!(symbol, "objc_allocWithZone" | "objc_alloc" | "_Block_copy");
    allocates_if(is_objective_c || allocates(symbol))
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
