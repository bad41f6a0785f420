//! Sorting for the places where its speed hardly counts.
//!
//! The standard library compiles some 7 kB of code for each comparison that it sorts by. These share one copy.

use std::cmp::Ordering;

/// A stable sort.
pub(crate) fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let sources = order(items.len(), &|a, b| compare(&items[a], &items[b]));
    permute(sources, &mut |a, b| items.swap(a, b));
}

/// A stable sort.
pub(crate) fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

/// A stable sort, from the largest size down.
pub(crate) fn falling<T>(items: &mut [T], size: impl Fn(&T) -> f64) {
    by(items, |a, b| size(b).total_cmp(&size(a)));
}

/// The first of each run of equal items, in rising order.
pub(crate) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    by(&mut items, T::cmp);
    items.dedup();
    items
}

/// The numbers below `count`, in a stable order.
pub(crate) fn order(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// Brings each place the item from its source, one cycle after another.
fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for first in 0..sources.len() {
        let mut place = first;
        while sources[place] != first {
            swap(place, sources[place]);
            place = std::mem::replace(&mut sources[place], place);
        }
        sources[place] = place;
    }
}

#[cfg(test)]
mod tests {
    use super::super::Random;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = Random::new(0);
        for count in 0..60 {
            let mut ours = Vec::from_iter((0..count).map(|place| (random.below(9), place)));
            let mut theirs = ours.clone();
            super::by_key(&mut ours, |item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }
}
