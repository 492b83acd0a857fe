//! The cache's flags and commands, and compiles through a launcher.

use std::fs;

use crate::{Output, Project};

const LEAK: &str = "declare ptr @malloc(i64)
    define i1 @leaks() { %p = call ptr @malloc(i64 4) %r = icmp eq ptr %p, null ret i1 %r }
    define void @sound() { ret void }";

fn lowered(output: &Output) -> u64 {
    let statistics: serde_json::Value =
        serde_json::from_str(output.stderr.lines().last().unwrap()).unwrap();
    statistics["analysed"].as_u64().unwrap()
}

#[test]
fn a_second_run_prints_the_same_and_lowers_nothing() {
    let project = Project::new();
    project.write("a.ll", LEAK);
    let runs = ["--no-cache", "-j1", "-j2", "--verify-cache", "--no-cache"]
        .map(|flag| project.run(&format!("check --all --stats {flag} .")));
    assert!(runs[0].stdout.contains("memory-leak"), "{:?}", runs[0]);
    assert!(runs.iter().all(|run| run.stdout == runs[0].stdout && run.status == 0), "{runs:?}");
    assert_eq!(runs.each_ref().map(lowered), [2, 2, 0, 2, 2]);
}

#[test]
fn clean_removes_only_what_irdb_made() {
    let project = Project::new();
    project.write("a.ll", LEAK);
    project.run("check .");
    fs::create_dir(project.cache().join("notes-0123abcd")).unwrap();
    fs::write(project.cache().join("results.sqlite"), "mine").unwrap();
    fs::create_dir(project.cache().join("bin")).unwrap();
    fs::write(project.cache().join("bin/irdb-project"), "mine").unwrap();
    assert!(project.run("cache info").stdout.contains("KiB  results"));

    assert_eq!(project.run("cache clean").status, 0);
    let mut left: Vec<_> =
        fs::read_dir(project.cache()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["bin", "notes-0123abcd", "results.sqlite"]);
    assert_eq!(lowered(&project.run("check --stats .")), 2);
}

#[test]
fn a_folder_that_cannot_be_made_costs_only_the_cache() {
    let project = Project::new();
    project.write("a.ll", LEAK);
    fs::write(project.cache(), "a file").unwrap();
    let output = project.run("check .");
    assert!(output.status == 0 && output.stdout.contains("memory-leak"), "{output:?}");
    assert!(output.stderr.contains("going on without a cache"), "{output:?}");
}

#[test]
#[cfg(unix)]
#[ignore = "needs clang and distcc"]
fn a_build_through_distcc_has_the_same_findings_on_the_same_lines() {
    use std::net::{TcpListener, TcpStream};
    use std::process::{Child, Command};

    struct Server(Child);
    impl Drop for Server {
        fn drop(&mut self) {
            // SIGKILL would leave its workers running.
            _ = Command::new("kill").arg(self.0.id().to_string()).status();
            _ = self.0.wait();
        }
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut distccd = Command::new("distccd");
    distccd.args("--daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --jobs 2".split(' '));
    distccd.args(["--enable-tcp-insecure", "--log-stderr", "--port", &port.to_string()]);
    let _server = Server(distccd.env("TMPDIR", "/tmp").spawn().unwrap());
    let is_up = (0..200).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    assert!(is_up);

    let project = Project::new();
    project.write("include/drop.h", "#include <stdlib.h>\nvoid drop(int *p);\n");
    project.write("drop.c", "#include \"drop.h\"\nvoid drop(int *p) {\n  free(p);\n}\n");
    project.write("use.c", "#include \"drop.h\"\nint use(int *p) {\n  drop(p);\n  return *p;\n}\n");
    let entry = |file| {
        let arguments = ["cc", "-Iinclude", "-c", file];
        serde_json::json!({"directory": project.root(), "file": file, "arguments": arguments})
    };
    project.write(
        "compile_commands.json",
        serde_json::json!([entry("drop.c"), entry("use.c")]).to_string(),
    );
    let check = |flags: &str| {
        let mut command =
            project.command(&format!("check --format json {flags} compile_commands.json"));
        command.env("DISTCC_HOSTS", format!("127.0.0.1:{port}")).env("DISTCC_FALLBACK", "0");
        command.env("DISTCC_DIR", project.0.path());
        Output::of(command).rows("code source/file source/line source/column")
    };
    let local = check("-j2");
    assert_eq!(local, ["use-after-free use.c 4 10"]);
    project.run("cache clean");
    assert_eq!(check("--launcher distcc -j8"), local);

    // The headers are still known.
    project.write("include/drop.h", "#define free(p)\nvoid drop(int *p);\n");
    assert_eq!(check("--launcher distcc"), [""; 0]);
}
