//! What to tell someone who gives irdb a source file.

use std::path::Path;

const C_PROJECT: &str = "name the project's compile_commands.json";

/// Fails, with the way to get IR, if the path names a source or a build file.
pub fn refuse_source(path: &Path) -> irdb::Result<()> {
    match advice(path) {
        Some(advice) if path.is_file() => Err(irdb::Error::Unsupported(format!(
            "{}: irdb reads a compiler's IR, and this is not IR; {advice}",
            path.display()
        ))),
        _ => Ok(()),
    }
}

fn advice(path: &Path) -> Option<String> {
    let (file, llvm, sil) = (path.display(), path.with_extension("ll"), path.with_extension("sil"));
    let (llvm, sil) = (llvm.display(), sil.display());
    let clang = |driver| {
        format!("{C_PROJECT}, or run `{driver} -g -S -emit-llvm {file} -o {llvm}` and name {llvm}")
    };
    let advice = match path.file_name()?.to_str()? {
        "CMakeLists.txt" => format!("{C_PROJECT}, from `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`"),
        "Makefile" => format!("{C_PROJECT}, from `bear -- make`"),
        _ => match path.extension()?.to_str()? {
            "c" | "m" => clang("clang"),
            "C" | "cc" | "cpp" | "cxx" | "c++" | "mm" => clang("clang++"),
            "h" | "hh" | "hpp" | "hxx" => {
                format!("{C_PROJECT}, or the IR of a file that includes it")
            }
            "rs" => format!(
                "name the project's Cargo.toml, or run `rustc -g --emit=llvm-ir {file} -o {llvm}` and name {llvm}"
            ),
            "swift" => format!("run `swiftc -g -emit-silgen {file} -o {sil}` and name {sil}"),
            "jl" => {
                "save what `code_llvm` prints with `raw=true, dump_module=true`, and name that file"
                    .into()
            }
            _ => return None,
        },
    };
    Some(advice)
}
