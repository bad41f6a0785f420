use super::block::Block;
use super::distribution::LinkFunction;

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

    /// States that the loss is minus the log-likelihood under a link, times any positive constant. Fits then end on a proved
    /// gap, with no `conjugate`, and their models keep the link. Each fit tests the statement first.
    ///
    /// ```
    /// use logitron::{Block, LinearClassifier, LinkFunction, Loss};
    ///
    /// struct Deviance;
    ///
    /// impl Loss for Deviance {
    ///     fn evaluate(&self, block: &mut Block<'_>) {
    ///         block.fill(|score, y| {
    ///             let wrong = logitron::logistic(-y * score);
    ///             (-2.0 * logitron::logistic(y * score).ln(), -2.0 * y * wrong, 2.0 * wrong * (1.0 - wrong))
    ///         });
    ///     }
    ///
    ///     fn link(&self) -> Option<LinkFunction> {
    ///         Some(LinkFunction::Logit)
    ///     }
    /// }
    ///
    /// let model = LinearClassifier::with_loss(Deviance).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// assert!(model.report().gap().is_some_and(|gap| gap.is_proved()));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    fn link(&self) -> Option<LinkFunction> {
        None
    }

    /// States that each class has a score, as in softmax. The loss then has to stay the same when a constant is added to all
    /// of a row's scores. The example of [`Block::fill_multinomial`] shows it in use.
    fn is_multinomial(&self) -> bool {
        false
    }

    /// States that a loss of one score is a single parabola wherever it is curved, as the squared hinge is. That tightens
    /// the proof of its gap, and so speeds up a lasso on sparse rows. Each fit tests the statement first.
    ///
    /// ```
    /// use logitron::{CrossEntropy, Loss, SquaredHinge};
    ///
    /// assert!(SquaredHinge.is_quadratic() && !CrossEntropy.is_quadratic());
    /// ```
    fn is_quadratic(&self) -> bool {
        false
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

            fn link(&self) -> Option<LinkFunction> {
                (**self).link()
            }

            fn is_multinomial(&self) -> bool {
                (**self).is_multinomial()
            }

            fn is_quadratic(&self) -> bool {
                (**self).is_quadratic()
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
