//! Results on disk, through restarts, edits, moves and damage.

use std::fs;
use std::path::{Path, PathBuf};

use expect_test::expect;
use fastrand::Rng;
use irdb::{Cache, Code, Database, FileId, Function, Lint, Model, Report, Severity};

use crate::summaries::{FILES, FUNCTIONS, Holders, OPCODES, Program, built_in, definition};
use crate::support::*;

/// A folder of IR, and a cache beside it.
struct Workspace {
    folder: tempfile::TempDir,
    checkout: String,
}

impl Workspace {
    fn new() -> Workspace {
        Workspace { folder: tempfile::tempdir().unwrap(), checkout: "first".into() }
    }

    fn path(&self, file: usize) -> PathBuf {
        self.folder.path().join(&self.checkout).join(format!("{file}.ll"))
    }

    fn write(&self, file: usize, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    fn cache_folder(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    fn database(&self) -> Database {
        let mut db = Database::new();
        db.set_cache(Cache::open(self.cache_folder()).unwrap());
        db
    }

    fn open(&self, db: &mut Database, files: usize) -> Vec<FileId> {
        let paths: Vec<_> = (0..files).map(|file| self.path(file)).collect();
        db.open_program(&paths).into_iter().map(Result::unwrap).collect()
    }

    /// One run of a check: the functions with findings, and how many were lowered.
    fn check(&self, mut db: Database, files: usize) -> String {
        let files = self.open(&mut db, files);
        let flagged = db.functions_with_findings(&files, Severity::Warning, |_| {}).unwrap();
        let names = flagged.iter().map(|&it| db.read().function_info(it).unwrap().name);
        let said = format!("{:?}, {} lowered", Vec::from_iter(names), db.statistics().analysed);
        db.save_cache();
        said
    }
}

fn damage(cache: &Path, rng: &mut Rng) {
    let path = cache.join("irdb-results.sqlite");
    let Ok(mut bytes) = fs::read(&path) else { return };
    for _ in 0..rng.usize(1..20) {
        let at = rng.usize(..bytes.len().max(1));
        bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 0x55);
    }
    if rng.u8(..4) == 0 {
        bytes.truncate(bytes.len() / 2);
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn answers_stay_right_through_restarts_moves_and_damage() {
    let mut runs_without_lowering = 0;
    // `IRDB_SEEDS` asks for a longer search.
    let seeds = std::env::var("IRDB_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let mut program = Program((0..FUNCTIONS).map(|_| definition(&mut rng)).collect());
        let mut workspace = Workspace::new();
        let mut open: Option<(Database, Vec<FileId>)> = None;
        for step in 0..12 {
            for _ in 0..rng.usize(..3) {
                program.0[rng.usize(..FUNCTIONS)] = definition(&mut rng);
            }
            let count = if rng.u8(..6) == 0 { FILES - 1 } else { FILES };
            let kept = open.take().filter(|(_, files)| files.len() == count && rng.u8(..3) == 0);
            if kept.is_none() {
                match rng.u8(..8) {
                    0 => workspace.checkout = format!("moved{step}"),
                    1 | 2 => damage(&workspace.cache_folder(), &mut rng),
                    _ => {}
                }
            }
            (0..FILES).for_each(|file| workspace.write(file, &program.text(file)));

            let reloaded = kept.and_then(|(mut db, files)| {
                db.reload_all(&files).iter().all(Result::is_ok).then_some((db, files))
            });
            let (mut db, files) = reloaded.unwrap_or_else(|| {
                let cache = Cache::open(workspace.cache_folder()).unwrap();
                let mut db = Database::new();
                db.set_cache(if rng.u8(..4) == 0 { cache.with_verification() } else { cache });
                db.set_budget([0, 50_000, 1 << 30][rng.usize(..3)]);
                let files = workspace.open(&mut db, count);
                (db, files)
            });
            let mut fresh = Database::new();
            let fresh_files = workspace.open(&mut fresh, count);

            let flagged = |db: &mut Database, files: &[FileId]| {
                let found = db.functions_with_findings(files, Severity::Note, |_| {}).unwrap();
                Vec::from_iter(found.into_iter().map(|it| db.read().function_info(it).unwrap()))
            };
            let place = format!("seed {seed}, step {step}");
            assert_eq!(flagged(&mut db, &files), flagged(&mut fresh, &fresh_files), "{place}");
            runs_without_lowering += usize::from(db.statistics().analysed == 0);
            for nth in (0..FUNCTIONS).filter(|&nth| program.0[nth].is_some() && nth % FILES < count)
            {
                let summary = |db: &Database, files: &[FileId], opcode| {
                    let function = db.read().function_named(files[nth % FILES], &format!("f{nth}"));
                    db.read().summary(&Holders(opcode), function.unwrap().unwrap()).unwrap()
                };
                if let Some(&opcode) = OPCODES.get(rng.usize(..4)) {
                    let expected = summary(&fresh, &fresh_files, opcode);
                    assert_eq!(summary(&db, &files, opcode), expected, "{place}");
                }
                if rng.bool() {
                    let expected = built_in(&fresh.read(), &fresh_files, nth);
                    assert_eq!(built_in(&db.read(), &files, nth), expected, "{place}");
                }
            }
            assert_eq!(db.cache_mismatches(), 0, "{place}");
            if rng.u8(..8) > 0 {
                db.save_cache();
            }
            open = Some((db, files));
        }
    }
    assert!(runs_without_lowering > seeds as usize / 2, "{runs_without_lowering}");
}

const CALLER: &str = "
    declare void @middle(ptr)
    define i8 @caller(ptr %p) { call void @middle(ptr %p) %v = load i8, ptr %p ret i8 %v }
    define void @apart() { ret void }";
const MIDDLE: &str = "
    declare void @last(ptr)
    define void @middle(ptr %p) { call void @last(ptr %p) ret void }";
const LAST: &str = "
    declare void @free(ptr)
    define void @last(ptr %p) { ret void }
    define void @beside() { ret void }";

fn chain() -> Workspace {
    let workspace = Workspace::new();
    for (file, text) in [CALLER, MIDDLE, LAST].into_iter().enumerate() {
        workspace.write(file, text);
    }
    workspace
}

#[test]
fn a_later_run_lowers_only_what_an_edit_affects() {
    let workspace = chain();
    let mut runs = String::new();
    let mut run = |name: &str, files| {
        runs += &format!("{name}: {}\n", workspace.check(workspace.database(), files));
    };
    run("first", 3);
    run("unchanged", 3);
    workspace.write(2, &format!("; a comment\n\n{LAST}"));
    run("moved lines", 3);
    workspace.write(2, &LAST.replace("%p) { ret", "%p) { add i8 1, 2 ret"));
    run("same summary", 3);
    workspace.write(2, &LAST.replace("%p) { ret", "%p) { call void @free(ptr %p) ret"));
    run("frees", 3);
    run("file gone", 2);
    run("file back", 3);
    expect![[r#"
        first: [], 5 lowered
        unchanged: [], 0 lowered
        moved lines: [], 0 lowered
        same summary: [], 1 lowered
        frees: ["caller"], 3 lowered
        file gone: [], 2 lowered
        file back: ["caller"], 4 lowered
    "#]]
    .assert_eq(&runs);
}

#[test]
fn a_users_summary_is_kept() {
    let workspace = chain();
    let mut logs = Vec::new();
    for _ in 0..2 {
        let mut db = workspace.database();
        let files = workspace.open(&mut db, 3);
        let log = QueryLog::of(&mut db);
        let caller = db.read().functions(files[0]).unwrap()[0];
        assert_eq!(db.read().summary(&Holders("load"), caller).unwrap().len(), 1);
        assert!(db.save_cache());
        logs.push(log.take().matches("holders").count());
    }
    assert_eq!(logs, [3, 0]);
}

#[test]
fn other_settings_get_no_results() {
    struct Named(&'static str);
    impl Lint for Named {
        fn code(&self) -> Code {
            Code::lint("named", Severity::Warning, "It has that name.")
        }

        fn check(&self, function: Function<'_>, report: &mut Report) {
            if function.name() == self.0 {
                report.add(function, "here");
            }
        }
    }
    let workspace = chain();
    let check = |set_up: &dyn Fn(&mut Database)| {
        let mut db = workspace.database();
        set_up(&mut db);
        workspace.check(db, 3)
    };
    assert_eq!(check(&|_| {}), "[], 5 lowered");
    assert_eq!(
        check(&|db| db.add_model("last", Model::new().frees(0))),
        r#"["caller"], 5 lowered"#
    );
    assert_eq!(check(&|db| db.add_lint(Named("last"))), r#"["last"], 5 lowered"#);
    assert_eq!(check(&|db| db.add_lint(Named("apart"))), r#"["apart"], 5 lowered"#);
    assert_eq!(check(&|_| {}), "[], 0 lowered");

    let mut db = Database::new();
    db.set_cache(Cache::open(workspace.cache_folder()).unwrap().with_build("another"));
    assert_eq!(workspace.check(db, 3), "[], 5 lowered");
}

#[test]
fn verification_notices_an_analysis_that_is_not_pure() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    static RUNS: AtomicU32 = AtomicU32::new(0);
    #[derive(Clone, Hash)]
    struct Impure;
    impl irdb::Summary for Impure {
        const NAME: &'static str = "impure";
        const VERSION: u32 = 1;
        type Value = u32;

        fn initial(&self) -> u32 {
            0
        }

        fn compute(&self, _: Function<'_>, _: &irdb::Callees<'_, u32>) -> u32 {
            RUNS.fetch_add(1, Relaxed)
        }
    }
    let workspace = chain();
    let mut mismatches = Vec::new();
    for _ in 0..2 {
        let mut db = Database::new();
        db.set_cache(Cache::open(workspace.cache_folder()).unwrap().with_verification());
        let files = workspace.open(&mut db, 3);
        let last = db.read().functions(files[2]).unwrap()[0];
        db.read().summary(&Impure, last).unwrap();
        db.save_cache();
        mismatches.push(db.cache_mismatches());
    }
    assert_eq!(mismatches, [0, 1]);
}
