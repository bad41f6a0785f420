//! Rows of *high leverage*, whose values dwarf those of the others, as after a mistake in units.

use super::{MemoryBudget, Shard};
use crate::kernel::{Precision, Random, sort_by};

/// The rows from which each column's usual size is taken, and the scores from which their own is.
const PROBED_ROWS: usize = 32;
const PROBED_SCORES: usize = 256;

/// A row's terms may cancel along one random direction, but hardly along so many.
const DIRECTIONS: usize = 4;

/// A row has high leverage if its score is this many times that of nine rows in ten. Its loss then bends within a fiftieth
/// of a step.
const FAR_OUT: f64 = 50.0;

/// More of their scores are a heavy tail, and a matrix with an entry for each pair would cost more than it saves.
const MOST_SCORES: usize = 1200;
const LARGEST_SHARE: f64 = 0.05;

impl Shard<'_> {
    /// In rising order. The first call takes a pass, and from then on they are in every sample.
    pub fn high_leverage_rows(&self) -> &[usize] {
        if let Some(known) = self.high_leverage.get() {
            return known;
        }
        // The search runs on the pool, where a thread that waited for this cell could be given work that needs it.
        let rows = self.find_high_leverage_rows();
        self.high_leverage.get_or_init(|| rows)
    }

    fn find_high_leverage_rows(&self) -> Vec<usize> {
        /// The matrices over the scores that a step keeps.
        const MATRICES: usize = 2;
        let budget = self.shape().budget;
        let bytes = (self.rows() + self.design.columns())
            .saturating_mul((DIRECTIONS + 2) * size_of::<f64>());
        if bytes > budget.for_method() {
            return Vec::new();
        }
        let sizes = self.row_sizes();
        let stride = self.rows().div_ceil(PROBED_SCORES);
        let mut probed = Vec::from_iter(sizes.iter().step_by(stride).copied());
        probed.sort_unstable_by(f64::total_cmp);
        let limit = FAR_OUT * probed[probed.len() * 9 / 10].max(1.0);
        let mut rows = Vec::from_iter((0..self.rows()).filter(|&row| sizes[row] > limit));

        let held_scores = (budget.for_rows() / MATRICES / MemoryBudget::matrix(1)).isqrt();
        let held_rows = MOST_SCORES.min(held_scores) / self.layout().outputs;
        let few_rows = (LARGEST_SHARE * self.rows() as f64).ceil() as usize;
        sort_by(&mut rows, |&a, &b| sizes[b].total_cmp(&sizes[a]));
        rows.truncate(held_rows.min(few_rows));
        rows.sort_unstable();
        rows
    }

    /// Each row's largest score along a few random directions, in units of the columns' sizes. A row that is far out in any
    /// column has a large one.
    fn row_sizes(&self) -> Vec<f64> {
        let mut random = Random::new(0);
        let mut directions = Vec::with_capacity(DIRECTIONS * self.design.columns());
        for size in self.column_sizes() {
            for _ in 0..DIRECTIONS {
                let sign = if random.below(2) == 0 { 1.0 } else { -1.0 };
                directions.push(sign * (1.0 + random.unit()) / size);
            }
        }
        directions[DIRECTIONS * self.layout().features..].fill(0.0);
        let scores = self.design.scores(&directions, DIRECTIONS, Precision::Full);
        self.info.rows_read.add(self.rows());
        let largest = |row: usize| {
            let own = scores[row..].iter().step_by(self.rows());
            own.fold(0.0, |largest, score| score.abs().max(largest))
        };
        (0..self.rows()).map(largest).collect()
    }

    /// Each column's second largest value in a few rows, since the largest may be that of a row which is sought.
    fn column_sizes(&self) -> impl Iterator<Item = f64> {
        let mut two_largest = vec![[0.0_f64; 2]; self.design.columns()];
        for n in 0..PROBED_ROWS {
            let row = (2 * n + 1) * self.rows() / (2 * PROBED_ROWS);
            self.design.for_each(row, |j, x| {
                let [first, second] = two_largest[j];
                two_largest[j] = [first.max(x.abs()), second.max(first.min(x.abs()))];
            });
        }
        // A rare column is taken to be like the others.
        let mut seen = Vec::from_iter(
            two_largest
                .iter()
                .map(|&[first, _]| first)
                .filter(|&size| size > 0.0),
        );
        seen.sort_unstable_by(f64::total_cmp);
        let usual = seen.get(seen.len() / 2).copied().unwrap_or(1.0);
        two_largest
            .into_iter()
            .map(move |[_, second]| if second > 0.0 { second } else { usual })
    }
}
