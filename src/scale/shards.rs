use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use super::AllReduce;
use super::crew::Crew;
use super::streamed::{Streamed, Survey};
use crate::base::{Real, Result, fail};
use crate::data::{Dataset, Label};
use crate::inference::Inference;
use crate::learn::{LinearClassifier, LogisticRegression, SoftmaxRegression};
use crate::loss::{CrossEntropy, Loss, Softmax};
use crate::model::{Linear, Model};

/// Rows in pieces that can be loaded again and again, so that only a few are in memory at a time.
///
/// A shard may be empty or lack a class. Shards are loaded from several threads, and must not change during a fit.
/// [`Spool`](crate::io::Spool) implements it for files, and a slice of datasets does too.
///
/// ```
/// use logitron::{Dataset, LogisticRegression, Result, Shards};
///
/// /// Makes its rows up as they are asked for.
/// struct Generated;
///
/// impl Shards for Generated {
///     type Scalar = f64;
///     type Label = bool;
///     fn count(&self) -> usize {
///         10
///     }
///     fn load(&self, index: usize, visit: &mut dyn FnMut(&Dataset<'_, f64, bool>) -> Result<()>) -> Result<()> {
///         let x = [[index as f64]; 3];
///         visit(&Dataset::new(&x, &[true, false, index > 4])?)
///     }
/// }
///
/// assert!(LogisticRegression::new().fit_shards(&Generated)?.coefficients()[0] > 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Shards: Sync {
    /// `f32` or `f64`.
    type Scalar: Real;
    /// The type of the labels.
    type Label: Label + Send + Sync;

    /// The number of shards.
    fn count(&self) -> usize;

    /// Loads a shard and lends it to `visit`, once.
    ///
    /// # Errors
    /// The one that `visit` returns, or your own.
    fn load(
        &self,
        index: usize,
        visit: &mut dyn FnMut(&Dataset<'_, Self::Scalar, Self::Label>) -> Result<()>,
    ) -> Result<()>;

    /// Says what the columns mean, beyond their names. A cluster refuses to fit if two workers say different things.
    fn convention(&self) -> Option<String> {
        None
    }
}

impl<T: Real, L: Label + Send + Sync> Shards for [Dataset<'_, T, L>] {
    type Scalar = T;
    type Label = L;

    fn count(&self) -> usize {
        self.len()
    }

    fn load(&self, index: usize, visit: &mut dyn FnMut(&Dataset<'_, T, L>) -> Result<()>) -> Result<()> {
        visit(self.get(index).ok_or_else(|| fail!(Shape, "there is no shard {index}"))?)
    }
}

type Fitted<S, F> = Model<<S as Shards>::Label, Linear<<S as Shards>::Scalar, F>>;

impl<F: Loss> LinearClassifier<F> {
    /// Fits to rows that need not fit in memory, and reaches the same optimum as [`fit`](Self::fit). See [`Shards`].
    ///
    /// # Errors
    /// As for `fit`, or if a shard cannot be loaded. [`Sgd`](crate::Sgd) needs the rows in memory, and so do an L1
    /// penalty or bounds with more than 2,048 coefficients.
    pub fn fit_shards<S: Shards + ?Sized>(&self, shards: &S) -> Result<Fitted<S, F>> {
        let risk = Streamed::new(shards, Survey::new(shards)?, &self.settings, &self.loss, None)?;
        Ok(risk.model(self.fit_risk(&self.settings, &risk)?))
    }

    /// Fits to the shards of all workers together. Every worker calls it with the same learner, and gets the same model.
    ///
    /// Only sums cross the network, apart from the labels as text, the names, and one typical value for each column.
    /// If one worker's observer stops the fit, all stop. The example of [`AllReduce`] shows it in use.
    ///
    /// # Errors
    /// As for [`fit_shards`](Self::fit_shards). A failure on any worker is returned by all, with that worker's cause.
    pub fn fit_across<S: Shards + ?Sized>(&self, shards: &S, workers: &dyn AllReduce) -> Result<Fitted<S, F>>
    where
        S::Label: Display + FromStr,
    {
        let crew = Crew::new(workers);
        let survey = crew.agree(Survey::new(shards), &self.settings, &self.loss)?;
        let risk = Streamed::new(shards, survey, &self.settings, &self.loss, Some(&crew))?;
        let scorer = self.fit_risk(&crew.synchronize(&self.settings), &risk);
        crew.finish(scorer).map(|scorer| risk.model(scorer))
    }

    fn infer_streamed<'a, S: Shards + ?Sized>(
        &self,
        loss: &'static dyn Loss,
        shards: &'a S,
    ) -> Result<Inference<'a, S::Label>> {
        let risk = Streamed::new(shards, Survey::new(shards)?, &self.settings, loss, None)?;
        Inference::of_risk(risk.classes().to_vec(), &self.settings, Arc::new(risk))
    }
}

impl LogisticRegression {
    /// The same as [`infer`](Self::infer), for rows that need not fit in memory.
    ///
    /// # Errors
    /// As for `infer` and [`fit_shards`](Self::fit_shards).
    pub fn infer_shards<'a, S: Shards + ?Sized>(&self, shards: &'a S) -> Result<Inference<'a, S::Label>> {
        self.infer_streamed(&CrossEntropy, shards)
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
