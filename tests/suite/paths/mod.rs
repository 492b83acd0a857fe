//! Summaries, and the memory errors that the path analysis finds.

mod conditions;
mod destructors;
mod faults;
mod generated;
mod getters;
mod indirect;
mod language;
mod likely;
mod limits;
mod outcomes;
mod summaries;
