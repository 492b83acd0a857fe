//! What one function adds to a chain of calls. It names no other function's body, so only an edit
//! of this one, or of its file's declarations, can change it.

use irdb_analysis::control::Cfg;
use irdb_ir::{
    Body, ConstantKind, Footprint, FunctionText, InstId, SourceMap, SymbolKey, Syntax, Tokens,
};
use rustc_hash::FxHashMap;

use crate::queries::{self, Db, FunctionInput};

#[derive(Default)]
pub(super) struct OwnFrame {
    /// Whether its errors leave it without a control-flow graph, and so without a frame.
    pub is_broken: bool,
    pub bytes: u64,
    pub unbounded_slot: Option<Tokens>,
    /// The first call of each target that can run, in text order.
    pub calls: Vec<CallSite>,
}

impl Footprint for OwnFrame {
    fn heap_bytes(&self) -> usize {
        let mut bytes = self.calls.heap_bytes();
        for call in &self.calls {
            if let Target::Named { symbol, .. } = &call.target {
                bytes += symbol.len();
            }
        }
        bytes
    }
}

pub(super) struct CallSite {
    pub target: Target,
    pub tokens: Tokens,
    /// The most bytes that any call of the target copies to the stack as arguments.
    pub copied: u64,
}

pub(super) enum Target {
    Named { key: SymbolKey, symbol: Box<str> },
    Indirect,
}

impl OwnFrame {
    /// Memoizes no body: one question can reach every function, and nothing can be evicted until
    /// it is answered.
    pub fn read(db: &Db, function: FunctionInput) -> OwnFrame {
        db.observe("frame", function);
        let body = queries::lower(db, function);
        if !queries::has_graph(&body) {
            return OwnFrame { is_broken: true, ..OwnFrame::default() };
        }
        let cfg = Cfg::new(&body);
        let layout = irdb_analysis::frame::layout(&body, &cfg);

        // The body has calls such as `malloc` as their effects, without their names.
        let file = db.source(function).0;
        let text = queries::text(db, function);
        let map = SourceMap { tokens: file.dialect().tokens(&text).into() };
        let text = FunctionText { text: &text, map: &map };
        let syntax = file.symbols.reader.syntax(text, &file.module());
        OwnFrame {
            is_broken: false,
            bytes: layout.bytes,
            unbounded_slot: layout.unbounded_slot.map(|slot| body[slot].tokens),
            calls: call_sites(&body, &cfg, &syntax),
        }
    }
}

fn call_sites(body: &Body, cfg: &Cfg, syntax: &Syntax) -> Vec<CallSite> {
    let mut calls: Vec<CallSite> = Vec::new();
    let mut places = FxHashMap::default();
    for (inst, statement) in syntax.statements.iter() {
        if statement.arguments.is_none() || !cfg.is_reachable(body[inst].block) {
            continue;
        }
        let Some(callee) = syntax.operands[inst].first() else { continue };
        let constant = syntax.values[callee.value].constant;
        let name = match constant.map(|constant| constant.kind) {
            Some(ConstantKind::Global { key, name }) => Some((key, syntax.word(name))),
            _ => None,
        };
        let is_intrinsic = name.is_some_and(|(_, symbol)| symbol.starts_with("llvm."));
        let is_assembly =
            constant.is_some_and(|constant| syntax.word(constant.spelling).starts_with("asm"));
        if is_intrinsic || is_assembly {
            continue;
        }
        let place = *places.entry(name.map(|(key, _)| key)).or_insert_with(|| {
            let target = match name {
                Some((key, symbol)) => Target::Named { key, symbol: symbol.into() },
                None => Target::Indirect,
            };
            calls.push(CallSite { target, tokens: body[inst].tokens, copied: 0 });
            calls.len() - 1
        });
        calls[place].copied = calls[place].copied.max(copied_bytes(body, inst));
    }
    calls.shrink_to_fit();
    calls
}

/// The bytes of a call's `byval` arguments.
fn copied_bytes(body: &Body, call: InstId) -> u64 {
    let operands = body[call].operands;
    let first = body.copied_arguments.partition_point(|&(id, _)| Some(id) < operands.first());
    let own = body.copied_arguments[first..].iter().take_while(|&&(id, _)| operands.contains(id));
    own.filter_map(|&(_, bytes)| bytes).fold(0, u64::saturating_add)
}
