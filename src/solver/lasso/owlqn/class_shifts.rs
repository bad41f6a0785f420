//! The direction in which a softmax's diagonal is most wrong: all of a column's free coefficients at once.
//!
//! Such a *shift* moves their classes only against the others. So it meets the curvature of those others, which is slight if they
//! are few or rare. A column's Hessian is taken to be `D − D·1·1ᵀ·D/Σ D`. By Sherman and Morrison's formula, its inverse on the
//! free coefficients is the diagonal's, plus `1·1ᵀ` over that curvature.

use std::ops::Range;

use super::centred_jacobi::CentredJacobi;
use super::orthant::Orthant;
use crate::kernel::vector;

/// A shift adds to what the diagonal does, and the columns' shifts overlap. So each is taken at this share.
const DAMPING: f64 = 0.4;

/// A shift is flat only while all its members move. So its own slope may take it this share of the way to the first kink.
const SHARE_OF_THE_WAY: f64 = 0.2;

/// Secant pairs may turn it either way, so the nearest kink also counts as a curvature: this much of `l1` over its distance.
const KINK_CURVATURE: f64 = 0.01;

/// The members of a column that has several.
pub(super) struct ColumnClasses {
    pub places: Range<usize>,
    /// The sum of the diagonal over its classes that are no members.
    pub others: f64,
}

pub(super) struct ClassShifts {
    /// For each column that shifts, its members and the inverse of the curvature.
    columns: Vec<(Range<usize>, f64)>,
    /// How far each member goes along. A group's norm holds it back.
    shares: Vec<f64>,
}

impl ClassShifts {
    /// Beside the inverse diagonal times a `scale`.
    pub fn new(orthant: &Orthant<'_>, scale: f64) -> Self {
        let Orthant {
            jacobi,
            terms,
            pieces,
            ..
        } = orthant;
        let ridges = &orthant.norms.ridges;
        let mut columns = Vec::new();
        let mut shares = vec![0.0; jacobi.classes.last().map_or(0, |last| last.places.end)];
        for ColumnClasses { places, others } in &jacobi.classes {
            let mut curvature = others / scale;
            let mut slope = 0.0;
            let mut free = 0;
            for j in places.clone() {
                let inverse = scale * jacobi.inverses[j];
                if pieces[j].is_some() {
                    shares[j] = (1.0 + ridges[j] * inverse).recip();
                    curvature += shares[j] * (ridges[j] + terms[j].l2);
                    slope += shares[j] * orthant.pseudo_gradient[j];
                    free += 1;
                } else {
                    curvature += inverse.recip();
                }
            }
            // With no curvature at all, the objective is linear along the shift.
            if free < 2 || curvature == 0.0 {
                continue;
            }
            let room = |direction: f64| {
                let rooms = places.clone().map(|j| orthant.room(j, direction));
                rooms.fold(f64::INFINITY, f64::min)
            };
            curvature += slope.abs() / (SHARE_OF_THE_WAY * room(-slope));
            curvature += KINK_CURVATURE * terms[places.start].l1 / room(1.0).min(room(-1.0));
            if curvature.is_normal() {
                columns.push((places.clone(), DAMPING / curvature));
            }
        }
        Self { columns, shares }
    }

    /// Adds the shifts for some `slopes` to their `step`.
    pub fn add(&self, slopes: &[f64], step: &mut [f64]) {
        for (places, inverse) in &self.columns {
            let shares = &self.shares[places.clone()];
            let length = inverse * vector::dot(shares, &slopes[places.clone()]);
            vector::axpy(length, shares, &mut step[places.clone()]);
        }
    }
}

/// The members at zero whose slope would be gone once their column's others had moved. Where two classes have nearly all rows,
/// those would come and go at every step.
pub(super) fn false_starters(jacobi: &CentredJacobi, w: &[f64], slopes: &[f64]) -> Vec<usize> {
    let mut found = Vec::new();
    for ColumnClasses { places, others } in &jacobi.classes {
        let zeros = || places.clone().filter(|&j| w[j] == 0.0);
        let behind = others + zeros().map(|j| jacobi.inverses[j].recip()).sum::<f64>();
        let of_moving: f64 = places
            .clone()
            .filter(|&j| w[j] != 0.0)
            .map(|j| slopes[j])
            .sum();
        let reduced = |j: usize| slopes[j] + of_moving / (jacobi.inverses[j] * behind);
        found.extend(zeros().filter(|&j| slopes[j] * reduced(j) < 0.0));
    }
    found
}
