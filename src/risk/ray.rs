//! The risk along a line, from the scores at its start and their changes. It costs no product with the data.

use std::ops::Range;

use super::shard::{Gather, Shard, Tile};
use crate::kernel::{long, parallel, vector};
use crate::loss::Derivatives;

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
        let mut scores = match w.iter().all(|&w| w == 0.0) {
            true => vec![0.0; shard.rows() * outputs],
            false => shard.design.scores(w, outputs, shard.outline.precision()),
        };
        shard.add_offsets(0..shard.rows(), &mut scores);
        Self { shard, scores, changes: Vec::new() }
    }

    /// Leaves the rows' Hessians at the start, which is `w`, for the shard to find, if it has room for them.
    pub fn note_hessians(&self, w: &[f64]) {
        if self.shard.holds_hessians() {
            self.shard.hessians_from(w, Some(&self.scores));
        }
    }

    /// With [`advance`](Self::advance), this makes one pass.
    pub fn aim(&mut self, direction: &[f64]) {
        self.changes = Vec::new();
        self.changes = self.shard.design.scores(direction, self.shard.layout().outputs, self.shard.outline.precision());
    }

    /// The risk and its slope at some length along the direction.
    pub fn at(&self, length: f64) -> [f64; 2] {
        let (shard, outputs) = (self.shard, self.shard.layout().outputs);
        let part = |part: Range<usize>| {
            let (mut scores, mut changes, mut loss) = (Vec::new(), Vec::new(), Derivatives::default());
            let (mut value, mut slope, height) = (0.0, 0.0, (TILE / outputs).max(32));
            for rows in part.clone().step_by(height).map(|first| first..part.end.min(first + height)) {
                scores.resize(rows.len() * outputs, 0.0);
                changes.resize(scores.len(), 0.0);
                shard.copy_rows(&self.scores, rows.clone(), &mut scores);
                shard.copy_rows(&self.changes, rows.clone(), &mut changes);
                vector::axpy(length, &changes, &mut scores);
                let extras = std::slice::from_mut(&mut value);
                shard.differentiate(Tile { rows, scores: &mut scores, loss: &mut loss, extras });
                slope += vector::dot(&scores, &changes);
            }
            [value, slope]
        };
        let parts = parallel::parts(LOSS * self.scores.len(), 0);
        parallel::reduce(0..shard.rows(), parts, &part, |a, b| [a[0] + b[0], a[1] + b[1]])
    }

    /// Moves the start along the direction, and returns the risk and its gradient there.
    pub fn advance(&mut self, length: f64) -> (f64, Vec<f64>) {
        long::axpy(length, &self.changes, &mut self.scores);
        self.evaluate()
    }

    /// The risk and its gradient at the start.
    pub fn evaluate(&self) -> (f64, Vec<f64>) {
        let mut gradient = self.shard.pass(&[], Gather::Entries, 1, &|tile| {
            self.shard.copy_rows(&self.scores, tile.rows.clone(), tile.scores);
            self.shard.differentiate(tile);
        });
        (gradient.pop().unwrap_or(f64::NAN), gradient)
    }
}
