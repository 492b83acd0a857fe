//! Cuts a SIL module into functions and runs of other items.

use irdb_ir::{
    Code, Framing, FunctionHead, Linkage, Meaning, Namespace, NodeId, Piece, Symbol, SymbolKey,
    TextError, Tiler, describe_stray,
};

use crate::comments::{as_text, is_left_open};
use crate::layout::{awaits_more, layout_of};
use crate::lines::{
    Line, Lines, braces, continues_declaration, open_parentheses, starts_function, starts_item,
};
use crate::listing::Listing;
use crate::signature::signature;
use crate::statement::{global_name, location_start, symbol_of};
use crate::text::{leading_name, range_in};

/// Whether a line outside all braces can start something in SIL or in Swift.
fn starts_declaration(code: &str) -> bool {
    const WORDS: &[&str] = &[
        "import",
        "public",
        "private",
        "internal",
        "fileprivate",
        "package",
        "open",
        "final",
        "indirect",
        "nonisolated",
        "distributed",
        "struct",
        "enum",
        "class",
        "actor",
        "protocol",
        "extension",
        "typealias",
        "func",
        "var",
        "let",
        "infix",
        "prefix",
        "postfix",
        "operator",
        "precedencegroup",
        "macro",
        "static",
        "dynamic",
        "weak",
        "unowned",
        "lazy",
        "__consuming",
        "consuming",
        "borrowing",
        "mutating",
    ];
    code.starts_with(['@', '#']) && !code.starts_with("#include")
        || code.starts_with("sil")
        || WORDS.contains(&leading_name(code))
}

struct Splitter<'t> {
    /// The text as it was written, of which `text` has the same length.
    written: &'t [u8],
    text: &'t str,
    lines: Lines<'t>,
    tiler: Tiler,
    /// Where the last item, or the last line of stray text, ended.
    item_end: usize,
}

/// The lines from one that opens braces to the one that closes them.
struct Braced {
    end: usize,
    is_closed: bool,
    /// Whether they hold more than lists of effects.
    has_code: bool,
}

pub fn split(written: &[u8], framing: Framing) -> Vec<Piece> {
    let text = &*as_text(written);
    let mut splitter =
        Splitter { written, text, lines: Lines::new(text), tiler: Tiler::default(), item_end: 0 };
    let mut in_stray_text = false;
    while let Some(line) = splitter.lines.next() {
        let is_declaration =
            framing == Framing::Module && !in_stray_text && starts_declaration(line.code);
        if starts_function(line.code) {
            splitter.function(line);
        } else if starts_item(line.code.as_bytes()) || is_declaration {
            splitter.other_item(line, framing);
        } else {
            if framing == Framing::Module && !in_stray_text {
                splitter.report_stray_text(line.code);
            }
            (splitter.item_end, in_stray_text) = (line.end, true);
            continue;
        }
        in_stray_text = false;
    }
    let mut pieces = splitter.tiler.finish(text.len());
    if let Some(last) = pieces.last_mut() {
        last.ends_in_comment = is_left_open(text);
    }
    pieces
}

impl<'t> Splitter<'t> {
    fn report(&mut self, code: &str, message: String) {
        let at = self.tiler.relative(range_in(self.text, code));
        self.tiler.piece.errors.push(TextError { at, code: Code::Syntax, message });
    }

    fn report_stray_text(&mut self, code: &str) {
        let word: String = code.split(' ').next().unwrap_or(code).chars().take(40).collect();
        let start = range_in(self.text, code).start;
        let stray =
            word.char_indices().find_map(|(at, _)| describe_stray(&self.written[start + at..]));
        let message = match stray {
            Some(stray) => format!("expected a top-level item of SIL, found {stray}"),
            None if code.starts_with("/*") => "this comment is never closed".into(),
            None => format!("expected a top-level item of SIL, found `{word}`"),
        };
        self.report(code, message);
    }

    fn begin_item(&mut self, first: Line<'t>, is_function: bool) {
        self.tiler.begin_item(self.item_end, is_function);
        self.tiler.piece.restartable |=
            self.tiler.start == self.item_end && starts_item(first.code.as_bytes());
    }

    fn add_global(&mut self, name: &str, meaning: Meaning) {
        let key = SymbolKey::new(Namespace::Global, symbol_of(name).as_bytes());
        let name = self.tiler.relative(range_in(self.text, name));
        self.tiler.piece.symbols.push(Symbol { key, name, meaning });
    }

