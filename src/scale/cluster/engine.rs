use std::fmt;
use std::marker::PhantomData;
use std::sync::MutexGuard;

use send_wrapper::SendWrapper;

use crate::outcomes::{Result, ensure};
use crate::scale::stream::AllReduce;

type Sum<'a> = Box<dyn Fn(&mut [f64]) -> Result<()> + 'a>;

/// The workers of an engine that you already run, for [`fit_across`](crate::LinearClassifier::fit_across).
///
/// `Engine::mpi` and `Engine::timely` make one, and have the examples. Fit on the thread that has made it.
pub struct Engine<'a> {
    worker: usize,
    workers: usize,
    /// Like a guard, it can be shared but not sent, so it is dropped on its own thread.
    sum: (SendWrapper<Sum<'a>>, PhantomData<MutexGuard<'a, ()>>),
}

impl<'a> Engine<'a> {
    pub(super) fn new(worker: usize, workers: usize, sum: Sum<'a>) -> Self {
        Self {
            worker,
            workers,
            sum: (SendWrapper::new(sum), PhantomData),
        }
    }
}

impl AllReduce for Engine<'_> {
    fn worker(&self) -> usize {
        self.worker
    }

    fn workers(&self) -> usize {
        self.workers
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        ensure!(
            self.sum.0.valid(),
            Unsupported,
            "this engine was made on another thread: fit on that one"
        );
        (self.sum.0)(values)
    }
}

impl fmt::Debug for Engine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "worker {} of {}", self.worker, self.workers)
    }
}
