//! Pass logs. A log only supplies function texts: each dump is a function like any other, and no analysis knows.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{Error, FileId, FunctionId, Result, Snapshot};

/// The line above a dump.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Banner {
    pass: String,
    /// The pass's name on the command line.
    tag: Option<String>,
    is_before: bool,
}

impl Banner {
    pub fn parse(line: &[u8]) -> Option<Banner> {
        let line = std::str::from_utf8(line)
            .ok()?
            .trim_start_matches([' ', '\t', ';', '#', '/'])
            .strip_prefix("*** ")?;
        let line = line.trim_end().trim_end_matches(['*', ':', ' ']);
        let (when, pass) = match line.strip_prefix("IR Dump ") {
            Some("At Start") => ("After", "start"),
            Some(rest) => rest
                .split_once(' ')
                .map(|(when, pass)| (when, pass.split(" on ").next().unwrap_or(pass)))?,
            None => (
                line.strip_prefix("SIL ")?.split(' ').nth(1)?,
                line.rsplit_once(": ").map_or("start", |(_, pass)| pass),
            ),
        };
        let (pass, tag) = pass
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once(" ("))
            .map_or((pass, None), |(pass, tag)| (pass, Some(tag.into())));
        Some(Banner { pass: pass.into(), tag, is_before: when.eq_ignore_ascii_case("before") })
    }

    pub fn last_in(text: &[u8]) -> Option<Arc<Banner>> {
        text.rsplit(|&byte| byte == b'\n').find_map(Banner::parse).map(Arc::new)
    }
}

/// Whether an instruction is added or removed, as `-print-changed=diff` prints it.
fn holds_diff(text: &[u8]) -> bool {
    [b"\n-  %", b"\n+  %"].iter().any(|mark| memchr::memmem::find(text, *mark).is_some())
}

/// One printing of a function in a compiler's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dump {
    /// Ask any fact about it.
    pub function: FunctionId,
    /// Whether it is the function's first dump, or its code differs from the one before.
    pub is_change: bool,
    banner: Option<Arc<Banner>>,
}

impl Dump {
    /// The pass that it was printed after, or `before` and the pass that was to run. A crash log names none.
    pub fn pass(&self) -> Option<String> {
        self.banner.as_ref().map(|banner| {
            format!("{}{}", if banner.is_before { "before " } else { "" }, banner.pass)
        })
    }

    /// Whether it was printed after this pass, under either of its names, in any case and with or without `Pass`.
    pub fn is_after(&self, pass: &str) -> bool {
        let key = |name: &str| name.to_lowercase().trim_end_matches("pass").to_owned();
        self.banner.as_ref().is_some_and(|banner| {
            !banner.is_before
                && banner.tag.iter().chain([&banner.pass]).any(|name| key(name) == key(pass))
        })
    }
}

impl Snapshot {
    /// The dumps in a pass log or crash log, in order; `None` for a module. No function is lowered.
    pub fn dumps(&self, id: FileId) -> Result<Option<Vec<Dump>>> {
        let file = self.db.world.store.file(id)?;
        if file.framing != irdb_ir::Framing::Log {
            return Ok(None);
        }
        // Only the first dump of such a log is whole, so the passes would seem to have changed nothing.
        for (_, segment) in file.in_order().filter(|(_, segment)| segment.piece.function.is_none())
        {
            if holds_diff(&segment.read()?) {
                return Err(Error::Unsupported(format!(
                    "{}: this log holds diffs, not functions; make it with plain -print-changed",
                    file.name
                )));
            }
        }
        let functions: Vec<_> = file.functions().collect();
        let hash = |(_, segment): &(_, &crate::store::Segment)| {
            Ok(file.dialect().outline(&segment.read()?).tokens_hash)
        };
        let (hashes, mut latest) =
            (functions.par_iter().map(hash).collect::<Result<Vec<_>>>()?, FxHashMap::default());
        let dumps = functions.into_iter().zip(hashes).map(|((key, segment), hash)| Dump {
            function: FunctionId { file: id, segment: key },
            is_change: latest.insert(segment.function_name(), hash) != Some(hash),
            banner: segment.banner.clone(),
        });
        Ok(Some(dumps.collect()))
    }
}
