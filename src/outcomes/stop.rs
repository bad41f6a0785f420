use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::error::{Error, Result, fail};

/// Whether an observer has returned `Break`. All the fits of one job share it, so that they end together.
#[derive(Clone, Debug, Default)]
pub(crate) struct StopFlag(Arc<AtomicBool>);

impl StopFlag {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// For a job whose result needs all of its fits.
    pub fn check(&self) -> Result<()> {
        if self.is_raised() {
            Err(Self::error())
        } else {
            Ok(())
        }
    }

    pub fn error() -> Error {
        fail!(
            Stopped,
            "the observer stopped the job before all its models were fitted. To cut each fit short instead, use `max_iterations` with `allow_unconverged`"
        )
    }
}
