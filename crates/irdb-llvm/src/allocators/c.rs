//! The C library, POSIX, and the allocators that often replace theirs.

use irdb_ir::KnownFunction;

use super::{allocates_if, is_among, sized};

/// What jemalloc, mimalloc, tcmalloc, GLib and others put before the standard names.
const PREFIXES: [&str; 9] =
    ["__libc_", "_rjem_", "je_", "mi_", "tc_", "rp", "g_try_", "g_", "PyMem_"];

const ALLOCATING: &str = "strdup strndup wcsdup _strdup _wcsdup __strdup __strndup strdup_printf
    asprintf vasprintf __asprintf_chk __vasprintf_chk getline getdelim __getdelim posix_memalign
    fopen fopen64 fdopen fmemopen open_memstream tmpfile tmpfile64 popen opendir fdopendir
    scandir scandir64 glob glob64 wordexp getaddrinfo getifaddrs regcomp iconv_open newlocale
    duplocale setenv canonicalize_file_name get_current_dir_name tempnam backtrace_symbols
    tsearch hcreate dlopen pthread_create __cxa_demangle";

pub fn known(symbol: &str) -> Option<KnownFunction> {
    let name = PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(prefix)).unwrap_or(symbol);
    let product = |count, size| Some(KnownFunction::Allocator { size: [Some(count), Some(size)] });
    match name {
        "malloc" | "valloc" | "pvalloc" | "mallocx" | "malloc0" | "zalloc" | "malloc_aligned"
        | "zalloc_aligned" | "_aligned_malloc" | "Malloc" => sized(0),
        "realloc" | "reallocf" | "rallocx" | "realloc_aligned" | "_aligned_realloc" | "Realloc"
        | "aligned_alloc" | "memalign" => sized(1),
        "calloc" | "Calloc" => product(0, 1),
        "reallocarray" => product(1, 2),
        // Microsoft's `operator new` and `new[]`.
        _ if name.starts_with("??2@YA") || name.starts_with("??_U@YA") => sized(0),
        "qsort" | "qsort_r" => Some(KnownFunction::Calls { argument: 3 }),
        "bsearch" => Some(KnownFunction::Calls { argument: 4 }),
        "pthread_once" => Some(KnownFunction::Calls { argument: 1 }),
        _ => allocates_if(is_among(name, ALLOCATING)),
    }
}
