//! Definitions, references and renames.

use expect_test::{Expect, expect};
use irdb::{Error, Position, Reach, Severity, Span};

use crate::support::{Fixture, position};

const LLVM: &str = r#"
    %pair = type { i32, i32 }
    @count = global i32 0
    @table = global ptr blockaddress(@f, %done)
    define i32 @f(i32 %n, i1 %c) #0 {
    entry:
      %x = alloca %pair ; not %n, nor @count
      br i1 %c, label %more, label %done, !prof !1
    more:
      %pair = call i32 @g(i32 %n) #0
      store i32 %pair, ptr @count
      br label %done
    done:
      %r = phi i32 [ %n, %entry ], [ %pair, %more ]
      ret i32 %r
    }
    define i32 @g(i32 %n) {
      %1 = add i32 %n, 1
      %2 = call i32 @g(i32 %1)
      ret i32 %2
    }
    attributes #0 = { nounwind }
    attributes #10 = { cold }
    !1 = !{!"branch_weights", i32 3, i32 1}
    !11 = !{!1, !"@g"}
"#;

const SIL: &str = r#"
    sil_stage canonical
    class C {}
    sil_global @shared : $C
    sil @take : $@convention(thin) (@owned C) -> ()
    sil_scope 1 { loc "a.swift":1:6 parent @f : $@convention(thin) (@owned C) -> () }
    sil [ossa] @f : $@convention(thin) (@owned C) -> () {
    bb0(%0 : @owned $C):
      %1 = function_ref @take : $@convention(thin) (@owned C) -> (), scope 1 // user: %4
      %2 = global_addr @shared : $*C
      br bb1(%0 : $C)
    bb1(%3 : @owned $C):
      %4 = apply %1(%3) : $@convention(thin) (@owned C) -> (), scope 1
      return %4 : $()
    }
"#;

fn fixture(text: &str) -> Fixture {
    let fixture = Fixture::named(if text == SIL { "test.sil" } else { "test.ll" }, text);
    assert_eq!(fixture.findings(Severity::Error), "");
    fixture
}

/// Where the bar stands in the first place that reads `marked`.
fn cursor(fixture: &Fixture, marked: &str) -> Position {
    let text = fixture.text();
    position(&text, text.find(&marked.replace('|', "")).expect(marked) + marked.find('|').unwrap())
}

/// Each name's mentions, with a star on the definition. Asking at any of them must give the same answer.
fn check_mentions(fixture: &Fixture, places: &[&str], expected: Expect) {
    let snapshot = fixture.db.snapshot();
    let file = fixture.file;
    let row = |place: &&str| {
        let mentions = snapshot.references(file, cursor(fixture, place), Reach::File).unwrap();
        let definition =
            mentions.iter().find(|mention| mention.is_definition).map(|mention| mention.span);
        let mut row = format!("{place}: {:?}", mentions.first().map(|mention| mention.kind));
        for mention in &mentions {
            let Span { start, end, .. } = mention.span;
            assert_eq!(
                snapshot.definition(file, start).unwrap(),
                definition,
                "{place} at {start:?}"
            );
            assert_eq!(
                snapshot.references(file, start, Reach::File).unwrap(),
                mentions,
                "{place} at {start:?}"
            );
            let star = if mention.is_definition { "*" } else { "" };
            row += &format!(" {star}{}:{}", start.line, snapshot.text(file, start..end).unwrap());
        }
        row + "\n"
    };
    expected.assert_eq(&places.iter().map(row).collect::<String>());
}

/// The lines that each rename changes, or its refusal. The renamed file must have no errors.
fn check_renames(text: &str, renames: &[(&str, &str)], expected: Expect) {
    let row = |&(place, name): &(&str, &str)| {
        let mut fixture = fixture(text);
        let before = fixture.text();
        let edits = fixture.db.snapshot().rename(fixture.file, cursor(&fixture, place), name);
        if let Err(Error::Unsupported(why)) = edits {
            return format!("{place}: {why}\n");
        }
        for edit in edits.unwrap().iter().rev() {
            fixture.db.edit(fixture.file, edit.span.start..edit.span.end, &edit.text).unwrap();
        }
        let after = fixture.text();
        assert_eq!(fixture.findings(Severity::Error), "", "in:\n{after}");
        let changed = after.lines().zip(before.lines()).filter(|(new, old)| new != old);
        changed.fold(format!("{place}\n"), |rows, (line, _)| format!("{rows}  {}\n", line.trim()))
    };
    expected.assert_eq(&renames.iter().map(row).collect::<String>());
}

