//! The files that irdb has open: their text, segments, symbols and programs, and places in them.
//!
//! It memoizes nothing and knows no query. Use it through `irdb`, which re-exports the types that
//! are meant for users. All else may change in any release.

mod descriptors;
mod error;
mod escaping;
mod ids;
mod input;
mod language;
mod log;
mod place;
mod staged;
mod store;
mod temporary;
mod words;
mod workers;

pub use self::error::{Error, Result, catch};
pub use self::escaping::{plain, steers_terminal};
pub use self::ids::{FileId, FunctionId, FunctionName, ProgramId, SegmentKey};
pub use self::input::Disk;
pub use self::language::{AddedDialect, Language};
pub use self::log::Dump;
pub use self::place::{Frame, Position, Source, Span};
pub use self::staged::StagedFile;
pub use self::store::{
    Clash, Content, Entry, Excerpt, File, FunctionInfo, Languages, ModuleView, Outside, Overview,
    Pager, Program, RecentNodes, SavedFile, Segment, Store, SymbolRef, Text, Update, common_folder,
    detect,
};
pub use self::words::parse_word;
pub use self::workers::Workers;
