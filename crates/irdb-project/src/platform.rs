//! The platform that a project's own compiler builds for.

use std::env::consts::{ARCH, OS};

/// The processors whose GCC may be named without a system, as `avr-gcc` is. Other single words,
/// as in `musl-gcc`, name a wrapper. Clang lacks some of these, and then says so.
const PROCESSORS: &str = "aarch64 alpha arc arm avr avr32 bfin bpf c6x cris csky epiphany ft32 \
    h8300 hppa i386 i686 ia16 ia64 lm32 loongarch64 m32c m32r m68hc11 m68k microblaze mips mips64 \
    mipsel moxie msp430 nds32 nios2 or1k pdp11 pic30 powerpc powerpc64 pru riscv32 riscv64 rl78 rx \
    s390x sh sh4 sparc sparc64 tricore v850 vax wasm32 x86_64 xtensa z80";

/// What a name such as `aarch64-linux-gnu-g++-13` says.
pub fn in_name(compiler: &str) -> Option<&str> {
    if is_emscripten(compiler) {
        return Some("wasm32-unknown-emscripten");
    }
    let drivers = ["-gcc", "-g++", "-cc", "-c++", "-clang"];
    let prefix = &compiler[..drivers.iter().find_map(|driver| compiler.find(driver))?];
    match prefix {
        "mingw32" => Some("i686-w64-mingw32"),
        _ if prefix.contains('-') || PROCESSORS.split(' ').any(|known| known == prefix) => {
            Some(prefix)
        }
        _ => None,
    }
}

pub fn is_emscripten(compiler: &str) -> bool {
    matches!(compiler.split('.').next(), Some("emcc" | "em++"))
}

/// Whether an answer to `-dumpmachine` names another platform than the one that irdb runs on.
pub fn is_foreign(answer: &str) -> bool {
    let is_triple = !answer.is_empty()
        && answer.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    is_triple && !(answer.starts_with(ARCH) && answer.contains(OS))
}
