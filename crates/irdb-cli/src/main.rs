//! The `irdb` command.

/// Lowering makes many small, short-lived allocations, which this serves faster than the system's
/// allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    irdb_cli::main(|_| {})
}
