//! Subsampled Newton (Roosta-Khorasani and Mahoney 2019), for streamed rows with few unknowns.
//!
//! There each pass is dear, and a round as well. So the one that evaluates a point also sums the Hessian of a sample.
//! That saves a quarter to two fifths of the loads and rounds that L-BFGS takes, and none of its arithmetic.

use nalgebra::{DMatrix, DVector};

use super::plan::{Form, Plan};
use crate::kernel::{Precision, vector};
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{Findings, Goal, Step, looseness, prove};
use crate::solver::monitor::Monitor;
use crate::solver::risk::{Risk, RowSum, Shape, Thinned, is_cold};
use crate::solver::step::{
    ColumnBlock, Composite, Cuts, ExactBlock, LAST_DIGITS, Point, backtrack,
};

/// A Hessian that costs more than this many passes is not worth forming in each.
const DEAREST_HESSIAN: f64 = 4.0;

/// Nor is a larger one worth sending in each round: its triangle takes 260 kB.
const MOST_UNKNOWNS: usize = 256;

/// Newton's method needs fewer steps, unless the fit is running away.
const STEPS: usize = 15;

/// A step that is far too long has met something that L-BFGS and its line search deal with better.
const FEW_CUTS: Cuts = Cuts {
    kept: 0.3,
    kept_if_far: 0.1,
    trials: 3,
};

/// Within this relative decrement, a step should leave less than a share `SLOW` of it. If not, the sample is too small.
const LATE: f64 = 1e-3;
const SLOW: f64 = 0.02;
const GROWTH: f64 = 4.0;

pub(super) fn suits_subsampled_newton(shape: Shape, plan: Plan) -> bool {
    let is_cheap = plan.passes(shape) <= DEAREST_HESSIAN || shape.has_quick_newton();
    shape.is_streamed()
        && plan.form == Form::Hessian
        && shape.layout.unknowns() <= MOST_UNKNOWNS
        && is_cheap
}

/// Returns `None` to hand over, from `w`.
pub(super) fn run_subsampled_newton(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    mut plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Option<Termination>> {
    risk.info().set_precision(Precision::Full);
    let rows = risk.summed()?;
    let (mut here, mut curvature) = expand(function, rows, plan.share, w.clone())?;
    let mut last_decrement = f64::INFINITY;
    for _ in 0..STEPS {
        let Some(step) = curvature.step(function, &here, monitor.goal(function))? else {
            break;
        };
        monitor.ran(Method::SubsampledNewton);
        if let Some(end) = monitor.conclude(function, w, here.value, step.findings)? {
            return Ok(Some(end));
        }
        let decrement = here.decrement(&step.direction);
        if decrement < LATE * here.value && decrement > SLOW * last_decrement {
            plan.resize(GROWTH * plan.share);
        }
        let noise = LAST_DIGITS * here.value;
        let lower = backtrack(here.value, decrement, noise, FEW_CUTS, |length| {
            let (point, curvature) = expand(
                function,
                rows,
                plan.share,
                &here.w + length * &step.direction,
            )?;
            Ok((point.height(), (point, curvature)))
        })?;
        let Some(lower) = lower else { break };
        (here, curvature) = lower;
        w.copy_from(&here.w);
        last_decrement = decrement;
    }
    Ok(None)
}

/// Evaluates a point on all rows, and in the same pass the Hessian of a `share` of them.
fn expand<'a>(
    function: &Composite<'_>,
    rows: &'a dyn RowSum,
    share: f64,
    w: DVector<f64>,
) -> Result<(Point, SampledHessian<'a>)> {
    let sample = Thinned::new(rows, share, Some(w.as_slice()).filter(|w| !is_cold(w)));
    let (loss, gradient, matrix) = sample.expand(w.as_slice())?;
    let (value, gradient) = function.with_penalty(&w, (loss, gradient));
    Ok((
        Point { w, value, gradient },
        SampledHessian { sample, matrix },
    ))
}

struct SampledHessian<'a> {
    sample: Thinned<'a>,
    matrix: DMatrix<f64>,
}

impl SampledHessian<'_> {
    /// Newton's step from the point of this Hessian, and what it proves if it is short enough. `None` if the matrix cannot be
    /// trusted.
    fn step(self, function: &Composite<'_>, here: &Point, goal: Goal<'_>) -> Result<Option<Step>> {
        if !(here.is_finite() && vector::all_finite(self.matrix.as_slice())) {
            return Ok(None);
        }
        let block = ExactBlock::of(
            ColumnBlock::whole(&self.sample, &function.penalty, &here.w),
            self.matrix,
        );
        if !block.has_full_rank() {
            return Ok(None);
        }
        let direction = block.solve(&-&here.gradient);
        let is_short =
            here.decrement(&direction) * looseness(self.sample.info()) <= goal.target(here.value);
        if !is_short {
            return Ok(Some(Step::new(direction, Findings::default())));
        }
        let no_step = DVector::zeros(here.w.len());
        let proof = prove(function, here, &block, no_step, -&here.gradient, goal)?.findings;
        if proof.is_partial() || !proof.excess.is_some_and(|excess| excess.value.is_finite()) {
            return Ok(None);
        }
        Ok(Some(Step::new(direction, Findings::of(proof.excess))))
    }
}
