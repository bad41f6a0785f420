//! Importance samples of rows, whose weighted sums estimate those of all rows (Horvitz and Thompson 1952).

use std::ops::Range;
use std::sync::Arc;

use super::Shard;
use crate::inputs::{Observations, Targets};
use crate::kernel::{Design, Random, parallel, vector};

/// The part of the sample that is spread evenly, whatever the rows' importance.
pub(super) const EVEN: f64 = 0.4;

/// The rows that a draw has chosen.
#[derive(Default)]
pub(super) struct Draw {
    /// In rising order.
    pub rows: Vec<usize>,
    /// How many rows each stands for: the inverse of its chance.
    pub inflation: Vec<f64>,
}

impl Draw {
    /// Draws each of some rows with its chance.
    ///
    /// One row is drawn from each stretch whose chances add up to 1. So the sample covers sorted data evenly, and unlike
    /// a fixed stride it cannot fall in step with a pattern in the rows.
    pub fn stratified(rows: usize, chance: impl Fn(usize) -> f64 + Sync) -> Self {
        let part = |part: Range<usize>| {
            let mut random = Random::new(part.start as u64);
            let mut draw = Self::default();
            // The chances so far, the stretch that is next to give a row, and where in that it does so.
            let mut total = 0.0;
            let mut stretch = 0.0;
            let mut mark = 0.5;
            for row in part {
                let chance = chance(row);
                if chance < 1.0 {
                    total += chance;
                    // A row on the border of two stretches may be drawn for both. A proof has to see it as one row.
                    let mut times = 0.0;
                    while total > mark {
                        times += 1.0;
                        stretch += 1.0;
                        mark = stretch + random.unit();
                    }
                    if times > 0.0 {
                        draw.push(row, times / chance);
                    }
                } else {
                    draw.push(row, 1.0);
                }
            }
            draw
        };
        parallel::reduce(
            0..rows,
            parallel::parts(8 * rows, 0),
            &part,
            |mut left, right| {
                left.rows.extend(right.rows);
                left.inflation.extend(right.inflation);
                left
            },
        )
    }

    fn push(&mut self, row: usize, inflation: f64) {
        self.rows.push(row);
        self.inflation.push(inflation);
    }

    /// Makes a row certain, so that it stands for itself alone.
    fn include(&mut self, row: usize) {
        match self.rows.binary_search(&row) {
            Ok(place) => self.inflation[place] = 1.0,
            Err(place) => {
                self.rows.insert(place, row);
                self.inflation.insert(place, 1.0);
            }
        }
    }
}

impl<'a> Shard<'a> {
    /// See [`Risk::sample`](super::Risk::sample).
    pub fn draw(&self, share: f64, w: Option<&[f64]>) -> Shard<'a> {
        // Drawing by curvature or by rare columns takes some numbers for each row.
        let has_room = self.holds_hessians();
        let w = w.filter(|_| has_room);
        let mut draw = self.pick(share, w, None);
        let boosts = self.boosts.get_or_init(|| {
            if has_room {
                self.boosts(&draw.rows)
            } else {
                None
            }
        });
        if let Some(boosts) = boosts {
            draw = self.pick(share, w, Some(boosts));
        }
        for &row in self.high_leverage.get().into_iter().flatten() {
            draw.include(row);
        }

        let Draw { rows, inflation } = draw;
        let weights = rows
            .iter()
            .zip(&inflation)
            .map(|(&row, times)| self.data.weight(row) * times);
        let data = Observations {
            weights: Some(Arc::new(weights.collect())),
            ..self.data.select(&rows)
        };
        let info = self
            .info
            .sampled(rows.len(), inflation.iter().copied().fold(1.0, f64::max));
        Shard {
            inflation: Some(inflation),
            ..Shard::of(self.gathered(&rows), info, data)
        }
    }

    /// Some rows, as a copy if that is quicker to read and there is room for it.
    fn gathered(&self, rows: &[usize]) -> Design<'a> {
        /// About the bytes of a processor's last cache.
        const CACHED: usize = 32 << 20;
        let view = self.design.select(rows);
        // Rows that lie together by themselves are only worth a copy if it stays in the last cache.
        let repays = !view.is_sparse() && (!view.is_by_rows() || view.bytes() <= CACHED);
        let fits = view.bytes() <= self.shape().budget.for_method() / 2;
        if repays && fits {
            view.compacted()
        } else {
            view
        }
    }

    /// Rows drawn partly by their curvature at `w`, or else so that the classes are even.
    fn pick(&self, share: f64, w: Option<&[f64]>, boosts: Option<&[f64]>) -> Draw {
        let even = EVEN * share;
        let least = |row: usize| even + boosts.map_or(0.0, |boosts| boosts[row]);
        let by_importance = (1.0 - EVEN) * share * self.rows() as f64;
        match (w, &self.data.targets) {
            (Some(w), _) => {
                let traces = self.row_diagonals(w).traces();
                let factor = by_importance / vector::sum(&traces).max(1e-300);
                Draw::stratified(self.rows(), |row| least(row) + factor * traces[row])
            }
            (None, Targets::Classes(classes)) => {
                let totals = self.data.class_weights();
                let factors = Vec::from_iter(
                    totals
                        .iter()
                        .map(|total| by_importance / (total * totals.len() as f64)),
                );
                Draw::stratified(self.rows(), |row| {
                    least(row) + factors[usize::from(classes[row])] * self.data.weight(row)
                })
            }
            (None, Targets::Soft(_)) => Draw::stratified(self.rows(), |row| {
                least(row) + (1.0 - EVEN) * share * self.data.weight(row)
            }),
        }
    }

    /// What to add to each row's chance, if a trial sample has seen too little of some columns.
    fn boosts(&self, trial: &[usize]) -> Option<Vec<f64>> {
        /// So many entries give a column's curvature to within a fifth.
        const ENOUGH_ENTRIES: usize = 30;
        let design = &self.data.design;
        let enough = (trial.len() / self.layout().columns()).min(ENOUGH_ENTRIES);
        let rare = design.rare_columns(trial, enough);
        if rare.is_empty() {
            return None;
        }
        let share = trial.len() as f64 / self.rows().max(1) as f64;
        let boost = |(column, seen): (usize, usize)| {
            (column, share * (enough as f64 / (seen as f64 + 0.5) - 1.0))
        };
        Some(design.tally(&Vec::from_iter(rare.into_iter().map(boost))))
    }
}
