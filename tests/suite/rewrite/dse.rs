//! What `dse` removes, and who counts as a reader.

use expect_test::expect;
use irdb::Pass;

use super::{check_pass, check_unchanged};

#[test]
fn overwritten_and_unread_stores_go_with_their_addresses() {
    check_pass(
        Pass::Dse,
        "
        define i32 @f(ptr %out) {
          %s = alloca [2 x i32]
          %1 = getelementptr i32, ptr %s, i64 1
          store i32 1, ptr %1
          store i32 2, ptr %s
          store i32 3, ptr %s
          store i32 4, ptr %out
          %2 = load i32, ptr %s
          ret i32 %2
        }
        ",
        expect![[r#"
            define i32 @f(ptr %out) {
              %s = alloca [2 x i32]
              store i32 3, ptr %s
              store i32 4, ptr %out
              %1 = load i32, ptr %s
              ret i32 %1
            }
        "#]],
    );
}

#[test]
fn a_dead_copy_leaves_its_source_unread() {
    check_pass(
        Pass::Dse,
        "
        define void @f() {
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 4, i1 false)
          ret void
        }
        ",
        expect![[r#"
            define void @f() {
              %a = alloca i32
              %b = alloca i32
              ret void
            }
        "#]],
    );
}

#[test]
fn a_handler_is_a_reader() {
    check_unchanged(
        Pass::Dse,
        "
        declare void @throws()
        declare i32 @personality(...)
        define i32 @f() personality ptr @personality {
          %s = alloca i32
          store i32 1, ptr %s
          invoke void @throws() to label %done unwind label %handler
        done:
          ret i32 0
        handler:
          %caught = landingpad { ptr, i32 } catch ptr null
          %v = load i32, ptr %s
          ret i32 %v
        }
        ",
    );
}

#[test]
fn a_callee_reads_through_a_pointer_that_it_kept() {
    check_unchanged(
        Pass::Dse,
        "
        declare void @keep(ptr)
        declare void @later()
        define void @f() {
          %s = alloca i32
          store i32 1, ptr %s
          call void @keep(ptr %s)
          store i32 2, ptr %s
          call void @later()
          ret void
        }
        ",
    );
}

#[test]
fn setjmp_is_a_reader() {
    check_unchanged(
        Pass::Dse,
        "
        declare i32 @setjmp(ptr) returns_twice
        declare void @jump()
        define i32 @f(ptr %buffer) {
          %s = alloca i32
          store i32 1, ptr %s
          %again = call i32 @setjmp(ptr %buffer)
          %v = load i32, ptr %s
          store i32 2, ptr %s
          call void @jump()
          ret i32 %v
        }
        ",
    );
}

#[test]
fn volatile_stores_stay() {
    check_unchanged(
        Pass::Dse,
        "
        define void @f() {
          %a = alloca i32
          %b = alloca i32
          %c = alloca i32
          store volatile i32 1, ptr %a
          store atomic volatile i32 1, ptr %b seq_cst, align 4
          call void @llvm.memset.p0.i64(ptr %c, i8 0, i64 4, i1 true)
          ret void
        }
        ",
    );
}

#[test]
fn the_debugger_is_a_reader() {
    check_unchanged(
        Pass::Dse,
        r#"
        define void @f() !dbg !3 {
          %s = alloca i64
            #dbg_declare(ptr %s, !4, !DIExpression(), !6)
          store i64 1, ptr %s
          store i64 2, ptr %s
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "a.c", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "f", file: !1, unit: !0, spFlags: DISPFlagDefinition)
        !4 = !DILocalVariable(name: "s", scope: !3, type: !5)
        !5 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
        !6 = !DILocation(line: 1, scope: !3)
        "#,
    );
}
