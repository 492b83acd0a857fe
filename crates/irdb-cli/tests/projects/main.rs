//! Projects that irdb builds itself, through the `irdb` binary. The tests that need clang or
//! Valgrind are ignored unless asked for, as `.ci/run` does.

mod cache;
mod cargo;
mod compile_commands;
mod diff;
mod explain;
mod idioms;
mod library;
mod report;
#[path = "../support/row.rs"]
mod row;
mod run;
mod sarif;
mod settings;
mod watch;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use self::row::row;

/// A project, with a space in its path, and beside it irdb's cache.
struct Project(tempfile::TempDir);

#[derive(Debug)]
struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    fn of(mut command: Command) -> Output {
        let output = command.output().unwrap();
        Output {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Some fields of each JSON row, in sorted order. A field may be a path, such as `source/line`.
    fn rows(&self, fields: &str) -> Vec<String> {
        let parse = |line| serde_json::from_str(line).unwrap();
        let mut rows: Vec<_> = self.stdout.lines().map(|line| row(&parse(line), fields)).collect();
        rows.sort();
        rows
    }
}

impl Project {
    fn new() -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        fs::create_dir(project.root()).unwrap();
        project
    }

    fn root(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("my project")
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
        let mut words = arguments.split(' ');
        command.args(words.next()).arg("--cache-dir").arg(self.cache()).args(words);
        command.current_dir(self.root());
        for variable in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CLICOLOR_FORCE"] {
            command.env_remove(variable);
        }
        command
    }

    fn run(&self, arguments: &str) -> Output {
        Output::of(self.command(arguments))
    }

    /// The functions of the program, if it builds whole.
    #[track_caller]
    fn functions(&self, arguments: &str) -> Vec<String> {
        let output = self.run(&format!("show loops --format json {arguments}"));
        assert_eq!(output.status, 0, "{output:?}");
        output.rows("demangled")
    }

    /// The names of the files of IR that `action` writes.
    fn recompiled_by(&self, action: impl FnOnce()) -> Vec<String> {
        let before = times_under(&self.cache());
        action();
        let mut names = Vec::new();
        for (path, modified) in times_under(&self.cache()) {
            let is_ir = path.extension().is_some_and(|extension| extension == "ll");
            if is_ir && before.get(&path) != Some(&modified) {
                names.push(path.file_name().unwrap().to_str().unwrap().to_owned());
            }
        }
        names
    }
}

#[cfg(unix)]
impl Project {
    fn write_script(&self, name: &str, commands: &str) {
        use std::os::unix::fs::PermissionsExt;
        self.write(name, format!("#!/bin/sh\n{commands}\n"));
        fs::set_permissions(self.root().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// When each file was last written.
fn times_under(folder: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().into(), file.metadata().unwrap().modified().unwrap())).collect()
}
