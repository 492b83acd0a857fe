//! SIL's statements and tokens. Names are tokens, and so is each run of other text between them.

use std::ops::Range;

use irdb_ir::{Token, TokenClass};

use crate::text::*;

/// One line without its comment, or several if brackets or a comma carry it on.
#[derive(Clone, Copy, Default)]
pub struct Statement<'t> {
    pub code: &'t str,
    /// The results before ` = `.
    pub results: &'t str,
    pub opcode: &'t str,
    /// What follows the opcode, up to the debug location.
    pub rest: &'t str,
    /// `, loc .., scope ..`.
    pub location: &'t str,
}

impl Statement<'_> {
    pub fn is_label(&self) -> bool {
        self.results.is_empty()
            && !self.opcode.is_empty()
            && self.rest.ends_with(':')
            && self.rest.starts_with(['(', ':'])
    }
}

/// `line` without its comment and the blanks around it.
pub fn code_of(line: &str) -> &str {
    let (bytes, mut at) = (line.as_bytes(), 0);
    while let Some(found) = memchr::memchr2(b'"', b'/', &bytes[at..]).map(|len| at + len) {
        if bytes[found..].starts_with(b"//") {
            return line[..found].trim_ascii();
        }
        at = if bytes[found] == b'"' { string_end(bytes, found) } else { found + 1 };
    }
    line.trim_ascii()
}

/// Each line's code, and the offset past its line end.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let len = memchr::memchr(b'\n', rest.as_bytes()).map_or(rest.len(), |newline| newline + 1);
        start += len;
        Some((code_of(rest[..len].trim_start_matches('\u{feff}')), start))
    })
}

pub fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut lines = lines(text).map(|(code, _)| code).filter(|code| !code.is_empty());
    std::iter::from_fn(move || {
        let mut code = lines.next()?;
        let mut last = code;
        while last.ends_with([',', '('])
            && let Some(next) = lines.next()
        {
            (code, last) = (&text[range_in(text, code).start..range_in(text, next).end], next);
        }
        Some(statement(code))
    })
}

fn statement(code: &str) -> Statement<'_> {
    let (results, instruction) =
        match code.starts_with(['%', '(']).then(|| code.split_once('=')).flatten() {
            Some((results, instruction)) => (results, instruction.trim_ascii_start()),
            None => ("", code),
        };
    let (opcode, rest) = instruction.split_at(leading_name(instruction).len());
    let (rest, location) = rest.split_at(location_start(rest));
    Statement { code, results, opcode, rest: rest.trim_ascii_start(), location }
}

pub fn location_start(text: &str) -> usize {
    let without_digits = |text| str::trim_end_matches(text, |c: char| c.is_ascii_digit());
    if !text.ends_with(|c: char| c.is_ascii_digit()) {
        return text.len();
    }
    let text = without_digits(text).strip_suffix(", scope ").unwrap_or(text);
    let located = || {
        let quoted = without_digits(without_digits(text).strip_suffix(':')?).strip_suffix("\":")?;
        let before = quoted[..quoted.rfind('"')?].trim_end_matches([' ', '*']);
        before.strip_suffix(", loc")
    };
    located().unwrap_or(text).len()
}

pub fn has_targets(opcode: &str) -> bool {
    matches!(
        opcode,
        "br" | "cond_br"
            | "try_apply"
            | "yield"
            | "switch_enum"
            | "switch_enum_addr"
            | "switch_value"
    ) || matches!(
        opcode,
        "checked_cast_br"
            | "checked_cast_addr_br"
            | "await_async_continuation"
            | "dynamic_method_br"
    )
}

/// Each block that a terminator names, with its arguments.
pub fn targets<'t>(statement: &Statement<'t>) -> impl Iterator<Item = (&'t str, &'t str)> {
    let operands = usize::from(statement.opcode != "br");
    items(statement.rest).skip(operands).filter_map(|item| {
        let item = split_outside(item, " !").map_or(item, |(target, _)| target);
        let target = match item.split_once(' ') {
            Some(("case", rest)) => rest.rsplit_once(':')?.1,
            Some(("default" | "normal" | "error" | "resume" | "unwind", rest)) => rest,
            _ => item,
        };
        let target = target.trim_ascii_start();
        let (name, arguments) = target.split_at(leading_name(target).len());
        (!name.is_empty() && (arguments.is_empty() || arguments.starts_with('(')))
            .then_some((name, arguments))
    })
}

