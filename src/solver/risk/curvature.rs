//! The forms of the Hessian that are made from the rows' own.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use nalgebra::DMatrix;

use super::sample::stratified;
use super::shard::{Gather, Shard, Tile, is_cold};
use crate::kernel::{Design, Precision, Sweep, long, parallel, vector};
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
        self.hessians_from(w, None)
    }

    /// The same, which takes no pass if all rows' `scores` are given.
    pub(super) fn hessians_from(&self, w: &[f64], scores: Option<&[f64]>) -> Arc<RowHessians> {
        let cache = || self.hessians.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = cache().as_ref().filter(|(at, _)| vector::equal(at, w)) {
            return known.clone();
        }
        *cache() = None;
        let hessians = Arc::new(self.collect_hessians(w, scores, |rows, scores, loss| {
            self.loss_at(rows.clone(), scores, loss);
            self.weigh_hessians(rows, &mut loss.hessians);
        }));
        *cache() = Some((long::scaled(1.0, w), hessians.clone()));
        hessians
    }

    /// Multiplies some rows' Hessians by their shares of the mean. A loss that bends down is modelled as flat there.
    pub fn weigh_hessians(&self, rows: Range<usize>, hessians: &mut RowHessians) {
        hessians
            .diagonal
            .iter_mut()
            .for_each(|h| *h = if *h < 0.0 { 0.0 } else { *h });
        self.weigh(rows.clone(), &mut hessians.diagonal);
        if hessians.is_coupled() {
            let roots: Vec<f64> = rows.map(|row| self.share(row).sqrt()).collect();
            for plane in hessians.couplings.chunks_exact_mut(roots.len()) {
                plane
                    .iter_mut()
                    .zip(&roots)
                    .for_each(|(u, root)| *u *= root);
            }
        }
    }

    /// Collects the Hessians that `rule` gives for the scores at `w`, which may be `known`.
    pub fn collect_hessians(
        &self,
        w: &[f64],
        known: Option<&[f64]>,
        rule: impl Fn(Range<usize>, &[f64], &mut Derivatives) + Sync,
    ) -> RowHessians {
        let (layout, precision, cold) = (self.layout(), self.info.precision(), is_cold(w));
        let mut all = RowHessians::zeros(self.rows(), layout.outputs);
        let parts = self.design.parts(layout.outputs, layout.unknowns() / 8);
        parallel::fill_planes(
            [&mut all.diagonal, &mut all.couplings],
            self.rows(),
            parts,
            &|part, planes| {
                let mut loss = Derivatives::default();
                let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                    match known {
                        Some(known) => self.copy_rows(known, rows.clone(), scores),
                        None => {
                            if cold {
                                scores.fill(0.0);
                            }
                            self.add_offsets(rows.clone(), scores);
                        }
                    }
                    rule(rows.clone(), scores, &mut loss);
                    let RowHessians {
                        diagonal,
                        couplings,
                        ..
                    } = &loss.hessians;
                    let tiles = diagonal
                        .chunks_exact(rows.len())
                        .chain(couplings.chunks_exact(rows.len()));
                    for (plane, tile) in planes.iter_mut().zip(tiles) {
                        plane[rows.start - part.start..][..rows.len()].copy_from_slice(tile);
                    }
                };
                let weights = if known.is_some() || cold {
                    &[][..]
                } else {
                    &[w]
                };
                let sweep = Sweep {
                    outputs: layout.outputs,
                    weights,
                    sum: &mut [],
                    squares: false,
                    precision,
                    visit,
                };
                self.design.sweep(part.clone(), sweep);
            },
        );
        self.info.rows_read.add(if known.is_some() || cold {
            0
        } else {
            self.rows()
        });
        all
    }

    /// `Σᵢ xᵢxᵢᵀ ⊗ Hᵢ`, where the `xᵢ` are the rows of a design: this shard's own, or one that stands in for it.
    pub fn hessian(
        &self,
        hessians: &RowHessians,
        design: &Design<'_>,
        precision: Precision,
    ) -> DMatrix<f64> {
        let (rows, outputs) = (self.rows(), self.layout().outputs);
        let block = |k: usize| weighted_gram(design, hessians.diagonal_of(k, 0..rows), precision);
        if !self.layout().is_multinomial() {
            return block(0);
        }
        let mut couplings = hessians.couplings_by_rows();
        couplings
            .iter_mut()
            .for_each(|u| *u = visible(*u, precision));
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
        let (hessians, layout, rows) = (self.row_hessians(w), self.layout(), self.rows());
        let block = |output: usize| {
            let places: Vec<usize> = (0..unknowns.len())
                .filter(|&n| layout.output(unknowns[n]) == output)
                .collect();
            let columns: Vec<usize> = places.iter().map(|&n| layout.column(unknowns[n])).collect();
            let roots: Vec<f64> = hessians
                .diagonal_of(output, 0..rows)
                .iter()
                .map(|h| h.sqrt())
                .collect();
            (
                self.design.gram_on(
                    &columns,
                    places.partition_point(|&n| n < leading),
                    &roots,
                    1,
                ),
                places,
            )
        };
        if !layout.is_multinomial() {
            return block(0).0;
        }
        let mut matrix = -self.design.gram_on(
            unknowns,
            leading,
            &hessians.couplings_by_rows(),
            layout.outputs,
        );
        for (block, places) in
            parallel::map(layout.outputs, 4 * rows * self.shape().row_length, &block)
        {
            for (column, &j) in block.column_iter().zip(&places) {
                column
                    .iter()
                    .zip(&places)
                    .for_each(|(&entry, &i)| matrix[(i, j)] = entry);
            }
        }
        matrix
    }

    /// The sum of the rows' mean curvatures over the directions that softmax can see.
    pub(super) fn pooled_curvature(&self, w: &[f64]) -> f64 {
        long::sum(&self.row_hessians(w).diagonal) / self.seen_directions()
    }

    /// The Hessian for one class, as if each row had its mean curvature.
    pub(super) fn pooled_hessian(&self, w: &[f64], precision: Precision) -> DMatrix<f64> {
        weighted_gram(&self.design, &self.row_hessians(w).traces(), precision)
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
        let hessians = self.row_hessians(w);
        let block = |output: usize| {
            let own = hessians.diagonal_of(output, 0..self.rows());
            let factor = wanted / vector::sum(own).max(1e-300);
            let (rows, inflation) = stratified(own.len(), |row| factor * own[row]);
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
        self.pass(
            &[v],
            Gather::Entries,
            0,
            &|Tile { rows, scores, .. }| hessians.multiply(rows, scores),
        )
    }

    /// Each unknown's `Σ h·x` or `Σ h·x²`, where `h` is its output's entry on a row's diagonal. `Σ h²` follows.
    pub fn gather_curvature(&self, w: &[f64], gather: Gather) -> Vec<f64> {
        let hessians = self.row_hessians(w);
        self.pass(&[], gather, 1, &|Tile {
                                        rows,
                                        scores,
                                        extras,
                                        ..
                                    }| {
            self.copy_rows(&hessians.diagonal, rows, scores);
            extras[0] += vector::dot(scores, scores);
        })
    }
}

/// `Σᵢ hᵢ·xᵢxᵢᵀ`
fn weighted_gram(design: &Design<'_>, h: &[f64], precision: Precision) -> DMatrix<f64> {
    design.gram(
        &h.iter()
            .map(|h| visible(h.sqrt(), precision))
            .collect::<Vec<_>>(),
        1,
        precision,
    )
}

fn visible(root: f64, precision: Precision) -> f64 {
    if precision == Precision::Fast && root < FAINT_IN_F32 {
        0.0
    } else {
        root
    }
}
