//! Random functions, answered by irdb and by the definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use irdb::facts::Written;
use irdb::{Code, Database, FunctionId, Severity};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::library::queries::{Depth, Everything, FlagsCalls};
use crate::support::*;

/// Each block's successors. Block 0 is the entry, and nothing jumps to it.
type Graph = Vec<Vec<usize>>;

fn graphs() -> impl Strategy<Value = Graph> {
    (2..10usize)
        .prop_flat_map(|count| vec(prop_oneof![1 => Just(vec![]), 5 => vec(1..count, 1..4)], count))
}

/// A graph with a few instructions in each block.
pub fn filled<S: Strategy + Clone>(
    instruction: S,
) -> impl Strategy<Value = (Graph, Vec<Vec<S::Value>>)> {
    graphs().prop_flat_map(move |graph| {
        (Just(graph.clone()), vec(vec(instruction.clone(), 0..4), graph.len()))
    })
}

/// The function's text, and the line of each block's first instruction. `prologue` starts the entry.
pub fn print(
    graph: &Graph,
    prologue: &[String],
    body: impl Fn(usize) -> Vec<String>,
) -> (String, Vec<u32>) {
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
                let cases: String = cases
                    .iter()
                    .zip(0..)
                    .map(|(to, n)| format!(" i32 {n}, label %b{to}"))
                    .collect();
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
    let strict: Vec<_> =
        (0..graph.len()).filter(|&up| up != block && dominates(graph, root, up, block)).collect();
    strict
        .iter()
        .copied()
        .find(|&lowest| strict.iter().all(|&other| dominates(graph, root, other, lowest)))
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
    (any::<bool>(), 0..OBJECT_BYTES, 1..5u64).prop_map(|(is_store, start, len)| Access {
        is_store,
        bytes: start..OBJECT_BYTES.min(start + len),
    })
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
        if let Some(nth) =
            blocks[block][..end].iter().rposition(|it| it.is_store && it.bytes.contains(&byte))
        {
            found.insert(Some((block, nth)));
        } else if block == 0 {
            found.insert(None);
        } else {
            let before = live
                .iter()
                .filter(|&&before| graph[before].contains(&block) && seen.insert(before));
            pending.extend(before.map(|&before| (before, blocks[before].len())));
        }
    }
    found
}

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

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
    fn edited_llvm_answers_as_a_new_file(steps in steps()) {
        check_steps("test.ll", EDITED_LLVM, &steps);
    }

    #[test]
    fn edited_sil_answers_as_a_new_file(steps in steps()) {
        check_steps("test.sil", EDITED_SIL, &steps);
    }
}

