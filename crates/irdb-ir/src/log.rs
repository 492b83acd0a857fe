//! The line above a dump in a compiler's pass log.

/// Which pass a dump was printed at.
#[derive(Debug, PartialEq, Eq)]
pub struct Banner {
    pub pass: String,
    /// The pass's name on the command line.
    pub tag: Option<String>,
    /// Whether the pass had yet to run.
    pub is_before: bool,
}

impl Banner {
    /// What every banner starts with, after any comment marker.
    pub const MARK: &str = "*** ";

    /// The words between the stars of a line such as `; *** IR Dump At Start ***`.
    pub fn title(line: &[u8]) -> Option<&str> {
        let line = std::str::from_utf8(line).ok()?;
        let title = line.trim_start_matches([' ', '\t', ';', '#', '/']).strip_prefix(Self::MARK)?;
        Some(title.trim_end().trim_end_matches(['*', ':', ' ']))
    }

    /// `when` is "before" or "after" in any case. `pass` may end with its tag: `Name (tag)`.
    pub fn new(when: &str, pass: &str) -> Banner {
        let is_before = when.eq_ignore_ascii_case("before");
        if let Some(unclosed) = pass.strip_suffix(')')
            && let Some((pass, tag)) = unclosed.rsplit_once(" (")
        {
            return Banner { pass: pass.into(), tag: Some(tag.into()), is_before };
        }
        Banner { pass: pass.into(), tag: None, is_before }
    }
}
