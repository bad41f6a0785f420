//! Who may join each round's set, and how closely it is solved: only as far as the violations outside it warrant.

use super::round::{Task, Verdict};

/// An unknown joins a set once its slope is this share of its `l1`, since the solve may well raise it the rest of the way.
pub(super) const ENTRY_RATIO: f64 = 0.9;

/// The strong rule sets the first round's within this range. A long step down a path would have it admit everyone, and a
/// short one nobody but the violators.
const LOWEST_FIRST_RATIO: f64 = 0.5;
const HIGHEST_FIRST_RATIO: f64 = 0.95;

/// After a penalty that was this many times as strong, a set is far from complete.
const FAR: f64 = 2.0;

/// The accuracy on a set that is far from complete, and the most that the violations may loosen it to.
const FIRST_ACCURACY: f64 = 0.01;
const ROUGHEST_ACCURACY: f64 = 0.03;

/// A rough round may find its start nearly good enough, and would then do so for ever. So another follows only if it has
/// gained this share of the objective.
const ROUGH_GAIN: f64 = 1e-5;

/// A few violators, and one more to so many members, hardly move the others. More leave a close solution wasted.
const FEW_VIOLATORS: usize = 4;
const MEMBERS_TO_A_VIOLATOR: usize = 30;

/// A new member sets OWL-QN back by all the digits that it has gained. So it stops at this accuracy to look for members once
/// more.
const OWLQN_PAUSE: f64 = 1e-5;

/// Continuation lowers `l1` to this share of the level at which its last round had no violator, and by half at least.
const CONTINUATION_STEP: f64 = 0.25;
const LEAST_CONTINUATION: f64 = 0.5;

/// It begins at no more than this many times the fit's `l1`. An unknown without a penalty violates every level.
const FURTHEST_CONTINUATION: f64 = 1e8;

/// Rough rounds under stronger penalties, which lead up to a far one (Hale, Yin and Zhang 2008).
///
/// A small set under a weak penalty separates whatever rows it can. That leaves a singular Hessian, on which every solver crawls.
pub(crate) struct Continuation {
    /// That of the next round, if it is above the fit's own.
    pub l1: f64,
}

impl Continuation {
    pub const ACCURACY: f64 = FIRST_ACCURACY;
    pub const ENTRY_RATIO: f64 = ENTRY_RATIO;

    /// Toward an `l1`, from a point that suits the `last` one.
    pub fn new(l1: f64, last: f64) -> Self {
        Self {
            l1: (CONTINUATION_STEP * last).min(FURTHEST_CONTINUATION * l1),
        }
    }

    pub fn advance(&mut self, verdict: &Verdict) {
        let level = 1.0 + verdict.worst_violation;
        self.l1 *= (CONTINUATION_STEP * level).min(LEAST_CONTINUATION);
    }
}

/// The settings of the next round for one penalty.
pub(crate) struct Schedule {
    pub entry_ratio: f64,
    /// The relative gap on the set. It is the fit's tolerance or more.
    pub accuracy: f64,
    tolerance: f64,
    last_value: f64,
}

impl Schedule {
    /// For an `l1`, where the slopes are known from the `last` one, if there has been any.
    pub fn new(l1: f64, last: Option<f64>, tolerance: f64) -> Self {
        // The strong rule: after a step down a path, the slopes move about as far as the penalty did (Tibshirani et al. 2012).
        let strong_rule = match last {
            Some(last) if last > l1 => 2.0 - last / l1,
            _ => 1.0,
        };
        let is_near = last.is_some_and(|last| last <= FAR * l1);
        Self {
            entry_ratio: strong_rule.clamp(LOWEST_FIRST_RATIO, HIGHEST_FIRST_RATIO),
            accuracy: if is_near {
                tolerance
            } else {
                FIRST_ACCURACY.max(tolerance)
            },
            tolerance,
            last_value: f64::INFINITY,
        }
    }

    pub fn task(&self, on_a_path: bool) -> Task {
        if self.accuracy > self.tolerance {
            Task::Rough
        } else if on_a_path {
            Task::OnAPath
        } else {
            Task::Final
        }
    }

    /// Goes on from a round on some `members` that has not ended the fit.
    pub fn advance(&mut self, verdict: &Verdict, members: usize, is_by_owlqn: bool) {
        let has_gained = self.last_value - verdict.value > ROUGH_GAIN * verdict.value.abs();
        let many_will_join = verdict.violators > FEW_VIOLATORS + members / MEMBERS_TO_A_VIOLATOR;
        let pauses = is_by_owlqn && self.accuracy > OWLQN_PAUSE && self.tolerance < OWLQN_PAUSE;
        self.accuracy = if many_will_join && has_gained {
            (ROUGHEST_ACCURACY * verdict.worst_violation.min(1.0)).max(self.tolerance)
        } else if pauses {
            OWLQN_PAUSE
        } else {
            self.tolerance
        };
        self.entry_ratio = ENTRY_RATIO;
        self.last_value = verdict.value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcomes::Method;
    use crate::solver::fixtures::assert_near;

    #[test]
    fn continuation_falls_by_half_at_least_and_by_more_without_violators() {
        let verdict = |worst_violation| Verdict {
            value: 1.0,
            excess: None,
            violators: 0,
            worst_violation,
            method: Method::Owlqn,
        };
        let mut continuation = Continuation::new(1e-3, 1.0);
        continuation.advance(&verdict(0.0));
        assert_eq!(continuation.l1, 1.0 / 16.0);
        continuation.advance(&verdict(f64::INFINITY));
        assert_eq!(continuation.l1, 1.0 / 32.0);
        assert!(Continuation::new(1.0, f64::INFINITY).l1.is_finite());
    }

    #[test]
    fn the_first_round_of_a_short_step_follows_the_strong_rule_and_is_final() {
        // The rule keeps the slopes above `2·l1 − last`.
        let schedule = Schedule::new(0.8, Some(1.0), 1e-8);
        assert_near(&[schedule.entry_ratio * 0.8], &[2.0 * 0.8 - 1.0], 1e-15);
        assert!(schedule.task(true) == Task::OnAPath);
        assert!(Schedule::new(0.1, Some(1.0), 1e-8).task(true) == Task::Rough);
        assert!(Schedule::new(0.1, None, 0.5).task(false) == Task::Final);
    }
}
