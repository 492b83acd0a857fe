//! Requests about one line of source: why it costs, and where its IR is.

use std::collections::HashSet;
use std::path::Path;

use irdb::facts::CostKind;
use irdb::ranking::{Charge, ProgramCosts};
use irdb::{FunctionId, InstructionKind, Snapshot, Span};
use irdb_driver::failure::unless_broken;
use irdb_driver::words::short_number;
use lsp_types::{Hover, Location};

use super::build::{Build, Origin};
use super::marks::{LineCosts, Place, is_hinted};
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

impl Holder {
    /// The line's hinted costs, each with the line's place among its frames.
    fn charges(
        &self,
        snapshot: &Snapshot,
        costs: &ProgramCosts,
    ) -> irdb::Result<Vec<(Charge, usize)>> {
        let mut own = Vec::new();
        for charge in unless_broken(costs.charges(snapshot, self.function))?.unwrap_or_default() {
            let nth = charge.frames.iter().position(|frame| {
                frame.line as usize == self.line + 1 && frame.path() == self.origin.recorded
            });
            if let Some(nth) = nth.filter(|_| is_hinted(charge.estimate.kind)) {
                own.push((charge, nth));
            }
        }
        Ok(own)
    }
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
    for holder in holders {
        stop.check()?;
        for (mut charge, nth) in holder.charges(&snapshot, &costs)? {
            stop.check()?;
            if said.len() == MAX_REASONS || explained == MAX_EXPLAINED {
                card.add("More", "other instructions cost on this line too; `irdb top` lists them");
                return Ok(card.into_hover(None));
            }
            explained += 1;
            // The reason then starts from what this line calls, even if that was inlined.
            charge.charged = Some(nth);
            let row = costs.explain(&snapshot, &charge)?;
            let mut alone = LineCosts::default();
            alone.add(&charge.estimate);
            let mut why = row.cost.why;
            if let Some(name) = called_by_line(&charge, nth).filter(|name| !why.contains(name)) {
                why = format!("in `{name}`; {why}");
            }
            if said.insert((alone.label(), why.clone())) {
                card.add(&alone.label(), &why);
                let runs = short_number(charge.estimate.freq);
                card.add_remark(&format!("×{runs} for each call of {}", row.demangled));
            }
        }
    }
    Ok(card.into_hover(None))
}

/// The last name of what the nth frame's line calls for this cost, inlined or not.
fn called_by_line(charge: &Charge, nth: usize) -> Option<&str> {
    let inlined = charge.frames[..nth].last().and_then(|frame| frame.function.as_deref());
    let name = inlined.or(charge.via.first().map(String::as_str))?;
    name.split(['<', '(']).next()?.rsplit("::").next()
}

/// The instructions that cost, one in each function. A line that costs nothing gives its first
/// stretch of code in each.
pub fn locations(
    build: &mut Build,
    places: &[Place],
    encoding: Encoding,
    stop: &Stop,
) -> irdb::Result<Vec<Location>> {
    let holders = holders(build, places, stop)?;
    let costs = build.costs()?;
    let snapshot = build.db.read();
    let mut costly = Vec::new();
    let mut others = Vec::new();
    for holder in holders {
        stop.check()?;
        if let Some(span) = costliest(&snapshot, &costs, &holder)? {
            costly.extend(location(&snapshot, &holder, span, encoding)?);
        } else if costly.is_empty()
            && others.len() < MAX_LOCATIONS
            && let Some(span) = unless_broken(first_stretch(&snapshot, &holder))?.flatten()
        {
            others.extend(location(&snapshot, &holder, span, encoding)?);
        }
        if costly.len() == MAX_LOCATIONS {
            break;
        }
    }
    Ok(if costly.is_empty() { others } else { costly })
}

/// The line's first allocation, or else its first other cost.
fn costliest(
    snapshot: &Snapshot,
    costs: &ProgramCosts,
    holder: &Holder,
) -> irdb::Result<Option<Span>> {
    let charges = holder.charges(snapshot, costs)?;
    let first = charges.iter().min_by_key(|(charge, _)| charge.estimate.kind != CostKind::Heap);
    let Some((charge, _)) = first else { return Ok(None) };
    snapshot.inspect(holder.function, |it| Some(it.instruction(charge.instruction)?.span()))
}

/// Debug records and other annotations are not code.
fn first_stretch(snapshot: &Snapshot, holder: &Holder) -> irdb::Result<Option<Span>> {
    let Holder { function, origin, line } = holder;
    let recorded = origin.recorded.to_string_lossy();
    let mut spans = snapshot.compiled_from(*function, &recorded, *line as u32 + 1)?;
    if spans.is_empty() {
        return Ok(None);
    }
    snapshot.inspect(*function, |function| {
        let code = function.instructions().filter(|it| it.kind() != InstructionKind::Annotation);
        let code: HashSet<_> = code.map(|it| it.span()).collect();
        let header = function.span().start.line;
        spans.retain(|span| span.start.line == header || code.contains(span));
    })?;
    let Some((&(mut stretch), rest)) = spans.split_first() else { return Ok(None) };
    for span in rest {
        if span.start.line > stretch.end.line + 1 {
            break;
        }
        stretch.end = span.end;
    }
    Ok(Some(stretch))
}

fn location(
    snapshot: &Snapshot,
    holder: &Holder,
    span: Span,
    encoding: Encoding,
) -> irdb::Result<Option<Location>> {
    let file = holder.origin.file;
    let path = Path::new(snapshot.file_name(file)?);
    // An editor has no text to show for bitcode.
    if path.extension().is_some_and(|extension| extension == "bc") {
        return Ok(None);
    }
    let range = Converter::new(snapshot, file, encoding).range(span)?;
    Ok(file_uri(path).map(|uri| Location::new(uri, range)))
}
