//! Hover: the facts about the name and the instruction under the cursor.

use irdb::render::plain;
use irdb::{Explanation, FileId, NameKind, Span};
use irdb_driver::failure::unless_broken;
use irdb_driver::words::{
    accessed_place, chain, cost_figures, escape_verdict, lifetime, short_number, sroa_verdict, word,
};
use lsp_types::{Contents, Hover, HoverParams, MarkupContent, MarkupKind, Range};

use super::client::Markup;
use super::context::{Answer, Context};

/// How many characters of a definition are quoted.
const MAX_DEFINITION: usize = 400;

/// Paragraphs, each under a label.
pub struct Card {
    markup: Markup,
    paragraphs: Vec<String>,
}

impl Card {
    pub fn new(markup: Markup) -> Card {
        Card { markup, paragraphs: Vec::new() }
    }

    pub fn add(&mut self, label: &str, text: &str) {
        self.paragraphs.push(match self.markup {
            Markup::Markdown => format!("**{label}:** {}", literal(text)),
            Markup::Plain => format!("{label}: {}", plain(text)),
        });
    }

    /// A line of its own in the last paragraph.
    pub fn add_remark(&mut self, text: &str) {
        let Some(last) = self.paragraphs.last_mut() else { return };
        *last += &match self.markup {
            Markup::Markdown => format!("  \n{}", literal(text)),
            Markup::Plain => format!("\n{}", plain(text)),
        };
    }

    pub fn into_hover(self, range: Option<Range>) -> Option<Hover> {
        if self.paragraphs.is_empty() {
            return None;
        }
        let kind = match self.markup {
            Markup::Markdown => MarkupKind::Markdown,
            Markup::Plain => MarkupKind::PlainText,
        };
        let content = MarkupContent { kind, value: self.paragraphs.join("\n\n") };
        Some(Hover { contents: Contents::MarkupContent(content), range })
    }

    fn add_facts(&mut self, facts: &Explanation) {
        for access in &facts.accesses {
            let kind = word(&access.kind);
            self.add("Memory", &format!("{kind} of {}: {}", accessed_place(access), chain(access)));
        }
        if let Some(pointer) = &facts.escape {
            self.add("Escape", &format!("%{} {}", pointer.value, escape_verdict(pointer)));
        }
        if let Some(object) = &facts.sroa {
            self.add("SROA", &format!("%{} {}", object.value, sroa_verdict(object)));
        }
        if let Some(value) = &facts.ownership {
            let text = format!("%{} is {}; {}", value.value, word(&value.kind), lifetime(value));
            self.add("Ownership", text.trim_end_matches("; "));
        }
        for cost in &facts.costs {
            self.add("Cost", &format!("{}: {}", cost_figures(&cost.estimate), cost.why));
        }
        if let Some((name, runs)) = &facts.block {
            self.add("Block", &format!("{name} runs {} times per call", short_number(*runs)));
        }
        if let Some(source) = &facts.source {
            self.add("Source", &source.to_string());
        }
    }
}

/// Text as Markdown that shows as it is, since names from the input can hold anything.
fn literal(text: &str) -> String {
    let mut markdown = String::new();
    for character in plain(text).chars() {
        if character.is_ascii_punctuation() {
            markdown.push('\\');
        }
        markdown.push(character);
    }
    markdown
}

impl Context {
    pub fn hover(&self, params: HoverParams) -> Answer<Hover> {
        let (converter, position) = self.at(&params.text_document_position_params)?;
        let file = converter.file;
        let name = self.snapshot.name_at(file, position)?;
        let mut card = Card::new(self.client.hovers);
        // A value or block is defined close by, so only other definitions are worth quoting.
        if name.is_some_and(|name| !matches!(name.kind, NameKind::Value | NameKind::Block))
            && let Some(definition) = self.snapshot.definition(file, position)?
        {
            self.add_definition(&mut card, file, definition)?;
        }
        self.stop.check()?;
        if let Some(function) = self.snapshot.function_at(file, position)?
            && let Some(facts) = unless_broken(self.snapshot.explain(function, position))?
        {
            card.add_facts(&facts);
        }
        Ok(card.into_hover(name.map(|name| converter.range(name.span)).transpose()?))
    }

    fn add_definition(&self, card: &mut Card, file: FileId, definition: Span) -> irdb::Result<()> {
        if let Some(function) = self.snapshot.function_at(file, definition.start)? {
            let info = self.snapshot.function_info(function)?;
            if info.demangled != info.name {
                card.add("Function", &info.demangled);
            }
        }
        let line = self.snapshot.line(file, definition.start.line)?;
        let quoted: String = line.chars().take(MAX_DEFINITION).collect();
        card.add("Defined as", &quoted);
        Ok(())
    }
}
