//! Each learner's calls for a path and for tuning, on a matrix.

use super::{Criterion, Folds, Grid, Path, Tuned};
use crate::inputs::{AsFeatures, Dataset, Label};
use crate::kernel::Real;
use crate::learners::{
    Additive, Conditional, LinearClassifier, Multilabel, OneVsAll, OneVsOne, Ordinal, OutputCodes,
};
use crate::losses::Loss;
use crate::models::{Ensemble, Linear, Model, MultilabelModel, OrdinalModel};
use crate::outcomes::Result;

impl<F: Loss> LinearClassifier<F> {
    /// Fits a model for each penalty of a grid, each starting from what the ones before predict. See [`Path`].
    ///
    /// An automatic grid with an L1 part knows its first solution, and starts there in place of any `start`.
    ///
    /// If an observer stops it, the path ends with the model that was being fitted, whose report says how far it came.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), with the penalty in front; or if the grid is invalid.
    pub fn path<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
    ) -> Result<Path<Model<L, Linear<T, F>>>> {
        self.pose(data)?.path(grid)
    }

    /// Chooses the penalty by the cross-validated loss, with the folds in parallel. See [`Tuned`].
    ///
    /// The grid is made from all rows. An automatic [`Grid`] is searched, and its folds are solved only as far as the choice needs. On
    /// any other, they stop at your `tolerance`, or else at a gap of `1e-6`.
    ///
    /// Of penalties that tie, the strongest wins. Each fold standardises with its own training rows. With `balanced`, each fold
    /// balances its own training rows, and the held-out rows keep the weights that balance all rows.
    ///
    /// # Errors
    /// As for [`path`](Self::path) and [`Folds::split`], or if an observer stops it.
    pub fn tune<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        self.tune_by(data, grid, folds, Criterion::Loss)
    }

    /// The same as [`tune`](Self::tune), by another criterion.
    ///
    /// # Errors
    /// Also for [`Criterion::OneMinusAuc`] unless each fold tests rows of both of two classes.
    pub fn tune_by<T: Real, L: Label>(
        &self,
        data: &Dataset<'_, T, L>,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<Model<L, Linear<T, F>>>> {
        self.pose(data)?.tune(data, grid, folds, criterion)
    }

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
        self.pose(data)?.fit_tuned(data)
    }
}