/// The `@name` in a function's header or a reference to a global. A demangled name runs up to ` : $`.
pub fn global_name(rest: &str) -> Option<&str> {
    let name = Some(&rest[find_outside(rest, |rest| rest[0] == b'@')?..])
        .filter(|name| name.starts_with('@'))?;
    let end = name.find(" : $").or_else(|| name.find(':')).unwrap_or(name.len());
    Some(name[..end].trim_ascii_end())
}

pub fn names_global(opcode: &str) -> bool {
    matches!(opcode, "sil" | "function_ref" | "dynamic_function_ref" | "prev_dynamic_function_ref")
        || matches!(opcode, "sil_global" | "global_addr" | "global_value" | "alloc_global")
}

/// The functions that a scope, key path or table entry names. Unlike an attribute, each comes last or before its type.
fn listed_functions(rest: &str) -> impl Iterator<Item = &str> {
    rest.match_indices(" @").filter_map(|(space, _)| {
        let name = &rest[space + 1..];
        let (name, after) = name.split_at(
            1 + name.bytes().skip(1).take_while(|&byte| is_name_byte(byte) || byte == b'$').count(),
        );
        (name.len() > 1
            && (after.is_empty()
                || after.starts_with(" : $")
                || after.starts_with(" [") && after.ends_with(']')))
        .then_some(name)
    })
}

/// Appends a statement's tokens.
pub fn tokenize(text: &str, statement: &Statement<'_>, tokens: &mut Vec<Token>) {
    let (bytes, code) = (text.as_bytes(), range_in(text, statement.code));
    let mut done = code.start;
    let mut name = |name: Range<usize>, class: TokenClass| {
        let between = range_in(text, text[done..name.start].trim_ascii());
        for (range, class) in [(between, TokenClass::Other), (name.clone(), class)] {
            tokens.extend((!range.is_empty()).then_some(Token {
                start: range.start as u32,
                end: range.end as u32,
                class,
            }));
        }
        done = name.end;
    };
    let mut others = smallvec::SmallVec::<[(Range<usize>, TokenClass); 4]>::new();
    if statement.is_label() {
        others.push((range_in(text, statement.opcode), TokenClass::Label));
    } else if has_targets(statement.opcode) {
        others.extend(
            targets(statement).map(|(block, _)| (range_in(text, block), TokenClass::Local)),
        );
    } else if names_global(statement.opcode) {
        others.extend(
            global_name(statement.rest).map(|global| (range_in(text, global), TokenClass::Global)),
        );
    }
    if matches!(statement.opcode, "sil_scope" | "sil_property" | "keypath" | "method")
        || statement.code.starts_with('#')
    {
        others.extend(
            listed_functions(statement.rest)
                .map(|function| (range_in(text, function), TokenClass::Global)),
        );
    }
    let (mut at, end) = (code.start, code.end - statement.location.len());
    for (other, class) in others.into_iter().chain([(end..code.end, TokenClass::Metadata)]) {
        while let Some(found) = bytes
            .get(at..other.start)
            .and_then(|rest| memchr::memchr2(b'%', b'"', rest))
            .map(|len| at + len)
        {
            at = if bytes[found] == b'"' {
                string_end(&bytes[..end], found)
            } else {
                found + 1 + leading_name(&text[found + 1..]).len()
            };
            if bytes[found] == b'%' && at > found + 1 && !statement.code.starts_with('[') {
                name(found..at, TokenClass::Local);
            }
        }
        at = other.end;
        name(other, class);
    }
}

pub fn tokens(text: &str) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(text.len() / 20);
    statements(text).for_each(|statement| tokenize(text, &statement, &mut tokens));
    tokens
}
