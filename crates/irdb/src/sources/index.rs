//! For one file of IR, which functions hold code from which lines of source.
//!
//! A function's lines in a source file are kept as a few stretches. One that has code from lines 10,
//! 12 and 15, and from a callee inlined from line 900, gets `10..=15` and `900..=900`.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use irdb_engine::Need;
use irdb_ir::{Detail, Footprint, Locator, Spot};
use irdb_store::{File, ModuleView};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::engine::{Codec, Computed, Input, Key, Rule};
use crate::queries::Db;
use crate::{FileId, FunctionId, Result};

/// Lines that are at most this far apart share a stretch.
const MAX_GAP: u32 = 32;
/// Neighbours in a file share their scopes and source files, which a locator remembers.
pub(super) const BATCH_FUNCTIONS: usize = 64;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub function: FunctionId,
    pub lines: RangeInclusive<u32>,
}

/// Each list is in text order.
pub(super) type Stretches = FxHashMap<PathBuf, Vec<Stretch>>;

/// The index of the functions in the nth run of a file's segments.
#[derive(Clone, Hash)]
pub(super) struct ReadBatch;

impl Rule for ReadBatch {
    type Subject = (FileId, u32);
    type Value = Stretches;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "source_lines"
    }

    fn compute(&self, db: &Db, (id, nth): (FileId, u32), _: &[Need<Key>]) -> Computed<Stretches> {
        db.depend(Input::Declarations(id));
        let file = db.file(id);
        let mut functions = Vec::new();
        for &segment in file.order.iter().skip(nth as usize * BATCH_FUNCTIONS).take(BATCH_FUNCTIONS)
        {
            if file.segments[segment].function().is_some() {
                functions.push(FunctionId { file: id, segment });
                db.depend_on_text(FunctionId { file: id, segment });
            }
        }
        let mut by_path = Stretches::default();
        for (source, stretches) in read(file, &functions).unwrap_or_else(|error| error.throw()) {
            let all = by_path.entry(source.path()).or_default();
            all.extend(stretches);
            all.sort_by_key(|stretch| file.segments[stretch.function.segment].index);
        }
        let entries = by_path.iter().map(|(path, list)| path.capacity() + list.heap_bytes());
        let heap_bytes = by_path.heap_bytes() + entries.sum::<usize>();
        Computed::compared(by_path, heap_bytes)
    }
}

fn read(
    file: &File,
    functions: &[FunctionId],
) -> Result<FxHashMap<Arc<irdb_ir::SourceFile>, Vec<Stretch>>> {
    let module = file.module();
    let mut locator = file.symbols.reader.debug_info().any_locator(&module, Detail::Lines);
    let mut found = FxHashMap::<_, Vec<Stretch>>::default();
    for &function in functions {
        if !file.has_metadata_of(&file.segments[function.segment])? {
            continue;
        }
        let text = file.segments[function.segment].read()?;
        let mut spots = all_spots(file, &module, &mut *locator, &text);
        spots.retain(|spot| spot.line > 0);
        spots.sort_unstable_by_key(|spot| spot.line);
        for Spot { file: source, line, .. } in spots {
            let stretches = found.entry(source).or_default();
            match stretches.last_mut() {
                Some(last) if last.function == function && line - last.lines.end() <= MAX_GAP => {
                    last.lines = *last.lines.start()..=line;
                }
                _ => stretches.push(Stretch { function, lines: line..=line }),
            }
        }
    }
    Ok(found)
}

fn all_spots(
    file: &File,
    module: &ModuleView<'_>,
    locator: &mut dyn Locator,
    text: &[u8],
) -> Vec<Spot> {
    if let Some(spots) = locator.all_spots(text) {
        return spots;
    }
    let placed = file.symbols.reader.lower_placed(text, module);
    let mut spots = Vec::new();
    for statement in [&placed.header].into_iter().chain(placed.statements.values()) {
        spots.extend(locator.spots(text, statement.start as usize..statement.end as usize));
    }
    spots
}
