//! Several files as one program.

use std::collections::BTreeMap;

use expect_test::expect;
use irdb::{
    Callee, Code, Database, FileId, Function, FunctionId, Lint, Query, Report, Retention, Severity,
};
use proptest::collection::vec;
use proptest::prelude::{Just, ProptestConfig, Strategy, any, prop_oneof, proptest};
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{Fixture, dedent, position};

struct Program {
    db: Database,
    files: Vec<FileId>,
}

impl Program {
    fn new(files: &[(&str, &str)]) -> Program {
        let mut db = Database::new();
        db.add_lint(CallsOut);
        let add = |&(name, text): &(&str, &str)| db.add_text(name, &dedent(text)).unwrap();
        let files: Vec<_> = files.iter().map(add).collect();
        db.link(&files).unwrap();
        Program { db, files }
    }

    fn function(&self, file: usize, name: &str) -> FunctionId {
        self.db.read().function_named(self.files[file], name).unwrap().unwrap()
    }

    fn names(&self, functions: &[FunctionId]) -> Vec<String> {
        functions.iter().map(|&id| self.db.read().function_info(id).unwrap().name).collect()
    }

    /// Where each call of a function in the first file goes.
    fn calls(&self, name: &str) -> String {
        let mut text = String::new();
        for call in self.db.read().calls(self.function(0, name)).unwrap() {
            let place = call.file.unwrap_or(call.target.to_string());
            text += &format!("{} {place}\n", call.callee.unwrap_or("-".into()));
        }
        text
    }
}

/// Warns of each call into another file, and points at the callee.
struct CallsOut;

impl Lint for CallsOut {
    fn code(&self) -> Code {
        Code::lint("calls-out", Severity::Note, "A call into another file.")
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for call in function.instructions() {
            if let Some(Callee::Defined(callee)) = call.callee()
                && callee.id().file() != function.id().file()
            {
                report.add(call, "leaves").severity(Severity::Warning).related(callee, "to here");
            }
        }
    }
}

struct Neighbours;

impl Query for Neighbours {
    type Output = String;

    fn compute(function: Function<'_>) -> String {
        format!("{:?} -> {function} -> {:?}", function.callers(), function.callees())
    }
}

