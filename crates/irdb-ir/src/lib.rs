//! The interface for adding an IR to irdb, which the `irdb` crate exports as `irdb::dialect`.
//!
//! What the dialects and the analyses share: the [`Body`] of a function, and the [`Dialect`] that
//! reads one from text. A body holds neither byte offsets nor module-numbered ids. It points into
//! its text by [`TokenId`], which comments, white space and renumbered metadata leave unchanged.

mod addresses;
mod body;
pub mod cancellation;
mod capabilities;
pub mod data;
mod dialect;
mod editor;
mod inline_notes;
mod log;
mod module;
pub mod names;
mod placed;
mod plan;
pub mod serde_id;
mod source;
mod stray;
mod symbol;
mod symbol_key;
mod syntax;
mod table;
mod tiler;
mod token;
mod types;

pub use addresses::{
    AccessNotes, Address, BaseClass, ClassName, EnclosingField, FieldName, MethodEntry, MethodName,
    Slot, TypePath, TypeSource, Variable, VariableKind, VtablePart,
};
pub use body::model::{
    Allocator, ArgumentUse, Callback, Control, LibraryResult, Model, Operation, Parameter, Trust,
};
pub use body::op::{
    Access, Allocation, Arithmetic, Bulk, Call, Contents, DebugKind, Domain, Op, Quotient, Region,
    Relation, Resize, Step, Strictness, Traits, Transfer,
};
pub use body::ownership::{
    Capture, Cleanup, Closure, Contract, Holding, Ownership, Passing, Role, ValueKind,
};
pub use body::problem::{Code, Problem, VariablePart};
pub use body::{
    AllocationNote, Block, BlockId, Body, ByteOrder, CountingNotes, Def, Edge, EdgeId, Inst,
    InstId, MachineNotes, Name, Operand, OperandId, Param, Places, ScaledOffset, StructName,
    TypeId, Value, ValueId,
};
pub use capabilities::{
    CalleeReference, DebugInfo, Editing, Emitter, Library, Logs, Metadata, Printer, Spelling,
};
pub use dialect::{
    Description, Dialect, Framing, FunctionHead, Linked, MAX_ITEM_BYTES, Piece, Reader, TextError,
};
pub use editor::{TextEditor, line_ending};
pub use inline_notes::{is_inline_note, noted_frames};
pub use log::Banner;
pub use module::{Module, ScopeNames};
pub use placed::{CallStatement, Called, Detail, Locator, Placed, Spot, Statements};
pub use plan::{Arg, New, NewId, NewOp, NowBorrowed, OwnOp, Plan, Printed, Redirect};
pub use source::{
    HashAlgorithm, ListedSource, SourceChecksum, SourceFile, SourceFrame, SourceVariable,
    source_path,
};
pub use stray::describe_stray;
pub use symbol::{Meaning, Signature, Symbol};
pub use symbol_key::{Namespace, NodeId, SymbolKey};
pub use syntax::{
    Constant, ConstantKind, GlobalAddress, Linkage, OperandPlace, PickedField, Statement, Syntax,
    SyntaxBuilder, Word, WrittenOperand, WrittenValue,
};
pub use table::{Footprint, Id, Lists, Run, Table};
pub use tiler::Tiler;
pub use token::{FunctionText, Outline, SourceMap, Token, TokenClass, TokenId, Tokens};
pub use types::{Aggregate, Field, Float, MAX_TYPE_DEPTH, Pointer, Shape, Type};
