//! Between paths and URIs.
//!
//! Some clients leave spaces, brackets and letters beyond ASCII unescaped, and know a document only
//! by that spelling. So a [`Uri`] is never parsed or normalized.

use std::path::{Component, Path, PathBuf};

use lsp_types::{Location, Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// What a path must have escaped to be part of a URI.
const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The path of a URI of any scheme, with its escapes.
pub fn path_of(uri: &Uri) -> String {
    // A client that escapes nothing means `?` and `#` as part of the name.
    let spelled = uri.as_ref();
    let after_scheme = spelled.split_once(':').map_or(spelled, |(_, rest)| rest);
    if !is_file(uri) {
        return after_scheme.split(['?', '#']).next().unwrap_or_default().into();
    }
    match after_scheme.strip_prefix("//") {
        Some(from_host) => from_host.trim_start_matches(|character| character != '/').into(),
        None => after_scheme.into(),
    }
}

fn is_file(uri: &Uri) -> bool {
    uri.0.split_once(':').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))
}

/// `None` unless the URI names a file.
pub fn file_path(uri: &Uri) -> Option<PathBuf> {
    if !is_file(uri) {
        return None;
    }
    let escaped = path_of(uri);
    let path = percent_decode_str(&escaped).decode_utf8().ok()?;
    // On Windows, a slash stands before the drive.
    Some(if cfg!(windows) { path.trim_start_matches('/').into() } else { path.as_ref().into() })
}

/// The URI of an absolute path.
pub fn file_uri(path: &Path) -> Option<Uri> {
    let mut path = path.to_str()?.to_owned();
    if cfg!(windows) {
        path = format!("/{}", path.trim_start_matches(r"\\?\").replace('\\', "/"));
    }
    Some(Uri(format!("file://{}", utf8_percent_encode(&path, PATH_ESCAPES))))
}

/// Where a source line is. A path that debug information leaves relative is taken to start beside
/// the IR file.
pub fn source_location(frame: &irdb::Frame, beside: &Uri) -> Option<Location> {
    let path: PathBuf =
        frame.path().components().filter(|part| *part != Component::CurDir).collect();
    let encoded = utf8_percent_encode(&path.to_string_lossy(), PATH_ESCAPES).to_string();
    let spelled = if path.is_absolute() {
        format!("file://{encoded}")
    } else {
        let (folder, _) = beside.0.rsplit_once('/')?;
        format!("{folder}/{encoded}")
    };
    // Line 0 means that the compiler gave none.
    let line = frame.line.checked_sub(1)?;
    let start = Position::new(line, frame.column.saturating_sub(1));
    Some(Location::new(Uri(spelled), Range::new(start, start)))
}

#[cfg(test)]
mod tests {
    use super::file_path;

    #[test]
    #[cfg(unix)]
    fn any_spelling_names_its_file() {
        for (spelled, path) in [
            ("file:///a%20b.c", Some("/a b.c")),
            ("file:///a b/[é].c", Some("/a b/[é].c")),
            ("file:///a%20b/[1] 100%.c", Some("/a b/[1] 100%.c")),
            ("file:///C#/a?.c", Some("/C#/a?.c")),
            ("FILE://localhost/a.c", Some("/a.c")),
            ("file:/a.c", Some("/a.c")),
            ("untitled:Untitled 1", None),
        ] {
            assert_eq!(file_path(&spelled.into()), path.map(Into::into));
        }
    }
}
