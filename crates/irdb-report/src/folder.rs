//! The folder that a report is written to, which may hold the user's own files too.
//!
//! A file is a report's only if it has both a name that a report gives and the mark that each of
//! its files opens with. So a copy under another name is kept, and so is the user's `index.html`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use irdb::StagedFile;
use irdb_driver::failure::Failure;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use xxhash_rust::xxh3::xxh3_64;

const PAGE_MARK: &str = "<!doctype html><!-- Written by irdb report, which replaces it. -->\n";
const ASSET_MARK: &str = "/* Written by irdb report, which replaces it. */\n";

const FIXED_NAMES: [&str; 12] = [
    "index.html",
    "sources.html",
    "functions.html",
    "allocations.html",
    "stack.html",
    "passes.html",
    "report.css",
    "common.js",
    "steps.js",
    "tables.js",
    "code.js",
    "flames.js",
];

/// The pages that a report has many of.
#[derive(Clone, Copy)]
pub enum Series {
    Finding,
    Source,
    Function,
    Passes,
}

impl Series {
    fn prefix(self) -> &'static str {
        match self {
            Series::Finding => "finding-",
            Series::Source => "source-",
            Series::Function => "function-",
            Series::Passes => "passes-",
        }
    }

    /// The same from one run to the next, and free of any text from the input.
    pub fn page_name(self, subject: &str) -> String {
        format!("{}{:016x}.html", self.prefix(), xxh3_64(subject.as_bytes()))
    }

    fn has(self, name: &str) -> bool {
        let hash = name.strip_prefix(self.prefix()).and_then(|rest| rest.strip_suffix(".html"));
        hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
    }
}

pub struct OutputFile {
    pub name: String,
    /// Without the mark.
    pub text: String,
}

pub struct Folder {
    path: PathBuf,
}

impl Folder {
    /// Fails now, before any long analysis, if the first page could not be written.
    pub fn at(path: &Path) -> Result<Folder, Failure> {
        if path.exists() && !path.is_dir() {
            return Err(Failure::Usage(format!("{}: not a folder", path.display())));
        }
        let folder = Folder { path: path.into() };
        folder.check_free("index.html")?;
        Ok(folder)
    }

    /// Writes these files, and removes the rest of the report that is there. If one of the user's is
    /// in the way, it changes nothing.
    pub fn replace(&self, files: &[OutputFile]) -> Result<(), Failure> {
        for file in files {
            self.check_free(&file.name)?;
        }
        fs::create_dir_all(&self.path).map_err(failed_at(&self.path))?;
        files.par_iter().try_for_each(|file| {
            // One that was cut short of its mark would be in the way of the next run.
            let mut out = StagedFile::create(self.path.join(&file.name))?;
            out.write_all(mark(&file.name).as_bytes())?;
            out.write_all(file.text.as_bytes())?;
            Ok::<_, Failure>(out.commit()?)
        })?;
        let written: HashSet<_> = files.iter().map(|file| file.name.as_str()).collect();
        let is_stale = |name: &str| !written.contains(name) && self.is_reports(name);
        for entry in fs::read_dir(&self.path).map_err(failed_at(&self.path))? {
            let entry = entry.map_err(failed_at(&self.path))?;
            if entry.file_name().to_str().is_some_and(is_stale) {
                fs::remove_file(entry.path()).map_err(failed_at(&entry.path()))?;
            }
        }
        Ok(())
    }

    fn check_free(&self, name: &str) -> Result<(), Failure> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok() && !self.is_reports(name) {
            return Err(Failure::Usage(format!(
                "{} is in the way, and is no part of a report; move it, or choose another folder",
                path.display()
            )));
        }
        Ok(())
    }

    fn is_reports(&self, name: &str) -> bool {
        let series = [Series::Finding, Series::Source, Series::Function, Series::Passes];
        if !FIXED_NAMES.contains(&name) && !series.iter().any(|series| series.has(name)) {
            return false;
        }
        let path = self.path.join(name);
        if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
            return false;
        }
        // A checkout may have changed the line ending.
        let mark = mark(name).trim_end();
        let mut start = vec![0; mark.len()];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == mark.as_bytes()
    }
}

fn mark(name: &str) -> &'static str {
    if name.ends_with(".html") { PAGE_MARK } else { ASSET_MARK }
}

fn failed_at(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::Usage(format!("{}: {error}", path.display()))
}
