//! Turns a project's command for one file into flags with which clang writes nothing but IR.

use std::path::{Path, PathBuf};

use super::languages::{LANGUAGES, is_source};
use super::{Mode, platform};

/// The variables that change what clang reads.
pub const VARIABLES: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "SDKROOT",
    "CCC_OVERRIDE_OPTIONS",
];

/// Programs that only start the compiler that follows them.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "buildcache", "distcc", "icecc", "env", "time"];

/// Flags that are dropped with their value, whether that is joined to them or follows.
const OUTPUT_FLAGS: &[&str] = &[
    "-o",
    "--output",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "--serialize-diagnostics",
    "-serialize-diagnostics",
    "-dependency-file",
    "-index-store-path",
    "-aux-info",
    "-dumpdir",
    "-dumpbase",
    "-dumpbase-ext",
    "-Xlinker",
    "-Xassembler",
    // It was made for other flags, and perhaps from an older header.
    "-include-pch",
    "-fdebug-compilation-dir",
];

/// Flags whose value is the next word, which is then no flag or source, however it looks.
const FLAGS_WITH_VALUE: &[&str] =
    &["-D", "-U", "-I", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "-mllvm"];

const DROPPED: &[&str] = &["-c", "-S", "-E", "-w", "-v", "-H", "-pg", "--", "-fsyntax-only"];

const DROPPED_PREFIXES: &[&str] = &[
    // They write more files.
    "-M",
    "--write-dependencies",
    "--write-user-dependencies",
    "-save-",
    "--save-",
    "-ftime-",
    "-fdump-",
    "-fdeps-",
    "-fstack-usage",
    "-fsave-optimization-record",
    "-foptimization-record-",
    "-fproc-stat-report",
    "-fmodule-output",
    "-fmodules-cache-path",
    "-fcrash-diagnostics",
    // They add code that is not the program's.
    "-fsanitize",
    "--coverage",
    "-coverage",
    "-fcoverage-",
    "-ftest-coverage",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-instr-generate",
    "-fcs-profile-generate",
    "-finstrument-functions",
    // They leave work to the linker.
    "-flto",
    "-ffat-lto-objects",
    "-fthin",
    "-fwhole-program",
    "-fvirtual-function-elimination",
    "-fembed-bitcode",
    "-emit-",
    // The debug information must name the sources where they really are.
    "-fdebug-prefix-map",
    "-ffile-prefix-map",
    "-ffile-compilation-dir",
    // The language is named once, after all the other flags.
    "-x",
    "--language=",
    // They are about messages.
    "-W",
    "-pedantic",
    "-fdiagnostics-",
    "-fcolor-diagnostics",
];

/// Flags that clang knows too, but whose files only GCC can read.
const GCC_FILE_PREFIXES: &[&str] = &["-fplugin", "-fprofile-use", "-fauto-profile"];

/// A command, less its input and outputs.
pub struct Invocation {
    /// The compiler that the project uses.
    pub compiler: String,
    pub flags: Vec<String>,
    /// Those of [`VARIABLES`] that the command sets, with their values.
    pub variables: Vec<(String, String)>,
}

