//! Fitted models. They are plain data, with nothing of the optimizer left in them.

mod classifier;
mod coupling;
mod ensemble;
mod linear;

use nalgebra::DMatrix;

pub use classifier::{LogisticModel, Model, SoftmaxModel};
pub use ensemble::Ensemble;
pub(crate) use ensemble::{Decoder, pairs};
pub use linear::Linear;
pub(crate) use linear::{softplus, wrong_width};

use crate::base::{Real, Report, Result};
use crate::data::Features;

/// The part of a fitted model that turns rows into scores. A [`Model`] adds the class labels.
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

    /// The same scores as a [`Linear`], if they are linear. An [`Ensemble`] then scores all members in one product.
    fn to_linear(&self) -> Option<Linear<Self::Scalar>> {
        None
    }
}
