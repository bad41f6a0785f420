//! Subsampled Newton (Roosta-Khorasani and Mahoney 2019), for streamed rows with few unknowns.
//!
//! There each pass is dear, and a round as well. So the one that evaluates a point also sums the Hessian of a sample.

use nalgebra::{DMatrix, DVector};

use super::plan::{Form, Plan};
use crate::kernel::{Precision, vector};
use crate::outcomes::{ErrorKind, Method, Result, Termination};
use crate::solver::certify::{Findings, Goal, looseness, prove};
use crate::solver::monitor::{Monitor, Stopping};
use crate::solver::risk::{Risk, Shape, Thinned, is_cold};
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

/// A cold start is moved to the optimum of some shards: one in so many, and with so many rows to an unknown.
const STRIDES: [usize; 2] = [4, 16];
const START_ROWS_TO_AN_UNKNOWN: usize = 400;

pub(super) fn suits_subsampled_newton(shape: Shape, plan: Plan) -> bool {
    let is_small = shape.layout.unknowns() <= MOST_UNKNOWNS
        && (plan.passes(shape) <= DEAREST_HESSIAN || shape.has_quick_newton());
    !shape.in_memory && plan.form == Form::Hessian && is_small
}

/// A point, and a sample with its Hessian there.
struct Expansion<'a> {
    point: Point,
    sample: Thinned<'a>,
    hessian: DMatrix<f64>,
}

impl<'a> Expansion<'a> {
    fn at(
        function: &Composite<'_>,
        risk: &'a dyn Risk,
        share: f64,
        w: DVector<f64>,
    ) -> Result<Self> {
        let sample = Thinned::new(
            risk.summed()?,
            share,
            Some(w.as_slice()).filter(|w| !is_cold(w)),
        );
        let (loss, gradient, hessian) = sample.expand(w.as_slice())?;
        let (value, gradient) = function.with_penalty(&w, (loss, gradient));
        Ok(Self {
            point: Point { w, value, gradient },
            sample,
            hessian,
        })
    }

    /// Newton's direction, and what it proves if it is short enough. `None` if the matrix cannot be trusted.
    fn step(
        self,
        function: &Composite<'_>,
        goal: Goal<'_>,
    ) -> Result<Option<(Point, DVector<f64>, Findings)>> {
        let Self {
            point,
            sample,
            hessian,
        } = self;
        let is_finite = point.is_finite() && vector::all_finite(hessian.as_slice());
        let columns = (0..function.penalty.layout.columns()).collect();
        let block = is_finite.then(|| {
            ExactBlock::of(
                ColumnBlock::new(&sample, &function.penalty, &point.w, columns),
                hessian,
            )
        });
        let Some(block) = block.filter(ExactBlock::has_full_rank) else {
            return Ok(None);
        };
        let (residual, mut findings) = (-&point.gradient, Findings::default());
        let direction = block.solve(&residual);
        if point.decrement(&direction) * looseness(sample.info()) <= goal.target(point.value) {
            findings = Findings::of(
                prove(
                    function,
                    &point,
                    &block,
                    DVector::zeros(point.w.len()),
                    residual,
                    goal,
                )?
                .findings
                .excess,
            );
            if !findings
                .excess
                .is_some_and(|excess| excess.value.is_finite())
                || findings.is_partial()
            {
                return Ok(None);
            }
        }
        Ok(Some((point, direction, findings)))
    }
}

/// Returns `None` to hand over, from `w`.
pub(super) fn run_subsampled_newton(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Option<Termination>> {
    risk.info().set_precision(Precision::Full);
    let stride = (risk.shape().rows / (START_ROWS_TO_AN_UNKNOWN * w.len())).min(STRIDES[1]);
    if is_cold(w.as_slice())
        && stride >= STRIDES[0]
        && let Some(sample) = risk.summed()?.skim(stride)?
    {
        let mut rough = Monitor::new(Stopping::for_a_start(
            w.len() as f64,
            sample.shape().rows as f64,
        ));
        let (mut start, plan) = (w.clone(), Plan::choose(sample.shape()).unwrap_or(plan));
        match take_steps(
            &function.on_sample(&*sample),
            &mut rough,
            &*sample,
            plan,
            &mut start,
        ) {
            Ok(Some(Termination::Converged)) => {
                monitor.ran(Method::SubsampledStart);
                *w = start;
            }
            // A shard that cannot be read ends the fit. What a sample's overflow means is for all the rows to show.
            Err(error) if error.kind() != ErrorKind::Numerical => return Err(error),
            _ => {}
        }
    }
    take_steps(function, monitor, risk, plan, w)
}

fn take_steps(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    mut plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Option<Termination>> {
    let (mut here, mut last_decrement) = (
        Expansion::at(function, risk, plan.share, w.clone())?,
        f64::INFINITY,
    );
    for _ in 0..STEPS {
        let Some((point, direction, findings)) = here.step(function, monitor.goal(function))?
        else {
            break;
        };
        monitor.ran(Method::SubsampledNewton);
        if let Some(end) = monitor.conclude(function, w, point.value, findings)? {
            return Ok(Some(end));
        }
        let decrement = point.decrement(&direction);
        if decrement < LATE * point.value && decrement > SLOW * last_decrement {
            plan.resize(GROWTH * plan.share);
        }
        let lower = backtrack(
            point.value,
            decrement,
            LAST_DIGITS * point.value,
            FEW_CUTS,
            |length| {
                let trial =
                    Expansion::at(function, risk, plan.share, &point.w + length * &direction)?;
                Ok((trial.point.height(), trial))
            },
        )?;
        let Some(lower) = lower else { break };
        w.copy_from(&lower.point.w);
        (here, last_decrement) = (lower, decrement);
    }
    Ok(None)
}
