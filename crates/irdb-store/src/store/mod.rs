//! Each file's index: its segments, lines and symbols. It lives outside salsa, and outlives any one salsa database.

pub mod detect;
mod duplicates;
mod edit;
mod entry;
mod excerpt;
mod files;
mod info;
mod lines;
mod links;
mod models;
mod module;
mod paging;
mod scan;
mod segment;
mod symbols;

use std::path::PathBuf;

pub use edit::Update;
use encoding_rs::Encoding;
pub use excerpt::Excerpt;
use irdb_ir::{Dialect, Framing, Meaning, Namespace, Symbol, SymbolKey, TokenClass};
pub use links::{Program, common_folder};
pub use module::{ModuleView, RecentNodes};
use rustc_hash::FxHashSet;
pub use scan::Content;
pub use segment::{Segment, Text};
use slotmap::{SecondaryMap, SlotMap};
pub use symbols::{Clash, SymbolRef};

pub use self::detect::Languages;
pub use self::entry::{Entry, Overview};
pub use self::files::Store;
pub use self::info::FunctionInfo;
use self::lines::LineTable;
pub use self::models::Outside;
use self::models::StatedModels;
pub use self::paging::{Pager, SavedFile};
use self::symbols::Symbols;
use crate::ids::SegmentKey;
use crate::{Language, Position, Result};

#[derive(Clone)]
pub struct File {
    pub name: String,
    pub path: Option<PathBuf>,
    /// What its byte-order mark said. The text itself is UTF-8, without the mark.
    pub marked_encoding: Option<&'static Encoding>,
    pub language: Language,
    /// Those that new text may turn out to be in.
    pub languages: Languages,
    pub framing: Framing,
    /// Apart from the segments, so that an index can be made again under the keys that it had.
    keys: SlotMap<SegmentKey, ()>,
    /// Whether those are no longer what a first reading gives.
    is_rearranged: bool,
    pub segments: SecondaryMap<SegmentKey, Segment>,
    pub order: Vec<SegmentKey>,
    lines: LineTable,
    pub symbols: Symbols,
    /// The segments that hold text errors.
    pub faulty: FxHashSet<SegmentKey>,
    models: StatedModels,
}

impl File {
    pub fn new(
        name: String,
        path: Option<PathBuf>,
        content: Content<'_>,
        languages: &Languages,
    ) -> Result<File> {
        let mut file = File::empty(name, path, languages);
        file.replace_all(content)?;
        Ok(file)
    }

    fn empty(name: String, path: Option<PathBuf>, languages: &Languages) -> File {
        let language = Language::Llvm;
        File {
            name,
            path,
            marked_encoding: None,
            language,
            languages: languages.clone(),
            framing: Framing::Module,
            keys: SlotMap::default(),
            is_rearranged: false,
            segments: SecondaryMap::default(),
            order: Vec::new(),
            lines: LineTable::default(),
            symbols: Symbols::new(language.dialect(), Framing::Module, std::iter::empty()),
            faulty: Default::default(),
            models: StatedModels::default(),
        }
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        self.language.dialect()
    }

    pub fn in_order(
        &self,
    ) -> impl DoubleEndedIterator<Item = (SegmentKey, &Segment)> + ExactSizeIterator {
        self.order.iter().map(|&key| (key, &self.segments[key]))
    }

    pub fn functions(&self) -> impl DoubleEndedIterator<Item = (SegmentKey, &Segment)> {
        self.in_order().filter(|(_, segment)| segment.piece.function.is_some())
    }

    /// Its functions in text order. A log gives the last dump of each.
    pub fn last_definitions(&self) -> impl Iterator<Item = SegmentKey> {
        let is_last = |(key, segment): &(SegmentKey, &Segment)| {
            let last = || self.symbol(segment.function()?.key);
            self.framing == Framing::Module || last().is_none_or(|(last, _)| last == *key)
        };
        self.functions().filter(is_last).map(|(key, _)| key)
    }

    pub fn symbol(&self, key: SymbolKey) -> Option<(SegmentKey, &Symbol)> {
        let found = *self.symbols.by_key.get(&key)?;
        Some((found.segment, self.symbol_at(found)))
    }

    pub fn symbol_at(&self, place: SymbolRef) -> &Symbol {
        &self.segments[place.segment].piece.symbols[place.nth()]
    }

    /// Whether a name that the file lacks is a mistake, and not a sign of an excerpt.
    pub fn is_whole_module(&self) -> bool {
        // A declaration may have been lost in text that could not be read.
        self.symbols.looks_whole && self.faulty.is_empty()
    }

    /// The earlier definition that a function repeats, where that is an error.
    pub fn redefined_by(&self, function: SegmentKey) -> Option<SegmentKey> {
        let may_repeat = self.framing == Framing::Log || self.symbols.is_demangled;
        if may_repeat || self.segments[function].function_name().is_empty() {
            return None;
        }
        self.symbols.repeats.get(&function).copied()
    }

    /// The one body that a call of this name runs.
    pub fn definition(&self, key: SymbolKey) -> Option<SegmentKey> {
        let (segment, _) = self.symbol(key)?;
        let has_body = self.segments[segment].piece.function.is_some();
        (has_body && !self.symbols.repeats.contains_key(&segment)).then_some(segment)
    }

    /// The keys that a function or global with this name may have.
    pub fn keys_for(&self, name: &str) -> impl Iterator<Item = SymbolKey> + use<> {
        let dialect = self.dialect();
        let plain = SymbolKey::new(Namespace::Global, name.as_bytes());
        // An unnamed function goes by its number, and that has a key of its own.
        let token = format!("{}{name}", dialect.spelling().sigil(TokenClass::Global));
        [plain].into_iter().chain(dialect.key_of(token.as_bytes(), TokenClass::Global))
    }

    /// The last definition of the function with exactly this name.
    pub fn function_named(&self, name: &str) -> Option<SegmentKey> {
        let mut segments = self.keys_for(name).filter_map(|key| Some(self.symbol(key)?.0));
        segments.find(|&key| {
            self.segments[key].function().is_some() && self.segments[key].function_name() == name
        })
    }

    /// A function's name for people.
    pub fn readable_name(&self, symbol: &Symbol) -> String {
        match &symbol.meaning {
            Meaning::Function { readable: Some(given), .. } => given.to_string(),
            Meaning::Function { name, .. } => {
                self.dialect().library().demangle(name).unwrap_or_else(|| name.to_string())
            }
            _ => String::new(),
        }
    }

    /// Where the nth segment starts; past the last, the file's end.
    pub fn start_of(&self, index: usize) -> Position {
        let mut column = 1;
        for segment in self.order[..index].iter().rev().map(|&key| &self.segments[key]) {
            column += segment.tail;
            if segment.newlines > 0 {
                break;
            }
        }
        Position::new(self.lines.first_line(index), column)
    }

    /// The segment that holds a position; past the file's end, the last.
    pub fn segment_at(&self, position: Position) -> Option<SegmentKey> {
        let after =
            self.order.partition_point(|&key| self.start_of(self.segments[key].index) <= position);
        self.order.get(after.saturating_sub(1)).copied()
    }

    pub fn read_all(&self, indexes: std::ops::Range<usize>) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for &key in &self.order[indexes] {
            text.extend_from_slice(&self.segments[key].read()?);
        }
        Ok(text)
    }
}
