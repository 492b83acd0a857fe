//! Which IR a file holds.

use std::path::Path;

use crate::Language;

/// How much of a file's start is looked at.
pub(crate) const HEAD_BYTES: u64 = 256 << 10;

/// By the extension, or else by the first line that only one of them could hold.
pub(crate) fn language(name: &str, head: &[u8]) -> Language {
    let by_line = |line: &[u8]| match line.trim_ascii_start() {
        line if line.starts_with(b"sil_stage") || Language::Sil.dialect().starts_item(line) => Some(Language::Sil),
        line if line.starts_with(b"define ") || line.starts_with(b"declare ") || line.starts_with(b"target ") => {
            Some(Language::Llvm)
        }
        _ => None,
    };
    match Path::new(name).extension().and_then(|extension| extension.to_str()) {
        Some("ll") => Language::Llvm,
        Some("sil") => Language::Sil,
        _ => head.split(|&byte| byte == b'\n').find_map(by_line).unwrap_or(Language::Llvm),
    }
}
