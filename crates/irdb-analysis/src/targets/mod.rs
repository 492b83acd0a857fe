//! The targets of a program's indirect calls and callbacks, from its functions' local summaries.
//!
//! The addresses of functions, and of the tables that hold them, flow along a graph of inclusion
//! constraints. Memory is a few kinds of cell: one for each field of a struct type, whatever the
//! object; one for each offset of a global that is named directly; and, for accesses without a type,
//! one for each class of pointers that may alias, as Steensgaard's unification finds them.
//!
//! That is a good guess and no proof, since a cast can take an address from one cell to another. So
//! the solver also keeps this true: *a node that is not open holds every address that its value can
//! have.* A node is open if it reads a cell that others can reach by a pointer, or anything from
//! outside the program, or an open node. A call is complete if its callee is not open. If nothing
//! flows to a call, and the flow to it may have been missed, it gets the address-taken functions of
//! its type.

mod calls;
mod classes;
mod constraints;
mod fields;
mod graph;
mod memory;
mod methods;
mod sets;

use irdb_ir::{
    Callback, ClassName, FieldName, MethodEntry, NodeId, SymbolKey, Table, TypePath, Variable,
    id_type,
};

use crate::digest::Digest;

id_type! {
    /// A file, which gives names and nodes their meaning.
    pub FileIndex
}

id_type! {
    pub FunctionIndex
}

id_type! {
    pub VariableIndex
}

id_type! {
    /// A place in [`Solution::lists`].
    pub ListIndex
}

#[derive(Default)]
pub struct Program<'a> {
    pub functions: Table<FunctionIndex, Function<'a>>,
    pub variables: Table<VariableIndex, Global>,
    pub methods: Vec<(FileIndex, MethodEntry)>,
    /// Whether it has `main`, and all its text can be read.
    pub is_whole: bool,
    /// Whether, moreover, all code that is not here is the standard library's.
    pub is_closed: bool,
}

pub struct Function<'a> {
    pub file: FileIndex,
    /// `None` if it is only declared.
    pub digest: Option<&'a Digest>,
    pub params: u16,
    /// The first of the copies that several files have of it. Only that one is ever a target.
    pub original: FunctionIndex,
    /// Whether code that is not seen may call it by its name.
    pub is_exposed: bool,
    /// Whether a call may run other code than the body that was summarized.
    pub is_replaceable: bool,
    pub callback: Option<Callback>,
}

pub struct Global {
    pub file: FileIndex,
    pub variable: Variable,
    /// Whether code that is not seen may name it.
    pub is_exposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Function(FunctionIndex),
    Variable(VariableIndex),
}

/// What the solver asks of the program's text, only where it needs to.
pub trait Linker {
    fn symbol(&self, file: FileIndex, name: SymbolKey) -> Option<Symbol>;
    fn tagged_field(&self, file: FileIndex, tag: NodeId) -> Option<FieldName>;
    fn field_at(&self, global: &Global, offset: i32) -> Option<FieldName>;
    fn class_at(&self, file: FileIndex, path: &TypePath) -> Option<ClassName>;
    /// Whether this is the last part of a function's name.
    fn is_named(&self, function: FunctionIndex, name: &str) -> bool;
    /// Whether a function implements Rust's `Debug`.
    fn is_debug_format(&self, function: FunctionIndex) -> bool;
}

#[derive(Default)]
pub struct Solution {
    /// Each is sorted, and differs from the others.
    pub lists: Table<ListIndex, Box<[FunctionIndex]>>,
    /// By function, and then by call.
    pub calls: Vec<Resolved>,
}

pub struct Resolved {
    pub caller: FunctionIndex,
    /// Its place in the caller's [`Digest::calls`].
    pub call: u32,
    pub targets: ListIndex,
    pub is_complete: bool,
}

pub fn solve(program: &Program<'_>, linker: &dyn Linker) -> Solution {
    calls::resolve(constraints::Constraints::new(program, linker))
}
