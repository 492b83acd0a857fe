//! URIs as clients spell them.
//!
//! Some leave spaces, brackets and letters beyond ASCII unescaped, and know a document only by
//! that spelling. [`Uri`] cannot hold such text. So it is wrapped in a URI of a private scheme as a
//! message comes in, and unwrapped as [one goes out](super::json).

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use lsp_types::{Location, Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

const WRAPPER: &str = "irdb-as-spelled:";

/// What a path must have escaped to be part of a URI.
const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The URI that stands for any text from the client.
pub fn from_spelling(spelled: &str) -> Uri {
    match spelled.parse() {
        Ok(uri) if !spelled.starts_with(WRAPPER) => uri,
        _ => {
            let wrapped = format!("{WRAPPER}{}", utf8_percent_encode(spelled, NON_ALPHANUMERIC));
            wrapped.parse().expect("letters, digits and escapes make a valid path")
        }
    }
}

/// The client's spelling, if this is a wrapped URI.
pub fn unwrapped(uri: &str) -> Option<Cow<'_, str>> {
    Some(percent_decode_str(uri.strip_prefix(WRAPPER)?).decode_utf8_lossy())
}

pub fn spelling(uri: &Uri) -> Cow<'_, str> {
    unwrapped(uri.as_str()).unwrap_or(uri.as_str().into())
}

/// Makes each URI in a message's parameters one that [`Uri`] can hold.
pub fn wrap_all(params: &mut Value) {
    match params {
        Value::Array(items) => items.iter_mut().for_each(wrap_all),
        Value::Object(fields) => {
            for (name, value) in fields {
                match (name.as_str(), value) {
                    ("uri" | "rootUri", Value::String(spelled)) => {
                        *spelled = from_spelling(spelled).to_string();
                    }
                    // A workspace edit has URIs for keys.
                    ("changes", Value::Object(by_uri)) => {
                        for (spelled, edits) in std::mem::take(by_uri) {
                            by_uri.insert(from_spelling(&spelled).to_string(), edits);
                        }
                    }
                    (_, value) => wrap_all(value),
                }
            }
        }
        _ => {}
    }
}

/// The path of a URI of any scheme, with its escapes.
pub fn path_of(uri: &Uri) -> String {
    // A client that escapes nothing means `?` and `#` as part of the name.
    let spelled = spelling(uri);
    let after_scheme = spelled.split_once(':').map_or(&*spelled, |(_, rest)| rest);
    if !is_file(uri) {
        return after_scheme.split(['?', '#']).next().unwrap_or_default().into();
    }
    match after_scheme.strip_prefix("//") {
        Some(from_host) => from_host.trim_start_matches(|character| character != '/').into(),
        None => after_scheme.into(),
    }
}

fn is_file(uri: &Uri) -> bool {
    spelling(uri).split_once(':').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))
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
    format!("file://{}", utf8_percent_encode(&path, PATH_ESCAPES)).parse().ok()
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
        let beside = spelling(beside);
        let (folder, _) = beside.rsplit_once('/')?;
        format!("{folder}/{encoded}")
    };
    // Line 0 means that the compiler gave none.
    let line = frame.line.checked_sub(1)?;
    let start = Position::new(line, frame.column.saturating_sub(1));
    Some(Location::new(from_spelling(&spelled), Range::new(start, start)))
}

#[cfg(test)]
mod tests {
    use super::{file_path, from_spelling, spelling};

    #[test]
    #[cfg(unix)]
    fn any_spelling_is_kept_and_names_its_file() {
        for (spelled, path) in [
            ("file:///a%20b.c", Some("/a b.c")),
            ("file:///a b/[é].c", Some("/a b/[é].c")),
            ("file:///a%20b/[1] 100%.c", Some("/a b/[1] 100%.c")),
            ("file:///C#/a?.c", Some("/C#/a?.c")),
            ("FILE://localhost/a.c", Some("/a.c")),
            ("file:/a.c", Some("/a.c")),
            ("untitled:Untitled 1", None),
            ("irdb-as-spelled:%41", None),
        ] {
            let uri = from_spelling(spelled);
            assert_eq!(spelling(&uri), spelled);
            assert_eq!(file_path(&uri), path.map(Into::into));
        }
    }
}
