//! Whether pointers outlive the call.

use expect_test::expect;

use crate::support::{Fixture, check, escape, sroa};

#[test]
fn ways_out() {
    check(
        &[escape],
        r"
        @g = global ptr null
        define ptr @f(ptr %read, ptr %stored, ptr %number, ptr %unknown, ptr %promised, ptr %indirect, ptr %code, ptr %back) {
          %v = load i8, ptr %read
          store ptr %stored, ptr @g
          %n = ptrtoint ptr %number to i64
          call void @outside(ptr %unknown, ptr %promised, i64 %n)
          call void %code(ptr %indirect)
          ret ptr %back
        }
        declare void @outside(ptr, ptr nocapture, i64)
        ",
        expect![[r#"
            f
              Param %read stays
              Param %stored escapes: the write on line 4 of the IR puts it where other code can see it
              Param %number escapes: the `ptrtoint` on line 5 of the IR turns it into an integer, or uses it in a way that cannot be followed
              Param %unknown escapes: the call on line 6 of the IR passes it to `outside`, whose body is not in this file
              Param %promised stays
              Param %indirect escapes: the indirect call on line 7 of the IR may keep it
              Param %code stays
              Param %back escapes: returned on line 8 of the IR
        "#]],
    );
}

#[test]
fn spills_are_seen_through() {
    check(
        &[escape],
        r"
        define ptr @f(ptr %first, ptr %second) {
          %slot = alloca ptr
          store ptr %first, ptr %slot
          %a = load ptr, ptr %slot
          store i8 0, ptr %a
          store ptr %second, ptr %slot
          %b = load ptr, ptr %slot
          ret ptr %b
        }
        ",
        expect![[r#"
            f
              Param %first stays
              Param %second escapes: returned on line 8 of the IR
              Stack %slot stays
        "#]],
    );
}

#[test]
fn returning_to_the_caller_is_not_its_escape() {
    check(
        &[escape],
        r"
        define ptr @identity(ptr %p) {
          ret ptr %p
        }
        define void @f() {
          %x = alloca i8
          %same = call ptr @identity(ptr %x)
          store i8 0, ptr %same
          ret void
        }
        ",
        expect![[r#"
            identity
              Param %p escapes: returned on line 2 of the IR
            f
              Stack %x stays
        "#]],
    );
}

#[test]
fn recursion() {
    check(
        &[escape],
        r"
        @g = global ptr null
        define void @ping(ptr %safe, ptr %lost) {
          call void @pong(ptr %safe, ptr %lost)
          ret void
        }
        define void @pong(ptr %safe, ptr %lost) {
          call void @ping(ptr %safe, ptr %lost)
          store ptr %lost, ptr @g
          ret void
        }
        define void @swap(ptr %a, ptr %b) {
          store ptr %a, ptr @g
          call void @swap(ptr %b, ptr null)
          ret void
        }
        ",
        expect![[r#"
            ping
              Param %safe stays
              Param %lost escapes: the call on line 3 of the IR passes it to `pong`, which puts it where other code can see it
            pong
              Param %safe stays
              Param %lost escapes: the write on line 8 of the IR puts it where other code can see it
            swap
              Param %a escapes: the write on line 12 of the IR puts it where other code can see it
              Param %b escapes: the call on line 13 of the IR passes it to `swap`, which puts it where other code can see it
        "#]],
    );
}

#[test]
fn replaceable_bodies_are_not_trusted() {
    check(
        &[escape],
        r"
        define void @f(ptr %a, ptr %b) {
          call void @replaceable(ptr %a)
          call void @same_everywhere(ptr %b)
          ret void
        }
        define weak void @replaceable(ptr %p) {
          ret void
        }
        define linkonce_odr void @same_everywhere(ptr %p) {
          ret void
        }
        ",
        expect![[r#"
            f
              Param %a escapes: the call on line 2 of the IR passes it to `replaceable`, whose body cannot be relied on
              Param %b stays
            replaceable
              Param %p stays
            same_everywhere
              Param %p stays
        "#]],
    );
}

#[test]
fn c_and_cpp_allocators() {
    check(
        &[escape],
        r"
        define ptr @f() {
          %freed = call ptr @malloc(i64 8)
          call void @free(ptr %freed)
          %deleted = call ptr @_Znwm(i64 8)
          call void @_ZdlPv(ptr %deleted)
          %given = call ptr @calloc(i64 2, i64 4)
          ret ptr %given
        }
        declare ptr @malloc(i64)
        declare ptr @calloc(i64, i64)
        declare void @free(ptr)
        declare ptr @_Znwm(i64)
        declare void @_ZdlPv(ptr)
        ",
        expect![[r#"
            f
              Heap %freed stays
              Heap %deleted stays
              Heap %given escapes: returned on line 7 of the IR
        "#]],
    );
}

#[test]
fn julia_swift_and_rust_allocators() {
    check(
        &[escape, sroa],
        r#"
        define i64 @julia() {
          %box = call ptr addrspace(10) @julia.gc_alloc_obj(ptr null, i64 16, ptr addrspace(10) null)
          %inner = addrspacecast ptr addrspace(10) %box to ptr addrspace(11)
          %at = getelementptr i8, ptr addrspace(11) %inner, i64 8
          store i64 1, ptr addrspace(11) %at
          %v = load i64, ptr addrspace(11) %at
          ret i64 %v
        }
        define swiftcc void @swift() {
          %object = call ptr @swift_allocObject(ptr null, i64 24, i64 7)
          %again = call ptr @swift_retain(ptr returned %object)
          ret void
        }
        define i32 @rust() {
          %box = call ptr @_RNvCs1_7___rustc12___rust_alloc(i64 4, i64 4)
          store i32 1, ptr %box
          %v = load i32, ptr %box
          call void @_RNvCs1_7___rustc14___rust_dealloc(ptr %box, i64 4, i64 4)
          ret i32 %v
        }
        declare ptr addrspace(10) @julia.gc_alloc_obj(ptr, i64, ptr addrspace(10))
        declare ptr @swift_allocObject(ptr, i64, i64)
        declare ptr @swift_retain(ptr returned)
        declare noalias ptr @_RNvCs1_7___rustc12___rust_alloc(i64, i64 allocalign) #0
        declare void @_RNvCs1_7___rustc14___rust_dealloc(ptr allocptr, i64, i64) #1
        attributes #0 = { allockind("alloc,uninitialized,aligned") allocsize(0) "alloc-family"="__rust_alloc" }
        attributes #1 = { allockind("free") "alloc-family"="__rust_alloc" }
        "#,
        expect![[r#"
            julia
              Heap %box stays
              %box splits [8..16]
            swift
              Heap %object stays
              %object whole: the allocation on line 10 of the IR has effects of its own, or a meaning to the calling convention
            rust
              Heap %box stays
              %box splits [0..4]
        "#]],
    );
}

#[test]
fn long_call_chain_needs_no_deep_stack() {
    let link = |n| {
        format!("define void @f{n}(ptr %p) {{\n  call void @f{}(ptr %p)\n  ret void\n}}\n", n + 1)
    };
    let fixture = Fixture::new(&(0..3000).map(link).collect::<String>());
    expect!["Param %p escapes: the call on line 2 of the IR passes it to `f1`, which passes it to `f2`, which passes it to `f3`, which passes it to `f4`, which passes it to `f5`, which passes it to `f6`, which lets it out after 2993 more calls"].assert_eq(&escape(&fixture.db.snapshot(), fixture.function("f0"))[0]);
}

#[test]
fn an_atomic_exchange_is_explained_as_a_store() {
    check(
        &[escape],
        r"
        define void @f(ptr %place, ptr %swapped, ptr %compared) {
          %a = atomicrmw xchg ptr %place, ptr %swapped seq_cst
          %b = cmpxchg ptr %place, ptr null, ptr %compared seq_cst seq_cst
          ret void
        }
        ",
        expect![[r#"
            f
              Param %place stays
              Param %swapped escapes: the `atomicrmw` on line 2 of the IR puts it where other code can see it
              Param %compared escapes: the `cmpxchg` on line 3 of the IR puts it where other code can see it
        "#]],
    );
}

#[test]
fn an_allocator_that_is_not_built_in_may_keep_the_object() {
    check(
        &[escape],
        r"
        define void @f(ptr %held) {
          %object = call ptr @_Znwm(i64 8)
          store ptr %held, ptr %object
          ret void
        }
        declare ptr @_Znwm(i64) nobuiltin
        ",
        expect![[r#"
            f
              Param %held escapes: the write on line 3 of the IR puts it where other code can see it
              Heap %object escapes: the allocation on line 2 of the IR gets it from an allocator that is not built in, and may have kept it
        "#]],
    );
}

/// Ways to hand a pointer on from `%in` to `%out`. Each `#` becomes the number of the hop.
const HOPS: &[&str] = &[
    "%out = getelementptr i8, ptr %in, i64 1",
    "%out = select i1 true, ptr %in, ptr null",
    "%out = call ptr @same(ptr %in)",
    "%out = call ptr @pure_through_integer(ptr %in)",
    "%out = call ptr @pure_wrapper(ptr %in)",
    "%out = call ptr @returns_only(ptr %in)",
    "%n# = call i64 @pure_to_integer(ptr %in)\n%out = inttoptr i64 %n# to ptr",
    "%s# = alloca ptr\nstore atomic ptr %in, ptr %s# release, align 8\n%out = load ptr, ptr %s#",
    "%s# = alloca ptr\n%t# = alloca ptr\nstore ptr %in, ptr %s#\n\
     call void @llvm.memcpy.p0.p0.i64(ptr %t#, ptr %s#, i64 8, i1 false)\n%out = load ptr, ptr %t#",
    "%s# = alloca ptr\nstore ptr %in, ptr %s#\n%a# = load { i64 }, ptr %s#\n\
     %n# = extractvalue { i64 } %a#, 0\nstore i64 %n#, ptr %s#\n%out = load ptr, ptr %s#",
    "%s# = alloca ptr\nstore ptr %in, ptr %s#\n%v# = load <1 x i64>, ptr %s#\n\
     %n# = extractelement <1 x i64> %v#, i32 0\nstore i64 %n#, ptr %s#\n%out = load ptr, ptr %s#",
    "%s# = alloca ptr\nstore ptr %in, ptr %s#\n%out = call ptr @pure_load(ptr %s#)",
];

const HELPERS: &str = "
@g = global ptr null
define ptr @same(ptr %p) {
  ret ptr %p
}
define i64 @pure_to_integer(ptr %p) memory(none) nounwind {
  %n = ptrtoint ptr %p to i64
  ret i64 %n
}
define ptr @pure_through_integer(ptr %p) memory(none) nounwind {
  %n = ptrtoint ptr %p to i64
  %q = inttoptr i64 %n to ptr
  ret ptr %q
}
define ptr @pure_wrapper(ptr %p) {
  %q = call ptr @pure_through_integer(ptr %p)
  ret ptr %q
}
define ptr @returns_only(ptr captures(ret: address, provenance) %p) {
  %n = ptrtoint ptr %p to i64
  %q = inttoptr i64 %n to ptr
  ret ptr %q
}
define ptr @pure_load(ptr %p) memory(argmem: read) nounwind {
  %q = load ptr, ptr %p
  ret ptr %q
}
";

#[test]
fn no_two_hops_hide_an_escape() {
    let hop = |text: &str, nth: usize| {
        let (from, to) = (format!("%p{nth}"), format!("%p{}", nth + 1));
        text.replace("%in", &from).replace("%out", &to).replace('#', &nth.to_string())
    };
    for first in HOPS {
        for second in HOPS {
            for end in ["store ptr %p2, ptr @g\nret ptr null", "ret ptr %p2"] {
                let body = [hop(first, 0), hop(second, 1), end.into()].join("\n");
                let text = format!("define ptr @start(ptr %p0) {{\n{body}\n}}\n{HELPERS}");
                let fixture = Fixture::sound(&text);
                let escapes = fixture.db.snapshot().escapes(fixture.function("start")).unwrap();
                assert!(escapes[0].escapes, "in:\n{body}");
            }
        }
    }
}
