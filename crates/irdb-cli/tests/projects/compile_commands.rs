use serde_json::json;

use crate::{Project, times_under};

const DATABASE: &str = "compile_commands.json";

/// Each command ends with its file.
pub fn write_database(project: &Project, name: &str, commands: &[&str]) {
    let entry = |command: &&str| json!({"directory": ".", "file": command.rsplit(' ').next(), "command": command});
    project.write(name, json!(Vec::from_iter(commands.iter().map(entry))).to_string());
}

#[test]
#[ignore = "needs clang"]
fn another_compilers_commands_give_ir_and_write_nothing_in_the_project() {
    let project = Project::new();
    project
        .write("src/a.c", "void *malloc(unsigned long);\nvoid *NAME(void) { return malloc(9); }");
    project.write("src/b.cc", "namespace app { int *make() { return new int[3]; } }");
    project.write("src/start.S", "nop");
    project.write("build/flags.rsp", "\u{feff}-DNAME=from_file\r\n-fconserve-stack\r\n");
    let flags = "-Werror -Wlogical-op -mindirect-branch=thunk -flto=4 -save-temps --coverage";
    let outputs = "-MD -MF a.d -Wp,-MMD,b.d -o a.o -ffile-prefix-map=..=/gone";
    let build = project.root().join("build");
    let database = json!([
        {"directory": build, "file": "../src/a.c",
         "command": format!("ccache gcc @flags.rsp {flags} {outputs} -c ../src/a.c")},
        {"directory": build, "file": project.root().join("src/a.c"), "command": "cc -DNAME=from_file"},
        {"directory": build, "file": "../src/b.cc", "arguments": ["g++", "-c", "../src/b.cc"]},
        {"directory": build, "file": "../src/start.S", "command": "cc -c ../src/start.S"},
    ]);
    project.write("build/compile_commands.json", format!("\u{feff}{database}"));
    let before = times_under(&project.root());

    let output = project.run("top --kind heap --format json build/compile_commands.json");
    let rows = output.rows("demangled bytes source/file source/line");
    assert_eq!(rows, ["app::make() 12 ../src/b.cc 1", "from_file 9 ../src/a.c 2"], "{output:?}");
    assert_eq!(output.rows("source/directory"), [build.to_str().unwrap(); 2]);
    assert_eq!(times_under(&project.root()), before);
}

#[test]
#[ignore = "needs clang"]
fn only_what_changed_is_compiled_again() {
    let project = Project::new();
    project.write("a.c", "#include <name.h>\nvoid NAME(void) {}");
    project.write("b.c", "void b(void) {}");
    project.write("second/name.h", "#define NAME first");
    write_database(&project, DATABASE, &["cc -Ifirst -I second a.c", "cc b.c"]);
    let recompiled = |expected: &[&str]| {
        project.recompiled_by(|| assert_eq!(project.functions(DATABASE), expected))
    };
    assert_eq!(recompiled(&["b", "first"]), ["a.c.ll", "b.c.ll"]);
    assert_eq!(recompiled(&["b", "first"]), [""; 0]);

    project.write("second/name.h", "#define NAME other");
    assert_eq!(recompiled(&["b", "other"]), ["a.c.ll"]);
    project.write("first/name.h", "#define NAME hiding");
    assert_eq!(recompiled(&["b", "hiding"]), ["a.c.ll"]);
    write_database(&project, DATABASE, &["cc -Ifirst -I second a.c", "cc -Db=flag b.c"]);
    assert_eq!(recompiled(&["flag", "hiding"]), ["b.c.ll"]);
    write_database(&project, DATABASE, &["cc -Db=flag b.c"]);
    assert_eq!(recompiled(&["flag"]), [""; 0]);
}

#[test]
#[ignore = "needs clang"]
fn a_file_that_stops_compiling_is_named_and_the_rest_go_on() {
    let project = Project::new();
    project.write("a.c", "int a(void) { int x; return x; }");
    project.write("b.c", "int b(void) { int y; return y; }");
    write_database(&project, DATABASE, &["cc -O3 a.c", "cc -O3 b.c"]);
    let check = || project.run("check --format json compile_commands.json");
    assert_eq!(check().rows("function code"), ["a uninit-read", "b uninit-read"]);

    project.write("a.c", "int a(void) {");
    let output = check();
    assert_eq!((output.status, output.rows("function")), (2, vec!["b".into()]));
    assert!(output.stderr.contains("a.c does not compile"), "{output:?}");
}

#[test]
#[ignore = "needs clang"]
fn a_new_header_is_seen_wherever_the_compiler_would_find_it() {
    let tested = "\n#include \"own.h\"\n#else\n#include <name.h>\n#endif";
    let cases = [
        ("#include <lib/name.h>".into(), "local/lib/name.h"),
        ("#include <lib/name.h>".into(), "missing/lib/name.h"),
        ("#include \"util/all.h\"".into(), "util/name.h"),
        ("#include <name.h>".into(), "variable/name.h"),
        ("#if __has_include(\"own.h\")".to_owned() + tested, "own.h"),
        (
            "#if __has_include(<deep/own.h>)".to_owned() + &tested.replace("own", "deep/own"),
            "local/deep/own.h",
        ),
        ("#define S(x) #x\n#if __has_include(S(own.h))".to_owned() + tested, "own.h"),
    ];
    for (include, new) in cases {
        let project = Project::new();
        project.write("a.c", include + "\nvoid NAME(void) {}");
        project.write("util/all.h", "#include \"name.h\"");
        for name in
            ["vendor/name.h", "vendor/lib/name.h", "local/lib/other.h", "local/deep/other.h"]
        {
            project.write(name, "#define NAME old");
        }
        let flags = "--include-directory=missing -Ilocal -idirafter vendor";
        write_database(&project, DATABASE, &[&format!("CPATH=variable cc {flags} a.c")]);
        assert_eq!(project.functions(DATABASE), ["old"]);
        project.write("local/lib/unrelated.h", "");
        assert_eq!(project.recompiled_by(|| _ = project.functions(DATABASE)), [""; 0], "{new}");
        project.write(new, "#define NAME new");
        assert_eq!(project.functions(DATABASE), ["new"], "{new}");
    }
}

