use nalgebra::DMatrix;

use super::linear::{Linear, unusable, wrong_width};
use crate::base::{Real, Report, Result, Termination, ensure, limits};
use crate::data::Features;
use crate::kernel::{Design, Precision, vector};

/// The part of a fitted model that turns rows into scores. A [`Model`](crate::Model) adds the class labels.
///
/// The example of [`BinaryClassifier`](crate::BinaryClassifier) implements it.
pub trait Scorer: Send + Sync {
    /// `f32` or `f64`.
    type Scalar: Real;

    /// A row of scores for each row of `x`: either one, which is positive for the greater of two classes, or one for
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
}

/// The scores of all rows, one output after the other.
fn product(design: &Design<'_>, coefficients: &[f64], intercepts: &[f64]) -> Result<Vec<f64>> {
    let (rows, outputs) = (design.rows(), intercepts.len());
    ensure!(
        rows.saturating_mul(outputs) <= limits::SCORES,
        TooLarge,
        "{rows} rows of {outputs} scores are past the limit of {}: predict in batches",
        limits::SCORES
    );
    let mut scores = design.scores(coefficients, outputs, Precision::Fast);
    for (plane, intercept) in scores.chunks_exact_mut(rows.max(1)).zip(intercepts) {
        plane.iter_mut().for_each(|score| *score += intercept);
    }
    let largest = if design.is_single() { f64::from(f32::MAX) } else { f64::MAX };
    match vector::all_within(&scores, largest) {
        true => Ok(scores),
        false => Err(unusable(
            design,
            scores.iter().position(|score| !vector::all_within(&[*score], largest)).unwrap_or(0) % rows,
        )),
    }
}

impl<T: Real, F> Scorer for Linear<T, F> {
    type Scalar = T;

    fn scores(&self, x: &Features<'_, T>) -> Result<DMatrix<T>> {
        if x.columns() != self.coefficients.ncols() {
            return Err(wrong_width(x.columns(), self.coefficients.ncols()));
        }
        let scores = product(
            &x.design,
            &T::erase(self.coefficients.as_slice()).widen(),
            &T::erase(self.intercepts.as_slice()).widen(),
        )?;
        Ok(DMatrix::from_vec(x.rows(), self.intercepts.len(), T::narrow(scores)))
    }

    fn report(&self) -> Option<&Report> {
        Some(&self.report)
    }

    fn to_linear(&self) -> Option<Linear<T>> {
        Some(Linear::of(self.coefficients.clone(), self.intercepts.clone(), Report::new(Termination::Given)))
    }
}
