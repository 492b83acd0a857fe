//! A project whose IR is kept up to date in a database.

use std::path::Path;
use std::time::SystemTime;

use irdb::{Database, FileId};

use crate::open_files::OpenFiles;
use crate::watcher::{Root, Watcher};
use crate::{Built, Error, Project, Settings};

/// A Cargo or C project, with the files of IR that it has open in one database.
pub struct OpenProject {
    project: Project,
    settings: Settings,
    files: OpenFiles,
    /// `None` until the first wait, since watching a large tree takes time.
    watcher: Option<Watcher>,
}

/// What [`OpenProject::load`] put in the database.
#[non_exhaustive]
pub struct Loaded {
    /// Linked as one program.
    pub files: Vec<FileId>,
    /// The build that made them, which also lists what did not compile.
    pub built: Built,
}

impl OpenProject {
    /// `manifest` is a `Cargo.toml` or a `compile_commands.json`. Nothing is built yet.
    pub fn new(manifest: impl AsRef<Path>, settings: Settings) -> Result<OpenProject, Error> {
        let manifest = manifest.as_ref();
        let Some(project) = Project::at(manifest)? else {
            let path = manifest.display();
            return Err(Error(format!("{path}: not a Cargo.toml or a compile_commands.json")));
        };
        Ok(OpenProject { project, settings, files: OpenFiles::default(), watcher: None })
    }

    /// Builds what is out of date, and reads the IR that changed. Results are kept for the
    /// functions that stayed the same. Each call must be given the same database.
    pub fn load(&mut self, db: &mut Database) -> Result<Loaded, Error> {
        let started = SystemTime::now();
        let built = self.project.build(&self.settings, &|_| {})?;
        if let Some(watcher) = &mut self.watcher {
            watcher.add_files(&built.read, started);
        }
        let unreadable = self.files.update(db, &built.files, |_| false);
        let files = self.files.ids();
        match unreadable.into_iter().next() {
            Some(error) => Err(Error(error.to_string())),
            None => Ok(Loaded { files, built }),
        }
    }

    /// Returns at once the first time, and then whenever a source or the manifest has changed.
    pub fn wait_for_change(&mut self) -> Result<(), Error> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            None => {
                let manifest = Root::Input(self.project.manifest.clone(), Vec::new());
                let sources = Root::Sources(self.project.source_root()?);
                self.watcher.insert(Watcher::new(vec![manifest, sources])?)
            }
        };
        watcher.next_change();
        Ok(())
    }
}
