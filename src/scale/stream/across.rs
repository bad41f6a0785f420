//! The learners' calls for the shards of several workers.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use super::agreement::survey_across;
use super::doors::{Fitted, FittedEnsemble};
use super::source::{ModelOf, Stream, pose};
use super::workers::Workers;
use super::{AllReduce, Shards};
use crate::learners::{Additive, LinearClassifier, OneVsAll, OneVsOne, OutputCodes, Posed};
use crate::losses::{Loss, LossProperties};
use crate::outcomes::Result;
use crate::tuning::{Criterion, Folds, Grid, Path, Tuned};

/// All workers have to make the same `request`.
pub(crate) fn pose_across<'a, E: Additive, S: Shards<Label: Display + FromStr> + ?Sized>(
    learner: &'a E,
    shards: &'a S,
    request: &dyn Debug,
    workers: &'a Workers<'a>,
) -> Result<Posed<'a, Stream<'a>, ModelOf<E, S>>> {
    let classifier = learner.classifier();
    let request = (
        LossProperties::of(&classifier.loss),
        learner.identity(),
        request,
    );
    let survey = survey_across(shards, &classifier.settings, &request, workers)?;
    match pose(learner, shards, survey, Some(workers)) {
        Ok(mut posed) => {
            posed.settings = workers.synchronize(&posed.settings);
            Ok(posed)
        }
        failure => workers.finish(failure, |_| Vec::new()),
    }
}

impl<F: Loss> LinearClassifier<F> {
    /// Fits to the shards of all workers together. Every worker calls it with the same learner, and gets the same model.
    ///
    /// Only sums cross the network, apart from the classes, the names, one typical value for each column, and errors.
    /// Workers may differ in their observers and checkpoints, and if one's observer stops the fit, all stop. The example
    /// of [`AllReduce`] shows it in use.
    ///
    /// All workers need the same version, scalar type and vector instructions, so on unlike machines set the same `LOGITRON_SIMD`.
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
        pose_across(self, shards, &(), &Workers::new(workers)?)?.fit()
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
        pose_across(self, shards, grid, &Workers::new(workers)?)?.path(grid)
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
        let request = (grid, folds, criterion);
        pose_across(self, shards, &request, &Workers::new(workers)?)?.tune(grid, folds, criterion)
    }
}

/// The same three calls for each strategy.
macro_rules! calls_across {
    ($($strategy:ident),+) => {$(
        impl<F: Loss> $strategy<LinearClassifier<F>> {
            /// As [`LinearClassifier::fit_across`]. The example of [`AllReduce`] shows such a call.
            ///
            /// # Errors
            /// As for that, and for [`fit_shards`](Self::fit_shards).
            pub fn fit_across<S: Shards<Label: Display + FromStr> + ?Sized>(
                &self,
                shards: &S,
                workers: &dyn AllReduce,
            ) -> Result<FittedEnsemble<S, F>> {
                pose_across(self, shards, &(), &Workers::new(workers)?)?.fit()
            }

            /// As [`LinearClassifier::path_across`]. The example of [`AllReduce`] shows such a call.
            ///
            /// # Errors
            /// As for that, and for [`path_shards`](Self::path_shards).
            pub fn path_across<S: Shards<Label: Display + FromStr> + ?Sized>(
                &self,
                shards: &S,
                grid: &Grid,
                workers: &dyn AllReduce,
            ) -> Result<Path<FittedEnsemble<S, F>>> {
                pose_across(self, shards, grid, &Workers::new(workers)?)?.path(grid)
            }

            /// As [`LinearClassifier::tune_across`]. The example of [`AllReduce`] shows such a call.
            ///
            /// # Errors
            /// As for that, and for [`tune_shards`](Self::tune_shards).
            pub fn tune_across<S: Shards<Label: Display + FromStr> + ?Sized>(
                &self,
                shards: &S,
                grid: &Grid,
                folds: &Folds,
                criterion: Criterion,
                workers: &dyn AllReduce,
            ) -> Result<Tuned<FittedEnsemble<S, F>>> {
                let request = (grid, folds, criterion);
                pose_across(self, shards, &request, &Workers::new(workers)?)?.tune(grid, folds, criterion)
            }
        }
    )+};
}
calls_across!(OneVsAll, OneVsOne, OutputCodes);
