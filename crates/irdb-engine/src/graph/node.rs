//! One input or result, with its edges in both directions.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use crate::session::SessionId;
use crate::{Key, Revision, Usage, Value};

/// What the allocator and the tables add to each node. The budget's tests hold this to the allocator's count.
const NODE_OVERHEAD: usize = 32;
/// An edge is kept at both its ends, and one list has room to grow.
const EDGE_BYTES: usize = 20;
/// Evicting a value this small would free less than its node takes.
const MAX_PINNED_BYTES: usize = 96;

/// It stays the same while its page is on disk, and in later runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId {
    pub(super) page: u32,
    pub(super) slot: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum State {
    /// Something below it has changed, or it was never computed.
    Dirty,
    /// Its list of needs is up to date, and its result may not be.
    Planned,
    Clean,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Node<K> {
    pub key: K,
    pub state: State,
    /// Whether it must run again, whatever its reads say.
    pub is_outdated: bool,
    /// Who is working on it.
    #[serde(skip)]
    pub owner: Option<SessionId>,
    pub verified_at: Revision,
    pub changed_at: Revision,
    pub interface_changed_at: Revision,
    pub cycle: Option<CycleId>,
    pub stored: Stored,
    pub reads: Edges,
    pub(super) readers: ThinVec<NodeId>,
}

impl<K: Key> Node<K> {
    pub fn new(key: K) -> Self {
        Node {
            key,
            state: if key.is_input() { State::Clean } else { State::Dirty },
            is_outdated: true,
            owner: None,
            verified_at: Revision::default(),
            changed_at: Revision::default(),
            interface_changed_at: Revision::default(),
            cycle: None,
            stored: Stored::default(),
            reads: Edges::default(),
            readers: ThinVec::new(),
        }
    }

    pub fn usage(&self) -> Usage {
        let own = size_of::<Self>() + NODE_OVERHEAD + self.reads.all.len() * EDGE_BYTES;
        let value = if self.stored.value.is_some() { self.stored.bytes as usize } else { 0 };
        if value > MAX_PINNED_BYTES {
            Usage { value_bytes: value, metadata_bytes: own }
        } else {
            Usage { value_bytes: 0, metadata_bytes: own + value }
        }
    }
}

/// A node's value, and what stays of it after an eviction.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    #[serde(skip)]
    pub value: Option<Value>,
    /// The value's size once it is decoded, or 0 if there has never been one.
    pub(super) bytes: u32,
    #[serde(skip)]
    pub(super) last_use: u64,
    #[serde(with = "postcard::fixint::le")]
    pub(super) fingerprint: u64,
    #[serde(with = "postcard::fixint::le")]
    pub(super) interface: u64,
}

/// A value as it was read from disk. It is decoded when it is first used.
pub(super) struct Encoded(pub Box<[u8]>);

impl Stored {
    pub(super) fn encoded(&self) -> Option<&[u8]> {
        Some(&self.value.as_ref()?.downcast_ref::<Encoded>()?.0)
    }
}

/// The strongly connected component that a node was last solved in.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CycleId {
    pub leader: NodeId,
    pub len: NonZeroU32,
}

/// What a node read to list its needs, those needs, and what it read to compute its result.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Edges {
    pub(super) all: Box<[NodeId]>,
    needs_start: u32,
    needs_end: u32,
}

impl Edges {
    pub fn new(planning: &[NodeId], needs: &[NodeId], computing: &[NodeId]) -> Edges {
        Edges {
            all: [planning, needs, computing].concat().into(),
            needs_start: planning.len() as u32,
            needs_end: (planning.len() + needs.len()) as u32,
        }
    }

    pub fn planning(&self) -> &[NodeId] {
        &self.all[..self.needs_start as usize]
    }

    pub fn needs(&self) -> &[NodeId] {
        &self.all[self.needs_start as usize..self.needs_end as usize]
    }

    pub fn computing(&self) -> &[NodeId] {
        &self.all[self.needs_end as usize..]
    }
}
