//! The line above a dump in a compiler's pass log.

/// Which pass a dump was printed at.
#[derive(Debug, PartialEq, Eq)]
pub struct Banner {
    pub pass: String,
    /// The pass's name on the command line.
    pub tag: Option<String>,
    /// Whether the pass had yet to run.
    pub is_before: bool,
    /// What the pass ran on, or the function around it if that was a loop. It need not be a
    /// function's name: LLVM also writes `[module]` here.
    pub subject: Option<String>,
    /// Whether the subject is sure to be a function.
    pub names_function: bool,
    /// Whether the pass deleted the loop that it ran on, and so printed nothing.
    pub deleted_loop: bool,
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
        let tagged = pass.strip_suffix(')').and_then(|unclosed| unclosed.rsplit_once(" ("));
        Banner {
            pass: tagged.map_or(pass, |(name, _tag)| name).into(),
            tag: tagged.map(|(_name, tag)| tag.into()),
            is_before: when.eq_ignore_ascii_case("before"),
            subject: None,
            names_function: false,
            deleted_loop: false,
        }
    }
}
