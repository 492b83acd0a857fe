//! Names in the form that two builds of the same source agree on.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

/// The last part of a function's name, without type arguments, parameters or a closure's number.
/// Debug information gives `push<u8>` where the symbol gives `alloc::vec::Vec<T,A>::push`.
pub fn base_name(name: &str) -> String {
    let mut outside = String::new();
    let mut depth = 0usize;
    let mut previous = ' ';
    for character in name.chars() {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' if previous == '-' => {}
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
        previous = character;
    }
    let last = outside.rsplit("::").find(|part| !part.trim().is_empty()).unwrap_or("");
    if last.contains("{closure") {
        return "{closure}".into();
    }
    without_copy_number(last.trim().trim_end_matches(" const")).into()
}

/// The optimizer tells the copies of a function apart by endings such as `.3` or `.llvm.8172`.
pub fn without_copy_number(name: &str) -> &str {
    let name = name.split(".llvm.").next().unwrap_or(name);
    match name.rsplit_once('.') {
        Some((start, number)) if number.parse::<u64>().is_ok() => start,
        _ => name,
    }
}

/// Says which file of the new build each file of the old one has become, where their paths differ,
/// as in two checkouts or two versions of a dependency. Two files are the same if their names are,
/// and each is the other's likest path.
pub fn renamed_files(old: &BTreeSet<&Path>, new: &BTreeSet<&Path>) -> HashMap<PathBuf, PathBuf> {
    let gone: Vec<_> = old.difference(new).copied().collect();
    let come: Vec<_> = new.difference(old).copied().collect();
    let mut renamed = HashMap::new();
    for &before in &gone {
        if let Some(after) = likest(before, &come)
            && likest(after, &gone) == Some(before)
        {
            renamed.insert(before.to_owned(), after.to_owned());
        }
    }
    renamed
}

/// Of the paths with this file name, the one that shares the longest end, and then the longest start.
fn likest<'a>(path: &Path, others: &[&'a Path]) -> Option<&'a Path> {
    let likeness = |other: &&Path| {
        let parts = path.iter().rev().zip(other.iter().rev());
        let bytes = path.as_os_str().as_encoded_bytes().iter();
        let bytes = bytes.zip(other.as_os_str().as_encoded_bytes());
        (parts.take_while(|(a, b)| a == b).count(), bytes.take_while(|(a, b)| a == b).count())
    };
    let namesakes = others.iter().copied().filter(|other| other.file_name() == path.file_name());
    namesakes.max_by_key(likeness)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{base_name, renamed_files};

    #[test]
    fn symbols_and_debug_information_give_one_name() {
        let names = [
            ("push<u8, alloc::alloc::Global>", "push"),
            ("alloc::vec::Vec<T,A>::push", "push"),
            ("<alloc::vec::Vec<fn() -> u8> as core::clone::Clone>::clone::<u8>", "clone"),
            ("std::vector<int>::size() const", "size"),
            ("app::run::{{closure}}", "{closure}"),
            ("{closure#3}<u8>", "{closure}"),
            ("parse.llvm.8172", "parse"),
            ("parse.3", "parse"),
        ];
        for (name, expected) in names {
            assert_eq!(base_name(name), expected, "{name}");
        }
    }

    #[test]
    fn files_are_followed_into_another_checkout() {
        let paths = |text: &'static str| text.split(' ').map(Path::new).collect();
        let old = paths("/old/a/mod.rs /old/b/mod.rs /dep/one-1/lib.rs /dep/two-1/lib.rs");
        let new = paths("/new/b/mod.rs /dep/one-2/lib.rs /dep/two-1/lib.rs");
        let mut renamed: Vec<_> = renamed_files(&old, &new).into_iter().collect();
        renamed.sort();
        let expected =
            [("/dep/one-1/lib.rs", "/dep/one-2/lib.rs"), ("/old/b/mod.rs", "/new/b/mod.rs")];
        assert_eq!(renamed, expected.map(|(old, new)| (old.into(), new.into())));
    }
}