#[derive(Clone, Debug)]
enum Step {
    /// Replaces some characters, which may lie in several functions.
    Type(Index, usize, &'static str),
    /// Deletes one of the places that read so.
    Delete(Index, &'static str),
    /// Copies one line above another.
    CopyLine(Index, Index),
    /// Sets the whole text back to what it was at first.
    Restore,
    Evict,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (index, len) = (any::<Index>, prop_oneof![Just(0), 0..8usize, 0..200usize]);
    let step = prop_oneof![
        4 => (index(), len, select(SCRAPS)).prop_map(|(at, len, scrap)| Step::Type(at, len, scrap)),
        2 => (index(), select(DELETED)).prop_map(|(nth, word)| Step::Delete(nth, word)),
        2 => (index(), index()).prop_map(|(from, to)| Step::CopyLine(from, to)),
        1 => Just(Step::Restore),
        1 => Just(Step::Evict),
    ];
    vec(step, 1..7)
}

fn answers(fixture: &Fixture) -> String {
    let facts: Render = |snapshot, it| {
        vec![
            format!("{:?}", snapshot.function_spans(it)),
            format!("{:?}", snapshot.frequencies(it)),
            format!("{:?}", snapshot.escapes(it)),
            format!("{:?}", snapshot.costs(it)),
            format!("{:?}", snapshot.get::<Everything>(it)),
            format!("{:?}", snapshot.get::<Depth>(it)),
        ]
    };
    fixture.findings(Severity::Note) + &fixture.show(&[facts])
}

/// For each function, the answers that have no positions in them.
fn unplaced_answers(fixture: &Fixture) -> BTreeMap<FunctionId, String> {
    let reader = fixture.db.read();
    let mut all = BTreeMap::new();
    for function in fixture.functions() {
        let findings = reader.findings(function, Severity::Note).unwrap();
        let codes = Vec::from_iter(findings.iter().map(|finding| finding.code));
        let verdicts = reader
            .escapes(function)
            .map(|rows| Vec::from_iter(rows.into_iter().map(|row| (row.value, row.escapes))));
        all.insert(function, format!("{codes:?} {verdicts:?} {:?}", reader.frequencies(function)));
    }
    all
}

fn with_lint(name: &str, text: &str) -> Fixture {
    let mut db = Database::new();
    db.add_lint(FlagsCalls);
    let file = db.add_text(name, text).unwrap();
    Fixture { db, file }
}

fn check_steps(name: &str, original: &str, steps: &[Step]) {
    let mut text = dedent(original);
    let mut fixture = with_lint(name, &text);
    fixture.db.track_changes(fixture.file).unwrap();
    answers(&fixture);
    for step in steps {
        let edit = match *step {
            Step::Type(at, len, scrap) => {
                let start = text.floor_char_boundary(at.index(text.len() + 1));
                Some((start..text.floor_char_boundary(start + len), scrap.to_owned()))
            }
            Step::Delete(nth, word) => {
                let places: Vec<_> =
                    text.match_indices(word).map(|(at, _)| at..at + word.len()).collect();
                (!places.is_empty()).then(|| (nth.get(&places).clone(), String::new()))
            }
            Step::CopyLine(from, to) => {
                let lines: Vec<_> = text.split('\n').collect();
                let at = lines[..to.index(lines.len())].iter().map(|line| line.len() + 1).sum();
                Some((at..at, format!("{}\n", from.get(&lines))))
            }
            Step::Restore => {
                text = dedent(original);
                fixture.db.set_text(fixture.file, &text).unwrap();
                None
            }
            Step::Evict => {
                fixture.db.set_budget(0);
                fixture.db.set_budget(Database::DEFAULT_BUDGET);
                None
            }
        };
        if let Some((range, new)) = edit {
            let before = unplaced_answers(&fixture);
            let place = position(&text, range.start)..position(&text, range.end);
            let affected = fixture.db.edit(fixture.file, place, &new).unwrap().affected.unwrap();
            text.replace_range(range, &new);
            for (function, after) in unplaced_answers(&fixture) {
                if !affected.contains(&function) {
                    assert_eq!(before.get(&function), Some(&after), "not listed, in\n{text}");
                }
            }
        }
        assert_eq!(fixture.text(), text);
        assert_eq!(answers(&fixture), answers(&with_lint(name, &text)), "in\n{text}");
    }
}

const SCRAPS: &[&str] = &[
    "",
    "\n",
    "}\n",
    "{",
    "\"",
    ";",
    "//",
    "/*",
    "*/",
    "é",
    "define void @g() {\n",
    "sil @g : $() -> () {\n",
    "  ret void\n",
    "%x",
    "  call void @g(ptr null)\n",
    "  call void @f(i1 true)\n",
];

const DELETED: &[&str] = &["define", "sil ", "}", "{", "\"", "\n", "nocapture", "@owned", "[ossa]"];

const EDITED_LLVM: &str = r#"
    %pair = type { i32, i32 }
    @text = constant [2 x i8] c"a}"
    define i32 @f(i1 %c) {
      %x = alloca %pair
      call void @peek(ptr %x) #0
      br i1 %c, label %a, label %b, !prof !0
    a:
      call void @g(ptr %x)
      br label %b
    b:
      %v = load i32, ptr %x
      ret i32 %v
    }
    declare void @peek(ptr readonly nocapture)
    ; A comment.
    define void @g(ptr %p) {
      call void @peek(ptr %p)
      ret void
    }
    define void @"h h"() {
      ret void
    }
    attributes #0 = { nounwind }
    !0 = !{!"branch_weights", i32 3, i32 1}
"#;

const EDITED_SIL: &str = r#"
    sil_stage canonical
    class C {}
    struct S {
      @_hasStorage var c: C
    }
    sil @take : $@convention(thin) (@owned C) -> ()
    sil_scope 1 { loc "a.swift":1:6 parent @f : $@convention(thin) (@owned C) -> () }
    // f(_:)
    sil [ossa] @f : $@convention(thin) (@owned C) -> () {
    bb0(%0 : @owned $C):
      %1 = function_ref @take : $@convention(thin) (@owned C) -> (), scope 1
      %2 = copy_value %0 : $C, loc "a.swift":2:3, scope 1
      %3 = apply %1(%2) : $@convention(thin) (@owned C) -> ()
      destroy_value %0 : $C
      return %3 : $()
    }
    sil [ossa] @g : $@convention(thin) (@owned S) -> @owned S {
    bb0(%0 : @owned $S):
      %1 = alloc_stack $S
      dealloc_stack %1 : $*S
      return %0 : $S
    }
    sil @h : $@convention(thin) () -> () {
    bb0:
      unreachable
    }
"#;
