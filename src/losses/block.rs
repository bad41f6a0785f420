use crate::kernel::Outputs;
use crate::outcomes::{Error, fail};

/// Some rows' scores and targets, and the places where a [`Loss`](crate::Loss) writes its results.
///
/// Use [`fill`](Self::fill) with a formula for one row, or work on the slices to vectorise it yourself.
#[derive(Debug)]
pub struct Block<'a> {
    pub(super) scores: &'a [f64],
    pub(super) targets: &'a [f64],
    pub(super) out: Outputs<'a>,
    pub(super) needs: Needs,
    pub(super) failure: &'a mut Option<Error>,
}

/// The results of a loss that will be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Needs {
    Slopes,
    ValuesAndSlopes,
    All,
}

impl<'a> Block<'a> {
    /// Fills the block from a function of a score and `y = ±1` that returns `(value, slope, curvature)`.
    ///
    /// A soft target gets the matching mix of both signs.
    #[inline]
    pub fn fill(&mut self, loss: impl Fn(f64, f64) -> (f64, f64, f64)) {
        let outputs = self
            .out
            .values
            .iter_mut()
            .zip(&mut *self.out.slopes)
            .zip(&mut *self.out.curvatures);
        for ((&score, &t), ((value, slope), curvature)) in
            self.scores.iter().zip(self.targets).zip(outputs)
        {
            (*value, *slope, *curvature) = if t * (1.0 - t) == 0.0 {
                loss(score, 2.0 * t - 1.0)
            } else {
                let (yes, no, mix) = (loss(score, 1.0), loss(score, -1.0), |yes, no| {
                    t * yes + (1.0 - t) * no
                });
                (mix(yes.0, no.0), mix(yes.1, no.1), mix(yes.2, no.2))
            };
        }
    }

