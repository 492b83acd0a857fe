//! The codes that a database knows.

use crate::facts::CostKind;
use crate::lints::Lints;
use crate::{Code, Severity, Snapshot};

const COST_KINDS: [CostKind; 6] = [
    CostKind::Heap,
    CostKind::Copy,
    CostKind::Retain,
    CostKind::Frame,
    CostKind::Panic,
    CostKind::Stack,
];

impl Snapshot {
    /// irdb's own codes, those of the added lints, and those of [costs](Code::of_cost).
    pub fn codes(&self) -> Vec<Code> {
        let mut codes = Code::NAMED.to_vec();
        for code in Lints::of(&self.db.world).added_codes().chain(COST_KINDS.map(Code::of_cost)) {
            if !codes.contains(&code) {
                codes.push(code);
            }
        }
        codes
    }
}

impl Code {
    /// What `irdb diff` calls a cost that was added or grew, such as `more-heap`.
    pub fn of_cost(kind: CostKind) -> Code {
        let (name, meaning) = match kind {
            CostKind::Heap => (
                "more-heap",
                "A heap allocation was added or grew. Borrow the value, reuse a buffer, or allocate outside the loop.",
            ),
            CostKind::Copy => (
                "more-copy",
                "A copy of memory was added or grew. Pass a reference, or build the value in place.",
            ),
            CostKind::Retain => (
                "more-retain",
                "A retain was added. Borrow the value, or end its other uses first.",
            ),
            CostKind::Frame => (
                "more-frame",
                "A function's stack frame was added or grew. Shrink its largest variables, or move them to the heap.",
            ),
            CostKind::Panic => (
                "more-panic",
                "A line that can panic was added. Return an error, or check the condition in a way that the compiler can see.",
            ),
            CostKind::Stack => (
                "more-stack",
                "A value that stays in stack memory was added or grew. It can live in registers if nothing needs its address.",
            ),
        };
        Code::lint(name, Severity::Note, meaning)
    }

    /// Whether [`Code::of_cost`] gives it.
    pub fn is_of_cost(self) -> bool {
        COST_KINDS.map(Code::of_cost).contains(&self)
    }
}