impl Invocation {
    pub fn new(words: &[String], file: &Path, mode: Mode) -> Result<Invocation, String> {
        let start = words.iter().position(|word| !precedes_compiler(word));
        let start = start.ok_or("its command names no compiler")?;
        let compiler = words[start].clone();
        let name = program_name(&compiler);
        if matches!(name, "cl" | "clang-cl") {
            return Err(format!("irdb cannot translate the flags of {name}"));
        }

        let mut flags = implied_flags(name);
        let mut own: Vec<_> = words[start + 1..].iter().map(String::as_str).collect();
        if platform::is_emscripten(name) {
            own = without_emscripten_settings(&own, &mut flags);
        }
        flags.extend(kept_flags(&own, file));
        // The file will come last, so only the language that held at its own place is named.
        flags.extend(language_of(&words[start..], file).map(|language| format!("-x{language}")));
        if !is_clang(&compiler) {
            flags.retain(|flag| !starts_with_any(flag, GCC_FILE_PREFIXES));
        }
        set_optimization(&mut flags, mode);
        // Another compiler's warnings, and those that clang makes errors, must not stop the build.
        let last = ["-g", "-fno-discard-value-names", "-Wno-everything", "-fno-crash-diagnostics"];
        flags.extend(last.map(String::from));

        let mut variables = Vec::new();
        for (name, value) in words[..start].iter().filter_map(|word| word.split_once('=')) {
            if VARIABLES.contains(&name) {
                variables.push((name.into(), value.into()));
            }
        }
        Ok(Invocation { compiler, flags, variables })
    }

    pub fn names_platform(&self) -> bool {
        self.flags.iter().any(|flag| starts_with_any(flag, &["--target", "-target"]))
    }

    /// Drops the flags that clang's messages refuse, as it does GCC's own. Says if there were any.
    pub fn drop_refused(&mut self, said: &str) -> bool {
        let before = self.flags.len();
        for line in said.lines() {
            let Some((place, message)) = line.split_once("error: ") else { continue };
            let is_in_source = place.matches(':').count() > 1;
            if is_in_source || !starts_with_any(message, &["unknown", "unsupported", "invalid"]) {
                continue;
            }
            let refusal = message.split("; did you mean").next().unwrap_or(message);
            let quoted: Vec<_> = refusal.split('\'').skip(1).step_by(2).collect();
            self.flags.retain(|flag| !is_named_by(flag, &quoted));
        }
        self.flags.len() < before
    }

    /// Every path that a flag may name, such as a profile's or a plugin's. Most are no file.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for flag in self.flags.iter().filter(|flag| !starts_with_any(flag, &["-D", "-I"])) {
            let value = flag.rsplit('=').next().filter(|value| !value.starts_with('-'));
            paths.extend(value.map(PathBuf::from));
            if starts_with_any(flag, &["-fprofile-use", "-fprofile-instr-use"]) {
                paths.push(Path::new(value.unwrap_or("")).join("default.profdata"));
            }
        }
        paths
    }
}

/// What the last `-x` before the file says, unless that leaves it to the file's extension.
pub fn language_of<'a>(words: &'a [String], file: &Path) -> Option<&'a str> {
    let mut language = None;
    let mut words = words.iter().map(String::as_str).skip(1);
    while let Some(word) = words.next() {
        if word == "-x" || word == "--language" {
            language = words.next();
        } else if let Some(joined) = joined_language(word) {
            language = Some(joined);
        } else if word.starts_with("-X") || takes_value(word) {
            words.next();
        } else if !word.starts_with('-') && Path::new(word).file_name() == file.file_name() {
            break;
        }
    }
    language.filter(|language| *language != "none")
}

/// Intel's compilers name processors in the same way, as in `-xHost`.
fn joined_language(word: &str) -> Option<&str> {
    let value = word.strip_prefix("-x").or(word.strip_prefix("--language="))?;
    let others = ["none", "assembler", "cuda", "hip"];
    let is_language =
        LANGUAGES.contains(&value) || value.ends_with("-header") || starts_with_any(value, &others);
    is_language.then_some(value)
}

fn takes_value(word: &str) -> bool {
    word == "-include" || OUTPUT_FLAGS.contains(&word) || FLAGS_WITH_VALUE.contains(&word)
}

pub fn is_clang(compiler: &str) -> bool {
    program_name(compiler).contains("clang")
}

fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    name.strip_suffix(".exe").unwrap_or(name)
}

fn precedes_compiler(word: &str) -> bool {
    let sets_variable = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    sets_variable || LAUNCHERS.contains(&program_name(word))
}

fn starts_with_any(word: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| word.starts_with(prefix))
}

