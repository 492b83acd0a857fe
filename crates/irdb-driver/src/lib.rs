//! What the commands of a tool on irdb share: their arguments, inputs, database and output.

pub mod allocator;
pub mod args;
pub mod costs;
pub mod dumps;
pub mod errors;
pub mod failure;
pub mod history;
pub mod inputs;
pub mod profiling;
pub mod repeats;
pub mod run;
mod setup;
pub mod stdout;
pub mod table;
pub mod terminal;
pub mod words;

pub use self::setup::Setup;
