//! Callbacks that borrow from the caller, for the length of one job.

use std::ops::ControlFlow;

use super::LinearClassifier;
use crate::kernel::lend;
use crate::losses::Loss;
use crate::models::Linear;
use crate::outcomes::{Progress, Result, fail};

impl<F: Loss> LinearClassifier<F> {
    /// Runs a job with an [`observer`](Self::observer) that may borrow and change your variables. The job gets this
    /// learner, to fit, tune or wrap. The observer is never called after the job.
    ///
    /// Where fits run in parallel, their calls are made one at a time, and a `Break` stops the fit that makes it, with any
    /// tuning or strategy that it is part of.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use logitron::LogisticRegression;
    ///
    /// let mut objectives = Vec::new();
    /// let model = LogisticRegression::new().observing(
    ///     |at| ControlFlow::Continue(objectives.push(at.objective())),
    ///     |learner| learner.fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1]),
    /// )?;
    /// assert_eq!(objectives.last(), Some(&model.report().objective()));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn observing<R>(
        self,
        mut observer: impl FnMut(&Progress) -> ControlFlow<()> + Send,
        job: impl FnOnce(Self) -> R,
    ) -> R {
        let mut go_on = |at: &Progress| observer(at).continue_value().ok_or(());
        lend(&mut go_on, |loan| {
            job(self.observer(move |at| match loan.call(*at) {
                Some(Err(())) => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }))
        })
    }

    /// The same as [`observing`](Self::observing), for a [`checkpoint`](Self::checkpoint). A fit after the job is an error.
    ///
    /// ```
    /// let mut last = None;
    /// let model = logitron::LogisticRegression::new().checkpointing(
    ///     |scorer| Ok(last = Some(scorer.coefficients().clone())),
    ///     |learner| learner.fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1]),
    /// )?;
    /// assert_eq!(last.as_ref(), Some(model.coefficients()));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn checkpointing<R>(
        self,
        mut save: impl FnMut(&Linear<f64>) -> Result<()> + Send,
        job: impl FnOnce(Self) -> R,
    ) -> R {
        let ended = || {
            Err(fail!(
                Unsupported,
                "the job of `checkpointing` has ended, so nothing can be saved: fit inside it"
            ))
        };
        lend(&mut save, |loan| {
            job(self.checkpoint(move |scorer| loan.call(scorer.clone()).unwrap_or_else(ended)))
        })
    }
}
