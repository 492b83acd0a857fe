//! The thread that owns the build's database.
//!
//! It has a database and a pool of its own, so that a rebuild holds up no edit of an open document,
//! and no edit cancels its work.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use irdb::settings::Triage;
use irdb_driver::words::counted;
use lsp_server::RequestId;
use lsp_types::{Hover, Location};

use super::build::Build;
use super::feed::Delivery;
use super::history::History;
use super::line;
use super::marks::{Checked, Hints, Place, SourceFinding};
use super::survey::{Progress, Survey, Wants};
use crate::client::Client;
use crate::guard::{Stop, catch_panic};

/// What some IR is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A project's unoptimized build.
    Findings,
    /// Its optimized build.
    Hints,
    /// What the user has built.
    Both,
}

pub enum Order {
    Load { round: u64, delivery: Delivery },
    Configure { round: u64, triage: Arc<Triage> },
    Open { path: PathBuf, text: String },
    Save { path: PathBuf, text: String },
    Close { path: PathBuf },
    Explain { id: RequestId, places: Vec<Place>, stop: Stop },
    Locate { id: RequestId, places: Vec<Place>, stop: Stop },
}

pub enum News {
    SourcesChanged,
    Built {
        role: Role,
        delivery: Delivery,
    },
    /// The IR changed while it was being read.
    Interrupted {
        role: Role,
        round: u64,
    },
    /// Every survey is over.
    Finished {
        role: Role,
        round: u64,
        problems: Vec<String>,
    },
    /// A file's findings are about to come, and its hints will take longer.
    HintsFollow(PathBuf),
    Hinted {
        path: PathBuf,
        hints: Vec<Hints>,
    },
    Checked {
        path: PathBuf,
        checked: Checked,
    },
    Explained {
        id: RequestId,
        hover: Result<Option<Hover>, Fault>,
    },
    Located {
        id: RequestId,
        locations: Result<Vec<Location>, Fault>,
    },
    Log(String),
    Warning(String),
}

pub enum Fault {
    /// A build is writing the IR, and a delivery will follow.
    Rebuilding,
    /// The request was cancelled, or its document closed.
    Unwanted,
    Other(String),
}

