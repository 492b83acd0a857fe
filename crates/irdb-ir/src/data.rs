//! Globals, attributes and metadata as plain data, for the tools that irdb is linked into.
//!
//! No analysis reads these, so they are parsed only when a handle asks. `irdb` exports
//! [`Attribute`], [`AttributeTarget`], [`Initializer`] and [`Metadata`], which are therefore stable.

use crate::{Linkage, Module, NodeId, Type};

/// Reads the parts of a module that lowering leaves out. Text may go on after the item that is read.
pub trait DataReader {
    /// The variable or alias at the start of `text`.
    fn global(&self, text: &[u8]) -> Option<GlobalHead>;

    /// The first value of the variable at the start of `text`, or what an alias stands for.
    fn initializer(&self, text: &[u8]) -> Option<Initializer>;

    /// What is attached to the global, function header, attribute group or instruction at the start of `text`.
    fn annotations(&self, text: &[u8]) -> Annotations;

    /// Where the declaration starts of the function whose name is at `name`.
    fn declaration_start(&self, text: &[u8], name: usize) -> Option<usize>;

    /// Reads the text that [`Module::node`] gives.
    fn node(&self, text: &[u8]) -> Metadata;

    /// The struct, and the offset in it, that a [tag](crate::AccessNotes::tag) names.
    fn tagged_member(&self, tag: NodeId, module: &dyn Module) -> Option<(String, u64)>;
}

/// What stands before a global's first value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GlobalHead {
    pub name: String,
    pub linkage: Linkage,
    pub is_constant: bool,
    pub is_defined: bool,
    pub is_alias: bool,
    pub ty: Type,
}

#[derive(Debug, Default)]
pub struct Annotations {
    pub attributes: Vec<Attribute>,
    /// The attribute groups that hold more.
    pub groups: Vec<u32>,
    /// Each by its kind, such as `dbg`.
    pub metadata: Vec<(String, Metadata)>,
}

/// An attribute such as `nounwind` or `"target-cpu"="x86-64"`, or a keyword such as `volatile` or `internal`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    /// What it is said of.
    pub target: AttributeTarget,
    /// Without quotes.
    pub name: String,
    /// What follows the name, without its quotes or parentheses: `8` in `align 8`, `read` in `memory(read)`.
    pub value: Option<String>,
}

/// What an [`Attribute`] is said of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttributeTarget {
    /// The function, global or instruction itself.
    Whole,
    /// The result of a function or call.
    Result,
    /// A function's nth parameter, or a call's nth argument.
    Parameter(usize),
}

/// The first value of a global variable, or a part of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Initializer {
    /// An integer that fits in 64 bits, sign-extended.
    Integer(i64),
    /// A `float` or a `double`.
    Float(f64),
    /// An array of bytes that is written as a string, with any final NUL.
    Bytes(Vec<u8>),
    /// A null pointer, or `zeroinitializer`.
    Zero,
    /// `undef` or `poison`.
    Undefined,
    /// An address in a global variable, or that of a function.
    Address {
        /// Its symbol.
        global: String,
        /// The bytes from its start.
        offset: i64,
    },
    /// The members of a struct, an array or a vector.
    Aggregate(Vec<Initializer>),
    /// Any other constant, as the text spells it.
    Other(String),
}

/// A metadata node, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metadata {
    /// `null`.
    Null,
    /// An integer, with or without a type. One of `i64` that is printed unsigned may not fit.
    Integer(i64),
    /// A string, without quotes or escapes.
    String(String),
    /// A reference such as `!12`. Nodes form cycles, so it is left for `Module::metadata_node` to follow.
    Node(u32),
    /// `!{..}`.
    Tuple(Vec<Metadata>),
    /// Such as `!DILocation(line: 3, scope: !5)`.
    Record {
        /// Without the `!`.
        kind: String,
        /// In text order. The operands of a `DIExpression` have empty labels.
        fields: Vec<(String, Metadata)>,
    },
    /// Anything else as the text spells it, such as `DW_TAG_member` or `ptr @table`.
    Other(String),
}

impl Metadata {
    /// The field of a record that has this label.
    pub fn field(&self, label: &str) -> Option<&Metadata> {
        let Metadata::Record { fields, .. } = self else { return None };
        fields.iter().find(|(own, _)| own == label).map(|(_, value)| value)
    }
}
