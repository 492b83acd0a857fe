//! Which files and functions a command works on.

use std::path::{Path, PathBuf};

use irdb::{FileId, FunctionId, Snapshot};

use crate::args::Selection;
use crate::dumps::last_dumps;
use crate::failure::Failure;

pub fn is_ir_file(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["ll", "sil", "bc"].iter().any(|known| extension == *known))
}

/// Replaces each folder with the IR files under it. All are put in name order, each once, so that
/// the order in which they were given changes nothing.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(files_under(path)?);
        } else {
            files.push(path.clone());
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry.map_err(|error| Failure::Usage(error.to_string()))?.into_path();
        let has_text_beside = path.extension().is_some_and(|extension| extension == "bc")
            && path.with_extension("ll").is_file();
        if is_ir_file(&path) && path.is_file() && !has_text_beside {
            files.push(path);
        }
    }
    if files.is_empty() {
        let folder = folder.display();
        return Err(Failure::Usage(format!("{folder}: no .ll, .sil or .bc files in this folder")));
    }
    Ok(files)
}

/// The functions that `--function` picks, or else all.
pub fn named(
    snapshot: &Snapshot,
    file: FileId,
    pattern: Option<&str>,
) -> Result<Vec<FunctionId>, Failure> {
    let Some(pattern) = pattern else { return Ok(snapshot.functions(file)?) };
    let found = snapshot.find_functions(file, pattern)?;
    if found.is_empty() {
        let name = snapshot.file_name(file)?;
        return Err(Failure::Usage(format!(
            "{name}: no function is defined with `{pattern}` in its name"
        )));
    }
    Ok(found)
}

/// The functions that `--function` and `--at` pick from all the files.
pub fn selected(
    snapshot: &Snapshot,
    files: &[FileId],
    selection: &Selection,
) -> Result<Vec<FunctionId>, Failure> {
    let mut found = Vec::new();
    match (files, selection.function.as_deref()) {
        (&[only], pattern) => found = named(snapshot, only, pattern)?,
        (_, Some(pattern)) => found = named_in_any(snapshot, files, pattern)?,
        (_, None) => {
            for &file in files {
                found.extend(snapshot.functions(file)?);
            }
        }
    }
    let mut selected = Vec::new();
    let mut rest = found.as_slice();
    for &file in files {
        let (own, later) = rest.split_at(rest.partition_point(|function| function.file() == file));
        rest = later;
        if !own.is_empty() || files.len() == 1 {
            selected.extend(one_dump_each(snapshot, file, own.to_vec(), selection.at.as_deref())?);
        }
    }
    Ok(selected)
}

/// An exact symbol in one file rules out mere parts of names in the others.
fn named_in_any(
    snapshot: &Snapshot,
    files: &[FileId],
    pattern: &str,
) -> Result<Vec<FunctionId>, Failure> {
    let mut exact = Vec::new();
    for &file in files {
        if snapshot.function_named(file, pattern)?.is_some() {
            exact.push(file);
        }
    }
    let mut found = Vec::new();
    for &file in if exact.is_empty() { files } else { &exact } {
        found.extend(snapshot.find_functions(file, pattern)?);
    }
    if found.is_empty() {
        return Err(Failure::Usage(format!("no function is defined with `{pattern}` in its name")));
    }
    Ok(found)
}

/// In a log, keeps one dump of each function: its last, or its last after the pass `at`.
pub fn one_dump_each(
    snapshot: &Snapshot,
    file: FileId,
    mut functions: Vec<FunctionId>,
    at: Option<&str>,
) -> Result<Vec<FunctionId>, Failure> {
    let name = snapshot.file_name(file)?;
    let Some(dumps) = snapshot.dumps(file)? else {
        if at.is_some() {
            return Err(Failure::Usage(format!(
                "{name}: --at needs a pass log, and this is a module"
            )));
        }
        return Ok(functions);
    };
    let last = last_dumps(snapshot, &dumps, at)?;
    functions.retain(|function| last.contains(function));
    if let Some(pass) = at
        && functions.is_empty()
    {
        return Err(Failure::Usage(format!(
            "{name}: no dump after `{pass}`; `irdb history` lists the passes"
        )));
    }
    Ok(functions)
}
