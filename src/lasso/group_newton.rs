//! The minimum of a quadratic plus a penalty with groups, where the Hessian is a matrix.
//!
//! Sweeps of block coordinate descent find which groups are zero. The penalty is smooth on the others, so Newton steps
//! solve for those, however correlated. The two mend each other: a kept factor misjudges the groups that are nearly zero,
//! whose norm bends sharply, and those are the ones that a sweep solves best.

use super::free_factor::FreeFactor;
use super::matrix_model::{Direction, ModelPoint};
use super::radial::solve_radial;
use super::sweep::{Block, sweep};
use crate::kernel::vector;
use crate::penalty::{PenaltyTerm, group_norm};

/// The pairs of a sweep and a Newton step. The proximal step that follows goes on from wherever they end.
const ROUNDS: usize = 100;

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
    for _ in 0..ROUNDS {
        let (mut violation, mut changed) = (0.0, false);
        for _ in 0..SWEEPS {
            let mut swept = sweep(point, model.singles(), model.value);
            blocks.iter_mut().for_each(|block| block.step(point, model.value, &mut swept));
            violation = swept.violation;
            if !swept.changed_piece {
                break;
            }
            changed = true;
        }
        let first = *first.get_or_insert(violation);
        let is_rough = point.step_curvature() > FAR * target && violation <= FORCING * first.min(1.0);
        if is_rough || !point.is_convex() {
            return;
        }
        if (SWEPT * violation).powi(2) <= accuracy && finish(point, &blocks) <= accuracy {
            return;
        }
        if violation > SLOW * std::mem::replace(&mut last, violation) && !changed {
            *kept = None;
        }
        newton(point, &blocks, kept);
    }
    finish(point, &blocks);
}

/// Solves for the groups' sizes, and returns about the relative gap that is left in the model.
fn finish(point: &mut ModelPoint<'_>, blocks: &[Block]) -> f64 {
    let is_zero = |point: &ModelPoint<'_>, block: &Block| block.places.iter().all(|&j| point.x[j] == 0.0);
    solve_radial(
        point,
        &Vec::from_iter(blocks.iter().filter(|block| !is_zero(point, block)).map(|block| &block.places[..])),
    );
    let value = point.model.value;
    let gap = |block: &Block| block.violation(point, value).powi(if is_zero(point, block) { 1 } else { 2 });
    blocks.iter().map(gap).fold(0.0, f64::max)
}

fn newton(point: &mut ModelPoint<'_>, blocks: &[Block], kept: &mut Option<FreeFactor>) {
    let (terms, mut norms) = (point.model.terms, vec![f64::INFINITY; point.x.len()]);
    for Block { places, .. } in blocks {
        let norm = group_norm(places.iter().map(|&j| (terms[j], point.x[j])));
        places.iter().for_each(|&j| norms[j] = norm);
    }
    let free = (0..terms.len()).filter(|&j| norms[j] > 0.0 && point.piece(j).is_some()).collect();
    // The norm's gradient is `weight²·x/t`, and its Hessian is `(diag(weight²) − gradient·gradientᵀ)/t`.
    let slope = |j: usize| if norms[j] > 0.0 { terms[j].weight * point.x[j] / norms[j] * terms[j].weight } else { 0.0 };
    let slopes: Vec<f64> = (0..terms.len()).map(slope).collect();
    let hessian = |i: usize, j: usize| {
        let across = if terms[i].group == terms[j].group { slopes[i] * slopes[j] / norms[i] } else { 0.0 };
        if i == j { terms[j].at_norm(norms[j]).l2 - across } else { -across }
    };
    let factor = FreeFactor::of(point, free, &hessian, kept.take());
    let FreeFactor { free, cholesky, .. } = &*kept.insert(factor);
    let mut z = point.negative_gradient(free);
    z.iter_mut().zip(free).for_each(|(z, &j)| *z -= slopes[j]);
    cholesky.solve(&mut z);
    if vector::all_finite(&z) {
        let direction = point.model.by_matrix(free, z);
        let length = best_length(point, blocks, free, &direction);
        point.advance(free, &direction, length);
    }
}

/// About the minimum along a direction, up to the whole step.
fn best_length(point: &ModelPoint<'_>, blocks: &[Block], free: &[usize], direction: &Direction) -> f64 {
    const BISECTIONS: usize = 20;
    /// The whole step is taken unless the slope at its end is this share of that at its start.
    const OVERSHOT: f64 = 0.1;
    let (terms, mut z) = (point.model.terms, vec![0.0; point.x.len()]);
    free.iter().zip(&direction.z).for_each(|(&j, &own)| z[j] = own);
    let (fall, curvature) = (point.fall_along(free, &direction.z), point.model.curvature(free, direction, direction));
    let slope = |length: f64| {
        let of_norm = |Block { places, .. }: &Block| {
            let moved = places.iter().map(|&j| (terms[j], point.x[j] + length * z[j]));
            let norm = group_norm(moved.clone());
            let member = |((term, x), &j): ((PenaltyTerm, f64), &usize)| term.weight * x / norm * term.weight * z[j];
            if norm > 0.0 { moved.zip(places).map(member).sum() } else { 0.0 }
        };
        length * curvature - fall + blocks.iter().map(of_norm).sum::<f64>()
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
