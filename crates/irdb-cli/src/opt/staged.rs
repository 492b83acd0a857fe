//! Output that nobody sees until it is complete.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::Failure;

pub enum Staged {
    /// Beside the file that it will replace, so that a rename can put it in place.
    Replacement { staged: NamedTempFile, target: PathBuf },
    /// For a device or pipe, which a rename would destroy, or without a target for standard output.
    Spool { spool: File, target: Option<PathBuf> },
}

impl Staged {
    pub fn new(target: Option<&Path>) -> Result<Staged, Failure> {
        let Some(path) = target else { return Staged::spool(None) };
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Staged::spool(Some(path.into()));
        }
        // Through a symbolic link, it is the file that is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // A temporary file of the usual kind could be read by its owner only.
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let staged = tempfile::Builder::new().prefix(".irdb-").make_in(folder, create);
        let staged = staged.map_err(|error| {
            Failure::Usage(format!("cannot write {}: {}", path.display(), error.kind()))
        })?;
        if let Some(existing) = existing {
            staged.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Staged::Replacement { staged, target })
    }

    fn spool(target: Option<PathBuf>) -> Result<Staged, Failure> {
        Ok(Staged::Spool { spool: tempfile::tempfile()?, target })
    }

    pub fn file(&self) -> &File {
        match self {
            Staged::Replacement { staged, .. } => staged.as_file(),
            Staged::Spool { spool, .. } => spool,
        }
    }

    pub fn publish(self) -> io::Result<()> {
        match self {
            Staged::Replacement { staged, target } => {
                staged.persist(target).map_err(|failed| failed.error)?;
            }
            Staged::Spool { mut spool, target } => {
                spool.rewind()?;
                match target {
                    Some(target) => io::copy(&mut spool, &mut File::create(target)?)?,
                    None => io::copy(&mut spool, &mut io::stdout().lock())?,
                };
            }
        }
        Ok(())
    }
}
