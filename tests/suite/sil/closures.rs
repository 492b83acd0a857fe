//! `combine-partial-apply`.

use expect_test::{Expect, expect};
use irdb::{Pass, RewriteOptions};

use super::{check_options, check_pass, check_unchanged};

fn check_kept(text: &str, expected: Expect) {
    let mut options = RewriteOptions::new([Pass::CombinePartialApply]);
    options.keep_closures = true;
    check_options(&options, text, expected);
}

#[test]
fn each_trip_of_a_loop_copies_a_consumed_capture() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C, Builtin.Int1) -> () {
        bb0(%x : @owned $C, %flag : $Builtin.Int1):
          %body = function_ref @body : $@convention(thin) (@owned C) -> ()
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@owned C) -> ()
          br bb1
        bb1:
          %r = apply %k() : $@callee_guaranteed () -> ()
          cond_br %flag, bb2, bb3
        bb2:
          br bb1
        bb3:
          destroy_value %k : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C, Builtin.Int1) -> () {
            bb0(%x : @owned $C, %flag : $Builtin.Int1):
              %body = function_ref @body : $@convention(thin) (@owned C) -> ()
              br bb1
            bb1:
              %capture0_1 = copy_value %x : $C
              %r = apply %body(%capture0_1) : $@convention(thin) (@owned C) -> ()
              cond_br %flag, bb2, bb3
            bb2:
              br bb1
            bb3:
              destroy_value %x : $C
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn inout_and_trivial_captures_follow_the_arguments_as_they_are() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C, @inout C, Builtin.Int1) -> () {
        bb0(%x : @guaranteed $C, %p : $*C, %flag : $Builtin.Int1):
          %body = function_ref @body : $@convention(thin) (@guaranteed C, @inout_aliasable C, Builtin.Int1) -> ()
          %k = partial_apply [callee_guaranteed] %body(%p, %flag) : $@convention(thin) (@guaranteed C, @inout_aliasable C, Builtin.Int1) -> ()
          %r = apply %k(%x) : $@callee_guaranteed (@guaranteed C) -> ()
          destroy_value %k : $@callee_guaranteed (@guaranteed C) -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@guaranteed C, @inout C, Builtin.Int1) -> () {
            bb0(%x : @guaranteed $C, %p : $*C, %flag : $Builtin.Int1):
              %body = function_ref @body : $@convention(thin) (@guaranteed C, @inout_aliasable C, Builtin.Int1) -> ()
              %r = apply %body(%x, %p, %flag) : $@convention(thin) (@guaranteed C, @inout_aliasable C, Builtin.Int1) -> ()
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn an_on_stack_closure_borrows() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
          %k = partial_apply [callee_guaranteed] [on_stack] %body(%x) : $@convention(thin) (@guaranteed C) -> ()
          %r = apply %k() : $@noescape @callee_guaranteed () -> ()
          destroy_value %k : $@noescape @callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@guaranteed C) -> () {
            bb0(%x : @guaranteed $C):
              %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
              %r = apply %body(%x) : $@convention(thin) (@guaranteed C) -> ()
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn a_generic_capture_gets_a_slot() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) <T> (@in T) -> () {
        bb0(%p : $*T):
          %body = function_ref @body : $@convention(thin) <U> (@in U) -> ()
          %k = partial_apply [callee_guaranteed] %body<T>(%p) : $@convention(thin) <U> (@in U) -> ()
          %r = apply %k() : $@callee_guaranteed () -> ()
          destroy_value %k : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) <T> (@in T) -> () {
            bb0(%p : $*T):
              %capture0_0 = alloc_stack $T
              %capture0_3 = alloc_stack $T
              %body = function_ref @body : $@convention(thin) <U> (@in U) -> ()
              copy_addr [take] %p to [init] %capture0_0 : $*T
              copy_addr %capture0_0 to [init] %capture0_3 : $*T
              %r = apply %body<T>(%capture0_3) : $@convention(thin) <U> (@in U) -> ()
              destroy_addr %capture0_0 : $*T
              %unit = tuple ()
              dealloc_stack %capture0_3 : $*T
              dealloc_stack %capture0_0 : $*T
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn a_kept_closure_has_its_captures_copied_over_try_apply() {
    check_kept(
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> @error any Error {
        bb0(%x : @owned $C):
          %body = function_ref @body : $@convention(thin) (@guaranteed C) -> @error any Error
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@guaranteed C) -> @error any Error
          try_apply %k() : $@callee_guaranteed () -> @error any Error, normal bb1, error bb2
        bb1(%r : $()):
          destroy_value %k : $@callee_guaranteed () -> @error any Error
          return %r : $()
        bb2(%e : @owned $any Error):
          destroy_value %k : $@callee_guaranteed () -> @error any Error
          throw %e : $any Error
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> @error any Error {
            bb0(%x : @owned $C):
              %body = function_ref @body : $@convention(thin) (@guaranteed C) -> @error any Error
              %capture0_0 = copy_value %x : $C
              %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@guaranteed C) -> @error any Error
              try_apply %body(%capture0_0) : $@convention(thin) (@guaranteed C) -> @error any Error, normal bb1, error bb2
            bb1(%r : $()):
              destroy_value %capture0_0 : $C
              destroy_value %k : $@callee_guaranteed () -> @error any Error
              return %r : $()
            bb2(%e : @owned $any Error):
              destroy_value %capture0_0 : $C
              destroy_value %k : $@callee_guaranteed () -> @error any Error
              throw %e : $any Error
            }
        "#]],
    );
}

