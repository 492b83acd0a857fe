//! The abstract domain: symbolic values, the state of one group of paths, and how states merge.

mod join;
mod range;
mod reach;
mod state;
mod term;

pub use range::{Range, Test};
pub(super) use state::{Cell, Object, State, Status};
pub use term::{Bytes, Operator, Resource};
pub(super) use term::{Location, MAX_DEPTH, Term, TermId, Terms, Traits, Value};
