use super::strategy::inherent_fit;
use super::{MulticlassStrategy, Split, Trainer};
use crate::kernel::Real;
use crate::learners::BinaryClassifier;
use crate::models::{Decoder, Ensemble, pairs};
use crate::outcomes::Result;

/// One binary learner for each pair of classes, on the rows of those two. The most votes win.
///
/// A class's score is its votes, plus at most a third of a vote for its summed confidence, which breaks ties.
/// Probabilities come from pairwise coupling (Wu, Lin and Weng 2004), and in close cases can favour another class.
///
/// ```
/// use logitron::{OneVsOne, Perceptron};
///
/// let x = [[0.0], [1.0], [2.0]];
/// assert_eq!(OneVsOne::new(Perceptron::new()).fit(&x, &["a", "b", "c"])?.predict(&x)?, ["a", "b", "c"]);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OneVsOne<B> {
    pub(crate) learner: B,
}

impl<B> OneVsOne<B> {
    /// One-vs-one around a binary learner.
    pub fn new(learner: B) -> Self {
        Self { learner }
    }

    inherent_fit!();
}

impl<T: Real, B: BinaryClassifier<T>> MulticlassStrategy<T> for OneVsOne<B> {
    type Scorer = Ensemble<B::Scorer>;

    fn train(&self, trainer: &Trainer<'_, T>) -> Result<Self::Scorer> {
        let splits =
            pairs(trainer.class_count()).map(|(first, second)| Split::new([second], [first]));
        Ensemble::new(
            trainer.train(&self.learner, splits)?,
            Decoder::Votes,
            trainer.class_count(),
        )
    }
}
