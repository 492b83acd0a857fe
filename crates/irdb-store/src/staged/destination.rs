//! What an output path leads to: a file to replace, or something that a rename would destroy.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

pub enum Destination {
    /// Canonical. It need not exist.
    File(PathBuf),
    Stream(Stream),
}

/// The standard streams are written through their own descriptors, whose offsets the shell shares.
#[derive(Debug)]
pub enum Stream {
    Stdout,
    Stderr,
    At(PathBuf),
}

impl Destination {
    pub fn of(path: &Path) -> io::Result<Destination> {
        match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => Err(ErrorKind::IsADirectory.into()),
            Ok(existing) => match standard_stream(&existing) {
                Some(stream) => Ok(Destination::Stream(stream)),
                None if existing.is_file() => Destination::through_links(path),
                None => Ok(Destination::Stream(Stream::At(path.into()))),
            },
            Err(error) if error.kind() == ErrorKind::NotFound && !ends_as_folder(path) => {
                Destination::through_links(path)
            }
            Err(error) => Err(error),
        }
    }

    /// Takes one link at a time, because the last may dangle, and any may stand for a descriptor.
    fn through_links(path: &Path) -> io::Result<Destination> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..=MAX_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return Err(ErrorKind::NotFound.into());
            };
            let folder = folder.canonicalize()?;
            path = folder.join(name);
            if holds_descriptors(&folder) {
                fs::metadata(&path)?;
                return Ok(Destination::Stream(Stream::At(path)));
            }
            if !path.is_symlink() {
                return Ok(Destination::File(path));
            }
            path = folder.join(path.read_link()?);
        }
        Err(io::Error::other("too many symbolic links"))
    }
}

fn ends_as_folder(path: &Path) -> bool {
    path.to_string_lossy().ends_with(std::path::is_separator)
}

fn holds_descriptors(folder: &Path) -> bool {
    folder == "/dev/fd" || (folder.starts_with("/proc") && folder.ends_with("fd"))
}

#[cfg(unix)]
fn standard_stream(file: &Metadata) -> Option<Stream> {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::fs::MetadataExt;

    let is_behind = |descriptor: BorrowedFd<'_>| {
        let open = descriptor.try_clone_to_owned().and_then(|copy| fs::File::from(copy).metadata());
        open.is_ok_and(|open| (open.dev(), open.ino()) == (file.dev(), file.ino()))
    };
    if is_behind(io::stdout().as_fd()) {
        Some(Stream::Stdout)
    } else if is_behind(io::stderr().as_fd()) {
        Some(Stream::Stderr)
    } else {
        None
    }
}

#[cfg(not(unix))]
fn standard_stream(_: &Metadata) -> Option<Stream> {
    None
}
