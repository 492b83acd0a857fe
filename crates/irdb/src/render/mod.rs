//! Findings as text, JSON lines or SARIF, exactly as `irdb check` prints them.
//!
//! ```
//! use irdb::render::{Format, Writer};
//! use irdb::{Database, Severity};
//!
//! let mut db = Database::new();
//! let text = "define i32 @f() {\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}\n";
//! let file = db.add_text("example.ll", text)?;
//! let snapshot = db.read();
//!
//! let mut writer = Writer::new(Vec::new(), "text".parse::<Format>()?);
//! writer.write(&snapshot, file, &snapshot.file_findings(file)?)?;
//! for function in snapshot.functions(file)? {
//!     writer.write(&snapshot, function, &snapshot.findings(function, Severity::Note)?)?;
//! }
//! let output = String::from_utf8(writer.finish()?)?;
//!
//! assert!(output.starts_with("warning[uninit-read]"));
//! assert!(output.contains("--> example.ll:3:"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Text is shown on the source program where its files are at hand and unchanged.
//!
//! [`Writer::write`] is two steps, which a parallel tool takes apart: a [`Renderer`] reads the file
//! and lays findings out on any thread, and [`Writer::emit`] writes them in the order wanted.
//!
//! This module needs the cargo feature `render`, which is on by default.

mod cost;
mod format;
mod json;
mod lexer;
mod on_source;
mod sarif;
mod source_step;
mod source_texts;
#[cfg(test)]
mod tests;
mod text;

use std::io::Write;
use std::path::Path;

pub use format::Format;
pub use irdb_store::plain;
use irdb_store::steers_terminal;
pub use lexer::{Lexer, Syntax, TokenKind};
use on_source::OnSource;
pub use source_step::SourceStep;
pub use source_texts::{SourceTexts, read_source, source_lines};

use crate::{Code, Error, FileId, Finding, FunctionId, FunctionInfo, Result, Severity, Snapshot};

/// What some findings are about. Make one from a [`FunctionId`], or from a [`FileId`] for
/// findings outside all functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Subject {
    file: FileId,
    function: Option<FunctionId>,
    /// In a pass log, the pass at which the findings first appear.
    pub pass: Option<String>,
    /// The other passes that may have brought them: see [`crate::Dump::unseen`].
    pub unseen: Vec<String>,
}

impl From<FileId> for Subject {
    fn from(file: FileId) -> Self {
        Subject { file, function: None, pass: None, unseen: Vec::new() }
    }
}

impl From<FunctionId> for Subject {
    fn from(function: FunctionId) -> Self {
        Subject { file: function.file(), function: Some(function), pass: None, unseen: Vec::new() }
    }
}

/// A subject's names, looked up once for all of its findings.
struct Names<'a> {
    file: &'a str,
    function: Option<FunctionInfo>,
    pass: Option<&'a str>,
    unseen: &'a [String],
}

/// Lays findings out for a [`Writer`], on any thread. [`Writer::renderer`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Renderer {
    format: Format,
    has_colour: bool,
    is_on_source: bool,
}

impl Renderer {
    /// Each finding, ready for [`Writer::emit`].
    pub fn render(
        &self,
        snapshot: &Snapshot,
        subject: impl Into<Subject>,
        findings: &[Finding],
    ) -> Result<Vec<Rendered>> {
        self.render_with(snapshot, &SourceTexts::default(), subject, findings)
    }

    /// The same, but calls that share `sources` read each source file once.
    pub fn render_with(
        &self,
        snapshot: &Snapshot,
        sources: &SourceTexts,
        subject: impl Into<Subject>,
        findings: &[Finding],
    ) -> Result<Vec<Rendered>> {
        // Most functions have no findings, and demangling a name is not free.
        if findings.is_empty() {
            return Ok(Vec::new());
        }
        let subject = subject.into();
        let names = Names {
            file: snapshot.file_name(subject.file)?,
            function: subject.function.map(|id| snapshot.function_info(id)).transpose()?,
            pass: subject.pass.as_deref(),
            unseen: &subject.unseen,
        };
        let mut rendered = Vec::with_capacity(findings.len());
        for finding in findings {
            let body = match self.format {
                Format::Text => {
                    match OnSource::gather(snapshot, sources, &subject, &names, finding)? {
                        Some(on_source) => Body::Text(on_source.render(finding, self.has_colour)),
                        None => {
                            let lines = text::Lines::read(snapshot, subject.file, finding)?;
                            Body::Text(text::render(&names, finding, &lines, self.has_colour))
                        }
                    }
                }
                Format::Json => Body::Json(json::render(&names, finding)?),
                Format::Sarif => {
                    let entry = sarif::Entry::gather(
                        snapshot,
                        &subject,
                        &names,
                        finding,
                        self.is_on_source,
                    )?;
                    Body::Sarif(Box::new(entry))
                }
            };
            rendered.push(Rendered {
                code: finding.code,
                severity: finding.severity,
                line: finding.span.start.line,
                body,
            });
        }
        Ok(rendered)
    }
}

