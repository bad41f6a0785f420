use super::block::Block;
use super::family::Family;

/// What a wrong score costs. A loss sees a block of scores and targets at a time, and never the features.
///
/// It should be convex, never negative, and have a continuous slope. [`check_loss`](crate::check_loss) tests its derivatives.
/// Scores are `f64` for data of either scalar type.
///
/// ```
/// use logitron::{Block, LinearClassifier, Loss, check_loss};
///
/// /// AdaBoost's loss, `e^(−y·s)`.
/// struct Exponential;
///
/// impl Loss for Exponential {
///     fn evaluate(&self, block: &mut Block<'_>) {
///         block.fill(|score, y| {
///             let e = (-y * score).exp();
///             (e, -y * e, e)
///         });
///     }
/// }
///
/// check_loss(&Exponential)?;
/// let model = LinearClassifier::with_loss(Exponential).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// assert_eq!(model.predict(&[[9.0]])?, [1]);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Loss: Send + Sync {
    /// Writes each row's loss, and its first and second derivatives by the score.
    fn evaluate(&self, block: &mut Block<'_>);

    /// The convex conjugate `ℓ*(a) = supₛ a·s − ℓ(s)` at a slope `a`, for `y = ±1`. It is infinite at a slope that the
    /// loss never approaches.
    ///
    /// Giving it declares that the loss is convex, and that a soft target mixes both signs as in [`Block::fill`]. Fits
    /// then end on a proved gap. By default there is none.
    ///
    /// ```
    /// use logitron::{Block, LinearClassifier, Loss};
    ///
    /// struct Exponential;
    ///
    /// impl Loss for Exponential {
    ///     fn evaluate(&self, block: &mut Block<'_>) {
    ///         block.fill(|score, y| {
    ///             let e = (-y * score).exp();
    ///             (e, -y * e, e)
    ///         });
    ///     }
    ///
    ///     fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
    ///         let e = -y * slope;
    ///         Some(if e > 0.0 { e * e.ln() - e } else if e == 0.0 { 0.0 } else { f64::INFINITY })
    ///     }
    /// }
    ///
    /// let model = LinearClassifier::with_loss(Exponential).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// assert!(model.report().gap().is_some_and(|gap| gap.is_proved()));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        let _ = (slope, y);
        None
    }

    #[doc(hidden)]
    fn family(&self) -> Family {
        Family::Unknown
    }
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<F: Loss + ?Sized> Loss for $pointer {
            fn evaluate(&self, block: &mut Block<'_>) {
                (**self).evaluate(block);
            }

            fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
                (**self).conjugate(slope, y)
            }

            fn family(&self) -> Family {
                (**self).family()
            }
        }
    )*};
}

forward!(Box<F>, std::sync::Arc<F>, &F);

/// A loss whose fitted scores are log-odds, or become so through its [`Link`](crate::Link). Its models give probabilities.
///
/// ```compile_fail
/// let model = logitron::Perceptron::new().fit(&[[0.0], [1.0]], &[0, 1]).unwrap();
/// model.probabilities(&[[0.5]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "this model's scores are not log-odds, so it has no probabilities",
    note = "use `LogisticRegression`, or calibrate the scores on held-out rows with `model.calibrated(&held_out)`"
)]
pub trait LogOdds {}
