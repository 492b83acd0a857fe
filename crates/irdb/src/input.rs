//! Turns a path or a stream into UTF-8 that can be read again at any offset.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use encoding_rs_io::DecodeReaderBytesBuilder;
use positioned_io::ReadAt;

use crate::{Error, Result};

/// How bitcode starts, bare or in its wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];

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
        // A pipe or device cannot be read twice.
        if !metadata.is_file() {
            return Disk::spool(name, file);
        }
        let disk = Disk { name: name.into(), file, len: metadata.len() };
        if encoding_rs::Encoding::for_bom(&disk.head(3)?).is_some() {
            return Disk::spool(name, File::open(path).map_err(failed)?);
        }
        disk.disassembled()
    }

    /// Copies a stream to a temporary file, decoding it as its byte-order mark says.
    pub fn spool(name: &str, stream: impl Read) -> Result<Disk> {
        let failed = |source| Error::Read { file: name.into(), source };
        let mut file = tempfile::tempfile().map_err(failed)?;
        let len = copy_decoded(stream, &mut file).map_err(failed)?;
        Disk { name: name.into(), file, len }.disassembled()
    }

    /// Itself, or what `llvm-dis` makes of it if it is bitcode.
    fn disassembled(self) -> Result<Disk> {
        if !BITCODE_MAGIC.contains(&self.head(4)?.as_slice()) {
            return Ok(self);
        }
        let name = self.name;
        match run_llvm_dis(self.file) {
            Ok(run) if run.output.status.success() => {
                Ok(Disk { name, file: run.text, len: run.len })
            }
            Ok(run) => {
                let why = String::from_utf8_lossy(&run.output.stderr);
                let why = why.trim();
                Err(Error::Unsupported(format!("{name}: llvm-dis cannot read this bitcode: {why}")))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(Error::Unsupported(format!(
                    "{name}: this is LLVM bitcode; put llvm-dis on the PATH, or run \
                     `llvm-dis FILE.bc -o FILE.ll` and give irdb the result"
                )))
            }
            Err(source) => Err(Error::Read { file: name, source }),
        }
    }

    /// The first `len` bytes, or all of a shorter file.
    fn head(&self, len: u64) -> Result<Vec<u8>> {
        self.read(0, self.len.min(len) as usize)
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

/// Returns how many bytes it wrote.
fn copy_decoded(stream: impl Read, file: &mut File) -> io::Result<u64> {
    let mut decoded =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
    let len = io::copy(&mut decoded, &mut io::BufWriter::with_capacity(1 << 20, &mut *file))?;
    // The writer flushes as it is dropped, and would hide a full disk.
    if file.metadata()?.len() != len {
        return Err(io::Error::other("cannot copy the input to a temporary file"));
    }
    Ok(len)
}

/// A run of `llvm-dis`, with what it printed in a temporary file.
struct Disassembly {
    output: Output,
    text: File,
    len: u64,
}

fn run_llvm_dis(mut bitcode: File) -> io::Result<Disassembly> {
    bitcode.rewind()?;
    let text = tempfile::tempfile()?;
    let output = Command::new("llvm-dis")
        .stdin(bitcode)
        .stdout(text.try_clone()?)
        .stderr(Stdio::piped())
        .output()?;
    let len = text.metadata()?.len();
    Ok(Disassembly { output, text, len })
}
