//! Which files a search for headers would find now.
//!
//! Clang lists the headers that it read, but not the places where it looked in vain, and a new file
//! in any of those changes the program. They are all among the pairs of a folder and a name. The
//! folders are those of the search path, and those of the files that were read, where a quoted
//! name is tried first. The names are the paths of those files from any such folder, and the
//! operands of `__has_include`. So as long as the same pairs exist, every search ends as it did.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::folder_of;
use irdb_cache::Stamp;

/// How one compilation looked for headers.
#[derive(Serialize, Deserialize)]
pub struct Search {
    /// The search path, with the folders that do not exist.
    folders: Vec<PathBuf>,
    tested: Tested,
}

/// What `__has_include` was asked.
#[derive(Default, Serialize, Deserialize)]
struct Tested {
    names: BTreeSet<PathBuf>,
    /// Whether a macro gives some name, so that only the preprocessor knows it.
    has_computed_name: bool,
}

impl Search {
    pub fn has_computed_name(&self) -> bool {
        self.tested.has_computed_name
    }
}

/// What the compilations of one build have learnt of the headers that they share.
#[derive(Default)]
pub struct Headers {
    /// Each folder's entries, in lower case, since some file systems ignore case.
    listings: Memo<HashSet<OsString>>,
    /// With the version of the file that was scanned.
    tested: Memo<(Option<Stamp>, Tested)>,
}

type Memo<T> = Mutex<HashMap<PathBuf, Arc<T>>>;

impl Headers {
    /// Of a compilation that ran in `directory`, had the search path `folders` and read `inputs`.
    pub fn search(&self, directory: &Path, folders: &[&str], inputs: &[PathBuf]) -> Search {
        let mut tested = Tested::default();
        for input in inputs {
            let scan = || (Stamp::of(input), Tested::in_text(&fs::read(input).unwrap_or_default()));
            let (stamp, found) = &*memoized(&self.tested, input, scan);
            tested.names.extend(found.names.iter().cloned());
            tested.has_computed_name |= found.has_computed_name || *stamp != Stamp::of(input);
        }
        let mut folders: Vec<_> = folders.iter().map(|folder| directory.join(folder)).collect();
        // `-include` looks there first.
        folders.push(directory.into());
        Search { folders, tested }
    }

    /// The files, other than the inputs, that have a searched name in a searched folder. Sorted.
    pub fn alternatives(&self, search: &Search, inputs: &[PathBuf]) -> Vec<PathBuf> {
        let mut folders: HashSet<&Path> = search.folders.iter().map(PathBuf::as_path).collect();
        folders.extend(inputs.iter().map(|input| folder_of(input)));
        let mut names: HashSet<&Path> = search.tested.names.iter().map(PathBuf::as_path).collect();
        for input in inputs {
            let starts = input.ancestors().skip(1).filter(|above| folders.contains(above));
            names.extend(starts.filter_map(|start| input.strip_prefix(start).ok()));
        }

        // Trying every pair would be slow, so a folder's listing rules out most names.
        let mut by_first_part = HashMap::<OsString, Vec<&Path>>::new();
        let mut leading_out = Vec::new();
        for name in names {
            match name.components().find(|part| *part != Component::CurDir) {
                Some(Component::Normal(first)) => {
                    by_first_part.entry(first.to_ascii_lowercase()).or_default().push(name);
                }
                _ => leading_out.push(name),
            }
        }
        let first_parts: HashSet<OsString> = by_first_part.keys().cloned().collect();
        let inputs: HashSet<&Path> = inputs.iter().map(PathBuf::as_path).collect();
        let mut found = Vec::new();
        for folder in folders {
            let listing = memoized(&self.listings, folder, || list(folder));
            let listed = listing.intersection(&first_parts).flat_map(|first| &by_first_part[first]);
            for name in listed.chain(&leading_out) {
                let path = folder.join(name);
                if !inputs.contains(path.as_path()) && path.is_file() {
                    found.push(path);
                }
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

fn memoized<T>(table: &Memo<T>, path: &Path, compute: impl FnOnce() -> T) -> Arc<T> {
    let lock = || table.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = lock().get(path) {
        return known.clone();
    }
    let value = Arc::new(compute());
    lock().insert(path.into(), value.clone());
    value
}

fn list(folder: &Path) -> HashSet<OsString> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_ascii_lowercase()).collect()
}

impl Tested {
    /// A test in a comment or in skipped code counts too, which can only cost time.
    fn in_text(text: &[u8]) -> Tested {
        let mut tested = Tested::default();
        if memchr::memmem::find(text, b"__has_").is_none() {
            return tested;
        }
        let text = String::from_utf8_lossy(text).replace("\\\r\n", "").replace("\\\n", "");
        for line in text.lines() {
            // Resources have a search path of their own.
            tested.has_computed_name |= line.contains("__has_embed(");
            for (start, operator) in line.match_indices("__has_include") {
                tested.add(&line[..start], &line[start + operator.len()..]);
            }
        }
        tested
    }

    /// Takes the rest of a line on both sides of `__has_include`.
    fn add(&mut self, before: &str, after: &str) {
        let before = before.trim_end_matches([' ', '\t', '(']);
        // Portable code defines it for the compilers that lack it, after asking whether they do.
        if before.ends_with("define") || before.ends_with("defined") {
            return;
        }
        let after = after.strip_prefix("_next").unwrap_or(after).trim_start();
        let Some(operand) = after.strip_prefix('(') else {
            // A macro may stand for the operator itself.
            self.has_computed_name |= before.contains("define ");
            return;
        };
        let literal = operand.trim_start().strip_prefix(['<', '"']);
        match literal.and_then(|rest| rest.split_once(['>', '"'])) {
            // Between angle brackets, a macro's parameter is replaced.
            Some((name, _)) if !before.contains("define ") => _ = self.names.insert(name.into()),
            _ => self.has_computed_name = true,
        }
    }
}

/// Splits what `clang -Xclang -v` says into the folders of its search path, and the other messages.
pub fn split_search_path(said: &str) -> (Vec<&str>, &str) {
    let Some((list, rest)) = said.split_once("End of search list.") else {
        return (Vec::new(), said);
    };
    let mut folders = Vec::new();
    for line in list.lines() {
        if let Some(quoted) = line.strip_prefix("ignoring nonexistent directory \"") {
            folders.push(quoted.strip_suffix('"').unwrap_or(quoted));
        } else if let Some(folder) = line.strip_prefix(' ') {
            folders.push(folder);
        }
    }
    (folders, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::Tested;

    #[test]
    fn the_operands_of_has_include_are_found() {
        let cases = [
            (
                "#if __has_include(<a/b.h>) || __has_include_next \\\n( \"c.h\" )",
                "a/b.h c.h",
                false,
            ),
            ("#if defined(__has_include) && __has_include(\"a.h\")", "a.h", false),
            (
                "#ifndef __has_include\n#define __has_include(x) 0\n#endif // __has_include",
                "",
                false,
            ),
            ("#if __has_include(CONFIG)", "", true),
            ("#define HAS(name) __has_include(<name>)", "", true),
            ("#define HAS __has_include", "", true),
        ];
        for (text, names, is_computed) in cases {
            let tested = Tested::in_text(text.as_bytes());
            let found: Vec<_> = tested.names.iter().map(|name| name.to_str().unwrap()).collect();
            assert_eq!((found.join(" "), tested.has_computed_name), (names.into(), is_computed));
        }
    }
}
