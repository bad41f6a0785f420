//! The learners' calls for rows in shards.

use std::sync::Arc;

use super::Shards;
use super::source::pose_shards;
use super::streamed::Streamed;
use super::survey::Survey;
use super::whole::Whole;
use crate::learners::{LinearClassifier, OneVsAll, OneVsOne, OutputCodes, SoftmaxRegression};
use crate::losses::{Link, LinkFunction, Loss, Softmax};
use crate::models::{Ensemble, Linear, Model};
use crate::outcomes::Result;
use crate::statistics::Inference;
use crate::tuning::{Criterion, Folds, Grid, Path, Tuned};

pub(super) type Fitted<S, F> = Model<<S as Shards>::Label, Linear<<S as Shards>::Scalar, F>>;
pub(super) type FittedEnsemble<S, F> =
    Model<<S as Shards>::Label, Ensemble<Linear<<S as Shards>::Scalar, F>>>;

impl<F: Loss> LinearClassifier<F> {
    /// Fits to rows that need not fit in memory, and reaches the same optimum as [`fit`](Self::fit). See [`Shards`].
    ///
    /// # Errors
    /// As for `fit`, or if a shard cannot be loaded. [`Sgd`](crate::Sgd) needs the rows in memory.
    pub fn fit_shards<S: Shards + ?Sized>(&self, shards: &S) -> Result<Fitted<S, F>> {
        pose_shards(self, shards)?.fit()
    }

    /// The same as [`path`](Self::path), for rows that need not fit in memory. Neighbouring penalties share each pass.
    ///
    /// A lasso copies the columns that are in play, solves on that copy, and checks all others in one pass. What its memory cannot
    /// hold of the copy goes to temporary files, which needs the `io` feature. Up to eight penalties go side by side, of which a
    /// `checkpoint` sees only one; a `memory_limit`, or an option that can end the path early, makes them go one by one. To resume,
    /// give the checkpoint to `start`, with the penalties that are left.
    ///
    /// ```
    /// use logitron::{Dataset, Grid, LogisticRegression};
    ///
    /// let shards = [Dataset::new(&[[1.0], [2.0]], &[0, 1])?, Dataset::new(&[[3.0], [4.0]], &[0, 1])?];
    /// let path = LogisticRegression::new().path_shards(&shards, &Grid::lasso().points(10))?;
    /// assert!(path.models()[0].coefficients()[0] == 0.0 && path.models()[9].coefficients()[0] > 0.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `path` and [`fit_shards`](Self::fit_shards).
    pub fn path_shards<S: Shards + ?Sized>(
        &self,
        shards: &S,
        grid: &Grid,
    ) -> Result<Path<Fitted<S, F>>> {
        pose_shards(self, shards)?.path(grid)
    }

    /// The same as [`tune_by`](Self::tune_by), for rows that need not fit in memory. All folds share each pass.
    ///
    /// It takes [`Folds::stratified`] and [`Folds::hold_out`]. They deal the rows by their order alone, however they are cut
    /// into shards, but not as they do in memory.
    ///
    /// ```
    /// use logitron::{Criterion, Dataset, Folds, Grid, LogisticRegression};
    ///
    /// let (x, y) = ([[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], [0, 0, 1, 0, 1, 1]);
    /// let shards = [Dataset::new(&x, &y)?, Dataset::new(&x, &y)?];
    /// let tuned = LogisticRegression::new().tune_shards(&shards, &Grid::lasso(), &Folds::stratified(3), Criterion::Loss)?;
    /// assert_eq!(tuned.best().predict(&[[6.0]])?, [1]);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `tune_by` and [`fit_shards`](Self::fit_shards). Other folds and the AUC need the rows in memory.
    pub fn tune_shards<S: Shards + ?Sized>(
        &self,
        shards: &S,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
    ) -> Result<Tuned<Fitted<S, F>>> {
        pose_shards(self, shards)?.tune(grid, folds, criterion)
    }

