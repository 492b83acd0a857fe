//! Where LLVM ends a token that the next one touches, as in `<4x i32>`, `i1true` or `double-1.0`.
//!
//! The lexer takes a whole run of name bytes at once, and asks here only when the run looks odd.

pub fn digits_len(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The length of the keyword or integer type that starts `run`.
#[cold]
pub fn word_len(run: &[u8]) -> usize {
    if let [b'i', b'0'..=b'9', ..] = run {
        return 1 + digits_len(&run[1..]);
    }
    if run.starts_with(b"...") {
        return 3;
    }
    let is_keyword_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    1 + run[1..].iter().take_while(is_keyword_byte).count()
}

/// The length of the integer or floating-point literal that starts `text`.
#[cold]
pub fn number_len(text: &[u8]) -> usize {
    if let [b'0', b'x', rest @ ..] = text {
        let format = usize::from(matches!(rest.first(), Some(b'K' | b'L' | b'M' | b'H' | b'R')));
        let digits = rest[format..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        // Without digits, this is the count in `[0x i8]`.
        if digits > 0 {
            return 2 + format + digits;
        }
    }
    let mut len = 1 + digits_len(&text[1..]);
    if text.get(len) != Some(&b'.') {
        return len;
    }
    len += 1 + digits_len(&text[len + 1..]);
    match &text[len..] {
        [b'e' | b'E', b'0'..=b'9', ..] => len + 1 + digits_len(&text[len + 1..]),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => len + 2 + digits_len(&text[len + 2..]),
        _ => len,
    }
}
