//! `irdb opt`.

mod diff;

use std::io::{BufWriter, Write};
use std::time::Instant;

use irdb::render::plain;
use irdb::{
    Database, FileId, FunctionId, Refusal, RewriteOptions, RewrittenPart, Snapshot, StagedFile,
};
use irdb_driver::args::Options;
use irdb_driver::errors::{function_errors, report_file_errors};
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::run::Run;
use irdb_driver::terminal::{Progress, say};
use irdb_driver::words::{KEEP_OWNERSHIP, counted};

use self::diff::Diff;
use crate::args::OptArgs;

pub fn run(args: &OptArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut run = Run::configured(options, &options.config_for(&args.path)?)?;
    let started = Instant::now();
    let file = run.open(&args.path)?;
    let mut staged = match &args.output {
        Some(path) if path != "-" => StagedFile::create(path)?,
        _ => StagedFile::stdout()?,
    };
    let tally = rewrite(&run.db, file, args, &mut staged, started)?;

    let has_errors = report_errors(&run.db.read(), file, &tally.broken)?;
    if has_errors {
        run.finish(Some("nothing was written, because the input has errors".into()))?;
        return Ok(Outcome::InputHasErrors);
    }
    staged.commit()?;
    run.finish(Some(tally.summary()))?;
    run.release();
    Ok(Outcome::Clean)
}

/// Writes the rewritten file, or its diff, to `staged`.
fn rewrite(
    db: &Database,
    file: FileId,
    args: &OptArgs,
    staged: &mut StagedFile,
    started: Instant,
) -> Result<Tally, Failure> {
    let mut options = RewriteOptions::new(args.passes.iter().copied());
    options.ignore_optnone = args.ignore_optnone;
    options.keep_closures = args.keep_closures;

    let mut out = BufWriter::with_capacity(256 << 10, staged);
    let mut diff = if args.diff { Some(Diff::new(db.read().file_name(file)?)) } else { None };
    let mut progress = Progress::new(db.read().functions(file)?.len(), started);
    let mut tally = Tally::default();
    db.rewrite_file(file, &options, |part| {
        let new = part.new.as_ref().unwrap_or(&part.old);
        match &mut diff {
            Some(diff) => diff.add(&mut out, &part.old, new)?,
            None => out.write_all(new)?,
        }
        if let Some(function) = part.function {
            progress.advance();
            tally.add(function, part);
        }
        Ok::<_, Failure>(())
    })?;
    if let Some(diff) = diff {
        diff.finish(&mut out)?;
    }
    out.flush()?;
    Ok(tally)
}

/// Prints the errors outside all functions and those of `broken`, and says whether there were any.
fn report_errors(snapshot: &Snapshot, file: FileId, broken: &[FunctionId]) -> irdb::Result<bool> {
    let mut has_errors = report_file_errors(snapshot, file)?;
    for &function in broken {
        if let Some(errors) = function_errors(snapshot, function)? {
            say(&errors);
            has_errors = true;
        }
    }
    Ok(has_errors)
}

#[derive(Default)]
struct Tally {
    functions: usize,
    rewritten: usize,
    /// The functions that were left alone for their errors.
    broken: Vec<FunctionId>,
    /// In order of first appearance.
    skipped: Vec<Skipped>,
}

/// How many functions were left alone for one reason.
struct Skipped {
    reason: Refusal,
    count: usize,
}

impl Tally {
    fn add(&mut self, function: FunctionId, part: RewrittenPart) {
        self.functions += 1;
        if part.new.is_some() {
            self.rewritten += 1;
        }
        let Some(reason) = part.refusal else { return };
        if reason == Refusal::Errors {
            self.broken.push(function);
        }
        match self.skipped.iter_mut().find(|skipped| skipped.reason == reason) {
            Some(skipped) => skipped.count += 1,
            None => self.skipped.push(Skipped { reason, count: 1 }),
        }
    }

    fn summary(&self) -> String {
        let functions = counted(self.functions, "function");
        let mut summary = format!("rewrote {} of {functions}", self.rewritten);
        for Skipped { reason, count } in &self.skipped {
            summary += &match reason {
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
