//! The risk along a line, from the scores at its start and their changes. It costs no product with the data.

use std::ops::Range;

use nalgebra::DMatrix;

use super::shard::{Gather, Shard, Tile, is_cold};
use crate::kernel::{Transposed, long, parallel, vector, zeros};
use crate::losses::Derivatives;

/// The scores whose derivatives are worked out together, and so stay in the first-level cache.
const TILE: usize = 1024;

/// A loss takes as long for a score as this many multiply-adds.
const LOSS: usize = 16;

/// Both vectors hold one output after the other.
pub(crate) struct Ray<'a> {
    shard: &'a Shard<'a>,
    /// If the products are to go by columns.
    columns: Option<Transposed>,
    scores: Vec<f64>,
    changes: Vec<f64>,
}

impl<'a> Ray<'a> {
    /// It starts at `w`, and has no direction yet.
    pub fn new(shard: &'a Shard<'a>, w: &[f64]) -> Self {
        let outputs = shard.layout().outputs;
        let mut scores = match is_cold(w) {
            true => vec![0.0; shard.rows() * outputs],
            false => shard.design.scores(w, outputs, shard.info.precision()),
        };
        shard.add_offsets(0..shard.rows(), &mut scores);
        Self {
            shard,
            columns: None,
            scores,
            changes: Vec::new(),
        }
    }

    /// Makes a copy of sparse rows, by columns, for the products.
    pub fn by_columns(self) -> Self {
        Self {
            columns: self.shard.design.transposed(),
            ..self
        }
    }

    /// Leaves the rows' Hessians at the start, which is `w`, for the shard to find, if it has room for them.
    pub fn note_hessians(&self, w: &[f64]) {
        if self.shard.holds_hessians() {
            self.shard.hessians_from(w, Some(&self.scores));
        }
    }

    /// With [`advance`](Self::advance), this makes one pass.
    pub fn aim(&mut self, direction: &[f64]) {
        let (shard, layout) = (self.shard, self.shard.layout());
        self.changes = Vec::new();
        self.changes = match &self.columns {
            None => shard
                .design
                .scores(direction, layout.outputs, shard.info.precision()),
            Some(columns) => {
                let by_rows = columns.times(direction, layout.outputs);
                let mut changes =
                    DMatrix::from_vec(layout.outputs, shard.rows(), by_rows).transpose();
                changes
                    .column_iter_mut()
                    .zip(&direction[layout.intercepts()])
                    .for_each(|(mut plane, &b)| plane.add_scalar_mut(b));
                changes.data.into()
            }
        };
    }

    /// The risk and its slope at some length along the direction.
    pub fn at(&self, length: f64) -> [f64; 2] {
        let (shard, outputs) = (self.shard, self.shard.layout().outputs);
        let part = |part: Range<usize>| {
            let (mut scores, mut changes, mut loss) =
                (Vec::new(), Vec::new(), Derivatives::default());
            let (mut value, mut slope) = (0.0, 0.0);
            for rows in self.tiles(part) {
                scores.resize(rows.len() * outputs, 0.0);
                changes.resize(scores.len(), 0.0);
                shard.copy_rows(&self.scores, rows.clone(), &mut scores);
                shard.copy_rows(&self.changes, rows.clone(), &mut changes);
                vector::axpy(length, &changes, &mut scores);
                let extras = std::slice::from_mut(&mut value);
                shard.differentiate(Tile {
                    rows,
                    scores: &mut scores,
                    loss: &mut loss,
                    extras,
                });
                slope += vector::dot(&scores, &changes);
            }
            [value, slope]
        };
        parallel::reduce(0..shard.rows(), self.parts(), &part, |a, b| {
            [a[0] + b[0], a[1] + b[1]]
        })
    }

    /// Moves the start along the direction, and returns the risk and its gradient there.
    pub fn advance(&mut self, length: f64) -> (f64, Vec<f64>) {
        long::axpy(length, &self.changes, &mut self.scores);
        self.evaluate()
    }

    /// The risk and its gradient at the start.
    pub fn evaluate(&self) -> (f64, Vec<f64>) {
        let (shard, layout) = (self.shard, self.shard.layout());
        let Some(columns) = &self.columns else {
            let mut gradient = shard.pass(&[], Gather::Entries, 1, &|tile| {
                shard.copy_rows(&self.scores, tile.rows.clone(), tile.scores);
                shard.differentiate(tile);
            });
            return (gradient.pop().unwrap_or(f64::NAN), gradient);
        };
        let (mut slopes, mut gradient) = (zeros(self.scores.len()), zeros(layout.unknowns()));
        // The sums of the intercepts' slopes, and then the value.
        let part = |part: Range<usize>, slopes: &mut [f64]| {
            let (mut sums, mut scores, mut loss) = (
                vec![0.0; layout.outputs + 1],
                Vec::new(),
                Derivatives::default(),
            );
            for rows in self.tiles(part.clone()) {
                scores.resize(rows.len() * layout.outputs, 0.0);
                shard.copy_rows(&self.scores, rows.clone(), &mut scores);
                let extras = &mut sums[layout.outputs..];
                shard.differentiate(Tile {
                    rows: rows.clone(),
                    scores: &mut scores,
                    loss: &mut loss,
                    extras,
                });
                let tile = &mut slopes[(rows.start - part.start) * layout.outputs..];
                for (k, plane) in scores.chunks_exact(rows.len()).enumerate() {
                    tile[k..]
                        .iter_mut()
                        .step_by(layout.outputs)
                        .zip(plane)
                        .for_each(|(to, &slope)| *to = slope);
                    sums[k] += vector::sum(plane);
                }
            }
            sums
        };
        let sums = parallel::fill_and_reduce(
            &mut slopes,
            layout.outputs,
            self.parts(),
            &part,
            vector::added,
        );
        let (coefficients, intercepts) = gradient.split_at_mut(layout.coefficients());
        columns.correlate(&slopes, layout.outputs, coefficients);
        intercepts.copy_from_slice(&sums[..intercepts.len()]);
        shard.info.rows_read.add(shard.rows());
        (sums[layout.outputs], gradient)
    }

    fn parts(&self) -> usize {
        parallel::parts(LOSS * self.scores.len(), 0)
    }

    fn tiles(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let height = (TILE / self.shard.layout().outputs).max(32);
        rows.clone()
            .step_by(height)
            .map(move |first| first..rows.end.min(first + height))
    }
}
