//! A function's statements, each on one line and spaced as Swift prints it.
//!
//! What a compiler printed is nearly always so already, and is used where it lies. Other text is
//! rewritten, with a map back to the places where its words were written.

use std::borrow::Cow;
use std::ops::Range;

use crate::lines::{Lines, starts_function};
use crate::spacing::{is_tidy, respace};
use crate::statement::Statement;
use crate::text::range_in;

pub struct Listing<'t> {
    text: Cow<'t, str>,
    statements: Vec<Range<usize>>,
    /// In order. From each to the next, the two texts are the same.
    anchors: Vec<Anchor>,
    stray: Option<Stray>,
}

#[derive(Clone, Copy)]
struct Anchor {
    listed: usize,
    written: usize,
}

/// A character that SIL cannot hold outside comments and strings.
#[derive(Clone, Copy)]
pub struct Stray {
    pub listed: usize,
    pub written: usize,
}

/// A statement of the text as it was written.
struct Cut {
    bytes: Range<usize>,
    is_tidy: bool,
}

impl<'t> Listing<'t> {
    /// Outside functions, each line is a statement and stays as it is.
    pub fn new(text: &'t str) -> Self {
        let cuts = cut(text);
        if cuts.iter().all(|cut| cut.is_tidy) {
            let statements = cuts.into_iter().map(|cut| cut.bytes).collect();
            return Listing { text: text.into(), statements, anchors: Vec::new(), stray: None };
        }
        let mut listed = String::with_capacity(text.len());
        let (mut statements, mut anchors, mut stray) = (Vec::new(), Vec::new(), None);
        for Cut { bytes, is_tidy } in cuts {
            let (start, code) = (listed.len(), &text[bytes.clone()]);
            if is_tidy {
                anchors.push(Anchor { listed: start, written: bytes.start });
                listed.push_str(code);
            } else {
                respace(code, &mut listed, |word, listed| {
                    let written = bytes.start + word.start;
                    anchors.push(Anchor { listed, written });
                    if stray.is_none() {
                        stray = stray_in(&code[word])
                            .map(|at| Stray { listed: listed + at, written: written + at });
                    }
                });
            }
            statements.push(start..listed.len());
            listed.push('\n');
        }
        Listing { text: listed.into(), statements, anchors, stray }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn statements(&self) -> impl ExactSizeIterator<Item = Statement<'_>> {
        self.statements.iter().map(|bytes| Statement::parse(&self.text[bytes.clone()]))
    }

    /// The statement that holds an offset into the listing.
    pub fn statement_at(&self, listed: usize) -> Statement<'_> {
        let nth = self.statements.partition_point(|bytes| bytes.end <= listed);
        let bytes = self.statements.get(nth).cloned().unwrap_or_default();
        Statement::parse(&self.text[bytes])
    }

    pub fn first_stray(&self) -> Option<Stray> {
        self.stray
    }

    /// Where some whole words of the listing were written.
    pub fn as_written(&self, listed: Range<usize>) -> Range<usize> {
        let written = |offset: usize| {
            let after = self.anchors.partition_point(|anchor| anchor.listed <= offset);
            match self.anchors[..after].last() {
                Some(anchor) => anchor.written + (offset - anchor.listed),
                None => offset,
            }
        };
        written(listed.start)..written(listed.end - 1) + 1
    }

    /// Where the word that was written at an offset is in the listing.
    pub fn as_listed(&self, written: usize) -> usize {
        let after = self.anchors.partition_point(|anchor| anchor.written <= written);
        match self.anchors[..after].last() {
            Some(anchor) => anchor.listed + (written - anchor.written),
            None => written,
        }
    }
}

fn cut(text: &str) -> Vec<Cut> {
    let mut cuts = Vec::with_capacity(text.len() / 80);
    let mut lines = Lines::new(text);
    while let Some(line) = lines.next() {
        if !starts_function(line.code) {
            cuts.push(Cut { bytes: range_in(text, line.code), is_tidy: true });
            continue;
        }
        let header = lines.header(line);
        cuts.push(Cut { bytes: range_in(text, header.code), is_tidy: is_tidy(header.code) });
        let mut is_open = header.has_body;
        while is_open
            && lines.peek_within_item().is_some()
            && let Some(bytes) = lines.statement()
        {
            let code = &text[bytes.clone()];
            is_open = !code.starts_with('}');
            // Nothing reads the lists of effects that may start a body.
            cuts.push(Cut { bytes, is_tidy: code.starts_with('[') || is_tidy(code) });
        }
    }
    cuts
}

fn stray_in(word: &str) -> Option<usize> {
    if word.starts_with('"') {
        return None;
    }
    // A colour code is cut into several words, the first of which is a control character.
    let mut starts = word.char_indices().map(|(at, _)| at);
    starts.find(|&at| irdb_ir::describe_stray(&word.as_bytes()[at..]).is_some())
}
