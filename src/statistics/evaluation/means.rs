//! Weighted means over the tested rows, with their variances.

use std::collections::BTreeMap;

use super::tested::Tested;

#[derive(Clone, Copy)]
pub(super) struct Mean {
    pub value: f64,
    /// `None` with a single case.
    pub variance: Option<f64>,
}

/// The outcomes that one mean is over.
#[derive(Clone, Copy, Default)]
struct Side {
    weight: f64,
    outcomes: f64,
    mean: f64,
}

impl Tested {
    /// The mean of a value for each outcome.
    pub(super) fn mean(&self, values: &[f64]) -> Mean {
        self.mean_by_side::<1>(values, |_| 0)
    }

    /// The mean on the first side, with the variance of the sum of all sides' means. Each class is on some side.
    ///
    /// A count is so many cases, and a sampling weight is one. The deviations within a cluster are added up before they are squared.
    pub(super) fn mean_by_side<const SIDES: usize>(
        &self,
        values: &[f64],
        side_of: impl Fn(usize) -> usize,
    ) -> Mean {
        let mut sides = [Side::default(); SIDES];
        for outcome in &self.outcomes {
            let side = &mut sides[side_of(outcome.class)];
            side.weight += outcome.weight;
            side.outcomes += 1.0;
        }
        for (outcome, value) in self.outcomes.iter().zip(values) {
            let side = &mut sides[side_of(outcome.class)];
            side.mean += outcome.weight / side.weight * value;
        }

        let cases = |side: &Side| {
            if self.is_sampled {
                side.outcomes
            } else {
                side.weight
            }
        };
        let deviations = self.outcomes.iter().zip(values).map(|(outcome, value)| {
            let side = &sides[side_of(outcome.class)];
            (outcome.weight / side.weight, value - side.mean, cases(side))
        });
        let variance = match &self.clusters {
            Some(clusters) => clustered(
                clusters,
                deviations.map(|(share, deviation, _)| share * deviation),
            ),
            None if self.is_sampled => Some(
                deviations
                    .map(|(share, deviation, cases)| {
                        (share * deviation).powi(2) * cases / (cases - 1.0)
                    })
                    .sum(),
            ),
            None => Some(
                deviations
                    .map(|(share, deviation, cases)| share * deviation.powi(2) / (cases - 1.0))
                    .sum(),
            ),
        };
        Mean {
            value: sides[0].mean,
            variance: variance.filter(|_| sides.iter().all(|side| cases(side) > 1.0)),
        }
    }
}

/// The variance of the sum of some `parts`, each of which is in a cluster. One cluster shows none.
fn clustered(clusters: &[usize], parts: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sums = BTreeMap::<usize, f64>::new();
    for (&cluster, part) in clusters.iter().zip(parts) {
        *sums.entry(cluster).or_default() += part;
    }
    let count = sums.len() as f64;
    (count > 1.0).then(|| sums.values().map(|sum| sum * sum).sum::<f64>() * count / (count - 1.0))
}
