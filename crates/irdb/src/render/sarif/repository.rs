//! Source places, as seen from the root of a repository.

use std::path::{Path, PathBuf};

use irdb_costs::paths::resolved;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_sarif::sarif::ArtifactLocation;

use super::entry::{CheckedFrame, Step, Wording};
use crate::Frame;
use crate::render::SourceTexts;

/// What a path must have escaped to be part of a URI.
const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// What a relative URI starts from, under the name that SARIF's viewers know.
const ROOT_ID: &str = "%SRCROOT%";

#[derive(Debug)]
pub struct Repository {
    root: PathBuf,
    texts: SourceTexts,
}

pub struct SourcePlace {
    pub artifact: ArtifactLocation,
    pub line: u32,
    /// In characters, where debug information counts bytes.
    pub column: Option<u32>,
    /// Empty unless the file is in the repository, and as it was compiled.
    pub text: String,
    /// What happens there.
    pub message: String,
}

impl Repository {
    pub fn new(root: &Path) -> Repository {
        Repository { root: resolved(root), texts: SourceTexts::default() }
    }

    /// The innermost of a step's lines that is in the repository, or else the innermost.
    pub fn place(&self, step: &Step) -> Option<SourcePlace> {
        let own = step.frames.iter().find(|it| self.path(&it.frame).starts_with(&self.root));
        let CheckedFrame { frame, checksum } = own.or(step.frames.first())?;
        let path = self.path(frame);
        let artifact = self.artifact(&path);
        let source = own.and_then(|_| self.texts.with_line(path, checksum.clone(), frame.line));
        let column_of = |frame: &Frame| match &source {
            Some(source) => source.characters_before(frame) as u32 + 1,
            None => frame.column,
        };
        let text = source.as_ref().map(|source| String::from_utf8_lossy(source.line(frame.line)));
        Some(SourcePlace {
            artifact,
            line: frame.line,
            column: if frame.column > 0 { Some(column_of(frame)) } else { None },
            text: text.unwrap_or_default().into(),
            message: match &step.wording {
                Wording::Fixed(message) => message.clone(),
                Wording::OfStep(step) => step.message_at(Some(frame), column_of),
            },
        })
    }

    /// A file of IR, which is named as it was opened.
    pub fn ir_artifact(&self, name: &str) -> ArtifactLocation {
        self.artifact(&resolved(Path::new(name)))
    }

    /// A build that hides its directory, by mapping it to `.`, is taken to have run in the root.
    fn path(&self, frame: &Frame) -> PathBuf {
        resolved(&self.root.join(frame.path()))
    }

    fn artifact(&self, path: &Path) -> ArtifactLocation {
        match path.strip_prefix(&self.root) {
            Ok(inside) => ArtifactLocation::builder().uri(uri(inside)).uri_base_id(ROOT_ID).build(),
            Err(_) => as_named(path),
        }
    }
}

/// An absolute path becomes a `file:` URI, since a reference that starts with `/` has no base.
pub fn as_named(path: impl AsRef<Path>) -> ArtifactLocation {
    let mut named = uri(path.as_ref());
    if path.as_ref().has_root() {
        named = format!("file:///{}", named.trim_start_matches('/'));
    }
    ArtifactLocation::builder().uri(named).build()
}

fn uri(path: &Path) -> String {
    let mut bytes = path.as_os_str().as_encoded_bytes().to_vec();
    for byte in &mut bytes {
        if std::path::is_separator(char::from(*byte)) {
            *byte = b'/';
        }
    }
    percent_encode(&bytes, PATH_ESCAPES).to_string()
}
