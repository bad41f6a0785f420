//! A good model in one call, with no grid, folds or number to choose.

use super::{Folds, Grid, Tuned};
use crate::inputs::{AsFeatures, Dataset, Label};
use crate::kernel::Real;
use crate::learners::{LinearClassifier, Units};
use crate::losses::Loss;
use crate::models::{Linear, Model};
use crate::outcomes::Result;

impl<F: Loss + Clone> LinearClassifier<F> {
    /// Fits a model with the ridge penalty that predicts held-out rows best. No column's unit matters.
    ///
    /// It [tunes](Self::tune) on an automatic grid, by ten stratified folds, or five with over 2,000 rows. A coefficient is
    /// penalised in its column's standard deviations. Where a column has only two values their distance stands in for that,
    /// and where it is mostly zero, as a word's is, the typical size of the rest.
    ///
    /// ```
    /// let x: Vec<[f64; 2]> = (0..60).map(|i| [1e-6 * f64::from(i), 1e6 * f64::from(i * 7 % 11)]).collect();
    /// let y: Vec<bool> = (0..60).map(|i| i + i * i % 23 > 40).collect();
    /// let model = logitron::LogisticRegression::new().fit_tuned(&x, &y)?;
    /// assert_eq!(model.predict(&[[0.0, 5e6], [6e-5, 5e6]])?, [false, true]);
    /// assert!(model.report().penalty().is_some_and(|(l1, l2)| l1 == 0.0 && l2 > 0.0));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`tune`](Self::tune).
    pub fn fit_tuned<X: AsFeatures + ?Sized, L: Label>(
        &self,
        x: &X,
        y: &[L],
    ) -> Result<Model<L, Linear<X::Scalar, F>>> {
        self.fit_tuned_with(&Dataset::new(x, y)?)
    }

    /// The same for a [`Dataset`], which can carry an event, weights, offsets and names.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Weights};
    ///
    /// let (debt, loan) = ([[0.0], [0.0], [1.0], [1.0]], ["good", "bad", "good", "bad"]);
    /// let data = Dataset::new(&debt, &loan)?.event("bad").weights(&[300.0, 100.0, 100.0, 300.0]);
    /// let model = LogisticRegression::new().fit_tuned_with(&data.weights_are(Weights::Counts))?;
    /// assert!(model.coefficients()[0] > 2.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`tune`](Self::tune).
    pub fn fit_tuned_with<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
    ) -> Result<Model<L, Linear<T, F>>> {
        let mut learner = self.clone();
        learner.settings.default_units = Units::Typical;
        learner
            .tune(data, &Grid::implied(), &Folds::automatic())
            .map(Tuned::into_best)
    }
}
