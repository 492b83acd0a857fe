//! Solves a cycle by iteration.

use std::collections::VecDeque;

/// A value that changes this often is taken to grow without end.
const MAX_CHANGES: u32 = 1000;

/// Applies `step` to the members of a cycle until no value changes. `None` if that does not happen.
///
/// `needs` lists the members that each one reads. A member is computed again only after one of those
/// has changed, and at first they come before it where they can.
pub fn fixpoint<V: PartialEq>(
    needs: &[Vec<usize>],
    mut values: Vec<V>,
    mut step: impl FnMut(usize, &[V]) -> V,
) -> Option<Vec<V>> {
    let mut readers = vec![Vec::new(); needs.len()];
    for (reader, own) in needs.iter().enumerate() {
        for &need in own {
            readers[need].push(reader);
        }
    }
    let mut pending = postorder(needs);
    let mut is_pending = vec![true; needs.len()];
    let mut changes = vec![0; needs.len()];
    while let Some(member) = pending.pop_front() {
        is_pending[member] = false;
        let value = step(member, &values);
        if value == values[member] {
            continue;
        }
        values[member] = value;
        changes[member] += 1;
        if changes[member] > MAX_CHANGES {
            return None;
        }
        for &reader in &readers[member] {
            if !std::mem::replace(&mut is_pending[reader], true) {
                pending.push_back(reader);
            }
        }
    }
    Some(values)
}

/// The first member reaches all, since they are strongly connected.
fn postorder(needs: &[Vec<usize>]) -> VecDeque<usize> {
    let mut order = VecDeque::with_capacity(needs.len());
    let mut is_seen = vec![false; needs.len()];
    is_seen[0] = true;
    let mut path = vec![(0, needs[0].iter())];
    while let Some((member, rest)) = path.last_mut() {
        match rest.find(|&&need| !std::mem::replace(&mut is_seen[need], true)) {
            Some(&need) => path.push((need, needs[need].iter())),
            None => {
                order.push_back(*member);
                path.pop();
            }
        }
    }
    order
}
