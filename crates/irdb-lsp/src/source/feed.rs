//! The threads that bring IR: they follow the user's own build, or run one.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use irdb_project::watcher::{Root, Settled, Stamp, Watcher};
use irdb_project::{Built, Kind, LeftOut, Project, Settings};

use super::worker::{News, Role};

/// A save and the watcher's word of it are one reason to build, and so are the saves of "Save All".
const QUIET: Duration = Duration::from_millis(100);

/// The IR as it is after a build.
pub struct Delivery {
    /// The number of the last request for a build that it meets.
    pub build: u64,
    pub settled: Settled,
    /// Source files under it get findings even while they are closed.
    pub folder: PathBuf,
    /// Why some IR is missing.
    pub problems: Vec<String>,
}

/// Delivers the IR under some paths, now and whenever it changes.
pub fn follow_ir(paths: &[PathBuf], folder: &Path, mut watcher: Watcher, listener: &Sender<News>) {
    loop {
        let settled = watcher.next_change();
        let mut problems = Vec::new();
        for path in paths {
            match path.canonicalize() {
                Ok(found) if settled.files.keys().any(|file| file.starts_with(&found)) => {}
                Ok(_) => problems.push(format!("{} holds no IR", path.display())),
                Err(_) => problems.push(format!("{} does not exist", path.display())),
            }
        }
        let delivery = Delivery { build: 0, settled, folder: folder.into(), problems };
        if listener.send(News::Built { role: Role::Both, delivery }).is_err() {
            return;
        }
    }
}

/// Asks for a build now, and whenever a file of the project changes, as by a checkout.
pub fn follow_sources(manifest: &Path, listener: &Sender<News>) {
    // A manifest that is missing or broken is the build's to report.
    let root = Project::at(manifest).ok().flatten().and_then(|project| project.source_root().ok());
    let root = root.unwrap_or_else(|| manifest.with_file_name(""));
    match Watcher::new(vec![Root::Input(manifest.into(), Vec::new()), Root::Sources(root)]) {
        Ok(mut watcher) => loop {
            watcher.next_change();
            if listener.send(News::SourcesChanged).is_err() {
                return;
            }
        },
        Err(error) => {
            _ = listener.send(News::Warning(format!("{error}; only a save starts a build")));
            _ = listener.send(News::SourcesChanged);
        }
    }
}

/// Builds a project in one mode.
pub struct Builder {
    pub manifest: PathBuf,
    pub settings: Settings,
    pub role: Role,
    pub listener: Sender<News>,
}

impl Builder {
    /// The requests that come during one build are all met by the next.
    pub fn run(self, requests: &Receiver<u64>, pool: &rayon::ThreadPool) {
        let mut last = BTreeMap::new();
        while let Ok(mut build) = requests.recv() {
            while let Ok(later) = requests.recv_timeout(QUIET) {
                build = later;
            }
            let (files, folder, problems) = match pool.install(|| self.build()) {
                Ok(Built { files, folder, left_out, .. }) => {
                    let mut problems: Vec<_> = left_out.iter().map(|it| self.report(it)).collect();
                    if files.is_empty() && problems.is_empty() {
                        problems.push(format!("{}: the build gave no IR", self.manifest.display()));
                    }
                    (files, folder, problems)
                }
                Err(why) => (Vec::new(), self.manifest.with_file_name(""), vec![why]),
            };
            let settled = settle(files, &last);
            last = settled.files.clone();
            let delivery = Delivery { build, settled, folder, problems };
            _ = self.listener.send(News::Built { role: self.role, delivery });
        }
    }

    fn build(&self) -> Result<Built, String> {
        let Some(project) = Project::at(&self.manifest).map_err(|error| error.to_string())? else {
            let path = self.manifest.display();
            return Err(format!("{path} is not a Cargo.toml or a compile_commands.json"));
        };
        let mut settings = self.settings.clone();
        settings.cargo.shows_progress = false;
        // Any file of the workspace may be opened.
        if Kind::of(&self.manifest) == Some(Kind::Cargo) && settings.cargo.selection.is_empty() {
            settings.cargo.selection.push("--workspace".into());
        }
        project.build(&settings, &|_| {}).map_err(|error| error.to_string())
    }

    /// Logs all that the compiler said, and returns one line.
    fn report(&self, LeftOut { name, reason }: &LeftOut) -> String {
        _ = self.listener.send(News::Log(format!("{name} does not compile")));
        for line in reason.lines() {
            _ = self.listener.send(News::Log(line.into()));
        }
        let mut lines = reason.lines().skip_while(|line| !line.contains("error"));
        let why = lines.next().or(reason.lines().next()).unwrap_or("see the log");
        // rustc gives the place on a line of its own.
        match lines.next().and_then(|line| line.trim_start().strip_prefix("--> ")) {
            Some(place) => format!("{name} does not compile: {place}: {why}"),
            None => format!("{name} does not compile: {why}"),
        }
    }
}

fn settle(files: Vec<PathBuf>, last: &BTreeMap<PathBuf, Stamp>) -> Settled {
    let mut settled = Settled { files: BTreeMap::new(), written: HashSet::new() };
    for path in files {
        let Some(stamp) = Stamp::of(&path) else { continue };
        // Each Cargo build links all its IR anew, which changes the rest of a stamp.
        if last.get(&path).is_none_or(|it| (it.len, it.modified) != (stamp.len, stamp.modified)) {
            settled.written.insert(path.clone());
        }
        settled.files.insert(path, stamp);
    }
    settled
}
