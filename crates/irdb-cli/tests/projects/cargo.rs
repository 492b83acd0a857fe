use std::fs;

use crate::{Project, times_under};

/// A function that stays in the IR under its own name. Equal ones would be merged.
fn function(name: &str) -> String {
    format!("#[no_mangle] pub fn {name}() -> Box<&'static str> {{ Box::new({name:?}) }}\n")
}

pub fn package(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n{rest}\n")
}

/// Those that [`function`] made.
fn own_functions(project: &Project, arguments: &str) -> Vec<String> {
    let mut names = project.functions(arguments);
    names.retain(|name| name.starts_with("in_"));
    names
}

#[test]
fn a_workspace_gives_the_code_that_ships_and_is_left_as_it_was() {
    let project = Project::new();
    let rest = "[dependencies]\nhelper.path = 'helper'\nmacros.path = 'macros'\n\
                [build-dependencies]\ntool.path = 'tool'\n\
                [features]\nextra = []\n[workspace]\n\
                [profile.release]\nlto = 'fat'\ncodegen-units = 8\nstrip = true\ndebug = false";
    project.write("Cargo.toml", package("my-app", rest));
    let flags = "['--cfg', 'mine', '--remap-path-prefix', 'src=gone']";
    project.write(".cargo/config.toml", format!("build.rustflags = {flags}"));
    project.write("build.rs", function("in_script") + "fn main() {}");
    let library = [
        function("in_library"),
        "#[cfg(mine)]".to_owned() + &function("in_config"),
        "#[cfg(feature = \"extra\")]".to_owned() + &function("in_feature"),
    ];
    project.write("src/lib.rs", library.concat());
    let main = "fn main() { std::hint::black_box((in_binary as fn() -> _, helper::in_helper())); }";
    project.write("src/main.rs", function("in_binary") + main);
    for name in ["helper", "tool"] {
        project.write(&format!("{name}/Cargo.toml"), package(name, ""));
        project.write(&format!("{name}/src/lib.rs"), function(&format!("in_{name}")));
    }
    project.write("macros/Cargo.toml", package("macros", "[lib]\nproc-macro = true"));
    project.write("macros/src/lib.rs", "");
    let before = times_under(&project.root());

    let usual = ["in_binary", "in_config", "in_helper", "in_library"];
    assert_eq!(own_functions(&project, "Cargo.toml"), usual);
    let with_feature = own_functions(&project, "Cargo.toml --lib --features extra");
    assert_eq!(with_feature, ["in_config", "in_feature", "in_helper", "in_library"]);
    assert_eq!(own_functions(&project, "Cargo.toml -p tool"), ["in_tool"]);
    assert!(own_functions(&project, "Cargo.toml --all-features").contains(&"in_feature".into()));

    // The builds with other features have left their IR behind, the binary's too.
    let again = project.recompiled_by(|| assert_eq!(own_functions(&project, "Cargo.toml"), usual));
    assert!(again.iter().all(|name| name.starts_with("my_app-")), "{again:?}");
    let mut after = times_under(&project.root());
    assert!(after.remove(&project.root().join("Cargo.lock")).is_some());
    assert_eq!(after, before);

    let costs = project.run("top --kind heap --format json Cargo.toml");
    let expected = format!("{} src/lib.rs 1", project.root().display());
    assert!(
        costs.rows("source/directory source/file source/line").contains(&expected),
        "{costs:?}"
    );
}

#[test]
fn a_crate_that_stops_compiling_is_named_and_its_old_ir_is_not_counted() {
    let project = Project::new();
    project.write("Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['one', 'two']");
    for name in ["one", "two"] {
        project.write(&format!("{name}/Cargo.toml"), package(name, ""));
        project.write(&format!("{name}/src/lib.rs"), function(&format!("in_{name}")));
    }
    assert_eq!(own_functions(&project, "Cargo.toml"), ["in_one", "in_two"]);
    assert_eq!(project.recompiled_by(|| _ = project.functions("Cargo.toml")), [""; 0]);

    project.write("one/src/lib.rs", "fn broken() -> u8 { missing }");
    let output = project.run("show loops --format json Cargo.toml");
    assert_eq!((output.status, output.rows("demangled")), (2, vec!["in_two".into()]));
    assert!(output.stderr.contains("crate `one`"), "{output:?}");
    assert!(output.stderr.contains("cannot find value `missing`"), "{output:?}");
}