/// The same five calls for another learner. It names the generics beside the scalar `T`, the type of a row's label, the model,
/// and any further argument that comes with the rows. The docs are those of `fit_tuned`.
macro_rules! tuning_calls {
    ($(#[$docs:meta])* [$($generics:tt)*] $label:ty => $model:ty $(, $also:ident: $also_type:ty)?) => {
        /// Fits a model for each penalty of a grid, as [`LinearClassifier::path`] does. Its example shows it in use.
        ///
        /// # Errors
        /// As for that, and for [`fit_with`](Self::fit_with).
        pub fn path<T: Real, $($generics)*>(
            &self,
            data: &Dataset<'_, T, $label>,
            $($also: $also_type,)?
            grid: &Grid,
        ) -> Result<Path<$model>> {
            self.pose(data $(, $also)?)?.path(grid)
        }

        /// Chooses the penalty by the cross-validated loss, as [`LinearClassifier::tune`] does. The example of
        /// [`fit_tuned`](Self::fit_tuned) shows it in use.
        ///
        /// # Errors
        /// As for that, and for [`fit_with`](Self::fit_with).
        pub fn tune<T: Real, $($generics)*>(
            &self,
            data: &Dataset<'_, T, $label>,
            $($also: $also_type,)?
            grid: &Grid,
            folds: &Folds,
        ) -> Result<Tuned<$model>> {
            self.tune_by(data, $($also,)? grid, folds, Criterion::Loss)
        }

        /// The same as [`tune`](Self::tune), by another criterion.
        ///
        /// # Errors
        /// Also if the model or the classes do not allow that.
        pub fn tune_by<T: Real, $($generics)*>(
            &self,
            data: &Dataset<'_, T, $label>,
            $($also: $also_type,)?
            grid: &Grid,
            folds: &Folds,
            criterion: Criterion,
        ) -> Result<Tuned<$model>> {
            self.pose(data $(, $also)?)?.tune(data, grid, folds, criterion)
        }

        /// Fits a model with the ridge penalty that predicts held-out rows best, as [`LinearClassifier::fit_tuned`] does.
        ///
        $(#[$docs])*
        ///
        /// # Errors
        /// As for [`tune`](Self::tune).
        pub fn fit_tuned<T: Real, X: AsFeatures<Scalar = T> + ?Sized, $($generics)*>(
            &self,
            x: &X,
            y: &[$label],
            $($also: $also_type,)?
        ) -> Result<$model> {
            self.fit_tuned_with(&Dataset::new(x, y)? $(, $also)?)
        }

        /// The same as [`fit_tuned`](Self::fit_tuned), for a [`Dataset`].
        ///
        /// # Errors
        /// As for [`tune`](Self::tune).
        pub fn fit_tuned_with<T: Real, $($generics)*>(
            &self,
            data: &Dataset<'_, T, $label>,
            $($also: $also_type,)?
        ) -> Result<$model> {
            self.pose(data $(, $also)?)?.fit_tuned(data)
        }
    };
}

impl<F: Loss> OneVsAll<LinearClassifier<F>> {
    tuning_calls! {
        /// All members share the penalty.
        ///
        /// ```
        /// use logitron::{Dataset, Folds, Grid, LinearSvm, OneVsAll};
        ///
        /// let y: Vec<i32> = (0..30).map(|i| i % 3).collect();
        /// let x: Vec<[f64; 2]> = (0..30).map(|i| [i % 3 % 2 * 4 + i % 5, i % 3 / 2 * 4 + i % 4].map(f64::from)).collect();
        /// let learner = OneVsAll::new(LinearSvm::new());
        /// assert_eq!(learner.fit_tuned(&x, &y)?.predict(&[[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]])?, [0, 1, 2]);
        /// println!("{}", learner.tune(&Dataset::new(&x, &y)?, &Grid::lasso(), &Folds::stratified(3))?);
        /// # Ok::<(), logitron::Error>(())
        /// ```
        [L: Label] L => Model<L, Ensemble<Linear<T, F>>>
    }
}

impl<F: Loss> OneVsOne<LinearClassifier<F>> {
    tuning_calls! {
        /// All members share the penalty.
        ///
        /// ```
        /// use logitron::{Dataset, Folds, Grid, LogisticRegression, OneVsOne};
        ///
        /// let y: Vec<i32> = (0..30).map(|i| i % 3).collect();
        /// let x: Vec<[f64; 2]> = (0..30).map(|i| [i % 3 % 2 * 4 + i % 5, i % 3 / 2 * 4 + i % 4].map(f64::from)).collect();
        /// let learner = OneVsOne::new(LogisticRegression::new());
        /// assert_eq!(learner.fit_tuned(&x, &y)?.predict(&[[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]])?, [0, 1, 2]);
        /// println!("{}", learner.tune(&Dataset::new(&x, &y)?, &Grid::lasso(), &Folds::stratified(3))?);
        /// # Ok::<(), logitron::Error>(())
        /// ```
        [L: Label] L => Model<L, Ensemble<Linear<T, F>>>
    }
}

impl<F: Loss> OutputCodes<LinearClassifier<F>> {
    tuning_calls! {
        /// All members share the penalty.
        ///
        /// ```
        /// use logitron::{Dataset, Folds, Grid, LogisticRegression, OutputCodes};
        ///
        /// let y: Vec<i32> = (0..30).map(|i| i % 3).collect();
        /// let x: Vec<[f64; 2]> = (0..30).map(|i| [i % 3 % 2 * 4 + i % 5, i % 3 / 2 * 4 + i % 4].map(f64::from)).collect();
        /// let learner = OutputCodes::new(LogisticRegression::new());
        /// assert_eq!(learner.fit_tuned(&x, &y)?.predict(&[[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]])?, [0, 1, 2]);
        /// println!("{}", learner.tune(&Dataset::new(&x, &y)?, &Grid::lasso(), &Folds::stratified(3))?);
        /// # Ok::<(), logitron::Error>(())
        /// ```
        [L: Label] L => Model<L, Ensemble<Linear<T, F>>>
    }
}

impl<F: Loss> Multilabel<LinearClassifier<F>> {
    tuning_calls! {
        /// All labels share the penalty. Stratified folds share out each row's rarest label.
        ///
        /// ```
        /// use logitron::{Dataset, Folds, Grid, LogisticRegression, Multilabel};
        ///
        /// let x: Vec<[f64; 2]> = (0..40).map(|i| [i % 2, i / 2 % 2].map(f64::from)).collect();
        /// let tags: Vec<Vec<&str>> = (0..40).map(|i| [&[][..], &["a"], &["b"], &["a", "b"]][i % 4].to_vec()).collect();
        /// let learner = Multilabel::new(LogisticRegression::new());
        /// assert_eq!(learner.fit_tuned(&x, &tags)?.predict(&x)?, tags);
        /// println!("{}", learner.tune(&Dataset::new(&x, &tags)?, &Grid::l1([0.1, 0.01]), &Folds::stratified(3))?);
        /// # Ok::<(), logitron::Error>(())
        /// ```
        [L: Label, Y: Label + AsRef<[L]>] Y => MultilabelModel<L, Linear<T, F>>
    }
}

impl<L: Label> Ordinal<L> {
    tuning_calls! {
        /// ```
        /// use logitron::{Dataset, Folds, Grid, LogisticRegression, Ordinal};
        ///
        /// let price: Vec<[f64; 1]> = (0..60).map(|i| [f64::from(i)]).collect();
        /// let stars: Vec<i32> = (0..60).map(|i| 1 + (i + i * i % 23) / 28).collect();
        /// let learner = Ordinal::new(LogisticRegression::new());
        /// assert_eq!(learner.fit_tuned(&price, &stars)?.predict(&[[0.0], [70.0]])?, [1, 3]);
        /// println!("{}", learner.tune(&Dataset::new(&price, &stars)?, &Grid::lasso(), &Folds::stratified(3))?);
        /// # Ok::<(), logitron::Error>(())
        /// ```
        [] L => OrdinalModel<L, T>
    }
}

impl Conditional {
    tuning_calls! {
        /// Folds keep each stratum whole, and share out the counts of [`stratum_weights`](Self::stratum_weights).
        ///
        /// ```
        /// use logitron::{Conditional, Dataset, Folds, Grid, LogisticRegression};
        ///
        /// // In three pairs of four the case is exposed, and in the fourth the control.
        /// let (ill, pair): (Vec<bool>, Vec<i32>) = (0..80).map(|i| (i % 2 == 0, i / 2)).unzip();
        /// let exposed: Vec<[f64; 1]> = (0..80).map(|i| [f64::from((i % 2 == 0) == (i % 8 < 6))]).collect();
        /// let learner = Conditional::new(LogisticRegression::new());
        /// assert!(learner.fit_tuned(&exposed, &ill, &pair)?.coefficients()[0] > 0.5);
        /// println!("{}", learner.tune(&Dataset::new(&exposed, &ill)?, &pair, &Grid::lasso(), &Folds::stratified(4))?);
        /// # Ok::<(), logitron::Error>(())
        /// ```
        [L: Label, G: Ord] L => Model<L, Linear<T>>, strata: &[G]
    }
}
