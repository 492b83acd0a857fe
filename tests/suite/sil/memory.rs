//! Memory errors that show only through types, borrows or coroutines.

use expect_test::expect;
use irdb::Severity;

use super::{check_errors, check_sound, fixture};
use crate::support::dedent;

#[test]
fn members_that_are_never_named_still_count() {
    check_errors(
        r"
        struct Mixed { var object: C; var count: Int; var twice: Int { get } }
        sil [ossa] @left : $@convention(thin) (@in Pair) -> () {
        bb0(%p : $*Pair):
          %a = struct_element_addr %p : $*Pair, #Pair.a
          destroy_addr %a : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @unfilled : $@convention(thin) (@owned C) -> @out (C, C) {
        bb0(%p : $*(C, C), %x : @owned $C):
          %a = tuple_element_addr %p : $*(C, C), 0
          store %x to [init] %a : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @rest_is_trivial : $@convention(thin) (@in Mixed) -> () {
        bb0(%p : $*Mixed):
          %a = struct_element_addr %p : $*Mixed, #Mixed.object
          destroy_addr %a : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @plain_var_is_stored : $@convention(thin) (@in Mixed) -> () {
        bb0(%p : $*Mixed):
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            7:3 Error leak: `%p` may still hold a value when the function ends
              3: defined here
            14:3 Error use-after-consume: `%p` is handed back to the caller when it may hold no value
              10: defined here
            26:3 Error leak: `%p` may still hold a value when the function ends
              24: defined here
        "#]],
    );
}

#[test]
fn a_stored_borrow_may_only_be_read() {
    check_errors(
        r"
        sil [ossa] @read : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %slot = alloc_stack $C
          %view = store_borrow %x to %slot : $*C
          fix_lifetime %view : $*C
          end_borrow %view : $*C
          dealloc_stack %slot : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @destroyed : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %slot = alloc_stack $C
          %view = store_borrow %x to %slot : $*C
          destroy_addr %view : $*C
          end_borrow %view : $*C
          dealloc_stack %slot : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @assigned : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %slot = alloc_stack $C
          %view = store_borrow %x to %slot : $*C
          %copy = copy_value %x : $C
          store %copy to [assign] %view : $*C
          end_borrow %view : $*C
          dealloc_stack %slot : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @late : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %slot = alloc_stack $C
          %view = store_borrow %x to %slot : $*C
          end_borrow %view : $*C
          fix_lifetime %view : $*C
          dealloc_stack %slot : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @freed : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %slot = alloc_stack $C
          %view = store_borrow %x to %slot : $*C
          dealloc_stack %slot : $*C
          end_borrow %view : $*C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            15:3 Error double-consume: this consumes the value in `%slot`, which is only borrowed
              13: defined here
              14: borrowed here
            26:3 Error double-consume: this may replace the value in `%slot`, which is only borrowed
              23: defined here
              24: borrowed here
            37:3 Error outside-borrow: `%view` is used outside the borrow scope of `%view`
              35: defined here
              36: its scope ends here
            46:3 Error outside-borrow: `%slot` is freed while it holds a borrowed value
              44: defined here
              45: borrowed here
        "#]],
    );
}

#[test]
fn a_yielded_address_is_left_as_its_convention_says() {
    check_errors(
        r"
        sil [ossa] @taken : $@convention(thin) () -> () {
        bb0:
          %f = function_ref @step : $@yield_once @convention(thin) () -> @yields @in C
          (%p, %token) = begin_apply %f() : $@yield_once @convention(thin) () -> @yields @in C
          destroy_addr %p : $*C
          end_apply %token
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @left : $@convention(thin) () -> () {
        bb0:
          %f = function_ref @step : $@yield_once @convention(thin) () -> @yields @in C
          (%p, %token) = begin_apply %f() : $@yield_once @convention(thin) () -> @yields @in C
          end_apply %token
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @emptied : $@convention(thin) () -> () {
        bb0:
          %f = function_ref @step : $@yield_once @convention(thin) () -> @yields @inout C
          (%p, %token) = begin_apply %f() : $@yield_once @convention(thin) () -> @yields @inout C
          destroy_addr %p : $*C
          abort_apply %token
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            14:3 Error leak: `%p` may still hold a value when the coroutine goes on
              13: defined here
            23:3 Error use-after-consume: `%p` is handed back to the coroutine when it may hold no value
              21: defined here
              22: consumed here
        "#]],
    );
}

#[test]
fn an_empty_case_needs_no_destroy() {
    check_sound(
        r"
        sil [ossa] @f : $@convention(thin) (@in Optional<(C, C)>) -> () {
        bb0(%p : $*Optional<(C, C)>):
          %seen = load_borrow %p : $*Optional<(C, C)>
          switch_enum %seen : $Optional<(C, C)>, case #Optional.some!enumelt: bb1, case #Optional.none!enumelt: bb2
        bb1(%both : @guaranteed $(C, C)):
          end_borrow %seen : $Optional<(C, C)>
          %inner = unchecked_take_enum_data_addr %p : $*Optional<(C, C)>, #Optional.some!enumelt
          %first = tuple_element_addr %inner : $*(C, C), 0
          %second = tuple_element_addr %inner : $*(C, C), 1
          destroy_addr %first : $*C
          destroy_addr %second : $*C
          br bb3
        bb2:
          end_borrow %seen : $Optional<(C, C)>
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn an_empty_case_does_not_excuse_an_object() {
    check_errors(
        r"
        sil [ossa] @f : $@convention(thin) (@in Optional<(C, C)>, @in C) -> () {
        bb0(%p : $*Optional<(C, C)>, %other : $*C):
          %seen = load_borrow %p : $*Optional<(C, C)>
          switch_enum %seen : $Optional<(C, C)>, case #Optional.some!enumelt: bb1, case #Optional.none!enumelt: bb2
        bb1(%both : @guaranteed $(C, C)):
          end_borrow %seen : $Optional<(C, C)>
          %inner = unchecked_take_enum_data_addr %p : $*Optional<(C, C)>, #Optional.some!enumelt
          %first = tuple_element_addr %inner : $*(C, C), 0
          %second = tuple_element_addr %inner : $*(C, C), 1
          destroy_addr %first : $*C
          destroy_addr %second : $*C
          destroy_addr %other : $*C
          br bb3
        bb2:
          end_borrow %seen : $Optional<(C, C)>
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            19:3 Error leak: `%other` may still hold a value when the function ends
              2: defined here
        "#]],
    );
}

#[test]
fn the_error_slot_of_a_call_that_cannot_throw_may_be_destroyed() {
    for cleanup in ["destroy_addr %error : $*C", ""] {
        check_sound(&format!(
            r"
            sil [ossa] @f : $@convention(thin) () -> () {{
            bb0:
              %error = alloc_stack $C
              %g = function_ref @g : $@convention(thin) () -> @error_indirect C
              %unit = apply [nothrow] %g(%error) : $@convention(thin) () -> @error_indirect C
              {cleanup}
              dealloc_stack %error : $*C
              return %unit : $()
            }}
            "
        ));
    }
}

#[test]
fn a_copy_of_an_enum_needs_cleanup_only_where_its_case_may() {
    check_errors(
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed Optional<C>) -> () {
        bb0(%x : @guaranteed $Optional<C>):
          switch_enum %x : $Optional<C>, case #Optional.none!enumelt: bb1, case #Optional.some!enumelt: bb2
        bb1:
          %none = alloc_stack $Optional<C>
          %first = copy_value %x : $Optional<C>
          store %first to [init] %none : $*Optional<C>
          dealloc_stack %none : $*Optional<C>
          br bb3
        bb2(%object : @guaranteed $C):
          br bb3
        bb3:
          %either = alloc_stack $Optional<C>
          %second = copy_value %x : $Optional<C>
          store %second to [init] %either : $*Optional<C>
          dealloc_stack %either : $*Optional<C>
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            16:3 Error leak: `%either` may still hold a value when it is freed
              13: defined here
              15: initialized here
        "#]],
    );
}

#[test]
fn an_argument_may_be_empty_where_the_callee_is_known_not_to_read_it() {
    let mut fixture = fixture(&dedent(
        r"
        sil @g : $@convention(thin) (@in_guaranteed Pair) -> () {
        [%0: noescape **, read s0.v**]
        [global: ]
        }
        sil [ossa] @f : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %pair = alloc_stack $Pair
          %a = struct_element_addr %pair : $*Pair, #Pair.a
          %b = struct_element_addr %pair : $*Pair, #Pair.b
          store %x to [init] %a : $*C
          %g = function_ref @g : $@convention(thin) (@in_guaranteed Pair) -> ()
          %unit = apply %g(%pair) : $@convention(thin) (@in_guaranteed Pair) -> ()
          destroy_addr %a : $*C
          dealloc_stack %pair : $*Pair
          return %unit : $()
        }
        ",
    ));
    assert_eq!(fixture.findings(Severity::Error), "");
    fixture.replace("read s0.v**", "read v**");
    assert!(fixture.findings(Severity::Error).contains("use-after-consume"));
    fixture.replace("read v**", "write v**");
    assert_eq!(fixture.findings(Severity::Error), "");
    // Without this line, the lists tell only of escapes.
    fixture.replace("[global: ]", "");
    assert!(fixture.findings(Severity::Error).contains("use-after-consume"));
}

#[test]
fn opaque_values_are_yielded_and_cast_as_values() {
    check_sound(
        r"
        sil [ossa] @yielded : $@convention(thin) <T> () -> @out T {
        bb0:
          %g = function_ref @g : $@yield_once @convention(thin) <T> () -> @yields @in T
          (%value, %token) = begin_apply %g<T>() : $@yield_once @convention(thin) <T> () -> @yields @in T
          end_apply %token
          return %value : $T
        }
        sil [ossa] @cast : $@convention(thin) <T> (@in T) -> () {
        bb0(%value : @owned $T):
          %number = unconditional_checked_cast %value : $T to Int
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}
