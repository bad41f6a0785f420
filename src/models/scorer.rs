use nalgebra::DMatrix;

use super::linear::{Linear, finite, unusable, wrong_width};
use crate::inputs::Features;
use crate::kernel::{Design, Precision, Real, vector};
use crate::losses::{CrossEntropy, LinkFunction, ScaledCrossEntropy, Softmax};
use crate::outcomes::{Error, Report, Result, Termination, ensure, fail, limits};

/// The part of a fitted model that turns rows into scores. A [`Model`](crate::Model) adds the class labels.
///
/// The example of [`BinaryClassifier`](crate::BinaryClassifier) implements it.
pub trait Scorer: Send + Sync {
    /// `f32` or `f64`.
    type Scalar: Real;

    /// A row of scores for each row of `x`: either one, which is positive for the event, or one for
    /// each class, of which the largest wins.
    ///
    /// # Errors
    /// If `x` has the wrong width or an unusable value.
    fn scores(&self, x: &Features<'_, Self::Scalar>) -> Result<DMatrix<Self::Scalar>>;

    /// For a scorer that is [`LogOdds`](crate::LogOdds): the log-odds, or each class's log-probability up to a constant
    /// for the row. By default these are the scores.
    ///
    /// # Errors
    /// As for [`scores`](Self::scores).
    fn logits(&self, x: &Features<'_, Self::Scalar>) -> Result<DMatrix<Self::Scalar>> {
        self.scores(x)
    }

    /// How the fit went, if the scorer keeps that.
    fn report(&self) -> Option<&Report> {
        None
    }

    /// The same scores as a [`Linear`], if they are linear. An [`Ensemble`](crate::Ensemble) then scores all members in one product.
    fn to_linear(&self) -> Option<Linear<Self::Scalar>> {
        None
    }

    /// Whether `logits` is known to be the default, so that the linear scores can stand for it too.
    #[doc(hidden)]
    fn logits_are_scores(&self) -> bool {
        false
    }

    /// Whether it is known to be [`LogOdds`](crate::LogOdds), for a call that takes any scorer.
    #[doc(hidden)]
    fn has_log_odds(&self) -> bool {
        false
    }

    /// The logits as they would be had the classes kept their own shares.
    #[doc(hidden)]
    fn unbalanced_logits(&self, _: &Features<'_, Self::Scalar>) -> Result<DMatrix<Self::Scalar>> {
        Err(not_balanced())
    }

    /// Whether it sees to the offsets of the rows itself. If not, the model adds them to its scores.
    #[doc(hidden)]
    fn adds_offsets(&self) -> bool {
        false
    }

    /// The single score of the other class, if that is this one's negative.
    #[doc(hidden)]
    fn reversed(&self) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// A single score stands for the event above this link's median.
    #[doc(hidden)]
    fn link(&self) -> LinkFunction {
        LinkFunction::Logit
    }
}

/// Whether a marker is one of the losses whose scores are known to be log-odds.
pub(super) fn gives_probabilities<F>() -> bool {
    [
        typeid::of::<CrossEntropy>(),
        typeid::of::<ScaledCrossEntropy>(),
        typeid::of::<Softmax>(),
    ]
    .contains(&typeid::of::<F>())
}

pub(crate) fn not_balanced() -> Error {
    fail!(
        Unsupported,
        "this model has no record that its classes were balanced: use `probabilities`"
    )
}

/// Adds the offsets that some rows have, if any, to their scores.
pub(super) fn add_offsets<T: Real>(scores: &mut DMatrix<T>, x: &Features<'_, T>) -> Result<()> {
    let Some(offsets) = &x.offsets else {
        return Ok(());
    };
    ensure!(
        offsets.len() == scores.len(),
        Shape,
        "each row has {} offsets, but this model needs {}: one for each score",
        offsets.len() / x.rows().max(1),
        scores.ncols()
    );
    for (score, offset) in scores.iter_mut().zip(offsets.iter()) {
        *score = finite(score.to_f64() + offset);
    }
    Ok(())
}

/// Subtracts from each column of logits what balancing has added to it.
pub(super) fn unbalance<T: Real>(mut logits: DMatrix<T>, report: &Report) -> Result<DMatrix<T>> {
    let shifts = report
        .balancing_shifts(logits.ncols())
        .ok_or_else(not_balanced)?;
    for (mut column, shift) in logits.column_iter_mut().zip(shifts) {
        column.apply(|logit| *logit = finite(logit.to_f64() - shift));
    }
    Ok(logits)
}

/// The scores of all rows, one output after the other.
fn product<T: Real>(
    design: &Design<'_>,
    coefficients: &[T],
    intercepts: &[f64],
) -> Result<Vec<f64>> {
    let (rows, outputs) = (design.rows(), intercepts.len());
    ensure!(
        rows.saturating_mul(outputs) <= limits::SCORES,
        TooLarge,
        "{rows} rows of {outputs} scores are past the limit of {}: predict in batches",
        limits::SCORES
    );
    // The kernels take `f64` coefficients, and converting them all may cost far more than a few sparse rows do.
    let mut scores = if T::SINGLE
        && design.is_sparse()
        && rows * (design.row_length() + 1) < design.features()
    {
        entry_by_entry(design, coefficients, outputs)
    } else {
        design.scores(&T::erase(coefficients).widen(), outputs, Precision::Fast)
    };
    for (plane, intercept) in scores.chunks_exact_mut(rows.max(1)).zip(intercepts) {
        plane.iter_mut().for_each(|score| *score += intercept);
    }
    let largest = if design.is_single() {
        f64::from(f32::MAX)
    } else {
        f64::MAX
    };
    match vector::all_within(&scores, largest) {
        true => Ok(scores),
        false => Err(unusable(
            design,
            scores
                .iter()
                .position(|score| !vector::all_within(&[*score], largest))
                .unwrap_or(0)
                % rows,
        )),
    }
}

fn entry_by_entry<T: Real>(design: &Design<'_>, coefficients: &[T], outputs: usize) -> Vec<f64> {
    let mut scores = vec![0.0; design.rows() * outputs];
    for row in 0..design.rows() {
        design.for_each(row, |j, x| {
            let own = scores[row..].iter_mut().step_by(design.rows());
            own.zip(&coefficients[j * outputs..])
                .for_each(|(score, &w)| *score += x * w.to_f64());
        });
    }
    scores
}

impl<T: Real, F> Scorer for Linear<T, F> {
    type Scalar = T;

