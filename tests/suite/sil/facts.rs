//! The ownership fact, and the memory facts on SIL.

use expect_test::{Expect, expect};

use super::{check_both, sound};
use crate::support::{Render, escape, mem_def_use, ownership, sroa};

fn check_facts(renders: &[Render], text: &str, expected: Expect) {
    check_both(text, |text| sound(text).show(renders), expected);
}

#[test]
fn slots_boxes_and_objects() {
    check_facts(
        &[mem_def_use, escape, sroa],
        r"
        sil [ossa] @slot : $@convention(thin) (@owned C) -> @owned C {
        bb0(%x : @owned $C):
          %slot = alloc_stack $C
          store %x to [init] %slot : $*C
          %v = load [take] %slot : $*C
          dealloc_stack %slot : $*C
          return %v : $C
        }
        sil [ossa] @box : $@convention(thin) (@owned C) -> @owned C {
        bb0(%x : @owned $C):
          %box = alloc_box ${ var C }
          %p = project_box %box : ${ var C }, 0
          store %x to [init] %p : $*C
          %v = load [copy] %p : $*C
          destroy_value %box : ${ var C }
          return %v : $C
        }
        sil [ossa] @object : $@convention(thin) () -> @owned C {
        bb0:
          %object = alloc_ref $C
          return %object : $C
        }
        ",
        expect![[r#"
            slot
              4: Write %slot[] [5]
              5: Read %slot[] [4] Always
              Param %x escapes: returned on line 7 of the IR
              Stack %slot stays
              %slot splits []
            box
              13: Write %box[value] [14, 15]
              14: Read %box[value] [13] Always
              15: Read %box[] [13] Always
              15: MayWrite %box[] []
              Param %x escapes: returned on line 16 of the IR
              Heap %box stays
              %box splits [value]
            object
              20: Write %object[] [21]
              21: Read %object[?] [20] Always shared
              21: MayWrite %object[?] [] shared
              Heap %object escapes: returned on line 21 of the IR
              %object whole: it escapes: returned on line 21 of the IR
        "#]],
    );
}

#[test]
fn kinds_uses_memory_and_why_copies_stay() {
    check_facts(
        &[ownership],
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C, @owned Pair) -> () {
        bb0(%x : @guaranteed $C, %y : @owned $Pair):
          %copy = copy_value %x : $C
          %slot = alloc_stack $C
          store %copy to [init] %slot : $*C
          %b = begin_borrow %y : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          %read = copy_value %a : $C
          destroy_value %read : $C
          %late = copy_value %a : $C
          end_borrow %b : $Pair
          destroy_value %late : $C
          destroy_value %y : $Pair
          destroy_addr %slot : $*C
          dealloc_stack %slot : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil @plain : $@convention(thin) (@owned C) -> () {
        bb0(%x : $C):
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            f
              %x Guaranteed [Use@3] ends [] within []
              %y Owned [Borrow@6 Consume@13] ends [13] within []
              %copy Owned [Consume@5] ends [5] within [] the original is only borrowed, and the write on line 5 of the IR needs a value of its own
              %slot None [Use@5 Use@14] ends [] within []
              %b Guaranteed [Forward@7 EndBorrow@11] ends [11] within [y]
              %a Guaranteed [Use@8 Use@10] ends [] within [y b]
              %read Owned [Consume@9] ends [9] within [] removable
              %late Owned [Consume@12] ends [12] within [] the copy is still needed when the `end_borrow` on line 11 of the IR ends the original
              %unit None [Use@17] ends [] within []
              5: %slot full Some(false)
              14: %slot full Some(true)
              15: %slot full Some(false)
        "#]],
    );
}

#[test]
fn a_loan_that_is_made_from_itself_is_not_tracked() {
    let fixture = super::fixture(
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %slot = alloc_stack $C
          %view = store_borrow %x to %slot : $*C
          ` fix_lifetime %view : $*C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
    let ownership = fixture.db.read().ownership(fixture.function("f")).unwrap().unwrap();
    assert_eq!(ownership.memory, []);
}
