//! Turns a path or a stream into UTF-8 that can be read again at any offset.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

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
        Ok(disk)
    }

    /// Copies a stream to a temporary file, decoding it as its byte-order mark says.
    pub fn spool(name: &str, stream: impl Read) -> Result<Disk> {
        let copy = || {
            let mut file = tempfile::tempfile()?;
            let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
            let len = io::copy(&mut decoded, &mut io::BufWriter::with_capacity(1 << 20, &mut file))?;
            // The writer flushes as it is dropped, and would hide a full disk.
            if file.metadata()?.len() != len {
                return Err(io::Error::other("cannot copy the input to a temporary file"));
            }
            Ok(Disk { name: name.into(), file, len })
        };
        copy().map_err(|source| Error::Read { file: name.into(), source })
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
