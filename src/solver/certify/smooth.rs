//! The proof that ends every smooth fit.
//!
//! Take any dual feasible step `d`, whose residual in Newton's equation is `r = −∇F − (H + l2)·d`. If `r` is zero on the exact
//! block of `step/stiff.rs`, then `F − F* ≤ dᵀHd + Σⱼ (l2ⱼ·dⱼ + rⱼ)²/(2·l2ⱼ)`. These are the loss's and the ridge's
//! Fenchel–Young gaps at the step's predicted slopes. src/README.md has the derivation.

use std::ops::Range;

use nalgebra::DVector;

use super::dual_feasibility::Prediction;
use super::duality::GRADIENT_ROUNDING;
use super::findings::{Evidence, Excess, Findings, Goal, Step, VanishingCurvature};
use crate::kernel::{Precision, long, parallel, vector};
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::step::{ColumnBlock, Composite, ExactBlock, Point, dot};

/// Rounds of iterative refinement on the exact block. Each gains six digits or more, unless the factor has none.
const REFINEMENTS: usize = 3;

/// The rounding in a gradient whose products are in `f32`, relative to the size of its terms.
const F32_GRADIENT_ROUNDING: f64 = 1e-6;

/// A shift along aliased columns takes a pass, which it repays if it gains this share of the target.
const SHIFT_GAIN: f64 = 0.01;

/// `Σ vⱼ²/(2·l2ⱼ)` over all columns but the `exact` ones, which are in rising order.
pub(crate) fn ridge_gap(penalty: &Penalty, exact: &[usize], v: &DVector<f64>) -> f64 {
    let layout = penalty.layout;
    let mut gap = 0.0;
    let mut first = 0;
    for end in exact.iter().copied().chain([layout.columns()]) {
        gap += ridge_gap_on(
            penalty,
            layout.unknown(first, 0)..layout.unknown(end, 0),
            v.as_slice(),
        );
        first = end + 1;
    }
    gap
}

fn ridge_gap_on(penalty: &Penalty, unknowns: Range<usize>, v: &[f64]) -> f64 {
    /// Under a fainter ridge, a square could underflow to a gap of zero unless it is divided first.
    const FAINT_RIDGE: f64 = 1e-20;
    let is_uniform = penalty.factors.is_none() && unknowns.end <= penalty.layout.coefficients();
    if is_uniform && penalty.l2 > FAINT_RIDGE {
        let v = &v[unknowns];
        return 0.5 * long::dot(v, v) / penalty.l2;
    }
    let term = |j: usize| {
        if v[j] == 0.0 {
            0.0
        } else {
            0.5 * v[j] * (v[j] / penalty.term(j).l2)
        }
    };
    let parts = long::parts(unknowns.len());
    parallel::reduce(
        unknowns,
        parts,
        &|part| part.map(term).sum::<f64>(),
        |a, b| a + b,
    )
}

/// Corrects a step until it solves Newton's equation on the `exact` block, and measures the gap with it.
pub(crate) fn prove(
    function: &Composite<'_>,
    here: &Point,
    exact: &ExactBlock<'_>,
    mut direction: DVector<f64>,
    residual: DVector<f64>,
    goal: Goal<'_>,
) -> Result<Step> {
    let excess = refine_and_measure(
        &function.penalty,
        here,
        exact,
        &mut direction,
        residual,
        goal,
    )?;
    if let Some(shift) = exact.shift(&direction) {
        direction += shift;
    }
    let repays = |shift: &DVector<f64>| {
        function.penalty.value(shift.as_slice()) > SHIFT_GAIN * goal.target(here.value)
    };
    let shift = exact.shift(&here.w).filter(repays);
    let vanishing = if exact.null_space.has_vanished {
        VanishingCurvature::Found
    } else if excess.is_none() && goal.is_near(here.decrement(&direction), here.value) {
        VanishingCurvature::Suspected
    } else {
        VanishingCurvature::No
    };
    let findings = Findings {
        vanishing,
        aliased: exact.null_space.unidentified.clone(),
        ..Findings::of(excess)
    };
    Ok(Step {
        direction,
        findings,
        shift,
    })
}

