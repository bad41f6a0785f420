//! The exact minimum of a quadratic plus a penalty with kinks and bounds, by an active-set method (Nocedal and Wright 2006,
//! 16.5).
//!
//! Moves of single coordinates free those that a kink or a bound should not hold, and Newton steps solve for the free
//! ones. Sweeps alone would crawl where columns are correlated.

use std::ops::Range;

use super::free_factor::FreeFactor;
use super::matrix_model::{Direction, ModelPoint};
use super::model_step::floored;
use super::sweep::{SLOPE_ROUNDING, sweep};
use crate::kernel::{Cholesky, vector};

/// The sweeps in a row that may change pieces before a Newton step is tried. Together they cost less than it does.
const SWEEPS: usize = 8;

/// The curvature, against the matrix's diagonal, below which even a product through the data is rounding.
const ALIASED: f64 = 1e-22;

/// There must be no groups. `kept` is a factor of the same matrix, if there is one.
pub(super) fn solve_active_set(point: &mut ModelPoint<'_>, kept: &mut Option<FreeFactor>) {
    let (size, value) = (point.x.len(), point.model.value);
    // Each step that falls short has pinned one more unknown.
    let solve = |point: &mut ModelPoint<'_>, kept: &mut _| (0..=size).any(|_| newton(point, kept));
    let mut solved = kept.is_some() && solve(point, kept);
    for _ in 0..20 + 2 * size {
        let violators = violators(point);
        let mut changed = sweep(point, violators.iter().copied(), value).changed_piece;
        let freed = violators
            .iter()
            .filter(|&&j| point.piece(j).is_some())
            .count();
        if !kept
            .as_ref()
            .is_some_and(|kept| solved && FreeFactor::repays_extending(kept.free.len(), freed))
        {
            // The factor will be a new one anyway, so sweeps first find out which unknowns it should have.
            changed |= (0..SWEEPS)
                .take_while(|_| sweep(point, 0..size, value).changed_piece)
                .count()
                > 0;
        }
        if (solved && !changed) || !point.is_convex() {
            break;
        }
        solved = solve(point, kept);
    }
}

/// The unknowns that a kink or a bound holds against their slope, with the most to gain first.
///
/// Once that one has moved, those that are nearly equal to it have nothing left to gain, and stay out.
fn violators(point: &ModelPoint<'_>) -> Vec<usize> {
    let gain = |j: usize| {
        let (term, curvature) = (point.model.terms[j], point.model.hessian[(j, j)]);
        let violation = term.pseudo_gradient(point.x[j], point.slopes[j]);
        (violation != 0.0).then(|| (violation * violation / (curvature + term.l2), j))
    };
    let mut gains: Vec<_> = (0..point.x.len())
        .filter(|&j| point.piece(j).is_none())
        .filter_map(gain)
        .collect();
    gains.sort_by(|a, b| b.0.total_cmp(&a.0));
    gains.into_iter().map(|(_, j)| j).collect()
}

/// Heads for the minimum within the current pieces. Returns whether it got there.
fn newton(point: &mut ModelPoint<'_>, kept: &mut Option<FreeFactor>) -> bool {
    point
        .model
        .whole_columns
        .iter()
        .for_each(|column| shift_classes(point, column));
    let terms = point.model.terms;
    let free = (0..point.x.len())
        .filter(|&j| point.piece(j).is_some())
        .collect();
    let factor = FreeFactor::of(
        point,
        free,
        &|i, j| if i == j { terms[j].l2 } else { 0.0 },
        kept.take(),
    );
    let FreeFactor {
        free,
        cholesky: factor,
        ..
    } = &*kept.insert(factor);
    if !solve_strong(point, free, factor) {
        return false;
    }
    let mut curved: Vec<Direction> = Vec::new();
    for &weak in factor.weak() {
        let (z, diagonal) = (factor.null_vector(weak), factor.diagonal()[weak]);
        let slope = point.fall_along(free, &z);
        if slope.abs() <= 4.0 * SLOPE_ROUNDING * (point.model.value.abs() * diagonal).sqrt() {
            continue;
        }
        // Mostly only the L1 term changes along such a direction, and it falls until some unknown reaches a kink.
        let safe_length = slope / (Cholesky::WEAK * diagonal).max(1e-200);
        let unblocked = point.budget(free, &z, safe_length).1.is_none();
        let Some(direction) = unblocked
            .then(|| through_data(point, free, factor, &z, &curved))
            .flatten()
        else {
            if point.advance(free, &point.model.by_matrix(free, z), safe_length) {
                continue;
            } else {
                return false;
            }
        };
        if point.model.curvature(free, &direction, &direction) > ALIASED * diagonal {
            curved.push(direction);
            continue;
        }
        let to_a_kink = point.fall_along(free, &direction.z) / (ALIASED * diagonal).max(1e-200);
        if point.budget(free, &direction.z, to_a_kink).1.is_some() {
            return point.advance(free, &direction, to_a_kink);
        }
    }
    // The directions are conjugate only to some digits, so a second round takes out what the first has left.
    curved.is_empty()
        || (0..2).all(|_| {
            curved
                .iter()
                .all(|direction| minimize_along(point, free, direction))
                && solve_strong(point, free, factor)
        })
}

