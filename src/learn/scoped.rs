//! Callbacks that borrow from the caller, for the length of one job.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use super::LinearClassifier;
use crate::base::{Progress, Result};
use crate::kernel::parallel;
use crate::loss::Loss;
use crate::model::Linear;

impl<F: Loss> LinearClassifier<F> {
    /// Runs a job with an [`observer`](Self::observer) that may borrow and change your variables. The job gets this
    /// learner, to fit, tune or wrap. The observer is called by one thread at a time, and never after the job.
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
        lend(&mut observer, |loan| job(self.observer(move |at| loan.call(at).unwrap_or(ControlFlow::Continue(())))))
    }

    /// The same as [`observing`](Self::observing), for a [`checkpoint`](Self::checkpoint).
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
        lend(&mut save, |loan| job(self.checkpoint(move |scorer| loan.call(scorer).unwrap_or(Ok(())))))
    }
}

type Callback<'a, A, B> = &'a mut (dyn FnMut(&A) -> B + Send + 'a);

/// A callback that can be kept anywhere, and is gone once its lender takes it back.
struct Loan<A: 'static, B: 'static>(Mutex<Option<Callback<'static, A, B>>>);

impl<A, B> Loan<A, B> {
    fn call(&self, argument: &A) -> Option<B> {
        let mut callback = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        parallel::alone(|| callback.as_mut().map(|callback| callback(argument)))
    }
}

fn lend<A: 'static, B: 'static, R>(callback: Callback<'_, A, B>, job: impl FnOnce(Arc<Loan<A, B>>) -> R) -> R {
    struct TakeBack<A: 'static, B: 'static>(Arc<Loan<A, B>>);
    impl<A, B> Drop for TakeBack<A, B> {
        fn drop(&mut self) {
            *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }
    // SAFETY: only the lifetime changes. The reference is used only under the lock, and `TakeBack` removes it under
    // that lock before this function returns or unwinds.
    let callback = unsafe { std::mem::transmute::<Callback<'_, A, B>, Callback<'static, A, B>>(callback) };
    let guard = TakeBack(Arc::new(Loan(Mutex::new(Some(callback)))));
    job(guard.0.clone())
}
