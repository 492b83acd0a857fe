//! Def-use through memory.

use expect_test::expect;

use crate::support::{check, mem_def_use, sroa};

#[test]
fn overlapping_slices() {
    check(
        &[mem_def_use],
        r"
        define i64 @f() {
          %u = alloca i64
          %high = getelementptr i8, ptr %u, i64 4
          store i64 0, ptr %u
          store i32 1, ptr %u
          %low = load i32, ptr %u
          %both = load i64, ptr %u
          store i32 2, ptr %high
          %again = load i64, ptr %u
          ret i64 %again
        }
        ",
        expect![[r#"
            f
              4: Write %u[0..8] [7]
              5: Write %u[0..4] [6, 7, 9]
              6: Read %u[0..4] [5] Always
              7: Read %u[0..8] [4, 5] Always
              8: Write %u[4..8] [9]
              9: Read %u[0..8] [5, 8] Always
        "#]],
    );
}

#[test]
fn nested_fields_of_a_huge_object() {
    check(
        &[mem_def_use],
        r"
        %inner = type { i8, i32 }
        %outer = type { i64, [1000000000 x %inner] }
        define i32 @f() {
          %o = alloca %outer
          %set = getelementptr %outer, ptr %o, i64 0, i32 1, i64 999999999, i32 1
          %unset = getelementptr %outer, ptr %o, i64 0, i32 1, i64 0, i32 1
          store i32 1, ptr %set
          %a = load i32, ptr %set
          %b = load i32, ptr %unset
          ret i32 %a
        }
        ",
        expect![[r#"
            f
              7: Write %o[8000000004..8000000008] [8]
              8: Read %o[8000000004..8000000008] [7] Always
              9: Read %o[12..16] [] Never
        "#]],
    );
}

#[test]
fn run_time_index_replaces_nothing() {
    check(
        &[mem_def_use],
        r"
        define i32 @f(i64 %i) {
          %a = alloca [4 x i32]
          store i32 1, ptr %a
          %any = getelementptr [4 x i32], ptr %a, i64 0, i64 %i
          store i32 2, ptr %any
          %v = load i32, ptr %a
          ret i32 %v
        }
        ",
        expect![[r#"
            f
              3: Write %a[0..4] [6]
              5: MayWrite %a[?] [6]
              6: Read %a[0..4] [3, 5] Always
        "#]],
    );
}

#[test]
fn copy_of_unwritten_bytes_is_unwritten() {
    check(
        &[mem_def_use],
        r"
        define i32 @f() {
          %from = alloca { i32, i32 }
          %to = alloca { i32, i32 }
          store i32 1, ptr %from
          call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
          %first = load i32, ptr %to
          %at = getelementptr i8, ptr %to, i64 4
          %second = load i32, ptr %at
          ret i32 %second
        }
        ",
        expect![[r#"
            f
              4: Write %from[0..4] [5]
              5: Read %from[0..8] [4] Always
              5: Write %to[0..8] [6, 8]
              6: Read %to[0..4] [5] Always
              8: Read %to[4..8] [5] Never
        "#]],
    );
}

#[test]
fn lifetime_marker_cuts_the_back_edge() {
    check(
        &[mem_def_use],
        r"
        define void @f(i1 %c) {
        entry:
          %carried = alloca i32
          %scoped = alloca i32
          br label %loop
        loop:
          call void @llvm.lifetime.start.p0(ptr %scoped)
          %a = load i32, ptr %carried
          %b = load i32, ptr %scoped
          store i32 1, ptr %carried
          store i32 1, ptr %scoped
          call void @llvm.lifetime.end.p0(ptr %scoped)
          br i1 %c, label %loop, label %done
        done:
          ret void
        }
        ",
        expect![[r#"
            f
              8: Read %carried[0..4] [10] Sometimes
              9: Read %scoped[0..4] [] Never
              10: Write %carried[0..4] [8]
              11: Write %scoped[0..4] []
        "#]],
    );
}

#[test]
fn callees_act_as_declared() {
    check(
        &[mem_def_use],
        r"
        define i32 @f() {
          %x = alloca i32
          store i32 1, ptr %x
          call void @peek(ptr %x)
          %a = load i32, ptr %x
          call void @keep(ptr %x)
          %b = load i32, ptr %x
          ret i32 %b
        }
        declare void @peek(ptr readonly captures(none))
        declare void @keep(ptr)
        ",
        expect![[r#"
            f
              3: Write %x[0..4] [4, 5, 6, 7]
              4: Read %x[?] [3] Always
              5: Read %x[0..4] [3] Always
              6: Read %x[?] [3] Always shared
              6: MayWrite %x[?] [7] shared
              7: Read %x[0..4] [3, 6] Always shared
        "#]],
    );
}

#[test]
fn debug_records_name_variable_field_and_inlining() {
    check(
        &[mem_def_use, sroa],
        r#"
        define i32 @f() !dbg !1 {
          %p = alloca { i32, i32 }
            #dbg_declare(ptr %p, !3, !DIExpression(), !8)
          %y = getelementptr i8, ptr %p, i64 4
          store i32 1, ptr %y, !dbg !8
          %v = load i32, ptr %y, !dbg !9
          ret i32 %v
        }
        !0 = !DIFile(filename: "point.c", directory: ".")
        !1 = distinct !DISubprogram(name: "f", file: !0, line: 1)
        !2 = distinct !DISubprogram(name: "get_y", file: !0, line: 20)
        !3 = !DILocalVariable(name: "point", scope: !1, file: !0, line: 2, type: !4)
        !4 = !DICompositeType(tag: DW_TAG_structure_type, size: 64, elements: !11)
        !5 = !DIDerivedType(tag: DW_TAG_member, name: "x", baseType: !7, size: 32)
        !6 = !DIDerivedType(tag: DW_TAG_member, name: "y", baseType: !7, size: 32, offset: 32)
        !7 = !DIBasicType(name: "int", size: 32)
        !8 = !DILocation(line: 2, column: 3, scope: !1)
        !9 = !DILocation(line: 21, column: 5, scope: !2, inlinedAt: !10)
        !10 = !DILocation(line: 3, column: 9, scope: !1)
        !11 = !{!5, !6}
        "#,
        expect![[r#"
            f
              5: Write %p[y@4..8] [6] <point y point.c:2>
              6: Read %p[y@4..8] [5] Always <point y point.c:21 point.c:3>
              %p <point point.c:2> splits [y@4..8]
        "#]],
    );
}

#[test]
fn the_fields_of_a_long_struct_are_named() {
    const FIELDS: usize = 400;
    let mut text = format!(
        "define void @f() {{\n%p = alloca [{FIELDS} x i32]\n#dbg_declare(ptr %p, !0, !DIExpression(), !0)\n"
    );
    let mut nodes = String::new();
    let mut members = Vec::new();
    for nth in 0..FIELDS {
        text +=
            &format!("%a{nth} = getelementptr i32, ptr %p, i64 {nth}\nstore i32 0, ptr %a{nth}\n");
        let (node, offset) = (10 + nth, 32 * nth);
        nodes += &format!(
            "!{node} = !DIDerivedType(tag: DW_TAG_member, name: \"m{nth}\", baseType: !3, size: 32, offset: {offset})\n"
        );
        members.push(format!("!{node}"));
        if nth % 7 == 0 {
            members.push("!4".into());
        }
    }
    text += &format!(
        "ret void\n}}\n!0 = !DILocalVariable(name: \"s\", type: !1)
!1 = !DICompositeType(tag: DW_TAG_structure_type, elements: !2)
!2 = !{{{}}}
!3 = !DIBasicType(name: \"int\", size: 32)
!4 = !DISubprogram(name: \"method\")
{nodes}",
        members.join(", ")
    );
    let fixture = crate::support::Fixture::sound(&text);
    let accesses = fixture.db.read().memory_def_use(fixture.function("f")).unwrap();
    let names: Vec<_> =
        accesses.into_iter().map(|access| access.field.unwrap().name.unwrap()).collect();
    assert_eq!(names, Vec::from_iter((0..FIELDS).map(|nth| format!("m{nth}"))));
}
