//! Turns a path or a stream into UTF-8 that can be read again at any offset.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use positioned_io::ReadAt;

use crate::{Error, Result};

/// What LLVM bitcode starts with: bare, and in Apple's wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];

/// A file that stays on disk, and is read a piece at a time.
pub(crate) struct Disk {
    name: String,
    file: File,
    pub len: u64,
    /// The encoding that a byte-order mark named. Saving the file writes it in that encoding again.
    pub marked_encoding: Option<&'static Encoding>,
}

impl Disk {
    pub fn open(name: &str, path: &Path) -> Result<Disk> {
        let failed = |source| Error::Read { file: name.into(), source };
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Disk::spool(name, file);
        }
        let disk = Disk { name: name.into(), file, len: metadata.len(), marked_encoding: None };
        if Encoding::for_bom(&disk.first_bytes()?).is_some() {
            return Disk::spool(name, File::open(path).map_err(failed)?);
        }
        disk.into_text()
    }

    /// Copies a stream to a temporary file, decoding it as its byte-order mark says.
    pub fn spool(name: &str, stream: impl Read) -> Result<Disk> {
        match Disk::decoded_copy(name, stream) {
            Ok(disk) => disk.into_text(),
            Err(source) => Err(Error::Read { file: name.into(), source }),
        }
    }

    fn decoded_copy(name: &str, mut stream: impl Read) -> io::Result<Disk> {
        let mut start = Vec::new();
        stream.by_ref().take(3).read_to_end(&mut start)?;
        let marked_encoding = Encoding::for_bom(&start).map(|(encoding, _)| encoding);

        let mut decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(start.as_slice().chain(stream));
        let mut copy = BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
        let len = io::copy(&mut decoded, &mut copy)?;
        Ok(Disk { name: name.into(), file: copy.into_inner()?, len, marked_encoding })
    }

    fn first_bytes(&self) -> Result<Vec<u8>> {
        self.read(0, self.len.min(4) as usize)
    }

    /// Itself, or what `llvm-dis` makes of it if it is bitcode.
    fn into_text(mut self) -> Result<Disk> {
        if !BITCODE_MAGIC.contains(&self.first_bytes()?.as_slice()) {
            return Ok(self);
        }
        let name = self.name.clone();
        match self.run_llvm_dis() {
            Ok((run, disk)) if run.status.success() => Ok(disk),
            Ok((run, _)) => Err(Error::Unsupported(format!(
                "{name}: llvm-dis cannot read this bitcode: {}",
                String::from_utf8_lossy(&run.stderr).trim()
            ))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Error::Unsupported(format!(
                    "{name}: this is LLVM bitcode; put llvm-dis on the PATH, or run \
                     `llvm-dis FILE.bc -o FILE.ll` and give irdb the result"
                )))
            }
            Err(source) => Err(Error::Read { file: name, source }),
        }
    }

    fn run_llvm_dis(&mut self) -> io::Result<(Output, Disk)> {
        self.file.rewind()?;
        let text = tempfile::tempfile()?;
        let run = Command::new("llvm-dis")
            .stdin(self.file.try_clone()?)
            .stdout(text.try_clone()?)
            .stderr(Stdio::piped())
            .output()?;
        let len = text.metadata()?.len();
        Ok((run, Disk { name: self.name.clone(), file: text, len, marked_encoding: None }))
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file.read_exact_at(offset, &mut bytes).map_err(|source| match source.kind() {
            io::ErrorKind::UnexpectedEof => self.changed(),
            _ => Error::Read { file: self.name.clone(), source },
        })?;
        Ok(bytes)
    }

    pub fn changed(&self) -> Error {
        Error::FileChanged { file: self.name.clone() }
    }
}
