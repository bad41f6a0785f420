use super::Distribution;

/// What this crate knows of one of its own losses. Nobody outside can name the type, and so claim the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Unknown,
    /// The cross-entropy times a factor.
    Logistic(f64),
    /// Probit or complementary log-log.
    Link(Distribution),
    Softmax,
    Squared,
    SquaredHinge,
    /// The members of one-vs-all, side by side. It only ever gives them a start.
    AgainstRest,
}

impl Family {
    /// What turns a score into a probability, if anything does.
    pub(crate) fn distribution(self) -> Distribution {
        if let Self::Link(distribution) = self { distribution } else { Distribution::Logistic }
    }

    /// Whether a row's part of the gap is a divergence or a square, which has bounds beyond that for a steady step.
    pub(crate) fn has_closed_gap(self) -> bool {
        !matches!(self, Self::Unknown | Self::Link(_))
    }

    pub(crate) fn outputs(self, classes: usize) -> usize {
        if matches!(self, Self::Softmax | Self::AgainstRest) { classes } else { 1 }
    }
}
