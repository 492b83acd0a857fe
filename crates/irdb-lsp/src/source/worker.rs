//! The thread that owns the build's database.
//!
//! It has a database and a pool of its own, so that a rebuild holds up no edit of an open document,
//! and no edit cancels its work.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use crossbeam_channel::{Receiver, Sender};
use irdb::Severity;
use irdb_driver::words::counted;
use irdb_project::watcher::Settled;
use lsp_server::RequestId;
use lsp_types::{Hover, Location};

use super::build::Build;
use super::line;
use super::marks::Place;
use super::survey::{Progress, Survey};
use crate::client::Client;
use crate::guard::{Stop, catch_panic};

pub enum Order {
    Load(Settled),
    Open { path: PathBuf, text: String },
    Save { path: PathBuf, text: String },
    Close { path: PathBuf },
    Explain { id: RequestId, places: Vec<Place>, stop: Stop },
    Locate { id: RequestId, places: Vec<Place>, stop: Stop },
}

pub enum News {
    Surveyed { path: PathBuf, progress: Progress },
    Explained { id: RequestId, hover: Result<Option<Hover>, Fault> },
    Located { id: RequestId, locations: Result<Vec<Location>, Fault> },
    Log(String),
    Warning(String),
}

pub enum Fault {
    /// A build is writing the IR. The watcher will say when it is done.
    Rebuilding,
    /// The request was cancelled, or its document closed.
    Unwanted,
    Other(String),
}

pub struct Worker {
    build: Build,
    client: Client,
    listener: Sender<News>,
    open: BTreeSet<PathBuf>,
    /// Whether the database has the files as the watcher last saw them.
    is_loaded: bool,
    /// Why the last load ended halfway. A survey would miss findings then.
    load_failure: Option<String>,
    /// The source files whose survey has yet to start.
    waiting: BTreeSet<PathBuf>,
    surveys: VecDeque<Survey>,
}

fn guarded<T>(work: impl FnOnce() -> irdb::Result<T>) -> Result<T, Fault> {
    match catch_panic(work) {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(irdb::Error::Cancelled)) => Err(Fault::Unwanted),
        Ok(Err(error)) if is_from_rebuild(&error) => Err(Fault::Rebuilding),
        Ok(Err(error)) => Err(Fault::Other(error.to_string())),
        Err(panic) => Err(Fault::Other(panic.to_string())),
    }
}

fn is_from_rebuild(error: &irdb::Error) -> bool {
    match error {
        irdb::Error::FileChanged { .. } => true,
        irdb::Error::Read { source, .. } => source.kind() == std::io::ErrorKind::NotFound,
        _ => false,
    }
}

impl Worker {
    pub fn new(build: Build, client: Client, listener: Sender<News>) -> Worker {
        Worker {
            build,
            client,
            listener,
            open: BTreeSet::new(),
            is_loaded: false,
            load_failure: None,
            waiting: BTreeSet::new(),
            surveys: VecDeque::new(),
        }
    }

    pub fn run(mut self, orders: &Receiver<Order>, pool: &rayon::ThreadPool) {
        loop {
            if self.has_work() && orders.is_empty() {
                pool.install(|| self.step());
                continue;
            }
            let Ok(order) = orders.recv() else { return };
            pool.install(|| self.obey(order));
        }
    }

    fn has_work(&self) -> bool {
        self.is_loaded && !(self.waiting.is_empty() && self.surveys.is_empty())
    }

    fn tell(&self, news: News) {
        _ = self.listener.send(news);
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Load(settled) => self.load(&settled),
            Order::Open { path, text } => {
                self.build.versions.remember(&path, text);
                self.open.insert(path.clone());
                self.survey_again(path);
            }
            Order::Save { path, text } => {
                if self.build.versions.remember(&path, text) {
                    self.survey_again(path);
                }
            }
            Order::Close { path } => {
                self.build.versions.close(&path);
                self.open.remove(&path);
                self.waiting.remove(&path);
                self.surveys.retain(|survey| survey.path != path);
            }
            Order::Explain { id, places, stop } => {
                let markup = self.client.hovers;
                let hover = guarded(|| line::reasons(&mut self.build, &places, markup, &stop));
                self.tell(News::Explained { id, hover });
                self.build.db.enforce_budget();
            }
            Order::Locate { id, places, stop } => {
                let encoding = self.client.encoding;
                let locations =
                    guarded(|| line::locations(&mut self.build, &places, encoding, &stop));
                self.tell(News::Located { id, locations });
                self.build.db.enforce_budget();
            }
        }
    }

    fn survey_again(&mut self, path: PathBuf) {
        self.surveys.retain(|survey| survey.path != path);
        self.waiting.insert(path);
    }

    fn load(&mut self, settled: &Settled) {
        self.surveys.clear();
        self.waiting = self.open.clone();
        self.build.db.reset_statistics();
        let loaded = guarded(|| Ok(self.build.load(settled)));
        self.is_loaded = settled.still_holds();
        if !self.is_loaded {
            return;
        }
        self.load_failure = None;
        match loaded {
            Ok(errors) => {
                for error in errors {
                    self.tell(News::Warning(error.to_string()));
                }
            }
            Err(Fault::Other(why)) => self.load_failure = Some(why),
            Err(Fault::Rebuilding | Fault::Unwanted) => {}
        }
        let files = counted(self.build.file_count(), "file");
        self.tell(News::Log(format!("{files} of IR, {} new or written", settled.written.len())));
    }

    /// Does a little of the surveys. Every file gets its hints before any gets its findings.
    fn step(&mut self) {
        if let Some(path) = self.waiting.pop_first() {
            if let Some(why) = &self.load_failure {
                return self.give_up(path, Fault::Other(why.clone()));
            }
            match guarded(|| Survey::start(&mut self.build, &path)) {
                Ok(survey) => self.surveys.push_back(survey),
                Err(fault) => self.give_up(path, fault),
            }
            return;
        }
        let nth = self.surveys.iter().position(Survey::owes_hints).unwrap_or(0);
        let Some(mut survey) = self.surveys.remove(nth) else { return };
        let least = if self.client.wants_notes { Severity::Note } else { Severity::Warning };
        let path = survey.path.clone();
        let progress = match guarded(|| survey.advance(&mut self.build, least)) {
            Ok(progress) => progress,
            Err(fault) => return self.give_up(path, fault),
        };
        if !matches!(progress, Progress::Findings(_)) {
            self.surveys.push_back(survey);
        } else if self.surveys.is_empty() {
            let statistics = self.build.db.statistics();
            let functions = counted(statistics.functions, "function");
            self.tell(News::Log(format!("analysed {} of {functions}", statistics.analysed)));
        }
        if !matches!(progress, Progress::Working) {
            self.tell(News::Surveyed { path, progress });
        }
    }

    fn give_up(&mut self, path: PathBuf, fault: Fault) {
        let Fault::Other(why) = fault else {
            self.is_loaded = false;
            return;
        };
        self.tell(News::Warning(format!("{}: {why}", path.display())));
        let no_hints = Progress::Hints { hints: Vec::new(), is_out_of_date: false };
        for progress in [no_hints, Progress::Failed(why)] {
            self.tell(News::Surveyed { path: path.clone(), progress });
        }
    }
}
