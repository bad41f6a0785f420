//! The forms of the Hessian that are made from the rows' own.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use nalgebra::DMatrix;

use super::sample::Draw;
use super::shard::{Gather, Shard, is_cold};
use crate::kernel::{Design, Precision, Sweep, long, parallel, vector, zeros};
use crate::losses::{Derivatives, RowHessians};

/// Single precision is slow on subnormal numbers, and rows whose roots are this faint change nothing in it.
const FAINT_IN_F32: f64 = 1e-13;

impl Shard<'_> {
    /// The rows whose Hessians fit in memory together, with `extra` bytes for each.
    fn rows_to_a_piece(&self, extra: usize) -> usize {
        /// Fewer rows would spend all their time on setting up.
        const FEWEST: usize = 256;
        // The diagonal and the couplings, and a Gram matrix's copy of either and list of the rows.
        let bytes = size_of::<f64>() * (3 * self.layout().outputs + 1) + extra;
        (self.shape().budget.for_rows() / bytes).max(FEWEST)
    }

    pub fn holds_hessians(&self) -> bool {
        self.rows() <= self.rows_to_a_piece(0)
    }

    /// Adds a term that needs the rows' Hessians, and `extra` bytes for each row, over pieces for which those fit.
    pub(super) fn in_pieces(
        &self,
        extra: usize,
        term: &dyn Fn(&Shard<'_>) -> Vec<f64>,
    ) -> Vec<f64> {
        let height = self.rows_to_a_piece(extra);
        if self.rows() <= height {
            return term(self);
        }
        let piece = |first: usize| {
            term(&self.part(&Vec::from_iter(first..self.rows().min(first + height))))
        };
        (0..self.rows())
            .step_by(height)
            .map(piece)
            .reduce(long::added)
            .unwrap_or_default()
    }

    /// Each row's Hessian at `w`, times its share of the mean.
    pub fn row_hessians(&self, w: &[f64]) -> Arc<RowHessians> {
        self.hessians_from(w, None, true)
    }

    /// The same for those who read only the diagonals. A softmax's couplings take as much again, and may be left out.
    pub(super) fn row_diagonals(&self, w: &[f64]) -> Arc<RowHessians> {
        self.hessians_from(w, None, false)
    }

    /// The same, which takes no pass if all rows' `scores` are given.
    pub(super) fn hessians_from(
        &self,
        w: &[f64],
        scores: Option<&[f64]>,
        needs_couplings: bool,
    ) -> Arc<RowHessians> {
        let is_coupled = needs_couplings && self.layout().outputs > 1;
        let cache = || self.hessians.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = cache()
            .as_ref()
            .filter(|(at, known)| (known.is_coupled() || !is_coupled) && vector::equal(at, w))
        {
            return known.clone();
        }
        // Fresh memory for each step would take a tenth of a softmax fit.
        let spare = cache().take().and_then(|(_, old)| Arc::into_inner(old));
        let mut room =
            spare.unwrap_or_else(|| RowHessians::of_diagonals(self.rows(), self.layout().outputs));
        if is_coupled != room.is_coupled() {
            room.couplings = zeros(if is_coupled { room.diagonal.len() } else { 0 });
        }
        let hessians =
            Arc::new(
                self.collect_hessians(w, scores, Some(room), |rows, scores, loss| {
                    self.loss_at(rows.clone(), scores, loss);
                    self.weigh_hessians(rows, &mut loss.hessians);
                }),
            );
        *cache() = Some((long::scaled(1.0, w), hessians.clone()));
        hessians
    }

    /// Multiplies some rows' Hessians by their shares of the mean. A loss that bends down is modelled as flat there.
    pub fn weigh_hessians(&self, rows: Range<usize>, hessians: &mut RowHessians) {
        for h in &mut hessians.diagonal {
            *h = if *h < 0.0 { 0.0 } else { *h };
        }
        self.weigh(rows.clone(), &mut hessians.diagonal);
        if hessians.is_coupled() {
            let roots: Vec<f64> = rows.map(|row| self.share(row).sqrt()).collect();
            for plane in hessians.couplings.chunks_exact_mut(roots.len()) {
                for (coupling, root) in plane.iter_mut().zip(&roots) {
                    *coupling *= root;
                }
            }
        }
    }

    /// Collects the Hessians that `rule` gives for the scores at `w`, which may be `known`. They overwrite any `spare` ones.
    pub fn collect_hessians(
        &self,
        w: &[f64],
        known: Option<&[f64]>,
        spare: Option<RowHessians>,
        rule: impl Fn(Range<usize>, &[f64], &mut Derivatives) + Sync,
    ) -> RowHessians {
        let layout = self.layout();
        let takes_product = known.is_none() && !is_cold(w);
        let weights: &[&[f64]] = if takes_product { &[w] } else { &[] };
        let precision = self.info.precision();
        let fill = |part: Range<usize>, planes: &mut [&mut [f64]]| {
            let mut loss = Derivatives::default();
            let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                if let Some(known) = known {
                    self.copy_rows(known, rows.clone(), scores);
                } else {
                    if !takes_product {
                        scores.fill(0.0);
                    }
                    self.add_offsets(rows.clone(), scores);
                }
                rule(rows.clone(), scores, &mut loss);
                let diagonal = loss.hessians.diagonal.chunks_exact(rows.len());
                let couplings = loss.hessians.couplings.chunks_exact(rows.len());
                for (plane, tile) in planes.iter_mut().zip(diagonal.chain(couplings)) {
                    plane[rows.start - part.start..][..rows.len()].copy_from_slice(tile);
                }
            };
            self.design.sweep(
                part.clone(),
                Sweep::of_scores(layout.outputs, weights, precision, visit),
            );
        };
        let mut all = spare.unwrap_or_else(|| RowHessians::zeros(self.rows(), layout.outputs));
        let parts = self.design.parts(layout.outputs, layout.unknowns() / 8);
        parallel::fill_planes(
            [&mut all.diagonal, &mut all.couplings],
            self.rows(),
            parts,
            &fill,
        );
        if takes_product {
            self.info.rows_read.add(self.rows());
        }
        all
    }

    /// `Σᵢ xᵢxᵢᵀ ⊗ Hᵢ`, where the `xᵢ` are the rows of a design: this shard's own, or one that stands in for it.
    pub fn hessian(
        &self,
        hessians: &RowHessians,
        design: &Design<'_>,
        precision: Precision,
    ) -> DMatrix<f64> {
        let rows = self.rows();
        let outputs = self.layout().outputs;
        let block = |k: usize| weighted_gram(design, hessians.diagonal_of(k, 0..rows), precision);
        if !self.layout().is_multinomial() {
            return block(0);
        }
        let mut couplings = hessians.couplings_by_rows();
        for coupling in &mut couplings {
            *coupling = visible(*coupling, precision);
        }
        // A row's Hessian is `−uuᵀ` between classes. Each class's own block is then overwritten, since a difference would cancel.
        let mut matrix = design.gram(&couplings, outputs, precision);
        matrix.neg_mut();
        let blocks = match design.parts(outputs, 0) {
            1 => (0..outputs).map(block).collect(),
            _ => parallel::try_map(outputs, &|k| Ok::<_, ()>(block(k))).unwrap_or_default(),
        };
        for (k, block) in blocks.iter().enumerate() {
            matrix
                .view_with_steps_mut((k, k), block.shape(), (outputs - 1, outputs - 1))
                .copy_from(block);
        }
        matrix
    }

    /// See [`Risk::hessian_on`](super::Risk).
    pub(super) fn hessian_on(&self, w: &[f64], unknowns: &[usize], leading: usize) -> DMatrix<f64> {
        let hessians = self.row_hessians(w);
        let layout = self.layout();
        let rows = self.rows();
        // The places of one output's unknowns, and their own block.
        let block = |output: usize| {
            let places = Vec::from_iter(
                (0..unknowns.len()).filter(|&n| layout.output(unknowns[n]) == output),
            );
            let columns = Vec::from_iter(places.iter().map(|&n| layout.column(unknowns[n])));
            let roots = Vec::from_iter(
                hessians
                    .diagonal_of(output, 0..rows)
                    .iter()
                    .map(|h| h.sqrt()),
            );
            let own_leading = places.partition_point(|&n| n < leading);
            (
                places,
                self.design.gram_on(&columns, own_leading, &roots, 1),
            )
        };
        if !layout.is_multinomial() {
            let (_, whole) = block(0);
            return whole;
        }
        let mut matrix = -self.design.gram_on(
            unknowns,
            leading,
            &hessians.couplings_by_rows(),
            layout.outputs,
        );
        let work = 4 * rows * self.shape().row_length;
        for (places, block) in parallel::map(layout.outputs, work, &block) {
            for (column, &j) in block.column_iter().zip(&places) {
                for (&entry, &i) in column.iter().zip(&places) {
                    matrix[(i, j)] = entry;
                }
            }
        }
        matrix
    }

    /// The sum of the rows' mean curvatures over the directions that softmax can see.
    pub(super) fn pooled_curvature(&self, w: &[f64]) -> f64 {
        long::sum(&self.row_diagonals(w).diagonal) / self.seen_directions()
    }

    /// The Hessian for one class, as if each row had its mean curvature.
    pub(super) fn pooled_hessian(&self, w: &[f64], precision: Precision) -> DMatrix<f64> {
        weighted_gram(&self.design, &self.row_diagonals(w).traces(), precision)
            / self.seen_directions()
    }

    fn seen_directions(&self) -> f64 {
        (self.layout().outputs - 1).max(1) as f64
    }

    /// Each output's own block of the Hessian for a design that stands in for this shard's, one after the other.
    ///
    /// Each comes from about `wanted` rows, which are drawn by their curvature in that output.
    pub(super) fn output_hessians(&self, w: &[f64], design: &Design<'_>, wanted: f64) -> Vec<f64> {
        let precision = if design.is_single() {
            Precision::Fast
        } else {
            Precision::Full
        };
        let hessians = self.row_diagonals(w);
        let block = |output: usize| {
            let own = hessians.diagonal_of(output, 0..self.rows());
            let factor = wanted / vector::sum(own).max(1e-300);
            let Draw { rows, inflation } = Draw::stratified(own.len(), |row| factor * own[row]);
            let curvatures: Vec<f64> = rows
                .iter()
                .zip(inflation)
                .map(|(&row, times)| times * own[row])
                .collect();
            Vec::from(weighted_gram(&design.select(&rows), &curvatures, precision).data)
        };
        let work = (4.0 * self.rows() as f64 + wanted * (design.row_length() as f64).powi(2) / 8.0)
            as usize;
        parallel::map(self.layout().outputs, work, &block).concat()
    }

    pub(super) fn hessian_product(&self, w: &[f64], v: &[f64]) -> Vec<f64> {
        let hessians = self.row_hessians(w);
        self.pass(&[v], Gather::Entries, 0, &|tile| {
            hessians.multiply(tile.rows, tile.scores)
        })
    }

    /// Each unknown's `Σ h·x` or `Σ h·x²`, where `h` is its output's entry on a row's diagonal. `Σ h²` follows.
    pub fn gather_curvature(&self, w: &[f64], gather: Gather) -> Vec<f64> {
        let hessians = self.row_diagonals(w);
        self.pass(&[], gather, 1, &|tile| {
            self.copy_rows(&hessians.diagonal, tile.rows, tile.scores);
            tile.extras[0] += vector::dot(tile.scores, tile.scores);
        })
    }
}

/// `Σᵢ hᵢ·xᵢxᵢᵀ`
fn weighted_gram(design: &Design<'_>, h: &[f64], precision: Precision) -> DMatrix<f64> {
    let roots = Vec::from_iter(h.iter().map(|h| visible(h.sqrt(), precision)));
    design.gram(&roots, 1, precision)
}

fn visible(root: f64, precision: Precision) -> f64 {
    if precision == Precision::Fast && root < FAINT_IN_F32 {
        0.0
    } else {
        root
    }
}
