//! `irdb.toml` and baselines, through the library.

use expect_test::expect;
use irdb::settings::{Baseline, Config, Triage};
use irdb::{Database, Severity};

/// Users keep such files for good. Never edit these two: add a later version beside them.
const FIRST_SETTINGS: &str = r#"
exclude = ["vendor/**"]
baseline = "irdb-baseline.json"

[codes]
dead-store = "warning"
uninit-read = "off"
memory-leak = "note"

[functions]
get = "allocates"
put = "frees"
put_second = { frees = 1 }
other = { allocates = true, allocates-bytes = 0, calls-back = 1 }
"#;

const FIRST_BASELINE: &str = r#"{"irdb-baseline": 1, "findings": [
{"file":"src/a.c","function":"old","code":"double-free","severity":"warning","text":"put(p);","count":1},
{"file":"src/a.ll","function":"plain","code":"double-free","severity":"warning","text":"","count":1}
]}
"#;

const PROGRAM: &str = r#"
define void @old(ptr %p) !dbg !1 {
  call void @put(ptr %p)
  call void @put(ptr %p), !dbg !2
  ret void
}
define void @plain(ptr %p) {
  call void @put(ptr %p)
  call void @put(ptr %p)
  ret void
}
define void @new(ptr %pool, ptr %p) {
  call void @put_second(ptr %pool, ptr %p)
  call void @put_second(ptr %pool, ptr %p)
  ret void
}
define void @commented(ptr %p) {
  call void @put(ptr %p)
  ; irdb: ignore[double-free]
  call void @put(ptr %p)
  ret void
}
define void @leaks() {
  %p = call ptr @get()
  ret void
}
define i32 @unset() {
  %x = alloca i32
  %v = load i32, ptr %x
  store i32 1, ptr %x
  ret i32 %v
}
define i32 @broken() {
  ret i32 %x ; irdb: ignore[undefined-value]
}
!0 = !DIFile(filename: "a.c", directory: ".")
!1 = distinct !DISubprogram(name: "old", file: !0, line: 1)
!2 = !DILocation(line: 2, column: 3, scope: !1)
"#;

#[test]
fn the_first_version_of_each_stored_format_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        path
    };
    write(".git/HEAD", "");
    write("irdb.toml", FIRST_SETTINGS);
    write("irdb-baseline.json", FIRST_BASELINE);
    write("src/a.c", "void old(void *p) { put(p);\n  put( p ); // again\n}\n");
    let vendored = PROGRAM.replace("\"a.c\"", "\"vendor/v.c\"");
    let paths = [write("src/a.ll", PROGRAM), write("vendor/v.ll", &vendored)];

    let config = Config::find(&paths[0], None).unwrap();
    let mut db = Database::new();
    db.configure(&config).unwrap();
    let triage = Triage::new(&config, Severity::Note).unwrap();
    let mut verdicts = String::new();
    for path in paths {
        let file = db.open(path).unwrap();
        for function in db.read().functions(file).unwrap() {
            let name = db.read().function_info(function).unwrap().name;
            let triaged = triage.findings(&db.read(), function).unwrap();
            for finding in triaged.reported {
                verdicts += &format!("{name}: {} is a {}\n", finding.code, finding.severity);
            }
            for accepted in triaged.accepted {
                verdicts += &format!("{name}: {} by {:?}\n", accepted.finding.code, accepted.by);
            }
        }
    }
    expect![[r#"
        old: double-free by Baseline
        plain: double-free by Baseline
        new: double-free is a warning
        commented: double-free by Comment
        leaks: memory-leak is a note
        unset: dead-store is a warning
        unset: uninit-read by Settings
        broken: undefined-value is a error
        old: double-free by Settings
        plain: double-free by Settings
        new: double-free by Settings
        commented: double-free by Settings
        leaks: memory-leak by Settings
        unset: uninit-read by Settings
        unset: dead-store by Settings
        broken: undefined-value is a error
    "#]]
    .assert_eq(&verdicts);
    assert_eq!(Baseline::parse("b.json", FIRST_BASELINE).unwrap().to_string(), FIRST_BASELINE);
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let mut messages = String::new();
    for text in [
        "exclude = []\nexlude = []",
        "exclude = 'vendor'",
        "exclude = ['a', 'b{']",
        "[codes]\nmemory-leek = 'off'",
        "[codes]\nmemory-leak = 'error'",
        "[codes]\nsyntax = 'off'",
        "[codes]\nmore-heap = 'off'",
        "[functions]\n'é' = 'free'",
        "[functions]\nf = { free = 1 }",
        "[functions]\nf = { frees = -1 }",
        "[functions",
    ] {
        let config = Config::parse("irdb.toml", text);
        let error = config.and_then(|config| Database::new().configure(&config)).unwrap_err();
        messages += &format!("{error}\n");
    }
    for text in ["", "{\"irdb-baseline\": 2}", "{\"irdb-baseline\": 1, \"findings\": [\n<<<<<<<"] {
        messages += &format!("{}\n", Baseline::parse("b.json", text).unwrap_err());
    }
    expect![[r#"
        irdb.toml:2:1: unknown field `exlude`, expected one of `exclude`, `baseline`, `codes`, `functions`
        irdb.toml:1:11: invalid type: string "vendor", expected a sequence
        irdb.toml:1:17: error parsing glob 'b{': unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)
        irdb.toml:2:1: irdb has no finding named `memory-leek`; `irdb explain` lists them
        irdb.toml:2:15: unknown variant `error`, expected one of `off`, `note`, `warning`
        irdb.toml:2:1: `syntax` is an error in the IR, and always reported
        irdb.toml:2:1: `more-heap` is set by the flags of `irdb diff`
        irdb.toml:2:7: invalid value: string "free", expected "allocates", "frees", or a table such as { frees = 1 }
        irdb.toml:2:7: unknown field `free`, expected one of `allocates`, `allocates-bytes`, `frees`, `calls-back`
        irdb.toml:2:15: invalid value: integer `-1`, expected u8
        irdb.toml:1:11: unclosed table, expected `]`
        b.json: not a baseline: EOF while parsing a value at line 1 column 0
        b.json: this baseline has version 2, and needs a newer irdb
        b.json: not a baseline: expected value at line 2 column 1
    "#]].assert_eq(&messages);
}

#[test]
fn patterns_are_those_of_gitignore() {
    let text = "exclude = ['./vendor/', '*.pb.c', '!keep.pb.c', 'src/*.c', '../other/**']";
    let config = Config::parse("/no/such/project/irdb.toml", text).unwrap();
    let is_excluded = |path: &&str| config.exclusions().matches(path.as_ref());
    let excluded =
        ["vendor/a/b.c", "build/../vendor/b.c", "x/y.pb.c", "src/a.c", "/no/such/other/a.c"];
    let kept = ["lib/vendor/b.c", "vendor.c", "keep.pb.c", "src/sub/a.c", "/vendor/b.c", "/", ""];
    assert_eq!(Vec::from_iter(excluded.into_iter().chain(kept).filter(is_excluded)), excluded);
}
