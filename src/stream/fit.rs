//! The learners' calls for rows in shards.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use super::agreement::survey_across;
use super::streamed::Streamed;
use super::survey::Survey;
use super::workers::Workers;
use super::{AllReduce, Shards};
use crate::base::Result;
use crate::inference::Inference;
use crate::learn::{LinearClassifier, SoftmaxRegression};
use crate::loss::{Link, Loss, Softmax};
use crate::model::{Linear, Model};

type Fitted<S, F> = Model<<S as Shards>::Label, Linear<<S as Shards>::Scalar, F>>;

impl<F: Loss> LinearClassifier<F> {
    /// Fits to rows that need not fit in memory, and reaches the same optimum as [`fit`](Self::fit). See [`Shards`].
    ///
    /// # Errors
    /// As for `fit`, or if a shard cannot be loaded. [`Sgd`](crate::Sgd) needs the rows in memory, and so do an L1
    /// penalty or bounds with more than 2,048 coefficients.
    pub fn fit_shards<S: Shards + ?Sized>(&self, shards: &S) -> Result<Fitted<S, F>> {
        let risk = self.streamed(&self.loss, shards)?;
        Ok(risk.model(self.fit_risk(&self.settings, &risk)?))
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
    pub fn fit_across<S: Shards + ?Sized>(&self, shards: &S, workers: &dyn AllReduce) -> Result<Fitted<S, F>>
    where
        S::Label: Display + FromStr,
    {
        let workers = Workers::new(workers)?;
        let survey = survey_across(shards, &self.settings, &self.loss, &workers)?;
        let risk = Streamed::new(shards, survey, &self.settings, &self.loss, Some(&workers))?;
        let scorer = self.fit_risk(&workers.synchronize(&self.settings), &risk);
        Ok(risk.model(workers.finish(scorer, Linear::unknowns)?))
    }

    fn streamed<'a, S: Shards + ?Sized>(&self, loss: &'a dyn Loss, shards: &'a S) -> Result<Streamed<'a, S>> {
        Streamed::new(shards, Survey::new(shards, &self.settings)?, &self.settings, loss, None)
    }

    fn infer_streamed<'a, S: Shards + ?Sized, G>(
        &self,
        loss: &'static dyn Loss,
        shards: &'a S,
    ) -> Result<Inference<'a, S::Label, Linear<f64, G>>> {
        let risk = self.streamed(loss, shards)?;
        Inference::of_risk(risk.classes().to_vec(), &self.settings, Arc::new(risk))
    }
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
        self.infer_streamed(F::DISTRIBUTION.loss(), shards)
    }
}

impl SoftmaxRegression {
    /// The same as [`infer`](Self::infer), for rows that need not fit in memory.
    ///
    /// # Errors
    /// As for `infer` and [`fit_shards`](Self::fit_shards).
    pub fn infer_shards<'a, S: Shards + ?Sized>(&self, shards: &'a S) -> Result<Inference<'a, S::Label>> {
        self.infer_streamed(&Softmax, shards)
    }
}
