//! What weights stand for.

use crate::outcomes::{Result, fail};

/// What a row's weight stands for. A plain fit is the same for both, but standard errors, folds and pooled levels are not.
///
/// Where you do not say, whole numbers are counts and fractions are sampling weights. Folds do not guess: they never
/// split a row unasked, and fail with the question where it matters.
///
/// ```
/// use logitron::{Dataset, LogisticRegression, Weights};
///
/// let (x, y) = ([[0.0], [0.0], [1.0], [1.0]], ["no", "yes", "no", "yes"]);
/// let data = Dataset::new(&x, &y)?.weights(&[300.0, 100.0, 100.0, 300.0]);
/// let people = LogisticRegression::new().infer(&data.clone().weights_are(Weights::Counts))?;
/// let survey = LogisticRegression::new().infer(&data.weights_are(Weights::Sampling))?;
/// assert_eq!((people.observations().round(), survey.observations().round()), (800.0, 4.0));
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Weights {
    /// A row of weight 3 is three cases that were observed, and are alike. Folds share them out.
    Counts,
    /// A row is one case, whose weight says how much it matters, as the inverse chance of being sampled does. The
    /// weights' scale means nothing, and folds keep each row whole.
    Sampling,
}

impl Weights {
    /// The reading of some weights that nobody has spoken for.
    pub(crate) fn guess(weights: impl IntoIterator<Item = f64>) -> Self {
        /// A count that folds have shared out and added up again is off by less.
        const ROUNDING: f64 = 1e-6;
        let is_count = |weight: f64| {
            weight == 0.0 || (weight > 0.5 && (weight - weight.round()).abs() <= ROUNDING)
        };
        if weights.into_iter().all(is_count) {
            Self::Counts
        } else {
            Self::Sampling
        }
    }
}

/// What some rows' own weights are like.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct RowWeights {
    pub declared: Option<Weights>,
    /// What they stand for, if there are any.
    pub kind: Option<Weights>,
    pub total: f64,
    pub heaviest: f64,
}

pub(crate) fn check_weight(row: usize, weight: f64) -> Result<f64> {
    let error = match weight {
        0.0..f64::INFINITY => return Ok(weight),
        ..0.0 => fail!(
            InvalidValue,
            "row {row}: the weight {weight} is negative. Weights must be 0 or more"
        ),
        _ => fail!(
            InvalidValue,
            "row {row}: {weight} is not a usable weight. Weights must be finite"
        ),
    };
    Err(error.at(Some(row), None))
}
