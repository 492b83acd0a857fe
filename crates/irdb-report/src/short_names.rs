//! Files by their base names, with as many folders as it takes to tell them apart.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use irdb::render::plain;

/// One name for each path, in order. Equal paths get equal names.
pub fn short_names(paths: &[&Path]) -> Vec<String> {
    let parts: Vec<Vec<&OsStr>> = paths.iter().map(|path| path.iter().collect()).collect();
    let mut endings = HashMap::<&[&OsStr], usize>::new();
    for path in parts.iter().collect::<HashSet<_>>() {
        for start in 0..path.len() {
            *endings.entry(&path[start..]).or_default() += 1;
        }
    }
    let mut names = Vec::new();
    for path in &parts {
        let start = (0..path.len()).rev().find(|&start| endings[&path[start..]] == 1);
        let ending: PathBuf = path[start.unwrap_or(0)..].iter().collect();
        names.push(plain(&ending.to_string_lossy()).into());
    }
    names
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn only_a_clash_gets_folders() {
        let paths = ["/p/a/x/u.c", "/p/b/x/u.c", "/p/u.c", "/p/main.c", "/p/main.c", "u.c"];
        let expected = ["a/x/u.c", "b/x/u.c", "p/u.c", "main.c", "main.c", "u.c"];
        assert_eq!(super::short_names(&paths.map(Path::new)), expected);
    }
}
