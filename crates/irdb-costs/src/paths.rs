//! One name for all the spellings of a path.

use std::path::{Component, Path, PathBuf};

/// An absolute path without `..`, and without links as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path)).unwrap_or(path.into());
    for existing in absolute.ancestors() {
        let Ok(mut resolved) = existing.canonicalize() else { continue };
        for part in absolute.components().skip(existing.components().count()) {
            if part == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(part);
            }
        }
        return resolved;
    }
    absolute
}
