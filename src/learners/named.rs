//! The linear classifiers that have a name of their own.

use super::LinearClassifier;
use crate::losses::{Cloglog, CrossEntropy, Probit, Softmax, Squared, SquaredHinge};

/// Logistic regression for two classes. [`LinearClassifier`] has its settings.
///
/// ```
/// use logitron::LogisticRegression;
///
/// let hours = [[0.5], [1.5], [2.0], [2.5], [3.5], [5.0]];
/// let passed = [false, false, true, false, true, true];
/// let model = LogisticRegression::new().l2(1e-3).fit(&hours, &passed)?;
/// assert_eq!(model.predict(&[[1.0], [4.0]])?, [false, true]);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type LogisticRegression = LinearClassifier<CrossEntropy>;

/// Probit regression, in which `P(y = 1) = Φ(s)` for the normal distribution. [`LinearClassifier`] has its settings.
///
/// ```
/// let model = logitron::ProbitRegression::new().fit(&[[0.0], [0.0], [1.0], [1.0], [1.0]], &[0, 1, 0, 1, 1])?;
/// assert!((model.probabilities(&[[1.0_f64]])?[(0, 1)] - 2.0 / 3.0).abs() < 1e-5);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type ProbitRegression = LinearClassifier<Probit>;

/// Complementary log-log regression, in which `P(y = 1) = 1 − exp(−eˢ)`. [`LinearClassifier`] has its settings.
///
/// That is the chance of an event under a hazard of `eˢ`. So coefficients are the logarithms of hazard ratios, and the
/// logarithm of each row's time at risk is an offset.
///
/// ```
/// use logitron::{CloglogRegression, Dataset};
///
/// // Half fail within a year, and three quarters within two: the hazard is the same.
/// let (x, failed, years) = ([[0.0], [0.0], [1.0], [1.0]], [false, true, false, true], [1.0, 1.0, 2.0, 2.0].map(f64::ln));
/// let data = Dataset::new(&x, &failed)?.weights(&[10.0, 10.0, 5.0, 15.0]).offsets(&years);
/// assert!(CloglogRegression::new().fit_with(&data)?.coefficients()[0].abs() < 1e-4);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type CloglogRegression = LinearClassifier<Cloglog>;

/// Multinomial logistic regression, with a row of coefficients for each class. [`LinearClassifier`] has its settings.
///
/// The intercepts sum to 0, and so does each column without an L1 penalty or bounds. With two classes it gives the
/// probabilities of [`LogisticRegression`] at the same `l1` and half the `l2`.
///
/// ```
/// let x = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
/// let model = logitron::SoftmaxRegression::new().l2(1e-3).fit(&x, &["a", "b", "c"])?;
/// assert_eq!(model.predict(&x)?, ["a", "b", "c"]);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type SoftmaxRegression = LinearClassifier<Softmax>;

/// Linear regression on labels of ±1, used as a classifier. [`LinearClassifier`] has its settings.
///
/// Where columns are aliased and there is no penalty, it returns the shortest coefficients.
///
/// ```
/// use logitron::{LeastSquares, Perceptron};
///
/// let (x, y) = ([[1.0], [2.0], [3.0], [9.0]], [0, 0, 1, 1]);
/// let rough = LeastSquares::new().fit(&x, &y)?;
/// assert_eq!(Perceptron::new().start(&rough).fit(&x, &y)?.predict(&x)?, y);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type LeastSquares = LinearClassifier<Squared>;

/// A linear support vector machine with the squared hinge. [`LinearClassifier`] has its settings.
///
/// It is the `l2` penalty that makes the margin wide, so set one.
///
/// ```
/// let model = logitron::LinearSvm::new().l2(1e-2).fit(&[[-1.0], [1.0]], &[0, 1])?;
/// assert_eq!(model.predict(&[[0.2]])?, [1]);
/// # Ok::<(), logitron::Error>(())
/// ```
pub type LinearSvm = LinearClassifier<SquaredHinge>;

impl LogisticRegression {
    /// Maximises the likelihood times Jeffreys' prior (Firth 1993), which reduces bias and is finite under separation.
    ///
    /// Sampling [`Weights`](crate::Weights) are scaled to a mean of 1. It has its own Newton iteration, and takes no penalty, bounds or optimizer.
    ///
    /// ```
    /// let model = logitron::LogisticRegression::new().firth().fit(&[[0.0], [0.0], [1.0], [1.0]], &[0, 0, 1, 1])?;
    /// assert!((model.coefficients()[0] - 25.0_f64.ln()).abs() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn firth(self) -> Self {
        self.set(|values| values.firth = true)
    }
}

impl SoftmaxRegression {
    /// The same as [`LogisticRegression::firth`], for any number of classes. It is the mean bias reduction of R's brglm2.
    ///
    /// ```
    /// // Half an observation joins each class in each cell.
    /// let model = logitron::SoftmaxRegression::new().firth().fit(&[[0.0], [0.0], [1.0]], &["a", "b", "c"])?;
    /// assert!((model.probabilities(&[[1.0_f64]])?[(0, 2)] - 1.5 / 2.5).abs() < 1e-6);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn firth(self) -> Self {
        self.set(|values| values.firth = true)
    }
}
