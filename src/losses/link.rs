use super::{Block, CrossEntropy, Distribution, Family, LogOdds, Loss};

/// The loss of a model in which `P(y = 1) = G(s)`: [`CrossEntropy`] for the logit link, [`Probit`] or [`Cloglog`].
///
/// Each has `infer`, and an [`Ordinal`](crate::Ordinal) form. Only those three can implement it.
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
pub trait Link: Loss + LogOdds + Clone + 'static {
    #[doc(hidden)]
    const DISTRIBUTION: Distribution;
}

/// `−ln Φ(y·s)` for the normal distribution `Φ`: the loss of [`ProbitRegression`](crate::ProbitRegression), whose example
/// shows it in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Probit;

/// Minus the log-likelihood under `P(y = 1) = 1 − exp(−eˢ)`: the loss of [`CloglogRegression`](crate::CloglogRegression),
/// whose example shows it in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cloglog;

impl Link for CrossEntropy {
    const DISTRIBUTION: Distribution = Distribution::Logistic;
}

macro_rules! links {
    ($($loss:ty: $distribution:ident),+) => {$(
        impl Link for $loss {
            const DISTRIBUTION: Distribution = Distribution::$distribution;
        }

        impl Loss for $loss {
            fn evaluate(&self, block: &mut Block<'_>) {
                block.fill(|score, y| {
                    let tail = if y > 0.0 { Self::DISTRIBUTION.below(score) } else { Self::DISTRIBUTION.above(score) };
                    (tail.value, -y * tail.hazard, tail.curvature)
                });
            }

            fn family(&self) -> Family {
                Family::Link(Self::DISTRIBUTION)
            }
        }

        impl LogOdds for $loss {}
    )+};
}
links!(Probit: Normal, Cloglog: Gumbel);

impl Distribution {
    /// That of a marker type. All but two have the logistic one, if any.
    pub(crate) fn of<F>() -> Self {
        match typeid::of::<F>() {
            id if id == typeid::of::<Probit>() => Self::Normal,
            id if id == typeid::of::<Cloglog>() => Self::Gumbel,
            _ => Self::Logistic,
        }
    }

    pub(crate) fn loss(self) -> &'static dyn Loss {
        match self {
            Self::Logistic => &CrossEntropy,
            Self::Normal => &Probit,
            Self::Gumbel => &Cloglog,
        }
    }
}
