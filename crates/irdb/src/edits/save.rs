//! Writes a file's text out again.

use std::io::{BufWriter, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::{Error, FileId, Result, Snapshot, StagedFile};

impl Snapshot {
    /// Writes a file as it is now. What was not edited comes out byte for byte, in the encoding that it came in.
    ///
    /// Unedited text is read from where it came from, so do not write over that: use [`Snapshot::save_file`].
    pub fn write_file(&self, file: FileId, mut out: impl Write) -> Result<()> {
        let file = self.db.world.store.file(file)?;
        if let Some(encoding) = file.marked_encoding {
            out.write_all(&encode("\u{feff}".as_bytes(), encoding)).map_err(Error::Write)?;
        }
        for (_, segment) in file.in_order() {
            let text = segment.read()?;
            match file.marked_encoding {
                Some(encoding) => out.write_all(&encode(&text, encoding)),
                None => out.write_all(&text),
            }
            .map_err(Error::Write)?;
        }
        out.flush().map_err(Error::Write)
    }

    /// Writes a file to a path, which may be the one that it was opened from. The path is replaced
    /// only once all of the text is written, as by a [`StagedFile`].
    pub fn save_file(&self, file: FileId, path: impl AsRef<Path>) -> Result<()> {
        let mut staged = StagedFile::create(path)?;
        self.write_file(file, BufWriter::new(&mut staged))?;
        if let Some(replaced) = staged.replaced() {
            self.outlive(replaced)?;
        }
        staged.commit()
    }

    /// A file without a descriptor of its own would go on reading from its path.
    fn outlive(&self, replaced: &Path) -> Result<()> {
        for file in self.db.world.store.files.values() {
            if let Some(disk) = file.disk() {
                disk.handle.outlive(&file.name, replaced)?;
            }
        }
        Ok(())
    }
}

fn encode(utf8: &[u8], encoding: &'static Encoding) -> Vec<u8> {
    let unit_bytes = if encoding == UTF_16LE {
        u16::to_le_bytes
    } else if encoding == UTF_16BE {
        u16::to_be_bytes
    } else {
        return utf8.to_vec();
    };
    String::from_utf8_lossy(utf8).encode_utf16().flat_map(unit_bytes).collect()
}
