//! The text around a rewrite: debug records, older syntax, numbering and layout.

use expect_test::expect;
use irdb::Pass;

use super::{check_pass, rewritten};

#[test]
fn debug_records_become_fragments() {
    check_pass(
        Pass::Sroa,
        r#"
        define i32 @f(i32 %x) !dbg !3 {
          %s = alloca { i32, i32 }
            #dbg_declare(ptr %s, !4, !DIExpression(), !6)
          %p = getelementptr i8, ptr %s, i64 4
          store i32 1, ptr %s
          store i32 %x, ptr %p
          %v = load i32, ptr %p
          ret i32 %v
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
        expect![[r#"
            define i32 @f(i32 %x) !dbg !3 {
                #dbg_value(i32 1, !4, !DIExpression(DW_OP_LLVM_fragment, 0, 32), !6)
                #dbg_value(i32 %x, !4, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !6)
              ret i32 %x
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
        "#]],
    );
}

#[test]
fn llvm_14_gets_debug_calls_and_their_declaration() {
    check_pass(
        Pass::Sroa,
        r#"
        declare void @llvm.dbg.declare(metadata, metadata, metadata)
        define i64 @f(i64 %x) !dbg !3 {
          %s = alloca i64
          call void @llvm.dbg.declare(metadata i64* %s, metadata !4, metadata !DIExpression()), !dbg !6
          store i64 %x, i64* %s
          %v = load i64, i64* %s
          ret i64 %v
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
        expect![[r#"
            declare void @llvm.dbg.declare(metadata, metadata, metadata)
            define i64 @f(i64 %x) !dbg !3 {
              call void @llvm.dbg.value(metadata i64 %x, metadata !4, metadata !DIExpression()), !dbg !6
              ret i64 %x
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

            declare void @llvm.dbg.value(metadata, metadata, metadata)
        "#]],
    );
}

#[test]
fn typed_pointers() {
    check_pass(
        Pass::Sroa,
        "
        declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)
        define i8* @f(i8* %from) {
          %s = alloca { i64, i32* }
          %bytes = bitcast { i64, i32* }* %s to i8*
          call void @llvm.memcpy.p0i8.p0i8.i64(i8* %bytes, i8* align 8 %from, i64 16, i1 false)
          %p = getelementptr { i64, i32* }, { i64, i32* }* %s, i32 0, i32 1
          %v = load i32*, i32** %p
          %r = bitcast i32* %v to i8*
          ret i8* %r
        }
        ",
        expect![[r#"
            declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)
            define i8* @f(i8* %from) {
              %s.sroa.0.at = getelementptr inbounds i8, i8* %from, i64 8
              %s.sroa.0.typed = bitcast i8* %s.sroa.0.at to i32**
              %s.sroa.0 = load i32*, i32** %s.sroa.0.typed, align 8
              %r = bitcast i32* %s.sroa.0 to i8*
              ret i8* %r
            }
        "#]],
    );
}

#[test]
fn a_copy_between_typed_pointers_steps_in_bytes() {
    check_pass(
        Pass::Sroa,
        "
        declare void @llvm.memcpy.p0i32.p0i32.i64(i32*, i32*, i64, i1)
        define i32 @f(i32* %from) {
          %s = alloca i32, i32 2
          call void @llvm.memcpy.p0i32.p0i32.i64(i32* %s, i32* %from, i64 8, i1 false)
          %p = getelementptr i32, i32* %s, i32 1
          %v = load i32, i32* %p
          ret i32 %v
        }
        ",
        expect![[r#"
            declare void @llvm.memcpy.p0i32.p0i32.i64(i32*, i32*, i64, i1)
            define i32 @f(i32* %from) {
              %s.sroa.0.bytes = bitcast i32* %from to i8*
              %s.sroa.0.at = getelementptr inbounds i8, i8* %s.sroa.0.bytes, i64 4
              %s.sroa.0.typed = bitcast i8* %s.sroa.0.at to i32*
              %s.sroa.0 = load i32, i32* %s.sroa.0.typed, align 1
              ret i32 %s.sroa.0
            }
        "#]],
    );
}

#[test]
fn block_addresses_follow_the_numbering_through_rounds() {
    check_pass(
        Pass::Sroa,
        "
        @table = global ptr blockaddress(@f, %6)
        define i32 @f(i32 %0) {
          %2 = alloca ptr
          %3 = alloca ptr
          store ptr %2, ptr %3
          %4 = load ptr, ptr %3
          store ptr blockaddress(@f, %6), ptr %4
          %5 = load ptr, ptr %2
          indirectbr ptr %5, [label %6]
        6:  ; preds = %1
          %7 = add i32 %0, 1
          ret i32 %7
        }
        ",
        expect![[r#"
            @table = global ptr blockaddress(@f, %2)
            define i32 @f(i32 %0) {
              indirectbr ptr blockaddress(@f, %2), [label %2]
            2:  ; preds = %1
              %3 = add i32 %0, 1
              ret i32 %3
            }
        "#]],
    );
}

#[test]
fn quoted_names_repeated_edges_and_unreachable_code() {
    check_pass(
        Pass::Sroa,
        r#"
        define i32 @f(i32 %n) {
        "the entry":
          %"a b" = alloca i32
          store i32 1, ptr %"a b"
          switch i32 %n, label %set [ i32 0, label %done
                                      i32 1, label %done ]
        set:
          store i32 2, ptr %"a b"
          br label %done
        never:
          store i32 3, ptr %"a b"
          br label %done
        done:
          %v = load i32, ptr %"a b"
          ret i32 %v
        }
        "#,
        expect![[r#"
            define i32 @f(i32 %n) {
            "the entry":
              switch i32 %n, label %set [ i32 0, label %done
                                          i32 1, label %done ]
            set:
              br label %done
            never:
              store i32 3, ptr poison
              br label %done
            done:
              %sroa.0 = phi i32 [ 1, %"the entry" ], [ 1, %"the entry" ], [ 2, %set ], [ undef, %never ]
              ret i32 %sroa.0
            }
        "#]],
    );
}

#[test]
fn line_endings_and_comments_are_kept() {
    let before = "; head\ndefine i32 @f(float %x) {\n\t%s = alloca i32\n\t; why\n\tstore float %x, ptr %s\n\
                  \t%v = load i32, ptr %s\n\tret   i32 %v ; tail\n}";
    let after = "; head\ndefine i32 @f(float %x) {\n\t; why\n\t%s.sroa.0 = bitcast float %x to i32\n\
                 \tret   i32 %s.sroa.0 ; tail\n}";
    for ending in ["\n", "\r\n"] {
        assert_eq!(
            rewritten(&[Pass::Sroa], &before.replace('\n', ending)),
            after.replace('\n', ending)
        );
    }
}

#[test]
fn a_constant_does_not_run_into_the_words_beside_it() {
    check_pass(
        Pass::Sroa,
        r#"
        define i64 @f() {
          %a = alloca i32
          store i32 7, ptr %a
          %"v" = load i32, ptr %a
          %w = zext i32%"v"to i64
          ret i64 %w
        }
        "#,
        expect![[r#"
            define i64 @f() {
              %w = zext i32 7 to i64
              ret i64 %w
            }
        "#]],
    );
}