#[test]
#[ignore = "needs clang"]
fn a_file_that_a_flag_names_is_an_input() {
    let project = Project::new();
    project.write("a.c", "void *malloc(unsigned long);\nvoid *f(void) {\nreturn malloc(9); }");
    let command = "clang -O2 -fprofile-sample-use=run.prof -fno-sample-profile-use-profi a.c";
    write_database(&project, DATABASE, &[command]);
    let runs = |count: u32| {
        project.write("run.prof", format!("f:{count}:{count}\n 1: {count}\n"));
        project.run("top --kind heap --format json compile_commands.json").rows("runs")
    };
    // LLVM adds one to a sampled count.
    assert_eq!([runs(499), runs(699)], [["500.0"], ["700.0"]]);
}

const DROP: &str = "void free(void *);\nvoid drop(int *p) { if (FREES) free(p); }\n";

/// The functions that use freed memory.
fn warned(project: &Project) -> Vec<String> {
    let output = project.run("check --format json compile_commands.json");
    assert_eq!(output.status, 0, "{output:?}");
    let rows = output.rows("code function");
    rows.iter().filter_map(|row| Some(row.strip_prefix("use-after-free ")?.into())).collect()
}

#[test]
#[ignore = "needs clang"]
fn the_language_preprocessor_flags_and_platform_are_kept() {
    let commands = [
        "cc -DFREES=1 -xc a.inc",
        "gcc -Wp,-include,frees.h a.c",
        "avr-gcc -mmcu=atmega328p -DFREES=__AVR_ATmega328P__ a.c",
        "msp430-gcc -DFREES=__MSP430__ a.c",
        "emcc -s USE_ZLIB=1 -DFREES=__EMSCRIPTEN__ a.c",
        #[cfg(unix)]
        "./cross -DFREES=__aarch64__ a.c",
    ];
    let project = Project::new();
    for name in ["a.c", "a.inc"] {
        project.write(name, format!("{DROP}int f(int *p) {{ drop(p); return *p; }}"));
    }
    project.write("frees.h", "#define FREES 1");
    #[cfg(unix)]
    project.write_script("cross", "echo aarch64-none-elf");
    for command in commands {
        write_database(&project, DATABASE, &[command]);
        assert_eq!(warned(&project), ["f"], "{command}");
    }
}

#[test]
#[ignore = "needs clang"]
fn each_configuration_calls_its_own_code_and_a_shared_mistake_is_reported_once() {
    let project = Project::new();
    project.write("drop.c", format!("{DROP}int always(int *p) {{ free(p); return *p; }}"));
    project.write("relay.c", "void drop(int *);\nvoid relay(int *p) { drop(p); }");
    project.write("user.c", "void relay(int *);\nint NAME(int *p) { relay(p); return *p; }");
    let (frees, keeps) = ("cc -DFREES=1 -DNAME=frees", "cc -DFREES=0 -DNAME=keeps");
    let files = [(keeps, "drop"), (frees, "drop"), (frees, "relay"), (keeps, "relay")];
    let files = files.into_iter().chain([(keeps, "user"), (frees, "user")]);
    let commands: Vec<_> = files.map(|(flags, file)| format!("{flags} {file}.c")).collect();
    write_database(&project, DATABASE, &Vec::from_iter(commands.iter().map(String::as_str)));
    assert_eq!(warned(&project), ["always", "frees"]);
    project.run("report compile_commands.json -o out");
    let index = std::fs::read_to_string(project.root().join("out/index.html")).unwrap();
    assert!(index.contains("<b>2</b> warnings"), "{index}");

    // A static and a shared library are one.
    let shared = "cc -DFREES=1 -DPIC -fPIC -fvisibility=hidden drop.c";
    let commands = ["cc -DFREES=1 drop.c", shared, "cc relay.c", "cc -DNAME=f user.c"];
    write_database(&project, DATABASE, &commands);
    assert_eq!(warned(&project), ["always", "f"]);
    assert_eq!(project.functions(DATABASE), ["always", "drop", "f", "relay"]);
}

#[test]
fn a_database_that_cannot_be_used_gets_its_reason() {
    let cases = [
        ("[{\"directory\": \".\",\n", "line 2"),
        ("[{\"directory\": \".\"}]", "missing field `file`"),
        ("[]", "lists no C or C++ file"),
        (r#"[{"directory": ".", "file": "a.c"}]"#, "neither `arguments` nor `command`"),
        (r#"[{"directory": "gone", "file": "a.c", "command": "cc"}]"#, "gone does not exist"),
        (r#"[{"directory": ".", "file": "a.c", "command": "cc 'a.c"}]"#, "unclosed quote"),
        (r#"[{"directory": ".", "file": "a.c", "command": "cc @loop"}]"#, "includes itself"),
    ];
    let project = Project::new();
    project.write("loop", "@loop");
    for (text, reason) in cases {
        project.write(DATABASE, text);
        let output = project.run("check compile_commands.json");
        assert!(output.status == 2 && output.stderr.contains(reason), "{output:?}");
    }
}
