use super::{Block, CrossEntropy, LinkFunction, LogOdds, Loss, check_statements};
use crate::outcomes::{Result, fail};

/// The loss of a model in which `P(y = 1) = G(s)`: [`CrossEntropy`] for the logit link, [`Probit`] or [`Cloglog`].
///
/// Each has `infer`, and an [`Ordinal`](crate::Ordinal) form. Implement it for a loss of your own that states its
/// [`link`](Loss::link).
///
/// ```
/// use logitron::{Dataset, LinearClassifier, Link, Probit};
///
/// fn aic<F: Link>(learner: LinearClassifier<F>) -> logitron::Result<f64> {
///     Ok(learner.infer(&Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?)?.aic())
/// }
/// assert!(aic(LinearClassifier::with_loss(Probit))? < 9.0);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Link: Loss + LogOdds + Clone + 'static {}

/// `−ln Φ(y·s)` for the normal distribution `Φ`: the loss of [`ProbitRegression`](crate::ProbitRegression), whose example
/// shows it in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Probit;

/// Minus the log-likelihood under `P(y = 1) = 1 − exp(−eˢ)`: the loss of [`CloglogRegression`](crate::CloglogRegression),
/// whose example shows it in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cloglog;

impl Link for CrossEntropy {}
impl Link for Probit {}
impl Link for Cloglog {}
impl LogOdds for Probit {}
impl LogOdds for Cloglog {}

impl Loss for Probit {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill(|score, y| LinkFunction::Probit.row_loss(score, y));
    }

    fn link(&self) -> Option<LinkFunction> {
        Some(LinkFunction::Probit)
    }
}

impl Loss for Cloglog {
    fn evaluate(&self, block: &mut Block<'_>) {
        block.fill(|score, y| LinkFunction::Cloglog.row_loss(score, y));
    }

    fn link(&self) -> Option<LinkFunction> {
        Some(LinkFunction::Cloglog)
    }
}

impl LinkFunction {
    /// Minus the log-likelihood of `y = ±1`, with its slope and its curvature.
    #[inline]
    pub(super) fn row_loss(self, score: f64, y: f64) -> (f64, f64, f64) {
        let tail = if y > 0.0 {
            self.below(score)
        } else {
            self.above(score)
        };
        (tail.value, -y * tail.hazard, tail.curvature)
    }

    /// The link that a loss states, for a model that rests on one.
    pub(crate) fn stated_by(loss: &dyn Loss) -> Result<Self> {
        check_statements(loss)?;
        let link = loss.link().filter(|_| !loss.is_multinomial());
        link.ok_or_else(|| {
            fail!(
                Unsupported,
                "a `Link` has one score, and its loss has to state its `link`"
            )
        })
    }

    /// That of a marker type. All but two have the logistic one, if any.
    pub(crate) fn of<F>() -> Self {
        match typeid::of::<F>() {
            id if id == typeid::of::<Probit>() => Self::Probit,
            id if id == typeid::of::<Cloglog>() => Self::Cloglog,
            _ => Self::Logit,
        }
    }

    pub(crate) fn loss(self) -> &'static dyn Loss {
        match self {
            Self::Logit => &CrossEntropy,
            Self::Probit => &Probit,
            Self::Cloglog => &Cloglog,
        }
    }
}