#[test]
fn check_builds_without_optimization_whatever_the_profile_says() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]\n[profile.dev]\nopt-level = 3"));
    project.write("src/lib.rs", function("in_library"));
    let output = project.run("check Cargo.toml");
    assert_eq!(output.status, 0, "{output:?}");
    assert!(!output.stderr.contains("optimized"), "{output:?}");
}

#[test]
fn a_project_is_built_only_when_it_is_named() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", ""));
    assert!(project.run("check .").stderr.contains("to build the project, name ./Cargo.toml"));
    assert!(project.run("check . --lib").stderr.contains("need a Cargo.toml"));
    assert!(!project.cache().exists());
}

#[test]
fn a_change_to_the_lock_file_during_a_build_stays() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]"));
    project.write("src/lib.rs", function("in_library"));
    let script = r##"fn main() {
        let lock = std::fs::read_to_string("Cargo.lock").unwrap();
        std::fs::write("Cargo.lock", lock + "# changed\n").unwrap();
    }"##;
    project.write("build.rs", script);
    assert_eq!(own_functions(&project, "Cargo.toml"), ["in_library"]);
    let lock = fs::read_to_string(project.root().join("Cargo.lock")).unwrap();
    assert!(lock.ends_with("# changed\n"), "{lock}");
}

#[test]
fn a_crate_whose_ir_is_lost_or_damaged_is_built_again() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]\n[dependencies]\npart.path = 'part'"));
    project.write("src/main.rs", function("in_binary") + "fn main() { in_binary(); }");
    project.write("part/Cargo.toml", package("part", ""));
    project.write("part/src/lib.rs", function("in_part"));
    let damages = [("part-", None), ("part-", Some("")), ("app-", Some("; cut short\n"))];
    assert_eq!(own_functions(&project, "Cargo.toml"), ["in_binary", "in_part"]);
    for (prefix, text) in damages {
        for path in times_under(&project.cache()).into_keys() {
            let name = path.file_name().unwrap().to_str().unwrap();
            if name.starts_with(prefix) && name.ends_with(".ll") {
                text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            }
        }
        assert_eq!(own_functions(&project, "Cargo.toml"), ["in_binary", "in_part"], "{text:?}");
    }
}

#[test]
#[cfg(unix)]
fn cargos_own_configuration_applies_and_build_scripts_see_nothing_of_irdbs() {
    let project = Project::new();
    project.write("Cargo.toml", package("app", "[workspace]"));
    project.write(".cargo/config.toml", "include = ['shared.toml']");
    let shared = "build.rustc-wrapper = './wrap'\n\
                  build.rustflags = ['--cfg', 'included']\n\
                  target.'cfg(included)'.rustflags = ['--cfg=included', '--cfg=switched']";
    project.write(".cargo/shared.toml", shared);
    project.write_script("wrap", "exec \"$@\" --cfg wrapped");
    // This is how autocfg and its like try the compiler.
    let script = r#"fn main() {
        let var = |name| std::env::var(name).unwrap();
        let mut rustc = std::process::Command::new(var("RUSTC_WRAPPER"));
        rustc.args([&var("RUSTC"), "--crate-type=lib", "--emit=metadata", "probe.rs"]);
        rustc.args(["--target", &var("TARGET"), "--out-dir", &var("OUT_DIR")]);
        assert!(rustc.args(var("CARGO_ENCODED_RUSTFLAGS").split('\x1f')).status().unwrap().success());
        assert!(!std::path::Path::new(&var("OUT_DIR")).join("probe.ll").exists());
    }"#;
    project.write("build.rs", script);
    project.write("probe.rs", "");
    let guarded = |name| format!("#[cfg({name})]") + &function(&format!("in_{name}"));
    project.write("src/lib.rs", ["included", "switched", "wrapped"].map(guarded).concat());
    assert_eq!(own_functions(&project, "Cargo.toml"), ["in_included", "in_switched", "in_wrapped"]);

    project.write(".cargo/shared.toml", "build.target = 'no-such-platform'");
    let output = project.run("check Cargo.toml");
    assert!(output.status == 2 && output.stderr.contains("no-such-platform"), "{output:?}");
}
