use nalgebra::DVector;

use crate::base::{Method, Order, Result, Termination, Visits, ensure, fail, non_negative, positive};
use crate::kernel::{Design, vector};
use crate::loss::Derivatives;
use crate::penalty::Penalty;
use crate::problem::{Function, Optimizer, Problem};
use crate::risk::sized;

/// Stochastic gradient descent: `w ← w − η·∇Fᵢ` for one row `i` at a time, in your own coordinates.
///
/// A step on a sparse row costs its non-zeros, also with an L2 penalty and averaging. Progress is recorded once an
/// epoch. Without a number of steps or epochs it runs to the tolerance, which is realistic only for a loose one.
///
/// ```
/// use logitron::{LogisticRegression, Order, Sgd};
///
/// let sgd = Sgd::new(0.1).order(Order::Shuffled).epochs(200).averaged().seed(7);
/// let model = LogisticRegression::new().l2(1e-3).optimizer(sgd).fit(&[[-2.0], [-1.0], [1.0], [2.0]], &[0, 0, 1, 1])?;
/// assert_eq!(model.predict(&[[-3.0], [3.0]])?, [0, 1]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sgd {
    rate: f64,
    decay: f64,
    batch: usize,
    order: Order,
    averaged: bool,
    seed: u64,
    length: Option<Length>,
}

#[derive(Clone, Copy, Debug)]
enum Length {
    Steps(usize),
    Epochs(usize),
}

impl Sgd {
    /// Descent at the learning rate `η`, on single rows drawn at random. For scaled columns, 0.1 is the usual start.
    pub fn new(rate: f64) -> Self {
        Self { rate, decay: 0.0, batch: 1, order: Order::Random, averaged: false, seed: 0, length: None }
    }

    /// Stops after this many steps at the latest, in place of a number of epochs.
    #[must_use]
    pub fn steps(self, steps: usize) -> Self {
        Self { length: Some(Length::Steps(steps)), ..self }
    }

    /// Stops after this many passes' worth of rows at the latest, in place of a number of steps.
    #[must_use]
    pub fn epochs(self, epochs: usize) -> Self {
        Self { length: Some(Length::Epochs(epochs)), ..self }
    }

    /// Sets the order of the rows.
    #[must_use]
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Makes each step follow the mean gradient of this many rows, or of all if there are fewer.
    #[must_use]
    pub fn batch(self, rows: usize) -> Self {
        Self { batch: rows, ..self }
    }

    /// Makes the rate `η/(1 + decay·t)` at step `t`. With an L2 penalty, `decay = η·l2` is the classic choice.
    #[must_use]
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    /// Returns the mean of the points after each step, which cancels their noise. If the number of steps is known,
    /// the first half is left out.
    #[must_use]
    pub fn averaged(self) -> Self {
        Self { averaged: true, ..self }
    }

    /// Seeds the random order. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Optimizer for Sgd {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        positive("rate", self.rate).and(non_negative("decay", self.decay))?;
        ensure!(self.batch > 0, InvalidSetting, "`batch` is 0: a step needs at least one row");
        let terms = match problem.function {
            Function::Own(objective) => objective.term_count().max(1),
            Function::Risk(risk) => risk.shape().rows,
        };
        let mut batch = vec![0; self.batch.min(terms)];
        let epoch = terms.div_ceil(batch.len());
        let steps = self.length.map(|length| match length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => epochs.saturating_mul(epoch),
        });
        problem.monitor.steps = steps;
        problem.monitor.ran(Method::Sgd);
        let first_averaged = if self.averaged { steps.unwrap_or(0) / 2 } else { usize::MAX };

        let (mut visits, mut iterate) = (Visits::new(self.order, terms, self.seed), Iterate::new(w, &problem.penalty));
        let (mut gradient, mut step) = (DVector::zeros(w.len()), 0);
        loop {
            problem.monitor.steps_taken = Some(step);
            let value = problem.evaluate(w, &mut gradient)?;
            if let Some(end) = problem.check(w, value, &gradient)? {
                return Ok(end);
            }
            for _ in 0..epoch.min(steps.unwrap_or(usize::MAX) - step) {
                batch.fill_with(|| visits.next());
                let rate = self.rate / (1.0 + self.decay * step as f64);
                iterate.descend(problem, &batch, visits.upcoming(), rate)?;
                if step >= first_averaged {
                    iterate.count();
                }
                step += 1;
            }
            *w = iterate.result();
        }
    }
}

/// The point and the sum of past points, kept so that shrinking and averaging touch no coefficient (Bottou 2012).
///
/// The point is `scale·direction`, and the sum is `rest + weight·direction`. Intercepts are stored as they are.
struct Iterate {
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

impl Iterate {
    fn new(w: &DVector<f64>, penalty: &Penalty) -> Self {
        let (rest, coefficients, one) = (DVector::zeros(w.len()), penalty.coefficients(), vec![0.0; penalty.outputs]);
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

    fn descend(
        &mut self,
        problem: &mut Problem<'_>,
        batch: &[usize],
        upcoming: Option<usize>,
        rate: f64,
    ) -> Result<()> {
        let shard = match problem.function {
            Function::Risk(risk) => risk.in_memory().ok_or_else(|| {
                fail!(Unsupported, "`Sgd` needs the rows in memory: use the default optimizer, or an `Online` learner")
            })?,
            Function::Own(objective) => {
                self.settle();
                let mut gradient = DVector::zeros(self.direction.len());
                objective.batch_gradient(&self.direction, batch, &mut gradient)?;
                self.direction.axpy(-rate, &sized(gradient, self.rest.len())?, 1.0 - rate * problem.penalty.l2);
                problem.monitor.evaluations += batch.len() as f64 / objective.term_count().max(1) as f64;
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
        self.shrink(&problem.penalty, rate);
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

    fn result(&mut self) -> DVector<f64> {
        self.settle();
        if self.counted > 0 { &self.rest / self.counted as f64 } else { self.direction.clone() }
    }
}
