//! What the C library's common functions do with memory.

use irdb_ir::ArgumentUse::{Copies, Extends, Frees, Looks, ReadsText, Writes};
use irdb_ir::LibraryResult::{
    ErrorNumber, First, Fresh, FreshIfZero, FreshUnlessNegative, Number, Order, Reallocated,
    WithinFirst,
};
use irdb_ir::{ArgumentUse, LibraryCall};

pub(super) fn behaviour(name: &[u8]) -> Option<LibraryCall> {
    // glibc renames the functions that a later standard changed.
    let name = name.strip_prefix(b"__isoc99_").or(name.strip_prefix(b"__isoc23_")).unwrap_or(name);
    let (arguments, result): (&[ArgumentUse], _) = match name {
        b"malloc" | b"calloc" => (&[Looks], Fresh),
        b"realloc" | b"reallocarray" => (&[Looks], Reallocated),
        b"free" => (&[Frees], Number),
        b"strdup" => (&[ReadsText], Fresh),
        b"strndup" => (&[Looks], Fresh),
        b"asprintf" => (&[Writes, ReadsText, Looks], FreshUnlessNegative),
        b"vasprintf" => (&[Writes, ReadsText, Copies], FreshUnlessNegative),
        b"posix_memalign" => (&[Writes, Looks], FreshIfZero),

        b"strlen" | b"atoi" | b"atol" | b"atoll" | b"atof" | b"puts" | b"getenv" | b"system"
        | b"remove" | b"unlink" | b"rename" | b"fopen" | b"strcasecmp" | b"strcoll" | b"strspn"
        | b"strcspn" => (&[ReadsText], Number),
        b"strcmp" => (&[ReadsText], Order),
        b"strnlen" | b"strncmp" | b"strncasecmp" | b"memcmp" | b"bcmp" | b"perror" => {
            (&[Looks], Number)
        }
        b"strchr" | b"strrchr" | b"strstr" | b"strpbrk" => (&[ReadsText, Looks], WithinFirst),
        b"memchr" | b"memrchr" => (&[Looks], WithinFirst),

        b"strcpy" => (&[Writes, ReadsText], First),
        b"strcat" | b"strncat" => (&[Extends, Looks], First),
        b"strncpy" | b"memset" => (&[Writes, Looks], First),
        b"memcpy" | b"memmove" => (&[Writes, Copies, Looks], First),
        b"fgets" | b"getcwd" => (&[Writes, Looks], WithinFirst),

        b"printf" | b"open" | b"access" | b"fputs" => (&[ReadsText, Looks], Number),
        b"fprintf" | b"dprintf" => (&[Looks, ReadsText, Looks], Number),
        b"sprintf" => (&[Writes, ReadsText, Looks], Number),
        b"snprintf" | b"strftime" => (&[Writes, Looks, ReadsText, Looks], Number),
        b"sscanf" => (&[ReadsText, ReadsText, Writes], Number),
        b"fscanf" => (&[Looks, ReadsText, Writes], Number),
        b"scanf" | b"stat" | b"lstat" => (&[ReadsText, Writes], Number),
        b"vsprintf" | b"vsnprintf" | b"qsort" => (&[Writes, Copies], Number),
        b"strtol" | b"strtoul" | b"strtoll" | b"strtoull" | b"strtod" => {
            (&[ReadsText, Writes], Number)
        }
        b"__errno_location" | b"__error" | b"_errno" => (&[Looks], ErrorNumber),
        b"fread" | b"time" => (&[Writes, Looks], Number),
        b"read" | b"recv" | b"fstat" => (&[Looks, Writes, Looks], Number),
        b"fwrite" | b"write" | b"send" => (&[Copies], Number),

        // What `likely` and `unlikely` become.
        _ if name.starts_with(b"llvm.expect.") => (&[Looks], First),
        _ => return None,
    };
    Some(LibraryCall { arguments, result })
}
