//! The several ways in which a compilation database may compile one file.
//!
//! Each gets IR of its own, in a folder for its flags. Files that are compiled with the same flags
//! share that folder, and a call reaches the definition that is nearest to it. So the code of one
//! configuration calls that configuration's.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::command::Invocation;
use super::database::Entry;
use super::{folder_of, short_hash};

/// One source file with one set of flags.
pub struct Unit<'a> {
    pub entry: &'a Entry,
    pub invocation: Invocation,
    pub ir: PathBuf,
    /// Whether another unit has the same source.
    pub is_variant: bool,
}

/// Gives each entry a place for its IR under `out`, and drops those that repeat another.
pub fn units<'a>(
    entries: Vec<(&'a Entry, Invocation)>,
    project: &Path,
    out: &Path,
) -> Vec<Unit<'a>> {
    let mut configurations = HashMap::<&Path, HashSet<String>>::new();
    let mut distinct = Vec::new();
    for (entry, invocation) in entries {
        let Invocation { flags, variables, .. } = &invocation;
        let name = short_hash(format!("{:?}", (&entry.directory, flags, variables)).as_bytes());
        if configurations.entry(&entry.source).or_default().insert(name.clone()) {
            distinct.push((entry, invocation, name));
        }
    }
    let with_folder: HashSet<_> =
        configurations.values().filter(|names| names.len() > 1).flatten().collect();

    let mut units = Vec::new();
    for (entry, invocation, name) in distinct {
        let folder = if with_folder.contains(&name) { out.join(name) } else { out.into() };
        let ir = folder.join(ir_name(&entry.source, project));
        let is_variant = configurations[entry.source.as_path()].len() > 1;
        units.push(Unit { entry, invocation, ir, is_variant });
    }
    units
}

/// Such as `src/main.c.ll`.
fn ir_name(source: &Path, project: &Path) -> PathBuf {
    match source.strip_prefix(project) {
        // A source that is missing has not been resolved, and may still lead out of the folder.
        Ok(inside) if inside.iter().all(|part| part != "..") => inside.with_added_extension("ll"),
        _ => {
            let name = source.file_name().unwrap_or_default();
            let folder = short_hash(folder_of(source).as_os_str().as_encoded_bytes());
            Path::new(&folder).join(name).with_added_extension("ll")
        }
    }
}

/// What is needed to compare a unit with the others of its source.
#[derive(Default)]
pub struct Outline {
    /// Of the code, without its metadata or the visibility of its symbols.
    fingerprint: u128,
    defined: Vec<u64>,
    declared: Vec<u64>,
}

impl Outline {
    pub fn read(ir: &Path) -> io::Result<Outline> {
        let mut outline = Outline::default();
        let mut hasher = Xxh3Default::new();
        for line in BufReader::new(File::open(ir)?).split(b'\n') {
            let line = line?;
            let skipped: [&[u8]; 4] = [b"!", b";", b"source_filename", b"#dbg_"];
            if skipped.iter().any(|start| line.trim_ascii_start().starts_with(start)) {
                continue;
            }
            if line.starts_with(b"define ") {
                outline.defined.extend(function_name(&line));
            } else if line.starts_with(b"declare ") {
                outline.declared.extend(function_name(&line));
            }
            let has_string = line.contains(&b'"');
            for word in line.split(|&byte| byte == b' ') {
                let is_visibility = matches!(word, b"dso_local" | b"hidden" | b"protected");
                if !is_visibility && (has_string || !word.starts_with(b"!")) {
                    hasher.update(word);
                    hasher.update(b" ");
                }
            }
        }
        outline.fingerprint = hasher.digest128();
        Ok(outline)
    }
}

/// As a hash.
fn function_name(header: &[u8]) -> Option<u64> {
    let rest = header.split(|&byte| byte == b'@').nth(1)?;
    Some(xxh3_64(rest.split(|&byte| byte == b'(').next()?))
}

/// The IR that adds nothing to the program, as when a library is built both static and shared: all
/// but the first of a source that always gives the same code, and calls into no source that varies.
pub fn redundant<'a>(variants: &[(&'a Unit<'_>, Outline)]) -> HashSet<&'a Path> {
    let mut by_source = HashMap::<&Path, Vec<_>>::new();
    let mut callers = HashMap::<u64, Vec<&Path>>::new();
    for (unit, outline) in variants {
        by_source.entry(&unit.entry.source).or_default().push((unit.ir.as_path(), outline));
        for &name in &outline.declared {
            callers.entry(name).or_default().push(&unit.entry.source);
        }
    }
    let mut varying = Vec::new();
    for (&source, builds) in &by_source {
        if builds.iter().any(|(_, outline)| outline.fingerprint != builds[0].1.fingerprint) {
            varying.push(source);
        }
    }
    while let Some(source) = varying.pop() {
        for (_, outline) in by_source.remove(source).unwrap_or_default() {
            varying
                .extend(outline.defined.iter().filter_map(|name| callers.remove(name)).flatten());
        }
    }
    by_source.values().flat_map(|builds| &builds[1..]).map(|&(ir, _)| ir).collect()
}