/// One finding that is laid out, with enough of it left to sort, filter and count by.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rendered {
    /// Its kind.
    pub code: Code,
    /// How much it matters.
    pub severity: Severity,
    /// The line of the IR that it starts on.
    pub line: u32,
    body: Body,
}

#[derive(Clone, Debug, PartialEq)]
enum Body {
    Text(String),
    Json(Vec<u8>),
    Sarif(Box<sarif::Entry>),
}

/// Writes the findings of any number of files and functions in one format.
///
/// Text and JSON are written as they come. SARIF is one document, which [`Writer::finish`] writes.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "SARIF is written only by `finish`"]
pub struct Writer<W> {
    out: W,
    renderer: Renderer,
    sarif: sarif::Log,
    sources: SourceTexts,
}

impl<W: Write> Writer<W> {
    /// A writer without colour.
    pub fn new(out: W, format: Format) -> Self {
        Writer {
            out,
            renderer: Renderer { format, has_colour: false, is_on_source: false },
            sarif: sarif::Log::default(),
            sources: SourceTexts::default(),
        }
    }

    /// Turns a terminal's colours on or off. Only text has any.
    pub fn with_colour(mut self, has_colour: bool) -> Self {
        self.renderer.has_colour = has_colour;
        self
    }

    /// Places SARIF results on the source, with paths that start from `root`, as GitHub needs them
    /// to. A result without debug information, and an error in the IR itself, stays on the IR.
    ///
    /// Source files under `root` are read, for fingerprints and to count columns in characters.
    pub fn with_source_root(mut self, root: impl AsRef<Path>) -> Self {
        self.renderer.is_on_source = true;
        self.sarif.set_source_root(root.as_ref());
        self
    }

    /// Writes findings about one function, or about a file outside its functions.
    pub fn write(
        &mut self,
        snapshot: &Snapshot,
        subject: impl Into<Subject>,
        findings: &[Finding],
    ) -> Result<()> {
        for rendered in self.renderer.render_with(snapshot, &self.sources, subject, findings)? {
            self.emit(rendered)?;
        }
        Ok(())
    }

    /// The first half of [`Writer::write`], to hand to other threads.
    pub fn renderer(&self) -> Renderer {
        self.renderer
    }

    /// The second half of [`Writer::write`]. A finding rendered in another format is refused.
    pub fn emit(&mut self, rendered: Rendered) -> Result<()> {
        match (self.renderer.format, rendered.body) {
            (Format::Text, Body::Text(text)) => {
                self.out.write_all(text.as_bytes()).map_err(Error::Write)
            }
            (Format::Json, Body::Json(line)) => self.out.write_all(&line).map_err(Error::Write),
            (Format::Sarif, Body::Sarif(entry)) => {
                self.sarif.add(&entry);
                Ok(())
            }
            (format, _) => {
                Err(Error::Unsupported(format!("the finding was not rendered as {format}")))
            }
        }
    }

    /// Says that part of the input was not analysed, so that a SARIF log records a failed run.
    /// The other formats have no place for it.
    pub fn leave_out(&mut self, sentence: &str) {
        self.sarif.leave_out(sentence);
    }

    /// The output, to flush it or to write between findings.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Writes what is left, flushes the output and gives it back.
    pub fn finish(mut self) -> Result<W> {
        if self.renderer.format == Format::Sarif {
            self.sarif.write(&mut self.out).map_err(Error::Write)?;
        }
        self.out.flush().map_err(Error::Write)?;
        Ok(self.out)
    }
}

/// For quoted code. One character stands for one, so that columns stay true.
fn visible(character: char) -> char {
    if steers_terminal(character) && character != '\t' {
        char::REPLACEMENT_CHARACTER
    } else {
        character
    }
}

/// Whether the fault is in the IR itself, whatever source that came from.
pub(crate) fn is_about_ir(code: Code) -> bool {
    let is_invalid = code.severity() == Severity::Error;
    is_invalid || code == Code::UndefinedCallee
}
