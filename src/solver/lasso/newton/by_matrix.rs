//! Proximal Newton's model with the Hessian as a matrix, on all unknowns or on a set of them.

use nalgebra::DVector;

use super::iteration::{NewtonModel, NewtonStep, Position};
use super::kept_hessian::{KeptHessian, ModelStart};
use super::sampling::Sampling;
use crate::outcomes::Result;
use crate::solver::certify::{
    BaseSlopes, Coordinate, DualPoint, Evidence, Excess, Findings, Goal, Keep, LaggedStep,
    Prediction, StepEnd, VanishingCurvature, duality_gap,
};
use crate::solver::lasso::subproblem::ModelStep;
use crate::solver::risk::Risk;
use crate::solver::step::{Composite, HALVE, Point, backtrack};

/// A pass that can prove costs half as much again as a plain one. It is taken if it should come this near the target.
const NEAR_ENOUGH: f64 = 10.0;

/// A point, with what the step to it has found.
pub(crate) struct Iterate {
    pub point: Point,
    /// The gap there, if it was measured.
    pub excess: Option<Excess>,
    /// As in a [`StepEnd`].
    pub slopes: Option<Vec<f64>>,
    pub dual: Option<DualPoint>,
}

impl Iterate {
    pub fn unproved(point: Point) -> Self {
        Self {
            point,
            excess: None,
            slopes: None,
            dual: None,
        }
    }

    /// The end `w` of a step, with the penalty's part in its value and its gap.
    pub(super) fn at_end(
        function: &Composite<'_>,
        w: DVector<f64>,
        step: &ModelStep,
        end: StepEnd,
    ) -> Self {
        let (value, gradient) = function.with_penalty(&w, (end.value, end.gradient));
        let excess = end
            .loss_gap
            .map(|loss_gap| step.gap_at_end(value, loss_gap));
        Self {
            point: Point { w, value, gradient },
            excess: excess.map(|excess| at_best(excess, function.risk())),
            slopes: end.slopes,
            dual: end.dual,
        }
    }
}

/// Which gaps are measured, once a step is small.
#[derive(Clone, Copy)]
pub(crate) struct Proofs {
    /// That at its end, within the pass that evaluates it, and what else to keep of that pass.
    pub at_end: Option<Keep>,
    /// That at its start, once this many steps have been taken. It needs a fresh matrix, and a pass of its own.
    pub at_start_after: Option<usize>,
}

/// Where a step's matrix comes from.
#[derive(Clone, Copy, PartialEq)]
enum MatrixSource {
    /// An earlier point.
    Lagged,
    /// All rows, at the step's start.
    Fresh,
    /// Some rows, at the step's start.
    Sample,
}

pub(crate) struct MatrixStep {
    step: ModelStep,
    source: MatrixSource,
}

pub(crate) struct ByMatrix<'a> {
    pub function: &'a Composite<'a>,
    pub hessian: &'a mut KeptHessian,
    pub here: Iterate,
    proofs: Proofs,
    sampling: Sampling,
    steps: usize,
}

impl<'a> ByMatrix<'a> {
    pub fn new(
        function: &'a Composite<'a>,
        hessian: &'a mut KeptHessian,
        here: Iterate,
        proofs: Proofs,
    ) -> Self {
        Self {
            function,
            hessian,
            here,
            proofs,
            sampling: Sampling::new(1.0),
            steps: 0,
        }
    }

    /// Forms the first matrices from a share of the rows, for as long as that converges quickly.
    pub fn sampled(self, share: f64) -> Self {
        Self {
            sampling: Sampling::new(share),
            ..self
        }
    }

    /// What a step shows of its start. `rows` are those that its matrix was formed from.
    fn findings(
        &self,
        step: &MatrixStep,
        rows: Option<&dyn Risk>,
        goal: Goal<'_>,
    ) -> Result<Findings> {
        let MatrixStep { step, source } = step;
        let here = &self.here.point;
        let members = &self.hessian.members;
        let is_wanted = self
            .proofs
            .at_start_after
            .is_some_and(|steps| self.steps >= steps);
        if !is_wanted
            || *source == MatrixSource::Lagged
            || !goal.is_near(step.curvature, here.value)
        {
            return Ok(Findings::default());
        }
        let prediction = match rows {
            Some(rows) => {
                Prediction::new(rows, here.w.as_slice(), &members.scatter(&step.direction()))?
            }
            None => Some(Prediction {
                product: DVector::zeros(here.w.len()),
                loss_gap: 0.0,
            }),
        };
        let Some(Prediction { product, loss_gap }) = prediction else {
            // A sampled row makes the change of many, so its step may be infeasible where nothing runs away.
            let vanishing = if *source == MatrixSource::Sample {
                VanishingCurvature::No
            } else {
                VanishingCurvature::Suspected
            };
            return Ok(Findings {
                vanishing,
                ..Findings::default()
            });
        };
        let mut coordinates = step.coordinates.clone();
        for j in (0..members.whole).filter(|&j| members.position(j).is_none()) {
            let slope = here.gradient[j] + product[j];
            coordinates.push(Coordinate::at_rest(
                self.function.penalty.term(j),
                0.0,
                slope,
            ));
        }
        let loss_gap = loss_gap.max(step.curvature);
        let excess = duality_gap(here.value, loss_gap, f64::INFINITY, &coordinates);
        Ok(Findings::of(Some(at_best(excess, rows))))
    }

