//! Proximal L-BFGS (Lee, Sun and Saunders 2014), in which the wild rows take the place of the penalty.

use nalgebra::DVector;

use super::plan::{Form, Plan};
use super::preconditioners::Preconditioners;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{prove_by_gradient, ridge_gap};
use crate::solver::monitor::Monitor;
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::{
    Composite, HALVE, LAST_DIGITS, Point, SecantPairs, WildModel, backtrack, dot,
};

/// Each pair takes a solve in every step.
const MEMORY: usize = 8;

/// The method gives up after this many iterations without a fall.
const STUCK: usize = 10;

/// What two or three passes gain with a Hessian.
const MORE_DIGITS: f64 = 1e5;

/// Moves to the optimum, or near it. Returns an ending if the monitor gives one.
pub(super) fn settle_wild_rows(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    shard: &Shard<'_>,
    plan: Plan,
    here: &mut Point,
) -> Result<Option<Termination>> {
    monitor.ran(Method::WildRows);
    function.use_full_precision(here)?;
    let mut left_out = shard.high_leverage_rows().iter().peekable();
    let rest = shard.part(&Vec::from_iter(
        (0..shard.rows()).filter(|row| left_out.next_if_eq(&row).is_none()),
    ));
    let (wild, on_rest) = (
        shard.part(shard.high_leverage_rows()),
        function.on_sample(&rest),
    );
    let wild_risk = |w: &[f64]| <dyn Risk>::evaluate(&wild, w);

    let (mut preconditioners, mut pairs) = (
        Preconditioners::new(&on_rest, &rest, plan, None),
        SecantPairs::default(),
    );
    let intercept = Vec::from_iter(shard.layout().features..shard.layout().columns());
    let memory = plan.extras(shard.shape(), 0)?.pairs.min(MEMORY);
    let (mut tame, mut steps) = (on_rest.point(here.w.clone())?, 0);
    while let Some(built) = preconditioners.build(&tame, steps)? {
        let (model, mut gains) = (
            WildModel::new(&wild, &*built.preconditioner, &function.penalty),
            Vec::new(),
        );
        loop {
            let direction = model.step(&tame, &pairs, steps == 0, here.value);
            let wild_change =
                wild_risk((&here.w + &direction).as_slice())?.0 - (here.value - tame.value);
            let gain = -dot(&tame.gradient, &direction) - wild_change;
            let (goal, noise) = (monitor.goal(function), LAST_DIGITS * here.value.abs());
            let (target, proof) = (
                goal.target(here.value),
                prove_by_gradient(function, here, goal)?,
            );
            // A Hessian that holds the wild rows gives a proof, but takes as long as the steps that gain a few more digits.
            let far_from_proof =
                || ridge_gap(&function.penalty, &intercept, &here.gradient) > MORE_DIGITS * target;
            let near = gain <= target
                && (function.penalty.leaves_any_free()
                    || plan.form == Form::Hessian && far_from_proof());
            if proof.is_none()
                && (near || gain.is_nan() || gain < -noise || monitor.is_stuck(STUCK))
            {
                return Ok(None);
            }
            let findings = proof.map(|step| step.findings).unwrap_or_default();
            if let Some(end) = monitor.conclude(function, &here.w, here.value, findings)? {
                return Ok(Some(end));
            }
            let found = backtrack(here.value, gain, noise, HALVE, |length| {
                let tame = on_rest.point(&here.w + length * &direction)?;
                let (value, gradient) = wild_risk(tame.w.as_slice())?;
                let whole = Point {
                    w: tame.w.clone(),
                    value: tame.value + value,
                    gradient: &tame.gradient + DVector::from(gradient),
                };
                Ok((whole.height(), (tame, whole)))
            });
            let Some((next, whole)) = found? else {
                return Ok(None);
            };
            (*here, steps) = (whole, steps + 1);
            pairs.remember(std::mem::replace(&mut tame, next), &tame, memory);
            gains.push(gain);
            if gain > target && preconditioners.is_due(&gains, target, tame.value) {
                break;
            }
        }
    }
    Ok(None)
}