/// Iterative refinement of a `direction` on the exact block, with a pass for each round. Returns the gap that the last round
/// shows, or `None` if the direction is not dual feasible.
fn refine_and_measure(
    penalty: &Penalty,
    here: &Point,
    exact: &ExactBlock<'_>,
    direction: &mut DVector<f64>,
    mut residual: DVector<f64>,
    goal: Goal<'_>,
) -> Result<Option<Excess>> {
    let block = &exact.block;
    let risk = block.risk;
    let rounding = match risk.info().precision() {
        Precision::Fast => F32_GRADIENT_ROUNDING,
        Precision::Full => GRADIENT_ROUNDING,
    };
    let allowance = rounding * goal.scale(here.value).sqrt();
    // A sample cannot tell an aliased direction from one whose rows a separation has taken out of sight.
    let is_examined = exact.has_full_rank() || !risk.info().is_sample();
    if let Some(shift) = exact.shift(&(&here.w + &*direction)) {
        penalty.add_ridge(-1.0, shift.as_slice(), residual.as_mut_slice());
    }
    let mut correction = exact.correction(&residual);
    let mut excess = None;
    for _ in 0..REFINEMENTS {
        *direction += block.embed(&correction);
        if !vector::all_finite(direction.as_slice()) {
            return Err(risk.blame(&[]));
        }
        let Some(prediction) = Prediction::new(risk, here.w.as_slice(), direction.as_slice())?
        else {
            return Ok(None);
        };
        // This is l2·d + r.
        let imbalance = -(prediction.product + &here.gradient);
        // The shift is part of the step, but is kept out of the product, to which it would add nothing but rounding.
        let shifted = exact
            .shift(&(&here.w + &*direction))
            .map(|shift| shift + &*direction);
        let step = shifted.as_ref().unwrap_or(direction);
        residual.copy_from(&imbalance);
        penalty.add_ridge(-1.0, step.as_slice(), residual.as_mut_slice());

        // What is left on the block is rounding, and counts for what one more correction would gain.
        correction = exact.correction(&residual);
        let leftover = dot(&block.restrict(residual.as_slice()), &correction).abs()
            + exact.aliased_gap(&residual, allowance);
        let block_gap = block
            .penalty
            .value(block.restrict(step.as_slice()).as_slice())
            + leftover;
        let gap = prediction.loss_gap + block_gap + ridge_gap(penalty, &block.columns, &imbalance);

        let is_balanced = is_examined && exact.is_balanced(&residual, allowance);
        excess = Some(Excess {
            value: if gap.is_nan() { f64::INFINITY } else { gap },
            evidence: if is_balanced {
                Evidence::best_for(Some(risk))
            } else {
                Evidence::PartialStep
            },
        });
        if is_balanced || gap > goal.target(here.value) {
            break;
        }
    }
    Ok(excess)
}

/// The proof that needs no step but the intercepts': under a ridge on every feature, a small gradient is enough.
pub(crate) fn prove_by_gradient(
    function: &Composite<'_>,
    here: &Point,
    goal: Goal<'_>,
) -> Result<Option<Step>> {
    let Some(risk) = function.risk() else {
        return Ok(None);
    };
    let penalty = &function.penalty;
    let intercept = Vec::from_iter(penalty.layout.features..penalty.layout.columns());
    let is_promising = penalty.l2 > 0.0
        && ridge_gap(penalty, &intercept, &here.gradient) <= goal.target(here.value);
    if !is_promising {
        return Ok(None);
    }
    let exact = ExactBlock::examined(
        ColumnBlock::new(risk, penalty, &here.w, intercept),
        here.value,
    )?;
    let no_step = DVector::zeros(here.w.len());
    let step = prove(function, here, &exact, no_step, -&here.gradient, goal)?;
    match step.findings.excess {
        Some(excess) if goal.is_met(excess, here.value) => Ok(Some(step)),
        _ => Ok(None),
    }
}
