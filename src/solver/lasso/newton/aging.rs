//! When a lagged Hessian is formed anew: once its age has cost as many passes as a new one does.

/// The steps that a fresh matrix still needs, on top of its own price.
const STEPS_WHEN_FRESH: f64 = 2.0;

/// A forecast that needs a further step counts as this many passes, since those after it mostly will too.
const MISSED_FORECAST: f64 = 2.0;

/// About the gap that a step with a fresh matrix leaves, against its own `dᵀHd`.
const GAP_WHEN_FRESH: f64 = 1e-3;

/// What came before a step, for the same penalty and with the same matrix.
#[derive(Clone, Copy)]
pub(super) enum LastStep {
    None,
    /// The step to a forecast, whose size says nothing of the pace.
    Forecast,
    /// One with this `dᵀHd`.
    Newton(f64),
}

pub(super) struct Aging {
    /// The passes that a new matrix costs.
    pub price: f64,
    /// The passes that the age of this one may have cost so far.
    pub spent: f64,
    /// Whether the next step is to have a new matrix.
    pub is_due: bool,
    pub last_step: LastStep,
    /// The gap that the last proof found, against its step's `dᵀHd`.
    gap_ratio: f64,
}

impl Aging {
    /// For a matrix that has yet to be formed.
    pub fn new(price: f64) -> Self {
        Self {
            price,
            spent: 0.0,
            is_due: true,
            last_step: LastStep::None,
            gap_ratio: GAP_WHEN_FRESH,
        }
    }

    pub fn is_worn_out(&self) -> bool {
        self.spent >= self.price
    }

    /// Takes note of a step's `dᵀHd`. A new matrix falls due if it would cost less than the steps that this one has needed,
    /// and at its pace will still need to reach a gap of `target`.
    pub fn note_step(&mut self, curvature: f64, target: f64) {
        let steps_left = match self.last_step {
            LastStep::None => None,
            LastStep::Forecast => {
                self.spent += MISSED_FORECAST;
                Some(if (0.0..f64::INFINITY).contains(&curvature) {
                    0.0
                } else {
                    f64::INFINITY
                })
            }
            LastStep::Newton(last) => {
                self.spent += 1.0;
                let needed = (curvature * self.gap_ratio.max(1.0) / target).ln().max(1.0);
                Some(needed / (last / curvature).ln())
            }
        };
        self.last_step = LastStep::Newton(curvature);
        // Without progress the steps left are negative or NaN, and so within no range.
        let affordable = 0.0..STEPS_WHEN_FRESH + self.price - self.spent;
        let is_slow = steps_left.is_some_and(|steps| !affordable.contains(&steps));
        self.is_due = self.is_worn_out() || is_slow;
    }

    /// Takes note of the loss's part of the gap at the end of a step with some `dᵀHd`, or that the step proved nothing.
    pub fn note_proof(&mut self, loss_gap: Option<f64>, curvature: f64) {
        match loss_gap {
            None => self.is_due = true,
            Some(gap) if curvature > 0.0 => self.gap_ratio = (gap / curvature).max(GAP_WHEN_FRESH),
            Some(_) => {}
        }
    }

    /// About the gap that a step with some `dᵀHd` will leave.
    pub fn expected_gap(&self, curvature: f64) -> f64 {
        curvature * self.gap_ratio
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a new matrix is due after steps whose `dᵀHd` falls from 1 by some ratios, on the way to a gap of 1e-12.
    fn is_due_after(price: f64, ratios: &[f64]) -> bool {
        let mut aging = Aging::new(price);
        let mut curvature = 1.0;
        aging.note_step(curvature, 1e-12);
        for ratio in ratios {
            curvature *= ratio;
            aging.note_step(curvature, 1e-12);
        }
        aging.is_due
    }

    #[test]
    fn a_matrix_is_kept_while_the_steps_left_cost_less_than_a_new_one() {
        assert!(!is_due_after(10.0, &[1e-3, 1e-3]));
        assert!(is_due_after(10.0, &[0.5]));
        assert!(!is_due_after(100.0, &[0.5]));
        assert!(is_due_after(100.0, &[2.0]));
        assert!(is_due_after(0.0, &[]));
    }
}
