//! What a change reports, and what ids and snapshots do across changes.

use std::sync::Mutex;

use irdb::{Change, Error, Retention, Severity};

use crate::support::{Fixture, dedent};

const MODULE: &str = r#"
    @kept = global ptr null
    declare void @outside(ptr)
    define void @leaf(ptr %p) !dbg !1 {
      %unused = add i8 0, 0
      store i8 9, ptr %p
      ret void
    }
    define void @middle(ptr %p) !dbg !2 {
      call void @leaf(ptr %p)
      ret void
    }
    define void @top() !dbg !3 {
      %x = alloca i8
      call void @middle(ptr %x)
      ret void
    }
    define void @top_level(ptr %p) {
      call void @outside(ptr %p)
      ret void
    }
    !1 = distinct !DISubprogram(name: "leaf")
    !2 = distinct !DISubprogram(name: "middle")
    !3 = distinct !DISubprogram(name: "top")
"#;

fn affected(fixture: &Fixture, change: Change) -> String {
    let name = |function| fixture.db.read().function_info(function).unwrap().name;
    Vec::from_iter(change.affected.unwrap().into_iter().map(name)).join(" ")
}

#[test]
fn a_change_lists_the_functions_whose_answers_may_differ() {
    let mut fixture = Fixture::sound(MODULE);
    assert_eq!(fixture.replace("add i8 0", "add i8 1").affected, None);
    fixture.db.track_changes(fixture.file).unwrap();
    let edits = [
        ("%unused", "; a comment\n  %unused", ""),
        ("add i8 1", "add i8 2", "leaf"),
        // The value that is stored is among the effects of `middle` too.
        ("i8 9, ptr", "i8 2, ptr", "leaf middle"),
        ("i8 2, ptr %p", "ptr %p, ptr @kept", "leaf middle top"),
        ("@outside(ptr)", "@outside(ptr captures(none))", "top_level"),
    ];
    for (old, new, expected) in edits {
        let change = fixture.replace(old, new);
        assert_eq!(affected(&fixture, change), expected, "after {new}");
    }
}

#[test]
fn a_recompile_that_renumbers_metadata_affects_only_what_differs() {
    let mut fixture = Fixture::sound(MODULE);
    fixture.db.track_changes(fixture.file).unwrap();
    let recompiled = dedent(MODULE).replace("!1", "!7").replace("!2", "!8").replace("!3", "!9");
    let change = fixture
        .db
        .set_text(fixture.file, &recompiled.replace("store i8", "%n = add i8 1, 1\n  store i8"))
        .unwrap();
    assert_eq!(change.changed.len(), 3);
    assert_eq!(affected(&fixture, change), "leaf");
}

#[test]
fn a_snapshot_kept_from_a_discarding_sweep_keeps_the_old_text() {
    let mut fixture = Fixture::sound(MODULE);
    let (functions, kept) = (fixture.functions(), Mutex::new(None));
    let keep = |snapshot: &irdb::Snapshot, _| {
        *kept.lock().unwrap() = Some(snapshot.clone());
        Ok::<_, Error>(())
    };
    fixture.db.sweep(&functions, Retention::Discard, keep, |_, ()| Ok(())).unwrap();
    fixture.replace("i8 9, ptr %p", "ptr %p, ptr @kept");

    let (old, top) = (kept.into_inner().unwrap().unwrap(), fixture.function("top"));
    assert!(!old.escapes(top).unwrap()[0].escapes);
    assert!(fixture.db.read().escapes(top).unwrap()[0].escapes);
}

#[test]
fn any_budget_can_be_kept() {
    for budget in [0, 1, 500, 2000] {
        let mut fixture = Fixture::sound(MODULE);
        fixture.db.set_budget(budget);
        for function in fixture.functions() {
            fixture.db.read().findings(function, Severity::Note).unwrap();
            fixture.db.read().def_use(function).unwrap();
        }
        assert!(fixture.db.is_over_budget());
        fixture.db.enforce_budget();
        assert!(!fixture.db.is_over_budget());
    }
}

#[test]
fn an_id_from_another_database_is_stale() {
    let (one, other) = (Fixture::new(MODULE), Fixture::new(MODULE));
    assert!(matches!(other.db.read().function_info(one.function("top")), Err(Error::Stale)));
    assert!(matches!(other.db.read().functions(one.file), Err(Error::Stale)));
}

#[test]
fn a_look_up_by_name_is_exact() {
    let fixture = Fixture::new(MODULE);
    let found = |name| fixture.db.read().function_named(fixture.file, name).unwrap();
    assert_eq!(found("top"), Some(fixture.functions()[2]));
    assert_eq!(["top_", "outside", "kept"].map(found), [None; 3]);
}
