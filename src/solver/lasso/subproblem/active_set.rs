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
use crate::kernel::{Cholesky, sort_by, vector};

/// Each round frees or pins an unknown, and few go back and forth. More rounds than these are cycling on rounding.
const SPARE_ROUNDS: usize = 20;
const ROUNDS_TO_AN_UNKNOWN: usize = 2;

/// The sweeps in a row that may change pieces before a Newton step is tried. Together they cost less than it does.
const SWEEPS: usize = 8;

/// The slope along a null vector is a sum of several, and so has this much rounding.
const NULL_SLOPE_ROUNDING: f64 = 4.0 * SLOPE_ROUNDING;

/// The curvature, against the matrix's diagonal, below which even a product through the data is rounding.
const ALIASED: f64 = 1e-22;

/// Stands in for a curvature of zero, and leaves room to multiply the step's length.
const FLAT: f64 = 1e-200;

/// The weak directions are conjugate only to some digits, so a second round takes out what the first has left.
const WEAK_ROUNDS: usize = 2;

/// Below this share of the diagonal's, what is left of a blocked step's curvature is mostly rounding.
const CANCELLED: f64 = 1e-8;

/// There must be no groups. `kept` is a factor of the same matrix, if there is one.
pub(super) fn solve_active_set(point: &mut ModelPoint<'_>, kept: &mut Option<FreeFactor>) {
    let size = point.x.len();
    let value = point.model.value;
    let mut is_solved = kept.is_some() && solve_free(point, kept);
    for _ in 0..SPARE_ROUNDS + ROUNDS_TO_AN_UNKNOWN * size {
        let violators = violators(point);
        let mut has_changed = sweep(point, violators.iter().copied(), value).changed_piece;
        let freed = violators
            .iter()
            .filter(|&&j| point.piece(j).is_some())
            .count();
        let extends_factor = is_solved
            && kept
                .as_ref()
                .is_some_and(|kept| FreeFactor::repays_extending(kept.free.len(), freed));
        if !extends_factor {
            // The factor will be a new one anyway, so sweeps first find out which unknowns it should have.
            for _ in 0..SWEEPS {
                if !sweep(point, 0..size, value).changed_piece {
                    break;
                }
                has_changed = true;
            }
        }
        if (is_solved && !has_changed) || !point.is_convex() || point.is_spent() {
            break;
        }
        is_solved = solve_free(point, kept);
    }
}

/// The unknowns that a kink or a bound holds against their slope, with the most to gain first.
///
/// Once that one has moved, those that are nearly equal to it have nothing left to gain, and stay out.
fn violators(point: &ModelPoint<'_>) -> Vec<usize> {
    let mut gains = Vec::new();
    for j in (0..point.x.len()).filter(|&j| point.piece(j).is_none()) {
        let term = point.model.terms[j];
        let violation = term.pseudo_gradient(point.x[j], point.slopes[j]);
        if violation != 0.0 {
            let curvature = point.model.hessian[(j, j)] + term.l2;
            gains.push((violation * violation / curvature, j));
        }
    }
    sort_by(&mut gains, |(a, _), (b, _)| b.total_cmp(a));
    gains.into_iter().map(|(_, j)| j).collect()
}

/// Takes Newton steps until one goes the whole way, and returns whether one has. Each that falls short pins an unknown.
fn solve_free(point: &mut ModelPoint<'_>, kept: &mut Option<FreeFactor>) -> bool {
    for _ in 0..=point.x.len() {
        if newton(point, kept) {
            return true;
        }
        if point.is_spent() {
            break;
        }
    }
    false
}

/// Heads for the minimum within the current pieces. Returns whether it got there.
fn newton(point: &mut ModelPoint<'_>, kept: &mut Option<FreeFactor>) -> bool {
    for column in point.model.whole_columns {
        shift_classes(point, column);
    }
    let terms = point.model.terms;
    let free = (0..point.x.len())
        .filter(|&j| point.piece(j).is_some())
        .collect();
    let ridge = |i: usize, j: usize| if i == j { terms[j].l2 } else { 0.0 };
    let factor = FreeFactor::of(point, free, &ridge, kept.take());
    let factor = &*kept.insert(factor);
    point.solves += 1;
    if !solve_strong(point, factor) {
        return false;
    }

    let mut curved = Vec::new();
    for &pivot in factor.cholesky.weak() {
        point.solves += 1;
        if point.is_spent() {
            return false;
        }
        match follow_weak(point, factor, pivot, &curved) {
            WeakDirection::Settled => {}
            WeakDirection::Blocked => return false,
            WeakDirection::Curved(direction) => curved.push(direction),
        }
    }
    if curved.is_empty() {
        return true;
    }
    for _ in 0..WEAK_ROUNDS {
        for direction in &curved {
            if !minimize_along(point, &factor.free, direction) {
                return false;
            }
        }
        if !solve_strong(point, factor) {
            return false;
        }
    }
    true
}

/// What became of a direction that the matrix has too few digits for.
enum WeakDirection {
    /// There is no more to gain along it.
    Settled,
    /// A move along it has pinned an unknown.
    Blocked,
    /// The data shows its curvature, so it has a minimum, which is yet to be moved to.
    Curved(Direction),
}

