//! Which files and functions a command works on.

use std::path::{Path, PathBuf};

use irdb::{FileId, FunctionId, Snapshot};

use crate::dumps::last_dumps;
use crate::failure::Failure;

pub fn is_ir_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll" || extension == "sil")
}

/// Replaces each folder with the IR files under it, in name order.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(files_under(path)?);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry.map_err(|error| Failure::Usage(error.to_string()))?.into_path();
        if is_ir_file(&path) && path.is_file() {
            files.push(path);
        }
    }
    if files.is_empty() {
        let folder = folder.display();
        return Err(Failure::Usage(format!("{folder}: no .ll or .sil files in this folder")));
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
