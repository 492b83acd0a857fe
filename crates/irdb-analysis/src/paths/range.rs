//! Sets of integers, and the tests that narrow them.
use serde::{Deserialize, Serialize};

use irdb_ir::Relation;

/// The numbers that an integer or a pointer may be: an interval, with holes at small numbers.
///
/// The holes are for status codes, enums and null, as in "anything but 0" and "1 or 4".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    low: i64,
    high: i64,
    /// Bit n stands for the number `FIRST_SMALL + n`. Each hole lies strictly inside the interval.
    holes: u64,
}

const FIRST_SMALL: i64 = -1;
const LAST_SMALL: i64 = FIRST_SMALL + 63;

/// The bits of the small numbers in an interval.
fn small_between(low: i64, high: i64) -> u64 {
    let low = low.max(FIRST_SMALL);
    let high = high.min(LAST_SMALL);
    if low > high {
        return 0;
    }
    (u64::MAX >> (63 - (high - low))) << (low - FIRST_SMALL)
}

impl Range {
    pub const ANY: Range = Range::between(i64::MIN, i64::MAX);
    pub const NEGATIVE: Range = Range::between(i64::MIN, -1);
    pub const ZERO: Range = Range::exactly(0);
    pub const POSITIVE: Range = Range::between(1, i64::MAX);
    pub const NON_ZERO: Range = Range { holes: 1 << -FIRST_SMALL, ..Range::ANY };
    pub(super) const BOOLEAN: Range = Range::between(0, 1);

    pub(super) const fn between(low: i64, high: i64) -> Range {
        Range { low, high, holes: 0 }
    }

    pub(super) const fn exactly(number: i64) -> Range {
        Range::between(number, number)
    }

    /// `None` if nothing is left.
    fn trimmed(mut low: i64, mut high: i64, holes: u64) -> Option<Range> {
        if holes == 0 && low <= high {
            return Some(Range::between(low, high));
        }
        while low <= high && holes & small_between(low, low) != 0 {
            low += 1;
        }
        while low <= high && holes & small_between(high, high) != 0 {
            high -= 1;
        }
        if low > high {
            return None;
        }
        Some(Range { low, high, holes: holes & small_between(low, high) })
    }

    pub fn low(self) -> i64 {
        self.low
    }

    pub fn high(self) -> i64 {
        self.high
    }

    pub fn contains(self, number: i64) -> bool {
        (self.low..=self.high).contains(&number) && self.holes & small_between(number, number) == 0
    }

    pub fn single(self) -> Option<i64> {
        if self.low == self.high { Some(self.low) } else { None }
    }

    pub(super) fn covers(self, other: Range) -> bool {
        let members = small_between(other.low, other.high) & !other.holes;
        self.low <= other.low && other.high <= self.high && members & self.holes == 0
    }

    pub(super) fn intersect(self, other: Range) -> Option<Range> {
        Range::trimmed(self.low.max(other.low), self.high.min(other.high), self.holes | other.holes)
    }

    /// The least range that holds both.
    pub(super) fn hull(self, other: Range) -> Range {
        if self == other {
            return self;
        }
        let members = |range: Range| small_between(range.low, range.high) & !range.holes;
        let low = self.low.min(other.low);
        let high = self.high.max(other.high);
        Range { low, high, holes: small_between(low, high) & !members(self) & !members(other) }
    }

    /// As [`Range::hull`], but what grows jumps to the next change of sign, so that a loop settles.
    pub(super) fn widen(self, later: Range) -> Range {
        let hull = self.hull(later);
        if hull == self {
            return self;
        }
        let mut low = hull.low;
        if low < self.low {
            low = if low < 0 { i64::MIN } else { low.min(1) };
        }
        let mut high = hull.high;
        if high > self.high {
            high = if high > 0 { i64::MAX } else { high.max(-1) };
        }
        Range { low, high, holes: hull.holes & Range::NON_ZERO.holes }
    }

    /// Whether it has negative numbers, zero and positive numbers.
    pub(super) fn signs(self) -> [bool; 3] {
        [self.low < 0, self.contains(0), self.high > 0]
    }

    /// Each number with the other sign, which is taken not to overflow.
    pub(super) fn negated(self) -> Range {
        let low = if self.high == i64::MAX { i64::MIN } else { self.high.saturating_neg() };
        Range { low, high: self.low.saturating_neg(), holes: self.holes & Range::NON_ZERO.holes }
    }

    /// Each number plus `step`, which is taken not to overflow.
    pub(super) fn shifted(self, step: i64) -> Range {
        let shift = |bound: i64| match bound {
            i64::MIN | i64::MAX => bound,
            _ => bound.saturating_add(step),
        };
        Range::between(shift(self.low), shift(self.high))
    }

