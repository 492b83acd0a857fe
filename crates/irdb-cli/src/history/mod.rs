//! `irdb history`. The driver finds what each pass did, and [`text`] prints it.

mod text;

use std::io::Write;

use irdb_driver::args::{Options, TableFormat};
use irdb_driver::dumps::SHOW_LOOP_PASSES;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::history::gather::{History, Request};
use irdb_driver::run::Run;
use irdb_driver::words::counted;

use crate::args::HistoryArgs;

pub fn run(args: &HistoryArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut run = Run::configured(options, &options.config_for(&args.log)?)?;
    let file = run.open(&args.log)?;
    let request =
        Request { function: args.function.as_deref(), at: args.at.as_ref(), diffs: args.diff };
    let Some(history) = History::gather(&mut run, file, &request)? else {
        return Err(Failure::Usage(format!(
            "{}: not a pass log; make one with -mllvm -print-after-all or \
             -Xllvm -sil-print-function=NAME",
            args.log.display()
        )));
    };
    match args.format {
        TableFormat::Json => {
            run.write_json(&history.entries)?;
            run.finish(None)?;
        }
        TableFormat::Text => {
            for entries in history.by_function() {
                run.out.write_all(text::function(&entries).as_bytes())?;
            }
            run.finish(Some(summary(&history)))?;
        }
    }
    let has_errors = history.entries.iter().any(|entry| entry.errors > 0);
    Ok(if has_errors { Outcome::InputHasErrors } else { Outcome::Clean })
}

fn summary(history: &History) -> String {
    let shown = history.entries.len();
    let total = counted(history.dumps, "dump");
    let mut summary = format!("showed {shown} of {total}; the others changed nothing");
    let mut entries = history.entries.iter();
    if entries.any(|entry| !entry.unseen.is_empty() || !entry.unseen_later.is_empty()) {
        summary += &format!("\nunseen passes printed no whole function; {SHOW_LOOP_PASSES}");
    }
    summary
}
