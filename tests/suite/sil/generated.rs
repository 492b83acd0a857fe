//! Random valid ownership programs, run before and after the passes.

use irdb::{Pass, RewriteOptions, Severity};

use super::generator::program;
use super::interpreter::{Event, run};
use super::{rewritten, without_operand_types};
use crate::support::Fixture;

/// Each run's events. The bits of a path decide its branches.
fn traces(text: &str, reads_marks: bool) -> Result<Vec<Vec<Event>>, String> {
    const PATHS: [u64; 7] = [0, 1, 2, 0x14, 0x5b6c, 0xffff, 0x9d37_e6a8];
    let text = without_operand_types(text);
    PATHS.into_iter().map(|path| run(&text, path, reads_marks)).collect()
}

fn compare(before: &[Vec<Event>], after: &[Vec<Event>]) -> Result<(), String> {
    for (before, after) in before.iter().zip(after) {
        let seen =
            |trace: &[Event]| trace.iter().map(|event| event.what.clone()).collect::<Vec<_>>();
        if seen(before) != seen(after) {
            return Err(format!("{:?} became {:?}", seen(before), seen(after)));
        }
        for (nth, (old, new)) in before.iter().zip(after).enumerate() {
            if let Some(lost) = old.promised.iter().find(|object| !new.alive.contains(object)) {
                return Err(format!("object {lost} is freed before event {nth}, {}", old.what));
            }
        }
    }
    Ok(())
}

#[test]
fn rewritten_functions_behave_the_same_and_free_everything_once() {
    let cases = std::env::var("IRDB_SIL_SEEDS").map_or(60, |cases| cases.parse().unwrap());
    let alone = [Pass::JoinLifetimes, Pass::DropCopies, Pass::CombinePartialApply];
    let mut runs = Vec::from(alone.map(|pass| RewriteOptions::new([pass])));
    runs.push(RewriteOptions::new([Pass::CombinePartialApply]));
    runs[3].keep_closures = true;
    // A guarantee that one pass drops shows only when another then takes advantage.
    for [first, second, third] in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
    {
        runs.push(RewriteOptions::new([alone[first], alone[second], alone[third]]));
    }
    let mut changed = vec![0; runs.len()];
    for seed in 0..cases {
        let before =
            if seed % 2 == 0 { program(seed) } else { without_operand_types(&program(seed)) };
        let expected =
            traces(&before, true).unwrap_or_else(|why| panic!("seed {seed}: {why} in\n{before}"));
        for (options, changed) in runs.iter().zip(&mut changed) {
            let after = rewritten(options, &before);
            if let Err(why) = traces(&after, false).and_then(|found| compare(&expected, &found)) {
                panic!("seed {seed}: {why}, when {options:?} turn\n{before}\ninto\n{after}");
            }
            *changed += u64::from(after != before);
        }
    }
    assert!(changed.iter().all(|&count| count * 6 > cases), "only {changed:?} of {cases} changed");
}

/// In a debug build this also holds the walk that jumps over blocks to the one that visits them all.
#[test]
fn a_cleanup_that_is_dropped_or_doubled_gets_an_error_if_a_run_goes_wrong() {
    let mut broken = 0;
    for seed in 0..12 {
        let text = program(seed);
        let cleanups = text.match_indices("  destroy_").map(|(start, _)| start);
        for (nth, start) in cleanups.enumerate() {
            let line = text[start..].split_inclusive('\n').next().unwrap();
            let mutant =
                [&text[..start], &line.repeat(nth % 2 * 2), &text[start + line.len()..]].concat();
            let errors = Fixture::new(&mutant).findings(Severity::Error);
            if traces(&mutant, true).is_err() {
                assert_ne!(errors, "", "seed {seed}: no error in\n{mutant}");
                broken += 1;
            }
        }
    }
    assert!(broken > 50, "only {broken} mutants went wrong");
}
