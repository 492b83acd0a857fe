//! The library functions that are known by name, and the parameters that each must have.

use irdb_ir::{Contents, Region, Type};

use self::Parameter::{Integer, Pointer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Integer,
    Pointer,
}

impl Parameter {
    pub fn accepts(self, ty: &Type) -> bool {
        match self {
            Integer => matches!(ty, Type::Int(_)),
            Pointer => ty.is_pointer(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Allocator {
    pub region: Region,
    pub contents: Contents,
    /// The arguments whose product is the size.
    pub size: [Option<u8>; 2],
    pub alignment: Option<usize>,
    /// Whether the size must be a multiple of the alignment.
    pub needs_aligned_size: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Behaviour {
    Allocates(Allocator),
    Frees,
    Retains,
    Releases,
    /// Tells the collector that its first argument now refers to the others, of any number.
    WriteBarrier,
    ComparesBytes,
}

#[derive(Clone, Copy)]
pub(super) struct LibraryFunction {
    pub behaviour: Behaviour,
    pub params: &'static [Parameter],
}

const MALLOC: Allocator = Allocator {
    region: Region::Heap,
    contents: Contents::Unwritten,
    size: [Some(0), None],
    alignment: None,
    needs_aligned_size: false,
};
const CALLOC: Allocator =
    Allocator { contents: Contents::Zeroed, size: [Some(0), Some(1)], ..MALLOC };
const ALIGNED_ALLOC: Allocator =
    Allocator { size: [Some(1), None], alignment: Some(0), needs_aligned_size: true, ..MALLOC };
const ALIGNED_NEW: Allocator = Allocator { alignment: Some(1), ..MALLOC };
const JULIA_OBJECT: Allocator =
    Allocator { region: Region::Collected, size: [Some(1), None], ..MALLOC };
const SWIFT_OBJECT: Allocator =
    Allocator { region: Region::Observed, contents: Contents::Unknown, ..JULIA_OBJECT };

fn known(behaviour: Behaviour, params: &'static [Parameter]) -> Option<LibraryFunction> {
    Some(LibraryFunction { behaviour, params })
}

pub(super) fn library_function(name: &[u8]) -> Option<LibraryFunction> {
    use Behaviour::{Allocates, ComparesBytes, Frees, Releases, Retains, WriteBarrier};
    match name {
        [b'_', b'Z', b'n', b'w' | b'a', b'm' | b'j' | b'y', rest @ ..] => operator_new(rest),
        [b'_', b'Z', b'd', b'l' | b'a', b'P', b'v', rest @ ..] => operator_delete(rest),
        b"malloc" | b"valloc" | b"??2@YAPEAX_K@Z" | b"??_U@YAPEAX_K@Z" => {
            known(Allocates(MALLOC), &[Integer])
        }
        b"calloc" => known(Allocates(CALLOC), &[Integer, Integer]),
        b"aligned_alloc" => known(Allocates(ALIGNED_ALLOC), &[Integer, Integer]),
        b"free" | b"??3@YAXPEAX@Z" | b"??_V@YAXPEAX@Z" => known(Frees, &[Pointer]),
        b"??3@YAXPEAX_K@Z" | b"??_V@YAXPEAX_K@Z" => known(Frees, &[Pointer, Integer]),
        b"julia.gc_alloc_obj" => known(Allocates(JULIA_OBJECT), &[Pointer, Integer, Pointer]),
        b"julia.write_barrier" => known(WriteBarrier, &[Pointer]),
        b"swift_allocObject" => known(Allocates(SWIFT_OBJECT), &[Pointer, Integer, Integer]),
        b"swift_retain"
        | b"swift_nonatomic_retain"
        | b"swift_bridgeObjectRetain"
        | b"swift_unknownObjectRetain"
        | b"swift_errorRetain" => known(Retains, &[Pointer]),
        b"swift_retain_n" | b"swift_bridgeObjectRetain_n" => known(Retains, &[Pointer, Integer]),
        b"swift_release"
        | b"swift_nonatomic_release"
        | b"swift_bridgeObjectRelease"
        | b"swift_unknownObjectRelease" => known(Releases, &[Pointer]),
        b"swift_release_n" | b"swift_bridgeObjectRelease_n" => known(Releases, &[Pointer, Integer]),
        b"strcmp" | b"strcasecmp" => known(ComparesBytes, &[Pointer, Pointer]),
        b"strncmp" | b"strncasecmp" | b"memcmp" | b"bcmp" => {
            known(ComparesBytes, &[Pointer, Pointer, Integer])
        }
        _ => None,
    }
}

/// The global `operator new` and `new[]`, by their mangled parameters after the size. Placement
/// forms are not allocators.
fn operator_new(parameters: &[u8]) -> Option<LibraryFunction> {
    let (plain, aligned) = (Behaviour::Allocates(MALLOC), Behaviour::Allocates(ALIGNED_NEW));
    match parameters {
        b"" => known(plain, &[Integer]),
        b"RKSt9nothrow_t" => known(plain, &[Integer, Pointer]),
        b"St11align_val_t" => known(aligned, &[Integer, Integer]),
        b"St11align_val_tRKSt9nothrow_t" => known(aligned, &[Integer, Integer, Pointer]),
        _ => None,
    }
}

/// The global `operator delete` and `delete[]`, by their mangled parameters after the pointer.
fn operator_delete(parameters: &[u8]) -> Option<LibraryFunction> {
    let params: &[Parameter] = match parameters {
        b"" => &[Pointer],
        [b'm' | b'j' | b'y'] | b"St11align_val_t" => &[Pointer, Integer],
        [b'm' | b'j' | b'y', rest @ ..] if rest == b"St11align_val_t" => {
            &[Pointer, Integer, Integer]
        }
        b"RKSt9nothrow_t" => &[Pointer, Pointer],
        b"St11align_val_tRKSt9nothrow_t" => &[Pointer, Integer, Pointer],
        _ => return None,
    };
    known(Behaviour::Frees, params)
}

/// Believing this of the wrong function only makes rewrites more careful, so the name is enough.
pub(super) fn returns_twice(name: &[u8]) -> bool {
    matches!(
        name,
        b"setjmp"
            | b"_setjmp"
            | b"_setjmp3"
            | b"_setjmpex"
            | b"sigsetjmp"
            | b"__sigsetjmp"
            | b"savectx"
            | b"vfork"
            | b"getcontext"
            | b"julia.except_enter"
    )
}

/// Whether a symbol is one that rustc, swiftc or Julia makes, or one of their runtimes'.
pub fn is_of_safe_language(name: &[u8]) -> bool {
    const PREFIXES: [&[u8]; 9] =
        [b"$s", b"$S", b"swift_", b"__swift", b"__rust_", b"julia", b"japi", b"jfptr_", b"ijl_"];
    match name {
        [b'_', b'R', b'N' | b'I', ..] => true,
        // Rust's older scheme is C++'s, with a last part of `h` and a hash.
        [b'_', b'Z', b'N', rest @ ..] => {
            let end = rest.iter().rposition(|&byte| byte == b'E').unwrap_or(0);
            end >= 19 && rest[end - 19..].starts_with(b"17h")
        }
        _ => PREFIXES.iter().any(|prefix| name.starts_with(prefix)),
    }
}
