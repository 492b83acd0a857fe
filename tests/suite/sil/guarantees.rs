//! What one pass must leave in its output, so that no later pass frees an object early.

use expect_test::expect;
use irdb::{Pass, RewriteOptions};

use super::{check_pass, check_unchanged, rewritten};
use crate::support::dedent;

/// A function in which `%x` is a temporary, and a copy of it is given away before `statements`.
/// They must consume both `%x` and the parameter `%given`.
fn after_handing_over(statements: &str) -> String {
    let statements = statements
        .replace("$K", "$@callee_guaranteed () -> ()")
        .replace("$Q", "$@noescape @callee_guaranteed () -> ()")
        .replace("$LOOK", "$@convention(thin) (@guaranteed C) -> ()")
        .replace("barrier()", "apply %barrier() : $@convention(thin) () -> ()");
    let statements: String =
        statements.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let start = dedent(
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%given : @owned $C):
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %look = function_ref @look : $@convention(thin) (@guaranteed C) -> ()
          %barrier = function_ref @barrier : $@convention(thin) () -> ()
          %x = apply %make() : $@convention(thin) () -> @owned C
          %handed = copy_value %x : $C
          apply %take(%handed) : $@convention(thin) (@owned C) -> ()
        ",
    );
    format!("{start}{statements}  %unit = tuple ()\n  return %unit : $()\n}}\n")
}

/// Whether the passes, in some order, let `@take` free `%x`.
fn ends_early(statements: &str) -> bool {
    let (join, drop, combine) = (Pass::JoinLifetimes, Pass::DropCopies, Pass::CombinePartialApply);
    let text = after_handing_over(statements);
    [[drop, combine, join], [combine, drop, join]]
        .into_iter()
        .any(|passes| !rewritten(&RewriteOptions::new(passes), &text).contains("%handed"))
}

#[test]
fn a_temporary_that_nothing_observes_may_end_early() {
    assert!(ends_early(
        "%k = partial_apply [callee_guaranteed] %look(%x) : $LOOK
        barrier()
        destroy_value %k : $K
        destroy_value %given : $C"
    ));
}

#[test]
fn the_base_of_a_dependent_closure_outlives_its_call() {
    assert!(!ends_early(
        "%k = partial_apply [callee_guaranteed] %look(%given) : $LOOK
        %tied = mark_dependence %k : $K on %x : $C
        apply %tied() : $K
        destroy_value %tied : $K
        destroy_value %x : $C"
    ));
}

#[test]
fn a_dependent_closure_is_not_destroyed_ahead_of_the_call_that_consumed_it() {
    let text = after_handing_over(
        "%k = partial_apply %look(%given) : $LOOK
        %tied = mark_dependence %k : $@callee_owned () -> () on %x : $C
        apply %tied() : $@callee_owned () -> ()
        destroy_value %x : $C",
    );
    assert_eq!(rewritten(&RewriteOptions::new([Pass::CombinePartialApply]), &text), text);
}

#[test]
fn a_variable_that_copies_a_borrowed_closure_keeps_its_capture() {
    assert!(!ends_early(
        "%k = partial_apply [callee_guaranteed] %look(%x) : $LOOK
        %borrowed = begin_borrow %k : $K
        %copy = copy_value %borrowed : $K
        %variable = move_value [lexical] %copy : $K
        barrier()
        destroy_value %variable : $K
        end_borrow %borrowed : $K
        destroy_value %k : $K
        destroy_value %given : $C"
    ));
}

#[test]
fn one_lexical_capture_does_not_stand_for_the_others() {
    assert!(!ends_early(
        "%both = function_ref @both : $@convention(thin) (@guaranteed C, @guaranteed C) -> ()
        %k = partial_apply [callee_guaranteed] %both(%given, %x) : $@convention(thin) (@guaranteed C, @guaranteed C) -> ()
        %copy = copy_value %k : $K
        %variable = move_value [lexical] %copy : $K
        barrier()
        destroy_value %variable : $K
        destroy_value %k : $K"
    ));
}

#[test]
fn a_lexical_closure_on_the_stack_keeps_what_it_borrows() {
    assert!(!ends_early(
        "%k = partial_apply [callee_guaranteed] [on_stack] %look(%x) : $LOOK
        %variable = begin_borrow [lexical] %k : $Q
        barrier()
        end_borrow %variable : $Q
        destroy_value %k : $Q
        destroy_value %x : $C
        destroy_value %given : $C"
    ));
}