/// What a name such as `aarch64-linux-gnu-g++-13` says: the platform and the language.
fn implied_flags(compiler: &str) -> Vec<String> {
    let mut flags = Vec::new();
    if compiler.contains("++") {
        flags.push("--driver-mode=g++".into());
    }
    flags.extend(platform::in_name(compiler).map(|platform| format!("--target={platform}")));
    flags
}

/// Emscripten's settings, `-sNAME=1` or `-s NAME=1`, are for its linker. One picks the platform.
fn without_emscripten_settings<'a>(words: &[&'a str], flags: &mut Vec<String>) -> Vec<&'a str> {
    let is_setting = |text: &&str| text.starts_with(char::is_uppercase);
    let mut rest = Vec::new();
    let mut words = words.iter().copied().peekable();
    while let Some(word) = words.next() {
        let setting = match word.strip_prefix("-s") {
            Some("") => words.next_if(is_setting),
            joined => joined.filter(is_setting),
        };
        match setting {
            Some("MEMORY64" | "MEMORY64=1" | "MEMORY64=2") => {
                flags.push("--target=wasm64-unknown-emscripten".into());
            }
            Some(_) => {}
            None => rest.push(word),
        }
    }
    rest
}

fn kept_flags(words: &[&str], file: &Path) -> Vec<String> {
    let mut kept: Vec<&str> = Vec::new();
    let mut for_preprocessor = Vec::new();
    let mut words = words.iter().copied();
    while let Some(word) = words.next() {
        if OUTPUT_FLAGS.contains(&word) || word == "-x" || word == "--language" {
            words.next();
        } else if FLAGS_WITH_VALUE.contains(&word) {
            kept.push(word);
            kept.extend(words.next());
        } else if word == "-include" {
            // Told directly, the front end reads the header, and not a precompiled one beside it.
            kept.extend(["-Xclang", word, "-Xclang"]);
            kept.extend(words.next());
        } else if word == "-Xclang" {
            match words.next() {
                Some(inner) if OUTPUT_FLAGS.contains(&inner) => _ = words.nth(1),
                Some(inner) => kept.extend([word, inner]),
                None => {}
            }
        } else if let Some(list) = word.strip_prefix("-Wp,") {
            for_preprocessor.extend(list.split(','));
        } else if word == "-Xpreprocessor" {
            for_preprocessor.extend(words.next());
        } else if !is_dropped(word, file) {
            kept.push(word);
        }
    }
    let mut kept: Vec<_> = kept.into_iter().map(String::from).collect();
    if !for_preprocessor.is_empty() {
        // The preprocessor's flags are the driver's, except that these take a file as `-MF` does.
        for word in &mut for_preprocessor {
            if matches!(*word, "-MD" | "-MMD") {
                *word = "-MF";
            }
        }
        kept.extend(kept_flags(&for_preprocessor, file));
    }
    kept
}

fn is_dropped(word: &str, file: &Path) -> bool {
    if !word.starts_with('-') {
        // One command may compile several files, each of which has an entry.
        let path = Path::new(word);
        return is_source(path) || path.file_name() == file.file_name();
    }
    let is_about_debugging = word.starts_with("-g") && !word.starts_with("-gcc");
    is_about_debugging
        || DROPPED.contains(&word)
        || starts_with_any(word, DROPPED_PREFIXES)
        || (starts_with_any(word, OUTPUT_FLAGS) && !word.starts_with("-obj"))
}

/// The last level on a command line is the one that counts.
fn set_optimization(flags: &mut Vec<String>, mode: Mode) {
    let level = flags.iter().rfind(|flag| flag.starts_with("-O") && !flag.starts_with("-Obj"));
    let is_optimized = level.is_some_and(|level| level != "-O0" && level != "-Og");
    match mode {
        // Unlike `-O0`, this marks where scopes end. Fortified headers would wrap the C library.
        Mode::Unoptimized => {
            // Variables that the compiler fills would hide reads of uninitialized ones.
            flags.retain(|flag| !flag.starts_with("-ftrivial-auto-var-init"));
            flags.extend(
                ["-O2", "-Xclang", "-disable-llvm-passes", "-U_FORTIFY_SOURCE"].map(String::from),
            );
        }
        _ if is_optimized => {}
        _ => flags.push("-O2".into()),
    }
}

