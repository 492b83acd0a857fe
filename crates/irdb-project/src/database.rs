//! Reads `compile_commands.json`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::command::language_of;
use super::languages::{LANGUAGES, is_source};
use super::{Error, failed_at, folder_of};

pub struct Database {
    /// Those in C or C++. A file may have several.
    pub entries: Vec<Entry>,
    /// The folder that holds the project's own sources.
    pub folder: PathBuf,
}

#[derive(Deserialize)]
pub struct Entry {
    /// Where the command runs.
    pub directory: PathBuf,
    /// As the command names it.
    pub file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
    /// The file's absolute path, without symbolic links.
    #[serde(skip)]
    pub source: PathBuf,
}

impl Database {
    pub fn read(path: &Path) -> Result<Database, Error> {
        let text = read_text(path).map_err(failed_at(path))?;
        let listed: Vec<Entry> = serde_json::from_str(&text)
            .map_err(|error| Error(format!("{}: {error}", path.display())))?;

        let mut entries = Vec::new();
        for mut entry in listed {
            entry.directory = resolved(folder_of(path).join(&entry.directory));
            entry.source = resolved(entry.directory.join(&entry.file));
            if entry.is_c_family() {
                entries.push(entry);
            }
        }
        if entries.is_empty() {
            return Err(Error(format!("{}: it lists no C or C++ file", path.display())));
        }
        let mut sources: Vec<_> = entries.iter().map(|entry| entry.source.as_path()).collect();
        sources.sort_unstable();
        sources.dedup();
        let folder = project_folder(folder_of(path), &sources).into();
        Ok(Database { entries, folder })
    }
}

impl Entry {
    /// The words of the command, with those of its response files in their place.
    pub fn words(&self) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        expand_response_files(self.own_words()?, &self.directory, &mut Vec::new(), &mut words)?;
        Ok(words)
    }

    fn own_words(&self) -> Result<Vec<String>, String> {
        match (&self.arguments, &self.command) {
            (Some(arguments), _) => Ok(arguments.clone()),
            (None, Some(command)) => {
                shlex::split(command).ok_or_else(|| "its command has an unclosed quote".into())
            }
            (None, None) => Err("its entry has neither `arguments` nor `command`".into()),
        }
    }

    /// Assembly, resources and precompiled headers are listed too, and have no IR.
    fn is_c_family(&self) -> bool {
        let words = self.words().or_else(|_| self.own_words()).unwrap_or_default();
        // Some tools also record the compiler's calls of itself.
        if words.get(1).is_some_and(|word| word == "-cc1") {
            return false;
        }
        match language_of(&words, &self.file) {
            Some(language) => LANGUAGES.contains(&language),
            None => is_source(&self.file),
        }
    }
}

/// A path that does not exist stays as it is, and the compiler says so.
fn resolved(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    let file = fs::File::open(path)?;
    DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_string(&mut text)?;
    Ok(text)
}

/// `open` holds the response files that led to these words.
fn expand_response_files(
    words: Vec<String>,
    directory: &Path,
    open: &mut Vec<PathBuf>,
    expanded: &mut Vec<String>,
) -> Result<(), String> {
    for word in words {
        let Some(name) = word.strip_prefix('@') else {
            expanded.push(word);
            continue;
        };
        let path = resolved(directory.join(name));
        if open.contains(&path) {
            return Err(format!("the response file {name} includes itself"));
        }
        let text = read_text(&path).map_err(|error| format!("{word}: {error}"))?;
        let inner = shlex::split(&text.replace("\r\n", "\n"))
            .ok_or_else(|| format!("{word}: a quote is not closed"))?;
        open.push(path);
        expand_response_files(inner, directory, open, expanded)?;
        open.pop();
    }
    Ok(())
}

/// The database's own folder, if most sources are there. Otherwise that is a build folder, as
/// CMake's is, and the project is the nearest folder above it that has most of them. The root is
/// no answer, as it has the system's headers too: then it is the folder that the sources share.
fn project_folder<'a>(own: &'a Path, sources: &[&'a Path]) -> &'a Path {
    let count_under = |folder| sources.iter().filter(|source| source.starts_with(folder)).count();
    for folder in own.ancestors() {
        if folder.parent().is_some() && 2 * count_under(folder) > sources.len() {
            return folder;
        }
    }
    let outside: Vec<_> = sources.iter().filter(|source| !source.starts_with(own)).collect();
    let Some(first) = outside.first() else { return own };
    let mut above = first.ancestors().skip(1);
    let shared = above.find(|folder| outside.iter().all(|source| source.starts_with(folder)));
    shared.filter(|folder| folder.parent().is_some()).unwrap_or(own)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::project_folder;

    #[test]
    fn the_project_is_where_its_sources_are() {
        let folder = |own, sources: &'static str| {
            let sources: Vec<_> = sources.split(' ').map(Path::new).collect();
            project_folder(Path::new(own), &sources).to_str().unwrap()
        };
        assert_eq!(folder("/p", "/p/src/a.c /p/src/b.c /q/c.c"), "/p");
        assert_eq!(folder("/p/build", "/p/src/a.c /p/src/b.c /p/build/made.c"), "/p");
        assert_eq!(folder("/tmp/build", "/p/src/a.c /p/lib/b.c /tmp/build/made.c"), "/p");
        assert_eq!(folder("/p", "/p/a.c /q/b.c /r/c.c"), "/p");
    }
}
