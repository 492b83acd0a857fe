//! The flags of `irdb top` that reach across calls.

use crate::Folder;

const PROGRAM: &str = r#"
declare ptr @strdup(ptr)
declare ptr @take()

define void @copy(ptr %s) {
  call ptr @strdup(ptr %s), !dbg !2
  call ptr @take(), !dbg !3
  ret void
}

define void @main(ptr %s) {
  %buffer = alloca [32 x i8]
  call void @copy(ptr %buffer), !dbg !4
  call void @copy(ptr %s), !dbg !4
  ret void
}

!0 = !DIFile(filename: "src/a.c", directory: "")
!1 = !DISubprogram(name: "f", file: !0)
!2 = !DILocation(line: 2, scope: !1)
!3 = !DILocation(line: 3, scope: !1)
!4 = !DILocation(line: 9, scope: !1)
"#;

fn folder() -> Folder {
    let profile = "fl=a.c\nfn=copy\ncfn=strdup\ncalls=70 0\n2 900\n";
    Folder::new().with("a.ll", PROGRAM).with("callgrind.out", profile)
}

#[test]
fn a_folder_gives_the_lines_and_the_summary_the_source_of_runs() {
    let output = folder().run("top --kind heap --under src a.ll");
    let table = "\
TOTAL  KIND  BYTES  RUNS  IR      WHAT
512    heap  ?      2     a.ll:6  src/a.c:2
    in copy
    it calls `strdup`, which allocates
";
    assert_eq!(output.stdout, table);
    assert!(output.stderr.contains("runs are estimated"), "{output:?}");

    let output = folder().run("top --kind heap --under . --profile callgrind.out a.ll");
    assert!(
        output.stdout.contains(" 70 ") && output.stderr.contains("from the profile"),
        "{output:?}"
    );
}

#[test]
fn flags_choose_the_rows() {
    let rows = |flags: &str| {
        folder().run(&format!("top --format json {flags} a.ll")).rows("function kind weight via/0")
    };
    assert_eq!(rows("--kind heap --function main"), ["main heap 256.0 copy"; 2]);
    assert_eq!(
        rows("--function copy --allocator take"),
        ["copy heap 256.0 strdup", "copy heap 256.0 take"]
    );
    assert_eq!(rows("--kind frame"), ["main frame 32.0 -"]);
    assert_eq!(rows("--separate --kind heap"), ["copy heap 256.0 strdup"]);
}

#[test]
fn mistaken_flags_are_refused() {
    folder().run("top --allocator nowhere a.ll").assert_refused("`nowhere`");
    folder()
        .run("top --profile a.ll a.ll")
        .assert_refused("a.ll:2: this is no line of a callgrind");
    folder().run("top --profile missing a.ll").assert_refused("missing");
}

#[test]
fn calls_and_effects_say_what_may_allocate() {
    let text = "declare ptr @strdup(ptr)
@hook = constant ptr @strdup
define void @copy(ptr %s) {
  %hook = load ptr, ptr @hook
  call ptr %hook(ptr %s)
  ret void
}
define void @idle() {
  ret void
}
";
    let folder = Folder::new().with("a.ll", text);
    let calls = folder.run("show calls a.ll --function copy").stdout;
    assert!(calls.contains("line 5  1 per call  indirect, to @strdup  may allocate\n"), "{calls}");
    let allocates = |name: &str| {
        folder.run(&format!("show effects a.ll --function {name}")).stdout.contains("may allocate")
    };
    assert_eq!([allocates("copy"), allocates("idle")], [true, false]);
}
