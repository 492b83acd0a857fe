//! irdb's own [summaries](crate::Summary). That of the path analysis is in [`crate::ownership`].

pub(crate) mod allocators;
pub(crate) mod escapes;
pub(crate) mod failures;
pub(crate) mod panics;
pub(crate) mod reaches;
pub(crate) mod stack;
pub(crate) mod writes;
