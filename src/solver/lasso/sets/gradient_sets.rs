//! Working sets for a risk whose columns cannot be copied out.
//!
//! Each of its passes gives the whole gradient anyway. So every Newton step screens anew, and forms the Hessian of its
//! set alone.

use super::schedule::ENTRY_RATIO;
use super::slopes::Slopes;
use crate::outcomes::{Result, ensure, limits};
use crate::solver::certify::Goal;
use crate::solver::lasso::newton::{
    ByMatrix, KeptHessian, MatrixStep, NewtonModel, NewtonStep, Position,
};
use crate::solver::lasso::subset::Subset;

/// A set may double in one step, or grow by this many.
const FEWEST_JOINERS: usize = 64;

/// A model that gets new members and a new matrix for each step.
pub(crate) struct OnGradientSets<'m, 'a> {
    model: &'m mut ByMatrix<'a>,
    slopes: Slopes,
}

impl<'m, 'a> OnGradientSets<'m, 'a> {
    pub fn new(model: &'m mut ByMatrix<'a>) -> Self {
        Self {
            slopes: Slopes::new(&model.function.penalty),
            model,
        }
    }

    /// The unknowns and groups that are in use, and those that are the most eager to be.
    fn screen(&mut self) -> Vec<usize> {
        let penalty = &self.model.function.penalty;
        let here = &self.model.here.point;
        self.slopes.values = here.gradient.as_slice().to_vec();
        let is_in_use = |&j: &usize| here.w[j] != 0.0 || penalty.term(j).is_smooth();
        let mut in_use: Vec<usize> = (0..here.w.len()).filter(is_in_use).collect();
        if in_use.is_empty() {
            // A matrix needs a row, even where nothing wants to move.
            in_use.push(0);
        }
        let in_use = self.slopes.with_whole_groups(penalty, in_use);
        let joiners = in_use.len().max(FEWEST_JOINERS);
        self.slopes.widen(penalty, &in_use, ENTRY_RATIO, joiners)
    }
}

impl NewtonModel for OnGradientSets<'_, '_> {
    type Direction = MatrixStep;

    fn position(&self) -> Position<'_> {
        self.model.position()
    }

    fn step(&mut self, goal: Goal<'_>) -> Result<NewtonStep<MatrixStep>> {
        let members = Subset {
            places: self.screen(),
            whole: self.position().w.len(),
        };
        ensure!(
            members.len() <= limits::HESSIAN,
            TooLarge,
            "with an L1 penalty or bounds, this model needs a Hessian of the {} unknowns in use, which is past the limit of {}: keep fewer columns, or fit a ridge alone",
            members.len(),
            limits::HESSIAN
        );
        *self.model.hessian = KeptHessian::new(members, 0.0);
        self.model.step(goal)
    }

    fn search(&mut self, direction: MatrixStep, predicted: f64, goal: Goal<'_>) -> Result<bool> {
        self.model.search(direction, predicted, goal)
    }
}
