//! Successes out of trials, as a soft target whose weight is its number of trials.

use num_traits::ToPrimitive;

use super::AsFeatures;
use super::dataset::Dataset;
use super::labels::Label;
use crate::kernel::Real;
use crate::outcomes::{Result, ensure, fail};

/// What the likelihood of grouped rows has beyond that of their single trials.
#[derive(Clone, Copy)]
pub(crate) struct Grouped {
    /// The number of rows that have trials, each as often as its weight says.
    pub rows: f64,
    /// The sum of the logarithms of their binomial coefficients.
    pub orderings: f64,
}

impl<'a, T: Real> Dataset<'a, T, bool> {
    /// Features, and for each row a number of successes out of a number of trials. A success has the class `true`.
    ///
    /// A fit is that of the single trials. The deviance, the residuals and the log-likelihood are those of the grouped rows, as
    /// in R. Any [`weights`](Self::weights) count copies of whole rows.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::trials(&[[0.0], [1.0]], &[10, 30], &[40, 40])?;
    /// assert!((LogisticRegression::new().fit_with(&data)?.coefficients()[0] - 9.0_f64.ln()).abs() < 1e-4);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless each row has two whole numbers, with from none to all of its trials as successes.
    pub fn trials<X: AsFeatures<Scalar = T> + ?Sized, C: ToPrimitive>(
        x: &'a X,
        successes: &[C],
        trials: &[C],
    ) -> Result<Self> {
        let (given, needed) = (trials.len(), successes.len());
        ensure!(
            given == needed,
            Shape,
            "there are {needed} counts of successes but {given} of trials: give both for each row"
        );
        let count = |count: &C| count.to_f64().unwrap_or(f64::NAN);
        let counts: Vec<[f64; 2]> = successes
            .iter()
            .zip(trials)
            .map(|(successes, trials)| [successes, trials].map(count))
            .collect();
        counts
            .iter()
            .enumerate()
            .try_for_each(|(row, &counts)| check_counts(row, counts))?;
        let labels: Vec<bool> = counts
            .iter()
            .map(|[successes, trials]| 2.0 * successes > *trials)
            .collect();
        Ok(Self::of(x.as_features()?, labels.into())?.with_counts(&counts, [false, true]))
    }
}

impl<T: Real, L: Label> Dataset<'_, T, L> {
    /// Takes each row's checked successes and trials, and the classes of a failure and a success.
    pub(crate) fn with_counts(mut self, counts: &[[f64; 2]], classes: [L; 2]) -> Self {
        let shares: Vec<T> = counts
            .iter()
            .map(|[successes, trials]| T::of(successes / trials.max(1.0)))
            .collect();
        self.soft = Some((shares.into(), classes));
        self.trials = Some(Vec::from_iter(counts.iter().map(|[_, trials]| T::of(*trials))).into());
        self
    }

    /// A row's number of trials, which is 1 for a label or a soft target.
    pub(crate) fn trials_of(&self, row: usize) -> f64 {
        self.trials
            .as_ref()
            .map_or(1.0, |trials| trials[self.stored(row)].to_f64())
    }

    /// The weights must have been checked.
    pub(crate) fn grouped(&self) -> Option<Grouped> {
        let ((shares, _), mut all) = (
            self.soft.as_ref().filter(|_| self.trials.is_some())?,
            Grouped {
                rows: 0.0,
                orderings: 0.0,
            },
        );
        for row in (0..self.rows()).filter(|&row| self.trials_of(row) > 0.0) {
            let trials = self.trials_of(row);
            let successes = (trials * shares[self.stored(row)].to_f64()).round();
            let [whole, some, rest] =
                [trials, successes, trials - successes].map(|count| libm::lgamma(count + 1.0));
            all.rows += self.count(row);
            all.orderings += self.count(row) * (whole - some - rest);
        }
        Some(all)
    }
}

pub(crate) fn check_counts(row: usize, [successes, trials]: [f64; 2]) -> Result<()> {
    if successes.fract() == 0.0 && trials.fract() == 0.0 && (0.0..=trials).contains(&successes) {
        return Ok(());
    }
    let cause = "are not two whole numbers, from none to all. The response counts the successes, and is no share";
    Err(fail!(
        InvalidValue,
        "row {row}: {successes} successes of {trials} trials {cause}"
    )
    .at(Some(row), None))
}
