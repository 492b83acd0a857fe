//! `irdb check --watch`, while files are written.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

fn functions(count: usize) -> String {
    (0..count).map(|n| format!("define void @f{n}() {{\n  ret void\n}}\n")).collect()
}

struct Watcher {
    child: Child,
    lines: Receiver<String>,
}

impl Watcher {
    fn start(folder: &Path, path: &str) -> Self {
        let ((output, writer), (sender, lines)) = (std::io::pipe().unwrap(), channel());
        let mut command = Command::new(env!("CARGO_BIN_EXE_irdb"));
        command.args(["check", "--watch", path]).current_dir(folder).env_remove("CLICOLOR_FORCE");
        let child = command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Watcher { child, lines }
    }

    /// The very next report must have this summary.
    #[track_caller]
    fn expect(&self, summary: &str) {
        let mut lines =
            std::iter::repeat_with(|| self.lines.recv_timeout(Duration::from_secs(60)).unwrap());
        let line = lines.find(|line| line.contains("checked ")).unwrap();
        assert!(line.contains(summary), "{line}");
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn file_is_replaced_by_rename() {
    let folder = tempfile::tempdir().unwrap();
    let (path, draft) = (folder.path().join("a.ll"), folder.path().join("a.tmp"));
    fs::write(&path, functions(1)).unwrap();
    let watcher = Watcher::start(folder.path(), "a.ll");
    watcher.expect("1 function in 1 file: 0 errors");
    for (text, summary) in [
        (functions(1).replace("ret void", "br label %gone"), "1 function in 1 file: 1 error"),
        (functions(2), "2 functions in 1 file: 0 errors"),
    ] {
        fs::write(&draft, text).unwrap();
        fs::rename(&draft, &path).unwrap();
        watcher.expect(summary);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux reports that a writer has closed a file")]
fn half_written_file_is_not_reported() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.ll");
    fs::write(&path, functions(1)).unwrap();
    let watcher = Watcher::start(folder.path(), ".");
    watcher.expect("1 function in 1 file: 0 errors");
    let (mut file, text) = (File::create(&path).unwrap(), functions(3));
    let (head, tail) = text.as_bytes().split_at(text.len() / 2);
    file.write_all(head).unwrap();
    // Nor does another file that is finished meanwhile bring it in early.
    fs::write(folder.path().join("b.ll"), functions(1)).unwrap();
    std::thread::sleep(Duration::from_millis(700));
    file.write_all(tail).unwrap();
    drop(file);
    watcher.expect("4 functions in 2 files: 0 errors");
}
