//! Keeps text from the input from steering a terminal.

use std::borrow::Cow;

/// Text from the input with its control characters escaped, so that it cannot steer a terminal.
/// The escape character becomes `\u{1b}`.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_terminal(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

pub fn steers_terminal(character: char) -> bool {
    let changes_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || changes_direction
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_control_character_is_spelled_out() {
        assert_eq!(super::plain("a\x1b[2Jb"), r"a\u{1b}[2Jb");
    }
}
