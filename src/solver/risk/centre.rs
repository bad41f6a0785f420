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
    centre
        .iter()
        .any(|&centre| centre != 0.0)
        .then(|| Arc::new(centre))
}

fn dense(
    design: &Design<'_>,
    row: &dyn Fn(usize) -> usize,
    first: usize,
    count: usize,
) -> Vec<f64> {
    if count == 1 {
        return design.dense_row(row(first));
    }
    let [mut a, b, c] =
        [0, 1, 2].map(|third| dense(design, row, first + third * count / 3, count / 3));
    let (low, high) = (
        |a: f64, b: f64| if a < b { a } else { b },
        |a: f64, b: f64| if a < b { b } else { a },
    );
    a.iter_mut()
        .zip(b)
        .zip(c)
        .for_each(|((a, b), c)| *a = high(low(*a, b), low(high(*a, b), c)));
    a
}

fn sparse(design: &Design<'_>, row: impl Fn(usize) -> usize) -> Vec<f64> {
    let mut entries = Vec::new();
    (0..ROWS).for_each(|n| design.for_each(row(n), |j, value| entries.push((j, value))));
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut centre = Vec::new();
    for column in entries
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|column| 4 * column.len() > 3 * ROWS)
    {
        let (j, median) = column[column.len() / 2];
        let mut deviations: Vec<f64> = column
            .iter()
            .map(|(_, value)| (value - median).abs())
            .filter(|&d| d > 0.0)
            .collect();
        deviations.sort_unstable_by(f64::total_cmp);
        if deviations
            .get(deviations.len() / 2)
            .is_some_and(|spread| 16.0 * spread < median.abs())
        {
            centre.resize(design.features(), 0.0);
            centre[j] = median;
        }
    }
    centre
}
