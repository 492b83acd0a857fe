//! The main thread's end of one stream of IR: where it comes from, and the worker that reads it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::spawn;

use crossbeam_channel::{Sender, unbounded};
use irdb::settings::Triage;
use irdb_driver::{Failure, Options};
use irdb_project::watcher::{Root, Watcher, resolved};
use irdb_project::{Mode, Project, Settings};

use super::build::Build;
use super::feed::{self, Builder, Delivery};
use super::history::History;
use super::worker::{News, Order, Role, Worker};
use crate::client::{Client, SourceOptions};

/// Its threads last as long as the process.
pub struct Pipeline {
    pub role: Role,
    orders: Sender<Order>,
    /// Starts a build, by its number. `None` if the user builds.
    builds: Option<Sender<u64>>,
    /// The numbers of the last build that was asked for, and of the last that has ended.
    requested: u64,
    built: u64,
    pub is_checking: bool,
    /// Counts deliveries and changes of settings, so that the worker's news of an earlier one is known for that.
    round: u64,
    pub problems: Vec<String>,
}

/// What every pipeline is made from.
pub struct Factory<'a> {
    pub given: &'a SourceOptions,
    pub options: &'a Options,
    pub client: Client,
    pub triage: &'a Triage,
    pub listener: Sender<News>,
}

/// Each thread has a pool of its own, so that none waits behind another's compilers or analyses.
fn pool() -> Result<rayon::ThreadPool, Failure> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
    builder.build().map_err(crate::broken)
}

impl Factory<'_> {
    /// One pipeline for the IR that the option `ir` names, or two for a project. The first gives
    /// the findings, and the last the hints.
    pub(super) fn start(&self) -> Result<Vec<Pipeline>, Failure> {
        let Some(project) = &self.given.project else { return Ok(vec![self.following_ir()?]) };
        let manifest = self.given.workspace.join(project);
        let memory = self.options.memory;
        let findings = self.building(&manifest, Role::Findings, Mode::Unoptimized, memory / 2)?;
        let hints = self.building(&manifest, Role::Hints, Mode::Release, memory / 4)?;
        let listener = self.listener.clone();
        spawn(move || feed::follow_sources(&manifest, &listener));
        // The watcher asks for the first build, once it can see every later change.
        Ok(vec![findings, hints])
    }

    fn following_ir(&self) -> Result<Pipeline, Failure> {
        let paths: Vec<_> = self.given.ir.iter().map(|it| self.given.workspace.join(it)).collect();
        let languages = self.options.setup.languages();
        let root = |path| Root::Input(path, languages.clone());
        let watcher = Watcher::new(paths.iter().cloned().map(root).collect())?;
        let (folder, listener) = (resolved(&self.given.workspace), self.listener.clone());
        spawn(move || feed::follow_ir(&paths, &folder, watcher, &listener));
        let pipeline = self.reading(Role::Both, self.options.memory / 2, None)?;
        Ok(Pipeline { is_checking: true, ..pipeline })
    }

    fn building(
        &self,
        manifest: &Path,
        role: Role,
        mode: Mode,
        budget: usize,
    ) -> Result<Pipeline, Failure> {
        let settings = Settings { mode, ..self.given.settings.clone() };
        let project = Project::at(manifest).ok().flatten().filter(|_| role == Role::Findings);
        let folder = project.and_then(|project| project.build_folder(&settings).ok());
        let pipeline = self.reading(role, budget, folder.map(|it| it.join("findings.json")))?;

        let (builds, requests) = unbounded();
        let listener = self.listener.clone();
        let (builder, pool) =
            (Builder { manifest: manifest.into(), settings, role, listener }, pool()?);
        spawn(move || builder.run(&requests, &pool));
        Ok(Pipeline { builds: Some(builds), ..pipeline })
    }

    /// `history` is the file that keeps findings between runs.
    fn reading(
        &self,
        role: Role,
        budget: usize,
        history: Option<PathBuf>,
    ) -> Result<Pipeline, Failure> {
        let (orders, inbox) = unbounded();
        let mut db = self.options.setup.database(budget);
        match self.given.cache.open(true) {
            Ok(Some(cache)) => db.set_cache(cache),
            Ok(None) => {}
            Err(error) => _ = self.listener.send(News::Log(format!("no cache: {error}"))),
        }
        let build = Build::new(self.given.workspace.clone(), db, self.triage.restarted());
        let history = History::new(history);
        let worker = Worker::new(role, build, history, self.client, self.listener.clone());
        let pool = pool()?;
        spawn(move || worker.run(&inbox, &pool));
        Ok(Pipeline {
            role,
            orders,
            builds: None,
            requested: 0,
            built: 0,
            is_checking: false,
            round: 0,
            problems: Vec::new(),
        })
    }
}

impl Pipeline {
    pub fn order(&self, order: Order) {
        _ = self.orders.send(order);
    }

    pub fn build(&mut self) {
        if let Some(builds) = &self.builds {
            self.requested += 1;
            _ = builds.send(self.requested);
        }
    }

    pub fn is_building(&self) -> bool {
        self.built < self.requested || (self.role == Role::Findings && self.built == 0)
    }

    pub fn deliver(&mut self, delivery: Delivery) {
        self.round += 1;
        self.built = delivery.build;
        self.is_checking = true;
        self.problems = delivery.problems.clone();
        self.order(Order::Load { round: self.round, delivery });
    }

    /// Has the last delivery, if there was one, checked again under these settings.
    pub fn configure(&mut self, triage: Arc<Triage>) {
        if self.round > 0 {
            self.round += 1;
            self.is_checking = true;
        }
        self.order(Order::Configure { round: self.round, triage });
    }

    /// Returns whether that ends the work on the last delivery.
    pub fn finish(&mut self, round: u64, problems: Vec<String>) -> bool {
        if round != self.round {
            return false;
        }
        self.problems = problems;
        std::mem::take(&mut self.is_checking)
    }

    /// For when IR changed under the worker. If no build of ours did that, another must repair it.
    pub fn recover(&mut self, round: u64) {
        if round == self.round && !self.is_building() {
            self.build();
        }
    }
}
