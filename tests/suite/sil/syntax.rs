//! SIL as people write it by hand.

use expect_test::expect;
use irdb::{Pass, RewriteOptions, Severity};

use super::generator::{Random, program};
use super::{check_sound, fixture, rewritten};

/// Names, arrows and single marks.
fn words(line: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut words, mut rest) = (Vec::new(), line.trim());
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '-' => 2,
            _ if is_name(first) || first == '%' => {
                rest[1..].find(|c| !is_name(c)).map_or(rest.len(), |len| len + 1)
            }
            _ => 1,
        };
        words.push(&rest[..len]);
        rest = rest[len..].trim_start();
    }
    words
}

/// The same words with other gaps between them.
fn respaced(text: &str, random: &mut Random) -> String {
    const GAPS: [&str; 9] =
        ["", "", "", " ", " ", "\t ", "\n", " // %a (\n  ", " /* { /* \" */ */ "];
    let mut out = String::new();
    for line in text.lines().filter(|line| !line.trim().starts_with("//")) {
        for (nth, word) in words(line).into_iter().enumerate() {
            let is_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
            let must_part = out.ends_with(|c| is_name(c) && c != '$') && word.starts_with(is_name);
            match GAPS[random.below(GAPS.len())] {
                _ if nth == 0 => {}
                "" if must_part => out.push(' '),
                gap => out.push_str(gap),
            }
            out.push_str(word);
        }
        out.push('\n');
    }
    out
}

fn bare(text: &str) -> String {
    let text = text.replace("/* { /* \" */ */", "");
    text.lines().flat_map(|line| words(line.split("//").next().unwrap())).collect()
}

#[test]
fn spacing_and_line_breaks_change_no_result() {
    let options =
        RewriteOptions::new([Pass::CombinePartialApply, Pass::DropCopies, Pass::JoinLifetimes]);
    let messages = |text: &str| {
        let findings = fixture(text).findings(Severity::Error);
        findings
            .lines()
            .map(|line| line.trim().split_once(' ').unwrap().1.to_owned())
            .collect::<Vec<_>>()
    };
    for seed in 0..16 {
        let (plain, mut random) = (program(seed), Random(seed));
        let odd = respaced(&plain, &mut random);
        assert_eq!(
            bare(&rewritten(&options, &odd)),
            bare(&rewritten(&options, &plain)),
            "in:\n{odd}"
        );
        fixture(&odd).function("f");
        let broken = plain.replacen("  destroy_addr %variable : $*C\n", "", 1);
        assert_ne!(messages(&broken), [""; 0]);
        assert_eq!(messages(&respaced(&broken, &mut random)), messages(&broken));
    }
}

#[test]
fn stray_characters_are_refused_by_name() {
    let in_body = |stray: &str| format!("sil @f : $() -> () {{\nbb0:\n {stray}unreachable\n}}\n");
    let texts = [
        in_body("\u{a0}"),
        in_body("\x1b[1m"),
        "\x1b[34msil_stage raw\n".into(),
        "/* open\n".into(),
    ];
    let findings: String =
        texts.iter().map(|text| fixture(text).findings(Severity::Error)).collect();
    expect![[r#"
        3:2 Error syntax: expected SIL, found a non-breaking space (replace it with a plain space)
        3:2 Error syntax: expected SIL, found a terminal's colour code (save the output without colours)
        1:1 Error syntax: expected a top-level item of SIL, found a terminal's colour code (save the output without colours)
        1:1 Error syntax: this comment is never closed
    "#]].assert_eq(&findings);
}

#[test]
fn declarations_may_be_broken_anywhere() {
    let text = "@frozen\nstruct Wide\n  : Sendable\n{\n  var\n    held:\n    C /* kept */ }\n\
        func pair(_ a: Int,\n  b: Int)\n  -> Int\n\
        sil [ossa] @f : $(@in Wide) -> () { bb0(%p : $*Wide):\n  %unit = tuple()\n  return %unit : $() }\n";
    expect![[r#"
        13:3 Error leak: `%p` may still hold a value when the function ends
          11: defined here
    "#]]
    .assert_eq(&fixture(text).findings(Severity::Error));
}

#[test]
fn rare_forms_are_read() {
    check_sound(
        r#"
        /*
        sil @unlabelled : $@convention(thin) () -> () {
        bb0:
          unreachable
        }
        */
        sil [ossa] @unlabelled: $@yield_once(@pack_owned Pack{Int, C}) -> (@yields Builtin.Word)
        {
          br error
        error:
          cond_br undef, some, Done
        some:
          switch_enum undef : $Never
        Done:
          debug_value
            undef :
            $Int, let, name "n", transform {
          bb0(%0 : $Int):
            return %0 : $Int
          }
          unreachable
        }
        sil @declared
          : $@convention(thin) (@owned { var C })
          -> @owned { var C }
        sil // named below :(
          @wrapped : $() -> @owned
          C
        "#,
    );
}

#[test]
fn a_string_in_triple_quotes_may_hold_any_lines() {
    let text = "\
sil [ossa] @f : $@convention(thin) (@owned C) -> () {
bb0(%x : @owned $C):
  specify_test \"\"\"
    %missing \\\"\"\" /*
}
sil @not_a_function \"
  \"\"\"
  %raw = string_literal utf8 #\"%missing \" %missing \\\"#
  %unit = tuple ()
  return %unit : $()
}
";
    let mut fixture = fixture(text);
    assert_eq!(fixture.functions().len(), 1);
    expect![[r#"
        2:5 Error leak: `%x` is never consumed
          10: still alive here
    "#]]
    .assert_eq(&fixture.findings(Severity::Error));
    fixture.replace("  %unit =", "  destroy_value %x : $C\n  %unit =");
    assert_eq!(fixture.findings(Severity::Error), "");
}
