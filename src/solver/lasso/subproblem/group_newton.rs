//! The minimum of a quadratic plus a penalty with groups, where the Hessian is a matrix.
//!
//! Sweeps of block coordinate descent find which groups are zero. The penalty is smooth on the others, so Newton steps
//! solve for those, however correlated. The two mend each other: a kept factor misjudges the groups that are nearly zero,
//! whose norm bends sharply, and those are the ones that a sweep solves best.

use super::active_set::solve_active_set;
use super::free_factor::FreeFactor;
use super::matrix_model::{Direction, MatrixModel, ModelPoint};
use super::norms::Norms;
use super::radial::solve_radial;
use super::sweep::{Block, sweep};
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

/// `kept` is a factor of the same matrix, if there is one.
pub(super) fn solve_groups(point: &mut ModelPoint<'_>, target: f64, kept: &mut Option<FreeFactor>) {
    let (model, mut blocks) = (point.model, Block::all(point.model.terms.iter().copied()));
    let (mut first, mut last) = (None, f64::INFINITY);
    let accuracy = MARGIN * target / model.value.abs();
    for round in 0..ROUNDS {
        let (mut violation, mut changed) = (0.0, false);
        for _ in 0..SWEEPS {
            let mut swept = sweep(point, model.singles(), model.value);
            blocks
                .iter_mut()
                .for_each(|block| block.step(point, model.value, &mut swept));
            violation = swept.violation;
            if !swept.changed_piece {
                break;
            }
            changed = true;
        }
        centre_classes(point);
        let first = *first.get_or_insert(violation);
        let is_rough =
            point.step_curvature() > FAR * target && violation <= FORCING * first.min(1.0);
        if is_rough || !point.is_convex() {
            return;
        }
        if (SWEPT * violation).powi(2) <= accuracy && finish(point, &blocks) <= accuracy {
            return;
        }
        if violation > SLOW * std::mem::replace(&mut last, violation) && !changed {
            *kept = None;
        }
        if round >= QUICK_ROUNDS || !quick_newton(point, &blocks, kept) {
            sure_newton(point, &blocks);
        }
    }
    finish(point, &blocks);
}

/// Makes each grouped column of a softmax sum to zero. The loss ignores that, and the norm is then least.
fn centre_classes(point: &mut ModelPoint<'_>) {
    for column in point
        .model
        .whole_columns
        .iter()
        .filter(|column| point.model.terms[column.start].is_grouped())
    {
        let mean = vector::sum(&point.x[column.clone()]) / column.len() as f64;
        for j in column.clone() {
            (point.x[j], point.step[j]) = (point.x[j] - mean, point.step[j] - mean);
        }
    }
}

/// Solves for the groups' sizes, and returns about the relative gap that is left in the model.
fn finish(point: &mut ModelPoint<'_>, blocks: &[Block]) -> f64 {
    let is_zero =
        |point: &ModelPoint<'_>, block: &Block| block.places.iter().all(|&j| point.x[j] == 0.0);
    solve_radial(
        point,
        &Vec::from_iter(
            blocks
                .iter()
                .filter(|block| !is_zero(point, block))
                .map(|block| &block.places[..]),
        ),
    );
    let value = point.model.value;
    let gap = |block: &Block| {
        block
            .violation(point, value)
            .powi(if is_zero(point, block) { 1 } else { 2 })
    };
    blocks.iter().map(gap).fold(0.0, f64::max)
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
    let (terms, norms) = (point.model.terms, norms_at(point, blocks));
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
    z.iter_mut()
        .zip(free)
        .for_each(|(z, &j)| *z -= norms.slopes[j]);
    cholesky.solve(&mut z);
    if vector::all_finite(&z) {
        let direction = point.model.by_matrix(free, z);
        point.advance(
            free,
            &direction,
            best_length(point, blocks, free, &direction),
        );
    }
    true
}

/// Makes the norms' own quadratic a part of the model, and leaves that to the active-set method, which can tell nearly
/// equal columns apart.
fn sure_newton(point: &mut ModelPoint<'_>, blocks: &[Block]) {
    let (model, norms) = (point.model, norms_at(point, blocks));
    let (mut hessian, mut gradient) = (model.hessian.clone(), point.slopes.clone());
    for places in &norms.groups {
        places.iter().for_each(|&i| {
            places
                .iter()
                .for_each(|&j| hessian[(i, j)] += norms.hessian(i, j))
        });
    }
    vector::axpy(1.0, &norms.slopes, &mut gradient);
    let product = |z: &[f64]| {
        let mut product = (model.product)(z)?;
        norms.add_product(1.0, z, &mut product);
        Some(product)
    };
    let term = |(term, &size): (&PenaltyTerm, &f64)| match size > 0.0 {
        true => PenaltyTerm {
            weight: 0.0,
            ..*term
        },
        false => PenaltyTerm {
            lower: 0.0,
            upper: 0.0,
            ..PenaltyTerm::FREE
        },
    };
    let (terms, w) = (
        Vec::from_iter(model.terms.iter().zip(&norms.sizes).map(term)),
        point.x.clone(),
    );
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
    const BISECTIONS: usize = 20;
    /// The whole step is taken unless the slope at its end is this share of that at its start.
    const OVERSHOT: f64 = 0.1;
    let (terms, mut z) = (point.model.terms, vec![0.0; point.x.len()]);
    free.iter()
        .zip(&direction.z)
        .for_each(|(&j, &own)| z[j] = own);
    let curvature = vector::dot(&z, &direction.product);
    let slope = |length: f64| {
        let own = |&j: &usize| {
            let (term, x) = (terms[j], point.x[j] + length * z[j]);
            let sign = if x == 0.0 {
                z[j].signum() * if length == 0.0 { 1.0 } else { -1.0 }
            } else {
                x.signum()
            };
            z[j] * (point.slopes[j] + term.l2 * x + term.l1 * sign)
        };
        let of_norm = |Block { places, .. }: &Block| {
            let moved = places
                .iter()
                .map(|&j| (terms[j], point.x[j] + length * z[j]));
            let norm = group_norm(moved.clone());
            let member = |((term, x), &j): ((PenaltyTerm, f64), &usize)| {
                term.weight * x / norm * term.weight * z[j]
            };
            if norm > 0.0 {
                moved.zip(places).map(member).sum()
            } else {
                0.0
            }
        };
        length * curvature
            + free.iter().map(own).sum::<f64>()
            + blocks.iter().map(of_norm).sum::<f64>()
    };
    if slope(1.0) <= -OVERSHOT * slope(0.0) {
        return 1.0;
    }
    let halve = |[low, high]: [f64; 2], _| match 0.5 * (low + high) {
        middle if slope(middle) < 0.0 => [middle, high],
        middle => [low, middle],
    };
    (0..BISECTIONS).fold([0.0, 1.0], halve)[0]
}
