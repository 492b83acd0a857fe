//! Finds where statements end, however they are broken into lines.
//!
//! Swift wants each instruction at the start of a line, and lets it run over any number of them.
//! So a line starts a statement unless the one before it is plainly unfinished, or it starts with
//! something that no statement can:
//!
//! ```text
//! %pair = tuple (%a,      // unfinished, since it ends with a comma
//!   %b)
//! store %pair
//!   to [init] %slot       // no statement starts with `to`
//! ```

use std::ops::Range;

use crate::comments::code_of;
use crate::statement::is_terminator;
use crate::text::{is_name_byte, leading_name, range_in, string_end, trailing_name};

/// A line that holds code.
#[derive(Clone, Copy)]
pub struct Line<'t> {
    /// Without its comment and the blanks around it.
    pub code: &'t str,
    /// Past its line end.
    pub end: usize,
}

#[derive(Clone)]
pub struct Lines<'t> {
    text: &'t str,
    next: Option<Line<'t>>,
    /// No statement that ends by this offset has a brace.
    next_brace: usize,
}

/// A function's header.
pub struct Header<'t> {
    /// Up to and including the brace, if a body follows.
    pub code: &'t str,
    pub has_body: bool,
    /// Past the end of its last line, or past the brace if code follows that.
    pub end: usize,
}

pub fn starts_item(line: &[u8]) -> bool {
    const ITEMS: [&[u8]; 5] = [b"", b"_scope", b"_global", b"_vtable", b"_witness_table"];
    let Some(rest) = line.strip_prefix(b"sil") else { return false };
    ITEMS.iter().filter_map(|item| rest.strip_prefix(*item)).any(|after| {
        after.first().is_none_or(|next| next.is_ascii_whitespace() || matches!(next, b'[' | b'@'))
    })
}

pub fn starts_function(code: &str) -> bool {
    starts_item(code.as_bytes()) && leading_name(code) == "sil"
}

impl<'t> Iterator for Lines<'t> {
    type Item = Line<'t>;

    fn next(&mut self) -> Option<Line<'t>> {
        let line = self.next?;
        self.seek(line.end);
        Some(line)
    }
}

