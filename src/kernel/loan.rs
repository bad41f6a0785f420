//! Lending a borrowed callback to code that asks for a `'static` one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

type Callback<'a, A, E> = &'a mut (dyn FnMut(&A) -> Result<(), E> + Send + 'a);

/// A callback that can be kept anywhere, and is gone once its lender takes it back.
pub(crate) struct Loan<A: 'static, E: 'static> {
    callback: Mutex<Option<Callback<'static, A, E>>>,
    waiting: Mutex<VecDeque<A>>,
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<A, E> Loan<A, E> {
    /// Makes the call, or leaves it to the thread that is making one. To wait for that thread could be for ever, since
    /// a callback that uses rayon may be waiting for this one. `None` says that the callback is gone.
    pub fn call(&self, argument: A) -> Option<Result<(), E>> {
        lock(&self.waiting).push_back(argument);
        let next = || lock(&self.waiting).pop_front();
        let mut result = Ok(());
        // A call may be left just before the lock is released, so the queue is looked at once more after that.
        while !lock(&self.waiting).is_empty() {
            let mut callback = match self.callback.try_lock() {
                Ok(callback) => callback,
                Err(TryLockError::Poisoned(poison)) => poison.into_inner(),
                Err(TryLockError::WouldBlock) => break,
            };
            while let Some(argument) = next() {
                result = result.and(callback.as_mut()?(&argument));
            }
        }
        Some(result)
    }
}

pub(crate) fn lend<A: 'static, E: 'static, R>(
    callback: Callback<'_, A, E>,
    job: impl FnOnce(Arc<Loan<A, E>>) -> R,
) -> R {
    struct TakeBack<A: 'static, E: 'static>(Arc<Loan<A, E>>);
    impl<A, E> Drop for TakeBack<A, E> {
        fn drop(&mut self) {
            *lock(&self.0.callback) = None;
        }
    }
    // SAFETY: only the lifetime changes. The reference is used only under the lock, and `TakeBack` removes it under
    // that lock before this function returns or unwinds.
    let callback =
        unsafe { std::mem::transmute::<Callback<'_, A, E>, Callback<'static, A, E>>(callback) };
    let guard = TakeBack(Arc::new(Loan {
        callback: Mutex::new(Some(callback)),
        waiting: Mutex::default(),
    }));
    job(guard.0.clone())
}
