//! `join-lifetimes` and `drop-copies`.

use expect_test::expect;
use irdb::{Pass, RewriteOptions};

use super::{check_pass, check_unchanged, rewritten};
use crate::support::dedent;

#[test]
fn joins_at_a_terminator() {
    check_pass(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> @owned C {
        bb0(%x : @owned $C):
          %copy = copy_value %x : $C
          destroy_value %x : $C
          return %copy : $C
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> @owned C {
            bb0(%x : @owned $C):
              return %x : $C
            }
        "#]],
    );
}

#[test]
fn joins_over_several_blocks() {
    check_pass(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) (Builtin.Int1) -> () {
        bb0(%flag : $Builtin.Int1):
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %eat = function_ref @eat : $@convention(thin) (@owned C) -> ()
          %copy = copy_value %x : $C
          cond_br %flag, bb1, bb2
        bb1:
          %r = apply %eat(%copy) : $@convention(thin) (@owned C) -> ()
          destroy_value %x : $C
          br bb3
        bb2:
          destroy_value %x : $C
          %s = apply %eat(%copy) : $@convention(thin) (@owned C) -> ()
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (Builtin.Int1) -> () {
            bb0(%flag : $Builtin.Int1):
              %make = function_ref @make : $@convention(thin) () -> @owned C
              %x = apply %make() : $@convention(thin) () -> @owned C
              %eat = function_ref @eat : $@convention(thin) (@owned C) -> ()
              cond_br %flag, bb1, bb2
            bb1:
              %r = apply %eat(%x) : $@convention(thin) (@owned C) -> ()
              br bb3
            bb2:
              %s = apply %eat(%x) : $@convention(thin) (@owned C) -> ()
              br bb3
            bb3:
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn no_join_under_an_open_borrow() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) () -> @owned C {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %b = begin_borrow %x : $C
          %copy = copy_value %x : $C
          %moved = move_value %copy : $C
          end_borrow %b : $C
          destroy_value %x : $C
          return %moved : $C
        }
        ",
    );
}

#[test]
fn no_join_when_one_call_takes_both() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) () -> () {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %both = function_ref @both : $@convention(thin) (@owned C, @guaranteed C) -> ()
          %copy = copy_value %x : $C
          %r = apply %both(%copy, %x) : $@convention(thin) (@owned C, @guaranteed C) -> ()
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn no_join_that_ends_a_lexical_lifetime_before_a_barrier() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) () -> () {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %eat = function_ref @eat : $@convention(thin) (@owned C) -> ()
          %barrier = function_ref @barrier : $@convention(thin) () -> ()
          %named = move_value [lexical] %x : $C
          %copy = copy_value %named : $C
          %r = apply %eat(%copy) : $@convention(thin) (@owned C) -> ()
          %s = apply %barrier() : $@convention(thin) () -> ()
          destroy_value %named : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn no_join_of_a_copy_in_a_loop() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) (Builtin.Int1) -> () {
        bb0(%flag : $Builtin.Int1):
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %eat = function_ref @eat : $@convention(thin) (@owned C) -> ()
          br bb1
        bb1:
          %copy = copy_value %x : $C
          %r = apply %eat(%copy) : $@convention(thin) (@owned C) -> ()
          cond_br %flag, bb2, bb3
        bb2:
          br bb1
        bb3:
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn drops_copies_that_are_only_read() {
    check_pass(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %copy = copy_value %x : $C
          fix_lifetime %copy : $C
          destroy_value %copy : $C
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @forwarded : $@convention(thin) (@guaranteed Optional<C>) -> () {
        bb0(%x : @guaranteed $Optional<C>):
          %copy = copy_value %x : $Optional<C>
          switch_enum %copy : $Optional<C>, case #Optional.some!enumelt: bb1, case #Optional.none!enumelt: bb2
        bb1(%some : @owned $C):
          fix_lifetime %some : $C
          destroy_value %some : $C
          br bb3
        bb2:
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> () {
            bb0(%x : @owned $C):
              fix_lifetime %x : $C
              destroy_value %x : $C
              %unit = tuple ()
              return %unit : $()
            }
            sil [ossa] @forwarded : $@convention(thin) (@guaranteed Optional<C>) -> () {
            bb0(%x : @guaranteed $Optional<C>):
              switch_enum %x : $Optional<C>, case #Optional.some!enumelt: bb1, case #Optional.none!enumelt: bb2
            bb1(%some : @guaranteed $C):
              fix_lifetime %some : $C
              br bb3
            bb2:
              br bb3
            bb3:
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn keeps_copies_that_are_consumed_or_outlive_the_original() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C) -> @owned C {
        bb0(%x : @guaranteed $C):
          %copy = copy_value %x : $C
          return %copy : $C
        }
        sil [ossa] @outlives : $@convention(thin) (@owned Pair) -> () {
        bb0(%x : @owned $Pair):
          %b = begin_borrow %x : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          %copy = copy_value %a : $C
          end_borrow %b : $Pair
          destroy_value %x : $Pair
          fix_lifetime %copy : $C
          destroy_value %copy : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn keeps_a_copy_that_outlives_a_reborrow_of_its_scope() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @unmarked : $@convention(thin) (@owned Pair) -> () {
        bb0(%x : @owned $Pair):
          %b = begin_borrow %x : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          br bb1(%b : $Pair, %a : $C)
        bb1(%r : @guaranteed $Pair, %part : @guaranteed $C):
          %copy = copy_value %part : $C
          end_borrow %r : $Pair
          destroy_value %x : $Pair
          fix_lifetime %copy : $C
          destroy_value %copy : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @marked : $@convention(thin) (@owned Pair) -> () {
        bb0(%x : @owned $Pair):
          %b = begin_borrow %x : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          br bb1(%b : $Pair, %a : $C)
        bb1(%p : @reborrow $Pair, %q : @guaranteed $C):
          %part = borrowed %q from (%p)
          %r = borrowed %p from (%x)
          %copy = copy_value %part : $C
          end_borrow %r : $Pair
          destroy_value %x : $Pair
          fix_lifetime %copy : $C
          destroy_value %copy : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn keeps_the_copy_that_a_checked_cast_takes() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed AnyObject) -> () {
        bb0(%x : @guaranteed $AnyObject):
          %copy = copy_value %x : $AnyObject
          checked_cast_br AnyObject in %copy : $AnyObject to C, bb1, bb2
        bb1(%yes : @owned $C):
          destroy_value %yes : $C
          br bb3
        bb2(%no : @owned $AnyObject):
          destroy_value %no : $AnyObject
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @forced : $@convention(thin) (@guaranteed AnyObject) -> () {
        bb0(%x : @guaranteed $AnyObject):
          %copy = copy_value %x : $AnyObject
          %cast = unconditional_checked_cast %copy : $AnyObject to C
          destroy_value %cast : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn keeps_a_copy_that_is_pointed_into_in_a_dead_end() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) (@owned { var C }) -> () {
        bb0(%x : @owned ${ var C }):
          %copy = copy_value %x : ${ var C }
          %p = project_box %copy : ${ var C }, 0
          destroy_value %x : ${ var C }
          %v = load [copy] %p : $*C
          unreachable
        }
        ",
    );
}

#[test]
fn no_join_of_a_block_argument_that_its_neighbour_borrows() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %b = begin_borrow %x : $C
          br bb1(%x : $C, %b : $C)
        bb1(%owner : @owned $C, %r : @guaranteed $C):
          %copy = copy_value %owner : $C
          %moved = move_value %copy : $C
          end_borrow %r : $C
          destroy_value %owner : $C
          destroy_value %moved : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn drops_copies_that_are_moved_or_wrapped_together() {
    check_pass(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C, @guaranteed C) -> () {
        bb0(%x : @guaranteed $C, %y : @guaranteed $C):
          %a = copy_value %x : $C
          %b = copy_value %y : $C
          %pair = struct $Pair (%a : $C, %b : $C)
          %variable = move_value [var_decl] %pair : $Pair
          fix_lifetime %variable : $Pair
          destroy_value %variable : $Pair
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@guaranteed C, @guaranteed C) -> () {
            bb0(%x : @guaranteed $C, %y : @guaranteed $C):
              %pair = struct $Pair (%x : $C, %y : $C)
              fix_lifetime %pair : $Pair
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn copies_that_meet_in_a_phi_are_borrowed_as_each_syntax_wants() {
    let text = dedent(
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C, @guaranteed C, Builtin.Int1) -> () {
        bb0(%x : @guaranteed $C, %y : @guaranteed $C, %flag : $Builtin.Int1):
          cond_br %flag, bb1, bb2
        bb1:
          %a = copy_value %x : $C
          br bb3(%a : $C)
        bb2:
          %b = copy_value %y : $C
          br bb3(%b : $C)
        bb3(%either : @owned $C):
          fix_lifetime %either : $C
          destroy_value %either : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
    let options = RewriteOptions::new([Pass::DropCopies]);
    expect![[r#"
        sil [ossa] @f : $@convention(thin) (@guaranteed C, @guaranteed C, Builtin.Int1) -> () {
        bb0(%x : @guaranteed $C, %y : @guaranteed $C, %flag : $Builtin.Int1):
          cond_br %flag, bb1, bb2
        bb1:
          br bb3(%x : $C)
        bb2:
          br bb3(%y : $C)
        bb3(%either : @guaranteed $C):
          fix_lifetime %either : $C
          %unit = tuple ()
          return %unit : $()
        }
    "#]]
    .assert_eq(&rewritten(&options, &text));
    expect![[r#"
        sil [ossa] @f : $@convention(thin) (@guaranteed C, @guaranteed C, Builtin.Int1) -> () {
        bb0(%x : @guaranteed $C, %y : @guaranteed $C, %flag : $Builtin.Int1):
          cond_br %flag, bb1, bb2
        bb1:
          br bb3(%x)
        bb2:
          br bb3(%y)
        bb3(%capture0_0 : @guaranteed $C):
          %either = borrowed %capture0_0 from (%x, %y)
          fix_lifetime %either
          %unit = tuple ()
          return %unit
        }
    "#]]
    .assert_eq(&rewritten(&options, &super::without_operand_types(&text)));
}
