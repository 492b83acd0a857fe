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

    /// Some later report must have this summary, and none before it may have an error.
    #[track_caller]
    fn reach(&self, summary: &str) {
        loop {
            let line = self.lines.recv_timeout(Duration::from_secs(60)).unwrap();
            assert!(!line.contains("checked ") || line.contains(" 0 errors"), "{line}");
            if line.contains(summary) {
                return;
            }
        }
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

#[test]
#[cfg(unix)]
fn a_file_with_several_names_is_read_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("b.ll"), functions(1)).unwrap();
    std::os::unix::fs::symlink("b.ll", path("a.ll")).unwrap();
    fs::hard_link(path("b.ll"), path("c.ll")).unwrap();
    Watcher::start(folder.path(), ".").expect("1 function in 1 file");
}

fn fill(folder: &Path, count: usize) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("a.ll"), functions(count)).unwrap();
}

#[test]
fn folders_come_and_go() {
    let top = tempfile::tempdir().unwrap();
    let (build, spare) = (top.path().join("build"), top.path().join("spare"));
    let (ir, sub) = (build.join("ir"), build.join("ir/sub"));
    fill(&ir, 1);
    let watcher = Watcher::start(top.path(), "build/ir");
    watcher.expect("1 function in 1 file");

    fs::remove_dir_all(&build).unwrap();
    watcher.reach("0 functions");
    fill(&ir, 2);
    watcher.reach("2 functions in 1 file");

    fill(&spare, 3);
    fs::rename(&spare, &sub).unwrap();
    watcher.reach("5 functions in 2 files");

    fill(&spare, 4);
    fs::rename(&sub, top.path().join("old")).unwrap();
    fs::rename(&spare, &sub).unwrap();
    watcher.reach("6 functions in 2 files");

    fill(&sub, 5);
    watcher.reach("7 functions in 2 files");
    fs::remove_file(ir.join("a.ll")).unwrap();
    watcher.reach("5 functions in 1 file");
}

/// No event tells of this writer, since it began before the folder was watched.
#[test]
fn half_written_file_in_a_new_folder_is_not_reported() {
    let top = tempfile::tempdir().unwrap();
    let (ir, spare) = (top.path().join("ir"), top.path().join("spare"));
    fill(&ir, 1);
    let watcher = Watcher::start(top.path(), "ir");
    watcher.expect("1 function in 1 file");

    fs::create_dir(&spare).unwrap();
    let mut file = File::create(spare.join("b.ll")).unwrap();
    file.write_all(b"define void @g() {\n  re").unwrap();
    fs::rename(&spare, ir.join("sub")).unwrap();
    std::thread::sleep(Duration::from_millis(700));
    file.write_all(b"t void\n}\n").unwrap();
    drop(file);
    watcher.expect("2 functions in 2 files: 0 errors");
}
