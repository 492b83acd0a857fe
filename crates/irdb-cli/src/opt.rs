//! `irdb opt`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use irdb::{Refusal, RewriteOptions};
use tempfile::NamedTempFile;

use crate::args::{OptArgs, Options};
use crate::render::diff::Diff;
use crate::render::findings::report_errors;
use crate::render::plain;
use crate::run::{Failure, KEEP_OWNERSHIP, Outcome, Progress, Run, counted, say};

#[derive(Default)]
struct Tally {
    functions: usize,
    rewritten: usize,
    /// How many functions were left alone, for each reason.
    refusals: Vec<(Refusal, usize)>,
}

pub fn run(args: &OptArgs, options: &Options) -> Result<Outcome, Failure> {
    let (mut run, started) = (Run::new(options), Instant::now());
    let file = run.open(&args.path)?;
    let mut rewrite = RewriteOptions::new(args.passes.iter().copied());
    (rewrite.ignore_optnone, rewrite.keep_closures) = (args.ignore_optnone, args.keep_closures);

    let (snapshot, mut tally, mut broken) = (run.db.snapshot(), Tally::default(), Vec::new());
    let staged = Staged::new(args.output.as_deref().filter(|&path| path != "-"))?;
    let mut out = BufWriter::with_capacity(256 << 10, staged.file());
    let mut diff = args.diff.then(|| snapshot.file_name(file).map(Diff::new)).transpose()?;
    let mut progress = Progress::new(snapshot.functions(file)?.len(), started);
    run.db.rewrite_file(file, &rewrite, |part| {
        if let Some(function) = part.function {
            progress.advance();
            broken.extend((part.refusal == Some(Refusal::Errors)).then_some(function));
            tally.add(part.new.is_some(), part.refusal);
        }
        match &mut diff {
            Some(diff) => diff.add(&mut out, &part.old, part.new.as_deref()),
            None => out.write_all(part.new.as_ref().unwrap_or(&part.old)),
        }
        .map_err(Failure::from)
    })?;
    diff.map_or(Ok(()), |diff| diff.finish(&mut out))?;
    out.flush()?;
    drop((out, progress));

    let mut has_errors = false;
    for function in [None].into_iter().chain(broken.into_iter().map(Some)) {
        has_errors |=
            report_errors(&snapshot, file, function)?.inspect(|errors| say(errors)).is_some();
    }
    if has_errors {
        run.finish(Some("nothing was written, because the input has errors".into()))?;
        return Ok(Outcome::InputHasErrors);
    }
    staged.publish()?;
    run.finish(Some(tally.summary()))?;
    std::mem::forget(run);
    Ok(Outcome::Clean)
}

impl Tally {
    fn add(&mut self, is_rewritten: bool, refusal: Option<Refusal>) {
        self.functions += 1;
        self.rewritten += usize::from(is_rewritten);
        match (self.refusals.iter_mut().find(|(known, _)| Some(known) == refusal.as_ref()), refusal)
        {
            (Some((_, count)), _) => *count += 1,
            (None, refusal) => self.refusals.extend(refusal.map(|refusal| (refusal, 1))),
        }
    }

    fn summary(&self) -> String {
        let mut summary =
            format!("rewrote {} of {}", self.rewritten, counted(self.functions, "function"));
        for (refusal, count) in &self.refusals {
            summary += &match refusal {
                Refusal::OptNone => {
                    format!("\nskipped {count} marked optnone; --ignore-optnone rewrites them too")
                }
                Refusal::NoOwnership => {
                    format!("\nskipped {count} without ownership; {KEEP_OWNERSHIP}")
                }
                other => format!("\nskipped {count}: {}", plain(&other.to_string())),
            };
        }
        summary
    }
}

/// Output that nobody sees until it is complete.
enum Staged {
    /// Beside the file that it will replace.
    Replacement(NamedTempFile, PathBuf),
    /// For standard output, or for a device or pipe, which a rename would destroy.
    Spool(File, Option<PathBuf>),
}

impl Staged {
    fn new(target: Option<&Path>) -> Result<Staged, Failure> {
        let existing = target.and_then(|path| fs::metadata(path).ok());
        let Some(path) = target.filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file))
        else {
            return Ok(Staged::Spool(tempfile::tempfile()?, target.map(Into::into)));
        };
        // Through a symbolic link, it is the file that is replaced.
        let resolved = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let folder = resolved.parent().unwrap_or(&resolved);
        let staged = tempfile::Builder::new().prefix(".irdb-").make_in(folder, create);
        let staged = staged.map_err(|error| {
            Failure::Usage(format!("cannot write {}: {}", path.display(), error.kind()))
        })?;
        existing.map_or(Ok(()), |old| staged.as_file().set_permissions(old.permissions()))?;
        Ok(Staged::Replacement(staged, resolved))
    }

    fn file(&self) -> &File {
        match self {
            Staged::Replacement(staged, _) => staged.as_file(),
            Staged::Spool(file, _) => file,
        }
    }

    fn publish(self) -> io::Result<()> {
        match self {
            Staged::Replacement(staged, path) => {
                staged.persist(path).map(drop).map_err(|failed| failed.error)
            }
            Staged::Spool(mut file, path) => {
                file.rewind()?;
                match path {
                    Some(path) => io::copy(&mut file, &mut File::create(path)?).map(drop),
                    None => io::copy(&mut file, &mut io::stdout().lock()).map(drop),
                }
            }
        }
    }
}
