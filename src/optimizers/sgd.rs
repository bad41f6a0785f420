use nalgebra::DVector;

use crate::kernel::Order;
use crate::optimizers::problem::{Optimizer, Problem};
use crate::outcomes::{Method, Result, Termination, ensure, non_negative, positive};
use crate::solver::LazyIterate;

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

impl Optimizer for Sgd {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        positive("rate", self.rate).and(non_negative("decay", self.decay))?;
        ensure!(
            self.batch > 0,
            InvalidSetting,
            "`batch` is 0: a step needs at least one row"
        );
        problem.monitor.ran(Method::Sgd);
        let terms = problem.term_count();
        let batch = self.batch.min(terms);
        let mut order = self.order.sequence(terms, self.seed);
        let epoch = terms.div_ceil(batch);
        let steps = self.length.map(|length| length.steps(epoch));
        let first_averaged = if self.averaged {
            steps.unwrap_or(0) / 2
        } else {
            usize::MAX
        };
        problem.run(self, steps, w, |problem, w| {
            let mut point = w.clone();
            let mut mean = w.clone();
            let mut gradient = w.clone();
            let mut t = 0;
            let mut lazy = LazyIterate::new(&problem.function, w);
            loop {
                let count = epoch.min(steps.unwrap_or(usize::MAX) - t);
                let rows = Vec::from_iter(order.by_ref().take(count * batch));
                let schedule = &|step: usize| (self.rate_at(t + step), t + step >= first_averaged);
                let known = lazy
                    .as_mut()
                    .and_then(|lazy| lazy.steps_beside_value(w.as_slice(), &rows, batch, schedule));
                let value = match known {
                    Some(value) if value.is_finite() => value,
                    _ => problem.evaluate(w, &mut gradient)?,
                };
                if let Some(end) = problem.check(w, value, &gradient)? {
                    return Ok(end);
                }
                match &mut lazy {
                    None => {
                        for (t, batch) in (t..).zip(rows.chunks(batch)) {
                            problem.batch_gradient(&point, batch, &mut gradient)?;
                            point.axpy(-self.rate_at(t), &gradient, 1.0);
                            let share = 1.0 / (1 + t.saturating_sub(first_averaged)) as f64;
                            mean.axpy(share, &point, 1.0 - share);
                        }
                    }
                    // The same steps, at the cost of the batches' non-zeros alone.
                    Some(lazy) if known.is_none() => lazy.steps(&rows, batch, schedule),
                    Some(_) => {}
                }
                t += count;
                problem.count_steps(count);
                *w = match &mut lazy {
                    Some(lazy) => lazy.result(),
                    None => mean.clone(),
                };
            }
        })
    }
}

impl Length {
    fn steps(self, steps_to_an_epoch: usize) -> usize {
        match self {
            Self::Steps(steps) => steps,
            Self::Epochs(epochs) => epochs.saturating_mul(steps_to_an_epoch),
        }
    }
}

impl Sgd {
    /// Descent at the learning rate `η`, on single rows drawn at random. For scaled columns, 0.1 is the usual start.
    pub fn new(rate: f64) -> Self {
        Self {
            rate,
            decay: 0.0,
            batch: 1,
            order: Order::Random,
            averaged: false,
            seed: 0,
            length: None,
        }
    }

    fn rate_at(&self, step: usize) -> f64 {
        self.rate / (1.0 + self.decay * step as f64)
    }

    /// Stops after this many steps at the latest, in place of a number of epochs.
    #[must_use]
    pub fn steps(self, steps: usize) -> Self {
        Self {
            length: Some(Length::Steps(steps)),
            ..self
        }
    }

    /// Stops after this many passes' worth of rows at the latest, in place of a number of steps.
    #[must_use]
    pub fn epochs(self, epochs: usize) -> Self {
        Self {
            length: Some(Length::Epochs(epochs)),
            ..self
        }
    }

    /// Sets the order of the rows.
    #[must_use]
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Makes each step follow the mean gradient of this many rows, or of all if there are fewer.
    #[must_use]
    pub fn batch(self, rows: usize) -> Self {
        Self {
            batch: rows,
            ..self
        }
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
        Self {
            averaged: true,
            ..self
        }
    }

    /// Seeds the random order. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}
