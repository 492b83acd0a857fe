//! Nothing is lost on the way in or out: closed pipes, unreadable paths, descriptors and interrupts.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::{Command, Stdio};

use crate::{Folder, IRDB, Output, piped};

const BEFORE: &str = "define i32 @f(i32 %x) {\n  %s = alloca i32\n  store i32 %x, ptr %s\n  \
                      %v = load i32, ptr %s\n  ret i32 %v\n}\n";
const AFTER: &str = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n";
const BROKEN: &str = "define i32 @broken() {\n  ret i32 %nowhere\n}\n";

/// Each copy has its number for `#`.
fn repeated(count: usize, text: &str) -> String {
    (0..count).map(|nth| text.replace('#', &nth.to_string())).collect()
}

impl Folder {
    fn run_unread(&self, arguments: &str) -> Output {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        self.command(arguments).stdout(writer).output().unwrap().into()
    }

    /// In the script, `opt` rewrites `in.ll`.
    fn shell(&self, script: &str) -> Output {
        let script = format!(r#"opt() {{ "$0" opt --passes sroa in.ll "$@"; }}; {script}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, IRDB]).current_dir(&self.0).output().unwrap().into()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Nests folders until their path is too long to open, which stops root too.
    fn with_unreadable_folder(self, name: &str) -> Self {
        fs::create_dir_all(self.path(name)).unwrap();
        for _ in 0..20 {
            fs::create_dir(self.path("outer")).unwrap();
            fs::rename(self.path(name), self.path("outer").join("d".repeat(250))).unwrap();
            fs::rename(self.path("outer"), self.path(name)).unwrap();
        }
        self
    }
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let unset = "define i32 @f#() {\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}\n";
    let warned = repeated(1000, unset);
    let log = format!("; *** IR Dump After SROAPass on broken ***\n{BROKEN}");
    let folder = Folder::new()
        .with("in.ll", BEFORE)
        .with("after.ll", AFTER)
        .with("late.ll", warned.clone() + BROKEN)
        .with("warned.ll", warned)
        .with("passes.log", log);
    for (arguments, status) in [
        ("check warned.ll", 0),
        ("check --deny warnings warned.ll", 1),
        ("check late.ll", 1),
        ("check --watch late.ll", 1),
        ("check --format sarif late.ll", 1),
        ("check --separate warned.ll zzz.ll", 2),
        ("show all warned.ll", 0),
        ("show def-use late.ll", 1),
        ("top late.ll --format json", 0),
        ("history passes.log", 1),
        ("diff after.ll in.ll", 0),
        ("diff --deny stack after.ll in.ll", 1),
        ("opt --passes sroa in.ll", 0),
        ("completions bash", 0),
    ] {
        let output = folder.run_unread(arguments);
        assert_eq!(output.status, status, "{arguments}: {}", output.stderr);
        assert!(!output.stderr.contains("pipe"), "{arguments}: {}", output.stderr);
    }
}

#[test]
fn what_cannot_be_read_is_named_and_stops_nothing_else() {
    let folder = Folder::new().with_unreadable_folder("ir/a").with("ir/z.ll", BROKEN);
    symlink("loop.ll", folder.path("ir/loop.ll")).unwrap();
    symlink("nowhere", folder.path("ir/.#lock.ll")).unwrap();
    for command in ["check", "check --separate", "show cfg"] {
        let output = folder.run(&format!("{command} --format json ir"));
        assert_eq!((output.status, output.rows("function")), (2, vec!["broken".into()]));
        assert!(output.stderr.contains("irdb: ir/a/ddd"), "{output:?}");
        assert!(output.stderr.contains("irdb: ir/loop.ll: "), "{output:?}");
        assert!(!output.stderr.contains("lock"), "{output:?}");
    }
    assert_eq!(folder.run("report ir -o report").status, 2);
    let index = folder.read("report/index.html");
    assert!(index.contains("This report is incomplete") && index.contains("loop.ll: "), "{index}");
    folder.run("check ir/a").assert_refused("ir/a/ddd");

    fs::remove_file(folder.path("ir/loop.ll")).unwrap();
    assert_eq!(folder.run("check ir").status, 2);
    let compared = folder.run("diff costs.ll ir");
    assert_eq!((compared.status, compared.stdout.as_str()), (2, ""));
}

#[test]
fn descriptors_and_pipes_are_appended_to() {
    let folder = Folder::new().with("in.ll", BEFORE);
    for script in [
        "opt -o /dev/stdout >> log",
        "opt -o /dev/fd/1 >> log",
        "opt -o log >> log",
        "opt -o /dev/fd/7 7>> log",
        "ln -s /dev/fd/7 link; opt -o link 7>> log",
        #[cfg(target_os = "linux")]
        "opt -o /proc/self/fd/7 7>> log",
        "opt -o /dev/stdout | cat >> log",
        "mkfifo fifo; cat fifo >> log & opt -o fifo; wait",
        "{ echo earlier; opt -o /dev/stdout; } > log",
    ] {
        let output = folder.shell(&format!("echo earlier > log; {script}"));
        assert_eq!(
            (output.status, folder.read("log")),
            (0, format!("earlier\n{AFTER}")),
            "{script}"
        );
    }
    folder.shell("{ echo earlier >&2; opt -o /dev/stderr; } 2> log");
    assert_eq!(folder.read("log"), format!("earlier\n{AFTER}rewrote 1 of 1 function\n"));
}

#[test]
fn a_replaced_file_keeps_its_links_owner_and_mode() {
    let folder = Folder::new().with("in.ll", BEFORE).with("old.ll", "old");
    let old = folder.path("old.ll");
    // This works only for root. For anyone else, the owner to keep is they.
    _ = chown(&old, Some(1234), Some(4321));
    fs::set_permissions(&old, fs::Permissions::from_mode(0o4750)).unwrap();
    let standing = || old.metadata().map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
    let before = standing();
    for (link, target) in [("to-old", "old.ll"), ("to-new", "new.ll")] {
        symlink(target, folder.path(link)).unwrap();
        assert_eq!(folder.run(&format!("opt --passes sroa in.ll -o {link}")).status, 0);
        assert_eq!(folder.read(target), AFTER);
    }
    assert_eq!(standing(), before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_rewrite_leaves_no_file() {
    let folder = Folder::new().with("in.ll", repeated(50_000, &BEFORE.replace("@f", "@f#")));
    let out = folder.0.path().canonicalize().unwrap().join("out");
    fs::create_dir(&out).unwrap();
    let mut command = folder.command("opt --passes sroa --jobs 1 in.ll -o out/out.ll");
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let descriptors = format!("/proc/{}/fd", child.id());
    let is_writing = || {
        let mut open = fs::read_dir(&descriptors).into_iter().flatten().flatten();
        open.any(|entry| entry.path().read_link().is_ok_and(|file| file.starts_with(&out)))
    };
    while !is_writing() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    for entry in fs::read_dir(&out).unwrap() {
        assert_eq!(entry.unwrap().file_name(), "out.ll");
    }
}

#[test]
fn a_bad_temporary_folder_is_named() {
    let folder = Folder::new()
        .with("in.ll", BEFORE)
        .with("marked.ll", format!("\u{feff}{BEFORE}"))
        .with("in.bc", b"BC\xC0\xDE");
    let run =
        |arguments| Output::from(folder.command(arguments).env("TMPDIR", "gone").output().unwrap());
    for arguments in ["check -", "check marked.ll", "check in.bc", "opt --passes sroa in.ll"] {
        let output = run(arguments);
        output.assert_refused("irdb: cannot write a temporary file in gone: ");
        assert!(output.stderr.contains("TMPDIR"), "{output:?}");
    }
    assert_eq!(run("opt --passes sroa in.ll -o out.ll").status, 0);
}

#[test]
fn an_answer_too_large_to_buffer_is_whole_and_in_its_place() {
    const VALUES: usize = 300;
    let mut wide = "define void @wide() {\nstart:\n".to_owned();
    wide += &repeated(VALUES, "  %value# = add i8 1, 2\n  br label %block#\nblock#:\n");
    wide += &repeated(VALUES, "  store i8 %value#, ptr null\n");
    let folder = Folder::new().with("in.ll", format!("{wide}  ret void\n}}\n{AFTER}"));

    let rows = folder.run("show liveness,loops --format json in.ll").json();
    let names = Vec::from_iter((0..VALUES).map(|nth| format!("value{nth}")));
    for nth in 0..VALUES {
        let live_in = &rows[0]["liveness"][format!("block{nth}")]["in"];
        assert_eq!(*live_in, serde_json::json!(names[..=nth]));
    }
    assert_eq!(rows[1]["function"], "f");

    let text = folder.run("show liveness,loops in.ll").stdout;
    let lines: Vec<_> = text.lines().collect();
    let first = format!("    start     {:48}  out: %value0", "in:");
    assert_eq!(lines[..3], ["function wide", "  liveness:", &first]);
    let last = format!("    block299  in: %{}  out:", names.join(" %"));
    assert_eq!(lines[VALUES + 2..VALUES + 6], [&last, "  loops: none", "", "function f"]);
}

#[test]
fn liveness_is_kept_in_room_that_follows_the_text() {
    let peak = |values| {
        let mut text = "define void @f() {\nstart:\n".to_owned();
        text += &repeated(values, "  %v# = add i8 1, 2\n  br label %b#\nb#:\n");
        text += &repeated(values, "  store i8 %v#, ptr null\n");
        let output = piped("show liveness --stats --format json -", text + "  ret void\n}\n");
        let statistics: serde_json::Value = serde_json::from_str(&output.stderr).unwrap();
        statistics["peak_cache_bytes"].as_u64().unwrap()
    };
    assert!(peak(400) < 6 * peak(100));
}
