//! Edits for one function or one object, and the reasons for a refusal.

use expect_test::expect;
use irdb::{Pass, Refusal, RewriteOptions};

use super::rewritten;
use crate::support::{Fixture, dedent, position};

const TWO_FUNCTIONS: &str = "
    @table = global ptr blockaddress(@f, %5)
    declare void @use(ptr)
    define i32 @f() {
      %1 = alloca i32
      %2 = alloca i32
      store i32 1, ptr %1
      store i32 2, ptr %2
      %3 = load i32, ptr %1
      %4 = load i32, ptr %2
      br label %5
    5:
      %6 = add i32 %3, %4
      ret i32 %6
    }
    define void @g() {
      %kept = alloca i32
      %unread = alloca i32
      store i32 3, ptr %kept
      store i32 4, ptr %unread
      store i32 5, ptr %unread
      call void @use(ptr %kept)
      ret void
    }
";

/// The text after the edits, or the reason why there are none. `only` is the start of an instruction.
fn apply(name: &str, pass: Pass, only: Option<&str>) -> Result<String, String> {
    let (mut fixture, mut options) = (Fixture::sound(TWO_FUNCTIONS), RewriteOptions::new([pass]));
    let text = fixture.text();
    options.only = only.map(|start| position(&text, text.find(start).unwrap()));
    let rewrite = fixture.db.snapshot().rewrite(fixture.function(name), &options).unwrap();
    assert_eq!(rewrite.edits.is_empty(), rewrite.refusal.is_some());
    for edit in rewrite.edits.iter().rev() {
        fixture.db.edit(fixture.file, edit.span.start..edit.span.end, &edit.text).unwrap();
    }
    rewrite.refusal.map_or(Ok(fixture.text()), |refusal| Err(refusal.to_string()))
}

#[test]
fn one_function_is_rewritten_as_in_the_whole_file() {
    let (whole, before) = (rewritten(&[Pass::Sroa], TWO_FUNCTIONS), dedent(TWO_FUNCTIONS));
    let g = |text: &str| text.find("define void @g").unwrap();
    assert_eq!(
        apply("f", Pass::Sroa, None).unwrap(),
        [&whole[..g(&whole)], &before[g(&before)..]].concat()
    );
}

#[test]
fn one_object() {
    expect![[r#"
        @table = global ptr blockaddress(@f, %3)
        declare void @use(ptr)
        define i32 @f() {
          %1 = alloca i32
          store i32 1, ptr %1
          %2 = load i32, ptr %1
          br label %3
        3:
          %4 = add i32 %2, 2
          ret i32 %4
        }
        define void @g() {
          %kept = alloca i32
          %unread = alloca i32
          store i32 3, ptr %kept
          store i32 4, ptr %unread
          store i32 5, ptr %unread
          call void @use(ptr %kept)
          ret void
        }
    "#]]
    .assert_eq(&apply("f", Pass::Sroa, Some("%2 = alloca")).unwrap());
}

#[test]
fn one_store() {
    let expected = dedent(TWO_FUNCTIONS).replace("  store i32 4, ptr %unread\n", "");
    assert_eq!(apply("g", Pass::Dse, Some("store i32 4")).unwrap(), expected);
}

#[test]
fn a_refusal_names_the_obstacle() {
    let asked = [
        (Pass::Sroa, "%kept ="),
        (Pass::Sroa, "ret void"),
        (Pass::Sroa, "@table"),
        (Pass::Dse, "store i32 3"),
    ];
    let reasons = asked.map(|(pass, only)| apply("g", pass, Some(only)).unwrap_err() + "\n");
    expect![[r#"
        it escapes: the call on line 21 of the IR passes it to `use`, whose body is not in this file
        this is not an allocation
        there is no instruction here
        the program or the debugger may read what is stored
    "#]]
    .assert_eq(&reasons.concat());
}

#[test]
fn whole_functions_are_refused() {
    for (attributes, ending, ignore_optnone, refusal) in [
        ("noinline optnone", "ret i32 0", false, Some(Refusal::OptNone)),
        ("noinline optnone", "ret i32 0", true, None),
        ("", "ret i32 %missing", false, Some(Refusal::Errors)),
        (
            "",
            "%y = add i32 %x, 1\nret i32 %x\nuselistorder i32 %x, { 1, 0 }",
            false,
            Some(Refusal::FixedUseOrder),
        ),
    ] {
        let fixture = Fixture::new(&format!(
            "define i32 @f(i32 %x) {attributes} {{\n%s = alloca i32\n{ending}\n}}\n"
        ));
        let mut options = RewriteOptions::new([Pass::Sroa]);
        options.ignore_optnone = ignore_optnone;
        let rewrite = fixture.db.snapshot().rewrite(fixture.function("f"), &options).unwrap();
        assert_eq!((rewrite.edits.is_empty(), rewrite.refusal), (refusal.is_some(), refusal));
    }
}
