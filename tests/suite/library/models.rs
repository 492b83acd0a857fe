//! Models of one's own, and the built-in ones that findings and costs share.

use expect_test::expect;
use irdb::facts::CostKind;
use irdb::ranking::{CostOptions, Selection};
use irdb::{Database, Model, Pass, RewriteOptions, Severity};

use crate::support::Fixture;

const USERS: &str = "
    define void @leaks(ptr %pool) {
      %p = call ptr @pool_get(ptr %pool, i64 24)
      ret void
    }
    define i8 @reuses(ptr %pool) {
      %p = call ptr @pool_get(ptr %pool, i64 8)
      call void @pool_put(i32 0, ptr %p, ptr %pool)
      %v = load i8, ptr %p
      ret i8 %v
    }
    define void @balanced(ptr %pool) {
      %p = call ptr @pool_get(ptr %pool, i64 4)
      call void @pool_put(i32 0, ptr %p, ptr %pool)
      store i8 0, ptr %pool
      ret void
    }";

const DECLARED: &str = "
    declare ptr @pool_get(ptr, i64)
    declare void @pool_put(i32, ptr, ptr)
";

const DEFINED: &str = "
    define ptr @pool_get(ptr %pool, i64 %size) {
      %p = load ptr, ptr %pool
      ret ptr %p
    }
    define void @pool_put(i32 %class, ptr %p, ptr %pool) {
      store ptr %p, ptr %pool
      ret void
    }
";

fn add_pool(db: &mut Database) {
    db.add_model("pool_get", Model::new().allocates_bytes(1));
    db.add_model("pool_put", Model::new().frees(0));
}

/// The line and code of each warning.
fn warnings(fixture: &Fixture) -> String {
    let reader = fixture.db.read();
    let mut text = String::new();
    for function in fixture.functions() {
        for finding in reader.findings(function, Severity::Warning).unwrap() {
            text += &format!("{}: {}\n", finding.span.start.line, finding.code);
        }
    }
    text
}

fn allocating_calls(fixture: &Fixture, function: &str) -> Vec<String> {
    let calls = fixture.db.read().calls(fixture.function(function)).unwrap();
    calls.into_iter().filter(|call| call.allocates).filter_map(|call| call.callee).collect()
}

/// The function and size of each heap cost, sorted.
fn heap_costs(fixture: &Fixture) -> Vec<(String, Option<u64>)> {
    let reader = fixture.db.read();
    let mut selection = Selection::default();
    selection.kind = Some(CostKind::Heap);
    let costs = reader.program_costs(&[fixture.file], &CostOptions::default()).unwrap();
    let rows = costs.top(&reader, &selection).unwrap().rows;
    let mut found =
        Vec::from_iter(rows.into_iter().map(|row| (row.function, row.cost.estimate.bytes)));
    found.sort();
    found
}

#[test]
fn a_model_holds_with_or_without_a_definition() {
    for pool in [DECLARED, DEFINED] {
        let mut fixture = Fixture::sound(&format!("{USERS}{pool}"));
        assert_eq!(warnings(&fixture), "");
        assert!(allocating_calls(&fixture, "balanced").is_empty());
        assert_eq!(heap_costs(&fixture), []);

        add_pool(&mut fixture.db);
        assert_eq!(warnings(&fixture), "2: memory-leak\n8: use-after-free\n");
        assert_eq!(allocating_calls(&fixture, "balanced"), ["pool_get"]);
        let sizes = [("balanced", 4), ("leaks", 24), ("reuses", 8)];
        assert_eq!(heap_costs(&fixture), sizes.map(|(name, bytes)| (name.into(), Some(bytes))));
    }
}

