//! Reads the Makefile rules in which clang and Cargo list the files that they read.

/// The files after the colon of a rule such as `ir: a.c my\ b.h`.
pub fn prerequisites(rule: &str) -> Vec<String> {
    let list = rule.split_once(": ").map_or("", |(_target, list)| list);
    let mut names = vec![String::new()];
    let mut characters = list.chars().peekable();
    while let Some(character) = characters.next() {
        let literal = match (character, characters.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => characters.next(),
            ('\\', Some('\r' | '\n')) | (' ' | '\r' | '\n', _) => None,
            _ => Some(character),
        };
        match (literal, names.last_mut()) {
            (Some(literal), Some(name)) => name.push(literal),
            _ => names.push(String::new()),
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_is_read_with_its_escapes() {
        let rule = "ir: a.c my\\ b.h \\\n  it's\\#$$.h C:\\c.h\r\n";
        assert_eq!(super::prerequisites(rule), ["a.c", "my b.h", "it's#$.h", "C:\\c.h"]);
    }
}
