//! Decides which functions are checked when.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use irdb::Snapshot;
use irdb_driver::allocator::{return_free_memory, return_free_memory_of_pool};

use super::{Event, Server};
use crate::diagnostics::{Batch, Job};
use crate::guard::Stop;

/// How long the background work rests after an edit. Meanwhile the editor has the cores to show the
/// result, and the next edit of a burst has nothing to cancel.
const REST: Duration = Duration::from_millis(25);

/// After this long with nothing to do, the server drops what a request needed beyond the budget.
const IDLE: Duration = Duration::from_secs(5);

/// The thread that runs batches of diagnostics, one at a time. It is not of the pool, so the one
/// function of an edit never queues behind a request that fills the pool.
pub struct Checker {
    tasks: Sender<Task>,
    /// For the batch that is under way on the current text.
    current: Option<Stop>,
    rests_until: Option<Instant>,
    is_idle_from: Option<Instant>,
}

enum Task {
    Check(Box<Job>, Box<Snapshot>),
    ReturnMemory,
}

impl Checker {
    pub fn start(events: Sender<Event>) -> Checker {
        let (tasks, inbox) = crossbeam_channel::unbounded();
        std::thread::spawn(move || {
            for task in inbox {
                match task {
                    Task::Check(job, snapshot) => {
                        _ = events.send(Event::Analysed(job.run(*snapshot)))
                    }
                    Task::ReturnMemory => return_free_memory(),
                }
            }
        });
        Checker { tasks, current: None, rests_until: None, is_idle_from: None }
    }

    /// Has each thread that allocates for documents give back what is free.
    pub fn return_memory(&self) {
        return_free_memory_of_pool();
        _ = self.tasks.send(Task::ReturnMemory);
    }

    pub fn interrupt(&mut self) {
        if let Some(stop) = self.current.take() {
            stop.raise();
        }
    }

    pub fn note_activity(&mut self) {
        self.is_idle_from = Some(Instant::now() + IDLE);
    }

    pub fn rest(&mut self) {
        self.rests_until = Some(Instant::now() + REST);
    }
}

impl Server {
    /// When [`Server::keep_going`] has something to do even if nothing happens.
    pub fn alarm(&self) -> Option<Instant> {
        let own = self.checker.rests_until.or(self.checker.is_idle_from);
        own.into_iter().chain(self.settings.alarm()).min()
    }

    pub(super) fn settle_if_idle(&mut self) {
        let is_due = self.checker.is_idle_from.take_if(|from| *from <= Instant::now()).is_some();
        // Whatever is still at work will bring an event, and with it another turn.
        if is_due && self.checker.current.is_none() && self.running.is_empty() {
            self.db.set_budget(self.budget);
            self.checker.return_memory();
        }
    }

    pub(super) fn accept(&mut self, batch: Batch) {
        // The functions of a stale batch are still queued, and will be checked again.
        if batch.epoch != self.epoch {
            return;
        }
        self.checker.current = None;
        let mut documents = self.documents.values_mut();
        if let Some(document) = documents.find(|document| document.file == batch.file) {
            document.accept(batch, &self.db.read(), self.client);
        }
    }

    /// Evicts when that would cancel nothing, and then starts the next batch.
    pub(super) fn check_more(&mut self) {
        self.checker.rests_until.take_if(|until| *until <= Instant::now());
        if self.checker.current.is_some() {
            return;
        }
        if self.running.is_empty() {
            self.db.enforce_budget();
        }
        let unfinished = self.documents.values().filter(|document| document.has_work());
        let next = unfinished.max_by_key(|document| (document.is_edited(), document.is_urgent()));
        let Some(document) = next else { return };
        let is_held_by_budget = !self.running.is_empty() && self.db.is_over_budget();
        if !document.is_urgent() && (is_held_by_budget || self.checker.rests_until.is_some()) {
            return;
        }
        let job = Job {
            file: document.file,
            uris: self.documents.values().map(|open| (open.file, open.uri.clone())).collect(),
            epoch: self.epoch,
            client: self.client,
            triage: Arc::clone(&self.settings.triage),
            functions: document.next_batch(),
            stop: Stop::default(),
        };
        self.checker.current = Some(job.stop.clone());
        _ = self.checker.tasks.send(Task::Check(job.into(), self.db.snapshot().into()));
    }
}
