//! Pass logs. Each dump in one is a function like any other, so no analysis knows about logs.

mod advice;
mod mixing;
mod numbering;
mod scan;
mod timeline;

use std::sync::Arc;

use irdb_ir::Banner;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use self::mixing::first_mixed_line;
use self::scan::SegmentScan;
use self::timeline::Timeline;
use crate::store::{File, Store};
use crate::{Error, FileId, FunctionId, Result};

/// One printing of a function in a compiler's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dump {
    /// Ask any fact about it.
    pub function: FunctionId,
    /// Whether it is the function's first dump, or its code differs from the one before.
    pub is_change: bool,
    /// Which of the function's dumps at this pass it is, from 1.
    pub run: u32,
    /// How many dumps the function has at this pass.
    pub runs: u32,
    /// The passes since the function's dump before that printed only a loop, or nothing. Any of
    /// them may have made the change.
    pub unseen: Vec<String>,
    /// In a function's last dump, the passes of that kind that ran later.
    pub unseen_later: Vec<String>,
    banner: Option<Arc<Banner>>,
}

impl Dump {
    /// The pass that it was printed after, or `before` and the pass that was to run. A crash log
    /// names none.
    pub fn pass(&self) -> Option<String> {
        let banner = self.banner.as_ref()?;
        if banner.is_before {
            return Some(format!("before {}", banner.pass));
        }
        Some(banner.pass.clone())
    }

    /// Whether it was printed after this pass, under either of its names, in any case and with or
    /// without `Pass`.
    pub fn is_after(&self, pass: &str) -> bool {
        let Some(banner) = &self.banner else { return false };
        if banner.is_before {
            return false;
        }
        let wanted = pass_key(pass);
        pass_key(&banner.pass) == wanted || banner.tag.as_deref().map(pass_key) == Some(wanted)
    }

    /// Whether this pass is among [`Dump::unseen`] or [`Dump::unseen_later`], in any case and with
    /// or without `Pass`.
    pub fn hides(&self, pass: &str) -> bool {
        let wanted = pass_key(pass);
        self.unseen.iter().chain(&self.unseen_later).any(|unseen| pass_key(unseen) == wanted)
    }
}

/// What all spellings of a pass's name share: `SROAPass` and `sroa` both give `sroa`.
fn pass_key(name: &str) -> String {
    name.to_lowercase().trim_end_matches("pass").to_owned()
}

impl Store {
    /// The dumps in a log, in order; `None` for a module.
    pub fn dumps(&self, id: FileId) -> Result<Option<Vec<Dump>>> {
        if !self.entry(id)?.overview().is_log {
            return Ok(None);
        }
        let file = self.file(id)?;
        let segments: Vec<_> = file.in_order().collect();
        let scans: Vec<_> = segments
            .par_iter()
            .map(|(_, segment)| SegmentScan::of(file, segment))
            .collect::<Result<_>>()?;
        refuse_unusable(file, &scans)?;

        let mut timeline = Timeline::new(file);
        for ((key, segment), scan) in segments.into_iter().zip(scans) {
            for event in scan.events {
                timeline.add_event(event);
            }
            if let Some(hash) = scan.code_hash {
                timeline.add_dump(FunctionId { file: id, segment: key }, segment, hash);
            }
        }
        Ok(Some(timeline.finish()))
    }
}

fn refuse_unusable(file: &File, scans: &[SegmentScan]) -> Result<()> {
    let refuse = |reason: &str| Err(Error::Unsupported(format!("{}: {reason}", file.name)));
    if let Some(line) = first_mixed_line(file, scans) {
        return refuse(&format!(
            "the dumps of several threads or processes are interleaved, as at line {line}; print \
             one unit at a time: -C codegen-units=1 for rustc, -num-threads 0 for swiftc, and -j1 \
             for a build tool"
        ));
    }
    // Only the first dump in such a log is whole, so its passes would seem to have changed nothing.
    if scans.iter().any(|scan| scan.holds_diff) {
        return refuse("this log holds diffs, not functions; make it with plain -print-changed");
    }
    if file.functions().next().is_none() {
        return refuse(&advice::for_log_without_functions(
            &file.read_all(0..file.order.len())?,
            &file.languages,
        ));
    }
    Ok(())
}
