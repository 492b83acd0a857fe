//! Swift SIL. Fixtures have Swift 6.0's operand types, and each runs again without them, as newer Swift prints it.

mod closures;
mod copies;
mod errors;
mod facts;
mod generated;
mod generator;
mod guarantees;
mod interpreter;
mod memory;
mod soundness;
mod syntax;

use expect_test::Expect;
use irdb::{Error, Pass, RewriteOptions, Severity};

use crate::support::{Fixture, dedent};

/// It comes last, so that a fixture's first line is line 1.
const DECLARATIONS: &str = "
class C {
  @_hasStorage var next: C { get set }
}
struct Pair {
  @_hasStorage var a: C { get set }
  @_hasStorage var b: C { get set }
}
struct Unique : ~Copyable {
  @_hasStorage var c: C { get set }
}
";

/// Drops each ` : $Type` that follows an operand.
fn without_operand_types(text: &str) -> String {
    let strip = |line: &str| {
        let (mut kept, mut rest) = (String::new(), line);
        while let Some((before, ty)) = rest.split_once(" : $").filter(|_| line.starts_with(' ')) {
            kept += before;
            if !before.rsplit([' ', '(']).next().is_some_and(|word| word.starts_with('%'))
                || before.ends_with(')')
            {
                return format!("{kept} : ${ty}\n");
            }
            let mut depth = 0;
            let end = ty.char_indices().find(|&(at, character)| {
                depth += i32::from(character == '(') - i32::from(character == ')');
                depth < 0
                    || depth == 0
                        && (character == ','
                            || [" to ", " on "].iter().any(|word| ty[at..].starts_with(word)))
            });
            rest = end.map_or("", |(at, _)| &ty[at..]);
        }
        format!("{kept}{rest}\n")
    };
    text.lines().map(strip).collect()
}

fn fixture(text: &str) -> Fixture {
    Fixture::named("test.sil", &format!("{text}{DECLARATIONS}"))
}

fn sound(text: &str) -> Fixture {
    let fixture = fixture(text);
    assert_eq!(fixture.findings(Severity::Error), "", "in:\n{text}");
    fixture
}

fn check_both(text: &str, render: impl Fn(&str) -> String, expected: Expect) {
    let text = dedent(text);
    let old = render(&text);
    expected.assert_eq(&old);
    let untyped = |shown: &str| {
        [" : $*C", " : $C", " : $Pair"]
            .iter()
            .fold(shown.to_owned(), |text, ty| text.replace(ty, ""))
    };
    assert_eq!(
        untyped(&render(&without_operand_types(&text))),
        untyped(&old),
        "without operand types"
    );
}

fn check_errors(text: &str, expected: Expect) {
    check_both(text, |text| fixture(text).findings(Severity::Error), expected);
}

fn check_sound(text: &str) {
    sound(&dedent(text));
    sound(&without_operand_types(&dedent(text)));
}

/// The text after the passes. It must have no errors, before or after.
fn rewritten(options: &RewriteOptions, text: &str) -> String {
    let (fixture, mut bytes) = (sound(text), Vec::new());
    let sink = |part: irdb::RewrittenPart| {
        assert_eq!(part.refusal, None, "in:\n{text}");
        bytes.extend(part.new.unwrap_or(part.old));
        Ok::<_, Error>(())
    };
    fixture.db.rewrite_file(fixture.file, options, sink).unwrap();
    let after = String::from_utf8(bytes).unwrap().strip_suffix(DECLARATIONS).unwrap().to_owned();
    assert_eq!(
        self::fixture(&after).findings(Severity::Error),
        "",
        "{options:?} turn\n{text}\ninto\n{after}"
    );
    after
}

fn check_options(options: &RewriteOptions, text: &str, expected: Expect) {
    let text = dedent(text);
    let after = rewritten(options, &text);
    expected.assert_eq(&after);
    assert_eq!(rewritten(options, &without_operand_types(&text)), without_operand_types(&after));
}

fn check_pass(pass: Pass, text: &str, expected: Expect) {
    check_options(&RewriteOptions::new([pass]), text, expected);
}

fn check_unchanged(pass: Pass, text: &str) {
    for text in [dedent(text), without_operand_types(&dedent(text))] {
        assert_eq!(rewritten(&RewriteOptions::new([pass]), &text), text);
    }
}