#[test]
fn a_kept_closure_that_its_call_consumed_is_destroyed() {
    check_kept(
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
          %k = partial_apply %body(%x) : $@convention(thin) (@guaranteed C) -> ()
          %r = apply %k() : $@callee_owned () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> () {
            bb0(%x : @owned $C):
              %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
              %capture0_0 = copy_value %x : $C
              %k = partial_apply %body(%x) : $@convention(thin) (@guaranteed C) -> ()
              destroy_value %k : $@callee_owned () -> ()
              %r = apply %body(%capture0_0) : $@convention(thin) (@guaranteed C) -> ()
              destroy_value %capture0_0 : $C
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn a_dead_closure_releases_its_captures() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@guaranteed C) -> ()
          destroy_value %k : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> () {
            bb0(%x : @owned $C):
              %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
              destroy_value %x : $C
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn a_noncopyable_capture_refuses() {
    check_unchanged(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@owned Unique) -> () {
        bb0(%x : @owned $Unique):
          %body = function_ref @body : $@convention(thin) (@guaranteed Unique) -> ()
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@guaranteed Unique) -> ()
          %r = apply %k() : $@callee_guaranteed () -> ()
          destroy_value %k : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_coroutine_keeps_its_captures_until_it_ends() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %body = function_ref @body : $@yield_once @convention(thin) (@guaranteed C) -> @yields @guaranteed C
          %k = partial_apply [callee_guaranteed] %body(%x) : $@yield_once @convention(thin) (@guaranteed C) -> @yields @guaranteed C
          (%got, %token) = begin_apply %k() : $@yield_once @callee_guaranteed () -> @yields @guaranteed C
          end_apply %token
          destroy_value %k : $@yield_once @callee_guaranteed () -> @yields @guaranteed C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> () {
            bb0(%x : @owned $C):
              %body = function_ref @body : $@yield_once @convention(thin) (@guaranteed C) -> @yields @guaranteed C
              (%got, %token) = begin_apply %body(%x) : $@yield_once @convention(thin) (@guaranteed C) -> @yields @guaranteed C
              end_apply %token
              destroy_value %x : $C
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}

#[test]
fn a_dependence_within_the_family_does_not_keep_a_closure() {
    check_pass(
        Pass::CombinePartialApply,
        r"
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
          %k = partial_apply [callee_guaranteed] %body(%x) : $@convention(thin) (@guaranteed C) -> ()
          %quick = convert_escape_to_noescape %k : $@callee_guaranteed () -> () to $@noescape @callee_guaranteed () -> ()
          %tied = mark_dependence %quick on %k : $@callee_guaranteed () -> ()
          destroy_value %tied : $@noescape @callee_guaranteed () -> ()
          destroy_value %k : $@callee_guaranteed () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            sil [ossa] @f : $@convention(thin) (@owned C) -> () {
            bb0(%x : @owned $C):
              %body = function_ref @body : $@convention(thin) (@guaranteed C) -> ()
              destroy_value %x : $C
              %unit = tuple ()
              return %unit : $()
            }
        "#]],
    );
}