pub struct Worker {
    role: Role,
    build: Build,
    history: History,
    client: Client,
    listener: Sender<News>,
    open: BTreeSet<PathBuf>,
    /// These three are of the last delivery.
    round: u64,
    folder: PathBuf,
    problems: Vec<String>,
    /// Whether some IR is missing by accident, so that the loss of a finding does not show a fix.
    is_incomplete: bool,
    /// Whether the database has the files as they were last delivered.
    is_loaded: bool,
    /// Why the last load ended halfway. A survey would miss findings then.
    load_failure: Option<String>,
    /// The source files whose survey has yet to start. Those that are open go first.
    waiting: BTreeSet<PathBuf>,
    backlog: BTreeSet<PathBuf>,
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
    pub fn new(
        role: Role,
        build: Build,
        history: History,
        client: Client,
        listener: Sender<News>,
    ) -> Worker {
        Worker {
            role,
            build,
            history,
            round: 0,
            folder: PathBuf::new(),
            problems: Vec::new(),
            is_incomplete: false,
            backlog: BTreeSet::new(),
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
        self.history.restore();
        for (path, findings) in self.history.iter() {
            let checked = Checked { findings: findings.clone(), ..Checked::default() };
            self.tell(News::Checked { path: path.clone(), checked });
        }
        loop {
            if self.has_work() && orders.is_empty() {
                pool.install(|| self.step());
                self.finish_if_idle();
                continue;
            }
            let Ok(order) = orders.recv() else { return };
            pool.install(|| self.obey(order));
        }
    }

    fn has_work(&self) -> bool {
        self.is_loaded
            && !(self.waiting.is_empty() && self.surveys.is_empty() && self.backlog.is_empty())
    }

    fn tell(&self, news: News) {
        _ = self.listener.send(news);
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Load { round, delivery } => {
                self.round = round;
                self.load(delivery);
                self.finish_if_idle();
            }
            Order::Configure { round, triage } => {
                self.round = round;
                if let Err(Fault::Other(why)) = guarded(|| self.build.configure(&triage)) {
                    self.complain(why);
                }
                if self.is_loaded {
                    self.survey_all();
                    self.finish_if_idle();
                } else if round > 0 {
                    // The main thread takes the earlier word of this for stale.
                    self.interrupt();
                }
            }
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

    fn load(&mut self, Delivery { settled, folder, problems, .. }: Delivery) {
        self.folder = folder;
        self.problems = problems;
        self.build.db.reset_statistics();
        let loaded = guarded(|| Ok(self.build.load(&settled)));
        if !settled.still_holds() {
            return self.interrupt();
        }
        self.is_loaded = true;
        self.load_failure = None;
        match loaded {
            Ok(errors) => {
                for error in errors {
                    self.tell(News::Warning(error.to_string()));
                    self.problems.push(error.to_string());
                }
            }
            Err(Fault::Other(why)) => {
                self.problems.push(why.clone());
                self.load_failure = Some(why);
            }
            Err(Fault::Rebuilding | Fault::Unwanted) => {}
        }
        if self.role == Role::Both {
            for path in self.build.without_debug_information() {
                let advice = "has no debug information; compile it with -g";
                self.problems.push(format!("{} {advice}", path.display()));
            }
        }
        self.is_incomplete = !self.problems.is_empty();
        self.survey_all();
        let files = counted(self.build.file_count(), "file");
        self.tell(News::Log(format!("{files} of IR, {} new or written", settled.written.len())));
    }

    fn survey_all(&mut self) {
        self.surveys.clear();
        self.waiting = self.open.clone();
        if self.role != Role::Hints {
            let earlier = self.history.iter().map(|(path, _)| path);
            let all = self.build.sources_under(&self.folder).into_iter().chain(earlier);
            self.backlog = all.filter(|path| !self.open.contains(*path)).cloned().collect();
        }
    }

    fn interrupt(&mut self) {
        self.is_loaded = false;
        self.tell(News::Interrupted { role: self.role, round: self.round });
    }

    fn finish_if_idle(&mut self) {
        if !self.is_loaded || self.has_work() {
            return;
        }
        if let Err(error) = self.history.save() {
            self.tell(News::Log(format!("cannot keep the findings for the next run: {error}")));
        }
        self.build.db.save_cache();
        let statistics = self.build.db.statistics();
        let functions = counted(statistics.functions, "function");
        self.tell(News::Log(format!("analysed {} of {functions}", statistics.analysed)));
        let problems = self.problems.clone();
        self.tell(News::Finished { role: self.role, round: self.round, problems });
    }

    /// Does a little of the surveys. Every open file gets its findings before any gets its hints.
    fn step(&mut self) {
        if let Some(path) = self.waiting.pop_first() {
            return self.start_survey(path);
        }
        let nth = self.surveys.iter().position(Survey::owes_findings).unwrap_or(0);
        let Some(mut survey) = self.surveys.remove(nth) else {
            if let Some(path) = self.backlog.pop_first() {
                self.start_survey(path);
            }
            return;
        };
        let path = survey.path.clone();
        match guarded(|| survey.advance(&mut self.build)) {
            Ok(Progress::Working) => {}
            Ok(Progress::Checked(checked)) => {
                if !survey.is_over() {
                    self.tell(News::HintsFollow(path.clone()));
                }
                self.report(path, checked);
            }
            Ok(Progress::Hints(hints)) => self.tell(News::Hinted { path, hints }),
            Err(fault) => return self.give_up(path, fault),
        }
        if !survey.is_over() {
            self.surveys.push_back(survey);
        }
    }

    fn wants(&self, path: &Path) -> Wants {
        let hints = self.role != Role::Findings && self.open.contains(path);
        Wants { hints, findings: self.role != Role::Hints }
    }

    fn start_survey(&mut self, path: PathBuf) {
        if let Some(why) = &self.load_failure {
            return self.give_up(path, Fault::Other(why.clone()));
        }
        let wants = self.wants(&path);
        match guarded(|| Survey::start(&mut self.build, &path, wants)) {
            Ok(survey) => {
                // In a project, the next build is already on its way.
                if survey.is_out_of_date && self.role == Role::Both {
                    self.complain(format!("{} has changed since it was compiled", path.display()));
                }
                self.surveys.push_back(survey);
            }
            Err(fault) => self.give_up(path, fault),
        }
    }

    fn complain(&mut self, problem: String) {
        if !self.problems.contains(&problem) {
            self.tell(News::Log(problem.clone()));
            self.problems.push(problem);
        }
    }

    fn report(&mut self, path: PathBuf, mut checked: Checked) {
        if self.role == Role::Hints {
            return;
        }
        let has_failed = checked.failure.is_some();
        let stays = |finding: &SourceFinding| {
            let lacks_ir = || !finding.units.iter().all(|unit| self.build.has_unit(unit));
            has_failed || (self.is_incomplete && lacks_ir())
        };
        checked.findings = self.history.renew(&path, checked.findings, stays);
        self.tell(News::Checked { path, checked });
    }

    fn give_up(&mut self, path: PathBuf, fault: Fault) {
        let Fault::Other(why) = fault else { return self.interrupt() };
        self.complain(format!("{}: {why}", path.display()));
        if self.wants(&path).hints {
            self.tell(News::Hinted { path: path.clone(), hints: Vec::new() });
        }
        self.report(path, Checked { failure: Some(why), ..Checked::default() });
    }
}