/// A message quotes a flag whole, or its name, or its value and then its name, or only a processor.
fn is_named_by(flag: &str, quoted: &[&str]) -> bool {
    if !flag.starts_with('-') {
        return false;
    }
    let Some((name, value)) = flag.split_once('=') else { return quoted.contains(&flag) };
    quoted.iter().any(|&word| {
        word == flag
            || word.trim_end_matches('=') == name
            || (name.starts_with("-m") && word == value)
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{Invocation, Mode};

    fn invocation(command: &str) -> Invocation {
        Invocation::new(&shlex::split(command).unwrap(), Path::new("a.c"), Mode::Release).unwrap()
    }

    /// Without those that every command ends with.
    fn flags(invocation: &Invocation) -> String {
        invocation.flags.join(" ").split(" -g ").next().unwrap().into()
    }

    #[test]
    fn only_flags_that_shape_the_code_are_kept() {
        let cases = [
            ("CCACHE_DIR=/c ccache cc -O3 -c a.c b.c -oa.o -MD -MF a.d -MTa.o", "-O3"),
            (
                "cc -Wp,-MMD,a.d -Wp,-DX=1 -Werror -save-temps -gsplit-dwarf -O0 a.c",
                "-O0 -DX=1 -O2",
            ),
            ("cc -I -o -D b.c -flto=thin -ffile-prefix-map=/p=. -Os -- a.c", "-I -o -D b.c -Os"),
            ("cc -include b.c -fplugin=p.so a.c", "-Xclang -include -Xclang b.c -O2"),
            ("clang -Xclang -include-pch -Xclang p.pch -Xclang -v a.c -O1", "-Xclang -v -O1"),
            ("/bin/arm-none-eabi-g++-13 a.c", "--driver-mode=g++ --target=arm-none-eabi -O2"),
            ("avr-gcc -mmcu=atmega8 a.c", "--target=avr -mmcu=atmega8 -O2"),
            ("msp430-gcc-4.6 a.c", "--target=msp430 -O2"),
            ("musl-gcc a.c", "-O2"),
            (
                "em++ -s USE_SDL=2 -sWASM -std=c++17 a.c",
                "--driver-mode=g++ --target=wasm32-unknown-emscripten -std=c++17 -O2",
            ),
            ("cc -xc++ a.c -x c b.c", "-xc++ -O2"),
            ("cc --language c++ b.c -x none a.c", "-O2"),
            ("icx -xavx a.c", "-O2"),
            ("cc -Wp,-MD,a.d,-isystem,i,-D,X a.c", "-isystem i -D X -O2"),
            ("cc -Wp,-include -c -Xpreprocessor b.h a.c", "-Xclang -include -Xclang b.h -O2"),
        ];
        for (command, expected) in cases {
            assert_eq!(flags(&invocation(command)), expected, "{command}");
        }
    }

    #[test]
    fn refused_flags_are_dropped_and_no_others() {
        let mut invocation = invocation("gcc -fa -fb -fc -fd=x -march=new -DN=new a.c");
        assert!(!invocation.drop_refused("a.c:1:2: error: unknown type name '-fa'"));
        assert!(invocation.drop_refused(
            "clang: error: unknown argument '-fb'; did you mean '-fc'?\n\
             clang: error: unsupported argument 'x' to option '-fd='\n\
             error: unknown target CPU 'new'"
        ));
        assert_eq!(flags(&invocation), "-fa -fc -DN=new -O2");
    }
}
