//! Lines of code as HTML. This is the only HTML that no template has escaped: a report has hundreds
//! of thousands of such lines, and a template is several times slower at them.

use std::fmt::Write;
use std::ops::Range;

use minijinja::Value;
use serde::{Serialize, Serializer};

/// A longer line is cut.
const MAX_CHARACTERS: usize = 2000;

/// How some bytes of a line are shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub bytes: Range<usize>,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Keyword,
    Type,
    Text,
    Number,
    /// A global or a label.
    Symbol,
    /// A comment, or metadata.
    Aside,
    /// What a step points at.
    Marked,
    /// Of the value with this number.
    Definition(usize),
    Use(usize),
}

/// Its tags are this file's, and all else in it is escaped.
#[derive(Default)]
pub struct Markup(String);

impl Markup {
    /// Each list is in the order of the line. Where they overlap, a mark wins over a colour.
    pub fn line(line: &str, colours: &[Stretch], marks: &[Stretch]) -> Markup {
        let cut = line.char_indices().nth(MAX_CHARACTERS).map(|(end, _)| end);
        let mut writer = Writer {
            line: &line[..cut.unwrap_or(line.len())],
            done: 0,
            html: String::with_capacity(2 * line.len().min(MAX_CHARACTERS)),
        };
        let mut colours = colours.iter().peekable();
        for mark in marks {
            while let Some(colour) = colours.next_if(|it| it.bytes.start < mark.bytes.start) {
                writer.styled(
                    colour.bytes.start..colour.bytes.end.min(mark.bytes.start),
                    colour.style,
                );
            }
            writer.styled(mark.bytes.clone(), mark.style);
        }
        for colour in colours {
            writer.styled(colour.bytes.clone(), colour.style);
        }
        writer.text_up_to(writer.line.len());
        if cut.is_some() {
            writer.html.push('…');
        }
        Markup(writer.html)
    }
}

impl Serialize for Markup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::from_safe_string(self.0.clone()).serialize(serializer)
    }
}

struct Writer<'a> {
    line: &'a str,
    /// The bytes before this are written.
    done: usize,
    html: String,
}

impl Writer<'_> {
    fn styled(&mut self, bytes: Range<usize>, style: Style) {
        let start = self.line.floor_char_boundary(bytes.start).max(self.done);
        let end = self.line.floor_char_boundary(bytes.end);
        if start >= end {
            return;
        }
        self.text_up_to(start);
        let [open, close] = match style {
            Style::Keyword => ["<b class=k>", "</b>"],
            Style::Type => ["<b class=t>", "</b>"],
            Style::Text => ["<b class=s>", "</b>"],
            Style::Number => ["<b class=n>", "</b>"],
            Style::Symbol => ["<b class=g>", "</b>"],
            Style::Aside => ["<b class=c>", "</b>"],
            Style::Marked => ["<mark>", "</mark>"],
            Style::Definition(_) => ["<dfn data-v=", "</dfn>"],
            Style::Use(_) => ["<var data-v=", "</var>"],
        };
        self.html += open;
        if let Style::Definition(value) | Style::Use(value) = style {
            _ = write!(self.html, "{value}>");
        }
        self.text_up_to(end);
        self.html += close;
    }

    fn text_up_to(&mut self, end: usize) {
        escape(&self.line[self.done..end], &mut self.html);
        self.done = end;
    }
}

/// For an element or a quoted attribute. No character is hidden, or reorders its neighbours.
fn escape(text: &str, html: &mut String) {
    let mut done = 0;
    for (at, character) in text.char_indices() {
        let replacement = match character {
            '<' => "&lt;",
            '>' => "&gt;",
            '&' => "&amp;",
            '"' => "&quot;",
            ' '..='~' | '\t' => continue,
            '\u{c}' => " ",
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => "\u{fffd}",
            _ if character.is_control() => "\u{fffd}",
            _ => continue,
        };
        html.extend([&text[done..at], replacement]);
        done = at + character.len_utf8();
    }
    html.push_str(&text[done..]);
}

/// What stands around a line's code. An empty text is left out.
#[derive(Default)]
pub struct Row<'a> {
    pub id: &'a str,
    pub class: &'a str,
    /// The ids of the source lines that it came from.
    pub from: &'a str,
    pub number: u32,
    /// In a column before the code.
    pub figure: Option<&'a str>,
    /// After the code.
    pub place: &'a str,
}

/// The lines of a pane, in runs. A template puts what it has to say between them.
#[derive(Serialize)]
pub struct Runs<T>(Vec<Run<T>>);

#[derive(Serialize)]
struct Run<T> {
    /// How many lines before it are not shown.
    skipped: usize,
    rows: Markup,
    /// What is said under its last line.
    below: Option<T>,
}

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Runs(Vec::new())
    }
}

impl<T> Runs<T> {
    pub fn push(&mut self, skipped: usize, row: &Row<'_>, code: &Markup, below: Option<T>) {
        let run = match self.0.last_mut() {
            Some(run) if skipped == 0 && run.below.is_none() => run,
            _ => self.0.push_mut(Run { skipped, rows: Markup::default(), below: None }),
        };
        run.below = below;
        let html = &mut run.rows.0;
        let mut put = |open: &str, text: &str, close: &str| {
            html.push_str(open);
            escape(text, html);
            html.push_str(close);
        };
        put(
            if row.class.is_empty() { "<div class=\"line" } else { "<div class=\"line " },
            row.class,
            "\"",
        );
        for (open, text) in [(" id=\"", row.id), (" data-from=\"", row.from)] {
            if !text.is_empty() {
                put(open, text, "\"");
            }
        }
        put("><i>", &row.number.to_string(), "</i>");
        if let Some(figure) = row.figure {
            put("<small>", figure, "</small>");
        }
        html.extend(["<span>", &code.0, "</span>"]);
        if !row.place.is_empty() {
            html.push_str("<em>");
            escape(row.place, html);
            html.push_str("</em>");
        }
        html.push_str("</div>\n");
    }
}

/// The bytes of a line from one column up to another. Both count characters, from 1.
pub fn bytes_of_columns(line: &str, columns: Range<u32>) -> Range<usize> {
    let offset = |column: u32| {
        let before = column.saturating_sub(1) as usize;
        if line.is_ascii() {
            return before.min(line.len());
        }
        line.char_indices().nth(before).map_or(line.len(), |(offset, _)| offset)
    };
    offset(columns.start)..offset(columns.end)
}

#[cfg(test)]
mod tests {
    use super::{Markup, Stretch, Style};

    #[test]
    fn text_stays_text_and_no_character_is_hidden() {
        let colours = [Stretch { bytes: 0..4, style: Style::Text }];
        let marks = [Stretch { bytes: 2..6, style: Style::Marked }];
        let Markup(html) = Markup::line("\"<a>&é\t\r\u{202e}", &colours, &marks);
        let expected = "<b class=s>&quot;&lt;</b><mark>a&gt;&amp;</mark>é\t\u{fffd}\u{fffd}";
        assert_eq!(html, expected);
    }
}
