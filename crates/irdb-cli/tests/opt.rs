//! `irdb opt`, and what it leaves on disk.

use std::fs;
use std::process::Command;

const BEFORE: &str = "define i32 @f(i32 %x) {\n  %s = alloca i32\n  store i32 %x, ptr %s\n  %v = load i32, ptr %s\n  ret i32 %v\n}\n";
const AFTER: &str = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n";

struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds `in.ll`.
    fn new(input: &str) -> Self {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("in.ll", input);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    /// The status, standard output and standard error.
    fn run(&self, program: &str, arguments: &str) -> (i32, String, String) {
        let output = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    fn opt(&self, arguments: &str) -> (i32, String, String) {
        self.run(env!("CARGO_BIN_EXE_irdb"), &format!("opt --passes sroa,dse in.ll {arguments}"))
    }
}

#[test]
fn writes_to_standard_output_a_file_or_in_place() {
    let folder = Folder::new(BEFORE);
    assert_eq!(folder.opt(""), (0, AFTER.into(), "rewrote 1 of 1 function\n".into()));
    for name in ["out.ll", "in.ll"] {
        let (status, stdout, _) = folder.opt(&format!("-o {name}"));
        assert_eq!((status, stdout.as_str(), folder.read(name).as_str()), (0, "", AFTER));
    }
    assert_eq!(folder.files(), 2);
}

#[test]
fn an_error_after_a_sound_function_writes_nothing() {
    for broken in
        ["define void @g() {\n  br label %missing\n}\n", "define void @g() {\n", "not IR\n"]
    {
        let input = format!("{BEFORE}{broken}");
        let folder = Folder::new(&input);
        folder.write("old.ll", "old");
        for arguments in ["", "--diff", "-o new.ll", "-o old.ll", "-o in.ll"] {
            let (status, stdout, stderr) = folder.opt(arguments);
            assert_eq!((status, stdout.as_str()), (1, ""), "{arguments}: {broken}");
            assert!(
                stderr.contains("error[") && stderr.contains("nothing was written"),
                "{stderr}"
            );
        }
        assert_eq!(
            (folder.read("in.ll"), folder.read("old.ll"), folder.files()),
            (input, "old".into(), 2)
        );
    }
}

#[test]
fn bad_usage_writes_nothing() {
    let folder = Folder::new(BEFORE);
    for arguments in [
        "opt --passes sroa in.ll -o missing/out.ll",
        "opt --passes gvn in.ll -o out.ll",
        "opt in.ll",
    ] {
        assert_eq!(folder.run(env!("CARGO_BIN_EXE_irdb"), arguments).0, 2, "{arguments}");
    }
    assert_eq!(folder.files(), 1);
}

#[cfg(unix)]
#[test]
fn patch_applies_the_diff() {
    let adjacent = format!("{BEFORE}{}", BEFORE.replace("@f", "@g"));
    for input in [include_str!("../../../tests/samples/packet.ll"), &adjacent, adjacent.trim_end()]
    {
        let folder = Folder::new(input);
        let whole = folder.opt("--ignore-optnone").1;
        folder.write("change.diff", &folder.opt("--ignore-optnone --diff").1);
        assert!(folder.read("in.ll") == input && whole != input);
        let (status, stdout, stderr) = folder.run("patch", "--batch --fuzz=0 in.ll change.diff");
        assert_eq!((status, folder.read("in.ll")), (0, whole), "{stdout}{stderr}");
    }
}

#[test]
fn optnone_is_skipped_and_said() {
    let [before, after] = [BEFORE, AFTER].map(|text| text.replace(") {", ") noinline optnone {"));
    let folder = Folder::new(&before);
    let summary =
        "rewrote 0 of 1 function\nskipped 1 marked optnone; --ignore-optnone rewrites them too\n";
    assert_eq!(folder.opt(""), (0, before, summary.into()));
    assert_eq!(folder.opt("--ignore-optnone").1, after);
}

#[test]
fn sil_without_ownership_is_skipped_and_said() {
    let plain = "sil @f : $@convention(thin) () -> () {\nbb0:\n  %0 = tuple ()\n  return %0\n}\n";
    let folder = Folder::new(BEFORE);
    folder.write("in.sil", plain);
    let run = |arguments| folder.run(env!("CARGO_BIN_EXE_irdb"), arguments);
    for (arguments, expected) in [("check in.sil", ""), ("opt --passes drop-copies in.sil", plain)]
    {
        let (status, stdout, stderr) = run(arguments);
        assert_eq!((status, stdout.as_str()), (0, expected));
        assert!(stderr.contains("ownership") && stderr.contains("-emit-silgen"), "{stderr}");
    }
    assert_eq!(run("opt --passes sroa in.sil").0, 2);
    assert_eq!(run("opt --passes drop-copies in.ll").0, 2);
}
