//! Reduces a Swift declaration to what says which values its types hold, one clause a line.
//!
//! `struct S { var a: C; var b: Int { get }; func f() }` becomes `struct S {`, `var a: C` and `}`.

use crate::lines::{Lines, braces, continues_declaration, is_unfinished, open_parentheses};
use crate::spacing::respaced;
use crate::text::{group, leading_name, split_outside, trailing_name};
use crate::types::attribute;

/// The line that stands for conditional compilation, after which the members are not certain.
pub const CONDITIONAL: &str = "#if";

/// A declaration, cut at the keyword that says what it declares.
pub struct Declaration<'t> {
    /// Attributes and modifiers.
    pub modifiers: &'t str,
    pub keyword: &'t str,
    pub rest: &'t str,
}

impl<'t> Declaration<'t> {
    pub fn parse(code: &'t str) -> Self {
        const MODIFIERS: &[&str] = &[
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
            "weak",
            "unowned",
            "lazy",
            "static",
            "dynamic",
            "override",
        ];
        let mut rest = code;
        loop {
            let word = leading_name(rest);
            let after = rest[word.len()..].trim_ascii_start();
            rest = match attribute(rest) {
                Some((name, after)) if !name.is_empty() => after,
                _ if MODIFIERS.contains(&word) => {
                    group(after, '(').map_or(after, |(_, after)| after)
                }
                _ => {
                    let modifiers = &code[..code.len() - rest.len()];
                    return Declaration { modifiers, keyword: word, rest: after };
                }
            };
        }
    }

    fn has_members(&self) -> bool {
        match self.keyword {
            "class" => !matches!(leading_name(self.rest), "func" | "var" | "let" | "subscript"),
            keyword => matches!(keyword, "struct" | "enum" | "actor" | "protocol" | "extension"),
        }
    }
}

/// Whether a line of a declaration cannot be its last.
pub fn awaits_more(code: &str) -> bool {
    const KEYWORDS: &[&str] = &[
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
        "case",
        "import",
        "where",
        "any",
        "some",
        "sil_stage",
        "sil_scope",
        "sil_global",
        "sil_vtable",
        "sil_witness_table",
    ];
    let word = trailing_name(code);
    let before = code[..code.len() - word.len()].trim_ascii_end();
    let is_member = before.ends_with(['.', ',']) || trailing_name(before) == "case";
    let is_operator = code.contains("operator ");
    let declaration = Declaration::parse(code);
    is_unfinished(code) && !is_operator && !code.ends_with("...")
        || !is_member && KEYWORDS.contains(&word)
        || declaration.keyword.is_empty() && declaration.rest.is_empty()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Opens,
    Closes,
    Plain,
}

/// The text between two braces, semicolons or line ends that part declarations.
struct Clause<'t> {
    code: &'t str,
    ending: Ending,
}

fn clauses(item: &str) -> Vec<Clause<'_>> {
    let (mut clauses, mut lines) = (Vec::new(), Lines::new(item));
    // The part of a clause that earlier lines held.
    let (mut begun, mut parentheses) = ("", 0);
    while let Some(line) = lines.next() {
        let extend = |begun: &str, part| match (begun, str::trim_ascii(part)) {
            ("", part) => part,
            (begun, "") => lines.span(begun, begun),
            (begun, part) => lines.span(begun, part),
        };
        let mut done = 0;
        for at in braces(line.code) {
            let is_opening = line.code.as_bytes()[at] == b'{';
            let ending = if is_opening { Ending::Opens } else { Ending::Closes };
            push_clauses(&mut clauses, extend(begun, &line.code[done..at]), ending);
            (begun, parentheses, done) = ("", 0, at + 1);
        }
        let tail = line.code[done..].trim_ascii();
        begun = extend(begun, tail);
        parentheses += open_parentheses(tail);
        let is_continued = lines.peek().is_some_and(|next| continues_declaration(next.code));
        if !tail.is_empty() && parentheses <= 0 && !is_continued && !awaits_more(tail) {
            push_clauses(&mut clauses, begun, Ending::Plain);
            (begun, parentheses) = ("", 0);
        }
    }
    push_clauses(&mut clauses, begun, Ending::Plain);
    clauses
}

fn push_clauses<'t>(clauses: &mut Vec<Clause<'t>>, mut code: &'t str, ending: Ending) {
    while code.contains(';')
        && let Some((first, rest)) = split_outside(code, ";")
    {
        clauses.push(Clause { code: first, ending: Ending::Plain });
        code = rest.trim_ascii_start();
    }
    clauses.push(Clause { code, ending });
}

pub fn layout_of(item: &str) -> String {
    let clauses = clauses(item);
    let mut layout = String::new();
    // The braces that are open inside a function, an accessor list or an initial value.
    let mut code_depth = 0;
    for (nth, clause) in clauses.iter().enumerate() {
        if code_depth > 0 {
            code_depth += usize::from(clause.ending == Ending::Opens);
            code_depth -= usize::from(clause.ending == Ending::Closes);
            continue;
        }
        let is_function = matches!(Declaration::parse(clause.code).keyword, "func" | "init");
        let code = if is_function { String::new() } else { respaced(clause.code) };
        let declaration = Declaration::parse(&code);
        if clause.ending == Ending::Opens && declaration.has_members() {
            layout.extend([&code, " {\n"]);
            continue;
        }
        let accessors = clauses.get(nth + 1).filter(|_| clause.ending == Ending::Opens);
        match declaration.keyword {
            "case" | "typealias" => layout.extend([&code, "\n"]),
            "var" | "let" if !layout.is_empty() && is_stored(&declaration, accessors) => {
                layout.extend([&code, "\n"]);
            }
            _ if code.starts_with(CONDITIONAL) => layout.extend([CONDITIONAL, "\n"]),
            _ => {}
        }
        match clause.ending {
            Ending::Opens => code_depth = 1,
            Ending::Closes => layout.push_str("}\n"),
            Ending::Plain => {}
        }
    }
    layout
}

/// Whether a property has storage, given the first clause in the braces after it.
fn is_stored(property: &Declaration<'_>, accessors: Option<&Clause<'_>>) -> bool {
    let Some(accessors) = accessors else { return true };
    property.modifiers.contains("@_hasStorage")
        || split_outside(property.rest, " =").is_some()
        || matches!(Declaration::parse(accessors.code).keyword, "willSet" | "didSet")
}
