//! Findings and graphs on the source program.

use md5::{Digest, Md5};

use crate::{Folder, piped, row};

const MAIN_IR: &str = include_str!("../../../../tests/samples/server/main.ll");
const MAIN_C: &str = include_str!("../../../../tests/samples/server/main.c");
const CONFIG_IR: &str = include_str!("../../../../tests/samples/server/config.ll");

fn server() -> Folder {
    Folder::new().with("main.ll", MAIN_IR).with("config.ll", CONFIG_IR)
}

fn checked(folder: Folder) -> String {
    folder.run("check main.ll config.ll").stdout
}

/// With no checksum, and with the source at this path.
fn server_from(path: &str) -> Folder {
    let unsummed = MAIN_IR.replace(
        r#""main.c", directory: ".", checksumkind: CSK_MD5, checksum"#,
        &format!(r#""{path}", directory: ".", source"#),
    );
    server().with("main.ll", unsummed)
}

#[test]
fn a_finding_leads_with_the_source() {
    let text = checked(server().with("main.c", MAIN_C));
    for part in [
        "reads `port` before",
        "--> main.c:10:22\n",
        "(2) `parse_port` returns -1",
        "`parse_port` returns that here",
        "^^^^ (4) here",
        "IR: main.ll:16:3, in `serve`",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    let from_windows = format!("\u{feff}{}", MAIN_C.replace('\n', "\r\n"));
    assert_eq!(checked(server().with("main.c", from_windows)), text);
}

#[test]
fn a_changed_source_is_as_good_as_none() {
    let on_ir = checked(server());
    assert!(on_ir.contains("--> main.ll:16:3"));
    assert_eq!(checked(server().with("main.c", format!("\n{MAIN_C}"))), on_ir);
}

#[test]
fn only_a_plain_file_with_that_line_is_read() {
    let huge = server_from("huge.c").with("huge.c", MAIN_C);
    let file = std::fs::File::options().write(true).open(huge.path("huge.c")).unwrap();
    file.set_len(65 << 20).unwrap();
    for folder in
        [huge, server_from("/dev/zero"), server_from("."), server_from("a.c").with("a.c", "\n")]
    {
        assert!(checked(folder).contains("--> main.ll:16:3"));
    }
}

#[test]
fn columns_count_bytes_and_the_source_steers_no_terminal() {
    // Column 22 is after 21 bytes, which are 20 characters.
    let mut source = "\n".repeat(9).into_bytes();
    source.extend(b"\t/*\xc3\xa9\xe9\x1b[2J*/ listen( port);");
    source.extend(b" ".repeat(100_000));
    let text = checked(server_from("a.c").with("a.c", source));
    assert!(text.contains("--> a.c:10:21\n") && text.contains(" ^^^^ (4)"), "{text}");
    assert!(!text.contains('\x1b') && text.len() < 2000, "{text}");
}

#[test]
fn graphs_have_source_lines_and_conditions() {
    let graph = server().with("main.c", MAIN_C).run("show cfg --format dot main.ll").stdout;
    assert!(graph.contains("main.c:10  return listen_on(port);"), "{graph}");

    let text = "define void @f(i1 %c, i8 %n) {\n  br i1 %c, label %a, label %b\n\
        a:\n  switch i8 %n, label %b [\n i8 -7, label %z\n ]\nb:\n  ret void\nz:\n  ret void\n}\n";
    let graph = piped("show cfg --format dot -", text).stdout;
    for (edge, when) in
        [("b0 -> b1", "true"), ("b0 -> b2", "false"), ("b1 -> b2", "default"), ("b1 -> b3", "-7")]
    {
        assert!(graph.contains(&format!("{edge} [label=\" {when} ")), "{graph}");
    }
}

const BRANCHES_C: &str = "\
void f(int a, int b) {
  if (a) g();
  int *p = malloc(4);
  if (b)
    free(p);
  if (a) /* é */ *p = 1;
}
";

/// `BRANCHES_C` and its IR, with the checksum of `compiled`.
fn branches(compiled: &str) -> Folder {
    let checksum = format!("{:x}", Md5::digest(compiled));
    let mut ir = format!(
        r#"declare ptr @malloc(i64)
declare void @free(ptr)
define void @f(i1 %a, i1 %b, i1 %c) !dbg !1 {{
  br i1 %a, label %make, label %end, !dbg !2
make:
  %p = call ptr @malloc(i64 4), !dbg !3
  br i1 %b, label %drop, label %test, !dbg !4
drop:
  call void @free(ptr %p), !dbg !5
  br label %test
test:
  br i1 %c, label %use, label %end, !dbg !6
use:
  store i32 1, ptr %p, !dbg !7
  br label %end
end:
  ret void, !dbg !8
}}
!0 = !DIFile(filename: "a.c", directory: ".", checksumkind: CSK_MD5, checksum: "{checksum}")
!1 = distinct !DISubprogram(name: "f", file: !0, line: 1)
"#
    );
    let places = [(2, 7), (3, 12), (4, 7), (5, 5), (6, 7), (6, 19), (7, 1)];
    for (node, (line, column)) in (2..).zip(places) {
        ir += &format!("!{node} = !DILocation(line: {line}, column: {column}, scope: !1)\n");
    }
    Folder::new().with("a.ll", ir).with("a.c", compiled)
}

/// The steps of the SARIF result with this code.
fn flow(folder: &Folder, code: &str) -> Vec<String> {
    let log = folder.run("check a.ll --format sarif --source-root .").json().remove(0);
    let mut results = log["runs"][0]["results"].as_array().unwrap().iter();
    let result = results.find(|result| result["ruleId"] == code).unwrap();
    let steps = result["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let fields =
        "physicalLocation/region/startLine physicalLocation/region/startColumn message/text";
    steps.iter().map(|step| row(&step["location"], fields)).collect()
}

#[test]
fn every_view_tells_a_path_in_order_and_in_lines() {
    let folder = branches(BRANCHES_C);
    assert_eq!(
        flow(&folder, "use-after-free"),
        [
            "3 12 allocated here",
            "4 7 `%b` is true",
            "5 5 freed here",
            "6 7 `%c` is true",
            "6 18 this uses the memory from `malloc` after it is freed",
        ]
    );
    assert_eq!(
        flow(&folder, "memory-leak")[..2],
        ["3 12 on some path the memory from `malloc` is never freed", "4 7 `%b` is false",]
    );
    let text = folder.run("check a.ll").stdout;
    for step in ["(1) here", "(3) freed here", "(4) `%c` is true", "(5) here"] {
        assert!(text.contains(step), "{step}: {text}");
    }
    folder.run("report a.ll -o report");
    let pages = std::fs::read_dir(folder.path("report")).unwrap().map(|it| it.unwrap().path());
    let findings =
        pages.filter(|it| it.file_name().unwrap().to_str().unwrap().starts_with("finding-"));
    let text: String = findings.map(|it| std::fs::read_to_string(it).unwrap()).collect();
    assert!(text.contains("is true") && text.contains("is false"), "{text}");
}

#[test]
fn sarif_and_reports_read_a_source_as_the_terminal_does() {
    let last_step = |folder: &Folder| flow(folder, "use-after-free").pop().unwrap();
    let with_cr = branches(&BRANCHES_C.replace('\n', "\r"));
    assert!(last_step(&with_cr).starts_with("6 18 "));
    with_cr.run("report a.ll -o report");
    let mut pages = std::fs::read_dir(with_cr.path("report")).unwrap().flatten();
    let source = pages.find(|page| page.file_name().to_string_lossy().starts_with("source-"));
    assert!(std::fs::read_to_string(source.unwrap().path()).unwrap().contains(r#"id="L7""#));

    // The column stays in bytes, as it was recorded.
    let changed = branches(BRANCHES_C).with("a.c", BRANCHES_C.replace('é', "éé"));
    assert!(last_step(&changed).starts_with("6 19 "));
}

#[test]
fn an_error_of_ownership_stays_on_the_ir_in_sarif() {
    let text = r#"sil [ossa] @f : $@convention(thin) (@owned AnyObject) -> () {
bb0(%0 : @owned $AnyObject):
  destroy_value %0, loc "a.swift":1:1
  destroy_value %0, loc "a.swift":1:1
  %1 = tuple ()
  return %1
}
"#;
    let folder = Folder::new().with("a.sil", text).with("a.swift", "f()\n");
    let output = folder.run("check a.sil --format sarif --source-root .");
    let result = &output.json()[0]["runs"][0]["results"][0];
    let file = "0/physicalLocation/artifactLocation/uri";
    assert_eq!(row(&result["locations"], file), "a.sil");
    assert!(result["relatedLocations"].to_string().contains("a.swift"), "{result}");
}

#[test]
#[cfg(unix)]
fn sarif_gives_an_absolute_path_as_a_file_uri() {
    let folder = Folder::new().with("a#.ll", "define void @f() {\n  br label %gone\n}\n");
    let uri = |path: &str| {
        let log = folder.run(&format!("check {path} --format sarif")).json().remove(0);
        row(&log["runs"][0]["results"][0], "locations/0/physicalLocation/artifactLocation/uri")
    };
    assert_eq!(uri("a#.ll"), "a%23.ll");
    let absolute = folder.path("a#.ll").display().to_string();
    assert_eq!(uri(&absolute), format!("file://{}", absolute.replace('#', "%23")));
}