    /// At least the members that pass a test, or `None` if none does.
    pub(super) fn passing(self, test: Test) -> Option<Range> {
        if let Some(number) = self.single() {
            return if test.holds_of(number) { Some(self) } else { None };
        }
        // Most tests are whether something that is not known is null.
        if self == Range::ANY && test.against == 0 {
            match test.relation {
                Relation::Equal => return Some(Range::ZERO),
                Relation::NotEqual => return Some(Range::NON_ZERO),
                _ => {}
            }
        }
        let bound = test.against;
        let (low, high) = match test.relation {
            Relation::Always => return Some(self),
            Relation::Never => return None,
            Relation::Equal => (bound, bound),
            Relation::NotEqual => return self.without(bound, bound),
            // As unsigned numbers, the negative ones are the largest.
            Relation::Greater if test.is_unsigned && bound < 0 => (bound + 1, -1),
            Relation::GreaterOrEqual if test.is_unsigned && bound < 0 => (bound, -1),
            Relation::Less if test.is_unsigned && bound < 0 => return self.without(bound, -1),
            Relation::LessOrEqual if test.is_unsigned && bound < 0 => {
                return self.without(bound + 1, -1);
            }
            Relation::Greater if test.is_unsigned => return self.without(0, bound),
            Relation::GreaterOrEqual if test.is_unsigned => return self.without(0, bound - 1),
            Relation::Less if test.is_unsigned => (0, bound - 1),
            Relation::LessOrEqual if test.is_unsigned => (0, bound),
            Relation::Less => (i64::MIN, bound.checked_sub(1)?),
            Relation::LessOrEqual => (i64::MIN, bound),
            Relation::Greater => (bound.checked_add(1)?, i64::MAX),
            Relation::GreaterOrEqual => (bound, i64::MAX),
        };
        self.intersect(Range::between(low, high))
    }

    /// Takes out as much of an interval as a range can.
    fn without(self, from: i64, to: i64) -> Option<Range> {
        let is_cut = |bound: i64| (from..=to).contains(&bound);
        let low = if is_cut(self.low) { to.checked_add(1)? } else { self.low };
        let high = if is_cut(self.high) { from.checked_sub(1)? } else { self.high };
        Range::trimmed(low, high, self.holes | small_between(from, to))
    }
}

/// A comparison with a constant. Packed, it lets every value in a state take 16 bytes and not 24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(Rust, packed(2))]
pub struct Test {
    pub relation: Relation,
    pub is_unsigned: bool,
    pub against: i64,
}

impl Test {
    pub const NON_ZERO: Test =
        Test { relation: Relation::NotEqual, is_unsigned: false, against: 0 };

    pub fn equals(against: i64) -> Test {
        Test { relation: Relation::Equal, is_unsigned: false, against }
    }

    pub fn holds_of(self, number: i64) -> bool {
        let against = self.against;
        let order = if self.is_unsigned {
            number.cast_unsigned().cmp(&against.cast_unsigned())
        } else {
            number.cmp(&against)
        };
        match self.relation {
            Relation::Equal => order.is_eq(),
            Relation::NotEqual => order.is_ne(),
            Relation::Less => order.is_lt(),
            Relation::LessOrEqual => order.is_le(),
            Relation::Greater => order.is_gt(),
            Relation::GreaterOrEqual => order.is_ge(),
            Relation::Always => true,
            Relation::Never => false,
        }
    }

    pub fn negated(self) -> Test {
        let relation = match self.relation {
            Relation::Equal => Relation::NotEqual,
            Relation::NotEqual => Relation::Equal,
            Relation::Less => Relation::GreaterOrEqual,
            Relation::LessOrEqual => Relation::Greater,
            Relation::Greater => Relation::LessOrEqual,
            Relation::GreaterOrEqual => Relation::Less,
            Relation::Always => Relation::Never,
            Relation::Never => Relation::Always,
        };
        Test { relation, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::{Range, Relation, Test};

    const NUMBERS: [i64; 11] = [i64::MIN, -70, -2, -1, 0, 1, 2, 62, 63, 100, i64::MAX];

    fn tests() -> Vec<Test> {
        let mut tests = Vec::new();
        for relation in [Relation::Equal, Relation::Less, Relation::LessOrEqual] {
            for against in NUMBERS {
                for is_unsigned in [false, true] {
                    let test = Test { relation, is_unsigned, against };
                    tests.extend([test, test.negated()]);
                }
            }
        }
        tests
    }

    #[test]
    fn narrowing_and_merging_lose_no_member() {
        for first in tests() {
            for second in tests() {
                let one = Range::ANY.passing(first);
                let other = Range::ANY.passing(second);
                let both = one.and_then(|range| range.passing(second));
                for number in NUMBERS.into_iter().filter(|&number| first.holds_of(number)) {
                    let one = one.unwrap();
                    assert!(!second.holds_of(number) || both.unwrap().contains(number));
                    if let Some(other) = other {
                        assert!(one.hull(other).contains(number));
                        assert!(other.widen(one).contains(number));
                    }
                }
            }
        }
    }
}
