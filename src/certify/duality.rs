//! Duality gaps.
//!
//! Take any step `d`, and the slopes `a = ℓ′ + ℓ″·X·d` that the quadratic model predicts at its end. If the step is
//! steady, `a` is a dual point. The loss's part of its gap is at most `dᵀHd`, and the penalty's part depends only on
//! the pull `c = −Xᵀa = −(∇f + H·d)`. So no loss has to supply its conjugate.

use nalgebra::DVector;

use crate::base::Result;
use crate::kernel::{Cholesky, vector};
use crate::loss::Family;
use crate::penalty::PenaltyTerm;
use crate::problem::{Excess, Point, Problem};
use crate::step::dot;

/// One unknown's part in a step.
#[derive(Clone, Copy)]
pub(crate) struct Coordinate {
    pub term: PenaltyTerm,
    pub from: f64,
    pub to: f64,
    pub pull: f64,
    pub curvature: f64,
}

impl Coordinate {
    /// An unknown that the step leaves alone, with its slope at the dual point.
    pub fn at_rest(term: PenaltyTerm, w: f64, slope: f64) -> Self {
        Self { term, from: w, to: w, pull: -slope, curvature: 0.0 }
    }
}

/// The gap at the start of a step with `dᵀHd = bend`, for any penalty.
///
/// `pearson` is that of a [`DualPoint`](crate::risk::DualPoint), or infinite if it is not known.
pub(crate) fn gap(value: f64, bend: f64, pearson: f64, coordinates: &[Coordinate]) -> Excess {
    let (mut unexplained, mut needed, mut helpful) = (0.0, 1.0_f64, 1.0_f64);
    let mut pulls = Vec::with_capacity(coordinates.len());
    for &Coordinate { term, to, pull, curvature, .. } in coordinates {
        let (balanced, unit) = (term.nearest_subgradient(to, pull), (curvature * value.abs()).sqrt());
        let mut pull = if (pull - balanced).abs() <= 1e-13 * (unit + pull.abs()) { balanced } else { pull };
        // Against an L1 term alone, a dual point may pull no harder than `l1`, and has to be scaled down until it does not.
        let open = if pull > 0.0 { term.upper } else { term.lower }.is_infinite() && term.l2 == 0.0;
        if open && term.l1 == 0.0 && pull != 0.0 {
            unexplained += pull.abs() * value.abs() / unit;
            pull = 0.0;
        } else if term.l1 > 0.0 && pull.abs() > term.l1 {
            helpful = helpful.min(term.l1 / pull.abs());
            needed = if open { needed.min(term.l1 / pull.abs()) } else { needed };
        }
        pulls.push(pull);
    }
    let loss = (value - coordinates.iter().map(|at| at.term.value(at.from)).sum::<f64>()).abs();
    let scaled = |scale: f64| {
        let young = coordinates.iter().zip(&pulls).map(|(at, pull)| fenchel_young(at.term, at.from, scale * pull));
        ((1.0 - scale) * loss).min(bend.abs() + 2.0 * (1.0 - scale).powi(2) * pearson) + young.sum::<f64>()
    };
    let penalty = if helpful < needed { scaled(needed).min(scaled(helpful)) } else { scaled(needed) };
    let value = bend.abs() + penalty + unexplained;
    Excess { value: if value.is_nan() { f64::INFINITY } else { value }, proved: unexplained == 0.0 }
}

/// `g(w) + g*(pull) − pull·w`, which is 0 where the pull is a subgradient of the term `g` at `w`.
fn fenchel_young(term: PenaltyTerm, w: f64, pull: f64) -> f64 {
    let beyond = (pull.abs() - term.l1).max(0.0).copysign(pull);
    let best = if beyond == 0.0 { 0.0 } else { beyond / term.l2 }.max(term.lower).min(term.upper);
    // Scaling has brought an infinite case to within rounding of `l1`.
    let best = if best.is_finite() { best } else { w };
    (term.l1 * (w.abs() - best.abs()) + (0.5 * term.l2 * (w + best) - pull) * (w - best)).max(0.0)
}

/// The gap under a ridge on every feature, if it is within the tolerance. `residual` is `−(∇F + H·direction)`.
///
/// It needs no solved step, only that the intercepts balance, and it sees to that itself.
pub(crate) fn ridge_gap(
    problem: &mut Problem<'_>,
    here: &Point,
    direction: &DVector<f64>,
    residual: &DVector<f64>,
) -> Result<Option<Excess>> {
    let Some(risk) = problem.risk().filter(|risk| risk.outline().family != Family::Unknown) else { return Ok(None) };
    let (target, coefficients) = (problem.target(here.value), problem.penalty.coefficients());
    let bound = |problem: &Problem<'_>, direction: &DVector<f64>, residual: &DVector<f64>| {
        let (d, r) = (&direction.as_slice()[..coefficients], &residual.as_slice()[..coefficients]);
        let unbalanced = match problem.penalty.factors {
            None => vector::dot(r, r) / problem.penalty.l2,
            Some(_) => r.iter().enumerate().map(|(j, r)| r * r / problem.penalty.term(j).l2).sum(),
        };
        // This is dᵀHd + Σ (l2·d + r)²/(2·l2), with half of the ridge's own bend to spare.
        -dot(direction, &here.gradient) - dot(direction, residual) + vector::dot(d, r) + 0.5 * unbalanced
    };
    let within = |bound: f64| bound <= target;
    if !within(bound(problem, direction, residual)) {
        return Ok(None);
    }
    let (mut direction, mut residual) = (direction.clone(), residual.clone());
    if risk.layout().intercept {
        let factor = Cholesky::new(risk.intercept_hessian(here.w.as_slice())?);
        if factor.weak().len() > usize::from(risk.layout().is_multinomial()) {
            return Ok(None);
        }
        let mut correction = DVector::zeros(direction.len());
        let intercepts = &mut correction.as_mut_slice()[risk.layout().intercepts()];
        intercepts.copy_from_slice(&residual.as_slice()[coefficients..]);
        factor.solve(intercepts);
        residual -= problem.hessian_product(&here.w, &correction)?;
        direction += correction;
    }
    let value = bound(problem, &direction, &residual);
    let (moved, shifted) = direction.as_slice().split_at(coefficients);
    let logistic = matches!(risk.outline().family, Family::Logistic(_) | Family::Softmax);
    let plainly_steady = logistic && shifted.iter().all(|d| d.abs() <= 0.3) && moved.iter().all(|&d| d == 0.0);
    let holds = within(value) && (plainly_steady || risk.is_steady(here.w.as_slice(), direction.as_slice())?);
    Ok(holds.then_some(Excess { value, proved: true }))
}
