//! Random functions, answered by irdb and by the definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use irdb::facts::Written;
use irdb::{Code, Severity};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

/// Each block's successors. Block 0 is the entry, and nothing jumps to it.
type Graph = Vec<Vec<usize>>;

fn graphs() -> impl Strategy<Value = Graph> {
    (2..10usize).prop_flat_map(|count| vec(prop_oneof![1 => Just(vec![]), 5 => vec(1..count, 1..4)], count))
}

/// A graph with a few instructions in each block.
fn filled<S: Strategy + Clone>(instruction: S) -> impl Strategy<Value = (Graph, Vec<Vec<S::Value>>)> {
    graphs().prop_flat_map(move |graph| (Just(graph.clone()), vec(vec(instruction.clone(), 0..4), graph.len())))
}

/// The function's text, and the line of each block's first instruction. `prologue` starts the entry.
fn print(graph: &Graph, prologue: &[String], body: impl Fn(usize) -> Vec<String>) -> (String, Vec<u32>) {
    let (mut lines, mut starts) = (vec!["define void @f(i32 %n) {".to_owned()], Vec::new());
    for (block, successors) in graph.iter().enumerate() {
        lines.push(format!("b{block}:"));
        if block == 0 {
            lines.extend_from_slice(prologue);
        }
        starts.push(lines.len() as u32 + 1);
        lines.extend(body(block));
        lines.push(match &successors[..] {
            [] => "ret void".into(),
            [only] => format!("br label %b{only}"),
            [default, cases @ ..] => {
                let cases: String = cases.iter().zip(0..).map(|(to, n)| format!(" i32 {n}, label %b{to}")).collect();
                format!("switch i32 %n, label %b{default} [{cases} ]")
            }
        });
    }
    (lines.join("\n") + "\n}\n", starts)
}

fn reachable(graph: &Graph, root: usize, without: Option<usize>) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(block) = pending.pop() {
        if Some(block) != without && seen.insert(block) {
            pending.extend(&graph[block]);
        }
    }
    seen
}

fn dominates(graph: &Graph, root: usize, upper: usize, lower: usize) -> bool {
    !reachable(graph, root, Some(upper)).contains(&lower)
}

fn immediate_dominator(graph: &Graph, root: usize, block: usize) -> Option<usize> {
    let strict: Vec<_> = (0..graph.len()).filter(|&up| up != block && dominates(graph, root, up, block)).collect();
    strict.iter().copied().find(|&lowest| strict.iter().all(|&other| dominates(graph, root, other, lowest)))
}

fn name(block: Option<usize>) -> String {
    block.map_or("-".into(), |block| format!("b{block}"))
}

#[derive(Clone, Debug)]
struct Access {
    is_store: bool,
    bytes: Range<u64>,
}

const OBJECT_BYTES: u64 = 8;

fn accesses() -> impl Strategy<Value = Access> + Clone {
    (any::<bool>(), 0..OBJECT_BYTES, 1..5u64)
        .prop_map(|(is_store, start, len)| Access { is_store, bytes: start..OBJECT_BYTES.min(start + len) })
}

