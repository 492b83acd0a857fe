use std::fs;

use crate::{Project, times_under};

/// A function that stays in the IR under its own name. Equal ones would be merged.
fn function(name: &str) -> String {
    format!("#[no_mangle] pub fn {name}() -> Box<&'static str> {{ Box::new({name:?}) }}\n")
}

fn package(name: &str, rest: &str) -> String {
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
    assert_eq!(times_under(&project.root()), before);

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
    // Cargo would bring this up to date.
    project.write("Cargo.lock", "version = 3\n");
    assert_eq!(own_functions(&project, "Cargo.toml"), ["in_one", "in_two"]);
    assert_eq!(project.recompiled_by(|| _ = project.functions("Cargo.toml")), [""; 0]);
    assert_eq!(fs::read_to_string(project.root().join("Cargo.lock")).unwrap(), "version = 3\n");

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
