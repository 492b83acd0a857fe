//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! What the dialects and the analyses share: the [`Body`] of a function, and the [`Dialect`] that
//! reads one from text. A body holds neither byte offsets nor module-numbered ids. It points into
//! its text by [`TokenId`], which comments, white space and renumbered metadata leave unchanged.

mod body;
mod dialect;
mod editor;
mod log;
mod op;
mod ownership;
mod plan;
mod problem;
mod source;
mod stray;
mod symbol;
mod syntax;
mod table;
mod tiler;
mod token;
mod types;

pub use body::*;
pub use dialect::*;
pub use editor::*;
pub use log::Banner;
pub use op::*;
pub use ownership::*;
pub use plan::*;
pub use problem::*;
pub use source::*;
pub use stray::describe_stray;
pub use symbol::*;
pub use syntax::{
    Constant, ConstantKind, Linkage, OperandPlace, Statement, Syntax, SyntaxBuilder, Word,
    WrittenOperand, WrittenValue,
};
pub use table::*;
pub use tiler::*;
pub use token::*;
pub use types::*;
