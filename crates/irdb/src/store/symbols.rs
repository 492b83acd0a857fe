//! Where each module-level name is defined, and the dialect's reading of the definitions.

use std::collections::hash_map::Entry;

use irdb_ir::*;
use rustc_hash::FxHashMap;

use super::segment::Segment;
use crate::ids::SegmentKey;

/// A symbol's segment, and its place among that segment's symbols.
pub(crate) type SymbolRef = (SegmentKey, u32);

pub(crate) struct Symbols {
    /// A definition wins over a declaration, and otherwise the last one does.
    pub by_key: FxHashMap<SymbolKey, SymbolRef>,
    /// Runs of node numbers, sorted.
    nodes: Vec<(u32, u32, SegmentKey)>,
    pub reader: Box<dyn Reader>,
    /// Whether the names went through a demangler, so that different functions may share one.
    pub is_demangled: bool,
    pub link_errors: Vec<(SymbolKey, String)>,
    /// Each function definition that repeats a name, with the one before it.
    pub repeats: FxHashMap<SegmentKey, SegmentKey>,
}

impl Symbols {
    pub fn new<'a>(
        dialect: &dyn Dialect,
        segments: impl ExactSizeIterator<Item = (SegmentKey, &'a Segment)>,
    ) -> Self {
        let mut by_key = FxHashMap::with_capacity_and_hasher(segments.len(), Default::default());
        let (mut nodes, mut definitions, mut repeats) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        let mut is_demangled = false;
        let mut bodies =
            rustc_hash::FxHashSet::with_capacity_and_hasher(segments.len(), Default::default());
        for (key, segment) in segments {
            nodes.extend(segment.piece.nodes.iter().map(|run| (*run.start(), *run.end(), key)));
            let is_body = segment.piece.function.is_some();
            is_demangled |= is_body && dialect.is_demangled(segment.function_name());
            bodies.extend(is_body.then_some(key));
            for (symbol, nth) in segment.piece.symbols.iter().zip(0..) {
                if let Meaning::Definition(namespace, text) = &symbol.meaning {
                    definitions.push((symbol.key, *namespace, &**text));
                }
                match by_key.entry(symbol.key) {
                    Entry::Vacant(free) => _ = free.insert((key, nth)),
                    Entry::Occupied(mut taken) => {
                        let had_body = bodies.contains(&taken.get().0);
                        repeats.extend((is_body && had_body).then(|| (key, taken.get().0)));
                        if is_body || !had_body {
                            taken.insert((key, nth));
                        }
                    }
                }
            }
        }
        nodes.sort_by_key(|&(first, ..)| first);
        let Linked { reader, errors } = dialect.link(&definitions);
        Symbols { by_key, nodes, reader, is_demangled, link_errors: errors, repeats }
    }

    pub fn node_segment(&self, node: NodeId) -> Option<SegmentKey> {
        let after = self.nodes.partition_point(|&(first, ..)| first <= node.0);
        self.nodes[..after].last().filter(|&&(_, last, _)| node.0 <= last).map(|&(.., key)| key)
    }
}
