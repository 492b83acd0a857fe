//! What a function's name and text say about where it comes from.

use memchr::memmem;

/// The module `Swift` is mangled as `s`, and its common types as `S` and a letter. An extension of
/// such a type counts too, whoever wrote it.
pub fn is_standard(symbol: &str) -> bool {
    const PREFIXES: [&str; 5] = ["$ss", "$sS", "$s10Foundation", "$s12_Concurrency", "swift_"];
    PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
}

/// A `deinit`, or one that also frees.
pub fn is_destructor(symbol: &str) -> bool {
    symbol.starts_with("$s") && (symbol.ends_with("fd") || symbol.ends_with("fD"))
}

/// The optimizer lists a function's effects, and ownership is dropped late in any pipeline.
pub fn is_past_optimizer(function: &[u8]) -> bool {
    memmem::find(function, b"\n[global:").is_some() || memmem::find(function, b"[ossa]").is_none()
}

/// The name of a public method of a common type: `append`, of `$sSa6appendyyxnF`.
pub fn standard_method(symbol: &str) -> Option<&str> {
    let member = symbol.strip_prefix("$sS")?.get(1..)?;
    let name = member.trim_start_matches(|character: char| character.is_ascii_digit());
    let len = &member[..member.len() - name.len()];
    // A leading zero means that words of the name are abbreviated.
    if len.starts_with('0') || name.starts_with('_') {
        return None;
    }
    let (name, rest) = name.split_at_checked(len.parse().ok()?)?;
    // Before an `E` stands the module of an extension.
    if rest.starts_with('E') { None } else { Some(name) }
}
