//! Keeps thousands of open files within the limit on file descriptors.
//!
//! The first few files keep theirs. A later one is opened anew for each read. Text that has no path,
//! such as disassembled bitcode, goes into one temporary file that all such texts share.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use positioned_io::ReadAt;

use crate::{Error, Result, temporary};

/// A quarter of the lowest limit in common use.
const MAX_KEPT: usize = 64;
static KEPT: AtomicUsize = AtomicUsize::new(0);

/// The means to read a file again.
pub enum Handle {
    Kept(Kept),
    Reopened { path: PathBuf, preserved: OnceLock<Stretch> },
    Copied(Stretch),
}

impl Handle {
    /// `path` leads to `file`, if anything does.
    pub fn new(name: &str, file: File, path: Option<&Path>) -> Result<Handle> {
        if KEPT.fetch_add(1, Relaxed) < MAX_KEPT {
            return Ok(Handle::Kept(Kept(file)));
        }
        KEPT.fetch_sub(1, Relaxed);
        match path {
            Some(path) => {
                let path = path.canonicalize().map_err(Error::reading(name))?;
                Ok(Handle::Reopened { path, preserved: OnceLock::new() })
            }
            None => Ok(Handle::Copied(Stretch::copy_of(file)?)),
        }
    }

    pub fn read_exact_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        match self {
            Handle::Kept(kept) => kept.0.read_exact_at(offset, bytes),
            Handle::Copied(stretch) => stretch.read_exact_at(offset, bytes),
            Handle::Reopened { path, preserved } => match preserved.get() {
                Some(stretch) => stretch.read_exact_at(offset, bytes),
                None => File::open(path)?.read_exact_at(offset, bytes),
            },
        }
    }

    /// Keeps the text readable although the file at a canonical path is about to be replaced.
    pub fn outlive(&self, name: &str, replaced: &Path) -> Result<()> {
        if let Handle::Reopened { path, preserved } = self
            && path == replaced
            && preserved.get().is_none()
        {
            let file = File::open(path).map_err(Error::reading(name))?;
            _ = preserved.set(Stretch::copy_of(file)?);
        }
        Ok(())
    }
}

/// A descriptor that counts against [`MAX_KEPT`].
pub struct Kept(File);

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT.fetch_sub(1, Relaxed);
    }
}

/// Part of the shared temporary file, which lives as long as any part does.
pub struct Stretch {
    shared: Arc<File>,
    start: u64,
}

impl Stretch {
    fn copy_of(mut file: File) -> Result<Stretch> {
        static SHARED: Mutex<Weak<File>> = Mutex::new(Weak::new());
        let mut latest = SHARED.lock();
        let shared = match latest.upgrade() {
            Some(shared) => shared,
            None => Arc::new(temporary::file()?),
        };
        *latest = Arc::downgrade(&shared);
        let start = (&*shared).seek(SeekFrom::End(0)).map_err(temporary::failed)?;
        let copied = file.rewind().and_then(|()| io::copy(&mut file, &mut &*shared));
        copied.map_err(temporary::failed)?;
        Ok(Stretch { shared, start })
    }

    fn read_exact_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.shared.read_exact_at(self.start + offset, bytes)
    }
}
