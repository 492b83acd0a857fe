//! Turns a path or a stream into UTF-8 that can be read again at any offset.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::descriptors::Handle;
use crate::{Error, Result, temporary};

/// What LLVM bitcode starts with: bare, and in Apple's wrapper.
const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];

/// The numbers to look for in a name such as `llvm-dis-22`.
const LLVM_VERSIONS: RangeInclusive<u32> = 14..=30;

/// A file that stays on disk, and is read a piece at a time.
pub struct Disk {
    name: String,
    pub handle: Handle,
    pub len: u64,
    /// The encoding that a byte-order mark named. Saving the file writes it in that encoding again.
    pub marked_encoding: Option<&'static Encoding>,
}

impl Disk {
    pub fn open(name: &str, path: &Path) -> Result<Disk> {
        let failed = Error::reading(name);
        let file = File::open(path).map_err(failed)?;
        if !file.metadata().map_err(failed)?.is_file() {
            return Disk::spool(name, file);
        }
        if Encoding::for_bom(&first_bytes(&file).map_err(failed)?).is_some() {
            return Disk::spool(name, file);
        }
        Disk::of_text(name, file, Some(path))
    }

    /// A file that could not be opened. Each read tries again, and says why it fails.
    pub fn gone(name: &str, path: &Path) -> Disk {
        let handle = Handle::Reopened { path: path.into(), preserved: Default::default() };
        Disk { name: name.into(), handle, len: 0, marked_encoding: None }
    }

    /// Copies a stream to a temporary file, decoding it as its byte-order mark says.
    pub fn spool(name: &str, stream: impl Read) -> Result<Disk> {
        let (copy, marked_encoding) = decoded_copy(name, stream)?;
        Ok(Disk { marked_encoding, ..Disk::of_text(name, copy, None)? })
    }

    /// The file itself, or what `llvm-dis` makes of it if it is bitcode.
    fn of_text(name: &str, mut file: File, mut path: Option<&Path>) -> Result<Disk> {
        let failed = Error::reading(name);
        if BITCODE_MAGIC.contains(&first_bytes(&file).map_err(failed)?.as_slice()) {
            file = disassemble(name, file)?;
            path = None;
        }
        let len = file.metadata().map_err(failed)?.len();
        let handle = Handle::new(name, file, path)?;
        Ok(Disk { name: name.into(), handle, len, marked_encoding: None })
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.handle.read_exact_at(offset, &mut bytes).map_err(|source| match source.kind() {
            io::ErrorKind::UnexpectedEof => self.changed(),
            _ => Error::Read { file: self.name.clone(), source },
        })?;
        Ok(bytes)
    }

    pub fn changed(&self) -> Error {
        Error::FileChanged { file: self.name.clone() }
    }
}

/// Leaves the file at its start.
fn first_bytes(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(4).read_to_end(&mut bytes)?;
    file.rewind()?;
    Ok(bytes)
}

fn decoded_copy(name: &str, mut stream: impl Read) -> Result<(File, Option<&'static Encoding>)> {
    let mut start = Vec::new();
    stream.by_ref().take(3).read_to_end(&mut start).map_err(Error::reading(name))?;
    let marked_encoding = Encoding::for_bom(&start).map(|(encoding, _)| encoding);

    let mut decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(start.as_slice().chain(stream));
    // `io::copy` would not say which side failed.
    let mut copy = temporary::file()?;
    let mut block = Vec::new();
    loop {
        block.clear();
        decoded.by_ref().take(1 << 20).read_to_end(&mut block).map_err(Error::reading(name))?;
        if block.is_empty() {
            return Ok((copy, marked_encoding));
        }
        copy.write_all(&block).map_err(temporary::failed)?;
    }
}

/// Tries each `llvm-dis` on the `PATH`, from the newest, since none reads a later version's bitcode.
fn disassemble(name: &str, bitcode: File) -> Result<File> {
    let numbered = LLVM_VERSIONS.rev().map(|version| format!("llvm-dis-{version}"));
    let mut refusal = None;
    for program in numbered.chain(["llvm-dis".into()]) {
        let text = temporary::file()?;
        match run_llvm_dis(&program, &bitcode, &text) {
            Ok(run) if run.status.success() => return Ok(text),
            Ok(run) => {
                let said = String::from_utf8_lossy(&run.stderr);
                refusal
                    .get_or_insert(format!("{program} cannot read this bitcode: {}", said.trim()));
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(source) => return Err(Error::Read { file: name.into(), source }),
        }
    }
    let reason = refusal.as_deref().unwrap_or(
        "this is LLVM bitcode; put llvm-dis on the PATH, or run \
         `llvm-dis FILE.bc -o FILE.ll` and give irdb the result",
    );
    Err(Error::Unsupported(format!("{name}: {reason}")))
}

fn run_llvm_dis(program: &str, mut bitcode: &File, text: &File) -> io::Result<Output> {
    bitcode.rewind()?;
    Command::new(program)
        .stdin(bitcode.try_clone()?)
        .stdout(text.try_clone()?)
        .stderr(Stdio::piped())
        .output()
}
