//! A build's costs in the terms in which builds are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use irdb::facts::CostKind;
use irdb::ranking::{Charge, CostRow};
use irdb::{Frame, FunctionId};

use super::names::{base_name, without_copy_number};
use super::outline::path_of;

/// The costs of one kind on one source line, however many copies of it the compiler made. Without
/// debug information, each cost is a site.
pub struct Site {
    pub kind: CostKind,
    /// Empty without debug information.
    pub file: PathBuf,
    /// 0 without debug information.
    pub line: u32,
    /// The source function around the line.
    pub function: String,
    pub costs: Vec<Cost>,
}

/// One instruction's share of a [`Site`].
pub struct Cost {
    /// The function in the IR.
    pub holder: FunctionId,
    /// Its demangled name.
    pub holder_name: Arc<str>,
    pub origin: Origin,
    pub column: u32,
    /// The function that the line calls for it, whether or not that was inlined. It may be empty.
    pub callee: String,
    /// The first function that the instruction itself calls.
    pub target: Option<String>,
    pub bytes: Option<u64>,
}

pub enum Origin {
    /// The nth of its holder's charges. They are large, and so are asked for again when needed.
    Charge(usize),
    Frame(Box<CostRow>),
}

/// How a site differs from its counterpart in the old build.
#[derive(Clone, Copy)]
pub struct Difference {
    pub has_grown: bool,
    /// Which of the new site's costs shows it.
    pub cost: usize,
    /// That cost's size before, if it is the size that changed.
    pub old_bytes: Option<u64>,
}

impl Site {
    pub fn of_charge(
        holder: FunctionId,
        holder_name: &Arc<str>,
        nth: usize,
        charge: &Charge,
    ) -> Site {
        let inlined = charge.charged.and_then(|charged| charge.frames[..charged].last());
        let target = charge.via.first().map(|name| base_name(name));
        let callee = match inlined.and_then(|frame| frame.function.as_deref()) {
            Some(name) => base_name(name),
            None => target.clone().unwrap_or_default(),
        };
        let cost = Cost {
            holder,
            holder_name: Arc::clone(holder_name),
            origin: Origin::Charge(nth),
            column: charge.frame().map_or(0, |frame| frame.column),
            callee,
            target,
            bytes: charge.estimate.bytes,
        };
        Site::new(charge.estimate.kind, charge.frame(), cost)
    }

    pub fn of_frame(holder: FunctionId, row: CostRow) -> Site {
        let place = row.cost.source.as_ref().and_then(|source| source.frame.clone());
        let cost = Cost {
            holder,
            holder_name: row.demangled.as_str().into(),
            column: 0,
            callee: String::new(),
            target: None,
            bytes: row.cost.estimate.bytes,
            origin: Origin::Frame(Box::new(row)),
        };
        Site::new(CostKind::Frame, place.as_ref(), cost)
    }

    fn new(kind: CostKind, place: Option<&Frame>, cost: Cost) -> Site {
        let holder_name = Arc::clone(&cost.holder_name);
        let costs = vec![cost];
        let Some(place) = place else {
            let function = without_copy_number(&holder_name).into();
            return Site { kind, file: PathBuf::new(), line: 0, function, costs };
        };
        let function = base_name(place.function.as_deref().unwrap_or(&holder_name));
        Site { kind, file: path_of(place), line: place.line, function, costs }
    }

    /// Whether its line may be an accident. A stack slot borrows its line from some use, and a cost
    /// whose place the compiler lost is charged to its function's first line.
    pub fn is_stray(&self) -> bool {
        let is_lost = self.costs.iter().all(|cost| cost.column == 0);
        self.line > 0 && (is_lost || self.kind == CostKind::Stack)
    }

    /// The largest size that is known for each callee.
    pub fn shape(&self) -> BTreeMap<&str, Option<u64>> {
        let mut shape = BTreeMap::new();
        for cost in &self.costs {
            let bytes = shape.entry(cost.callee.as_str()).or_default();
            *bytes = cost.bytes.max(*bytes);
        }
        shape
    }

