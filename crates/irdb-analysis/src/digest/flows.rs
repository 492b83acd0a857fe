//! How pointers move through one function, in terms that mean something elsewhere.
//!
//! ```text
//! g->frealloc = f;           Store { base: Param(0), place: Field(global_State, 0), value: Param(1) }
//! g->frealloc(ud, p, 0, n);  IndirectCall { pointer: Load { base: Param(0), place: Field(..) } }
//! ```

use irdb_ir::{FieldName, MethodName, NodeId, SymbolKey, Table, TypePath, id_type};
use serde::{Deserialize, Serialize};

id_type! {
    /// A place in [`Flows::pointers`].
    pub PointerId
}

/// A pointer, or an aggregate with all the pointers in it. Null has no term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pointer {
    /// A function, or a place in a global variable.
    Global {
        name: SymbolKey,
        offset: i32,
    },
    /// A place in a global variable that is known only at run time.
    Within(SymbolKey),
    Param(u16),
    /// That of the call at this place in [`super::Digest::calls`].
    Result(u32),
    /// A stack slot whose address is used as a value, or an allocation that is no call.
    Object(u32),
    Load {
        base: PointerId,
        place: Place,
    },
    /// A method in the vtable of a Rust trait object.
    Entry {
        table: PointerId,
        offset: i32,
    },
    /// The method at this place in [`Flows::methods`].
    Method(u32),
    /// A pointer into the same object.
    Moved(PointerId),
    /// The same, for a field that holds pointers.
    FieldAddress {
        base: PointerId,
        field: FieldName,
    },
    /// Any of the values that [`Flows::merges`] gives it.
    Merge(u32),
    /// It may be made from one of [`Flows::lost`], of any function.
    Recovered,
    /// Nothing is known of it.
    Opaque,
}

/// The part of an object that a load or store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    Field(FieldName),
    /// The tag is still to be looked up, and may name no field. `field` is what the address says.
    Tagged {
        tag: NodeId,
        field: Option<FieldName>,
    },
    Offset(i32),
    Anywhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// Its place in [`super::Digest::calls`].
    pub call: u32,
    pub nth: u16,
    pub value: PointerId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Store {
    pub base: PointerId,
    pub place: Place,
    pub value: PointerId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndirectCall {
    /// Its place in [`super::Digest::calls`].
    pub call: u32,
    /// `None` for null.
    pub pointer: Option<PointerId>,
    pub dispatch: Dispatch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Dispatch {
    Plain,
    /// It looks like a virtual call in C++, of the method at this offset in a vtable.
    Virtual {
        offset: i32,
        receiver: Receiver,
    },
    /// It may be a virtual call of any method, as through a pointer to a member.
    AnyVirtual,
}

/// The object that a virtual method is called on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receiver {
    /// Each may lead to a class that the object is part of.
    pub types: Vec<TypePath>,
    /// Where the object lies in that class.
    pub offset: i32,
}

/// A function in SIL with values for its last parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Closure {
    pub function: SymbolKey,
    pub captures: Box<[Option<PointerId>]>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flows {
    pub pointers: Table<PointerId, Pointer>,
    /// Each [`Pointer::Merge`] with one of its values.
    pub merges: Box<[(PointerId, PointerId)]>,
    /// In text order.
    pub arguments: Box<[Argument]>,
    pub stores: Box<[Store]>,
    /// The destination and source of each copy of memory.
    pub copies: Box<[(PointerId, PointerId)]>,
    pub returned: Option<PointerId>,
    /// The pointers that go where they cannot be followed, such as into an integer.
    pub lost: Box<[PointerId]>,
    /// The globals whose addresses are used for more than to call, load from or store to them.
    pub address_taken: Box<[SymbolKey]>,
    /// In text order.
    pub indirect_calls: Box<[IndirectCall]>,
    pub methods: Box<[MethodName]>,
    pub closures: Box<[Closure]>,
}

irdb_ir::footprint!(Flows: pointers, merges, arguments, stores, copies, lost, address_taken, indirect_calls, methods, closures);

impl Flows {
    pub fn arguments_of(&self, call: u32) -> &[Argument] {
        let first = self.arguments.partition_point(|argument| argument.call < call);
        let count = self.arguments[first..].iter().take_while(|it| it.call == call).count();
        &self.arguments[first..first + count]
    }

    pub fn argument(&self, call: u32, nth: u16) -> Option<PointerId> {
        Some(self.arguments_of(call).iter().find(|argument| argument.nth == nth)?.value)
    }
}
