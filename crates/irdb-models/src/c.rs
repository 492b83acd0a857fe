//! The C library, POSIX, and the allocators that often replace theirs.

use irdb_ir::ArgumentUse::{Copies, Extends, Looks, ReadsText, Unknown, Writes};
use irdb_ir::Contents::{Unwritten, Zeroed};
use irdb_ir::LibraryResult::{
    ErrorNumber, First, Fresh, FreshIfZero, FreshUnlessNegative, Order, Plain, Reallocated,
    SecondOrFresh, WithinFirst,
};
use irdb_ir::Operation::{Allocate, CompareBytes, Free};
use irdb_ir::Parameter::{Integer, Pointer};
use irdb_ir::{Allocator, Model, Parameter, Trust};

use crate::{ALLOCATES, EXITS, RETURNS_TWICE, sized};

/// What jemalloc, mimalloc, tcmalloc, GLib and others put before the standard names.
const PREFIXES: [&str; 9] =
    ["__libc_", "_rjem_", "je_", "mi_", "tc_", "rp", "g_try_", "g_", "PyMem_"];

pub const MALLOC: Allocator = Allocator::sized(0).holding(Unwritten);
const ALIGNED: Allocator =
    Allocator { alignment: Some(0), ..Allocator::sized(1).holding(Unwritten) };
const ANY: Allocator = Allocator::ANY;

/// A function that does nothing but return new memory.
pub const fn allocation(allocator: Allocator, params: &'static [Parameter]) -> Model {
    Model::likely(&[Looks], Fresh).allocating(allocator).certain(Allocate, params)
}

/// A function that does nothing but free its first argument.
pub const fn deallocation(params: &'static [Parameter]) -> Model {
    Model::likely(&[Looks], Plain).freeing(0).certain(Free, params)
}