#[test]
fn names_resolve_as_a_linker_would_take_them() {
    let main = "
        define internal void @own() { ret void }
        define weak void @overridden() { ret void }
        define available_externally void @copied() { ret void }
        define void @main(ptr %f) {
          call void @own()
          call void @hidden()
          call void @overridden()
          call void @copied()
          call void @inline()
          call void @rival()
          call void @twin()
          call void @other_name()
          call void @weak_name()
          call void @foreign()
          call void @logged()
          call void %f()
          ret void
        }";
    let a = "
        define void @own() { ret void }
        define internal void @hidden() { ret void }
        define void @overridden() { ret void }
        define void @copied() { ret void }
        define linkonce_odr void @inline() { ret void }
        define void @rival() { ret void }
        @other_name = dso_local unnamed_addr alias void (), ptr @hidden
        @weak_name = weak alias void (), ptr @hidden";
    let b = "define linkonce_odr void @inline() { ret void }\ndefine void @rival() { unreachable }";
    let twin = "define void @twin() { ret void }";
    let foreign = "target datalayout = \"E-p:32:32\"\ndefine void @foreign() { ret void }";
    let log =
        "; *** IR Dump After SROAPass on logged ***\ndefine void @logged() {\n  ret void\n}\n";
    let mut files = [
        ("main.ll", main),
        ("a.ll", a),
        ("b.ll", b),
        ("c.ll", twin),
        ("d.ll", twin),
        ("e.ll", foreign),
        ("passes.log", log),
    ];
    let calls = Program::new(&files).calls("main");
    expect![[r#"
        own main.ll
        hidden outside
        overridden a.ll
        copied a.ll
        inline a.ll
        rival outside
        twin c.ll
        hidden a.ll
        weak_name outside
        foreign outside
        logged outside
        - indirect
    "#]]
    .assert_eq(&calls);
    files[1..].reverse();
    assert_eq!(Program::new(&files).calls("main"), calls);
}

#[test]
fn a_call_stays_in_its_own_build() {
    let mark = |is_optimized| if is_optimized { "local_unnamed_addr" } else { "" };
    // Each definition is a file's name, its source and whether it is optimized.
    let reached = |caller: &str, is_optimized, definitions: &[(&str, &str, bool)]| {
        let mark_of_caller = mark(is_optimized);
        let main = format!("define void @main() {mark_of_caller} {{\ncall void @f()\nret void\n}}");
        let mut files = vec![(caller, main + "\ndeclare void @f()")];
        for (nth, &(name, source, is_optimized)) in definitions.iter().enumerate() {
            let body = format!("define void @f() {} {{\nb{nth}:\nret void\n}}", mark(is_optimized));
            files.push((name, format!("source_filename = \"{source}\"\n{body}")));
        }
        let files: Vec<_> = files.iter().map(|(name, text)| (*name, text.as_str())).collect();
        Program::new(&files).calls("main")
    };
    let beside = [("f.ll", "f.c", false), ("f.opt.ll", "f.c", true)];
    assert_eq!(reached("main.ll", false, &beside), "f f.ll\n");
    assert_eq!(reached("main.ll", true, &beside), "f f.opt.ll\n");
    let apart = [("O1/lib/f.ll", "../f.c", true), ("O2/lib/f.ll", "f.c", true)];
    assert_eq!(reached("O2/app/main.ll", false, &apart), "f O2/lib/f.ll\n");
    assert_eq!(reached("O/main.ll", true, &apart), "f outside\n");
    let unrelated = [("lib/stub.ll", "stub.c", false), ("app/f.ll", "f.c", true)];
    assert_eq!(reached("lib/main.ll", false, &unrelated), "f outside\n");
}

#[test]
fn sil_calls_and_escapes_cross_files() {
    let caller = "
        sil @peek : $@convention(thin) (@inout Builtin.Int64) -> ()
        sil @secret : $@convention(thin) () -> ()
        sil @f : $@convention(thin) (@inout Builtin.Int64) -> () {
        bb0(%0 : $*Builtin.Int64):
          %1 = function_ref @peek : $@convention(thin) (@inout Builtin.Int64) -> ()
          %2 = apply %1(%0) : $@convention(thin) (@inout Builtin.Int64) -> ()
          %3 = function_ref @secret : $@convention(thin) () -> ()
          %4 = apply %3() : $@convention(thin) () -> ()
          return %2 : $()
        }";
    let callee = "
        sil hidden @peek : $@convention(thin) (@inout Builtin.Int64) -> () {
        bb0(%0 : $*Builtin.Int64):
          unreachable
        }
        sil private @secret : $@convention(thin) () -> () {
        bb0:
          unreachable
        }";
    let program = Program::new(&[("a.sil", caller), ("b.sil", callee)]);
    assert_eq!(program.calls("f"), "peek b.sil\nsecret outside\n");
    let reader = program.db.read();
    assert!(!reader.escapes(program.function(0, "f")).unwrap()[0].escapes);
    let neighbours = reader.get::<Neighbours>(program.function(1, "peek")).unwrap();
    assert_eq!(neighbours, r#"[Function("f")] -> peek -> []"#);
}

const CHAIN: [(&str, &str); 3] = [
    ("a.ll", "define void @top(ptr %p) {\n  call void @middle(ptr %p)\n  ret void\n}\n"),
    ("b.ll", "define void @middle(ptr %p) {\n  call void @leaf(ptr %p)\n  ret void\n}\n"),
    ("c.ll", "define void @leaf(ptr %p) {\n  store i32 1, ptr %p\n  ret void\n}\n"),
];

#[test]
fn a_related_place_has_its_file_and_a_note_can_be_raised() {
    let program = Program::new(&CHAIN);
    let findings = program.db.read().findings(program.function(0, "top"), Severity::Warning);
    let [finding] = &findings.unwrap()[..] else { panic!("one finding") };
    assert_eq!((finding.severity, finding.code.severity()), (Severity::Warning, Severity::Note));
    assert_eq!(finding.related[0].file.as_deref(), Some("b.ll"));
}

#[test]
fn an_edit_climbs_only_as_far_as_summaries_change() {
    let Program { mut db, files } = Program::new(&CHAIN);
    for &file in &files {
        db.track_changes(file).unwrap();
    }
    let mut fixture = Fixture { db, file: files[2] };
    let log = fixture.log_queries();
    let analysed = || {
        let lines = log.take();
        let lines = lines.lines().filter(|line| line.contains(" paths"));
        Vec::from_iter(lines.map(|line| line.split(':').next().unwrap().to_owned()))
    };
    let idle = fixture.replace("ret void", "%n = add i32 1, 2\n  ret void");
    assert_eq!(analysed(), ["leaf"]);
    let keeps = fixture.replace("store i32 1, ptr %p", "store ptr %p, ptr @g");
    assert_eq!(analysed(), ["leaf", "middle", "top"]);

    let program = Program { db: fixture.db, files };
    assert_eq!(program.names(&idle.callers), ["top", "middle"]);
    assert_eq!(program.names(&idle.affected.unwrap()), ["leaf"]);
    assert_eq!(program.names(&keeps.affected.unwrap()), ["top", "middle", "leaf"]);
}

#[test]
fn an_edit_that_makes_a_field_an_owner_affects_whoever_frees_the_struct() {
    let header =
        "%struct.table = type { i64, ptr }\ndeclare void @free(ptr)\ndeclare ptr @malloc(i64)\n";
    let drop = "
        define void @drop(ptr %t) {
          %count = getelementptr %struct.table, ptr %t, i32 0, i32 0
          store i64 0, ptr %count
          call void @free(ptr %t)
          ret void
        }";
    let init = "
        define void @init(ptr %t) {
          %bins = getelementptr %struct.table, ptr %t, i32 0, i32 1
          store ptr null, ptr %bins
          ret void
        }";
    let texts = [drop, init].map(|text| format!("{header}{text}"));
    let Program { db, files } = Program::new(&[("a.ll", &texts[0]), ("b.ll", &texts[1])]);
    let drop = db.read().functions(files[0]).unwrap()[0];
    let mut fixture = Fixture { db, file: files[1] };
    fixture.db.track_changes(files[0]).unwrap();
    assert_eq!(fixture.db.read().findings(drop, Severity::Warning).unwrap(), []);

    let refill =
        "%old = load ptr, ptr %bins call void @free(ptr %old) %m = call ptr @malloc(i64 8)";
    let change = fixture.replace("store ptr null", &format!("{refill} store ptr %m"));
    assert_eq!((change.callers, change.affected), (vec![drop], Some(vec![drop])));
    let findings = fixture.db.read().findings(drop, Severity::Warning).unwrap();
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.code)), [Code::MemoryLeak]);
}

