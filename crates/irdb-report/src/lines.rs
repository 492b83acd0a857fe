//! Which lines of a long text are shown, and how their characters are.

/// The places of at most `most` of `count` lines, in order: those nearest to a marked one, or else
/// the first.
pub fn nearest(count: usize, marked: impl IntoIterator<Item = usize>, most: usize) -> Vec<usize> {
    let mut lines: Vec<usize> = (0..count).collect();
    if count <= most {
        return lines;
    }
    let mut distances = vec![count; count];
    for line in marked.into_iter().filter(|&line| line < count) {
        distances[line] = 0;
    }
    for line in 1..count {
        distances[line] = distances[line].min(distances[line - 1] + 1);
    }
    for line in (1..count).rev() {
        distances[line - 1] = distances[line - 1].min(distances[line] + 1);
    }
    lines.sort_by_key(|&line| distances[line]);
    lines.truncate(most);
    lines.sort_unstable();
    lines
}

/// A line in which no character is hidden or reorders its neighbours. Each character stays one, so
/// columns hold, up to where a very long line is cut.
pub fn visible(line: &str) -> String {
    const MAX_CHARACTERS: usize = 2000;
    let mut characters = line.chars();
    let mut text = String::with_capacity(line.len().min(MAX_CHARACTERS));
    for character in characters.by_ref().take(MAX_CHARACTERS) {
        text.push(match character {
            '\t' => character,
            '\u{c}' => ' ',
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
            _ if character.is_control() => char::REPLACEMENT_CHARACTER,
            _ => character,
        });
    }
    if characters.next().is_some() {
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::{nearest, visible};

    #[test]
    fn a_long_text_keeps_the_lines_around_its_marks() {
        assert_eq!(nearest(100, [10, 99, 500], 5), [9, 10, 11, 98, 99]);
        assert_eq!(nearest(100, [], 3), [0, 1, 2]);
        assert_eq!(nearest(2, [1], 3), [0, 1]);
    }

    #[test]
    fn no_character_is_hidden() {
        assert_eq!(visible("a\tb\r\0\u{202e}é"), "a\tb\u{fffd}\u{fffd}\u{fffd}é");
    }
}
