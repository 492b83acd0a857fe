//! Addresses that are picked at run time, slots without a size, atomics and `setjmp`.

use expect_test::expect;
use irdb::Pass;

use super::{check_pass, check_unchanged};

#[test]
fn an_outside_arm_keeps_its_access_on_a_branch() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i1 %c, ptr %other) {
        entry:
          %a = alloca i32
          store i32 1, ptr %a
          %p = select i1 %c, ptr %a, ptr %other
          %v = load atomic i32, ptr %p acquire, align 4
          store i32 2, ptr %p
          br label %end
        end:
          %w = phi i32 [ %v, %entry ]
          %x = load i32, ptr %a
          %sum = add i32 %w, %x
          ret i32 %sum
        }
        ",
        expect![[r#"
            define i32 @f(i1 %c, ptr %other) {
            entry:
              %p = select i1 %c, ptr poison, ptr %other
              br i1 %c, label %a.sroa.0.after, label %a.sroa.0.taken
            a.sroa.0.taken:
              %a.sroa.0.loaded = load atomic i32, ptr %p acquire, align 4
              br label %a.sroa.0.after
            a.sroa.0.after:
              %a.sroa.0 = phi i32 [ %a.sroa.0.loaded, %a.sroa.0.taken ], [ 1, %entry ]
              %a.sroa.1 = select i1 %c, i32 2, i32 1
              br i1 %c, label %a.sroa.2.after, label %a.sroa.2.taken
            a.sroa.2.taken:
              store i32 2, ptr %p
              br label %a.sroa.2.after
            a.sroa.2.after:
              br label %end
            end:
              %w = phi i32 [ %a.sroa.0, %a.sroa.2.after ]
              %sum = add i32 %w, %a.sroa.1
              ret i32 %sum
            }
        "#]],
    );
}

