//! The debug locations of all a function's instructions, so that asking for each is cheap.

use irdb_ir::{Detail, InstId, Lists, Spot, cancellation, footprint};

use crate::engine::evictable;
use crate::{Frame, Function, Instruction, Source};

evictable! {
    fn debug_locations(db, function) -> DebugLocations {
        DebugLocations::of(Function::new(db, function))
    }
}

/// Instructions share most of their scopes, and looking those up is what takes time.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct DebugLocations {
    /// Indexes into `spots`: where each was written, and then the calls that it was inlined at.
    of_instruction: Lists<InstId, u32>,
    spots: Vec<Spot>,
}

footprint!(DebugLocations: of_instruction, spots);

impl DebugLocations {
    pub fn of(function: Function<'_>) -> DebugLocations {
        let (body, view) = (function.body(), function.source_view());
        let text = view.text();
        let mut locator =
            view.file.symbols.reader.debug_info().any_locator(&view.module, Detail::Names);
        let (mut spots, mut owners) = (Vec::new(), Vec::new());
        for (id, inst) in body.insts.iter() {
            cancellation::poll();
            for spot in locator.spots(text.text, text.map.bytes(inst.tokens)) {
                owners.push((id, spots.len() as u32));
                spots.push(spot);
            }
        }
        spots.shrink_to_fit();
        DebugLocations { of_instruction: Lists::group(body.insts.len(), owners.into_iter()), spots }
    }
}

impl Instruction<'_> {
    /// Where it is in the source program, given debug information.
    pub fn source(self) -> Option<Source> {
        let function = self.function();
        let locations = debug_locations(function.db, function.input);
        let mut frames = locations.of_instruction[self.id]
            .iter()
            .map(|&nth| Frame::from(&locations.spots[nth as usize]));
        let mut source = Source::default();
        source.frame = Some(frames.next()?);
        source.inlined_at = frames.collect();
        Some(source)
    }
}
