//! All that a user can set on a linear classifier, with nothing generic left in it.

use std::fmt;
use std::sync::Arc;

use super::{LinearSettings, Units};
use crate::models::Linear;
use crate::optimizers::{Auto, Capability, Optimizer};
use crate::outcomes::{Result, StopFlag};
use crate::solver::{Observer, Stopping};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub values: LinearSettings,
    pub start: Option<Arc<Linear<f64>>>,
    /// If the user has set one.
    pub optimizer: Option<Arc<dyn Optimizer>>,
    pub observer: Option<Observer>,
    pub checkpoint: Option<Checkpoint>,
    /// Of the job that this fit is part of, if any.
    pub job: Option<StopFlag>,
    /// What holds if the user has asked for neither standardised nor raw units.
    pub default_units: Units,
    /// For a fit that only serves a search, and so needs no proof.
    pub takes_estimates: bool,
}

pub(crate) type Checkpoint = Arc<dyn Fn(&Linear<f64>) -> Result<()> + Send + Sync>;

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("l1", &self.values.l1)
            .field("l2", &self.values.l2)
            .field("intercept", &self.values.intercept)
            .field("optimizer", &self.optimizer().name())
            .field("stopping", &self.stopping())
            .finish_non_exhaustive()
    }
}

impl Settings {
    /// A copy with some other values.
    pub fn with(&self, change: impl FnOnce(&mut LinearSettings)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.values);
        changed
    }

    /// The same settings, for one of the fits of a job.
    pub fn in_job(&self, job: &StopFlag) -> Self {
        Self {
            job: Some(job.clone()),
            ..self.clone()
        }
    }

    /// The same for fits that only serve to choose or to measure, and so are nothing to resume from.
    pub fn for_trials(&self, job: &StopFlag) -> Self {
        Self {
            checkpoint: None,
            ..self.in_job(job)
        }
    }

    pub fn optimizer(&self) -> &dyn Optimizer {
        self.optimizer.as_deref().unwrap_or(&Auto)
    }

    pub fn stopping(&self) -> Stopping {
        Stopping {
            tolerance: self.values.tolerance,
            max_iterations: self.values.max_iterations,
            allow_unconverged: self.values.allow_unconverged,
            observer: self.observer.clone(),
            job: self.job.clone(),
            takes_estimates: self.takes_estimates,
        }
    }

    /// Whether an observer has stopped the job.
    pub fn is_stopped(&self) -> bool {
        self.job.as_ref().is_some_and(StopFlag::is_raised)
    }

    pub fn units(&self) -> Units {
        if self.values.standardize {
            Units::Standardized
        } else if self.values.raw_units {
            Units::Raw
        } else {
            self.default_units
        }
    }

    pub fn centres(&self) -> bool {
        self.values.intercept && self.optimizer().supports(Capability::Centering)
    }

    pub fn is_constrained(&self) -> bool {
        self.is_penalized() || self.is_bounded()
    }

    pub fn is_penalized(&self) -> bool {
        self.values.l1 != 0.0 || self.values.l2 != 0.0
    }

    pub fn is_bounded(&self) -> bool {
        self.values.lower_bounds.is_some()
            || self.values.upper_bounds.is_some()
            || self.has_factor(f64::INFINITY)
    }

    /// Whether some column has this penalty factor.
    pub fn has_factor(&self, factor: f64) -> bool {
        let factors = self.values.penalty_factors.as_deref();
        factors.is_some_and(|factors| factors.contains(&factor))
    }

    /// Whether a setting has a value for each column.
    pub fn goes_by_column(&self) -> bool {
        self.values.penalty_factors.is_some()
            || self.values.groups.is_some()
            || self.is_bounded()
            || self.start.is_some()
    }

    /// The same, with those of the `other` settings that go by the column.
    pub fn on_columns_of(&self, other: &Self) -> Self {
        let mut own = self.with(|values| {
            values
                .penalty_factors
                .clone_from(&other.values.penalty_factors);
            values.groups.clone_from(&other.values.groups);
            values.lower_bounds.clone_from(&other.values.lower_bounds);
            values.upper_bounds.clone_from(&other.values.upper_bounds);
        });
        own.start.clone_from(&other.start);
        own
    }

    /// All that decides which steps a fit takes, as text.
    #[cfg(feature = "serde")]
    pub fn fingerprint(&self) -> String {
        let start = self.start.as_ref().map(|start| start.unknowns());
        let optimizer = self.optimizer().name();
        format!("{:?} {start:?} {optimizer} {:?}", self.values, self.units())
    }
}
