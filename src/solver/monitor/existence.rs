//! When a fit looks for separation. The tests are those of `certify/separation.rs`, and the dear ones wait for a sign of it.

use nalgebra::DVector;

use super::record::Monitor;
use crate::outcomes::{Result, Termination, ensure, limits};
use crate::solver::certify::{Existence, Separation, Watcher};
use crate::solver::penalty::Penalty;
use crate::solver::step::Composite;

/// Each of these fails if it finds the classes separated, and that is an error.
impl Monitor<'_> {
    /// The tests, if separation would be an error. It is none for someone who asked for a number of steps.
    fn tests<'f>(&self, function: &'f Composite<'_>) -> Option<Separation<'f>> {
        let wants_optimum = self.step_limit.is_none() && !self.stopping.allow_unconverged;
        if !wants_optimum || !function.penalty.leaves_any_free() {
            return None;
        }
        Some(Separation {
            risk: function.risk()?,
            penalty: &function.penalty,
        })
    }

    /// Those that are cheap enough for every iteration.
    pub(super) fn check_plain_separation(
        &self,
        function: &Composite<'_>,
        w: &DVector<f64>,
        value: f64,
    ) -> Result<()> {
        /// Only on a shard can a test stop within a few rows. Elsewhere it waits until the loss has all but vanished.
        const VANISHED: f64 = 1e-3;
        if let Some(tests) = self.tests(function)
            && (tests.risk.shape().in_memory || value < VANISHED)
        {
            tests.check_point(w.as_slice())?;
            if self.iterations() == 1 && !function.affords_hessian() {
                tests.check_columns()?;
            }
        }
        Ok(())
    }

    /// A fit that can have no proof has to decide in the end whether its optimum exists. It does so once it has taken as many
    /// `passes` as that will, since a separated fit may take far more. One round of a working set may, so that does so at once.
    pub(super) fn decide_if_past_proof(
        &mut self,
        function: &Composite<'_>,
        passes: f64,
    ) -> Result<()> {
        const PASSES_OF_A_DECISION: f64 = 100.0;
        let is_slow = passes > PASSES_OF_A_DECISION || !function.penalty.is_smooth();
        if is_slow && self.separation.existence.is_none() && is_past_proof(&function.penalty) {
            self.decide_existence(function)?;
        }
        Ok(())
    }

    /// Searches from the point that a fit has reached.
    pub fn check_separation(&mut self, function: &Composite<'_>, w: &DVector<f64>) -> Result<()> {
        if let Some(tests) = self.tests(function)
            && self.separation.existence != Some(Existence::Finite)
        {
            let is_searched = tests.search(w.as_slice())?;
            if !is_searched {
                self.decide_existence(function)?;
            }
        }
        Ok(())
    }

    /// Tries all the tests, since separation may be why no step makes progress.
    pub fn explain_stall(&mut self, function: &Composite<'_>, w: &DVector<f64>) -> Result<()> {
        self.check_separation(function, w)?;
        self.decide_existence(function)?;
        Ok(())
    }

    fn decide_existence(&mut self, function: &Composite<'_>) -> Result<Existence> {
        let Some(tests) = self.tests(function) else {
            return Ok(Existence::Finite);
        };
        if let Some(known) = self.separation.existence {
            return Ok(known);
        }
        let value = self.last_value();
        let existence = tests.decide(&|| self.interrupts(function, value))?;
        self.separation.existence = Some(existence);
        Ok(existence)
    }

    /// The ending of a fit that has met its tolerance, once separation is ruled out.
    pub fn rule_out_separation(
        &mut self,
        function: &Composite<'_>,
        w: &DVector<f64>,
        end: Termination,
    ) -> Result<Termination> {
        let is_proved = end == Termination::Converged;
        let is_in_doubt = if is_proved {
            self.is_proof_blind(function, w)?
        } else {
            end == Termination::Unproved
        };
        if !is_in_doubt || self.decide_existence(function)? == Existence::Finite {
            return Ok(end);
        }
        if self.stop.is_raised() {
            return Ok(Termination::Stopped);
        }
        self.check_separation(function, w)?;
        ensure!(
            is_proved,
            NotConverged,
            "the fit has no proof, and the classes are separated or too nearly so to tell: penalise the columns that have no penalty. `allow_unconverged()` returns the model as it is"
        );
        Ok(end)
    }

    /// A proof shows that the optimum is finite, unless some direction has so little curvature that its slope is rounding.
    fn is_proof_blind(&mut self, function: &Composite<'_>, w: &DVector<f64>) -> Result<bool> {
        let Some(tests) = self.tests(function) else {
            return Ok(false);
        };
        if let Some(known) = self.separation.existence {
            return Ok(known != Existence::Finite);
        }
        // A smooth fit's proof has looked for such a direction itself.
        if self.separation.has_vanished || function.penalty.is_smooth() {
            return Ok(self.separation.has_vanished);
        }
        let is_blind = tests.curvature_may_have_vanished(w, self.last_value())?;
        if !is_blind {
            self.separation.existence = Some(Existence::Finite);
        }
        Ok(is_blind)
    }
}

/// Whether more unknowns have no penalty than a Hessian can hold.
fn is_past_proof(penalty: &Penalty) -> bool {
    let layout = penalty.layout;
    if layout.unknowns() <= limits::HESSIAN || !penalty.leaves_any_free() {
        return false;
    }
    let free = (0..layout.columns()).filter(|&column| penalty.freedom(column) != [false; 2]);
    free.count() * layout.outputs > limits::HESSIAN
}
