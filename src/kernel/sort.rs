//! Stable sorts for lists whose sorting takes no time to speak of. `std` compiles 9 kB of code for each closure that it sorts by,
//! so these share one.

use std::cmp::Ordering;

pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (place, from) in swaps.into_iter().enumerate() {
        items.swap(place, from);
    }
}

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

/// Each item's place among the distinct ones, in rising order.
pub(crate) fn ranks<T: Ord>(items: &[T]) -> Vec<usize> {
    let order = rising(items.len(), &|a, b| items[a].cmp(&items[b]));
    let mut ranks = vec![0; items.len()];
    for pair in order.windows(2) {
        ranks[pair[1]] = ranks[pair[0]] + usize::from(items[pair[0]] < items[pair[1]]);
    }
    ranks
}

/// Puts a sparse row's entries in the order of their columns.
#[cfg(feature = "io")]
pub(crate) fn sort_entries(entries: &mut [(u32, f64)]) {
    entries.sort_unstable_by_key(|entry| entry.0);
}

fn rising(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// For each place in turn, where its item lies once the places before it have been filled by swapping.
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut origins = rising(count, compare);
    let mut places = Vec::from_iter(0..count);
    let mut holders = places.clone();
    for (place, origin) in origins.iter_mut().enumerate() {
        let from = places[*origin];
        holders[from] = holders[place];
        places[holders[from]] = from;
        *origin = from;
    }
    origins
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_items_share_a_rank() {
        assert_eq!(ranks(&["c", "a", "c", "x", "a"]), [1, 0, 1, 2, 0]);
    }

    #[test]
    fn the_order_is_that_of_a_stable_sort() {
        for count in 0..40 {
            let mut items = Vec::from_iter((0..count).map(|n| (n * n * 7 % 11, n)));
            let mut expected = items.clone();
            expected.sort_unstable();
            sort_by_key(&mut items, |&(key, _)| key);
            assert_eq!(items, expected);
        }
    }
}