#[test]
fn a_model_holds_in_later_files_and_after_edits() {
    for follows_calls in [true, false] {
        let mut db = Database::new();
        db.set_following_calls(follows_calls);
        db.add_model("take", Model::new().allocates());
        let text =
            "declare ptr @take()\ndefine void @f() {\n  %p = call ptr @take()\n  ret void\n}\n";
        let file = db.add_text("a.ll", text).unwrap();
        let mut fixture = Fixture { db, file };
        assert_eq!(warnings(&fixture), "3: memory-leak\n");
        fixture.db.set_text(file, &format!("@g = global i8 0\n{text}")).unwrap();
        assert_eq!(warnings(&fixture), "4: memory-leak\n");
    }
}

#[test]
fn a_callback_allocates_for_the_call() {
    let mut fixture = Fixture::sound(
        "declare void @for_each(ptr, ptr)
        declare ptr @strdup(ptr)
        define ptr @visit(ptr %s) { %p = call ptr @strdup(ptr %s) ret ptr %p }
        define void @walk(ptr %list) { call void @for_each(ptr %list, ptr @visit) ret void }",
    );
    assert!(allocating_calls(&fixture, "walk").is_empty());
    fixture.db.add_model("for_each", Model::new().calls_back(1));
    assert_eq!(allocating_calls(&fixture, "walk"), ["for_each"]);
}

const SCRATCH: &str = "
    declare ptr @malloc(i64)
    declare void @free(ptr)
    define i8 @scratch() {
      %p = call ptr @malloc(i64 1)
      store i8 1, ptr %p
      %v = load i8, ptr %p
      call void @free(ptr %p)
      ret i8 %v
    }
";

#[test]
fn rewrites_and_escapes_never_rely_on_a_model() {
    let is_rewritten = |fixture: &Fixture| {
        let options = RewriteOptions::new([Pass::Sroa]);
        !fixture.db.read().rewrite(fixture.function("scratch"), &options).unwrap().edits.is_empty()
    };
    let mut fixture = Fixture::sound(SCRATCH);
    assert!(is_rewritten(&fixture));
    fixture.db.add_model("free", Model::new().frees(0));
    assert!(!is_rewritten(&fixture));
    assert!(fixture.db.read().escapes(fixture.function("scratch")).unwrap()[0].escapes);

    let mut fixture = Fixture::sound(&SCRATCH.replace("malloc", "take"));
    fixture.db.add_model("take", Model::new().allocates_bytes(0));
    assert!(!is_rewritten(&fixture));
}

#[test]
fn a_model_replaces_the_built_in_one() {
    let mut fixture = Fixture::sound(&SCRATCH.replace("call void @free(ptr %p)", ""));
    assert_eq!(warnings(&fixture), "4: memory-leak\n");
    fixture.db.add_model("malloc", Model::new());
    assert_eq!(warnings(&fixture), "");
    assert_eq!(heap_costs(&fixture), []);
}

#[test]
fn findings_and_costs_read_the_same_rows() {
    let fixture = Fixture::sound(
        "
        define void @f(ptr %name, ptr %line, ptr %size) {
          %lost = call ptr @realpath(ptr %name, ptr null)
          %aligned = call ptr @memalign(i64 16, i64 32)
          %buffer = call ptr @aligned_alloc(i64 16, i64 4096)
          %same = call ptr @realpath(ptr %name, ptr %buffer)
          call void @free(ptr %buffer)
          %stream = call ptr @fopen64(ptr %name, ptr %name)
          %first = call i64 @getline(ptr %line, ptr %size, ptr %stream)
          %second = call i64 @getline(ptr %line, ptr %size, ptr %stream)
          ret void
        }
        declare ptr @realpath(ptr, ptr)
        declare ptr @memalign(i64, i64)
        declare ptr @aligned_alloc(i64, i64)
        declare void @free(ptr)
        declare ptr @fopen64(ptr, ptr)
        declare i64 @getline(ptr, ptr, ptr)
        ",
    );
    assert_eq!(
        warnings(&fixture),
        "2: memory-leak\n3: memory-leak\n7: resource-leak\n8: null-dereference\n"
    );
    expect!["realpath memalign aligned_alloc realpath fopen64 getline getline"]
        .assert_eq(&allocating_calls(&fixture, "f").join(" "));
}
