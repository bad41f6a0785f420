//! How each column's values spread, by the rows' weights.

use super::definition::Risk;
use super::shard::{Gather, Shard, Tile};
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
        Ok(self
            .moments()?
            .iter()
            .map(|column| column.variance.map(f64::sqrt))
            .collect())
    }

    /// It takes one more pass than the deviations alone.
    pub fn spreads(&self) -> Result<Vec<Spread>> {
        /// Rounding stays below this share of a variance.
        const ROUNDING: f64 = 1e-6;
        let (moments, centre) = (self.moments()?, self.info().centre.as_deref());
        let zeros =
            Vec::from_iter((0..moments.len()).map(|j| centre.map_or(0.0, |centre| -centre[j])));
        let sums = self
            .summed()?
            .sum(&|shard| shard.upper_parts(&moments, &zeros))?;
        let spread = |(j, &[stored, non_zero, above, excess]): (usize, &[f64; 4])| {
            let Moments { mean, variance } = moments[j];
            // The rows that store no value have a 0.
            let unstored = if mean < 0.0 {
                (1.0 - stored).max(0.0)
            } else {
                0.0
            };
            let (above, excess) = (above + unstored, excess - unstored * mean);
            // By the Cauchy-Schwarz inequality, the mean excess reaches its bound only with two values.
            let balance = above * (1.0 - above);
            let has_two_values = |variance: &f64| {
                balance > 0.0 && excess * excess >= (1.0 - ROUNDING) * balance * variance
            };
            let root_mean_square = variance.unwrap_or(0.0).sqrt().hypot(mean - zeros[j]);
            Spread {
                deviation: variance.map(f64::sqrt),
                step: variance
                    .filter(has_two_values)
                    .map(|variance| (variance / balance).sqrt()),
                non_zero_size: Some(root_mean_square / non_zero.sqrt())
                    .filter(|size| size.is_normal()),
                is_mostly_zero: non_zero < 0.5 - ROUNDING,
            }
        };
        Ok(sums.as_chunks().0.iter().enumerate().map(spread).collect())
    }

    fn moments(&self) -> Result<Vec<Moments>> {
        /// Below this share of the mean square, a variance has lost too many digits, and is summed about its mean instead.
        const CANCELLED: f64 = 1e-6;
        let moment = |gather: Gather| {
            self.summed()?.sum(&|shard| {
                shard.pass(&[], gather, 0, &|Tile { rows, scores, .. }| {
                    scores.fill(1.0);
                    shard.weigh(rows, scores);
                })
            })
        };
        let (means, squares) = (moment(Gather::Entries)?, moment(Gather::Squares)?);
        if !vector::all_finite(&squares) {
            return Err(self.blame(&squares));
        }
        let layout = self.layout();
        let of_features =
            |sums: &[f64]| Vec::from_iter((0..layout.features).map(|j| sums[layout.unknown(j, 0)]));
        let (means, squares) = (of_features(&means), of_features(&squares));
        let mut variances: Vec<f64> = means
            .iter()
            .zip(&squares)
            .map(|(mean, square)| square - mean * mean)
            .collect();
        if variances
            .iter()
            .zip(&squares)
            .any(|(variance, square)| *variance < CANCELLED * square)
        {
            let sums = self.summed()?.sum(&|shard| shard.deviations(&means))?;
            for ((variance, mean), &[rows, weight, first, second]) in
                variances.iter_mut().zip(&means).zip(sums.as_chunks().0)
            {
                // The rows that store no value have a 0.
                let rest = if rows < self.shape().rows as f64 {
                    (1.0 - weight).max(0.0)
                } else {
                    0.0
                };
                *variance = second + rest * mean * mean - (first - rest * mean).powi(2);
            }
        }
        let moments = |j: usize| Moments {
            mean: means[j],
            variance: Some(variances[j]).filter(|&variance| variance > CONSTANT * squares[j]),
        };
        Ok((0..means.len()).map(moments).collect())
    }
}

impl Shard<'_> {
    /// Four weighted sums over each column's stored values: of 1; of 1 where the value is not the column's zero; and where it
    /// is above the mean, of 1 and of its excess.
    fn upper_parts(&self, moments: &[Moments], zeros: &[f64]) -> Vec<f64> {
        let mut sums = vec![[0.0; 4]; moments.len()];
        for row in 0..self.rows() {
            let share = self.share(row);
            self.design.for_each(row, |j, x| {
                let excess = (x - moments[j].mean).max(0.0);
                let terms = [
                    1.0,
                    f64::from(x != zeros[j]),
                    f64::from(excess > 0.0),
                    excess,
                ];
                for (sum, term) in sums[j].iter_mut().zip(terms) {
                    *sum += share * term;
                }
            });
        }
        self.info.rows_read.add(self.rows());
        sums.into_flattened()
    }
}
