use crate::kernel::Outputs;
use crate::outcomes::Error;

/// Some rows' scores and targets, and the places where a [`Loss`](crate::Loss) writes its results.
///
/// Use [`fill`](Self::fill) with a formula for one row, or work on the slices to vectorise it yourself.
#[derive(Debug)]
pub struct Block<'a> {
    pub(super) scores: &'a [f64],
    pub(super) targets: &'a [f64],
    pub(super) out: Outputs<'a>,
    pub(super) failure: &'a mut Option<Error>,
}

impl<'a> Block<'a> {
    /// Fills the block from a function of a score and `y = ±1` that returns `(value, slope, curvature)`.
    ///
    /// A soft target gets the matching mix of both signs.
    #[inline]
    pub fn fill(&mut self, loss: impl Fn(f64, f64) -> (f64, f64, f64)) {
        let outputs = self.out.values.iter_mut().zip(&mut *self.out.slopes).zip(&mut *self.out.curvatures);
        for ((&score, &t), ((value, slope), curvature)) in self.scores.iter().zip(self.targets).zip(outputs) {
            (*value, *slope, *curvature) = if t * (1.0 - t) == 0.0 {
                loss(score, 2.0 * t - 1.0)
            } else {
                let (yes, no, mix) = (loss(score, 1.0), loss(score, -1.0), |yes, no| t * yes + (1.0 - t) * no);
                (mix(yes.0, no.0), mix(yes.1, no.1), mix(yes.2, no.2))
            };
        }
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
        self.outputs().into_iter().for_each(|output| output.fill(f64::NAN));
        *self.failure = Some(error);
    }

    /// Each row's score, offset included.
    pub fn scores(&self) -> &'a [f64] {
        self.scores
    }

    /// Each row's target: 1 for the positive class, 0 for the other, or between them if it is soft.
    pub fn targets(&self) -> &'a [f64] {
        self.targets
    }

    /// The values, slopes and curvatures, each with a place for every row. All must be written.
    pub fn outputs(&mut self) -> [&mut [f64]; 3] {
        [self.out.values, self.out.slopes, self.out.curvatures]
    }
}
