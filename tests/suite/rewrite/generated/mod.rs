//! Random functions, run before and after the passes. Set `PROPTEST_CASES` for a long run.

mod interpreter;
mod program;
mod types;
mod writer;

use std::cell::Cell;

use irdb::Pass;
use proptest::prelude::{ProptestConfig, prop_assert};
use proptest::test_runner::{RngSeed, TestRunner};

use self::program::{SIZE, programs};
use self::types::Scalar;
use super::rewritten;

const PIPELINES: [&[Pass]; 3] = [&[Pass::Sroa], &[Pass::Dse], &[Pass::Dse, Pass::Sroa, Pass::Dse]];

/// All that other code can see of two runs.
fn behaviour(text: &str) -> Vec<Scalar> {
    const MAX_BLOCKS: usize = 16;
    [1, 2].map(|seed| interpreter::run(text, SIZE, MAX_BLOCKS, seed)).concat()
}

/// The text before the function, which no pass has a reason to touch.
fn preamble(text: &str) -> &str {
    &text[..text.find("define void @f").unwrap()]
}

#[test]
fn rewritten_functions_compute_the_same() {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    };
    let (cases, promoted) = (Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(config).run(&programs(), |program| {
        let before = writer::write(&program);
        let expected = behaviour(&before);
        for passes in PIPELINES {
            let after = rewritten(passes, &before);
            let found = behaviour(&after);
            let is_same = found.len() == expected.len()
                && found.iter().zip(&expected).all(|(new, &old)| new.refines(old))
                && preamble(&after) == preamble(&before);
            prop_assert!(is_same, "{passes:?} turn\n{before}\ninto\n{after}");
            if passes == [Pass::Sroa] && !after.contains("alloca") {
                promoted.set(promoted.get() + 1);
            }
        }
        cases.set(cases.get() + 1);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    let (cases, promoted) = (cases.get(), promoted.get());
    assert!(promoted * 3 > cases, "only {promoted} of {cases} lost every slot");
}
