//! The risk along a line, from the scores at its start and their changes. It costs no product with the data.

use std::ops::Range;

use super::shard::{Gather, Shard, is_cold};
use crate::kernel::{long, parallel, vector};
use crate::losses::Derivatives;

/// The scores whose derivatives are worked out together, and so stay in the first-level cache.
const TILE: usize = 1024;

/// A loss takes as long for a score as this many multiply-adds.
const LOSS: usize = 16;

/// Both vectors hold one output after the other.
pub(crate) struct Ray<'a> {
    shard: &'a Shard<'a>,
    scores: Vec<f64>,
    changes: Vec<f64>,
}

impl<'a> Ray<'a> {
    /// It starts at `w`, and has no direction yet.
    pub fn new(shard: &'a Shard<'a>, w: &[f64]) -> Self {
        let outputs = shard.layout().outputs;
        let mut scores = if is_cold(w) {
            vec![0.0; shard.rows() * outputs]
        } else {
            shard.design.scores(w, outputs, shard.info.precision())
        };
        shard.add_offsets(0..shard.rows(), &mut scores);
        Self {
            shard,

            scores,
            changes: Vec::new(),
        }
    }

    /// Leaves the rows' Hessians at the start, which is `w`, for the shard to find, if it has room for them.
    pub fn note_hessians(&self, w: &[f64]) {
        if self.shard.holds_hessians() {
            self.shard.hessians_from(w, Some(&self.scores), true);
        }
    }

    /// With [`advance`](Self::advance), this makes one pass.
    pub fn aim(&mut self, direction: &[f64]) {
        let shard = self.shard;
        let layout = self.shard.layout();
        // The last direction's changes are freed before the next are made.
        self.changes = Vec::new();
        self.changes = shard
            .design
            .scores(direction, layout.outputs, shard.info.precision());
    }

    /// The risk and its slope at some length along the direction.
    pub fn at(&self, length: f64) -> (f64, f64) {
        let shard = self.shard;
        let outputs = self.shard.layout().outputs;
        let part = |part: Range<usize>| {
            let mut scores = Vec::new();
            let mut changes = Vec::new();
            let mut loss = Derivatives::default();
            let mut value = 0.0;
            let mut slope = 0.0;
            for rows in self.tiles(part) {
                scores.resize(rows.len() * outputs, 0.0);
                changes.resize(scores.len(), 0.0);
                shard.copy_rows(&self.scores, rows.clone(), &mut scores);
                shard.copy_rows(&self.changes, rows.clone(), &mut changes);
                vector::axpy(length, &changes, &mut scores);
                value += shard.differentiate(rows, &mut scores, &mut loss);
                slope += vector::dot(&scores, &changes);
            }
            (value, slope)
        };
        parallel::reduce(0..shard.rows(), self.parts(), &part, |a, b| {
            (a.0 + b.0, a.1 + b.1)
        })
    }

    /// Moves the start along the direction, and returns the risk and its gradient there.
    pub fn advance(&mut self, length: f64) -> (f64, Vec<f64>) {
        long::axpy(length, &self.changes, &mut self.scores);
        self.evaluate()
    }

    /// The risk and its gradient at the start.
    pub fn evaluate(&self) -> (f64, Vec<f64>) {
        let shard = self.shard;
        let mut gradient = shard.pass(&[], Gather::Entries, 1, &|tile| {
            shard.copy_rows(&self.scores, tile.rows.clone(), tile.scores);
            tile.extras[0] += shard.differentiate(tile.rows, tile.scores, tile.loss);
        });
        let value = gradient.pop().unwrap_or(f64::NAN);
        (value, gradient)
    }

    fn parts(&self) -> usize {
        parallel::parts(LOSS * self.scores.len(), 0)
    }

    fn tiles(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        /// Fewer rows would not fill the vector lanes of a loss.
        const FEWEST_ROWS: usize = 32;
        let height = (TILE / self.shard.layout().outputs).max(FEWEST_ROWS);
        rows.clone()
            .step_by(height)
            .map(move |first| first..rows.end.min(first + height))
    }
}