    /// Takes lines until `depth` braces are closed. The line before them ended at `end`.
    fn close_braces(&mut self, mut depth: usize, mut end: usize) -> Braced {
        let mut has_code = false;
        while depth > 0
            && let Some(line) = self.lines.next_within_item()
        {
            depth = depth_after(depth, line.code);
            has_code |= !line.code.starts_with(['[', '}']);
            end = line.end;
            if has_code && depth > 0 {
                end = self.lines.skip_plain_lines().unwrap_or(end);
            }
        }
        Braced { end, is_closed: depth == 0, has_code }
    }

    fn function(&mut self, first: Line<'t>) {
        let header = self.lines.header(first);
        let body = self.close_braces(usize::from(header.has_body), header.end);
        let is_definition = body.has_code || !body.is_closed;
        self.begin_item(first, is_definition);
        let start = range_in(self.text, first.code).start;
        let name = function_name(header.code).unwrap_or(&first.code[..1]);
        // Only a mangled name has another; a comment above any other function is just a comment.
        let above = if name.starts_with("@$") { &self.text[self.item_end..start] } else { "" };
        let meaning = Meaning::Function {
            name: symbol_of(name).into(),
            readable: readable_name(above).map(Into::into),
            signature: signature(&self.text[header.end..body.end]),
            linkage: linkage_of(&header.code[leading_name(header.code).len()..]),
        };
        self.add_global(name, meaning);
        self.item_end = body.end;
        if is_definition {
            let start = self.tiler.relative(start..start).start;
            self.tiler.piece.function = Some(FunctionHead { start, closed: body.is_closed });
            self.tiler.cut(body.end);
        }
    }

    /// A table, a scope, a global or a declaration in Swift.
    fn other_item(&mut self, first: Line<'t>, framing: Framing) {
        let (mut last, mut depth) = (first, depth_after(0, first.code));
        let mut parentheses = 0;
        while depth == 0
            && framing == Framing::Module
            && let Some(next) = self.lines.peek_within_item()
        {
            parentheses += open_parentheses(last.code);
            if parentheses <= 0 && !awaits_more(last.code) && !continues_declaration(next.code) {
                break;
            }
            self.lines.next();
            (last, depth) = (next, depth_after(0, next.code));
        }
        let head = self.lines.span(first.code, last.code);
        let braced = self.close_braces(depth, last.end);
        self.begin_item(first, false);
        match leading_name(head) {
            "sil_global" => {
                self.add_global(global_name(head).unwrap_or(&head[..1]), Meaning::Variable)
            }
            "sil_scope" => {
                if let Ok(number) =
                    leading_name(head["sil_scope".len()..].trim_ascii_start()).parse()
                {
                    self.tiler.piece.add_node(NodeId(number));
                }
            }
            word if word.starts_with("sil") => {}
            _ => self.add_layout(first, braced.end),
        }
        self.item_end = braced.end;
        if !braced.is_closed && framing == Framing::Module {
            self.report(first.code, "this item's brace is never closed".into());
        }
    }

    fn add_layout(&mut self, first: Line<'t>, end: usize) {
        let at = range_in(self.text, first.code);
        let layout = layout_of(&self.text[at.start..end]);
        if layout.is_empty() {
            return;
        }
        let key = SymbolKey::new(Namespace::Type, layout.as_bytes());
        let meaning = Meaning::Definition(Namespace::Type, layout.into_bytes().into());
        let name = self.tiler.relative(at);
        self.tiler.piece.symbols.push(Symbol { key, name, meaning });
    }
}

/// From a header's text after `sil`.
pub fn linkage_of(header: &str) -> Linkage {
    match leading_name(header.trim_ascii_start()) {
        "private" => Linkage::Internal,
        "shared" | "non_abi" | "package_non_abi" => Linkage::Shared,
        word if word.ends_with("_external") => Linkage::AvailableExternally,
        _ => Linkage::External,
    }
}

/// The name in a header, as it was written.
fn function_name(header: &str) -> Option<&str> {
    if !header.contains('\n') {
        return global_name(header);
    }
    // Comments may stand between its lines.
    let listing = Listing::new(header);
    let name = global_name(listing.statements().next()?.rest)?;
    header.get(listing.as_written(range_in(listing.text(), name)))
}

/// How many braces are open after a line.
fn depth_after(mut depth: usize, line: &str) -> usize {
    for at in braces(line) {
        depth = if line.as_bytes()[at] == b'{' { depth + 1 } else { depth.saturating_sub(1) };
    }
    depth
}

/// Swift prints a function's demangled name in the first of the comments directly above it.
fn readable_name(above: &str) -> Option<&str> {
    let comments = above
        .trim_end_matches([' ', '\t'])
        .lines()
        .rev()
        .map_while(|line| line.trim_ascii().strip_prefix("// "));
    let first = comments.filter(|comment| !comment.starts_with("Isolation:")).last()?;
    Some(first[..location_start(first)].trim_ascii()).filter(|name| !name.is_empty())
}
