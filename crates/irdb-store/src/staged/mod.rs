//! Output that nobody sees until it is complete.

mod destination;
mod draft;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use self::destination::{Destination, Stream};
use self::draft::Draft;
use crate::{Error, Result, temporary};

/// Output that reaches its path whole, at [`StagedFile::commit`], or not at all.
///
/// A regular file is replaced in one step, through any symbolic links. It keeps its mode, and its
/// owner and group if the process may set them; a set-uid or set-gid bit never passes to new ones.
/// A device, a pipe, a descriptor such as `/dev/fd/3`, and the file behind standard output or
/// standard error are appended to instead.
///
/// On Linux the unfinished output has no name, so even a killed process leaves nothing behind.
/// Writes are not buffered.
///
/// ```
/// use std::io::Write;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("out.ll");
/// let mut out = irdb_store::StagedFile::create(&path)?;
/// out.write_all(b"declare void @f()\n")?;
/// assert!(!path.exists());
/// out.commit()?;
/// assert!(path.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is written without `commit`"]
pub struct StagedFile(Staging);

#[derive(Debug)]
enum Staging {
    Replacement { draft: Draft, target: PathBuf },
    Spool { spool: File, stream: Stream },
}

impl StagedFile {
    /// For the file at a path, which need not exist.
    pub fn create(path: impl AsRef<Path>) -> Result<StagedFile> {
        let path = path.as_ref();
        match Destination::of(path).map_err(failed_at(path))? {
            Destination::Stream(stream) => StagedFile::spooled(stream),
            Destination::File(target) => {
                let draft = Draft::beside(&target).map_err(failed_at(path))?;
                Ok(StagedFile(Staging::Replacement { draft, target }))
            }
        }
    }

    /// For standard output.
    pub fn stdout() -> Result<StagedFile> {
        StagedFile::spooled(Stream::Stdout)
    }

    fn spooled(stream: Stream) -> Result<StagedFile> {
        Ok(StagedFile(Staging::Spool { spool: temporary::file()?, stream }))
    }

    /// The canonical path of the file that it will replace.
    pub fn replaced(&self) -> Option<&Path> {
        match &self.0 {
            Staging::Replacement { target, .. } => Some(target),
            Staging::Spool { .. } => None,
        }
    }

    /// Puts what was written in its place.
    pub fn commit(self) -> Result<()> {
        match self.0 {
            Staging::Replacement { draft, target } => {
                draft.replace(&target).map_err(failed_at(&target))
            }
            Staging::Spool { mut spool, stream } => {
                spool.rewind().map_err(temporary::failed)?;
                match stream {
                    Stream::Stdout => pour(spool, io::stdout().lock()).map_err(Error::Write),
                    Stream::Stderr => pour(spool, io::stderr().lock()).map_err(Error::Write),
                    Stream::At(path) => {
                        let opened = File::options().append(true).open(&path);
                        opened.and_then(|out| pour(spool, out)).map_err(failed_at(&path))
                    }
                }
            }
        }
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Staging::Replacement { draft, target } => {
                draft.file().write(bytes).map_err(|error| with_path(target, error))
            }
            Staging::Spool { spool, .. } => spool
                .write(bytes)
                .map_err(|error| io::Error::new(error.kind(), temporary::failed(error))),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn pour(mut spool: File, mut out: impl Write) -> io::Result<()> {
    io::copy(&mut spool, &mut out)?;
    out.flush()
}

fn failed_at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Write(with_path(path, error))
}

fn with_path(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
