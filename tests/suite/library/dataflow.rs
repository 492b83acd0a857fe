//! The solver, against a search of all paths.

use std::collections::BTreeSet;

use expect_test::expect;
use irdb::{Block, Constant, Dataflow, Direction, Instruction, Value};
use proptest::prelude::*;

use super::handles::list;
use crate::properties::{filled, print, seeded};
use crate::support::Fixture;

/// The fact that holds at the boundary.
const BOUNDARY: i64 = 0;

/// Which facts may hold, where `@gen` makes one hold and `@kill` ends it.
struct GenKill<const IS_FORWARD: bool>;

impl<'db, const IS_FORWARD: bool> Dataflow<'db> for GenKill<IS_FORWARD> {
    type State = BTreeSet<i64>;
    const DIRECTION: Direction = if IS_FORWARD { Direction::Forward } else { Direction::Backward };

    fn bottom(&self) -> Self::State {
        BTreeSet::new()
    }

    fn boundary(&self) -> Self::State {
        [BOUNDARY].into()
    }

    fn join(&self, state: &mut Self::State, other: &Self::State) {
        state.extend(other);
    }

    fn transfer(&self, instruction: Instruction<'db>, state: &mut Self::State) {
        let Some(Constant::Integer(fact)) = instruction.operand(1).and_then(Value::constant) else {
            return;
        };
        match instruction.callee().and_then(irdb::Callee::name) {
            Some("gen") => _ = state.insert(fact),
            Some("kill") => _ = state.remove(&fact),
            _ => {}
        }
    }
}

/// The blocks that a walk from some others reaches.
fn closure(mut pending: Vec<usize>, next: impl Fn(usize) -> Vec<usize>) -> BTreeSet<usize> {
    let mut seen = BTreeSet::new();
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            pending.extend(next(block));
        }
    }
    seen
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn solutions_are_those_of_all_paths((graph, blocks) in filled((any::<bool>(), 0..3i64))) {
        let (text, _) = print(&graph, &[], |block| {
            let call = |&(is_gen, fact)| format!("call void @{}(i64 {fact})", if is_gen { "gen" } else { "kill" });
            blocks[block].iter().map(call).collect()
        });
        let fixture = Fixture::sound(&(text + "declare void @gen(i64)\ndeclare void @kill(i64)\n"));
        let solved: [Vec<BTreeSet<i64>>; 2] = fixture.inspect("f", |function| {
            let (forward, backward) = (function.solve(GenKill::<true>), function.solve(GenKill::<false>));
            [
                function.blocks().map(|block| forward.inflow(block).clone()).collect(),
                function.blocks().map(|block| backward.inflow(block).clone()).collect(),
            ]
        });

        let reachable = closure(vec![0], |block| graph[block].clone());
        for (solved, is_forward) in solved.iter().zip([true, false]) {
            let onward = |block: usize| match is_forward {
                true => graph[block].clone(),
                false => reachable.iter().copied().filter(|&from| graph[from].contains(&block)).collect(),
            };
            for fact in 0..3 {
                // Whether the last word on the fact in a block, if there is any, is `gen`.
                let verdict = |block: usize| {
                    let mut words = blocks[block].iter().filter(|it| it.1 == fact).map(|it| it.0);
                    if is_forward { words.next_back() } else { words.next() }
                };
                let mut starts = Vec::new();
                for &block in &reachable {
                    if verdict(block) == Some(true) {
                        starts.extend(onward(block));
                    }
                    if fact == BOUNDARY && if is_forward { block == 0 } else { graph[block].is_empty() } {
                        starts.push(block);
                    }
                }
                let expected = closure(starts, |block| if verdict(block).is_none() { onward(block) } else { vec![] });
                let got: BTreeSet<_> = (0..graph.len()).filter(|&block| solved[block].contains(&fact)).collect();
                prop_assert_eq!(got, expected);
            }
        }
    }
}

/// The edges that control may have come along.
struct Edges;

impl<'db> Dataflow<'db> for Edges {
    type State = BTreeSet<String>;
    const DIRECTION: Direction = Direction::Forward;

    fn bottom(&self) -> Self::State {
        BTreeSet::new()
    }

    fn join(&self, state: &mut Self::State, other: &Self::State) {
        state.extend(other.iter().cloned());
    }

    fn transfer(&self, _: Instruction<'db>, _: &mut Self::State) {}

    fn transfer_edge(&self, from: Block<'db>, to: Block<'db>, state: &mut Self::State) {
        state.insert(format!("{from}>{to}"));
    }
}

#[test]
fn follows_edges_in_reverse_postorder() {
    let fixture = Fixture::sound(
        "define void @f(i1 %c) {
         entry: br label %head
         exit: ret void
         dead: br label %exit
         head: br i1 %c, label %head, label %exit
         }",
    );
    let text = fixture.inspect("f", |function| {
        let solution = function.solve(Edges);
        let mut text = String::new();
        for block in function.reverse_postorder() {
            solution.walk(block, |instruction, state| {
                text += &format!("{block} {} after [{}]\n", instruction.opcode(), list(state));
            });
        }
        text
    });
    expect![[r#"
        %entry br after []
        %head br after [%entry>%head, %head>%head]
        %exit ret after [%entry>%head, %head>%exit, %head>%head]
    "#]]
    .assert_eq(&text);
}
