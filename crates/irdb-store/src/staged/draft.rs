//! A new file in the folder of the one that it will replace, so that a rename can put it in place.
//!
//! It is not synced to disk: that would take longer than a rewrite does.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

#[derive(Debug)]
pub struct Draft {
    file: File,
    /// Only where the system cannot make a file without a name.
    name: Option<TempPath>,
}

impl Draft {
    /// `target` is absolute.
    pub fn beside(target: &Path) -> io::Result<Draft> {
        if let Ok(file) = unnamed::create(folder_of(target)) {
            return Ok(Draft { file, name: None });
        }
        // A temporary file of the usual kind could be read by its owner only.
        let (file, name) = hidden_beside(target, |path| File::create_new(path))?.into_parts();
        let draft = Draft { file, name: Some(name) };
        // Others can open it while it is written.
        draft.take_after(target)?;
        Ok(draft)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn replace(self, target: &Path) -> io::Result<()> {
        self.take_after(target)?;
        let link = |path: &Path| unnamed::link(&self.file, path);
        let name = match self.name {
            Some(name) => name,
            None => match link(target) {
                // A link replaces nothing, so here the draft needs a name for a moment.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    hidden_beside(target, link)?.into_temp_path()
                }
                linked => return linked,
            },
        };
        name.persist(target).map_err(|failed| failed.error)
    }

    fn take_after(&self, target: &Path) -> io::Result<()> {
        match fs::metadata(target) {
            Ok(old) => copy_owner_and_mode(&old, &self.file),
            Err(_) => Ok(()),
        }
    }
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

fn hidden_beside<T>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".irdb-").make_in(folder_of(target), make)
}

#[cfg(unix)]
fn copy_owner_and_mode(old: &Metadata, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    const SET_UID: u32 = 0o4000;
    const SET_GID: u32 = 0o2000;

    // Only root can give a file away, but its owner can choose among their own groups.
    if fchown(file, Some(old.uid()), Some(old.gid())).is_err() {
        _ = fchown(file, None, Some(old.gid()));
    }
    let new = file.metadata()?;
    let mut mode = old.mode();
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        mode &= !(SET_UID | SET_GID);
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn copy_owner_and_mode(old: &Metadata, file: &File) -> io::Result<()> {
    file.set_permissions(old.permissions())
}

/// A file that has no name until it is linked, which goes through its entry in `/proc`.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::{self, File};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    pub fn create(folder: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?);
        fs::metadata(entry(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, entry(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn entry(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io::{self, ErrorKind};
    use std::path::Path;

    pub fn create(_: &Path) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
