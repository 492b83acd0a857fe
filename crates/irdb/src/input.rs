//! Turns a path or a stream into UTF-8 that can be read again at any offset.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};

use encoding_rs_io::DecodeReaderBytesBuilder;
use positioned_io::ReadAt;

use crate::{Error, Result};

/// A file that stays on disk, and is read a piece at a time.
pub(crate) struct Disk {
    name: String,
    file: File,
    pub len: u64,
}

impl Disk {
    pub fn open(name: &str, path: &Path) -> Result<Disk> {
        let failed = |source| Error::Read { file: name.into(), source };
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Disk::spool(name, file);
        }
        let disk = Disk { name: name.into(), file, len: metadata.len() };
        if encoding_rs::Encoding::for_bom(&disk.read(0, disk.len.min(3) as usize)?).is_some() {
            return Disk::spool(name, File::open(path).map_err(failed)?);
        }
        disk.disassembled()
    }

    /// Itself, or what `llvm-dis` makes of it if it is bitcode.
    fn disassembled(mut self) -> Result<Disk> {
        const MAGIC: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];
        if !MAGIC.contains(&&self.read(0, self.len.min(4) as usize)?[..]) {
            return Ok(self);
        }
        let name = self.name;
        let mut run = || {
            self.file.rewind()?;
            let file = tempfile::tempfile()?;
            let done = Command::new("llvm-dis")
                .stdin(self.file.try_clone()?)
                .stdout(file.try_clone()?)
                .stderr(Stdio::piped())
                .output()?;
            io::Result::Ok((done, file.metadata()?.len(), file))
        };
        match run() {
            Ok((done, len, file)) if done.status.success() => Ok(Disk { name, file, len }),
            Ok((done, ..)) => Err(Error::Unsupported(format!(
                "{name}: llvm-dis cannot read this bitcode: {}",
                String::from_utf8_lossy(&done.stderr).trim()
            ))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Error::Unsupported(format!(
                    "{name}: this is LLVM bitcode; put llvm-dis on the PATH, or run `llvm-dis FILE.bc -o FILE.ll` and give irdb the result"
                )))
            }
            Err(source) => Err(Error::Read { file: name, source }),
        }
    }

    /// Copies a stream to a temporary file, decoding it as its byte-order mark says.
    pub fn spool(name: &str, stream: impl Read) -> Result<Disk> {
        let copy = || {
            let mut file = tempfile::tempfile()?;
            let mut decoded =
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
            let len =
                io::copy(&mut decoded, &mut io::BufWriter::with_capacity(1 << 20, &mut file))?;
            // The writer flushes as it is dropped, and would hide a full disk.
            if file.metadata()?.len() != len {
                return Err(io::Error::other("cannot copy the input to a temporary file"));
            }
            Ok(Disk { name: name.into(), file, len })
        };
        copy().map_err(|source| Error::Read { file: name.into(), source })?.disassembled()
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