    /// The point at some length along a step. A whole step that may end within the goal comes with its gap.
    fn trial(&mut self, step: &MatrixStep, length: f64, goal: Goal<'_>) -> Result<Iterate> {
        let MatrixStep { step, source } = step;
        let hessian = &mut *self.hessian;
        let from = &self.here.point;
        let target = goal.target(from.value);
        let to = hessian.members.scatter(&step.point(length));
        if length < 1.0 {
            hessian.aging.is_due = true;
        }
        let may_end = length == 1.0
            && *source != MatrixSource::Sample
            && hessian.aging.expected_gap(step.curvature) <= NEAR_ENOUGH * target;
        let (true, Some(risk), Some(keep)) = (may_end, self.function.risk(), self.proofs.at_end)
        else {
            return self.function.point(to.into()).map(Iterate::unproved);
        };

        let direction = step.direction();
        let base = match &self.here.slopes {
            Some(slopes) => BaseSlopes::Combination {
                terms: &[(1.0, slopes)],
                end: &to,
            },
            None => BaseSlopes::AtStart(from.w.as_slice()),
        };
        let lagged = LaggedStep {
            base,
            step: &hessian.members.scatter(&direction),
            anchor: &hessian.anchor,
        };
        let mut end = StepEnd::new(risk, lagged, keep)?;
        hessian.aging.note_proof(end.loss_gap, step.curvature);
        // A step within the target has gone through the data wherever the matrix is too coarse for it.
        let is_exact =
            step.curvature <= target || hessian.multiplies_exactly(&direction, from.value);
        if !is_exact {
            end.loss_gap = None;
        }
        Ok(Iterate::at_end(self.function, to.into(), step, end))
    }
}

impl NewtonModel for ByMatrix<'_> {
    type Direction = MatrixStep;

    fn position(&self) -> Position<'_> {
        Position {
            w: &self.here.point.w,
            value: self.here.point.value,
            excess: self.here.excess,
        }
    }

    fn step(&mut self, goal: Goal<'_>) -> Result<NewtonStep<MatrixStep>> {
        let function = self.function;
        let hessian = &mut *self.hessian;
        let here = &self.here.point;
        let sample = self.sampling.draw(function.risk(), here.w.as_slice())?;
        let source = if sample.is_none() && !hessian.aging.is_due {
            MatrixSource::Lagged
        } else if hessian.renew(function, sample.as_deref(), &here.w)? {
            MatrixSource::Sample
        } else {
            MatrixSource::Fresh
        };
        let rows = match source {
            MatrixSource::Sample => sample.as_deref(),
            MatrixSource::Lagged | MatrixSource::Fresh => function.risk(),
        };

        let gradient = hessian.members.gather(&function.loss_gradient(here));
        let start = ModelStart {
            w: &hessian.members.gather(here.w.as_slice()),
            gradient: &gradient,
            value: here.value,
        };
        let target = goal.target(here.value);
        let step = hessian.minimize(function, rows, start, target)?;
        hessian.aging.note_step(step.curvature, target);
        if source == MatrixSource::Sample {
            hessian.aging.is_due = true;
        }

        let predicted = step.predicted_decrease(&gradient);
        let direction = MatrixStep { step, source };
        Ok(NewtonStep {
            findings: self.findings(&direction, rows, goal)?,
            direction,
            predicted,
        })
    }

    fn search(&mut self, direction: MatrixStep, predicted: f64, goal: Goal<'_>) -> Result<bool> {
        let value = self.here.point.value;
        let rounding = direction.step.rounding(value);
        let lower = backtrack(value, predicted, rounding, HALVE, |length| {
            let trial = self.trial(&direction, length, goal)?;
            Ok((trial.point.height(), trial))
        })?;
        let next = match lower {
            Some(lower) => lower,
            None if direction.source == MatrixSource::Fresh => return Ok(false),
            // The failed search has made a new matrix due, which may do better.
            None => Iterate::unproved(self.here.point.clone()),
        };
        self.steps += 1;
        self.sampling.note_step(self.steps, predicted, value);
        if next.point.w == self.here.point.w {
            self.sampling.stop();
        }
        self.here = next;
        Ok(true)
    }
}

/// A gap is a proof only for a loss that is known to be convex.
fn at_best(excess: Excess, risk: Option<&dyn Risk>) -> Excess {
    Excess {
        evidence: excess.evidence.min(Evidence::best_for(risk)),
        ..excess
    }
}