#[test]
fn a_closure_that_escaped_or_was_extended_keeps_its_capture() {
    for (start, end) in [
        ("%m = move_value [pointer_escape] %k : $K", "destroy_value %m : $K"),
        ("%b = begin_borrow [pointer_escape] %k : $K\nend_borrow %b : $K", "destroy_value %k : $K"),
        ("", "extend_lifetime %k : $K\ndestroy_value %k : $K"),
    ] {
        let closure = "%k = partial_apply [callee_guaranteed] %look(%x) : $LOOK";
        let text = format!("{closure}\n{start}\nbarrier()\n{end}\ndestroy_value %given : $C");
        assert!(!ends_early(&text), "{text}");
    }
}

#[test]
fn a_marked_pointer_escape_needs_the_original() {
    for escape in [
        "%m = move_value [pointer_escape] %c : $C\ndestroy_value %m : $C",
        "%b = begin_borrow [pointer_escape] %c : $C\nend_borrow %b : $C\ndestroy_value %c : $C",
        "br bb1(%c : $C)\nbb1(%p : @pointer_escape @owned $C):\ndestroy_value %p : $C",
    ] {
        let text = format!(
            "%c = copy_value %x : $C\n{escape}\nbarrier()\ndestroy_value %x : $C\ndestroy_value %given : $C"
        );
        let after =
            rewritten(&RewriteOptions::new([Pass::JoinLifetimes]), &after_handing_over(&text));
        assert!(after.contains("destroy_value %x"), "{after}");
    }
}

#[test]
fn a_captured_address_needs_the_object_that_it_lies_in() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) () -> () {
        bb0:
          %x = alloc_ref $C
          %b = begin_borrow %x : $C
          %field = ref_element_addr %b : $C, #C.next
          %body = function_ref @body : $@convention(thin) (@inout_aliasable C) -> ()
          %k = partial_apply [callee_guaranteed] %body(%field) : $@convention(thin) (@inout_aliasable C) -> ()
          end_borrow %b : $C
          %copy = copy_value %x : $C
          destroy_value %copy : $C
          apply %k() : $@callee_guaranteed () -> ()
          destroy_value %k : $@callee_guaranteed () -> ()
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_variable_lasts_over_uses_of_unowned_values_and_keeps_its_place_among_deinits() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @unowned : $@convention(thin) (@owned C, C) -> @owned C {
        bb0(%x : @owned $C, %same : @unowned $C):
          %copy = copy_value %x : $C
          destroy_value %copy : $C
          %again = copy_value %same : $C
          destroy_value %x : $C
          return %again : $C
        }
        sil [ossa] @wrapped : $@convention(thin) (@owned C, @owned C) -> () {
        bb0(%x : @owned $C, %y : @owned $C):
          %copy = copy_value %x : $C
          %pair = struct $Pair (%copy : $C, %y : $C)
          destroy_value %pair : $Pair
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_lexical_move_goes_if_a_variable_holds_the_original() {
    check_pass(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) (@owned Pair) -> () {
        bb0(%pair : @owned $Pair):
          %b = begin_borrow %pair : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          %copy = copy_value %a : $C
          %variable = move_value [lexical] %copy : $C
          fix_lifetime %variable : $C
          destroy_value %variable : $C
          end_borrow %b : $Pair
          destroy_value %pair : $Pair
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned Pair) -> () {
            bb0(%pair : @owned $Pair):
              %b = begin_borrow %pair : $Pair
              %a = struct_extract %b : $Pair, #Pair.a
              fix_lifetime %a : $C
              end_borrow %b : $Pair
              destroy_value %pair : $Pair
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn the_slot_for_a_capture_of_a_deleted_variable_is_lexical() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@in C) -> () {
        bb0(%x : $*C):
          %body = function_ref @body : $@convention(thin) (@in_guaranteed C) -> ()
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@in_guaranteed C) -> ()
          %variable = move_value [lexical] %k : $@callee_guaranteed () -> ()
          destroy_value %variable : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@in C) -> () {
            bb0(%x : $*C):
              %capture0_0 = alloc_stack [lexical] $C
              %body = function_ref @body : $@convention(thin) (@in_guaranteed C) -> ()
              copy_addr [take] %x to [init] %capture0_0 : $*C
              destroy_addr %capture0_0 : $*C
              %unit = tuple ()
              dealloc_stack %capture0_0 : $*C
              return %unit : $()
            }
        "#]],
    );
}
