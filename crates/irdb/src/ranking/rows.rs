//! A cost as a ranking shows it, with its reason.

use irdb_costs::scope::Scope;
use serde::{Deserialize, Serialize};

use super::charges::{Charge, Origin};
use super::{ProgramCosts, RunsBasis, wording};
use crate::facts::Cost;
use crate::view::View;
use crate::{Error, Result, Snapshot, Source, queries};

/// One row of a ranking. It serializes to the JSON that `irdb top` prints.
///
/// Where several costs share a line, `runs` and `total` are their sums, and the rest is that of the
/// one that ranks highest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CostRow {
    /// The name of the IR file.
    pub file: String,
    /// The symbol of the function that holds the instruction.
    pub function: String,
    /// That function's demangled name.
    pub demangled: String,
    /// `freq` times the size. A size that is known only at run time counts as 256 bytes.
    pub weight: f64,
    /// The instruction, its figures and its reason. Its `source` is the line that is charged.
    #[serde(flatten)]
    pub cost: Cost,
    /// As [`Charge::via`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<String>,
    /// How often the cost is paid in the whole program.
    pub runs: f64,
    /// Where `runs` comes from.
    pub runs_from: RunsBasis,
    /// `runs` times the size.
    pub total: f64,
    /// How many costs share the row.
    pub sites: usize,
}

impl ProgramCosts {
    /// A charge with its reason, which takes more analysis.
    pub fn explain(&self, snapshot: &Snapshot, charge: &Charge) -> Result<CostRow> {
        let function = charge.instruction.function;
        let info = snapshot.function_info(function)?;
        let cost = snapshot.ask(function, |view| {
            self.current_vertex(&view.db.world, function)?;
            self.cost(view, charge)
        })?;
        Ok(CostRow {
            file: snapshot.file_name(function.file())?.into(),
            function: info.name,
            demangled: info.demangled,
            weight: charge.estimate.freq * charge.site.size,
            cost,
            via: charge.via.clone(),
            runs: charge.runs,
            runs_from: self.basis(),
            total: crate::facts::rounded(charge.site.runs * charge.site.size),
            sites: 1,
        })
    }

    fn cost(&self, view: &View<'_>, charge: &Charge) -> Result<Cost> {
        let body = view.body()?;
        let own = match charge.site.origin {
            Origin::Own(nth) => Some(nth),
            Origin::Heap(link) => self.graph().call(link).own.map(|nth| nth as usize),
            Origin::Frame => None,
        };
        let mut cost = match own {
            Some(nth) => {
                let site = queries::costs(view.db, view.function).get(nth).ok_or(Error::Stale)?;
                Cost::of(view, site)
            }
            None => {
                let (tokens, why) = match charge.site.origin {
                    Origin::Heap(link) => {
                        let why = wording::call(&view.db.world, self, link, charge)?;
                        (body[charge.instruction.inst].tokens, why)
                    }
                    _ => (body.header, wording::frame(view)),
                };
                Cost {
                    estimate: charge.estimate,
                    span: view.span(tokens),
                    object: None,
                    why,
                    source: None,
                    inlined_from: Vec::new(),
                }
            }
        };
        let keeps_own_place = own.is_some() && self.owner.scope == Scope::Everywhere;
        if let Some(nth) = charge.charged
            && !keeps_own_place
        {
            let (inner, outer) = charge.frames.split_at(nth);
            let frame = &outer[0];
            // A variable's name means something only beside the function that has it.
            let is_beside = |source: &Source| {
                source.frame.as_ref().is_some_and(|own| own.function == frame.function)
            };
            let mut source = Source::default();
            source.frame = Some(frame.clone());
            source.variable =
                cost.source.take().filter(is_beside).and_then(|source| source.variable);
            source.inlined_at = outer[1..].iter().filter(|frame| frame.line > 0).cloned().collect();
            cost.source = Some(source);
            cost.inlined_from = inner.iter().filter(|frame| frame.line > 0).cloned().collect();
        }
        Ok(cost)
    }
}
