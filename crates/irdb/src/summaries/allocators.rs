//! Which calls allocate, and the allocators: functions that take a size and return the memory, as
//! `malloc` and `xmalloc` do.

use std::sync::Arc;

use irdb_analysis::digest::{Amount, Digest};
use irdb_ir::{Allocator, SymbolKey};
use serde::{Deserialize, Serialize};

use super::failures::useful_edges;
use super::reaches::{Event, Role};
use crate::calls::{Callee, Calls, Edge, Local, Route, distinct};
use crate::queries::Db;
use crate::{Callees, Function, FunctionId, HeapSize, Summary};

/// The highest argument that is tried as the size of an allocator whose parameters are not known.
const MAX_SIZE_ARGUMENT: u16 = 8;

/// How an allocator's arguments give the size.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Size {
    Product(u16, Option<u16>),
    /// It is computed from this argument.
    From(u16),
    Unknown,
}

/// An allocator that the program defines.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wrapper {
    size: Size,
    /// How many wrappers lie below it. The shortest chain counts, so a cycle of calls settles.
    depth: u32,
}

impl HeapSize for Wrapper {}

/// As a summary, it says whether a function is an allocator, and how it takes the size.
#[derive(Clone, Default, Hash)]
pub(crate) struct Allocators {
    /// Those that the user named.
    pub named: Arc<[SymbolKey]>,
}

impl Summary for Allocators {
    const NAME: &'static str = "allocators";
    const VERSION: u32 = 1;
    type Value = Option<Wrapper>;

    fn initial(&self) -> Option<Wrapper> {
        None
    }

    /// Only those whose result it may return.
    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let (db, id) = (function.db, function.id());
        let calls = &db.pin(&Local, id).digest.calls;
        let edges = db.pin(&Calls::All, id).edges();
        let returned = edges.filter(|edge| calls[edge.call as usize].is_returned);
        let callees = distinct(returned.filter_map(|edge| followed(db, edge)));
        callees.into_iter().map(|callee| (callee, self.clone())).collect()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Self::Value>) -> Self::Value {
        let (db, id) = (function.db, function.id());
        let digest = &db.pin(&Local, id).digest;
        let mut wrappers = Vec::new();
        for (edge, is_useful) in useful_edges(db, id) {
            let below = followed(db, edge).and_then(|callee| *callees.get(callee)?);
            if is_useful
                && digest.calls[edge.call as usize].is_returned
                && let Some(size) = self.size(db, id, edge, |_| Some(below?.size))
                && let Some(size) = size.passed_on(digest, edge.call)
            {
                wrappers.push(Wrapper { size, depth: below.map_or(0, |below| below.depth + 1) });
            }
        }
        wrappers.into_iter().min_by_key(|wrapper| wrapper.depth)
    }
}

impl Event for Allocators {
    const NAME: &'static str = "allocates";

    fn roles(&self, db: &Db, function: FunctionId) -> Vec<Role> {
        let role =
            |(edge, is_useful)| if is_useful { self.role(db, function, edge) } else { Role::None };
        useful_edges(db, function).into_iter().map(role).collect()
    }
}

/// The callee, if its body is looked into.
fn followed(db: &Db, edge: Edge) -> Option<FunctionId> {
    edge.defined().filter(|_| !db.world.ignores_callees)
}

/// What the user's model says that a callee allocates. It holds for one with a body too.
fn stated(db: &Db, callee: Callee) -> Option<Allocator> {
    let models = &db.world.store.models;
    if models.is_empty() { None } else { models.get(&db.symbol_key(callee))?.allocator }
}

impl Allocators {
    pub fn is_allocator(&self, db: &Db, function: FunctionId) -> bool {
        self.wrapper(db, function).is_some() || self.is_named(db, Some(Callee::Defined(function)))
    }

    fn wrapper(&self, db: &Db, function: FunctionId) -> Option<Size> {
        // Few functions return what a call gave them, and the others need no summary.
        if !db.pin(&Local, function).digest.calls.iter().any(|call| call.is_returned) {
            return None;
        }
        Some(db.summary(self, function)?.as_ref()?.size)
    }