impl<'t> Lines<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut lines = Lines { text, next: None, next_brace: 0 };
        lines.seek(0);
        lines
    }

    /// Goes on at `start`, which may be within a line.
    fn seek(&mut self, mut start: usize) {
        self.next = None;
        while self.next.is_none() && start < self.text.len() {
            let rest = &self.text[start..];
            let (code, len) = first_line(rest);
            start += len;
            if !code.is_empty() {
                self.next = Some(Line { code, end: start });
            }
        }
    }

    pub fn peek(&self) -> Option<Line<'t>> {
        self.next
    }

    /// The next line, unless it starts an item: nothing runs on into one of those.
    pub fn peek_within_item(&self) -> Option<Line<'t>> {
        self.next.filter(|line| !starts_item(line.code.as_bytes()))
    }

    pub fn next_within_item(&mut self) -> Option<Line<'t>> {
        self.peek_within_item()?;
        self.next()
    }

    /// Skips the lines that cannot open or close anything, which is most of a body.
    /// Returns the end of the last one that holds code.
    pub fn skip_plain_lines(&mut self) -> Option<usize> {
        let start = range_in(self.text, self.next?.code).start;
        let rest = &self.text.as_bytes()[start..];
        let mut plain = &rest[..memchr::memchr2(b'{', b'}', rest).unwrap_or(rest.len())];
        // A function that is cut short ends at the next item.
        let mut sils = memchr::memmem::find_iter(plain, b"sil");
        if let Some(item) = sils.find(|&at| starts_line(plain, at)) {
            plain = &plain[..item];
        }
        let mut end = memchr::memrchr(b'\n', plain)? + 1;
        self.seek(start + end);
        loop {
            let line_start = memchr::memrchr(b'\n', &plain[..end - 1]).map_or(0, |at| at + 1);
            if line_start == 0 || !code_of(&self.text[start + line_start..start + end]).is_empty() {
                return Some(start + end);
            }
            end = line_start;
        }
    }

    /// The text from the start of `first` to the end of `last`.
    pub fn span(&self, first: &str, last: &str) -> &'t str {
        &self.text[range_in(self.text, first).start..range_in(self.text, last).end]
    }

    /// Reads the header that starts with the line just taken.
    pub fn header(&mut self, first: Line<'t>) -> Header<'t> {
        let (mut last, mut has_arrow, mut depth) = (first, false, 0);
        loop {
            if let Some(brace) = self.body_brace(last.code) {
                let code = self.span(first.code, &last.code[..=brace]);
                let mut end = last.end;
                if brace + 1 < last.code.len() {
                    end = range_in(self.text, code).end;
                    self.seek(end);
                }
                return Header { code, has_body: true, end };
            }
            let Some(next) = self.peek_within_item() else { break };
            has_arrow |= last.code.contains("->");
            depth += open_parentheses(last.code);
            let so_far = self.span(first.code, last.code);
            let is_whole = has_arrow && depth <= 0 && !awaits_type(so_far);
            if is_whole && !continues_declaration(next.code) {
                break;
            }
            self.next();
            last = next;
        }
        Header { code: self.span(first.code, last.code), has_body: false, end: last.end }
    }

    /// The brace in a line of a header that opens the body, and not a type such as `{ var C }` or `Pack{A, B}`.
    fn body_brace(&self, code: &str) -> Option<usize> {
        let mut opening = braces(code).filter(|&at| code.as_bytes()[at] == b'{');
        opening.find(|&at| {
            let before = match code[..at].trim_ascii_end() {
                "" => code_before(self.text, range_in(self.text, code).start),
                before => before,
            };
            let after = match code[at + 1..].trim_ascii_start() {
                "" => self.next.map_or("", |line| line.code),
                after => after,
            };
            let is_pack =
                trailing_name(before) == "Pack" && !is_label(after) && !after.starts_with('%');
            !is_pack
                && !matches!(leading_name(after), "var" | "let")
                && !is_unfinished(before)
                && !ends_with_attribute(before)
        })
    }

    /// Reads one instruction or label of a function's body, or the brace that ends it.
    pub fn statement(&mut self) -> Option<Range<usize>> {
        let first = self.next()?;
        let start = range_in(self.text, first.code).start;
        if first.code.starts_with('}') {
            return Some(start..start + first.code.len());
        }
        let (mut last, mut open_braces) = (first.code, 0usize);
        loop {
            let with_braces = if self.has_brace(last) { last } else { "" };
            for at in braces(with_braces) {
                if last.as_bytes()[at] == b'{' {
                    open_braces += 1;
                } else if open_braces > 0 {
                    open_braces -= 1;
                } else {
                    // The function ends on the line of its last instruction.
                    let brace = range_in(self.text, last).start + at;
                    self.seek(brace);
                    return Some(start..start + self.text[start..brace].trim_ascii_end().len());
                }
            }
            let so_far = self.span(first.code, last);
            match self.peek_within_item() {
                Some(next) if open_braces > 0 || self.continues(so_far, next.code) => {
                    self.next();
                    last = next.code;
                }
                _ => return Some(start..start + so_far.len()),
            }
        }
    }

    /// Whether a line holds a brace, in a string or not. Few do, so one search serves many lines.
    fn has_brace(&mut self, code: &str) -> bool {
        let line = range_in(self.text, code);
        if self.next_brace <= line.start {
            let rest = &self.text.as_bytes()[line.start..];
            self.next_brace = line.start + memchr::memchr2(b'{', b'}', rest).unwrap_or(rest.len());
        }
        self.next_brace < line.end
    }

    /// Whether the next line belongs to the statement before it.
    fn continues(&self, so_far: &str, next: &str) -> bool {
        let word = leading_name(next);
        match next.as_bytes()[0] {
            b'%' | b'(' => !self.starts_with_results(),
            b'}' => false,
            _ if word.is_empty() => !is_label(so_far) && !is_stray(next),
            _ if is_label(so_far) => false,
            _ if is_unfinished(so_far) || so_far.ends_with(['!', ';']) => true,
            _ if word.starts_with(|c: char| c.is_ascii_lowercase()) => {
                let is_label = is_label(next) && word != "undef";
                let is_awaited = awaits_word(so_far) && !(is_label && may_precede_label(so_far));
                is_awaited || is_connective(word) && !is_label
            }
            _ if is_stray(next) => false,
            // A type or a number, unless a label may stand here and this looks like one.
            _ => !may_precede_label(so_far) || awaits_type(so_far) || !self.starts_with_label(),
        }
    }

    /// Whether the next lines start like `%a =` or `(%a, %b) =`.
    fn starts_with_results(&self) -> bool {
        let Some(first) = self.next else { return false };
        let is_list = first.code.starts_with('(');
        let (mut code, mut is_closed) = (&first.code.as_bytes()[1..], false);
        let mut later = self.clone().skip(1);
        loop {
            for &byte in code {
                match byte {
                    b'=' => return is_closed || !is_list,
                    b' ' | b'\t' => {}
                    _ if is_closed => return false,
                    b')' if is_list => is_closed = true,
                    b'%' | b',' if is_list => {}
                    _ if is_name_byte(byte) => {}
                    _ => return false,
                }
            }
            is_closed |= !is_list;
            let Some(line) = later.next() else { return false };
            code = line.code.as_bytes();
        }
    }

    /// Whether the next word, which could start a type, is followed by arguments or a colon.
    fn starts_with_label(&self) -> bool {
        let mut lines = self.clone().map(|line| line.code);
        let line = lines.next().unwrap_or("");
        let after = match line[leading_name(line).len()..].trim_ascii_start() {
            "" => lines.next().unwrap_or(""),
            after => after,
        };
        let could_be_label = !line.starts_with(|c: char| c.is_ascii_digit());
        could_be_label && after.starts_with(['(', ':'])
    }
}

