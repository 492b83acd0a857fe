//! The parts of one statement of a [`Listing`](crate::listing::Listing).

use irdb_ir::{Namespace, SymbolKey};

use crate::text::{find_outside, is_name_byte, items, leading_name, split_at_byte, split_flags};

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

/// A block that a terminator names.
pub struct Target<'t> {
    pub name: &'t str,
    /// What follows the name, which starts with the arguments if there are any.
    pub after: &'t str,
}

impl<'t> Statement<'t> {
    pub fn parse(code: &'t str) -> Self {
        let (results, instruction) = match code.as_bytes().first() {
            Some(b'%' | b'(') => split_at_byte(code, b'=').unwrap_or(("", code)),
            _ => ("", code),
        };
        let instruction = instruction.trim_ascii_start();
        let (opcode, rest) = instruction.split_at(leading_name(instruction).len());
        let (rest, location) = rest.split_at(location_start(rest));
        Statement { code, results, opcode, rest: rest.trim_ascii_start(), location }
    }

    pub fn is_label(&self) -> bool {
        self.results.is_empty()
            && !self.opcode.is_empty()
            && self.rest.ends_with(':')
            && self.rest.starts_with(['(', ':'])
    }

    /// The flags such as `[take]` that follow the opcode.
    pub fn flags(&self) -> &'t str {
        if self.rest.starts_with('[') { split_flags(self.rest).0 } else { "" }
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags().split(['[', ']']).any(|own| own == flag)
    }

    /// The function that a `function_ref` names.
    pub fn referenced_function(&self) -> Option<SymbolKey> {
        if self.opcode != "function_ref" {
            return None;
        }
        Some(SymbolKey::new(Namespace::Global, &global_name(self.rest)?.as_bytes()[1..]))
    }

    pub fn targets(&self) -> impl Iterator<Item = Target<'t>> + use<'t> {
        let operands = usize::from(self.opcode != "br");
        items(self.rest).skip(operands).filter_map(target)
    }
}

fn target(item: &str) -> Option<Target<'_>> {
    let word = leading_name(item);
    let after_word = item[word.len()..].trim_ascii_start();
    // A block may itself be called `error` or `default`.
    let target = match word {
        "case" if after_word.contains(':') => after_word.rsplit_once(':')?.1.trim_ascii_start(),
        "default" | "normal" | "error" | "resume" | "unwind"
            if !leading_name(after_word).is_empty() =>
        {
            after_word
        }
        _ => item,
    };
    let name = leading_name(target);
    let after = target[name.len()..].trim_ascii_start();
    let is_block = !name.is_empty() && (after.is_empty() || after.starts_with(['(', '!']));
    is_block.then_some(Target { name, after })
}

/// Where `, loc "file":1:2, scope 3`, or either half of it, starts at the end of `text`.
pub fn location_start(text: &str) -> usize {
    fn before_number(text: &str) -> &str {
        text.trim_end_matches(|c: char| c.is_ascii_digit())
    }
    fn before_place(text: &str) -> Option<&str> {
        let before_column = before_number(text).strip_suffix(':')?;
        let quoted = before_number(before_column).strip_suffix("\":")?;
        quoted[..quoted.rfind('"')?].trim_end_matches([' ', '*']).strip_suffix(", loc")
    }
    if !text.ends_with(|c: char| c.is_ascii_digit()) {
        return text.len();
    }
    let text = before_number(text).strip_suffix(", scope ").unwrap_or(text);
    before_place(text).unwrap_or(text).len()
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
            | "checked_cast_br"
            | "checked_cast_addr_br"
            | "await_async_continuation"
            | "dynamic_method_br"
    )
}

pub fn is_terminator(opcode: &str) -> bool {
    has_targets(opcode)
        || matches!(
            opcode,
            "return" | "return_borrow" | "throw" | "throw_addr" | "unwind" | "unreachable"
        )
}

pub fn names_global(opcode: &str) -> bool {
    matches!(opcode, "sil" | "function_ref" | "dynamic_function_ref" | "prev_dynamic_function_ref")
        || matches!(opcode, "sil_global" | "global_addr" | "global_value" | "alloc_global")
}

/// The symbol, without its `@`, at the start of `text`.
pub fn leading_symbol(text: &str) -> &str {
    &text[..text.bytes().take_while(|&byte| is_name_byte(byte) || byte == b'$').count()]
}

/// The `@name` in a function's header or a reference to a global.
pub fn global_name(rest: &str) -> Option<&str> {
    let name = &rest[find_outside(rest, |rest| rest[0] == b'@')?..];
    let spelled = name.strip_prefix('@')?.trim_ascii_start();
    let after = &spelled[leading_symbol(spelled).len()..];
    let ends_here = after.trim_ascii_start().is_empty()
        || after.trim_ascii_start().starts_with([':', ','])
        || after.trim_ascii_start().starts_with("//");
    // A demangled name may hold anything, and runs up to ` : $`.
    let end = match ends_here {
        true => name.len() - after.len(),
        false => name.find(" : $").or_else(|| name.find(':')).unwrap_or(name.len()),
    };
    Some(name[..end].trim_ascii_end())
}

/// A global's name as it was written, without its `@` and any gap after that.
pub fn symbol_of(name: &str) -> &str {
    let after_sigil = name.get(1..).unwrap_or("");
    after_sigil.rsplit('\n').next().unwrap_or(after_sigil).trim_ascii_start()
}
