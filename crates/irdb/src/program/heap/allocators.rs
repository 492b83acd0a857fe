//! The allocators: functions that take a size and return the memory, as `malloc` and `xmalloc` do.

use std::collections::VecDeque;

use irdb_analysis::digest::Amount;
use irdb_ir::{Allocator, Table};
use rustc_hash::FxHashSet;

use super::graph::{Callee, Graph, Link, Route, Vertex};

/// The highest argument that is tried as the size of an allocator whose parameters are not known.
const MAX_SIZE_ARGUMENT: u16 = 8;

/// How an allocator's arguments give the size.
#[derive(Clone, Copy)]
enum Size {
    Product(u16, Option<u16>),
    /// It is computed from this argument.
    From(u16),
    Unknown,
}

/// What a call has to do with allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    None,
    /// It allocates, in code that irdb does not look into.
    Allocates,
    /// It allocates if this function does.
    Enters(Vertex),
}

pub(crate) struct Allocators {
    /// Those that the user named.
    named: FxHashSet<Callee>,
    wrappers: Table<Vertex, Option<Size>>,
}

/// What a callee's model says that it allocates.
fn modelled(graph: &Graph, callee: Callee) -> Option<Allocator> {
    graph.model(callee)?.allocator
}

impl Allocators {
    pub fn new(graph: &Graph, mut named: FxHashSet<Callee>) -> Allocators {
        let stated = graph.stated.iter().filter(|(_, model)| model.allocator.is_some());
        named.extend(stated.map(|(&function, _)| Callee::Defined(function)));
        let wrappers = Table::filled(graph.functions.len(), None);
        let mut allocators = Allocators { named, wrappers };
        let mut pending: VecDeque<_> =
            graph.edges.ids().filter(|&link| graph.call(link).is_returned).collect();
        while let Some(link) = pending.pop_front() {
            let caller = graph.edges[link].caller;
            if allocators.wrappers[caller].is_none()
                && let Some(size) = allocators.passed_on(graph, link)
            {
                allocators.wrappers[caller] = Some(size);
                pending.extend(
                    graph.incoming[caller].iter().filter(|&&it| graph.call(it).is_returned),
                );
            }
        }
        allocators
    }

    pub fn is_allocator(&self, function: Vertex) -> bool {
        self.wrappers[function].is_some() || self.named.contains(&Callee::Defined(function))
    }

    pub fn role(&self, graph: &Graph, link: Link) -> Role {
        let edge = &graph.edges[link];
        if !edge.counts {
            return Role::None;
        }
        if graph.call(link).own.is_some() || self.named.contains(&edge.callee) {
            return Role::Allocates;
        }
        // Lua frees through its allocator, as `realloc` can.
        if self.bytes(graph, link) == Some(0) {
            return Role::None;
        }
        match edge.callee {
            Callee::Defined(callee) => Role::Enters(callee),
            Callee::Outside(_) if modelled(graph, edge.callee).is_some() => Role::Allocates,
            Callee::Outside(_) | Callee::None => Role::None,
        }
    }

    /// What a call asks an allocator for, if that is a constant.
    pub fn bytes(&self, graph: &Graph, link: Link) -> Option<u64> {
        let edge = &graph.edges[link];
        let digest = graph.digest(edge.caller);
        if let Some(own) = graph.call(link).own {
            return digest.own[own as usize].bytes;
        }
        let constant = |nth| match digest.amount(edge.call, nth)? {
            Amount::Constant(number) => Some(number),
            _ => None,
        };
        match self.size(graph, link)? {
            Size::Product(size, None) => constant(size),
            Size::Product(size, Some(count)) => constant(size)?.checked_mul(constant(count)?),
            Size::From(_) | Size::Unknown => None,
        }
    }

    /// `None` if the callee is no allocator.
    fn size(&self, graph: &Graph, link: Link) -> Option<Size> {
        let edge = &graph.edges[link];
        let known = match edge.callee {
            _ if edge.route == Route::Callback => return None,
            _ if let Some(Allocator { size: [Some(size), count], .. }) =
                modelled(graph, edge.callee) =>
            {
                Some(Size::Product(size.into(), count.map(Into::into)))
            }
            Callee::Defined(callee) => self.wrappers[callee],
            Callee::Outside(_) => None,
            Callee::None => return None,
        };
        let is_allocator = graph.call(link).own.is_some() || self.named.contains(&edge.callee);
        if known.is_none() && is_allocator { Some(Size::Unknown) } else { known }
    }

    /// How the caller's own parameters give the size that a call asks an allocator for.
    fn passed_on(&self, graph: &Graph, link: Link) -> Option<Size> {
        let edge = &graph.edges[link];
        if !edge.counts {
            return None;
        }
        let amount = |nth| graph.digest(edge.caller).amount(edge.call, nth);
        let from = |nth| match amount(nth)? {
            Amount::Param(param) | Amount::FromParam(param) => Some(Size::From(param)),
            Amount::Constant(_) => None,
        };
        match self.size(graph, link)? {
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
