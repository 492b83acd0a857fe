//! The lists of effects that Swift's optimizer puts at the start of a function's body.
//!
//! ```text
//! [%0: noescape **, read v**]      // all of the first argument may be read
//! [%1: read s0.v**]                // only the first field of the second
//! [global: write]                  // this line shows that the lists are complete
//! ```
//!
//! The optimizer deletes stores that a callee does not read, so such an argument may be empty.

use irdb_ir::{Access, Signature, Traits};

use crate::lines::Lines;
use crate::text::{group, items, split_flags};

/// `body` is the text after a function's opening brace.
///
/// Without [`Traits::LISTS_EFFECTS`] the signature says nothing. With it, an argument is read in
/// full only if its parameter has [`Access::READ`].
pub fn signature(body: &str) -> Signature {
    let mut signature = Signature::default();
    let mut lines = Lines::new(body);
    while let Some(line) = lines.next().filter(|line| line.code.starts_with('[')) {
        let mut lists = split_flags(line.code).0;
        while let Some((list, later)) = group(lists, '[') {
            add_list(&mut signature, list);
            lists = later;
        }
    }
    signature
}

fn add_list(signature: &mut Signature, list: &str) {
    let Some((subject, effects)) = list.split_once(':') else { return };
    let subject = subject.trim_ascii();
    if subject == "global" {
        signature.traits |= Traits::LISTS_EFFECTS;
    }
    let Some(Ok(nth)) = subject.strip_prefix('%').map(str::parse::<u8>) else { return };
    let is_whole_read = |effect: &str| {
        effect
            .strip_prefix("read")
            .is_some_and(|path| matches!(path.trim_ascii(), "" | "v**" | "**"))
    };
    if items(effects).any(is_whole_read) {
        let nth = usize::from(nth);
        signature.params.resize(signature.params.len().max(nth + 1), Access::empty());
        signature.params[nth] = Access::READ;
    }
}

/// Whether a function is known to leave some or all of its nth argument unread.
pub fn leaves_unread(signature: &Signature, nth: usize) -> bool {
    let is_read = signature.params.get(nth).is_some_and(|access| access.contains(Access::READ));
    signature.traits.contains(Traits::LISTS_EFFECTS) && !is_read
}
