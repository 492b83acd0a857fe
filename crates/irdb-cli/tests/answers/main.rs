//! Costs, logs and the forms that input takes, through the `irdb` binary.

mod costs;
mod input;
mod logs;
mod on_source;
#[cfg(unix)]
mod outputs;
mod programs;
mod ranking;
mod report;
#[path = "../support/row.rs"]
mod row;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use self::row::row;

const IRDB: &str = env!("CARGO_BIN_EXE_irdb");
const LLVM: &str = include_str!("../../../../tests/samples/costs.ll");
const SIL: &str = include_str!("../../../../tests/samples/costs.sil");

#[derive(Debug, PartialEq)]
struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Output {
    fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn rows(&self, fields: &str) -> Vec<String> {
        self.json().iter().map(|object| row(object, fields)).collect()
    }

    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        let messages = self.stderr.lines().filter(|line| !line.starts_with("checked ")).count();
        assert_eq!((self.status, self.stdout.as_str(), messages), (2, "", 1), "{self:?}");
        assert!(self.stderr.contains(cause), "{self:?}");
    }
}

struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds `costs.ll` and `costs.sil`.
    fn new() -> Self {
        Folder(tempfile::tempdir().unwrap()).with("costs.ll", LLVM).with("costs.sil", SIL)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The folder is also the whole `PATH`, so that no installed `llvm-dis` is found.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(IRDB);
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.env("PATH", self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap().into()
    }

    fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Output {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

fn irdb(arguments: &str) -> Output {
    Folder::new().run(arguments)
}

fn piped(arguments: &str, input: impl AsRef<[u8]>) -> Output {
    Folder::new().pipe(arguments, input)
}
