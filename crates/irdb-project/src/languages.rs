//! Which files are C or C++.

use std::path::Path;

/// The extensions that clang compiles as C, C++ or Objective-C.
const SOURCE_EXTENSIONS: &[&str] =
    &["c", "i", "C", "cc", "CC", "cp", "cpp", "CPP", "cxx", "CXX", "c++", "ii", "m", "mm", "M"];

/// The same, as `-x` names them.
pub const LANGUAGES: &[&str] =
    &["c", "c++", "objective-c", "objective-c++", "cpp-output", "c++-cpp-output"];

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|known| found == *known))
}
