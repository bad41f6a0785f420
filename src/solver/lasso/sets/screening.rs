//! Screening: slopes that need not be worked out, because they cannot have grown enough to matter.
//!
//! With `a = c·a₀ + e`, a column's slope `xᵀa` is within `‖x‖·‖e‖` of `c·xᵀa₀` (Cauchy and Schwarz), as in the safe rules.
//! With few rows that bound is tight, so most points of a path on wide data need no pass.

use crate::kernel::vector;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Gather, Shard};

/// With more rows than this, or fewer columns to a row, the bound is too loose to save a pass.
const MOST_ROWS: usize = 250;
const COLUMNS_TO_A_ROW: usize = 8;

/// Reading one column by itself takes as long as this many do in a pass.
const COLUMN_COST: usize = 16;

/// The rounding in the distance between two dual points, relative to their length.
const DISTANCE_ROUNDING: f64 = 1e-12;

/// Stands in for a length whose squares underflow.
const SHORTEST_LENGTH: f64 = 1e-140;

pub(super) struct Screen {
    /// The dual point of the last pass, and its slopes.
    dual: Vec<f64>,
    slopes: Vec<f64>,
    /// The length of each unknown's column.
    norms: Vec<f64>,
}

impl Screen {
    /// `None` where it would save nothing.
    pub fn new(shard: &Shard<'_>, penalty: &Penalty) -> Option<Self> {
        let rows = shard.rows();
        let is_wide = !shard.shape().sparse
            && rows <= MOST_ROWS
            && COLUMNS_TO_A_ROW * rows <= shard.layout().features;
        let is_plain = penalty.l1 > 0.0 && penalty.groups.is_none();
        (is_wide && is_plain).then(|| Self {
            dual: Vec::new(),
            slopes: Vec::new(),
            norms: Vec::new(),
        })
    }

    /// Makes `slopes` `Xᵀ·dual`. One that is proved to be smaller than its `l1` may be only an estimate.
    pub fn correlate(
        &mut self,
        shard: &Shard<'_>,
        penalty: &Penalty,
        dual: &[f64],
        slopes: &mut Vec<f64>,
    ) {
        if self.dual.is_empty() || !self.estimate(shard, penalty, dual, slopes) {
            self.dual = dual.to_vec();
            self.slopes = shard.correlate(dual);
            slopes.clone_from(&self.slopes);
        }
    }

    /// Returns `false` if too many slopes are left open.
    fn estimate(
        &mut self,
        shard: &Shard<'_>,
        penalty: &Penalty,
        dual: &[f64],
        slopes: &mut Vec<f64>,
    ) -> bool {
        let layout = penalty.layout;
        if self.norms.is_empty() {
            let squares = shard.pass(&[], Gather::Squares, 0, &|tile| tile.scores.fill(1.0));

            self.norms = squares
                .iter()
                .map(|square| square.sqrt().max(SHORTEST_LENGTH))
                .collect();
        }
        let share = vector::dot(dual, &self.dual) / vector::dot(&self.dual, &self.dual);
        let mut rest = dual.to_vec();
        vector::axpy(-share, &self.dual, &mut rest);
        let length = |v: &[f64]| vector::dot(v, v).sqrt();
        let distance = length(&rest) + DISTANCE_ROUNDING * length(dual) + SHORTEST_LENGTH;
        if !(share > 0.0 && (distance / share).is_finite()) {
            return false;
        }

        let floor = if penalty.factors.is_none() {
            penalty.l1
        } else {
            0.0
        };
        let mut open = vector::beyond(
            &self.slopes[..layout.coefficients()],
            distance / share,
            &self.norms,
            floor / share,
        );
        open.retain(|&j| {
            share * self.slopes[j].abs() + distance * self.norms[j] >= penalty.term(j).l1
        });
        if open.len() > self.slopes.len() / COLUMN_COST {
            return false;
        }
        slopes.clear();
        slopes.extend(self.slopes.iter().map(|slope| share * slope));
        for unknown in open {
            let dual = &dual[layout.output(unknown) * shard.rows()..];
            slopes[unknown] = shard.design.column_dot(layout.column(unknown), dual);
        }
        true
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    use crate::solver::fixtures::{Logistic, assert_near, lasso, random_vector};

    #[test]
    fn a_slope_is_exact_unless_it_is_truly_below_the_penalty() {
        let table = Logistic::new(10, 400);
        let shard = table.shard();
        let first = random_vector(5, 10);
        let second = 0.9 * &first + 0.02 * random_vector(6, 10);
        let truth = table.x.tr_mul(&second);
        let penalty = lasso(&shard, 0.9 * truth.rows(0, 400).amax());
        let mut screen = Screen::new(&shard, &penalty).unwrap();
        let mut slopes = Vec::new();
        screen.correlate(&shard, &penalty, first.as_slice(), &mut slopes);
        assert!(screen.estimate(&shard, &penalty, second.as_slice(), &mut slopes));
        for j in 0..400 {
            if slopes[j].abs().max(truth[j].abs()) >= penalty.l1 {
                assert_near(&[slopes[j]], &[truth[j]], 1e-14);
            }
        }
    }
}
