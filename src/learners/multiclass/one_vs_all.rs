use super::strategy::inherent_fit;
use super::{MulticlassStrategy, Split, Trainer};
use crate::kernel::Real;
use crate::learners::BinaryClassifier;
use crate::models::{Decoder, Ensemble};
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

    inherent_fit!();
}

impl<T: Real, B: BinaryClassifier<T>> MulticlassStrategy<T> for OneVsAll<B> {
    type Scorer = Ensemble<B::Scorer>;

    fn train(&self, trainer: &Trainer<'_, T>) -> Result<Self::Scorer> {
        let splits = (0..trainer.class_count()).map(|class| Split::against_rest([class]));
        Ensemble::new(
            trainer.train(&self.learner, splits)?,
            Decoder::Largest,
            trainer.class_count(),
        )
    }
}
