//! The one way in which a report writes numbers. `formatNumber` in common.js does the same for what
//! a script works out.

/// Such as `0.125`, `28,482` or `1.5e12`: three significant digits, or the whole part in groups.
pub fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e3).contains(&rounded) {
        return rounded.to_string();
    }
    if !(1e3..1e9).contains(&rounded) {
        return format!("{rounded:e}");
    }
    let mut digits = value.round().to_string();
    for end in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(end, ',');
    }
    digits
}

pub fn count(count: usize) -> String {
    number(count as f64)
}

/// `count` with the right form of `noun`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as f64), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    /// `pages.test.mjs` has the same table.
    #[test]
    fn numbers_are_short_and_grouped() {
        let values = [0.0, 0.00012345, 0.12345, 12.0, 999.6, 28482.4, 1234567.0, 1.5e12];
        let expected = ["0", "1.23e-4", "0.123", "12", "1,000", "28,482", "1,234,567", "1.5e12"];
        assert_eq!(values.map(super::number), expected);
    }
}
