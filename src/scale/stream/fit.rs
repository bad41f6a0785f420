//! The learners' calls for rows in shards.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::Arc;

use super::agreement::survey_across;
use super::paths::path;
use super::streamed::Streamed;
use super::survey::Survey;
use super::tuning::tune;
use super::workers::Workers;
use super::{AllReduce, Shards};
use crate::kernel::Real;
use crate::learners::{LinearClassifier, SoftmaxRegression};
use crate::losses::{Link, LinkFunction, Loss, LossProperties, Softmax};
use crate::models::{Linear, Model};
use crate::outcomes::Result;
use crate::statistics::Inference;
use crate::tuning::{Criterion, Folds, Grid, Path, Tuned};

type Fitted<S, F> = Model<<S as Shards>::Label, Linear<<S as Shards>::Scalar, F>>;

impl<F: Loss> LinearClassifier<F> {
    /// Fits to rows that need not fit in memory, and reaches the same optimum as [`fit`](Self::fit). See [`Shards`].
    ///
    /// # Errors
    /// As for `fit`, or if a shard cannot be loaded. [`Sgd`](crate::Sgd) needs the rows in memory.
    pub fn fit_shards<S: Shards + ?Sized>(&self, shards: &S) -> Result<Fitted<S, F>> {
        let (classes, risk) = self.streamed(&self.loss, shards)?;
        self.fit_risk(&self.settings, &risk)
            .map(labelled(classes, &risk))
    }

    /// The same as [`path`](Self::path), for rows that need not fit in memory. Neighbouring penalties share each pass.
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
        let (classes, risk) = self.streamed(&self.loss, shards)?;
        Ok(path(&self.settings, &risk, grid)?.map(labelled(classes, &risk)))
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
        let (classes, risk) = self.streamed(&self.loss, shards)?;
        Ok(tune(&self.settings, &risk, grid, folds, criterion)?.map(labelled(classes, &risk)))
    }

    /// Fits to the shards of all workers together. Every worker calls it with the same learner, and gets the same model.
    ///
    /// Only sums cross the network, apart from the classes, the names, one typical value for each column, and errors.
    /// Workers may differ in their observers and checkpoints, and if one's observer stops the fit, all stop. The example
    /// of [`AllReduce`] shows it in use.
    ///
    /// # Errors
    /// As for [`fit_shards`](Self::fit_shards), or if the workers' settings differ or one is lost. A failure on any worker
    /// is returned by all, with that worker's cause. For this to cover opening the shards, pass their `Result`.
    pub fn fit_across<S: Shards + ?Sized>(
        &self,
        shards: &S,
        workers: &dyn AllReduce,
    ) -> Result<Fitted<S, F>>
    where
        S::Label: Display + FromStr,
    {
        let workers = Workers::new(workers)?;
        let (classes, risk) = self.across(shards, &(), &workers)?;
        let scorer = self.fit_risk(&workers.synchronize(&self.settings), &risk);
        workers
            .finish(scorer, Linear::unknowns)
            .map(labelled(classes, &risk))
    }

    /// The same as [`path_shards`](Self::path_shards), on the shards of all workers. The example of [`AllReduce`] shows it in use.
    ///
    /// # Errors
    /// As for `path_shards` and [`fit_across`](Self::fit_across).
    pub fn path_across<S: Shards + ?Sized>(
        &self,
        shards: &S,
        grid: &Grid,
        workers: &dyn AllReduce,
    ) -> Result<Path<Fitted<S, F>>>
    where
        S::Label: Display + FromStr,
    {
        let workers = Workers::new(workers)?;
        let (classes, risk) = self.across(shards, grid, &workers)?;
        let path = path(&workers.synchronize(&self.settings), &risk, grid);
        Ok(workers
            .finish(path, last_unknowns)?
            .map(labelled(classes, &risk)))
    }

    /// The same as [`tune_shards`](Self::tune_shards), on the shards of all workers. The example of [`AllReduce`] shows it in use.
    ///
    /// # Errors
    /// As for `tune_shards` and [`fit_across`](Self::fit_across).
    pub fn tune_across<S: Shards + ?Sized>(
        &self,
        shards: &S,
        grid: &Grid,
        folds: &Folds,
        criterion: Criterion,
        workers: &dyn AllReduce,
    ) -> Result<Tuned<Fitted<S, F>>>
    where
        S::Label: Display + FromStr,
    {
        let workers = Workers::new(workers)?;
        let (classes, risk) = self.across(shards, &(grid, folds, criterion), &workers)?;
        let tuned = tune(
            &workers.synchronize(&self.settings),
            &risk,
            grid,
            folds,
            criterion,
        );
        Ok(workers
            .finish(tuned, |tuned| last_unknowns(tuned.path()))?
            .map(labelled(classes, &risk)))
    }

    /// All workers have to make the same `request`.
    fn across<'a, S: Shards<Label: Display + FromStr> + ?Sized>(
        &'a self,
        shards: &'a S,
        request: &dyn Debug,
        workers: &'a Workers<'a>,
    ) -> Result<(Vec<S::Label>, Streamed<'a>)> {
        let survey = survey_across(
            shards,
            &self.settings,
            &(LossProperties::of(&self.loss), request),
            workers,
        )?;
        let risk = Streamed::new(shards, survey, &self.settings, &self.loss, Some(workers));
        if risk.is_ok() {
            risk
        } else {
            workers.finish(risk, |_| Vec::new())
        }
    }

    fn streamed<'a, S: Shards + ?Sized>(
        &self,
        loss: &'a dyn Loss,
        shards: &'a S,
    ) -> Result<(Vec<S::Label>, Streamed<'a>)> {
        Streamed::new(
            shards,
            Survey::new(shards, &self.settings)?,
            &self.settings,
            loss,
            None,
        )
    }

    fn infer_streamed<'a, S: Shards + ?Sized, G>(
        &self,
        loss: &'static dyn Loss,
        shards: &'a S,
    ) -> Result<Inference<'a, S::Label, Linear<f64, G>>> {
        let (classes, risk) = self.streamed(loss, shards)?;
        let dropped_rows = risk.dropped_rows;
        Inference::of_risk(classes, &self.settings, Arc::new(risk), dropped_rows)
    }
}

/// Makes a model of each scorer.
fn labelled<L: Clone, S>(classes: Vec<L>, risk: &Streamed<'_>) -> impl Fn(S) -> Model<L, S> {
    move |scorer| {
        Model::new(
            classes.clone(),
            scorer,
            risk.info.layout().features,
            &risk.info.names,
        )
    }
}

fn last_unknowns<T: Real, F>(path: &Path<Linear<T, F>>) -> Vec<f64> {
    path.models()
        .last()
        .map(Linear::unknowns)
        .unwrap_or_default()
}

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
