//! Rewrites: their text, their edits, and what the rewritten functions compute.

mod choices;
mod dse;
mod edits;
mod generated;
mod library;
mod sroa;
mod text;

use expect_test::Expect;
use irdb::{Error, Pass, RewriteOptions};

use crate::support::{Fixture, dedent};

/// The whole file after the passes. It must have no errors, before or after.
fn rewritten(passes: &[Pass], text: &str) -> String {
    let (fixture, mut bytes) = (Fixture::sound(text), Vec::new());
    let options = RewriteOptions::new(passes.iter().copied());
    let sink = |part: irdb::RewrittenPart| {
        assert_eq!(part.refusal, None, "in:\n{text}");
        bytes.extend(part.new.unwrap_or(part.old));
        Ok::<_, Error>(())
    };
    fixture.db.rewrite_file(fixture.file, &options, sink).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    Fixture::sound(&text);
    text
}

fn check_pass(pass: Pass, text: &str, expected: Expect) {
    expected.assert_eq(&rewritten(&[pass], text));
}

fn check_unchanged(pass: Pass, text: &str) {
    assert_eq!(rewritten(&[pass], text), dedent(text));
}
