//! The methods that `class_method` and `witness_method` name, and the tables that hold them.

use irdb_ir::{MethodEntry, MethodName, Namespace, SymbolKey};

use crate::statement::leading_symbol;
use crate::text::{items, leading_name, split_flags, split_outside};
use crate::types::{FunctionType, generic_names, leading_type};

/// The method that an instruction looks up, given its opcode, the text after that and its
/// function's header.
pub fn looked_up(opcode: &str, rest: &str, header: &str) -> Option<MethodName> {
    let is_witness = opcode == "witness_method";
    if !is_witness && !matches!(opcode, "class_method" | "super_method") {
        return None;
    }
    let mut items = items(split_flags(rest.trim_ascii_start()).1);
    let looked_in = items.next()?.trim_start_matches('$');
    let method = method_name(items.next()?, looked_in, is_witness)?;
    let is_concrete = is_witness && !is_generic(looked_in, header);
    Some(if is_concrete { method } else { MethodName { receiver: method.owner, ..method } })
}

/// Whether a type is known only at run time.
fn is_generic(ty: &str, header: &str) -> bool {
    let own_type = header.split_once(" : $").map_or("", |(_, ty)| leading_type(ty));
    let Some(function) = FunctionType::parse(own_type) else { return true };
    let head = leading_name(ty.trim_start_matches("(each "));
    head.is_empty()
        || head.starts_with('τ')
        || generic_names(function.generics).any(|name| name == head)
}

/// The rows of the vtables and witness tables in a run of items.
pub fn entries(text: &str) -> Vec<MethodEntry> {
    let mut entries = Vec::new();
    // The type of the table being read, and whether that is a witness table.
    let mut table = None;
    for line in text.lines().map(str::trim_ascii) {
        match leading_name(line) {
            "sil_vtable" => table = Some((table_type(line), false)),
            "sil_witness_table" | "sil_default_witness_table" => {
                table = Some((table_type(line), true));
            }
            _ if line.starts_with('}') => table = None,
            _ => entries.extend(table.and_then(|(ty, is_witness)| entry(line, ty, is_witness))),
        }
    }
    entries
}

/// Reads `sil_witness_table hidden [serialized] <T> Box<T>: Hashable module M {`.
fn table_type(header: &str) -> &str {
    let head = split_outside(header, ":").map_or(header.trim_end_matches(['{', ' ']), |it| it.0);
    let mut rest = head;
    while let Some((_, after)) = split_outside(rest, " ") {
        rest = after;
    }
    rest
}

/// Reads `method #Owner.name!kind: TYPE : @function`.
fn entry(line: &str, ty: &str, is_witness: bool) -> Option<MethodEntry> {
    let row = line.strip_prefix("method ").unwrap_or(line);
    let row = row.split_once("//").filter(|_| !row.contains('"')).map_or(row, |(code, _)| code);
    let (method, symbol) = row.rsplit_once(": @")?;
    let function = SymbolKey::new(Namespace::Global, leading_symbol(symbol).as_bytes());
    Some(MethodEntry { method: method_name(method, ty, is_witness)?, function })
}

/// Reads `#Owner.name!kind : (Owner) -> TYPE`. More may follow after another colon.
fn method_name(text: &str, receiver: &str, is_witness: bool) -> Option<MethodName> {
    let text = text.strip_prefix('#')?;
    let (member, ty) = split_outside(text, ":").unwrap_or((text, ""));
    let ty = split_outside(ty, ":").map_or(ty, |(formal, _)| formal);
    // An operator is quoted, and may have dots of its own.
    let owner_end = member[..member.find(['"', '!']).unwrap_or(member.len())].rfind('.')?;
    let key = |text: &str| SymbolKey::new(Namespace::Type, text.trim_ascii().as_bytes());
    Some(MethodName {
        owner: key(last_part(&member[..owner_end], is_witness)),
        name: key(&member[owner_end + 1..]),
        // An override has another type for `self`.
        signature: key(split_outside(ty, "->").map_or(ty, |(_, after_self)| after_self)),
        receiver: key(last_part(receiver.split('<').next()?, is_witness)),
        is_witness,
    })
}

/// A vtable gives its class without the types that it is nested in.
fn last_part(name: &str, is_witness: bool) -> &str {
    if is_witness { name } else { name.rsplit('.').next().unwrap_or(name) }
}
