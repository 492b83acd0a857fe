//! The files that a project wants to hear nothing about.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::paths::resolved;

/// Patterns as in a `.gitignore`, and the folder that they start from. The default excludes nothing.
#[derive(Clone, Debug, Default)]
pub struct Exclusions {
    folder: PathBuf,
    patterns: Option<Arc<Gitignore>>,
}

/// Why [`Exclusions::new`] failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadPattern {
    /// Which of the patterns, from 0.
    pub nth: usize,
    /// What is wrong with it.
    pub reason: String,
}

impl Exclusions {
    /// A pattern may leave the folder with `../`.
    pub fn new(folder: &Path, patterns: &[&str]) -> Result<Exclusions, BadPattern> {
        let bad = |nth, error: ignore::Error| BadPattern { nth, reason: error.to_string() };
        let mut builder = GitignoreBuilder::new(".");
        for (nth, pattern) in patterns.iter().enumerate() {
            let pattern = if pattern.starts_with("./") { &pattern[1..] } else { pattern };
            builder.add_line(None, pattern).map_err(|error| bad(nth, error))?;
        }
        let built = builder.build().map_err(|error| bad(0, error))?;
        let patterns = if built.is_empty() { None } else { Some(Arc::new(built)) };
        Ok(Exclusions { folder: resolved(folder), patterns })
    }

    /// Where the patterns start from.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The same patterns in a checkout that has at `there` what this one has at `here`.
    #[must_use]
    pub fn in_other_checkout(&self, here: &Path, there: &Path) -> Exclusions {
        let way = pathdiff::diff_paths(&self.folder, resolved(here)).unwrap_or_default();
        Exclusions { folder: resolved(&there.join(way)), patterns: self.patterns.clone() }
    }

    /// Whether it has no pattern.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_none()
    }

    /// Whether a file is excluded. A relative path starts from the folder.
    pub fn matches(&self, path: &Path) -> bool {
        let Some(patterns) = &self.patterns else { return false };
        let is_match = |path: &Path| {
            let inside = pathdiff::diff_paths(path, &self.folder).filter(|it| !it.has_root());
            inside.is_some_and(|it| patterns.matched_path_or_any_parents(it, false).is_ignore())
        };
        // An excluded folder may be a link to somewhere else.
        let spelled = self.folder.join(path);
        let is_direct = !spelled.components().any(|part| part == Component::ParentDir);
        is_match(&resolved(&spelled)) || is_direct && is_match(&spelled)
    }
}
