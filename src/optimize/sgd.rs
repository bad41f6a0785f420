use nalgebra::DVector;

use crate::base::{Method, Order, Result, Termination, Visits, ensure, non_negative, positive};
use crate::problem::{Optimizer, Problem};
use crate::step::{LazyIterate, Smooth};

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
        let terms = match problem.function.smooth {
            Smooth::Own(objective) => objective.term_count().max(1),
            Smooth::Risk(risk) => risk.shape().rows,
        };
        let mut batch = vec![0; self.batch.min(terms)];
        let epoch = terms.div_ceil(batch.len());
        let steps = self.length.map(|length| match length {
            Length::Steps(steps) => steps,
            Length::Epochs(epochs) => epochs.saturating_mul(epoch),
        });
        problem.run(self, steps, w, |problem, w| {
            problem.monitor.ran(Method::Sgd);
            let first_averaged = if self.averaged { steps.unwrap_or(0) / 2 } else { usize::MAX };

            let (mut visits, mut iterate) =
                (Visits::new(self.order, terms, self.seed), LazyIterate::new(w, &problem.function.penalty));
            let (mut gradient, mut step) = (DVector::zeros(w.len()), 0);
            loop {
                let value = problem.evaluate(w, &mut gradient)?;
                if let Some(end) = problem.check(w, value, &gradient)? {
                    return Ok(end);
                }
                problem.monitor.pending_steps = epoch.min(steps.unwrap_or(usize::MAX) - step);
                for _ in 0..problem.monitor.pending_steps {
                    batch.fill_with(|| visits.next());
                    let rate = self.rate / (1.0 + self.decay * step as f64);
                    iterate.descend(&problem.function, &batch, visits.upcoming(), rate)?;
                    if step >= first_averaged {
                        iterate.count();
                    }
                    step += 1;
                }
                *w = iterate.result();
            }
        })
    }
}