/// Each store that is the last to write `byte` on some path to an instruction; `None` for a path without one.
fn last_stores(
    graph: &Graph,
    blocks: &[Vec<Access>],
    from: (usize, usize),
    byte: u64,
) -> BTreeSet<Option<(usize, usize)>> {
    let live = reachable(graph, 0, None);
    let (mut found, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![from]);
    while let Some((block, end)) = pending.pop() {
        if let Some(nth) = blocks[block][..end].iter().rposition(|it| it.is_store && it.bytes.contains(&byte)) {
            found.insert(Some((block, nth)));
        } else if block == 0 {
            found.insert(None);
        } else {
            let before = live.iter().filter(|&&before| graph[before].contains(&block) && seen.insert(before));
            pending.extend(before.map(|&before| (before, blocks[before].len())));
        }
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn dominators(graph in graphs()) {
        let fixture = Fixture::sound(&print(&graph, &[], |_| vec![]).0);
        let row = |block| format!("b{block} idom {}", name(immediate_dominator(&graph, 0, block)));
        let expected: Vec<_> = reachable(&graph, 0, None).into_iter().map(row).collect();
        prop_assert_eq!(dom(&fixture.db.snapshot(), fixture.function("f")), expected);
    }

    #[test]
    fn post_dominators(mut graph in graphs()) {
        // Endless loops have no post-dominators by the definition, so each gets a way out.
        let last = graph.len();
        graph.push(vec![]);
        for block in (0..last).rev() {
            if !reachable(&graph, block, None).iter().any(|&end| graph[end].is_empty()) {
                graph[block].push(last);
            }
        }
        let (exit, blocks) = (graph.len(), 0..graph.len());
        let mut reversed: Graph =
            blocks.clone().map(|to| blocks.clone().filter(|&from| graph[from].contains(&to)).collect()).collect();
        reversed.push(blocks.filter(|&block| graph[block].is_empty()).collect());
        let row = |block| {
            format!("b{block} ipdom {}", name(immediate_dominator(&reversed, exit, block).filter(|&up| up != exit)))
        };
        let expected: Vec<_> = reachable(&graph, 0, None).into_iter().map(row).collect();
        let fixture = Fixture::sound(&print(&graph, &[], |_| vec![]).0);
        prop_assert_eq!(postdom(&fixture.db.snapshot(), fixture.function("f")), expected);
    }

    #[test]
    fn ssa_uses_and_their_dominance((graph, picks) in filled(0..64usize)) {
        let values: Vec<_> =
            picks.iter().enumerate().flat_map(|(block, all)| (0..all.len()).map(move |nth| (block, nth))).collect();
        let operand = |(block, nth): (usize, usize)| values[picks[block][nth] % values.len()];
        let value = |(block, nth): (usize, usize)| format!("%v{block}.{nth}");
        let (text, starts) = print(&graph, &[], |block| {
            let add = |nth| format!("{} = add i32 {}, 1", value((block, nth)), value(operand((block, nth))));
            (0..picks[block].len()).map(add).collect()
        });
        let line = |&(block, nth): &(usize, usize)| starts[block] + nth as u32;
        let fixture = Fixture::new(&text);
        let (snapshot, function) = (fixture.db.snapshot(), fixture.function("f"));

        let row = |&defined: &(usize, usize)| {
            let uses: Vec<_> = values.iter().filter(|&&user| operand(user) == defined).map(line).collect();
            format!("{}: {} used {uses:?}", line(&defined), value(defined))
        };
        let (mut found, mut expected) = (def_use(&snapshot, function).split_off(1), Vec::from_iter(values.iter().map(row)));
        found.sort();
        expected.sort();
        prop_assert_eq!(found, expected);

        let is_undominated = |&&user: &&(usize, usize)| {
            let defined = operand(user);
            reachable(&graph, 0, None).contains(&user.0)
                && if defined.0 == user.0 { defined.1 >= user.1 } else { !dominates(&graph, 0, defined.0, user.0) }
        };
        // One misplaced definition is one mistake, however many uses it has.
        let errors = snapshot.findings(function, Severity::Error).unwrap();
        let mut blamed = BTreeSet::new();
        for error in &errors {
            let user = values.iter().filter(is_undominated).find(|user| line(user) == error.span.start.line);
            prop_assert!(error.code == Code::NotDominated && user.is_some(), "{error:?} in\n{text}");
            blamed.extend(user.map(|&user| operand(user)));
        }
        prop_assert_eq!(blamed, values.iter().filter(is_undominated).map(|&user| operand(user)).collect());
    }

    #[test]
    fn memory_chains((graph, blocks) in filled(accesses())) {
        let mut prologue = vec![format!("%object = alloca [{OBJECT_BYTES} x i8]")];
        prologue.extend((0..OBJECT_BYTES).map(|at| format!("%at{at} = getelementptr i8, ptr %object, i64 {at}")));
        let (text, starts) = print(&graph, &prologue, |block| {
            let instruction = |(nth, Access { is_store, bytes }): (usize, &Access)| {
                let (bits, at) = (8 * (bytes.end - bytes.start), bytes.start);
                if *is_store {
                    format!("store i{bits} 0, ptr %at{at}")
                } else {
                    format!("%v{block}.{nth} = load i{bits}, ptr %at{at}")
                }
            };
            blocks[block].iter().enumerate().map(instruction).collect()
        });
        let line = |(block, nth): (usize, usize)| starts[block] + nth as u32;

        let mut expected = BTreeMap::<u32, (BTreeSet<u32>, Option<Written>)>::new();
        for block in reachable(&graph, 0, None) {
            for (nth, access) in blocks[block].iter().enumerate() {
                let here = line((block, nth));
                expected.entry(here).or_default();
                if access.is_store {
                    continue;
                }
                let bytes: Vec<_> =
                    access.bytes.clone().map(|byte| last_stores(&graph, &blocks, (block, nth), byte)).collect();
                let stores: BTreeSet<_> = bytes.iter().flatten().flatten().copied().map(line).collect();
                for &store in &stores {
                    expected.entry(store).or_default().0.insert(here);
                }
                let written = match (stores.is_empty(), bytes.iter().all(|last| last.contains(&None))) {
                    (true, _) => Written::Never,
                    (false, true) => Written::Sometimes,
                    (false, false) => Written::Always,
                };
                expected.insert(here, (stores, Some(written)));
            }
        }
        let fixture = Fixture::sound(&text);
        let found = fixture.db.snapshot().memory_def_use(fixture.function("f")).unwrap().into_iter();
        let found: BTreeMap<_, _> =
            found.map(|it| (it.span.start.line, (BTreeSet::from_iter(it.chained), it.written))).collect();
        prop_assert_eq!(found, expected, "in\n{}", text);
    }

    #[test]
    fn edited_file_answers_as_a_new_one(
        edits in vec((any::<prop::sample::Index>(), 0..40usize, prop::sample::select(SCRAPS)), 1..4)
    ) {
        let mut text = dedent(EDITED);
        let mut fixture = Fixture::new(EDITED);
        for (start, len, scrap) in edits {
            fixture.findings(Severity::Note);
            let start = start.index(text.len() + 1);
            let end = text.len().min(start + len);
            fixture.db.edit(fixture.file, position(&text, start)..position(&text, end), scrap).unwrap();
            text.replace_range(start..end, scrap);
            prop_assert_eq!(&fixture.text(), &text);
            let file = fixture.db.add_text("new.ll", &text).unwrap();
            let edited = std::mem::replace(&mut fixture.file, file);
            let expected = fixture.findings(Severity::Note);
            fixture.file = edited;
            prop_assert_eq!(fixture.findings(Severity::Note), expected, "in\n{}", text);
        }
    }
}

const SCRAPS: &[&str] = &["", "\n", "}\n", "{", "\"", ";", "define void @g() {\n", "  ret void\n", "%x"];

const EDITED: &str = r"
    %pair = type { i32, i32 }
    define i32 @f() {
      %x = alloca %pair
      call void @peek(ptr %x) #0
      %v = load i32, ptr %x
      ret i32 %v
    }
    declare void @peek(ptr readonly nocapture)
    ; A comment.
    define void @g() {
      ret void
    }
    attributes #0 = { nounwind }
";
