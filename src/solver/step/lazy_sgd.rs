//! Stochastic gradient steps that cost only the entries of their rows (Bottou 2012).

use nalgebra::DVector;

use super::composite::Composite;
use crate::kernel::{parallel, vector};
use crate::losses::Derivatives;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shard;

/// For each step, the rate, and whether the point then joins the sum.
type Schedule<'a> = &'a (dyn Fn(usize) -> (f64, bool) + Sync);

/// The point and the sum of past points, kept so that shrinking and averaging touch no coefficient.
///
/// The point is `scale·direction`, and the sum is `rest + weight·direction`. Intercepts are stored as they are.
pub(crate) struct LazyIterate<'a> {
    direction: Vec<f64>,
    state: State<'a>,
    /// By steps whose result has not been asked for.
    rows_read: usize,
}

/// All but the direction, which a kernel holds while it steps.
struct State<'a> {
    shard: &'a Shard<'a>,
    penalty: Penalty,
    scale: f64,
    rest: Vec<f64>,
    weight: f64,
    counted: usize,
    coefficients: usize,
    loss: Derivatives,
}

impl<'a> LazyIterate<'a> {
    /// `None` unless the function is a risk on uncentred rows in memory.
    pub fn new(function: &Composite<'a>, w: &DVector<f64>) -> Option<Self> {
        let shard = function.risk()?.in_memory()?;
        if shard.info.centre.is_some() {
            return None;
        }
        let state = State {
            shard,
            penalty: function.penalty.clone(),
            scale: 1.0,
            rest: vec![0.0; w.len()],
            weight: 0.0,
            counted: 0,
            coefficients: shard.layout().coefficients(),
            loss: Derivatives::default(),
        };
        Some(Self {
            direction: w.as_slice().to_vec(),
            state,
            rows_read: 0,
        })
    }

    /// `w ← w − rate·∇F_batch(w)` for each `batch` of the rows in turn.
    pub fn steps(&mut self, rows: &[usize], batch: usize, schedule: Schedule<'_>) {
        self.rows_read = rows.len();
        let Self {
            direction, state, ..
        } = self;
        let design = &state.shard.design;
        let outputs = state.shard.layout().outputs;
        if batch * outputs == 1 {
            return design.step_by_rows(rows, direction, &mut |step, product, direction| {
                let row = rows[step];
                let (rate, averaged) = schedule(step);
                let mut factors = [product];
                state.find_move(row, direction, rate, &mut factors);
                state.shrink(direction, rate);
                state.book(row, direction, &mut factors);
                state.count(direction, averaged);
                factors[0]
            });
        }
        let mut factors = vec![0.0; batch * outputs];
        for (step, rows_of_step) in rows.chunks(batch).enumerate() {
            let (rate, averaged) = schedule(step);
            for ((n, &row), factors) in (step * batch..)
                .zip(rows_of_step)
                .zip(factors.chunks_exact_mut(outputs))
            {
                if let Some(&next) = rows.get(n + 1) {
                    design.prefetch_row(next);
                }
                design.row_dot(row, direction, factors);
                state.find_move(row, direction, rate / batch as f64, factors);
            }
            state.shrink(direction, rate);
            for (&row, factors) in rows_of_step.iter().zip(factors.chunks_exact_mut(outputs)) {
                state.book(row, direction, factors);
                design.row_add(row, factors, direction);
            }
            state.count(direction, averaged);
        }
    }

    /// The same steps, which keep one thread busy, while the others work out the objective at `w`.
    ///
    /// A loss of unknown form may fail on steps that turn out not to be wanted, so for that there are none, and no objective.
    pub fn steps_beside_value(
        &mut self,
        w: &[f64],
        rows: &[usize],
        batch: usize,
        schedule: Schedule<'_>,
    ) -> Option<f64> {
        let shard = self.state.shard;
        let properties = shard.info.properties;
        if properties.link.is_none() && !properties.is_quadratic {
            return None;
        }
        let ((), loss) = parallel::join(|| self.steps(rows, batch, schedule), || shard.value(w));
        Some(loss + self.state.penalty.value(w))
    }

    /// The mean of the points that were to be averaged, or else the last point.
    pub fn result(&mut self) -> DVector<f64> {
        let Self {
            direction,
            state,
            rows_read,
        } = self;
        state.shard.info.rows_read.add(std::mem::take(rows_read));
        state.settle(direction);
        match state.counted {
            0 => direction.clone().into(),
            counted => DVector::from_column_slice(&state.rest) / counted as f64,
        }
    }
}

impl State<'_> {
    /// Replaces a row's products with the direction by the multiples of the row that the point is to move by.
    #[inline(always)]
    fn find_move(&mut self, row: usize, direction: &[f64], rate: f64, products: &mut [f64]) {
        for score in &mut *products {
            *score *= self.scale;
        }
        for (score, intercept) in products.iter_mut().zip(&direction[self.coefficients..]) {
            *score += intercept;
        }
        self.shard.slopes_of(row, products, &mut self.loss);
        let factor = -rate * self.shard.data.weight(row);
        for slope in products {
            *slope *= factor;
        }
    }

    /// `w ← (1 − rate·l2)·w`
    #[inline(always)]
    fn shrink(&mut self, direction: &mut [f64], rate: f64) {
        /// Under a smaller scale, the sum would be the difference of far larger numbers.
        const LEAST_SCALE: f64 = 1e-4;
        if self.penalty.factors.is_some() {
            self.settle(direction);
            for (j, w) in direction.iter_mut().enumerate() {
                *w *= 1.0 - rate * self.penalty.term(j).l2;
            }
        } else {
            self.scale *= 1.0 - rate * self.penalty.l2;
            if !(LEAST_SCALE..=1.0).contains(&self.scale) {
                self.settle(direction);
            }
        }
    }

    /// Moves the intercepts, and leaves in `factors` the multiples of the row that the direction has to move by.
    #[inline(always)]
    fn book(&mut self, row: usize, direction: &mut [f64], factors: &mut [f64]) {
        for (intercept, factor) in direction[self.coefficients..].iter_mut().zip(&*factors) {
            *intercept += factor;
        }
        let inverse = self.scale.recip();
        for factor in &mut *factors {
            *factor *= inverse;
        }
        if self.weight != 0.0 {
            // The sum must not move with the direction. The loss's slopes are free to hold its factors.
            self.loss.slopes.clear();
            self.loss
                .slopes
                .extend(factors.iter().map(|factor| -self.weight * factor));
            self.shard
                .design
                .row_add(row, &self.loss.slopes, &mut self.rest);
        }
    }

    /// Adds the current point to the sum, if it is to be `averaged`.
    #[inline(always)]
    fn count(&mut self, direction: &[f64], averaged: bool) {
        if averaged {
            self.weight += self.scale;
            self.counted += 1;
            let intercepts = &direction[self.coefficients..];
            for (sum, intercept) in self.rest[self.coefficients..].iter_mut().zip(intercepts) {
                *sum += intercept;
            }
        }
    }

    /// Multiplies everything out.
    fn settle(&mut self, direction: &mut [f64]) {
        let direction = &mut direction[..self.coefficients];
        vector::axpy(std::mem::take(&mut self.weight), direction, &mut self.rest);
        for w in direction {
            *w *= self.scale;
        }
        self.scale = 1.0;
    }
}
