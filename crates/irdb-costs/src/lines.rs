//! The source lines of a profile beside those of the IR. They show where the profiled binary was
//! inlined otherwise.

use std::path::Path;

use irdb_ir::Spot;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::profile::{Contents, Record};
use crate::routines::{Routine, Routines};
use crate::scope::is_toolchain;

/// A line, by a hash of its file's last name. The folders may differ from one machine to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LineKey {
    file: u64,
    line: u32,
}

impl LineKey {
    /// For code that has no line.
    pub const NONE: LineKey = LineKey { file: 0, line: 0 };

    fn new(path: &str, line: u32) -> LineKey {
        if line == 0 {
            return LineKey::NONE;
        }
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        LineKey { file: xxhash_rust::xxh3::xxh3_64(name.as_bytes()), line }
    }

    pub fn of(spot: &Spot) -> LineKey {
        LineKey::new(&spot.file.name, spot.line)
    }
}

/// What the IR says of one function's lines.
#[derive(Default)]
pub struct FunctionLines {
    /// With those of the code that is inlined into it.
    pub all: Vec<LineKey>,
    /// Those with a call whose target the profile may know by any name, as through a pointer.
    pub open_calls: Vec<LineKey>,
}

pub struct Lines<'a> {
    pub profile: &'a Contents,
    /// By the profile's files.
    is_library: Vec<bool>,
    /// The lines that ran in each function.
    ran: FxHashMap<Routine, FxHashSet<LineKey>>,
    /// The lines that the IR gives each function of the profile that it defines.
    defined: FxHashMap<Routine, FxHashSet<LineKey>>,
    anywhere: FxHashSet<LineKey>,
    open_calls: FxHashSet<(Routine, LineKey)>,
    /// The functions of the profile with a line that is in the IR, and in no library.
    own: FxHashSet<Routine>,
}

impl<'a> Lines<'a> {
    pub fn new(
        profile: &'a Contents,
        routines: &Routines,
        functions: impl Iterator<Item = (Option<Routine>, FunctionLines)>,
    ) -> Self {
        let is_library = |file: &String| is_toolchain(Path::new(file)) || file.contains("/.cargo/");
        let mut lines = Lines {
            profile,
            is_library: profile.files.iter().map(is_library).collect(),
            ran: FxHashMap::default(),
            defined: FxHashMap::default(),
            anywhere: FxHashSet::default(),
            open_calls: FxHashSet::default(),
            own: FxHashSet::default(),
        };
        for (routine, mut function) in functions {
            function.all.retain(|&line| line != LineKey::NONE);
            lines.anywhere.extend(&function.all);
            if let Some(routine) = routine {
                lines.defined.entry(routine).or_default().extend(function.all);
                for line in function.open_calls {
                    // The code generator merges like calls of several lines into one without a line.
                    lines.open_calls.extend([(routine, line), (routine, LineKey::NONE)]);
                }
            }
        }
        for record in profile.records.iter().filter(|record| record.line > 0) {
            let (routine, line) = (routines.of(record.function), line_of(profile, record));
            lines.ran.entry(routine).or_default().insert(line);
            if lines.is_telling(record) && lines.anywhere.contains(&line) {
                lines.own.insert(routine);
            }
        }
        lines
    }

    /// A line of a library is inlined into too many functions to say anything by itself.
    pub fn is_telling(&self, record: &Record) -> bool {
        record.line > 0 && !self.is_library[record.file as usize]
    }

    pub fn has_run(&self, routine: Routine, line: LineKey) -> bool {
        self.ran.get(&routine).is_some_and(|lines| lines.contains(&line))
    }

    /// Whether it has lines of the program's own, though the IR may have them only inlined.
    pub fn is_own(&self, routine: Routine) -> bool {
        self.own.contains(&routine)
    }

    /// Whether the IR has its code.
    pub fn is_known(&self, routine: Routine) -> bool {
        self.defined.contains_key(&routine) || self.is_own(routine)
    }

    /// Whether the IR has no debug information for it.
    pub fn is_bare_in_ir(&self, routine: Routine) -> bool {
        self.defined.get(&routine).is_some_and(FxHashSet::is_empty)
    }

    /// Whether the IR has debug information for it, and the profiled binary had none.
    pub fn is_stripped(&self, routine: Routine) -> bool {
        !self.ran.contains_key(&routine) && !self.is_bare_in_ir(routine)
    }

    /// Whether the IR has the line only in other functions.
    pub fn is_elsewhere(&self, routine: Routine, line: LineKey) -> bool {
        self.anywhere.contains(&line)
            && self.defined.get(&routine).is_some_and(|lines| !lines.contains(&line))
    }

    pub fn has_open_call(&self, routine: Routine, line: LineKey) -> bool {
        let line = if self.is_bare_in_ir(routine) { LineKey::NONE } else { line };
        self.open_calls.contains(&(routine, line))
    }
}

pub fn line_of(profile: &Contents, record: &Record) -> LineKey {
    LineKey::new(&profile.files[record.file as usize], record.line)
}
