//! What a file of IR was made from, to tell whether it must be made again.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

/// The variables that change what clang reads.
const VARIABLES: &[&str] =
    &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SDKROOT", "CCC_OVERRIDE_OPTIONS"];

/// All that is known of a compilation before it runs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    compiler: FileState,
    directory: PathBuf,
    flags: Vec<String>,
    variables: Vec<Option<String>>,
    /// Where headers are looked for.
    searched: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct FileState {
    path: PathBuf,
    bytes: u64,
    modified: SystemTime,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    recipe: Recipe,
    ir: FileState,
    /// The source and every header.
    inputs: Vec<FileState>,
    /// What the searched folders hold under an input's name. A new one may hide that input.
    namesakes: BTreeSet<PathBuf>,
}

impl Recipe {
    pub fn new(
        compiler: &Path,
        directory: &Path,
        flags: &[String],
        searched: Vec<PathBuf>,
    ) -> io::Result<Recipe> {
        Ok(Recipe {
            compiler: FileState::of(compiler.canonicalize()?)?,
            directory: directory.into(),
            flags: flags.to_vec(),
            variables: VARIABLES.iter().map(|name| env::var(name).ok()).collect(),
            searched,
        })
    }
}

impl FileState {
    fn of(path: PathBuf) -> io::Result<FileState> {
        let metadata = path.metadata()?;
        Ok(FileState { path, bytes: metadata.len(), modified: metadata.modified()? })
    }
}

impl Stamp {
    /// Records a compilation that began at `started`, and wrote the Makefile rule `rule`.
    pub fn write(ir: &Path, recipe: &Recipe, rule: &str, started: SystemTime) -> io::Result<()> {
        let inputs = prerequisites(rule).into_iter().map(|name| recipe.directory.join(name));
        let stamp = Stamp::now(ir, recipe, inputs)?;
        // There is no telling which version the compiler saw of a file that was saved meanwhile.
        let meanwhile = started..=SystemTime::now();
        if stamp.inputs.iter().any(|input| meanwhile.contains(&input.modified)) {
            return Ok(());
        }
        fs::write(Stamp::path(ir), serde_json::to_vec(&stamp)?)
    }

    /// Whether following the recipe now would give the IR that is there.
    pub fn holds(ir: &Path, recipe: &Recipe) -> bool {
        let Ok(text) = fs::read(Stamp::path(ir)) else { return false };
        let Ok(then) = serde_json::from_slice::<Stamp>(&text) else { return false };
        let inputs = then.inputs.iter().map(|input| input.path.clone());
        Stamp::now(ir, recipe, inputs).is_ok_and(|now| now == then)
    }

    pub fn path(ir: &Path) -> PathBuf {
        ir.with_extension("stamp")
    }

    fn now(ir: &Path, recipe: &Recipe, inputs: impl Iterator<Item = PathBuf>) -> io::Result<Stamp> {
        let inputs = inputs.map(FileState::of).collect::<io::Result<Vec<_>>>()?;
        let names: HashSet<&OsStr> = inputs.iter().flat_map(|input| input.path.iter()).collect();
        let mut namesakes = BTreeSet::new();
        for folder in &recipe.searched {
            let Ok(entries) = fs::read_dir(folder) else { continue };
            for entry in entries.flatten() {
                if names.contains(entry.file_name().as_os_str()) {
                    namesakes.insert(entry.path());
                }
            }
        }
        Ok(Stamp { recipe: recipe.clone(), ir: FileState::of(ir.into())?, inputs, namesakes })
    }
}

/// The files after the colon of a rule such as `ir: a.c my\ b.h`.
fn prerequisites(rule: &str) -> Vec<String> {
    let list = rule.split_once(':').map_or("", |(_target, list)| list);
    let mut names = vec![String::new()];
    let mut characters = list.chars().peekable();
    while let Some(character) = characters.next() {
        let literal = match (character, characters.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => characters.next(),
            ('\\', Some('\r' | '\n')) | (' ' | '\r' | '\n', _) => None,
            _ => Some(character),
        };
        match (literal, names.last_mut()) {
            (Some(literal), Some(name)) => name.push(literal),
            _ => names.push(String::new()),
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_is_read_with_its_escapes() {
        let rule = "ir: a.c my\\ b.h \\\n  it's\\#$$.h C:\\c.h\r\n";
        assert_eq!(super::prerequisites(rule), ["a.c", "my b.h", "it's#$.h", "C:\\c.h"]);
    }
}
