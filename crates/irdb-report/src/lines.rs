//! Which lines of a long text are shown.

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

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_long_text_keeps_the_lines_around_its_marks() {
        assert_eq!(nearest(100, [10, 99, 500], 5), [9, 10, 11, 98, 99]);
        assert_eq!(nearest(100, [], 3), [0, 1, 2]);
        assert_eq!(nearest(2, [1], 3), [0, 1]);
    }
}
