//! A point in the bulk of the rows. Subtracting it before any product keeps the digits of a column of Unix times.

use std::sync::Arc;

use crate::kernel::Design;

/// The rows that are looked at. The centre need not be exact, since the intercept makes up for any choice.
const ROWS: usize = 27;

/// Each column's median of medians over a few spread rows, which outliers cannot move. `None` stands for zero.
///
/// Centering fills a sparse column in, so there it is kept for columns that are nearly full and far from zero.
pub(crate) fn choose_centre(design: &Design<'_>) -> Option<Arc<Vec<f64>>> {
    if design.rows() == 0 {
        return None;
    }
    let row = |n: usize| (2 * n + 1) * design.rows() / (2 * ROWS);
    let centre = if design.is_sparse() {
        sparse(design, row)
    } else {
        dense(design, &row, 0, ROWS)
    };
    if centre.iter().all(|&centre| centre == 0.0) {
        return None;
    }
    Some(Arc::new(centre))
}

/// The median of the medians of three thirds, for `count` probed rows from the `first` on.
fn dense(
    design: &Design<'_>,
    row: &dyn Fn(usize) -> usize,
    first: usize,
    count: usize,
) -> Vec<f64> {
    if count == 1 {
        return design.dense_row(row(first));
    }
    let third = |n: usize| dense(design, row, first + n * count / 3, count / 3);
    let mut medians = third(0);
    for ((a, b), c) in medians.iter_mut().zip(third(1)).zip(third(2)) {
        *a = median_of_three(*a, b, c);
    }
    medians
}

/// Plain comparisons run in vector lanes, which `f64::min` does not.
fn median_of_three(a: f64, b: f64, c: f64) -> f64 {
    let low = |a: f64, b: f64| if a < b { a } else { b };
    let high = |a: f64, b: f64| if a < b { b } else { a };
    high(low(a, b), low(high(a, b), c))
}

/// Empty if no column is centred.
fn sparse(design: &Design<'_>, row: impl Fn(usize) -> usize) -> Vec<f64> {
    /// A column whose median is this many times its spread loses more than two digits in a square.
    const FAR_FROM_ZERO: f64 = 16.0;
    let mut entries = Vec::new();
    for n in 0..ROWS {
        design.for_each(row(n), |j, value| entries.push((j, value)));
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut centre = Vec::new();
    for column in entries.chunk_by(|a, b| a.0 == b.0) {
        let is_nearly_full = 4 * column.len() > 3 * ROWS;
        if !is_nearly_full {
            continue;
        }
        let (j, median) = column[column.len() / 2];
        let mut deviations = Vec::from_iter(column.iter().map(|(_, value)| (value - median).abs()));
        deviations.retain(|&deviation| deviation > 0.0);
        deviations.sort_unstable_by(f64::total_cmp);
        if let Some(spread) = deviations.get(deviations.len() / 2)
            && FAR_FROM_ZERO * spread < median.abs()
        {
            centre.resize(design.features(), 0.0);
            centre[j] = median;
        }
    }
    centre
}
