//! The minimum of a quadratic plus a penalty with groups, where the Hessian is a matrix.
//!
//! Sweeps of block coordinate descent (Tseng and Yun 2009) find which groups are zero. The penalty is smooth on the others, so Newton steps
//! solve for those, however correlated. The two mend each other: a kept factor misjudges the groups that are nearly zero,
//! whose norm bends sharply, and those are the ones that a sweep solves best.

use super::active_set::solve_active_set;
use super::free_factor::FreeFactor;
use super::matrix_model::{Direction, MatrixModel, ModelPoint};
use super::norms::Norms;
use super::radial::solve_radial;
use super::sweep::{Block, Swept, sweep};
use crate::kernel::vector;
use crate::solver::penalty::{PenaltyTerm, group_norm};

/// The pairs of a sweep and a Newton step. The proximal step that follows goes on from wherever they end.
const ROUNDS: usize = 40;

/// Ordinary data needs fewer.
const QUICK_ROUNDS: usize = 15;

/// The sweeps in a row that may change which groups are zero, before a Newton step is tried.
const SWEEPS: usize = 4;

/// A step whose `dᵀHd` is this many times the target cannot be the last, and may leave this share of the first violation.
const FAR: f64 = 1e3;
const FORCING: f64 = 0.01;

/// The share of the target that the model's own error may take. The rest is for the loss's part.
const MARGIN: f64 = 0.3;

/// A sweep leaves about this share of the violation that it finds.
const SWEPT: f64 = 0.3;

/// A factor is made anew once a round leaves this share of the violation, though no group has come or gone.
const SLOW: f64 = 0.6;

/// They find a step's length to six digits, which the next round improves on anyway.
const BISECTIONS: usize = 20;

/// The whole step is taken unless the slope at its end is this share of that at its start.
const OVERSHOT: f64 = 0.1;

/// A new factor takes as long as one solve for so many of its unknowns.
const UNKNOWNS_TO_A_FACTOR_SOLVE: usize = 30;

/// `kept` is a factor of the same matrix, if there is one.
pub(super) fn solve_groups(point: &mut ModelPoint<'_>, target: f64, kept: &mut Option<FreeFactor>) {
    let mut blocks = Block::all(point.model.terms.iter().copied());
    let accuracy = MARGIN * target / point.model.value.abs();
    let mut first_violation = None;
    let mut last_violation = f64::INFINITY;
    for round in 0..ROUNDS {
        let Swept {
            violation,
            changed_piece,
            ..
        } = sweep_until_settled(point, &mut blocks);
        centre_classes(point);
        let first_violation = *first_violation.get_or_insert(violation);
        let is_close_enough = point.step_curvature() > FAR * target
            && violation <= FORCING * first_violation.min(1.0);
        if is_close_enough || !point.is_convex() || point.is_spent() {
            return;
        }
        if (SWEPT * violation).powi(2) <= accuracy && finish(point, &blocks) <= accuracy {
            return;
        }
        if violation > SLOW * last_violation && !changed_piece {
            *kept = None;
        }
        last_violation = violation;
        if round >= QUICK_ROUNDS || !quick_newton(point, &blocks, kept) {
            sure_newton(point, &blocks);
        }
    }
    finish(point, &blocks);
}

/// Returns what the last sweep found, and whether any changed a piece.
fn sweep_until_settled(point: &mut ModelPoint<'_>, blocks: &mut [Block]) -> Swept {
    let model = point.model;
    let mut last = Swept::default();
    for _ in 0..SWEEPS {
        let mut swept = sweep(point, model.singles(), model.value);
        for block in &mut *blocks {
            block.step(point, model.value, &mut swept);
        }
        last = Swept {
            changed_piece: last.changed_piece || swept.changed_piece,
            ..swept
        };
        if !swept.changed_piece {
            break;
        }
    }
    last
}

/// Makes each grouped column of a softmax sum to zero. The loss ignores that, and the norm is then least.
fn centre_classes(point: &mut ModelPoint<'_>) {
    let model = point.model;
    for column in model.whole_columns {
        if model.terms[column.start].is_grouped() {
            let mean = vector::sum(&point.x[column.clone()]) / column.len() as f64;
            for j in column.clone() {
                point.x[j] -= mean;
                point.step[j] -= mean;
            }
        }
    }
}

fn is_zero(point: &ModelPoint<'_>, block: &Block) -> bool {
    block.places.iter().all(|&j| point.x[j] == 0.0)
}

/// Solves for the groups' sizes, and returns about the relative gap that is left in the model.
fn finish(point: &mut ModelPoint<'_>, blocks: &[Block]) -> f64 {
    let in_use: Vec<&[usize]> = blocks
        .iter()
        .filter(|block| !is_zero(point, block))
        .map(|block| &block.places[..])
        .collect();
    solve_radial(point, &in_use);
    let mut gap = 0.0_f64;
    for block in blocks {
        let violation = block.violation(point, point.model.value);
        // Once a group's size is exact, the error in its direction counts only by its square.
        gap = gap.max(if is_zero(point, block) {
            violation
        } else {
            violation * violation
        });
    }
    gap
}

fn norms_at<'a>(point: &ModelPoint<'a>, blocks: &'a [Block]) -> Norms<'a> {
    Norms::at(
        point.model.terms,
        blocks.iter().map(|block| &block.places[..]),
        &point.x,
    )
}