#[test]
fn closing_or_relinking_a_file_takes_its_definitions_away() {
    let mut program = Program::new(&CHAIN);
    let top = program.function(0, "top");
    let why = |program: &Program| program.db.read().escapes(top).unwrap().remove(0).why;
    assert_eq!(why(&program), None);
    program.db.link(&program.files[2..]).unwrap();
    assert!(why(&program).unwrap().ends_with("whose body is not in these files"));
    program.db.link(&program.files).unwrap();
    assert_eq!(why(&program), None);
    program.db.close(program.files[1]);
    assert!(why(&program).is_some());
}

#[test]
fn a_file_without_a_descriptor_can_be_saved_over_itself() {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..100).map(|nth| folder.path().join(format!("{nth}.ll"))).collect();
    for path in &paths {
        std::fs::write(path, [CHAIN[0].1, CHAIN[1].1].concat()).unwrap();
    }
    let mut db = Database::new();
    let files: Vec<_> = db.open_all(&paths).into_iter().map(Result::unwrap).collect();
    let mut fixture = Fixture { db, file: files[0] };
    for (&file, path) in files.iter().zip(&paths) {
        fixture.file = file;
        fixture.replace("@top", "@a_longer_name");
        fixture.db.read().save_file(file, path).unwrap();
        assert_eq!(fixture.text(), std::fs::read_to_string(path).unwrap());
    }
}

const FILES: usize = 3;
const NAMES: usize = 5;

/// The function `@f{name}` of one file.
#[derive(Clone, Debug)]
struct Definition {
    linkage: &'static str,
    statements: Vec<Statement>,
}