    /// The place of the largest cost, or else of the first.
    pub fn largest(&self) -> usize {
        let most = self.costs.iter().map(|cost| cost.bytes).max();
        self.costs.iter().position(|cost| Some(cost.bytes) == most).unwrap_or(0)
    }

    /// `None` if the two differ at most in what was inlined or copied.
    pub fn difference_from(&self, old: &Site) -> Option<Difference> {
        let resized = self.resizing_from(old);
        if resized.is_some_and(|difference| difference.has_grown) {
            return resized;
        }
        let (before, after) = (old.expressions(), self.expressions());
        if before.len() == after.len() || before.is_empty() || after.is_empty() {
            return resized;
        }
        let is_new = |cost: &Cost| self.expression(cost).is_some_and(|it| !before.contains(&it));
        let has_new_callee = |cost: &Cost| old.costs.iter().all(|old| old.callee != cost.callee);
        let cost = self.costs.iter().position(has_new_callee);
        let cost = cost.or_else(|| self.costs.iter().position(is_new)).unwrap_or(0);
        Some(Difference { has_grown: after.len() > before.len(), cost, old_bytes: None })
    }

    /// One number for each expression that pays.
    fn expressions(&self) -> BTreeSet<u64> {
        self.costs.iter().filter_map(|cost| self.expression(cost)).collect()
    }

    /// The optimizer's copies of an expression all have its column. A stack slot only borrows its
    /// place from some use, so slots are told apart by size.
    fn expression(&self, cost: &Cost) -> Option<u64> {
        match self.kind {
            CostKind::Stack => cost.bytes,
            _ if cost.column == 0 => None,
            _ => Some(cost.column.into()),
        }
    }

    /// A cost that grew, or else one that shrank.
    fn resizing_from(&self, old: &Site) -> Option<Difference> {
        let (before, after) = (old.shape(), self.shape());
        let old_largest = old.costs[old.largest()].bytes;
        let mut shrunk = None;
        for (nth, cost) in self.costs.iter().enumerate() {
            let old_bytes = before.get(cost.callee.as_str()).copied().unwrap_or(old_largest);
            if cost.bytes != after[cost.callee.as_str()] || cost.bytes == old_bytes {
                continue;
            }
            let has_grown = match (old_bytes, cost.bytes) {
                (Some(old_bytes), Some(bytes)) => bytes > old_bytes,
                // A size is also hidden, or shown, by a mere change in what is inlined.
                _ if !old.costs.iter().any(|old| old.is_same_call(cost)) => continue,
                (_, bytes) => bytes.is_none(),
            };
            let difference = Difference { has_grown, cost: nth, old_bytes };
            if has_grown {
                return Some(difference);
            }
            if before.contains_key(cost.callee.as_str()) || nth == self.largest() {
                shrunk = Some(difference);
            }
        }
        shrunk
    }
}

impl Cost {
    fn is_same_call(&self, other: &Cost) -> bool {
        self.callee == other.callee && self.target == other.target
    }
}

/// Joins the sites that are on one line, and puts them in the order of the source.
pub fn merged(mut sites: Vec<Site>) -> Vec<Site> {
    sites.sort_by(|a, b| (&a.file, a.line, a.kind as u8).cmp(&(&b.file, b.line, b.kind as u8)));
    sites.dedup_by(|next, kept| {
        let is_same = next.line > 0
            && (&next.file, next.line, next.kind) == (&kept.file, kept.line, kept.kind);
        if is_same {
            kept.costs.append(&mut next.costs);
            // A closure shares its line with the function around it. Either name will do, if it
            // does not depend on the order of the IR.
            if next.function < kept.function {
                std::mem::swap(&mut next.function, &mut kept.function);
            }
        }
        is_same
    });
    sites
}
