//! Copies and closures whose removal would free an object early, or skip a deinit.

use expect_test::expect;
use irdb::Pass;

use super::{check_pass, check_unchanged};

#[test]
fn a_pointer_made_from_any_copy_needs_the_original() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) () -> @owned C {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %first = copy_value %x : $C
          %raw = ref_to_unmanaged %first : $C to $@sil_unmanaged C
          destroy_value %first : $C
          %second = copy_value %x : $C
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %t = apply %take(%second) : $@convention(thin) (@owned C) -> ()
          %again = strong_copy_unmanaged_value %raw : $@sil_unmanaged C
          destroy_value %x : $C
          return %again : $C
        }
        ",
    );
}

#[test]
fn a_struct_that_may_have_a_deinit_is_still_destroyed() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @declared : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %copy = copy_value %x : $C
          %whole = struct $Unique (%copy : $C)
          destroy_value %whole : $Unique
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @imported : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %copy = copy_value %x : $C
          %whole = struct $Elsewhere (%copy : $C)
          destroy_value %whole : $Elsewhere
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_lexical_lifetime_goes_on_through_block_arguments() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @phi : $@convention(thin) (@owned C) -> () {
        bb0(%given : @owned $C):
          br bb1(%given : $C)
        bb1(%x : @owned $C):
          %copy = copy_value %x : $C
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %t = apply %take(%copy) : $@convention(thin) (@owned C) -> ()
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @payload : $@convention(thin) (@owned Optional<C>) -> () {
        bb0(%given : @owned $Optional<C>):
          switch_enum %given : $Optional<C>, case #Optional.none!enumelt: bb1, case #Optional.some!enumelt: bb2
        bb1:
          unreachable
        bb2(%x : @owned $C):
          %copy = copy_value %x : $C
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %t = apply %take(%copy) : $@convention(thin) (@owned C) -> ()
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn lifetimes_and_borrows_go_on_through_dead_ends() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @lexical : $@convention(thin) (@owned C, Builtin.Int1) -> () {
        bb0(%x : @owned $C, %flag : $Builtin.Int1):
          %copy = copy_value %x : $C
          cond_br %flag, bb1, bb2
        bb1:
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %t = apply %take(%copy) : $@convention(thin) (@owned C) -> ()
          unreachable
        bb2:
          destroy_value %x : $C
          destroy_value %copy : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @borrowed : $@convention(thin) () -> () {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %b = begin_borrow [lexical] %x : $C
          %copy = copy_value %x : $C
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %t = apply %take(%copy) : $@convention(thin) (@owned C) -> ()
          unreachable
        }
        ",
    );
}

#[test]
fn a_fence_is_a_barrier_though_it_has_no_operands() {
    check_unchanged(
        Pass::JoinLifetimes,
        r#"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %copy = copy_value %x : $C
          destroy_value %copy : $C
          %fence = builtin "fence_seqcst"() : $()
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        "#,
    );
}

#[test]
fn a_copy_left_open_in_a_dead_end_outlives_its_original() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) () -> () {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %copy = copy_value %x : $C
          %b = begin_borrow [lexical] %copy : $C
          %take = function_ref @take : $@convention(thin) (@owned C) -> ()
          %t = apply %take(%x) : $@convention(thin) (@owned C) -> ()
          unreachable
        }
        ",
    );
}

#[test]
fn a_variable_is_not_replaced_by_a_temporary() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @f : $@convention(thin) () -> () {
        bb0:
          %make = function_ref @make : $@convention(thin) () -> @owned C
          %x = apply %make() : $@convention(thin) () -> @owned C
          %copy = copy_value %x : $C
          %variable = move_value [lexical] %copy : $C
          destroy_value %variable : $C
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn the_captures_of_a_deleted_variable_live_as_it_did() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C, Builtin.Int1) -> () {
        bb0(%x : @owned $C, %flag : $Builtin.Int1):
          %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@guaranteed C) -> ()
          %variable = move_value [lexical] %k : $@callee_guaranteed () -> ()
          cond_br %flag, bb1, bb2
        bb1:
          unreachable
        bb2:
          destroy_value %variable : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C, Builtin.Int1) -> () {
            bb0(%x : @owned $C, %flag : $Builtin.Int1):
              %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
              %capture0_0 = move_value [lexical] %x : $C
              cond_br %flag, bb1, bb2
            bb1:
              unreachable
            bb2:
              destroy_value %capture0_0 : $C
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn a_closure_is_kept_for_the_deinit_of_a_capture_without_references() {
    check_unchanged(
        Pass::CombinePartialApply,
        r"
        struct Ticket : ~Copyable { var number: Int }
        sil [ossa] @f : $@convention(thin) (Int) -> () {
        bb0(%n : $Int):
          %ticket = struct $Ticket (%n : $Int)
          %body = function_ref @body : $@convention(thin) (@guaranteed Ticket) -> ()
          %k = partial_apply [callee_guaranteed] %body(%ticket) : $@convention(thin) (@guaranteed Ticket) -> ()
          destroy_value %k : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_weak_copy_needs_the_original() {
    check_unchanged(
        Pass::JoinLifetimes,
        r"
        sil [ossa] @f : $@convention(thin) () -> @owned C {
        bb0:
          %x = alloc_ref $C
          %copy = copy_value %x : $C
          %weak = unowned_copy_value %copy : $C
          destroy_value %copy : $C
          %again = strong_copy_unowned_value %weak : $@sil_unowned C
          destroy_value %weak : $@sil_unowned C
          destroy_value %x : $C
          return %again : $C
        }
        ",
    );
}

#[test]
fn a_phi_that_would_pass_for_a_reborrow_stays_owned() {
    check_unchanged(
        Pass::DropCopies,
        r"
        sil [ossa] @yielded : $@convention(thin) () -> () {
        bb0:
          %f = function_ref @step : $@yield_once @convention(thin) () -> @yields @guaranteed C
          (%x, %token) = begin_apply %f() : $@yield_once @convention(thin) () -> @yields @guaranteed C
          %copy = copy_value %x : $C
          br bb1(%copy : $C)
        bb1(%phi : @owned $C):
          destroy_value %phi : $C
          end_apply %token
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @only_trivial : $@convention(thin) (@guaranteed Optional<C>) -> () {
        bb0(%x : @guaranteed $Optional<C>):
          %none = enum $Optional<C>, #Optional.none!enumelt
          br bb1(%none : $Optional<C>)
        bb1(%phi : @owned $Optional<C>):
          %copy = copy_value %x : $Optional<C>
          %both = tuple (%phi : $Optional<C>, %copy : $Optional<C>)
          destroy_value %both : $(Optional<C>, Optional<C>)
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}
