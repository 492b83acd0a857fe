//! The C library, POSIX, and the allocators that often replace theirs.

use irdb_ir::ArgumentUse::{
    Copies, Extends, Fills, Grows, Keeps, Looks, Needs, Prints, ReadsText, Receives,
    ReceivesDescriptors, StartsFurtherArguments, Unknown, Writes, WritesText,
};
use irdb_ir::Contents::{Unwritten, Zeroed};
use irdb_ir::LibraryResult::{
    self, BufferOrFresh, Constant, Descriptor, ErrorNumber, Fill, First, Fresh, NegativeOnFailure,
    Plain, Reallocated, Repeatable, Stream, WithinFirst, ZeroOnSuccess, ZeroOrMinusOne,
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
        b"posix_memalign" => likely(&[Receives, Looks], ZeroOnSuccess).allocating(ANY),
        b"realloc" => likely(&[Looks], Reallocated).allocating(Allocator::sized(1)),
        b"reallocarray" => likely(&[Looks], Reallocated).allocating(Allocator::array(1, 2)),
        b"free" => deallocation(&[Pointer]),

        b"strdup"
        | b"wcsdup"
        | b"_strdup"
        | b"_wcsdup"
        | b"__strdup"
        | b"canonicalize_file_name" => likely(&[ReadsText], Fresh).allocating(ANY),
        b"strndup" | b"__strndup" | b"get_current_dir_name" | b"tempnam" | b"backtrace_symbols" => {
            likely(&[Looks], Fresh).allocating(ANY)
        }
        b"asprintf" => likely(&[Receives, ReadsText, Prints], NegativeOnFailure).allocating(ANY),
        b"__asprintf_chk" => {
            likely(&[Receives, Looks, ReadsText, Prints], NegativeOnFailure).allocating(ANY)
        }
        b"vasprintf" | b"__vasprintf_chk" => {
            likely(&[Receives, Looks], NegativeOnFailure).allocating(ANY)
        }
        b"realpath" | b"__realpath_chk" => {
            likely(&[ReadsText, Writes, Looks], BufferOrFresh(1)).allocating(ANY)
        }
        b"getcwd" | b"__getcwd_chk" => likely(&[Writes, Looks], BufferOrFresh(0)),
        b"getline" | b"getdelim" | b"__getdelim" => {
            likely(&[Grows, Writes, Needs], Plain).allocating(ANY)
        }
        b"getaddrinfo" => likely(&[Looks, Looks, Looks, Receives], ZeroOnSuccess).allocating(ANY),
        b"getifaddrs" => likely(&[Receives], ZeroOrMinusOne).allocating(ANY),
        b"scandir" => likely(&[ReadsText, Receives, Looks], NegativeOnFailure).allocating(ANY),
        b"if_nameindex" => likely(&[Looks], Fresh).allocating(ANY),
        b"newlocale" => likely(&[Looks, ReadsText, Keeps], Fresh).allocating(ANY),
        b"duplocale" => likely(&[Looks], Fresh).allocating(ANY),
        b"freeaddrinfo" | b"freeifaddrs" | b"if_freenameindex" | b"freelocale" => {
            likely(&[Looks], Plain).freeing(0)
        }

        b"fopen" | b"opendir" | b"popen" | b"tmpfile" | b"setmntent" => {
            likely(&[ReadsText], Stream).allocating(ANY)
        }
        b"fdopen" | b"fdopendir" | b"fmemopen" => likely(&[Keeps, Looks], Stream).allocating(ANY),
        b"open_memstream" | b"open_wmemstream" => likely(&[Unknown], Stream).allocating(ANY),
        b"fclose" | b"pclose" | b"closedir" | b"endmntent" | b"close" => {
            likely(&[Looks], Plain).freeing(0)
        }
        b"open" | b"creat" | b"__open_2" | b"__open64_2" | b"shm_open" | b"memfd_create" => {
            likely(&[ReadsText, Looks], Descriptor)
        }
        b"openat" | b"__openat_2" | b"__openat64_2" => {
            likely(&[Looks, ReadsText, Looks], Descriptor)
        }
        b"mkstemp" | b"mkostemp" | b"mkstemps" | b"mkostemps" => {
            likely(&[Extends, Looks], Descriptor)
        }
        b"socket" | b"dup" | b"epoll_create" | b"epoll_create1" | b"eventfd" | b"kqueue"
        | b"inotify_init" | b"inotify_init1" | b"timerfd_create" | b"posix_openpt" | b"getpt"
        | b"fanotify_init" | b"pidfd_open" => likely(&[Looks], Descriptor),
        b"accept" | b"accept4" => likely(&[Looks, Writes], Descriptor),
        b"pipe" | b"pipe2" => likely(&[ReceivesDescriptors, Looks], ZeroOrMinusOne),
        b"socketpair" => likely(&[Looks, Looks, Looks, ReceivesDescriptors], ZeroOrMinusOne),

        b"strlen" | b"wcslen" | b"atoi" | b"atol" | b"atoll" | b"atof" | b"strcoll" | b"strspn"
        | b"strcspn" | b"wcscmp" => likely(&[ReadsText], Repeatable),
        b"strcmp" | b"strcasecmp" => {
            likely(&[ReadsText], Repeatable).certain(CompareBytes, &[Pointer, Pointer])
        }
        b"strncmp" | b"strncasecmp" | b"memcmp" | b"bcmp" => {
            likely(&[Looks], Repeatable).certain(CompareBytes, &[Pointer, Pointer, Integer])
        }
        b"strnlen" | b"wcsncmp" | b"wmemcmp" | b"getuid" | b"geteuid" | b"isatty" | b"htons"
        | b"htonl" | b"ntohs" | b"ntohl" | b"tolower" | b"toupper" | b"abs" => {
            likely(&[Looks], Repeatable)
        }
        b"strchr" | b"strrchr" | b"strchrnul" | b"wcschr" | b"wcsrchr" | b"index" | b"rindex" => {
            likely(&[ReadsText, Looks], WithinFirst)
        }
        b"strstr" | b"strcasestr" | b"strpbrk" | b"wcsstr" => likely(&[ReadsText], WithinFirst),
        b"memchr" | b"memrchr" | b"memmem" | b"wmemchr" | b"basename" | b"__xpg_basename"
        | b"dirname" => likely(&[Looks], WithinFirst),
        b"strtok" | b"strtok_r" => likely(&[Writes, ReadsText, Writes], WithinFirst),
        b"strtol" | b"strtoul" | b"strtoll" | b"strtoull" | b"strtod" | b"strtof" | b"strtold"
        | b"strtoimax" | b"strtoumax" | b"wcstol" | b"wcstoul" | b"readlink"
        | b"__readlink_chk" | b"statfs" | b"statvfs" => likely(&[ReadsText, Writes], Plain),

        b"strcpy" | b"wcscpy" | b"__strcpy_chk" => likely(&[WritesText, ReadsText], First),
        b"stpcpy" | b"__stpcpy_chk" => likely(&[WritesText, ReadsText], WithinFirst),
        b"strlcpy" | b"__strlcpy_chk" => likely(&[Writes, ReadsText], Plain),
        b"strlcat" | b"__strlcat_chk" => likely(&[Extends, ReadsText], Plain),
        b"strcat" | b"strncat" | b"wcscat" | b"__strcat_chk" | b"__strncat_chk" => {
            likely(&[Extends, Looks], First)
        }
        b"strncpy" | b"wcsncpy" | b"wmemcpy" | b"wmemmove" | b"wmemset" | b"__strncpy_chk" => {
            likely(&[Writes, Looks], First)
        }
        b"memset" | b"__memset_chk" => likely(&[Writes, Looks], Fill),
        b"memcpy" | b"memmove" | b"__memcpy_chk" | b"__memmove_chk" => {
            likely(&[Writes, Copies, Looks], LibraryResult::Copy)
        }
        b"mempcpy" | b"memccpy" => likely(&[Writes, Copies, Looks], WithinFirst),
        b"fgets" | b"__fgets_chk" => likely(&[WritesText, Looks, Needs], WithinFirst),

        b"printf" | b"warn" | b"warnx" => likely(&[Looks, Prints], Plain),
        b"fprintf" | b"dprintf" | b"syslog" | b"__printf_chk" => {
            likely(&[Needs, ReadsText, Prints], Plain)
        }
        b"__fprintf_chk" | b"__dprintf_chk" | b"__syslog_chk" => {
            likely(&[Needs, Looks, ReadsText, Prints], Plain)
        }
        b"sprintf" => likely(&[WritesText, ReadsText, Prints], Plain),
        b"__sprintf_chk" => likely(&[WritesText, Looks, Looks, ReadsText, Prints], Plain),
        b"snprintf" | b"swprintf" | b"strftime" => {
            likely(&[Writes, Looks, ReadsText, Prints], Plain)
        }
        b"__snprintf_chk" => likely(&[Writes, Looks, Looks, Looks, ReadsText, Prints], Plain),
        b"sscanf" => likely(&[ReadsText, ReadsText, Writes], Plain),
        b"fscanf" => likely(&[Needs, ReadsText, Writes], Plain),
        b"scanf" => likely(&[ReadsText, Writes], Plain),

        b"stat" | b"lstat" => likely(&[ReadsText, Fills], ZeroOrMinusOne),
        b"fstat" => likely(&[Looks, Fills], ZeroOrMinusOne),
        b"statx" => likely(&[Looks, ReadsText, Looks, Looks, Fills], ZeroOrMinusOne),
        b"fstatat" => likely(&[Looks, ReadsText, Fills, Looks], ZeroOrMinusOne),
        b"__errno_location" | b"__error" | b"_errno" => likely(&[Looks], ErrorNumber),

        b"puts" | b"getenv" | b"secure_getenv" | b"system" | b"remove" | b"unlink" | b"rename"
        | b"access" | b"mkdir" | b"rmdir" | b"chdir" | b"chmod" | b"chown" | b"lchown"
        | b"link" | b"symlink" | b"truncate" | b"mkfifo" | b"mknod" | b"unsetenv" | b"getpwnam"
        | b"getgrnam" | b"fnmatch" | b"inet_addr" | b"if_nametoindex" => {
            likely(&[ReadsText], Plain)
        }
        b"setenv" => likely(&[ReadsText], Plain).allocating(ANY),
        b"fputs" | b"fputs_unlocked" => likely(&[ReadsText, Needs], Plain),
        b"fgetc" | b"getc" | b"getc_unlocked" | b"fputc" | b"putc" | b"putc_unlocked"
        | b"ungetc" | b"feof" | b"ferror" | b"clearerr" | b"fseek" | b"fseeko" | b"ftell"
        | b"ftello" | b"rewind" | b"fileno" | b"readdir" | b"rewinddir" | b"dirfd"
        | b"getmntent" | b"flockfile" | b"funlockfile" => likely(&[Needs], Plain),
        b"fread" | b"fread_unlocked" | b"__fread_chk" => likely(&[Writes, Needs], Plain),
        b"fwrite" | b"fwrite_unlocked" => likely(&[Copies, Needs], Plain),
        b"write" | b"pwrite" | b"send" | b"sendto" => likely(&[Copies], Plain),
        // They may write through any pointer, and keep none.
        b"read"
        | b"pread"
        | b"recv"
        | b"recvfrom"
        | b"__read_chk"
        | b"__pread_chk"
        | b"__pread64_chk"
        | b"__recv_chk"
        | b"time"
        | b"gettimeofday"
        | b"clock_gettime"
        | b"getsockopt"
        | b"getsockname"
        | b"getpeername"
        | b"gethostname"
        | b"getrlimit"
        | b"getrusage"
        | b"uname"
        | b"waitpid"
        | b"wait"
        | b"tcgetattr"
        | b"fstatfs"
        | b"fstatvfs"
        | b"sigemptyset"
        | b"sigfillset"
        | b"sigaddset"
        | b"mktime"
        | b"timegm"
        | b"bzero"
        | b"explicit_bzero"
        | b"getrandom"
        | b"poll"
        | b"select"
        | b"ioctl"
        | b"fcntl"
        | b"mbrtowc"
        | b"mbtowc"
        | b"wcrtomb"
        | b"wctomb"
        | b"mbstowcs"
        | b"wcstombs"
        | b"pthread_mutex_init"
        | b"pthread_cond_init" => likely(&[Writes], Plain),
        b"vsprintf" | b"vsnprintf" | b"__vsprintf_chk" | b"__vsnprintf_chk" => {
            likely(&[Writes, Looks], Plain)
        }
        b"inet_pton" | b"readlinkat" => likely(&[Looks, ReadsText, Writes], Plain),
        b"perror"
        | b"fflush"
        | b"putchar"
        | b"strerror"
        | b"gai_strerror"
        | b"vprintf"
        | b"vfprintf"
        | b"vdprintf"
        | b"vsyslog"
        | b"vwarn"
        | b"vwarnx"
        | b"__vprintf_chk"
        | b"__vfprintf_chk"
        | b"__vsyslog_chk"
        | b"lseek"
        | b"fsync"
        | b"fdatasync"
        | b"ftruncate"
        | b"fchmod"
        | b"fchown"
        | b"fchdir"
        | b"flock"
        | b"bind"
        | b"connect"
        | b"listen"
        | b"shutdown"
        | b"setsockopt"
        | b"tcsetattr"
        | b"futimens"
        | b"utimensat"
        | b"utimes"
        | b"unlinkat"
        | b"mkdirat"
        | b"faccessat"
        | b"renameat"
        | b"posix_fadvise"
        | b"umask"
        | b"getpid"
        | b"sysconf"
        | b"sleep"
        | b"usleep"
        | b"kill"
        | b"mmap"
        | b"setlocale"
        | b"gettext"
        | b"dcgettext"
        | b"__ctype_b_loc"
        | b"__ctype_tolower_loc"
        | b"__ctype_toupper_loc"
        | b"localtime"
        | b"gmtime"
        | b"malloc_usable_size"
        | b"pthread_mutex_destroy"
        | b"pthread_cond_destroy" => likely(&[Looks], Plain),
        b"dup2" | b"dup3" => likely(&[Looks, Keeps, Looks], Plain),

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
        b"strdup_printf" | b"__cxa_demangle" | b"glob" | b"wordexp" | b"regcomp"
        | b"iconv_open" | b"hcreate" | b"dlopen" => ALLOCATES,

        [b'l', b'l', b'v', b'm', b'.', rest @ ..] => return intrinsic(rest),
        _ => {
            // glibc renames the functions that a later standard, or a wider offset or time, changed.
            let plain = (name.strip_prefix(b"__isoc99_").or(name.strip_prefix(b"__isoc23_")))
                .or_else(|| name.strip_prefix(b"__")?.strip_suffix(b"64_time64"))
                .or_else(|| name.strip_suffix(b"64"))?;
            return row(plain).filter(|model| !matches!(model.trust, Trust::Certain { .. }));
        }
    })
}

/// The intrinsics that C's builtins become, without their `llvm.`.
fn intrinsic(name: &[u8]) -> Option<Model> {
    let likely = Model::likely;
    Some(match name.split(|&byte| byte == b'.').next()? {
        // `likely` and `unlikely`.
        b"expect" | b"threadlocal" => likely(&[Looks], First),
        // An unknown size sends a fortified call on to the plain function.
        b"objectsize" => likely(&[Looks], Constant(-1)),
        b"is" if name.starts_with(b"is.constant") => likely(&[Looks], Constant(0)),
        b"va_start" => likely(&[StartsFurtherArguments], Plain),
        b"va_copy" => likely(&[Writes, Copies], LibraryResult::Copy),
        b"va_end" | b"prefetch" => likely(&[Looks], Constant(0)),
        _ => return None,
    })
}

/// Another library's namesake of a standard function. It is only taken to cost the same.
pub fn rule(symbol: &str) -> Option<Model> {
    let name = PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
    let Model { allocator, callback, .. } = row(name.as_bytes())?;
    Some(Model { allocator, callback, ..Model::UNKNOWN })
}
