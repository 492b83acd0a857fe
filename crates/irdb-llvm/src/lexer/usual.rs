//! A shortcut for the tokens that make up nearly all of what LLVM prints.
//!
//! It takes punctuation, keywords, integer types, numbers and unquoted names, after one space, none,
//! or a line break and two spaces. It either gives the token that the full lexer would, or declines.
//! Runs are measured eight bytes at a time, since a loop would mispredict at every token's end.

use super::{HIGH_BITS, Kind, LOW_BITS, is_name_byte, name_end};

pub struct UsualToken {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

const LINE_START: &[u8; 3] = b"\n  ";

/// The bytes after a token's first: two runs of eight, and one to see what follows them.
type Tail = [u8; 17];

/// With this much text ahead, no other bounds need checking.
const WINDOW_BYTES: usize = LINE_START.len() + 1 + size_of::<Tail>();

/// The text after a token, and how much of it is the usual gap before the next.
#[inline(always)]
fn window_and_gap(text: &[u8], previous_end: usize) -> Option<(&[u8], usize)> {
    let window = text.get(previous_end..previous_end + WINDOW_BYTES)?;
    // One space or none is a coin toss, so it is stepped over without a branch.
    let mut gap = usize::from(window[0] == b' ');
    if window[0] == b'\n' && window.first_chunk() == Some(LINE_START) {
        gap = LINE_START.len();
    }
    Some((window, gap))
}

/// `%name` or `@name`.
#[inline(always)]
pub fn name_after(text: &[u8], previous_end: usize) -> Option<UsualToken> {
    let (window, gap) = window_and_gap(text, previous_end)?;
    let kind = match window[gap] {
        b'%' => Kind::Local,
        b'@' => Kind::Global,
        _ => return None,
    };
    let first = window[gap + 1];
    if !is_name_byte(first) || first.is_ascii_digit() {
        return None;
    }
    let start = previous_end + gap;
    Some(UsualToken { kind, start, end: name_end(text, start + 1) })
}

/// Any usual token but those of [`name_after`], which take more registers to measure.
#[inline(always)]
pub fn token_after(text: &[u8], previous_end: usize) -> Option<UsualToken> {
    let (window, gap) = window_and_gap(text, previous_end)?;
    let start = previous_end + gap;
    let first = window[gap];
    let tail: &Tail = window[gap + 1..].first_chunk()?;
    let (kind, tail_len) = match STARTS[usize::from(first)] {
        Start::Punct => {
            return Some(UsualToken { kind: Kind::Punct(first), start, end: start + 1 });
        }
        Start::I if tail[0].is_ascii_digit() => (Kind::Word, digits_len(tail)),
        Start::I | Start::Letter => (Kind::Word, letters_len(tail)),
        Start::Digit => (Kind::Number, digits_len(tail)),
        Start::Percent if tail[0].is_ascii_digit() => (Kind::Local, digits_len(tail)),
        Start::Bang if tail[0].is_ascii_digit() => (Kind::Node, digits_len(tail)),
        Start::Bang if tail[0].is_ascii_lowercase() => (Kind::NamedNode, letters_len(tail)),
        Start::Hash if tail[0].is_ascii_digit() => (Kind::Group, digits_len(tail)),
        _ => return None,
    };
    if RUNS_ON[usize::from(tail[tail_len])] {
        return None;
    }
    Some(UsualToken { kind, start, end: start + 1 + tail_len })
}

/// `, align 8`, `, !dbg !12` or `, !tbaa !12`, exactly as LLVM prints it: three tokens.
pub struct Attachment {
    pub is_alignment: bool,
    /// Where its second token ends. One space follows that.
    pub keyword_end: usize,
    pub end: usize,
}

/// The attachment that starts with the comma at `at`, if the line ends or another comma follows.
/// An alignment is taken only if it is a usual one, and so valid.
#[inline(always)]
pub fn attachment_at(text: &[u8], at: usize) -> Option<Attachment> {
    const LONGEST_HEAD: usize = ", !tbaa !".len();
    let window = text.get(at..at + LONGEST_HEAD + size_of::<Tail>())?;
    let is_alignment = window.first_chunk() == Some(b", align ");
    let (keyword_end, end) = if is_alignment {
        match window[8..] {
            [b'1', b'6', ..] | [b'3', b'2', ..] | [b'6', b'4', ..] => (7, 10),
            [b'1' | b'2' | b'4' | b'8', ..] => (7, 9),
            _ => return None,
        }
    } else {
        let keyword_end = if window.first_chunk() == Some(b", !dbg !") {
            6
        } else if window.first_chunk() == Some(b", !tbaa !") {
            7
        } else {
            return None;
        };
        let number = keyword_end + " !".len();
        match digits_len(window[number..].first_chunk()?) {
            0 => return None,
            len => (keyword_end, number + len),
        }
    };
    if !matches!(window[end], b',' | b'\n' | b'\r') {
        return None;
    }
    Some(Attachment { is_alignment, keyword_end: at + keyword_end, end: at + end })
}

/// What a token's first byte is.
#[derive(Clone, Copy)]
enum Start {
    Punct,
    /// It starts integer types as well as keywords.
    I,
    Letter,
    Digit,
    Percent,
    Bang,
    Hash,
    Other,
}

static STARTS: [Start; 256] = {
    let mut starts = [Start::Other; 256];
    let mut byte = 0;
    while byte < 256 {
        starts[byte] = match byte as u8 {
            b',' | b'=' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'*' => Start::Punct,
            b'i' => Start::I,
            b'a'..=b'z' => Start::Letter,
            b'0'..=b'9' => Start::Digit,
            b'%' => Start::Percent,
            b'!' => Start::Bang,
            b'#' => Start::Hash,
            _ => Start::Other,
        };
        byte += 1;
    }
    starts
};

/// The bytes that would make the run before them part of something longer: a name, an escape or a label.
static RUNS_ON: [bool; 256] = {
    let mut table = super::NAME_BYTES;
    table[b':' as usize] = true;
    table[b'\\' as usize] = true;
    table
};

/// How many digits `tail` starts with, up to eight.
#[inline(always)]
fn digits_len(tail: &Tail) -> usize {
    leading_lanes(lanes_within(eight_at(tail, 0), b'0', b'9'))
}

/// How many lower-case letters `tail` starts with, up to sixteen.
#[inline(always)]
fn letters_len(tail: &Tail) -> usize {
    let first = lanes_within(eight_at(tail, 0), b'a', b'z');
    if first & HIGH_BITS != HIGH_BITS {
        return leading_lanes(first);
    }
    8 + leading_lanes(lanes_within(eight_at(tail, 8), b'a', b'z'))
}

#[inline(always)]
fn eight_at(tail: &Tail, offset: usize) -> u64 {
    tail[offset..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

/// Sets the high bit of each byte that lies in an ASCII range. Only a byte outside it can carry into
/// the next, so the result is right up to and including the first such byte.
#[inline(always)]
fn lanes_within(word: u64, first: u8, last: u8) -> u64 {
    let is_from_first = word.wrapping_add(LOW_BITS * u64::from(0x80 - first));
    let is_past_last = word.wrapping_add(LOW_BITS * u64::from(0x7F - last));
    is_from_first & !is_past_last
}

#[inline(always)]
fn leading_lanes(lanes: u64) -> usize {
    (!lanes & HIGH_BITS).trailing_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use crate::lexer::{Kind, Lexer, classified, tokens};

    #[test]
    fn the_shortcut_agrees_with_the_full_lexer_whatever_one_byte_becomes() {
        let samples = [
            ", ",
            " i32 ",
            " i1234567890 ",
            " getelementptr ",
            " abcdefghijklmnopqr ",
            " 1234567890,",
            "\n  %12 ",
            "\n  %a.b-c$d_E0123456789 ",
            " !12\n",
            " @name(",
            " #12 ",
            "x, align 8, align 16\n",
            "x, !dbg !123456789, !tbaa !7\n",
            " !tbaa.struct ",
        ];
        for sample in samples {
            for place in 0..sample.len() {
                for byte in 0..=u8::MAX {
                    let mut text = format!("a{sample:<64}").into_bytes();
                    text[1 + place] = byte;
                    assert_agrees(&text);
                }
            }
        }
    }

    fn assert_agrees(text: &[u8]) {
        let state = |lexer: &Lexer<'_>| (lexer.kind, lexer.start, lexer.end, lexer.ordinal);
        let mut quick = Lexer::new(text);
        let mut full = quick.clone();
        let mut expected = Vec::new();
        while full.kind != Kind::End {
            expected.push(classified(full.kind, full.start, full.end));
            quick.bump();
            full.bump_over_anything();
            assert_eq!(state(&quick), state(&full), "{}", text.escape_ascii());
        }
        assert_eq!(tokens(text), expected, "{}", text.escape_ascii());
    }
}
