//! What both fuzz targets do with an input. Nothing may panic or hang.

use irdb::{Database, Pass, Position, RewriteOptions, Severity};

pub fn exercise(name: &str, bytes: &[u8]) {
    let mut db = Database::new();
    let file = db.add_text(name, &String::from_utf8_lossy(bytes)).unwrap();
    let snapshot = db.snapshot();
    snapshot.file_findings(file).unwrap();
    let language = snapshot.language(file).unwrap();
    let passes =
        RewriteOptions::new(Pass::ALL.iter().copied().filter(|pass| pass.language() == language));
    for function in snapshot.functions(file).unwrap() {
        snapshot.findings(function, Severity::Note).unwrap();
        _ = (
            snapshot.post_dominators(function),
            snapshot.loops(function),
            snapshot.liveness(function),
        );
        _ = (
            snapshot.def_use(function),
            snapshot.memory_def_use(function),
            snapshot.ownership(function),
        );
        _ = (
            snapshot.escapes(function),
            snapshot.sroa_candidates(function),
            snapshot.costs(function),
        );
        let inside = Position::new(snapshot.function_start(function).unwrap().line + 3, 4);
        _ = (snapshot.explain(function, inside), snapshot.definition(file, inside));
        _ = snapshot.rewrite(function, &passes);
    }
}