pub fn row(name: &[u8]) -> Option<Model> {
    let likely = Model::likely;
    Some(match name {
        b"malloc" | b"valloc" => allocation(MALLOC, &[Integer]),
        b"calloc" => allocation(Allocator::array(0, 1).holding(Zeroed), &[Integer, Integer]),
        b"aligned_alloc" => {
            allocation(Allocator { needs_aligned_size: true, ..ALIGNED }, &[Integer, Integer])
        }
        b"memalign" => likely(&[Looks], Fresh).allocating(ALIGNED),
        b"posix_memalign" => likely(&[Writes, Looks], FreshIfZero).allocating(ANY),
        b"realloc" => likely(&[Looks], Reallocated).allocating(Allocator::sized(1)),
        b"reallocarray" => likely(&[Looks], Reallocated).allocating(Allocator::array(1, 2)),
        b"free" => deallocation(&[Pointer]),

        b"strdup" => likely(&[ReadsText], Fresh).allocating(ANY),
        b"strndup" => likely(&[Looks], Fresh).allocating(ANY),
        b"asprintf" => likely(&[Writes, ReadsText, Looks], FreshUnlessNegative).allocating(ANY),
        b"vasprintf" => likely(&[Writes, ReadsText, Copies], FreshUnlessNegative).allocating(ANY),
        b"realpath" => likely(&[ReadsText, Writes], SecondOrFresh).allocating(ANY),
        // The buffer behind the first argument may be kept, or replaced with a larger one.
        b"getline" | b"getdelim" | b"__getdelim" => {
            likely(&[Unknown, Writes, Looks], Plain).allocating(ANY)
        }
        // A stream is on the heap, but is not for `free`.
        b"fopen" | b"fopen64" => likely(&[ReadsText], Plain).allocating(ANY),

        b"strlen" | b"atoi" | b"atol" | b"atoll" | b"atof" | b"puts" | b"getenv" | b"system"
        | b"remove" | b"unlink" | b"rename" | b"strcoll" | b"strspn" | b"strcspn" => {
            likely(&[ReadsText], Plain)
        }
        b"strcmp" => likely(&[ReadsText], Order).certain(CompareBytes, &[Pointer, Pointer]),
        b"strcasecmp" => likely(&[ReadsText], Plain).certain(CompareBytes, &[Pointer, Pointer]),
        b"strncmp" | b"strncasecmp" | b"memcmp" | b"bcmp" => {
            likely(&[Looks], Plain).certain(CompareBytes, &[Pointer, Pointer, Integer])
        }
        b"strnlen" | b"perror" => likely(&[Looks], Plain),
        b"strchr" | b"strrchr" | b"strstr" | b"strpbrk" => likely(&[ReadsText, Looks], WithinFirst),
        b"memchr" | b"memrchr" => likely(&[Looks], WithinFirst),

        b"strcpy" => likely(&[Writes, ReadsText], First),
        b"strcat" | b"strncat" => likely(&[Extends, Looks], First),
        b"strncpy" | b"memset" => likely(&[Writes, Looks], First),
        b"memcpy" | b"memmove" => likely(&[Writes, Copies, Looks], First),
        b"fgets" | b"getcwd" => likely(&[Writes, Looks], WithinFirst),

        b"printf" | b"open" | b"access" | b"fputs" => likely(&[ReadsText, Looks], Plain),
        b"fprintf" | b"dprintf" => likely(&[Looks, ReadsText, Looks], Plain),
        b"sprintf" => likely(&[Writes, ReadsText, Looks], Plain),
        b"snprintf" | b"strftime" => likely(&[Writes, Looks, ReadsText, Looks], Plain),
        b"sscanf" => likely(&[ReadsText, ReadsText, Writes], Plain),
        b"fscanf" => likely(&[Looks, ReadsText, Writes], Plain),
        b"scanf" | b"stat" | b"lstat" => likely(&[ReadsText, Writes], Plain),
        b"vsprintf" | b"vsnprintf" => likely(&[Writes, Copies], Plain),
        b"strtol" | b"strtoul" | b"strtoll" | b"strtoull" | b"strtod" => {
            likely(&[ReadsText, Writes], Plain)
        }
        b"__errno_location" | b"__error" | b"_errno" => likely(&[Looks], ErrorNumber),
        b"fread" | b"time" => likely(&[Writes, Looks], Plain),
        b"read" | b"recv" | b"fstat" => likely(&[Looks, Writes, Looks], Plain),
        b"fwrite" | b"write" | b"send" => likely(&[Copies], Plain),

        b"qsort" => likely(&[Writes, Copies], Plain).calling(3),
        b"atexit" | b"at_quick_exit" | b"on_exit" | b"__cxa_atexit" | b"__cxa_thread_atexit" => {
            Model::UNKNOWN.calling(0)
        }
        b"signal"
        | b"__sysv_signal"
        | b"pthread_once"
        | b"call_once"
        | b"pthread_key_create"
        | b"tss_create"
        | b"makecontext"
        | b"twalk"
        | b"tdestroy"
        | b"ftw"
        | b"nftw" => Model::UNKNOWN.calling(1),
        b"tfind" | b"tdelete" => Model::UNKNOWN.calling(2),
        b"qsort_r" => Model::UNKNOWN.calling(3),
        b"bsearch" | b"lfind" | b"lsearch" => Model::UNKNOWN.calling(4),
        b"thrd_create" => ALLOCATES.calling(1),
        b"pthread_create" | b"tsearch" => ALLOCATES.calling(2),

        b"exit" | b"_exit" | b"_Exit" | b"quick_exit" | b"pthread_exit" => EXITS,
        b"setjmp" | b"_setjmp" | b"_setjmp3" | b"_setjmpex" | b"sigsetjmp" | b"__sigsetjmp"
        | b"savectx" | b"vfork" | b"getcontext" => RETURNS_TWICE,

        b"pvalloc" | b"mallocx" | b"malloc0" | b"zalloc" | b"malloc_aligned"
        | b"zalloc_aligned" | b"_aligned_malloc" | b"Malloc" => sized(0),
        b"reallocf" | b"rallocx" | b"realloc_aligned" | b"_aligned_realloc" | b"Realloc" => {
            sized(1)
        }
        b"Calloc" => Model::UNKNOWN.allocating(Allocator::array(0, 1)),
        b"wcsdup" | b"_strdup" | b"_wcsdup" | b"__strdup" | b"__strndup" | b"strdup_printf"
        | b"__asprintf_chk" | b"__vasprintf_chk" | b"backtrace_symbols" | b"__cxa_demangle" => {
            ALLOCATES
        }
        b"canonicalize_file_name" | b"get_current_dir_name" | b"tempnam" => ALLOCATES,
        b"fdopen" | b"fmemopen" | b"open_memstream" | b"tmpfile" | b"tmpfile64" | b"popen"
        | b"opendir" | b"fdopendir" | b"scandir" | b"scandir64" | b"glob" | b"glob64" => ALLOCATES,
        b"wordexp" | b"getaddrinfo" | b"getifaddrs" | b"regcomp" | b"iconv_open" | b"newlocale"
        | b"duplocale" | b"setenv" | b"hcreate" | b"dlopen" => ALLOCATES,

        // What `likely` and `unlikely` become.
        _ if name.starts_with(b"llvm.expect.") => likely(&[Looks], First),
        _ => {
            // glibc renames the functions that a later standard changed.
            let plain = name.strip_prefix(b"__isoc99_").or(name.strip_prefix(b"__isoc23_"))?;
            return row(plain).filter(|model| model.trust == Trust::Likely);
        }
    })
}

/// Another library's namesake of a standard function. It is only taken to cost the same.
pub fn rule(symbol: &str) -> Option<Model> {
    let name = PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
    let Model { allocator, callback, .. } = row(name.as_bytes())?;
    Some(Model { allocator, callback, ..Model::UNKNOWN })
}
