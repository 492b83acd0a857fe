//! Leaves `Cargo.lock` as it was. Cargo writes one that is missing or out of date, and cannot be
//! told to keep it elsewhere.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use irdb::StagedFile;

use super::failed_at;
use crate::failure::Failure;
use crate::terminal::complain;

const NAME: &str = "Cargo.lock";

/// A workspace's lock file, while Cargo may write it.
pub struct Lockfile {
    path: PathBuf,
    /// Where the versions are kept between runs, if the workspace has no lock file.
    kept: PathBuf,
    /// `None` once the file is as it was again.
    before: Option<Before>,
}

enum Before {
    Missing,
    Present { text: Vec<u8>, modified: SystemTime },
}

impl Lockfile {
    pub fn lend(workspace: &Path, out: &Path) -> Result<Lockfile, Failure> {
        let path = workspace.join(NAME);
        let kept = out.join(NAME);
        let before = match fs::read(&path) {
            Ok(text) => {
                let modified = path.metadata().and_then(|metadata| metadata.modified());
                Before::Present { text, modified: modified.map_err(failed_at(&path))? }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if kept.is_file() {
                    fs::copy(&kept, &path).map_err(failed_at(&path))?;
                }
                Before::Missing
            }
            Err(error) => return Err(failed_at(&path)(error)),
        };
        Ok(Lockfile { path, kept, before: Some(before) })
    }

    /// Only the first call does anything, so a change that the user makes during the build stays.
    pub fn take_back(&mut self) {
        if let Some(before) = self.before.take()
            && let Err(error) = self.restore(before)
        {
            complain(&failed_at(&self.path)(error));
        }
    }

    fn restore(&self, before: Before) -> io::Result<()> {
        match before {
            Before::Missing if self.path.exists() => {
                fs::copy(&self.path, &self.kept)?;
                fs::remove_file(&self.path)
            }
            Before::Present { text, modified } if fs::read(&self.path)? != text => {
                let mut staged = StagedFile::create(&self.path).map_err(io::Error::other)?;
                staged.write_all(&text)?;
                staged.commit().map_err(io::Error::other)?;
                File::options().write(true).open(&self.path)?.set_modified(modified)
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Lockfile {
    fn drop(&mut self) {
        self.take_back();
    }
}
