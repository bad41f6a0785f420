//! The proof that ends every smooth fit.
//!
//! Take any steady step `d`, whose residual in Newton's equation is `r = −∇F − (H + l2)·d`. If `r` is zero on the heavy
//! columns of `step/stiff.rs`, then `F − F* ≤ dᵀHd + Σⱼ (l2ⱼ·dⱼ + rⱼ)²/(2·l2ⱼ)`. These are the loss's and the ridge's
//! Fenchel–Young gaps at the step's predicted slopes. docs/architecture.md has the derivation.

use std::ops::Range;

use nalgebra::DVector;

use super::dual_feasibility::Prediction;
use super::duality::GRADIENT_ROUNDING;
use super::findings::{Evidence, Excess, Fading, Findings, Goal, Step};
use crate::kernel::{Precision, long, parallel, vector};
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Risk;
use crate::solver::step::{ColumnBlock, Composite, ExactBlock, Point, dot};

/// Rounds of iterative refinement on the heavy block. Each gains six digits or more, unless the factor has none.
const REFINEMENTS: usize = 3;

/// The rounding in a gradient whose products are in `f32`, relative to the size of its terms.
const F32_GRADIENT_ROUNDING: f64 = 1e-6;

/// A shift along aliased columns takes a pass, which it repays if it gains this share of the target.
const SHIFT_GAIN: f64 = 0.01;

/// `Σ vⱼ²/(2·l2ⱼ)` over the light columns. The `heavy` ones are in rising order.
pub(crate) fn ridge_gap(penalty: &Penalty, heavy: &[usize], v: &DVector<f64>) -> f64 {
    /// Under a fainter ridge, a square could underflow to a gap of zero unless it is divided first.
    const FAINT_RIDGE: f64 = 1e-20;
    let (layout, v) = (penalty.layout, v.as_slice());
    let ends = heavy.iter().copied().chain([layout.columns()]);
    let light_runs = [0].into_iter().chain(heavy.iter().map(|j| j + 1)).zip(ends);
    let gap = |run: Range<usize>| {
        if penalty.factors.is_none() && penalty.l2 > FAINT_RIDGE && run.end <= layout.coefficients()
        {
            return 0.5 * long::dot(&v[run.clone()], &v[run]) / penalty.l2;
        }
        let term = |j: usize| {
            if v[j] == 0.0 {
                0.0
            } else {
                0.5 * v[j] * (v[j] / penalty.term(j).l2)
            }
        };
        parallel::reduce(
            run.clone(),
            long::parts(run.len()),
            &|part| part.map(term).sum::<f64>(),
            |a, b| a + b,
        )
    };
    light_runs
        .map(|(first, end)| gap(layout.unknown(first, 0)..layout.unknown(end, 0)))
        .sum()
}

/// Corrects a step until it is exact on the heavy block, and measures the gap with it.
pub(crate) fn prove(
    function: &Composite<'_>,
    here: &Point,
    heavy: &ExactBlock<'_>,
    mut direction: DVector<f64>,
    mut residual: DVector<f64>,
    goal: Goal<'_>,
) -> Result<Step> {
    let (risk, penalty) = (heavy.block.risk, &function.penalty);
    let rounding = if risk.info().precision() == Precision::Fast {
        F32_GRADIENT_ROUNDING
    } else {
        GRADIENT_ROUNDING
    };
    let allowance = rounding * goal.scale(here.value).sqrt();
    let mut excess = None;
    if let Some(shift) = heavy.shift(&(&here.w + &direction)) {
        penalty.add_ridge(-1.0, shift.as_slice(), residual.as_mut_slice());
    }
    let mut correction = heavy.correction(&residual);
    for _ in 0..REFINEMENTS {
        direction += heavy.block.embed(&correction);
        if !vector::all_finite(direction.as_slice()) {
            return Err(risk.blame(&[]));
        }
        let Some(Prediction { product, loss_gap }) =
            Prediction::new(risk, here.w.as_slice(), direction.as_slice())?
        else {
            excess = None;
            break;
        };
        // This is l2·d + r.
        let imbalance = -(product + &here.gradient);
        residual.copy_from(&imbalance);
        // The shift is part of the step, but is kept out of the product, to which it would add nothing but rounding.
        let shifted = heavy
            .shift(&(&here.w + &direction))
            .map(|shift| shift + &direction);
        let step = shifted.as_ref().unwrap_or(&direction);
        penalty.add_ridge(-1.0, step.as_slice(), residual.as_mut_slice());

        // What is left on the heavy columns is rounding, and counts for what one more correction would gain.
        correction = heavy.correction(&residual);
        let leftover = dot(&heavy.block.restrict(residual.as_slice()), &correction).abs()
            + heavy.aliased_gap(&residual, allowance);
        let heavy_gap = heavy
            .block
            .penalty
            .value(heavy.block.restrict(step.as_slice()).as_slice())
            + leftover;
        let value = loss_gap + heavy_gap + ridge_gap(penalty, &heavy.block.columns, &imbalance);
        // A sample cannot tell an aliased direction from one whose rows a separation has taken out of sight.
        let is_examined = heavy.has_full_rank() || !risk.info().is_sample();
        let balanced = is_examined && heavy.is_balanced(&residual, allowance);
        let evidence = if balanced {
            Evidence::best_for(Some(risk))
        } else {
            Evidence::PartialStep
        };
        excess = Some(Excess {
            value: if value.is_nan() { f64::INFINITY } else { value },
            evidence,
        });
        if balanced || value > goal.target(here.value) {
            break;
        }
    }
    if let Some(shift) = heavy.shift(&direction) {
        direction += shift;
    }
    let repays = |shift: &DVector<f64>| {
        penalty.value(shift.as_slice()) > SHIFT_GAIN * goal.target(here.value)
    };
    let shift = heavy.shift(&here.w).filter(repays);
    let fading = match excess {
        _ if heavy.null_space.faded => Fading::Found,
        None if goal.is_near(here.decrement(&direction), here.value) => Fading::Suspected,
        _ => Fading::No,
    };
    let findings = Findings {
        fading,
        aliased: heavy.null_space.unidentified.clone(),
        ..Findings::of(excess)
    };
    Ok(Step {
        direction,
        findings,
        shift,
    })
}

/// The proof that needs no step but the intercepts': under a ridge on every feature, a small gradient is enough.
pub(crate) fn prove_by_gradient(
    function: &Composite<'_>,
    here: &Point,
    goal: Goal<'_>,
) -> Result<Option<Step>> {
    let (penalty, layout) = (&function.penalty, function.penalty.layout);
    let intercept: Vec<usize> = (layout.features..layout.columns()).collect();
    let promising = |_: &&dyn Risk| {
        penalty.l2 > 0.0
            && ridge_gap(penalty, &intercept, &here.gradient) <= goal.target(here.value)
    };
    let Some(risk) = function.risk().filter(promising) else {
        return Ok(None);
    };
    let heavy = ExactBlock::new(ColumnBlock::new(risk, penalty, &here.w, intercept))?
        .examine_null_space(here.value)?;
    let step = prove(
        function,
        here,
        &heavy,
        DVector::zeros(here.w.len()),
        -&here.gradient,
        goal,
    )?;
    Ok(step
        .findings
        .excess
        .is_some_and(|excess| goal.is_met(excess, here.value))
        .then_some(step))
}
