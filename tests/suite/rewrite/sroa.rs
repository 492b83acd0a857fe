//! What `sroa` makes of each kind of access and object.

use expect_test::expect;
use irdb::Pass;

use super::{check_pass, check_unchanged};

#[test]
fn nested_aggregates_meet_in_a_phi() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i1 %c, i32 %x) {
        entry:
          %s = alloca { i8, [2 x { i32, i32 }] }
          %p = getelementptr { i8, [2 x { i32, i32 }] }, ptr %s, i32 0, i32 1, i32 1, i32 0
          store i8 7, ptr %s
          br i1 %c, label %set, label %done
        set:
          store i32 %x, ptr %p
          br label %done
        done:
          %v = load i32, ptr %p
          ret i32 %v
        }
        ",
        expect![[r#"
            define i32 @f(i1 %c, i32 %x) {
            entry:
              br i1 %c, label %set, label %done
            set:
              br label %done
            done:
              %s.sroa.0 = phi i32 [ undef, %entry ], [ %x, %set ]
              ret i32 %s.sroa.0
            }
        "#]],
    );
}

#[test]
fn whole_aggregates_keep_their_named_types() {
    check_pass(
        Pass::Sroa,
        "
        %A = type { i32, i32 }
        %B = type { i32, i32 }
        define %B @f(%A %x) {
          %s = alloca %A
          store %A %x, ptr %s
          %v = load %B, ptr %s
          ret %B %v
        }
        define %A @same(%A %x) {
          %s = alloca %A
          store %A %x, ptr %s
          %v = load %A, ptr %s
          ret %A %v
        }
        ",
        expect![[r#"
            %A = type { i32, i32 }
            %B = type { i32, i32 }
            define %B @f(%A %x) {
              %s.sroa.0 = extractvalue %A %x, 0
              %s.sroa.1 = insertvalue %B undef, i32 %s.sroa.0, 0
              %s.sroa.2 = extractvalue %A %x, 1
              %s.sroa.3 = insertvalue %B %s.sroa.1, i32 %s.sroa.2, 1
              ret %B %s.sroa.3
            }
            define %A @same(%A %x) {
              ret %A %x
            }
        "#]],
    );
}

#[test]
fn padding_survives_a_copy() {
    check_pass(
        Pass::Sroa,
        "
        define void @f(ptr %to, ptr %from) {
          %s = alloca { i8, i32 }
          call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr align 4 %from, i64 8, i1 false)
          store i8 1, ptr %s
          call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr %s, i64 8, i1 false)
          ret void
        }
        ",
        expect![[r#"
            define void @f(ptr %to, ptr %from) {
              %s.sroa.1.at = getelementptr inbounds i8, ptr %from, i64 1
              %s.sroa.1 = load <2 x i8>, ptr %s.sroa.1.at, align 1
              %s.sroa.3.at = getelementptr inbounds i8, ptr %from, i64 3
              %s.sroa.3 = load i8, ptr %s.sroa.3.at, align 1
              %s.sroa.5.at = getelementptr inbounds i8, ptr %from, i64 4
              %s.sroa.5 = load i32, ptr %s.sroa.5.at, align 4
              store i8 1, ptr %to, align 4
              %s.sroa.2.at = getelementptr inbounds i8, ptr %to, i64 1
              store <2 x i8> %s.sroa.1, ptr %s.sroa.2.at, align 1
              %s.sroa.4.at = getelementptr inbounds i8, ptr %to, i64 3
              store i8 %s.sroa.3, ptr %s.sroa.4.at, align 1
              %s.sroa.6.at = getelementptr inbounds i8, ptr %to, i64 4
              store i32 %s.sroa.5, ptr %s.sroa.6.at, align 4
              ret void
            }
        "#]],
    );
}

#[test]
fn memmove_within_an_object_reads_before_it_writes() {
    check_pass(
        Pass::Sroa,
        "
        define [3 x i8] @f(i8 %x) {
          %s = alloca [3 x i8]
          %p = getelementptr i8, ptr %s, i64 1
          call void @llvm.memset.p0.i64(ptr %s, i8 9, i64 3, i1 false)
          store i8 %x, ptr %s
          call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %s, i64 2, i1 false)
          %v = load [3 x i8], ptr %s
          ret [3 x i8] %v
        }
        ",
        expect![[r#"
            define [3 x i8] @f(i8 %x) {
              %s.sroa.0 = insertvalue [3 x i8] undef, i8 %x, 0
              %s.sroa.1 = insertvalue [3 x i8] %s.sroa.0, i8 %x, 1
              %s.sroa.2 = insertvalue [3 x i8] %s.sroa.1, i8 9, 2
              ret [3 x i8] %s.sroa.2
            }
        "#]],
    );
}

#[test]
fn memset_of_a_byte_known_at_run_time() {
    check_pass(
        Pass::Sroa,
        "
        define float @f(i8 %x) {
          %s = alloca float
          call void @llvm.memset.p0.i64(ptr %s, i8 %x, i64 4, i1 false)
          %v = load float, ptr %s
          ret float %v
        }
        ",
        expect![[r#"
            define float @f(i8 %x) {
              %s.sroa.0 = zext i8 %x to i32
              %s.sroa.1 = shl i32 %s.sroa.0, 8
              %s.sroa.2 = or i32 %s.sroa.0, %s.sroa.1
              %s.sroa.3 = shl i32 %s.sroa.2, 16
              %s.sroa.4 = or i32 %s.sroa.2, %s.sroa.3
              %s.sroa.5 = bitcast i32 %s.sroa.4 to float
              ret float %s.sroa.5
            }
        "#]],
    );
}

#[test]
fn part_of_an_integer() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i32 %x, i8 %y) {
          %s = alloca i32
          store i32 %x, ptr %s
          %p = getelementptr i8, ptr %s, i64 1
          store i8 %y, ptr %p
          %v = load i32, ptr %s
          ret i32 %v
        }
        define i8 @first() {
          %s = alloca i32
          store i32 16909060, ptr %s
          %v = load i8, ptr %s
          ret i8 %v
        }
        ",
        expect![[r#"
            define i32 @f(i32 %x, i8 %y) {
              %s.sroa.0 = trunc i32 %x to i8
              %s.sroa.1 = zext i8 %s.sroa.0 to i32
              %s.sroa.2 = zext i8 %y to i32
              %s.sroa.3 = shl i32 %s.sroa.2, 8
              %s.sroa.4 = or i32 %s.sroa.1, %s.sroa.3
              %s.sroa.5 = lshr i32 %x, 16
              %s.sroa.6 = trunc i32 %s.sroa.5 to i16
              %s.sroa.7 = zext i16 %s.sroa.6 to i32
              %s.sroa.8 = shl i32 %s.sroa.7, 16
              %s.sroa.9 = or i32 %s.sroa.4, %s.sroa.8
              ret i32 %s.sroa.9
            }
            define i8 @first() {
              ret i8 4
            }
        "#]],
    );
}

#[test]
fn part_of_a_big_endian_integer() {
    check_pass(
        Pass::Sroa,
        r#"
        target datalayout = "E"
        define i32 @f(i32 %x, i8 %y) {
          %s = alloca i32
          store i32 %x, ptr %s
          %p = getelementptr i8, ptr %s, i64 1
          store i8 %y, ptr %p
          %v = load i32, ptr %s
          ret i32 %v
        }
        define i8 @first() {
          %s = alloca i32
          store i32 16909060, ptr %s
          %v = load i8, ptr %s
          ret i8 %v
        }
        "#,
        expect![[r#"
            target datalayout = "E"
            define i32 @f(i32 %x, i8 %y) {
              %s.sroa.0 = lshr i32 %x, 24
              %s.sroa.1 = trunc i32 %s.sroa.0 to i8
              %s.sroa.2 = zext i8 %s.sroa.1 to i32
              %s.sroa.3 = shl i32 %s.sroa.2, 24
              %s.sroa.4 = zext i8 %y to i32
              %s.sroa.5 = shl i32 %s.sroa.4, 16
              %s.sroa.6 = or i32 %s.sroa.3, %s.sroa.5
              %s.sroa.7 = trunc i32 %x to i16
              %s.sroa.8 = zext i16 %s.sroa.7 to i32
              %s.sroa.9 = or i32 %s.sroa.6, %s.sroa.8
              ret i32 %s.sroa.9
            }
            define i8 @first() {
              ret i8 1
            }
        "#]],
    );
}

#[test]
fn part_of_a_vector() {
    check_pass(
        Pass::Sroa,
        "
        define <2 x float> @f(<2 x float> %x, float %y) {
          %s = alloca <2 x float>
          store <2 x float> %x, ptr %s
          store float %y, ptr %s
          %v = load <2 x float>, ptr %s
          ret <2 x float> %v
        }
        ",
        expect![[r#"
            define <2 x float> @f(<2 x float> %x, float %y) {
              %s.sroa.0 = insertelement <2 x float> undef, float %y, i32 0
              %s.sroa.1 = extractelement <2 x float> %x, i32 1
              %s.sroa.2 = insertelement <2 x float> %s.sroa.0, float %s.sroa.1, i32 1
              ret <2 x float> %s.sroa.2
            }
        "#]],
    );
}

#[test]
fn punning() {
    check_pass(
        Pass::Sroa,
        "
        define double @f(ptr %x) {
          %s = alloca ptr
          store ptr %x, ptr %s
          %v = load double, ptr %s
          ret double %v
        }
        ",
        expect![[r#"
            define double @f(ptr %x) {
              %s.sroa.0 = ptrtoint ptr %x to i64
              %s.sroa.1 = bitcast i64 %s.sroa.0 to double
              ret double %s.sroa.1
            }
        "#]],
    );
}

#[test]
fn phi_and_select_of_addresses() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i1 %c, i1 %d) {
        entry:
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          store i32 2, ptr %b
          %either = select i1 %d, ptr %a, ptr %b
          store i32 3, ptr %either
          br i1 %c, label %other, label %done
        other:
          br label %done
        done:
          %p = phi ptr [ %a, %entry ], [ %b, %other ]
          %v = load i32, ptr %p
          ret i32 %v
        }
        ",
        expect![[r#"
            define i32 @f(i1 %c, i1 %d) {
            entry:
              %a.sroa.0 = select i1 %d, i32 3, i32 1
              %a.sroa.1 = select i1 %d, i32 2, i32 3
              br i1 %c, label %other, label %done
            other:
              br label %done
            done:
              %p.sroa.2 = phi i32 [ 0, %entry ], [ 1, %other ]
              %a.sroa.3 = icmp eq i32 %p.sroa.2, 0
              %a.sroa.4 = select i1 %a.sroa.3, i32 %a.sroa.0, i32 %a.sroa.1
              ret i32 %a.sroa.4
            }
        "#]],
    );
}

#[test]
fn each_round_sees_through_one_more_pointer() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i32 %x) {
          %a = alloca i32
          %b = alloca ptr
          %c = alloca ptr
          store i32 %x, ptr %a
          store ptr %a, ptr %b
          store ptr %b, ptr %c
          %1 = load ptr, ptr %c
          %2 = load ptr, ptr %1
          %3 = load i32, ptr %2
          ret i32 %3
        }
        ",
        expect![[r#"
            define i32 @f(i32 %x) {
              ret i32 %x
            }
        "#]],
    );
}

#[test]
fn a_heap_object_goes_with_its_null_test_and_free() {
    check_pass(
        Pass::Sroa,
        "
        declare ptr @calloc(i64, i64)
        declare void @free(ptr)
        define i32 @f() {
          %p = call ptr @calloc(i64 2, i64 4)
          %failed = icmp eq ptr %p, null
          %v = load i32, ptr %p
          call void @free(ptr %p)
          %r = select i1 %failed, i32 -1, i32 %v
          ret i32 %r
        }
        ",
        expect![[r#"
            declare ptr @calloc(i64, i64)
            declare void @free(ptr)
            define i32 @f() {
              %r = select i1 false, i32 -1, i32 0
              ret i32 %r
            }
        "#]],
    );
}

#[test]
fn an_invoke_of_new_keeps_its_edges() {
    check_pass(
        Pass::Sroa,
        "
        declare ptr @_Znwm(i64) nobuiltin
        declare void @_ZdlPv(ptr) nobuiltin
        declare i32 @personality(...)
        define i32 @f(i32 %x) personality ptr @personality {
          %1 = invoke ptr @_Znwm(i64 4) builtin to label %2 unwind label %4
        2:
          store i32 %x, ptr %1
          %3 = load i32, ptr %1
          call void @_ZdlPv(ptr %1) builtin
          ret i32 %3
        4:
          %5 = landingpad { ptr, i32 } cleanup
          resume { ptr, i32 } %5
        }
        ",
        expect![[r#"
            declare ptr @_Znwm(i64) nobuiltin
            declare void @_ZdlPv(ptr) nobuiltin
            declare i32 @personality(...)
            define i32 @f(i32 %x) personality ptr @personality {
              invoke void @llvm.donothing() to label %1 unwind label %2
            1:
              ret i32 %x
            2:
              %3 = landingpad { ptr, i32 } cleanup
              resume { ptr, i32 } %3
            }

            declare void @llvm.donothing()
        "#]],
    );
}

#[test]
fn an_object_from_an_earlier_trip_is_another_object() {
    check_unchanged(
        Pass::Sroa,
        "
        declare ptr @malloc(i64)
        define i32 @f(ptr %first) {
        entry:
          br label %loop
        loop:
          %old = phi ptr [ %first, %entry ], [ %new, %loop ]
          %new = call ptr @malloc(i64 4)
          store i32 0, ptr %new
          %v = load i32, ptr %old
          %next = add i32 %v, 1
          store i32 %next, ptr %new
          %more = icmp ult i32 %next, 9
          br i1 %more, label %loop, label %done
        done:
          ret i32 %v
        }
        ",
    );
}

#[test]
fn an_object_made_in_a_loop_starts_afresh() {
    check_pass(
        Pass::Sroa,
        "
        declare ptr @calloc(i64, i64)
        declare i1 @use(i32)
        define void @f() {
        entry:
          br label %loop
        loop:
          %p = call ptr @calloc(i64 1, i64 4)
          %v = load i32, ptr %p
          store i32 5, ptr %p
          %more = call i1 @use(i32 %v)
          br i1 %more, label %loop, label %done
        done:
          ret void
        }
        ",
        expect![[r#"
            declare ptr @calloc(i64, i64)
            declare i1 @use(i32)
            define void @f() {
            entry:
              br label %loop
            loop:
              %more = call i1 @use(i32 0)
              br i1 %more, label %loop, label %done
            done:
              ret void
            }
        "#]],
    );
}

#[test]
fn volatile_accesses_stay() {
    check_unchanged(
        Pass::Sroa,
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
fn a_slot_written_after_setjmp_stays() {
    check_unchanged(
        Pass::Sroa,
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
