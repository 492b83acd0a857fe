//! Cuts a SIL module into functions and runs of other items.

use irdb_ir::*;

use crate::lines::{global_name, lines, location_start};
use crate::nominal::is_layout_line;
use crate::text::*;

pub fn starts_item(line: &[u8]) -> bool {
    const ITEMS: [&[u8]; 5] =
        [b"sil ", b"sil_scope ", b"sil_global ", b"sil_vtable ", b"sil_witness_table "];
    line.starts_with(b"sil") && ITEMS.iter().any(|item| line.starts_with(item))
}

/// Whether a line outside all braces can start something in SIL or in Swift.
fn starts_declaration(code: &str) -> bool {
    const WORDS: &str = "import public private internal fileprivate package open final indirect nonisolated distributed \
        struct enum class actor protocol extension typealias func var let infix prefix postfix operator precedencegroup \
        macro static dynamic weak unowned lazy __consuming consuming borrowing mutating";
    code.starts_with(['@', '#']) && !code.starts_with("#include")
        || code.starts_with("sil")
        || WORDS.split(' ').any(|word| word == leading_name(code))
}

pub fn split(text: &str, framing: Framing) -> Vec<Piece> {
    let mut tiler = Tiler::default();
    let mut lines = lines(text).filter(|(code, _)| !code.is_empty()).peekable();
    let (mut item_end, mut in_stray_text) = (0, false);
    while let Some((code, mut end)) = lines.next() {
        let is_item = starts_item(code.as_bytes());
        if code.starts_with("/*") {
            let mut last = code;
            while !last.contains("*/")
                && let Some((next, next_end)) =
                    lines.next_if(|(line, _)| !starts_item(line.as_bytes()))
            {
                (last, end) = (next, next_end);
            }
            item_end = end;
            continue;
        }
        if !is_item && (in_stray_text || !starts_declaration(code) || framing == Framing::Log) {
            if framing == Framing::Module && !std::mem::replace(&mut in_stray_text, true) {
                let word: String =
                    code.split(' ').next().unwrap_or(code).chars().take(40).collect();
                let message = format!("expected a top-level item of SIL, found `{word}`");
                tiler.piece.errors.push(TextError {
                    at: tiler.relative(range_in(text, code)),
                    code: Code::Syntax,
                    message,
                });
            }
            item_end = end;
            continue;
        }
        in_stray_text = false;
        let (is_function, mut has_code, mut layout) =
            (code.starts_with("sil "), false, String::new());
        let mut depth = if code.starts_with("sil") {
            usize::from(code.ends_with('{'))
        } else {
            depth_after(0, code)
        };
        while depth > 0
            && let Some((line, line_end)) = lines.next_if(|(line, _)| !starts_item(line.as_bytes()))
        {
            depth = if is_function {
                usize::from(!line.starts_with('}'))
            } else {
                depth_after(depth, line)
            };
            has_code |= !line.starts_with(['[', '}']);
            end = line_end;
            if !code.starts_with("sil") && is_layout_line(line) && !line.starts_with("})") {
                layout.extend(["\n", line]);
            }
        }
        let defines = is_function && (has_code || depth > 0);
        tiler.begin_item(item_end, defines);
        tiler.piece.restartable |= tiler.start == item_end && is_item;
        let at = tiler.relative(range_in(text, code));
        if is_function || code.starts_with("sil_global ") {
            let name = global_name(code).unwrap_or(&code[..1]);
            // Only a mangled name has another; a comment above any other function is just a comment.
            let above = Some(&text[item_end..range_in(text, code).start])
                .filter(|_| name.starts_with("@$"));
            let readable = above.and_then(readable_name).map(Into::into);
            let meaning = match is_function {
                true => Meaning::Function {
                    name: name[1..].into(),
                    readable,
                    signature: Signature::default(),
                },
                false => Meaning::Variable,
            };
            let (key, name) = (
                SymbolKey::new(Namespace::Global, &name.as_bytes()[1..]),
                tiler.relative(range_in(text, name)),
            );
            tiler.piece.symbols.push(Symbol { key, name, meaning });
        } else if let Some(number) =
            code.strip_prefix("sil_scope ").and_then(|rest| leading_name(rest).parse().ok())
        {
            tiler.piece.add_node(NodeId(number));
        } else if !code.starts_with("sil") && is_layout_line(code) {
            let layout: Box<[u8]> = (code.to_owned() + &layout).into_bytes().into();
            let key = SymbolKey::new(Namespace::Type, &layout);
            tiler.piece.symbols.push(Symbol {
                key,
                name: at.clone(),
                meaning: Meaning::Definition(Namespace::Type, layout),
            });
        }
        item_end = end;
        if defines {
            tiler.piece.function = Some(FunctionHead { start: at.start, closed: depth == 0 });
            tiler.cut(end);
        } else if depth > 0 && framing == Framing::Module {
            tiler.piece.errors.push(TextError {
                at,
                code: Code::Syntax,
                message: "this item's brace is never closed".into(),
            });
        }
    }
    tiler.finish(text.len())
}

/// How many braces are open after a line of Swift.
fn depth_after(mut depth: usize, line: &str) -> usize {
    let (bytes, mut at) = (line.as_bytes(), 0);
    while let Some(found) = memchr::memchr3(b'{', b'}', b'"', &bytes[at..]).map(|len| at + len) {
        (depth, at) = match bytes[found] {
            b'{' => (depth + 1, found + 1),
            b'}' => (depth.saturating_sub(1), found + 1),
            _ => (depth, string_end(bytes, found)),
        };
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
