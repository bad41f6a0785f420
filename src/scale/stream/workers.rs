//! Workers that keep in step through nothing but sums.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::learners::Settings;
use crate::outcomes::{Error, Result, ensure, fail};

/// A group of workers that can add up a vector together. It is all that a fit across machines needs of them.
///
/// The `mpi` feature implements it on MPI, and the `cluster` feature on timely dataflow. The calls that take it need the
/// `serde` feature.
///
/// ```
/// use logitron::{AllReduce, Criterion, Dataset, Folds, Grid, LogisticRegression, Result};
///
/// struct Alone;
///
/// impl AllReduce for Alone {
///     fn worker(&self) -> usize {
///         0
///     }
///     fn workers(&self) -> usize {
///         1
///     }
///     fn sum(&self, _: &mut [f64]) -> Result<()> {
///         Ok(())
///     }
/// }
///
/// let mine = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// let (learner, grid) = (LogisticRegression::new(), Grid::l2([1.0, 0.1]));
/// learner.fit_across(&mine, &Alone)?;
/// learner.path_across(&mine, &grid, &Alone)?;
/// learner.tune_across(&mine, &grid, &Folds::stratified(2), Criterion::Loss, &Alone)?;
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait AllReduce: Sync {
    /// This worker's number, from 0.
    fn worker(&self) -> usize;

    /// The number of workers.
    fn workers(&self) -> usize;

    /// Replaces `values` by their sum over all workers, with the same bits on each.
    ///
    /// All workers call it in the same order, with the same length, each on the thread that called the fit.
    ///
    /// # Errors
    /// If a worker is lost.
    fn sum(&self, values: &mut [f64]) -> Result<()>;
}

pub(crate) struct Workers<'a> {
    pub group: &'a dyn AllReduce,
    signals: Arc<Signals>,
}

/// What happens between two sums. The next one tells all workers.
#[derive(Default)]
struct Signals {
    stop_wanted: AtomicBool,
    stop_agreed: AtomicBool,
    failure: OnceLock<Error>,
    /// Whether the last sum has, which all workers then know.
    has_failed: AtomicBool,
}

pub(crate) fn out_of_step() -> Error {
    fail!(
        InvalidSetting,
        "the workers are out of step: see the others' errors, and give all one program and optimizer"
    )
}

/// A hash that is small enough for a million of them to add up exactly.
pub(crate) fn digest(value: impl Hash) -> f64 {
    (BuildHasherDefault::<DefaultHasher>::default().hash_one(value) >> 32) as f64
}

impl<'a> Workers<'a> {
    pub fn new(workers: &'a dyn AllReduce) -> Result<Self> {
        check_worker(workers.worker(), workers.workers())?;
        Ok(Self {
            group: workers,
            signals: Arc::default(),
        })
    }

    /// The sum of all workers' `local`, padded with zeros; or the error of the first that has one.
    pub fn sum(&self, local: Result<Vec<f64>>, length: usize) -> Result<Vec<f64>> {
        let error = self.signals.failure.get().or(local.as_ref().err()).cloned();
        let mut values = local.unwrap_or_default();
        values.resize(length, 0.0);
        values.extend([error.is_some(), self.signals.stop_wanted.load(Relaxed)].map(f64::from));
        self.signals.has_failed.store(true, Relaxed);
        self.group.sum(&mut values)?;
        let (failures, stops) = (values[length], values[length + 1]);
        values.truncate(length);
        self.signals.stop_agreed.store(stops > 0.0, Relaxed);
        if failures != 0.0 {
            #[cfg(feature = "serde")]
            self.gather(error.map_or(Ok(()), Err))?;
            return Err(out_of_step());
        }
        self.signals.has_failed.store(false, Relaxed);
        Ok(values)
    }

    /// The settings, with the callbacks made to act on all workers at once, from the next sum on.
    pub fn synchronize(&self, settings: &Settings) -> Settings {
        let mut shared = settings.clone();
        let signals = self.signals.clone();
        let observer = shared.observer.take();
        shared.observer = Some(Arc::new(move |progress| {
            let wanted = observer
                .as_ref()
                .is_some_and(|observer| observer(progress).is_break());
            signals.stop_wanted.fetch_or(wanted, Relaxed);
            if signals.stop_agreed.load(Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }));
        if let Some(save) = settings.checkpoint.clone() {
            let signals = self.signals.clone();
            shared.checkpoint = Some(Arc::new(move |scorer| {
                if let Err(error) = save(scorer) {
                    signals.failure.get_or_init(|| error);
                }
                Ok(())
            }));
        }
        shared
    }

    /// One last sum, which reports a checkpoint that failed after the one before, and compares what is `shown` of the results.
    ///
    /// An optimizer's own settings cannot be compared beforehand. Where they differ, the sums are of no one point. A worker
    /// that has failed by itself sums too, so that the others find it out of step and do not wait.
    pub fn finish<R>(&self, outcome: Result<R>, shown: impl Fn(&R) -> Vec<f64>) -> Result<R> {
        let own = digest(Vec::from_iter(
            outcome.iter().flat_map(shown).map(f64::to_bits),
        ));
        let all = if self.signals.has_failed.load(Relaxed) {
            Err(out_of_step())
        } else {
            self.sum(Ok(vec![own]), 1)
        };
        let result = outcome?;
        if all?[0] == own * self.group.workers() as f64 {
            Ok(result)
        } else {
            Err(out_of_step())
        }
    }
}

pub(crate) fn check_worker(worker: usize, workers: usize) -> Result<()> {
    ensure!(
        worker < workers,
        InvalidSetting,
        "worker {worker} is not among the {workers} workers, which count from 0"
    );
    Ok(())
}
