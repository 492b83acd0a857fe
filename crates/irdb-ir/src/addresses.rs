//! Where a program keeps the addresses of functions: in globals, fields and tables of methods.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Linkage, NodeId, SymbolKey, Type};

/// A place in a global, or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub global: SymbolKey,
    pub offset: i32,
}

/// One field, in every object of a struct type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FieldName {
    /// A hash of the type's name. The lowest bit is set if the type may go by other names too.
    layout: u32,
    offset: u32,
}

impl FieldName {
    pub fn new(layout: &[u8], offset: u32) -> FieldName {
        FieldName { layout: xxh3_64(layout) as u32 & !1, offset }
    }

    /// A field of a type that other text may spell differently, as a constant with padding does.
    pub fn loosely(layout: &[u8], offset: u32) -> FieldName {
        FieldName { layout: xxh3_64(layout) as u32 | 1, offset }
    }

    pub fn offset(self) -> u32 {
        self.offset
    }

    pub fn may_be(self, other: FieldName) -> bool {
        self == other || self.offset == other.offset && (self.layout | other.layout) & 1 == 1
    }
}

/// The field that an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnclosingField {
    pub name: FieldName,
    /// Whether the address is that of pointers, and not of a struct that starts with them.
    pub holds_pointers: bool,
}

/// What the text of a load, a store or a debug record says about its memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct AccessNotes {
    /// The node that [`crate::Reader::tagged_field`] reads.
    pub tag: Option<NodeId>,
    /// Whether the memory never changes.
    pub is_invariant: bool,
    /// The source variable that a debug record describes as a whole.
    pub variable: Option<NodeId>,
}

/// A global variable.
#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub kind: VariableKind,
    pub linkage: Linkage,
    /// Whether it holds its first value for good.
    pub is_constant: bool,
    pub ty: Type,
    /// The addresses in its first value, by offset.
    pub slots: Vec<Slot>,
    /// Whether its first value has pointers that are neither null nor in `slots`.
    pub has_other_pointers: bool,
    /// The globals that its first value names in any other way, such as inside arithmetic.
    pub obscured: Vec<SymbolKey>,
}

#[derive(Clone, Debug, Default)]
pub enum VariableKind {
    #[default]
    Plain,
    /// Its definition is elsewhere: if it is standard, in the language's own library.
    Declared {
        is_standard: bool,
    },
    /// The methods of a Rust trait for one type.
    TraitVtable,
    /// The virtual methods of a C++ class.
    ClassVtable {
        class: ClassName,
        parts: Vec<VtablePart>,
    },
    TypeInfo {
        class: ClassName,
        bases: Vec<BaseClass>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub offset: i32,
    pub field: Option<FieldName>,
    pub value: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassName {
    pub key: SymbolKey,
    /// Whether it belongs to the standard library, which has subclasses of its own.
    pub is_standard: bool,
}

/// The methods for the base classes at one offset of an object.
#[derive(Clone, Debug, Default)]
pub struct VtablePart {
    pub subobject: i32,
    /// Each with its distance from where the object's vtable pointer points.
    pub methods: Vec<(i32, SymbolKey)>,
}

#[derive(Clone, Copy, Debug)]
pub struct BaseClass {
    pub class: ClassName,
    /// `None` for a virtual base.
    pub offset: Option<i32>,
}

/// The way to the declared class of the object that a virtual method is called on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypePath {
    pub start: TypeSource,
    /// Where each pointer on the way lies in the object before it.
    pub loads: Vec<u32>,
}

/// What declares the type of the first object on a [`TypePath`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeSource {
    /// The [tag](AccessNotes::tag) on the load of a pointer to it.
    Tag(NodeId),
    /// It is this source variable.
    Variable(NodeId),
    /// This source variable points to it.
    Pointee(NodeId),
    /// It is this global, or this function returns a pointer to it.
    Symbol(SymbolKey),
}

/// A method of a Swift class or protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MethodName {
    /// The class or protocol that declares it.
    pub owner: SymbolKey,
    pub name: SymbolKey,
    /// Tells overloads apart.
    pub signature: SymbolKey,
    /// The type that it is looked up for. In a call, that is `owner` unless the type is known.
    pub receiver: SymbolKey,
    pub is_witness: bool,
}

/// A row of a vtable or witness table in SIL.
#[derive(Clone, Copy, Debug)]
pub struct MethodEntry {
    pub method: MethodName,
    pub function: SymbolKey,
}
