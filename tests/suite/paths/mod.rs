//! Summaries, and the errors of memory that following paths finds.

mod faults;
mod generated;
mod summaries;
