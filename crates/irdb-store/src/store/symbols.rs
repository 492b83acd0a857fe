//! Where each module-level name is defined, and the dialect's reading of the definitions.

use std::sync::Arc;

use irdb_ir::{Dialect, Framing, Linked, Meaning, Namespace, NodeId, Reader, Symbol, SymbolKey};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::segment::Segment;
use crate::ids::SegmentKey;

#[derive(Clone, Copy)]
pub struct SymbolRef {
    pub segment: SegmentKey,
    /// Its place among the segment's symbols.
    nth: u32,
    has_body: bool,
}

impl SymbolRef {
    pub fn nth(self) -> usize {
        self.nth as usize
    }
}

/// Consecutive node numbers that one segment defines.
#[derive(Clone, Copy)]
struct NodeRun {
    first: NodeId,
    last: NodeId,
    segment: SegmentKey,
}

/// One name in two items, other than two function bodies.
#[derive(Clone, Copy)]
pub enum Clash {
    /// `at` is never a function's body.
    Symbol {
        at: SymbolRef,
        other: SymbolRef,
    },
    Node {
        node: NodeId,
        segment: SegmentKey,
    },
}

#[derive(Clone)]
pub struct Symbols {
    /// A definition wins over a declaration, and otherwise the last one does.
    pub by_key: FxHashMap<SymbolKey, SymbolRef>,
    /// Sorted.
    nodes: Vec<NodeRun>,
    pub reader: Arc<dyn Reader>,
    /// Whether the names went through a demangler, so that different functions may share one.
    pub is_demangled: bool,
    /// Whether the file has a module's header or declares a function, which an excerpt does not.
    pub looks_whole: bool,
    /// A hash of the data layout, if the file gives one.
    pub layout: Option<u64>,
    /// Whether an optimizer has left its mark on any function.
    pub is_optimized: bool,
    pub link_errors: Vec<(SymbolKey, String)>,
    /// Each function definition that repeats a name, with the one before it.
    pub repeats: FxHashMap<SegmentKey, SegmentKey>,
    pub clashes: Vec<Clash>,
}

impl Symbols {
    pub fn new<'a>(
        dialect: &dyn Dialect,
        framing: Framing,
        segments: impl ExactSizeIterator<Item = (SegmentKey, &'a Segment)>,
    ) -> Self {
        let mut names = Names {
            by_key: FxHashMap::with_capacity_and_hasher(segments.len(), Default::default()),
            repeats: FxHashMap::default(),
            clashes: Vec::new(),
            // A log prints the same declarations again and again.
            are_unique: framing == Framing::Module && dialect.forbids_redeclaration(),
        };
        let mut nodes: Vec<NodeRun> = Vec::new();
        let mut definitions = Vec::new();
        let mut is_demangled = false;
        let mut looks_whole = false;
        let mut is_optimized = false;
        for (key, segment) in segments {
            for run in &segment.piece.nodes {
                // Each dump of a module numbers its nodes afresh, and the last one counts.
                if framing == Framing::Log
                    && nodes.last().is_some_and(|last| NodeId(*run.start()) <= last.last)
                {
                    nodes.clear();
                }
                nodes.push(NodeRun {
                    first: NodeId(*run.start()),
                    last: NodeId(*run.end()),
                    segment: key,
                });
            }
            let has_body = segment.piece.function.is_some();
            is_demangled |= has_body && dialect.library().is_demangled(segment.function_name());
            for (symbol, nth) in segment.piece.symbols.iter().zip(0..) {
                match &symbol.meaning {
                    Meaning::Definition(namespace, text) => {
                        definitions.push((symbol.key, *namespace, &**text));
                        looks_whole |= *namespace == Namespace::Setting;
                    }
                    Meaning::Function { signature, .. } => {
                        looks_whole |= !has_body;
                        is_optimized |= signature.is_optimized;
                    }
                    Meaning::Variable | Meaning::Alias { .. } => {}
                }
                names.add(symbol, SymbolRef { segment: key, nth, has_body });
            }
        }
        nodes.sort_by_key(|run| run.first);
        for pair in nodes.windows(2) {
            if names.are_unique && pair[1].first <= pair[0].last {
                names.clashes.push(Clash::Node { node: pair[1].first, segment: pair[1].segment });
            }
        }
        if framing == Framing::Log {
            keep_last_groups(&mut definitions);
        }
        let Linked { reader, errors } = dialect.link(&definitions);
        Symbols {
            by_key: names.by_key,
            nodes,
            reader: reader.into(),
            is_demangled,
            looks_whole: looks_whole && framing == Framing::Module,
            layout: layout_hash(&definitions),
            is_optimized,
            link_errors: errors,
            repeats: names.repeats,
            clashes: names.clashes,
        }
    }

    pub fn first_node_segment(&self) -> Option<SegmentKey> {
        Some(self.nodes.first()?.segment)
    }

    pub fn node_segment(&self, node: NodeId) -> Option<SegmentKey> {
        let after = self.nodes.partition_point(|run| run.first <= node);
        let run = self.nodes[..after].last()?;
        (node <= run.last).then_some(run.segment)
    }
}

/// Drops the attribute groups of all dumps of a module but the last, or they would be merged.
fn keep_last_groups(definitions: &mut Vec<(SymbolKey, Namespace, &[u8])>) {
    let first_group = SymbolKey::attribute_group(0);
    let Some(start) = definitions.iter().rposition(|(key, ..)| *key == first_group) else { return };
    let last_dump = definitions.split_off(start);
    definitions.retain(|(_, namespace, _)| *namespace != Namespace::AttributeGroup);
    definitions.extend(last_dump);
}

fn layout_hash(definitions: &[(SymbolKey, Namespace, &[u8])]) -> Option<u64> {
    let wanted = SymbolKey::setting("datalayout");
    let (_, _, item) = definitions.iter().rfind(|(key, ..)| *key == wanted)?;
    let quoted = item.split(|&byte| byte == b'"').nth(1).filter(|text| !text.is_empty())?;
    Some(xxh3_64(quoted))
}

/// The symbol table while it is filled.
struct Names {
    by_key: FxHashMap<SymbolKey, SymbolRef>,
    repeats: FxHashMap<SegmentKey, SegmentKey>,
    clashes: Vec<Clash>,
    are_unique: bool,
}

impl Names {
    fn add(&mut self, symbol: &Symbol, new: SymbolRef) {
        let Some(old) = self.by_key.insert(symbol.key, new) else { return };
        if old.has_body && new.has_body {
            self.repeats.insert(new.segment, old.segment);
            return;
        }
        if old.has_body {
            self.by_key.insert(symbol.key, old);
        }
        let may_repeat = match &symbol.meaning {
            Meaning::Definition(namespace, _) => *namespace != Namespace::Type,
            // A header that could not be read has no name.
            Meaning::Function { name, .. } => name.is_empty(),
            Meaning::Variable | Meaning::Alias { .. } => false,
        };
        if self.are_unique && !may_repeat {
            let (at, other) = if new.has_body { (old, new) } else { (new, old) };
            self.clashes.push(Clash::Symbol { at, other });
        }
    }
}
