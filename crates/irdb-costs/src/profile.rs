//! Reads the calls in a profile of Valgrind's callgrind.
//!
//! The format names a file or function once, as `(12) name`, and then by `(12)`. A position may be
//! given relative to the last: `+3`, `-1` or `*`. A line `calls=COUNT TARGET` says that the next
//! position is that of a call, of the function that `cfn=` last named.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use irdb_store::{Error, Result};
use rustc_hash::FxHashMap;

/// The calls that a run of a program made, as callgrind counted them.
#[derive(Clone)]
pub struct Profile(pub(crate) Arc<Contents>);

/// A place in [`Contents::functions`] or [`Contents::files`].
pub type NameId = u32;

#[derive(Default)]
pub struct Contents {
    pub name: String,
    pub functions: Vec<String>,
    pub files: Vec<String>,
    /// In the order of the file, in which neighbours are near each other in the machine code.
    pub records: Vec<Record>,
}

/// One line of figures.
#[derive(Clone, Copy)]
pub struct Record {
    pub function: NameId,
    pub file: NameId,
    pub line: u32,
    /// The function that is called here, if this is a call.
    pub callee: Option<NameId>,
    /// The number of calls, or else of the first event, which is usually instructions.
    pub count: u64,
}

impl fmt::Debug for Profile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Profile").field("name", &self.0.name).finish_non_exhaustive()
    }
}

impl Profile {
    /// Reads the file that `valgrind --tool=callgrind` wrote.
    pub fn open(path: impl AsRef<Path>) -> Result<Profile> {
        let name = path.as_ref().display().to_string();
        match File::open(path) {
            Ok(file) => Profile::read(&name, BufReader::new(file)),
            Err(source) => Err(Error::reading(&name)(source)),
        }
    }

    /// The same from any stream. Errors use `name`.
    pub fn read(name: &str, stream: impl BufRead) -> Result<Profile> {
        let mut parser = Parser { columns: 1, line_column: Some(0), ..Parser::default() };
        let mut number = 0;
        for line in stream.split(b'\n') {
            number += 1;
            let line = line.map_err(Error::reading(name))?;
            let line = String::from_utf8_lossy(&line);
            if parser.line(line.trim_start_matches('\u{feff}').trim()).is_none() {
                let message = format!("{name}:{number}: this is no line of a callgrind profile");
                return Err(Error::Unsupported(message));
            }
        }
        if parser.awaits_totals || parser.calls.is_some() {
            let message = format!(
                "{name}:{number}: this profile is cut short; callgrind ends one with `totals:`"
            );
            return Err(Error::Unsupported(message));
        }
        if parser.records.iter().all(|record| record.callee.is_none()) {
            let message = format!(
                "{name}: this profile counts no calls; `valgrind --tool=callgrind` makes one"
            );
            return Err(Error::Unsupported(message));
        }
        let Parser { functions, files, records, .. } = parser;
        let name = name.into();
        Ok(Profile(Arc::new(Contents {
            name,
            functions: functions.all,
            files: files.all,
            records,
        })))
    }
}

#[derive(Default)]
struct Names {
    all: Vec<String>,
    ids: FxHashMap<String, NameId>,
    /// By the number that the file gave it.
    numbered: FxHashMap<u64, NameId>,
}

impl Names {
    /// Reads `name`, `(12) name` or `(12)`.
    fn read(&mut self, text: &str) -> Option<NameId> {
        let numbered = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let Some((Ok(number), name)) = numbered.map(|(number, name)| (number.parse(), name)) else {
            return Some(self.intern(text));
        };
        if name.is_empty() {
            return self.numbered.get(&number).copied();
        }
        let id = self.intern(name.trim_start());
        self.numbered.insert(number, id);
        Some(id)
    }

    fn intern(&mut self, name: &str) -> NameId {
        *self.ids.entry(name.into()).or_insert_with(|| {
            self.all.push(name.into());
            self.all.len() as NameId - 1
        })
    }
}

#[derive(Default)]
struct Parser {
    functions: Names,
    files: Names,
    records: Vec<Record>,
    /// How many numbers make a position, and which of them is the line.
    columns: usize,
    line_column: Option<usize>,
    line: u64,
    function: Option<NameId>,
    /// The file of the function, and that of the code inlined into it.
    function_file: Option<NameId>,
    file: Option<NameId>,
    callee: Option<NameId>,
    /// Set between a `calls=` line and the next.
    calls: Option<u64>,
    /// Callgrind itself ends each part with its totals, though the format lets other writers omit them.
    is_callgrinds: bool,
    awaits_totals: bool,
}

impl Parser {
    fn line(&mut self, line: &str) -> Option<()> {
        match line.bytes().next() {
            None | Some(b'#') => return Some(()),
            Some(b'0'..=b'9' | b'+' | b'-' | b'*') => return self.figures(line),
            Some(_) => {}
        }
        let (key, rest) = line.split_at(line.find(|it: char| !it.is_ascii_alphabetic())?);
        if let Some(value) = rest.strip_prefix(':') {
            self.is_callgrinds |= key == "creator" && value.trim_start().starts_with("callgrind");
            self.awaits_totals = self.is_callgrinds && key != "totals";
            if key == "positions" {
                self.columns = value.split_whitespace().count();
                self.line_column = value.split_whitespace().position(|column| column == "line");
            }
            return Some(());
        }
        let value = rest.strip_prefix('=')?.trim_start();
        match key {
            "fl" => {
                self.function_file = Some(self.files.read(value)?);
                self.file = self.function_file;
            }
            "fi" | "fe" => self.file = Some(self.files.read(value)?),
            "cfi" | "cfl" | "jfi" => _ = self.files.read(value)?,
            "fn" => {
                self.function = Some(self.functions.read(value)?);
                self.file = self.function_file;
            }
            "cfn" => self.callee = Some(self.functions.read(value)?),
            "jfn" | "frfn" => _ = self.functions.read(value)?,
            "calls" => self.calls = Some(number(value.split_whitespace().next()?)?),
            "ob" | "cob" | "jump" | "jcnd" | "rec" => {}
            _ => return None,
        }
        Some(())
    }

    fn figures(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        for column in 0..self.columns {
            let word = words.next()?;
            if Some(column) == self.line_column {
                self.line = match word.split_at_checked(1)? {
                    ("*", "") => self.line,
                    ("+", step) => self.line.checked_add(number(step)?)?,
                    ("-", step) => self.line.saturating_sub(number(step)?),
                    _ => number(word)?,
                };
            }
        }
        let events = words.next().map_or(Some(0), number)?;
        let calls = self.calls.take();
        let callee = if calls.is_some() { Some(self.callee?) } else { None };
        let file = self.file.unwrap_or_else(|| self.files.intern("???"));
        let line = self.line.try_into().unwrap_or(0);
        let count = calls.unwrap_or(events);
        self.records.push(Record { function: self.function?, file, line, callee, count });
        Some(())
    }
}

fn number(word: &str) -> Option<u64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}
