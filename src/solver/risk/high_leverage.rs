//! *Wild* rows, whose values dwarf those of the others, as after a mistake in units.

use super::{MemoryBudget, Shard};
use crate::kernel::{Precision, Random};

/// The rows from which each column's usual size is taken, and the scores from which their own is.
const PROBED_ROWS: usize = 32;
const PROBED_SCORES: usize = 256;

/// A row's terms may cancel along one random direction, but hardly along so many.
const DIRECTIONS: usize = 4;

/// A row is wild if its score is this many times that of nine rows in ten. Its loss then bends within a fiftieth of a step.
const WILD: f64 = 50.0;

/// More of their scores are a heavy tail, and a matrix with an entry for each pair would cost more than it saves.
const MOST_SCORES: usize = 1200;
const LARGEST_SHARE: f64 = 0.05;

impl<'a> Shard<'a> {
    /// In rising order. The first call takes a pass, and from then on they are in every sample.
    pub fn wild_rows(&self) -> &[usize] {
        let rows = self
            .wild
            .get()
            .cloned()
            .unwrap_or_else(|| self.find_wild_rows());
        self.wild.get_or_init(|| rows)
    }

    /// A row that is far out in any column has a large score along a random direction, in units of the columns' sizes.
    fn find_wild_rows(&self) -> Vec<usize> {
        /// The matrices over the scores that a step keeps.
        const MATRICES: usize = 2;
        let budget = self.shape().budget;
        if (self.rows() + self.design.columns()).saturating_mul((DIRECTIONS + 2) * size_of::<f64>())
            > budget.for_method()
        {
            return Vec::new();
        }
        // The largest value may be a wild one, so a column's size is the second largest.
        let (mut largest, mut random) = (vec![[0.0_f64; 2]; self.design.columns()], Random::new(0));
        for row in (0..PROBED_ROWS).map(|n| (2 * n + 1) * self.rows() / (2 * PROBED_ROWS)) {
            self.design.for_each(row, |j, x| {
                let [first, second] = largest[j];
                largest[j] = [first.max(x.abs()), second.max(first.min(x.abs()))];
            });
        }
        // A rare column is taken to be like the others.
        let mut seen: Vec<f64> = largest
            .iter()
            .map(|&[first, _]| first)
            .filter(|&size| size > 0.0)
            .collect();
        seen.sort_unstable_by(f64::total_cmp);
        let usual = seen.get(seen.len() / 2).copied().unwrap_or(1.0);
        let mut component = |size: f64| {
            let sign = if random.below(2) == 0 { 1.0 } else { -1.0 };
            sign * (1.0 + random.unit()) / if size > 0.0 { size } else { usual }
        };
        let mut directions = Vec::from_iter(
            largest
                .iter()
                .flat_map(|&[_, size]| [size; DIRECTIONS].map(&mut component)),
        );
        directions[DIRECTIONS * self.layout().features..].fill(0.0);
        let all = self.design.scores(&directions, DIRECTIONS, Precision::Full);
        let farthest = |row: usize| {
            all[row..]
                .iter()
                .step_by(self.rows())
                .fold(0.0, |most, score| score.abs().max(most))
        };
        let scores: Vec<f64> = (0..self.rows()).map(farthest).collect();
        self.info.rows_read.add(self.rows());

        let mut probed: Vec<f64> = scores
            .iter()
            .step_by(self.rows().div_ceil(PROBED_SCORES))
            .copied()
            .collect();
        probed.sort_unstable_by(f64::total_cmp);
        let limit = WILD * probed[probed.len() * 9 / 10].max(1.0);
        let mut rows: Vec<usize> = (0..self.rows())
            .filter(|&row| scores[row] > limit)
            .collect();
        let most =
            MOST_SCORES.min((budget.for_rows() / MATRICES / MemoryBudget::matrix(1)).isqrt());
        rows.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        rows.truncate(
            (most / self.layout().outputs)
                .min((LARGEST_SHARE * self.rows() as f64).ceil() as usize),
        );
        rows.sort_unstable();
        rows
    }
}
