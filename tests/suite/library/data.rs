//! Globals, attributes and metadata as data.

use expect_test::expect;
use irdb::{Attribute, AttributeTarget, Function, Initializer, Metadata, Module, Query};

use super::handles::list;
use crate::support::Fixture;

const MODULE: &str = r#"
    %struct.row = type { i8, ptr }
    @text = private unnamed_addr constant [3 x i8] c"a\0A\00", align 1
    @rows = global [2 x %struct.row] [%struct.row { i8 255, ptr @f }, %struct.row zeroinitializer], section ".data", !note !0
    @"odd name" = thread_local(initialexec) global <{ double, ptr }> <{ double 1.5, ptr getelementptr (%struct.row, ptr @rows, i64 1, i32 1) }>
    @number = common global i64 ptrtoint (ptr @text to i64)
    @outside = external global i32, align 4
    @synonym = alias void (ptr, i32), ptr @f
    declare noalias ptr @get(i64 noundef) allocsize(0) #0
    declare void @next() cold
    define internal void @f(ptr align 8 captures(none) %p, i32 %n) #0 !dbg !2 {
      %a = tail call nonnull ptr @get(i64 range(i64 0, 9) 8) builtin, !dbg !3
      %b = load atomic volatile i32, ptr %p acquire, align 4, !range !{i32 0, i32 2}
      %c = add nsw i32 %b, %n, !dbg !4
      ret void
    }
    attributes #0 = { nounwind memory(argmem: read) "target-cpu"="x86-64" }
    !0 = distinct !{!0, !"self", null, ptr @text}
    !1 = !DIFile(filename: "a.c", directory: "/src")
    !2 = distinct !DISubprogram(name: "f", file: !1, line: 7, flags: DIFlagPrototyped | DIFlagArtificial)
    !3 = !DILocation(line: 9, column: 2, scope: !2)
    !4 = !DILocation(line: 8, scope: !2, inlinedAt: !3)
"#;

fn annotations(attributes: Vec<Attribute>, metadata: Vec<(String, Metadata)>) -> String {
    let attributes = attributes.into_iter().map(|Attribute { target, name, value }| {
        let value = value.map_or(String::new(), |value| format!("={value}"));
        match target {
            AttributeTarget::Whole => format!("{name}{value}"),
            _ => format!("{name}{value} of {target:?}"),
        }
    });
    let metadata = metadata.iter().map(|(kind, node)| format!("  !{kind} {node:?}\n"));
    format!("  [{}]\n{}", list(attributes), String::from_iter(metadata))
}

fn globals(module: Module<'_>) -> String {
    let mut text = String::new();
    for global in module.globals().into_iter().chain(module.global("get")) {
        let (linkage, ty, value) = (global.linkage(), global.ty(), global.initializer());
        let kind = if global.is_constant() { "constant" } else { "variable" };
        text += &format!("{global}: {linkage} {kind} {ty:?} = {value:?}\n");
        text += &annotations(global.attributes(), global.metadata());
    }
    text
}

fn code(function: Function<'_>) -> String {
    let mut text = annotations(function.attributes(), function.metadata());
    for instruction in function.instructions() {
        let source = instruction.source().unwrap_or_default();
        let lines = source.frame.iter().chain(&source.inlined_at).map(|frame| frame.line);
        text += &format!("{} from [{}]\n", instruction.opcode(), list(lines));
        text += &annotations(instruction.attributes(), instruction.metadata());
    }
    text
}

#[test]
fn reads_globals() {
    let fixture = Fixture::sound(MODULE);
    expect![[r#"
        text: internal constant Some(Type("[3 x i8]")) = Some(Bytes([97, 10, 0]))
          [private, unnamed_addr, align=1]
        rows: external variable Some(Type("[2 x %struct.row]")) = Some(Aggregate([Aggregate([Integer(-1), Address { global: "f", offset: 0 }]), Zero]))
          [section=.data]
          !note Tuple([Node(0), String("self"), Null, Other("ptr @text")])
        odd name: external variable Some(Type("<{ double, ptr }>")) = Some(Aggregate([Float(1.5), Address { global: "rows", offset: 24 }]))
          [thread_local=initialexec]
        number: weak variable Some(Type("i64")) = Some(Other("ptrtoint (ptr @text to i64)"))
          [common]
        outside: external variable Some(Type("i32")) = None
          [external, align=4]
        synonym: external variable None = Some(Address { global: "f", offset: 0 })
          []
        get: external constant None = None
          [noalias of Result, noundef of Parameter(0), allocsize=0, nounwind, memory=argmem: read, target-cpu=x86-64]
    "#]].assert_eq(&fixture.db.read().inspect_module(fixture.file, globals).unwrap());
}

#[test]
fn reads_attributes_and_metadata() {
    let fixture = Fixture::sound(MODULE);
    expect![[r#"
          [internal, align=8 of Parameter(0), captures=none of Parameter(0), nounwind, memory=argmem: read, target-cpu=x86-64]
          !dbg Record { kind: "DISubprogram", fields: [("name", String("f")), ("file", Node(1)), ("line", Integer(7)), ("flags", Other("DIFlagPrototyped | DIFlagArtificial"))] }
        call from [9]
          [tail, nonnull of Result, range=i64 0, 9 of Parameter(0), builtin]
          !dbg Record { kind: "DILocation", fields: [("line", Integer(9)), ("column", Integer(2)), ("scope", Node(2))] }
        load from []
          [atomic, volatile, acquire, align=4]
          !range Tuple([Integer(0), Integer(2)])
        add from [8, 9]
          [nsw]
          !dbg Record { kind: "DILocation", fields: [("line", Integer(8)), ("scope", Node(2)), ("inlinedAt", Node(3))] }
        ret from []
          []
    "#]].assert_eq(&fixture.inspect("f", code));
    let file = fixture.inspect("f", |function| function.module().metadata_node(1)).unwrap();
    assert_eq!(file.field("filename"), Some(&Metadata::String("a.c".into())));
}

#[test]
fn text_that_is_cut_short_is_survived() {
    let whole = Fixture::sound(MODULE).text();
    for end in 0..whole.len() {
        let fixture = Fixture::new(&whole[..end]);
        let Ok(text) = fixture.db.read().inspect_module(fixture.file, globals) else { continue };
        let is_first_whole = whole[..end].contains("@rows");
        assert!(!is_first_whole || text.contains("Bytes([97, 10, 0])"), "{text}");
    }
}

#[test]
fn data_follows_edits() {
    struct Everything;
    impl Query for Everything {
        type Output = String;

        fn compute(function: Function<'_>) -> String {
            globals(function.module()) + &code(function)
        }
    }

    let mut fixture = Fixture::sound(MODULE);
    let ask =
        |fixture: &Fixture| fixture.db.read().get::<Everything>(fixture.function("f")).unwrap();
    let edits = [
        ("i8 255", "i8 7"),
        ("x86-64", "znver4"),
        ("line: 9", "line: 19"),
        ("i64 noundef", "i64 signext"),
    ];
    for (old, new) in edits {
        let before = ask(&fixture);
        fixture.replace(old, new);
        assert_ne!(ask(&fixture), before);
        assert_eq!(ask(&fixture), ask(&Fixture::sound(&fixture.text())));
    }
    let value = fixture.inspect("f", |it| it.module().global("synonym").unwrap().initializer());
    assert_eq!(value, Some(Initializer::Address { global: "f".into(), offset: 0 }));
}