    fn infer_streamed<'a, S: Shards + ?Sized, G>(
        &self,
        loss: &'static dyn Loss,
        shards: &'a S,
    ) -> Result<Inference<'a, S::Label, Linear<f64, G>>> {
        let whole = Whole::new::<S::Scalar>(Survey::new(shards, &self.settings)?)?;
        let classes = whole.classes.clone();
        let risk = Streamed::new(shards, whole, &self.settings, (loss, false), None)?;
        let dropped_rows = risk.dropped_rows;
        Inference::of_risk(classes, &self.settings, Arc::new(risk), dropped_rows)
    }
}

/// The same three calls for each strategy, whose members share each pass.
macro_rules! streamed_calls {
    ($($strategy:ident),+) => {$(
        impl<F: Loss> $strategy<LinearClassifier<F>> {
            /// Fits to rows that need not fit in memory, as [`LinearClassifier::fit_shards`] does. Up to 16 members share each pass.
            ///
            /// ```
            #[doc = concat!("use logitron::{Criterion, Dataset, Folds, Grid, LinearSvm, ", stringify!($strategy), "};")]
            ///
            /// let (x, y) = ([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], ["a", "b", "c"]);
            /// let shards = [Dataset::new(&x, &y)?, Dataset::new(&x, &y)?];
            #[doc = concat!("let strategy = |l2| ", stringify!($strategy), "::new(LinearSvm::new().l2(l2));")]
            /// assert_eq!(strategy(0.01).fit_shards(&shards)?.predict(&x)?, y);
            ///
            /// let grid = Grid::l2([1.0, 0.01]);
            /// assert_eq!(strategy(0.0).path_shards(&shards, &grid)?.models().len(), 2);
            /// assert_eq!(strategy(0.0).tune_shards(&shards, &grid, &Folds::stratified(2), Criterion::Loss)?.best_index(), 1);
            /// # Ok::<(), logitron::Error>(())
            /// ```
            ///
            /// # Errors
            /// As for that, and for [`fit_with`](Self::fit_with).
            pub fn fit_shards<S: Shards + ?Sized>(&self, shards: &S) -> Result<FittedEnsemble<S, F>> {
                pose_shards(self, shards)?.fit()
            }

            /// As [`LinearClassifier::path_shards`]. The example of [`fit_shards`](Self::fit_shards) shows it in use.
            ///
            /// # Errors
            /// As for those two.
            pub fn path_shards<S: Shards + ?Sized>(
                &self,
                shards: &S,
                grid: &Grid,
            ) -> Result<Path<FittedEnsemble<S, F>>> {
                pose_shards(self, shards)?.path(grid)
            }

            /// As [`LinearClassifier::tune_shards`]. The example of [`fit_shards`](Self::fit_shards) shows it in use.
            ///
            /// # Errors
            /// As for those two. Any criterion but the loss needs the rows in memory.
            pub fn tune_shards<S: Shards + ?Sized>(
                &self,
                shards: &S,
                grid: &Grid,
                folds: &Folds,
                criterion: Criterion,
            ) -> Result<Tuned<FittedEnsemble<S, F>>> {
                pose_shards(self, shards)?.tune(grid, folds, criterion)
            }
        }
    )+};
}
streamed_calls!(OneVsAll, OneVsOne, OutputCodes);

impl<F: Link> LinearClassifier<F> {
    /// The same as [`infer`](Self::infer), for rows that need not fit in memory.
    ///
    /// # Errors
    /// As for `infer` and [`fit_shards`](Self::fit_shards).
    pub fn infer_shards<'a, S: Shards + ?Sized>(
        &self,
        shards: &'a S,
    ) -> Result<Inference<'a, S::Label, Linear<f64, F>>> {
        self.infer_streamed(LinkFunction::stated_by(&self.loss)?.loss(), shards)
    }
}

impl SoftmaxRegression {
    /// The same as [`infer`](Self::infer), for rows that need not fit in memory.
    ///
    /// # Errors
    /// As for `infer` and [`fit_shards`](Self::fit_shards).
    pub fn infer_shards<'a, S: Shards + ?Sized>(
        &self,
        shards: &'a S,
    ) -> Result<Inference<'a, S::Label>> {
        self.infer_streamed(&Softmax, shards)
    }
}
