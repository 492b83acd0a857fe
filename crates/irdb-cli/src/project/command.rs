//! Turns a project's command for one file into flags with which clang writes nothing but IR.

use std::path::Path;

use super::Mode;
use super::database::is_source;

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
const FLAGS_WITH_VALUE: &[&str] = &[
    "-D",
    "-U",
    "-I",
    "-x",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "-mllvm",
    "-Xpreprocessor",
];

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
        flags.extend(kept_flags(&words[start + 1..], file));
        if !is_clang(&compiler) {
            flags.retain(|flag| !starts_with_any(flag, GCC_FILE_PREFIXES));
        }
        set_optimization(&mut flags, mode);
        // Another compiler's warnings, and those that clang makes errors, must not stop the build.
        let last = ["-g", "-fno-discard-value-names", "-Wno-everything", "-fno-crash-diagnostics"];
        flags.extend(last.map(String::from));
        Ok(Invocation { compiler, flags })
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

    /// The folders that flags add to the search for headers.
    pub fn include_folders(&self) -> Vec<&str> {
        let mut folders = Vec::new();
        let mut flags = self.flags.iter();
        while let Some(flag) = flags.next() {
            let searches = ["-I", "-iquote", "-isystem"];
            match searches.iter().find_map(|search| flag.strip_prefix(search)) {
                Some("") => folders.extend(flags.next().map(String::as_str)),
                Some(folder) => folders.push(folder),
                None => {}
            }
        }
        folders
    }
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
    let drivers = ["-gcc", "-g++", "-cc", "-c++", "-clang"];
    if let Some(end) = drivers.iter().find_map(|driver| compiler.find(driver))
        && compiler[..end].contains('-')
    {
        flags.push(format!("--target={}", &compiler[..end]));
    }
    flags
}

fn kept_flags(words: &[String], file: &Path) -> Vec<String> {
    let mut kept: Vec<&str> = Vec::new();
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if OUTPUT_FLAGS.contains(&word) {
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
            // Such as `-Wp,-MD,main.d`, or `-Wp,-DLEVEL=2`.
            kept.extend(list.split(',').filter(|flag| starts_with_any(flag, &["-D", "-U", "-I"])));
        } else if !is_dropped(word, file) {
            kept.push(word);
        }
    }
    kept.into_iter().map(String::from).collect()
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
        Mode::Unoptimized => flags.extend(
            ["-O2", "-Xclang", "-disable-llvm-passes", "-U_FORTIFY_SOURCE"].map(String::from),
        ),
        Mode::Release if is_optimized => {}
        Mode::Release => flags.push("-O2".into()),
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
                "-DX=1 -O0 -O2",
            ),
            ("cc -I -o -D b.c -flto=thin -ffile-prefix-map=/p=. -Os -- a.c", "-I -o -D b.c -Os"),
            ("cc -include b.c -fplugin=p.so a.c", "-Xclang -include -Xclang b.c -O2"),
            ("clang -Xclang -include-pch -Xclang p.pch -Xclang -v a.c -O1", "-Xclang -v -O1"),
            ("/bin/arm-none-eabi-g++-13 a.c", "--driver-mode=g++ --target=arm-none-eabi -O2"),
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
