//! Whether a source file is still what the compiler read.

use irdb_ir::{HashAlgorithm, SourceChecksum};
use md5::Md5;
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The hash of a source file that a compiler recorded in its debug information.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checksum(pub(super) SourceChecksum);

impl Checksum {
    /// Whether this is the text that was compiled. It may differ in a byte-order mark, and in having
    /// LF for CRLF throughout or the reverse, as editors and checkouts do: neither moves a line.
    pub fn matches(&self, text: &[u8]) -> bool {
        if self.is_of(&[text]) {
            return true;
        }
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        for ending in ["\n", "\r\n"] {
            let converted = with_line_endings(text, ending.as_bytes());
            if self.is_of(&[&converted]) || self.is_of(&[BYTE_ORDER_MARK, &converted]) {
                return true;
            }
        }
        false
    }

    fn is_of(&self, parts: &[&[u8]]) -> bool {
        let hex = match self.0.algorithm {
            HashAlgorithm::Md5 => hex_digest::<Md5>(parts),
            HashAlgorithm::Sha1 => hex_digest::<Sha1>(parts),
            HashAlgorithm::Sha256 => hex_digest::<Sha256>(parts),
        };
        hex == *self.0.hex
    }
}

fn hex_digest<D: Digest>(parts: &[&[u8]]) -> String {
    let mut hasher = D::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn with_line_endings(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text) {
        let line = &text[start..end];
        converted.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        converted.extend_from_slice(ending);
        start = end + 1;
    }
    converted.extend_from_slice(&text[start..]);
    converted
}
