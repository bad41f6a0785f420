//! Newton's step by conjugate gradients, and what it proves.

use nalgebra::DVector;

use super::findings::{Excess, Findings, Goal, Step};
use crate::base::Result;
use crate::kernel::{Cholesky, vector};
use crate::loss::Family;
use crate::step::{Composite, ConjugateGradients, Jacobi, Point, Preconditioner, dot};

/// An inexact Newton step, preconditioned by `factor` or else by the diagonal.
pub(crate) fn truncated_newton(
    function: &Composite<'_>,
    here: &Point,
    factor: Option<&dyn Preconditioner>,
    goal: Goal,
) -> Result<Step> {
    let (target, zero) = (goal.target(here.value), DVector::zeros(here.w.len()));
    if let Some(excess) = ridge_gap(function, target, here, &zero, &-&here.gradient)? {
        return Ok(Step { direction: zero, findings: Findings::of(Some(excess)) });
    }
    let jacobi;
    let preconditioner = match factor {
        Some(factor) => factor,
        None => {
            jacobi = Jacobi::new(function, &here.w)?;
            &jacobi
        }
    };
    // What the residual still hides is judged as if it all lay in directions this much flatter than the first one.
    let flatness = if factor.is_some() { 100.0 } else { 1e6 };
    let (mut cg, mut findings) = (ConjugateGradients::new(function, here, preconditioner), Findings::default());
    for _ in 0..(2 * here.w.len() + 20).min(2000) {
        if cg.residual_size > 0.0 && (!cg.advance()? || (cg.decrement > target && cg.meets_forcing_term(target))) {
            break;
        }
        if cg.decrement <= target {
            if let Some(excess) = ridge_gap(function, target, here, &cg.direction, &cg.residual)? {
                findings = Findings::of(Some(excess));
                break;
            }
            let value = cg.decrement + flatness * cg.first_length.unwrap_or(0.0) * cg.residual_size;
            if value <= target {
                let steady = function
                    .risk()
                    .map_or(Ok(true), |risk| risk.is_steady(here.w.as_slice(), cg.direction.as_slice()))?;
                findings = Findings::of_small_step(steady.then_some(Excess { value, proved: false }));
                break;
            }
        }
    }
    Ok(Step { direction: cg.direction, findings })
}

/// The gap under a ridge on every feature, if it is within the tolerance. `residual` is `−(∇F + H·direction)`.
///
/// It needs no solved step, only that the intercepts balance, and it sees to that itself.
pub(crate) fn ridge_gap(
    function: &Composite<'_>,
    target: f64,
    here: &Point,
    direction: &DVector<f64>,
    residual: &DVector<f64>,
) -> Result<Option<Excess>> {
    let Some(risk) = function.risk().filter(|risk| risk.outline().family != Family::Unknown) else { return Ok(None) };
    let coefficients = function.penalty.layout.coefficients();
    let bound = |direction: &DVector<f64>, residual: &DVector<f64>| {
        let (d, r) = (&direction.as_slice()[..coefficients], &residual.as_slice()[..coefficients]);
        let unbalanced = match function.penalty.factors {
            None => vector::dot(r, r) / function.penalty.l2,
            Some(_) => r.iter().enumerate().map(|(j, r)| r * r / function.penalty.term(j).l2).sum(),
        };
        // This is dᵀHd + Σ (l2·d + r)²/(2·l2), with half of the ridge's own bend to spare.
        -dot(direction, &here.gradient) - dot(direction, residual) + vector::dot(d, r) + 0.5 * unbalanced
    };
    let within = |bound: f64| bound <= target;
    if !within(bound(direction, residual)) {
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
        residual -= function.hessian_product(&here.w, &correction)?;
        direction += correction;
    }
    let value = bound(&direction, &residual);
    let (moved, shifted) = direction.as_slice().split_at(coefficients);
    let logistic = matches!(risk.outline().family, Family::Logistic(_) | Family::Softmax);
    let plainly_steady = logistic && shifted.iter().all(|d| d.abs() <= 0.3) && moved.iter().all(|&d| d == 0.0);
    let holds = within(value) && (plainly_steady || risk.is_steady(here.w.as_slice(), direction.as_slice())?);
    Ok(holds.then_some(Excess { value, proved: true }))
}
