//! How far a direction moves the scores, and whether that is more than rounding.

use std::ops::Range;

use super::shard::Shard;
use crate::kernel::{parallel, vector};

/// A direction that comes from a factor of the Hessian is only this accurate.
pub(crate) const DIRECTION_ERROR: f64 = 1e-11;

/// A stored value may be the result of this many operations, each rounded.
pub(crate) const ROUNDINGS: f64 = 4.0;

/// Sums over the rows of their scores' moves along a direction.
#[derive(Default)]
pub(super) struct ScoreMoves {
    /// Of the moves' sizes.
    total: f64,
    /// The number of moves that are larger than their rounding.
    beyond_rounding: f64,
    /// Of the squares by which they are.
    squared_excess: f64,
    /// The number of rows that have any rounding.
    noisy_rows: f64,
    /// Of the logarithms of that rounding.
    log_noise: f64,
}

impl ScoreMoves {
    /// Adds one row's moves, of which rounding alone could make each as large as `noise`.
    pub fn add(&mut self, moves: impl IntoIterator<Item = f64>, noise: f64) {
        for size in moves.into_iter().map(f64::abs) {
            self.total += size;
            self.beyond_rounding += f64::from(size > noise);
            self.squared_excess += (size - noise).max(0.0).powi(2);
        }
        if noise > 0.0 {
            self.noisy_rows += 1.0;
            self.log_noise += noise.ln();
        }
    }

    /// The mean move of some rows, or `None` if none is more than rounding.
    pub fn mean(&self, rows: usize) -> Option<f64> {
        // The error in the direction also reaches rows whose own values are next to zero, so a typical row's rounding is
        // allowed for as well. That is the geometric mean, which a few huge rows do not move.
        let allowed = self.noisy_rows.sqrt() * (self.log_noise / self.noisy_rows).exp();
        let excess = self.squared_excess.sqrt();
        if self.beyond_rounding == 0.0 || (excess > 0.0 && excess <= allowed) {
            return None;
        }
        Some(self.total / rows as f64)
    }

    /// The form in which threads and shards add them up.
    pub fn into_sums(self) -> Vec<f64> {
        vec![
            self.total,
            self.beyond_rounding,
            self.squared_excess,
            self.noisy_rows,
            self.log_noise,
        ]
    }

    pub fn from_sums(sums: &[f64]) -> Self {
        Self {
            total: sums[0],
            beyond_rounding: sums[1],
            squared_excess: sums[2],
            noisy_rows: sums[3],
            log_noise: sums[4],
        }
    }
}

impl Shard<'_> {
    /// Adds to `changes` a row's scores along `z`, and to `noise` how large rounding alone could make each.
    pub fn add_score_changes(
        &self,
        row: usize,
        z: &[f64],
        epsilon: f64,
        changes: &mut [f64],
        noise: &mut [f64],
    ) {
        let layout = self.layout();
        let mut add = |j: usize, x: f64, stored: f64| {
            let rounding = DIRECTION_ERROR * x.abs() + ROUNDINGS * epsilon * stored.abs();
            for ((change, noise), z) in changes.iter_mut().zip(&mut *noise).zip(&z[layout.span(j)])
            {
                *change += x * z;
                *noise += z.abs() * rounding;
            }
        };
        let centre = self.info.centre.as_deref();
        self.design.for_each(row, |j, x| {
            add(j, x, x + centre.map_or(0.0, |centre| centre[j]))
        });
        if layout.intercept {
            add(layout.features, 1.0, 0.0);
        }
    }

    pub(super) fn score_moves(&self, z: &[f64]) -> ScoreMoves {
        let epsilon = self.info.epsilon();
        let outputs = self.layout().outputs;
        let part = |rows: Range<usize>| {
            let mut moves = ScoreMoves::default();
            let mut changes = vec![0.0; outputs];
            let mut noise = vec![0.0; outputs];
            for row in rows {
                changes.fill(0.0);
                noise.fill(0.0);
                self.add_score_changes(row, z, epsilon, &mut changes, &mut noise);
                // Softmax sees only differences between scores, and spreads the rounding of one over all of them.
                let base = if outputs > 1 { changes[0] } else { 0.0 };
                moves.add(
                    changes.iter().map(|change| change - base),
                    noise.iter().sum(),
                );
            }
            moves.into_sums()
        };
        self.info.rows_read.add(self.rows());
        let parts = self.design.parts(4 * outputs, 2);
        ScoreMoves::from_sums(&parallel::reduce(
            0..self.rows(),
            parts,
            &part,
            vector::added,
        ))
    }
}
