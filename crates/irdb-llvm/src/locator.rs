//! The source lines of many statements, with each scope and file read once.

use std::ops::Range;
use std::sync::Arc;

use irdb_ir::{
    Detail, HashAlgorithm, ListedSource, Locator, Module, SourceChecksum, SourceFile, Spot,
};
use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::julia;
use crate::lexer::{Kind, Lexer};
use crate::metadata::{MAX_CHAIN, Node, location_of, record_arguments, subprogram_around};

pub struct NodeLocator<'m> {
    module: &'m dyn Module,
    detail: Detail,
    /// Each is by the number of its node.
    files: FxHashMap<u32, Option<Arc<SourceFile>>>,
    scopes: FxHashMap<u32, Option<Scope>>,
    locations: FxHashMap<u32, Option<Location>>,
}

#[derive(Clone)]
struct Scope {
    file: Arc<SourceFile>,
    function: Option<Arc<str>>,
}

#[derive(Clone)]
struct Location {
    spot: Spot,
    inlined_at: Option<u32>,
}

fn number_of(lexer: &Lexer<'_>) -> Option<u32> {
    if lexer.kind == Kind::Node { lexer.id_number() } else { None }
}

impl<'m> NodeLocator<'m> {
    pub fn new(module: &'m dyn Module, detail: Detail) -> Self {
        NodeLocator {
            module,
            detail,
            files: FxHashMap::default(),
            scopes: FxHashMap::default(),
            locations: FxHashMap::default(),
        }
    }

    fn node(&self, number: u32) -> Option<Node> {
        Node::numbered(irdb_ir::NodeId(number), self.module)
    }

    fn location(&mut self, number: u32) -> Option<Location> {
        if let Some(known) = self.locations.get(&number) {
            return known.clone();
        }
        let location = self.node(number).and_then(|node| self.read_location(node));
        self.locations.insert(number, location.clone());
        location
    }

    fn read_location(&mut self, node: Node) -> Option<Location> {
        let line = node.number(b"line:").unwrap_or(0) as u32;
        // A function's header names its subprogram in place of a location.
        if node.is(b"!DISubprogram") {
            let Scope { file, function } = self.read_scope(node)?;
            let spot = Spot { file, line, column: 0, function };
            return Some(Location { spot, inlined_at: None });
        }
        let column = node.number(b"column:").unwrap_or(0) as u32;
        let Scope { file, function } = self.scope(number_of(&node.field(b"scope:")?)?)?;
        let inlined_at = node.field(b"inlinedAt:").and_then(|lexer| number_of(&lexer));
        Some(Location { spot: Spot { file, line, column, function }, inlined_at })
    }

    /// Where the variable of a debug record is declared. `None` for any other statement.
    fn variable_line(&self, statement: &[u8]) -> Option<u32> {
        let is_record = Lexer::new(statement).kind == Kind::Record;
        if !is_record && memmem::find(statement, b"@llvm.dbg.").is_none() {
            return None;
        }
        let variable = Node::at(record_arguments(statement).get(1)?, self.module)?;
        variable.number(b"line:")?.try_into().ok()
    }

    fn scope(&mut self, number: u32) -> Option<Scope> {
        if let Some(known) = self.scopes.get(&number) {
            return known.clone();
        }
        let scope = self.node(number).and_then(|node| self.read_scope(node));
        self.scopes.insert(number, scope.clone());
        scope
    }

    fn read_scope(&mut self, node: Node) -> Option<Scope> {
        let file = self.file(number_of(&node.field(b"file:")?)?)?;
        let function = match self.detail {
            Detail::Lines => None,
            Detail::Names => subprogram_around(node, self.module).string(b"name:"),
        };
        Some(Scope { file, function: function.map(Into::into) })
    }

    fn file(&mut self, number: u32) -> Option<Arc<SourceFile>> {
        if let Some(known) = self.files.get(&number) {
            return known.clone();
        }
        let file = self.node(number).and_then(|node| source_file(&node)).map(Arc::new);
        self.files.insert(number, file.clone());
        file
    }
}

impl Locator for NodeLocator<'_> {
    fn spots(&mut self, function: &[u8], statement: Range<usize>) -> Vec<Spot> {
        let text = &function[statement.clone()];
        // This spares lexing the operands.
        let tail = match memmem::rfind(text, b" !dbg !") {
            Some(at) => &text[at..],
            None => text,
        };
        let Some(lexer) = location_of(tail) else {
            let frames = julia::source_frames(function, statement.start);
            return frames.into_iter().map(Spot::from).collect();
        };
        let mut next = match number_of(&lexer) {
            Some(number) => self.location(number),
            None => Node::at(&lexer, self.module).and_then(|node| self.read_location(node)),
        };
        let mut spots = Vec::new();
        while let Some(Location { spot, inlined_at }) = next
            && spots.len() < MAX_CHAIN
        {
            spots.push(spot);
            next = inlined_at.and_then(|number| self.location(number));
        }
        // Clang gives a `#dbg_assign` no line, but its variable has one.
        if let Some(innermost) = spots.first_mut()
            && innermost.line == 0
            && let Some(line) = self.variable_line(text)
        {
            innermost.line = line;
        }
        spots
    }

    fn all_spots(&mut self, function: &[u8]) -> Option<Vec<Spot>> {
        if julia::has_notes(function) {
            return None;
        }
        let mut pending = Vec::new();
        for at in memmem::find_iter(function, b"!dbg") {
            pending.push(number_of(&Lexer::at(function, at).peek())?);
        }
        for at in memmem::find_iter(function, b"#dbg_") {
            pending.push(number_of(&location_of(&function[at..])?)?);
        }
        let mut seen = FxHashSet::default();
        let mut spots = Vec::new();
        while let Some(number) = pending.pop() {
            if seen.insert(number)
                && let Some(Location { spot, inlined_at }) = self.location(number)
            {
                spots.push(spot);
                pending.extend(inlined_at);
            }
        }
        Some(spots)
    }
}

pub fn listed_sources(piece: &[u8]) -> Vec<ListedSource> {
    let mut listed = Vec::new();
    for at in memmem::find_iter(piece, b"!DIFile") {
        if let Some(node) = Node::spelled(&Lexer::at(piece, at))
            && let Some(file) = source_file(&node)
        {
            listed.push(ListedSource { file, checksum: checksum(&node) });
        }
    }
    listed
}

fn source_file(node: &Node) -> Option<SourceFile> {
    let directory = node.string(b"directory:").filter(|directory| !directory.is_empty());
    Some(SourceFile { name: node.string(b"filename:")?, directory })
}

fn checksum(file: &Node) -> Option<SourceChecksum> {
    let algorithm = match file.field(b"checksumkind:")?.slice() {
        b"CSK_MD5" => HashAlgorithm::Md5,
        b"CSK_SHA1" => HashAlgorithm::Sha1,
        b"CSK_SHA256" => HashAlgorithm::Sha256,
        _ => return None,
    };
    let hex = file.string(b"checksum:")?.to_ascii_lowercase();
    // Zeros only stand in for a checksum.
    if hex.bytes().all(|digit| digit == b'0') {
        return None;
    }
    Some(SourceChecksum { algorithm, hex: hex.into() })
}
