//! Samples of rows whose weighted sums estimate those of all rows.

use std::ops::Range;
use std::sync::Arc;

use super::Shard;
use crate::inputs::{Observations, Targets};
use crate::kernel::{Random, parallel, vector};

/// The part of the sample that is spread evenly, whatever the rows' importance.
pub(super) const EVEN: f64 = 0.4;

/// About the bytes of a processor's last cache.
const CACHED: usize = 32 << 20;

impl<'a> Shard<'a> {
    /// See [`Risk::sample`](super::Risk::sample).
    pub fn draw(&self, share: f64, w: Option<&[f64]>) -> Shard<'a> {
        // Drawing by curvature or by rare columns takes some numbers for each row.
        let has_room = self.holds_hessians();
        let w = w.filter(|_| has_room);
        let (mut rows, mut inflation) = self.pick(share, w, None);
        if let Some(boosts) = self
            .boosts
            .get_or_init(|| has_room.then(|| self.boosts(&rows)).flatten())
        {
            (rows, inflation) = self.pick(share, w, Some(boosts));
        }
        for &row in self.wild.get().into_iter().flatten() {
            match rows.binary_search(&row) {
                Ok(place) => inflation[place] = 1.0,
                Err(place) => {
                    rows.insert(place, row);
                    inflation.insert(place, 1.0);
                }
            }
        }
        let weights = rows
            .iter()
            .zip(&inflation)
            .map(|(&row, inflation)| self.data.weight(row) * inflation)
            .collect();
        let info = self
            .info
            .sampled(rows.len(), inflation.iter().copied().fold(1.0, f64::max));
        let data = Observations {
            weights: Some(Arc::new(weights)),
            ..self.data.select(&rows)
        };
        let view = self.design.select(&rows);
        // Rows that lie together by themselves are only worth a copy if it stays in the last cache.
        let most = if view.is_by_rows() {
            CACHED
        } else {
            usize::MAX
        };
        let design = if view.bytes() <= most.min(self.shape().budget.for_method() / 2) {
            view.compacted()
        } else {
            view
        };
        Shard {
            inflation: Some(inflation),
            ..Shard::of(design, info, data)
        }
    }

    /// Rows drawn partly by their curvature at `w`, or else so that the classes are even, and their inverse chances.
    fn pick(
        &self,
        share: f64,
        w: Option<&[f64]>,
        boosts: Option<&[f64]>,
    ) -> (Vec<usize>, Vec<f64>) {
        let (even, rest) = (EVEN * share, (1.0 - EVEN) * share * self.rows() as f64);
        let least = |row: usize| even + boosts.map_or(0.0, |boosts| boosts[row]);
        match (w, &self.data.targets) {
            (Some(w), _) => {
                let traces = self.row_hessians(w).traces();
                let factor = rest / vector::sum(&traces).max(1e-300);
                stratified(self.rows(), |row| least(row) + factor * traces[row])
            }
            (None, Targets::Classes(classes)) => {
                let totals = self.data.class_weights();
                let factors: Vec<f64> = totals
                    .iter()
                    .map(|total| rest / (total * totals.len() as f64))
                    .collect();
                stratified(self.rows(), |row| {
                    least(row) + factors[usize::from(classes[row])] * self.data.weight(row)
                })
            }
            (None, Targets::Soft(_)) => stratified(self.rows(), |row| {
                least(row) + (1.0 - EVEN) * share * self.data.weight(row)
            }),
        }
    }

    /// What to add to each row's chance, if a trial sample has seen too little of some columns.
    fn boosts(&self, trial: &[usize]) -> Option<Vec<f64>> {
        let (design, share) = (
            &self.data.design,
            trial.len() as f64 / self.rows().max(1) as f64,
        );
        let enough = (trial.len() / self.layout().columns()).min(30);
        let boost = |(column, seen): (usize, usize)| {
            (column, share * (enough as f64 / (seen as f64 + 0.5) - 1.0))
        };
        let rare: Vec<_> = design
            .rare_columns(trial, enough)
            .into_iter()
            .map(boost)
            .collect();
        (!rare.is_empty()).then(|| design.tally(&rare))
    }
}

/// Draws each row with its chance, and returns the inverse chances too.
///
/// One row is drawn from each stretch whose chances add up to 1. So the sample covers sorted data evenly, and unlike
/// a fixed stride it cannot fall in step with a pattern in the rows.
pub(super) fn stratified(
    rows: usize,
    chance: impl Fn(usize) -> f64 + Sync,
) -> (Vec<usize>, Vec<f64>) {
    let part = |part: Range<usize>| {
        let (mut random, mut rows, mut inflation) =
            (Random::new(part.start as u64), Vec::new(), Vec::new());
        let (mut total, mut stretch, mut mark) = (0.0, 0.0, 0.5);
        for (row, chance) in part.map(|row| (row, chance(row))) {
            total += if chance < 1.0 { chance } else { 0.0 };
            if total <= mark && chance < 1.0 {
                continue;
            }
            // A row on the border of two stretches may be drawn for both. A proof has to see it as one row.
            let mut times = 0.0;
            while total > mark {
                (times, stretch) = (times + 1.0, stretch + 1.0);
                mark = stretch + random.unit();
            }
            rows.push(row);
            inflation.push(if chance < 1.0 { times / chance } else { 1.0 });
        }
        (rows, inflation)
    };
    parallel::reduce(
        0..rows,
        parallel::parts(8 * rows, 0),
        &part,
        |mut left, right| {
            left.0.extend(right.0);
            left.1.extend(right.1);
            left
        },
    )
}
