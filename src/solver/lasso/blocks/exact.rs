//! The products in `f64` on which a proof and a check rest.

use super::descent::{BlockDescent, Scored};
use super::model::{Anchor, RowModel};
use crate::kernel::{parallel, vector};
use crate::solver::certify::{Balanced, DualPoint};
use crate::solver::penalty::Penalty;

/// One product is half a pass.
const EXACT_ENTRY: f64 = 0.5;

/// A shorter piece of a column would end before the processor had begun to fetch ahead.
const ROWS_TO_A_THREAD: usize = 1024;

impl BlockDescent<'_> {
    /// `Xᵀ·dual` at the end of a solve, or for an unknown that is zero, a little more in size. It needs all the columns.
    pub fn correlate(&self, penalty: &Penalty, dual: &[f64]) -> Vec<f64> {
        /// A slope whose error may be this share of its penalty is worked out exactly.
        const LARGEST_ERROR: f64 = 0.01;
        let RowModel {
            layout, w, columns, ..
        } = &self.model;
        let mut slopes = vec![0.0; layout.unknowns()];
        for (output, dual) in dual.chunks_exact(self.shard.rows()).enumerate() {
            let unused = Vec::from_iter(
                (0..layout.features).filter(|&j| w[layout.unknown(j, output)] == 0.0),
            );
            self.shard
                .info
                .rows_read
                .add(self.shard.rows() * unused.len() / (2 * layout.unknowns()));
            for (&j, [slope, error]) in unused.iter().zip(columns.bounded_dots(&unused, dual)) {
                let term = penalty.column(j);
                slopes[layout.unknown(j, output)] =
                    if error <= LARGEST_ERROR * term.l1.max(term.weight) {
                        slope + error.copysign(slope)
                    } else {
                        let column = columns.get(j);
                        column.centred_dot(dual) + column.mean * vector::sum(dual)
                    };
            }
        }
        // The proof has found the others.
        for &unknown in self
            .members
            .places
            .iter()
            .filter(|&&unknown| w[unknown] != 0.0)
        {
            slopes[unknown] = self.model.anchor.unknowns[unknown];
        }
        slopes
    }

    /// Measures the gap on the members from their exact scores and slopes, which then anchor the model.
    pub(super) fn prove(&mut self, penalty: &Penalty) -> Balanced {
        self.scores = self.exact_scores(None);
        let mut anchor = Anchor::default();
        let correlate = &mut |rows: &[f64]| {
            let (centred, whole) = self.exact_slopes(rows);
            anchor = Anchor {
                rows: rows.to_vec(),
                unknowns: self.members.scatter(&centred),
            };
            whole
        };
        let proof = DualPoint::balanced_at(
            self.shard,
            penalty,
            &self.members.places,
            &self.model.w,
            self.scores.clone(),
            correlate,
        );
        self.model.anchor = anchor;
        self.count(EXACT_ENTRY, self.members.len());
        proof
    }

    /// The scores of the present point, by a product for the unknowns in which it differs from one that is `known`.
    pub(super) fn exact_scores(&mut self, known: Option<Scored>) -> Vec<f64> {
        let layout = self.model.layout;
        let rows = self.shard.rows();
        let mut steps = self.model.w.clone();
        let mut scores = vec![0.0; rows * layout.outputs];
        match known {
            Some(known) => {
                vector::axpy(-1.0, &known.w, &mut steps);
                scores = known.scores;
            }
            None => self.shard.add_offsets(0..rows, &mut scores),
        }
        let moved = vector::non_zeros(&steps);
        let parts = parallel::parts(rows * moved.len(), 0).min(rows.div_ceil(ROWS_TO_A_THREAD));
        parallel::fill_planes([&mut scores], rows, parts, &|part, planes| {
            let mut shifts = vec![0.0; layout.outputs];
            for &unknown in &moved {
                let column = self.model.column(unknown);
                column.add_centred(steps[unknown], part.start, planes[layout.output(unknown)]);
                shifts[layout.output(unknown)] += steps[unknown] * column.mean;
            }
            for (plane, shift) in planes.iter_mut().zip(shifts) {
                for score in plane.iter_mut() {
                    *score += shift;
                }
            }
        });
        self.count(EXACT_ENTRY, moved.len());
        scores
    }

    /// Each member's product with the rows' `slopes`: that of its centred column, and that of the column itself.
    fn exact_slopes(&self, slopes: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let layout = self.model.layout;
        let planes = Vec::from_iter(slopes.chunks_exact(self.shard.rows()));
        let sums = Vec::from_iter(planes.iter().map(|plane| vector::sum(plane)));
        let places = &self.members.places;
        let mut centred = vec![0.0; places.len()];
        parallel::fill(
            &mut centred,
            1,
            parallel::parts(self.shard.rows() * places.len(), 0),
            &|part, out| {
                for (out, &unknown) in out.iter_mut().zip(&places[part]) {
                    *out = self
                        .model
                        .column(unknown)
                        .centred_dot(planes[layout.output(unknown)]);
                }
            },
        );
        let with_mean = |(&unknown, centred): (&usize, &f64)| {
            centred + self.model.column(unknown).mean * sums[layout.output(unknown)]
        };
        let whole = places.iter().zip(&centred).map(with_mean).collect();
        (centred, whole)
    }
}
