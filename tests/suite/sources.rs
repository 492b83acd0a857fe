//! The index from source files to functions, and their checksums.

use std::ops::RangeInclusive;
use std::path::Path;

use irdb::{Database, FileId, Position};

/// `inlines` has the code of line 3 of the header, in place of its own line 100.
const MODULE: &str = r#"define void @plain() !dbg !2 {
  ret void, !dbg !5
}
define void @inlines(ptr %p) !dbg !3 {
  store i8 0, ptr %p, !dbg !7
    #dbg_value(ptr %p, !9, !DIExpression(), !8)
  ret void
}
define void @spelled() {
  ret void, !dbg !DILocation(line: 500, scope: !2)
}
!0 = !DIFile(filename: "a.c", directory: "/src", checksumkind: CSK_MD5, checksum: "dd8c6a395b5dd36c56d23275028f526c")
!1 = !DIFile(filename: "/include/a.h", directory: "/src")
!2 = distinct !DISubprogram(name: "plain", file: !0, line: 1)
!3 = distinct !DISubprogram(name: "inlines", file: !0, line: 99)
!4 = distinct !DISubprogram(name: "helper", file: !1, line: 2)
!5 = !DILocation(line: 2, scope: !2)
!6 = !DILocation(line: 100, scope: !3)
!7 = !DILocation(line: 3, scope: !4, inlinedAt: !6)
!8 = !DILocation(line: 200, scope: !3)
!9 = !DILocalVariable(name: "p", scope: !3)
"#;

fn names(db: &Database, file: FileId, source: &str, lines: RangeInclusive<u32>) -> Vec<String> {
    let reader = db.read();
    let functions = reader.functions_from(file, Path::new(source), lines).unwrap();
    functions.into_iter().map(|function| reader.function_info(function).unwrap().name).collect()
}

#[test]
fn index_has_headers_inlined_code_and_debug_records() {
    let mut db = Database::new();
    let file = db.add_text("a.ll", MODULE).unwrap();
    assert_eq!(names(&db, file, "/src/a.c", 1..=u32::MAX), ["plain", "inlines", "spelled"]);
    assert_eq!(names(&db, file, "/src/a.c", 2..=2), ["plain"]);
    assert_eq!(names(&db, file, "/src/a.c", 100..=100), ["inlines"]);
    assert_eq!(names(&db, file, "/src/a.c", 200..=200), ["inlines"]);
    assert_eq!(names(&db, file, "/src/a.c", 500..=500), ["spelled"]);
    assert_eq!(names(&db, file, "/include/a.h", 3..=3), ["inlines"]);
    assert!(names(&db, file, "/src/a.c", 150..=160).is_empty());

    let frames = db.read().frames_at(file, Position::new(5, 3)).unwrap();
    let places: Vec<_> = frames.iter().map(|frame| (frame.path(), frame.line)).collect();
    assert_eq!(places, [("/include/a.h".into(), 3), ("/src/a.c".into(), 100)]);
}

#[test]
fn index_follows_edits_of_bodies_and_of_metadata() {
    let mut db = Database::new();
    let file = db.add_text("a.ll", MODULE).unwrap();
    assert_eq!(names(&db, file, "/include/a.h", 3..=3), ["inlines"]);
    db.edit(file, Position::new(2, 1)..Position::new(3, 1), "  ret void, !dbg !7\n").unwrap();
    assert_eq!(names(&db, file, "/include/a.h", 3..=3), ["plain", "inlines"]);
    assert!(names(&db, file, "/src/a.c", 2..=2).is_empty());

    db.set_text(file, &MODULE.replace("a.h", "b.h")).unwrap();
    assert!(names(&db, file, "/include/a.h", 3..=3).is_empty());
    assert_eq!(names(&db, file, "/include/b.h", 3..=3), ["inlines"]);
    let sources = db.read().source_files(file).unwrap();
    let paths: Vec<_> = sources.iter().map(|source| source.path.as_path()).collect();
    assert_eq!(paths, ["/include/b.h", "/src/a.c"].map(Path::new));
}

#[test]
fn sil_is_indexed_without_a_list_of_files() {
    let text = "sil @f : $@convention(thin) () -> () {\nbb0:\n  %0 = tuple (), loc \"a.swift\":4:2\n  \
                return %0 : $()\n}\n";
    let mut db = Database::new();
    let file = db.add_text("a.sil", text).unwrap();
    let sources = db.read().source_files(file).unwrap();
    assert_eq!((sources[0].path.as_path(), &sources[0].checksum), (Path::new("a.swift"), &None));
    assert_eq!(names(&db, file, "a.swift", 4..=4), ["f"]);
}

#[test]
fn checksum_allows_only_what_moves_no_line() {
    let md5 = r#"CSK_MD5, checksum: "dd8c6a395b5dd36c56d23275028f526c""#;
    let sha1 = r#"CSK_SHA1, checksum: "72dd82ee6968b55d1833597e2d6e1638a100c2ea""#;
    let sha256 = r#"CSK_SHA256, checksum: "1220caf912196af70b1b0625cd99989bbb360bf911a109927854227ddbe76e86""#;
    for recorded in [md5, sha1, sha256] {
        let mut db = Database::new();
        let file = db.add_text("a.ll", &MODULE.replace(md5, recorded)).unwrap();
        let checksum = db.read().source_checksum(file, Path::new("/src/a.c")).unwrap().unwrap();
        for same in ["a\nb\n", "a\r\nb\r\n", "\u{feff}a\nb\n"] {
            assert!(checksum.matches(same.as_bytes()), "{same:?}");
        }
        for other in ["\na\nb\n", "a\nc\n", ""] {
            assert!(!checksum.matches(other.as_bytes()), "{other:?}");
        }
        assert_eq!(db.read().source_checksum(file, Path::new("/include/a.h")).unwrap(), None);
    }
}
