//! Control flow, probabilities, SSA def-use and liveness.

use expect_test::expect;

use crate::support::*;

const NEST: &str = r"
    define i32 @nest(i1 %c, i32 %n) {
    entry:
      br label %outer
    outer:
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]
      br label %inner
    inner:
      br i1 %c, label %inner, label %latch
    latch:
      %next = add i32 %i, %n
      br i1 %c, label %outer, label %done
    done:
      ret i32 %next
    orphan:
      br label %done
    }
";

#[test]
fn graph_keeps_unreachable_blocks_and_trees_do_not() {
    check(
        &[cfg, dom, postdom],
        NEST,
        expect![[r#"
        nest
          entry -> outer
          outer -> inner
          inner -> inner latch
          latch -> outer done
          done ->
          orphan -> done
          entry idom -
          outer idom entry
          inner idom outer
          latch idom inner
          done idom latch
          entry ipdom outer
          outer ipdom inner
          inner ipdom latch
          latch ipdom done
          done ipdom -
    "#]],
    );
}

#[test]
fn nested_loops_multiply() {
    check(
        &[loops, branch_prob, freq],
        NEST,
        expect![[r#"
        nest
          loop outer depth 1: outer inner latch
          loop inner depth 2: inner
          inner Structure inner=0.9688 latch=0.0312
          latch Structure outer=0.9688 done=0.0312
          entry runs 1.000
          outer runs 32.000
          inner runs 1024.000
          latch runs 32.000
          done runs 1.000
          orphan runs 0.000
    "#]],
    );
}

#[test]
fn phi_operands_live_on_their_edges() {
    check(
        &[def_use, liveness],
        NEST,
        expect![[r#"
        nest
          1: %c used [8, 11]
          1: %n used [10]
          5: %i used [10]
          10: %next used [5, 13]
          entry in [c n] out [c n]
          outer in [c n] out [c n i]
          inner in [c n i] out [c n i]
          latch in [c n i] out [c n next]
          done in [next] out []
          orphan in [] out []
    "#]],
    );
}

#[test]
fn cycle_with_two_entries_is_no_loop() {
    check(
        &[dom, loops],
        r"
        define void @f(i1 %c) {
        entry:
          br i1 %c, label %a, label %b
        a:
          br label %b
        b:
          br i1 %c, label %a, label %done
        done:
          ret void
        }
        ",
        expect![[r#"
            f
              entry idom -
              a idom entry
              b idom entry
              done idom b
        "#]],
    );
}

#[test]
fn endless_loop_is_left_from_its_last_block() {
    check(
        &[postdom],
        r"
        define void @f(i1 %c) {
        entry:
          br i1 %c, label %head, label %done
        head:
          br label %tail
        tail:
          br label %head
        done:
          ret void
        }
        ",
        expect![[r#"
            f
              entry ipdom -
              head ipdom tail
              tail ipdom -
              done ipdom -
        "#]],
    );
}

#[test]
fn profile_weights_come_first() {
    check(
        &[branch_prob, freq],
        r#"
        define void @f(ptr %p, i32 %n) {
        entry:
          %null = icmp eq ptr %p, null
          br i1 %null, label %pick, label %done, !prof !0
        pick:
          switch i32 %n, label %done [ i32 1, label %one  i32 2, label %one ], !prof !1
        one:
          br label %done
        done:
          ret void
        }
        !0 = !{!"branch_weights", i32 9, i32 1}
        !1 = !{!"branch_weights", i32 2, i32 1, i32 1}
        "#,
        expect![[r#"
            f
              entry Profile pick=0.9000 done=0.1000
              pick Profile done=0.5000 one=0.2500 one=0.2500
              entry runs 1.000
              pick runs 0.900
              one runs 0.450
              done runs 1.000
        "#]],
    );
}

#[test]
fn heuristics() {
    check(
        &[branch_prob],
        r"
        declare void @complain() cold
        define void @f(ptr %p, i32 %n, i1 %c) {
        pointer:
          %null = icmp eq ptr %p, null
          br i1 %null, label %done, label %sign
        sign:
          %negative = icmp slt i32 %n, 0
          br i1 %negative, label %done, label %plain
        plain:
          br i1 %c, label %done, label %guard
        guard:
          br i1 %c, label %trap, label %report
        report:
          br i1 %c, label %cold, label %done
        cold:
          call void @complain()
          br label %done
        trap:
          unreachable
        done:
          ret void
        }
        ",
        expect![[r#"
            f
              pointer Comparison done=0.3750 sign=0.6250
              sign Comparison done=0.3750 plain=0.6250
              plain Uniform done=0.5000 guard=0.5000
              guard Structure trap=0.0000 report=1.0000
              report Structure cold=0.0588 done=0.9412
        "#]],
    );
}
