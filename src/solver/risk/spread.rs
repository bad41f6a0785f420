//! How each column's values spread, by the rows' weights.

use super::definition::Risk;
use super::shard::{Gather, Shard};
use crate::kernel::vector;
use crate::outcomes::Result;

/// Below this share of the mean square, the values differ only in their last digit.
const CONSTANT: f64 = 1e-30;

/// A column's measures of size, each of which grows in proportion with its values.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    /// `None` for a constant.
    pub deviation: Option<f64>,
    /// The distance between its values, if it has exactly two.
    pub step: Option<f64>,
    /// The root mean square of the values that are not zero, if there are any.
    pub non_zero_size: Option<f64>,
    pub is_mostly_zero: bool,
}

impl Spread {
    /// `zero` is what centring has made of a 0. The sums are those of [`Shard::upper_parts`].
    fn new(
        Moments { mean, variance }: Moments,
        zero: f64,
        [stored, non_zero, above, excess]: [f64; 4],
    ) -> Self {
        /// Rounding stays below this share of a variance.
        const ROUNDING: f64 = 1e-6;
        // The rows that store no value have a 0.
        let unstored_above = if mean < 0.0 {
            (1.0 - stored).max(0.0)
        } else {
            0.0
        };
        let above = above + unstored_above;
        let excess = excess - unstored_above * mean;
        // By the Cauchy-Schwarz inequality, the mean excess reaches its bound only with two values.
        let balance = above * (1.0 - above);
        let has_two_values = |variance: &f64| {
            balance > 0.0 && excess * excess >= (1.0 - ROUNDING) * balance * variance
        };
        let root_mean_square = variance.unwrap_or(0.0).sqrt().hypot(mean - zero);
        Self {
            deviation: variance.map(f64::sqrt),
            step: variance
                .filter(has_two_values)
                .map(|variance| (variance / balance).sqrt()),
            non_zero_size: Some(root_mean_square / non_zero.sqrt()).filter(|size| size.is_normal()),
            is_mostly_zero: non_zero < 0.5 - ROUNDING,
        }
    }
}

/// Of a centred column.
#[derive(Clone, Copy)]
struct Moments {
    mean: f64,
    /// `None` for a constant.
    variance: Option<f64>,
}

impl dyn Risk + '_ {
    /// Each column's standard deviation, or `None` for a constant.
    pub fn deviations(&self) -> Result<Vec<Option<f64>>> {
        let moments = self.moments()?;
        Ok(moments
            .iter()
            .map(|column| column.variance.map(f64::sqrt))
            .collect())
    }

    /// It takes one more pass than the deviations alone.
    pub fn spreads(&self) -> Result<Vec<Spread>> {
        let moments = self.moments()?;
        let zeros = Vec::from_iter((0..moments.len()).map(|j| -self.info().centre_of(j)));
        let sums = self
            .summed()?
            .sum(&|shard| shard.upper_parts(&moments, &zeros))?;
        let (sums, _) = sums.as_chunks();
        Ok((0..moments.len())
            .map(|j| Spread::new(moments[j], zeros[j], sums[j]))
            .collect())
    }

    fn moments(&self) -> Result<Vec<Moments>> {
        /// Below this share of the mean square, a variance has lost too many digits, and is summed about its mean instead.
        const CANCELLED: f64 = 1e-6;
        let rows = self.summed()?;
        let means = rows.sum(&|shard| shard.weighted_sums(Gather::Entries))?;
        let squares = rows.sum(&|shard| shard.weighted_sums(Gather::Squares))?;
        if !vector::all_finite(&squares) {
            return Err(self.blame(&squares));
        }
        let layout = self.layout();
        let features = 0..layout.features;
        let means = Vec::from_iter(features.clone().map(|j| means[layout.unknown(j, 0)]));
        let squares = Vec::from_iter(features.clone().map(|j| squares[layout.unknown(j, 0)]));
        let mut variances =
            Vec::from_iter(features.clone().map(|j| squares[j] - means[j] * means[j]));
        if features
            .clone()
            .any(|j| variances[j] < CANCELLED * squares[j])
        {
            let sums = rows.sum(&|shard| shard.deviations(&means))?;
            let (sums, _) = sums.as_chunks();
            for (j, &[stored, weight, first, second]) in sums.iter().enumerate() {
                // The rows that store no value have a 0.
                let unstored = if stored < self.shape().rows as f64 {
                    (1.0 - weight).max(0.0)
                } else {
                    0.0
                };
                let mean = means[j];
                variances[j] = second + unstored * mean * mean - (first - unstored * mean).powi(2);
            }
        }
        let moments = |j: usize| Moments {
            mean: means[j],
            variance: Some(variances[j]).filter(|&variance| variance > CONSTANT * squares[j]),
        };
        Ok(features.map(moments).collect())
    }
}

impl Shard<'_> {
    /// These rows' part of each unknown's mean of its column's entries, or of their squares.
    fn weighted_sums(&self, gather: Gather) -> Vec<f64> {
        self.pass(&[], gather, 0, &|tile| {
            tile.scores.fill(1.0);
            self.weigh(tile.rows, tile.scores);
        })
    }

    /// Four sums over each feature's stored values: of 1, and weighted, of 1, `x − mean` and its square.
    fn deviations(&self, means: &[f64]) -> Vec<f64> {
        self.sum_by_column(|j, x, share| {
            let deviation = x - means[j];
            [1.0, share, share * deviation, share * deviation * deviation]
        })
    }

    /// Four weighted sums over each column's stored values: of 1; of 1 where the value is not the column's zero; and where it
    /// is above the mean, of 1 and of its excess.
    fn upper_parts(&self, moments: &[Moments], zeros: &[f64]) -> Vec<f64> {
        self.sum_by_column(|j, x, share| {
            let excess = (x - moments[j].mean).max(0.0);
            [
                1.0,
                f64::from(x != zeros[j]),
                f64::from(excess > 0.0),
                excess,
            ]
            .map(|term| share * term)
        })
    }

    /// For each feature, the sums of some `terms` of its column, a stored value and the row's share of the mean.
    fn sum_by_column(&self, terms: impl Fn(usize, f64, f64) -> [f64; 4]) -> Vec<f64> {
        let mut sums = vec![[0.0; 4]; self.layout().features];
        for row in 0..self.rows() {
            let share = self.share(row);
            self.design.for_each(row, |j, x| {
                for (sum, term) in sums[j].iter_mut().zip(terms(j, x, share)) {
                    *sum += term;
                }
            });
        }
        self.info.rows_read.add(self.rows());
        sums.into_flattened()
    }
}