/// Deals with the null vector of a weak pivot. The `curved` directions are those of earlier pivots.
fn follow_weak(
    point: &mut ModelPoint<'_>,
    factor: &FreeFactor,
    pivot: usize,
    curved: &[Direction],
) -> WeakDirection {
    let free = &factor.free;
    let z = factor.cholesky.null_vector(pivot);
    let diagonal = factor.cholesky.diagonal()[pivot];
    let slope = point.fall_along(free, &z);
    if slope.abs() <= NULL_SLOPE_ROUNDING * (point.model.value.abs() * diagonal).sqrt() {
        return WeakDirection::Settled;
    }

    // Mostly only the L1 term changes along such a direction, and it falls until some unknown reaches a kink.
    let safe_length = slope / (Cholesky::WEAK * diagonal).max(FLAT);
    let measured = match point.reach(free, &z, safe_length).blocker {
        Some(_) => None,
        None => through_data(point, factor, &z, curved),
    };
    let Some(direction) = measured else {
        let direction = point.model.by_matrix(free, z);
        return if point.advance(free, &direction, safe_length) {
            WeakDirection::Settled
        } else {
            WeakDirection::Blocked
        };
    };

    if point.model.curvature(free, &direction, &direction) > ALIASED * diagonal {
        return WeakDirection::Curved(direction);
    }
    let to_a_kink = point.fall_along(free, &direction.z) / (ALIASED * diagonal).max(FLAT);
    if point.reach(free, &direction.z, to_a_kink).blocker.is_none() {
        return WeakDirection::Settled;
    }
    point.advance(free, &direction, to_a_kink);
    WeakDirection::Blocked
}

/// Adds the constant to a column's classes that lowers the penalty most within their pieces. Softmax ignores it.
fn shift_classes(point: &mut ModelPoint<'_>, column: &Range<usize>) {
    let term = point.model.terms[column.start];
    let values = &point.x[column.clone()];
    let signs: f64 = values.iter().map(|x| x.signum()).sum();
    let slope = term.l1 * signs + term.l2 * vector::sum(values);
    if point.is_free(column) && slope != 0.0 {
        let classes: Vec<usize> = column.clone().collect();
        let shift = Direction {
            z: vec![1.0; classes.len()],
            product: vec![0.0; point.x.len()],
        };
        point.advance(&classes, &shift, -slope / (classes.len() as f64 * term.l2));
    }
}

/// Newton's step on the unknowns with a strong pivot. Returns whether it went the whole way.
fn solve_strong(point: &mut ModelPoint<'_>, factor: &FreeFactor) -> bool {
    let free = &factor.free;
    let mut step = point.negative_gradient(free);
    factor.cholesky.solve(&mut step);
    let step = point.model.by_matrix(free, step);
    let is_whole = point.advance(free, &step, 1.0);
    if !is_whole {
        slide(point, free, step);
    }
    is_whole
}

/// A null vector of the matrix, made conjugate to the strong unknowns and to the `earlier` directions.
fn through_data(
    point: &ModelPoint<'_>,
    factor: &FreeFactor,
    z: &[f64],
    earlier: &[Direction],
) -> Option<Direction> {
    let model = point.model;
    let free = &factor.free;
    let multiplied = |z: Vec<f64>| {
        let mut whole = vec![0.0; point.x.len()];
        for (&j, &z) in free.iter().zip(&z) {
            whole[j] = z;
        }
        (model.product)(&whole).map(|product| Direction { z, product })
    };
    let rough = multiplied(z.to_vec())?;
    let residual = |(&j, z): (&usize, &f64)| rough.product[j] + model.terms[j].l2 * z;
    let mut error: Vec<f64> = free.iter().zip(z).map(residual).collect();
    factor.cholesky.solve(&mut error);
    let mut z = z.to_vec();
    vector::axpy(-1.0, &error, &mut z);
    for other in earlier {
        let overlap = model.curvature(free, &rough, other) / model.curvature(free, other, other);
        vector::axpy(-overlap, &other.z, &mut z);
    }
    multiplied(z)
}

/// Returns whether it went the whole way.
fn minimize_along(point: &mut ModelPoint<'_>, free: &[usize], direction: &Direction) -> bool {
    let slope = point.fall_along(free, &direction.z);
    let curvature = point.model.curvature(free, direction, direction);
    point.advance(
        free,
        direction,
        slope / floored(curvature, slope, point.model.value),
    )
}

/// Goes on with a step that was blocked, without the unknowns that have stopped, for as long as that leads down. It is the
/// projected search of Nocedal and Wright 2006, 16.7.
///
/// Each further unknown that stops on the way saves a factorisation.
fn slide(point: &mut ModelPoint<'_>, free: &[usize], mut step: Direction) {
    for _ in 0..free.len() {
        for (&j, z) in free.iter().zip(&mut step.z) {
            if *z != 0.0 && point.piece(j).is_none() {
                vector::axpy(-*z, point.model.column(j), &mut step.product);
                *z = 0.0;
            }
        }
        let curvature = point.model.curvature(free, &step, &step);
        let by_itself = |(&j, z): (&usize, &f64)| z * z * point.model.hessian[(j, j)];
        let uncancelled: f64 = free.iter().zip(&step.z).map(by_itself).sum();
        let best = point.fall_along(free, &step.z) / curvature;
        let leads_down = best > 0.0 && curvature > CANCELLED * uncancelled;
        if !leads_down || point.advance(free, &step, best.min(1.0)) {
            return;
        }
    }
}
