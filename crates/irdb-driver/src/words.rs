//! Numbers and facts in words, as the commands and the language server share them.

use irdb::facts::{
    Cost, CostEstimate, CostKind, Escape, Field, MemoryAccess, OwnershipKind, SroaCandidate,
    ValueOwnership, Written,
};
use serde::Serialize;

pub const KEEP_OWNERSHIP: &str =
    "swiftc keeps it with -emit-silgen, or -Xfrontend -sil-stop-optzns-before-lowering-ownership";

/// Each kind of cost under its name.
pub const COST_KINDS: [(&str, CostKind); 4] = [
    ("stack", CostKind::Stack),
    ("heap", CostKind::Heap),
    ("copy", CostKind::Copy),
    ("retain", CostKind::Retain),
];

/// `count` with the right form of `noun`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Three significant digits or the whole part, without an exponent where that is short enough.
pub fn short_number(number: f64) -> String {
    if (1e3..1e7).contains(&number) {
        return format!("{number:.0}");
    }
    let rounded: f64 = format!("{number:.2e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-3..1e7).contains(&rounded) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

pub fn percent(probability: f64) -> String {
    format!("{}%", short_number(probability * 100.0))
}

/// The word that JSON uses for a variant.
pub fn word(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}

/// Such as "in: %a %b".
pub fn values(label: &str, names: &[String]) -> String {
    let mut text = format!("{label}:");
    for name in names {
        text.extend([" %", name]);
    }
    text
}

/// Such as "used on lines 3, 7", or `None` if there are no lines.
pub fn on_lines(lead: &str, lines: &[u32]) -> Option<String> {
    let mut lines: Vec<_> = lines.iter().map(u32::to_string).collect();
    lines.dedup();
    match &lines[..] {
        [] => None,
        [line] => Some(format!("{lead} line {line}")),
        _ => Some(format!("{lead} lines {}", lines.join(", "))),
    }
}

/// A field's name, or else its bytes.
fn field_words(field: &Field) -> String {
    if let Some(name) = &field.name {
        return name.clone();
    }
    match (field.offset, field.bytes) {
        (Some(offset), Some(bytes)) => format!("{offset}..{}", offset + bytes),
        _ => "all".into(),
    }
}

/// Such as `%point[0..4]`.
pub fn accessed_place(access: &MemoryAccess) -> String {
    let field = access.field.as_ref().map_or("?".into(), field_words);
    format!("%{}[{field}]", access.object)
}

/// The writes that reach a read, or the reads that a write reaches.
pub fn chain(access: &MemoryAccess) -> String {
    let writes = || on_lines("written on", &access.chained);
    let mut text = match access.written {
        Some(Written::Never) => "never written".into(),
        Some(Written::Sometimes) => writes().unwrap_or_default() + ", or not at all",
        Some(_) => writes().unwrap_or("no write here".into()),
        None => on_lines("read on", &access.chained).unwrap_or("no read here".into()),
    };
    if access.shared {
        text += "; other code may use it too";
    }
    text
}

pub fn escape_verdict(pointer: &Escape) -> String {
    let verdict = match &pointer.why {
        Some(why) => format!("escapes: {why}"),
        None => "does not escape".into(),
    };
    with_unknown(verdict, pointer.unknown.as_deref())
}

fn with_unknown(verdict: String, unknown: Option<&str>) -> String {
    match unknown {
        Some(unknown) => format!("{verdict} ({unknown})"),
        None => verdict,
    }
}

pub fn sroa_verdict(object: &SroaCandidate) -> String {
    with_unknown(split_verdict(object), object.unknown.as_deref())
}

fn split_verdict(object: &SroaCandidate) -> String {
    if let Some(why) = &object.why {
        return format!("stays whole: {why}");
    }
    if object.fields.is_empty() {
        return "can be removed: no data passes through it".into();
    }
    let fields: Vec<_> = object.fields.iter().map(field_words).collect();
    format!("splits into {}", fields.join(", "))
}

/// Where a value ends, what it borrows from and, for a copy, whether it is needed.
pub fn lifetime(value: &ValueOwnership) -> String {
    let lead = if value.kind == OwnershipKind::Owned { "consumed on" } else { "scope ends on" };
    let mut parts = Vec::from_iter(on_lines(lead, &value.ends));
    if !value.within.is_empty() {
        parts.push(values("within", &value.within));
    }
    let is_copy = value.removable.is_some();
    if is_copy {
        parts.push(match &value.why {
            Some(why) => format!("this copy stays: {why}"),
            None => "this copy can be removed".into(),
        });
    }
    parts.join("; ")
}

/// Such as "heap 16 B x0.5".
pub fn cost_figures(cost: &CostEstimate) -> String {
    let kind = word(&cost.kind);
    let runs = short_number(cost.freq);
    match cost.bytes {
        Some(bytes) => format!("{kind} {bytes} B x{runs}"),
        None => format!("{kind} x{runs}"),
    }
}

/// The variable and source line or, without debug information, the value.
pub fn cost_place(cost: &Cost) -> String {
    let names_variable = cost.source.as_ref().is_some_and(|source| source.variable.is_some());
    let mut parts = Vec::new();
    if let Some(object) = &cost.object
        && !names_variable
    {
        parts.push(format!("%{object}"));
    }
    if let Some(source) = &cost.source {
        parts.push(source.to_string());
    }
    parts.join(" at ")
}
