//! Weighted means over the tested rows, with their variances.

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
    /// A count is so many cases. Under sampling weights a row is one case, with all its trials.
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
        let (mut variance, mut of_row) = (0.0, 0.0);
        for (n, (outcome, value)) in self.outcomes.iter().zip(values).enumerate() {
            let side = &sides[side_of(outcome.class)];
            let (share, deviation) = (outcome.weight / side.weight, value - side.mean);
            if !self.is_sampled {
                variance += share * deviation.powi(2) / (cases(side) - 1.0);
                continue;
            }
            of_row += share * deviation * (cases(side) / (cases(side) - 1.0)).sqrt();
            if self
                .outcomes
                .get(n + 1)
                .is_none_or(|next| next.row != outcome.row)
            {
                variance += std::mem::take(&mut of_row).powi(2);
            }
        }
        Mean {
            value: sides[0].mean,
            variance: sides
                .iter()
                .all(|side| cases(side) > 1.0)
                .then_some(variance),
        }
    }
}
