//! What the commands of a tool on irdb share: their arguments, inputs, database and output.
//!
//! The names here are what it takes to call a command as a library. The modules are for irdb's own
//! crates, and may change in any release.

#[doc(hidden)]
pub mod accepted;
#[doc(hidden)]
pub mod allocator;
#[doc(hidden)]
pub mod args;
#[doc(hidden)]
pub mod costs;
#[doc(hidden)]
pub mod dumps;
#[doc(hidden)]
pub mod errors;
#[doc(hidden)]
pub mod failure;
#[doc(hidden)]
pub mod history;
#[doc(hidden)]
pub mod inputs;
#[doc(hidden)]
pub mod profiling;
#[doc(hidden)]
pub mod repeats;
#[doc(hidden)]
pub mod run;
mod setup;
mod source_input;
#[doc(hidden)]
pub mod stdout;
#[doc(hidden)]
pub mod table;
#[doc(hidden)]
pub mod terminal;
#[doc(hidden)]
pub mod words;

pub use self::args::{Options, parse};
pub use self::failure::{Failure, Outcome};
pub use self::setup::Setup;