/// With a factor that may be old. It moves nothing and returns `false` if that has a weak pivot.
fn quick_newton(
    point: &mut ModelPoint<'_>,
    blocks: &[Block],
    kept: &mut Option<FreeFactor>,
) -> bool {
    let terms = point.model.terms;
    let norms = norms_at(point, blocks);
    let free = (0..terms.len())
        .filter(|&j| norms.sizes[j] > 0.0 && point.piece(j).is_some())
        .collect();
    let penalty = |i: usize, j: usize| norms.hessian(i, j) + if i == j { terms[j].l2 } else { 0.0 };
    let factor = FreeFactor::of(point, free, &penalty, kept.take());
    if !factor.cholesky.weak().is_empty() {
        return false;
    }
    let FreeFactor { free, cholesky, .. } = &*kept.insert(factor);
    let mut z = point.negative_gradient(free);
    for (z, &j) in z.iter_mut().zip(free) {
        *z -= norms.slopes[j];
    }
    cholesky.solve(&mut z);
    if vector::all_finite(&z) {
        let direction = point.model.by_matrix(free, z);
        let length = best_length(point, blocks, free, &direction);
        point.advance(free, &direction, length);
    }
    true
}

/// Makes the norms' own quadratic a part of the model, and leaves that to the active-set method, which can tell nearly
/// equal columns apart.
fn sure_newton(point: &mut ModelPoint<'_>, blocks: &[Block]) {
    let model = point.model;
    let norms = norms_at(point, blocks);
    let mut hessian = model.hessian.clone();
    for &places in &norms.groups {
        for &i in places {
            for &j in places {
                hessian[(i, j)] += norms.hessian(i, j);
            }
        }
    }
    let mut gradient = point.slopes.clone();
    vector::axpy(1.0, &norms.slopes, &mut gradient);
    let product = |z: &[f64]| {
        let mut product = (model.product)(z)?;
        norms.add_product(1.0, z, &mut product);
        Some(product)
    };
    let held_at_zero = PenaltyTerm {
        lower: 0.0,
        upper: 0.0,
        ..PenaltyTerm::FREE
    };
    let ungrouped = |(&term, &size): (&PenaltyTerm, &f64)| {
        if size > 0.0 {
            PenaltyTerm {
                weight: 0.0,
                ..term
            }
        } else {
            held_at_zero
        }
    };
    let terms: Vec<_> = model
        .terms
        .iter()
        .zip(&norms.sizes)
        .map(ungrouped)
        .collect();
    let w = point.x.clone();
    let mut solved = MatrixModel {
        hessian: &hessian,
        product: &product,
        gradient: &gradient,
        w: &w,
        terms: &terms,
        ..model
    }
    .start();
    solve_active_set(&mut solved, &mut None);
    point.solves += solved.solves + terms.len() / UNKNOWNS_TO_A_FACTOR_SOLVE;
    if !solved.is_convex() {
        return;
    }
    let mut product = solved.slopes;
    vector::axpy(-1.0, &gradient, &mut product);
    norms.add_product(-1.0, &solved.step, &mut product);
    let moved = Vec::from_iter(0..w.len());
    let direction = Direction {
        z: solved.step,
        product,
    };
    let length = best_length(point, blocks, &moved, &direction);
    for (j, z) in direction.z.iter().enumerate() {
        point.x[j] = if length == 1.0 {
            solved.x[j]
        } else {
            w[j] + length * z
        };
        point.step[j] += length * z;
    }
    vector::axpy(length, &direction.product, &mut point.slopes);
}

/// About the minimum along a direction, up to the whole step.
fn best_length(
    point: &ModelPoint<'_>,
    blocks: &[Block],
    free: &[usize],
    direction: &Direction,
) -> f64 {
    let mut z = vec![0.0; point.x.len()];
    for (&j, &own) in free.iter().zip(&direction.z) {
        z[j] = own;
    }
    let curvature = vector::dot(&z, &direction.product);
    let slope = |length: f64| {
        let of_members: f64 = free
            .iter()
            .map(|&j| member_slope(point, j, z[j], length))
            .sum();
        let of_norms: f64 = blocks
            .iter()
            .map(|block| norm_slope(point, block, &z, length))
            .sum();
        length * curvature + of_members + of_norms
    };
    if slope(1.0) <= -OVERSHOT * slope(0.0) {
        return 1.0;
    }
    let mut short = 0.0;
    let mut long = 1.0;
    for _ in 0..BISECTIONS {
        let middle = 0.5 * (short + long);
        if slope(middle) < 0.0 {
            short = middle;
        } else {
            long = middle;
        }
    }
    short
}

/// The slope of an unknown's linear part and its own term, at some length along its move `z`.
fn member_slope(point: &ModelPoint<'_>, j: usize, z: f64, length: f64) -> f64 {
    let term = point.model.terms[j];
    let x = point.x[j] + length * z;
    // At a kink, it is the side on which the move lies that counts.
    let side = if x != 0.0 {
        x
    } else if length == 0.0 {
        z
    } else {
        -z
    };
    z * (point.slopes[j] + term.l2 * x + term.l1 * side.signum())
}

/// The slope of a group's norm, at some length along `z`.
fn norm_slope(point: &ModelPoint<'_>, block: &Block, z: &[f64], length: f64) -> f64 {
    let terms = point.model.terms;
    let x = |j: usize| point.x[j] + length * z[j];
    let norm = group_norm(block.places.iter().map(|&j| (terms[j], x(j))));
    if norm > 0.0 {
        let member = |&j: &usize| terms[j].weight * x(j) / norm * terms[j].weight * z[j];
        block.places.iter().map(member).sum()
    } else {
        0.0
    }
}
