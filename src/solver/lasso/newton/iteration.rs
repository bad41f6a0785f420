//! The loop of proximal Newton, and the rule that stops it on a working set.

use nalgebra::DVector;

use crate::outcomes::{Result, Termination};
use crate::solver::certify::{Evidence, Excess, Findings, Goal};

/// The steps on one set. One that needs more is probably missing a member.
const MOST_STEPS_ON_A_SET: usize = 40;

/// Where a model is.
#[derive(Clone, Copy)]
pub(crate) struct Position<'a> {
    pub w: &'a DVector<f64>,
    pub value: f64,
    /// The gap, if the step that led here measured it.
    pub excess: Option<Excess>,
}

/// The step to the minimum of a model.
pub(crate) struct NewtonStep<Direction> {
    pub direction: Direction,
    /// What it would gain if the loss were linear.
    pub predicted: f64,
    /// What it shows of the point that it starts from.
    pub findings: Findings,
}

/// The loss's quadratic model plus the penalty, at a point that moves.
pub(crate) trait NewtonModel {
    type Direction;

    fn position(&self) -> Position<'_>;

    fn step(&mut self, goal: Goal<'_>) -> Result<NewtonStep<Self::Direction>>;

    /// Moves to a lower point along a step. Returns `false` if the model can get no further.
    fn search(
        &mut self,
        direction: Self::Direction,
        predicted: f64,
        goal: Goal<'_>,
    ) -> Result<bool>;
}

/// It is asked twice for each point, since a gap may come with the step to it or with the step from it.
pub(crate) trait StoppingRule {
    fn goal(&self) -> Goal<'_>;

    fn before_step(&mut self, here: Position<'_>) -> Result<Option<Termination>>;

    fn after_step(
        &mut self,
        here: Position<'_>,
        predicted: f64,
        findings: Findings,
    ) -> Result<Option<Termination>>;
}

/// Takes steps until the rule stops them.
pub(crate) fn proximal_newton(
    model: &mut impl NewtonModel,
    rule: &mut dyn StoppingRule,
) -> Result<Termination> {
    loop {
        if let Some(end) = rule.before_step(model.position())? {
            return Ok(end);
        }
        let step = model.step(rule.goal())?;
        if let Some(end) = rule.after_step(model.position(), step.predicted, step.findings)? {
            return Ok(end);
        }
        if !model.search(step.direction, step.predicted, rule.goal())? {
            return Ok(Termination::Stalled);
        }
    }
}

/// Takes steps until the gap on a set is within the goal, and returns it. It gives up after `most_small_steps` that gain
/// less than the goal asks for.
pub(crate) fn solve_on_set(
    model: &mut impl NewtonModel,
    goal: Goal<'_>,
    most_small_steps: usize,
) -> Result<Option<Excess>> {
    let mut rule = SetRule {
        goal,
        steps: 0,
        small_steps_left: most_small_steps,
        excess: None,
    };
    proximal_newton(model, &mut rule)?;
    Ok(rule.excess)
}

/// The rule on a working set. It keeps no record, since a whole solve is one iteration of the fit.
struct SetRule<'a> {
    goal: Goal<'a>,
    steps: usize,
    small_steps_left: usize,
    /// The gap that has ended the solve.
    excess: Option<Excess>,
}

impl SetRule<'_> {
    fn accept(&mut self, excess: Option<Excess>, value: f64) -> Option<Termination> {
        let excess = excess?;
        // A small step that proves nothing is followed by one more, which may.
        let is_final = excess.evidence != Evidence::PartialStep || self.steps > 1;
        if is_final && excess.value <= self.goal.target(value) {
            self.excess = Some(excess);
            Some(Termination::Converged)
        } else {
            None
        }
    }
}

impl StoppingRule for SetRule<'_> {
    fn goal(&self) -> Goal<'_> {
        self.goal
    }

    fn before_step(&mut self, here: Position<'_>) -> Result<Option<Termination>> {
        Ok(if let Some(end) = self.accept(here.excess, here.value) {
            Some(end)
        } else if self.steps == MOST_STEPS_ON_A_SET || self.small_steps_left == 0 {
            Some(Termination::IterationLimit)
        } else if self.steps > 0 && self.goal.is_interrupted(here.value) {
            Some(Termination::Stopped)
        } else {
            None
        })
    }

    fn after_step(
        &mut self,
        here: Position<'_>,
        predicted: f64,
        findings: Findings,
    ) -> Result<Option<Termination>> {
        self.steps += 1;
        if predicted <= self.goal.target(here.value) {
            self.small_steps_left -= 1;
        }
        Ok(self.accept(findings.excess, here.value))
    }
}
