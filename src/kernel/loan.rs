//! Lending a borrowed callback to code that asks for a `'static` one.

use std::sync::{Arc, Mutex, PoisonError};

use super::parallel;

type Callback<'a, A, B> = &'a mut (dyn FnMut(&A) -> B + Send + 'a);

/// A callback that can be kept anywhere, and is gone once its lender takes it back.
pub(crate) struct Loan<A: 'static, B: 'static>(Mutex<Option<Callback<'static, A, B>>>);

impl<A, B> Loan<A, B> {
    pub fn call(&self, argument: &A) -> Option<B> {
        let mut callback = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        parallel::alone(|| callback.as_mut().map(|callback| callback(argument)))
    }
}

pub(crate) fn lend<A: 'static, B: 'static, R>(
    callback: Callback<'_, A, B>,
    job: impl FnOnce(Arc<Loan<A, B>>) -> R,
) -> R {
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
