//! Questions about one line of source: why it costs, and where its IR is.

use std::collections::HashSet;
use std::path::Path;

use irdb::{FunctionId, Snapshot};
use irdb_driver::failure::unless_broken;
use irdb_driver::words::short_number;
use lsp_types::{Hover, Location};

use super::build::{Build, Origin};
use super::marks::{LineCosts, Place, is_hinted};
use super::survey::places_in;
use crate::client::Markup;
use crate::convert::{Converter, Encoding};
use crate::guard::Stop;
use crate::hover::Card;
use crate::uri::file_uri;

/// A line of a template or an inline function may be in thousands of functions.
const MAX_REASONS: usize = 8;
const MAX_EXPLAINED: usize = 64;
const MAX_LOCATIONS: usize = 100;

/// A function that may hold code from the line.
struct Holder {
    function: FunctionId,
    origin: Origin,
    /// From 0, in the text that the function was compiled from.
    line: usize,
}

/// `places` has the line in each version of its file.
fn holders(build: &mut Build, places: &[Place], stop: &Stop) -> irdb::Result<Vec<Holder>> {
    let mut holders = Vec::new();
    for place in places {
        let number = place.line as u32 + 1;
        for origin in build.origins(&place.source.path).known {
            stop.check()?;
            if !origin.source.is_same(&place.source) {
                continue;
            }
            let snapshot = build.db.read();
            for function in
                snapshot.functions_from(origin.file, &origin.recorded, number..=number)?
            {
                holders.push(Holder { function, origin: origin.clone(), line: place.line });
            }
        }
    }
    Ok(holders)
}

pub fn reasons(
    build: &mut Build,
    places: &[Place],
    markup: Markup,
    stop: &Stop,
) -> irdb::Result<Option<Hover>> {
    let holders = holders(build, places, stop)?;
    let costs = build.costs()?;
    let snapshot = build.db.read();
    let mut card = Card::new(markup);
    let mut said = HashSet::new();
    let mut explained = 0;
    for Holder { function, origin, line } in holders {
        stop.check()?;
        for charge in unless_broken(costs.charges(&snapshot, function))?.unwrap_or_default() {
            stop.check()?;
            let own = places_in(std::slice::from_ref(&origin), origin.file, &charge.frames);
            if !is_hinted(charge.estimate.kind) || own.iter().all(|place| place.line != line) {
                continue;
            }
            if said.len() == MAX_REASONS || explained == MAX_EXPLAINED {
                card.add("More", "other instructions cost on this line too; `irdb top` lists them");
                return Ok(card.into_hover(None));
            }
            explained += 1;
            let row = costs.explain(&snapshot, &charge)?;
            let mut alone = LineCosts::default();
            alone.add(&charge.estimate);
            if said.insert((alone.label(), row.cost.why.clone())) {
                card.add(&alone.label(), &row.cost.why);
                let runs = short_number(charge.estimate.freq);
                card.add_remark(&format!("×{runs} for each call of {}", row.demangled));
            }
        }
    }
    Ok(card.into_hover(None))
}

/// The line's first stretch of instructions in each function.
pub fn locations(
    build: &mut Build,
    places: &[Place],
    encoding: Encoding,
    stop: &Stop,
) -> irdb::Result<Vec<Location>> {
    let holders = holders(build, places, stop)?;
    let snapshot = build.db.read();
    let mut locations = Vec::new();
    for holder in holders {
        stop.check()?;
        locations.extend(unless_broken(location(&snapshot, &holder, encoding))?.flatten());
        if locations.len() == MAX_LOCATIONS {
            break;
        }
    }
    Ok(locations)
}

fn location(
    snapshot: &Snapshot,
    holder: &Holder,
    encoding: Encoding,
) -> irdb::Result<Option<Location>> {
    let Holder { function, origin, line } = holder;
    let path = Path::new(snapshot.file_name(origin.file)?);
    // An editor has no text to show for bitcode.
    if path.extension().is_some_and(|extension| extension == "bc") {
        return Ok(None);
    }
    let recorded = origin.recorded.to_string_lossy();
    let mut spans = snapshot.compiled_from(*function, &recorded, *line as u32 + 1)?.into_iter();
    let Some(mut stretch) = spans.next() else { return Ok(None) };
    for span in spans {
        if span.start.line > stretch.end.line + 1 {
            break;
        }
        stretch.end = span.end;
    }
    let range = Converter::new(snapshot, origin.file, encoding).range(stretch)?;
    Ok(file_uri(path).map(|uri| Location::new(uri, range)))
}
