//! What each pass in a log did, for `irdb history` and the report.

pub mod diff;
pub mod gather;
