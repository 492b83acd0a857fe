//! All that `irdb show` prints about one function.
//!
//! Pages are made in parallel, and wait for their turn in memory. An answer that proves too large for
//! that is left open, and goes straight to the output when its turn has come.

use std::io::{self, BufWriter, ErrorKind, Write};

use irdb::render::{SourceTexts, plain};
use irdb::{Error, FunctionId, Snapshot};
use irdb_driver::failure::Failure;
use irdb_driver::stdout;
use irdb_driver::table::{Columns, table};

use super::answer::Answer;
use super::args::ShowFormat;
use super::facts::{Fact, Question, SourceLine};

/// The most of a streamed answer that waits in memory.
const MAX_WAITING_BYTES: usize = 256 << 10;
const INDENT: &str = "    ";

/// What is asked of every function.
pub struct Asking<'a> {
    pub facts: Vec<&'static Fact>,
    pub format: ShowFormat,
    pub source: Option<&'a SourceLine>,
    pub sources: SourceTexts,
    pub has_many_files: bool,
}

impl Asking<'_> {
    fn of<'a>(&'a self, snapshot: &'a Snapshot, function: FunctionId) -> Question<'a> {
        let Asking { source, ref sources, has_many_files, .. } = *self;
        Question { snapshot, function, source, sources, has_many_files }
    }
}

pub struct Page {
    function: FunctionId,
    parts: Vec<Part>,
}

enum Part {
    Ready(Vec<u8>),
    /// The snapshot keeps the analyses that the answer is read from.
    Open(&'static Fact, Box<Snapshot>),
}

impl From<String> for Part {
    fn from(text: String) -> Part {
        Part::Ready(text.into_bytes())
    }
}

impl Page {
    pub fn new(asking: &Asking<'_>, snapshot: &Snapshot, id: FunctionId) -> irdb::Result<Page> {
        let question = asking.of(snapshot, id);
        let parts = match asking.format {
            ShowFormat::Text => as_text(&question, &asking.facts)?,
            ShowFormat::Json => as_json(&question, &asking.facts)?,
            ShowFormat::Dot => as_graphs(&question, &asking.facts)?,
        };
        Ok(Page { function: id, parts })
    }

    pub fn write(self, asking: &Asking<'_>, out: &mut dyn Write) -> Result<(), Failure> {
        for part in self.parts {
            match part {
                Part::Ready(bytes) => out.write_all(&bytes)?,
                Part::Open(..) if stdout::is_closed() => {}
                Part::Open(fact, snapshot) => {
                    let question = asking.of(&snapshot, self.function);
                    match stream(&question, fact, asking.format, out) {
                        Err(failure) if failure.is_closed_pipe() => {}
                        streamed => streamed?,
                    }
                }
            }
        }
        Ok(())
    }
}

fn as_text(question: &Question<'_>, facts: &[&'static Fact]) -> irdb::Result<Vec<Part>> {
    let info = question.snapshot.function_info(question.function)?;
    let mut heading = format!("function {}", plain(&info.demangled));
    if question.has_many_files {
        heading += &format!(" in {}", plain(question.file_name()?));
    }
    let mut parts = vec![Part::from(heading + "\n")];
    for fact in facts {
        parts.push(part(question, fact, |answer, mut room| {
            let mut rows = Vec::new();
            answer.visit_rows(question, &mut |row| {
                room.take(row.iter().map(String::len).sum())?;
                rows.push(row);
                Ok(())
            })?;
            if rows.is_empty() {
                return Ok(format!("  {}: none\n", fact.name).into());
            }
            Ok(format!("  {}:\n{}", fact.name, table(&rows, INDENT)).into())
        })?);
    }
    parts.push(Part::Ready(b"\n".into()));
    Ok(parts)
}

/// One object on one line, with the facts in the order asked for.
fn as_json(question: &Question<'_>, facts: &[&'static Fact]) -> irdb::Result<Vec<Part>> {
    let info = question.snapshot.function_info(question.function)?;
    let symbol = serde_json::Value::from(info.name);
    let demangled = serde_json::Value::from(info.demangled);
    let file = serde_json::Value::from(question.file_name()?);
    let names = format!(r#"{{"file":{file},"function":{symbol},"demangled":{demangled}"#);
    let mut parts = vec![Part::from(names)];
    for fact in facts {
        parts.push(format!(r#","{}":"#, fact.name).into());
        parts.push(part(question, fact, |answer, room| {
            let mut buffer = Buffer { bytes: Vec::new(), room };
            answer.write_json(question, &mut buffer)?;
            Ok(Part::Ready(buffer.bytes))
        })?);
    }
    parts.push(Part::Ready(b"}\n".into()));
    Ok(parts)
}

fn as_graphs(question: &Question<'_>, facts: &[&Fact]) -> irdb::Result<Vec<Part>> {
    let Question { snapshot, sources, function, .. } = *question;
    let info = snapshot.function_info(function)?;
    let mut parts = Vec::new();
    for fact in facts {
        if let Some(graph) = fact.graph {
            let title = format!("{}: {}", fact.name, info.demangled);
            parts.push(graph.draw(snapshot, sources, function, &title)?.into());
        }
    }
    Ok(parts)
}

/// What `print` makes of a fact's answer, or an open part if it runs out of room.
fn part(
    question: &Question<'_>,
    fact: &'static Fact,
    print: impl FnOnce(&dyn Answer, Room) -> irdb::Result<Part>,
) -> irdb::Result<Part> {
    let answer = (fact.ask)(question)?;
    let bytes = if answer.is_streamed() { MAX_WAITING_BYTES } else { usize::MAX };
    match print(&*answer, Room { bytes }) {
        Err(Error::Write(error)) if error.kind() == Room::EXHAUSTED => {
            Ok(Part::Open(fact, Box::new(question.snapshot.clone())))
        }
        printed => printed,
    }
}

fn stream(
    question: &Question<'_>,
    fact: &Fact,
    format: ShowFormat,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let answer = (fact.ask)(question)?;
    let mut out = BufWriter::with_capacity(64 << 10, WhileRead(out));
    if format == ShowFormat::Json {
        answer.write_json(question, &mut out)?;
    } else {
        // The rows are made twice, since the first line needs the widths of all.
        let mut columns = Columns::default();
        answer.visit_rows(question, &mut |row| {
            columns.fit(&row);
            Ok(())
        })?;
        writeln!(out, "  {}:", fact.name)?;
        let mut write = |row| out.write_all(columns.line(&row, INDENT).as_bytes());
        answer.visit_rows(question, &mut write)?;
    }
    Ok(out.flush()?)
}

/// How much more of an answer may wait in memory.
struct Room {
    bytes: usize,
}

impl Room {
    const EXHAUSTED: ErrorKind = ErrorKind::QuotaExceeded;

    fn take(&mut self, bytes: usize) -> io::Result<()> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or(Room::EXHAUSTED)?;
        Ok(())
    }
}

struct Buffer {
    bytes: Vec<u8>,
    room: Room,
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room.take(bytes.len())?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Standard output that fails once its reader has left, to cut a long answer short.
struct WhileRead<'a>(&'a mut dyn Write);

impl Write for WhileRead<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if stdout::is_closed() {
            return Err(ErrorKind::BrokenPipe.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
