//! What the fuzz targets do with an input. Nothing may panic or hang.

mod exercise;
mod program;

pub use exercise::{exercise, findings};
pub use program::{FUNCTIONS, module};