#[derive(Clone, Debug)]
enum Statement {
    Plain(&'static str),
    Call { name: usize, argument: &'static str },
}

/// For each file, each name's definition.
type Model = Vec<Vec<Option<Definition>>>;

#[derive(Clone, Debug)]
enum Step {
    Define {
        file: usize,
        name: usize,
        definition: Option<Definition>,
    },
    /// Changes a body and keeps its header.
    Rewrite {
        nth: usize,
        statements: Vec<Statement>,
    },
    Evict,
}

fn statements() -> impl Strategy<Value = Vec<Statement>> + Clone {
    const PLAIN: &[&str] = &[
        "store i32 1, ptr %p",
        "store ptr %p, ptr @g",
        "call void @free(ptr %p)",
        "%v = load i32, ptr %p\n  call void @use(i32 %v)",
        "%v = load i32, ptr %x\n  call void @use(i32 %v)",
    ];
    let call = (0..NAMES, select(&["%p", "%x"][..]));
    let call = call.prop_map(|(name, argument)| Statement::Call { name, argument });
    vec(prop_oneof![select(PLAIN).prop_map(Statement::Plain), call], 0..4)
}

fn definitions() -> impl Strategy<Value = Option<Definition>> + Clone {
    let linkage = select(&["", "", "", "internal", "weak", "linkonce_odr"][..]);
    let definition = (linkage, statements())
        .prop_map(|(linkage, statements)| Some(Definition { linkage, statements }));
    prop_oneof![Just(None), definition]
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let define = (0..FILES, 0..NAMES, definitions())
        .prop_map(|(file, name, definition)| Step::Define { file, name, definition });
    let rewrite = (any::<usize>(), statements())
        .prop_map(|(nth, statements)| Step::Rewrite { nth, statements });
    vec(prop_oneof![2 => define, 4 => rewrite, 1 => Just(Step::Evict)], 1..7)
}

fn print(definitions: &[Option<Definition>]) -> String {
    let mut text = "declare void @free(ptr)\ndeclare void @use(i32)\n".to_owned();
    for (name, definition) in definitions.iter().enumerate() {
        let Some(Definition { linkage, statements }) = definition else {
            text += &format!("declare void @f{name}(ptr)\n");
            continue;
        };
        text += &format!("define {linkage} void @f{name}(ptr %p) {{\n  %x = alloca i32\n");
        for (nth, statement) in statements.iter().enumerate() {
            text += &match statement {
                Statement::Plain(code) => {
                    format!("  {}\n", code.replace("%v", &format!("%v{nth}")))
                }
                Statement::Call { name, argument } => {
                    format!("  call void @f{name}(ptr {argument})\n")
                }
            };
        }
        text += "  ret void\n}\n";
    }
    text
}

fn build(model: &Model, order: [usize; FILES]) -> Program {
    let texts = order.map(|nth| (format!("{nth}.ll"), print(&model[nth])));
    let mut db = Database::new();
    db.add_lint(CallsOut);
    let files = texts.map(|(name, text)| db.add_text(&name, &text).unwrap());
    db.link(&files).unwrap();
    Program { db, files: files.into() }
}

struct Answers {
    whole: String,
    /// What [`irdb::Change::affected`] vouches for.
    unplaced: String,
}

/// By file and function.
fn answers(program: &mut Program, retention: Retention) -> BTreeMap<(String, String), Answers> {
    let of_file = |&file| program.db.read().functions(file).unwrap();
    let functions: Vec<_> = program.files.iter().flat_map(of_file).collect();
    let job = |reader: &irdb::Snapshot, id: FunctionId| {
        let findings = reader.findings(id, Severity::Note)?;
        let escapes = reader.escapes(id)?;
        let codes = Vec::from_iter(findings.iter().map(|finding| finding.code));
        let verdicts = Vec::from_iter(escapes.iter().map(|row| row.escapes));
        let neighbours = reader.get::<Neighbours>(id)?;
        let answers = Answers {
            whole: format!("{findings:?} {escapes:?} {:?} {neighbours}", reader.calls(id)?),
            unplaced: format!("{codes:?} {verdicts:?}"),
        };
        Ok((key(reader, id), answers))
    };
    let mut all = BTreeMap::new();
    let sink = |_, (key, answers)| {
        all.insert(key, answers);
        Ok::<(), irdb::Error>(())
    };
    program.db.sweep_bottom_up(&functions, retention, job, sink).unwrap();
    all
}

fn key(reader: &irdb::Snapshot, id: FunctionId) -> (String, String) {
    (reader.file_name(id.file()).unwrap().into(), reader.function_info(id).unwrap().name)
}

/// Returns the file whose text may now differ.
fn apply(model: &mut Model, step: Step) -> Option<usize> {
    match step {
        Step::Define { file, name, definition } => {
            model[file][name] = definition;
            Some(file)
        }
        Step::Rewrite { nth, statements } => {
            let file = nth % FILES;
            let mut defined: Vec<_> = model[file].iter_mut().flatten().collect();
            let nth = (nth / FILES).checked_rem(defined.len())?;
            defined[nth].statements = statements;
            Some(file)
        }
        Step::Evict => None,
    }
}

fn check_steps(mut model: Model, steps: Vec<Step>) {
    let mut program = build(&model, [0, 1, 2]);
    for &file in &program.files {
        program.db.track_changes(file).unwrap();
    }
    let mut before = answers(&mut program, Retention::Keep);
    for step in steps {
        let old_model = model.clone();
        let Some(file) = apply(&mut model, step) else {
            program.db.set_budget(0);
            program.db.set_budget(Database::DEFAULT_BUDGET);
            continue;
        };
        // Only the stretch that differs is edited. The texts are ASCII.
        let (old, new) = (print(&old_model[file]), print(&model[file]));
        let start = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let ends = old[start..].bytes().rev().zip(new[start..].bytes().rev());
        let kept = ends.take_while(|(a, b)| a == b).count();
        let range = position(&old, start)..position(&old, old.len() - kept);
        let change = program.db.edit(program.files[file], range, &new[start..new.len() - kept]);
        let affected = change.unwrap().affected.unwrap();
        let affected: Vec<_> = affected.iter().map(|&id| key(&program.db.read(), id)).collect();

        let after = answers(&mut program, Retention::Keep);
        let fresh = answers(&mut build(&model, [2, 0, 1]), Retention::Discard);
        assert!(after.keys().eq(fresh.keys()));
        for (key, answers) in &after {
            assert_eq!(answers.whole, fresh[key].whole, "{key:?}");
            if !affected.contains(key) {
                assert_eq!(answers.unplaced, before[key].unplaced, "{key:?} is not listed");
            }
        }
        before = after;
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_edited_program_answers_as_a_new_one(
        model in vec(vec(definitions(), NAMES), FILES),
        steps in steps(),
    ) {
        check_steps(model, steps);
    }
}

/// `@drop` is the same in every file. `@wrap` has the same text too, but calls each file's own `@hook`.
fn with_inline_copies(name: &str, hook: &str) -> String {
    format!(
        "declare void @free(ptr)
        define linkonce_odr void @drop(ptr %p) {{ call void @free(ptr %p) ret void }}
        define linkonce_odr void @drop_twice(ptr %p) {{ call void @drop(ptr %p) call void @drop(ptr %p) ret void }}
        define internal void @hook(ptr %p) {{ {hook} ret void }}
        define linkonce_odr void @wrap(ptr %p) {{ call void @hook(ptr %p) ret void }}
        define i8 @drops_{name}(ptr %p) {{ call void @drop(ptr %p) %v = load i8, ptr %p ret i8 %v }}
        define i8 @wraps_{name}(ptr %p) {{ call void @wrap(ptr %p) %v = load i8, ptr %p ret i8 %v }}"
    )
}

#[test]
fn copies_of_an_inline_function_are_analysed_once_if_they_do_the_same() {
    let mut db = Database::new();
    let first = db.add_text("a.ll", &with_inline_copies("a", "")).unwrap();
    let second = db.add_text("b.ll", &with_inline_copies("b", "call void @free(ptr %p)")).unwrap();
    db.link(&[first, second]).unwrap();
    let flagged = |db: &mut Database| {
        let found = db.functions_with_findings(&[first, second], irdb::Severity::Warning, |_| {});
        Vec::from_iter(
            found.unwrap().into_iter().map(|it| db.read().function_info(it).unwrap().name),
        )
    };
    assert_eq!(flagged(&mut db), ["drop_twice", "drops_a", "drop_twice", "drops_b", "wraps_b"]);

    // The copy that stood for both no longer frees.
    db.set_text(first, &with_inline_copies("a", "").replace("call void @free(ptr %p)", ""))
        .unwrap();
    assert_eq!(flagged(&mut db), ["drop_twice", "drops_b", "wraps_b"]);

    let mut db = Database::new();
    let text = "define internal void @own() { ret void }
        define linkonce_odr i8 @inline(ptr %p) { %v = load i8, ptr %p ret i8 %v }";
    let files = ["a.ll", "b.ll", "c.ll"].map(|name| db.add_text(name, text).unwrap());
    db.link(&files).unwrap();
    assert_eq!(db.functions_with_findings(&files, irdb::Severity::Note, |_| {}).unwrap(), []);
    assert_eq!(db.statistics().analysed, 3 + 1);
}