    /// Fills the block of a [multinomial](crate::Loss::is_multinomial) loss, from a function of a row's scores and the number of
    /// its class. That writes a slope and a probability for each class, and returns the value.
    ///
    /// The row's Hessian has to be `diag(p) − p·pᵀ` for those probabilities, as it is for any loss that is a log-sum-exp of
    /// shifted scores plus a linear term. Softmax with label smoothing or with margins is such a loss.
    ///
    /// ```
    /// use logitron::{Block, LinearClassifier, Loss, check_loss};
    ///
    /// /// Softmax, where a tenth of each label is spread over all classes.
    /// struct Smoothed;
    ///
    /// impl Loss for Smoothed {
    ///     fn evaluate(&self, block: &mut Block<'_>) {
    ///         block.fill_multinomial(|scores, class, slopes, probabilities| {
    ///             let top = scores.iter().copied().fold(f64::MIN, f64::max);
    ///             let log_sum = top + scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln();
    ///             let mut value = log_sum;
    ///             for (k, score) in scores.iter().enumerate() {
    ///                 let target = 0.9 * f64::from(k == class) + 0.1 / scores.len() as f64;
    ///                 probabilities[k] = (score - log_sum).exp();
    ///                 slopes[k] = probabilities[k] - target;
    ///                 value -= target * score;
    ///             }
    ///             value
    ///         });
    ///     }
    ///
    ///     fn is_multinomial(&self) -> bool {
    ///         true
    ///     }
    /// }
    ///
    /// check_loss(&Smoothed)?;
    /// let (x, y) = ([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], ['a', 'b', 'c']);
    /// assert_eq!(LinearClassifier::with_loss(Smoothed).fit(&x, &y)?.predict(&x)?, y);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn fill_multinomial(
        &mut self,
        loss: impl Fn(&[f64], usize, &mut [f64], &mut [f64]) -> f64,
    ) {
        let rows = self.targets.len();
        if rows == 0 {
            return;
        }
        if self.out.couplings.is_empty() {
            return self.fail(fail!(
                InvalidSetting,
                "a loss that calls `fill_multinomial` has to state that it `is_multinomial`"
            ));
        }
        let classes = self.scores.len() / rows;
        let [mut scores, mut slopes, mut probabilities] = [(); 3].map(|()| vec![0.0; classes]);
        for row in 0..rows {
            for (k, score) in scores.iter_mut().enumerate() {
                *score = self.scores[k * rows + row];
            }
            self.out.values[row] = loss(
                &scores,
                self.targets[row] as usize,
                &mut slopes,
                &mut probabilities,
            );
            for (k, &p) in probabilities.iter().enumerate() {
                // `1 − p` would cancel where a class is nearly certain.
                let others = || {
                    probabilities[..k]
                        .iter()
                        .chain(&probabilities[k + 1..])
                        .sum()
                };
                let rest = if p > 0.5 { others() } else { 1.0 - p };
                self.out.slopes[k * rows + row] = slopes[k];
                self.out.curvatures[k * rows + row] = p * rest;
                self.out.couplings[k * rows + row] = p;
            }
        }
    }

    /// Whether the values will be read. If not, neither will the curvatures, and a loss may save the time of both.
    ///
    /// The example of [`needs_curvatures`](Self::needs_curvatures) shows it in use.
    pub fn needs_values(&self) -> bool {
        self.needs != Needs::Slopes
    }

    /// Whether the curvatures will be read.
    ///
    /// ```
    /// use logitron::{Block, Loss, check_loss};
    ///
    /// struct Squared;
    ///
    /// impl Loss for Squared {
    ///     fn evaluate(&self, block: &mut Block<'_>) {
    ///         let errors = block.scores().iter().zip(block.targets()).map(|(score, target)| score - target);
    ///         let (needs_values, needs_curvatures) = (block.needs_values(), block.needs_curvatures());
    ///         let [values, slopes, curvatures] = block.outputs();
    ///         for (row, error) in errors.enumerate() {
    ///             slopes[row] = error;
    ///             if needs_values {
    ///                 values[row] = error * error / 2.0;
    ///             }
    ///         }
    ///         if needs_curvatures {
    ///             curvatures.fill(1.0);
    ///         }
    ///     }
    /// }
    ///
    /// check_loss(&Squared)?;
    /// # Ok::<(), logitron::Error>(())
    /// ```
    pub fn needs_curvatures(&self) -> bool {
        self.needs == Needs::All
    }

    /// Says that the loss cannot be evaluated, in place of filling the block. The fit ends with this error.
    ///
    /// ```
    /// use logitron::{Block, Error, ErrorKind, LinearClassifier, Loss};
    ///
    /// struct Tabulated;
    ///
    /// impl Loss for Tabulated {
    ///     fn evaluate(&self, block: &mut Block<'_>) {
    ///         let cause = std::io::Error::other("the table is gone");
    ///         block.fail(Error::new(ErrorKind::Other, "no loss can be looked up").with_source(cause));
    ///     }
    /// }
    ///
    /// let error = LinearClassifier::with_loss(Tabulated).fit(&[[1.0], [2.0]], &[0, 1]).unwrap_err();
    /// assert!(std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>()));
    /// ```
    pub fn fail(&mut self, error: Error) {
        for output in self.outputs() {
            output.fill(f64::NAN);
        }
        *self.failure = Some(error);
    }

    /// Each row's score, offset included. For a multinomial loss, all rows' scores of one class come before those of the next.
    pub fn scores(&self) -> &'a [f64] {
        self.scores
    }

    /// Each row's target: 1 for the positive class, 0 for the other, or between them if it is soft. For a multinomial loss, it
    /// is the number of the row's class.
    pub fn targets(&self) -> &'a [f64] {
        self.targets
    }

    /// The values, slopes and curvatures, each with a place for every row. All that are needed must be written.
    pub fn outputs(&mut self) -> [&mut [f64]; 3] {
        [self.out.values, self.out.slopes, self.out.curvatures]
    }
}
