//! The values of numeric literals.

use super::decimal;

pub fn double(literal: &[u8]) -> Option<f64> {
    let text = std::str::from_utf8(literal).ok()?;
    match text.strip_prefix("0x") {
        Some(bits) => u64::from_str_radix(bits, 16).ok().map(f64::from_bits),
        None => text.parse().ok(),
    }
}

/// The value of an integer literal, sign-extended from its type's width.
#[inline]
pub fn integer(digits: &[u8], bits: u32) -> Option<i64> {
    let value = match digits {
        [b'-', magnitude @ ..] => -i128::from(decimal(magnitude)?),
        _ => i128::from(decimal(digits)?),
    };
    let spare = 128u32.saturating_sub(bits);
    (value << spare >> spare).try_into().ok()
}
