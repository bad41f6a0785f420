//! An engine's handle, which only the thread that made it may use.

use std::fmt;
use std::marker::PhantomData;
use std::sync::MutexGuard;

use send_wrapper::SendWrapper;

use crate::base::{Result, ensure};

pub(super) struct Confined<T> {
    pub worker: usize,
    pub workers: usize,
    /// Like a guard, it can be shared but not sent, so it is dropped on its own thread.
    handle: (SendWrapper<T>, PhantomData<MutexGuard<'static, ()>>),
}

impl<T> Confined<T> {
    pub fn new(worker: usize, workers: usize, handle: T) -> Self {
        Self { worker, workers, handle: (SendWrapper::new(handle), PhantomData) }
    }

    pub fn get(&self) -> Result<&T> {
        ensure!(
            self.handle.0.valid(),
            Unsupported,
            "this group was made on another thread: make it on the one that fits"
        );
        Ok(&self.handle.0)
    }
}

impl<T> fmt::Debug for Confined<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "worker {} of {}", self.worker, self.workers)
    }
}