#[test]
fn llvm_mentions() {
    let places = [
        "[ |%n",
        "i32 |%pair",
        "alloca |%pair",
        "label |%more",
        "|entry:",
        "|@g(",
        "|@count",
        "|!1",
        "|#0",
    ];
    check_mentions(
        &fixture(LLVM),
        &places,
        expect![[r#"
        [ |%n: Some(Value) *4:%n 9:%n 13:%n
        i32 |%pair: Some(Value) *9:%pair 10:%pair 13:%pair
        alloca |%pair: Some(Type) *1:%pair 6:%pair
        label |%more: Some(Block) 7:%more *8:more 13:%more
        |entry:: Some(Block) *5:entry 13:%entry
        |@g(: Some(Function) 9:@g *16:@g 18:@g
        |@count: Some(Global) *2:@count 10:@count
        |!1: Some(Metadata) 7:!1 *23:!1 24:!1
        |#0: Some(AttributeGroup) 4:#0 9:#0 *21:#0
    "#]],
    );
    check_mentions(
        &fixture(LLVM),
        &["i32 |%1", "not |%n", "|alloca", "!\"|@g"],
        expect![[r#"
        i32 |%1: Some(Value) *17:%1 18:%1
        not |%n: None
        |alloca: None
        !"|@g: None
    "#]],
    );
}

#[test]
fn block_address_names_its_block() {
    let mut fixture = fixture(LLVM);
    fixture.replace("attributes #10", "%done = type {}\nattributes #10");
    check_mentions(
        &fixture,
        &["@f, |%done", "|%done = type"],
        expect![[r#"
        @f, |%done: Some(Block) 3:%done 7:%done 11:%done *12:done
        |%done = type: Some(Type) *22:%done
    "#]],
    );
}

#[test]
fn sil_mentions() {
    let places = ["bb1(|%0", "%1(|%3", "= apply |%1", "return |%4", "br |bb1", "|@take"];
    check_mentions(
        &fixture(SIL),
        &places,
        expect![[r#"
        bb1(|%0: Some(Value) *7:%0 10:%0
        %1(|%3: Some(Value) *11:%3 12:%3
        = apply |%1: Some(Value) *8:%1 12:%1
        return |%4: Some(Value) *12:%4 13:%4
        br |bb1: Some(Block) 10:bb1 *11:bb1
        |@take: Some(Function) *4:@take 8:@take
    "#]],
    );
}

#[test]
fn sil_mentions_outside_functions() {
    let places = ["global_addr |@shared", "] |@f"];
    check_mentions(
        &fixture(SIL),
        &places,
        expect![[r#"
        global_addr |@shared: Some(Global) *3:@shared 9:@shared
        ] |@f: Some(Function) 5:@f *6:@f
    "#]],
    );
}

#[test]
fn sil_scope_has_a_definition() {
    let fixture = fixture(SIL);
    let definition =
        fixture.db.snapshot().definition(fixture.file, cursor(&fixture, ", |scope 1")).unwrap();
    assert_eq!(definition.unwrap().start, Position::new(5, 1));
}

#[test]
fn half_typed_function_goes_by_spelling() {
    let mut fixture = fixture(LLVM);
    fixture.replace("ret i32 %r", "ret i32 %r, (");
    check_mentions(
        &fixture,
        &["[ |%n", "i32 |%r", "label |%more", "|@g("],
        expect![[r#"
        [ |%n: Some(Value) *4:%n 9:%n 13:%n
        i32 |%r: Some(Value) *13:%r 14:%r
        label |%more: Some(Block) 7:%more *8:more 13:%more
        |@g(: Some(Function) 9:@g *16:@g 18:@g
    "#]],
    );
}

#[test]
fn nearby_stays_in_one_function() {
    let fixture = fixture(LLVM);
    let mentions = fixture.db.snapshot().references(
        fixture.file,
        cursor(&fixture, "define i32 |@g"),
        Reach::Nearby,
    );
    assert_eq!(
        Vec::from_iter(mentions.unwrap().iter().map(|mention| mention.span.start.line)),
        [16, 18]
    );
}

#[test]
fn llvm_renames() {
    let renames = [
        ("[ |%n", "%size"),
        ("i32 |%pair", "a \"b\""),
        ("alloca |%pair", "two"),
        ("label |%done", "exit"),
        ("i32 |%1", "sum"),
        ("|@g(", "@h"),
        ("|@count", "total"),
        ("|!1", "!5"),
        ("|#0", "3"),
        ("|@count", "count"),
    ];
    check_renames(
        LLVM,
        &renames,
        expect![[r#"
            [ |%n
              define i32 @f(i32 %size, i1 %c) #0 {
              %pair = call i32 @g(i32 %size) #0
              %r = phi i32 [ %size, %entry ], [ %pair, %more ]
            i32 |%pair
              %"a \22b\22" = call i32 @g(i32 %n) #0
              store i32 %"a \22b\22", ptr @count
              %r = phi i32 [ %n, %entry ], [ %"a \22b\22", %more ]
            alloca |%pair
              %two = type { i32, i32 }
              %x = alloca %two ; not %n, nor @count
            label |%done
              @table = global ptr blockaddress(@f, %exit)
              br i1 %c, label %more, label %exit, !prof !1
              br label %exit
              exit:
            i32 |%1
              %sum = add i32 %n, 1
              %2 = call i32 @g(i32 %sum)
            |@g(
              %pair = call i32 @h(i32 %n) #0
              define i32 @h(i32 %n) {
              %2 = call i32 @h(i32 %1)
            |@count
              @total = global i32 0
              store i32 %pair, ptr @total
            |!1
              br i1 %c, label %more, label %done, !prof !5
              !5 = !{!"branch_weights", i32 3, i32 1}
              !11 = !{!5, !"@g"}
            |#0
              define i32 @f(i32 %n, i1 %c) #3 {
              %pair = call i32 @g(i32 %n) #3
              attributes #3 = { nounwind }
            |@count
        "#]],
    );
}

#[test]
fn llvm_refusals() {
    let renames = [
        ("[ |%n", "x"),
        ("[ |%n", "more"),
        ("[ |%n", "7"),
        ("[ |%n", ""),
        ("label |%more", "done"),
        ("|@g(", "count"),
        ("|!1", "11"),
        ("|!1", "name"),
        ("|#0", "10"),
        ("|alloca", "y"),
    ];
    check_renames(
        LLVM,
        &renames,
        expect![[r#"
        [ |%n: cannot rename to `x`: `%x` is defined twice
        [ |%n: cannot rename to `more`: `%more` is defined twice
        [ |%n: cannot rename to `7`: this kind of name cannot be spelled so
        [ |%n: cannot rename to ``: this kind of name cannot be spelled so
        label |%more: cannot rename to `done`: `%done` is defined twice
        |@g(: cannot rename to `count`: that name is taken
        |!1: cannot rename to `11`: that name is taken
        |!1: cannot rename to `name`: this kind of name cannot be spelled so
        |#0: cannot rename to `10`: that name is taken
        |alloca: cannot rename to `y`: there is no name here
    "#]],
    );
}

#[test]
fn sil_renames() {
    let renames = [
        ("bb1(|%0", "object"),
        ("br |bb1", "next"),
        ("|@take", "$s4sink"),
        ("global_addr |@shared", "one"),
    ];
    check_renames(
        SIL,
        &renames,
        expect![[r#"
            bb1(|%0
              bb0(%object : @owned $C):
              br bb1(%object : $C)
            br |bb1
              br next(%0 : $C)
              next(%3 : @owned $C):
            |@take
              sil @$s4sink : $@convention(thin) (@owned C) -> ()
              %1 = function_ref @$s4sink : $@convention(thin) (@owned C) -> (), scope 1 // user: %4
            global_addr |@shared
              sil_global @one : $C
              %2 = global_addr @one : $*C
        "#]],
    );
}

#[test]
fn sil_refusals() {
    let renames = [
        ("bb1(|%0", "3"),
        ("bb1(|%0", "a b"),
        ("br |bb1", "bb0"),
        ("|@take", "f"),
        (", |scope 1", "2"),
    ];
    check_renames(
        SIL,
        &renames,
        expect![[r#"
        bb1(|%0: cannot rename to `3`: `%3` is defined twice
        bb1(|%0: cannot rename to `a b`: this kind of name cannot be spelled so
        br |bb1: cannot rename to `bb0`: `bb0` is defined twice
        |@take: cannot rename to `f`: that name is taken
        , |scope 1: cannot rename to `2`: this kind of name cannot be spelled so
    "#]],
    );
}
