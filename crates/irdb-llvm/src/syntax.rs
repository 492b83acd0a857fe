//! Syntax errors, and the small steps that every parser here takes.

use irdb_ir::{Namespace, SymbolKey, TokenId, describe_stray};

use crate::keywords::starts_constant;
use crate::lexer::{Kind, Lexer, decimal, unquote};

/// How much of a token a message shows.
const MAX_QUOTED_BYTES: usize = 40;

#[derive(Debug)]
pub struct SyntaxError {
    pub token: TokenId,
    pub message: String,
}

pub type Parse<T> = Result<T, Box<SyntaxError>>;

/// The key of a `@global` or `%type` token. `%1` and `%"1"` are different names.
pub fn symbol_key(namespace: Namespace, token: &[u8]) -> SymbolKey {
    let name = &token[1..];
    // A number is set apart by a NUL, which LLVM allows in no name.
    if decimal(name).is_some() {
        return SymbolKey::new(namespace, &[b"\0", name].concat());
    }
    SymbolKey::new(namespace, &unquote(name))
}

impl Lexer<'_> {
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Box<SyntaxError> {
        Box::new(SyntaxError { token: self.id(), message: message.into() })
    }

    /// The current token as a message shows it. A body must not hold names that a recompile renumbers.
    pub fn found(&self) -> String {
        match self.kind {
            Kind::End => "the end of the item".into(),
            Kind::Node => "a metadata node".into(),
            Kind::Group => "an attribute group".into(),
            Kind::Global => "a global".into(),
            Kind::Invalid if self.is_open_comment() => "a comment that does not end".into(),
            Kind::Invalid if self.slice().contains(&b'"') => "a string that does not end".into(),
            Kind::Invalid if let Some(stray) = describe_stray(&self.text[self.start..]) => {
                stray.into()
            }
            // It may span lines, or hold control characters.
            Kind::String => "a string".into(),
            _ => {
                let shown = &self.slice()[..self.slice().len().min(MAX_QUOTED_BYTES)];
                format!("`{}`", String::from_utf8_lossy(shown))
            }
        }
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Box<SyntaxError> {
        self.error(format!("expected {what}, found {}", self.found()))
    }

    #[inline]
    pub fn expect(&mut self, punct: u8) -> Parse<()> {
        if self.eat(punct) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{}`", char::from(punct))))
        }
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Parse<()> {
        if self.eat_word(word.as_bytes()) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{word}`")))
        }
    }

    pub fn expect_number(&mut self) -> Parse<u64> {
        self.eat_number().ok_or_else(|| self.expected("a number"))
    }

    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Parse<()> {
        if self.kind != kind {
            return Err(self.expected(what));
        }
        self.bump();
        Ok(())
    }

    /// Steps over the bracketed group that starts here.
    pub fn expect_group(&mut self) -> Parse<()> {
        let opening = self.id();
        if !matches!(self.kind, Kind::Punct(b'(' | b'[' | b'{' | b'<')) {
            return Err(self.expected("an opening bracket"));
        }
        if self.skip_group() {
            return Ok(());
        }
        if self.kind == Kind::End {
            let message = "this bracket is never closed".into();
            return Err(Box::new(SyntaxError { token: opening, message }));
        }
        Err(self.expected("a closing bracket"))
    }

    /// Steps over a constant, in which brackets only have to match.
    pub fn skip_constant(&mut self) -> Parse<()> {
        match self.kind {
            Kind::Number | Kind::Global => self.bump(),
            Kind::Punct(b'[' | b'{' | b'<') => self.expect_group()?,
            Kind::Word => match self.word() {
                b"true" | b"false" | b"null" | b"undef" | b"poison" | b"zeroinitializer"
                | b"none" => self.bump(),
                // A hexadecimal number, such as `u0xFF`.
                [b'u' | b's' | b'f', b'0', b'x', ..] => self.bump(),
                b"c" => {
                    self.bump();
                    self.expect_kind(Kind::String, "a string")?;
                }
                b"dso_local_equivalent" | b"no_cfi" => {
                    self.bump();
                    self.expect_kind(Kind::Global, "a function")?;
                }
                b"asm" => self.skip_assembly()?,
                word if starts_constant(word) => self.skip_expression()?,
                _ => return Err(self.expected("a value")),
            },
            _ => return Err(self.expected("a value")),
        }
        Ok(())
    }

    /// Steps over such as `asm sideeffect "nop", "~{memory}"`.
    fn skip_assembly(&mut self) -> Parse<()> {
        while self.kind == Kind::Word {
            self.bump();
        }
        self.expect_kind(Kind::String, "assembly text")?;
        self.expect(b',')?;
        self.expect_kind(Kind::String, "constraints")
    }

    /// Steps over such as `getelementptr inbounds inrange(0, 8) (..)`.
    fn skip_expression(&mut self) -> Parse<()> {
        let start = self.clone();
        while self.kind == Kind::Word {
            let has_range = self.word() == b"inrange";
            self.bump();
            if has_range {
                self.expect_group()?;
            }
        }
        if !self.is(b'(') {
            return Err(start.expected("a value"));
        }
        self.expect_group()
    }

    /// Steps over `!12`, `!{..}`, `!"text"` or `!Name(..)`.
    pub fn skip_metadata(&mut self) -> Parse<()> {
        self.eat_word(b"distinct");
        match self.kind {
            Kind::Node => self.bump(),
            Kind::NamedNode => {
                self.bump();
                self.expect_group()?;
            }
            Kind::Punct(b'!') => {
                self.bump();
                if self.kind == Kind::String { self.bump() } else { self.expect_group()? }
            }
            _ => return Err(self.expected("metadata")),
        }
        Ok(())
    }
}
