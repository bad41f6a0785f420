use nalgebra::DMatrix;

use super::classifier::Model;
use super::linear::{Linear, finite};
use super::probabilities::normalize;
use super::scorer::{Scorer, unbalance};
use crate::inputs::{AsFeatures, Features};
use crate::kernel::Real;
use crate::losses::{Band, LinkFunction, LogOdds};
use crate::outcomes::{Report, Result, ensure, fail, limits};

/// What [`Ordinal`](crate::Ordinal) fits, for labels `L`.
///
/// Like any model's, its `classes` are sorted, and its `probabilities` have a column for each of those. [`order`](Self::order)
/// has them from low to high, and [`probability_of`](Model::probability_of) takes one by name. It predicts the likeliest class, and its `scores` are the classes' log-probabilities.
///
/// ```
/// use logitron::{LogisticRegression, Ordinal};
///
/// let (dose, pain) = ([[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]], ["severe", "mild", "severe", "none", "mild", "none"]);
/// let model = Ordinal::new(LogisticRegression::new()).order(["none", "mild", "severe"]).fit(&dose, &pain)?;
/// assert!(model.classes() == ["mild", "none", "severe"] && model.order() == [&"none", &"mild", &"severe"]);
/// assert!(model.coefficients()[0] < 0.0 && model.thresholds()[0] < model.thresholds()[1]);
/// assert!(model.report().gap().is_some_and(|gap| gap.is_proved()));
///
/// let with_offset = model.linear_scores(&[[2.0]])?.add_scalar(5.0);
/// assert!(model.probabilities_from_scores(&with_offset)?[(0, 2)] > 0.9);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type OrdinalModel<L, T = f64> = Model<L, Cumulative<T>>;

/// The scorer of an [`OrdinalModel`], whose example shows it in use: `P(y ≤ k) = G(θₖ − wᵀx)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cumulative<T: Real> {
    /// Its intercept is 0.
    pub(crate) linear: Linear<T>,
    pub(crate) cuts: Cuts,
}

/// What turns one linear score into the probabilities of ordered classes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cuts {
    pub link: LinkFunction,
    pub thresholds: Vec<f64>,
    /// The classes from low to high, by their places among the sorted ones.
    pub order: Vec<usize>,
}

impl Cuts {
    /// For each score, the logarithm of each sorted class's probability.
    pub fn log_probabilities(&self, scores: &[f64]) -> DMatrix<f64> {
        let mut all = DMatrix::zeros(scores.len(), self.order.len());
        for (band, &class) in Band::all(self.link, &self.thresholds)
            .iter()
            .zip(&self.order)
        {
            all.column_mut(class)
                .iter_mut()
                .zip(scores)
                .for_each(|(out, &score)| *out = (-band.loss(score).value).max(f64::MIN));
        }
        all
    }
}

impl<T: Real> Cumulative<T> {
    pub(crate) fn new(linear: Linear<T>, cuts: Cuts) -> Result<Self> {
        let Cuts {
            thresholds, order, ..
        } = &cuts;
        let mut listed = order.clone();
        listed.sort_unstable();
        ensure!(
            linear.intercepts().len() == 1
                && !thresholds.is_empty()
                && listed.into_iter().eq(0..=thresholds.len()),
            Shape,
            "an ordinal model has one score, lists each class once, and has a threshold between each two"
        );
        ensure!(
            thresholds.iter().all(|threshold| threshold.is_finite())
                && thresholds.is_sorted_by(|a, b| a < b),
            Numerical,
            "the thresholds do not rise: merge a class of next to no weight with its neighbour"
        );
        Ok(Self { linear, cuts })
    }

    fn log_probabilities(&self, scores: &DMatrix<T>) -> Result<DMatrix<T>> {
        let (rows, classes) = (scores.nrows(), self.cuts.order.len());
        ensure!(
            rows.saturating_mul(classes) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {classes} scores are past the limit of {}: predict in batches",
            limits::SCORES
        );
        Ok(self
            .cuts
            .log_probabilities(&T::erase(scores.as_slice()).widen())
            .map(finite))
    }
}

impl<T: Real> Scorer for Cumulative<T> {
    type Scalar = T;

    fn scores(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        self.log_probabilities(&self.linear.scores(x)?)
    }

    fn unbalanced_logits(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        unbalance(self.scores(x)?, &self.linear.report)
    }

    fn has_log_odds(&self) -> bool {
        true
    }

    fn adds_offsets(&self) -> bool {
        true
    }

    fn report(&self) -> Option<&Report> {
        Some(&self.linear.report)
    }
}

impl<T: Real> LogOdds for Cumulative<T> {}

impl<T: Real, L: Clone> OrdinalModel<L, T> {
    /// One row, with a column for each feature. A positive one favours the higher classes.
    pub fn coefficients(&self) -> &DMatrix<T> {
        self.scorer.linear.coefficients()
    }

    /// The rising `θₖ`, each between two classes of the [`order`](Self::order).
    pub fn thresholds(&self) -> &[f64] {
        &self.scorer.cuts.thresholds
    }

    /// The classes from low to high.
    pub fn order(&self) -> Vec<&L> {
        self.scorer
            .cuts
            .order
            .iter()
            .map(|&class| &self.classes[class])
            .collect()
    }

    /// How the fit went.
    pub fn report(&self) -> &Report {
        &self.scorer.linear.report
    }

    /// A column of each row's `wᵀx`, with any offsets that the rows have. It ranks the rows.
    ///
    /// # Errors
    /// As for [`scores`](Self::scores).
    pub fn linear_scores<X: AsFeatures<Scalar = T> + ?Sized>(&self, x: &X) -> Result<DMatrix<T>> {
        self.with_checked(&x.as_features()?, &|x| self.scorer.linear.scores(x))
    }

    /// The probabilities for given [`linear_scores`](Self::linear_scores).
    ///
    /// # Errors
    /// Unless they are one column of finite numbers.
    pub fn probabilities_from_scores(&self, scores: &DMatrix<T>) -> Result<DMatrix<T>> {
        ensure!(
            scores.ncols() == 1,
            Shape,
            "an ordinal model has one linear score to a row, not {}",
            scores.ncols()
        );
        if let Some(row) = scores.iter().position(|score| !score.is_finite()) {
            return Err(
                fail!(InvalidValue, "row {row}: a score is NaN or infinite").at(Some(row), None)
            );
        }
        Ok(normalize(&self.scorer.log_probabilities(scores)?, false))
    }
}

/// The coefficients alone, as a `start`.
impl<L, T: Real> AsRef<Linear<T>> for OrdinalModel<L, T> {
    fn as_ref(&self) -> &Linear<T> {
        &self.scorer.linear
    }
}
