//! Matches text byte for byte, and counts its tokens without making them.

use irdb_ir::{Id, TokenId};

use super::{Lexer, name_end, usual};

/// A place in a lexer's text, from which the lexer can go on.
pub struct Cursor<'t> {
    text: &'t [u8],
    at: usize,
    /// How many tokens come before it.
    ordinal: usize,
}

impl<'t> Lexer<'t> {
    /// A cursor at the start of the current token.
    #[inline]
    pub fn cursor(&self) -> Cursor<'t> {
        Cursor { text: self.text, at: self.start, ordinal: self.ordinal }
    }

    /// Goes on from a cursor at the end of a token, past any usual attachments there.
    #[inline]
    pub fn resume(&mut self, mut cursor: Cursor<'t>) {
        cursor.skip_attachments();
        (self.end, self.ordinal) = (cursor.at, cursor.ordinal - 1);
        self.bump();
    }
}

impl<'t> Cursor<'t> {
    /// The token that comes next.
    #[inline(always)]
    pub fn token(&self) -> TokenId {
        TokenId::at(self.ordinal)
    }

    #[inline(always)]
    pub fn is_at(&self, byte: u8) -> bool {
        self.text.get(self.at) == Some(&byte)
    }

    /// Takes these bytes, in which so many tokens start.
    #[inline(always)]
    pub fn eat<const N: usize>(&mut self, bytes: &[u8; N], tokens: usize) -> bool {
        let found = self.text[self.at..].first_chunk() == Some(bytes);
        if found {
            self.at += N;
            self.ordinal += tokens;
        }
        found
    }

    #[inline(always)]
    pub fn expect<const N: usize>(&mut self, bytes: &[u8; N], tokens: usize) -> Option<()> {
        if self.eat(bytes, tokens) { Some(()) } else { None }
    }

    /// Takes `%12` or an unquoted `%name`.
    #[inline(always)]
    pub fn local(&mut self) -> Option<(TokenId, &'t [u8])> {
        if !self.is_at(b'%') {
            return None;
        }
        let end = name_end(self.text, self.at + 1);
        let spelled = &self.text[self.at..end];
        if spelled.get(1)?.is_ascii_digit() && !spelled[1..].iter().all(u8::is_ascii_digit) {
            return None;
        }
        let token = self.token();
        (self.at, self.ordinal) = (end, self.ordinal + 1);
        Some((token, spelled))
    }

    /// Takes a number of up to nine digits, which a space, a comma, a bracket or a line's end follows.
    #[inline(always)]
    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for (len, &byte) in self.text[self.at..].iter().take(10).enumerate() {
            match byte {
                b'0'..=b'9' => number = number * 10 + u64::from(byte - b'0'),
                b' ' | b',' | b')' | b'\n' if len > 0 => {
                    (self.at, self.ordinal) = (self.at + len, self.ordinal + 1);
                    return Some(number);
                }
                _ => return None,
            }
        }
        None
    }

    /// Steps over `, align 8`, `, !dbg !12` and the like. Returns whether there were any.
    #[inline(always)]
    pub fn skip_attachments(&mut self) -> bool {
        let start = self.at;
        while self.is_at(b',')
            && let Some(attachment) = usual::attachment_at(self.text, self.at)
        {
            (self.at, self.ordinal) = (attachment.end, self.ordinal + 3);
        }
        self.at != start
    }

    /// Takes a word of up to three bytes, and the space after it.
    #[inline(always)]
    pub fn word(&mut self) -> Option<&'t [u8]> {
        let rest = &self.text[self.at..];
        let len = rest.iter().take(4).position(|&byte| byte == b' ')?;
        (self.at, self.ordinal) = (self.at + len + 1, self.ordinal + 1);
        Some(&rest[..len])
    }

    /// Demands that only the usual attachments, or the next instruction, come next.
    #[inline(always)]
    pub fn expect_end(&mut self) -> Option<()> {
        if self.skip_attachments() { Some(()) } else { self.expect_next_instruction() }
    }

    /// Demands that the line ends here, and that the next one plainly starts another instruction.
    #[inline(always)]
    pub fn expect_next_instruction(&self) -> Option<()> {
        let next = self.text[self.at..].strip_prefix(b"\n  ")?;
        let is_start = matches!(
            next,
            [b'%', ..]
                | [b's', b't', b'o', b'r', b'e', b' ', ..]
                | [b'c', b'a', b'l', b'l', b' ', ..]
                | [b'b', b'r', b' ', ..]
                | [b'r', b'e', b't', b' ', ..]
                | [b' ', b' ', b'#', b'd', ..]
        );
        if is_start { Some(()) } else { None }
    }
}
