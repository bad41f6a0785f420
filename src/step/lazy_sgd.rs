//! Stochastic gradient steps that cost only the entries of their rows (Bottou 2012).

use nalgebra::DVector;

use super::composite::{Composite, Smooth};
use crate::base::{Result, fail};
use crate::kernel::{Design, vector};
use crate::loss::Derivatives;
use crate::penalty::Penalty;
use crate::risk::sized;

/// The point and the sum of past points, kept so that shrinking and averaging touch no coefficient.
///
/// The point is `scale·direction`, and the sum is `rest + weight·direction`. Intercepts are stored as they are.
pub(crate) struct LazyIterate {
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

impl LazyIterate {
    pub fn new(w: &DVector<f64>, penalty: &Penalty) -> Self {
        let (rest, coefficients, one) =
            (DVector::zeros(w.len()), penalty.layout.coefficients(), vec![0.0; penalty.layout.outputs]);
        Self {
            direction: w.clone(),
            scale: 1.0,
            rest,
            weight: 0.0,
            counted: 0,
            coefficients,
            scores: Vec::new(),
            one,
            loss: Derivatives::default(),
        }
    }

    pub fn descend(
        &mut self,
        function: &Composite<'_>,
        batch: &[usize],
        upcoming: Option<usize>,
        rate: f64,
    ) -> Result<()> {
        let shard = match function.smooth {
            Smooth::Risk(risk) => risk.in_memory().ok_or_else(|| {
                fail!(Unsupported, "`Sgd` needs the rows in memory: use the default optimizer, or an `Online` learner")
            })?,
            Smooth::Own(objective) => {
                self.settle();
                let mut gradient = DVector::zeros(self.direction.len());
                objective.batch_gradient(&self.direction, batch, &mut gradient)?;
                self.direction.axpy(-rate, &sized(gradient, self.rest.len())?, 1.0 - rate * function.penalty.l2);
                function
                    .evaluations
                    .set(function.evaluations.get() + batch.len() as f64 / objective.term_count().max(1) as f64);
                return Ok(());
            }
        };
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
        self.shrink(&function.penalty, rate);
        (0..batch.len()).for_each(|n| self.add(&shard.design, batch[n], n));
        shard.outline.rows_read.add(batch.len());
        Ok(())
    }

    /// `w ← (1 − rate·l2)·w`
    fn shrink(&mut self, penalty: &Penalty, rate: f64) {
        if penalty.factors.is_some() {
            self.settle();
            self.direction.iter_mut().enumerate().for_each(|(j, w)| *w *= 1.0 - rate * penalty.term(j).l2);
        } else {
            self.scale *= 1.0 - rate * penalty.l2;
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
    pub fn count(&mut self) {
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
