/// What this crate knows of one of its own losses. Nobody outside can name the type, and so claim the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Unknown,
    /// The cross-entropy times a factor.
    Logistic(f64),
    Softmax,
    Squared,
    SquaredHinge,
    /// The members of one-vs-all, side by side. It only ever gives them a start.
    AgainstRest,
}

impl Family {
    pub(crate) fn outputs(self, classes: usize) -> usize {
        if matches!(self, Self::Softmax | Self::AgainstRest) { classes } else { 1 }
    }
}
