//! LLVM IR's tokens.
//!
//! A string may span lines, but not a line that starts a top-level item: one stray quote would
//! otherwise turn the rest of the file inside out. A block comment may span anything.

mod cursor;
mod lines;
mod numbers;
mod usual;

use std::borrow::Cow;

use irdb_ir::{Id, Token, TokenClass, TokenId, cancellation};

pub use self::cursor::Cursor;
pub use self::lines::{indented, starts_item};
pub use self::numbers::{double, integer};
use crate::touching;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or type name.
    Word,
    Number,
    String,
    /// `%name`.
    Local,
    /// `@name`.
    Global,
    /// `name:`.
    Label,
    /// `!12`.
    Node,
    /// `!name`.
    NamedNode,
    /// `#12`.
    Group,
    /// `#dbg_value`.
    Record,
    /// `$name` or `^12`.
    OtherName,
    Punct(u8),
    /// A byte that starts no token, or a string or block comment that does not end.
    Invalid,
    End,
}

const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[byte as usize]
}

/// The current token of a text.
#[derive(Clone)]
pub struct Lexer<'t> {
    pub text: &'t [u8],
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    /// Where the token before this one ended.
    pub previous_end: usize,
    /// How many tokens came before this one.
    pub ordinal: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self::at(text, 0)
    }

    pub fn at(text: &'t [u8], offset: usize) -> Self {
        let mut lexer = Lexer {
            text,
            kind: Kind::End,
            start: offset,
            end: offset,
            previous_end: offset,
            ordinal: 0,
        };
        lexer.bump();
        lexer.ordinal = 0;
        lexer
    }

    #[inline]
    pub fn id(&self) -> TokenId {
        TokenId::at(self.ordinal)
    }

    #[inline]
    pub fn slice(&self) -> &'t [u8] {
        &self.text[self.start..self.end]
    }

    /// The current keyword, or nothing if the token is none.
    #[inline]
    pub fn word(&self) -> &'t [u8] {
        if self.kind == Kind::Word { self.slice() } else { b"" }
    }

    pub fn starts_line(&self) -> bool {
        self.previous_end == 0 || self.text[self.previous_end..self.start].contains(&b'\n')
    }

    #[inline]
    pub fn is(&self, punct: u8) -> bool {
        self.kind == Kind::Punct(punct)
    }

    #[inline]
    pub fn eat(&mut self, punct: u8) -> bool {
        let found = self.is(punct);
        if found {
            self.bump();
        }
        found
    }

    #[inline]
    pub fn eat_word(&mut self, word: &[u8]) -> bool {
        let found = self.word() == word;
        if found {
            self.bump();
        }
        found
    }

    pub fn peek(&self) -> Self {
        let mut next = self.clone();
        next.bump();
        next
    }

    /// Takes an unsigned number.
    pub fn eat_number(&mut self) -> Option<u64> {
        let number = self.number()?;
        self.bump();
        Some(number)
    }

    /// The current token as an unsigned number, which LLVM also takes in the form `u0xFF`.
    #[inline]
    pub fn number(&self) -> Option<u64> {
        match (self.kind, self.slice()) {
            (Kind::Number, digits) => decimal(digits),
            (Kind::Word, [b'u', b'0', b'x', digits @ ..]) => {
                u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
            }
            _ => None,
        }
    }

    /// The number of a `!12` or `#12` token.
    pub fn id_number(&self) -> Option<u32> {
        decimal(self.slice().get(1..)?.trim_ascii_start())?.try_into().ok()
    }

    /// Whether this is a block comment that the text ends inside.
    pub fn is_open_comment(&self) -> bool {
        self.kind == Kind::Invalid && self.slice().starts_with(b"/*")
    }

    /// From a comma, steps over `, align 8` and `, !dbg !12` as LLVM spaces them, without making their tokens.
    /// They are a third of all tokens. Returns whether there were any.
    #[inline]
    pub fn skip_plain_attachments(&mut self) -> bool {
        let (mut at, mut tokens) = (self.start, 0);
        while let Some(attachment) = usual::attachment_at(self.text, at) {
            at = attachment.end;
            tokens += 3;
        }
        if tokens > 0 {
            self.skip_to(at, tokens);
        }
        tokens > 0
    }

    /// Steps over this many tokens, from the current one up to `end`.
    #[inline]
    fn skip_to(&mut self, end: usize, tokens: usize) {
        (self.end, self.ordinal) = (end, self.ordinal + tokens - 1);
        self.bump();
    }

    /// Past `before`, a run of digits and `after`, if the text at `at` has that form.
    #[inline]
    fn number_between(&self, at: usize, before: &[u8], after: &[u8]) -> Option<(u64, usize)> {
        if !self.text[at..].starts_with(before) {
            return None;
        }
        let start = at + before.len();
        let end = name_end(self.text, start);
        if !self.text[end..].starts_with(after) {
            return None;
        }
        Some((decimal(&self.text[start..end])?, end + after.len()))
    }

    /// Takes `[24 x i8]`, the type of each of rustc's stack slots, at once.
    #[inline]
    pub fn eat_byte_array(&mut self) -> Option<u64> {
        let (count, end) = self.number_between(self.start, b"[", b" x i8]")?;
        self.skip_to(end, 5);
        Some(count)
    }

    /// Takes `, !12, !DIExpression(), !34)`, which ends most debug records, at once.
    #[inline]
    pub fn eat_plain_record_end(&mut self) -> bool {
        let end = self
            .number_between(self.start, b", !", b", !DIExpression()")
            .and_then(|(_, at)| self.number_between(at, b", !", b")"));
        let Some((_, end)) = end else { return false };
        self.skip_to(end, 9);
        true
    }

    /// Steps over a bracketed group that starts here; false if it does not close.
    pub fn skip_group(&mut self) -> bool {
        let mut depth = 0usize;
        loop {
            match self.kind {
                Kind::Punct(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Kind::Punct(b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
                Kind::End | Kind::Invalid => return false,
                _ => {}
            }
            self.bump();
            if depth == 0 {
                return true;
            }
        }
    }

    /// Moves to the next token. The rarer cases are functions of their own, so that the commonest
    /// has few registers to save.
    pub fn bump(&mut self) {
        match usual::token_after(self.text, self.end) {
            Some(token) => self.take(token),
            None => self.bump_over_name(),
        }
    }

    #[inline(never)]
    fn bump_over_name(&mut self) {
        match usual::name_after(self.text, self.end) {
            Some(token) => self.take(token),
            None => self.bump_over_anything(),
        }
    }

    #[inline(always)]
    fn take(&mut self, token: usual::UsualToken) {
        self.previous_end = self.end;
        self.ordinal += 1;
        (self.kind, self.start, self.end) = (token.kind, token.start, token.end);
    }

    #[inline(never)]
    fn bump_over_anything(&mut self) {
        let text = self.text;
        let mut at = self.end;
        self.previous_end = at;
        self.ordinal += 1;
        // One space or none is a coin toss, so it is stepped over without a branch.
        at += usize::from(text.get(at) == Some(&b' '));
        let first = loop {
            match text.get(at) {
                Some(&byte)
                    if byte > b';' && byte < 0x80
                        || (b'!'..=b'.').contains(&byte)
                        || byte.is_ascii_digit() =>
                {
                    break byte;
                }
                Some(b' ' | b'\n' | b'\t' | b'\r') => at = spaces_end(text, at + 1),
                Some(b';') => at = line_end(text, at),
                Some(b'/') if text.get(at + 1) == Some(&b'*') => {
                    match block_comment_end(text, at) {
                        Some(end) => at = end,
                        None => {
                            (self.kind, self.start, self.end) = (Kind::Invalid, at, text.len());
                            return;
                        }
                    }
                }
                Some(0xEF) if text[at..].starts_with("\u{feff}".as_bytes()) => at += 3,
                Some(&byte) => break byte,
                None => {
                    (self.kind, self.start, self.end) = (Kind::End, at, at);
                    return;
                }
            }
        };
        self.start = at;
        (self.kind, self.end) = match first {
            b',' | b'=' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' | b'*' | b'|'
            | b':' => (Kind::Punct(first), at + 1),
            b'%' => sigil_name(text, at, Kind::Local),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => word(text, at),
            b'0'..=b'9' | b'-' | b'+' => number(text, at),
            b'@' => sigil_name(text, at, Kind::Global),
            b'!' => match text.get(at + 1) {
                Some(b'0'..=b'9') => (Kind::Node, digits_end(text, at + 1)),
                Some(&next) if is_name_byte(next) || next == b'\\' => {
                    let len = text[at + 1..]
                        .iter()
                        .take_while(|&&byte| is_name_byte(byte) || byte == b'\\')
                        .count();
                    (Kind::NamedNode, at + 1 + len)
                }
                _ => spaced_node(text, at),
            },
            b'#' if text.get(at + 1).is_some_and(u8::is_ascii_digit) => {
                (Kind::Group, digits_end(text, at + 1))
            }
            b'#' => sigil_name(text, at, Kind::Record),
            b'"' => match string_end(text, at) {
                Ok(end) => label_or(text, end, Kind::String),
                Err(end) => (Kind::Invalid, end),
            },
            b'$' | b'^' => match sigil_name(text, at, Kind::OtherName) {
                (Kind::OtherName, end) => label_or(text, end, Kind::OtherName),
                invalid => invalid,
            },
            _ => (
                Kind::Invalid,
                at + 1 + text[at + 1..].iter().take(3).take_while(|&&b| b & 0xC0 == 0x80).count(),
            ),
        };
    }
}

#[inline(always)]
fn name_end(text: &[u8], from: usize) -> usize {
    let mut at = from;
    while let Some(word) = text[at..].first_chunk() {
        let others = !name_lanes(u64::from_le_bytes(*word)) & HIGH_BITS;
        if others != 0 {
            return at + others.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + text[at..].iter().take_while(|&&byte| is_name_byte(byte)).count()
}

const LOW_BITS: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = LOW_BITS << 7;

/// [`is_name_byte`] for eight bytes at once, in each one's high bit. A loop would mispredict at every name's end.
#[inline]
fn name_lanes(word: u64) -> u64 {
    let within = |lanes: u64, first: u8, last: u8| {
        (lanes + LOW_BITS * u64::from(0x80 - first)) & !(lanes + LOW_BITS * u64::from(0x7F - last))
    };
    let ascii = word & !HIGH_BITS;
    let letters = within(ascii | (LOW_BITS * 0x20), b'a', b'z');
    (letters
        | within(ascii, b'0', b'9')
        | within(ascii, b'-', b'.')
        | within(ascii, b'$', b'$')
        | within(ascii, b'_', b'_'))
        & !word
}

#[inline]
fn spaces_end(text: &[u8], mut at: usize) -> usize {
    while let Some(word) = text[at..].first_chunk() {
        let others = u64::from_le_bytes(*word) ^ (LOW_BITS * u64::from(b' '));
        if others != 0 {
            return at + others.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at
}

#[inline]
fn label_or(text: &[u8], end: usize, kind: Kind) -> (Kind, usize) {
    if text.get(end) == Some(&b':') { (Kind::Label, end + 1) } else { (kind, end) }
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> (Kind, usize) {
    let end = name_end(text, at);
    if text.get(end) == Some(&b':') {
        return (Kind::Label, end + 1);
    }
    // Only a word with a digit at one of these places can be two tokens, as `i1true` and `i8-1` are.
    if end - at > 3 && (text[at + 1].is_ascii_digit() || text[end - 1].is_ascii_digit()) {
        return (Kind::Word, at + touching::word_len(&text[at..end]));
    }
    (Kind::Word, end)
}

#[inline(always)]
fn number(text: &[u8], at: usize) -> (Kind, usize) {
    let end = name_end(text, at + 1);
    if text.get(end) == Some(&b':') {
        return (Kind::Label, end + 1);
    }
    if text[end - 1].is_ascii_digit() {
        return (Kind::Number, end);
    }
    (Kind::Number, at + touching::number_len(&text[at..]))
}

/// The end of the number in `%12`, `!12` or `#12`, which a keyword may touch.
#[inline(always)]
fn digits_end(text: &[u8], from: usize) -> usize {
    let end = name_end(text, from);
    if text[end - 1].is_ascii_digit() {
        return end;
    }
    from + touching::digits_len(&text[from..])
}

/// `! 12`, which LLVM reads as `!12`, or else a lone `!`.
fn spaced_node(text: &[u8], at: usize) -> (Kind, usize) {
    let rest = text[at + 1..].trim_ascii_start();
    match touching::digits_len(rest) {
        0 => (Kind::Punct(b'!'), at + 1),
        len => (Kind::Node, text.len() - rest.len() + len),
    }
}

#[inline(always)]
fn sigil_name(text: &[u8], at: usize, kind: Kind) -> (Kind, usize) {
    if text.get(at + 1) == Some(&b'"') {
        return match string_end(text, at + 1) {
            Ok(end) => (kind, end),
            Err(end) => (Kind::Invalid, end),
        };
    }
    let end = name_end(text, at + 1);
    if end == at + 1 {
        return (Kind::Invalid, end);
    }
    // `$1a:` is a label, where `%1a` is a number and a keyword.
    let may_touch = text[at + 1].is_ascii_digit() & !text[end - 1].is_ascii_digit();
    if may_touch && kind != Kind::OtherName {
        return (kind, digits_end(text, at + 1));
    }
    (kind, end)
}

/// Past the closing quote. A string that does not end takes the rest of its first line.
fn string_end(text: &[u8], quote: usize) -> Result<usize, usize> {
    let mut at = quote + 1;
    while let Some(len) = memchr::memchr2(b'"', b'\n', &text[at..]) {
        at += len + 1;
        if text[at - 1] == b'"' {
            return Ok(at);
        }
        if starts_item(indented(&text[at..])) {
            break;
        }
    }
    Err(line_end(text, quote))
}

fn block_comment_end(text: &[u8], at: usize) -> Option<usize> {
    let len = memchr::memmem::find(&text[at + 2..], b"*/")?;
    Some(at + len + 4)
}

/// Whether LLVM takes this many bytes for an alignment.
#[inline]
pub fn is_alignment(bytes: u64) -> bool {
    bytes.is_power_of_two() && bytes <= 1 << 32
}

pub fn line_end(text: &[u8], from: usize) -> usize {
    memchr::memchr(b'\n', &text[from..]).map_or(text.len(), |len| from + len)
}

#[inline]
pub fn decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    let mut sum = 0u64;
    for &digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        sum = sum.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
    }
    Some(sum)
}

/// A name or string without its quotes and escapes.
#[inline]
pub fn unquote(spelled: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', inner @ .., b'"'] = spelled else { return spelled.into() };
    if memchr::memchr(b'\\', inner).is_none() {
        return inner.into();
    }
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    let (mut plain, mut rest) = (Vec::with_capacity(inner.len()), inner);
    while let Some(&first) = rest.first() {
        let (byte, len) = match rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => {
                hex(high).zip(hex(low)).map_or((first, 1), |(h, l)| ((h * 16 + l) as u8, 3))
            }
            _ => (first, 1),
        };
        plain.push(byte);
        rest = &rest[len..];
    }
    plain.into()
}

pub fn tokens(text: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(text.len() / 4);
    let mut lexer = Lexer::new(text);
    while lexer.kind != Kind::End {
        cancellation::poll();
        tokens.push(classified(lexer.kind, lexer.start, lexer.end));
        let mut end = lexer.end;
        loop {
            if text.get(end) == Some(&b',')
                && let Some(attachment) = usual::attachment_at(text, end)
            {
                let usual::Attachment { is_alignment, keyword_end, .. } = attachment;
                let number = if is_alignment { Kind::Number } else { Kind::Node };
                tokens.extend_from_slice(&[
                    classified(Kind::Punct(b','), end, end + 1),
                    classified(Kind::Word, end + 2, keyword_end),
                    classified(number, keyword_end + 1, attachment.end),
                ]);
                end = attachment.end;
                continue;
            }
            let Some(token) = usual::token_after(text, end) else { break };
            tokens.push(classified(token.kind, token.start, token.end));
            end = token.end;
        }
        lexer.end = end;
        lexer.bump_over_name();
    }
    tokens
}

pub fn leading_tokens(text: &[u8], count: usize) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(count);
    let mut lexer = Lexer::new(text);
    while lexer.kind != Kind::End && tokens.len() < count {
        tokens.push(classified(lexer.kind, lexer.start, lexer.end));
        lexer.bump();
    }
    tokens
}

#[inline(always)]
fn classified(kind: Kind, start: usize, end: usize) -> Token {
    let class = match kind {
        Kind::Local => TokenClass::Local,
        Kind::Label => TokenClass::Label,
        Kind::Global => TokenClass::Global,
        Kind::Node => TokenClass::Metadata,
        Kind::Group => TokenClass::AttributeGroup,
        _ => TokenClass::Other,
    };
    Token { start: start as u32, end: end as u32, class }
}

#[cfg(test)]
mod tests {
    use super::{is_name_byte, name_end};

    #[test]
    fn eight_bytes_at_once_agree_with_one_at_a_time() {
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..8).map(move |place| (byte, place))) {
            let mut text = *b"aZ0-$._9 ";
            text[place] = byte;
            assert_eq!(
                name_end(&text, 0),
                if is_name_byte(byte) { 8 } else { place },
                "byte {byte} at {place}"
            );
        }
    }
}
