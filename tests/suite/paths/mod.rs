//! Summaries, and the errors of memory that following paths finds.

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
