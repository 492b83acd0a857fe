//! The program that Cargo runs in place of rustc. It asks for IR of the crates that ship.
//!
//! The project's own toolchain compiles this file alone, so it must suit Rust 1.74.

use std::ffi::OsString;
use std::process::{self, Command};
use std::{env, fs, io};

/// They come last, and so overrule the profile and the user's flags.
const FLAGS_FOR_IR: [&str; 5] =
    ["--emit=llvm-ir", "-Cdebuginfo=2", "-Ccodegen-units=1", "-Clto=off", "-Cstrip=none"];

fn main() -> io::Result<()> {
    let mut words: Vec<OsString> = env::args_os().skip(1).collect();
    if words.is_empty() {
        return report_configuration();
    }
    // A build script may run the compiler too, to try what it supports. Only those have this set.
    if env::var_os("CARGO_CFG_TARGET_ARCH").is_none() {
        let is_unoptimized = is_on("IRDB_UNOPTIMIZED");
        match cargos_argument_file(&words) {
            Some(path) => {
                let mut lines = fs::read_to_string(path)?.lines().map(OsString::from).collect();
                ask_for_ir(&mut lines, is_unoptimized);
                fs::write(path, lines.join("\n".as_ref()).as_encoded_bytes())?;
            }
            None => ask_for_ir(&mut words, is_unoptimized),
        }
    }
    if let Some(users) = env::var_os("IRDB_USERS_WRAPPER").filter(|path| !path.is_empty()) {
        words.insert(0, users);
    }
    let status = Command::new(&words[0]).args(&words[1..]).status()?;
    process::exit(status.code().unwrap_or_else(|| {
        eprintln!("error: the compiler ended with {status}");
        1
    }))
}

/// Without arguments, this is running as a build script.
fn report_configuration() -> io::Result<()> {
    println!("cargo:rerun-if-changed=a-missing-file-counts-as-changed");
    println!("cargo:rustc-env=IRDB_SELF={}", env::current_exe()?.display());
    for name in ["TARGET", "HOST", "RUSTC_WRAPPER"] {
        println!("cargo:rustc-env=IRDB_{name}={}", env::var(name).unwrap_or_default());
    }
    Ok(())
}

/// Cargo puts a command line that is too long in a file, one argument a line.
fn cargos_argument_file(words: &[OsString]) -> Option<&str> {
    if has(words, "--crate-name") {
        return None;
    }
    words.last()?.to_str()?.strip_prefix('@')
}

fn ask_for_ir(words: &mut Vec<OsString>, is_unoptimized: bool) {
    // Build scripts, procedural macros and their dependencies get no platform, and queries no folder.
    if !has(words, "--target") || !has(words, "--out-dir") {
        return;
    }
    // The debug information must name the sources where they really are.
    let mut is_value = false;
    words.retain(|word| {
        let follows_flag = std::mem::replace(&mut is_value, word == "--remap-path-prefix");
        !follows_flag && !word.to_string_lossy().starts_with("--remap-path-prefix")
    });
    words.extend(FLAGS_FOR_IR.map(OsString::from));
    // Cargo caps the lints of every package that is not the user's own.
    let is_own_library = (has(words, "lib") || has(words, "rlib")) && !has(words, "--cap-lints");
    if is_own_library && is_on("IRDB_WHOLE_LIBRARIES") {
        words.push("-Clink-dead-code".into());
    }
    if is_unoptimized {
        // Rustc's default for assertions follows the level, and they are to stay as they were.
        let is_optimized =
            has(words, "-O") || option(words, "opt-level=").is_some_and(|it| it != "0");
        if is_optimized && option(words, "debug-assertions").is_none() {
            words.push("-Cdebug-assertions=off".into());
        }
        words.push("-Copt-level=0".into());
    }
}

fn is_on(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| value == "true")
}

fn has(words: &[OsString], flag: &str) -> bool {
    words.iter().any(|word| word == flag)
}

/// What follows the name in the last of `-C name` and `-Cname`.
fn option<'a>(words: &'a [OsString], name: &str) -> Option<&'a str> {
    let mut texts = words.iter().rev().filter_map(|word| word.to_str());
    texts.find_map(|text| text.trim_start_matches("-C").strip_prefix(name))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    /// Without the flags that every crate gets.
    fn rewritten(command: &str, is_unoptimized: bool) -> String {
        let mut words = command.split(' ').map(OsString::from).collect();
        super::ask_for_ir(&mut words, is_unoptimized);
        let text = words.join(" ".as_ref()).into_string().unwrap();
        text.replace(&super::FLAGS_FOR_IR.join(" "), "IR").replace("--target t --out-dir o ", "")
    }

    #[test]
    fn only_crates_for_the_platform_get_flags() {
        let cases = [
            ("--out-dir o -O", true, "--out-dir o -O"),
            ("--target t --print=cfg", true, "--target t --print=cfg"),
            ("--target t --out-dir o --remap-path-prefix a=b -O", false, "-O IR"),
            ("--target t --out-dir o --remap-path-prefix=a=b -g", true, "-g IR -Copt-level=0"),
            (
                "--target t --out-dir o -C opt-level=3",
                true,
                "-C opt-level=3 IR -Cdebug-assertions=off -Copt-level=0",
            ),
        ];
        for (command, is_unoptimized, expected) in cases {
            assert_eq!(rewritten(command, is_unoptimized), expected);
        }
    }
}
