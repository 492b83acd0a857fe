//! New text that a user's edits need: whole statements, and declarations.

use irdb_ir::CalleeReference;

use crate::comments::{as_text, code_of};
use crate::lower::CallText;
use crate::spacing::respaced;
use crate::statement::Statement;

/// Swift wants a scope on every instruction of a function that has them.
pub fn complete_statement(statement: &str, neighbour: &[u8]) -> String {
    let code = code_of(statement).trim();
    let neighbour = respaced(&as_text(neighbour));
    let location = Statement::parse(&neighbour).location;
    match location.rfind(", scope ") {
        Some(scope) if !code.contains(", scope ") => format!("{code}{}", &location[scope..]),
        _ => code.into(),
    }
}

/// A call names its callee through a value.
pub fn callee_reference(call: &[u8], symbol: &str, fresh_name: &str) -> CalleeReference {
    let ty = callee_type(call).unwrap_or_default();
    let statement = format!("{fresh_name} = function_ref {symbol} : ${ty}");
    CalleeReference { statement: Some(statement), operand: fresh_name.into() }
}

pub fn declaration_for(call: &[u8], symbol: &str) -> Option<String> {
    Some(format!("sil {symbol} : ${}", callee_type(call)?))
}

/// `None` for a call of a closure or block, whose type no named function can have.
fn callee_type(call: &[u8]) -> Option<String> {
    let call = respaced(&as_text(call));
    let ty = CallText::parse(Statement::parse(&call).rest)?.type_text().to_owned();
    // The first convention is the callee's own. Later ones belong to its parameters and results.
    let (before, convention) = ty.split_once("@convention(")?;
    if before.contains("@callee_") || convention.starts_with("block") {
        return None;
    }
    Some(ty)
}
