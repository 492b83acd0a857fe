//! Which files on disk hold IR.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use irdb::Language;

/// Whether its name is that of a text in one of these languages, or of LLVM's bitcode.
pub fn is_ir_file(path: &Path, languages: &[Language]) -> bool {
    let Some(extension) = path.extension() else { return false };
    extension == "bc" || languages.iter().any(|language| extension == language.extension())
}

/// Keeps one path to each file: its first that is no symbolic link, or else its first.
pub fn drop_second_names(paths: &mut Vec<PathBuf>) {
    let (links, mut ordered): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_symlink());
    ordered.extend(links);
    let mut seen = HashSet::new();
    let mut dropped = HashSet::new();
    for path in ordered.into_iter().filter(|path| *path != "-") {
        // Opening a file that has no identity will say what is wrong.
        if file_id::get_file_id(path).is_ok_and(|id| !seen.insert(id)) {
            dropped.insert(path.clone());
        }
    }
    paths.retain(|path| !dropped.contains(path));
}
