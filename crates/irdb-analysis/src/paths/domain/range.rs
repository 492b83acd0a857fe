//! Sets of integers, and the tests that narrow them.

use irdb_ir::Relation;
use serde::{Deserialize, Serialize};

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
    pub const ZERO: Range = Range::exactly(0);
    pub const POSITIVE: Range = Range::between(1, i64::MAX);
    pub const NON_ZERO: Range = Range { holes: 1 << -FIRST_SMALL, ..Range::ANY };
    pub(crate) const NOT_NEGATIVE: Range = Range::between(0, i64::MAX);
    pub(crate) const BOOLEAN: Range = Range::between(0, 1);

    pub(crate) const fn between(low: i64, high: i64) -> Range {
        Range { low, high, holes: 0 }
    }

    pub(crate) const fn exactly(number: i64) -> Range {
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

    pub(crate) fn covers(self, other: Range) -> bool {
        let members = small_between(other.low, other.high) & !other.holes;
        self.low <= other.low && other.high <= self.high && members & self.holes == 0
    }

    pub(crate) fn intersect(self, other: Range) -> Option<Range> {
        Range::trimmed(self.low.max(other.low), self.high.min(other.high), self.holes | other.holes)
    }

    /// The least range that holds both.
    pub(crate) fn hull(self, other: Range) -> Range {
        if self == other {
            return self;
        }
        let members = |range: Range| small_between(range.low, range.high) & !range.holes;
        let low = self.low.min(other.low);
        let high = self.high.max(other.high);
        Range { low, high, holes: small_between(low, high) & !members(self) & !members(other) }
    }

    pub(crate) fn overlaps(self, other: Range) -> bool {
        self.intersect(other).is_some()
    }

    /// Each number with the other sign, which is taken not to overflow.
    pub(crate) fn negated(self) -> Range {
        let low = if self.high == i64::MAX { i64::MIN } else { self.high.saturating_neg() };
        Range { low, high: self.low.saturating_neg(), holes: self.holes & Range::NON_ZERO.holes }
    }

    /// Each number plus `step`, which is taken not to overflow.
    pub(crate) fn shifted(self, step: i64) -> Range {
        let holes = match step {
            0 => return self,
            1..64 => self.holes << step,
            -63..0 => self.holes >> -step,
            _ => 0,
        };
        Range { low: shift(self.low, step), high: shift(self.high, step), holes }
    }

    /// The sums of the members of two ranges.
    pub(crate) fn plus(self, other: Range) -> Range {
        let sum = |one: i64, another: i64, end: i64| {
            if one == end || another == end { end } else { one.saturating_add(another) }
        };
        Range::between(sum(self.low, other.low, i64::MIN), sum(self.high, other.high, i64::MAX))
    }

    /// At least the members that pass a test, or `None` if none does.
    #[inline]
    pub(crate) fn passing(self, test: Test) -> Option<Range> {
        // Most tests are whether something that is not known is null.
        if self == Range::ANY && test.single() == Some(0) {
            return Some(if test.is_inside { Range::ZERO } else { Range::NON_ZERO });
        }
        if test.is_inside {
            return self.intersect(Range::between(test.low, test.high));
        }
        self.without(test.low, test.high)
    }

    /// Whether all members pass a test, or none does.
    #[inline]
    pub(crate) fn settles(self, test: Test) -> Option<bool> {
        if test.low <= self.low && self.high <= test.high {
            return Some(test.is_inside);
        }
        let is_outside = self.high < test.low
            || test.high < self.low
            || self.holes != 0 && !self.overlaps(Range::between(test.low, test.high));
        is_outside.then_some(!test.is_inside)
    }

    /// Whether a range that fails a test can still hold numbers that pass it.
    #[inline]
    pub(crate) fn cannot_exclude(self, test: Test) -> bool {
        let is_small = FIRST_SMALL <= test.low && test.high <= LAST_SMALL;
        !is_small && self.low < test.low && test.high < self.high
    }

    /// Takes out as much of an interval as a range can.
    fn without(self, from: i64, to: i64) -> Option<Range> {
        let is_cut = |bound: i64| (from..=to).contains(&bound);
        let low = if is_cut(self.low) { to.checked_add(1)? } else { self.low };
        let high = if is_cut(self.high) { from.checked_sub(1)? } else { self.high };
        Range::trimmed(low, high, self.holes | small_between(from, to))
    }
}

/// The ends of the number line stay where they are.
fn shift(bound: i64, step: i64) -> i64 {
    match bound {
        i64::MIN | i64::MAX => bound,
        _ => bound.saturating_add(step),
    }
}

/// Whether a number lies inside an interval, or outside it. Each comparison with a constant is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Test {
    pub(crate) low: i64,
    pub(crate) high: i64,
    pub(crate) is_inside: bool,
}

impl Test {
    pub(crate) const ZERO: Test = Test::equals(0);
    pub(crate) const NON_ZERO: Test = Test::ZERO.negated();
    const ALWAYS: Test = Test::within(i64::MIN, i64::MAX);

    pub(crate) const fn within(low: i64, high: i64) -> Test {
        Test { low, high, is_inside: true }
    }

    pub(crate) const fn equals(number: i64) -> Test {
        Test::within(number, number)
    }

    pub(crate) fn new(relation: Relation, is_unsigned: bool, bound: i64) -> Test {
        // As unsigned numbers, the negative ones are the largest.
        let at_most = |bound: i64| match (is_unsigned, bound) {
            (false, _) => Test::within(i64::MIN, bound),
            (true, 0..) => Test::within(0, bound),
            (true, -1) => Test::ALWAYS,
            (true, _) => Test::within(bound + 1, -1).negated(),
        };
        let least = if is_unsigned { 0 } else { i64::MIN };
        let below =
            if bound == least { Test::ALWAYS.negated() } else { at_most(bound.wrapping_sub(1)) };
        match relation {
            Relation::Always => Test::ALWAYS,
            Relation::Never => Test::ALWAYS.negated(),
            Relation::Equal => Test::equals(bound),
            Relation::NotEqual => Test::equals(bound).negated(),
            Relation::Less => below,
            Relation::LessOrEqual => at_most(bound),
            Relation::Greater => at_most(bound).negated(),
            Relation::GreaterOrEqual => below.negated(),
        }
    }

    pub(crate) const fn negated(self) -> Test {
        Test { is_inside: !self.is_inside, ..self }
    }

    pub(crate) fn shifted(self, step: i64) -> Test {
        Test { low: shift(self.low, step), high: shift(self.high, step), ..self }
    }

    pub(crate) fn holds_of(self, number: i64) -> bool {
        (self.low..=self.high).contains(&number) == self.is_inside
    }

    /// The one number that it asks about.
    pub(crate) fn single(self) -> Option<i64> {
        if self.low == self.high { Some(self.low) } else { None }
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
                    let test = Test::new(relation, is_unsigned, against);
                    tests.extend([test, test.negated()]);
                }
            }
        }
        tests
    }

    #[test]
    fn a_test_agrees_with_its_comparison() {
        for number in NUMBERS {
            for bound in NUMBERS {
                let is_below = |is_unsigned| Test::new(Relation::Less, is_unsigned, bound);
                assert_eq!(is_below(false).holds_of(number), number < bound);
                let unsigned = number.cast_unsigned() < bound.cast_unsigned();
                assert_eq!(is_below(true).holds_of(number), unsigned);
            }
        }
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
                    assert!(other.is_none_or(|other| one.hull(other).contains(number)));
                    if (-100..100).contains(&number) {
                        assert!(one.shifted(3).contains(number + 3));
                    }
                }
            }
        }
    }
}
