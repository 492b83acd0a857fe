//! The rules that LLVM's parser and verifier hold instructions and control flow to.
//!
//! Lowering applies them as it reads, so that no text is read twice. Each rule rejects only what is
//! certainly wrong: a type that the file lacks, as in an excerpt, passes every one.

pub mod casts;
pub mod graph;
pub mod typing;
pub mod verdicts;
