//! Ownership errors, and valid code that looks like them.

use expect_test::expect;

use super::{check_errors, check_sound};

#[test]
fn leaks() {
    check_errors(
        r"
        sil [ossa] @never : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @one_path : $@convention(thin) (@owned C, Builtin.Int1) -> () {
        bb0(%x : @owned $C, %flag : $Builtin.Int1):
          cond_br %flag, bb1, bb2
        bb1:
          destroy_value %x : $C
          br bb3
        bb2:
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @scope : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %b = begin_borrow %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            2:5 Error leak: `%x` is never consumed
              4: still alive here
            7:5 Error leak: `%x` is not consumed on every path
              8: not on the path through `bb2`
              10: consumed here
            20:3 Error leak: the borrow scope of `%b` is never ended
              22: still alive here
        "#]],
    );
}

#[test]
fn double_consumes() {
    check_errors(
        r"
        sil [ossa] @twice : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          destroy_value %x : $C
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @borrowed : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @in_loop : $@convention(thin) (@owned C, Builtin.Int1) -> () {
        bb0(%x : @owned $C, %flag : $Builtin.Int1):
          br bb1
        bb1:
          destroy_value %x : $C
          cond_br %flag, bb2, bb3
        bb2:
          br bb1
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            4:3 Error double-consume: `%x` is consumed twice
              2: defined here
              3: first consumed here
            10:3 Error double-consume: this consumes `%x`, which is only borrowed
              9: defined here
            18:3 Error double-consume: `%x` is consumed twice, by going round a loop
              15: defined here
        "#]],
    );
}

#[test]
fn uses_after_the_end() {
    check_errors(
        r"
        sil [ossa] @consumed : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          destroy_value %x : $C
          fix_lifetime %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @open_borrow : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %b = begin_borrow %x : $C
          destroy_value %x : $C
          end_borrow %b : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @interior : $@convention(thin) (@guaranteed C) -> @owned C {
        bb0(%x : @guaranteed $C):
          %b = begin_borrow %x : $C
          %p = ref_element_addr %b : $C, #C.next
          end_borrow %b : $C
          %v = load [copy] %p : $*C
          return %v : $C
        }
        ",
        expect![[r#"
            4:3 Error use-after-consume: `%x` is used after it is consumed
              2: defined here
              3: consumed here
            11:3 Error outside-borrow: `%x` is consumed while `%b` still borrows it
              9: defined here
              12: the borrow lasts until here
            21:3 Error outside-borrow: `%p` is used outside the borrow scope of `%b`
              18: defined here
              20: its scope ends here
        "#]],
    );
}

#[test]
fn memory() {
    check_errors(
        r"
        sil [ossa] @leak : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %s = alloc_stack $C
          store %x to [init] %s : $*C
          dealloc_stack %s : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @twice : $@convention(thin) (@in C) -> () {
        bb0(%p : $*C):
          destroy_addr %p : $*C
          destroy_addr %p : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @emptied : $@convention(thin) (@inout C) -> @owned C {
        bb0(%p : $*C):
          %v = load [take] %p : $*C
          return %v : $C
        }
        sil [ossa] @one_field : $@convention(thin) (@in Pair) -> () {
        bb0(%p : $*Pair):
          %a = struct_element_addr %p : $*Pair, #Pair.a
          %b = struct_element_addr %p : $*Pair, #Pair.b
          destroy_addr %a : $*C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            5:3 Error leak: `%s` may still hold a value when it is freed
              3: defined here
              4: initialized here
            12:3 Error double-consume: `%p` is consumed when it may hold no value
              10: defined here
              11: consumed here
            19:3 Error use-after-consume: `%p` is handed back to the caller when it may hold no value
              17: defined here
              18: consumed here
            27:3 Error leak: `%p` may still hold a value when the function ends
              22: defined here
        "#]],
    );
}

#[test]
fn a_function_without_ownership_has_only_stack_errors() {
    check_errors(
        r"
        sil @order : $@convention(thin) (@owned C) -> () {
        bb0(%x : $C):
          %a = alloc_stack $C
          %b = alloc_stack $C
          dealloc_stack %a : $*C
          dealloc_stack %b : $*C
          %unit = tuple ()
          return %unit : $()
        }
        sil @left : $@convention(thin) () -> () {
        bb0:
          %a = alloc_stack $C
          %unit = tuple ()
          return %unit : $()
        }
        sil @unchecked : $@convention(thin) (@owned C) -> () {
        bb0(%x : $C):
          strong_release %x : $C
          strong_release %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            5:3 Error stack-nesting: `%a` is freed while `%b` is on top of the stack
              4: `%b` is allocated here
            14:3 Error stack-nesting: `%a` is still allocated when the function ends
              12: `%a` is allocated here
        "#]],
    );
}

#[test]
fn dead_ends_need_no_cleanup() {
    check_sound(
        r"
        sil [ossa] @f : $@convention(thin) (@owned C, Builtin.Int1) -> () {
        bb0(%x : @owned $C, %flag : $Builtin.Int1):
          %s = alloc_stack $C
          store %x to [init] %s : $*C
          %v = load [copy] %s : $*C
          cond_br %flag, bb1, bb2
        bb1:
          unreachable
        bb2:
          destroy_value %v : $C
          destroy_addr %s : $*C
          dealloc_stack %s : $*C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_reborrow_continues_its_scope() {
    check_errors(
        r"
        sil [ossa] @valid : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %b = begin_borrow %x : $C
          br bb1(%b : $C)
        bb1(%r : @guaranteed $C):
          end_borrow %r : $C
          destroy_value %x : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @early : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %b = begin_borrow %x : $C
          br bb1(%b : $C)
        bb1(%r : @guaranteed $C):
          destroy_value %x : $C
          end_borrow %r : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @marked : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %b = begin_borrow %x : $C
          br bb1(%b : $C)
        bb1(%p : @reborrow $C):
          %r = borrowed %p from (%x)
          destroy_value %x : $C
          end_borrow %r : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            16:3 Error outside-borrow: `%x` is consumed while `%r` still borrows it
              12: defined here
              17: the borrow lasts until here
            27:3 Error outside-borrow: `%x` is consumed while `%r` still borrows it
              22: defined here
              28: the borrow lasts until here
        "#]],
    );
}

#[test]
fn unknown_triviality_gives_no_error() {
    check_sound(
        r"
        sil [ossa] @f : $@convention(thin) (@in Elsewhere) -> () {
        bb0(%p : $*Elsewhere):
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @parts : $@convention(thin) (@owned Foreign) -> () {
        bb0(%x : @owned $Foreign):
          (%a, %b) = destructure_struct %x : $Foreign
          destroy_value %a : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn braces_and_comments_in_declarations_are_no_syntax_errors() {
    check_sound(
        r"
        /* A comment
           with a { brace. */
        func sort(by order: (Int) -> Int = { x in
            return x
          })
        
        sil [ossa] @f : $@convention(thin) () -> () {
        bb0:
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_trivial_payload_needs_no_destroy() {
    check_sound(
        r"
        enum Either {
          case number(Builtin.Int64)
          case object(C)
        }
        sil [ossa] @f : $@convention(thin) (@in Either) -> () {
        bb0(%p : $*Either):
          switch_enum_addr %p : $*Either, case #Either.number!enumelt: bb1, case #Either.object!enumelt: bb2
        bb1:
          %n = unchecked_take_enum_data_addr %p : $*Either, #Either.number!enumelt
          %v = load [trivial] %n : $*Builtin.Int64
          br bb3
        bb2:
          destroy_addr %p : $*Either
          br bb3
        bb3:
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn a_same_type_requirement_binds_only_its_own_member() {
    check_errors(
        r"
        sil [ossa] @f : $@convention(thin) <Bytes where Bytes : Collection, Bytes.Element == UInt8> (@in Bytes.Index) -> () {
        bb0(%p : $*Bytes.Index):
          destroy_addr %p : $*Bytes.Index
          destroy_addr %p : $*Bytes.Index
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            4:3 Error double-consume: `%p` is consumed when it may hold no value
              2: defined here
              3: consumed here
        "#]],
    );
}

#[test]
fn a_declaration_on_one_line_counts() {
    check_errors(
        r"
        class Empty {}
        sil [ossa] @f : $@convention(thin) (@in Empty) -> () {
        bb0(%p : $*Empty):
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            5:3 Error leak: `%p` may still hold a value when the function ends
              3: defined here
        "#]],
    );
}

#[test]
fn a_phi_must_outlive_the_borrows_passed_along_with_it() {
    check_errors(
        r"
        sil [ossa] @owner : $@convention(thin) (@owned C) -> () {
        bb0(%x : @owned $C):
          %b = begin_borrow %x : $C
          br bb1(%x : $C, %b : $C)
        bb1(%y : @owned $C, %r : @guaranteed $C):
          br bb2(%r : $C, %y : $C)
        bb2(%s : @guaranteed $C, %z : @owned $C):
          destroy_value %z : $C
          end_borrow %s : $C
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @part : $@convention(thin) (@guaranteed Pair) -> () {
        bb0(%x : @guaranteed $Pair):
          %b = begin_borrow %x : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          br bb1(%b : $Pair, %a : $C)
        bb1(%r : @guaranteed $Pair, %part : @guaranteed $C):
          end_borrow %r : $Pair
          fix_lifetime %part : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            8:3 Error outside-borrow: `%z` is consumed while `%s` still borrows it
              7: defined here
              9: the borrow lasts until here
            20:3 Error outside-borrow: `%part` is used outside the borrow scope of `%r`
              18: defined here
              19: its scope ends here
        "#]],
    );
}

#[test]
fn one_late_use_of_a_guaranteed_phi_is_one_error() {
    check_errors(
        r"
        sil [ossa] @f : $@convention(thin) (@owned Pair) -> () {
        bb0(%x : @owned $Pair):
          %b = begin_borrow %x : $Pair
          %a = struct_extract %b : $Pair, #Pair.a
          br bb1(%a : $C)
        bb1(%part : @guaranteed $C):
          end_borrow %b : $Pair
          destroy_value %x : $Pair
          fix_lifetime %part : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
        expect![[r#"
            9:3 Error outside-borrow: `%part` is used outside the borrow scope of `%b`
              3: defined here
              7: its scope ends here
        "#]],
    );
}

#[test]
fn nested_reborrows_are_passed_on_together() {
    check_sound(
        r"
        sil [ossa] @f : $@convention(thin) (@guaranteed C) -> () {
        bb0(%x : @guaranteed $C):
          %outer = begin_borrow %x : $C
          %inner = begin_borrow %outer : $C
          br bb1(%outer : $C, %inner : $C)
        bb1(%o : @reborrow $C, %i : @reborrow $C):
          %i1 = borrowed %i from (%o)
          %o1 = borrowed %o from (%x)
          br bb2(%o1 : $C, %i1 : $C)
        bb2(%p : @reborrow $C, %j : @reborrow $C):
          %j1 = borrowed %j from (%p)
          %p1 = borrowed %p from (%x)
          end_borrow %j1 : $C
          end_borrow %p1 : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}

#[test]
fn values_that_only_look_unconsumed() {
    check_sound(
        r"
        sil [ossa] @called : $@convention(thin) (@owned @noescape @callee_owned () -> ()) -> () {
        bb0(%k : @owned $@noescape @callee_owned () -> ()):
          %r = apply %k() : $@noescape @callee_owned () -> ()
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @opaque : $@convention(thin) <T> (@in T) -> @out T {
        bb0(%x : @owned $T):
          %f = function_ref @opaque : $@convention(thin) <U> (@in U) -> @out U
          %y = apply %f<T>(%x) : $@convention(thin) <U> (@in U) -> @out U
          return %y : $T
        }
        sil [ossa] @wrapped : $@convention(thin) (@owned @moveOnly Int) -> () {
        bb0(%w : @owned $@moveOnly Int):
          %n = moveonlywrapper_to_copyable [owned] %w : $@moveOnly Int
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @marked_by_hand : $@convention(thin) () -> () {
        bb0:
          %f = function_ref @count : $@convention(thin) () -> @owned Int
          %n = apply %f() : $@convention(thin) () -> @owned Int
          %unit = tuple ()
          return %unit : $()
        }
        sil [ossa] @scrapped : $@convention(thin) () -> () {
        bb0:
          %new = alloc_ref $C
          %held = move_value %new : $C
          %dying = begin_dealloc_ref %held of %new : $C
          dealloc_ref %dying : $C
          %unit = tuple ()
          return %unit : $()
        }
        ",
    );
}
