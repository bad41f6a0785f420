//! The distinct values of a column or a header.

use crate::kernel::sort_by;

/// The first of each run of equal items, in rising order.
pub(super) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    sort_by(&mut items, Ord::cmp);
    items.dedup();
    items
}
