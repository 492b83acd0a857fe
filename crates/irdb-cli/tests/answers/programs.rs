//! Several files as one program.

use crate::{Folder, piped};

const MAIN: &str = "declare void @peek(ptr)\ndefine void @main(ptr %p) {\n  call void @peek(ptr %p)\n  call void %p()\n  ret void\n}\n";
const PEEK: &str = "define void @peek(ptr %p) {\n  ret void\n}\n";

fn folder() -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("app")).unwrap();
    folder.with("app/main.ll", MAIN).with("app/peek.ll", PEEK)
}

#[test]
fn show_links_its_files_unless_they_are_separate() {
    let folder = folder();
    let fields = "file escape/0/escapes calls/0/target calls/0/file calls/1/target";
    let rows = |paths| {
        folder.run(&format!("show escape,calls --function main --format json {paths}")).rows(fields)
    };
    assert_eq!(rows("app"), ["app/main.ll false defined app/peek.ll indirect"]);
    assert_eq!(rows("--separate app"), ["app/main.ll true outside null indirect"]);
    assert_eq!(folder.run("show all app/peek.ll app/main.ll"), folder.run("show all app"));
    folder.run("show calls app --function nothing").assert_refused("`nothing` in its name");
}

#[test]
fn a_finding_points_into_the_callees_file() {
    let main = "declare i1 @peek(ptr)\ndefine void @main() {\n  %x = alloca i32\n  call i1 @peek(ptr %x)\n  ret void\n}\n";
    let peek = "define i1 @peek(ptr %p) {\n  %v = load i32, ptr %p\n  %c = icmp eq i32 %v, 0\n  ret i1 %c\n}\n";
    let folder = folder().with("app/main.ll", main).with("app/peek.ll", peek);
    let rows = folder.run("check --format json app").rows("code related/0/file related/1/file");
    assert_eq!(rows, ["uninit-read app/main.ll app/peek.ll"]);
    assert!(folder.run("check app").stdout.contains("::: app/peek.ll:2:3"));
    assert!(folder.run("check --format sarif app").stdout.contains(r#""uri":"app/peek.ll""#));
    assert_eq!(folder.run("check --separate app").stdout, "");
}

#[test]
fn a_folder_has_bitcode_read_only_where_it_has_no_text() {
    let folder = folder().with("app/main.bc", b"BC\xC0\xDE");
    assert_eq!(folder.run("check app").status, 0);
    folder.with("app/other.bc", b"BC\xC0\xDE").run("check app").assert_refused("other.bc");
}

#[test]
fn the_summary_says_when_an_optimizer_has_been_there() {
    let says = |text| piped("check -", text).stderr.contains("may have erased bugs");
    assert!(says("define void @f() local_unnamed_addr {\n  ret void\n}\n"));
    assert!(!says(PEEK));
}

#[test]
fn dead_stores_to_temporaries_go_where_debug_information_names_the_variables() {
    let text = r#"define void @f() !dbg !1 {
          %temporary = alloca i32
          %variable = alloca i32
            #dbg_declare(ptr %variable, !2, !DIExpression(), !3)
          store i32 0, ptr %temporary
          store i32 1, ptr %variable
          store i32 2, ptr %variable
          %v = load i32, ptr %variable
          ret void
        }
        !0 = distinct !DICompileUnit(emissionKind: FullDebug)
        !1 = distinct !DISubprogram(name: "f", unit: !0)
        !2 = !DILocalVariable(name: "variable", scope: !1)
        !3 = !DILocation(line: 1, scope: !1)
    "#;
    let lines = |text: &str| piped("check --all --format json -", text).rows("line");
    assert_eq!(lines(text), ["6"]);
    assert_eq!(lines(&text.replace("FullDebug", "LineTablesOnly")), ["5", "6"]);
}
