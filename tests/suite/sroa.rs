//! The fields that objects split into, and what prevents it.

use expect_test::expect;

use crate::support::{check, sroa};

#[test]
fn only_fields_that_carry_data_count() {
    check(
        &[sroa],
        r"
        define i32 @f() {
          %s = alloca { i32, i32, i64 }
          %unused = alloca i32
          call void @llvm.memset.p0.i64(ptr %s, i8 0, i64 16, i1 false)
          %last = getelementptr i8, ptr %s, i64 8
          %a = load i32, ptr %s
          %b = load i64, ptr %last
          ret i32 %a
        }
        ",
        expect![[r#"
            f
              %s splits [0..4 8..16]
              %unused splits []
        "#]],
    );
}

#[test]
fn address_kept_in_a_slot_that_splits() {
    check(
        &[sroa],
        r"
        define i32 @f() {
          %x = alloca i32
          %slot = alloca ptr
          store ptr %x, ptr %slot
          %p = load ptr, ptr %slot
          store i32 1, ptr %p
          %v = load i32, ptr %x
          ret i32 %v
        }
        ",
        expect![[r#"
            f
              %x splits [0..4]
              %slot splits [0..8]
        "#]],
    );
}

#[test]
fn obstacles() {
    check(
        &[sroa],
        r"
        define void @f(i64 %n) {
          %sized = alloca i8, i64 %n
          %indexed = alloca [4 x i8]
          %filled = alloca [4 x i8]
          %small = alloca i8
          %volatile = alloca i8
          %lent = alloca i8
          %lost = alloca i8
          %at = getelementptr i8, ptr %indexed, i64 %n
          store i8 0, ptr %at
          call void @llvm.memset.p0.i64(ptr %filled, i8 0, i64 %n, i1 false)
          store i64 0, ptr %small
          store volatile i8 0, ptr %volatile
          call void @borrow(ptr %lent)
          call void @keep(ptr %lost)
          ret void
        }
        declare void @borrow(ptr captures(none))
        declare void @keep(ptr)
        ",
        expect![[r#"
            f
              %sized whole: the allocation on line 2 of the IR has a size that is not known
              %indexed whole: the write on line 10 of the IR reaches it at an index known only at run time
              %filled whole: the fill on line 11 of the IR has a length known only at run time
              %small whole: the write on line 12 of the IR reaches outside it
              %volatile whole: the write on line 13 of the IR is volatile or atomic
              %lent whole: it does not escape, but the call of `borrow` on line 14 of the IR needs its address
              %lost whole: it escapes: the call on line 15 of the IR passes it to `keep`, whose body is not in this file
        "#]],
    );
}

#[test]
fn a_slot_of_unknown_size_has_a_field_without_one() {
    let text = "define <vscale x 4 x i32> @f(<vscale x 4 x i32> %a) {
          %x = alloca <vscale x 4 x i32>
          store <vscale x 4 x i32> %a, ptr %x
          %v = load <vscale x 4 x i32>, ptr %x
          ret <vscale x 4 x i32> %v
        }";
    let mut db = irdb::Database::new();
    let file = db.add_text("slot.ll", text).unwrap();
    let function = db.read().functions(file).unwrap()[0];
    let field = &db.read().sroa_candidates(function).unwrap()[0].fields[0];
    assert_eq!((field.offset, field.bytes), (Some(0), None));
}