/// The code on the first line of `text`, and that line's length with its end.
fn first_line(text: &str) -> (&str, usize) {
    let bytes = text.as_bytes();
    // One search settles a line that has no string and no comment.
    let stop = memchr::memchr3(b'\n', b'"', b'/', bytes).unwrap_or(bytes.len());
    let before_stop = text[..stop].trim_start_matches('\u{feff}').trim_ascii();
    if bytes.get(stop) == Some(&b'\n') {
        return (before_stop, stop + 1);
    }
    let len = memchr::memchr(b'\n', &bytes[stop..]).map_or(bytes.len(), |at| stop + at + 1);
    if bytes[stop..].starts_with(b"//") {
        return (before_stop, len);
    }
    (code_of(text[..len].trim_start_matches('\u{feff}')), len)
}

fn starts_line(text: &[u8], offset: usize) -> bool {
    let before = text[..offset].iter().rfind(|byte| !matches!(byte, b' ' | b'\t'));
    before.is_none_or(|&byte| byte == b'\n')
}

/// The offset of each brace of a line, outside its strings.
pub fn braces(code: &str) -> impl Iterator<Item = usize> {
    let (bytes, mut at) = (code.as_bytes(), 0);
    let has_braces = !bytes.is_empty() && memchr::memchr2(b'{', b'}', bytes).is_some();
    std::iter::from_fn(move || {
        while has_braces && let Some(len) = memchr::memchr3(b'{', b'}', b'"', &bytes[at..]) {
            let found = at + len;
            if bytes[found] != b'"' {
                at = found + 1;
                return Some(found);
            }
            at = string_end(bytes, found);
        }
        None
    })
}

/// How many more parentheses and square brackets a line opens than it closes.
pub fn open_parentheses(code: &str) -> isize {
    let (bytes, mut at, mut open) = (code.as_bytes(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        open += isize::from(matches!(byte, b'(' | b'[')) - isize::from(matches!(byte, b')' | b']'));
        at = if byte == b'"' { string_end(bytes, at) } else { at + 1 };
    }
    open
}

/// Whether code ends with punctuation that something must follow.
pub fn is_unfinished(code: &str) -> bool {
    code.ends_with([',', '(', '[', '<', ':', '=', '$', '@', '#', '.', '*', '&', '~'])
        || code.ends_with("->")
}

/// Whether a line can only be more of the declaration before it.
pub fn continues_declaration(code: &str) -> bool {
    code.starts_with(['{', '(', ')', '[', ']', '<', '>', ',', ':', '=', '.', '?', '&', '!'])
        || code.starts_with("->")
        || matches!(leading_name(code), "where" | "for" | "Self" | "throws" | "rethrows" | "async")
}

/// The code before `offset`, as far back as the start of the nearest line that has any.
fn code_before(text: &str, offset: usize) -> &str {
    let mut lines = text[..offset].rsplit('\n').map(code_of);
    lines.find(|code| !code.is_empty()).unwrap_or("")
}

fn ends_with_attribute(code: &str) -> bool {
    let name = trailing_name(code);
    !name.is_empty() && code_before(code, code.len() - name.len()).ends_with('@')
}

/// Whether code ends where a type, or more of one, must follow.
fn awaits_type(code: &str) -> bool {
    is_unfinished(code)
        || ends_with_attribute(code)
        || matches!(trailing_name(code), "any" | "each" | "repeat" | "where" | "for")
}

fn may_precede_label(statement: &str) -> bool {
    statement.starts_with('[') || is_terminator(leading_name(statement))
}

fn is_stray(code: &str) -> bool {
    irdb_ir::describe_stray(code.as_bytes()).is_some()
}

/// Whether code is `name:` or `name(..):`.
fn is_label(code: &str) -> bool {
    let Some(head) = code.strip_suffix(':') else { return false };
    let name = leading_name(head);
    if name.is_empty() || matches!(name, "yield" | "tuple") {
        return false;
    }
    let after = &head[name.len()..];
    let Some(first) = Lines::new(after).peek() else { return true };
    first.code.starts_with('(') && code_before(after, after.len()).ends_with(')')
}

/// Words that join the parts of an instruction, and never start one.
fn is_connective(word: &str) -> bool {
    matches!(
        word,
        "to" | "in" | "on" | "of" | "as" | "with" | "from" | "for" | "where" | "any" | "some"
    ) || matches!(word, "each" | "repeat" | "inout" | "async" | "throws" | "undef" | "depends_on")
}

/// Whether a statement's last word must be followed by another.
fn awaits_word(so_far: &str) -> bool {
    let word = trailing_name(so_far);
    // Most statements end with no such word, and then need no look further back.
    let before = || code_before(so_far, so_far.len() - word.len());
    let may_await = match word {
        "br" => before().is_empty(),
        "normal" | "error" | "resume" | "unwind" | "default" => {
            let is_branch = matches!(leading_name(so_far), "br" | "cond_br");
            !is_branch && before().ends_with(',')
        }
        "checked_cast_addr_br" | "open_existential_addr" | "string_literal" | "expr" => true,
        _ => is_connective(word) && word != "undef",
    };
    may_await && !before().ends_with(['%', '.', '#', '@', '!'])
}
