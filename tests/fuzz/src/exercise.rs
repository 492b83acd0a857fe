//! Asks every question about a text.

use irdb::ranking::{CostOptions, Selection};
use irdb::render::{Format, Writer};
use irdb::{Database, FileId, FunctionId, Pass, Position, RewriteOptions, Severity, Snapshot};

pub fn exercise(name: &str, bytes: &[u8]) {
    let mut db = Database::new();
    db.add_dialect(&irdb_julia::Julia).unwrap();
    let file = db.add_text(name, &String::from_utf8_lossy(bytes)).unwrap();
    let reader = db.read();
    findings(&reader, file);
    for function in reader.functions(file).unwrap() {
        ask_facts(&reader, function);
        ask_across_calls(&reader, function);
        navigate_and_rewrite(&reader, function);
    }
    ask_about_the_program(&reader, file);
}

/// A file's findings, as JSON lines.
pub fn findings(snapshot: &Snapshot, file: FileId) -> String {
    let mut output = Vec::new();
    let mut writer = Writer::new(&mut output, Format::Json);
    writer.write(snapshot, file, &snapshot.file_findings(file).unwrap()).unwrap();
    for function in snapshot.functions(file).unwrap() {
        let findings = snapshot.findings(function, Severity::Note).unwrap();
        writer.write(snapshot, function, &findings).unwrap();
    }
    drop(writer);
    String::from_utf8(output).unwrap()
}

/// A broken function has no facts, so errors are expected.
fn ask_facts(snapshot: &Snapshot, function: FunctionId) {
    _ = snapshot.post_dominators(function);
    _ = snapshot.loops(function);
    _ = snapshot.liveness(function);
    _ = snapshot.def_use(function);
    _ = snapshot.memory_def_use(function);
    _ = snapshot.ownership(function);
    _ = snapshot.sroa_candidates(function);
    _ = snapshot.costs(function);
    _ = snapshot.origins(function);
}

fn ask_across_calls(snapshot: &Snapshot, function: FunctionId) {
    _ = snapshot.escapes(function);
    _ = snapshot.effects(function);
    _ = snapshot.heap_objects(function);
    _ = snapshot.calls(function);
    _ = snapshot.frame(function);
}

fn navigate_and_rewrite(snapshot: &Snapshot, function: FunctionId) {
    let inside = Position::new(snapshot.function_start(function).unwrap().line + 3, 4);
    _ = snapshot.explain(function, inside);
    _ = snapshot.definition(function.file(), inside);
    let language = snapshot.language(function.file()).unwrap();
    let passes = Pass::ALL.iter().copied().filter(|pass| pass.language() == language);
    _ = snapshot.rewrite(function, &RewriteOptions::new(passes));
}

fn ask_about_the_program(snapshot: &Snapshot, file: FileId) {
    for source in snapshot.source_files(file).unwrap() {
        snapshot.functions_from(file, &source.path, 1..=u32::MAX).unwrap();
    }
    let costs = snapshot.program_costs(&[file], &CostOptions::default()).unwrap();
    _ = costs.top(snapshot, &Selection::default());
    _ = costs.stack_flames(snapshot, None);
}
