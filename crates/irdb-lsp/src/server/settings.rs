//! Follows `irdb.toml` and its baseline.
//!
//! A nearer `irdb.toml` may appear in any folder above the project. Looking at those few paths now
//! and then costs less than watching their folders.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use irdb::settings::{Config, Triage};
use irdb::{Database, Severity};
use irdb_project::Stamp;
use irdb_project::watcher::resolved;

use super::Server;

const INTERVAL: Duration = Duration::from_millis(500);

pub struct Settings {
    /// The last that could be read.
    pub triage: Arc<Triage>,
    /// Where the search for `irdb.toml` starts. Without a workspace, the first document says.
    start: Option<PathBuf>,
    /// The file that `--config` names.
    named: Option<PathBuf>,
    least: Severity,
    /// The baseline that was last named, whether or not it could be read.
    baseline: Option<PathBuf>,
    /// The files that existed at the last look.
    seen: Option<Vec<(PathBuf, Stamp)>>,
    next_look: Instant,
}

impl Settings {
    pub fn new(
        start: Option<PathBuf>,
        named: Option<PathBuf>,
        least: Severity,
    ) -> irdb::Result<Settings> {
        Ok(Settings {
            triage: Arc::new(Triage::new(&Config::default(), least)?),
            start,
            named,
            least,
            baseline: None,
            seen: None,
            next_look: Instant::now(),
        })
    }

    pub fn start_from(&mut self, path: Option<PathBuf>) {
        self.start = self.start.take().or(path);
    }

    pub fn alarm(&self) -> Option<Instant> {
        (self.start.is_some() || self.named.is_some()).then_some(self.next_look)
    }

    fn look(&self) -> Vec<(PathBuf, Stamp)> {
        let mut paths = Vec::from_iter(self.named.clone());
        if let (None, Some(start)) = (&self.named, &self.start) {
            paths.extend(resolved(start).ancestors().map(|folder| folder.join(Config::FILE_NAME)));
        }
        paths.extend(self.baseline.clone());
        paths.into_iter().filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp))).collect()
    }

    /// `None` unless it is time to look, and some file has changed.
    fn read_if_changed(&mut self, db: &Database) -> Option<irdb::Result<Triage>> {
        self.alarm().filter(|&due| due <= Instant::now())?;
        self.next_look = Instant::now() + INTERVAL;
        let before = self.seen.replace(self.look());
        (before != self.seen).then(|| self.read(db))
    }

    fn read(&mut self, db: &Database) -> irdb::Result<Triage> {
        let config = Config::find(self.start.clone().unwrap_or_default(), self.named.as_deref())?;
        if self.baseline.as_deref() != config.baseline() {
            // Each file is looked at before it is read, so that no change is missed.
            self.baseline = config.baseline().map(PathBuf::from);
            self.seen = Some(self.look());
            return self.read(db);
        }
        config.check_codes(&db.read().codes())?;
        Triage::new(&config, self.least)
    }
}

impl Server {
    /// Settings that cannot be read leave the last ones in force.
    pub(super) fn follow_settings(&mut self) {
        let Some(read) = self.settings.read_if_changed(&self.db) else { return };
        let mistake = read.and_then(|triage| self.apply_settings(triage)).err();
        let mistake = mistake.map(|error| error.to_string());
        if let Some(why) = &mistake {
            self.out.warn(why);
        }
        if let Some(sources) = &mut self.sources {
            sources.set_settings_mistake(mistake);
        }
    }

    fn apply_settings(&mut self, triage: Triage) -> irdb::Result<()> {
        self.interrupt();
        self.db.configure(triage.config())?;
        self.settings.triage = Arc::new(triage);
        if let Some(sources) = &mut self.sources {
            sources.configure(&self.settings.triage);
        }
        self.recheck_all()
    }
}
