//! Stochastic gradient steps that cost only the entries of their rows (Bottou 2012).

use nalgebra::DVector;

use super::composite::Composite;
use crate::kernel::{Design, vector};
use crate::loss::Derivatives;
use crate::penalty::Penalty;
use crate::risk::Shard;

/// The point and the sum of past points, kept so that shrinking and averaging touch no coefficient.
///
/// The point is `scale·direction`, and the sum is `rest + weight·direction`. Intercepts are stored as they are.
pub(crate) struct LazyIterate<'a> {
    shard: &'a Shard<'a>,
    penalty: Penalty,
    direction: DVector<f64>,
    scale: f64,
    rest: DVector<f64>,
    weight: f64,
    counted: usize,
    coefficients: usize,
    /// Scratch space, with a batch's scores or factors.
    scores: Vec<f64>,
    one: Vec<f64>,
    loss: Derivatives,
}

impl<'a> LazyIterate<'a> {
    /// `None` unless the function is a risk on uncentred rows in memory.
    pub fn new(function: &Composite<'a>, w: &DVector<f64>) -> Option<Self> {
        let shard = function.risk()?.in_memory().filter(|shard| shard.outline.centre.is_none())?;
        Some(Self {
            shard,
            penalty: function.penalty.clone(),
            direction: w.clone(),
            scale: 1.0,
            rest: DVector::zeros(w.len()),
            weight: 0.0,
            counted: 0,
            coefficients: shard.layout().coefficients(),
            scores: Vec::new(),
            one: vec![0.0; shard.layout().outputs],
            loss: Derivatives::default(),
        })
    }

    /// `w ← w − rate·∇F_batch(w)`. The point then joins the sum if it is to be `averaged`.
    pub fn step(&mut self, batch: &[usize], upcoming: Option<usize>, rate: f64, averaged: bool) {
        let shard = self.shard;
        upcoming.into_iter().for_each(|row| shard.design.prefetch_row(row));
        self.scores.clear();
        for &row in batch {
            shard.design.row_dot(row, self.direction.as_slice(), &mut self.one);
            self.one.iter_mut().for_each(|score| *score *= self.scale);
            self.one.iter_mut().zip(&self.direction.as_slice()[self.coefficients..]).for_each(|(score, b)| *score += b);
            shard.add_offsets(row..row + 1, &mut self.one);
            shard.loss_at(row..row + 1, &self.one, &mut self.loss);
            self.scores.extend(
                self.loss.slopes.iter().map(|slope| -rate * slope * shard.data.weight(row) / batch.len() as f64),
            );
        }
        self.shrink(rate);
        (0..batch.len()).for_each(|n| self.add(&shard.design, batch[n], n));
        shard.outline.rows_read.add(batch.len());
        if averaged {
            self.count();
        }
    }

    /// `w ← (1 − rate·l2)·w`
    fn shrink(&mut self, rate: f64) {
        if self.penalty.factors.is_some() {
            self.settle();
            self.direction.iter_mut().enumerate().for_each(|(j, w)| *w *= 1.0 - rate * self.penalty.term(j).l2);
        } else {
            self.scale *= 1.0 - rate * self.penalty.l2;
            if !(1e-4..=1.0).contains(&self.scale) {
                self.settle();
            }
        }
    }

    /// Adds a row times the `n`th factors of the batch.
    fn add(&mut self, design: &Design<'_>, row: usize, n: usize) {
        let factors = &self.scores[n * self.one.len()..][..self.one.len()];
        self.direction.as_mut_slice()[self.coefficients..].iter_mut().zip(factors).for_each(|(b, factor)| *b += factor);
        self.one.iter_mut().zip(factors).for_each(|(scaled, factor)| *scaled = factor / self.scale);
        design.row_add(row, &self.one, self.direction.as_mut_slice());
        if self.weight != 0.0 {
            self.one.iter_mut().for_each(|scaled| *scaled *= -self.weight);
            design.row_add(row, &self.one, self.rest.as_mut_slice());
        }
    }

    /// Adds the current point to the sum.
    fn count(&mut self) {
        self.weight += self.scale;
        self.counted += 1;
        let intercepts = &self.direction.as_slice()[self.coefficients..];
        self.rest.as_mut_slice()[self.coefficients..].iter_mut().zip(intercepts).for_each(|(sum, b)| *sum += b);
    }

    /// Multiplies everything out.
    fn settle(&mut self) {
        let direction = &mut self.direction.as_mut_slice()[..self.coefficients];
        vector::axpy(std::mem::take(&mut self.weight), direction, self.rest.as_mut_slice());
        direction.iter_mut().for_each(|w| *w *= self.scale);
        self.scale = 1.0;
    }

    pub fn result(&mut self) -> DVector<f64> {
        self.settle();
        if self.counted > 0 { &self.rest / self.counted as f64 } else { self.direction.clone() }
    }
}