    fn scores(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        if x.columns() != self.coefficients.ncols() {
            return Err(wrong_width(x.columns(), self.coefficients.ncols()));
        }
        let scores = product(
            &x.design,
            self.coefficients.as_slice(),
            &T::erase(self.intercepts.as_slice()).widen(),
        )?;
        let mut scores = DMatrix::from_vec(x.rows(), self.intercepts.len(), T::narrow(scores));
        add_offsets(&mut scores, x)?;
        Ok(scores)
    }

    fn logits(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        self.scores(x).map(|scores| self.log_odds(scores))
    }

    fn unbalanced_logits(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        unbalance(self.logits(x)?, &self.report)
    }

    fn adds_offsets(&self) -> bool {
        true
    }

    fn reversed(&self) -> Option<Self> {
        if self.link == LinkFunction::Cloglog {
            return None;
        }
        let mut report = self.report.clone();
        report.class_factors = report
            .class_factors
            .map(|factors| factors.iter().rev().copied().collect());
        let negative = |w: T| T::zero() - w;
        Some(
            Self::of(
                self.coefficients.map(negative),
                self.intercepts.map(negative),
                report,
            )
            .with_link(self.link),
        )
    }

    fn logits_are_scores(&self) -> bool {
        self.link == LinkFunction::Logit
    }

    fn has_log_odds(&self) -> bool {
        gives_probabilities::<F>() || self.link != LinkFunction::Logit
    }

    fn link(&self) -> LinkFunction {
        self.link
    }

    fn report(&self) -> Option<&Report> {
        Some(&self.report)
    }

    fn to_linear(&self) -> Option<Linear<T>> {
        let copy = Linear::of(
            self.coefficients.clone(),
            self.intercepts.clone(),
            Report::new(Termination::Given),
        );
        Some(copy.with_link(self.link))
    }
}
