//! The line on which each segment starts, in a Fenwick tree so that an edit costs a logarithm.

#[derive(Default)]
pub(crate) struct LineTable {
    /// From index 1: the newlines in a run of segments that ends there.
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

    pub fn replace(&mut self, segment: usize, old: u32, new: u32) {
        let mut index = segment + 1;
        while let Some(sum) = self.sums.get_mut(index) {
            *sum = sum.wrapping_add(new).wrapping_sub(old);
            index += lowest_bit(index);
        }
    }

    /// The line, from 1, on which a segment starts.
    pub fn first_line(&self, segment: usize) -> u32 {
        let covering =
            std::iter::successors(Some(segment), |&index| Some(index - lowest_bit(index)));
        covering
            .take_while(|&index| index > 0)
            .fold(1, |line, index| line.wrapping_add(self.sums[index]))
    }
}