#[test]
fn a_list_head_on_the_stack_splits() {
    check_pass(
        Pass::Sroa,
        "
        define ptr @f(ptr %node, i1 %again) {
          %head = alloca ptr
          br label %1
        1:
          %tail = phi ptr [ %head, %0 ], [ %node, %1 ]
          store ptr %node, ptr %tail
          br i1 %again, label %1, label %2
        2:
          %first = load ptr, ptr %head
          ret ptr %first
        }
        ",
        expect![[r#"
            define ptr @f(ptr %node, i1 %again) {
              br label %1
            1:
              %head.sroa.0 = phi ptr [ undef, %0 ], [ %head.sroa.3, %head.sroa.5.after ]
              %tail.sroa.1 = phi i32 [ 0, %0 ], [ -1, %head.sroa.5.after ]
              %tail = phi ptr [ poison, %0 ], [ %node, %head.sroa.5.after ]
              %head.sroa.2 = icmp eq i32 %tail.sroa.1, 0
              %head.sroa.3 = select i1 %head.sroa.2, ptr %node, ptr %head.sroa.0
              %head.sroa.4 = icmp eq i32 %tail.sroa.1, -1
              br i1 %head.sroa.4, label %head.sroa.5.taken, label %head.sroa.5.after
            head.sroa.5.taken:
              store ptr %node, ptr %tail
              br label %head.sroa.5.after
            head.sroa.5.after:
              br i1 %again, label %1, label %2
            2:
              ret ptr %head.sroa.3
            }
        "#]],
    );
}

#[test]
fn the_entry_block_is_not_split_above_a_slot() {
    check_unchanged(
        Pass::Sroa,
        "
        define i32 @f(i1 %c, ptr %other) {
          %a = alloca i32
          %p = select i1 %c, ptr %a, ptr %other
          %v = load i32, ptr %p
          %later = alloca i32
          call void @keep(ptr %later)
          ret i32 %v
        }
        declare void @keep(ptr)
        ",
    );
}

#[test]
fn a_picked_address_kept_in_a_slot_splits_a_round_later() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i1 %c) {
          %a = alloca i32
          %b = alloca i32
          %slot = alloca ptr
          store i32 1, ptr %a
          store i32 2, ptr %b
          %p = select i1 %c, ptr %a, ptr %b
          store ptr %p, ptr %slot
          %q = load ptr, ptr %slot
          %v = load i32, ptr %q
          ret i32 %v
        }
        ",
        expect![[r#"
            define i32 @f(i1 %c) {
              %a.sroa.0 = select i1 %c, i32 1, i32 2
              ret i32 %a.sroa.0
            }
        "#]],
    );
}

#[test]
fn an_index_with_few_values_picks_among_fields() {
    check_pass(
        Pass::Sroa,
        "
        define i16 @f(i1 %c, i1 %d) {
          %s = alloca [3 x i16]
          store [3 x i16] zeroinitializer, ptr %s
          %narrow = select i1 %c, i32 0, i32 2
          %i = sext i32 %narrow to i64
          %to = getelementptr [3 x i16], ptr %s, i64 0, i64 %i
          store i16 7, ptr %to
          %j = zext i1 %d to i64
          %from = getelementptr i16, ptr %s, i64 %j
          %v = load i16, ptr %from
          ret i16 %v
        }
        ",
        expect![[r#"
            define i16 @f(i1 %c, i1 %d) {
              %narrow = select i1 %c, i32 0, i32 2
              %i = sext i32 %narrow to i64
              %s.sroa.0 = icmp eq i64 %i, 0
              %s.sroa.1 = select i1 %s.sroa.0, i16 7, i16 0
              %j = zext i1 %d to i64
              %s.sroa.2 = icmp eq i64 %j, 0
              %s.sroa.3 = select i1 %s.sroa.2, i16 %s.sroa.1, i16 0
              ret i16 %s.sroa.3
            }
        "#]],
    );
}

#[test]
fn a_slot_without_a_size_splits_only_if_used_whole() {
    check_pass(
        Pass::Sroa,
        "
        define <vscale x 2 x i8> @f(<vscale x 2 x i8> %v, i1 %c) {
        entry:
          %whole = alloca <vscale x 2 x i8>
          %part = alloca <vscale x 2 x i8>
          store <vscale x 2 x i8> %v, ptr %part
          store i8 0, ptr %part
          br i1 %c, label %set, label %end
        set:
          store <vscale x 2 x i8> %v, ptr %whole
          br label %end
        end:
          %r = load <vscale x 2 x i8>, ptr %whole
          ret <vscale x 2 x i8> %r
        }
        ",
        expect![[r#"
            define <vscale x 2 x i8> @f(<vscale x 2 x i8> %v, i1 %c) {
            entry:
              %part = alloca <vscale x 2 x i8>
              store <vscale x 2 x i8> %v, ptr %part
              store i8 0, ptr %part
              br i1 %c, label %set, label %end
            set:
              br label %end
            end:
              %whole.sroa.0 = phi <vscale x 2 x i8> [ undef, %entry ], [ %v, %set ]
              ret <vscale x 2 x i8> %whole.sroa.0
            }
        "#]],
    );
}

#[test]
fn julia_objects_that_refer_to_each_other_split() {
    check_pass(
        Pass::Sroa,
        r#"
        target datalayout = "e-ni:10"
        define ptr addrspace(10) @f(ptr %task, ptr addrspace(10) %x) {
          %inner = call ptr addrspace(10) @julia.gc_alloc_obj(ptr %task, i64 8, ptr addrspace(10) null)
          store atomic ptr addrspace(10) %x, ptr addrspace(10) %inner release, align 8
          call void (ptr addrspace(10), ...) @julia.write_barrier(ptr addrspace(10) %inner, ptr addrspace(10) %x)
          %outer = call ptr addrspace(10) @julia.gc_alloc_obj(ptr %task, i64 8, ptr addrspace(10) null)
          store atomic ptr addrspace(10) %inner, ptr addrspace(10) %outer release, align 8
          call void (ptr addrspace(10), ...) @julia.write_barrier(ptr addrspace(10) %outer, ptr addrspace(10) %inner)
          %p = load atomic ptr addrspace(10), ptr addrspace(10) %outer unordered, align 8
          %v = load atomic ptr addrspace(10), ptr addrspace(10) %p unordered, align 8
          ret ptr addrspace(10) %v
        }
        "#,
        expect![[r#"
            target datalayout = "e-ni:10"
            define ptr addrspace(10) @f(ptr %task, ptr addrspace(10) %x) {
              ret ptr addrspace(10) %x
            }
        "#]],
    );
}

#[test]
fn an_atomic_store_is_dead_only_while_no_other_thread_can_see_it() {
    check_pass(
        Pass::Dse,
        "
        define void @f() {
          %a = alloca i32
          store atomic i32 1, ptr %a seq_cst, align 4
          store atomic i32 2, ptr %a seq_cst, align 4
          call void @keep(ptr %a)
          store atomic i32 3, ptr %a seq_cst, align 4
          store atomic i32 4, ptr %a seq_cst, align 4
          ret void
        }
        declare void @keep(ptr)
        ",
        expect![[r#"
            define void @f() {
              %a = alloca i32
              store atomic i32 2, ptr %a seq_cst, align 4
              call void @keep(ptr %a)
              store atomic i32 3, ptr %a seq_cst, align 4
              store atomic i32 4, ptr %a seq_cst, align 4
              ret void
            }
            declare void @keep(ptr)
        "#]],
    );
}

#[test]
fn only_what_is_live_across_setjmp_stays() {
    check_pass(
        Pass::Sroa,
        "
        define i32 @f(i32 %x) {
          %live = alloca i32
          %scoped = alloca [2 x i32]
          store i32 0, ptr %live
          %r = call i32 @setjmp(ptr null)
          %old = load i32, ptr %live
          %made = call ptr @malloc(i64 8)
          call void @llvm.lifetime.start.p0(ptr %scoped)
          store i32 %old, ptr %made
          store i32 %x, ptr %scoped
          %a = load i32, ptr %made
          %b = load i32, ptr %scoped
          store i32 %b, ptr %live
          call void @may_jump()
          ret i32 %a
        }
        declare void @may_jump()
        ",
        expect![[r#"
            define i32 @f(i32 %x) {
              %live = alloca i32
              store i32 0, ptr %live
              %r = call i32 @setjmp(ptr null)
              %old = load i32, ptr %live
              store i32 %x, ptr %live
              call void @may_jump()
              ret i32 %old
            }
            declare void @may_jump()
        "#]],
    );
}

#[test]
fn a_write_through_a_select_after_setjmp_counts() {
    check_unchanged(
        Pass::Sroa,
        "
        define i32 @f(i1 %c) {
          %a = alloca i32
          %b = alloca i32
          store i32 1, ptr %a
          %r = call i32 @setjmp(ptr null)
          %v = load i32, ptr %a
          %p = select i1 %c, ptr %a, ptr %b
          store i32 0, ptr %p
          call void @may_jump()
          ret i32 %v
        }
        declare void @may_jump()
        ",
    );
}

#[test]
fn new_names_avoid_those_of_the_input_and_of_earlier_rounds() {
    check_pass(
        Pass::Sroa,
        "
        define void @f(ptr %g, i32 %sroa.0.at, i32 %sroa.18446744073709551615) {
          %1 = alloca [2 x i32]
          %2 = alloca [2 x i32]
          %3 = alloca ptr
          store ptr %2, ptr %3
          %4 = getelementptr i8, ptr %1, i64 4
          store i32 1, ptr %4
          call void @llvm.memcpy.p0.p0.i64(ptr %g, ptr %1, i64 8, i1 false)
          %5 = getelementptr i8, ptr %2, i64 4
          store i32 2, ptr %5
          call void @llvm.memcpy.p0.p0.i64(ptr %g, ptr %2, i64 8, i1 false)
          ret void
        }
        ",
        expect![[r#"
            define void @f(ptr %g, i32 %sroa.0.at, i32 %sroa.18446744073709551615) {
              %sroa.1.at = getelementptr inbounds i8, ptr %g, i64 4
              store i32 1, ptr %sroa.1.at, align 1
              %sroa.2.at = getelementptr inbounds i8, ptr %g, i64 4
              store i32 2, ptr %sroa.2.at, align 1
              ret void
            }
        "#]],
    );
}