/// Adds the constant to a column's classes that lowers the penalty most within their pieces. Softmax ignores it.
fn shift_classes(point: &mut ModelPoint<'_>, column: &Range<usize>) {
    let (classes, term): (Vec<usize>, _) =
        (column.clone().collect(), point.model.terms[column.start]);
    let (signs, sum) = (
        classes.iter().map(|&j| point.x[j].signum()).sum::<f64>(),
        vector::sum(&point.x[column.clone()]),
    );
    let slope = term.l1 * signs + term.l2 * sum;
    if point.is_free(column) && slope != 0.0 {
        let shift = Direction {
            z: vec![1.0; classes.len()],
            product: vec![0.0; point.x.len()],
        };
        point.advance(&classes, &shift, -slope / (classes.len() as f64 * term.l2));
    }
}

/// Newton's step on the unknowns with a strong pivot. Returns whether it went the whole way.
fn solve_strong(point: &mut ModelPoint<'_>, free: &[usize], factor: &Cholesky) -> bool {
    let mut step = point.negative_gradient(free);
    factor.solve(&mut step);
    let step = point.model.by_matrix(free, step);
    point.advance(free, &step, 1.0) || {
        slide(point, free, step);
        false
    }
}

/// A null vector of the matrix, made conjugate to the strong unknowns and to the `earlier` directions.
fn through_data(
    point: &ModelPoint<'_>,
    free: &[usize],
    factor: &Cholesky,
    z: &[f64],
    earlier: &[Direction],
) -> Option<Direction> {
    let multiplied = |z: Vec<f64>| {
        let mut whole = vec![0.0; point.x.len()];
        free.iter().zip(&z).for_each(|(&j, &z)| whole[j] = z);
        (point.model.product)(&whole).map(|product| Direction { z, product })
    };
    let rough = multiplied(z.to_vec())?;
    let mut error: Vec<f64> = free
        .iter()
        .zip(z)
        .map(|(&j, z)| rough.product[j] + point.model.terms[j].l2 * z)
        .collect();
    factor.solve(&mut error);
    let mut z = z.to_vec();
    vector::axpy(-1.0, &error, &mut z);
    for other in earlier {
        vector::axpy(
            -point.model.curvature(free, &rough, other) / point.model.curvature(free, other, other),
            &other.z,
            &mut z,
        );
    }
    multiplied(z)
}

fn minimize_along(point: &mut ModelPoint<'_>, free: &[usize], direction: &Direction) -> bool {
    let slope = point.fall_along(free, &direction.z);
    point.advance(
        free,
        direction,
        slope
            / floored(
                point.model.curvature(free, direction, direction),
                slope,
                point.model.value,
            ),
    )
}

/// Goes on with a step that was blocked, without the unknowns that have stopped, for as long as that leads down.
///
/// Each further unknown that stops on the way saves a factorisation.
fn slide(point: &mut ModelPoint<'_>, free: &[usize], mut step: Direction) {
    /// Below this share of the diagonal's, what is left of the step's curvature is mostly rounding.
    const CANCELLED: f64 = 1e-8;
    for _ in 0..free.len() {
        for (&j, z) in free
            .iter()
            .zip(&mut step.z)
            .filter(|(j, z)| **z != 0.0 && point.piece(**j).is_none())
        {
            vector::axpy(-std::mem::take(z), point.model.column(j), &mut step.product);
        }
        let curvature = point.model.curvature(free, &step, &step);
        let uncancelled: f64 = free
            .iter()
            .zip(&step.z)
            .map(|(&j, z)| z * z * point.model.hessian[(j, j)])
            .sum();
        let best = point.fall_along(free, &step.z) / curvature;
        if !(best > 0.0 && curvature > CANCELLED * uncancelled)
            || point.advance(free, &step, best.min(1.0))
        {
            return;
        }
    }
}
