//! Respaces a statement as Swift's printer would, so that the rest of the reader meets one spelling.
//!
//! `store %v to[ init ]%p:$ *C` becomes `store %v to [init] %p : $*C`. Where the printer itself
//! varies, as before `(` and `<`, one space or none is kept, and readers must allow for both.

use std::ops::Range;

use crate::lines::Lines;
use crate::statement::{global_name, names_global};
use crate::text::{is_name_byte, range_in, string_end};

#[derive(Clone, Copy)]
enum Bytes {
    Any(&'static [u8]),
    Except(&'static [u8]),
    NameOr(&'static [u8]),
    /// Control characters, and the first bytes of Unicode's odd spaces and quotation marks.
    Unusual,
}

use Bytes::{Any, Except, NameOr, Unusual};

const SPACE: Bytes = Any(b" ");
const DIGIT: Bytes = Any(b"0123456789");

/// Runs of bytes that suggest that [`gap`] would space a statement in a way that matters.
const CANDIDATES: [&[Bytes]; 14] = [
    &[Unusual],
    &[Any(b"([<$@#.*~! "), SPACE],
    &[SPACE, Any(b")]>,.?;!")],
    &[Any(b","), Except(b" ")],
    &[Except(b" ="), Any(b"=")],
    &[Any(b"="), Except(b" =")],
    &[Except(b" "), Any(b"-"), Any(b">")],
    &[Any(b"-"), Any(b">"), Except(b" ")],
    &[Except(b" "), Any(b":"), SPACE, Any(b"$")],
    &[Any(b":"), Except(b" 0123456789")],
    &[Any(b":"), SPACE, DIGIT],
    &[SPACE, Any(b":"), DIGIT],
    &[Any(b")]>?"), NameOr(b"@%$[")],
    &[NameOr(b""), Any(b"%@[#")],
];

/// All of [`CANDIDATES`] as one shift-and automaton, with a bit for each place in each run.
struct Matcher {
    /// The places that each byte can fill.
    places: [u64; 256],
    firsts: u64,
    lasts: u64,
}

const MATCHER: Matcher = {
    let mut matcher = Matcher { places: [0; 256], firsts: 0, lasts: 0 };
    let (mut run, mut bit) = (0, 1u64);
    while run < CANDIDATES.len() {
        matcher.firsts |= bit;
        let mut place = 0;
        while place < CANDIDATES[run].len() {
            let mut byte = 0;
            while byte < 256 {
                if CANDIDATES[run][place].contains(byte as u8) {
                    matcher.places[byte] |= bit;
                }
                byte += 1;
            }
            (place, bit) = (place + 1, bit << 1);
        }
        matcher.lasts |= bit >> 1;
        // An unused bit keeps one run from carrying into the next.
        (run, bit) = (run + 1, bit << 1);
    }
    matcher
};

impl Bytes {
    const fn contains(self, byte: u8) -> bool {
        const fn lists(list: &[u8], byte: u8) -> bool {
            match list {
                [] => false,
                [first, rest @ ..] => *first == byte || lists(rest, byte),
            }
        }
        match self {
            Any(list) => lists(list, byte),
            Except(list) => !lists(list, byte),
            NameOr(list) => is_name_byte(byte) || lists(list, byte),
            Unusual => byte.is_ascii_control() || matches!(byte, 0xC2 | 0xE1..=0xE3),
        }
    }
}

/// A quick test that passes nearly all of what compilers print.
pub fn is_tidy(code: &str) -> bool {
    let (mut state, mut seen) = (0u64, 0);
    let mut step = |byte: u8| {
        state = (state << 1).wrapping_add(MATCHER.firsts) & MATCHER.places[usize::from(byte)];
        seen |= state;
    };
    // Every byte of a module passes here, and chunks let the compiler unroll the loop.
    let (chunks, tail) = code.as_bytes().as_chunks::<8>();
    for chunk in chunks {
        for &byte in chunk {
            step(byte);
        }
    }
    for &byte in tail {
        step(byte);
    }
    seen & MATCHER.lasts == 0
}

/// Appends `code` to `out` on one line. `placed` is told where each word was, and where it is now.
pub fn respace(code: &str, out: &mut String, mut placed: impl FnMut(Range<usize>, usize)) {
    let words = words(code);
    for (nth, &word) in words.iter().enumerate() {
        if nth > 0 {
            let was_apart = range_in(code, words[nth - 1]).end < range_in(code, word).start;
            if gap(words[nth - 1], word, words.get(nth + 1).copied()).unwrap_or(was_apart) {
                out.push(' ');
            }
        }
        placed(range_in(code, word), out.len());
        out.push_str(word);
    }
}

pub fn respaced(code: &str) -> String {
    if is_tidy(code) {
        return code.into();
    }
    let mut out = String::new();
    respace(code, &mut out, |_, _| {});
    out
}

/// Names, strings and single marks of punctuation.
fn words(code: &str) -> Vec<&str> {
    let mut words: Vec<&str> = Vec::new();
    let mut awaits_global = false;
    for line in Lines::new(code) {
        let mut rest = line.code;
        while !rest.is_empty() {
            let mut len = word_len(rest.as_bytes());
            if rest.starts_with('@') && std::mem::take(&mut awaits_global) {
                // The spaces in a demangled name are part of it.
                let demangled =
                    global_name(rest).filter(|name| !name[1..].starts_with([' ', '\t']));
                len = demangled.map_or(len, str::len);
            }
            let is_opcode = words.last().is_none_or(|&last| last == "=");
            awaits_global |= is_opcode && names_global(&rest[..len]);
            words.push(&rest[..len]);
            rest = rest[len..].trim_ascii_start();
        }
    }
    words
}

fn word_len(rest: &[u8]) -> usize {
    let is_inside = |byte: &&u8| is_name_byte(**byte) || matches!(byte, b'$' | b'`');
    match rest {
        [b'"', ..] => string_end(rest, 0),
        [b'-', b'>', ..] | [b'=', b'=', ..] => 2,
        [first, later @ ..] if is_name_byte(*first) || matches!(first, b'%' | b'`') => {
            1 + later.iter().take_while(is_inside).count()
        }
        _ => 1,
    }
}

/// Whether a space goes between two words; `None` leaves that as it was.
fn gap(before: &str, word: &str, after: Option<&str>) -> Option<bool> {
    let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let starts_name = |word: &str| is_name_byte(word.as_bytes()[0]);
    let closes = matches!(before, ")" | "]" | ">" | "?");
    match (before, word) {
        ("(" | "[" | "<" | "$" | "@" | "#" | "." | "*" | "~" | "!", _) => Some(false),
        (_, ")" | "]" | ">" | "," | "." | "?" | ";" | "!") => Some(false),
        ("," | ";" | "=" | "==" | "->", _) | (_, "=" | "==" | "->") => Some(true),
        (":", _) => Some(!is_number(word)),
        (_, ":") if after == Some("$") => Some(true),
        (_, ":") if after.is_some_and(is_number) => Some(false),
        _ if closes && starts_name(word) => Some(true),
        _ if word.starts_with(['$', '%', '@', '#', '[']) && before != "{" => Some(true),
        _ => None,
    }
}
