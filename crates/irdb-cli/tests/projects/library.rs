//! The crates under the command, as a tool links them.

use irdb::{Database, Model};
use irdb_diff::Change;
use irdb_driver::{Options, Setup, parse};
use irdb_project::{OpenProject, Settings};

use crate::Project;
use crate::cargo::package;

#[test]
fn an_open_project_follows_its_sources() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]"));
    let settings = Settings { cache_dir: Some(project.cache()), ..Settings::default() };
    let mut db = Database::new();
    project.write("src/lib.rs", "pub fn one() {}");
    let mut open = OpenProject::new(project.root().join("Cargo.toml"), settings).unwrap();
    let mut next_round = || {
        open.wait_for_change().unwrap();
        let files = open.load(&mut db).unwrap().files;
        db.read().functions(files[0]).unwrap()
    };
    let first = next_round();
    project.write("src/lib.rs", "pub fn one() {} pub fn two() {}");
    let second = next_round();
    assert_eq!((first.len(), second.len()), (1, 2));
    assert!(second.contains(&first[0]));
}

#[test]
fn a_comparison_goes_by_the_setup() {
    let project = Project::new();
    let module = |body| format!("declare ptr @pool_get()\ndefine ptr @f() {{\n{body}\n}}\n");
    project.write("old.ll", module("ret ptr null"));
    project.write("new.ll", module("%p = call ptr @pool_get()\nret ptr %p"));
    let args = parse(["old.ll", "new.ll"].map(|name| project.root().join(name))).unwrap();
    let changes = |options: &Options| -> Vec<Change> {
        let comparison = irdb_diff::compare(&args, options).unwrap();
        comparison.changes.iter().map(|cost| cost.change).collect()
    };
    let mut options = Options::default();
    assert_eq!(changes(&options), []);
    options.setup = Setup::new(|db| db.add_model("pool_get", Model::new().allocates()));
    assert_eq!(changes(&options), [Change::Added]);
}
