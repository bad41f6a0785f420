//! The user's settings for when to stop.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::outcomes::{Progress, Result, StopFlag, ensure};

pub(crate) type Observer = Arc<dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync>;

/// The user's say in when to stop.
#[derive(Clone, Default)]
pub(crate) struct Stopping {
    pub tolerance: Option<f64>,
    pub max_iterations: Option<usize>,
    pub allow_unconverged: bool,
    pub observer: Option<Observer>,
    /// Of the job that this fit is part of, if any.
    pub job: Option<StopFlag>,
    /// Whether a method may stop on its own estimate of the gap, where a proof would take more passes.
    pub takes_estimates: bool,
}

impl Stopping {
    /// Tells the observer, unless it has asked to `stop`. Returns whether it has.
    pub fn observe(&self, progress: &Progress, stop: &StopFlag) -> bool {
        if !stop.is_raised()
            && let Some(observer) = &self.observer
            && observer(progress).is_break()
        {
            stop.raise();
        }
        stop.is_raised()
    }

    pub fn validate(&self) -> Result<()> {
        let Some(tolerance) = self.tolerance else {
            return Ok(());
        };
        ensure!(
            tolerance > 0.0 && tolerance < 1.0,
            InvalidSetting,
            "`tolerance` is {tolerance}: give a relative gap between 0 and 1, such as 1e-6"
        );
        Ok(())
    }
}

impl fmt::Debug for Stopping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            tolerance,
            max_iterations,
            allow_unconverged,
            observer,
            ..
        } = self;
        let mut fields = f.debug_struct("Stopping");
        fields
            .field("tolerance", tolerance)
            .field("max_iterations", max_iterations);
        fields
            .field("allow_unconverged", allow_unconverged)
            .field("observed", &observer.is_some())
            .finish()
    }
}
