//! Truncated Newton (Dembo and Steihaug 1983): Newton's step by conjugate gradients, and what it proves.
//!
//! They cannot see a direction that they never explored, so their own estimate of the gap never shows convergence. It only
//! says when a proof is worth trying.

use super::dual_feasibility::{Prediction, looseness};
use super::findings::{Evidence, Excess, Findings, Goal, Step};
use super::smooth::{prove, prove_by_gradient, ridge_gap};
use crate::outcomes::Result;
use crate::solver::step::{
    BlockJacobi, ColumnBlock, Composite, ConjugateGradients, ExactBlock, Point, Preconditioner,
    exact_columns,
};

/// The most products for one step. In exact arithmetic, as many as there are unknowns would do.
const PRODUCTS: usize = 2000;

/// The share of the first `rᵀM⁻¹r` below which the residual is mostly rounding.
const SOLVED: f64 = 1e-20;

/// An estimate takes the residual to lie in directions this much flatter than the first one.
const FLATNESS: f64 = 1e6;

/// The correction on the exact block disturbs the other columns' residual, so a proof waits for this much room.
const RIDGE_MARGIN: f64 = 1.5;

/// An inexact Newton step, preconditioned by the diagonal and the exact block of the stiff columns.
pub(crate) fn truncated_newton(
    function: &Composite<'_>,
    here: &mut Point,
    goal: Goal<'_>,
) -> Result<Step> {
    if let Some(step) = prove_by_gradient(function, here, goal)? {
        return Ok(step);
    }
    let preconditioner = BlockJacobi::with_stiff_block(function, here)?;
    let mut step = solve(function, here, &preconditioner, &preconditioner.stiff, goal)?;
    step.findings.stiff_block = preconditioner.has_block();
    Ok(step)
}

/// The same with a preconditioner that has no weak pivot. The proof solves any `stiff` features exactly.
pub(crate) fn preconditioned_newton(
    function: &Composite<'_>,
    here: &mut Point,
    preconditioner: &dyn Preconditioner,
    stiff: &[usize],
    goal: Goal<'_>,
) -> Result<Step> {
    if let Some(step) = prove_by_gradient(function, here, goal)? {
        return Ok(step);
    }
    solve(function, here, preconditioner, stiff, goal)
}

/// Iterates until the step is good enough: for the line search if it gains much, or else for a proof or an estimate.
fn solve(
    function: &Composite<'_>,
    here: &mut Point,
    preconditioner: &dyn Preconditioner,
    stiff: &[usize],
    goal: Goal<'_>,
) -> Result<Step> {
    let penalty = &function.penalty;
    // A proof needs a risk, and an exact block that is small enough for a Hessian.
    let provable = match function.risk() {
        Some(risk) => exact_columns(stiff, penalty).map(|columns| (risk, columns)),
        None => None,
    };
    if let Some((_, columns)) = &provable
        && columns
            .first()
            .is_some_and(|&column| column < penalty.layout.features)
    {
        function.use_full_precision(here)?;
    }
    let target = goal.target(here.value);
    let looseness = function.risk().map_or(1.0, |risk| looseness(risk.info()));
    let mut cg = ConjugateGradients::new(function, here, preconditioner);
    for _ in 0..(2 * here.w.len() + 20).min(PRODUCTS) {
        let solved = is_solved(&cg);
        if goal.is_interrupted(here.value) || (!solved && !cg.advance()?) {
            return Ok(Step::new(cg.direction, Findings::default()));
        }
        let loss_gap = looseness * cg.decrement;
        if loss_gap > target {
            // The optimum is still far away.
            if cg.meets_forcing_term(target / looseness) {
                break;
            }
        } else if let Some((risk, columns)) = &provable {
            // Until the step has settled, the matrix for unpenalised columns would be formed too early.
            let settled = !penalty.leaves_any_free() || cg.meets_forcing_term(target);
            if settled
                && loss_gap + RIDGE_MARGIN * ridge_gap(penalty, columns, &cg.residual) <= target
            {
                let block = ColumnBlock::new(*risk, penalty, &here.w, columns.clone());
                let exact = ExactBlock::examined(block, here.value)?;
                return prove(function, here, &exact, cg.direction, cg.residual, goal);
            }
        } else if function.risk().is_some() && estimate(&cg) <= target {
            break;
        }
        if solved {
            break;
        }
    }
    let findings = judge_by_estimate(function, here, &cg, target)?;
    Ok(Step::new(cg.direction, findings))
}

/// What a step shows that has led to no proof.
fn judge_by_estimate(
    function: &Composite<'_>,
    here: &Point,
    cg: &ConjugateGradients<'_>,
    target: f64,
) -> Result<Findings> {
    let value = estimate(cg);
    if value > target {
        return Ok(Findings::default());
    }
    let evidence = match function.risk() {
        Some(risk) => {
            if Prediction::new(risk, here.w.as_slice(), cg.direction.as_slice())?.is_none() {
                return Ok(Findings::of_small_step(None));
            }
            Evidence::PartialStep
        }
        None if is_solved(cg) => Evidence::SolvedStep,
        None => Evidence::PartialStep,
    };
    Ok(Findings::of(Some(Excess { value, evidence })))
}

fn is_solved(cg: &ConjugateGradients<'_>) -> bool {
    cg.residual_size <= SOLVED * cg.first_size
}

/// Newton's squared decrement, with a cautious guess at what the residual still holds.
fn estimate(cg: &ConjugateGradients<'_>) -> f64 {
    cg.decrement + FLATNESS * cg.first_length.unwrap_or(0.0) * cg.residual_size
}
