//! Pass logs. Each dump in one is a function like any other, so no analysis knows about logs.

use std::sync::Arc;

use irdb_ir::{Banner, Framing};
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use rustc_hash::FxHashMap;

use crate::store::detect::holds_diff;
use crate::store::{File, Segment};
use crate::{Error, FileId, FunctionId, Result, Snapshot};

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
}

/// What all spellings of a pass's name share: `SROAPass` and `sroa` both give `sroa`.
fn pass_key(name: &str) -> String {
    name.to_lowercase().trim_end_matches("pass").to_owned()
}

impl Snapshot {
    /// The dumps in a pass log or crash log, in order; `None` for a module. No function is lowered.
    pub fn dumps(&self, id: FileId) -> Result<Option<Vec<Dump>>> {
        let file = self.db.world.store.file(id)?;
        if file.framing != Framing::Log {
            return Ok(None);
        }
        refuse_diffs(file)?;

        let functions: Vec<_> = file.functions().collect();
        let hashes: Vec<_> = functions
            .par_iter()
            .map(|(_, segment)| code_hash(file, segment))
            .collect::<Result<_>>()?;
        let mut latest_hashes = FxHashMap::default();
        let mut dumps = Vec::with_capacity(functions.len());
        for ((key, segment), hash) in functions.into_iter().zip(hashes) {
            let previous_hash = latest_hashes.insert(segment.function_name(), hash);
            dumps.push(Dump {
                function: FunctionId { file: id, segment: key },
                is_change: previous_hash != Some(hash),
                banner: segment.banner.clone(),
            });
        }
        Ok(Some(dumps))
    }
}

/// The same for two dumps that differ only in layout, comments and the numbers of metadata.
fn code_hash(file: &File, function: &Segment) -> Result<u128> {
    Ok(file.dialect().outline(&function.read()?).tokens_hash)
}

/// Only the first dump in a log of diffs is whole, so its passes would seem to have changed nothing.
fn refuse_diffs(file: &File) -> Result<()> {
    for (_, segment) in file.in_order() {
        if segment.piece.function.is_none() && holds_diff(&segment.read()?) {
            return Err(Error::Unsupported(format!(
                "{}: this log holds diffs, not functions; make it with plain -print-changed",
                file.name
            )));
        }
    }
    Ok(())
}
