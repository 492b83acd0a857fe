//! The one place where a tool's databases come from.

use std::sync::Arc;

use irdb::{Database, Language};

type Hook = dyn Fn(&mut Database) + Send + Sync;

/// What a tool adds to each database, such as its dialects, lints and models. The default adds nothing.
///
/// It may run several times: `diff` has a database for each build, and the server has one for the
/// open documents and one for the build.
#[derive(Clone, Default)]
pub struct Setup(Option<Arc<Hook>>);

impl Setup {
    /// `hook` is given each new database before any file is opened in it.
    pub fn new(hook: impl Fn(&mut Database) + Send + Sync + 'static) -> Setup {
        Setup(Some(Arc::new(hook)))
    }

    /// The IRs that its databases read.
    pub fn languages(&self) -> Vec<Language> {
        self.database(Database::DEFAULT_BUDGET).languages().into()
    }

    /// A new database that caches up to `budget` bytes of results.
    pub fn database(&self, budget: usize) -> Database {
        let mut db = Database::new();
        db.set_budget(budget);
        if let Some(hook) = &self.0 {
            hook(&mut db);
        }
        db
    }
}
