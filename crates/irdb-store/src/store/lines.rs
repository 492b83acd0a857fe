//! The line on which each segment starts, in a Fenwick tree so that an edit costs a logarithm.

#[derive(Clone, Default)]
pub struct LineTable {
    /// Segments count from 1 here. Entry `i` sums the newlines of the `lowest_bit(i)` segments that
    /// end with the `i`th: entry 6 covers segments 5 and 6, and entry 4 covers 1 to 4.
    sums: Vec<u32>,
}

fn lowest_bit(index: usize) -> usize {
    index & index.wrapping_neg()
}

impl LineTable {
    pub fn new(newlines: impl Iterator<Item = u32>) -> Self {
        let mut sums: Vec<u32> = [0].into_iter().chain(newlines).collect();
        for index in 1..sums.len() {
            let sum = sums[index];
            if let Some(parent) = sums.get_mut(index + lowest_bit(index)) {
                *parent = parent.wrapping_add(sum);
            }
        }
        LineTable { sums }
    }

    /// Notes that a segment which had `old` newlines now has `new`.
    pub fn replace(&mut self, segment: usize, old: u32, new: u32) {
        let mut index = segment + 1;
        while let Some(sum) = self.sums.get_mut(index) {
            *sum = sum.wrapping_add(new).wrapping_sub(old);
            index += lowest_bit(index);
        }
    }

    /// The line, from 1, on which a segment starts.
    pub fn first_line(&self, segment: usize) -> u32 {
        let mut line = 1u32;
        let mut index = segment;
        while index > 0 {
            line = line.wrapping_add(self.sums[index]);
            index -= lowest_bit(index);
        }
        line
    }
}