    fn is_named(&self, db: &Db, callee: Option<Callee>) -> bool {
        let Some(callee) = callee else { return false };
        (!self.named.is_empty() && self.named.contains(&db.symbol_key(callee)))
            || stated(db, callee).is_some()
    }

    fn role(&self, db: &Db, caller: FunctionId, edge: Edge) -> Role {
        let digest = &db.pin(&Local, caller).digest;
        if let Some(own) = digest.calls[edge.call as usize].own {
            return Role::Source { bytes: digest.own[own as usize].bytes };
        }
        let mut bytes = None;
        // Most calls pass no number, and so need no summary of their callee.
        if digest.sizes.binary_search_by_key(&edge.call, |size| size.call).is_ok() {
            let size = self.size(db, caller, edge, |callee| self.wrapper(db, callee));
            bytes = size.and_then(|size| size.constant(digest, edge.call));
        }
        if self.is_named(db, edge.callee) {
            return Role::Source { bytes };
        }
        // Lua frees through its allocator, as `realloc` can.
        if bytes == Some(0) {
            return Role::None;
        }
        if let Some(callee) = followed(db, edge) {
            return Role::Enters { callee, bytes };
        }
        match edge.callee.and_then(|callee| db.outside(caller, callee).model?.allocator) {
            Some(_) => Role::Source { bytes },
            None => Role::None,
        }
    }

    /// `None` if the callee is no allocator.
    fn size(
        &self,
        db: &Db,
        caller: FunctionId,
        edge: Edge,
        wrapper: impl FnOnce(FunctionId) -> Option<Size>,
    ) -> Option<Size> {
        let callee = edge.callee.filter(|_| edge.route != Route::Callback)?;
        let known = match followed(db, edge) {
            Some(defined) => stated(db, callee).and_then(Size::of).or_else(|| wrapper(defined)),
            None => db.outside(caller, callee).model.and_then(|model| Size::of(model.allocator?)),
        };
        let is_own = db.pin(&Local, caller).digest.calls[edge.call as usize].own.is_some();
        let is_allocator = is_own || self.is_named(db, edge.callee);
        if known.is_none() && is_allocator { Some(Size::Unknown) } else { known }
    }
}

impl Size {
    fn of(allocator: Allocator) -> Option<Size> {
        let [size, count] = allocator.size;
        Some(Size::Product(size?.into(), count.map(Into::into)))
    }

    /// What a call asks the allocator for, if that is a constant.
    fn constant(self, digest: &Digest, call: u32) -> Option<u64> {
        let constant = |nth| match digest.amount(call, nth)? {
            Amount::Constant(number) => Some(number),
            _ => None,
        };
        match self {
            Size::Product(size, None) => constant(size),
            Size::Product(size, Some(count)) => constant(size)?.checked_mul(constant(count)?),
            Size::From(_) | Size::Unknown => None,
        }
    }

    /// How the caller's own parameters give the size that a call asks the allocator for.
    fn passed_on(self, digest: &Digest, call: u32) -> Option<Size> {
        let amount = |nth| digest.amount(call, nth);
        let from = |nth| match amount(nth)? {
            Amount::Param(param) | Amount::FromParam(param) => Some(Size::From(param)),
            Amount::Constant(_) => None,
        };
        match self {
            Size::Product(size, count) => match (amount(size), count.map(amount)) {
                (Some(Amount::Param(size)), None | Some(Some(Amount::Constant(1))))
                | (Some(Amount::Constant(1)), Some(Some(Amount::Param(size)))) => {
                    Some(Size::Product(size, None))
                }
                (Some(Amount::Param(size)), Some(Some(Amount::Param(count)))) => {
                    Some(Size::Product(size, Some(count)))
                }
                _ => from(size).or_else(|| from(count?)),
            },
            Size::From(nth) => from(nth),
            Size::Unknown => (0..MAX_SIZE_ARGUMENT).find_map(from),
        }
    }
}
