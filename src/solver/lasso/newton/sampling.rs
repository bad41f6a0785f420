//! The share of the rows from which the first Hessians are formed, as in subsampled Newton methods.

use crate::outcomes::Result;
use crate::solver::risk::Risk;

/// Each step draws a new sample, and a larger share of the rows saves less than that costs.
const LARGEST_SHARE: f64 = 0.4;

/// A sample that is too small grows by this factor, which reaches all rows within a few steps.
const GROWTH: f64 = 3.0;

/// Newton's method needs fewer steps, unless its sample is too small.
const USUAL_STEPS: usize = 15;

/// The relative gain below which a step is late, so that Newton's method should be converging quadratically.
const LATE: f64 = 1e-3;

/// A late step that gains this share of the one before shows that it is not.
const SLOW: f64 = 0.2;

pub(super) struct Sampling {
    share: f64,
    last_gain: f64,
}

impl Sampling {
    pub fn new(share: f64) -> Self {
        Self {
            share,
            last_gain: f64::INFINITY,
        }
    }

    /// The sample for a step from `w`, unless all rows are as cheap.
    pub fn draw<'a>(
        &self,
        risk: Option<&'a dyn Risk>,
        w: &[f64],
    ) -> Result<Option<Box<dyn Risk + 'a>>> {
        match risk {
            Some(risk) if self.share <= LARGEST_SHARE => risk.sample(self.share, Some(w)).map(Some),
            _ => Ok(None),
        }
    }

    /// Takes note of the `gain` that the last of some `steps` predicted, from an objective of `value`.
    pub fn note_step(&mut self, steps: usize, gain: f64, value: f64) {
        let is_slow = gain > SLOW * self.last_gain && gain < LATE * value.abs();
        if is_slow || steps > USUAL_STEPS {
            self.share *= GROWTH;
        }
        self.last_gain = gain;
    }

    pub fn stop(&mut self) {
        self.share = 1.0;
    }
}
