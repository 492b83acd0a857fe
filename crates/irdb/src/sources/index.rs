//! For one file of IR, which functions hold code from which lines of source.
//!
//! A function's lines in a source file are kept as a few stretches. One that has code from lines 10,
//! 12 and 15, and from a callee inlined from line 900, gets `10..=15` and `900..=900`.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use irdb_ir::{Detail, Locator, Spot};
use rustc_hash::{FxHashMap, FxHashSet};

use super::path_of;
use crate::program::heap::Workers;
use crate::store::{File, ModuleView};
use crate::{FileId, FunctionId, Result};

/// Lines that are at most this far apart share a stretch.
const MAX_GAP: u32 = 32;
/// Neighbours in a file share their scopes and source files, which a locator remembers.
const BATCH_FUNCTIONS: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Index {
    pub by_source: FxHashMap<PathBuf, Vec<Stretch>>,
    /// The functions that were edited, added or removed since they were read.
    pub outdated: FxHashSet<FunctionId>,
}

#[derive(Clone)]
pub(super) struct Stretch {
    pub function: FunctionId,
    pub lines: RangeInclusive<u32>,
}

type Stretches = FxHashMap<Arc<irdb_ir::SourceFile>, Vec<Stretch>>;

impl Index {
    /// One that has yet to read every function.
    pub fn unread(id: FileId, file: &File) -> Index {
        let functions = file.functions().map(|(segment, _)| FunctionId { file: id, segment });
        Index { by_source: FxHashMap::default(), outdated: functions.collect() }
    }

    pub fn update(&mut self, file: &File, workers: Workers<'_>) -> Result<()> {
        let outdated = std::mem::take(&mut self.outdated);
        for stretches in self.by_source.values_mut() {
            stretches.retain(|stretch| !outdated.contains(&stretch.function));
        }
        let mut functions = Vec::from_iter(outdated);
        functions.retain(|function| file.segments.contains_key(function.segment));
        functions.sort_unstable_by_key(|function| file.segments[function.segment].index);

        let batches: Vec<_> = functions.chunks(BATCH_FUNCTIONS).collect();
        for found in workers.map(&batches, |batch| read_batch(file, batch))? {
            for (source, stretches) in found {
                let path = path_of(source.directory.as_deref(), &source.name);
                self.by_source.entry(path).or_default().extend(stretches);
            }
        }
        self.by_source.retain(|_, stretches| !stretches.is_empty());
        Ok(())
    }
}

fn read_batch(file: &File, functions: &[FunctionId]) -> Result<Stretches> {
    let module = file.module();
    let mut locator = file.symbols.reader.locator(&module, Detail::Lines);
    let mut found = Stretches::default();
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
