//! Which line of an edited text each line of the compiled text has become.
//!
//! This is Heckel's method. A line that occurs exactly once in each text is an *anchor*, and a match
//! spreads from an anchor over equal neighbours, up and down. A line keeps a partner only if the texts
//! leave no doubt: anchors must keep their order, and a line that the two directions match
//! differently gets none.
//!
//! ```text
//! void f() {    anchor  →  void f() {
//!   work();     none         work();      from above it is f's, from below it is g's
//! void g() {    none
//!   work();     none
//! void h() {    anchor  →  void h() {
//! ```
//!
//! A diff would have to choose one `work()`, and would be wrong half of the time.

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Lines count from 0.
pub struct Alignment {
    /// Sorted, in both texts.
    runs: Vec<Run>,
}

/// Neighbouring lines that are neighbours in both texts.
struct Run {
    first: Pair,
    len: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Pair {
    old: usize,
    new: usize,
}

impl Alignment {
    /// Takes a hash for each line.
    pub fn new(old: &[u64], new: &[u64]) -> Alignment {
        if old == new {
            return Alignment {
                runs: vec![Run { first: Pair { old: 0, new: 0 }, len: old.len() }],
            };
        }
        let mut alignment = Alignment { runs: Vec::new() };
        let mut above = None;
        for anchor in in_order(&anchors(old, new)) {
            alignment.fill_gap(old, new, above, Some(anchor));
            alignment.push(anchor, 1);
            above = Some(anchor);
        }
        alignment.fill_gap(old, new, above, None);
        alignment
    }

    pub fn new_line(&self, old: usize) -> Option<usize> {
        let run = self.runs[..self.runs.partition_point(|run| run.first.old <= old)].last()?;
        let nth = old - run.first.old;
        (nth < run.len).then_some(run.first.new + nth)
    }

    pub fn old_line(&self, new: usize) -> Option<usize> {
        let run = self.runs[..self.runs.partition_point(|run| run.first.new <= new)].last()?;
        let nth = new - run.first.new;
        (nth < run.len).then_some(run.first.old + nth)
    }

    /// Spreads the matches of two neighbouring anchors into the lines between them.
    fn fill_gap(&mut self, old: &[u64], new: &[u64], above: Option<Pair>, below: Option<Pair>) {
        let start = above
            .map_or(Pair { old: 0, new: 0 }, |pair| Pair { old: pair.old + 1, new: pair.new + 1 });
        let end = below.unwrap_or(Pair { old: old.len(), new: new.len() });
        let (old, new) = (&old[start.old..end.old], &new[start.new..end.new]);
        if old == new && (above.is_some() || below.is_some()) {
            self.push(start, old.len());
            return;
        }
        let down = if above.is_some() { equal_count(old.iter(), new.iter()) } else { 0 };
        let up = if below.is_some() { equal_count(old.iter().rev(), new.iter().rev()) } else { 0 };
        let disputed = (down + up).saturating_sub(old.len().min(new.len()));
        let (down, up) = (down - disputed, up - disputed);
        self.push(start, down);
        self.push(Pair { old: end.old - up, new: end.new - up }, up);
    }

    fn push(&mut self, first: Pair, len: usize) {
        match self.runs.last_mut() {
            Some(last)
                if last.first.old + last.len == first.old
                    && last.first.new + last.len == first.new =>
            {
                last.len += len;
            }
            _ if len > 0 => self.runs.push(Run { first, len }),
            _ => {}
        }
    }
}

fn equal_count<'a>(
    old: impl Iterator<Item = &'a u64>,
    new: impl Iterator<Item = &'a u64>,
) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

/// Where a line occurs in one text.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    count: u32,
    last: u32,
}

/// In the order of the old text.
fn anchors(old: &[u64], new: &[u64]) -> Vec<Pair> {
    let mut seen =
        FxHashMap::<u64, [Occurrences; 2]>::with_capacity_and_hasher(old.len(), FxBuildHasher);
    for (side, text) in [old, new].into_iter().enumerate() {
        for (&line, number) in text.iter().zip(0..) {
            let found = &mut seen.entry(line).or_default()[side];
            *found = Occurrences { count: found.count + 1, last: number };
        }
    }
    let mut partners = vec![None; old.len()];
    for [in_old, in_new] in seen.into_values() {
        if in_old.count == 1 && in_new.count == 1 {
            partners[in_old.last as usize] =
                Some(Pair { old: in_old.last as usize, new: in_new.last as usize });
        }
    }
    partners.into_iter().flatten().collect()
}

/// The most anchors that are in order in the new text too: a longest increasing subsequence.
fn in_order(anchors: &[Pair]) -> Vec<Pair> {
    // For each length, the anchor with the lowest line that ends a sequence of that length.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(anchors.len());
    for (nth, anchor) in anchors.iter().enumerate() {
        let len = ends.partition_point(|&end| anchors[end].new < anchor.new);
        previous.push(ends[..len].last().copied());
        match ends.get_mut(len) {
            Some(end) => *end = nth,
            None => ends.push(nth),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |&nth| previous[nth]);
    let mut sequence: Vec<_> = backwards.map(|nth| anchors[nth]).collect();
    sequence.reverse();
    sequence
}

#[cfg(test)]
mod tests {
    use super::Alignment;

    /// Each character is a line. Gives the new line of each old one, or `-`.
    fn aligned(old: &str, new: &str) -> String {
        let hashes = |text: &str| Vec::from_iter(text.bytes().map(u64::from));
        let alignment = Alignment::new(&hashes(old), &hashes(new));
        let mut shown = String::new();
        for line in 0..old.len() {
            match alignment.new_line(line) {
                Some(partner) => {
                    assert_eq!(alignment.old_line(partner), Some(line));
                    assert_eq!(old[line..=line], new[partner..=partner]);
                    shown += &partner.to_string();
                }
                None => shown.push('-'),
            }
        }
        shown
    }

    #[test]
    fn lines_follow_where_there_is_no_doubt() {
        assert_eq!(aligned("xxx", "xxx"), "012");
        assert_eq!(aligned("fx}gx}", "..fx}gx}"), "234567");
        assert_eq!(aligned("fx}", "fx}gx}"), "012");
        assert_eq!(aligned("fx}gx}", "gx}"), "---012");
        assert_eq!(aligned("fxyxg", "fxzxg"), "01-34");
    }

    #[test]
    fn lines_in_doubt_get_no_partner() {
        assert_eq!(aligned("fxgxh", "fxh"), "0---2");
        assert_eq!(aligned("fxg", "fxxg"), "0-3");
        assert_eq!(aligned("fxabg", "fabxg"), "0-124");
        assert_eq!(aligned("xx", "x"), "--");
        assert_eq!(aligned("fx", ""), "--");
    }

    #[test]
    fn no_line_takes_the_place_of_another_after_any_deletion() {
        let old = "axbxcxdxe";
        for start in 1..old.len() {
            for end in start..old.len() {
                let new = format!("{}{}", &old[..start], &old[end..]);
                for (line, partner) in aligned(old, &new).chars().enumerate() {
                    let Some(partner) = partner.to_digit(10) else { continue };
                    assert!(!(start..end).contains(&line), "{new}");
                    let expected = if line < start { line } else { line - (end - start) };
                    assert_eq!(partner as usize, expected, "{new}");
                }
            }
        }
    }
}
