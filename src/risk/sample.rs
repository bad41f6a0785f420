//! Samples of rows whose weighted sums estimate those of all rows.

use std::sync::{Arc, Mutex};

use super::{Shape, Shard};
use crate::base::Random;
use crate::data::{Observations, Targets};
use crate::kernel::vector;

/// The part of the sample that is spread evenly, whatever the rows' importance.
pub(crate) const EVEN: f64 = 0.4;

impl<'a> Shard<'a> {
    /// See [`Risk::sample`](super::Risk::sample).
    pub fn draw(&self, share: f64, w: Option<&[f64]>) -> Shard<'a> {
        let (even, rest) = (EVEN * share, (1.0 - EVEN) * share * self.rows() as f64);
        let (rows, inflation) = match (w, &self.data.targets) {
            (Some(w), _) => {
                let traces = self.curvature(w).traces();
                let factor = rest / vector::sum(&traces).max(1e-300);
                stratified(traces.iter().map(|trace| even + factor * trace))
            }
            (None, Targets::Classes(classes)) => {
                let totals = self.data.class_weights();
                let factors: Vec<f64> = totals.iter().map(|total| rest / (total * totals.len() as f64)).collect();
                let by_class = classes.iter().map(|&class| factors[usize::from(class)]);
                match &self.data.weights {
                    Some(weights) => {
                        stratified(by_class.zip(weights.iter()).map(|(factor, weight)| even + factor * weight))
                    }
                    None => stratified(by_class.map(|factor| even + factor)),
                }
            }
            (None, Targets::Soft(_)) => {
                stratified((0..self.rows()).map(|row| even + (1.0 - EVEN) * share * self.data.weight(row)))
            }
        };
        let weights = rows.iter().zip(&inflation).map(|(&row, inflation)| self.data.weight(row) * inflation).collect();
        Shard {
            shape: self.shape.sampled(rows.len(), inflation.iter().copied().fold(1.0, f64::max)),
            data: Observations { weights: Some(Arc::new(weights)), ..self.data.select(&rows) },
            design: self.design.select(&rows).compacted(),
            inflation: Some(inflation),
            curvature: Mutex::new(None),
        }
    }
}

impl Shape<'_> {
    pub fn sampled(&self, rows: usize, inflation: f64) -> Self {
        let mut shape = self.clone();
        (shape.rows, shape.inflation) = (rows, inflation);
        shape
    }
}

/// Draws each row with its chance, and returns the inverse chances too.
///
/// One row is drawn from each stretch whose chances add up to 1. So the sample covers sorted data evenly, and unlike
/// a fixed stride it cannot fall in step with a pattern in the rows.
fn stratified(chances: impl Iterator<Item = f64>) -> (Vec<usize>, Vec<f64>) {
    let (mut random, mut rows, mut inflation) = (Random::new(0), Vec::new(), Vec::new());
    let (mut total, mut stretch, mut mark) = (0.0, 0.0, 0.5);
    for (row, chance) in chances.enumerate() {
        if chance < 1.0 {
            total += chance;
            while total > mark {
                rows.push(row);
                inflation.push(chance.recip());
                stretch += 1.0;
                mark = stretch + random.unit();
            }
        } else {
            rows.push(row);
            inflation.push(1.0);
        }
    }
    (rows, inflation)
}
