//! Tells the kinds of line apart, and takes off what Julia draws beside the code.
//!
//! ```text
//! MethodInstance for f(::Int64)         a header
//! CodeInfo(                             an opening
//!    ┌ @ int.jl:87 within `+`           a note on the source line
//! 1 ─│ %1 = intrinsic Base.add_int(..   a statement, with its block's label
//! └──  return %1                        a statement
//! ) => Int64                            a closing
//! ```

use std::borrow::Cow;
use std::ops::Range;

use crate::text::range_in;

pub const HEADER: &[u8] = b"MethodInstance for ";
pub const PROMPT: &[u8] = b"julia>";
const ARGUMENTS: &[u8] = b"# arguments:";
const ESCAPE: u8 = 0x1b;

/// The last bytes of the characters that draw blocks and inlining. All start with `RAIL`.
const RAIL: [u8; 2] = [0xe2, 0x94];
const ACROSS: u8 = 0x80;
const DOWN: u8 = 0x82;
const DASHED: u8 = 0x84;
const ENTER: u8 = 0x8c;
const LEAVE: u8 = 0x94;

#[derive(Clone, Copy)]
pub enum Line<'t> {
    /// Nothing, a comment, or what the REPL prints above a list of results.
    Blank,
    /// With the function's signature.
    Header(&'t [u8]),
    /// With the names of all the arguments, in order.
    Arguments(&'t [u8]),
    Opening,
    Note,
    Statement(Drawn<'t>),
    /// With the type of the result, if it is given.
    Closing(&'t [u8]),
    /// With what was typed.
    Prompt(&'t [u8]),
    Other(&'t [u8]),
}

#[derive(Clone, Copy)]
pub struct Drawn<'t> {
    /// The number of the block that starts here.
    pub label: Option<&'t [u8]>,
    /// Whether a source line's number stands on the left, as only `code_ircode` has it.
    pub is_numbered: bool,
    pub code: &'t [u8],
}

/// Each line, with its end.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]).filter_map(move |end| {
        let line = &text[start..end];
        start = end;
        (!line.is_empty()).then_some(line)
    })
}

pub fn classify(line: &[u8]) -> Line<'_> {
    let line = line.trim_ascii();
    let Some(&first) = line.first() else { return Line::Blank };
    if first == RAIL[0] || first.is_ascii_digit() || line.starts_with(b"@ ") {
        return classify_drawn(line);
    }
    if let Some(signature) = line.strip_prefix(HEADER) {
        Line::Header(signature.trim_ascii_start())
    } else if let Some(names) = line.strip_prefix(ARGUMENTS) {
        Line::Arguments(names)
    } else if let Some(typed) = line.strip_prefix(PROMPT) {
        Line::Prompt(typed.trim_ascii_start())
    } else if line == b"CodeInfo(" {
        Line::Opening
    } else if line == b")" {
        Line::Closing(&line[1..])
    } else if let Some(ty) = line.strip_prefix(b") =>").or(line.strip_prefix(b"=>")) {
        Line::Closing(ty.trim_ascii_start())
    } else if first == b'#' {
        Line::Blank
    } else {
        Line::Other(line)
    }
}

fn classify_drawn(line: &[u8]) -> Line<'_> {
    let (first, rest) = digits(line);
    let (second, mut rest) = digits(rest);
    let number = if second.is_empty() { first } else { second };
    let starts_block = !number.is_empty() && matches!(rail(rest), Some(ACROSS | DASHED));
    let mut has_rails = false;
    loop {
        if let [b' ', after @ ..] = rest {
            rest = after;
        } else if rail(rest).is_some() {
            has_rails = true;
            rest = &rest[3..];
        } else {
            break;
        }
    }
    if rest.starts_with(b"@ ") || rest.is_empty() && first.is_empty() {
        return Line::Note;
    }
    if !has_rails {
        return if rest.starts_with(b"-element ") { Line::Blank } else { Line::Other(line) };
    }
    Line::Statement(Drawn {
        label: starts_block.then_some(number),
        is_numbered: !second.is_empty() || !first.is_empty() && !starts_block,
        code: rest,
    })
}

/// The digits at the start, and what follows them and their spaces.
fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    (digits, rest.trim_ascii_start())
}

#[inline]
fn rail(text: &[u8]) -> Option<u8> {
    match *text {
        [one, two, last @ (ACROSS | DOWN | DASHED | ENTER | LEAVE), ..] if [one, two] == RAIL => {
            Some(last)
        }
        _ => None,
    }
}

/// Whether a line goes on with a block, which most do.
#[inline]
pub fn continues_block(line: &[u8]) -> bool {
    rail(line).is_some()
}

/// A line without colours, and without the rail of its block, which would pass for a level of inlining.
pub fn note_text(line: &[u8]) -> Cow<'_, [u8]> {
    fn unrailed(line: &[u8]) -> &[u8] {
        let line = line.trim_ascii_start();
        line.strip_prefix("│  ".as_bytes()).unwrap_or(line)
    }
    match memchr::memchr(ESCAPE, line) {
        None => unrailed(line).into(),
        Some(_) => unrailed(&without_escapes(line)).to_vec().into(),
    }
}

/// The text with spaces in place of a terminal's colours, so that every offset stays.
pub fn without_colours(text: &[u8]) -> Cow<'_, [u8]> {
    let mut plain = Cow::Borrowed(text);
    for sequence in escapes(text) {
        plain.to_mut()[sequence].fill(b' ');
    }
    plain
}

/// The bytes of `part` in the coloured original, with no trace of the colours.
pub fn spelling(original: &[u8], plain: &[u8], part: &[u8]) -> String {
    String::from_utf8_lossy(&without_escapes(&original[range_in(plain, part)])).into_owned()
}

fn without_escapes(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut done = 0;
    for sequence in escapes(text) {
        plain.extend(&text[done..sequence.start]);
        done = sequence.end;
    }
    plain.extend(&text[done..]);
    plain
}

/// `code_ircode` moves the cursor right, names the inlined functions, and moves back. That is one range.
fn escapes(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const BACK: &[u8] = b"\x1b[1G";
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = done + memchr::memchr(ESCAPE, &text[done..])?;
        let is_inside = |byte: &&u8| matches!(byte, b'[' | b';' | b'?' | b'0'..=b'9');
        done = start + 1 + text[start + 1..].iter().take_while(is_inside).count();
        if text.get(done).is_some_and(u8::is_ascii_alphabetic) {
            done += 1;
        }
        if text[done - 1] == b'G'
            && let Some(next) = memchr::memchr2(ESCAPE, b'\n', &text[done..])
            && text[done + next..].starts_with(BACK)
        {
            done += next + BACK.len();
        }
        Some(start..done)
    })
}
