use super::Split;
use crate::models::Decoder;
use crate::outcomes::Result;

/// One binary learner for each class against the rest. The largest score wins.
///
/// With many classes each problem is unbalanced, which the learner's `balanced()` evens out. Probabilities are the
/// members' own, scaled to sum to 1.
///
/// ```
/// use logitron::{LogisticRegression, OneVsAll};
///
/// let x = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
/// let model = OneVsAll::new(LogisticRegression::new().l2(1e-3)).fit(&x, &["a", "b", "c"])?;
/// assert_eq!(model.predict(&x)?, ["a", "b", "c"]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OneVsAll<B> {
    pub(crate) learner: B,
}

impl<B> OneVsAll<B> {
    /// One-vs-all around a binary learner.
    pub fn new(learner: B) -> Self {
        Self { learner }
    }

    pub(super) fn plan(&self, classes: usize) -> Result<(impl Iterator<Item = Split>, Decoder)> {
        let splits = (0..classes).map(|class| Split::against_rest([class]));
        Ok((splits, Decoder::Largest))
    }

    #[cfg(feature = "serde")]
    pub(super) fn name(&self) -> String {
        "one-vs-all".to_owned()
    }
}
